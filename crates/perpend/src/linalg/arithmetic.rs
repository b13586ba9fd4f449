//! Exact operations on floats, and the indices of symmetric matrices.

use qd::Quad;

/// The largest power of two up to `size` that has a normal reciprocal. The unit of zero is 1.
#[inline]
pub fn unit_of(size: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    if size == 0.0 {
        return 1.0;
    }
    f64::from_bits(size.to_bits() & EXPONENT).clamp(f64::MIN_POSITIVE, f64::MIN_POSITIVE.recip())
}

/// The power of two nearest to 1 / `size`. Scaling by it rounds nothing.
#[inline]
pub fn reciprocal_power_of_two(size: f64) -> f64 {
    let exponent = ((size * std::f64::consts::SQRT_2).to_bits() >> 52).clamp(1, 2045);
    f64::from_bits((2046 - exponent) << 52)
}

/// The size of an unknown, with 1 for zero.
pub fn magnitude(value: f64) -> f64 {
    if value == 0.0 { 1.0 } else { value.abs() }
}

/// The rounded sum, and exactly what it lost.
#[inline(always)]
pub fn two_sum(a: f64, b: f64) -> Quad {
    let sum = a + b;
    let b_part = sum - a;
    Quad(sum, (a - (sum - b_part)) + (b - b_part))
}

/// Adds a term whose words may overlap, to 32 digits of the larger of the two.
#[inline(always)]
pub fn accumulate(sum: Quad, term: Quad) -> Quad {
    let Quad(high, lost) = two_sum(sum.0, term.0);
    two_sum(high, lost + (sum.1 + term.1))
}

/// qd's product, in a form that is compiled for the instruction set of its caller.
#[inline(always)]
pub fn product(a: Quad, b: Quad) -> Quad {
    let high = a.0 * b.0;
    let low = a.1.mul_add(b.0, a.0.mul_add(b.1, a.0.mul_add(b.0, -high)));
    let sum = high + low;
    Quad(sum, low - (sum - high))
}

/// The product with a power of two.
#[inline(always)]
pub fn scaled(value: Quad, power: f64) -> Quad {
    Quad(value.0 * power, value.1 * power)
}

/// The number of entries in the first `rows` rows of a lower triangle.
#[inline(always)]
pub fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

/// The place of an entry on or below the diagonal, in a triangle that is stored row after row.
#[inline(always)]
pub fn position(row: usize, column: usize) -> usize {
    triangle(row) + column
}

/// Copies the lower triangle of a row-major square onto the upper.
pub fn mirror(square: &mut [f64], size: usize) {
    const STRIP: usize = 32;
    for top in (0..size).step_by(STRIP) {
        let bottom = size.min(top + STRIP);
        for column in 0..bottom {
            for row in top.max(column + 1)..bottom {
                square[column * size + row] = square[row * size + column];
            }
        }
    }
}
