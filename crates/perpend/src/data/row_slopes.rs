//! The slopes, in X, y and the weights, of a weighted mean over the rows.

use super::Dense;
use super::strips::for_each_row;
use crate::{Error, Result, Threads};

/// Where the slopes that are wanted are added. Those in X go row after row.
#[derive(Default)]
pub struct RowSlopes<'a> {
    /// One for each entry of X.
    pub x: Option<&'a mut [f64]>,
    /// One for each target value.
    pub y: Option<&'a mut [f64]>,
    /// One for each weight.
    pub weights: Option<&'a mut [f64]>,
}

/// The mean of f(r, q), with r = (x, 1) · point − y and q = (x, 1) · direction.
pub(crate) struct RowFunction<'a, F> {
    pub point: &'a [f64],
    pub direction: &'a [f64],
    /// f, and its slopes in r and in q.
    pub term: F,
    /// The columns' means, and the multiple of half of each one's variance that is added.
    pub variances: Option<(&'a [f64], &'a [f64])>,
}

impl<F: Fn(f64, f64) -> [f64; 3]> RowFunction<'_, F> {
    pub fn add_slopes(
        &self,
        data: &Dense<'_>,
        mut sums: RowSlopes<'_>,
        threads: Threads<'_>,
    ) -> Result<()> {
        let (rows, columns) = (data.x.rows(), data.x.columns());
        let lengths = [&sums.x, &sums.y, &sums.weights].map(|sum| sum.as_ref().map(|it| it.len()));
        if lengths.iter().zip([rows * columns, rows, rows]).any(|(a, b)| a.is_some_and(|a| a != b))
        {
            return Err(Error::Shape("the slopes must have the shapes of the rows".into()));
        }
        if lengths == [None; 3] {
            return Ok(());
        }
        let (coef, along) = (&self.point[..columns], &self.direction[..columns]);
        let (per_weight, mut mean) = (data.tally.weight.0.recip(), 0.0);
        for_each_row(
            data.x,
            0..rows,
            &mut Vec::new(),
            threads,
            #[inline(always)]
            |row, x| {
                let r = dot(x, coef) + self.point[columns] - data.y.get(row, 0);
                let q = dot(x, along) + self.direction[columns];
                let ([mut value, in_r, in_q], share) =
                    ((self.term)(r, q), data.weight(row) * per_weight);
                let mut of_x = sums.x.as_mut().map(|all| &mut all[row * columns..][..columns]);
                if let Some(sum) = &mut of_x {
                    add_two(sum, (share * in_r, coef), (share * in_q, along));
                }
                if let Some((means, factors)) = self.variances {
                    for (j, factor) in factors.iter().enumerate() {
                        value += 0.5 * factor * (x[j] - means[j]).powi(2);
                        of_x.iter_mut()
                            .for_each(|sum| sum[j] += share * factor * (x[j] - means[j]));
                    }
                }
                sums.y.iter_mut().for_each(|sum| sum[row] -= share * in_r);
                sums.weights.iter_mut().for_each(|sum| sum[row] += value * per_weight);
                mean += share * value;
            },
        )?;
        sums.weights.into_iter().flatten().for_each(|sum| *sum -= mean * per_weight);
        Ok(())
    }
}

/// Narrow vectors, since the rows of a stack are short.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..4 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let all = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    a_rest.iter().zip(b_rest).fold(all, |sum, (a, b)| sum + a * b)
}

/// sum += a · u + b · v
#[inline(always)]
fn add_two(sum: &mut [f64], (a, u): (f64, &[f64]), (b, v): (f64, &[f64])) {
    let (sum, rest) = sum.as_chunks_mut::<4>();
    let ((u, u_rest), (v, v_rest)) = (u.as_chunks::<4>(), v.as_chunks::<4>());
    for ((sum, &u), &v) in sum.iter_mut().zip(u).zip(v) {
        for lane in 0..4 {
            sum[lane] += a * u[lane] + b * v[lane];
        }
    }
    for ((sum, u), v) in rest.iter_mut().zip(u_rest).zip(v_rest) {
        *sum += a * u + b * v;
    }
}
