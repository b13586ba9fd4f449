//! An online fit, with what it takes to go on with its table.

use std::borrow::Cow;

use perpend::{Online, Threads};
use serde::{Deserialize, Serialize};

use super::{Provenance, Stored};
use crate::{Model, Result, Source};

/// The whole state of an online fit, of arrays or of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The state after the last row.
    pub online: Online,
    /// `None` for arrays.
    pub(crate) provenance: Option<Provenance>,
    /// The rows of tables that were read but not learned from.
    pub(crate) rows_skipped: usize,
    /// For arrays, the names of the columns, if they came with any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
}

impl From<Online> for Checkpoint {
    fn from(online: Online) -> Self {
        Self { online, provenance: None, rows_skipped: 0, names: None }
    }
}

impl Stored for Checkpoint {
    const KIND: &str = "checkpoint";
    const VERSION: u64 = 1;

    /// Those that were skipped count too, so this is where a table resumes.
    fn rows(&self) -> usize {
        self.online.rows().saturating_add(self.rows_skipped)
    }

    fn is_consistent(&self) -> bool {
        self.names.as_ref().is_none_or(|names| names.len() == self.online.columns())
            && self.provenance.as_ref().is_none_or(|Provenance { design, levels, .. }| {
                design.intercept == self.online.specification().intercept
                    && design.predictors(levels).is_ok_and(|all| all.len() == self.online.columns())
            })
    }
}

impl Checkpoint {
    /// The names by which the columns of a data frame are matched, if it has any.
    pub fn column_names(&self) -> Option<Cow<'_, [String]>> {
        let Some(Provenance { design, levels, .. }) = &self.provenance else {
            return self.names.as_deref().map(Cow::from);
        };
        Some(design.predictors(levels).ok()?.into_iter().map(|column| column.name).collect())
    }

    /// The fit now, with the names of its table.
    pub fn model(&self, threads: Threads<'_>) -> Result<Model> {
        let (fit, specification) = (self.online.fit(threads)?, self.online.specification());
        let source = self.provenance.clone().map(|it| {
            it.design.predictors(&it.levels).map(|predictors| Source {
                formula: it.formula,
                weights: it.weights,
                l1: specification.l1,
                l2: specification.l2,
                test: None,
                missing: it.missing,
                rows_dropped: it.rows_dropped,
                dropped_by_column: it.dropped_by_column,
                design: it.design,
                levels: it.levels,
                predictors,
            })
        });
        let active = fit.bindings(&specification.constraints);
        Ok(Model {
            source: source.transpose()?,
            active,
            columns: self.names.clone(),
            standardize: Some(specification.standardize),
            ..Model::new(fit)
        })
    }
}
