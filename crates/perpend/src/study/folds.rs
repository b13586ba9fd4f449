//! Which rows are held out. A row's lot depends only on its number and the seed, so a stream and
//! an array of the same rows are split alike.

use std::collections::HashMap;

use fastrand::Rng;

use crate::error::Rule;
use crate::{Error, Result};

/// How rows are dealt for cross-validation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folds {
    /// Each run of this many rows sends one, at random, to each fold.
    Shuffled(usize),
    /// The same with whole groups of rows.
    Grouped(usize),
    /// One more part than folds, in row order. Each is predicted from those before it.
    Ordered(usize),
}

impl Folds {
    /// The number of fits at each strength.
    pub fn count(self) -> usize {
        let (Self::Shuffled(count) | Self::Grouped(count) | Self::Ordered(count)) = self;
        count
    }

    /// The number of parts that the rows are dealt into.
    pub fn parts(self) -> usize {
        self.count() + usize::from(matches!(self, Self::Ordered(_)))
    }

    /// Refuses too few folds, and more parts than there are rows or groups.
    pub fn check(self, items: usize) -> Result<()> {
        let (count, name) =
            (self.count(), if let Self::Grouped(_) = self { "groups" } else { "rows" });
        if count < 2 {
            return Err(Error::setting("folds", count, "at least 2"));
        }
        if self.parts() > items {
            return Err(Error::Shape(format!(
                "folds is {count}, but there are only {items} {name}"
            )));
        }
        Ok(())
    }

    /// The part of one row, or of one group. Only `Ordered` needs the number of `items`.
    pub fn part(self, item: usize, items: usize, seed: u64) -> usize {
        let parts = self.parts();
        if let Self::Ordered(_) = self {
            return (items - 1 - item)
                .checked_div(items / parts)
                .map_or(0, |back| (parts - 1).saturating_sub(back));
        }
        // Follows one card through a shuffle.
        let mut rng = lot(item / parts, seed);
        (1..parts).fold(item % parts, |place, last| match rng.usize(..=last) {
            other if place == last => other,
            other if place == other => last,
            _ => place,
        })
    }

    /// The part of each of some `rows` among `all`. Groups are numbered as they first appear.
    pub(super) fn deal(
        self,
        all: usize,
        rows: &[usize],
        groups: Option<&[u64]>,
        seed: u64,
    ) -> Result<Vec<usize>> {
        if groups.map(<[u64]>::len) != matches!(self, Self::Grouped(_)).then_some(all) {
            return Err(Error::Shape(
                "grouped folds, and only they, need one group for each row".into(),
            ));
        }
        let mut numbers = HashMap::new();
        let item = |(k, &row): (usize, &usize)| match groups {
            Some(groups) => {
                let next = numbers.len();
                *numbers.entry(groups[row]).or_insert(next)
            }
            None => k,
        };
        let items = Vec::from_iter(rows.iter().enumerate().map(item));
        let count = if groups.is_some() { numbers.len() } else { rows.len() };
        self.check(count)?;
        Ok(items.into_iter().map(|item| self.part(item, count, seed)).collect())
    }

    /// The parts that one fold is fitted to, and the part that it predicts.
    pub(super) fn split(self, fold: usize) -> (impl Fn(usize) -> bool, usize) {
        let is_ordered = matches!(self, Self::Ordered(_));
        let held_out = fold + usize::from(is_ordered);
        (move |part| part < held_out || part > held_out && !is_ordered, held_out)
    }
}

/// Holds out a share of the rows that pass: one, at random, from each run of 1 / share.
#[derive(Clone, Copy, Debug)]
pub struct Holdout {
    share: f64,
    seed: u64,
    passed: usize,
}

impl Holdout {
    /// `name` is that of the setting, for messages. A share of 0 holds nothing out.
    pub fn new(name: &str, share: f64, seed: u64) -> Result<Self> {
        Rule::Share.check(name, share).map(|()| Self { share, seed: !seed, passed: 0 })
    }

    /// Whether the next row is held out.
    pub fn takes_next(&mut self) -> bool {
        let (row, share) = (self.passed, self.share);
        self.passed += 1;
        let start_of = |run: usize| ((run as f64 - 1e-9) / share).ceil() as usize;
        let run = (row as f64 * share + 1e-9) as usize;
        share > 0.0
            && row
                == lot(run, self.seed).usize(start_of(run).min(row)..start_of(run + 1).max(row + 1))
    }

    /// Splits the weights of some rows, which are all 1 if none are given, into those of the rows
    /// that stay and those of the rows held out.
    pub fn split(mut self, rows: usize, weights: Option<&[f64]>) -> (Vec<f64>, Vec<f64>) {
        let weights =
            (0..rows).map(|row| weights.and_then(|all| all.get(row).copied()).unwrap_or(1.0));
        weights
            .map(
                |weight| {
                    if weight > 0.0 && self.takes_next() { (0.0, weight) } else { (weight, 0.0) }
                },
            )
            .unzip()
    }
}

fn lot(run: usize, seed: u64) -> Rng {
    Rng::with_seed(Rng::with_seed(seed).u64(..) ^ (run as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}
