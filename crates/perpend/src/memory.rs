//! Asks for the memory of a large job before it starts. Rust aborts when an allocation fails, which
//! would take a caller such as Python with it.

use crate::{Error, Result};

/// A process that lacks this much can do nothing anyway.
const FEW_BYTES: usize = 4 << 20;

/// Refuses a job that needs about this many doubles, the product of `factors`, if there is no room.
#[inline]
pub fn check_room<const N: usize>(factors: [usize; N]) -> Result<()> {
    let bytes = factors.into_iter().fold(size_of::<f64>(), usize::saturating_mul);
    if bytes <= FEW_BYTES || is_available(bytes) {
        return Ok(());
    }
    Err(Error::OutOfMemory(format!("this job needs about {} MiB more", bytes >> 20)))
}

/// Pages that are never touched cost nothing.
fn is_available(bytes: usize) -> bool {
    memmap2::MmapMut::map_anon(bytes).is_ok()
}
