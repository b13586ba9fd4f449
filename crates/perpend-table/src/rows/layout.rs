//! Which column of the design matrix holds which term, and filling that matrix.

use std::borrow::Cow;

use perpend::Matrix;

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

    /// About how many columns the next batch will have.
    pub fn width(&self, design: &Design) -> usize {
        self.keys.len().max(design.terms.len())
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

    /// The design matrix of these rows.
    pub fn fill(&mut self, design: &Design, batch: &Batch<'_>) -> Result<Matrix<'_>> {
        let rows = batch.rows().len();
        self.values.clear();
        self.values.resize(self.keys.len() * rows, 0.0);
        for (term, variables) in design.terms.iter().enumerate() {
            let product = numeric_product(variables, batch)?;
            let codes: Vec<_> = design.categories(term).map(|name| batch.codes(name)).collect();
            if codes.is_empty() {
                if let Some(column) = self.column(&[term], rows)? {
                    column.copy_from_slice(&product);
                }
                continue;
            }
            let mut key = vec![term; 1 + codes.len()];
            for (row, &value) in product.iter().enumerate() {
                key[1..]
                    .iter_mut()
                    .zip(&codes)
                    .for_each(|(code, codes)| *code = codes[row] as usize);
                if let Some(column) = self.column(&key, rows)? {
                    column[row] = value;
                }
            }
        }
        Ok(Matrix::column_major(&self.values, rows, self.keys.len())?)
    }

    #[inline]
    fn column(&mut self, key: &[usize], rows: usize) -> Result<Option<&mut [f64]>> {
        let position = match self.keys.get_index_of(key) {
            Some(position) => position,
            None if self.is_fixed => return Ok(None),
            None => {
                self.indicators += usize::from(key.len() > 1);
                check_indicators(self.indicators)?;
                self.values.resize(self.values.len() + rows, 0.0);
                self.keys.insert_full(key.to_vec()).0
            }
        };
        Ok(Some(&mut self.values[position * rows..][..rows]))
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
