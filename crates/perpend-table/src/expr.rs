//! Arithmetic on columns: what stands inside `I(...)` and `log(...)`.

use std::borrow::Cow;
use std::fmt;

use qd::Quad;

#[derive(Clone, Debug)]
pub enum Expr {
    Column(String),
    Number(f64),
    Negative(Box<Expr>),
    /// Parentheses, kept so that an expression prints as it was written.
    Group(Box<Expr>),
    Call(&'static Function, Box<Expr>),
    /// Operators of one precedence, applied from the left. Flat, so that length adds no depth.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
}

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    apply: fn(f64) -> f64,
}

pub static FUNCTIONS: [Function; 10] = [
    Function { name: "log", apply: f64::ln },
    Function { name: "log2", apply: f64::log2 },
    Function { name: "log10", apply: f64::log10 },
    Function { name: "log1p", apply: f64::ln_1p },
    Function { name: "exp", apply: f64::exp },
    Function { name: "sqrt", apply: f64::sqrt },
    Function { name: "abs", apply: f64::abs },
    Function { name: "sin", apply: f64::sin },
    Function { name: "cos", apply: f64::cos },
    Function { name: "tan", apply: f64::tan },
];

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
        match self {
            Self::Column(name) => vec![name],
            Self::Number(_) => Vec::new(),
            Self::Negative(inner) | Self::Group(inner) | Self::Call(_, inner) => inner.columns(),
            Self::Chain(first, rest) => {
                let rest = rest.iter().flat_map(|(_, operand)| operand.columns());
                first.columns().into_iter().chain(rest).collect()
            }
        }
    }

    /// Its value in each of `rows` rows, given those of the columns.
    pub fn evaluate<'a>(&self, rows: usize, column: &impl Fn(&str) -> &'a [f64]) -> Cow<'a, [f64]> {
        let map = |inner: &Self, apply: fn(f64) -> f64| {
            inner.evaluate(rows, column).iter().copied().map(apply).collect()
        };
        match self {
            Self::Column(name) => column(name).into(),
            Self::Number(value) => vec![*value; rows].into(),
            Self::Negative(inner) => map(inner, |value| -value),
            Self::Group(inner) => inner.evaluate(rows, column),
            Self::Call(function, inner) => map(inner, function.apply),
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
            Self::Call(function, inner) => wrap(&format!("{}(", function.name), inner, ")"),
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
