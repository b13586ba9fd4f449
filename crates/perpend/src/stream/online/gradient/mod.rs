//! One gradient step for each row.

mod columns;
mod step;

use std::sync::Arc;

use columns::Columns;
use serde::{Deserialize, Serialize};
use step::{Pace, Stepper};

use super::{Batch, Memory, Specification};
use crate::constraint::{Feasible, Region, clamp};
use crate::set::Prox;
use crate::simd::vectorised;
use crate::stream::{Estimate, Standing, constrains_intercept};
use crate::{Certificate, Error, Fit, Outcome, Result, Status};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gradient {
    columns: Columns,
    pace: Pace,
    /// It follows from the specification, and is not stored.
    #[serde(skip)]
    rules: Arc<Rules>,
}

/// The constraints and penalties, as each step needs them.
#[derive(Debug)]
struct Rules {
    intercept: bool,
    feasible: Feasible,
    is_constrained: bool,
    /// The strengths of the lasso and the ridge on each coefficient, unless there are only bounds.
    joint: Option<(Vec<f64>, Vec<f64>)>,
}

impl Default for Rules {
    fn default() -> Self {
        let feasible =
            Feasible { region: Region::whole_space(0), rows: Vec::new(), members: Vec::new() };
        Self { intercept: false, feasible, is_constrained: false, joint: None }
    }
}

impl Gradient {
    pub fn new(
        specification: &Specification,
        feasible: Feasible,
        forgetting: f64,
        rate: Option<(f64, f64)>,
    ) -> Result<Self> {
        let mut start = vec![0.0; feasible.columns()];
        let rules = Rules::new(specification, feasible)?;
        if let Some((lasso, _)) = &rules.joint {
            Prox::new(&rules.feasible, lasso.clone())?;
        }
        if rules.is_constrained {
            let steps = vec![1.0; start.len()];
            Prox::plain(&rules.feasible)?.apply(&mut start, &steps)?;
        }
        Ok(Self {
            columns: Columns::at(start),
            pace: Pace::new(forgetting, rate),
            rules: rules.into(),
        })
    }

    pub fn restore(&mut self, specification: &Specification, feasible: Feasible) -> Result<()> {
        Rules::new(specification, feasible).map(|rules| self.rules = rules.into())
    }

    pub fn has_columns(&self, columns: usize) -> bool {
        self.columns.has_length(columns)
    }

    pub fn memory(&self) -> Memory {
        let Pace { forgetting, rate, .. } = self.pace;
        let (learning_rate, decay) = rate.unzip();
        Memory::Gradient { forgetting, learning_rate, decay: decay.unwrap_or(0.0) }
    }

    /// Whether each step moves only the coefficients of its row's entries, and cannot fail.
    pub fn is_local(&self) -> bool {
        self.rules.joint.is_none()
    }

    pub fn absorb(&mut self, batch: &Batch<'_>) -> Result<()> {
        let sparse = batch.sparse.filter(|_| self.is_local());
        let (mut stepper, columns) =
            (Stepper::new(&mut self.pace, &self.rules)?, &mut self.columns);
        let (mut values, mut touched) = (Vec::new(), Columns::default());
        vectorised(
            #[inline(always)]
            || {
                for row in batch.rows.clone() {
                    let (y, weight) = (batch.dense.y.get(row, 0), batch.dense.weight(row));
                    if let Some((picks, entries)) = sparse.map(|x| x.line(row)) {
                        entries.clone_into(&mut values);
                        touched.gather(columns, picks);
                        stepper.step(&mut touched, &mut values, y, weight, Some(picks))?;
                        touched.scatter(columns, picks);
                    } else {
                        values.resize(batch.columns + 1, 0.0);
                        batch.read(row, &mut values);
                        stepper.step(columns, &mut values[..batch.columns], y, weight, None)?;
                    }
                }
                Ok(())
            },
        )
    }

    /// The coefficients and the intercept, without a copy.
    pub fn answer(&self) -> (&[f64], f64) {
        match self.pace.rate {
            Some(_) => (&self.columns.coef, self.pace.intercept),
            None => (&self.columns.average, self.pace.average_intercept),
        }
    }

    pub fn estimate(&self) -> Estimate {
        let (coef, intercept) = self.answer();
        // A mean of points within the bounds may leave them by a rounding.
        let bounded = coef.iter().zip(self.rules.feasible.region.bounds());
        let mut coef = Vec::from_iter(bounded.map(|(&b, (lower, upper))| clamp(b, lower, upper)));
        self.rules.feasible.region.settle(&mut coef);
        let standing =
            if self.pace.has_diverged { Standing::Diverged } else { Standing::Approximate };
        Estimate { coef, intercept, standing }
    }

    /// The estimate, with every figure undefined that would need the rows.
    pub fn fit(&self) -> Result<Fit> {
        if self.pace.rows == 0 {
            return Err(Error::NoRows);
        }
        let Estimate { coef, intercept, standing } = self.estimate();
        let reason = standing.advice().unwrap_or("one pass of gradient steps is not certified");
        Ok(Fit {
            violation: self.rules.feasible.violation(&coef, intercept)?,
            coef,
            outcomes: vec![Outcome { intercept, objective: f64::NAN, rss: f64::NAN, r2: f64::NAN }],
            has_intercept: self.rules.intercept,
            rows: self.pace.rows,
            status: if self.pace.has_diverged { Status::Diverged } else { Status::Stopped },
            reason: Some(reason.into()),
            optimality: f64::NAN,
            certificate: Certificate::KktResidual,
            rank: None,
            dependent: Vec::new(),
            method: "sgd".into(),
            iterations: 1,
            history: Vec::new(),
            trail: Vec::new(),
            multipliers: Vec::new(),
            inference: None,
            record: Default::default(),
        })
    }
}

impl Rules {
    fn new(specification: &Specification, feasible: Feasible) -> Result<Self> {
        let (columns, penalty) = (feasible.columns(), specification.penalty());
        if constrains_intercept(&feasible) {
            return Err(Error::unsupported(
                "online gradient steps take no constraint on the intercept",
            ));
        }
        if penalty.standardize && !penalty.is_none() {
            return Err(Error::unsupported(
                "online gradient steps take a penalty only without standardize (--no-standardize)",
            ));
        }
        let strengths = |j| (penalty.lasso(j, 1.0), penalty.ridge_root(j, 1.0).powi(2));
        let joint =
            (!feasible.is_box() || !penalty.is_none()).then(|| (0..columns).map(strengths).unzip());
        let (intercept, is_constrained) = (specification.intercept, !feasible.is_whole_space());
        Ok(Self { intercept, feasible, is_constrained, joint })
    }
}
