//! What stands between cells, and how to tell from the first lines.

use super::aligned::Words;
use super::sample::{Row, Rows};
use super::scan::{self, BadQuote, Cell, QUOTE, Scanner};
use crate::cell;

const ROWS_COMPARED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

impl Separator {
    pub const COMMA: Self = Self::Byte(b',');
    pub const SEMICOLON: Self = Self::Byte(b';');
    pub const TAB: Self = Self::Byte(b'\t');

    pub fn named(text: &str) -> Option<Self> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Some(Self::TAB),
            b"space" | b" " => Some(Self::Spaces),
            [QUOTE | b'\n' | b'\r' | b'\0'] => None,
            &[byte] if !byte.is_ascii_alphanumeric() => Some(Self::Byte(byte)),
            _ => None,
        }
    }

    /// The one that a first line such as `sep=;` declares for Excel.
    pub fn declared(line: &[u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok()?.trim_start_matches('"');
        line.get(..4).filter(|start| start.eq_ignore_ascii_case("sep="))?;
        Self::named(line.get(4..5)?)
    }

    /// The one that cuts the most lines into equally many cells.
    pub fn guess(text: &[u8]) -> Self {
        let rows = |separator| Rows::new(text, separator).take(ROWS_COMPARED).flatten().collect();
        let lines: Vec<_> = rows(Self::SEMICOLON);
        if is_one_column_of_numbers(&lines) {
            return Self::SEMICOLON;
        }
        let agreement = |&separator: &Self| match separator {
            Self::Byte(byte) if !text.contains(&byte) => 0,
            Self::Byte(_) => agreement(&rows(separator)),
            Self::Spaces => {
                Some(rows(separator)).filter(|r| are_words(r)).map_or(0, |r| agreement(&r))
            }
        };
        // The last wins a tie: spaces and commas are the likeliest to be part of a cell.
        let candidates = [Self::Spaces, Self::Byte(b'|'), Self::COMMA, Self::SEMICOLON, Self::TAB];
        let scored = candidates.map(|separator| (agreement(&separator), separator));
        let best = scored.into_iter().filter(|(rows, _)| *rows > 0).max_by_key(|(rows, _)| *rows);
        best.map_or(Self::COMMA, |(_, separator)| separator)
    }

    pub fn cells(self, text: &[u8]) -> Box<dyn Iterator<Item = Result<Cell, BadQuote>> + '_> {
        match self {
            Self::Byte(byte) => Box::new(Scanner::new(text, byte)),
            Self::Spaces => Box::new(Words::new(text)),
        }
    }

    /// The length of the whole rows at the start of `text`, if there is one.
    pub fn whole_rows(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Byte(byte) => scan::whole_rows(text, byte),
            Self::Spaces => scan::whole_lines(text).map(<[u8]>::len),
        }
    }
}

/// How many rows share the commonest width above one.
fn agreement(rows: &[Row<'_>]) -> usize {
    let mut widths: Vec<_> = rows.iter().map(Row::width).filter(|&width| width > 1).collect();
    widths.sort_unstable();
    widths.chunk_by(PartialEq::eq).map(<[usize]>::len).max().unwrap_or(0)
}

/// Whether rows that were cut at spaces end with a line of numbers that no other mark separates.
fn are_words(rows: &[Row<'_>]) -> bool {
    let cells = || rows[rows.len() / 2..].iter().flat_map(Row::texts);
    cells().any(|text| cell::is_numeric(&text)) && !cells().any(|t| t.ends_with([',', ';', '|']))
}

/// A name above numbers with decimal commas, as opposed to a title above two columns.
fn is_one_column_of_numbers(lines: &[Row<'_>]) -> bool {
    let [name, numbers @ ..] = lines else { return false };
    let is_number = |line: &Row<'_>| line.width() == 1 && cell::is_numeric(&line.text(0));
    let is_name = name.width() == 1 && !name.text(0).contains([',', '\t', '|', ' ']);
    is_name && numbers.iter().all(is_number) && numbers.iter().any(|n| n.text(0).contains(','))
}
