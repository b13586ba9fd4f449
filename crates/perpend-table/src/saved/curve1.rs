//! Version 1 of the curve file: a version 1 model whose terms are the curve's columns, and the curve.

use serde::{Deserialize, Serialize};

use super::real::Real;
use super::version1::{self, require};
use crate::design::Variable;
use crate::expr::Expr;
use crate::{CurveModel, IndexSet, grammar};

#[derive(Serialize, Deserialize)]
pub struct Curve {
    /// `null` only in a pickle, beside the function itself.
    expression: Option<String>,
    parameters: Vec<String>,
    covariance: Option<Vec<Real>>,
    model: version1::Model,
}

impl Curve {
    pub fn new(curve: &CurveModel, model: &crate::Model) -> Self {
        Self {
            expression: curve.expr.as_ref().map(Expr::source),
            parameters: curve.names.clone(),
            covariance: curve
                .covariance
                .as_ref()
                .map(|all| all.iter().copied().map(Real).collect()),
            model: model.into(),
        }
    }

    pub fn restore(self) -> Result<crate::Model, String> {
        let mut model = self.model.restore()?;
        let (names, size) =
            (IndexSet::from_iter(self.parameters.iter().map(String::as_str)), model.fit.coef.len());
        let is_whole = [names.len(), self.parameters.len(), model.fit.columns()] == [size; 3]
            && self.covariance.iter().all(|all| all.len() == size * size);
        require(is_whole, "the parameters do not match the coefficients")?;

        let expr = self.expression.map(|text| grammar::arithmetic(&text));
        let expr = expr.transpose().map_err(|error| error.to_string())?;
        let read = expr.iter().flat_map(Expr::columns).filter(|name| !names.contains(name));
        let read =
            IndexSet::from_iter(read).into_iter().map(|name| Expr::Column(name.into()).source());
        let terms = model.source.iter().flat_map(|source| &source.design.terms);
        let terms = terms.map(|term| String::from_iter(term.iter().map(Variable::source)));
        let is_matched = expr.is_some() == model.source.is_some() && read.eq(terms);
        require(is_matched, "the expression does not match the columns")?;

        // A curve's R² is centred, though it has no intercept.
        model.source.iter_mut().for_each(|source| source.design.intercept = true);
        let covariance = self.covariance.map(|all| all.into_iter().map(|real| real.0).collect());
        model.curve = Some(CurveModel { names: self.parameters, covariance, expr });
        Ok(model)
    }
}
