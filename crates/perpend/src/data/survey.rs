//! A first read of the rows, for the units and shifts of sums in extended precision.

use pulp::{Arch, Simd, WithSimd};

use super::Dense;
use super::block::{Block, Frame, keep_counted};
use crate::linalg::arithmetic::unit_of;
use crate::runs::runs;
use crate::{Result, Threads};

const BLOCK_ROWS: usize = 128;

/// Finds each column's peak, and shifts the column by its value in the heaviest row.
///
/// Without weights there are no low words, so the shift must be exact: every value must lie within
/// a factor of two of it. A column that spreads further has little to gain from a shift.
pub(super) fn survey(data: &Dense<'_>, threads: Threads<'_>) -> Result<(Vec<f64>, Vec<Frame>)> {
    let width = data.width();
    let parts = threads.map(threads.ranges(data.x.rows(), 4 * width), |rows| {
        let mut block = Block::new(rows.len().min(BLOCK_ROWS), width + 1);
        let (raw, mut extremes) = (vec![Frame::RAW; width], vec![NO_EXTREMES; width]);
        for rows in runs(rows, BLOCK_ROWS) {
            threads.check()?;
            block.load(data, rows, &raw, keep_counted);
            Arch::new().dispatch(Widen { extremes: &mut extremes, block: &block });
        }
        Ok(extremes)
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let describe = |column| {
        let extremes = parts.iter().map(|part: &Vec<Extremes>| part[column]);
        let (least, most) = extremes.fold(NO_EXTREMES, cover);
        let (peak, origin) = (most.max(-least), data.get(data.tally.heaviest, column));
        let near = |value: f64| (value - origin).abs() <= 0.5 * origin.abs();
        let shifts = data.weights.is_some() || (near(least) && near(most));
        (peak, Frame { shift: if shifts { origin } else { 0.0 }, scale: unit_of(peak).recip() })
    };
    Ok((0..width).map(describe).unzip())
}

/// The least and the greatest value.
type Extremes = (f64, f64);

const NO_EXTREMES: Extremes = (f64::INFINITY, f64::NEG_INFINITY);

#[inline(always)]
fn cover(a: Extremes, b: Extremes) -> Extremes {
    (a.0.min(b.0), a.1.max(b.1))
}

struct Widen<'a> {
    extremes: &'a mut [Extremes],
    block: &'a Block<f64>,
}

impl WithSimd for Widen<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (column, extremes) in self.extremes.iter_mut().enumerate() {
            let (vectors, rest) = S::as_simd_f64s(self.block.column(column));
            let (mut least, mut most) = (simd.splat_f64s(extremes.0), simd.splat_f64s(extremes.1));
            for &values in vectors {
                (least, most) = (simd.min_f64s(least, values), simd.max_f64s(most, values));
            }
            let found = (simd.reduce_min_f64s(least), simd.reduce_max_f64s(most));
            *extremes = rest.iter().fold(found, |found, &value| cover(found, (value, value)));
        }
    }
}
