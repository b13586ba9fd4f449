//! A parsed formula, and its expansion into terms against a table's header.

use perpend::Threads;

use crate::design::{Design, Variable};
use crate::expr::Expr;
use crate::table::header::{Header, MOST_COLUMNS, fold};
use crate::{Error, IndexMap, IndexSet, Result, Table};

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
    /// From here on, `table` offers only the columns that they, the response and those `set_aside` use.
    pub fn expand(
        &self,
        table: &mut Table,
        set_aside: &[&str],
        threads: Threads<'_>,
    ) -> Result<Design> {
        let header = table.header();
        let reserved: Vec<_> =
            self.response.columns().into_iter().chain(set_aside.iter().copied()).collect();
        let mut expansion = Expansion::new(&header, &reserved)?;
        let design = expansion.design(self)?;
        let mut used = header.find_all(design.variables().flat_map(Variable::columns))?;
        table.select([used.clone(), header.find_all(reserved)?].concat())?;

        // A column with no values is no part of `.`, unless that would leave `.` with nothing.
        used.retain(|&position| !expansion.named.contains(&*header.names[position]));
        let empty = table.empty_columns(used.clone(), threads)?;
        if empty.is_empty() || empty.len() == used.len() {
            return Ok(design);
        }
        expansion.left_out.extend(empty.into_iter().map(|position| &*header.names[position]));
        expansion.design(self)
    }
}

struct Expansion<'a> {
    header: &'a Header,
    /// The columns that `.` does not stand for, as the header spells them.
    left_out: IndexSet<&'a str>,
    /// The columns that the formula names, likewise.
    named: IndexSet<&'a str>,
    /// By their columns and their text without case, so that `. - id` removes `ID`.
    variables: IndexMap<(Vec<&'a str>, String), Variable>,
}

impl<'a> Expansion<'a> {
    fn new(header: &'a Header, reserved: &[&str]) -> Result<Self> {
        let left_out = reserved.iter().map(|name| header.resolve(name)).collect::<Result<_>>()?;
        Ok(Self { header, left_out, named: IndexSet::default(), variables: IndexMap::default() })
    }

    fn design(&mut self, formula: &Formula) -> Result<Design> {
        let mut terms: Vec<_> = self.expand(&formula.terms)?.into_values().collect();
        terms.sort_by_key(Vec::len);
        if terms.is_empty() && !formula.intercept {
            return Err(Error::Formula("there is no term and no intercept to fit".into()));
        }
        let response = formula.response.clone();
        if terms.contains(&self.term(Variable::Number(response.clone()))?) {
            let name = response.name();
            return Err(Error::Formula(format!("the response `{name}` is also a predictor")));
        }
        let variable = |index: usize| self.variables[index].clone();
        let terms = terms.into_iter().map(|term| term.into_iter().map(variable).collect());
        Ok(Design { response, intercept: formula.intercept, terms: terms.collect() })
    }

    fn expand(&mut self, terms: &Terms) -> Result<TermSet> {
        let mut set = TermSet::default();
        match terms {
            Terms::Dot => {
                for name in self.header.named() {
                    if !self.left_out.contains(name) {
                        insert(&mut set, self.term(Variable::Number(Expr::Column(name.into())))?);
                    }
                }
            }
            Terms::Variable(variable) => {
                self.named.extend(self.columns(variable)?);
                insert(&mut set, self.term(variable.clone())?);
            }
            Terms::Sum(summands) => {
                for (sign, summand) in summands {
                    let summand = self.expand(summand)?;
                    if *sign > 0.0 {
                        summand.into_values().for_each(|term| insert(&mut set, term));
                    } else {
                        set.retain(|key, _| !summand.contains_key(key));
                    }
                    if set.len() > MOST_COLUMNS {
                        return Err(Error::Formula(format!("there are over {MOST_COLUMNS} terms")));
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
    fn term(&mut self, variable: Variable) -> Result<Vec<usize>> {
        let entry = self.variables.entry((self.columns(&variable)?, fold(&variable.source())));
        let index = entry.index();
        entry.or_insert(variable);
        Ok(vec![index])
    }

    fn columns(&self, variable: &Variable) -> Result<Vec<&'a str>> {
        variable.columns().into_iter().map(|name| self.header.resolve(name)).collect()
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
