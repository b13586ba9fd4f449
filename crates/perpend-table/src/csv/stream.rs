//! Bytes in, runs of whole rows of UTF-8 out.

use std::io::{self, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr_iter, memchr2, memchr2_iter};

use super::Separator;
use super::scan::BadQuote;
use crate::table::Origin;
use crate::{Error, Result};

const SAMPLE_BYTES: usize = 64 << 10;
const LONGEST_ROW: usize = 64 << 20;

/// Part of a file, from the start of a line.
#[derive(Clone)]
pub struct Text {
    pub bytes: Vec<u8>,
    first_line: usize,
}

impl Text {
    /// The line of the file that holds the byte `at`.
    pub fn line(&self, at: usize) -> usize {
        let count = |line_end| memchr_iter(line_end, &self.bytes[..at]).count();
        let line_feeds = count(b'\n');
        self.first_line + if line_feeds > 0 { line_feeds } else { count(b'\r') }
    }

    /// Where the line after that of the byte `at` starts.
    pub fn next_line(&self, at: usize) -> Option<usize> {
        let end = at + memchr2(b'\n', b'\r', &self.bytes[at..])?;
        Some(end + if self.bytes[end..].starts_with(b"\r\n") { 2 } else { 1 })
    }

    pub fn quote_error(&self, origin: &Origin, bad: BadQuote) -> Error {
        match bad {
            BadQuote::Unclosed(at) => {
                origin.error(self.line(at), "a quote opens and is never closed")
            }
            BadQuote::TextAfter(at) => {
                let problem = "a quoted cell goes on after its closing quote; \
                               a quote inside it must be doubled (\"\")";
                origin.error(self.line(at), problem)
            }
        }
    }
}

pub struct Stream {
    pub origin: Origin,
    /// `None` once it has ended.
    source: Option<Box<dyn Read + Send>>,
    /// Read from the source, and not yet given out.
    pub ahead: Text,
    /// Whether to wait for no more than a whole row.
    pub is_live: bool,
}

impl Stream {
    /// `source` is UTF-8.
    pub fn new(origin: Origin, source: impl Read + Send + 'static) -> Self {
        let ahead = Text { bytes: Vec::new(), first_line: 1 };
        Self { origin, source: Some(Box::new(source)), ahead, is_live: false }
    }

    pub fn is_drained(&self) -> bool {
        self.source.is_none()
    }

    pub fn is_finished(&self) -> bool {
        self.is_drained() && self.ahead.bytes.is_empty()
    }

    /// Reads far enough ahead to judge the layout: 64 KiB, or more if that is only a few lines.
    pub fn look_ahead(&mut self) -> Result<()> {
        const LINE_ENDS: usize = 8;
        if self.is_live {
            return self
                .wait_for(|text| text.next_line(0).and_then(|at| text.next_line(at)))
                .map(drop);
        }
        let mut wanted = SAMPLE_BYTES;
        loop {
            self.fill(wanted)?;
            let line_ends = memchr2_iter(b'\n', b'\r', &self.ahead.bytes).take(LINE_ENDS).count();
            if self.is_drained()
                || line_ends == LINE_ENDS
                || (line_ends > 0 && wanted >= LONGEST_ROW)
            {
                return Ok(());
            }
            wanted = self.longer(wanted)?;
        }
    }

    /// Discards what is ahead, up to the start of a line at `at`.
    pub fn skip(&mut self, at: usize) {
        self.ahead.first_line = self.ahead.line(at);
        self.ahead.bytes.drain(..at);
    }

    /// Discards the lines before `line`, or all if there are no more.
    pub fn skip_to_line(&mut self, line: usize) -> Result<()> {
        while self.ahead.first_line < line && !self.is_finished() {
            let ends = std::iter::successors(Some(0), |&at| self.ahead.next_line(at));
            // The last line end may be half of a CRLF.
            let whole = ends.take_while(|&at| at < self.ahead.bytes.len() || self.is_drained());
            let (lines, at) =
                whole.take(line - self.ahead.first_line + 1).enumerate().last().unwrap_or_default();
            if lines == 0 {
                return self.longer(LONGEST_ROW).map(drop);
            }
            self.ahead.bytes.drain(..at);
            self.ahead.first_line += lines;
            self.look_ahead()?;
        }
        Ok(())
    }

    /// The whole rows in about the next `wanted` bytes.
    pub fn read(&mut self, mut wanted: usize, separator: Separator) -> Result<Option<Text>> {
        let end = loop {
            if self.is_live {
                break self.wait_for(|text| separator.whole_rows(&text.bytes))?;
            }
            self.fill(wanted)?;
            if self.is_drained() {
                break self.ahead.bytes.len();
            }
            match separator.whole_rows(&self.ahead.bytes) {
                Some(end) => break end,
                None => wanted = self.longer(wanted)?,
            }
        };
        let rest =
            Text { first_line: self.ahead.line(end), bytes: self.ahead.bytes.split_off(end) };
        Ok(Some(std::mem::replace(&mut self.ahead, rest)).filter(|_| end > 0))
    }

    /// Takes back the end of the `text` just read, from the row that reaches into `line`, unless
    /// that would leave no rows.
    pub fn take_back(&mut self, text: &mut Text, line: usize, separator: Separator) -> bool {
        let mut starts = std::iter::successors(Some(0), |&at| text.next_line(at));
        let start = starts.nth(line.saturating_sub(text.first_line)).unwrap_or(0);
        let end = separator.whole_rows(&text.bytes[..start]);
        let Some(end) = end.filter(|end| (1..text.bytes.len()).contains(end)) else { return false };
        self.ahead.first_line = text.line(end);
        self.ahead.bytes.splice(..0, text.bytes.drain(end..));
        true
    }

    /// Takes in what arrives until `end` finds one in it, or the source ends.
    fn wait_for(&mut self, end: impl Fn(&Text) -> Option<usize>) -> Result<usize> {
        while !self.is_drained() {
            if let Some(end) = end(&self.ahead) {
                return Ok(end);
            }
            self.fill(self.longer(self.ahead.bytes.len())?.max(2 * SAMPLE_BYTES))?;
        }
        Ok(self.ahead.bytes.len())
    }

    fn longer(&self, length: usize) -> Result<usize> {
        if length >= LONGEST_ROW {
            let problem = "the row is longer than the limit of 64 MiB; is a quote left open?";
            return Err(self.origin.error(self.ahead.first_line, problem));
        }
        Ok((2 * length).min(LONGEST_ROW))
    }

    /// Reads until `wanted` bytes are ahead, or the source ends. Then the last line gets an end.
    /// A live source is read once.
    fn fill(&mut self, mut wanted: usize) -> Result<()> {
        let bytes = &mut self.ahead.bytes;
        let mut filled = bytes.len();
        while let Some(source) = self.source.as_mut().filter(|_| filled < wanted) {
            bytes.resize(wanted, 0);
            match source.read(&mut bytes[filled..]) {
                Ok(0) => self.source = None,
                Ok(count) if self.is_live => (filled, wanted) = (filled + count, 0),
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::reading(&self.origin.path)(error)),
            }
        }
        bytes.truncate(filled);
        if self.source.is_none() && bytes.last().is_some_and(|last| !b"\r\n".contains(last)) {
            bytes.push(b'\n');
        }
        Ok(())
    }
}

/// `bytes` as UTF-8, by their byte-order mark or else the detector's guess.
pub fn decode(mut bytes: impl Read + Send, is_live: bool) -> io::Result<impl Read + Send> {
    let mut sample = Vec::new();
    bytes.by_ref().take(if is_live { 0 } else { SAMPLE_BYTES as u64 }).read_to_end(&mut sample)?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < SAMPLE_BYTES);
    let guess = detector.guess(None, Utf8Detection::Allow);
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(Some(guess).filter(|guess| guess.name() != "UTF-8"))
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(true)
        .build(Cursor::new(sample).chain(bytes)))
}
