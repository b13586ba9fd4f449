//! Constraints as users write them, and the labelled linear rows that they stand for.

use std::collections::BTreeMap;

use perpend::{Constraint, Set, Unknown};

use crate::error::{abridge, suggest};
use crate::model::array_names;
use crate::{IndexMap, IndexSet, Result, grammar};

#[derive(Clone, Debug)]
pub enum Form {
    /// A chain such as `0 <= a + b <= 1`.
    Chain(Side, Vec<(Relation, Side)>),
    /// The matches of the patterns, in order, lie in the set.
    Within(Set, Vec<Pattern>),
    /// A set whose numbers came with these labels.
    LabelledSet(Set, Vec<String>),
    /// lower ≤ Σ factor · unknown ≤ upper, where each factor came with a label.
    LabelledRow { labels: Vec<String>, factors: Vec<f64>, lower: f64, upper: f64 },
}

#[derive(Clone, Copy, Debug)]
pub enum Relation {
    AtMost,
    AtLeast,
    Equal,
}

/// Σ factor · operand.
pub type Side = Vec<(f64, Operand)>;

#[derive(Clone, Debug)]
pub enum Operand {
    One,
    /// Each match in turn, or inside a sum all of them.
    Names(Pattern),
    Sum(Side),
}

/// The unknowns of a model, by name and in order.
pub type Names = IndexMap<String, Unknown>;

impl Form {
    /// A chain gives one row for each link and each match of its wildcard.
    pub fn constraints(&self, label: &str, names: &Names) -> Result<Vec<Constraint>, String> {
        let (mut left, links) = match self {
            Self::Chain(first, links) => (first, links),
            Self::Within(set, patterns) => {
                let columns: Vec<_> =
                    patterns.iter().map(|it| it.columns(names)).collect::<Result<_, _>>()?;
                return Ok(vec![Constraint::within(label, set.clone(), Some(columns.concat()))]);
            }
            Self::LabelledSet(set, labels) => {
                let columns = columns(labelled(labels, names)?)?;
                return Ok(vec![Constraint::within(label, set.clone(), Some(columns))]);
            }
            Self::LabelledRow { labels, factors, lower, upper } => {
                let terms = labelled(labels, names)?.into_iter().zip(factors.iter().copied());
                return Ok(vec![Constraint::linear(label, terms.collect(), *lower, *upper)]);
            }
        };
        let mut rows = Vec::new();
        for (relation, right) in links {
            let mut difference = Linear::default();
            difference.add(1.0, left, names, false)?;
            difference.add(-1.0, right, names, false)?;
            rows.extend(difference.compare_to_zero(*relation, label)?);
            left = right;
        }
        Ok(rows)
    }
}

/// The unknown of each label. Coefficients that have no names of their own go by position.
fn labelled(labels: &[String], names: &Names) -> Result<Vec<Unknown>, String> {
    let coefficients = || names.iter().filter(|it| *it.1 != Unknown::Intercept);
    if !labels.iter().any(|label| names.contains_key(label))
        && coefficients().map(|it| it.0.clone()).eq(array_names(labels.len()))
    {
        return Ok(coefficients().map(|it| *it.1).collect());
    }
    let find = |label: &String| Ok(Pattern::literal(label.clone()).find(names)?[0]);
    let unknowns: Vec<_> = labels.iter().map(find).collect::<Result<_, String>>()?;
    let are_distinct = IndexSet::from_iter(labels).len() == labels.len();
    if are_distinct { Ok(unknowns) } else { Err("a label is repeated".into()) }
}

fn columns(unknowns: Vec<Unknown>) -> Result<Vec<usize>, String> {
    let column = |unknown| match unknown {
        Unknown::Coefficient(column) => Ok(column),
        Unknown::Intercept => Err("the intercept takes only bounds and linear rows".to_owned()),
    };
    unknowns.into_iter().map(column).collect()
}

/// constant + Σ factor · unknown, plus one of the wildcard's matches at a time.
#[derive(Default)]
struct Linear {
    constant: f64,
    factors: BTreeMap<Unknown, f64>,
    wildcard: Option<(f64, Vec<Unknown>)>,
}

impl Linear {
    fn add(&mut self, scale: f64, side: &Side, names: &Names, summed: bool) -> Result<(), String> {
        for (factor, operand) in side {
            let factor = scale * factor;
            match operand {
                Operand::One => self.constant += factor,
                Operand::Sum(inner) => self.add(factor, inner, names, true)?,
                Operand::Names(pattern) => {
                    let matches = pattern.find(names)?;
                    if summed || matches.len() == 1 {
                        for unknown in matches {
                            *self.factors.entry(unknown).or_default() += factor;
                        }
                    } else if self.wildcard.replace((factor, matches)).is_some() {
                        return Err("only one wildcard may stand outside sum()".into());
                    }
                }
            }
        }
        Ok(())
    }

    fn compare_to_zero(&self, relation: Relation, label: &str) -> Result<Vec<Constraint>, String> {
        let limit = 0.0 - self.constant;
        let (lower, upper) = match relation {
            Relation::AtMost => (f64::NEG_INFINITY, limit),
            Relation::AtLeast => (limit, f64::INFINITY),
            Relation::Equal => (limit, limit),
        };
        let row = |extra: Option<(Unknown, f64)>| {
            let mut factors = self.factors.clone();
            if let Some((unknown, factor)) = extra {
                *factors.entry(unknown).or_default() += factor;
            }
            let terms: Vec<_> = factors.into_iter().filter(|&(_, factor)| factor != 0.0).collect();
            if terms.is_empty() {
                return Err("a comparison is left with no coefficient".to_owned());
            }
            Ok(Constraint::linear(label, terms, lower, upper))
        };
        match &self.wildcard {
            Some((factor, matches)) => {
                matches.iter().map(|&one| row(Some((one, *factor)))).collect()
            }
            None => Ok(vec![row(None)?]),
        }
    }
}

/// A name in which some stars may be wildcards.
#[derive(Clone, Debug, Default)]
pub struct Pattern {
    text: String,
    /// The offsets in `text` of the stars outside backticks.
    stars: Vec<usize>,
    /// A name that wins over the pattern, if the model has it.
    exact: Option<String>,
}

impl Pattern {
    pub fn literal(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// A name that stands alone, as in an option, needs no backticks.
    pub fn alone(text: &str) -> Self {
        let pattern = grammar::pattern(text).unwrap_or_else(|| Self::literal(text.into()));
        Self { exact: Some(text.into()), ..pattern }
    }

    pub fn letter(letter: char) -> Self {
        Self { stars: Vec::from_iter((letter == '*').then_some(0)), ..Self::literal(letter.into()) }
    }

    pub fn then(mut self, next: Self) -> Self {
        self.stars.extend(next.stars.iter().map(|star| star + self.text.len()));
        self.text += &next.text;
        self
    }

    /// The columns of the coefficients that it names.
    pub fn columns(&self, names: &Names) -> Result<Vec<usize>, String> {
        columns(self.find(names)?)
    }

    /// The unknown of this name, or else every coefficient that the wildcards match.
    fn find(&self, names: &Names) -> Result<Vec<Unknown>, String> {
        let exact = self.exact.as_ref().and_then(|name| names.get(name).copied());
        if let Some(unknown) = exact.or_else(|| self.named(names)) {
            return Ok(vec![unknown]);
        }
        let text = abridge(&self.text);
        if text == "Intercept" {
            return Err("the model has no coefficient `Intercept`: it is fitted without one".into());
        }
        if self.stars.is_empty() {
            let nearest = suggest(&self.text, names.keys().map(String::as_str));
            return Err(format!("the model has no coefficient `{text}`{nearest}"));
        }
        let coefficients = names.iter().filter(|&(_, &unknown)| unknown != Unknown::Intercept);
        let matches: Vec<_> =
            coefficients.filter(|(name, _)| self.matches(name)).map(|(_, &found)| found).collect();
        if matches.is_empty() {
            return Err(format!("no coefficient matches `{text}`"));
        }
        Ok(matches)
    }

    /// A name is also known as the formula may have spelled it: `I(x^2)`, `log(x+1)`, `C(zip)[1]`.
    fn named(&self, names: &Names) -> Option<Unknown> {
        if !self.text.contains('(') {
            return names.get(&self.text).copied().filter(|_| self.stars.is_empty());
        }
        let squeeze = |name: &str| name.replace(' ', "");
        let text = squeeze(&self.text);
        let bare = (text.strip_prefix("I(").and_then(|rest| rest.strip_suffix(')')))
            .map(str::to_owned)
            .or_else(|| Some(text.strip_prefix("C(")?.replacen(")[", "[", 1)));
        let spelled = |text: &str| names.iter().find(|(name, _)| squeeze(name) == text);
        let respelled = || Some(spelled(&text).or_else(|| spelled(&bare?))?.1);
        names.get(&self.text).or_else(respelled).copied()
    }

    fn matches(&self, name: &str) -> bool {
        let (first, last) = (self.stars[0], self.stars[self.stars.len() - 1]);
        let middle = (name.strip_prefix(&self.text[..first]))
            .and_then(|rest| rest.strip_suffix(&self.text[last + 1..]));
        let mut pieces = self.stars.windows(2).map(|stars| &self.text[stars[0] + 1..stars[1]]);
        let find_all =
            |middle| pieces.try_fold(middle, |rest: &str, piece| Some(rest.split_once(piece)?.1));
        middle.and_then(find_all).is_some()
    }
}
