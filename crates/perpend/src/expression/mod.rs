//! Arithmetic on columns and parameters, with exact derivatives.
//!
//! An expression becomes a graph without repeats, the chain rule adds its derivatives to that
//! graph, and a program runs the result on a block of rows at a time.

mod chain_rule;
mod function;
mod graph;
mod kernels;
mod program;

use std::ops::{Add, Div, Mul, Neg, Sub};

pub use function::Function;
pub(crate) use graph::{Graph, Operation};
pub(crate) use program::{BLOCK, Memory, Program};

use crate::{Error, Result};

/// A model of one row, built with the usual operators.
///
/// ```
/// use perpend::{Expression, Function};
///
/// let (x, rate) = (Expression::column(0), Expression::parameter(0));
/// let decay = (-rate * x).apply(Function::Exp);
/// assert_eq!(decay.derivatives(&[&[2.0]], 1, &[0.0])?, [[-2.0]]);
/// # Ok::<(), perpend::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Expression(Vec<Token>);

/// Operands come before their operator, so that no length of expression makes anything recurse.
#[derive(Clone, Copy, Debug)]
enum Token {
    Column(usize),
    Parameter(usize),
    Number(f64),
    Call(Function),
    Binary(Operation),
}

impl Expression {
    /// The row's value in this column.
    pub fn column(index: usize) -> Self {
        Self(vec![Token::Column(index)])
    }

    /// One of the numbers that a fit finds.
    pub fn parameter(index: usize) -> Self {
        Self(vec![Token::Parameter(index)])
    }

    /// `function(self)`
    pub fn apply(mut self, function: Function) -> Self {
        self.0.push(Token::Call(function));
        self
    }

    /// `self^exponent`
    pub fn pow(self, exponent: impl Into<Self>) -> Self {
        self.join(Operation::Power, exponent.into())
    }

    /// Its value in each row.
    pub fn values(&self, columns: &[&[f64]], rows: usize, parameters: &[f64]) -> Result<Vec<f64>> {
        self.check(columns, rows, parameters.len())?;
        let (graph, value) = Graph::of(self);
        Ok(Program::new(&graph, &[value]).tabulate(columns, rows, parameters).swap_remove(0))
    }

    /// For each parameter, the derivative in each row.
    pub fn derivatives(
        &self,
        columns: &[&[f64]],
        rows: usize,
        parameters: &[f64],
    ) -> Result<Vec<Vec<f64>>> {
        self.check(columns, rows, parameters.len())?;
        let (mut graph, value) = Graph::of(self);
        let slopes = graph.derivatives(value, &Vec::from_iter(0..parameters.len()));
        Ok(Program::new(&graph, &slopes).tabulate(columns, rows, parameters))
    }

    /// Refuses columns and parameters that it cannot be evaluated on.
    pub(crate) fn check(&self, columns: &[&[f64]], rows: usize, parameters: usize) -> Result<()> {
        let uneven = columns.iter().position(|column| column.len() != rows).map(|j| {
            format!("column {j} has {} values, but there are {rows} rows", columns[j].len())
        });
        let absent = |token: &Token| match *token {
            Token::Column(j) if j >= columns.len() => {
                Some(format!("the model reads column {j}, but there are {}", columns.len()))
            }
            Token::Parameter(j) if j >= parameters => {
                Some(format!("the model has a parameter {j}, but {parameters} were given"))
            }
            _ => None,
        };
        uneven.or_else(|| self.0.iter().find_map(absent)).map(Error::Shape).map_or(Ok(()), Err)
    }

    fn join(mut self, operation: Operation, right: Self) -> Self {
        self.0.extend(right.0);
        self.0.push(Token::Binary(operation));
        self
    }
}

impl From<f64> for Expression {
    fn from(number: f64) -> Self {
        Self(vec![Token::Number(number)])
    }
}

impl Neg for Expression {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

macro_rules! operator {
    ($trait:ident::$method:ident, $operation:ident) => {
        impl<Right: Into<Self>> $trait<Right> for Expression {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                self.join(Operation::$operation, right.into())
            }
        }
    };
}

operator!(Add::add, Add);
operator!(Sub::sub, Subtract);
operator!(Mul::mul, Multiply);
operator!(Div::div, Divide);
