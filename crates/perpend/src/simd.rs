//! Plain loops, compiled for the best instruction set that the processor has.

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
