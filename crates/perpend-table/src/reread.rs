//! A model and its rows, brought together again for the statistics that need them.

use perpend::statistics::{Case, Diagnosis, Errors, Level, Observations};
use perpend::study::Assessment;
use perpend::{AnyMatrix, Arrays, Fit, Matrix, Source, Threads};

use crate::rows::{Digested, Passes};
use crate::stored::DigestReader;
use crate::{Error, Model, Result, Table};

impl Table {
    /// Fails for a pipe and for a saved digest.
    pub fn check_keeps_rows(&mut self) -> Result<()> {
        if self.digest().is_some() {
            return Err(self.header().error(DigestReader::NO_ROWS.into()));
        }
        self.check_rereadable().map(drop)
    }
}

impl Model {
    /// The complete rows of a table as the model's columns, for [`Observations::Passes`].
    pub fn rows_of(
        &self,
        mut table: Table,
        threads: Threads<'_>,
    ) -> Result<Box<dyn Source + Send>> {
        table.check_keeps_rows()?;
        let (source, header) = (self.table_source()?, table.header());
        let design = &source.design;
        let weights = source.weights.as_deref().filter(|name| header.has(name));
        table.select(header.find_all(design.columns().chain(weights))?)?;
        table.declare_missing(&source.missing);
        let found = Digested {
            design: design.clone(),
            levels: source.levels.clone(),
            predictors: source.predictors.clone(),
            rows: Vec::new(),
            digests: Vec::new(),
            rows_dropped: 0,
            dropped_by_column: Vec::new(),
        };
        Ok(Box::new(Passes::new(table, &found, weights, None, threads)?.into_source(self.fit.rows)))
    }

    /// What is left of `~`, or for arrays the name of the target, by default `y`.
    pub fn response_name(&self) -> String {
        match (&self.source, self.targets.as_deref()) {
            (Some(source), _) => source.design.response.name(),
            (None, Some([name])) => name.clone(),
            _ => "y".into(),
        }
    }

    /// The columns that a linear model or a curve reads.
    pub fn input_names(&self) -> Vec<String> {
        match &self.source {
            Some(source) => source.predictors.iter().map(|column| column.name.clone()).collect(),
            None => self.names(),
        }
    }

    /// As [`Fit::diagnose`], and for curves too, whose only column is then their prediction.
    /// For a function of the caller's, the rows must hold that column.
    pub fn diagnose(
        &self,
        rows: Observations<'_>,
        test: Option<Observations<'_>>,
        (errors, level): (Errors, Level),
        threads: Threads<'_>,
    ) -> Result<Diagnosis> {
        if self.curve.is_none() {
            return Ok(self.fit.diagnose(rows, test, (errors, level), threads)?);
        }
        let along = |rows| Predicted { model: self, rows };
        let (rows, test) = (along(rows), test.map(along));
        let test = test.as_ref().map(|test| Observations::Passes(test));
        let found = self.identity().diagnose(
            Observations::Passes(&rows),
            test,
            (errors, level),
            threads,
        )?;
        let uncertainty = self.fit.uncertainty(level, threads)?;
        let quality = self.fit.quality(uncertainty.as_ref().ok(), 0);
        let training =
            perpend::statistics::Accuracy { adjusted_r2: quality.adjusted_r2, ..found.training };
        Ok(Diagnosis { uncertainty, quality, training, ..found })
    }

    /// As [`Fit::reweighted`]. Test rows are judged with the weights that they came with.
    pub fn reweighted(&self, rows: Observations<'_>, threads: Threads<'_>) -> Result<Self> {
        let fit = self.fit.reweighted(rows, threads)?;
        let mut source = self.source.clone();
        if let Some(test) = source.as_mut().and_then(|source| source.test.as_mut())
            && let Some(found) = fit.diagnose(rows, None, Default::default(), threads)?.test
        {
            let rss = test.rss * (found.rmse / test.rmse).powi(2);
            *test = Assessment { rss, rmse: found.rmse, r2: found.r2, ..*test };
        }
        Ok(Self { active: fit.bindings(fit.record.constraints()), fit, source, ..self.clone() })
    }

    /// For a curve of one column, a sample of the rows as pairs of that and the response.
    pub fn curve_points(
        &self,
        rows: Observations<'_>,
        threads: Threads<'_>,
    ) -> Result<Vec<[f64; 2]>> {
        if self.curve.is_none() || self.source.is_none() || self.input_names().len() != 1 {
            return Err(Error::Model("this needs a curve whose formula reads one column".into()));
        }
        let point = |case: Case| [case.predicted, case.actual];
        Ok(self.identity().sample(rows, threads)?.into_iter().map(point).collect())
    }

    /// A curve's figures, on a linear fit that passes its one column through.
    fn identity(&self) -> Fit {
        Fit { coef: vec![1.0], has_intercept: true, inference: None, ..self.fit.clone() }
    }
}

/// Rows whose inputs are replaced by a curve's prediction.
struct Predicted<'a> {
    model: &'a Model,
    rows: Observations<'a>,
}

impl Source for Predicted<'_> {
    fn pass(
        &self,
        batch: usize,
        threads: Threads<'_>,
        visit: &mut dyn FnMut(Arrays<'_>) -> perpend::Result<bool>,
    ) -> perpend::Result<bool> {
        let mut replace = |rows: Arrays<'_>| {
            let AnyMatrix::Dense(x) = rows.x() else {
                return Err(perpend::Error::Unsupported("a curve takes no sparse rows".into()));
            };
            if self.model.source.is_none() {
                return visit(rows);
            }
            let predictions = self.model.predict_curve(x).map_err(perpend::Error::caller)?;
            visit(rows.with_x(Matrix::column(&predictions))?)
        };
        match self.rows {
            Observations::Memory(rows) => replace(rows),
            Observations::Passes(source) => source.pass(batch, threads, &mut replace),
        }
    }
}
