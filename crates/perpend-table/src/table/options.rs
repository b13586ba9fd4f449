//! What a user can say about a table, where the file itself leaves room for doubt.

use std::ops::Range;
use std::path::Path;

use crate::cell::{Mark, Missing};
use crate::csv::Separator;
use crate::error::{abridge, option};
use crate::{Error, Result};

/// How to read a table. Whatever is not set is worked out from each file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub(crate) missing: Missing,
    pub(crate) separator: Option<Separator>,
    pub(crate) decimal: Option<Mark>,
    pub(crate) header: Option<HeaderRow>,
    pub(crate) sheet: Option<String>,
    pub(crate) live: bool,
    pub(crate) is_piece: bool,
    pub(crate) row_groups: Option<Range<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeaderRow {
    Absent,
    Line(usize),
}

impl ReadOptions {
    /// Adds a spelling of a missing value. A number matches however it is written.
    pub fn missing(mut self, spelling: &str) -> Self {
        self.missing.declare(spelling);
        self
    }

    /// Only these row groups of a Parquet file, so that machines can share it.
    pub fn row_groups(self, groups: Range<usize>) -> Self {
        Self { row_groups: Some(groups), ..self }
    }

    /// What stands between cells: one character, `tab`, or `space` for any run of blanks.
    pub fn separator(self, text: &str) -> Result<Self> {
        let wanted = "one punctuation mark, \"tab\" or \"space\"";
        let separator = Separator::named(text).ok_or_else(|| refusal("separator", text, wanted))?;
        Ok(Self { separator: Some(separator), ..self })
    }

    /// The decimal mark, `.` or `,`. The other may then separate thousands.
    pub fn decimal(self, text: &str) -> Result<Self> {
        let mark = match text {
            "." => Mark::Point,
            "," => Mark::Comma,
            _ => return Err(refusal("decimal", text, "\".\" or \",\"")),
        };
        Ok(Self { decimal: Some(mark), ..self })
    }

    /// The line that names the columns, counted from 1.
    pub fn header_row(self, line: usize) -> Result<Self> {
        if line == 0 {
            return Err(refusal("header_row", "0", "the number of a line, counted from 1"));
        }
        self.header(HeaderRow::Line(line))
    }

    /// No line names the columns, so they are `V1`, `V2` and so on.
    pub fn no_header(self) -> Result<Self> {
        self.header(HeaderRow::Absent)
    }

    fn header(self, header: HeaderRow) -> Result<Self> {
        if self.header.is_some_and(|earlier| earlier != header) {
            let (line, none) = (option("header_row"), option("no_header"));
            return Err(Error::Reading(format!("{line} and {none} contradict each other")));
        }
        Ok(Self { header: Some(header), ..self })
    }

    /// The sheet of a workbook, by name or else by number, counted from 1.
    pub fn sheet(self, name: &str) -> Self {
        Self { sheet: Some(name.to_owned()), ..self }
    }

    /// Text from a pipe is UTF-8, and its rows are handed on as soon as they arrive. In any text,
    /// the rows before a malformed one come before its error.
    pub fn live(self) -> Self {
        Self { live: true, ..self }
    }

    /// Refuses the options that `format` has no use for, which are all but those it `takes`.
    pub(crate) fn check(&self, path: &Path, format: &str, takes: &[&str]) -> Result<()> {
        let options = [
            ("separator", self.separator.is_some()),
            ("header_row", matches!(self.header, Some(HeaderRow::Line(_)))),
            ("no_header", self.header == Some(HeaderRow::Absent)),
            ("sheet", self.sheet.is_some()),
        ];
        match options.into_iter().find(|(name, is_set)| *is_set && !takes.contains(name)) {
            Some((name, _)) => {
                Err(Error::file(path, format!("{} does not apply to {format}", option(name))))
            }
            None => Ok(()),
        }
    }
}

fn refusal(name: &str, value: &str, wanted: &str) -> Error {
    Error::Reading(format!("{} is \"{}\"; it must be {wanted}", option(name), abridge(value)))
}
