//! One entry of an Arrow array, as a file of text would have it.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type, Float32Type,
    Float64Type,
};
use arrow_array::{
    Array, downcast_dictionary_array, downcast_integer_array, downcast_primitive_array,
    downcast_temporal_array,
};
use arrow_schema::DataType;

use crate::table::header::Typed;

pub fn typed(kind: &DataType) -> Option<Typed> {
    use DataType::{Boolean, Dictionary, Duration, Interval, Null};
    match kind {
        Dictionary(_, values) => typed(values).or(Some(Typed::Category)),
        Duration(_) | Interval(_) => Some(Typed::Unusable(kind.to_string())),
        _ if kind.is_primitive() || is_text(kind) || matches!(kind, Boolean | Null) => None,
        _ => Some(Typed::Unusable(kind.to_string())),
    }
}

/// Bytes count, since older writers of Parquet do not mark their text.
pub fn is_text(kind: &DataType) -> bool {
    use DataType::{Binary, BinaryView, Dictionary, LargeBinary, LargeUtf8, Utf8, Utf8View};
    match kind {
        Dictionary(_, values) => is_text(values),
        _ => matches!(kind, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView),
    }
}

/// The bytes that store the entry; none if it is null.
pub fn spelling(array: &dyn Array, row: usize) -> &[u8] {
    let Some((array, row)) = locate(array, row) else { return &[] };
    downcast_primitive_array!(
        array => {
            let size = size_of_val(&array.value(row));
            &array.values().inner()[row * size..][..size]
        }
        DataType::Utf8 => array.as_string::<i32>().value(row).as_bytes(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).as_bytes(),
        DataType::Utf8View => array.as_string_view().value(row).as_bytes(),
        DataType::Binary => array.as_binary::<i32>().value(row),
        DataType::LargeBinary => array.as_binary::<i64>().value(row),
        DataType::BinaryView => array.as_binary_view().value(row),
        DataType::Boolean if array.as_boolean().value(row) => b"true",
        DataType::Boolean => b"false",
        _ => &[],
    )
}

pub fn text(array: &dyn Array, row: usize) -> Cow<'_, str> {
    let Some((array, row)) = locate(array, row) else { return "".into() };
    let text = downcast_integer_array!(
        array => array.value(row).to_string(),
        DataType::Float64 => format!("{:?}", array.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => format!("{:?}", array.as_primitive::<Float32Type>().value(row)),
        DataType::Float16 => format!("{:?}", array.as_primitive::<Float16Type>().value(row)),
        DataType::Decimal32(..) => array.as_primitive::<Decimal32Type>().value_as_string(row),
        DataType::Decimal64(..) => array.as_primitive::<Decimal64Type>().value_as_string(row),
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value_as_string(row),
        DataType::Decimal256(..) => array.as_primitive::<Decimal256Type>().value_as_string(row),
        kind if kind.is_temporal() => moment(array, row).unwrap_or_default(),
        _ => return String::from_utf8_lossy(spelling(array, row)),
    );
    text.into()
}

/// A date or time in ISO 8601. One with a time zone is stored in UTC.
fn moment(array: &dyn Array, row: usize) -> Option<String> {
    downcast_temporal_array!(
        array => Some(match array.data_type() {
            DataType::Time32(_) | DataType::Time64(_) => array.value_as_time(row)?.to_string(),
            DataType::Timestamp(_, Some(_)) => format!("{}Z", array.value_as_datetime(row)?),
            _ => array.value_as_datetime(row)?.to_string().trim_end_matches(" 00:00:00").to_owned(),
        }),
        _ => None,
    )
}

/// Where the entry is stored, which for a dictionary is among its values. `None` if it is null.
fn locate(array: &dyn Array, row: usize) -> Option<(&dyn Array, usize)> {
    downcast_dictionary_array!(
        array => locate(array.values(), array.key(row).filter(|&key| key < array.values().len())?),
        _ => array.is_valid(row).then_some((array, row)),
    )
}
