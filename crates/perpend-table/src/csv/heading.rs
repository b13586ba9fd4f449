//! Which of the first rows names the columns, and where the data starts.
//!
//! A wrong choice cannot pass unnoticed, since the formula's names must then be found in that row.

use super::Separator;
use super::sample::Row;
use crate::cell::{self, Missing};
use crate::table::HeaderRow;
use crate::table::header::{column_name, made_up_name};

pub struct Heading {
    /// The row with the names.
    pub names: Option<usize>,
    /// The first row of data.
    pub data: usize,
}

/// Two rows of words stand above the numbers, and either might name the columns.
pub struct TwoHeaders(pub usize, pub usize);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Empty,
    Missing,
    Number,
    Word,
}

/// What a row has in the columns that the data uses.
struct Shape {
    /// In the columns of numbers.
    words: usize,
    numbers: usize,
    /// Whether it reaches into no more than half of the columns.
    is_narrow: bool,
    /// Whether it has something in every column, except perhaps some row labels at the left.
    is_full: bool,
}

impl Shape {
    fn is_wordy(&self) -> bool {
        self.words > 0 && self.numbers == 0
    }

    fn is_data(&self) -> bool {
        self.numbers > 0 && self.words == 0 && !self.is_narrow
    }

    fn is_title(&self) -> bool {
        self.is_narrow && !self.is_full && self.numbers == 0
    }
}

impl Heading {
    /// `rows` is not empty. With a declared line, it starts at that line.
    pub fn find(
        rows: &[Row<'_>],
        declared: Option<HeaderRow>,
        missing: &Missing,
    ) -> Result<Self, TwoHeaders> {
        let shapes = shapes(rows, missing);
        let wordy_after = |row: usize| shapes[row + 1..].iter().take_while(|s| s.is_wordy());
        match declared {
            Some(HeaderRow::Absent) => return Ok(Self { names: None, data: 0 }),
            Some(_) => return Ok(Self { names: Some(0), data: 1 + wordy_after(0).count() }),
            None => {}
        }
        let top = &shapes[..shapes.iter().position(Shape::is_data).unwrap_or(shapes.len())];
        let names = (top.iter().position(|shape| shape.is_full && shape.is_wordy()))
            .or_else(|| top.iter().position(|shape| shape.words > 0 && !shape.is_title()));
        let Some(names) = names else {
            let first = shapes.iter().position(|shape| !shape.is_title()).unwrap_or(0);
            let names =
                (shapes[first].numbers == 0 || are_names(&rows[first..], missing)).then_some(first);
            return Ok(Self { names, data: first + usize::from(names.is_some()) });
        };
        match wordy_after(names).position(|shape| shape.words > 1) {
            Some(offset) => Err(TwoHeaders(names, names + 1 + offset)),
            None => Ok(Self { names: Some(names), data: names + 1 }),
        }
    }

    /// The name of each column, up to the last that has one.
    pub fn column_names(&self, rows: &[Row<'_>], separator: Separator) -> Vec<String> {
        let data = &rows[self.data..];
        let Some(row) = self.names.map(|row| &rows[row]) else {
            return (0..data.iter().map(filled_width).max().unwrap_or(0))
                .map(made_up_name)
                .collect();
        };
        let mut names: Vec<_> = row.texts().map(|text| column_name(&text)).collect();
        // NumPy writes its header as a comment.
        if let Some(name) = names[0].strip_prefix("# ").filter(|name| !name.starts_with("of ")) {
            names[0] = name.into();
        } else if names[0] == "#" && data.first().is_some_and(|row| row.width() < names.len()) {
            names.remove(0);
        } else if are_numbered(data, names.len(), separator) {
            names.insert(0, String::new());
        }
        while names.pop_if(|name| name.is_empty()).is_some() {}
        names
    }
}

fn kind(text: &str, missing: &Missing) -> Kind {
    match text {
        "" => Kind::Empty,
        _ if missing.has_for_number(text) => Kind::Missing,
        _ if cell::is_numeric(text) || cell::truth(text).is_some() => Kind::Number,
        _ => Kind::Word,
    }
}

/// The later half of the rows shows which columns are used, and which of them hold numbers.
fn shapes(rows: &[Row<'_>], missing: &Missing) -> Vec<Shape> {
    let kinds = |row: &Row<'_>| row.texts().map(|text| kind(&text, missing)).collect();
    let rows: Vec<Vec<Kind>> = rows.iter().map(kinds).collect();
    let mut tallies = vec![[0_usize; 4]; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows[rows.len() / 2..] {
        tallies.iter_mut().zip(row).for_each(|(tally, &kind)| tally[kind as usize] += 1);
    }
    let is_used = |[_, filled @ ..]: &[usize; 4]| filled != &[0; 3];
    let is_numeric = |&[.., numbers, words]: &[usize; 4]| numbers > 0 && numbers >= words;
    let used = tallies.iter().filter(|tally| is_used(tally)).count();
    let shape = |row: &Vec<Kind>| {
        let cells = || row.iter().zip(&tallies).filter(|(_, tally)| is_used(tally));
        let count = |kind| cells().filter(|&(&k, tally)| k == kind && is_numeric(tally)).count();
        let labels = cells().take_while(|(kind, _)| **kind == Kind::Empty).count();
        let filled = cells().filter(|(kind, _)| **kind != Kind::Empty).count();
        Shape {
            words: count(Kind::Word),
            numbers: count(Kind::Number),
            is_narrow: 2 * filled <= used,
            is_full: labels + filled == used && labels <= filled,
        }
    };
    rows.iter().map(shape).collect()
}

/// Whether the first row, which has numbers above numbers, is a header such as `city,2023,2024` or
/// the `0,1,2` that pandas writes.
fn are_names(rows: &[Row<'_>], missing: &Missing) -> bool {
    let texts: Vec<_> = rows[0].texts().collect();
    let numbers = || texts.iter().filter(|text| kind(text, missing) == Kind::Number);
    let recurs = |column: usize| rows[1..].iter().any(|row| row.text(column) == texts[column]);
    let word = texts.iter().position(|text| kind(text, missing) == Kind::Word);
    let is_labelled = word.map_or(texts[0].is_empty(), |column| !recurs(column));
    let values: Vec<_> = numbers().map(|text| cell::number(&**text)).collect();
    let counts_from_zero = (0..).zip(&values).all(|(count, value)| *value == Some(count.into()));
    (is_labelled && values.is_sorted_by(|a, b| a < b)) || (counts_from_zero && values.len() > 2)
}

/// Whether the rows start with their numbers, for which R and pandas write no cell in the header.
fn are_numbered(rows: &[Row<'_>], names: usize, separator: Separator) -> bool {
    let number = |row: &Row<'_>| {
        let is_set_apart = separator == Separator::Spaces || row.is_quoted(0);
        let has_one_more = row.width() == names + 1 && filled_width(row) == names + 1;
        row.text(0).parse::<u64>().ok().filter(|_| is_set_apart && has_one_more)
    };
    let numbers: Option<Vec<_>> = rows.iter().map(number).collect();
    numbers.is_some_and(|numbers| !numbers.is_empty() && numbers.is_sorted_by(|a, b| a < b))
}

fn filled_width(row: &Row<'_>) -> usize {
    (0..row.width()).rfind(|&column| !row.text(column).is_empty()).map_or(0, |last| last + 1)
}
