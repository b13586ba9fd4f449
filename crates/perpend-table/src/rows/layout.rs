//! Which column of the design matrix holds which term, and filling that matrix.

use std::borrow::Cow;

use perpend::{Fit, Matrix};

use super::window::Window;
use super::{Batch, Frame};
use crate::design::{Design, Predictor, Variable, check_indicators};
use crate::{IndexSet, Result};

#[derive(Clone, Default)]
pub struct Layout {
    /// For each column, its term and then the code of each category in that term.
    keys: IndexSet<Vec<usize>>,
    /// A fitted model has its columns, and none for a baseline. Otherwise each new key adds one.
    is_fixed: bool,
    indicators: usize,
    /// Column after column.
    values: Vec<f64>,
}

impl Layout {
    /// Exactly these columns, in order.
    pub fn fixed(design: &Design, predictors: &[Predictor], frame: &Frame) -> Self {
        let keys = predictors.iter().filter_map(|predictor| key(design, predictor, frame));
        Self { keys: keys.collect(), is_fixed: true, ..Self::default() }
    }

    pub fn columns(&self) -> usize {
        self.keys.len()
    }

    /// How many of them come from categories.
    pub fn indicators(&self) -> usize {
        self.indicators
    }

    /// Whether a row has so many zeros that it is quicker to list the rest.
    pub fn is_sparse(&self, design: &Design) -> bool {
        self.columns() > 100 + 6 * design.terms.len()
    }

    /// About how many values a row of the next batch will have. A sparse row has few.
    pub fn width(&self, design: &Design) -> usize {
        if self.is_sparse(design) { 0 } else { self.columns() }.max(design.terms.len())
    }

    /// The column that holds `predictor`, if any row has had its levels.
    pub fn position(&self, design: &Design, predictor: &Predictor, frame: &Frame) -> Option<usize> {
        self.keys.get_index_of(&key(design, predictor, frame)?)
    }

    /// Each category with each level that a row has had, with repeats.
    pub fn levels<'a>(
        &'a self,
        design: &'a Design,
        frame: &'a Frame,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let codes = self.keys.iter().flat_map(|key| design.categories(key[0]).zip(&key[1..]));
        codes.map(|(category, &code)| (category, &*frame.dictionary(category).levels()[code]))
    }

    /// The value of each term in these rows, and the column that it goes to.
    pub fn terms<'a>(&mut self, design: &Design, batch: &Batch<'a>) -> Result<Vec<Term<'a>>> {
        let of_term = |(term, variables): (usize, &Vec<Variable>)| {
            let codes: Vec<_> = design.categories(term).map(|name| batch.codes(name)).collect();
            let mut key = vec![term; 1 + codes.len()];
            let mut columns = Vec::new();
            for row in 0..codes.first().map_or(1, |codes| codes.len()) {
                key[1..].iter_mut().zip(&codes).for_each(|(code, all)| *code = all[row] as usize);
                columns.push(self.column(&key)?);
            }
            Ok(Term { values: numeric_product(variables, batch)?, columns })
        };
        design.terms.iter().enumerate().map(of_term).collect()
    }

    /// The design matrix of these rows.
    pub fn fill(&mut self, design: &Design, batch: &Batch<'_>) -> Result<Matrix<'_>> {
        let terms = self.terms(design, batch)?;
        self.spread(&terms, batch.rows().len())
    }

    /// The same from its terms.
    pub fn spread(&mut self, terms: &[Term<'_>], rows: usize) -> Result<Matrix<'_>> {
        self.values.clear();
        self.values.resize(self.keys.len() * rows, 0.0);
        for term in terms {
            if let [Some(column)] = term.columns[..] {
                self.values[column * rows..][..rows].copy_from_slice(&term.values);
                continue;
            }
            for row in 0..rows {
                term.entry(row)
                    .inspect(|&(column, value)| self.values[column * rows + row] = value);
            }
        }
        Ok(Matrix::column_major(&self.values, rows, self.keys.len())?)
    }

    /// The predictions of a fit of these columns.
    pub fn predict(&mut self, fit: &Fit, design: &Design, batch: &Batch<'_>) -> Result<Vec<f64>> {
        self.with_matrix(design, batch, |x| fit.predict(x))
    }

    pub fn with_matrix<R>(
        &mut self,
        design: &Design,
        batch: &Batch<'_>,
        work: impl FnOnce(perpend::AnyMatrix<'_>) -> perpend::Result<R>,
    ) -> Result<R> {
        let (terms, rows) = (self.terms(design, batch)?, batch.rows().len());
        if !self.is_sparse(design) {
            return Ok(work(self.spread(&terms, rows)?.into())?);
        }
        let mut window = Window::new(design, self, false);
        window.push(&terms, &vec![0.0; rows], None, &Vec::from_iter(0..rows));
        Ok(window.with_matrix(work)?)
    }

    #[inline]
    fn column(&mut self, key: &[usize]) -> Result<Option<usize>> {
        let known = self.keys.get_index_of(key);
        if known.is_some() || self.is_fixed {
            return Ok(known);
        }
        self.indicators += usize::from(key.len() > 1);
        check_indicators(self.indicators)?;
        Ok(Some(self.keys.insert_full(key.to_vec()).0))
    }
}

/// One term in the rows of a batch.
pub struct Term<'a> {
    values: Cow<'a, [f64]>,
    /// One for each row, or one for all. A baseline has none.
    columns: Vec<Option<usize>>,
}

impl Term<'_> {
    #[inline]
    pub fn entry(&self, row: usize) -> Option<(usize, f64)> {
        Some((self.columns[row.min(self.columns.len() - 1)]?, self.values[row]))
    }
}

fn key(design: &Design, predictor: &Predictor, frame: &Frame) -> Option<Vec<usize>> {
    let levels = design.categories(predictor.term).zip(&predictor.levels);
    let codes = levels.map(|(name, level)| frame.dictionary(name).levels().get_index_of(level));
    std::iter::once(Some(predictor.term)).chain(codes).collect()
}

/// The product of the variables that are not categories.
fn numeric_product<'a>(variables: &[Variable], batch: &Batch<'a>) -> Result<Cow<'a, [f64]>> {
    let mut factors = variables.iter().filter_map(|variable| match variable {
        Variable::Number(expr) => Some(batch.evaluate(expr)),
        Variable::Category(_) => None,
    });
    let mut product = factors.next().unwrap_or_else(|| Ok(vec![1.0; batch.rows().len()].into()))?;
    for factor in factors {
        product = product.iter().zip(&*factor?).map(|(a, b)| a * b).collect();
        if let Some(index) = product.iter().position(|value| !value.is_finite()) {
            return Err(batch.overflow(index));
        }
    }
    Ok(product)
}
