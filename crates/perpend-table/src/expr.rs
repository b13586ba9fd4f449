//! Arithmetic on columns: what stands inside `I(...)` and `log(...)`, and in a curve.

use std::borrow::Cow;
use std::fmt;

use perpend::{Expression, Function};
use qd::Quad;

use crate::IndexSet;

#[derive(Clone, Debug)]
pub enum Expr {
    Column(String),
    Number(f64),
    Negative(Box<Expr>),
    /// Parentheses, kept so that an expression prints as it was written.
    Group(Box<Expr>),
    Call(Function, Box<Expr>),
    /// Operators of one precedence, applied from the left. Flat, so that length adds no depth.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => " + ",
            Self::Subtract => " - ",
            Self::Multiply => " * ",
            Self::Divide => "/",
            Self::Power => "^",
        }
    }

    fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Power => power(left, right),
        }
    }
}

/// Whole powers are formed in double-double and rounded once. An ill-conditioned polynomial fit
/// magnifies every further rounding, and a system's `pow` differs from machine to machine.
fn power(base: f64, exponent: f64) -> f64 {
    let whole = exponent as u8;
    if whole == 2 && exponent == 2.0 {
        return base * base;
    }
    if whole > 0 && f64::from(whole) == exponent {
        let base = Quad::from(base);
        let Quad(high, low) = (0..whole.ilog2()).rev().fold(base, |power, bit| {
            if whole >> bit & 1 == 1 { power * power * base } else { power * power }
        });
        if high.is_normal() {
            return high + low;
        }
    }
    base.powf(exponent)
}

impl Expr {
    /// `self^exponent`.
    pub fn to_the(&self, exponent: Self) -> Self {
        let base = match self {
            Self::Chain(..) | Self::Negative(_) => Self::Group(Box::new(self.clone())),
            _ => self.clone(),
        };
        Self::Chain(Box::new(base), vec![(Operator::Power, exponent)])
    }

    /// The columns that it reads, with repeats.
    pub fn columns(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.add_columns(&mut names);
        names
    }

    fn add_columns<'a>(&'a self, names: &mut Vec<&'a str>) {
        match self {
            Self::Column(name) => names.push(name),
            Self::Number(_) => {}
            Self::Negative(inner) | Self::Group(inner) | Self::Call(_, inner) => {
                inner.add_columns(names)
            }
            Self::Chain(first, rest) => {
                first.add_columns(names);
                rest.iter().for_each(|(_, operand)| operand.add_columns(names));
            }
        }
    }

    /// Its value in each of `rows` rows, given those of the columns.
    pub fn evaluate<'a>(&self, rows: usize, column: &impl Fn(&str) -> &'a [f64]) -> Cow<'a, [f64]> {
        let map = |inner: &Self, apply: &dyn Fn(f64) -> f64| {
            inner.evaluate(rows, column).iter().copied().map(apply).collect()
        };
        match self {
            Self::Column(name) => column(name).into(),
            Self::Number(value) => vec![*value; rows].into(),
            Self::Negative(inner) => map(inner, &|value| -value),
            Self::Group(inner) => inner.evaluate(rows, column),
            Self::Call(function, inner) => map(inner, &|value| function.at(value)),
            Self::Chain(first, rest) => {
                let mut values = first.evaluate(rows, column).into_owned();
                for (operator, operand) in rest {
                    for (value, right) in values.iter_mut().zip(&*operand.evaluate(rows, column)) {
                        *value = operator.apply(*value, *right);
                    }
                }
                values.into()
            }
        }
    }

    /// Puts a number in place of a name.
    pub fn replace(&mut self, name: &str, value: f64) {
        match self {
            Self::Column(own) if own == name => *self = Self::Number(value),
            Self::Column(_) | Self::Number(_) => {}
            Self::Negative(inner) | Self::Group(inner) | Self::Call(_, inner) => {
                inner.replace(name, value);
            }
            Self::Chain(first, rest) => {
                first.replace(name, value);
                rest.iter_mut().for_each(|(_, operand)| operand.replace(name, value));
            }
        }
    }

    /// The same as a curve's model. A name that is not one of the `parameters` is one of the `columns`.
    pub fn compile(&self, parameters: &IndexSet<&str>, columns: &IndexSet<&str>) -> Expression {
        let compile = |inner: &Self| inner.compile(parameters, columns);
        match self {
            Self::Column(name) => match parameters.get_index_of(&**name) {
                Some(index) => Expression::parameter(index),
                None => Expression::column(columns.get_index_of(&**name).unwrap_or(usize::MAX)),
            },
            Self::Number(value) => (*value).into(),
            Self::Negative(inner) => -compile(inner),
            Self::Group(inner) => compile(inner),
            Self::Call(function, inner) => compile(inner).apply(*function),
            Self::Chain(first, rest) => {
                rest.iter().fold(compile(first), |left, (operator, right)| match operator {
                    Operator::Add => left + compile(right),
                    Operator::Subtract => left - compile(right),
                    Operator::Multiply => left * compile(right),
                    Operator::Divide => left / compile(right),
                    Operator::Power => left.pow(compile(right)),
                })
            }
        }
    }

    /// Its name as a coefficient: `I()` stays only where the name would read as a sum or product.
    pub fn name(&self) -> String {
        match self {
            Self::Column(_) | Self::Call(..) => self.to_string(),
            Self::Chain(_, rest) if matches!(rest[..], [(Operator::Power, _)]) => self.to_string(),
            _ => format!("I({self})"),
        }
    }

    /// Text that the grammar reads back as the same expression.
    pub fn source(&self) -> String {
        format!("{self:#}")
    }
}

/// The alternate form, `{:#}`, puts backticks around every column.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut wrap = |before: &str, inner: &Self, after: &str| {
            f.write_str(before)?;
            inner.fmt(f)?;
            f.write_str(after)
        };
        match self {
            Self::Negative(inner) => wrap("-", inner, ""),
            Self::Group(inner) => wrap("(", inner, ")"),
            Self::Call(function, inner) => wrap(&format!("{}(", function.name()), inner, ")"),
            Self::Chain(first, rest) => {
                wrap("", first, "")?;
                rest.iter().try_for_each(|(operator, operand)| wrap(operator.symbol(), operand, ""))
            }
            Self::Column(name) if f.alternate() => write!(f, "`{}`", name.replace('`', "``")),
            Self::Column(name) => f.write_str(name),
            Self::Number(value) => write!(f, "{value}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::power;

    #[test]
    fn whole_powers_are_the_exact_integer_rounded_once() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let exponent = random.u32(1..=12);
            let bound = 1_i128 << (126 / exponent).min(52);
            let base = random.i128(-bound..bound);
            assert_eq!(power(base as f64, exponent.into()), base.pow(exponent) as f64);
        }
    }

    #[test]
    fn powers_past_the_range_overflow_and_vanish() {
        assert_eq!(power(1e200, 3.0), f64::INFINITY);
        assert_eq!(power(1e-200, 3.0), 0.0);
        assert_eq!(power(4.0, -0.5), 0.5);
    }
}
