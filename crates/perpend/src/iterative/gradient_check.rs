//! Whether a caller's gradient belongs to their function.

use super::minimize::Function;
use crate::Result;
use crate::error::Rule;

/// A gradient beside its estimate by finite differences.
#[derive(Clone, Debug)]
pub struct GradientCheck {
    pub gradient: Vec<f64>,
    pub estimate: Vec<f64>,
    /// The largest relative difference, beyond the estimate's own error, and the entry that has it.
    pub error: f64,
    pub worst: usize,
}

impl GradientCheck {
    /// Whether the gradient is right to six digits.
    pub fn is_ok(&self) -> bool {
        self.error <= 1e-6
    }
}

/// Compares the gradient at x with central differences at two step sizes, extrapolated.
pub fn check_gradient(function: Function<'_>, x: &[f64]) -> Result<GradientCheck> {
    Rule::Finite.check_each("x", x)?;
    let (mut gradient, mut unused, mut moved) =
        (vec![0.0; x.len()], vec![0.0; x.len()], x.to_vec());
    let value = function(x, &mut gradient)?;
    Rule::Finite.check("the function's value", value)?;
    let mut check = GradientCheck { estimate: Vec::new(), gradient, error: 0.0, worst: 0 };
    for (j, &centre) in x.iter().enumerate() {
        let step = 1e-5 * if centre == 0.0 { 1.0 } else { centre.abs() };
        let mut slope = |step: f64| -> Result<f64> {
            let mut at = |offset: f64| {
                moved[j] = centre + offset;
                function(&moved, &mut unused).map(|value| (value, moved[j]))
            };
            let (above, below) = (at(step)?, at(-step)?);
            Ok((above.0 - below.0) / (above.1 - below.1))
        };
        let (fine, coarse) = (slope(step)?, slope(2.0 * step)?);
        let (estimate, given) = (fine + (fine - coarse) / 3.0, check.gradient[j]);
        let doubt = (fine - coarse).abs() + 8.0 * f64::EPSILON * value.abs() / step;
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
