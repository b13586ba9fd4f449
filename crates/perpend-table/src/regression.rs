//! A formula with its constraints and options, fitted to a table.

use perpend::{
    Choice, Constraint, CrossValidation, Data, Digest, Fit, Folds, Grid, Holdout, Problem,
    Settings, Threads,
};

use crate::comparison::Names;
use crate::design::{Design, Predictor};
use crate::formula::Formula;
use crate::model::unknowns;
use crate::rows::{self, Dealer, Digested};
use crate::{
    Error, Model, Naming, PenaltyWeights, Requirement, Result, Source, Table, Tuning, grammar,
};

/// What to fit: `Regression { l2: 0.1, ..Regression::new("price ~ .")? }`.
#[derive(Clone, Debug)]
pub struct Regression {
    pub formula: ParsedFormula,
    pub requirements: Vec<Requirement>,
    /// The column of each row's weight, which `.` leaves out.
    pub weights: Option<String>,
    pub l1: f64,
    pub l2: f64,
    /// Whether penalties are on coefficients times their column's deviation. They are by default.
    pub standardize: bool,
    pub penalty_weights: Option<PenaltyWeights>,
    /// The share of the rows that is kept out of the fit, and assessed.
    pub test_size: f64,
    /// The share of the others that an iterative method watches, and is not fitted to.
    pub validation_size: f64,
    /// How to choose the penalties by cross-validation.
    pub search: Option<Search>,
}

/// A formula whose syntax is right.
#[derive(Clone, Debug)]
pub struct ParsedFormula {
    pub(crate) text: String,
    pub(crate) formula: Formula,
}

/// The settings of cross-validation.
#[derive(Clone, Debug)]
pub struct Search {
    pub grid: Grid,
    pub folds: Folds,
    /// For grouped folds, the column of each row's group, which `.` leaves out.
    pub groups: Option<String>,
    pub choice: Choice,
}

/// A table that has been read for a regression, ready for any number of fits.
pub struct Prepared<'a> {
    regression: &'a Regression,
    source: Source,
    names: Names,
    constraints: Vec<Constraint>,
    penalty_weights: Option<Vec<f64>>,
    training: Digest,
    test: Option<Digest>,
    validation: Option<Digest>,
    folds: Vec<Digest>,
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

    /// Reads the table: once, or twice for ordered folds. Batches need it to `keep_rows`.
    pub fn read(
        &self,
        mut table: Table,
        keep_rows: bool,
        settings: &Settings<'_>,
    ) -> Result<Prepared<'_>> {
        settings.check()?;
        let (weights, seed, threads) = (self.weights.as_deref(), settings.seed, settings.threads);
        let (folds, groups) =
            self.search.as_ref().map(|it| (it.folds, it.groups.as_deref())).unzip();
        folds.map_or(Ok(()), |folds| folds.check(usize::MAX))?;
        let test = Holdout::new("test_size", self.test_size, seed)?;
        let validation = Holdout::new("validation_size", self.validation_size, !seed)?;

        let reserved = Vec::from_iter(weights.into_iter().chain(groups.flatten()));
        let merged = table.merge_digests(&self.formula.text, weights, threads)?;
        let (design, weighted_by) = match merged.and_then(|it| it.provenance.clone()) {
            Some(made_for) => (made_for.design, made_for.weights),
            None => {
                (self.formula.formula.expand(&mut table, &reserved, threads)?, self.weights.clone())
            }
        };
        let (missing, header) = (table.missing().to_vec(), table.header());
        let mut dealer = Dealer::new([test, validation], None, seed);
        let mut rows = 0;
        if let Some(Folds::Ordered(_)) = folds {
            let counted = rows::digest(
                table.reopen()?,
                design.clone(),
                weights,
                Some(dealer.clone()),
                false,
                threads,
            )?;
            rows = counted.digests[Dealer::HELD_OUT].rows();
            folds.map_or(Ok(()), |folds| folds.check(rows))?;
        }
        if let Some(folds) = folds {
            let groups = groups.flatten().map(|name| header.find(name)).transpose()?;
            dealer = Dealer::new([test, validation], Some((folds, rows, groups)), seed);
        }
        let is_split = self.test_size > 0.0 || self.validation_size > 0.0 || folds.is_some();
        let Digested { design, levels, predictors, mut digests, rows_dropped, dropped_by_column } =
            rows::digest(table, design, weights, is_split.then_some(dealer), keep_rows, threads)?;

        let mut parts = digests.split_off(if is_split { Dealer::HELD_OUT } else { 0 });
        let mut training = if folds.is_some() { parts[0].clone() } else { parts.remove(0) };
        parts.iter().skip(1).try_for_each(|part| training.merge(part, threads))?;
        let mut held_out = |name: &str, share: f64| match digests.pop().filter(|_| share > 0.0) {
            Some(digest) if digest.rows() == 0 => {
                Err(header.error(format!("{name} is {share}, which is no row")))
            }
            digest => Ok(digest),
        };
        let (validation, test) = (
            held_out("validation_size", self.validation_size)?,
            held_out("test_size", self.test_size)?,
        );

        let names = names(&design, &predictors)?;
        let naming = Naming::of(&names);
        let constraints = naming.constraints(self.requirements.clone())?;
        let penalty_weights =
            self.penalty_weights.as_ref().map(|it| naming.penalty_weights(it)).transpose()?;
        drop(naming);
        let source = Source {
            formula: self.formula.text.clone(),
            weights: weighted_by,
            l1: self.l1,
            l2: self.l2,
            standardize: self.standardize,
            tuning: None,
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
            constraints,
            penalty_weights,
            training,
            test,
            validation,
            folds: parts,
        })
    }
}

impl Prepared<'_> {
    /// The problem on the training rows.
    pub fn problem(&self) -> Problem<'_> {
        let Regression { l1, l2, standardize, .. } = *self.regression;
        (Problem::new(&self.training).intercept(self.source.design.intercept))
            .l1(l1)
            .l2(l2)
            .standardize(standardize)
            .penalty_weights(self.penalty_weights.as_deref())
            .subject_to(&self.constraints)
    }

    /// `settings`, with the validation rows.
    pub fn settings<'s>(&'s self, settings: &Settings<'s>) -> Settings<'s> {
        let validation = self.validation.as_ref().map(|rows| rows as &dyn Data);
        Settings { validation: validation.or(settings.validation), ..*settings }
    }

    /// The number of coefficients, without the intercept.
    pub fn columns(&self) -> usize {
        self.training.columns()
    }

    pub fn test(&self) -> Option<&dyn Data> {
        self.test.as_ref().map(|rows| rows as &dyn Data)
    }

    pub fn naming(&self) -> Naming<'_> {
        Naming::of(&self.names)
    }

    /// Names a fit of the problem, and assesses it on the test rows.
    pub fn model(&self, fit: Fit, threads: Threads<'_>) -> Result<Model> {
        let test = self.test().map(|rows| fit.assess(rows, threads)).transpose()?;
        let source = Some(Source { test, ..self.source.clone() });
        Ok(Model { active: fit.bindings(&self.constraints), fit, source })
    }

    /// The errors along the grid, and the model at the chosen penalties.
    pub fn cross_validate(&self, settings: &Settings<'_>) -> Result<(CrossValidation, Model)> {
        let unplanned = || Error::Model("the table was not read for cross-validation".into());
        let Search { grid, folds, choice, .. } =
            self.regression.search.as_ref().ok_or_else(unplanned)?;
        let rows_of = |is_taken: &dyn Fn(usize) -> bool| {
            let mut all = Digest::new(self.columns(), 1);
            let mut taken = self.folds.iter().enumerate().filter(|it| is_taken(it.0));
            taken.try_for_each(|part| all.merge(part.1, settings.threads))?;
            Ok(Box::new(all) as Box<dyn Data>)
        };
        let found = self.problem().cross_validate_parts(
            grid,
            *folds,
            rows_of,
            *choice,
            &self.settings(settings),
        )?;
        let (k, mut model) = (found.chosen, self.model(found.fit.clone(), settings.threads)?);
        model.set_penalties(found.l1[k], found.l2[k]);
        let tuning =
            Tuning { folds: folds.count(), error: found.errors[k], std_error: found.std_errors[k] };
        model.source.iter_mut().for_each(|source| source.tuning = Some(tuning));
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
