//! Whether a caller's gradient belongs to their function.

use super::SmoothFunction;
use crate::Result;
use crate::error::Rule;

/// A gradient beside its estimate by finite differences.
#[derive(Clone, Debug)]
pub struct GradientCheck {
    /// As the function gave it.
    pub gradient: Vec<f64>,
    /// From the function's values.
    pub estimate: Vec<f64>,
    /// The largest relative difference, beyond the estimate's own error.
    pub error: f64,
    /// The entry that has that difference.
    pub worst: usize,
}

impl GradientCheck {
    /// Whether the gradient is right to six digits.
    pub fn is_ok(&self) -> bool {
        self.error <= 1e-6
    }
}

/// Compares the gradient at x with central differences at two step sizes, extrapolated.
pub fn check_gradient(function: SmoothFunction<'_>, x: &[f64]) -> Result<GradientCheck> {
    Rule::Finite.check_each("x", x)?;
    let (mut gradient, mut nearby, mut moved) =
        (vec![0.0; x.len()], vec![0.0; x.len()], x.to_vec());
    let value = function(x, &mut gradient)?;
    Rule::Finite.check("the function's value", value)?;
    let mut check = GradientCheck { estimate: Vec::new(), gradient, error: 0.0, worst: 0 };
    for (j, &centre) in x.iter().enumerate() {
        let given = check.gradient[j];
        // A slope, and what it may miss by being taken off centre.
        let mut slope = |step: f64| -> Result<(f64, f64)> {
            // The function may be undefined past zero.
            let inward = if centre == 0.0 { step } else { step.min(0.5 * centre.abs()) };
            let mut at = |offset: f64| {
                moved[j] = centre + offset * centre.signum();
                function(&moved, &mut nearby).map(|value| (value, moved[j], nearby[j]))
            };
            let (outer, inner) = (at(step)?, at(-inward)?);
            let drift = if inward < step { (outer.2 - given).abs() } else { 0.0 };
            Ok(((outer.0 - inner.0) / (outer.1 - inner.1), drift))
        };
        let measure = |step: f64| {
            let ((fine, drift), (coarse, _)) = (slope(step)?, slope(2.0 * step)?);
            let rounding = 8.0 * f64::EPSILON * value.abs() / step;
            Ok((fine + (fine - coarse) / 3.0, (fine - coarse).abs() + drift + rounding))
        };
        let (estimate, doubt) = best_estimate(centre, measure)?;
        let difference = (estimate - given).abs() - doubt;
        let error =
            if difference <= 0.0 { 0.0 } else { difference / estimate.abs().max(given.abs()) };
        if error > check.error || error.is_nan() {
            (check.error, check.worst) = (if error.is_nan() { f64::INFINITY } else { error }, j);
        }
        check.estimate.push(estimate);
        moved[j] = centre;
    }
    Ok(check)
}

/// A slope and its doubt. Near zero, a step in proportion to the entry is lost in rounding, so it
/// grows for as long as that sharpens the estimate without contradicting it.
fn best_estimate(
    entry: f64,
    mut measure: impl FnMut(f64) -> Result<(f64, f64)>,
) -> Result<(f64, f64)> {
    const STEP: f64 = 1e-5;
    let mut step = STEP * if entry == 0.0 { 1.0 } else { entry.abs() };
    let (mut estimate, mut doubt) = measure(step)?;
    while step < STEP && doubt > 1e-8 * estimate.abs() {
        step = STEP.min(100.0 * step);
        let (wider, its_doubt) = measure(step)?;
        if !(its_doubt < doubt && (wider - estimate).abs() <= doubt) {
            break;
        }
        (estimate, doubt) = (wider, its_doubt);
    }
    Ok((estimate, doubt))
}
