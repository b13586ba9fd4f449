//! The multiplier at which a falling function crosses zero. Newton's method usually finds it in a
//! few steps, and a bracket with bisection makes sure that something always does.

/// After this many steps, only the bits are bisected, which ends within 64 more.
const FAST_STEPS: i32 = 40;

/// The function at one multiplier.
pub struct Trial {
    /// Its value relative to its terms.
    pub excess: f64,
    /// Where Newton's method would go.
    pub newton: f64,
    /// A step that does not pass the root, for where the function is flat.
    pub stride: f64,
}

/// Searches from zero, and returns the multiplier with the excess that is left there.
pub fn root(mut trial: impl FnMut(f64) -> Trial) -> (f64, f64) {
    let (mut low, mut high) = (-f64::MAX, f64::MAX);
    let (mut multiplier, mut step) = (0.0, 0);
    loop {
        let Trial { excess, newton, stride } = trial(multiplier);
        if excess.is_nan() || excess.abs() <= 4.0 * f64::EPSILON {
            return (multiplier, excess);
        }
        *(if excess > 0.0 { &mut low } else { &mut high }) = multiplier;
        let nudged = if excess > 0.0 { multiplier.next_up() } else { multiplier.next_down() };
        let newton = if newton == multiplier { nudged } else { newton };
        if newton == nudged && excess.abs() <= 1e-14 {
            return (multiplier, excess);
        }
        let is_open = low == -f64::MAX || high == f64::MAX;
        let middle =
            if is_open { multiplier + stride * 4f64.powi(step) } else { low.midpoint(high) };
        let guesses = [newton, middle].into_iter().filter(|_| step < FAST_STEPS);
        match guesses.chain([bit_midpoint(low, high)]).find(|&next| low < next && next < high) {
            Some(next) => (multiplier, step) = (next, step + 1),
            None => return (multiplier, excess),
        }
    }
}

/// The float with as many floats below it as above it, between two others.
fn bit_midpoint(low: f64, high: f64) -> f64 {
    let reorder = |bits: i64| if bits < 0 { i64::MIN - bits } else { bits };
    let rank = |value: f64| reorder(value.to_bits() as i64);
    f64::from_bits(reorder(rank(low).midpoint(rank(high))) as u64)
}
