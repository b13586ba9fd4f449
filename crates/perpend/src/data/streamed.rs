//! Rows that do not fit in memory. Every question is a pass, and its answer a weighted mean of the
//! answers of windows that do.

use faer::Mat;
use qd::Quad;

use super::rows::VisitWindow;
use super::summary::Summary;
use super::{
    Arrays, Combination, Data, Dense, Digest, Moments, Point, Precision, Residuals, Rows, Shape,
    Spreads,
};
use crate::linalg::Real;
use crate::{Error, Result, Threads};

/// Rows of one target that can be read again and again, the same each time.
pub trait Source: Sync {
    /// Hands `visit` one window after another for as long as it returns true, and returns its last
    /// answer. Every window but the last has a multiple of `batch` rows, and none is empty.
    fn pass(&self, batch: usize, threads: Threads<'_>, visit: VisitWindow<'_>) -> Result<bool>;

    /// The same for a seeded sample from all the rows, about as large as a window.
    fn sample(&self, _seed: u64, threads: Threads<'_>, visit: VisitWindow<'_>) -> Result<bool> {
        self.pass(1, threads, visit)
    }
}

/// The [`Data`] of a [`Source`], in the memory of one window.
pub struct Streamed<S> {
    source: S,
    shape: Shape,
    stored: Option<usize>,
    spreads: Spreads,
    digest: Option<Digest>,
}

impl<S: Source> Streamed<S> {
    /// Makes a first pass, for the sizes of the columns.
    pub fn new(source: S, threads: Threads<'_>) -> Result<Self> {
        let mut found: Option<(Shape, Option<usize>, Spreads)> = None;
        source.pass(1, threads, &mut |window| {
            let (shape, stored, spreads) =
                (window.shape(), window.stored(), window.spreads(threads)?);
            found = Some(match found.take() {
                Some(before) => (
                    Shape { rows: before.0.rows + shape.rows, ..shape },
                    before.1.zip(stored).map(|(a, b)| a + b),
                    before.2.merged(&spreads),
                ),
                None => (shape, stored, spreads),
            });
            Ok(true)
        })?;
        let (shape, stored, spreads) = found.ok_or(Error::NoRows)?;
        Ok(Self { source, shape, stored, spreads, digest: None })
    }

    /// With the digest of the same rows, only batches take a pass.
    pub fn digested(source: S, digest: Digest, threads: Threads<'_>) -> Result<Self> {
        let (shape, spreads) = (digest.shape(), digest.spreads(threads)?);
        Ok(Self { source, shape, stored: None, spreads, digest: Some(digest) })
    }

    /// Visits every window, with its share of the weight.
    fn each(
        &self,
        threads: Threads<'_>,
        mut visit: impl FnMut(Arrays<'_>, f64) -> Result<()>,
    ) -> Result<()> {
        let share = |window: &Arrays<'_>| window.dense.tally.weight.0 / self.spreads.weight;
        self.source.pass(1, threads, &mut |it| visit(it, share(&it)).map(|()| true)).map(drop)
    }
}

impl<S: Source> Data for Streamed<S> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self, precision: Precision, threads: Threads<'_>) -> Result<Moments> {
        if let Some(digest) = &self.digest {
            return digest.moments(precision, threads);
        }
        let mut all: Option<Summary> = None;
        self.each(threads, |window, _| match (window.summary(threads)?, &mut all) {
            (summary, Some(all)) => all.merge(&summary),
            (summary, none) => {
                *none = Some(summary);
                Ok(())
            }
        })?;
        Ok(all.ok_or(Error::NoRows)?.moments())
    }

    fn residuals(&self, point: Point<'_>, threads: Threads<'_>) -> Result<Residuals> {
        if let Some(digest) = &self.digest {
            return digest.residuals(point, threads);
        }
        let (mut sums, mut total) = (vec![Quad::ZERO; 2 + self.shape.columns], Quad::ZERO);
        self.each(threads, |window, _| {
            let Residuals { mean, mean_square, correlation } = window.residuals(point, threads)?;
            let weight = window.dense.tally.weight;
            for (sum, term) in sums.iter_mut().zip([mean, mean_square].iter().chain(&correlation)) {
                *sum = sum.add_accurate(weight * *term);
            }
            total = total.add_accurate(weight);
            Ok(())
        })?;
        sums.iter_mut().for_each(|sum| *sum /= total);
        Ok(Residuals { correlation: sums.split_off(2), mean: sums[0], mean_square: sums[1] })
    }

    fn spreads(&self, _: Threads<'_>) -> Result<Spreads> {
        Ok(self.spreads.clone())
    }

    fn in_memory(&self) -> Option<Dense<'_>> {
        None
    }

    fn stored(&self) -> Option<usize> {
        self.stored
    }

    fn reader(&self) -> Option<Box<dyn Rows + '_>> {
        Some(Box::new(self))
    }
}

impl<S: Source> Rows for &Streamed<S> {
    fn gradient(
        &mut self,
        at: Combination<'_>,
        slopes: &mut [f64],
        threads: Threads<'_>,
    ) -> Result<[f64; 2]> {
        let (mut own, mut means) = (vec![0.0; slopes.len()], [0.0; 2]);
        slopes.fill(0.0);
        self.each(threads, |window, share| {
            f64::add_scaled(
                &mut means,
                share,
                &window.into_reader().gradient(at, &mut own, threads)?,
            );
            f64::add_scaled(slopes, share, &own);
            Ok(())
        })?;
        Ok(means)
    }

    fn products(
        &mut self,
        columns: &[usize],
        centre: &[f64],
        threads: Threads<'_>,
    ) -> Result<Mat<f64>> {
        let mut products = Mat::zeros(columns.len(), columns.len());
        self.each(threads, |window, share| {
            products += window.into_reader().products(columns, centre, threads)? * share;
            Ok(())
        })?;
        Ok(products)
    }

    fn each_window(
        &mut self,
        batch: usize,
        threads: Threads<'_>,
        visit: VisitWindow<'_>,
    ) -> Result<bool> {
        self.source
            .pass(batch, threads, &mut |it| it.into_reader().each_window(batch, threads, visit))
    }

    fn sample(&mut self, seed: u64, threads: Threads<'_>, visit: VisitWindow<'_>) -> Result<bool> {
        self.source.sample(seed, threads, &mut |it| it.into_reader().each_window(1, threads, visit))
    }
}
