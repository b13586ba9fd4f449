//! What a fitted curve has that a linear model lacks.

use perpend::faer::Mat;
use perpend::{Expression, Matrix};

use crate::design::{Design, Variable};
use crate::expr::Expr;
use crate::{Error, Model, Result};

/// The parameters are the fit's coefficients. The terms of its source are the columns that it reads.
#[derive(Clone, Debug)]
pub struct CurveModel {
    /// Those of the parameters, in order.
    pub names: Vec<String>,
    /// As [`CurveFit::covariance`](perpend::curve::CurveFit::covariance).
    pub covariance: Option<Vec<f64>>,
    /// `None` for a function of the caller's.
    pub(crate) expr: Option<Expr>,
}

impl CurveModel {
    pub(crate) fn compile(&self, design: &Design) -> Option<Expression> {
        let columns = design.variables().flat_map(Variable::columns).collect();
        Some(
            self.expr.as_ref()?.compile(&self.names.iter().map(String::as_str).collect(), &columns),
        )
    }
}

impl Model {
    /// A curve's predictions from the columns that its formula reads, in the order in which they
    /// first appear.
    pub fn predict_curve(&self, x: Matrix<'_>) -> Result<Vec<f64>> {
        let found = self.curve.as_ref().zip(self.source.as_ref());
        let found = found.and_then(|(curve, it)| Some((curve.compile(&it.design)?, &it.design)));
        let (curve, design) =
            found.ok_or_else(|| Error::Model("this is no curve with a formula".into()))?;
        if x.columns() != design.terms.len() {
            let (found, names) = (x.columns(), Vec::from_iter(inputs(design).map(Expr::name)));
            let problem =
                format!("X has {found} columns, but the curve reads {}", names.join(", "));
            return Err(Error::Model(problem));
        }
        let mut copy = Mat::zeros(x.rows(), x.columns());
        x.copy_to(copy.as_mut());
        let columns = Vec::from_iter((0..x.columns()).map(|j| copy.col_as_slice(j)));
        let values = curve.values(&columns, x.rows(), &self.fit.coef)?;
        match values.iter().position(|value| !value.is_finite()) {
            Some(row) => {
                Err(Error::Model(format!("the curve is not a finite number at row {row}")))
            }
            None => Ok(values),
        }
    }
}

/// The columns that a curve reads.
pub(crate) fn inputs(design: &Design) -> impl Iterator<Item = &Expr> {
    design.variables().filter_map(|variable| match variable {
        Variable::Number(expr) => Some(expr),
        Variable::Category(_) => None,
    })
}
