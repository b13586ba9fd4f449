//! The two loops along one stored row or column. Their scattered reads keep the processor from
//! fetching the lines that follow, so they ask for those themselves.

use crate::data::prefetch::prefetch;

/// In entries.
const AHEAD: usize = 512;

#[inline(always)]
fn for_each((indices, values): (&[u32], &[f64]), mut visit: impl FnMut(usize, usize, f64)) {
    let ((index_fours, indices), (value_fours, values)) =
        (indices.as_chunks::<4>(), values.as_chunks::<4>());
    for (indices, values) in index_fours.iter().zip(value_fours) {
        prefetch(indices.as_ptr().wrapping_add(2 * AHEAD));
        prefetch(values.as_ptr().wrapping_add(AHEAD));
        (0..4).for_each(|lane| visit(lane, indices[lane] as usize, values[lane]));
    }
    indices.iter().zip(values).for_each(|(&index, &value)| visit(0, index as usize, value));
}

/// The product of a line with a dense vector.
#[inline(always)]
pub fn gather(line: (&[u32], &[f64]), dense: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    for_each(line, |lane, index, value| sums[lane] += value * dense[index]);
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// dense += factor · line
#[inline(always)]
pub fn scatter(line: (&[u32], &[f64]), factor: f64, dense: &mut [f64]) {
    for_each(line, |_, index, value| dense[index] += factor * value);
}
