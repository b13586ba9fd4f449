//! The syntax of delimited text: where cells and rows end.
//!
//! A quote opens a quoted cell only at the start of a cell, so the one in `5" pipe` is a letter.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memrchr_iter, memrchr2};
use wide::u8x16;

pub const QUOTE: u8 = b'"';

/// One cell, without its quotes.
pub struct Cell {
    pub span: Range<usize>,
    pub ends_row: bool,
}

/// A quoted cell that breaks the rules, and where it opens.
pub enum BadQuote {
    Unclosed(usize),
    TextAfter(usize),
}

/// The cells of text that starts a cell. A last cell that nothing ends is left out.
pub struct Scanner<'a> {
    text: &'a [u8],
    separator: u8,
    marks: Marks<'a>,
    /// Where the next cell starts.
    pub start: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], separator: u8) -> Self {
        let marks = Marks { text, separator, scanned: 0, pending: 0 };
        Self { text, separator, marks, start: 0 }
    }

    /// The cell that opens at `open`, and the position of the separator or line end after it.
    #[inline(always)]
    fn quoted(&mut self, open: usize) -> Result<(Range<usize>, usize), BadQuote> {
        let text = self.text;
        loop {
            let close = self.marks.find(|&at| text[at] == QUOTE);
            let (Some(close), Some(next)) = (close, self.marks.next()) else {
                return Err(BadQuote::Unclosed(open));
            };
            match text[next] {
                QUOTE if next == close + 1 => {}
                mark if mark != QUOTE && is_blank(&text[close + 1..next]) => {
                    return Ok((open + 1..close, next));
                }
                _ => return Err(BadQuote::TextAfter(open)),
            }
        }
    }
}

impl Iterator for Scanner<'_> {
    type Item = Result<Cell, BadQuote>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (span, end) = loop {
            let at = self.marks.next()?;
            if self.text[at] != QUOTE {
                break (self.start..at, at);
            }
            if is_blank(&self.text[self.start..at]) {
                match self.quoted(at) {
                    Ok(cell) => break cell,
                    Err(bad) => return Some(Err(bad)),
                }
            }
        };
        self.start = end + 1;
        let ends_row = self.text[end] != self.separator;
        if ends_row && self.text[end..].starts_with(b"\r\n") {
            self.marks.next();
            self.start += 1;
        }
        Some(Ok(Cell { span, ends_row }))
    }
}

/// The positions of separators, line ends and quotes, found 64 bytes at a time.
struct Marks<'a> {
    text: &'a [u8],
    separator: u8,
    scanned: usize,
    /// One bit for each mark not yet given out among the last 64 bytes scanned.
    pending: u64,
}

impl Iterator for Marks<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.pending == 0 {
            let rest = self.text.get(self.scanned..)?;
            self.pending = match rest.first_chunk() {
                Some(bytes) => mark_bits(bytes, self.separator),
                None => mark_bits(&padded(rest), self.separator),
            };
            self.scanned += 64;
        }
        let at = self.scanned - 64 + self.pending.trailing_zeros() as usize;
        self.pending &= self.pending - 1;
        Some(at)
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 64] {
    std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
}

#[inline(always)]
fn mark_bits(bytes: &[u8; 64], separator: u8) -> u64 {
    bytes.as_chunks::<16>().0.iter().rev().fold(0, |bits, &lanes| {
        let is = |mark| u8x16::from_array(lanes).simd_eq(u8x16::splat(mark));
        let marks = is(separator) | is(b'\n') | is(b'\r') | is(QUOTE);
        bits << 16 | u64::from(marks.to_bitmask())
    })
}

#[inline(always)]
pub fn is_blank(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_whitespace)
}

/// The text of the cell at `span`, without doubled quotes.
pub fn unquote(text: &[u8], span: Range<usize>) -> Cow<'_, str> {
    match String::from_utf8_lossy(&text[span.clone()]) {
        cell if is_quoted(text, &span) && cell.contains('"') => cell.replace("\"\"", "\"").into(),
        cell => cell,
    }
}

pub fn is_quoted(text: &[u8], span: &Range<usize>) -> bool {
    text[..span.start].ends_with(&[QUOTE])
}

/// The whole lines at the start of `text`, if there is one.
pub fn whole_lines(text: &[u8]) -> Option<&[u8]> {
    // A final CR may be half of a CRLF.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    Some(&text[..=memrchr2(b'\n', b'\r', text)?])
}

/// The length of the whole rows at the start of `text`, if there is one.
pub fn whole_rows(text: &[u8], separator: u8) -> Option<usize> {
    let text = whole_lines(text)?;
    if memchr(QUOTE, text).is_none() {
        return Some(text.len());
    }
    let last_row_end = |from: usize| {
        let (mut cells, mut end) = (Scanner::new(&text[from..], separator), None);
        loop {
            match cells.next() {
                Some(Ok(cell)) if cell.ends_row => end = Some(from + cells.start),
                Some(Ok(_)) => {}
                // Hand the fault on, to be reported with its line.
                Some(Err(BadQuote::TextAfter(_))) => return Some(text.len()),
                Some(Err(BadQuote::Unclosed(_))) | None => return end,
            }
        }
    };
    // A quote between a letter and the end of a cell either closes that cell or is itself a letter.
    // Either way no quote is open after it, so the text before it need not be scanned.
    let ends_cell = |byte: u8| byte == separator || byte == b'\n' || byte == b'\r';
    let is_letter = |byte: u8| byte != QUOTE && byte != separator && !byte.is_ascii_whitespace();
    let closes = |&at: &usize| at > 0 && is_letter(text[at - 1]) && ends_cell(text[at + 1]);
    let anchor = memrchr_iter(QUOTE, text).find(closes);
    anchor.and_then(|at| last_row_end(at + 1)).or_else(|| last_row_end(0))
}
