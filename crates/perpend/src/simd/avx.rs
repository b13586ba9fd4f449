//! Shuffles across 256-bit vectors, which portable code cannot express.

use std::any::TypeId;
use std::arch::x86_64::__m256d;

use bytemuck::{Pod, cast, cast_slice};
use pulp::Simd;
use pulp::x86::{V3, V4};

use crate::data::Element;

/// Proof that the processor has AVX2.
#[derive(Clone, Copy)]
pub struct Avx(V3);

impl Avx {
    /// `Some` if `simd` is AVX2 or AVX-512. Decided at compile time.
    #[inline(always)]
    pub fn behind<S: Simd>(_simd: S) -> Option<Self> {
        let has_avx2 = [TypeId::of::<V3>(), TypeId::of::<V4>()].contains(&TypeId::of::<S>());
        // SAFETY: the caller holds a `V3` or a `V4`, which exist only where AVX2 does.
        has_avx2.then(|| Self(unsafe { V3::new_unchecked() }))
    }

    #[inline(always)]
    pub fn detect() -> Option<Self> {
        V3::try_new().map(Self)
    }

    /// Compiles `work`, which must be inlined, for AVX2.
    #[inline(always)]
    pub fn run(self, work: impl FnOnce()) {
        self.0.vectorize(work);
    }

    /// # Safety
    /// `T` must be `f32` or `f64`, and four values readable at `from`.
    #[inline(always)]
    pub unsafe fn load<T: Element>(self, from: *const T) -> __m256d {
        let (avx, sse) = (self.0.avx, self.0.sse);
        // SAFETY: each arm reads four values of the size of `T`.
        unsafe {
            match size_of::<T>() {
                4 => avx._mm256_cvtps_pd(sse._mm_loadu_ps(from.cast())),
                _ => avx._mm256_loadu_pd(from.cast()),
            }
        }
    }

    /// # Safety
    /// `T` must be `f32` or `f64`, and four values writable at `to`.
    #[inline(always)]
    pub unsafe fn store<T: Element>(self, to: *mut T, values: __m256d) {
        let (avx, sse) = (self.0.avx, self.0.sse);
        // SAFETY: each arm writes four values of the size of `T`.
        unsafe {
            match size_of::<T>() {
                4 => sse._mm_storeu_ps(to.cast(), avx._mm256_cvtpd_ps(values)),
                _ => avx._mm256_storeu_pd(to.cast(), values),
            }
        }
    }

    #[inline(always)]
    pub fn transpose(self, [a, b, c, d]: [__m256d; 4]) -> [__m256d; 4] {
        let avx = self.0.avx;
        let (even_ab, odd_ab) = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
        let (even_cd, odd_cd) = (avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
        [
            avx._mm256_permute2f128_pd::<0x20>(even_ab, even_cd),
            avx._mm256_permute2f128_pd::<0x20>(odd_ab, odd_cd),
            avx._mm256_permute2f128_pd::<0x31>(even_ab, even_cd),
            avx._mm256_permute2f128_pd::<0x31>(odd_ab, odd_cd),
        ]
    }

    /// `(values − shift) · factors · scale`, lane by lane.
    #[inline(always)]
    pub fn adjust(self, values: __m256d, shift: f64, factors: [f64; 4], scale: f64) -> __m256d {
        let simd = self.0;
        let shifted = simd.sub_f64x4(cast(values), simd.splat_f64x4(shift));
        cast(simd.mul_f64x4(simd.mul_f64x4(shifted, cast(factors)), simd.splat_f64x4(scale)))
    }

    /// The sum of the lanes of each vector, which has 256 or 512 bits.
    #[inline(always)]
    pub fn totals_f64<V: Pod>(self, vectors: [V; 4]) -> [f64; 4] {
        let avx = self.0.avx;
        let mut folded = [avx._mm256_setzero_pd(); 4];
        for (folded, vector) in folded.iter_mut().zip(&vectors) {
            *folded = match *cast_slice::<V, [f64; 4]>(std::slice::from_ref(vector)) {
                [a, b] => avx._mm256_add_pd(cast(a), cast(b)),
                _ => cast(*vector),
            };
        }
        let [a, b, c, d] = folded;
        let (ab, cd) = (avx._mm256_hadd_pd(a, b), avx._mm256_hadd_pd(c, d));
        let crossed = avx._mm256_permute2f128_pd::<0x21>(ab, cd);
        cast(avx._mm256_add_pd(avx._mm256_blend_pd::<0b1100>(ab, cd), crossed))
    }

    #[inline(always)]
    pub fn totals_f32<V: Pod>(self, vectors: [V; 4]) -> [f64; 4] {
        let avx = self.0.avx;
        let mut folded = [avx._mm256_setzero_ps(); 4];
        for (folded, vector) in folded.iter_mut().zip(&vectors) {
            *folded = match *cast_slice::<V, [f32; 8]>(std::slice::from_ref(vector)) {
                [a, b] => avx._mm256_add_ps(cast(a), cast(b)),
                _ => cast(*vector),
            };
        }
        let [a, b, c, d] = folded;
        let halves = avx._mm256_hadd_ps(avx._mm256_hadd_ps(a, b), avx._mm256_hadd_ps(c, d));
        let [low, high] = cast::<_, [_; 2]>(halves);
        cast(avx._mm256_cvtps_pd(self.0.sse._mm_add_ps(low, high)))
    }
}
