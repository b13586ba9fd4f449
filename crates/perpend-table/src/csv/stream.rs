//! Bytes in, runs of whole rows of UTF-8 out.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter};

use super::scan::{self, BadQuote};
use crate::{Error, Result};

const SAMPLE_BYTES: usize = 64 << 10;
const SMALLEST_BLOCK: usize = 256 << 10;
const LARGEST_BLOCK: usize = 4 << 20;
const LONGEST_ROW: usize = 64 << 20;

/// Whole rows, the last with its line end.
#[derive(Default)]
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

    pub fn error(&self, path: &Path, at: usize, problem: impl Into<String>) -> Error {
        Error::Line { path: path.to_owned(), line: self.line(at), problem: problem.into() }
    }

    pub fn quote_error(&self, path: &Path, bad: BadQuote) -> Error {
        match bad {
            BadQuote::Unclosed(at) => self.error(path, at, "a quote opens and is never closed"),
            BadQuote::TextAfter(at) => {
                let problem = "a quoted cell goes on after its closing quote; \
                               a quote inside it must be doubled (\"\")";
                self.error(path, at, problem)
            }
        }
    }
}

pub struct Stream {
    pub path: PathBuf,
    pub separator: u8,
    /// `None` once it has ended.
    source: Option<Box<dyn Read + Send>>,
    /// Read from the source, and not yet given out.
    ahead: Text,
    block_bytes: usize,
}

impl Stream {
    pub fn new(path: &Path, bytes: impl Read + Send + 'static) -> Result<Self> {
        let mut stream = Self {
            path: path.to_owned(),
            separator: b',',
            source: Some(Box::new(decode(bytes).map_err(Error::io(path))?)),
            ahead: Text { bytes: Vec::new(), first_line: 1 },
            block_bytes: SAMPLE_BYTES,
        };
        let mut sample = Vec::new();
        stream.fill(&mut sample, 0, SAMPLE_BYTES)?;
        if memchr(0, &sample).is_some() {
            let problem = "this is not plain text (a workbook, a compressed file, or UTF-16 \
                           without a byte-order mark?); save it as CSV in UTF-8";
            return Err(Error::File { path: stream.path, problem: problem.into() });
        }
        stream.separator = scan::guess_separator(&sample);
        stream.ahead.bytes = sample;
        Ok(stream)
    }

    /// Sizes blocks to stay in cache, yet hold enough rows to be worth a digest update.
    pub fn suit_width(&mut self, columns: usize) {
        const BYTES_PER_COLUMN: usize = 8 << 10;
        self.block_bytes = (columns * BYTES_PER_COLUMN).clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
    }

    /// Whether at most one block is left.
    pub fn is_drained(&self) -> bool {
        self.source.is_none()
    }

    pub fn is_finished(&self) -> bool {
        self.is_drained() && self.ahead.bytes.is_empty()
    }

    /// Replaces `text` with the next rows, and tells whether there were any.
    pub fn read(&mut self, text: &mut Text) -> Result<bool> {
        let mut kept = self.ahead.bytes.len();
        text.first_line = self.ahead.first_line;
        text.bytes.resize(text.bytes.len().max(kept), 0);
        text.bytes[..kept].copy_from_slice(&self.ahead.bytes);
        let mut wanted = self.block_bytes.max(kept);
        let end = loop {
            self.fill(&mut text.bytes, kept, wanted)?;
            if self.is_drained() {
                break text.bytes.len();
            }
            if let Some(end) = scan::whole_rows(&text.bytes, self.separator) {
                break end;
            }
            if wanted >= LONGEST_ROW {
                let problem = "the row is longer than the limit of 64 MiB; is a quote left open?";
                return Err(text.error(&self.path, 0, problem));
            }
            (kept, wanted) = (wanted, (2 * wanted).min(LONGEST_ROW));
        };
        self.ahead.bytes.clear();
        self.ahead.bytes.extend(text.bytes.drain(end..));
        self.ahead.first_line = text.line(end);
        if text.bytes.last().is_some_and(|last| !b"\r\n".contains(last)) {
            text.bytes.push(b'\n');
        }
        Ok(end > 0)
    }

    /// Undoes the last [`read`](Self::read), except for the bytes before `from`.
    pub fn put_back(&mut self, text: &Text, from: usize) {
        let bytes = [&text.bytes[from..], &self.ahead.bytes].concat();
        self.ahead = Text { bytes, first_line: text.line(from) };
    }

    /// Reads on after the first `filled` of `bytes` until there are `wanted`, or the source ends.
    fn fill(&mut self, bytes: &mut Vec<u8>, mut filled: usize, wanted: usize) -> Result<()> {
        while let Some(source) = self.source.as_mut().filter(|_| filled < wanted) {
            bytes.resize(wanted, 0);
            match source.read(&mut bytes[filled..]) {
                Ok(0) => self.source = None,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::io(&self.path)(error)),
            }
        }
        bytes.truncate(filled);
        Ok(())
    }
}

/// `bytes` as UTF-8, by their byte-order mark or else the detector's guess.
fn decode(mut bytes: impl Read + Send) -> io::Result<impl Read + Send> {
    let mut sample = Vec::new();
    bytes.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample)?;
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
