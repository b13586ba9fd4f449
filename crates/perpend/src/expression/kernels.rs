//! Operations on a block of rows, as loops without branches that the compiler vectorises.
//!
//! The common functions are series on a reduced argument. Each answers NaN outside its range, and
//! a second pass gives those few rows to the system's library. Nothing is fused, so a series gives
//! the same bits on every processor.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use super::{Function, Operation};

/// Adding this rounds to a whole number, which the low bits of the sum then hold.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// ln 2 and π/2 as sums. The leading parts are short, so their whole multiples are exact.
const LN_2_PARTS: [f64; 2] = [0.6931471805592082, 7.371002565167799e-13];
const HALF_PI_PARTS: [f64; 3] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21];

#[derive(Clone, Copy)]
pub enum Values<'a> {
    Same(f64),
    Each(&'a [f64]),
}

impl Values<'_> {
    #[inline(always)]
    fn get(self, row: usize) -> f64 {
        match self {
            Self::Same(value) => value,
            Self::Each(values) => values[row],
        }
    }
}

/// `out[row] = $value` for the operands' values in that row. A closure might not be inlined.
macro_rules! map {
    ($out:ident, |$a:ident, $b:ident| $value:expr) => {
        match ($a, $b) {
            (Values::Each(a), Values::Each(b)) => {
                for (out, (&$a, &$b)) in $out.iter_mut().zip(a.iter().zip(b)) {
                    *out = $value;
                }
            }
            (Values::Same($a), _) => map!($out, |$b| $value),
            (_, Values::Same($b)) => map!($out, |$a| $value),
        }
    };
    ($out:ident, |$x:ident| $value:expr) => {
        match $x {
            Values::Same($x) => $out.fill($value),
            Values::Each(x) => {
                for (out, &$x) in $out.iter_mut().zip(x) {
                    *out = $value;
                }
            }
        }
    };
}

#[inline(always)]
pub fn copy(x: Values<'_>, out: &mut [f64]) {
    map!(out, |x| x);
}

#[inline(always)]
pub fn binary(operation: Operation, a: Values<'_>, b: Values<'_>, out: &mut [f64]) {
    match operation {
        Operation::Add => map!(out, |a, b| a + b),
        Operation::Subtract => map!(out, |a, b| a - b),
        Operation::Multiply => map!(out, |a, b| a * b),
        Operation::Divide => map!(out, |a, b| a / b),
        Operation::Scale => map!(out, |a, b| Operation::Scale.at(a, b)),
        Operation::CopySign => map!(out, |a, b| a.copysign(b)),
        Operation::Power => {
            map!(out, |a, b| exp(b * log(a)));
            mend(out, |row| a.get(row).powf(b.get(row)));
        }
    }
}

#[inline(always)]
pub fn call(function: Function, x: Values<'_>, out: &mut [f64]) {
    match function {
        Function::Sqrt => return map!(out, |x| x.sqrt()),
        Function::Abs => return map!(out, |x| x.abs()),
        Function::Exp => map!(out, |x| exp(x)),
        Function::Log => map!(out, |x| log(x)),
        Function::Sin => map!(out, |x| sine(x, 0)),
        Function::Cos => map!(out, |x| sine(x, 1)),
        _ => out.fill(f64::NAN),
    }
    mend(out, |row| function.at(x.get(row)));
}

/// Replaces each NaN with the `exact` value of its row.
#[inline(always)]
fn mend(out: &mut [f64], exact: impl Fn(usize) -> f64) {
    let mut gaps = 0_u64;
    for value in &*out {
        gaps += u64::from(value.is_nan());
    }
    if gaps > 0 {
        let rows = out.iter_mut().enumerate().filter(|(_, value)| value.is_nan());
        rows.for_each(|(row, value)| *value = exact(row));
    }
}

/// eˣ = 2ᵏ (1 + r + r² (1/2! + r/3! + ...)), where x = k ln 2 + r.
#[inline(always)]
fn exp(x: f64) -> f64 {
    const EVEN: [f64; 6] = reciprocal_factorials(2);
    const ODD: [f64; 6] = reciprocal_factorials(3);
    let rounded = x * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = (x - k * LN_2_PARTS[0]) - k * LN_2_PARTS[1];
    let square = r * r;
    let series = 1.0 + (r + square * (polynomial(EVEN, square) + r * polynomial(ODD, square)));
    let value = f64::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 52));
    let outside = if x < -746.0 { 0.0 } else { f64::NAN };
    if x.abs() < 707.0 { value } else { outside }
}

/// ln x = k ln 2 + 2 artanh s, where x = 2ᵏ (1 + f) and s = f / (2 + f).
#[inline(always)]
fn log(x: f64) -> f64 {
    const SERIES: [f64; 10] = {
        let (mut terms, mut n) = ([0.0; 10], 0);
        while n < terms.len() {
            terms[n] = 2.0 / (2 * n + 3) as f64;
            n += 1;
        }
        terms
    };
    const ONE: u64 = 1.0_f64.to_bits();
    // Counting octaves from √½ centres 1 + f on 1.
    let biased = x.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits()) >> 52;
    let f = f64::from_bits(x.to_bits().wrapping_add(ONE).wrapping_sub(biased << 52)) - 1.0;
    let k = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + 1023.0);
    let s = f / (2.0 + f);
    let small = s * (f - s * s * polynomial(SERIES, s * s)) - k * LN_2_PARTS[1];
    let value = k * LN_2_PARTS[0] + (f - small);
    if (1e-300..1e300).contains(&x) { value } else { f64::NAN }
}

/// sin(x + turns · π/2), from the sine or cosine of r, where x = k π/2 + r.
#[inline(always)]
fn sine(x: f64, turns: u64) -> f64 {
    const EVEN: [f64; 8] = reciprocal_factorials(2);
    const ODD: [f64; 8] = reciprocal_factorials(3);
    let rounded = x * FRAC_2_PI + ROUNDER;
    let (k, quadrant) = (rounded - ROUNDER, rounded.to_bits().wrapping_add(turns));
    let r = ((x - k * HALF_PI_PARTS[0]) - k * HALF_PI_PARTS[1]) - k * HALF_PI_PARTS[2];
    let t = -(r * r);
    let (sin, cos) = (r + r * t * polynomial(ODD, t), 1.0 + t * polynomial(EVEN, t));
    let size = if quadrant & 1 == 0 { sin } else { cos };
    let value = f64::from_bits(size.to_bits() ^ ((quadrant & 2) << 62));
    if x.abs() < 1e6 { value } else { f64::NAN }
}

#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum * x + coefficients[power];
    }
    sum
}

/// 1/first!, 1/(first + 2)! and so on.
const fn reciprocal_factorials<const N: usize>(first: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut n) = ([0.0; N], 1.0, 1);
    while n < first + 2 * N - 1 {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(2) {
            terms[(n - first) / 2] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_agrees_with_the_system_library() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let edges = [0.0, 1.0, 706.9, 709.7, 709.8, 745.1, 746.1, 5e-324, f64::INFINITY, f64::NAN];
        let sizes = (0..40_000).map(|k| 10f64.powf((rng.f64() - 0.5) * [4.0, 14.0, 620.0][k % 3]));
        let x: Vec<f64> = sizes.chain(edges).flat_map(|size| [size, -size]).collect();
        let mut out = vec![0.0; x.len()];
        for function in Function::all() {
            assert_eq!(Function::named(function.name()), Some(function));
            call(function, Values::Each(&x), &mut out);
            for (&x, &found) in x.iter().zip(&out) {
                let exact = function.at(x);
                let is_close = (found - exact).abs() <= 2.0 * f64::EPSILON * exact.abs();
                let is_same = found == exact || found.is_nan() && exact.is_nan();
                assert!(is_close || is_same, "{function:?}({x:e}) is {exact:e}, not {found:e}");
            }
        }
    }
}
