//! A digest that can leave the place where its rows are.
//!
//! That of a table has a column for every level. The baselines are left out only when it is solved,
//! so that sites which saw different levels can merge.

use perpend::{Data, Digest, Threads};
use serde::{Deserialize, Serialize};

use super::{Provenance, Stored};
use crate::design::{Design, Levels, Predictor, Variable, check_digestible};
use crate::labels::positions;
use crate::rows::digest::{Digested, read, sort_levels};
use crate::{Error, IndexSet, Result, Table, grammar};

/// A digest of arrays, or of a formula on tables. Its file stands in for those tables in a fit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedDigest {
    digest: Digest,
    /// `None` for arrays.
    pub(crate) provenance: Option<Provenance>,
    /// For arrays, the names of the columns, if they came with any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
}

impl From<Digest> for SavedDigest {
    fn from(digest: Digest) -> Self {
        Self { digest, provenance: None, names: None }
    }
}

impl Stored for SavedDigest {
    const KIND: &str = "digest";
    const VERSION: u64 = 1;

    fn rows(&self) -> usize {
        self.digest.rows()
    }

    fn is_consistent(&self) -> bool {
        self.names.as_ref().is_none_or(|names| names.len() == self.digest.columns())
            && self.provenance.as_ref().is_none_or(|Provenance { design, levels, .. }| {
                let shape = self.digest.shape();
                every_level(design, levels)
                    .is_ok_and(|all| (all.len(), 1) == (shape.columns, shape.targets))
            })
    }
}

impl SavedDigest {
    /// Reads a table, whose first inputs may be digests of the same formula.
    pub fn of_table(
        formula: &str,
        weights: Option<&str>,
        mut table: Table,
        threads: Threads<'_>,
    ) -> Result<Self> {
        if let Some(merged) = table.merge_digests(formula, weights, threads)? {
            return Ok(merged.clone());
        }
        let design = grammar::formula(formula)?.expand(&mut table, weights.as_slice(), threads)?;
        let missing = table.missing().to_vec();
        let Digested { design, levels, mut digests, rows_dropped, dropped_by_column, .. } =
            read(&mut table, design, weights, None, false, every_level, threads)?;
        let (formula, weights) = (formula.into(), weights.map(Into::into));
        let provenance = Provenance {
            formula,
            weights,
            missing,
            design,
            levels,
            rows_dropped,
            dropped_by_column,
        };
        Ok(Self { digest: digests.swap_remove(0), provenance: Some(provenance), names: None })
    }

    /// The digest itself, if it is of arrays.
    pub fn array_digest_mut(&mut self) -> Option<&mut Digest> {
        self.provenance.is_none().then_some(&mut self.digest)
    }

    /// The moments. Those of a table have a column for every level.
    pub fn data(&self) -> &Digest {
        &self.digest
    }

    /// The formula and the column of weights, if it is of tables.
    pub fn formula(&self) -> Option<(&str, Option<&str>)> {
        self.provenance.as_ref().map(|it| (&*it.formula, it.weights.as_deref()))
    }

    /// The rows that were left out for a missing value.
    pub fn rows_dropped(&self) -> usize {
        self.provenance.as_ref().map_or(0, |it| it.rows_dropped)
    }

    /// Takes in the rows behind another digest. A refusal changes nothing.
    pub fn merge(&mut self, other: &Self, threads: Threads<'_>) -> Result<()> {
        let refusal = |why| Error::Model(format!("the digests cannot merge: one has {why}"));
        let (ours, theirs) = match (&self.provenance, &other.provenance) {
            (None, None) => return self.merge_arrays(other, threads),
            (Some(ours), Some(theirs)) => (ours, theirs),
            _ => return Err(refusal("a formula, and the other is of arrays".into())),
        };
        let both = ours.merged(theirs).map_err(refusal)?;
        let columns = every_level(&both.design, &both.levels)?;
        let mut digest = select(&self.digest, ours, &both.design, &columns)?;
        digest.merge(&select(&other.digest, theirs, &both.design, &columns)?, threads)?;
        *self = Self { digest, provenance: Some(both), names: None };
        Ok(())
    }

    /// Columns are matched by name where both have names, and otherwise by position.
    fn merge_arrays(&mut self, other: &Self, threads: Threads<'_>) -> Result<()> {
        match self.names.as_ref().zip(other.names.as_ref()).filter(|(ours, theirs)| ours != theirs)
        {
            Some((ours, theirs)) => {
                positions(theirs, ours)?;
                let order = Vec::from_iter(positions(ours, theirs)?.into_iter().map(Some));
                self.digest.merge(&other.digest.select(&order)?, threads)?;
            }
            None => self.digest.merge(&other.digest, threads)?,
        }
        self.names = self.names.take().or_else(|| other.names.clone());
        Ok(())
    }

    /// As if the tables had been read for a fit. `None` for arrays.
    pub(crate) fn digested(&self) -> Result<Option<Digested>> {
        let Some(provenance) = &self.provenance else { return Ok(None) };
        let Provenance { design, levels, rows_dropped, dropped_by_column, .. } = provenance.clone();
        let predictors = design.predictors(&levels)?;
        let digests = vec![select(&self.digest, provenance, &design, &predictors)?];
        let rows = vec![self.digest.rows()];
        Ok(Some(Digested {
            design,
            levels,
            predictors,
            digests,
            rows,
            rows_dropped,
            dropped_by_column,
        }))
    }
}

impl Provenance {
    /// That of the rows of both, or what one has that keeps them apart.
    pub fn merged(&self, theirs: &Self) -> Result<Self, String> {
        self.check(&theirs.formula, theirs.weights.as_deref())?;
        let (our_terms, their_terms) = (terms(&self.design), terms(&theirs.design));
        if let Some(term) = our_terms.symmetric_difference(&their_terms).next() {
            let term = term.join(":");
            return Err(format!("the term {term}, which the other lacks, or has as another type"));
        }

        let mut both = self.clone();
        for (category, levels) in &mut both.levels {
            levels.extend(theirs.levels.get(category).into_iter().flatten().cloned());
            sort_levels(levels);
            levels.dedup();
        }
        both.missing = IndexSet::from_iter([&self.missing[..], &theirs.missing].concat())
            .into_iter()
            .collect();
        both.rows_dropped += theirs.rows_dropped;
        theirs.dropped_by_column.iter().for_each(|(name, count)| both.count_dropped(name, *count));
        Ok(both)
    }
}

/// A column for each term at each combination of its levels. They have no names.
pub fn every_level(design: &Design, levels: &Levels) -> Result<Vec<Predictor>> {
    let (mut all, mut indicators) = (Vec::new(), 0);
    for term in 0..design.terms.len() {
        let mut combinations = vec![Vec::new()];
        for levels in design.categories(term).filter_map(|category| levels.get(category)) {
            check_digestible(indicators + combinations.len() * levels.len())?;
            let pairs =
                combinations.iter().flat_map(|earlier| levels.iter().map(move |it| (earlier, it)));
            combinations =
                pairs.map(|(earlier, level)| [earlier, &[level.clone()][..]].concat()).collect();
        }
        indicators += combinations.iter().filter(|levels| !levels.is_empty()).count();
        all.extend(combinations.into_iter().map(|levels| Predictor {
            name: String::new(),
            term,
            levels,
        }));
    }
    Ok(all)
}

/// The `wanted` columns of a design. Those of levels that the digest never saw are zero.
pub fn select(
    digest: &Digest,
    own: &Provenance,
    design: &Design,
    wanted: &[Predictor],
) -> Result<Digest> {
    let held = every_level(&own.design, &own.levels)?;
    let held = IndexSet::from_iter(held.iter().map(|column| identity(&own.design, column)));
    let positions = wanted.iter().map(|column| held.get_index_of(&identity(design, column)));
    Ok(digest.select(&Vec::from_iter(positions))?)
}

/// What a column holds, whatever the order of a site's columns.
fn identity<'a>(design: &Design, column: &'a Predictor) -> Vec<(String, Option<&'a String>)> {
    let mut levels = column.levels.iter();
    let factor =
        |variable: &Variable| (variable.source(), variable.category().and_then(|_| levels.next()));
    let mut factors = Vec::from_iter(design.terms[column.term].iter().map(factor));
    factors.sort();
    factors
}

fn terms(design: &Design) -> IndexSet<Vec<String>> {
    let sorted = |term: &Vec<Variable>| {
        let mut sources = Vec::from_iter(term.iter().map(Variable::source));
        sources.sort();
        sources
    };
    design.terms.iter().map(sorted).collect()
}
