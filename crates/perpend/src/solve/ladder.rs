//! Tries the cheapest precision that may do, and climbs for the targets that it cannot certify.

use super::job::Job;
use super::refine;
use crate::data::{Moments, Precision};
use crate::linalg::{Extended, Real};
use crate::method::{Decomposition, RowDecomposition};
use crate::model::Design;
use crate::problem::Task;
use crate::{Data, Dense, Inference, Result};

/// With so few columns, a hard wide problem is solved as a tall one. That copes with any ridge.
const FEW_COLUMNS: usize = 200;

/// What factorising the whole design reveals.
#[derive(Default)]
pub struct Structure {
    pub rank: Option<usize>,
    pub dependent: Vec<usize>,
    pub inference: Option<Inference>,
    pub moments: Option<Moments>,
}

pub struct Ladder<'a> {
    task: &'a Task<'a>,
    /// The most precise moments read so far.
    pub moments: Option<Moments>,
}

impl<'a> Ladder<'a> {
    pub fn new(task: &'a Task<'a>) -> Self {
        Self { task, moments: None }
    }

    /// Finishes every job, with the intercept free if `centred` and otherwise fixed.
    pub fn climb(&mut self, jobs: &mut [Job], centred: bool) -> Result<Structure> {
        let mut structure = None;
        for precision in [Precision::Single, Precision::Double, Precision::Extended] {
            let found = match precision {
                Precision::Single if !self.single_pays(jobs.len()) => continue,
                Precision::Extended => self.attempt::<Extended>(jobs, centred, precision)?,
                _ => self.attempt::<f64>(jobs, centred, precision)?,
            };
            structure = found.or(structure);
            if jobs.iter().all(|job| job.finished) {
                break;
            }
        }
        Ok(structure.unwrap_or_default())
    }

    /// Single precision halves the cost of the moments and adds a read of the rows. Standard
    /// errors and standardised penalties need the moments themselves to be exact.
    fn single_pays(&self, jobs: usize) -> bool {
        let Task { shape, penalty, .. } = *self.task;
        let has_exact_errors = || !self.task.feasible.has_inequalities();
        let needs_moments =
            || if penalty.is_none() { has_exact_errors() } else { penalty.standardize };
        let gain = shape.columns >= 80 * jobs && shape.rows >= 2 * shape.columns;
        gain && !needs_moments() && self.task.data.in_memory().is_some()
    }

    pub fn design<T: Real>(&mut self, centred: bool, precision: Precision) -> Result<Design<T>> {
        let Task { data, shape, threads, .. } = *self.task;
        let few = if T::IS_EXTENDED { FEW_COLUMNS } else { 0 };
        if let Some(rows) = data.in_memory().filter(|_| shape.columns > shape.rows.max(few)) {
            return Design::from_rows(self.task, centred, &rows);
        }
        let moments = match self.moments.take().filter(|moments| moments.precision >= precision) {
            Some(moments) => self.moments.insert(moments),
            None => self.moments.insert(data.moments(precision, threads)?),
        };
        let mut design = Design::from_moments(self.task, centred, moments);
        if let Some(rows) = data.in_memory().filter(|_| moments.precision == Precision::Single) {
            // R² needs the targets' own moments in full.
            let alone =
                Dense { x: rows.x.subcolumns(0..0), ..rows }.moments(Precision::Double, threads)?;
            design.replace_targets(&alone);
        }
        Ok(design)
    }

    /// Works on the unfinished jobs. `None` if this precision cannot even factor the design.
    fn attempt<T: Real>(
        &mut self,
        jobs: &mut [Job],
        centred: bool,
        precision: Precision,
    ) -> Result<Option<Structure>> {
        let design = &self.design::<T>(centred, precision)?;
        let (Task { shape, penalty, threads, .. }, is_plain) =
            (*self.task, self.task.penalty.is_none());
        if !self.task.is_direct() {
            if shape.targets == 1 && penalty.has_lasso() {
                let mut open = Vec::from_iter(jobs.iter_mut().filter(|job| !job.finished));
                let mut paths = open.chunk_by_mut(|a, b| centred || a.fixed == b.fixed);
                paths.try_for_each(|path| refine::active_set(self.task, design, path))?;
            } else {
                self.share_out(jobs, |task, job| refine::active_set(task, design, &mut [job]))?;
            }
            return Ok(None);
        }
        let structure = if let Some(columns) = design.wide() {
            let Some(decomposition) = RowDecomposition::new(design, columns, threads)? else {
                return Ok(None);
            };
            self.share_out(jobs, |task, job| refine::dual(task, design, &decomposition, job))?;
            let (rank, coef) = (decomposition.rank(), vec![f64::NAN; shape.columns]);
            let inference =
                Inference { degrees_of_freedom: shape.rows - rank, intercept: f64::NAN, coef };
            Structure {
                rank: Some(rank),
                dependent: (0..shape.columns).collect(),
                inference: Some(inference),
                moments: None,
            }
        } else {
            let Some(mut decomposition) = Decomposition::new(design, threads)? else {
                return Ok(None);
            };
            let sensitivity = decomposition.factor.inverse_norm();
            if !T::IS_EXTENDED
                && is_plain
                && sensitivity * design.noise > self.error_allowed_in_variances()
            {
                return Ok(None);
            }
            self.share_out(jobs, |task, job| {
                refine::direct(task, design, &decomposition, sensitivity, job)
            })?;
            let inference = is_plain.then(|| decomposition.inference(design, shape.rows, threads));
            Structure {
                rank: Some(decomposition.rank(design)),
                dependent: decomposition.dependent,
                inference,
                moments: None,
            }
        };
        // Under a ridge it is not the design that was factorised.
        Ok(is_plain.then_some(structure))
    }

    /// Refinement cannot mend standard errors. They get 8 digits, and 11 where those come cheap.
    fn error_allowed_in_variances(&self) -> f64 {
        let shape = self.task.shape;
        match shape.rows.saturating_mul(shape.columns.pow(2)) {
            // With no rows to spare there are no standard errors, and refinement need only converge.
            _ if shape.rows <= shape.columns + usize::from(self.task.intercept) => 1e-3,
            ..10_000_000 => 1e-11,
            _ => 1e-8,
        }
    }

    /// Runs `work` on each unfinished job. Threads go across the jobs, or into a lone one.
    fn share_out(
        &self,
        jobs: &mut [Job],
        work: impl Fn(&Task<'_>, &mut Job) -> Result<()> + Sync,
    ) -> Result<()> {
        if let [job] = jobs {
            return work(self.task, job);
        }
        let Task { shape, threads, .. } = *self.task;
        let mut open: Vec<&mut Job> = jobs.iter_mut().filter(|job| !job.finished).collect();
        let parts = threads.ranges(open.len(), 16 * shape.columns.pow(2)).len();
        let task =
            Task { threads: if parts > 1 { threads.single() } else { threads }, ..*self.task };
        let share = open.len().div_ceil(parts).max(1);
        let run = |part: &mut [&mut Job]| part.iter_mut().try_for_each(|job| work(&task, job));
        threads.map(open.chunks_mut(share), run).into_iter().collect()
    }
}
