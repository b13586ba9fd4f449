//! A lower triangle, stored row after row.

/// The place of an entry on or below the diagonal.
#[inline(always)]
pub fn position(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}
