//! Sparse rows. Centring them would fill them in, so sums are taken raw and centred afterwards.

mod exact;
mod far;
mod filled;
mod line;
mod matrix;
mod reader;
mod sweeper;
mod totals;

use far::Far;
pub(super) use line::{gather, scatter};
pub use matrix::Sparse;
pub(super) use reader::SparseReader;
pub use sweeper::Sweeper;
use totals::Totals;

use super::{Dense, Matrix, Spreads};
use crate::{Result, Threads};

/// A sparse X with its targets and weights.
#[derive(Clone, Copy)]
pub(super) struct SparseRows<'a> {
    pub x: &'a Sparse<'a>,
    /// Its own X has no columns.
    pub rest: Dense<'a>,
}

impl SparseRows<'_> {
    pub fn spreads(&self, threads: Threads<'_>) -> Result<Spreads> {
        let Self { x, rest } = *self;
        rest.check_has_rows()?;
        let parts = threads.ranges(x.entries(), 8).len();
        let parts = threads.map(x.runs(parts), |lines| {
            let mut sums = vec![[0.0; 2]; x.columns()];
            let add = |[sum, square]: [f64; 2], weight: f64, value: f64| {
                [sum + weight * value, square + weight * value * value]
            };
            for line in lines {
                let (indices, values) = x.line(line);
                let entries = indices.iter().map(|&index| index as usize).zip(values);
                if x.is_by_row() {
                    let weight = rest.weight(line);
                    entries.for_each(|(j, &value)| sums[j] = add(sums[j], weight, value));
                } else {
                    sums[line] = entries.fold([0.0; 2], |it, (i, &v)| add(it, rest.weight(i), v));
                }
            }
            sums
        });
        let weight = rest.tally.weight.0;
        let describe = |j: usize| {
            let [mean, square] =
                [0, 1].map(|power| parts.iter().map(|it| it[j][power]).sum::<f64>() / weight);
            let variance = square - mean * mean;
            (mean, if variance < 0.0 { 0.0 } else { variance.sqrt() })
        };
        let (mut mean, mut deviation): (Vec<_>, Vec<_>) = (0..x.columns()).map(describe).unzip();
        if !deviation.iter().all(|deviation| deviation.is_finite()) {
            x.check_finite()?;
            return Err(Spreads::overflow());
        }

        let far = Far::of(self);
        let values = Matrix::column_major(&far.values, x.rows(), far.columns.len())?;
        let dense = Spreads::of_rows(&Dense { x: values, ..rest }, threads)?;
        for (k, &j) in far.columns.iter().enumerate() {
            (mean[j], deviation[j]) = (dense.mean[k], dense.deviation[k]);
        }
        mean.extend(&dense.mean[far.columns.len()..]);
        deviation.extend(&dense.deviation[far.columns.len()..]);
        Ok(Spreads { weight, mean, deviation })
    }
}
