//! The first rows of a file, from which its layout is judged.

use std::borrow::Cow;
use std::ops::Range;

use super::Separator;
use super::scan::{self, BadQuote, Cell};
use crate::cell::{self, Mark, Notation, Votes};
use crate::table::header::MOST_COLUMNS;

pub struct Row<'a> {
    text: &'a [u8],
    /// At least one, and at most one past the limit on columns.
    spans: Vec<Range<usize>>,
}

impl<'a> Row<'a> {
    pub fn width(&self) -> usize {
        self.spans.len()
    }

    /// A byte of its first line.
    pub fn start(&self) -> usize {
        self.spans[0].start
    }

    /// A byte of its last line.
    pub fn end(&self) -> usize {
        self.spans[self.width() - 1].end
    }

    /// Empty past the end of the row.
    pub fn text(&self, column: usize) -> Cow<'a, str> {
        let text = |span: &Range<usize>| cell::tidy(scan::unquote(self.text, span.clone()));
        self.spans.get(column).map(text).unwrap_or_default()
    }

    pub fn texts(&self) -> impl Iterator<Item = Cow<'a, str>> {
        (0..self.width()).map(|column| self.text(column))
    }

    pub fn is_quoted(&self, column: usize) -> bool {
        scan::is_quoted(self.text, &self.spans[column])
    }
}

/// The rows that hold anything, up to the first bad quote or the first row with too many cells.
pub struct Rows<'a> {
    text: &'a [u8],
    cells: Box<dyn Iterator<Item = Result<Cell, BadQuote>> + 'a>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], separator: Separator) -> Self {
        Self { text, cells: separator.cells(text) }
    }

    fn end_with<T>(&mut self, last: T) -> Option<T> {
        self.cells = Box::new(std::iter::empty());
        Some(last)
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Row<'a>, BadQuote>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut row = Row { text: self.text, spans: Vec::new() };
        loop {
            let cell = match self.cells.next()? {
                Ok(cell) => cell,
                Err(bad) => return self.end_with(Err(bad)),
            };
            row.spans.push(cell.span);
            if row.width() > MOST_COLUMNS {
                return self.end_with(Ok(row));
            }
            if cell.ends_row && row.texts().any(|text| !text.is_empty()) {
                return Some(Ok(row));
            }
            if cell.ends_row {
                row.spans.clear();
            }
        }
    }
}

/// How each of `width` columns writes its numbers. A column that does not show its decimal mark
/// takes that of the others.
pub fn notations(
    rows: &[Row<'_>],
    width: usize,
    separator: Separator,
    decimal: Option<Mark>,
) -> Vec<Notation> {
    let mut columns = vec![Votes::default(); width];
    for row in rows {
        columns.iter_mut().zip(row.texts()).for_each(|(votes, text)| votes.count(&text));
    }
    let some_have = |mark| columns.iter().any(|votes| votes.winner() == Some(mark));
    // Spreadsheets write semicolons where the comma is the decimal mark, and tabs anywhere.
    let points_may_group = separator == Separator::SEMICOLON
        || (separator == Separator::TAB && columns.iter().any(|votes| votes.suggest_thousands()));
    let shared = match (some_have(Mark::Point), some_have(Mark::Comma)) {
        (true, false) => Mark::Point,
        // Between commas, "1,2" may as well be a list.
        (false, true) if separator != Separator::COMMA => Mark::Comma,
        (false, false) if !points_may_group => Mark::Presumed,
        (true, true) if separator == Separator::COMMA => Mark::Presumed,
        _ => Mark::Unknown,
    };
    let notation = |votes: &Votes| Notation {
        mark: decimal.or(votes.winner()).unwrap_or(shared),
        currency: votes.currency,
    };
    columns.iter().map(notation).collect()
}
