//! A text file as lines of words, with messages that say where.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use perpend::Threads;

use crate::error::abridge;
use crate::{Error, Place, Result, cell};

const LONGEST_LINE: usize = 64 << 20;

pub struct Lines<'a> {
    pub name: &'a Path,
    text: BufReader<Box<dyn Read + 'a>>,
    threads: Threads<'a>,
    line: Vec<u8>,
    number: usize,
    /// The byte that ended the last line.
    end: Option<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(name: &'a Path, bytes: impl Read + 'a, threads: Threads<'a>) -> Self {
        let text = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes);
        let text = BufReader::with_capacity(1 << 16, Box::new(text) as Box<dyn Read>);
        Self { name, text, threads, line: Vec::new(), number: 0, end: None }
    }

    /// Moves to the next line that has a word before any `comment` mark, if there is one.
    pub fn advance(&mut self, comment: u8) -> Result<bool> {
        while self.read_line()? {
            self.line.truncate(memchr::memchr(comment, &self.line).unwrap_or(self.line.len()));
            if self.words().next().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
    }

    /// Fortran writes `1D+00`.
    pub fn number(&self, word: &[u8]) -> Result<f64> {
        let respell = |&byte: &u8| if byte.eq_ignore_ascii_case(&b'd') { b'e' } else { byte };
        (cell::number(word).or_else(|| cell::number(Vec::from_iter(word.iter().map(respell)))))
            .filter(|number| number.is_finite())
            .ok_or_else(|| self.refuse(word, "a finite number"))
    }

    pub fn count(&self, word: &[u8]) -> Result<usize> {
        let count = str::from_utf8(word).ok().and_then(|text| text.parse().ok());
        count.ok_or_else(|| self.refuse(word, "a whole number of at least 0"))
    }

    pub fn refuse(&self, word: &[u8], wanted: &str) -> Error {
        self.error(format!("\"{}\" is not {wanted}", abridge(&String::from_utf8_lossy(word))))
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        let (path, place) = (self.name.to_owned(), Place::Line(self.number));
        Error::Row { path, place, problem: problem.to_string() }
    }

    /// A line ends in LF, CR or both.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            let buffer = self.text.fill_buf().map_err(Error::reading(self.name))?;
            let Some(&first) = buffer.first() else { return Ok(!self.line.is_empty()) };
            let start = usize::from((self.end.take(), first) == (Some(b'\r'), b'\n'));
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|at| start + at);
            self.line.extend(&buffer[start..end.unwrap_or(buffer.len())]);
            self.end = end.map(|at| buffer[at]);
            let taken = end.map_or(buffer.len(), |at| at + 1);
            self.text.consume(taken);
            if self.line.len() > LONGEST_LINE {
                return Err(self.error("the line is longer than 64 MiB"));
            }
            if end.is_some() {
                return Ok(true);
            }
            self.threads.check()?;
        }
    }
}
