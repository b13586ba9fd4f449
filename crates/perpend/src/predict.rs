//! Using a fit on new rows.

use faer::{ContiguousFwd, Mat, MatRef};

use crate::data::{AHEAD, Prefetch, prefetch};
use crate::error::check_columns;
use crate::linalg::unit_of;
use crate::runs::{runs, runs_with_next};
use crate::simd::vectorised;
use crate::{AnyMatrix, Arrays, Dense, Fit, Matrix, Result, Sparse, Threads};

/// Rows are copied into columns in blocks of this many, by this many columns.
const BLOCK_ROWS: usize = 120;
const BLOCK_COLUMNS: usize = 256;

impl Fit {
    /// `X b + b0`, target after target. A row's prediction is the same, bit for bit, whatever the
    /// memory layout, the processor and the other rows.
    pub fn predict<'a>(&self, x: impl Into<AnyMatrix<'a>>) -> Result<Vec<f64>> {
        let x = x.into();
        check_columns("X", x.shape().1, self.columns())?;
        match x {
            AnyMatrix::Dense(x) => self.predict_dense(x),
            AnyMatrix::Sparse(x) => self.predict_sparse(x),
        }
    }

    fn predict_sparse(&self, x: &Sparse<'_>) -> Result<Vec<f64>> {
        let mut predictions = vec![0.0; x.rows() * self.outcomes.len()];
        let threads = Threads::default();
        for (target, sums) in predictions.chunks_mut(x.rows().max(1)).enumerate() {
            let coef = self.coef_of(target);
            if x.is_by_row() {
                let share = x.rows().div_ceil(threads.ranges(x.entries(), 4).len());
                threads.map(
                    runs(0..x.rows(), share).zip(sums.chunks_mut(share)),
                    |(rows, sums)| {
                        rows.zip(sums)
                            .for_each(|(row, sum)| *sum = predict_row(x.into(), row, coef));
                    },
                );
            } else {
                x.for_each(|row, column, value| sums[row] += coef[column] * value);
            }
            sums.iter_mut().for_each(|sum| *sum += self.outcomes[target].intercept);
        }
        if !predictions.iter().all(|value| value.is_finite()) {
            x.check_finite()?;
        }
        Ok(predictions)
    }

    fn predict_dense(&self, x: Matrix<'_>) -> Result<Vec<f64>> {
        let mut predictions = vec![0.0; x.rows() * self.outcomes.len()];
        let threads = Threads::default();
        let mut parts: Vec<_> =
            threads.ranges(x.rows(), self.coef.len()).map(|rows| (rows, Vec::new())).collect();
        for mut rest in predictions.chunks_mut(x.rows().max(1)) {
            for (rows, outputs) in &mut parts {
                outputs.extend(rest.split_off_mut(..rows.len()));
            }
        }
        threads.map(parts, |(rows, mut outputs)| self.predict_into(x.subrows(rows), &mut outputs));
        // Even a coefficient of zero passes on a NaN or an infinity.
        if !predictions.iter().all(|value| value.is_finite()) {
            x.check_finite("X")?;
        }
        Ok(predictions)
    }

    /// R² of each target on these rows: centred with an intercept, uncentred without. It is NaN
    /// for a target that does not vary.
    pub fn score<'a>(&self, rows: impl Into<Arrays<'a>>) -> Result<Vec<f64>> {
        let rows = rows.into();
        let data = &rows.dense;
        check_columns("y", data.y.columns(), self.outcomes.len())?;
        let predictions = self.predict(rows.x())?;
        data.y.check_finite("y")?;
        data.check_has_rows()?;
        let targets = predictions.chunks(data.x.rows()).enumerate();
        Ok(targets.map(|(target, predictions)| self.r2(data, target, predictions)).collect())
    }

    /// Adds each row's terms in the order of the columns, with no fused operations.
    fn predict_into(&self, x: Matrix<'_>, outputs: &mut [&mut [f64]]) {
        match (x.transpose().as_columns(), &mut *outputs) {
            (Some(rows), [sums]) if x.columns() > 1 => add_rows(sums, rows, &self.coef),
            _ => self.add_blocks(x, outputs),
        }
        for (output, outcome) in outputs.iter_mut().zip(&self.outcomes) {
            output.iter_mut().for_each(|value| *value += outcome.intercept);
        }
    }

    fn add_blocks(&self, x: Matrix<'_>, outputs: &mut [&mut [f64]]) {
        let mut block = Mat::zeros(x.rows().min(BLOCK_ROWS), x.columns().min(BLOCK_COLUMNS));
        for (rows, next) in runs_with_next(0..x.rows(), BLOCK_ROWS) {
            let ahead = &mut Prefetch::new(x, next, self.coef.len());
            for columns in runs(0..x.columns(), BLOCK_COLUMNS) {
                let source = x.subrows(rows.clone()).subcolumns(columns.clone());
                source.copy_to(block.get_mut(..rows.len(), ..columns.len()));
                for (target, output) in outputs.iter_mut().enumerate() {
                    let coef = &self.coef_of(target)[columns.clone()];
                    vectorised(
                        #[inline(always)]
                        || add_terms(&mut output[rows.clone()], &block, coef, ahead),
                    );
                }
            }
        }
    }

    fn r2(&self, data: &Dense<'_>, target: usize, predictions: &[f64]) -> f64 {
        let peak = data.counted_rows().map(|row| data.y.get(row, target).abs()).fold(0.0, f64::max);
        let (scale, weight_scale) = (unit_of(peak).recip(), data.weight_scale());
        let y = |row| data.y.get(row, target) * scale;
        let sum = |term: &dyn Fn(usize) -> f64| -> f64 {
            data.counted_rows().map(|row| data.weight(row) * weight_scale * term(row)).sum()
        };
        // Measuring from one of the values leaves exactly nothing of a constant target.
        let (origin, offset) = if self.has_intercept {
            let origin = y(data.tally.heaviest);
            (origin, sum(&|row| y(row) - origin) / (data.tally.weight.0 * weight_scale))
        } else {
            (0.0, 0.0)
        };
        let total = sum(&|row| (y(row) - origin - offset).powi(2));
        let residual = sum(&|row| (y(row) - predictions[row] * scale).powi(2));
        if total > 0.0 { 1.0 - residual / total } else { f64::NAN }
    }
}

/// One row of X b.
#[inline]
pub(crate) fn predict_row(x: AnyMatrix<'_>, row: usize, coef: &[f64]) -> f64 {
    match x {
        AnyMatrix::Dense(x) => coef.iter().enumerate().map(|(j, b)| b * x.get(row, j)).sum(),
        AnyMatrix::Sparse(x) => {
            let (indices, values) = x.by_row().line(row);
            indices.iter().zip(values).map(|(&j, value)| coef[j as usize] * value).sum()
        }
    }
}

/// Each column of `rows` is a row of X. Several sums at once hide the latency of each.
fn add_rows(sums: &mut [f64], rows: MatRef<'_, f64, usize, usize, ContiguousFwd>, coef: &[f64]) {
    const TOGETHER: usize = 8;
    for (first, sums) in (0..).step_by(TOGETHER).zip(sums.chunks_mut(TOGETHER)) {
        let row = |k: usize| &rows.col(first + k.min(sums.len() - 1)).as_slice()[..coef.len()];
        let (group, mut found): ([_; TOGETHER], _) = (std::array::from_fn(row), [0.0; TOGETHER]);
        for (j, coef) in coef.iter().enumerate() {
            prefetch(group[0].as_ptr().wrapping_add(AHEAD + TOGETHER * j));
            found.iter_mut().zip(group).for_each(|(sum, row)| *sum += coef * row[j]);
        }
        sums.iter_mut().zip(found).for_each(|(sum, found)| *sum = found);
    }
}

#[inline(always)]
fn add_terms(sums: &mut [f64], block: &Mat<f64>, coef: &[f64], ahead: &mut Prefetch) {
    for (column, coef) in coef.iter().enumerate() {
        ahead.step();
        for (sum, value) in sums.iter_mut().zip(block.col_as_slice(column)) {
            *sum += coef * value;
        }
    }
}
