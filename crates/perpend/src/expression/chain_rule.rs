//! Differentiation in reverse mode, which adds the derivatives of a term to its graph.

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E};

use super::Function;
use super::graph::{Graph, Node, Operation, Term};

/// A product. Keeping apart what is the same in every row saves most of the work on the rows.
#[derive(Clone, Copy)]
struct Adjoint {
    common: Term,
    by_row: Term,
}

impl Graph {
    /// The derivative of `value` by each of `parameters`.
    pub fn derivatives(&mut self, value: Term, parameters: &[usize]) -> Vec<Term> {
        let mut moves = Vec::with_capacity(value + 1);
        for node in &self.nodes[..=value] {
            moves.push(match node {
                Node::Parameter(j) => parameters.contains(j),
                _ => node.operands().any(|operand| moves[operand]),
            });
        }
        // The derivative of `value` by each earlier term.
        let (mut adjoints, one) = (vec![None; value + 1], self.number(1.0));
        adjoints[value] = Some(Adjoint { common: one, by_row: one });
        for term in (0..=value).rev() {
            let Some(adjoint) = adjoints[term] else { continue };
            for (side, operand) in self.nodes[term].operands().enumerate().filter(|it| moves[it.1])
            {
                let factors = self.partial(term, side == 0);
                let share = factors.into_iter().fold(adjoint, |it, factor| self.times(it, factor));
                adjoints[operand] = Some(adjoints[operand].map_or(share, |it| self.sum(it, share)));
            }
        }
        let derivative = |&j: &usize| match adjoints.get(self.add(Node::Parameter(j))) {
            Some(&Some(adjoint)) => self.product(adjoint),
            _ => self.number(0.0),
        };
        parameters.iter().map(derivative).collect()
    }

    fn times(&mut self, adjoint: Adjoint, factor: Term) -> Adjoint {
        match self.reads_column[factor] {
            true => {
                Adjoint { by_row: self.binary(Operation::Scale, adjoint.by_row, factor), ..adjoint }
            }
            false => {
                Adjoint { common: self.binary(Operation::Scale, adjoint.common, factor), ..adjoint }
            }
        }
    }

    fn sum(&mut self, a: Adjoint, b: Adjoint) -> Adjoint {
        if a.by_row == b.by_row {
            return Adjoint { common: self.binary(Operation::Add, a.common, b.common), ..a };
        }
        let (a, b) = (self.product(a), self.product(b));
        Adjoint { common: self.number(1.0), by_row: self.binary(Operation::Add, a, b) }
    }

    fn product(&mut self, adjoint: Adjoint) -> Term {
        self.binary(Operation::Scale, adjoint.common, adjoint.by_row)
    }

    /// Two factors of the derivative of `term` by one of its operands.
    fn partial(&mut self, term: Term, is_left: bool) -> [Term; 2] {
        use Operation::{Add, CopySign, Divide, Multiply, Power, Scale, Subtract};
        let one = self.number(1.0);
        match (self.nodes[term], is_left) {
            (Node::Call(function, x), _) => [one, self.slope(function, x, term)],
            (Node::Binary(Add, ..), _) | (Node::Binary(Subtract, ..), true) => [one, one],
            (Node::Binary(Subtract, ..), false) => [one, self.number(-1.0)],
            (Node::Binary(Multiply | Scale, _, other), true)
            | (Node::Binary(Multiply | Scale, other, _), false) => [one, other],
            (Node::Binary(Divide, _, b), true) => [one, self.with(1.0, Divide, b)],
            (Node::Binary(Divide, _, b), false) => [self.with(-1.0, Divide, b), term],
            (Node::Binary(Power, a, b), true) => {
                let lower = self.with(-1.0, Add, b);
                [b, self.binary(Power, a, lower)]
            }
            (Node::Binary(Power, a, _), false) => [term, self.call(Function::Log, a)],
            (Node::Binary(CopySign, ..) | Node::Column(_) | Node::Parameter(_), _)
            | (Node::Number(_), _) => [one, self.number(0.0)],
        }
    }

    /// The derivative of y = function(x).
    fn slope(&mut self, function: Function, x: Term, y: Term) -> Term {
        use Function::*;
        use Operation::{Add, CopySign, Divide, Multiply, Subtract};
        let sign = if matches!(function, Cos | Acos | Erfc) { -1.0 } else { 1.0 };
        let (factor, operation, rest) = match function {
            Exp => return y,
            Log => (1.0, Divide, x),
            Log2 => (LOG2_E, Divide, x),
            Log10 => (LOG10_E, Divide, x),
            Log1p => (1.0, Divide, self.with(1.0, Add, x)),
            Expm1 => (1.0, Multiply, self.call(Exp, x)),
            Sqrt => (0.5, Divide, y),
            // A slope of 1 at the kink lets a fit leave a start of zero.
            Abs => (1.0, CopySign, x),
            Sin => (1.0, Multiply, self.call(Cos, x)),
            Cos => (1.0, Multiply, self.call(Sin, x)),
            Tan => (1.0, Add, self.whole_power(y, 2)),
            Sinh => (1.0, Multiply, self.call(Cosh, x)),
            Cosh => (1.0, Multiply, self.call(Sinh, x)),
            Tanh => {
                let cosh = self.call(Cosh, x);
                (1.0, Divide, self.whole_power(cosh, 2))
            }
            Atan | Asinh => {
                let square = self.whole_power(x, 2);
                let sum = self.with(1.0, Add, square);
                (1.0, Divide, if function == Atan { sum } else { self.call(Sqrt, sum) })
            }
            Asin | Acos | Acosh | Atanh => {
                let sum = self.with(1.0, Add, x);
                let (one, towards) = if function == Acosh { (-1.0, Add) } else { (1.0, Subtract) };
                let difference = self.with(one, towards, x);
                let product = self.binary(Multiply, sum, difference);
                (1.0, Divide, if function == Atanh { product } else { self.call(Sqrt, product) })
            }
            Erf | Erfc => {
                let square = self.whole_power(x, 2);
                let exponent = self.with(-1.0, Multiply, square);
                (FRAC_2_SQRT_PI, Multiply, self.call(Exp, exponent))
            }
        };
        self.with(sign * factor, operation, rest)
    }
}
