//! The levels of one category, numbered as they are met.

use unicode_normalization::UnicodeNormalization;

use crate::cell::{self, Notation};
use crate::design::Levels;
use crate::error::abridge;
use crate::grammar::spell;
use crate::table::Block;
use crate::table::header::fold;
use crate::{IndexMap, IndexSet};

const MOST_DECLARED_LEVELS: usize = 2_000_000;
const MOST_TEXT_LEVELS: usize = 1_000;

/// Up to this many, levels that fill half of the rows are still believed to be a category.
const FEW_LEVELS: usize = 20;

/// From this many rows on, a column with a new value in every row is not.
const FEW_ROWS: usize = 8;

/// Why a column is a category, which decides the levels that it may gain.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    /// It stands in `C()`: any value.
    Declared,
    /// Its type says so: not so many levels that they look like names.
    Typed,
    /// It holds text: likewise, and no numbers, and no two spellings of one word.
    Text,
    /// A fitted model says so: none.
    Model,
}

#[derive(Clone)]
pub struct Dictionary {
    reason: Reason,
    levels: IndexSet<String>,
    /// The code of each cell met so far in `file`, by its bytes; `None` for a missing value.
    spellings: IndexMap<Box<[u8]>, Option<usize>>,
    file: usize,
}

impl Dictionary {
    pub fn declared() -> Self {
        Self::new(Reason::Declared, &[])
    }

    pub fn typed() -> Self {
        Self::new(Reason::Typed, &[])
    }

    /// For a column whose first word is `example`.
    pub fn of_text(example: &str) -> Self {
        Self::new(Reason::Text, &[example.to_owned()])
    }

    /// Codes any other level as one past the last.
    pub fn closed(levels: &[String]) -> Self {
        Self::new(Reason::Model, levels)
    }

    /// One closed dictionary for each category of a model.
    pub fn all_closed(levels: &Levels) -> IndexMap<String, Self> {
        levels.iter().map(|(name, levels)| (name.clone(), Self::closed(levels))).collect()
    }

    fn new(reason: Reason, levels: &[String]) -> Self {
        let levels = levels.iter().cloned().collect();
        Self { reason, levels, spellings: IndexMap::default(), file: 0 }
    }

    /// In the order of their codes.
    pub fn levels(&self) -> &IndexSet<String> {
        &self.levels
    }

    /// Prepares for the cells of `block`. In another file, the same bytes may mean something else.
    pub fn enter(&mut self, block: &Block) {
        if std::mem::replace(&mut self.file, block.file()) != block.file() {
            self.spellings.clear();
        }
    }

    /// The code of a cell; `None` if it is missing.
    #[inline]
    pub fn code(
        &mut self,
        block: &Block,
        row: usize,
        position: usize,
    ) -> Result<Option<usize>, String> {
        let spelling = block.spelling(row, position);
        if let Some(&code) = self.spellings.get(spelling) {
            return Ok(code);
        }
        let code = self.learn(block, row, position)?;
        if self.spellings.len() < 2 * MOST_DECLARED_LEVELS {
            self.spellings.insert(spelling.into(), code);
        }
        Ok(code)
    }

    #[cold]
    fn learn(
        &mut self,
        block: &Block,
        row: usize,
        position: usize,
    ) -> Result<Option<usize>, String> {
        let (text, column) = (block.text(row, position), &block.header.names[position]);
        if block.is_missing(position, &text) {
            return Ok(None);
        }
        if text.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Err(format!(
                "\"{}\" is not valid text; save the file in UTF-8",
                abridge(&text)
            ));
        }
        if self.reason == Reason::Text && cell::is_numeric(&text) {
            let (text, word) = (abridge(&text), self.example());
            return Err(format!(
                "the number {text} stands among text such as \"{word}\"; \
                 correct the column, or write C({}) if it is a category",
                spell(column)
            ));
        }
        let level = level(&text, block.notation(position));
        if self.reason == Reason::Model {
            return Ok(Some(self.levels.get_index_of(&level).unwrap_or(self.levels.len())));
        }
        let (code, _) = self.levels.insert_full(level);
        self.check_size(self.levels.len(), usize::MAX, column).map(|()| Some(code))
    }

    fn example(&self) -> String {
        abridge(self.levels.first().map_or("", String::as_str))
    }

    /// Refuses the `levels` of all `rows`, if they do not look like those of a category.
    pub fn check(&self, levels: &IndexSet<&str>, rows: usize, column: &str) -> Result<(), String> {
        self.check_size(levels.len(), rows, column)?;
        let mut words = IndexMap::default();
        for level in levels.iter().filter(|_| self.reason == Reason::Text) {
            if let Some(other) = word(level).and_then(|word| words.insert(word, level)) {
                let [a, b] = [other.min(level), other.max(level)].map(|level| abridge(level));
                return Err(format!(
                    "`{column}` holds both \"{a}\" and \"{b}\"; spell them alike, \
                     or write C({}) if they are two levels",
                    spell(column)
                ));
            }
        }
        Ok(())
    }

    fn check_size(&self, levels: usize, rows: usize, column: &str) -> Result<(), String> {
        let plausible = (rows / 2).clamp(FEW_LEVELS, MOST_TEXT_LEVELS).min(rows.max(FEW_ROWS) - 1);
        if levels > plausible && self.reason != Reason::Declared {
            return Err(format!(
                "`{column}` holds more than {plausible} different texts, such as \"{}\", so it \
                 looks like names, identifiers or dates; {}",
                self.example(),
                advice(column),
            ));
        }
        if levels > MOST_DECLARED_LEVELS {
            return Err(format!("a category may have at most {MOST_DECLARED_LEVELS} levels"));
        }
        Ok(())
    }
}

/// What to do with a column that is probably no predictor.
pub fn advice(column: &str) -> String {
    let name = spell(column);
    format!("leave it out with \"- {name}\", or write C({name}) if it is a category")
}

/// 2, 2.0 and 2e0 are one level, as are TRUE and true. Codes such as 02134 stay as written.
pub fn level(text: &str, notation: Notation) -> String {
    let is_decorated = text.contains(['.', ',', 'e', 'E', '−']) || !text.is_ascii();
    match (cell::truth(text), notation.read(text)) {
        (Some(truth), _) => truth.to_string(),
        (None, Ok(number)) if is_decorated => (number + 0.0).to_string(),
        _ => text.to_owned(),
    }
}

/// A level without case, width, spacing or a final period. `None` for a code in one letter, such
/// as the genotype Aa beside aa.
fn word(level: &str) -> Option<String> {
    let word = fold(level.nfkc().collect::<String>().trim_end_matches('.'));
    (IndexSet::from_iter(word.matches(char::is_alphabetic)).len() > 1).then_some(word)
}

/// Numerically if all are numbers, and otherwise by code point.
pub fn sort_levels(levels: &mut [String]) {
    levels.sort_unstable();
    if levels.iter().all(|level| cell::number(level).is_some()) {
        let number = |level: &str| cell::number(level).unwrap_or_default();
        levels.sort_by(|a, b| number(a).total_cmp(&number(b)));
    }
}
