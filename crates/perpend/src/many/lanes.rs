//! One number for each of several targets, with the arithmetic of a single number.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use pulp::Simd;

/// Enough independent registers to hide the latency of a chain of multiplications.
const REGISTERS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(S, [S::f64s; REGISTERS]);

/// A truth value for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Simd>(S, [S::m64s; REGISTERS]);

/// Applies an instruction to each register. A closure might be compiled without the instruction set.
macro_rules! each {
    ($output:ident, $instruction:ident($first:ident $(, $other:ident)*)) => {
        $output($first.0, [
            $first.0.$instruction($first.1[0] $(, $other.1[0])*),
            $first.0.$instruction($first.1[1] $(, $other.1[1])*),
            $first.0.$instruction($first.1[2] $(, $other.1[2])*),
            $first.0.$instruction($first.1[3] $(, $other.1[3])*),
        ])
    };
}

macro_rules! operator {
    ($trait:ident::$method:ident, $type:ident, $instruction:ident $(, $other:ident)?) => {
        impl<S: Simd> $trait for $type<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self $(, $other: Self)?) -> Self {
                each!($type, $instruction(self $(, $other)?))
            }
        }
    };
}

operator!(Add::add, Lanes, add_f64s, other);
operator!(Sub::sub, Lanes, sub_f64s, other);
operator!(Mul::mul, Lanes, mul_f64s, other);
operator!(Div::div, Lanes, div_f64s, other);
operator!(Neg::neg, Lanes, neg_f64s);
operator!(BitAnd::bitand, Mask, and_m64s, other);
operator!(BitOr::bitor, Mask, or_m64s, other);
operator!(Not::not, Mask, not_m64s);

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = REGISTERS * S::F64_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(simd, [simd.splat_f64s(value); REGISTERS])
    }

    /// From a value for each lane.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64]) -> Self {
        Self(simd, bytemuck::pod_read_unaligned(bytemuck::cast_slice(values)))
    }

    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        bytemuck::cast_slice(&self.1)
    }

    /// Puts `source[index]` in one lane for each index, and leaves the other lanes as they are.
    #[inline(always)]
    pub fn gather(&mut self, source: &[f64], indices: &[usize]) {
        let lanes: &mut [f64] = bytemuck::cast_slice_mut(&mut self.1);
        if Self::are_adjacent(indices) {
            return lanes.copy_from_slice(&source[indices[0]..][..Self::COUNT]);
        }
        for (lane, &index) in lanes.iter_mut().zip(indices) {
            *lane = source[index];
        }
    }

    #[inline(always)]
    pub fn scatter(&self, destination: &mut [f64], indices: &[usize]) {
        if Self::are_adjacent(indices) {
            return destination[indices[0]..][..Self::COUNT].copy_from_slice(self.values());
        }
        for (&lane, &index) in self.values().iter().zip(indices) {
            destination[index] = lane;
        }
    }

    /// Whether some rising indices fill all lanes without a gap.
    #[inline(always)]
    fn are_adjacent(indices: &[usize]) -> bool {
        indices.get(Self::COUNT - 1).is_some_and(|last| last - indices[0] < Self::COUNT)
    }

    /// self + a · b
    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        each!(Lanes, mul_add_e_f64s(a, b, self))
    }

    /// self − a · b
    #[inline(always)]
    pub fn minus_product(self, a: Self, b: Self) -> Self {
        each!(Lanes, negate_mul_add_e_f64s(a, b, self))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        each!(Lanes, abs_f64s(self))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        each!(Lanes, sqrt_f64s(self))
    }

    #[inline(always)]
    pub fn below(self, other: Self) -> Mask<S> {
        each!(Mask, less_than_f64s(self, other))
    }

    #[inline(always)]
    pub fn equals(self, other: Self) -> Mask<S> {
        each!(Mask, equal_f64s(self, other))
    }

    #[inline(always)]
    pub fn is_number(self) -> Mask<S> {
        self.equals(self)
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: bool) -> Self {
        Lanes::splat(simd, 0.0).below(Lanes::splat(simd, f64::from(value)))
    }

    #[inline(always)]
    pub fn select(self, yes: Lanes<S>, no: Lanes<S>) -> Lanes<S> {
        each!(Lanes, select_f64s(self, yes, no))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        let Self(simd, [a, b, c, d]) = self;
        simd.first_true_m64s(simd.or_m64s(simd.or_m64s(a, b), simd.or_m64s(c, d))) < S::F64_LANES
    }
}
