//! Numbers as programs write them, read at full speed.

use std::ops::Range;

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

/// Reads up to 7 digits, the decimal mark and up to 8 more, eight bytes at a time and without a branch on
/// the sign or the lengths. All the digits make an integer below 2^53 and the power of ten is
/// exact, so one division gives the correctly rounded value.
#[inline(always)]
fn short_decimal(block: &[u8], Range { start, end }: Range<usize>, mark: u8) -> Option<f64> {
    const POWERS: [i64; 9] =
        [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let window: &[u8; 24] = block.get(start..)?.first_chunk()?;
    let digits_at = |at: usize| {
        let bytes = window[at..].first_chunk()?;
        Some(u64::from_le_bytes(*bytes) ^ (EACH_BYTE * u64::from(b'0')))
    };
    let negative = window[0] == b'-';
    let first = usize::from(negative);
    let whole = digits_at(first)?;
    let whole_length = leading_digits(whole);
    let point = first + whole_length;
    let fraction = digits_at(point + 1)?;
    let has_point = window[point] == mark;
    let fraction_length = if has_point { leading_digits(fraction) } else { 0 };
    let length = point + usize::from(has_point) + fraction_length;
    if length != end - start || !(1..8).contains(&whole_length) {
        return None;
    }
    let scale = POWERS[fraction_length];
    let digits = integer(whole, whole_length) * scale + integer(fraction, fraction_length);
    let size = digits as f64 / scale as f64;
    Some(f64::from_bits(size.to_bits() | u64::from(negative) << 63))
}

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// How many of the first bytes are below 10.
#[inline(always)]
fn leading_digits(bytes: u64) -> usize {
    let others = (bytes.wrapping_add(EACH_BYTE * (0x80 - 10)) | bytes) & (EACH_BYTE * 0x80);
    others.trailing_zeros() as usize / 8
}

/// The integer whose digits are the first `length` bytes: joins pairs, then fours, then eights.
#[inline(always)]
fn integer(bytes: u64, length: usize) -> i64 {
    let ones = bytes.unbounded_shl(64 - 8 * length as u32);
    let pairs = ones.wrapping_mul(1 + (10 << 8)) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(1 + (100 << 16)) >> 16 & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(1 + (10_000 << 32)) >> 32) as i64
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
            let block = format!("7,{cell},12345678901234567890123\n");
            let found = plain_number(block.as_bytes(), 2..2 + cell.len(), Mark::Point);
            let expected = cell.parse::<f64>().ok().filter(|value| value.is_finite());
            assert_eq!(found.map(f64::to_bits), expected.map(f64::to_bits), "{cell}");
        }
    }
}
