//! Which of a formula's bare columns hold text, and so are categories.
//!
//! The first values decide. That never changes a fit, because a column of both numbers and text is
//! refused either way: it only decides which of the two the message blames.

use std::borrow::Cow;

use super::Dictionary;
use super::dictionary::{advice, level};
use crate::design::{Design, Variable};
use crate::error::abridge;
use crate::expr::Expr;
use crate::table::Block;
use crate::table::header::{Header, Typed};
use crate::{IndexMap, IndexSet, Result, cell};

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
            match kind(block, block.header.find(&name)?)? {
                None => _ = self.open.insert(name),
                Some(Kind::Numbers) => {}
                Some(Kind::Category(dictionary)) => {
                    self.dictionaries.entry(name.clone()).or_insert(*dictionary);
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

enum Kind {
    Numbers,
    Category(Box<Dictionary>),
}

fn kind(block: &Block, position: usize) -> Result<Option<Kind>> {
    let Header { names, types, .. } = &*block.header;
    if let Some(Typed::Category) = types.get(&position) {
        return Ok(Some(Kind::Category(Dictionary::typed().into())));
    }
    let values = block.values(position).filter(|text| !block.missing().has_for_number(text));
    let is_number = |text: &Cow<str>| cell::number(&**text).is_some() || cell::is_numeric(text);
    let (numbers, mut words): (Vec<_>, Vec<_>) = values.take(VALUES_SAMPLED).partition(is_number);
    // True and false are 1 and 0, unless other words stand among them.
    if words.iter().all(|word| cell::truth(word).is_some()) || words.len() <= 4 * numbers.len() {
        // A column of nothing but `None` cannot wait for a later block: as text, these rows would count.
        return Ok(block.values(position).next().map(|_| Kind::Numbers));
    }
    if let Some(contents) = other_contents(&words) {
        let (name, example) = (&names[position], abridge(&words[0]));
        let problem = format!("`{name}` holds {contents}, such as \"{example}\"; {}", advice(name));
        return Err(block.header.error(problem));
    }
    let example = level(&words.swap_remove(0), block.notation(position));
    Ok(Some(Kind::Category(Dictionary::of_text(&example).into())))
}

/// What `words` are, if they do not look like the levels of a category.
fn other_contents(words: &[Cow<str>]) -> Option<&'static str> {
    const FEW_AMOUNTS: usize = 10;
    fn unit(word: &str) -> Option<&str> {
        let amount = word.trim_end_matches(|c: char| !c.is_ascii_digit());
        cell::is_numeric(amount).then(|| &word[amount.len()..])
    }
    if words.iter().all(|word| cell::is_date_or_time(word)) {
        return Some("dates or times");
    }
    let share_a_unit =
        words.iter().all(|word| unit(word).is_some_and(|u| Some(u) == unit(&words[0])));
    let are_many = IndexSet::from_iter(words).len() > FEW_AMOUNTS;
    (share_a_unit && are_many).then_some("numbers with a unit, which belongs in the header")
}

fn bare_column(variable: &Variable) -> Option<&str> {
    match variable {
        Variable::Number(Expr::Column(name)) => Some(name),
        _ => None,
    }
}
