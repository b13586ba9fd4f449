//! The methods of `perpend.Fit` that say whether to trust it.

use std::path::PathBuf;

use numpy::PyArray1;
use numpy::prelude::*;
use perpend::Threads;
use perpend::statistics::{Accuracy, Diagnosis, Level, Quality};
use perpend_report::{Analysis, Request};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::error::{exception, warn_about};
use crate::evidence::{Evidence, OPTIONS};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::objects::build;
use crate::plots::Plot;
use crate::source::Source;
use crate::sparse::Design;

type Any<'py> = Bound<'py, PyAny>;
type Keywords<'py> = Bound<'py, PyDict>;

impl Fit {
    fn analyse<R: Send>(
        &self,
        evidence: Evidence<'_>,
        work: impl FnOnce(&Analysis<'_>) -> perpend_table::Result<R> + Send,
    ) -> PyResult<R> {
        let model = &self.marked();
        evidence.run(model, |request| work(&Analysis::new(model, request)?))
    }

    fn quality<'py>(&self, py: Python<'py>, field: fn(Quality) -> f64) -> PyResult<Any<'py>> {
        let known = self.uncertainty(py, Level::default())?;
        Ok(self.targets.figure(py, |target| field(self.model.fit.quality(known.as_ref(), target))))
    }
}

#[pymethods]
#[expect(non_snake_case, reason = "these are the Python signatures")]
impl Fit {
    /// The root of the weighted mean squared residual.
    #[getter]
    fn rmse<'py>(&self, py: Python<'py>) -> Any<'py> {
        self.targets.figure(py, |target| self.model.fit.quality(None, target).rmse)
    }

    /// R², corrected for the number of free coefficients. NaN without standard errors.
    #[getter]
    fn adjusted_r2<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.quality(py, |it| it.adjusted_r2)
    }

    /// The F statistic for all coefficients being zero. NaN with constraints or a penalty.
    #[getter]
    fn f_value<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.quality(py, |it| it.f_value)
    }

    /// The p value of `f_value`.
    #[getter]
    fn f_p_value<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.quality(py, |it| it.f_p_value)
    }

    /// Akaike's criterion. NaN without standard errors. For weighted rows, `diagnose` gives it.
    #[getter]
    fn aic<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.quality(py, |it| it.aic)
    }

    /// Schwarz's criterion, with the same limits as `aic`.
    #[getter]
    fn bic<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.quality(py, |it| it.bic)
    }

    /// The ends of each coefficient's confidence interval, by name; None where `summary` says why.
    #[pyo3(signature = (level=0.95))]
    fn intervals<'py>(&self, py: Python<'py>, level: f64) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Some(known) = self.uncertainty(py, Level::new(level).map_err(exception)?)? else {
            return Ok(None);
        };
        let entry = |(name, unknown)| {
            let lower = self.targets.figure(py, |target| known.of(unknown, target).lower);
            (name, (lower, self.targets.figure(py, |target| known.of(unknown, target).upper)))
        };
        self.model.unknowns().into_iter().map(entry).into_py_dict(py).map(Some)
    }

    /// The lower and upper end at each row, as n x 2: for a new y ("prediction"), or for its mean
    /// ("confidence"). X is as for `predict`.
    #[pyo3(signature = (X, interval="prediction", *, level=0.95, **reading))]
    fn predict_interval<'py>(
        &self,
        X: &Any<'py>,
        interval: &str,
        level: f64,
        reading: Option<&Keywords<'py>>,
    ) -> PyResult<Any<'py>> {
        let (py, model) = (X.py(), &self.model);
        let band =
            |threads: Threads<'_>| model.fit.band(interval.parse()?, Level::new(level)?, threads);
        let ends = if let Some(source) = Source::of_table(X, model.source.is_some(), reading)? {
            interruptible(py, Threads::default(), |threads| {
                model.predict_band(source.open()?, &band(threads)?, threads)
            })?
        } else {
            let given = Design::new("X", &self.in_order(X)?)?;
            let x = given.matrix()?;
            interruptible(py, Threads::default(), |threads| band(threads)?.at(x, threads))?
        };
        Ok(PyArray1::from_slice(py, ends.as_flattened()).reshape([ends.len(), 2])?.into_any())
    }

    /// The table that `perpend fit` prints. Given the rows, as `diagnose` takes them, it adds the
    /// mean absolute error and findings, and takes bootstrap=resamples with a seed.
    #[pyo3(signature = (X=None, y=None, **options))]
    fn summary<'py>(
        &self,
        py: Python<'py>,
        X: Option<&Any<'py>>,
        y: Option<&Any<'py>>,
        options: Option<&Keywords<'py>>,
    ) -> PyResult<String> {
        let evidence = Evidence::new(py, self, [X, y], options, &OPTIONS[..5])?;
        self.analyse(evidence, |it| Ok(it.summary()))
    }

    /// Reads the rows that were fitted, X and y or the table, and says whether the model holds.
    ///
    /// weights: those of an array fit. test: other rows, as (X, y), (X, y, weights) or a table.
    /// errors: "classical", "robust" (which is "HC3"), "HC0", "HC1" or "HC2". level=0.95, threads.
    #[pyo3(signature = (X, y=None, **options))]
    fn diagnose<'py>(
        &self,
        X: &Any<'py>,
        y: Option<&Any<'py>>,
        options: Option<&Keywords<'py>>,
    ) -> PyResult<Any<'py>> {
        let (py, model) = (X.py(), &self.model);
        let evidence = Evidence::new(py, self, [Some(X), y], options, &OPTIONS[..3])?;
        let (found, findings, table, influential) = self.analyse(evidence, |it| {
            let cases = it.diagnosis.iter().flat_map(|found| &found.influential);
            let influential =
                Vec::from_iter(cases.map(|case| (it.row_number(case), case.distance)));
            Ok((it.diagnosis.clone(), it.findings(), it.summary(), influential))
        })?;
        let found: Diagnosis =
            found.ok_or_else(|| crate::error::bad_input("diagnose needs the rows"))?;
        let findings = findings.into_iter().map(|it| {
            build!(py, "Finding", kind = it.kind, message = it.message, remedy = it.remedy)
        });
        let accuracy = |it: &Accuracy| {
            build!(
                py,
                "Accuracy",
                rows = it.rows,
                r2 = it.r2,
                adjusted_r2 = it.adjusted_r2,
                rmse = it.rmse,
                mae = it.mae
            )
        };
        let names =
            model.curve.is_none().then(|| [model.names(), vec![model.response_name()]].concat());
        let by_column = |values: &[f64]| names.iter().flatten().zip(values).into_py_dict(py);
        let known = found.uncertainty.as_ref().ok();
        let ends = |known: &perpend::statistics::Uncertainty| {
            let each = model.unknowns().into_iter().map(|(name, it)| (name, known.of(it, 0)));
            each.map(|(name, it)| (name, (it.lower, it.upper))).into_py_dict(py)
        };
        build!(
            py,
            "Diagnosis",
            findings = findings.collect::<PyResult<Vec<_>>>()?,
            training = accuracy(&found.training)?,
            test = found.test.as_ref().map(accuracy).transpose()?,
            leave_one_out_rmse = found.leave_one_out,
            aic = found.quality.aic,
            bic = found.quality.bic,
            std_errors = self.inferred(py, known, |it| it.std_error)?,
            p_values = self.inferred(py, known, |it| it.p_value)?,
            intervals = known.map(ends).transpose()?,
            means = by_column(&found.means)?,
            deviations = by_column(&found.deviations)?,
            variance_inflation = by_column(&found.inflation)?,
            condition_number = found.condition,
            breusch_pagan = (found.equal_variance.statistic, found.equal_variance.p_value),
            jarque_bera = (found.normality.statistic, found.normality.p_value),
            skewness = found.skewness,
            excess_kurtosis = found.excess_kurtosis,
            influential = influential.into_py_dict(py)?,
            table = table,
        )
    }

    /// Refits to resamples of the rows, and tells how stable each coefficient is. It takes the rows
    /// as `diagnose` does, with seed=0, level=0.95 and threads.
    #[pyo3(signature = (X, y=None, *, resamples=1000, **options))]
    fn bootstrap<'py>(
        &self,
        X: &Any<'py>,
        y: Option<&Any<'py>>,
        resamples: i64,
        options: Option<&Keywords<'py>>,
    ) -> PyResult<Any<'py>> {
        let (py, model) = (X.py(), &self.model);
        let evidence = Evidence::new(py, self, [Some(X), y], options, &["level", "seed"])?;
        let seed = evidence.seed;
        let (found, spreads, table) = evidence.run(model, |request| {
            let found = model.fit.bootstrap(
                request.fitted_rows()?,
                resamples.try_into().unwrap_or(0),
                seed,
                request.threads,
            )?;
            let spread = |(name, unknown)| (name, found.of(unknown, request.level));
            let spreads = Vec::from_iter(model.unknowns().into_iter().map(spread));
            let table = perpend_report::stability(model, &found, request.level);
            Ok((found, spreads, table))
        })?;
        let by_name = |field: fn(&perpend::statistics::Spread) -> f64| {
            spreads.iter().map(|(name, it)| (name, field(it))).into_py_dict(py)
        };
        let shape = [found.resamples(), found.columns + 1];
        build!(
            py,
            "Stability",
            mean = by_name(|it| it.mean)?,
            deviation = by_name(|it| it.deviation)?,
            low = by_name(|it| it.low)?,
            high = by_name(|it| it.high)?,
            nonzero = by_name(|it| it.nonzero)?,
            unsolved = found.unsolved,
            table = table,
            _values = PyArray1::from_vec(py, found.values).reshape(shape)?,
        )
    }

    /// The same problem with each row's weight over its estimated variance. It takes the rows as
    /// `diagnose` does.
    #[pyo3(signature = (X, y=None, **options))]
    fn reweighted<'py>(
        &self,
        X: &Any<'py>,
        y: Option<&Any<'py>>,
        options: Option<&Keywords<'py>>,
    ) -> PyResult<Self> {
        let evidence = Evidence::new(X.py(), self, [Some(X), y], options, &[])?;
        let refit = |it: Request<'_>| self.model.reweighted(it.fitted_rows()?, it.threads);
        let model = evidence.run(&self.model, refit)?;
        warn_about(X.py(), [&model.fit])?;
        Ok(Self::new(model, self.targets.has_axis))
    }

    /// Writes one self-contained HTML page. With the rows, as `summary` takes them, it has findings
    /// and plots of the residuals. `pair` names the two coefficients of the contour plot.
    #[pyo3(signature = (path, X=None, y=None, **options))]
    fn report<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        X: Option<&Any<'py>>,
        y: Option<&Any<'py>>,
        options: Option<&Keywords<'py>>,
    ) -> PyResult<()> {
        let evidence = Evidence::new(py, self, [X, y], options, &OPTIONS)?;
        evidence.check_output(&path)?;
        let curve = self.function_plot([X, y]).and_then(Result::ok);
        self.analyse(evidence, |it| it.save_page(&path, curve.as_slice()))
    }

    /// One plot: "loss", "time", "coefficients" or "contour"; or, given the rows as `diagnose` takes
    /// them, "predicted", "residuals", "histogram", "qq" or "curve".
    #[pyo3(signature = (name, X=None, y=None, **options))]
    fn plot<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        X: Option<&Any<'py>>,
        y: Option<&Any<'py>>,
        options: Option<&Keywords<'py>>,
    ) -> PyResult<Plot> {
        let own: &[&str] = match name {
            "contour" => &["pair"],
            "coefficients" => &["errors", "level"],
            "predicted" | "residuals" => &["test"],
            _ => &[],
        };
        let evidence = Evidence::new(py, self, [X, y], options, own)?;
        let drawn = (name == "curve").then(|| self.function_plot([X, y])).flatten();
        drawn.unwrap_or_else(|| self.analyse(evidence, |it| it.plot(name))).map(Plot)
    }

    fn _repr_html_(&self, py: Python<'_>) -> PyResult<String> {
        self.analyse(Evidence::new(py, self, [None; 2], None, &[])?, |it| Ok(it.fragment()))
    }
}
