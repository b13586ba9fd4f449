//! Prepares a least-squares task for an iterative method: scales, the loss, and a start.

use fastrand::Rng;

use super::curvature::Curvature;
use super::stochastic::Stochastic;
use super::{GradientDescent, Loss, Point, Space};
use crate::data::{Precision, Shape, Spreads};
use crate::plan::FactorCost;
use crate::problem::Task;
use crate::random::normal;
use crate::{Data, Error, Method, Result, Settings, Start, Threads};

/// A product of the moments with a vector must cost less than a read of the rows.
const MOST_COLUMNS_FOR_MOMENTS: usize = 5000;

/// A read of this many entries takes no time worth saving.
const FEW_ENTRIES: usize = 1 << 20;

pub struct Setup<'a> {
    pub task: Task<'a>,
    pub spreads: Spreads,
    pub space: Space,
    pub loss: Loss<'a>,
    /// Unknown in a run so short that finding it would take a large share of the time.
    pub curvature: Option<Curvature>,
}

impl<'a> Setup<'a> {
    /// The data should remember its moments.
    pub fn new(task: Task<'a>) -> Result<Self> {
        let (Task { data, shape, threads, .. }, descent) = (task, descent_of(&task));
        if task.method.needs_rows() && data.reader().is_none() {
            return Err(Error::unsupported(
                "batches need the rows, which a digest does not keep; use a full-batch method",
            ));
        }
        let asks_for_rows =
            descent.and_then(|it| it.batch_size).is_some_and(|size| size >= shape.rows);
        // The moments cost about this many reads.
        let is_few = |limit| asks_for_rows || limit <= 2 + shape.columns / 50;
        let is_short =
            task.max_iter.is_some_and(is_few) && shape.rows * shape.columns > FEW_ENTRIES;
        let needs_curvature =
            descent.is_none_or(|it| it.learning_rate.is_none() && it.batch_size != Some(1));
        let is_large = FactorCost::of(&task) != FactorCost::Cheap;
        let finds_its_steps = descent.is_none() && task.method != Method::Admm;
        let is_brief = is_short && !needs_curvature || is_large && finds_its_steps;
        let on_rows = is_brief || is_large || asks_for_rows || !suits_moments(data);
        if !on_rows {
            data.moments(Precision::Double, threads)?;
        }
        let spreads = data.spreads(threads)?;
        let space = Space::new(&task, &spreads, descent.is_none_or(|it| it.scale))?;
        let mut loss = loss_of(data, &space, on_rows, threads)?;
        for (j, ridge) in loss.ridge.iter_mut().take(shape.columns).enumerate() {
            *ridge = task.penalty.ridge_root(j, spreads.deviation[j]).powi(2);
        }
        let curvature = (!is_brief).then(|| Curvature::of(&mut loss, &space)).transpose()?;
        Ok(Self { task, spreads, space, loss, curvature })
    }

    pub fn curvature(&mut self) -> Result<Curvature> {
        self.curvature.map_or_else(|| Curvature::of(&mut self.loss, &self.space), Ok)
    }

    pub fn validation_loss(&self, data: &'a dyn Data) -> Result<Loss<'a>> {
        let (shape, columns) = (data.shape(), self.task.shape.columns);
        if (shape.columns, shape.targets) != (columns, 1) {
            let (found, targets) = (shape.columns, shape.targets);
            return Err(Error::Shape(format!(
                "the validation rows have {found} columns and {targets} targets, but need {columns} and 1"
            )));
        }
        // This also refuses values that are not finite.
        data.spreads(self.task.threads)?;
        loss_of(data, &self.space, !suits_moments(data), self.task.threads)
    }

    /// The unknowns at the start, before any projection.
    pub fn start(&self, settings: &Settings<'_>) -> Vec<f64> {
        let Self { task, spreads, space, .. } = self;
        let (columns, descent) = (task.shape.columns, descent_of(task));
        let (coef, intercept) = match settings.start {
            Start::At { coef, intercept } => (coef.to_vec(), intercept),
            Start::Zero => {
                (vec![0.0; columns], descent.and_then(|it| it.learning_rate).map(|_| 0.0))
            }
            Start::Random => {
                let (rng, size) = (
                    &mut Rng::with_seed(!settings.seed),
                    spreads.size(columns) / (columns as f64).sqrt(),
                );
                let draw = |j| {
                    normal(rng) * if spreads.size(j) > 0.0 { size / spreads.size(j) } else { 0.0 }
                };
                ((0..columns).map(draw).collect(), None)
            }
        };
        let fitted: f64 = coef.iter().zip(&spreads.mean).map(|(b, mean)| b * mean).sum();
        let best =
            if descent.is_none_or(|it| it.scale) { spreads.mean[columns] - fitted } else { 0.0 };
        space.to_unknowns(&coef, intercept.unwrap_or(best))
    }

    /// `None` if a batch is all of the rows, and the iterates are not to be averaged.
    pub fn stochastic(
        &self,
        descent: &GradientDescent,
        at: &Point,
        seed: u64,
    ) -> Result<Option<Stochastic<'a>>> {
        let Task { data, shape, threads, .. } = self.task;
        let size =
            descent.batch_size.filter(|&size| size < shape.rows || descent.average == Some(true));
        let descent =
            &GradientDescent { batch_size: size.map(|size| size.min(shape.rows)), ..*descent };
        let rows = size.and_then(|_| data.reader());
        let start = |rows| Stochastic::new(descent, self, rows, at.clone(), seed, threads);
        rows.map(start).transpose()
    }
}

pub fn descent_of(task: &Task<'_>) -> Option<GradientDescent> {
    if let Method::Gradient(descent) = task.method { Some(descent) } else { None }
}

fn suits_moments(data: &dyn Data) -> bool {
    let Shape { rows, columns, .. } = data.shape();
    let widest = data.stored().map_or(rows, |entries| entries.isqrt().min(2000));
    columns <= widest.clamp(200, MOST_COLUMNS_FOR_MOMENTS)
}

fn loss_of<'a>(
    data: &'a dyn Data,
    space: &Space,
    on_rows: bool,
    threads: Threads<'a>,
) -> Result<Loss<'a>> {
    Ok(match data.reader().filter(|_| on_rows) {
        Some(rows) => Loss::on_rows(rows, space, threads),
        None => Loss::on_moments(data, &data.moments(Precision::Double, threads)?, space, threads),
    })
}
