//! How far a point can be from the optimum, judged without trusting the method that found it.

use crate::linalg::{Real, Symmetric, length};
use crate::method::General;
use crate::model::{Face, Quadratic, RANK_THRESHOLD, Subspace};
use crate::polyhedron::Metric;
use crate::{Certificate, Result};

/// A residual of 1e-13 of the target is an exact fit, as far as the data's own rounding can tell.
const EXACT_FIT: f64 = 1e-26;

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
        let excess = gap - rounding_cost(model, offset).max(EXACT_FIT * model.baseline());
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
    let gain = newton_gain(face, &gradient, &mut step)
        + hidden_gain(model, face.free().len(), sensitivity, noise);
    if face.free().len() == size {
        return Ok(proof(gain));
    }

    // The multipliers are read where that step lands. It moves no slope by more than its reach.
    let mut spread = vec![T::ZERO; size];
    face.free().iter().zip(&step).for_each(|(&j, &s)| spread[j] = s);
    let mut is_free = vec![false; size];
    face.free().iter().for_each(|&j| is_free[j] = true);
    let reach = if model.design.normal.is_empty() { 3.0 * gain.sqrt() } else { f64::INFINITY };
    let doubt = 2.0 * noise * (1.0 + sensitivity.sqrt());
    let is_near = |&j: &usize| is_free[j] || model.pull(j, offset, &gradient) > -(doubt + reach);
    let near = Vec::from_iter((0..size).filter(is_near));
    model.design.add_product(&mut gradient, &spread, near.into_iter());
    let balance = model.balance(&mut gradient, offset, face.free());
    let doubt = |j| doubt * model.leverage(j, balance);
    let is_suspect = |&j: &usize| !is_free[j] && model.pull(j, offset, &gradient) > -doubt(j);
    let suspects: Vec<usize> = (0..size).filter(is_suspect).collect();
    if suspects.is_empty() {
        return Ok(proof(gain));
    }

    spread.fill(T::ZERO);
    for &j in suspects.iter().filter(|&&j| model.pull(j, offset, &gradient) > 0.0) {
        spread[j] = T::from(model.pull(j, offset, &gradient).copysign(gradient[j].to_f64()));
    }
    face.release(&suspects, suspects.len())?;
    let widened = face.sensitivity();
    let mut further = newton_gain(face, &spread, &mut step)
        + hidden_gain(model, face.free().len(), widened, noise);
    let mut was_released = vec![false; size];
    face.free().iter().for_each(|&j| was_released[j] = true);
    let flatness = flatness(model);
    for &j in suspects.iter().filter(|&&j| !was_released[j]) {
        further += dependent_gain::<T>(spread[j].to_f64().abs(), doubt(j), value * flatness);
    }
    face.hold(|j| !is_free[j])?;
    Ok(proof((gain.sqrt() + further.sqrt()).powi(2)))
}

/// With s the gradient plus the forces of all lines, the dual bound is below the objective by
/// s'H⁻¹s / 2, and by what the forces lack of being exact multipliers.
pub fn multiplier_gap<T: Real>(
    model: &Quadratic<'_, T>,
    offset: &[T],
    value: f64,
    found: &General<'_, T>,
) -> Proof {
    let (subspace, (balanced, noise)) = (&found.subspace, found.balanced(model, offset));
    let mut whitened = vec![T::ZERO; subspace.size()];
    subspace.whiten(&balanced, &mut whitened);
    let (slopes, level) = whitened.split_at(subspace.columns().len());
    let (independent, dependent) = slopes.split_at(subspace.independent);
    let mut gap = 0.5 * (length(independent).powi(2) + length(level).powi(2))
        + hidden_gain(model, slopes.len(), subspace.sensitivity, noise)
        + found.polyhedron.complementarity(&found.point);

    let (doubt, reach) =
        (2.0 * noise * (1.0 + subspace.sensitivity.sqrt()), value * flatness(model));
    let inside = dependent.iter().map(|slope| slope.size() * Subspace::<T>::STIFFNESS.sqrt());
    let outside = found.pulls(&balanced).map(|it| it.1).filter(|&pull| pull > -doubt);
    gap += inside
        .chain(outside)
        .map(|pull| dependent_gain::<T>(pull.max(0.0), doubt, reach))
        .sum::<f64>();
    let gap = if found.is_infeasible() { f64::INFINITY } else { gap };
    Proof::new(Certificate::DualityGap, model, offset, value, gap)
}

/// The most curvature that a direction which counts as null can have.
fn flatness<T: Real>(model: &Quadratic<'_, T>) -> f64 {
    (0..model.design.size()).map(|j| model.design.noise(j)).sum()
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
    free: usize,
    sensitivity: f64,
    noise: f64,
) -> f64 {
    if sensitivity * model.design.noise > 0.25 {
        return f64::INFINITY;
    }
    0.5 * sensitivity * free as f64 * noise * noise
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
