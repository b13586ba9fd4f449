//! Moments in single or double precision, for data on which these can be trusted.

use super::block::Frame;
use super::gram::Gram;
use super::lanes::Real;
use super::matrix::{widen, with_view};
use super::{Dense, Moments, Tally};
use crate::linalg::arithmetic::{mirror, two_sum, unit_of};
use crate::{Result, Threads};

const MOST_SAMPLES: usize = 32;

/// `None` if the sums cannot promise the accuracy of `T`. That includes data that is not finite.
pub(super) fn moments<T: Real>(data: &Dense<'_>, threads: Threads<'_>) -> Result<Option<Moments>> {
    guard::<T>(
        sample_frames(data),
        data.tally.weight.0,
        |frames| Gram::of::<T>(data, frames, threads),
        |column, shift| Ok(is_constant(data, column, shift)),
    )
}

/// The same in double precision, for rows elsewhere, of this total `weight`. `sample` holds their
/// [`sampled_rows`], and `is_constant` says whether a column has one value in all counted rows.
pub fn guarded_moments(
    sample: &Dense<'_>,
    weight: f64,
    sum: impl Fn(&[Frame]) -> Result<Gram>,
    is_constant: impl Fn(usize, f64) -> Result<bool>,
) -> Result<Option<Moments>> {
    let frames = frames_of(sample, &Vec::from_iter(0..sample.x.rows()));
    guard::<f64>(frames, weight, sum, is_constant)
}

fn guard<T: Real>(
    mut frames: Vec<Frame>,
    weight: f64,
    sum: impl Fn(&[Frame]) -> Result<Gram>,
    is_constant: impl Fn(usize, f64) -> Result<bool>,
) -> Result<Option<Moments>> {
    // A sample can mislead. The first sums then tell where the means really are.
    for _ in 0..2 {
        let gram = sum(&frames)?;
        let width = frames.len();
        let ones = &gram.sums[width * gram.stride..][..=width];
        let per_weight = ones[width].recip();
        let mut centred = true;
        for (column, frame) in frames.iter_mut().enumerate() {
            let square = gram.sums[column * (gram.stride + 1)] * per_weight;
            let offset = ones[column] * per_weight;
            let in_range = (T::LEAST_SQUARE..1e100).contains(&square);
            if !(in_range || square == 0.0 && is_constant(column, frame.shift)?) {
                return Ok(None);
            }
            // Removing an offset larger than the deviation would cancel leading digits.
            if 2.0 * offset * offset > square {
                frame.shift += offset / frame.scale;
                centred = false;
            }
        }
        if centred {
            return Ok(Some(centre::<T>(gram, &frames, weight)));
        }
    }
    Ok(None)
}

/// Whether a column whose squares about `shift` summed to zero really equals it throughout.
fn is_constant(data: &Dense<'_>, column: usize, shift: f64) -> bool {
    // Any other value is at least 2⁻⁵⁴ units from a normal shift, and that square cannot underflow.
    (shift.is_normal() && data.weights.is_none())
        || data.counted_rows().all(|row| data.get(row, column) == shift)
}

/// A few rows of positive weight, spread over all of them.
pub fn sampled_rows(
    rows: usize,
    weights: Option<&[f64]>,
    tally: Tally,
) -> impl ExactSizeIterator<Item = usize> {
    let count = (rows / 8).clamp(MOST_SAMPLES / 2, MOST_SAMPLES).min(rows);
    let (gap, counts) =
        (rows / count, move |&row: &usize| weights.is_none_or(|all| all[row] > 0.0));
    (0..count).map(move |k| (k * gap..(k + 1) * gap).find(counts).unwrap_or(tally.heaviest))
}

fn sample_frames(data: &Dense<'_>) -> Vec<Frame> {
    let rows = sampled_rows(data.x.rows(), data.weights, data.tally);
    let (mut sample, count) = ([0; MOST_SAMPLES], rows.len());
    sample.iter_mut().zip(rows).for_each(|(slot, row)| *slot = row);
    frames_of(data, &sample[..count])
}

/// A shift near the mean of these rows, and a unit near their size.
fn frames_of(data: &Dense<'_>, sample: &[usize]) -> Vec<Frame> {
    let mut frames = Vec::with_capacity(data.width());
    for matrix in [data.x, data.y] {
        with_view!(
            matrix,
            |view| frames
                .extend(view.col_iter().map(|column| frame_of(sample, |row| widen(column[row])))),
            |apart| frames
                .extend(apart.each().map(|column| frame_of(sample, |row| column[(row, 0)])))
        );
    }
    frames
}

#[inline]
fn frame_of(sample: &[usize], value: impl Fn(usize) -> f64) -> Frame {
    /// Adding and removing this multiple of a power of two rounds to a 64th of that power.
    const ROUNDER: f64 = (3u64 << 45) as f64;
    let first = value(sample[0]);
    let (mut sum, mut spread) = (0.0, 0.0);
    for &row in &sample[1..] {
        let difference = value(row) - first;
        (sum, spread) = (sum + difference, spread + difference.abs());
    }
    let share = (sample.len() as f64).recip();
    let (mean, spread) = (first + sum * share, spread * share);
    // With a short shift, counts and categories stay short, and their products are exact.
    let rounder = if spread > 0.0 { ROUNDER * unit_of(spread) } else { 0.0 };
    Frame { shift: (mean + rounder) - rounder, scale: unit_of(mean.abs() + spread).recip() }
}

/// Turns sums about the shifts into moments about the means, in the same memory.
fn centre<T: Real>(Gram { mut sums, stride }: Gram, frames: &[Frame], weight: f64) -> Moments {
    let width = frames.len();
    let (covariance, ones) = sums.split_at_mut(width * stride);
    let per_weight = ones[width].recip();
    let offsets = &mut ones[..width];
    offsets.iter_mut().for_each(|offset| *offset *= per_weight);
    for (row, offset) in offsets.iter().enumerate() {
        covariance.copy_within(row * stride..=row * stride + row, row * width);
        for (entry, other) in covariance[row * width..][..=row].iter_mut().zip(&*offsets) {
            *entry = *entry * per_weight - offset * other;
        }
    }
    let means = frames.iter().zip(offsets);
    let mean = means.map(|(frame, offset)| two_sum(frame.shift * frame.scale, *offset)).collect();
    sums.truncate(width * width);
    mirror(&mut sums, width);
    Moments {
        precision: T::PRECISION,
        weight,
        unit: frames.iter().map(|frame| frame.scale.recip()).collect(),
        mean,
        covariance: sums,
        covariance_low: Vec::new(),
    }
}
