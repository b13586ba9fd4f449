//! Which formula, on which columns and levels, some stored numbers come from.

use serde::{Deserialize, Serialize};

use crate::design::{Design, Levels, Variable};
use crate::{Error, IndexSet, Result, grammar};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Text", try_from = "Text")]
pub struct Provenance {
    /// As the user wrote it.
    pub formula: String,
    pub weights: Option<String>,
    pub missing: Vec<String>,
    pub design: Design,
    pub levels: Levels,
    pub rows_dropped: usize,
    pub dropped_by_column: Vec<(String, usize)>,
}

impl Provenance {
    /// Says how a request differs from what the numbers were made for. Spaces do not count.
    pub fn check(&self, formula: &str, weights: Option<&str>) -> Result<(), String> {
        let letters = |text: &str| text.split_whitespace().collect::<String>();
        if letters(formula) != letters(&self.formula) {
            return Err(format!("the formula \"{}\", not \"{formula}\"", self.formula));
        }
        if weights != self.weights.as_deref() {
            let name =
                |weights: Option<&str>| weights.map_or("none".into(), |name| format!("`{name}`"));
            return Err(format!(
                "the weights {}, not {}",
                name(self.weights.as_deref()),
                name(weights)
            ));
        }
        Ok(())
    }

    pub fn count_dropped(&mut self, column: &str, count: usize) {
        match self.dropped_by_column.iter_mut().find(|(name, _)| name == column) {
            Some((_, total)) => *total += count,
            None => self.dropped_by_column.push((column.into(), count)),
        }
    }
}

/// The same with its expressions as text.
#[derive(Serialize, Deserialize)]
struct Text {
    formula: String,
    weights: Option<String>,
    missing: Vec<String>,
    response: String,
    intercept: bool,
    terms: Vec<Vec<Factor>>,
    levels: Vec<(String, Vec<String>)>,
    rows_dropped: usize,
    dropped_by_column: Vec<(String, usize)>,
}

#[derive(Serialize, Deserialize)]
enum Factor {
    Number(String),
    Category(String),
}

impl From<Provenance> for Text {
    fn from(it: Provenance) -> Self {
        let factor = |variable| match variable {
            Variable::Number(expr) => Factor::Number(expr.source()),
            Variable::Category(column) => Factor::Category(column),
        };
        let Design { response, intercept, terms } = it.design;
        Self {
            formula: it.formula,
            weights: it.weights,
            missing: it.missing,
            response: response.source(),
            intercept,
            terms: terms.into_iter().map(|term| term.into_iter().map(factor).collect()).collect(),
            levels: it.levels.into_iter().collect(),
            rows_dropped: it.rows_dropped,
            dropped_by_column: it.dropped_by_column,
        }
    }
}

impl TryFrom<Text> for Provenance {
    type Error = Error;

    fn try_from(text: Text) -> Result<Self> {
        let levels: Levels = text.levels.into_iter().collect();
        let are_distinct = |all: &Vec<String>| IndexSet::from_iter(all).len() == all.len();
        let variable = |factor| match factor {
            Factor::Number(source) => grammar::arithmetic(&source).map(Variable::Number),
            Factor::Category(column) if levels.get(&column).is_some_and(are_distinct) => {
                Ok(Variable::Category(column))
            }
            Factor::Category(column) => Err(Error::Model(format!("`{column}` lacks its levels"))),
        };
        let terms = text.terms.into_iter().map(|term| term.into_iter().map(variable).collect());
        let (terms, response) =
            (terms.collect::<Result<_>>()?, grammar::arithmetic(&text.response)?);
        Ok(Self {
            formula: text.formula,
            weights: text.weights,
            missing: text.missing,
            design: Design { response, intercept: text.intercept, terms },
            levels,
            rows_dropped: text.rows_dropped,
            dropped_by_column: text.dropped_by_column,
        })
    }
}
