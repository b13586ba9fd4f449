//! Sends each row that is used to the test rows, the validation rows, or a fold of the others.

use perpend::study::{Folds, Holdout};

use crate::table::Block;
use crate::{IndexSet, Result};

/// It must see the rows in the table's order.
#[derive(Clone)]
pub struct Dealer {
    holdouts: [Holdout; Self::HELD_OUT],
    /// The folds, the number of rows that they share, and the position of their groups.
    folds: Option<(Folds, usize, Option<usize>)>,
    seed: u64,
    /// Both go on from those of any rows before.
    pub dealt: usize,
    pub groups: IndexSet<String>,
}

impl Dealer {
    /// The first parts are the test and the validation rows.
    pub const HELD_OUT: usize = 2;

    pub fn new(
        holdouts: [Holdout; 2],
        folds: Option<(Folds, usize, Option<usize>)>,
        seed: u64,
    ) -> Self {
        Self { holdouts, folds, seed, dealt: 0, groups: IndexSet::default() }
    }

    pub fn parts(&self) -> usize {
        Self::HELD_OUT + self.folds.map_or(1, |it| it.0.parts())
    }

    pub fn next_part(&mut self, block: &Block, row: usize) -> Result<usize> {
        let held_out = self.holdouts.iter_mut().position(Holdout::takes_next);
        let (None, Some((folds, rows, groups))) = (held_out, self.folds) else {
            return Ok(held_out.unwrap_or(Self::HELD_OUT));
        };
        let mut item = self.dealt;
        if let Some(position) = groups {
            let group = block.text(row, position);
            if block.is_missing(position, &group) {
                return Err(block.cell_error(row, position, "the row has no group".into()));
            }
            item = self
                .groups
                .get_index_of(&*group)
                .unwrap_or_else(|| self.groups.insert_full(group.into()).0);
        }
        self.dealt += 1;
        Ok(Self::HELD_OUT + folds.part(item, rows.max(item + 1), self.seed))
    }
}
