//! The plain projection onto the simplex is max(v − τ, 0). Any subset of the values gives a lower
//! bound on τ, so a sample rules out most of them, and nothing is sorted.

use crate::constraint::Sum;
use crate::simd::vectorised;

const SAMPLE: usize = 4096;
const LANES: usize = 32;

/// Returns false where the general method is needed: for values that are not finite, or so far
/// from the simplex that subtracting τ costs digits.
pub fn project(point: &[f64], total: f64, nearest: &mut [f64]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            let sample: Vec<f64> =
                point.iter().step_by(point.len() / SAMPLE + 1).copied().collect();
            let floor = threshold(&sample, total, f64::NEG_INFINITY);
            let Some(candidates) = at_least(point, floor, nearest) else { return false };
            let threshold = threshold(candidates, total, floor);
            // The error of τ is shared by every value that is left, so it is removed apart.
            let (sum, count) = excess(candidates, threshold);
            let correction = (sum - total) / count;
            for (nearest, value) in nearest.iter_mut().zip(point) {
                let shifted = (value - threshold) - correction;
                *nearest = if shifted > 0.0 { shifted } else { 0.0 };
            }
            let (value, _) = excess(nearest, 0.0);
            Sum { value, size: value }.excess_over(total).abs() <= 1e-14
        },
    )
}

/// Newton's method on Σ max(v − τ, 0) = total, from a τ that is not too high. It ends exactly.
#[inline(always)]
fn threshold(values: &[f64], total: f64, floor: f64) -> f64 {
    let peak = values.iter().fold(f64::NEG_INFINITY, |peak, &value| value.max(peak));
    let (mut threshold, mut before) = (floor.max(peak - total), f64::INFINITY);
    loop {
        let (sum, count) = excess(values, threshold);
        if count >= before || count == 0.0 {
            return threshold;
        }
        (threshold, before) = (threshold + (sum - total) / count, count);
    }
}

/// Σ max(v − τ, 0), and the number of its terms that are not zero.
#[inline(always)]
fn excess(values: &[f64], threshold: f64) -> (f64, f64) {
    let (mut sums, mut counts) = ([0.0; LANES], [0.0; LANES]);
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut last = [f64::NEG_INFINITY; LANES];
    last[..rest.len()].copy_from_slice(rest);
    for chunk in chunks.iter().chain([&last]) {
        for lane in 0..LANES {
            let excess = chunk[lane] - threshold;
            sums[lane] += if excess > 0.0 { excess } else { 0.0 };
            counts[lane] += if excess > 0.0 { 1.0 } else { 0.0 };
        }
    }
    (sums.iter().sum(), counts.iter().sum())
}

/// Copies to `space` the values that are at least `floor`. `None` if any value is not finite.
#[inline(always)]
fn at_least<'a>(values: &[f64], floor: f64, space: &'a mut [f64]) -> Option<&'a [f64]> {
    let mut count = 0;
    for chunk in values.chunks(LANES) {
        let is_ruled_out = |value: &f64| (*value < floor) & (*value >= f64::MIN);
        if chunk.iter().fold(true, |all, value| all & is_ruled_out(value)) {
            continue;
        }
        for &value in chunk {
            space[count] = value;
            count += usize::from(!is_ruled_out(&value));
        }
    }
    let kept = &space[..count];
    (count > 0 && kept.iter().fold(true, |all, value| all & value.is_finite())).then_some(kept)
}
