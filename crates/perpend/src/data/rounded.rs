//! Moments in single or double precision, for data on which these can be trusted.

use super::arithmetic::{mirror, two_sum, unit_of};
use super::block::Frame;
use super::gram::Gram;
use super::lanes::Real;
use super::matrix::{widen, with_view};
use super::{Dense, Moments};
use crate::{Result, Threads};

const MOST_SAMPLES: usize = 32;

/// `None` if the sums cannot promise the accuracy of `T`. That includes data that is not finite.
pub(super) fn moments<T: Real>(data: &Dense<'_>, threads: Threads<'_>) -> Result<Option<Moments>> {
    let mut frames = sample_frames(data);
    // A sample can mislead. The first sums then tell where the means really are.
    for _ in 0..2 {
        let gram = Gram::of::<T>(data, &frames, threads)?;
        let width = frames.len();
        let ones = &gram.sums[width * gram.stride..][..=width];
        let per_weight = ones[width].recip();
        let mut centred = true;
        for (column, frame) in frames.iter_mut().enumerate() {
            let square = gram.sums[column * (gram.stride + 1)] * per_weight;
            let offset = ones[column] * per_weight;
            let in_range = (T::LEAST_SQUARE..1e100).contains(&square);
            if !(in_range || square == 0.0 && is_constant(data, column, frame.shift)) {
                return Ok(None);
            }
            // Removing an offset larger than the deviation would cancel leading digits.
            if 2.0 * offset * offset > square {
                frame.shift += offset / frame.scale;
                centred = false;
            }
        }
        if centred {
            return Ok(Some(centre::<T>(gram, &frames, data.tally.weight.0)));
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

/// A shift near the mean, and a unit near the size, from rows spread over the data.
fn sample_frames(data: &Dense<'_>) -> Vec<Frame> {
    let rows = data.x.rows();
    let count = (rows / 8).clamp(MOST_SAMPLES / 2, MOST_SAMPLES).min(rows);
    let (mut sample, gap) = ([0; MOST_SAMPLES], rows / count);
    for (k, row) in sample[..count].iter_mut().enumerate() {
        let counted = (k * gap..(k + 1) * gap).find(|&row| data.weight(row) > 0.0);
        *row = counted.unwrap_or(data.tally.heaviest);
    }
    let mut frames = Vec::with_capacity(data.width());
    for matrix in [data.x, data.y] {
        with_view!(
            matrix,
            |view| frames.extend(
                view.col_iter().map(|column| frame_of(&sample[..count], |row| widen(column[row])))
            ),
            |apart| frames.extend(
                apart.each().map(|column| frame_of(&sample[..count], |row| column[(row, 0)]))
            )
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
