//! Sparse rows that are well filled. Their products come quicker from dense windows, in spite of the
//! zeros.

use std::ops::Range;

use super::SparseRows;
use crate::data::gram::Gram;
use crate::data::summary::Summary;
use crate::data::{Dense, Frame, Matrix, Moments, Precision, guarded_moments, sampled_rows};
use crate::runs::runs;
use crate::{Error, Result, Threads};

/// A window has about this many entries, but enough rows to repay the merging of its sums.
const WINDOW_ENTRIES: usize = 1 << 20;
const FEWEST_ROWS: usize = 4096;

impl SparseRows<'_> {
    /// Whether dense sums in this precision beat the sparse ones.
    pub fn is_filled(&self, precision: Precision) -> bool {
        let (columns, filled) = (self.x.columns(), self.x.entries() / self.x.rows().max(1));
        // In dense products: a sparse one costs about 150, and so does filling in an entry.
        let (sparse, filling) = (150 * (filled + 3).pow(2), 150 * columns);
        let each = if precision == Precision::Extended { 5 } else { 1 };
        each * (columns * columns + filling) < sparse
    }

    /// In double precision. `None` if the sums cannot promise that.
    pub fn moments_of_windows(&self, threads: Threads<'_>) -> Result<Option<Moments>> {
        let (Self { x, rest }, columns) = (*self, self.x.columns());
        let get = |row: usize, j: usize| match j.checked_sub(columns) {
            Some(target) => rest.y.get(row, target),
            None => x.get(row, j),
        };
        let (width, sampled) =
            (columns + rest.y.columns(), sampled_rows(x.rows(), rest.weights, rest.tally));
        let values = Vec::from_iter(sampled.flat_map(|row| (0..width).map(move |j| get(row, j))));
        let sample = Matrix::row_major(&values, values.len() / width, width)?;
        let sample = Dense::new(sample.subcolumns(0..columns), sample.subcolumns(columns..width))?;

        let of_window = |window: &Dense<'_>, frames: &[Frame]| {
            let gram = Gram::of::<f64>(window, frames, threads)?;
            Ok(gram.times(rest.weight_scale() / window.weight_scale()))
        };
        let merge = |all: &mut Gram, more: &Gram| {
            all.add(more);
            Ok(())
        };
        guarded_moments(
            &sample,
            rest.tally.weight.0,
            |frames| self.over_windows(|window| of_window(window, frames), merge),
            |j, value| Ok(rest.counted_rows().all(|row| get(row, j) == value)),
        )
    }

    pub(super) fn summary_of_windows(&self, threads: Threads<'_>) -> Result<Summary> {
        self.over_windows(|window| Summary::of(window, threads), Summary::merge)
    }

    /// Merges the answers of the windows that have any weight.
    fn over_windows<A>(
        &self,
        answer: impl Fn(&Dense<'_>) -> Result<A>,
        merge: impl Fn(&mut A, &A) -> Result<()>,
    ) -> Result<A> {
        let (Self { x, rest }, mut all) = (*self, None);
        let mut values = Vec::new();
        for rows in runs(0..x.rows(), FEWEST_ROWS.max(WINDOW_ENTRIES / x.columns().max(1))) {
            let filled = self.fill(rows.clone(), &mut values)?;
            let window = Dense::new(filled, rest.y.subrows(rows.clone()))?;
            let window = rest.weights.map_or(Ok(window), |all| window.weighted(&all[rows]))?;
            match &mut all {
                _ if window.tally.rows == 0 => {}
                Some(all) => merge(all, &answer(&window)?)?,
                None => all = Some(answer(&window)?),
            }
        }
        all.ok_or(Error::NoRows)
    }

    /// Some rows with their zeros, in the order of storage.
    fn fill<'v>(&self, rows: Range<usize>, values: &'v mut Vec<f64>) -> Result<Matrix<'v>> {
        let (x, columns) = (self.x, self.x.columns());
        let (lines, within) =
            if x.is_by_row() { (rows.clone(), 0..columns) } else { (0..columns, rows.clone()) };
        values.clear();
        for line in lines {
            let (start, (indices, stored)) = (values.len(), x.line(line));
            values.resize(start + within.len(), 0.0);
            let skipped = match within.start {
                0 => 0,
                first => indices.partition_point(|&index| (index as usize) < first),
            };
            for (&index, &value) in indices[skipped..].iter().zip(&stored[skipped..]) {
                let Some(slot) = values.get_mut(start + index as usize - within.start) else {
                    break;
                };
                *slot = value;
            }
        }
        let shaped = if x.is_by_row() { Matrix::row_major } else { Matrix::column_major };
        shaped(values, rows.len(), columns)
    }
}
