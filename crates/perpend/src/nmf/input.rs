//! The matrix to factorise, checked and measured.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::low_rank::inner;
use super::source::{Source, each_block};
use crate::linalg::{Extended, Real};
use crate::simd::vectorised;
use crate::{AnyMatrix, Error, Result, Threads};

/// Beyond these sizes, the squares of the entries and of their rounding errors leave the floats.
const SIZES: std::ops::RangeInclusive<f64> = 1e-100..=1e100;

/// Residuals are formed for this many columns at a time.
const TILE: usize = 256;

pub struct Input<'a> {
    values: Values<'a>,
    /// |V|² / 2
    pub energy: f64,
    /// The part of that which negative entries bring.
    pub negative: f64,
}

enum Values<'a> {
    Borrowed(Source<'a>),
    /// Of a matrix that is in single precision, or has gaps in both directions.
    Copied(Mat<f64>),
}

impl<'a> Input<'a> {
    pub fn new(v: AnyMatrix<'a>, threads: Threads<'_>) -> Result<Self> {
        let values = match v {
            AnyMatrix::Sparse(v) => Values::Borrowed(Source::Sparse(v)),
            AnyMatrix::Dense(v) => match (v.as_columns(), v.transpose().as_columns()) {
                (Some(v), _) => Values::Borrowed(Source::Dense(v.as_dyn_stride())),
                (_, Some(v)) => Values::Borrowed(Source::Dense(v.as_dyn_stride().transpose())),
                _ => {
                    let mut copy = Mat::zeros(v.rows(), v.columns());
                    v.copy_to(copy.as_mut());
                    Values::Copied(copy)
                }
            },
        };
        let mut input = Self { values, energy: 0.0, negative: 0.0 };
        let lines = input.lines();
        let parts = threads.map(
            threads.ranges(lines.len(), input.source().cost() / lines.len().max(1)),
            |part| {
                lines[part]
                    .iter()
                    .flat_map(|line| line.chunks(1 << 12))
                    .map(survey)
                    .fold(Survey::NONE, Survey::merge)
            },
        );
        let Survey { squares, negative, peak } =
            parts.into_iter().fold(Survey::NONE, Survey::merge);
        if !squares.to_f64().is_finite() || peak > 0.0 && !SIZES.contains(&peak) {
            let found = match v {
                AnyMatrix::Dense(v) => v.check_finite("V"),
                AnyMatrix::Sparse(v) => v.check_finite(),
            };
            if let Err(Error::NotFinite { row, column, value, .. }) = found {
                return Err(Error::NotFinite { array: "V", row, column, value });
            }
            let rule = "between 1e-100 and 1e100 in size; change its unit";
            return Err(Error::setting("the largest entry of V", format!("{peak:e}"), rule));
        }
        (input.energy, input.negative) = (0.5 * squares.to_f64(), 0.5 * negative);
        Ok(input)
    }

    pub fn source(&self) -> Source<'_> {
        match &self.values {
            Values::Borrowed(source) => *source,
            Values::Copied(copy) => Source::Dense(copy.as_ref()),
        }
    }

    /// n · m
    pub fn entries(&self) -> f64 {
        let (rows, columns) = self.source().shape();
        rows as f64 * columns as f64
    }

    /// How far rounding may move a loss that comes from products with V.
    pub fn rounding(&self) -> f64 {
        1e-14 * self.energy
    }

    /// |V − w h'|² from the residuals themselves; `None` where that would fill in a sparse V.
    pub fn residual(
        &self,
        w: &Mat<f64>,
        h: &Mat<f64>,
        threads: Threads<'_>,
    ) -> Result<Option<f64>> {
        let Source::Dense(v) = self.source() else { return Ok(None) };
        let (v, w, h) = if v.row_stride() == 1 { (v, w, h) } else { (v.transpose(), h, w) };
        let (cost, mut h) = (self.source().cost() * w.ncols(), h.clone());
        let sums = each_block(h.as_mut(), cost, threads, |columns, h| {
            let of_tile = |first: usize| {
                let rows = first..v.nrows().min(first + TILE);
                let mut tile = v.get(rows.clone(), columns.clone()).to_owned();
                matmul(
                    &mut tile,
                    Accum::Add,
                    w.get(rows, ..),
                    h.as_ref().transpose(),
                    -1.0,
                    Par::Seq,
                );
                inner(&tile, &tile)
            };
            Ok((0..v.nrows()).step_by(TILE).map(of_tile).sum::<f64>())
        })?;
        Ok(Some(sums.iter().sum()))
    }

    /// The stored values, in runs that are contiguous.
    fn lines(&self) -> Vec<&[f64]> {
        fn columns(v: MatRef<'_, f64>) -> Option<Vec<&[f64]>> {
            v.col_iter().map(|column| Some(column.try_as_col_major()?.as_slice())).collect()
        }
        match self.source() {
            Source::Dense(v) => columns(v).or_else(|| columns(v.transpose())).unwrap_or_default(),
            Source::Sparse(v) => {
                let count = if v.is_by_row() { v.rows() } else { v.columns() };
                (0..count).map(|line| v.line(line).1).collect()
            }
            Source::LowRank(_) => Vec::new(),
        }
    }
}

struct Survey {
    squares: Extended,
    negative: f64,
    peak: f64,
}

impl Survey {
    const NONE: Self = Self { squares: Extended::ZERO, negative: 0.0, peak: 0.0 };

    fn merge(self, other: Self) -> Self {
        let (squares, negative) = (self.squares + other.squares, self.negative + other.negative);
        Self { squares, negative, peak: self.peak.max(other.peak) }
    }
}

fn survey(values: &[f64]) -> Survey {
    // The bits of sizes are ordered as the sizes are, and whole numbers vectorise.
    let (mut peak, mut signs) = (0, 0);
    vectorised(
        #[inline(always)]
        || {
            for value in values {
                (peak, signs) = (value.abs().to_bits().max(peak), signs | value.to_bits());
            }
        },
    );
    let below = values.iter().map(|value| value.min(0.0).powi(2));
    let negative = if signs >> 63 == 1 { below.sum() } else { 0.0 };
    Survey { squares: f64::dot(values, values).into(), negative, peak: f64::from_bits(peak) }
}
