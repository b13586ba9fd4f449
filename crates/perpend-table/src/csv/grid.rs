//! A run of rows of text, cut into a rectangle of cells.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::aligned::Words;
use super::scan::{self, BadQuote, Cell, Scanner, is_blank};
use super::stream::Text;
use super::{Dialect, Separator};
use crate::cell::{self, Notation};
use crate::error::option;
use crate::table::Cells;
use crate::{Error, Result};

/// Where a cell lies in its text. The limit on a row's length keeps it within 32 bits.
type Span = [u32; 2];

pub struct Grid {
    dialect: Arc<Dialect>,
    text: Text,
    width: usize,
    /// One for each column of the header, row after row.
    spans: Vec<Span>,
}

impl Grid {
    /// Finds the cells of `text`.
    pub fn new(dialect: Arc<Dialect>, text: Text) -> Result<Self> {
        let width = dialect.header.names.len();
        let mut grid = Self { dialect, text, width, spans: Vec::new() };
        grid.spans = match grid.dialect.separator {
            Separator::Byte(byte) => grid.split(Scanner::new(&grid.text.bytes, byte))?,
            Separator::Spaces => grid.split(Words::new(&grid.text.bytes))?,
        };
        grid.check_unnamed_columns()?;
        Ok(grid)
    }

    #[inline(always)]
    fn split(&self, cells: impl Iterator<Item = Result<Cell, BadQuote>>) -> Result<Vec<Span>> {
        const TYPICAL_CELL_BYTES: usize = 8;
        let mut spans = Vec::with_capacity(self.text.bytes.len() / TYPICAL_CELL_BYTES);
        let (mut found, mut overflows) = (0, false);
        for cell in cells {
            let cell =
                cell.map_err(|bad| self.text.quote_error(&self.dialect.header.origin, bad))?;
            if found < self.width {
                spans.push([cell.span.start as u32, cell.span.end as u32]);
            } else {
                overflows |= !is_blank(&self.text.bytes[cell.span]);
            }
            found += 1;
            if cell.ends_row {
                if found < self.width || overflows {
                    self.mend_row(&mut spans, found)?;
                }
                found = 0;
            }
        }
        Ok(spans)
    }

    /// Drops an empty line, and completes the short rows of a sheet. Any other row is refused.
    #[cold]
    fn mend_row(&self, spans: &mut Vec<Span>, found: usize) -> Result<()> {
        let (width, start) = (self.width, spans.len() - found.min(self.width));
        let advice = if found > width {
            format!(
                "quote cells that hold the separator or a decimal comma, and name every column, \
                 or set {} or {}",
                option("separator"),
                option("header_row")
            )
        } else if self.are_blank(&spans[start..]) {
            spans.truncate(start);
            return Ok(());
        } else if self.dialect.is_sheet {
            spans.resize(start + width, [spans[spans.len() - 1][1]; 2]);
            return Ok(());
        } else {
            "complete the row, or remove it if it is a note".into()
        };
        let problem = format!("the header has {width} cells, this row {found}; {advice}");
        Err(self.error(spans[start], problem))
    }

    /// Those before the first name hold row labels. Any other would be data that is left unread.
    fn check_unnamed_columns(&self) -> Result<()> {
        let names = &self.dialect.header.names;
        let columns = names.iter().enumerate().skip_while(|(_, name)| name.is_empty());
        for (column, _) in columns.filter(|(_, name)| name.is_empty()) {
            if let Some(span) = self.column(column).find(|&span| !self.are_blank(&[span])) {
                let (column, option) = (column + 1, option("header_row"));
                let problem =
                    format!("column {column} has values but no name; name it, or set {option}");
                return Err(self.error(span, problem));
            }
        }
        Ok(())
    }

    /// Refuses a last row that alone is labelled as a total, which would outweigh all the others.
    pub fn check_for_totals(&self) -> Result<()> {
        const LABELS: [&str; 12] = [
            "total",
            "totals",
            "grand total",
            "sum",
            "summe",
            "gesamt",
            "totale",
            "totaal",
            "итого",
            "合计",
            "总计",
            "合計",
        ];
        let Some(last) = (0..self.rows()).rfind(|&row| !self.is_blank(row)) else { return Ok(()) };
        for column in 0..self.width {
            let label = cell::tidy(self.text(last, column)).trim_end_matches(':').to_lowercase();
            let is_alone =
                || (0..last).all(|row| self.spelling(row, column) != self.spelling(last, column));
            if LABELS.contains(&&*label) && is_alone() {
                let problem = "this row is labelled as a total of the others; remove it, or label it otherwise";
                return Err(self.error(self.row(last)[column], problem.into()));
            }
        }
        Ok(())
    }

    fn row(&self, row: usize) -> &[Span] {
        &self.spans[row * self.width..][..self.width]
    }

    fn column(&self, column: usize) -> impl Iterator<Item = Span> {
        self.spans.chunks_exact(self.width).map(move |row| row[column])
    }

    fn are_blank(&self, spans: &[Span]) -> bool {
        spans.iter().all(|&span| is_blank(&self.text.bytes[range(span)]))
    }

    fn error(&self, span: Span, problem: String) -> Error {
        self.dialect.header.origin.error(self.text.line(range(span).start), problem)
    }
}

impl Cells for Grid {
    fn rows(&self) -> usize {
        self.spans.len() / self.width
    }

    fn plain_numbers(&self, column: usize, values: &mut Vec<f64>, others: &mut Vec<usize>) {
        let (bytes, mark) = (&self.text.bytes[..], self.notation(column).mark);
        values.extend(self.column(column).enumerate().map(|(row, span)| {
            cell::plain_number(bytes, range(span), mark).unwrap_or_else(|| {
                others.push(row);
                f64::NAN
            })
        }));
    }

    fn spelling(&self, row: usize, column: usize) -> &[u8] {
        &self.text.bytes[range(self.spans[row * self.width + column])]
    }

    fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        scan::unquote(&self.text.bytes, range(self.row(row)[column]))
    }

    fn notation(&self, column: usize) -> Notation {
        self.dialect.notations[column]
    }

    fn is_blank(&self, row: usize) -> bool {
        self.are_blank(self.row(row))
    }

    fn line(&self, row: usize, column: usize) -> usize {
        self.text.line(range(self.row(row)[column]).start)
    }
}

fn range([start, end]: Span) -> Range<usize> {
    start as usize..end as usize
}
