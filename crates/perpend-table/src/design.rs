//! The terms of a model, and the named columns that code them once the levels are known.

use crate::expr::Expr;
use crate::{Error, IndexMap, Result};

/// How many columns of a model may come from categories.
const MOST_INDICATORS: usize = 2_000_000;

/// The same for a digest, which holds the product of every pair of them.
pub const MOST_TO_DIGEST: usize = 4_000;

#[derive(Clone, Debug)]
pub enum Variable {
    Number(Expr),
    Category(String),
}

impl Variable {
    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Number(expr) => expr.columns(),
            Self::Category(column) => vec![column],
        }
    }

    pub fn category(&self) -> Option<&str> {
        match self {
            Self::Number(_) => None,
            Self::Category(column) => Some(column),
        }
    }

    /// Text that is equal only for equal variables.
    pub fn source(&self) -> String {
        match self {
            Self::Number(expr) => expr.source(),
            Self::Category(column) => format!("C({column})"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Design {
    pub response: Expr,
    pub intercept: bool,
    /// Each is the product of its variables.
    pub terms: Vec<Vec<Variable>>,
}

/// The levels of each category, baseline first.
pub type Levels = IndexMap<String, Vec<String>>;

/// One column of the design matrix: a term, in the rows where its categories have these levels.
#[derive(Clone, Debug)]
pub struct Predictor {
    pub name: String,
    pub term: usize,
    pub levels: Vec<String>,
}

impl Design {
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.terms.iter().flatten()
    }

    /// The columns of a table that the predictors read, with repeats.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.variables().flat_map(Variable::columns)
    }

    /// The same, and then those of the response.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.inputs().chain(self.response.columns())
    }

    pub fn categories(&self, term: usize) -> impl Iterator<Item = &str> {
        self.terms[term].iter().filter_map(Variable::category)
    }

    /// The columns of the design matrix. Within a term, the first category varies fastest.
    pub fn predictors(&self, levels: &Levels) -> Result<Vec<Predictor>> {
        let (mut predictors, mut indicators) = (Vec::new(), 0);
        for term in 0..self.terms.len() {
            let mut combinations: Vec<Vec<String>> = vec![Vec::new()];
            for category in self.categories(term) {
                let baseline = usize::from(self.spans_margin(term, category));
                let coded = levels.get(category).and_then(|all| all.get(baseline..)).unwrap_or(&[]);
                check_indicators(indicators + combinations.len() * coded.len())?;
                let extend = |level: &String| {
                    let level = [level.clone()];
                    combinations.iter().map(move |earlier| [earlier, &level[..]].concat())
                };
                combinations = coded.iter().flat_map(extend).collect();
            }
            indicators += combinations.iter().filter(|levels| !levels.is_empty()).count();
            let predictor =
                |levels: Vec<_>| Predictor { name: self.name(term, &levels), term, levels };
            predictors.extend(combinations.into_iter().map(predictor));
        }
        Ok(predictors)
    }

    /// Whether earlier columns span the term without `category`. If so its baseline would repeat
    /// them, and is left out. A term spans what remains when any of its categories are taken away.
    fn spans_margin(&self, term: usize, category: &str) -> bool {
        let others = self.terms[term].iter().filter(|other| other.category() != Some(category));
        let margin: Vec<String> = others.map(Variable::source).collect();
        let spans = |earlier: &Vec<Variable>| {
            let (shared, extra): (Vec<_>, Vec<_>) =
                earlier.iter().partition(|variable| margin.contains(&variable.source()));
            shared.len() == margin.len() && extra.iter().all(|extra| extra.category().is_some())
        };
        (margin.is_empty() && self.intercept) || self.terms[..term].iter().any(spans)
    }

    fn name(&self, term: usize, levels: &[String]) -> String {
        let mut levels = levels.iter();
        let parts = self.terms[term].iter().map(|variable| match variable {
            Variable::Number(expr) => expr.name(),
            Variable::Category(column) => format!("{column}[{}]", levels.next().map_or("", |l| l)),
        });
        parts.collect::<Vec<_>>().join(":")
    }
}

pub fn check_indicators(count: usize) -> Result<()> {
    if count > MOST_INDICATORS {
        let problem = format!("the categories make more than {MOST_INDICATORS} indicator columns");
        return Err(Error::Formula(problem));
    }
    Ok(())
}

pub fn check_digestible(indicators: usize) -> Result<()> {
    if indicators <= MOST_TO_DIGEST {
        return Ok(());
    }
    Err(Error::Formula(format!(
        "the categories make more than {MOST_TO_DIGEST} indicator columns, which is too many for a \
         digest, a pipe or a stream; fit the rows from a file"
    )))
}
