//! Some consecutive rows of other cells.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::Cells;
use crate::cell::Notation;

pub struct Slice {
    pub whole: Arc<dyn Cells>,
    pub rows: Range<usize>,
}

impl Cells for Slice {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn plain_numbers(&self, column: usize, values: &mut Vec<f64>, others: &mut Vec<usize>) {
        let (mut all, mut unread) = (Vec::new(), Vec::new());
        self.whole.plain_numbers(column, &mut all, &mut unread);
        values.extend(&all[self.rows.clone()]);
        unread.retain(|row| self.rows.contains(row));
        others.extend(unread.iter().map(|row| row - self.rows.start));
    }

    fn spelling(&self, row: usize, column: usize) -> &[u8] {
        self.whole.spelling(self.rows.start + row, column)
    }

    fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        self.whole.text(self.rows.start + row, column)
    }

    fn notation(&self, column: usize) -> Notation {
        self.whole.notation(column)
    }

    fn is_blank(&self, row: usize) -> bool {
        self.whole.is_blank(self.rows.start + row)
    }

    fn line(&self, row: usize, column: usize) -> usize {
        self.whole.line(self.rows.start + row, column)
    }
}
