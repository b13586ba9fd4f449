//! Tables go in as text and come out as models, through the public interface alone.

mod constraints;
mod dialects;
mod formats;
mod formulas;
mod predictions;
mod reading;
mod saved;

use std::io::Cursor;

use perpend::{Settings, Threads};
use perpend_table::{Model, Regression, Result, Table};

fn table(text: impl AsRef<[u8]>) -> Table {
    open(text).unwrap()
}

fn open(text: impl AsRef<[u8]>) -> Result<Table> {
    Table::from_reader("t.csv", Cursor::new(text.as_ref().to_vec()))
}

fn fit(formula: &str, text: impl AsRef<[u8]>) -> Result<Model> {
    fit_on(3, &Regression::new(formula)?, text)
}

fn fit_on(threads: usize, regression: &Regression, text: impl AsRef<[u8]>) -> Result<Model> {
    let settings = Settings { threads: Threads::new(threads)?, ..Settings::default() };
    regression.fit(open(text)?, &settings)
}

fn weighted_by_w(regression: Regression) -> Regression {
    Regression { weights: Some("w".into()), ..regression }
}

/// A header and `count` rows.
fn rows(header: &str, count: usize, row: impl FnMut(usize) -> String) -> String {
    std::iter::once(header.to_owned()).chain((0..count).map(row)).map(|line| line + "\n").collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-11 * b.abs().max(1.0);
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(close);
    assert!(agree, "found {found:?}, expected {expected:?}");
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let Err(error) = result else { panic!("accepted, in place of: {words}") };
    assert!(error.to_string().contains(words), "{error}\ndoes not say: {words}");
}

/// Up to `longest` pieces, drawn at random.
fn babble(random: &mut fastrand::Rng, pieces: &[&str], longest: usize) -> String {
    (0..random.usize(..=longest)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}
