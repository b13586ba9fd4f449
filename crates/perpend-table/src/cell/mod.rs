//! What a cell means: a number, text, or nothing.

mod missing;
mod notation;
mod plain;

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

pub use missing::Missing;
pub use notation::{Mark, Notation, Votes, is_numeric};
pub use plain::{number, plain_number};

/// `text` without the differences that nobody sees: spaces around it, kinds of space, invisible
/// letters, and accents stored apart.
pub fn tidy(text: Cow<'_, str>) -> Cow<'_, str> {
    match text {
        Cow::Borrowed(text) if text.is_ascii() => text.trim().into(),
        _ => {
            let visible = text.chars().filter(|c| !"\u{ad}\u{200b}\u{2060}\u{feff}".contains(*c));
            let spaced = visible.map(|c| if c.is_whitespace() && !c.is_ascii() { ' ' } else { c });
            spaced.nfc().collect::<String>().trim().to_owned().into()
        }
    }
}

/// `true` or `false`, in any case.
pub fn truth(text: &str) -> Option<bool> {
    let is = |word| text.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

/// Whether `text` reads like `2024-01-31`, `31.1.24 18.00`, `3 Jan 2024` or `6:30 PM`.
pub fn is_date_or_time(text: &str) -> bool {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    const CLOCK_WORDS: [&str; 6] = ["t", "z", "am", "pm", "utc", "gmt"];
    let text = text.to_lowercase();
    let runs = |of: fn(char) -> bool| text.split(move |c| !of(c)).filter(|run| !run.is_empty());
    let is_month = |word: &&str| MONTHS.iter().any(|month| word.starts_with(month));
    let words = || runs(|c| c.is_alphabetic() && !"年月日".contains(c));
    let parts = runs(|c| c.is_ascii_digit()).count() + words().filter(is_month).count();
    words().all(|word| is_month(&word) || CLOCK_WORDS.contains(&word))
        && (parts >= 3 || (parts == 2 && text.contains(':')))
}
