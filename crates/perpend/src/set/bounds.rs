//! lower ≤ x ≤ upper, in one sweep.

use crate::Limits;
use crate::constraint::clamp;
use crate::simd::vectorised;

/// Returns whether all was well: the lengths agree, and the point and its projection are finite and
/// within the bounds.
pub fn project(point: &[f64], lower: &Limits, upper: &Limits, nearest: &mut [f64]) -> bool {
    let fits = |limits: &Limits| !matches!(limits, Limits::Each(each) if each.len() != point.len());
    if point.is_empty() || !fits(lower) || !fits(upper) {
        return false;
    }
    let at = |limits: &Limits, j: usize| match limits {
        Limits::All(limit) => *limit,
        Limits::Each(limits) => limits[j],
    };
    match (lower, upper) {
        (&Limits::All(lower), &Limits::All(upper)) => {
            sweep(point, move |_| (lower, upper), nearest)
        }
        _ => sweep(point, |j| (at(lower, j), at(upper, j)), nearest),
    }
}

fn sweep(point: &[f64], bounds: impl Fn(usize) -> (f64, f64) + Copy, nearest: &mut [f64]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            // A copy of the bounds stays in registers.
            let (bounds, mut faults) = (bounds, 0);
            for (j, (&value, slot)) in point.iter().zip(&mut *nearest).enumerate() {
                let (lower, upper) = bounds(j);
                let placed = clamp(value, lower, upper);
                *slot = placed;
                faults += u64::from(!((lower <= upper) & (value - placed).is_finite()));
            }
            faults == 0
        },
    )
}
