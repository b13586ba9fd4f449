//! A formula with its constraints and options, fitted to a table.

use std::mem::take;
use std::sync::Arc;

use perpend::study::{CrossValidation, Folds, Holdout};
use perpend::{Data, Fit, Problem, Settings, Specification, Threads};
use perpend_cuda::{Gpu, GpuRows};

use crate::arrow::in_place;
use crate::constraint::Names;
use crate::design::{Design, Predictor};
use crate::formula::Formula;
use crate::model::unknowns;
use crate::rows::{self, Dealer, Digested, Parts, Passes};
use crate::stored::DigestReader;
use crate::{
    Error, Model, Naming, PenaltyWeights, Requirement, Result, Search, Source, Table, Tuning,
    grammar,
};

/// What to fit: `Regression { l2: 0.1, ..Regression::new("price ~ .")? }`.
#[derive(Clone, Debug)]
pub struct Regression {
    /// The response and the terms.
    pub formula: ParsedFormula,
    /// The constraints.
    pub requirements: Vec<Requirement>,
    /// The column of each row's weight, which `.` leaves out.
    pub weights: Option<String>,
    /// The strength of the lasso.
    pub l1: f64,
    /// The strength of the ridge.
    pub l2: f64,
    /// Whether penalties are on coefficients times their column's deviation. They are by default.
    pub standardize: bool,
    /// A factor on both, for some or all of the coefficients.
    pub penalty_weights: Option<PenaltyWeights>,
    /// The share of the rows that is kept out of the fit, and assessed.
    pub test_size: f64,
    /// The share of the others that an iterative method watches, and is not fitted to.
    pub validation_size: f64,
    /// How to choose the penalties by cross-validation.
    pub search: Option<Search>,
    /// The GPU that takes a copy of the rows, and does the sums of the fit.
    pub gpu: Option<Gpu>,
}

/// A formula whose syntax is right.
#[derive(Clone, Debug)]
pub struct ParsedFormula {
    pub(crate) text: String,
    pub(crate) formula: Formula,
}

/// A table that has been read for a regression, ready for any number of fits.
pub struct Prepared<'a> {
    regression: &'a Regression,
    source: Source,
    names: Names,
    specification: Specification,
    training: Box<dyn Data>,
    test: Option<Box<dyn Data>>,
    validation: Option<Box<dyn Data>>,
    /// Kept only for cross-validation.
    parts: Option<Parts>,
}

impl Regression {
    /// Takes a formula such as `price ~ . - id + log(area)`.
    pub fn new(formula: &str) -> Result<Self> {
        Ok(Self {
            formula: ParsedFormula {
                text: formula.to_owned(),
                formula: grammar::formula(formula)?,
            },
            requirements: Vec::new(),
            weights: None,
            l1: 0.0,
            l2: 0.0,
            standardize: true,
            penalty_weights: None,
            test_size: 0.0,
            validation_size: 0.0,
            search: None,
            gpu: None,
        })
    }

    /// Adds a constraint on coefficients by name, such as `0 <= tv <= 2` or `sum(*) == 1`.
    pub fn constraint(mut self, text: &str) -> Result<Self> {
        self.requirements.push(Requirement::parse(text)?);
        Ok(self)
    }

    /// Reads the table, and solves.
    pub fn fit(&self, table: Table, settings: &Settings<'_>) -> Result<Model> {
        let prepared = self.read(table, settings.method.needs_rows(), settings)?;
        if self.search.is_some() {
            return Ok(prepared.cross_validate(settings)?.1);
        }
        prepared
            .model(prepared.problem().solve_with(&prepared.settings(settings))?, settings.threads)
    }

    /// Reads the table. Ordered folds, a wide model and a method that `needs_rows` read it again.
    pub fn read(
        &self,
        mut table: Table,
        needs_rows: bool,
        settings: &Settings<'_>,
    ) -> Result<Prepared<'_>> {
        settings.check()?;
        let needs_rows = needs_rows || self.gpu.is_some();
        let (weights, threads) = (self.weights.as_deref(), settings.threads);
        let groups = self.search.as_ref().and_then(|search| search.groups.as_deref());
        let reserved = Vec::from_iter(weights.into_iter().chain(groups));
        let merged = table.merge_digests(&self.formula.text, weights, threads)?;
        let (design, weighted_by) = match merged.and_then(|it| it.provenance.clone()) {
            Some(made_for) => (made_for.design, made_for.weights),
            None => {
                (self.formula.formula.expand(&mut table, &reserved, threads)?, self.weights.clone())
            }
        };
        let (missing, header) = (table.missing().to_vec(), table.header());
        if (needs_rows || self.search.is_some()) && table.digest().is_some() {
            return Err(header.error(DigestReader::NO_ROWS.into()));
        }
        if needs_rows {
            table.check_rereadable()?;
        }
        let dealer = self.dealer(&table, &design, settings)?;
        let whole =
            dealer.is_none().then(|| in_place::arrays(&table, &design, weights, threads)).flatten();
        let mut found = match whole {
            Some(_) => Digested::of_numbers(design)?,
            None => rows::digest(&mut table, design, weights, dealer.clone(), threads)?,
        };
        let is_read_again = whole.is_none() && (needs_rows || found.digests.is_empty());
        let passes = is_read_again.then(|| Passes::new(table, &found, weights, dealer, threads));
        let (rows, digests) = (take(&mut found.rows), take(&mut found.digests));
        let passes = passes.transpose()?.map(Arc::new);
        let parts = Parts { rows, digests, passes, elsewhere: None };
        self.prepare(found, parts, whole, (weighted_by, missing), &header, threads)
    }

    /// Names the coefficients of rows that have been read, and sorts out which of them to fit.
    pub(crate) fn prepare(
        &self,
        found: Digested,
        parts: Parts,
        whole: Option<perpend::backend::OwnedArrays>,
        (weighted_by, missing): (Option<String>, Vec<String>),
        header: &crate::table::Header,
        threads: Threads<'_>,
    ) -> Result<Prepared<'_>> {
        let first_part = if parts.rows.len() > 1 { Dealer::HELD_OUT } else { 0 };
        let held_out = |part: usize, name: &str, share: f64| match share {
            0.0 => Ok(None),
            _ if parts.rows[part] == 0 => {
                Err(header.error(format!("{name} is {share}, which is no row")))
            }
            _ => Ok(Some(parts.to_assess(part, threads)?)),
        };
        let test = held_out(0, "test_size", self.test_size)?;
        let validation = held_out(1, "validation_size", self.validation_size)?;
        let training = match whole {
            Some(arrays) => Box::new(arrays),
            None => parts.to_fit(&|part| part >= first_part, threads)?,
        };
        let training = self.placed(training, threads)?;

        let Digested { design, levels, predictors, rows_dropped, dropped_by_column, .. } = found;
        let names = names(&design, &predictors)?;
        let specification = self.specification(&names)?;
        let source = Source {
            formula: self.formula.text.clone(),
            weights: weighted_by,
            l1: self.l1,
            l2: self.l2,
            test: None,
            missing,
            rows_dropped,
            dropped_by_column,
            design,
            levels,
            predictors,
        };
        Ok(Prepared {
            regression: self,
            source,
            names,
            specification,
            training,
            test,
            validation,
            parts: self.search.is_some().then_some(parts),
        })
    }

    pub(crate) fn specification(&self, names: &Names) -> Result<Specification> {
        let Self { l1, l2, standardize, ref requirements, ref penalty_weights, .. } = *self;
        let requirements = requirements.iter().cloned();
        Naming::of(names).specification(
            requirements,
            [l1, l2],
            standardize,
            penalty_weights.as_ref(),
        )
    }

    /// The rows, on the GPU if there is one.
    fn placed(&self, rows: Box<dyn Data>, threads: Threads<'_>) -> perpend::Result<Box<dyn Data>> {
        match &self.gpu {
            Some(gpu) => Ok(Box::new(GpuRows::upload(gpu, &*rows, threads)?)),
            None => Ok(rows),
        }
    }

    /// `None` if all rows go to one fit.
    fn dealer(
        &self,
        table: &Table,
        design: &Design,
        settings: &Settings<'_>,
    ) -> Result<Option<Dealer>> {
        let (weights, seed) = (self.weights.as_deref(), settings.seed);
        let test = Holdout::new("test_size", self.test_size, seed)?;
        let validation = Holdout::new("validation_size", self.validation_size, !seed)?;
        let plain = Dealer::new([test, validation], None, seed);
        let Some(Search { folds, groups, .. }) = &self.search else {
            return Ok((self.test_size > 0.0 || self.validation_size > 0.0).then_some(plain));
        };
        folds.check(usize::MAX)?;
        let mut rows = 0;
        if let Folds::Ordered(_) = folds {
            let again = &mut table.reopen()?;
            let counted =
                rows::digest(again, design.clone(), weights, Some(plain), settings.threads)?;
            rows = counted.rows[Dealer::HELD_OUT];
            folds.check(rows)?;
        }
        let groups = groups.as_deref().map(|name| table.header().find(name)).transpose()?;
        Ok(Some(Dealer::new([test, validation], Some((*folds, rows, groups)), seed)))
    }
}

impl Prepared<'_> {
    /// The problem on the training rows.
    pub fn problem(&self) -> Problem<'_> {
        self.specification.problem(&*self.training)
    }

    /// `settings`, with the validation rows.
    pub fn settings<'s>(&'s self, settings: &Settings<'s>) -> Settings<'s> {
        let validation = self.validation.as_deref();
        Settings { validation: validation.or(settings.validation), ..*settings }
    }

    /// The number of coefficients, without the intercept.
    pub fn columns(&self) -> usize {
        self.source.predictors.len()
    }

    /// The rows that `test_size` held out.
    pub fn test(&self) -> Option<&dyn Data> {
        self.test.as_deref()
    }

    /// What constraints call the coefficients.
    pub fn naming(&self) -> Naming<'_> {
        Naming::of(&self.names)
    }

    /// Names a fit of the problem, and assesses it on the test rows.
    pub fn model(&self, mut fit: Fit, threads: Threads<'_>) -> Result<Model> {
        fit.record.held_out = [self.regression.test_size, self.regression.validation_size];
        fit.record.is_weighted = self.source.weights.is_some();
        let test = self.test().map(|rows| fit.assess(rows, threads)).transpose()?;
        // Along a path or a sweep, each fit has penalties or constraints of its own.
        let [l1, l2] = fit.record.penalties().unwrap_or([self.source.l1, self.source.l2]);
        Ok(Model {
            active: fit.bindings(fit.record.constraints()),
            source: Some(Source { l1, l2, test, ..self.source.clone() }),
            standardize: Some(self.specification.standardize),
            ..Model::new(fit)
        })
    }

    /// The errors along the grid, and the model at the chosen penalties.
    pub fn cross_validate(&self, settings: &Settings<'_>) -> Result<(CrossValidation, Model)> {
        let unplanned = || Error::Model("the table was not read for cross-validation".into());
        let (Search { grid, folds, choice, .. }, parts) =
            self.regression.search.as_ref().zip(self.parts.as_ref()).ok_or_else(unplanned)?;
        let rows_of = |is_taken: &dyn Fn(usize) -> bool| {
            let is_taken = |part: usize| part.checked_sub(Dealer::HELD_OUT).is_some_and(is_taken);
            self.regression.placed(parts.to_fit(&is_taken, settings.threads)?, settings.threads)
        };
        let found = self.problem().cross_validate_parts(
            grid,
            *folds,
            rows_of,
            *choice,
            &self.settings(settings),
        )?;
        let tuning = Some(Tuning::new(&found, folds.count()));
        let model = Model { tuning, ..self.model(found.fit.clone(), settings.threads)? };
        Ok((found, model))
    }
}

/// The unknowns by name. Names must differ, since results and constraints are keyed by them.
pub(crate) fn names(design: &Design, predictors: &[Predictor]) -> Result<Names> {
    let mut names = Names::default();
    let coefficients = predictors.iter().map(|predictor| predictor.name.clone());
    for (name, unknown) in unknowns(design.intercept, coefficients) {
        if names.insert(name.clone(), unknown).is_some() {
            let problem = format!("two coefficients would be named `{name}`; leave one out");
            return Err(Error::Formula(problem));
        }
    }
    Ok(names)
}
