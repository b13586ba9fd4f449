//! What the first pass finds in some partitions: their levels, their counts and their digests.

use std::collections::BTreeMap;

use perpend::{Digest, Threads};
use serde::{Deserialize, Serialize};

use crate::design::{Design, Predictor, Variable};
use crate::expr::Expr;
use crate::grammar::spell;
use crate::model::array_names;
use crate::rows::{Dictionary, Digested, FEW_COLUMNS};
use crate::stored::{Provenance, every_level, select};
use crate::{Error, IndexSet, Result, cell};

#[derive(Serialize, Deserialize)]
pub struct Survey {
    /// The first of the partitions. Its order of columns stands.
    pub partition: usize,
    pub provenance: Provenance,
    /// The bare columns that are categories, and whether their type says so.
    pub texts: BTreeMap<String, bool>,
    /// Whether partitions disagree on those. If so, nothing else here can be trusted.
    pub is_disputed: bool,
    /// The size of the vectors, where the only term is a column of them.
    pub width: Option<usize>,
    /// The rows in each of the dealer's parts.
    pub rows: Vec<usize>,
    /// One for each part, with a column for every level; or none.
    pub digests: Vec<Digest>,
}

/// The columns of a table's digest, or `None` where passes over the rows are the better way.
pub fn digest_columns(Provenance { design, levels, .. }: &Provenance) -> Option<Vec<Predictor>> {
    let indicators = |all: &Vec<Predictor>| all.iter().filter(|it| !it.levels.is_empty()).count();
    every_level(design, levels).ok().filter(|all| indicators(all) <= FEW_COLUMNS)
}

impl Survey {
    pub fn total_rows(&self) -> usize {
        self.rows.iter().sum()
    }

    pub fn merged(self, other: Self, threads: Threads<'_>) -> Result<Self> {
        let (mut ours, theirs) =
            if self.partition <= other.partition { (self, other) } else { (other, self) };
        if ours.is_disputed || theirs.is_disputed || !ours.texts.keys().eq(theirs.texts.keys()) {
            ours.texts.extend(theirs.texts);
            return Ok(Self { is_disputed: true, digests: Vec::new(), ..ours });
        }
        if let Some((a, b)) = ours.width.zip(theirs.width).filter(|(a, b)| a != b) {
            return Err(Error::Model(format!("some vectors have {a} values, and others {b}")));
        }
        let provenance = ours.provenance.merged(&theirs.provenance).map_err(|why| {
            Error::Model(format!("the partitions differ in their columns: one has {why}"))
        })?;
        let width = ours.width.or(theirs.width);
        let columns = digest_columns(&provenance);
        let rows = ours.rows.iter().zip(&theirs.rows).map(|(a, b)| a + b).collect();
        let widened = |it: &mut Self| -> Result<Option<Vec<Digest>>> {
            let digests = std::mem::take(&mut it.digests);
            match &columns {
                _ if it.total_rows() == 0 => Ok(None),
                None => Ok(Some(Vec::new())),
                Some(_) if width.is_some() => Ok(Some(digests)),
                Some(all) => (digests.iter())
                    .map(|digest| select(digest, &it.provenance, &provenance.design, all))
                    .collect::<Result<_>>()
                    .map(Some),
            }
        };
        let digests = match (widened(&mut ours)?, widened(&mut { theirs })?) {
            (Some(a), Some(b)) => (a.into_iter().zip(b))
                .map(|(mut a, b)| a.merge(&b, threads).map(|()| a))
                .collect::<perpend::Result<_>>()?,
            (a, b) => a.or(b).unwrap_or_default(),
        };
        Ok(Self { provenance, width, rows, digests, ..ours })
    }

    /// As if a single machine had read all the rows. `names` are those of the vectors' values.
    pub fn digested(self, names: &[String]) -> Result<Digested> {
        self.check_levels().map_err(Error::Model)?;
        let Provenance { mut design, levels, rows_dropped, dropped_by_column, .. } =
            self.provenance.clone();
        if let Some(width) = self.width {
            let names = if names.len() == width {
                names.into()
            } else {
                Vec::from_iter(array_names(width))
            };
            let terms = names.into_iter().map(|name| vec![Variable::Number(Expr::Column(name))]);
            design = Design { terms: terms.collect(), ..design };
        }
        let predictors = design.predictors(&levels)?;
        let narrowed = |digest| match self.width {
            Some(_) => Ok(digest),
            None => select(&digest, &self.provenance, &design, &predictors),
        };
        let (rows, digests) =
            (self.rows, self.digests.into_iter().map(narrowed).collect::<Result<_>>()?);
        Ok(Digested { design, levels, predictors, rows, digests, rows_dropped, dropped_by_column })
    }

    /// No partition alone can tell whether a column of text is a category.
    fn check_levels(&self) -> Result<(), String> {
        for (column, &is_typed) in &self.texts {
            let Some(levels) = self.provenance.levels.get(column) else { continue };
            let number = levels.iter().find(|level| !is_typed && cell::is_numeric(level));
            if let Some(number) = number {
                return Err(format!(
                    "the number {number} stands among the text of `{column}`; correct the column, \
                     or write C({}) if it is a category",
                    spell(column)
                ));
            }
            let example = levels.first().map_or("", String::as_str);
            let dictionary =
                if is_typed { Dictionary::typed() } else { Dictionary::of_text(example) };
            let levels = IndexSet::from_iter(levels.iter().map(String::as_str));
            dictionary.check(&levels, self.total_rows(), column)?;
        }
        Ok(())
    }
}
