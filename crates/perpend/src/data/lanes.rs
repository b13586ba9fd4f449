//! The few vector operations that kernels need, for either float type.

use bytemuck::Pod;
use pulp::{Arch, Simd, WithSimd};
use qd::Quad;

use super::{Element, Precision};

/// The size of this processor's widest vectors.
pub(super) fn vector_bytes() -> usize {
    struct Ask;
    impl WithSimd for Ask {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            size_of::<S::f64s>()
        }
    }
    Arch::new().dispatch(Ask)
}

/// A type in which products are summed.
pub(super) trait Real: Element + Pod + Send + Sync {
    type Lanes<S: Simd>: Pod;
    const PRECISION: Precision;
    /// Below this, a mean square may have lost digits to underflow.
    const LEAST_SQUARE: f64;

    fn round(value: f64) -> Self;

    fn mul_add<S: Simd>(
        simd: S,
        a: Self::Lanes<S>,
        b: Self::Lanes<S>,
        sum: Self::Lanes<S>,
    ) -> Self::Lanes<S>;

    /// The sum of the lanes of each vector.
    fn totals<S: Simd>(simd: S, vectors: [Self::Lanes<S>; 4]) -> [f64; 4];
}

impl Real for f32 {
    type Lanes<S: Simd> = S::f32s;
    const PRECISION: Precision = Precision::Single;
    const LEAST_SQUARE: f64 = 1e-28;

    #[inline(always)]
    fn round(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn mul_add<S: Simd>(simd: S, a: S::f32s, b: S::f32s, sum: S::f32s) -> S::f32s {
        simd.mul_add_e_f32s(a, b, sum)
    }

    #[inline(always)]
    fn totals<S: Simd>(simd: S, [a, b, c, d]: [S::f32s; 4]) -> [f64; 4] {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx) = crate::simd::Avx::behind(simd) {
            return avx.totals_f32([a, b, c, d]);
        }
        let (a, b) = (simd.reduce_sum_f32s(a), simd.reduce_sum_f32s(b));
        [a, b, simd.reduce_sum_f32s(c), simd.reduce_sum_f32s(d)].map(f64::from)
    }
}

impl Real for f64 {
    type Lanes<S: Simd> = S::f64s;
    const PRECISION: Precision = Precision::Double;
    const LEAST_SQUARE: f64 = 1e-100;

    #[inline(always)]
    fn round(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn mul_add<S: Simd>(simd: S, a: S::f64s, b: S::f64s, sum: S::f64s) -> S::f64s {
        simd.mul_add_e_f64s(a, b, sum)
    }

    #[inline(always)]
    fn totals<S: Simd>(simd: S, vectors: [S::f64s; 4]) -> [f64; 4] {
        crate::simd::totals(simd, vectors)
    }
}

/// A sum of products to about 30 digits, in four operations a term.
///
/// It starts from an anchor of four times a bound on every partial sum. So it never moves by a
/// factor of two, the difference of successive sums is exact, and one more fused multiply-add
/// recovers what each step rounded away.
#[derive(Clone, Copy)]
pub(super) struct Anchored<S: Simd> {
    high: S::f64s,
    low: S::f64s,
}

impl<S: Simd> Anchored<S> {
    /// `bound` is at least the sum of the sizes of all terms, in all lanes that will be added up.
    #[inline(always)]
    pub fn new(simd: S, bound: f64) -> Self {
        Self { high: simd.splat_f64s(4.0 * bound), low: simd.splat_f64s(0.0) }
    }

    #[inline(always)]
    pub fn add(&mut self, simd: S, a: S::f64s, b: S::f64s) {
        let next = simd.mul_add_f64s(a, b, self.high);
        let lost = simd.mul_add_f64s(a, b, simd.sub_f64s(self.high, next));
        (self.high, self.low) = (next, simd.add_f64s(self.low, lost));
    }

    /// Adds `a · (b + b_low)`.
    #[inline(always)]
    pub fn add_double(&mut self, simd: S, a: S::f64s, b: S::f64s, b_low: S::f64s) {
        let next = simd.mul_add_f64s(a, b, self.high);
        let lost = simd.mul_add_f64s(a, b, simd.sub_f64s(self.high, next));
        (self.high, self.low) = (next, simd.add_f64s(self.low, simd.mul_add_f64s(a, b_low, lost)));
    }

    /// Adds a product in which one factor is a low word.
    #[inline(always)]
    pub fn add_small(&mut self, simd: S, a: S::f64s, b: S::f64s) {
        self.low = simd.mul_add_f64s(a, b, self.low);
    }

    /// The high and low parts. High parts share the anchor's grid, so they add without rounding.
    #[inline(always)]
    pub fn finish(self, simd: S, bound: f64) -> [S::f64s; 2] {
        [simd.sub_f64s(self.high, simd.splat_f64s(4.0 * bound)), self.low]
    }

    #[inline(always)]
    pub fn four(simd: S, [a, b, c, d]: [f64; 4]) -> [Self; 4] {
        [Self::new(simd, a), Self::new(simd, b), Self::new(simd, c), Self::new(simd, d)]
    }

    /// Four sums over all their lanes. The words of each may overlap.
    #[inline(always)]
    pub fn totals(simd: S, sums: [Self; 4], bounds: [f64; 4]) -> [Quad; 4] {
        let (mut high, mut low) = ([simd.splat_f64s(0.0); 4], [simd.splat_f64s(0.0); 4]);
        for k in 0..4 {
            [high[k], low[k]] = sums[k].finish(simd, bounds[k]);
        }
        let (high, low) = (f64::totals(simd, high), f64::totals(simd, low));
        std::array::from_fn(|k| Quad(high[k], low[k]))
    }
}
