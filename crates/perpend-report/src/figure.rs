//! Numbers and counts as a reader wants them.

use comfy_table::{CellAlignment, Table, presets};

/// `value` to `digits` significant digits, with an exponent only if it is very large or small.
pub fn figure(value: f64, digits: usize) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.split_once('e').and_then(|(_, exponent)| exponent.parse::<isize>().ok()) {
        Some(exponent @ -4..9) => {
            format!("{value:.*}", (digits - 1).saturating_sub_signed(exponent))
        }
        Some(_) => scientific,
        None => "n/a".into(),
    }
}

/// A figure for which infinity is an answer.
pub fn unbounded(value: f64, digits: usize) -> String {
    if value == f64::INFINITY { "infinite".into() } else { figure(value, digits) }
}

pub fn p_value(chance: f64) -> String {
    if chance < 1e-300 { "<1e-300".into() } else { figure(chance, 3) }
}

/// At most six digits, and no zeros after them.
pub fn short(value: f64) -> String {
    format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value))
}

/// Lines up names on the left, then `figures` columns on the right, then any remarks on the left.
pub fn align(
    header: Vec<String>,
    rows: impl Iterator<Item = Vec<String>>,
    figures: usize,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if (1..=figures).contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// `1 row`, `2 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
pub fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 12;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_their_significant_digits() {
        let cases = [
            (2.5, "2.50000"),
            (-123_456_789.0, "-123456789"),
            (9.999_999_9, "10.0000"),
            (0.000_123_456_78, "0.000123457"),
            (1.5e-5, "1.50000e-5"),
            (1e300, "1.00000e300"),
            (-0.0, "0"),
            (f64::NAN, "n/a"),
        ];
        for (value, text) in cases {
            assert_eq!(figure(value, 6), text);
        }
    }
}
