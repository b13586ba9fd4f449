//! An upper triangular factor R, which Givens rotations update.

use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

use crate::simd::vectorised;

/// Rows are padded to a multiple of this many values, which is whole vectors on any processor.
const RUN: usize = 8;

/// Row after row, in a square. What lies below the diagonal means nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Triangle {
    size: usize,
    values: Vec<f64>,
}

impl Triangle {
    pub fn new(size: usize) -> Self {
        Self { size, values: vec![0.0; size * size.next_multiple_of(RUN)] }
    }

    pub fn has_size(&self, size: usize) -> bool {
        self.size == size && self.values.len() == size * self.stride()
    }

    /// The length of a row with its padding.
    pub fn stride(&self) -> usize {
        self.size.next_multiple_of(RUN)
    }

    /// From the diagonal on.
    #[inline(always)]
    pub fn row(&self, j: usize) -> &[f64] {
        &self.values[j * self.stride()..][j..self.size]
    }

    /// The largest size in each column.
    pub fn peaks(&self) -> Vec<f64> {
        let mut peaks = vec![0.0; self.size];
        vectorised(
            #[inline(always)]
            || {
                for j in 0..self.size {
                    for (peak, value) in peaks[j..].iter_mut().zip(self.row(j)) {
                        *peak = if value.abs() > *peak { value.abs() } else { *peak };
                    }
                }
            },
        );
        peaks
    }

    /// Turns RᵀR into keep² RᵀR + v vᵀ, and uses up v, which is padded like a row.
    pub fn rotate_in(&mut self, v: &mut [f64], keep: f64) {
        Arch::new().dispatch(Rotate { rows: &mut self.values, new: v, keep });
    }

    /// Makes an exact dependence of each pivot that is within this share of its column.
    pub fn without_noise(mut self, rounding: f64) -> Self {
        for (j, peak) in self.peaks().into_iter().enumerate() {
            if self.row(j)[0] <= rounding * peak {
                self.drop_pivot(j);
            }
        }
        self
    }

    /// Some rows whose mean products are RᵀR, and their number. Only one that is alone is zero.
    pub fn as_data(&self) -> (Vec<f64>, usize) {
        let used = Vec::from_iter((0..self.size).filter(|&j| self.row(j)[0] != 0.0));
        let (mut values, scale) =
            (vec![0.0; used.len().max(1) * self.size], (used.len() as f64).sqrt());
        for (row, &j) in values.chunks_exact_mut(self.size).zip(&used) {
            row[j..].iter_mut().zip(self.row(j)).for_each(|(to, from)| *to = scale * from);
        }
        (values, used.len().max(1))
    }

    #[cold]
    pub fn clear_column(&mut self, j: usize) {
        let stride = self.stride();
        self.values.chunks_exact_mut(stride).for_each(|row| row[j] = 0.0);
        self.drop_pivot(j);
    }

    /// Sets a pivot to zero, and leaves the rest of its row to the later ones.
    fn drop_pivot(&mut self, j: usize) {
        let stride = self.stride();
        let (row, mut rest) = (&mut self.values[j * stride..][..stride], vec![0.0; stride]);
        rest[j + 1..].copy_from_slice(&row[j + 1..]);
        row.fill(0.0);
        if rest.iter().any(|&value| value != 0.0) {
            self.rotate_in(&mut rest, 1.0);
        }
    }
}

struct Rotate<'a> {
    rows: &'a mut [f64],
    new: &'a mut [f64],
    keep: f64,
}

impl WithSimd for Rotate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { rows, new, keep } = self;
        let mut entry = new[0];
        for (j, row) in rows.chunks_exact_mut(new.len()).enumerate() {
            let pivot = keep * row[j];
            let mut length = (pivot * pivot + entry * entry).sqrt();
            if !(1e-140..1e140).contains(&length) {
                length = pivot.hypot(entry);
            }
            let (cos, sin) =
                if length > 0.0 { (pivot / length, entry / length) } else { (1.0, 0.0) };
            // The next rotation waits for this entry alone, so it does not pass through the vectors.
            if let (Some(&added), Some(&old)) = (new.get(j + 1), row.get(j + 1)) {
                entry = cos * added - sin * (keep * old);
            }
            let start = (j + 1) / S::F64_LANES * S::F64_LANES;
            let (old, added) = (
                S::as_mut_simd_f64s(&mut row[start..]).0,
                S::as_mut_simd_f64s(&mut new[start..]).0,
            );
            let (kept_cos, kept_sin) = (simd.splat_f64s(keep * cos), simd.splat_f64s(-keep * sin));
            let (cos, sin) = (simd.splat_f64s(cos), simd.splat_f64s(sin));
            for (old, added) in old.iter_mut().zip(added) {
                (*old, *added) = (
                    simd.mul_add_e_f64s(kept_cos, *old, simd.mul_f64s(sin, *added)),
                    simd.mul_add_e_f64s(cos, *added, simd.mul_f64s(kept_sin, *old)),
                );
            }
            row[j] = length;
        }
    }
}
