//! The text around a plot: its ticks, and how much room names take in any script.

use std::sync::Arc;

use kuva::render::render_utils::{compute_tick_step, generate_ticks_with_step};
use unicode_width::UnicodeWidthChar;

use super::chart::Axis;
use crate::figure::figure;

/// A generous width for a Latin letter at the size of the text.
const LETTER: f64 = 7.2;

/// Where the ticks of an axis fall, and what they say. Kuva flattens a very short axis, so it is
/// given places in units of the step.
pub struct Ticks {
    pub step: f64,
    pub range: [f64; 2],
    pub text: Arc<dyn Fn(f64) -> String + Send + Sync>,
    pub widest: f64,
}

impl Ticks {
    /// About `count` of them.
    pub fn new(axis: &Axis, [low, high]: [f64; 2], count: usize) -> Self {
        let (is_log, is_named) = (axis.is_log, !axis.names.is_empty());
        let step = match compute_tick_step(low, high, count) {
            _ if is_named => 1.0,
            step if axis.is_count || is_log => step.ceil(),
            step => step,
        };
        let range = [low / step, high / step];
        // Enough digits to tell each tick from the next.
        let steps = range[0].abs().max(range[1].abs());
        let digits = (steps.log10().ceil().max(0.0) as usize + 2).min(17);
        let text = move |at: f64| match at.round() * step {
            _ if is_named => String::new(),
            at if is_log => compact(10f64.powf(at), 1),
            at => compact(at, digits),
        };
        let places = generate_ticks_with_step(range[0], range[1], 1.0).into_iter();
        let widest = places.map(|at| width(&text(at))).fold(0.0, f64::max);
        Self { step, range, widest, text: Arc::new(text) }
    }
}

pub fn width(text: &str) -> f64 {
    text.chars().map(letter_width).sum()
}

fn letter_width(letter: char) -> f64 {
    let is_broad = letter.is_uppercase() || "mw@%…".contains(letter);
    LETTER * (letter.width().unwrap_or(1) as f64 + 0.6 * f64::from(is_broad))
}

/// Cut to about this width, and without the characters that XML forbids.
pub fn shortened(text: &str, room: f64) -> String {
    let is_allowed =
        |letter: char| !letter.is_control() && !matches!(letter, '\u{fffe}' | '\u{ffff}');
    let (mut short, mut used) = (String::new(), 0.0);
    for letter in text.chars().map(|letter| if is_allowed(letter) { letter } else { ' ' }) {
        used += letter_width(letter);
        if used > room {
            return short + "…";
        }
        short.push(letter);
    }
    short
}

/// A figure without its trailing zeros.
fn compact(value: f64, digits: usize) -> String {
    let full =
        if value.abs() >= 1e7 { format!("{value:.*e}", digits - 1) } else { figure(value, digits) };
    let (number, exponent) = full.split_at(full.find('e').unwrap_or(full.len()));
    let number = if number.contains('.') {
        number.trim_end_matches('0').trim_end_matches('.')
    } else {
        number
    };
    format!("{number}{exponent}")
}
