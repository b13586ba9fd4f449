//! Chooses a penalty by how well it predicts held-out rows. On tall data the rows are read once:
//! each part gets its moments, and each fold merges those that it is fitted to.

use std::str::FromStr;

use super::assess::mean_squares;
use super::{Folds, Grid};
use crate::data::{Moments, Precision, Remembered};
use crate::{Arrays, Data, Error, Fit, Problem, Result, Settings, Threads};

/// Which strength wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The one with the least error.
    #[default]
    Minimum,
    /// The strongest whose error is within one standard error of that.
    OneStandardError,
}

impl FromStr for Choice {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "min" => Ok(Self::Minimum),
            "1se" => Ok(Self::OneStandardError),
            _ => Err(Error::setting("rule", format!("{name:?}"), "min or 1se")),
        }
    }
}

/// The error at each point of a grid, and the fit on all rows at the chosen one.
#[derive(Clone, Debug)]
pub struct CrossValidation {
    /// The strength of the lasso at each point.
    pub l1: Vec<f64>,
    /// That of the ridge.
    pub l2: Vec<f64>,
    /// The mean over the folds of the mean squared error.
    pub errors: Vec<f64>,
    /// The standard error of each mean.
    pub std_errors: Vec<f64>,
    /// The position of the choice in those lists.
    pub chosen: usize,
    /// If the fit of any fold was not solved, this has its status.
    pub fit: Fit,
}

/// Takes the rows that one fold is fitted to, and those that it predicts.
type Visit<'a> = &'a mut dyn FnMut(&dyn Data, &dyn Data) -> Result<()>;

impl Problem<'_> {
    /// For rows in memory or on a GPU. `Folds::Grouped` needs the group of each row.
    pub fn cross_validate(
        &self,
        grid: &Grid,
        folds: Folds,
        groups: Option<&[u64]>,
        choice: Choice,
        settings: &Settings<'_>,
    ) -> Result<CrossValidation> {
        if let Some(rows) = self.data.reweigh() {
            let weights = rows.weights();
            let counted = Vec::from_iter((0..weights.len()).filter(|&row| weights[row] > 0.0));
            let parts = folds.deal(weights.len(), &counted, groups, settings.seed)?;
            let rows_of = |is_taken: &dyn Fn(usize) -> bool| {
                rows.under(mask(weights.len(), Some(&weights), &counted, &parts, is_taken))
            };
            return self.cross_validate_parts(grid, folds, rows_of, choice, settings);
        }
        let refusal =
            || Error::unsupported("a single digest cannot be split; pass one for each part");
        let arrays = self.data.arrays().ok_or_else(refusal)?;
        let rows = arrays.dense;
        let counted = Vec::from_iter(rows.counted_rows());
        let parts = folds.deal(rows.x.rows(), &counted, groups, settings.seed)?;
        let moments = moments_of_parts(&arrays, &counted, &parts, folds, settings.threads)?;
        let merged = |is_taken: &dyn Fn(usize) -> bool| {
            let mut taken = moments.iter().enumerate().filter(|it| is_taken(it.0)).map(|it| it.1);
            taken.next().map(|first| taken.fold(first.clone(), |all, part| all.merged(part)))
        };
        let masked = |is_taken: &dyn Fn(usize) -> bool| {
            mask(rows.x.rows(), rows.weights, &counted, &parts, is_taken)
        };
        let whole = &Remembered::knowing(self.data, merged(&|_| true));
        self.on(whole).validate(grid, folds, choice, settings, |fold, visit| {
            let (is_fitted, held_out) = folds.split(fold);
            let is_tested = |part| part == held_out;
            let (fitted, tested) = (masked(&is_fitted), masked(&is_tested));
            let (fitted, tested) = (arrays.weighted(&fitted)?, arrays.weighted(&tested)?);
            visit(
                &Remembered::knowing(&fitted, merged(&is_fitted)),
                &Remembered::knowing(&tested, merged(&is_tested)),
            )
        })
    }

    /// For rows that come in parts, such as digests: `rows_of` joins the parts that it is asked for.
    pub fn cross_validate_parts<'r>(
        &self,
        grid: &Grid,
        folds: Folds,
        rows_of: impl Fn(&dyn Fn(usize) -> bool) -> Result<Box<dyn Data + 'r>>,
        choice: Choice,
        settings: &Settings<'_>,
    ) -> Result<CrossValidation> {
        folds.check(self.data.shape().rows)?;
        let rows_of = |is_taken: &dyn Fn(usize) -> bool| match rows_of(is_taken) {
            Ok(rows) if rows.shape().rows > 0 => Ok(rows),
            Ok(_) | Err(Error::NoRows) => Err(Error::Shape(format!(
                "{} folds leave one of them without rows; use fewer",
                folds.count()
            ))),
            failure => failure,
        };
        self.on(&Remembered::new(self.data)).validate(
            grid,
            folds,
            choice,
            settings,
            |fold, visit| {
                let (is_fitted, held_out) = folds.split(fold);
                let (fitted, tested) = (rows_of(&is_fitted)?, rows_of(&|part| part == held_out)?);
                visit(&Remembered::new(&*fitted), &*tested)
            },
        )
    }

    pub(super) fn validate(
        &self,
        grid: &Grid,
        folds: Folds,
        choice: Choice,
        settings: &Settings<'_>,
        with_fold: impl Fn(usize, Visit<'_>) -> Result<()>,
    ) -> Result<CrossValidation> {
        if *grid == Grid::default() {
            return Err(Error::unsupported("cross-validation needs several strengths of l1 or l2"));
        }
        let (lassos, ridges) = self.strengths(grid, settings)?;
        let (mut by_fold, mut failure, mut pairs) = (Vec::new(), None, Default::default());
        for fold in 0..folds.count() {
            with_fold(fold, &mut |fitted, tested| {
                let path = self.on(fitted).follow(&lassos, &ridges, settings)?;
                by_fold.push(mean_squares(tested, &path.fits, settings.threads)?);
                let failed = path.fits.into_iter().filter(|fit| fit.status.is_failure());
                failure = failed.map(|fit| (fit.status, fit.reason)).chain(failure.take()).max();
                pairs = (path.l1, path.l2);
                Ok(())
            })?;
        }
        let ((l1, l2), count): ((Vec<f64>, Vec<f64>), _) = (pairs, folds.count() as f64);
        let summarise = |k: usize| {
            let mean = by_fold.iter().map(|errors| errors[k]).sum::<f64>() / count;
            let squares: f64 = by_fold.iter().map(|errors| (errors[k] - mean).powi(2)).sum();
            (mean, (squares / (count - 1.0) / count).sqrt())
        };
        let (errors, std_errors): (Vec<f64>, Vec<f64>) = (0..l1.len()).map(summarise).unzip();

        let least = (0..l1.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        let allowed =
            errors[least] + if choice == Choice::Minimum { 0.0 } else { std_errors[least] };
        let stronger =
            |&a: &usize, &b: &usize| l1[a].total_cmp(&l1[b]).then(l2[a].total_cmp(&l2[b]));
        let chosen =
            (0..l1.len()).filter(|&k| errors[k] <= allowed).max_by(stronger).unwrap_or(least);
        let mut fit = self.l1(l1[chosen]).l2(l2[chosen]).solve_with(settings)?;
        if let Some((status, reason)) = failure.filter(|failure| failure.0 > fit.status) {
            (fit.status, fit.reason) =
                (status, reason.map(|reason| format!("a fold was not solved: {reason}")));
        }
        Ok(CrossValidation { l1, l2, errors, std_errors, chosen, fit })
    }
}

/// Empty where the folds are wide or sparse, or so many that their moments would outweigh the rows.
fn moments_of_parts(
    Arrays { dense: rows, sparse }: &Arrays<'_>,
    counted: &[usize],
    parts: &[usize],
    folds: Folds,
    threads: Threads<'_>,
) -> Result<Vec<Moments>> {
    let (columns, mut copy) = (rows.x.columns(), Vec::new());
    if sparse.is_some() || folds.parts() * columns > counted.len() || rows.y.columns() > 1 {
        return Ok(Vec::new());
    }
    let of_part = |part: usize| {
        let chosen =
            Vec::from_iter(counted.iter().zip(parts).filter(|it| *it.1 == part).map(|it| *it.0));
        rows.with_copy(&chosen, &mut copy, threads, |part| part.moments(Precision::Double, threads))
    };
    (0..folds.parts()).map(of_part).collect()
}

/// The weights of `all` rows: their own in the parts taken, and zero in the others.
fn mask(
    all: usize,
    weights: Option<&[f64]>,
    counted: &[usize],
    parts: &[usize],
    is_taken: &dyn Fn(usize) -> bool,
) -> Vec<f64> {
    let mut masked = vec![0.0; all];
    let taken = counted.iter().zip(parts).filter(|it| is_taken(*it.1));
    taken.for_each(|(&row, _)| masked[row] = weights.map_or(1.0, |weights| weights[row]));
    masked
}
