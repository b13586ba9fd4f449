//! What a format must offer. Delimited text and Arrow arrays are the two kinds of cells.

use std::borrow::Cow;
use std::sync::Arc;

use super::Header;
use crate::cell::Notation;
use crate::{Result, SavedDigest};

/// Rows that have left their reader, and the work of decoding them, which any thread can do.
pub type Undecoded = Box<dyn FnOnce() -> Result<Box<dyn Cells>> + Send>;

/// One file or stream, cut into blocks at places that depend on nothing but its contents.
pub trait Reader: Send {
    fn header(&self) -> Arc<Header>;

    /// Promises, before the first read, that no other columns will be asked for.
    fn select(&mut self, _columns: &[usize]) {}

    /// The next rows. Other threads wait meanwhile, so this does as little as it can.
    fn read(&mut self) -> Result<Option<Undecoded>>;

    /// Whether it is known that no rows are left.
    fn is_finished(&self) -> bool;

    /// What it holds in place of rows, if it is a digest.
    fn digest(&mut self) -> Option<&mut SavedDigest> {
        None
    }
}

/// A rectangle of cells. Columns count as in the header of their own reader.
pub trait Cells: Send + Sync {
    fn rows(&self) -> usize;

    /// Appends a value for each row. Unless the cell is plainly a finite number, the value is a
    /// placeholder and the row is appended to `others`.
    fn plain_numbers(&self, column: usize, values: &mut Vec<f64>, others: &mut Vec<usize>);

    /// Bytes that two cells of a column share only if they have the same text.
    fn spelling(&self, row: usize, column: usize) -> &[u8];

    /// Empty for a cell that holds nothing.
    fn text(&self, row: usize, column: usize) -> Cow<'_, str>;

    fn notation(&self, column: usize) -> Notation;

    /// Whether the row is only a gap between others.
    fn is_blank(&self, row: usize) -> bool;

    /// The line or row that holds the cell, counted from 1 in the whole file.
    fn line(&self, row: usize, column: usize) -> usize;
}
