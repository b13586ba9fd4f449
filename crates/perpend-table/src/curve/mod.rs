//! A nonlinear model with named parameters, fitted to a table.

mod columns;
mod model;
mod parameters;

use std::f64::consts::PI;

use perpend::{Curve, Settings};

use columns::Columns;
pub use model::CurveModel;
pub(crate) use model::inputs;
pub use parameters::Parameters;

use crate::design::{Design, Levels, Variable};
use crate::error::{abridge, option, suggest};
use crate::expr::Expr;
use crate::table::Header;
use crate::{Error, IndexSet, Model, Result, Source, Table, grammar};

/// A curve to fit.
///
/// ```
/// use perpend::Settings;
/// use perpend_table::{CurveRegression, Parameters, Table};
///
/// let table = Table::from_reader("doses", "x,y\n1,2\n3,3\n7,3.5\n".as_bytes())?;
/// let parameters = Parameters::new([("top", 5.0), ("half", 2.0)]).constraint("half >= 0")?;
/// let curve = CurveRegression::new("y ~ top*x/(half + x)", parameters)?;
/// let model = curve.fit(table, &Settings::default())?;
/// assert!((model.fit.coef[0] - 4.0).abs() < 1e-12);
/// # Ok::<(), perpend_table::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CurveRegression {
    /// Their starts, and what limits them.
    pub parameters: Parameters,
    /// The column of each row's weight.
    pub weights: Option<String>,
    text: String,
    response: Expr,
    model: Expr,
}

impl CurveRegression {
    /// Takes a formula such as `log(y) ~ a - b*exp(-c*x)`. A name in it is one of the parameters,
    /// or else a column, or else `pi`.
    pub fn new(formula: &str, parameters: Parameters) -> Result<Self> {
        let (response, model) = grammar::curve(formula)?;
        Ok(Self { parameters, weights: None, text: formula.into(), response, model })
    }

    /// Reads the columns that the formula names into memory, and solves.
    pub fn fit(&self, mut table: Table, settings: &Settings<'_>) -> Result<Model> {
        let (header, names) = (table.header(), self.parameters.names());
        let (response, model) = self.resolve(&names, &header)?;
        let plan = self.parameters.plan(settings)?;
        let inputs = model.columns().into_iter().filter(|name| !names.contains(name));
        let inputs: IndexSet<&str> = inputs.collect();
        let term = |&name: &&str| vec![Variable::Number(Expr::Column(name.into()))];
        let design = Design { response, intercept: true, terms: inputs.iter().map(term).collect() };
        let expression = model.compile(&names, &inputs);

        let (weights, threads) = (self.weights.as_deref(), settings.threads);
        let read = Columns::read(&mut table, &design, weights, threads)?;
        let inputs = read.inputs();
        let curve = Curve::new(&expression, &inputs, read.response()).weighted(read.weights());
        let fitted = match plan.fit(curve, Some(model), settings) {
            Err(Error::Solver(perpend::Error::Undefined { row, parameter })) => {
                Err(read.blame(&table, row, plan.undefined(parameter), threads))
            }
            fitted => fitted,
        }?;
        let (rows_dropped, dropped_by_column) = read.dropped;
        let source = Source {
            formula: self.text.clone(),
            weights: self.weights.clone(),
            l1: 0.0,
            l2: 0.0,
            test: None,
            missing: table.missing().to_vec(),
            rows_dropped,
            dropped_by_column,
            predictors: design.predictors(&Levels::default())?,
            levels: Levels::default(),
            design,
        };
        Ok(Model { source: Some(source), standardize: Some(false), ..fitted })
    }

    /// Both sides, with `pi` as a number, once every name is accounted for.
    fn resolve(&self, parameters: &IndexSet<&str>, header: &Header) -> Result<(Expr, Expr)> {
        let (mut response, mut model) = (self.response.clone(), self.model.clone());
        if !parameters.contains("pi") && header.named().all(|name| name != "pi") {
            [&mut response, &mut model].into_iter().for_each(|side| side.replace("pi", PI));
        }
        let refuse = |problem| Err(Error::Formula(problem));
        if let Some(name) = response.columns().into_iter().find(|it| parameters.contains(it)) {
            let name = abridge(name);
            return refuse(format!("the parameter `{name}` is left of `~`, where only columns go"));
        }
        header.find_all(response.columns())?;
        let used: IndexSet<&str> = model.columns().into_iter().collect();
        let unknown = used.iter().filter(|name| !parameters.contains(*name) && !header.has(name));
        let unknown: Vec<&str> = unknown.copied().collect();
        if let [first, ..] = unknown[..] {
            let unused = parameters.difference(&used).copied();
            let nearest = suggest(first, unused.chain(header.named()));
            let (names, start) = (abridge(&unknown.join("`, `")), option("start"));
            return refuse(format!(
                "there is no start for `{names}`, and no such column; give every parameter a \
                 value in {start}{nearest}"
            ));
        }
        if let Some(name) = parameters.difference(&used).next() {
            return refuse(format!("there is no `{}`, which was given a value", abridge(name)));
        }
        Ok((response, model))
    }
}
