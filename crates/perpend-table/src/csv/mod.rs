//! Delimited and space-aligned text.

mod aligned;
mod grid;
mod heading;
mod sample;
mod scan;
mod separator;
mod stream;

use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use grid::Grid;
use heading::{Heading, TwoHeaders};
use sample::{Row, Rows};
pub use separator::Separator;
use stream::{Stream, Text};

use crate::cell::{Mark, Notation};
use crate::error::{Place, option};
use crate::table::header::{MOST_COLUMNS, fold};
use crate::table::{Cells, Header, HeaderRow, Origin, ReadOptions, Reader, Undecoded};
use crate::{Error, Result};

/// How one file is written.
struct Dialect {
    header: Arc<Header>,
    separator: Separator,
    notations: Vec<Notation>,
    /// The rows of a sheet end at their last value.
    is_sheet: bool,
}

pub struct TextReader {
    stream: Stream,
    dialect: Arc<Dialect>,
    has_started: bool,
    /// Whether the rows before a malformed one are given out before its error.
    is_eager: bool,
}

impl TextReader {
    pub fn new(
        path: &Path,
        bytes: impl Read + Send + 'static,
        options: &ReadOptions,
        is_live: bool,
    ) -> Result<Self> {
        options.check(path, "text", &["separator", "header_row", "no_header"])?;
        let text = stream::decode(bytes, is_live).map_err(Error::reading(path))?;
        let mut stream = Stream::new(Origin::new(path, Place::Line), text);
        stream.is_live = is_live;
        stream.look_ahead()?;
        if stream.ahead.bytes.contains(&0) {
            let problem = "this holds NUL bytes, so it is not plain text, and it is not Parquet or \
                           xlsx (is it .xls, or UTF-16 without a byte-order mark?); \
                           save it as CSV in UTF-8";
            return Err(Error::file(path, problem));
        }
        let second_line = stream.ahead.next_line(0).unwrap_or(0);
        let declared = Separator::declared(&stream.ahead.bytes[..second_line]);
        stream.skip(declared.map_or(0, |_| second_line));
        Self::start(stream, options.separator.or(declared), options, false)
    }

    /// The cells of a sheet, between tabs, with numbers in the options' notation.
    pub fn of_sheet(path: &Path, text: String, options: &ReadOptions) -> Result<Self> {
        let mut stream = Stream::new(Origin::new(path, Place::Row), Cursor::new(text));
        stream.look_ahead()?;
        let decimal = options.decimal.or(Some(Mark::Presumed));
        Self::start(stream, Some(Separator::TAB), &ReadOptions { decimal, ..options.clone() }, true)
    }

    /// Works out the dialect, and leaves the stream at the first row of data.
    fn start(
        mut stream: Stream,
        separator: Option<Separator>,
        options: &ReadOptions,
        is_sheet: bool,
    ) -> Result<Self> {
        if let Some(HeaderRow::Line(line)) = options.header {
            stream.skip_to_line(line)?;
        }
        let (text, origin) = (&stream.ahead, &stream.origin);
        let separator = separator.unwrap_or_else(|| Separator::guess(&text.bytes));
        let rows = first_rows(&stream, separator, options.header)?;
        let line = |row: usize| text.line(rows[row].start());
        let heading = Heading::find(&rows, options.header, &options.missing).map_err(
            |TwoHeaders(first, second)| {
                let (first, second) = (line(first), line(second));
                let problem = format!(
                    "there are two header rows; set {} to {first} or {second}, whichever \
                     names the columns, and the other is skipped. If this row is data, correct it, \
                     or declare its cells with {}",
                    option("header_row"),
                    option("missing")
                );
                origin.error(second, problem)
            },
        )?;

        let mut header = Header::new(origin.clone(), heading.column_names(&rows, separator));
        if header.names.is_empty() {
            return Err(header.error("no column has a name".into()));
        }
        if options.header.is_none() {
            for (index, row) in rows.iter().enumerate().take(heading.data + 1) {
                let line = line(index);
                header.passed_over.extend(row.texts().map(|text| (fold(&text), line)));
            }
        }
        let (data, width) = (&rows[heading.data..], header.names.len());
        let notations = sample::notations(data, width, separator, options.decimal);
        let above = heading.data.checked_sub(1).and_then(|row| text.next_line(rows[row].end()));
        stream.skip(above.unwrap_or(0));
        let dialect = Dialect { header: Arc::new(header), separator, notations, is_sheet };
        Ok(Self { stream, dialect: Arc::new(dialect), has_started: false, is_eager: options.live })
    }

    /// The rows of `text` before the first malformed one, which waits for the next read.
    fn sound_rows(&mut self, mut text: Text) -> Result<Grid> {
        loop {
            match Grid::new(Arc::clone(&self.dialect), text.clone()) {
                Err(Error::Row { place: Place::Line(line) | Place::Row(line), .. })
                    if self.stream.take_back(&mut text, line, self.dialect.separator) => {}
                grid => return grid,
            }
        }
    }
}

/// At least one. A bad quote below it is left for the block that holds it to report.
fn first_rows(
    stream: &Stream,
    separator: Separator,
    declared: Option<HeaderRow>,
) -> Result<Vec<Row<'_>>> {
    let (text, origin) = (&stream.ahead, &stream.origin);
    let mut rows = Rows::new(&text.bytes, separator);
    let first = rows.next().transpose().map_err(|bad| text.quote_error(origin, bad))?;
    let first_line = first.as_ref().map(|row| text.line(row.start()));
    let rows: Vec<_> = first.into_iter().chain(rows.flatten()).collect();
    match (rows.last(), declared) {
        (_, Some(HeaderRow::Line(line))) if first_line != Some(line) => {
            Err(origin.error(line, format!("{} points here, at no names", option("header_row"))))
        }
        (Some(row), _) if row.width() > MOST_COLUMNS => {
            let problem = format!("a table may have at most {MOST_COLUMNS} columns");
            Err(origin.error(text.line(row.start()), problem))
        }
        (Some(_), _) => Ok(rows),
        (None, _) if stream.is_drained() => Err(Error::file(&origin.path, "the file is empty")),
        (None, _) => Err(Error::file(&origin.path, "the file starts with 64 KiB of empty rows")),
    }
}

impl Reader for TextReader {
    fn header(&self) -> Arc<Header> {
        Arc::clone(&self.dialect.header)
    }

    fn read(&mut self) -> Result<Option<Undecoded>> {
        // Blocks stay in cache, yet hold enough rows to be worth a digest update.
        const BYTES_PER_COLUMN: usize = 8 << 10;
        let bytes = (self.dialect.notations.len() * BYTES_PER_COLUMN).clamp(256 << 10, 4 << 20);
        let Some(text) = self.stream.read(bytes, self.dialect.separator)? else { return Ok(None) };
        let dialect = Arc::clone(&self.dialect);
        let decode: Box<dyn FnOnce() -> Result<Grid> + Send> = if self.is_eager {
            let grid = self.sound_rows(text);
            Box::new(|| grid)
        } else {
            Box::new(|| Grid::new(dialect, text))
        };
        let is_last = self.is_finished();
        let is_first = !std::mem::replace(&mut self.has_started, true);
        Ok(Some(Box::new(move || {
            let grid = decode()?;
            // A short last block cannot show that a label is rare.
            if is_last && (is_first || grid.rows() >= 1_000) {
                grid.check_for_totals()?;
            }
            Ok(Box::new(grid))
        })))
    }

    fn is_finished(&self) -> bool {
        self.stream.is_finished()
    }
}
