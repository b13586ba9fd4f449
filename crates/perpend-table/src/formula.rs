//! A parsed formula, and its expansion into terms against a table's header.

use crate::csv::Header;
use crate::design::{Design, Variable};
use crate::expr::Expr;
use crate::{Error, IndexMap, Result};

/// How many terms one interaction or crossing may expand to.
const MOST_TERMS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Formula {
    pub response: Expr,
    pub intercept: bool,
    pub terms: Terms,
}

#[derive(Clone, Debug)]
pub enum Terms {
    Dot,
    Variable(Variable),
    /// Added where the sign is positive and removed where it is negative, from the left.
    Sum(Vec<(f64, Terms)>),
    /// `a:b`
    Interaction(Vec<Terms>),
    /// `a*b`, which is `a + b + a:b`
    Crossing(Vec<Terms>),
}

/// Each term's variables as written, keyed by the same in sorted order: `a:b` is `b:a`.
type TermSet = IndexMap<Vec<usize>, Vec<usize>>;

impl Formula {
    /// The terms, those of fewer variables first. Every bare column counts as a number for now.
    pub fn expand(&self, header: &Header, weights: Option<&str>) -> Result<Design> {
        let mut reserved = self.response.columns();
        reserved.extend(weights);
        for name in &reserved {
            header.find(name)?;
        }
        let mut expansion = Expansion { header, reserved, variables: IndexMap::default() };
        let mut terms: Vec<_> = expansion.expand(&self.terms)?.into_values().collect();
        terms.sort_by_key(Vec::len);
        if terms.is_empty() && !self.intercept {
            return Err(Error::Formula("there is no term and no intercept to fit".into()));
        }
        let response = expansion.variables.get_index_of(&self.response.source());
        if response.is_some_and(|response| terms.contains(&vec![response])) {
            let name = self.response.name();
            return Err(Error::Formula(format!("the response `{name}` is also a predictor")));
        }
        let variable = |index: usize| expansion.variables[index].clone();
        let terms = terms.into_iter().map(|term| term.into_iter().map(variable).collect());
        let response = self.response.clone();
        Ok(Design { response, intercept: self.intercept, terms: terms.collect() })
    }
}

struct Expansion<'a> {
    header: &'a Header,
    /// The columns that `.` leaves out.
    reserved: Vec<&'a str>,
    /// By their source text.
    variables: IndexMap<String, Variable>,
}

impl Expansion<'_> {
    fn expand(&mut self, terms: &Terms) -> Result<TermSet> {
        let mut set = TermSet::default();
        match terms {
            Terms::Dot => {
                for name in self.header.named() {
                    if !self.reserved.contains(&name) {
                        insert(&mut set, self.term(Variable::Number(Expr::Column(name.into()))));
                    }
                }
            }
            Terms::Variable(variable) => {
                for name in variable.columns().into_iter().filter(|name| !self.header.has(name)) {
                    self.header.find(name)?;
                }
                insert(&mut set, self.term(variable.clone()));
            }
            Terms::Sum(summands) => {
                for (sign, summand) in summands {
                    let summand = self.expand(summand)?;
                    if *sign > 0.0 {
                        summand.into_values().for_each(|term| insert(&mut set, term));
                    } else {
                        set.retain(|key, _| !summand.contains_key(key));
                    }
                }
            }
            Terms::Interaction(parts) => {
                set = self.expand(&parts[0])?;
                for part in &parts[1..] {
                    set = products(&set, &self.expand(part)?)?;
                }
            }
            Terms::Crossing(parts) => {
                for part in parts {
                    let part = self.expand(part)?;
                    let products = products(&set, &part)?;
                    part.into_values()
                        .chain(products.into_values())
                        .for_each(|term| insert(&mut set, term));
                }
            }
        }
        Ok(set)
    }

    /// The term of this one variable.
    fn term(&mut self, variable: Variable) -> Vec<usize> {
        vec![self.variables.insert_full(variable.source(), variable).0]
    }
}

fn insert(set: &mut TermSet, term: Vec<usize>) {
    let mut key = term.clone();
    key.sort_unstable();
    set.entry(key).or_insert(term);
}

fn products(left: &TermSet, right: &TermSet) -> Result<TermSet> {
    if left.len().saturating_mul(right.len()) > MOST_TERMS {
        return Err(Error::Formula(format!("an interaction has more than {MOST_TERMS} terms")));
    }
    let mut set = TermSet::default();
    for a in left.values() {
        for b in right.values() {
            insert(
                &mut set,
                a.iter().chain(b.iter().filter(|v| !a.contains(v))).copied().collect(),
            );
        }
    }
    Ok(set)
}
