//! The state with which a table is first met: a new one, or a checkpoint that suits the request.

use perpend::{Online, Specification, Threads};

use super::Follow;
use crate::cell::{Notation, tidy};
use crate::design::{Design, Levels, Variable};
use crate::error::option;
use crate::regression::names;
use crate::rows::digest::{digest, prepare, sort_levels};
use crate::rows::{Dropped, level};
use crate::stored::Provenance;
use crate::{Checkpoint, Error, Regression, Result, Table};

impl Follow {
    /// Also counts the rows that passed, all incomplete, before each column had shown whether
    /// it holds numbers or text.
    pub(super) fn start(
        &self,
        table: &mut Table,
        threads: Threads<'_>,
    ) -> Result<(Checkpoint, Dropped, usize)> {
        let Regression { formula, weights, .. } = &self.regression;
        let mut design = formula.formula.expand(table, weights.as_deref().as_slice(), threads)?;
        let (_, dropped, passed) = prepare(table, &mut design, weights.as_deref(), threads)?;
        let levels = self.find_levels(table, &design, threads)?;
        let (columns, specification) = self.specification(&design, &levels)?;
        let provenance = Provenance {
            formula: formula.text.clone(),
            weights: weights.clone(),
            missing: table.missing().to_vec(),
            design,
            levels,
            rows_dropped: 0,
            dropped_by_column: Vec::new(),
        };
        let online = Online::new(columns, specification, self.memory)?;
        Ok((Checkpoint { provenance: Some(provenance), ..online.into() }, dropped, passed))
    }

    pub(super) fn resume(&self, mut earlier: Checkpoint, table: &mut Table) -> Result<Checkpoint> {
        let refusal = |why: String| {
            let problem =
                format!("this checkpoint has {why}; repeat its settings, or name a new file");
            Error::file(self.checkpoint.as_deref().unwrap_or("checkpoint".as_ref()), problem)
        };
        let Regression { formula, weights, .. } = &self.regression;
        let provenance = earlier.provenance.as_mut().ok_or_else(|| refusal("no formula".into()))?;
        provenance.check(&formula.text, weights.as_deref()).map_err(refusal)?;
        let Provenance { design, levels, .. } = &*provenance;
        if self.declared_levels(design)?.iter().any(|(name, all)| levels.get(name) != Some(all)) {
            return Err(refusal("other levels".into()));
        }
        if earlier.online.memory() != self.memory {
            return Err(refusal("another method, window or rate of forgetting".into()));
        }
        let encoded = |specification: &Specification| rmp_serde::to_vec(specification).ok();
        if encoded(&self.specification(design, levels)?.1)
            != encoded(earlier.online.specification())
        {
            return Err(refusal("other constraints or penalties".into()));
        }

        table.select(table.header().find_all(design.columns().chain(weights.as_deref()))?)?;
        table.declare_missing(&provenance.missing);
        provenance.missing = table.missing().to_vec();
        Ok(earlier)
    }

    fn specification(&self, design: &Design, levels: &Levels) -> Result<(usize, Specification)> {
        let Regression { test_size, validation_size, .. } = self.regression;
        if test_size != 0.0 || validation_size != 0.0 || self.regression.search.is_some() {
            let problem = "an online fit holds no rows out, and cannot cross-validate: \
                           each row is predicted before it is learned";
            return Err(Error::Model(problem.into()));
        }
        let predictors = design.predictors(levels)?;
        Ok((predictors.len(), self.regression.specification(&names(design, &predictors)?)?))
    }

    fn find_levels(&self, table: &Table, design: &Design, threads: Threads<'_>) -> Result<Levels> {
        let declared = self.declared_levels(design)?;
        let mut categories = design.variables().filter_map(Variable::category);
        let Some(open) = categories.find(|name| !declared.contains_key(*name)) else {
            return Ok(declared);
        };
        let mut again = table.reopen().map_err(|_| {
            table.header().error(format!(
                "`{open}` is a category, whose levels a pipe cannot show in advance; \
                 list them with {}, as in {open}=a,b,c",
                option("levels")
            ))
        })?;
        let weights = self.regression.weights.as_deref();
        let mut levels = digest(&mut again, design.clone(), weights, None, threads)?.levels;
        levels.extend(declared);
        Ok(levels)
    }

    fn declared_levels(&self, design: &Design) -> Result<Levels> {
        let mut all = Levels::default();
        for (name, levels) in &self.levels {
            if !design.variables().any(|variable| variable.category() == Some(name)) {
                let option = option("levels");
                let problem =
                    format!("{option} names `{name}`, which is no category of the formula");
                return Err(Error::Model(problem));
            }
            let known = all.entry(name.clone()).or_default();
            known.extend(levels.iter().map(|it| level(&tidy(it.into()), Notation::default())));
            sort_levels(known);
            known.dedup();
        }
        Ok(all)
    }
}
