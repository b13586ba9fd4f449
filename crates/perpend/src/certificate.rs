//! How far a point can be from the optimum, judged without trusting the method that found it.

use crate::linalg::{Real, Symmetric};
use crate::model::{Face, Quadratic, RANK_THRESHOLD};
use crate::{Certificate, Result};

/// A bound on objective − optimum, in the units of the model.
#[derive(Clone, Copy, Debug)]
pub struct Proof {
    pub kind: Certificate,
    pub value: f64,
    /// The bound over the objective, less what rounding the coefficients may cost.
    pub optimality: f64,
}

impl Proof {
    fn new<T: Real>(
        kind: Certificate,
        model: &Quadratic<'_, T>,
        offset: &[T],
        value: f64,
        gap: f64,
    ) -> Self {
        // No objective is negative, so the value itself bounds the gap.
        let ceiling = value.max(0.0) + if T::IS_EXTENDED { 0.0 } else { model.value_noise(offset) };
        let (kind, gap) =
            if gap <= ceiling { (kind, gap) } else { (Certificate::DualityGap, ceiling) };
        let excess = gap - rounding_cost(model, offset);
        let optimality = match excess {
            _ if !value.is_finite() || excess.is_nan() => f64::INFINITY,
            ..=0.0 => 0.0,
            _ => excess / value.max(excess),
        };
        Self { kind, value, optimality }
    }
}

/// What the objective may rise by when every coefficient is rounded to a double.
pub fn rounding_cost<T: Real>(model: &Quadratic<'_, T>, offset: &[T]) -> f64 {
    0.5 * (f64::EPSILON * model.magnitude(offset)).powi(2)
}

/// For z = D⁻¹ Z'α, the objective exceeds the dual's by |r − α|² / 2: half the squared `mismatch`.
/// Without a ridge, α's place is taken by the part of r that no column can reach.
pub fn duality_gap<T: Real>(
    model: &Quadratic<'_, T>,
    offset: &[T],
    value: f64,
    mismatch: f64,
) -> Proof {
    Proof::new(Certificate::DualityGap, model, offset, value, 0.5 * mismatch * mismatch)
}

/// The gain of a Newton step on the face, and of a further one that frees every coefficient whose
/// multiplier is not certainly of the right sign. The errors of the model count against the point.
/// `sensitivity` is that of the face, which comes back unchanged.
pub fn newton_step<T: Real>(
    model: &Quadratic<'_, T>,
    offset: &[T],
    face: &mut Face<'_, T>,
    sensitivity: f64,
) -> Result<Proof> {
    let size = offset.len();
    let (mut gradient, mut step) = (Vec::with_capacity(size), Vec::with_capacity(size));
    let value = model.evaluate(offset, &mut gradient).to_f64();
    let proof = |gap| Proof::new(Certificate::NewtonStep, model, offset, value, gap);
    let without_steps = proof(f64::INFINITY);
    if without_steps.optimality == 0.0 {
        return Ok(without_steps);
    }

    let noise = model.gradient_noise(offset);
    model.balance(&mut gradient, offset, face.free());
    let gain =
        newton_gain(face, &gradient, &mut step) + hidden_gain(model, face, sensitivity, noise);
    if face.free().len() == size {
        return Ok(proof(gain));
    }

    // The multipliers are read where that step lands.
    let mut spread = vec![T::ZERO; size];
    face.free().iter().zip(&step).for_each(|(&j, &s)| spread[j] = s);
    model.design.add_product(&mut gradient, &spread, 0..size);
    let balance = model.balance(&mut gradient, offset, face.free());
    let mut is_free = vec![false; size];
    face.free().iter().for_each(|&j| is_free[j] = true);
    let doubt = |j| 2.0 * noise * (1.0 + sensitivity.sqrt()) * model.leverage(j, balance);
    let is_suspect = |&j: &usize| !is_free[j] && model.pull(j, offset, &gradient) > -doubt(j);
    let suspects: Vec<usize> = (0..size).filter(is_suspect).collect();
    if suspects.is_empty() {
        return Ok(proof(gain));
    }

    spread.fill(T::ZERO);
    for &j in suspects.iter().filter(|&&j| model.pull(j, offset, &gradient) > 0.0) {
        spread[j] = gradient[j];
    }
    face.release(&suspects, suspects.len())?;
    let widened = face.sensitivity();
    let mut further =
        newton_gain(face, &spread, &mut step) + hidden_gain(model, face, widened, noise);
    let mut was_released = vec![false; size];
    face.free().iter().for_each(|&j| was_released[j] = true);
    let flatness: f64 = (0..size).map(|j| model.design.noise(j)).sum();
    for &j in suspects.iter().filter(|&&j| !was_released[j]) {
        further += dependent_gain::<T>(spread[j].to_f64().abs(), doubt(j), value * flatness);
    }
    face.hold(|j| !is_free[j])?;
    Ok(proof((gain.sqrt() + further.sqrt()).powi(2)))
}

/// g'H⁻¹g / 2 along the face and the equality.
fn newton_gain<T: Real>(face: &mut Face<'_, T>, gradient: &[T], step: &mut Vec<T>) -> f64 {
    face.newton(gradient, T::ZERO, step);
    let slope = face.free().iter().zip(&*step).fold(T::ZERO, |sum, (&j, &s)| sum + gradient[j] * s);
    0.5 * slope.to_f64().abs()
}

/// The gain that errors in the gradient could hide. Any, where they could hide a direction of H.
fn hidden_gain<T: Real>(
    model: &Quadratic<'_, T>,
    face: &Face<'_, T>,
    sensitivity: f64,
    noise: f64,
) -> f64 {
    if sensitivity * model.design.noise > 0.25 {
        return f64::INFINITY;
    }
    0.5 * sensitivity * face.free().len() as f64 * noise * noise
}

/// What a coefficient that seems to depend on the free ones could gain, given its `pull`.
/// `reach` is the objective times the curvature of a direction that counts as null.
fn dependent_gain<T: Real>(pull: f64, doubt: f64, reach: f64) -> f64 {
    if !T::IS_EXTENDED {
        // Its curvature is unknown, and could be as little as the threshold of dependence.
        return 0.5 * (pull + doubt).powi(2) / RANK_THRESHOLD;
    }
    // It does depend on them, unless it pulls far harder than a null direction v can: |r| · |Zv|.
    if pull <= doubt + 1e3 * reach.max(0.0).sqrt() { 0.0 } else { f64::INFINITY }
}
