//! The names of a table's columns.

use std::path::PathBuf;

use super::scan::Scanner;
use super::stream::{Stream, Text};
use super::value;
use crate::error::{abridge, suggest};
use crate::{Error, IndexMap, Result};

const MOST_COLUMNS: usize = 1_000_000;

pub struct Header {
    pub path: PathBuf,
    pub separator: u8,
    /// Up to the last column that has a name. Those without one are empty.
    pub names: Vec<String>,
    line: usize,
    /// `None` for a name that several columns share.
    positions: IndexMap<String, Option<usize>>,
}

impl Header {
    /// Takes the first row that is not empty.
    pub(super) fn read(stream: &mut Stream) -> Result<Self> {
        let (path, separator) = (stream.path.clone(), stream.separator);
        let (mut text, mut names) = (Text::default(), Vec::new());
        while stream.read(&mut text)? {
            let mut cells = Scanner::new(&text.bytes, separator);
            while let Some(cell) = cells.next() {
                let cell = cell.map_err(|bad| text.quote_error(&path, bad))?;
                if names.len() == MOST_COLUMNS {
                    let problem = format!("a table may have at most {MOST_COLUMNS} columns");
                    return Err(text.error(&path, cell.span.start, problem));
                }
                names.push(value::text(&text.bytes, cell.span.clone()).into_owned());
                if cell.ends_row {
                    while names.pop_if(|name| name.is_empty()).is_some() {}
                    if !names.is_empty() {
                        stream.put_back(&text, cells.start);
                        let (line, positions) = (text.line(cell.span.end), positions(&names));
                        return Ok(Self { path, separator, names, line, positions });
                    }
                }
            }
        }
        Err(Error::File { path, problem: "the file is empty".into() })
    }

    /// The distinct names, in order.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        self.positions.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The position of the one column called `name`.
    pub fn find(&self, name: &str) -> Result<usize> {
        let problem = match self.positions.get(name) {
            Some(&Some(position)) => return Ok(position),
            Some(None) => format!("several columns are named `{}`; rename one", abridge(name)),
            None => format!("no column is named `{}`{}", abridge(name), self.advice(name)),
        };
        Err(Error::Line { path: self.path.clone(), line: self.line, problem })
    }

    pub fn error(&self, problem: String) -> Error {
        Error::File { path: self.path.clone(), problem }
    }

    /// The likeliest reason why `name` is absent.
    fn advice(&self, name: &str) -> String {
        let numbers = self.named().filter(|name| value::is_numeric(name)).count();
        let nearest = suggest(name, self.named());
        if 2 * numbers > self.positions.len() {
            nearest + ". This line holds numbers: the file needs a header row of column names"
        } else if self.positions.len() == 1 {
            nearest
                + ". This line has a single name: remove any title rows above the header, \
                   and separate cells by commas, semicolons, tabs or bars"
        } else {
            nearest
        }
    }
}

fn positions(names: &[String]) -> IndexMap<String, Option<usize>> {
    let mut positions = IndexMap::default();
    for (position, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        positions.entry(name.clone()).and_modify(|found| *found = None).or_insert(Some(position));
    }
    positions
}
