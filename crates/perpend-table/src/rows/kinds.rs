//! Which of a formula's bare columns hold text, and so are categories.
//!
//! The first values decide. That never changes a fit, because a column of both numbers and text is
//! refused either way: it only decides which of the two the message blames.

use std::borrow::Cow;

use super::Dictionary;
use crate::csv::{Block, value};
use crate::design::{Design, Variable};
use crate::expr::Expr;
use crate::{IndexMap, IndexSet, Result};

const VALUES_SAMPLED: usize = 50;

pub struct Kinds {
    /// The bare columns that have shown no value yet.
    open: IndexSet<String>,
    pub dictionaries: IndexMap<String, Dictionary>,
}

impl Kinds {
    pub fn new(design: &Design) -> Self {
        let declared = design.variables().filter_map(Variable::category);
        Self {
            open: design.variables().filter_map(bare_column).map(str::to_owned).collect(),
            dictionaries: declared.map(|name| (name.to_owned(), Dictionary::declared())).collect(),
        }
    }

    pub fn are_settled(&self) -> bool {
        self.open.is_empty()
    }

    /// Settles the columns that have values in `block`, and makes categories of those with text.
    pub fn settle(&mut self, block: &Block, design: &mut Design) -> Result<()> {
        let mut texts = IndexSet::default();
        for name in std::mem::take(&mut self.open) {
            match kind(block, block.header.find(&name)?) {
                None => _ = self.open.insert(name),
                Some(Kind::Numbers) => {}
                Some(Kind::Text(word)) => {
                    self.dictionaries.entry(name.clone()).or_insert(Dictionary::of_text(&word));
                    texts.insert(name);
                }
            }
        }
        for variable in design.terms.iter_mut().flatten() {
            if let Some(name) = bare_column(variable).and_then(|name| texts.get(name)) {
                *variable = Variable::Category(name.clone());
            }
        }
        Ok(())
    }
}

enum Kind<'a> {
    Numbers,
    /// With its first word.
    Text(Cow<'a, str>),
}

fn kind(block: &Block, position: usize) -> Option<Kind<'_>> {
    let cells = || (0..block.rows()).map(|row| block.text(row, position));
    let values = cells().filter(|text| !value::is_missing_number(text)).take(VALUES_SAMPLED);
    let is_number = |text: &Cow<str>| value::number(&**text).is_some() || value::is_numeric(text);
    let (numbers, mut words): (Vec<_>, Vec<_>) = values.partition(is_number);
    if words.len() > 4 * numbers.len() {
        return Some(Kind::Text(words.swap_remove(0)));
    }
    // A column of nothing but `None` cannot wait for a later block: as text, these rows would count.
    cells().any(|text| !value::is_missing(&text)).then_some(Kind::Numbers)
}

fn bare_column(variable: &Variable) -> Option<&str> {
    match variable {
        Variable::Number(Expr::Column(name)) => Some(name),
        _ => None,
    }
}
