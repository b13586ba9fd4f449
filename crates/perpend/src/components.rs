//! Principal component regression: least squares within the span of the leading eigenvectors V of
//! the columns' covariance, or of their correlation if they are standardised: b = V Λ⁻¹ V' X'y / n.

use faer::Mat;

use crate::data::Precision;
use crate::fit::Answer;
use crate::linalg::routines::{eigenvalues, product, product_with};
use crate::linalg::{Real, Symmetric};
use crate::method::Position;
use crate::model::{Design, Quadratic};
use crate::problem::Task;
use crate::{Certificate, Error, Fit, Result, Status, certificate};

/// A component with less than this share of the first one's variance is mostly rounding.
const NEGLIGIBLE: f64 = 1e-13;

pub(crate) fn solve(task: &Task<'_>, count: usize) -> Result<Fit> {
    let Task { data, shape, intercept, threads, .. } = *task;
    let design = &match data.in_memory().filter(|_| shape.columns > shape.rows) {
        Some(rows) => Design::<f64>::from_rows(task, intercept, &rows)?,
        None => Design::from_moments(task, intercept, &data.moments(Precision::Double, threads)?),
    };
    let directions = leading_directions(task, design, count)?;
    let mut fit = Fit::blank(task);
    for target in 0..shape.targets {
        let mut model = Quadratic::new(task, design, target, 0.0);
        let mut at = Position::new(&model, vec![0.0; shape.columns]);
        let slopes = |at: &Position<f64>| {
            Vec::from_iter(directions.iter().map(|v| f64::dot(v, &at.gradient)))
        };
        // The second step starts from the rows' own residuals, which removes the error of the first.
        for is_first in [true, false] {
            for (direction, slope) in directions.iter().zip(slopes(&at)) {
                f64::add_scaled(&mut at.offset, -slope, direction);
            }
            if is_first {
                model.move_anchor(&mut at.offset)?;
            }
            at.evaluate(&model);
        }
        let gain = 0.5 * f64::dot(&slopes(&at), &slopes(&at))
            - certificate::rounding_cost(&model, &at.offset);
        let optimality = if gain <= 0.0 { 0.0 } else { gain / at.value.max(gain) };
        let is_solved = optimality <= task.tol;
        fit.enter(
            target,
            Answer {
                coef: model.coef(&at.offset),
                outcome: model.outcome(&at.offset, at.value, 0.0),
                status: if is_solved { Status::Optimal } else { Status::Stalled },
                reason: (!is_solved).then(|| "keep fewer components".into()),
                optimality,
                certificate: Certificate::NewtonStep,
                violation: 0.0,
                iterations: 1,
                history: Vec::new(),
                trail: Vec::new(),
                multipliers: Vec::new(),
            },
        );
    }
    Ok(fit)
}

/// The components as directions of the scaled coefficients, each with a curvature of one.
fn leading_directions(
    task: &Task<'_>,
    design: &Design<f64>,
    count: usize,
) -> Result<Vec<Vec<f64>>> {
    let size = design.size();
    let stretch = |(j, axis): (usize, &crate::model::Axis)| match design.unit[j] / axis.shrink {
        _ if axis.energy == 0.0 => 0.0,
        to_user if task.penalty.standardize && axis.deviation > 0.0 => to_user / axis.deviation,
        to_user => to_user,
    };
    let mut stretches = Vec::from_iter(design.axes.iter().enumerate().map(stretch));
    let longest = stretches.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    stretches.iter_mut().for_each(|stretch| *stretch /= longest);

    let wide = design
        .wide()
        .map(|it| Mat::from_fn(it.rows(), size, |i, j| it.column(j)[i] * stretches[j]));
    let products = wide.as_ref().map_or_else(
        || {
            let (all, mut products) = (Vec::from_iter(0..size), Mat::zeros(size, size));
            (0..size).for_each(|j| design.entries(j, &all, products.col_as_slice_mut(j)));
            Mat::from_fn(size, size, |i, j| products[(i, j)] * stretches[i] * stretches[j])
        },
        |columns| {
            let square = |par| product_with(columns.as_ref(), columns.transpose(), par);
            task.threads.with_faer(columns.nrows().pow(2) * size, square)
        },
    );
    let mut vectors = Mat::zeros(products.nrows(), products.nrows());
    let mut values = eigenvalues(products.as_ref(), Some(vectors.as_mut()), task.threads);
    if values.len() < products.nrows() {
        return Err(Error::unsupported("the principal components were not found; rescale X"));
    }
    values.reverse();
    let known = values.iter().take_while(|&&value| value > NEGLIGIBLE * values[0]).count();
    if count > known {
        return Err(Error::Shape(format!(
            "components is {count}, but the columns have only {known}"
        )));
    }
    let direction = |k: usize| {
        let (vector, root) = (vectors.subcols(values.len() - 1 - k, 1), values[k].sqrt());
        let vector = wide
            .as_ref()
            .map_or_else(|| vector.to_owned(), |it| product(it.transpose(), vector) / root);
        (0..size).map(|j| vector[(j, 0)] * stretches[j] / root).collect()
    };
    Ok((0..count).map(direction).collect())
}
