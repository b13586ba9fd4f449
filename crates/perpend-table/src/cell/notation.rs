//! Numbers as people write them: `1.234,5`, `$1,500`, `(12)`, `−3`.

use super::{number, truth};
use crate::error::option;

const CURRENCIES: &str = "$€£¥₹₩₽₺₪฿";

/// A column's decimal mark. The other of point and comma may then separate thousands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mark {
    Point,
    Comma,
    /// A point, for want of evidence: `1.234` is a fraction, but `1,234` is refused.
    #[default]
    Presumed,
    /// Either, so both `1.234` and `1,234` are refused.
    Unknown,
}

/// How one column of one file writes its numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notation {
    pub mark: Mark,
    pub currency: Option<char>,
}

impl Notation {
    /// The finite number that `text` stands for. True is 1 and false is 0. The error is `None` for
    /// a word, and otherwise says what is wrong with this number.
    pub fn read(self, text: &str) -> Result<f64, Option<String>> {
        if let Some(truth) = truth(text) {
            return Ok(u8::from(truth).into());
        }
        let settle = || format!("set {} to \".\" or \",\"", option("decimal"));
        let amount = match (self.mark, Amount::read(text, '.'), Amount::read(text, ',')) {
            (Mark::Point, Some(amount), _) | (Mark::Comma, _, Some(amount)) => amount,
            (_, Some(a), Some(b))
                if a != b && (self.mark == Mark::Unknown || text.contains(',')) =>
            {
                return Err(Some(format!("could be {} or {}; {}", a.value, b.value, settle())));
            }
            (Mark::Presumed | Mark::Unknown, Some(amount), _) => amount,
            (Mark::Unknown, _, Some(amount)) => amount,
            (_, None, None) if is_numeric(text) => {
                return Err(Some("is a percentage; write it as a plain number".into()));
            }
            (_, None, None) => return Err(None),
            _ => {
                let problem = "does not have the decimal mark of its column; correct it, or";
                return Err(Some(format!("{problem} {}", settle())));
            }
        };
        if !amount.value.is_finite() {
            return Err(Some(
                "is not a finite number; leave the cell empty if it is missing".into(),
            ));
        }
        if amount.currency.is_some() && amount.currency != self.currency {
            let problem =
                "has a currency sign that the first rows lack; write it as a plain number";
            return Err(Some(problem.into()));
        }
        Ok(amount.value)
    }
}

/// Whether `text` is a number in any notation, or a percentage.
pub fn is_numeric(text: &str) -> bool {
    let text = text.trim_end_matches(['%', '‰']).trim_end();
    text.contains(char::is_numeric) && ['.', ','].iter().any(|&m| Amount::read(text, m).is_some())
}

/// What some cells say about their notation.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    /// How many can be read only with a decimal point.
    point: usize,
    comma: usize,
    /// How many have a mark that can be read either way, and how many have none.
    doubtful: usize,
    whole: usize,
    pub currency: Option<char>,
}

impl Votes {
    pub fn count(&mut self, text: &str) {
        let (point, comma) = (Amount::read(text, '.'), Amount::read(text, ','));
        self.point += usize::from(point.is_some() && comma.is_none());
        self.comma += usize::from(comma.is_some() && point.is_none());
        self.doubtful += usize::from(point.zip(comma).is_some_and(|(a, b)| a != b));
        self.whole += usize::from(point.is_some() && point == comma);
        self.currency = self.currency.or(point.or(comma).and_then(|amount| amount.currency));
    }

    /// Whether numbers such as `12.500` stand among numbers such as `987`.
    pub fn suggest_thousands(self) -> bool {
        self.doubtful > 0 && self.whole > 0
    }

    pub fn winner(self) -> Option<Mark> {
        let mark = if self.comma > self.point { Mark::Comma } else { Mark::Point };
        (self.point + self.comma > 0).then_some(mark)
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Amount {
    value: f64,
    currency: Option<char>,
}

impl Amount {
    fn read(text: &str, mark: char) -> Option<Self> {
        if let Some(value) = number(text).filter(|_| mark == '.' || !text.contains('.')) {
            return Some(Self { value, currency: None });
        }
        let mut text: String = text.chars().map(as_typed_in_ascii).collect();
        let currency = text.find(|c| CURRENCIES.contains(c));
        let currency = currency.filter(|&at| is_at_an_end(&text, at)).map(|at| text.remove(at));
        let start = text.find(|c: char| c.is_ascii_digit() || c == mark)?;
        let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
        let sign = match (text[..start].trim(), text[end..].trim()) {
            // `="12"` is how exports keep a spreadsheet from reformatting a cell.
            ("" | "+", "") | ("=\"", "\"") => 1.0,
            ("-", "") | ("", "-") | ("(", ")") => -1.0,
            _ => return None,
        };
        Some(Self { value: sign * unsigned(text.get(start..end)?, mark)?, currency })
    }
}

fn is_at_an_end(text: &str, at: usize) -> bool {
    [&text[..at], &text[at..]].iter().any(|side| !side.contains(|c: char| c.is_ascii_digit()))
}

fn as_typed_in_ascii(letter: char) -> char {
    match letter {
        '−' | '–' => '-',
        '’' => '\'',
        // The full-width forms repeat ASCII in its order.
        '！'..='～' => char::from((u32::from(letter) - u32::from('！')) as u8 + b'!'),
        _ => letter,
    }
}

fn unsigned(digits: &str, mark: char) -> Option<f64> {
    let (whole, fraction) = digits.split_at(digits.find([mark, 'e', 'E']).unwrap_or(digits.len()));
    if mark != '.' && fraction.contains('.') {
        return None;
    }
    let whole = match whole.chars().find(|c| !c.is_ascii_digit()) {
        None => whole.to_owned(),
        Some(separator) => ungrouped(whole, separator)?,
    };
    number(whole + &fraction.replace(mark, "."))
}

/// The digits of `1,234,567`, or of the Indian `12,34,567`.
fn ungrouped(whole: &str, separator: char) -> Option<String> {
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let all_are = |size: usize| first.len() <= size && middle.iter().all(|g| g.len() == size);
    let is_regular = (all_are(3) || (separator == ',' && all_are(2))) && last.len() == 3;
    let starts_well = first.starts_with(|c| matches!(c, '1'..='9'));
    let digits = groups.concat();
    let is_number = digits.bytes().all(|byte| byte.is_ascii_digit());
    (".,' ".contains(separator) && is_regular && starts_well && is_number).then_some(digits)
}
