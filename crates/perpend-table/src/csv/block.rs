//! A run of rows, cut into a rectangle of cells.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::scan::{Scanner, is_blank};
use super::stream::Text;
use super::{Header, value};
use crate::{Error, Result};

const HEADER_ADVICE: &str = "name every column, and remove any title rows above the header";

/// Where a cell lies in its block. The limit on a row's length keeps it within 32 bits.
type Span = [u32; 2];

pub struct Block {
    pub header: Arc<Header>,
    pub(super) text: Text,
    /// One for each column of the header, row after row.
    spans: Vec<Span>,
}

impl Block {
    pub(super) fn new(header: Arc<Header>) -> Self {
        Self { header, text: Text::default(), spans: Vec::new() }
    }

    /// Finds the cells of the text.
    pub(super) fn split(&mut self) -> Result<()> {
        let mut spans = std::mem::take(&mut self.spans);
        spans.clear();
        let mut row_start = 0;
        for cell in Scanner::new(&self.text.bytes, self.header.separator) {
            let cell = cell.map_err(|bad| self.text.quote_error(&self.header.path, bad))?;
            spans.push([cell.span.start as u32, cell.span.end as u32]);
            if cell.ends_row {
                if spans.len() - row_start != self.width() {
                    let kept = self.cells_to_keep(&spans[row_start..])?;
                    spans.truncate(row_start + kept);
                }
                row_start = spans.len();
            }
        }
        self.spans = spans;
        self.check_unnamed_columns()
    }

    /// Those before the first name hold row labels. Any other would be data that is left unread.
    fn check_unnamed_columns(&self) -> Result<()> {
        let columns = self.header.names.iter().enumerate().skip_while(|(_, name)| name.is_empty());
        for (position, _) in columns.filter(|(_, name)| name.is_empty()) {
            if let Some(row) = self.column(position).position(|cell| !is_blank(&self.bytes()[cell]))
            {
                let problem =
                    format!("column {} has values but no name; {HEADER_ADVICE}", position + 1);
                return Err(self.row_error(row, problem));
            }
        }
        Ok(())
    }

    /// A row of the wrong length may be an empty line, or end in empty cells. Others are refused.
    #[cold]
    fn cells_to_keep(&self, row: &[Span]) -> Result<usize> {
        let (found, width) = (row.len(), self.width());
        match row.get(width..) {
            Some(extra) if self.are_blank(extra) => Ok(width),
            None if self.are_blank(row) => Ok(0),
            _ => {
                let advice = if found < width {
                    "complete the row, or remove it if it is a note".into()
                } else {
                    format!(
                        "quote cells that hold the separator or a decimal comma, {HEADER_ADVICE}"
                    )
                };
                let problem = format!("the header has {width} cells, this row {found}; {advice}");
                Err(self.text.error(&self.header.path, row[0][0] as usize, problem))
            }
        }
    }

    fn width(&self) -> usize {
        self.header.names.len()
    }

    pub fn rows(&self) -> usize {
        self.spans.len() / self.width()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.text.bytes
    }

    /// Where the cells of one column lie in [`bytes`](Self::bytes).
    pub fn column(&self, position: usize) -> impl Iterator<Item = Range<usize>> {
        self.spans.chunks_exact(self.width()).map(move |row| range(row[position]))
    }

    pub fn text(&self, row: usize, position: usize) -> Cow<'_, str> {
        value::text(self.bytes(), range(self.row(row)[position]))
    }

    /// Whether the row holds nothing but separators.
    pub fn is_blank(&self, row: usize) -> bool {
        self.are_blank(self.row(row))
    }

    pub fn row_error(&self, row: usize, problem: String) -> Error {
        self.text.error(&self.header.path, range(self.row(row)[0]).start, problem)
    }

    pub fn cell_error(&self, row: usize, position: usize, problem: String) -> Error {
        Error::Cell {
            path: self.header.path.clone(),
            line: self.text.line(range(self.row(row)[position]).start),
            column: self.header.names[position].clone(),
            problem,
        }
    }

    fn row(&self, row: usize) -> &[Span] {
        &self.spans[row * self.width()..][..self.width()]
    }

    fn are_blank(&self, spans: &[Span]) -> bool {
        spans.iter().all(|&span| is_blank(&self.bytes()[range(span)]))
    }
}

fn range([start, end]: Span) -> Range<usize> {
    start as usize..end as usize
}
