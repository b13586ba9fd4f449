//! Plain loops, compiled for the best instruction set that the processor has.

#[cfg(target_arch = "x86_64")]
mod avx;

#[cfg(target_arch = "x86_64")]
pub use avx::Avx;
use pulp::{Arch, Simd, WithSimd};

/// `work` and all that it calls must be `#[inline(always)]`. It is not an `FnOnce`, whose adapter
/// would be compiled apart, without the instruction set.
#[inline(always)]
pub fn vectorised<R>(work: impl FnMut() -> R) -> R {
    struct Work<F>(F);

    impl<R, F: FnMut() -> R> WithSimd for Work<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: Simd>(mut self, _: S) -> R {
            self.0()
        }
    }
    Arch::new().dispatch(Work(work))
}

/// The sum of the lanes of each vector.
#[inline(always)]
pub fn totals<S: Simd>(simd: S, [a, b, c, d]: [S::f64s; 4]) -> [f64; 4] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx) = Avx::behind(simd) {
        return avx.totals_f64([a, b, c, d]);
    }
    let (a, b) = (simd.reduce_sum_f64s(a), simd.reduce_sum_f64s(b));
    [a, b, simd.reduce_sum_f64s(c), simd.reduce_sum_f64s(d)]
}
