//! Columns that lie far from zero, such as dates. Centring their raw sums would cancel the digits
//! that matter. They are nearly full, so a dense copy of them is small, and can be centred first.

use super::SparseRows;

const SAMPLES: usize = 64;

/// The share of the sampled values that may stray from their median, and by how much of it.
const STRAYS: usize = 8;
const NEAR: f64 = 0.1;

pub(super) struct Far {
    pub columns: Vec<usize>,
    pub is_far: Vec<bool>,
    /// Column after column.
    pub values: Vec<f64>,
    rows: usize,
}

impl Far {
    pub fn of(&SparseRows { x, rest }: &SparseRows<'_>) -> Self {
        let (rows, counted) = (x.rows(), rest.tally.rows);
        let gap = counted.div_ceil(SAMPLES).max(1);
        let sample = match rest.weights {
            None => Vec::from_iter((0..rows).step_by(gap)),
            Some(_) => rest.counted_rows().step_by(gap).collect(),
        };
        let mut columns: Vec<usize> = if x.is_by_row() {
            let first = sample.iter().take(SAMPLES / STRAYS + 1);
            first.flat_map(|&row| x.line(row).0).map(|&j| j as usize).collect()
        } else {
            (0..x.columns()).filter(|&j| 2 * x.line(j).0.len() > counted).collect()
        };
        columns.sort_unstable();
        columns.dedup();
        columns.retain(|&j| is_far(sample.iter().map(|&row| x.get(row, j)).collect()));

        let (mut is_far, mut values) = (vec![false; x.columns()], vec![0.0; rows * columns.len()]);
        columns.iter().for_each(|&j| is_far[j] = true);
        if !columns.is_empty() {
            x.for_each(|row, column, value| {
                if is_far[column] {
                    values[columns.partition_point(|&j| j < column) * rows + row] = value;
                }
            });
        }
        Self { columns, is_far, values, rows }
    }

    /// Each column's number, with its values.
    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.columns
            .iter()
            .enumerate()
            .map(|(k, &j)| (j, &self.values[k * self.rows..][..self.rows]))
    }

    /// The values of column j, if it is far.
    #[inline(always)]
    pub fn column(&self, j: usize) -> Option<&[f64]> {
        self.columns.binary_search(&j).ok().map(|k| &self.values[k * self.rows..][..self.rows])
    }
}

fn is_far(mut sample: Vec<f64>) -> bool {
    sample.sort_unstable_by(f64::total_cmp);
    let Some(&median) = sample.get(sample.len() / 2) else { return false };
    let near = sample.iter().filter(|&value| (value - median).abs() < NEAR * median.abs());
    near.count() >= sample.len() - sample.len() / STRAYS
}
