//! The levels of one category, numbered as they are met.

use std::ops::Range;

use crate::csv::value;
use crate::error::abridge;
use crate::grammar::spell;
use crate::{IndexMap, IndexSet};

const MOST_DECLARED_LEVELS: usize = 5_000;
const MOST_TEXT_LEVELS: usize = 1_000;

/// Below this, a column whose values nearly all differ is still believed to be a category.
const FEW_LEVELS: usize = 20;

/// Why a column is a category, which decides the levels that it may gain.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// It stands in `C()`: any value.
    Declared,
    /// It holds text: no numbers, and not so many levels that they look like names.
    Text,
    /// A fitted model says so: none.
    Model,
}

#[derive(Clone)]
pub struct Dictionary {
    origin: Origin,
    levels: IndexSet<String>,
    /// The code of each cell met so far, by its bytes; `None` for a missing value.
    spellings: IndexMap<Box<[u8]>, Option<usize>>,
}

impl Dictionary {
    pub fn declared() -> Self {
        Self::new(Origin::Declared, &[])
    }

    /// For a column whose first word is `example`.
    pub fn of_text(example: &str) -> Self {
        Self::new(Origin::Text, &[example.to_owned()])
    }

    /// Codes any other level as one past the last.
    pub fn closed(levels: &[String]) -> Self {
        Self::new(Origin::Model, levels)
    }

    fn new(origin: Origin, levels: &[String]) -> Self {
        Self { origin, levels: levels.iter().cloned().collect(), spellings: IndexMap::default() }
    }

    /// In the order of their codes.
    pub fn levels(&self) -> &IndexSet<String> {
        &self.levels
    }

    /// The code of the cell at `span` of `column`; `None` if it is missing.
    #[inline]
    pub fn code(
        &mut self,
        block: &[u8],
        span: Range<usize>,
        column: &str,
    ) -> Result<Option<usize>, String> {
        let spelling = &block[span.clone()];
        if let Some(&code) = self.spellings.get(spelling) {
            return Ok(code);
        }
        let text = value::text(block, span);
        let code = (!value::is_missing(&text)).then(|| self.learn(&text, column)).transpose()?;
        if self.spellings.len() < 2 * MOST_DECLARED_LEVELS {
            self.spellings.insert(spelling.into(), code);
        }
        Ok(code)
    }

    #[cold]
    fn learn(&mut self, text: &str, column: &str) -> Result<usize, String> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!("\"{}\" is not valid text; save the file in UTF-8", abridge(text)));
        }
        if self.origin == Origin::Text && value::is_numeric(text) {
            let (text, word) = (abridge(text), self.example());
            return Err(format!(
                "the number {text} stands among text such as \"{word}\"; \
                 correct the column, or write C({}) if it is a category",
                spell(column)
            ));
        }
        // 2, 2.0 and 2e0 are one level. Whole numbers stay as written, for codes such as 02134.
        let is_decimal = |number: &f64| number.is_finite() && text.contains(['.', 'e', 'E']);
        let level = value::number(text).filter(is_decimal).map(|number| (number + 0.0).to_string());
        let level = level.unwrap_or_else(|| text.to_owned());
        if self.origin == Origin::Model {
            return Ok(self.levels.get_index_of(&level).unwrap_or(self.levels.len()));
        }
        let (code, _) = self.levels.insert_full(level);
        self.check_size(self.levels.len(), usize::MAX, column).map(|()| code)
    }

    fn example(&self) -> String {
        abridge(self.levels.first().map_or("", String::as_str))
    }

    /// Refuses more levels than a category can have, or than is plausible in this many rows.
    pub fn check_size(&self, levels: usize, rows: usize, column: &str) -> Result<(), String> {
        let plausible = (rows / 2).clamp(FEW_LEVELS, MOST_TEXT_LEVELS);
        match self.origin {
            Origin::Text if levels > plausible => Err(format!(
                "`{column}` holds more than {plausible} different texts, such as \"{}\", so it \
                 looks like names, identifiers or dates; leave it out with \"- {name}\", or write \
                 C({name}) if it is a category",
                self.example(),
                name = spell(column),
            )),
            _ if levels > MOST_DECLARED_LEVELS => {
                Err(format!("a category may have at most {MOST_DECLARED_LEVELS} levels"))
            }
            _ => Ok(()),
        }
    }
}

/// Numerically if all are numbers, and otherwise by code point.
pub fn sort_levels(levels: &mut [String]) {
    levels.sort_unstable();
    if levels.iter().all(|level| value::number(level).is_some()) {
        let number = |level: &str| value::number(level).unwrap_or_default();
        levels.sort_by(|a, b| number(a).total_cmp(&number(b)));
    }
}
