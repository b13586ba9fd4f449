//! What users say about the parameters of a curve, by name.

use perpend::curve::{CurveFit, CurveSearch};
use perpend::{Constraint, Curve, Settings, Unknown};

use super::CurveModel;
use crate::constraint::Names;
use crate::error::{abridge, option};
use crate::expr::Expr;
use crate::model::unknowns;
use crate::{Error, IndexSet, Model, Naming, Requirement, Result};

/// Their order is that of `start`, and then of `fixed`.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// Each name, with its first value.
    pub start: Vec<(String, f64)>,
    /// Each stays at its value or, without one, at its start.
    pub fixed: Vec<(String, Option<f64>)>,
    /// Constraints on those names.
    pub requirements: Vec<Requirement>,
    /// The method, and any further starts.
    pub search: CurveSearch,
}

/// The same, checked and numbered.
pub(super) struct Plan {
    names: Vec<String>,
    start: Vec<f64>,
    constraints: Vec<Constraint>,
    search: CurveSearch,
}

impl Parameters {
    /// Free parameters, each with its start.
    pub fn new(start: impl IntoIterator<Item = (impl Into<String>, f64)>) -> Self {
        let start = start.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { start, ..Self::default() }
    }

    /// Adds a linear constraint, such as `0 <= rate <= 2` or `a + b == 1`.
    pub fn constraint(mut self, text: &str) -> Result<Self> {
        self.requirements.push(Requirement::parse(text)?);
        Ok(self)
    }

    /// Each name once, in order.
    pub fn names(&self) -> IndexSet<&str> {
        self.start.iter().map(|it| &*it.0).chain(self.fixed.iter().map(|it| &*it.0)).collect()
    }

    /// Fits a curve that has no formula, such as a function of the caller's. The model has names
    /// and standard errors, but cannot predict or be saved.
    pub fn fit(&self, curve: Curve<'_>, settings: &Settings<'_>) -> Result<Model> {
        let plan = self.plan(settings)?;
        plan.fit(curve, None, settings).map_err(|error| match error {
            Error::Solver(perpend::Error::Undefined { row, parameter }) => {
                Error::Model(format!("{} at row {row}", plan.undefined(parameter)))
            }
            error => error,
        })
    }

    pub(super) fn plan(&self, settings: &Settings<'_>) -> Result<Plan> {
        let names = Vec::from_iter(self.names().into_iter().map(str::to_owned));
        let start: Vec<f64> =
            names.iter().map(|name| self.value_of(name)).collect::<Result<_>>()?;
        self.search.check(&start, settings)?;
        let numbered: Names = unknowns(false, names.clone()).collect();
        let mut constraints = Naming::of(&numbered).constraints(self.requirements.clone())?;
        for (j, (name, &value)) in names.iter().zip(&start).enumerate() {
            if self.fixed.iter().any(|fixed| fixed.0 == *name) {
                let (label, term) = (format!("{name} is fixed"), (Unknown::Coefficient(j), 1.0));
                constraints.push(Constraint::linear(label, vec![term], value, value));
            }
        }
        Ok(Plan { names, start, constraints, search: self.search })
    }

    fn value_of(&self, name: &str) -> Result<f64> {
        let mut starts = self.start.iter().filter(|it| it.0 == name).map(|it| it.1);
        let mut fixed = self.fixed.iter().filter(|it| it.0 == name).map(|it| it.1);
        let problem = match fixed.next().flatten().or(starts.next()) {
            _ if starts.next().is_some() || fixed.next().is_some() => "is given twice".into(),
            Some(value) if value.is_finite() => return Ok(value),
            Some(value) => format!("starts at {value}; it must be finite"),
            None => format!("is fixed at no value; give it one there or in {}", option("start")),
        };
        Err(Error::Model(format!("the parameter `{}` {problem}", abridge(name))))
    }
}

impl Plan {
    pub fn fit(
        &self,
        curve: Curve<'_>,
        expr: Option<Expr>,
        settings: &Settings<'_>,
    ) -> Result<Model> {
        let curve = curve.subject_to(&self.constraints).search(self.search);
        let CurveFit { fit, covariance } = curve.fit(&self.start, settings)?;
        let curve = Some(CurveModel { names: self.names.clone(), covariance, expr });
        Ok(Model { active: fit.bindings(&self.constraints), curve, ..Model::new(fit) })
    }

    /// What to say of a row in which the model is not finite, or its derivative by `parameter`.
    pub fn undefined(&self, parameter: Option<usize>) -> String {
        let subject = match parameter {
            Some(j) => format!("the derivative by `{}`", abridge(&self.names[j])),
            None => "the model".into(),
        };
        format!("with this start, {subject} is NaN or infinite")
    }
}
