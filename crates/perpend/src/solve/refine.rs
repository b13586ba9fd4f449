//! One target in one precision: run a method on the model, move the model's anchor to the answer,
//! and repeat until the answer has its digits and its certificate.

use super::job::Job;
use crate::Result;
use crate::certificate::{self, Proof};
use crate::constraint::{FEASIBLE, Feasible};
use crate::driver::Run;
use crate::linalg::{Real, length};
use crate::method::{
    ActiveSet, Decomposition, Direct, Dual, General, Position, RowDecomposition, guess, vertex,
};
use crate::model::{Design, Face, Quadratic};
use crate::problem::Task;
use crate::set::Prox;

/// More reads of the rows than this cost more than the next precision.
const MOST_READS: usize = 3;

/// The estimated relative errors at which coefficients and the objective are good enough.
const DIRECT_COEF_ERROR: f64 = 3e-13;
const CONSTRAINED_COEF_ERROR: f64 = 1e-11;
const OBJECTIVE_ERROR: f64 = 1e-10;

/// Below this many columns, a factorisation costs no more than a few gradient steps.
const FEWEST_COLUMNS_TO_GUESS: usize = 128;

/// An exact method, with the certificate that goes with it.
trait Exact<'a, T: Real> {
    /// Runs to the end, and returns how much the answer magnifies errors in the gradient.
    fn descend(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &mut Position<T>,
        run: &mut Run,
    ) -> Result<f64>;

    fn prove(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &Position<T>,
        sensitivity: f64,
    ) -> Result<Proof>;

    /// The parts of the objective that the model lacks: those of the intercept and the soft rows.
    fn surplus(&self) -> (f64, f64) {
        (0.0, 0.0)
    }

    /// Adds to a finished job what only the method knows.
    fn conclude(&self, _: &Quadratic<'a, T>, _: &mut Position<T>, _: &mut Job) -> Result<()> {
        Ok(())
    }
}

impl<'a, T: Real> Exact<'a, T> for Face<'a, T> {
    fn descend(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &mut Position<T>,
        run: &mut Run,
    ) -> Result<f64> {
        run.drive(&mut ActiveSet::new(model, self, at), model.task.threads)?;
        Ok(self.sensitivity())
    }

    fn prove(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &Position<T>,
        sensitivity: f64,
    ) -> Result<Proof> {
        certificate::newton_step(model, &at.offset, self, sensitivity)
    }

    fn conclude(
        &self,
        model: &Quadratic<'a, T>,
        at: &mut Position<T>,
        job: &mut Job,
    ) -> Result<()> {
        if job.run.keeps_history() && !model.task.feasible.is_whole_space() {
            job.multipliers = model.multipliers(&at.offset, self.free(), &mut at.gradient);
        }
        Ok(())
    }
}

impl<'a, T: Real> Exact<'a, T> for General<'a, T> {
    fn descend(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &mut Position<T>,
        run: &mut Run,
    ) -> Result<f64> {
        General::descend(self, model, at, run)
    }

    fn prove(&mut self, model: &Quadratic<'a, T>, at: &Position<T>, _: f64) -> Result<Proof> {
        Ok(certificate::multiplier_gap(model, &at.offset, at.value.to_f64(), self))
    }

    fn surplus(&self) -> (f64, f64) {
        self.surplus
    }

    fn conclude(&self, model: &Quadratic<'a, T>, _: &mut Position<T>, job: &mut Job) -> Result<()> {
        (job.outcome.intercept, job.multipliers) = (self.intercept(model), self.multipliers(model));
        let violation = model.task.feasible.violation(&job.coef, job.outcome.intercept)?;
        job.finished &= violation <= FEASIBLE || job.run.cut_short;
        Ok(())
    }
}

struct Factored<'r, 'a, T> {
    decomposition: &'r Decomposition<T>,
    face: Face<'a, T>,
    sensitivity: f64,
}

impl<'a, T: Real> Exact<'a, T> for Factored<'_, 'a, T> {
    fn descend(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &mut Position<T>,
        run: &mut Run,
    ) -> Result<f64> {
        run.drive(&mut Direct::new(model, self.decomposition, at), model.task.threads)?;
        Ok(self.sensitivity)
    }

    fn prove(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &Position<T>,
        sensitivity: f64,
    ) -> Result<Proof> {
        self.face.prove(model, at, sensitivity)
    }
}

/// Solves jobs that differ only in their lasso, each from where the one before it ended.
pub fn active_set<T: Real>(
    task: &Task<'_>,
    design: &Design<T>,
    jobs: &mut [&mut Job],
) -> Result<()> {
    let is_path = jobs.len() > 1;
    let Some(first) = jobs.first_mut() else { return Ok(()) };
    let mut model = Quadratic::new(task, design, first.target, first.fixed);
    if task.penalty.has_lasso() {
        model.set_l1(first.l1);
    }
    let warm = warm_start(task, first)?.map(|coef| model.offset_of(&coef));
    if !task.feasible.rows.is_empty() {
        let mut start = warm.unwrap_or_else(|| vertex(&model));
        for job in jobs {
            let mut model = model.clone();
            if is_path {
                model.set_l1(job.l1);
            }
            let mut at = Position::new(&model, start);
            let mut general = General::new(&model, &at)?;
            refine(&mut model, &mut at, &mut general, job)?;
            start = (0..design.size()).map(|j| T::from(job.coef[j] / model.to_user(j))).collect();
        }
        return Ok(());
    }

    // Without a ridge a wide optimum is sparse, and gradient steps would only smear it out.
    let is_sparse = design.wide().is_some() && (!design.has_ridge() || task.penalty.has_lasso());
    let mut at = match warm {
        None if !is_sparse && !is_path && design.size() >= FEWEST_COLUMNS_TO_GUESS => {
            guess(&model, &mut first.run)?
        }
        _ => Position::new(&model, warm.unwrap_or_else(|| vertex(&model))),
    };
    // Of columns that depend on each other the first is freed, and the rest had best stay at zero.
    let loose = (0..design.size()).filter(|&j| model.is_loose(j, &at.offset));
    let (mut free, at_zero): (Vec<usize>, Vec<usize>) =
        loose.partition(|&j| at.offset[j] != T::ZERO);
    free.extend(at_zero.into_iter().filter(|_| !is_sparse));
    let mut face = Face::new(design, task.threads);
    face.release(&free, free.len())?;
    if is_path {
        model.start_screening();
    }
    for job in jobs {
        if is_path {
            model.set_l1(job.l1);
            at.evaluate(&model);
        }
        refine(&mut model, &mut at, &mut face, job)?;
    }
    Ok(())
}

/// Where the previous precision ended, or else the user's start, within the region.
fn warm_start(task: &Task<'_>, job: &Job) -> Result<Option<Vec<f64>>> {
    if !job.coef.is_empty() && job.coef.iter().all(|b| b.is_finite()) {
        return Ok(Some(job.coef.clone()));
    }
    let Some(mut start) = task.start.map(<[f64]>::to_vec) else { return Ok(None) };
    let region = Feasible { region: task.region().clone(), rows: Vec::new(), members: Vec::new() };
    Prox::plain(&region)?.apply(&mut start, &vec![1.0; task.shape.columns])?;
    Ok(Some(start))
}

pub fn direct<T: Real>(
    task: &Task<'_>,
    design: &Design<T>,
    decomposition: &Decomposition<T>,
    sensitivity: f64,
    job: &mut Job,
) -> Result<()> {
    let mut model = Quadratic::new(task, design, job.target, job.fixed);
    let mut at = Position::at_anchor(&model);
    let face = Face::from_factor(design, decomposition.factor.clone(), task.threads);
    job.run.restart();
    refine(&mut model, &mut at, &mut Factored { decomposition, face, sensitivity }, job)
}

pub fn dual<T: Real>(
    task: &Task<'_>,
    design: &Design<T>,
    decomposition: &RowDecomposition<'_, T>,
    job: &mut Job,
) -> Result<()> {
    let model = Quadratic::new(task, design, job.target, job.fixed);
    let mut method = Dual::new(&model, decomposition);
    job.run.restart();
    job.run.drive(&mut method, task.threads)?;
    let Position { offset, value, .. } = &method.at;
    let proof = certificate::duality_gap(&model, offset, value.to_f64(), length(&method.mismatch));
    job.finish(&model, offset, proof, 0.0);
    Ok(())
}

fn refine<'a, T: Real>(
    model: &mut Quadratic<'a, T>,
    at: &mut Position<T>,
    method: &mut impl Exact<'a, T>,
    job: &mut Job,
) -> Result<()> {
    for reads in 0.. {
        let sensitivity = method.descend(model, at, &mut job.run)?;
        // Each read multiplies the error by about this.
        let contraction = sensitivity * model.design.noise;
        let is_usable = at.value.to_f64().is_finite() && (contraction < 0.01 || job.run.cut_short);
        if T::IS_EXTENDED || is_usable && has_digits(model, at, sensitivity) {
            let (mut proof, (level, soft)) =
                (method.prove(model, at, sensitivity)?, method.surplus());
            if T::IS_EXTENDED && !has_objective_digits(model, &at.offset, at.value.to_f64()) {
                proof.value = model.value_from_rows(&at.offset)? + level + soft;
            }
            job.finish(model, &at.offset, proof, soft);
            method.conclude(model, at, job)?;
        }
        if job.finished || T::IS_EXTENDED {
            break;
        }
        if !is_usable || reads == MOST_READS {
            job.coef = model.coef(&at.offset);
            break;
        }
        model.move_anchor(&mut at.offset)?;
        at.evaluate(model);
    }
    Ok(())
}

fn has_digits<T: Real>(model: &Quadratic<'_, T>, at: &Position<T>, sensitivity: f64) -> bool {
    let size = model.position(&at.offset).map(|z| z * z).sum::<f64>().sqrt()
        + (2.0 * model.baseline()).sqrt();
    let allowed = if model.task.is_direct() { DIRECT_COEF_ERROR } else { CONSTRAINED_COEF_ERROR };
    sensitivity * model.gradient_noise(&at.offset) <= allowed * size
        && has_objective_digits(model, &at.offset, at.value.to_f64())
}

/// Whether the rounding of the model leaves the objective, whose `value` it gave, its digits.
pub fn has_objective_digits<T: Real>(model: &Quadratic<'_, T>, offset: &[T], value: f64) -> bool {
    model.value_noise(offset) <= OBJECTIVE_ERROR * value + certificate::rounding_cost(model, offset)
}
