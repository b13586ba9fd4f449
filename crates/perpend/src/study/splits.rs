//! Cross-validation on folds that the caller has chosen.

use super::{Choice, CrossValidation, Folds, Grid};
use crate::data::Remembered;
use crate::{Error, Problem, Result, Settings};

impl Problem<'_> {
    /// For rows in memory. Each split lists the rows to fit, and then those to predict.
    pub fn cross_validate_splits(
        &self,
        grid: &Grid,
        splits: &[[Vec<usize>; 2]],
        choice: Choice,
        settings: &Settings<'_>,
    ) -> Result<CrossValidation> {
        let rows = self.data.arrays().ok_or_else(|| Error::unsupported("splits need arrays"))?;
        if splits.is_empty() {
            return Err(Error::Shape("there are no splits".into()));
        }
        let weights_of = |chosen: &[usize]| {
            let mut weights = vec![0.0; rows.dense.x.rows()];
            for &row in chosen {
                let refusal = || Error::Shape(format!("a split lists row {row}, past the last"));
                let weight = weights.get_mut(row).ok_or_else(refusal)?;
                *weight += rows.dense.weight(row);
            }
            Ok::<_, Error>(weights)
        };
        // A single split is taken twice, so that its standard error is 0.
        let folds = Folds::Shuffled(splits.len().max(2));
        self.on(&Remembered::new(self.data)).validate(
            grid,
            folds,
            choice,
            settings,
            |fold, visit| {
                let [fitted, tested] = &splits[fold % splits.len()];
                let (fitted, tested) = (weights_of(fitted)?, weights_of(tested)?);
                let tested = rows.weighted(&tested)?;
                tested.dense.check_has_rows()?;
                visit(&Remembered::new(&rows.weighted(&fitted)?), &tested)
            },
        )
    }
}
