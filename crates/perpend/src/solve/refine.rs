//! One target in one precision: run a method on the model, move the model's anchor to the answer,
//! and repeat until the answer has its digits and its certificate.

use std::time::Instant;

use crate::certificate::{self, Proof};
use crate::driver::Run;
use crate::linalg::{Real, length};
use crate::method::{
    Accelerated, ActiveSet, Decomposition, Direct, Dual, Position, RowDecomposition, nearest_zero,
    vertex,
};
use crate::model::{Design, Face, Quadratic};
use crate::problem::Task;
use crate::{Certificate, Inference, Method, Outcome, Result};

/// More reads of the rows than this cost more than the next precision.
const MOST_READS: usize = 3;

/// The estimated relative errors at which coefficients and the objective are good enough.
const DIRECT_COEF_ERROR: f64 = 3e-13;
const CONSTRAINED_COEF_ERROR: f64 = 1e-11;
const OBJECTIVE_ERROR: f64 = 1e-10;

/// Below this many columns, a factorisation costs no more than a few gradient steps.
const FEWEST_COLUMNS_TO_GUESS: usize = 128;

/// What factorising the whole design reveals.
#[derive(Default)]
pub struct Structure {
    pub rank: Option<usize>,
    pub dependent: Vec<usize>,
    pub inference: Option<Inference>,
}

/// One target, and its best answer so far.
pub struct Job {
    pub target: usize,
    /// The intercept, where the design is not centred.
    fixed: f64,
    pub run: Run,
    /// Empty until a first attempt.
    pub coef: Vec<f64>,
    pub outcome: Outcome,
    pub optimality: f64,
    pub certificate: Certificate,
    /// Whether more precision would be of no use.
    pub finished: bool,
}

impl Job {
    pub fn new(task: &Task<'_>, target: usize, fixed: f64, began: Option<Instant>) -> Self {
        Self {
            target,
            fixed,
            run: Run::new(task.max_iter.unwrap_or(usize::MAX), began),
            coef: Vec::new(),
            outcome: Outcome::default(),
            optimality: f64::INFINITY,
            certificate: Certificate::DualityGap,
            finished: false,
        }
    }

    fn finish<T: Real>(&mut self, model: &Quadratic<'_, T>, offset: &[T], proof: Proof) {
        self.coef = model.coef(offset);
        self.outcome = model.outcome(offset, proof.value);
        if !model.design.centred {
            self.outcome.intercept = self.fixed;
        }
        (self.optimality, self.certificate) = (proof.optimality, proof.kind);
        self.finished = proof.optimality <= model.task.tol || self.run.cut_short;
    }

    /// Where the previous precision ended, or else the user's start.
    fn warm_start(&self, task: &Task<'_>) -> Option<Vec<f64>> {
        if !self.coef.is_empty() && self.coef.iter().all(|b| b.is_finite()) {
            return Some(self.coef.clone());
        }
        let mut start = task.start?.to_vec();
        task.region.project(&mut start);
        Some(start)
    }
}

pub fn active_set<T: Real>(task: &Task<'_>, design: &Design<T>, job: &mut Job) -> Result<()> {
    let model = Quadratic::new(task, design, job.target, job.fixed);
    let warm = job.warm_start(task).map(|coef| model.offset_of(&coef));
    // Without a ridge a wide optimum is sparse, and gradient steps would only smear it out.
    let is_sparse = design.wide().is_some() && !design.has_ridge();
    let guesses = warm.is_none() && !is_sparse && design.size() >= FEWEST_COLUMNS_TO_GUESS;
    let cold = || if guesses { nearest_zero(&model) } else { vertex(&model) };
    let mut at = Position::new(&model, warm.unwrap_or_else(cold));
    if guesses {
        job.run.drive(&mut Accelerated::new(&model, &mut at), task.threads)?;
    }

    // Of columns that depend on each other the first is freed, and the rest had best stay at zero.
    let is_inside = |&j: &usize| model.room(j, &at.offset) == (true, true);
    let (mut inside, at_zero): (Vec<usize>, Vec<usize>) =
        (0..design.size()).filter(is_inside).partition(|&j| at.offset[j] != T::ZERO);
    inside.extend(at_zero.into_iter().filter(|_| !is_sparse));
    let mut face = Face::new(design, task.threads);
    face.release(&inside, inside.len())?;
    refine(model, at, face, job, |model, at, face, run| {
        run.drive(&mut ActiveSet::new(model, face, at), task.threads)?;
        Ok(face.sensitivity())
    })
}

pub fn direct<T: Real>(
    task: &Task<'_>,
    design: &Design<T>,
    decomposition: &Decomposition<T>,
    sensitivity: f64,
    job: &mut Job,
) -> Result<()> {
    let model = Quadratic::new(task, design, job.target, job.fixed);
    let at = Position::new(&model, vec![T::ZERO; design.size()]);
    let face = Face::from_factor(design, decomposition.factor.clone(), task.threads);
    job.run.restart();
    refine(model, at, face, job, |model, at, _, run| {
        run.drive(&mut Direct::new(model, decomposition, at), task.threads)?;
        Ok(sensitivity)
    })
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
    job.finish(&model, offset, proof);
    Ok(())
}

/// `descend` runs the method, and returns the sensitivity of the face on which it ends.
fn refine<'a, T: Real>(
    mut model: Quadratic<'a, T>,
    mut at: Position<T>,
    mut face: Face<'a, T>,
    job: &mut Job,
    descend: impl Fn(&Quadratic<'a, T>, &mut Position<T>, &mut Face<'a, T>, &mut Run) -> Result<f64>,
) -> Result<()> {
    for reads in 0.. {
        let sensitivity = descend(&model, &mut at, &mut face, &mut job.run)?;
        // Each read multiplies the error by about this.
        let contraction = sensitivity * model.design.noise;
        let is_usable = at.value.to_f64().is_finite() && (contraction < 0.01 || job.run.cut_short);
        if T::IS_EXTENDED || is_usable && has_digits(&model, &at, sensitivity) {
            let mut proof = certificate::newton_step(&model, &at.offset, &mut face, sensitivity)?;
            if T::IS_EXTENDED && !has_objective(&model, &at) {
                proof.value = model.value_from_rows(&at.offset)?;
            }
            job.finish(&model, &at.offset, proof);
        }
        if job.finished || T::IS_EXTENDED {
            break;
        }
        if !is_usable || reads == MOST_READS {
            job.coef = model.coef(&at.offset);
            break;
        }
        model.move_anchor(&mut at.offset)?;
        at.evaluate(&model);
    }
    Ok(())
}

fn has_digits<T: Real>(model: &Quadratic<'_, T>, at: &Position<T>, sensitivity: f64) -> bool {
    let size = model.position(&at.offset).map(|z| z * z).sum::<f64>().sqrt()
        + (2.0 * model.baseline()).sqrt();
    let allowed = if model.task.method == Method::Direct {
        DIRECT_COEF_ERROR
    } else {
        CONSTRAINED_COEF_ERROR
    };
    sensitivity * model.gradient_noise(&at.offset) <= allowed * size && has_objective(model, at)
}

fn has_objective<T: Real>(model: &Quadratic<'_, T>, at: &Position<T>) -> bool {
    let allowed =
        OBJECTIVE_ERROR * at.value.to_f64() + certificate::rounding_cost(model, &at.offset);
    model.value_noise(&at.offset) <= allowed
}
