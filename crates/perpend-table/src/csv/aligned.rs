//! The syntax of text whose cells stand between runs of spaces and tabs.
//!
//! Quotes keep the spaces in a cell, and cannot reach past the end of the line.

use super::scan::{BadQuote, Cell, QUOTE};

/// The cells of whole lines. An empty line is one empty cell.
pub struct Words<'a> {
    text: &'a [u8],
    next: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, next: 0 }
    }

    fn seek(&self, from: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
        Some(from + self.text.get(from..)?.iter().position(|&byte| wanted(byte))?)
    }

    fn closing_quote(&self, open: usize) -> Result<usize, BadQuote> {
        let mut from = open + 1;
        loop {
            let close = self.seek(from, |byte| byte == QUOTE || ends_line(byte));
            let close = close.filter(|&at| self.text[at] == QUOTE);
            let close = close.ok_or(BadQuote::Unclosed(open))?;
            match self.text.get(close + 1) {
                Some(&QUOTE) => from = close + 2,
                Some(&next) if !is_space(next) && !ends_line(next) => {
                    return Err(BadQuote::TextAfter(open));
                }
                _ => return Ok(close),
            }
        }
    }
}

impl Iterator for Words<'_> {
    type Item = Result<Cell, BadQuote>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.seek(self.next, |byte| !is_space(byte))?;
        let (span, end) = if self.text[start] == QUOTE {
            match self.closing_quote(start) {
                Ok(close) => (start + 1..close, close + 1),
                Err(bad) => return Some(Err(bad)),
            }
        } else {
            let end = self.seek(start, |byte| is_space(byte) || ends_line(byte))?;
            (start..end, end)
        };
        self.next = self.seek(end, |byte| !is_space(byte))?;
        let ends_row = ends_line(self.text[self.next]);
        if ends_row {
            self.next += if self.text[self.next..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        Some(Ok(Cell { span, ends_row }))
    }
}

fn is_space(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

fn ends_line(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}
