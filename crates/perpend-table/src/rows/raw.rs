//! Long lists of numbers as plain bytes. A cached shard is read for every gradient.

use bytemuck::Pod;
use serde::{Deserialize, Deserializer, Serializer, de};

pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytemuck::cast_slice(values))
}

pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    let values = <&[u8]>::deserialize(from)?.chunks_exact(size_of::<T>());
    if !values.remainder().is_empty() {
        return Err(de::Error::custom("a list of numbers is cut short"));
    }
    Ok(values.map(bytemuck::pod_read_unaligned).collect())
}
