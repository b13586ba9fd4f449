//! A feasible start with few coefficients off zero or their bounds.

use crate::linalg::Real;
use crate::model::Quadratic;

/// The point of the box nearest zero. What it lacks of the equality is made up by as few
/// coefficients as can, those that the objective favours first.
pub fn vertex<T: Real>(model: &Quadratic<'_, T>) -> Vec<T> {
    let (region, normal) = (&model.region, &model.design.normal);
    let nearest = |(lower, upper): (&f64, &f64)| T::from(lower.max(0.0).min(*upper));
    let mut offset: Vec<T> = region.lower.iter().zip(&region.upper).map(nearest).collect();
    let mut shortfall = model.shortfall(&offset);
    if shortfall == T::ZERO {
        return offset;
    }

    let mut gradient = Vec::new();
    model.evaluate(&offset, &mut gradient);
    // The change in the objective if coefficient j took the whole shortfall.
    let cost = |j: usize| {
        let (change, axis) = ((shortfall / normal[j]).to_f64(), &model.design.axes[j]);
        change * (gradient[j].to_f64() + 0.5 * change * (axis.energy + axis.ridge))
    };
    let movers = (0..offset.len()).filter(|&j| normal[j] != T::ZERO);
    let mut order: Vec<(f64, usize)> = movers.map(|j| (cost(j), j)).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    for (_, j) in order {
        let wanted = offset[j] + shortfall / normal[j];
        let reached = model.clamp(j, wanted);
        shortfall = shortfall - (reached - offset[j]) * normal[j];
        offset[j] = reached;
        if reached == wanted {
            break;
        }
    }
    offset
}
