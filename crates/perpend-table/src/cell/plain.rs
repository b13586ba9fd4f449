//! Numbers as programs write them, read at full speed.

use std::ops::Range;

use wide::bytemuck::cast;
use wide::{i16x8, u8x16, u16x8};

use super::Mark;

/// The number that all of `text` spells, which may be infinite or NaN.
pub fn number(text: impl AsRef<[u8]>) -> Option<f64> {
    fast_float2::parse(text).ok()
}

/// The finite number at `span`, if the cell is one and nothing else.
#[inline(always)]
pub fn plain_number(block: &[u8], span: Range<usize>, mark: Mark) -> Option<f64> {
    let long = match mark {
        Mark::Point | Mark::Presumed => match short_decimal(block, span.clone(), b'.') {
            None => number(block[span].trim_ascii()),
            short => return short,
        },
        Mark::Comma => match short_decimal(block, span.clone(), b',') {
            None => with_comma(block[span].trim_ascii()),
            short => return short,
        },
        Mark::Unknown => Some(&block[span]).filter(|cell| !cell.contains(&b'.')).and_then(number),
    };
    long.filter(|value| value.is_finite())
}

fn with_comma(cell: &[u8]) -> Option<f64> {
    let mut buffer = [0; 32];
    let swapped = buffer.get_mut(..cell.len())?;
    for (swapped, &byte) in swapped.iter_mut().zip(cell) {
        *swapped = match byte {
            b',' => b'.',
            b'.' => b',',
            _ => byte,
        };
    }
    number(swapped)
}

/// Reads a sign and up to 15 digits and marks from the 16 bytes that end the cell, without a branch
/// on the sign or the lengths. The digits make an integer below 2^53 and the power of ten is exact,
/// so one division gives the correctly rounded value.
#[inline(always)]
fn short_decimal(block: &[u8], Range { start, end }: Range<usize>, mark: u8) -> Option<f64> {
    // By the bytes after the mark, which are all 16 if there is none.
    const SCALES: [f64; 17] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e0];
    let window: &[u8; 17] = block.get(..end)?.last_chunk()?;
    let negative = *block.get(start)? == b'-';
    let length = (end - start).wrapping_sub(usize::from(negative));
    if !(1..16).contains(&length) || cfg!(target_endian = "big") {
        return None;
    }
    let (before, bytes) =
        (u8x16::from_array(*window.first_chunk()?), u8x16::from_array(*window.last_chunk()?));
    let marks = (bytes.simd_eq(u8x16::splat(mark)) & last_lanes(length)).to_bitmask() as u16;
    let (decimals, count) = (marks.leading_zeros() as usize, length - usize::from(marks != 0));
    // What stands before the mark moves up by one lane, over it.
    let closed_up = last_lanes(decimals).bitselect(bytes, before);
    let digits = (closed_up - u8x16::splat(b'0')) & last_lanes(count);
    if count == 0 || digits.min(u8x16::splat(9)).simd_eq(digits).to_bitmask() != 0xffff {
        return None;
    }
    let size = integer(digits) / SCALES[decimals];
    Some(f64::from_bits(size.to_bits() | u64::from(negative) << 63))
}

/// A mask of the last `count` lanes.
#[inline(always)]
fn last_lanes(count: usize) -> u8x16 {
    const RAMP: &[u8] = [[0; 16], [u8::MAX; 16]].as_flattened();
    u8x16::from_array(*RAMP[count..].first_chunk().expect("there are 16 lanes"))
}

/// The integer with these digits: joins pairs, then fours, then eights.
#[inline(always)]
fn integer(digits: u8x16) -> f64 {
    let pairs: u16x8 = (cast::<_, u16x8>(digits) * u16x8::splat(1 + (10 << 8))) >> 8;
    let fours = cast::<_, i16x8>(pairs).dot(i16x8::from_array([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(cast([fours, fours]));
    let [high, low, ..] =
        fours.dot(i16x8::from_array([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    (i64::from(high) * 100_000_000 + i64::from(low)) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_match_the_standard_library_bit_for_bit() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300_000 {
            let letters: &[u8] = if random.bool() { b"0123456789" } else { b"0123456789.-+e/:" };
            let mut cell = ["", "-"][random.usize(..2)].to_owned();
            for part in ["", "."].iter().take(random.usize(1..=2)) {
                cell += part;
                let length = random.usize(..11);
                cell.extend((0..length).map(|_| letters[random.usize(..letters.len())] as char));
            }
            let expected = cell.parse::<f64>().ok().filter(|value| value.is_finite());
            for (mark, letter) in [(Mark::Point, "."), (Mark::Comma, ",")] {
                let block = format!("-1234567.890123.5;{cell};1\n").replace('.', letter);
                let found = plain_number(block.as_bytes(), 18..18 + cell.len(), mark);
                assert_eq!(found.map(f64::to_bits), expected.map(f64::to_bits), "{cell}");
            }
        }
    }
}
