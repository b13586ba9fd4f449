//! The columns that a model uses, as numbers, in the complete rows of one block.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::Dictionary;
use super::column::Column;
use crate::design::{Design, Variable};
use crate::error::{abridge, suggest};
use crate::expr::Expr;
use crate::table::{Block, Header};
use crate::{Error, IndexMap, Result};

/// The rows left out for a missing value. A row that lacks two values counts in both columns.
#[derive(Clone, Default)]
pub struct Dropped {
    pub rows: usize,
    /// By position in the header.
    pub by_column: BTreeMap<usize, usize>,
}

impl Dropped {
    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        for (&position, count) in &other.by_column {
            *self.by_column.entry(position).or_default() += count;
        }
    }

    /// The count of each column, by name.
    pub fn named(&self, header: &Header) -> Vec<(String, usize)> {
        self.by_column.iter().map(|(&at, &count)| (header.names[at].clone(), count)).collect()
    }
}

#[derive(Clone)]
pub struct Frame {
    numbers: IndexMap<String, Column>,
    categories: IndexMap<String, (Column, Dictionary)>,
    weights: Option<String>,
    /// The rows of the block that are complete and of positive weight.
    kept: Vec<usize>,
    /// Over every block read so far.
    pub dropped: Dropped,
}

impl Frame {
    /// A frame of what the predictors need.
    pub fn new(
        header: &Header,
        design: &Design,
        dictionaries: IndexMap<String, Dictionary>,
    ) -> Result<Self> {
        let mut frame = Self {
            numbers: IndexMap::default(),
            categories: IndexMap::default(),
            weights: None,
            kept: Vec::new(),
            dropped: Dropped::default(),
        };
        for (name, dictionary) in dictionaries {
            let column = Column::new(header.find(&name)?);
            frame.categories.insert(name, (column, dictionary));
        }
        let numbers = design.variables().filter(|variable| variable.category().is_none());
        frame.add_numbers(header, numbers.flat_map(Variable::columns))?;
        Ok(frame)
    }

    /// Also reads the response and the weights.
    pub fn with_response(
        mut self,
        header: &Header,
        response: &Expr,
        weights: Option<&str>,
    ) -> Result<Self> {
        self.add_numbers(header, response.columns().into_iter().chain(weights))?;
        self.weights = weights.map(str::to_owned);
        Ok(self)
    }

    fn add_numbers<'a>(
        &mut self,
        header: &Header,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        for name in names {
            self.numbers.insert(name.to_owned(), Column::new(header.find(name)?));
        }
        Ok(())
    }

    pub fn dictionary(&self, category: &str) -> &Dictionary {
        &self.categories[category].1
    }

    /// Reads `block`, and gives its kept rows in batches that suit a matrix of `width` columns.
    pub fn read<'a>(
        &'a mut self,
        block: &'a Block,
        width: usize,
    ) -> Result<impl Iterator<Item = Batch<'a>>> {
        self.load(block)?;
        self.batches(block, width)
    }

    /// The second half of [`read`](Self::read), for the block that was loaded last.
    pub fn batches<'a>(
        &'a self,
        block: &'a Block,
        width: usize,
    ) -> Result<impl Iterator<Item = Batch<'a>>> {
        const MOST_ROWS: usize = 2048;
        const MOST_VALUES: usize = 1 << 21;
        self.check_levels(block, 0..self.kept.len())?;
        let (frame, rows) = (self, self.kept.len());
        let batches = rows.div_ceil((MOST_VALUES / width.max(1)).clamp(16, MOST_ROWS));
        let edge = move |batch: usize| batch * rows / batches;
        Ok((0..batches).map(move |batch| Batch {
            frame,
            block,
            range: edge(batch)..edge(batch + 1),
        }))
    }

    /// One row of that block, if it is kept and its levels are known.
    pub fn row<'a>(&'a self, block: &'a Block, row: usize) -> Option<Batch<'a>> {
        let index = self.kept.binary_search(&row).ok()?;
        self.check_levels(block, index..index + 1).ok()?;
        Some(Batch { frame: self, block, range: index..index + 1 })
    }

    /// Reads the columns of `block`, and picks the rows to keep.
    pub fn load(&mut self, block: &Block) -> Result<()> {
        for column in self.numbers.values_mut() {
            column.read_numbers(block)?;
        }
        for (column, dictionary) in self.categories.values_mut() {
            column.read_levels(block, dictionary)?;
        }
        let (mut keep, dropped) = self.complete_rows(block, block.rows());
        self.dropped.add(&dropped);
        if let Some(weights) = self.weights.as_ref().map(|name| &self.numbers[name]) {
            for (row, &weight) in weights.values.iter().enumerate() {
                if weight < 0.0 {
                    let problem = format!("the weight is {weight}; weights cannot be negative");
                    return Err(block.cell_error(row, weights.position, problem));
                }
                keep[row] &= weight > 0.0;
            }
        }
        self.kept.clear();
        self.kept.extend((0..block.rows()).filter(|&row| keep[row]));
        if self.kept.len() < block.rows() {
            let categories = self.categories.values_mut().map(|(column, _)| column);
            self.numbers.values_mut().chain(categories).for_each(|column| column.keep(&self.kept));
        }
        Ok(())
    }

    /// Marks which of the first `rows` miss no value, and counts the others unless wholly empty.
    pub fn complete_rows(&self, block: &Block, rows: usize) -> (Vec<bool>, Dropped) {
        let (mut complete, mut dropped) = (vec![true; rows], Dropped::default());
        let categories = self.categories.values().map(|(column, _)| column);
        for column in self.numbers.values().chain(categories) {
            let mut count = 0;
            for &row in column.missing.iter().filter(|&&row| row < rows) {
                let counts = usize::from(!block.is_blank(row));
                count += counts;
                if std::mem::replace(&mut complete[row], false) {
                    dropped.rows += counts;
                }
            }
            if count > 0 {
                dropped.by_column.insert(column.position, count);
            }
        }
        (complete, dropped)
    }

    /// Refuses a kept row whose level a closed dictionary lacks.
    fn check_levels(&self, block: &Block, among: Range<usize>) -> Result<()> {
        for (column, dictionary) in self.categories.values() {
            let levels = dictionary.levels();
            let codes = &column.values[among.clone()];
            if let Some(index) = codes.iter().position(|&code| code == levels.len() as f64) {
                let row = self.kept[among.start + index];
                let text = block.text(row, column.position);
                let nearest = suggest(&text, levels.iter().map(String::as_str));
                let problem =
                    format!("the model never saw the level \"{}\"{nearest}", abridge(&text));
                return Err(block.cell_error(row, column.position, problem));
            }
        }
        Ok(())
    }
}

/// Some consecutive kept rows of a frame.
pub struct Batch<'a> {
    frame: &'a Frame,
    block: &'a Block,
    range: Range<usize>,
}

impl<'a> Batch<'a> {
    /// Which rows of the block these are.
    pub fn rows(&self) -> &'a [usize] {
        &self.frame.kept[self.range.clone()]
    }

    pub fn weights(&self) -> Option<&'a [f64]> {
        self.frame.weights.as_ref().map(|name| self.numbers(name))
    }

    pub fn codes(&self, category: &str) -> &'a [f64] {
        &self.frame.categories[category].0.values[self.range.clone()]
    }

    fn numbers(&self, name: &str) -> &'a [f64] {
        &self.frame.numbers[name].values[self.range.clone()]
    }

    /// The values of `expr`, all finite.
    pub fn evaluate(&self, expr: &Expr) -> Result<Cow<'a, [f64]>> {
        let values = expr.evaluate(self.range.len(), &|name| self.numbers(name));
        if let Cow::Owned(computed) = &values
            && let Some(index) = computed.iter().position(|value| !value.is_finite())
        {
            return Err(self.undefined(expr, index));
        }
        Ok(values)
    }

    fn undefined(&self, expr: &Expr, index: usize) -> Error {
        let (row, mut columns) = (self.rows()[index], expr.columns());
        columns.dedup();
        let position = |name: &str| self.frame.numbers[name].position;
        let cell = |name: &&str| format!("{name} is {}", self.block.text(row, position(name)));
        let cells: Vec<_> = columns.iter().map(cell).collect();
        let problem = format!("{} is not a finite number", abridge(&expr.name()));
        match columns.first() {
            Some(first) => {
                let problem = format!("{problem} where {}", cells.join(" and "));
                self.block.cell_error(row, position(first), problem)
            }
            None => self.block.row_error(row, problem),
        }
    }

    pub fn overflow(&self, index: usize) -> Error {
        self.block.row_error(self.rows()[index], "an interaction overflows; rescale it".into())
    }
}
