//! Expressions as a graph in which equal terms are one node.

use foldhash::{HashMap, HashMapExt};

use super::{Expression, Function, Token};

/// Whole powers up to this one are products.
const HIGHEST_PRODUCT: f64 = 32.0;

/// The position of a node. Its operands have earlier ones.
pub type Term = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Column(usize),
    Parameter(usize),
    /// The bits of a float.
    Number(u64),
    Call(Function, Term),
    Binary(Operation, Term, Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    /// A product in which zero beats infinity and NaN. In the chain rule, it gives `(x/c)^h` its
    /// derivatives at x = 0, and `1/(1 + exp(x))` its own where `exp` overflows.
    Scale,
    CopySign,
}

impl Operation {
    #[inline(always)]
    pub fn at(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Scale if (a == 0.0) | (b == 0.0) => 0.0,
            Self::Multiply | Self::Scale => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
            Self::CopySign => a.copysign(b),
        }
    }
}

impl Node {
    pub fn operands(self) -> impl Iterator<Item = Term> {
        let (operands, count) = match self {
            Self::Call(_, a) => ([a, a], 1),
            Self::Binary(_, a, b) => ([a, b], 2),
            _ => ([0, 0], 0),
        };
        operands.into_iter().take(count)
    }
}

pub struct Graph {
    pub(super) nodes: Vec<Node>,
    /// For each node, whether it differs from row to row.
    pub(super) reads_column: Vec<bool>,
    terms: HashMap<Node, Term>,
}

impl Graph {
    /// The graph, and the term that is the whole expression.
    pub fn of(expression: &Expression) -> (Self, Term) {
        let room = 3 * expression.0.len();
        let mut graph = Self {
            nodes: Vec::with_capacity(room),
            reads_column: Vec::with_capacity(room),
            terms: HashMap::with_capacity(room),
        };
        let (mut waiting, mut last) = (Vec::new(), 0);
        for &token in &expression.0 {
            if matches!(token, Token::Column(_) | Token::Parameter(_) | Token::Number(_)) {
                waiting.push(last);
            }
            last = match token {
                Token::Column(j) => graph.column(j),
                Token::Parameter(j) => graph.add(Node::Parameter(j)),
                Token::Number(value) => graph.number(value),
                Token::Call(function) => graph.call(function, last),
                Token::Binary(operation) => {
                    graph.binary(operation, waiting.pop().expect("a left operand waits"), last)
                }
            };
        }
        (graph, last)
    }

    pub fn column(&mut self, index: usize) -> Term {
        self.add(Node::Column(index))
    }

    pub fn binary(&mut self, operation: Operation, a: Term, b: Term) -> Term {
        match (operation, self.constant(a), self.constant(b)) {
            (_, Some(a), Some(b)) => self.number(operation.at(a, b)),
            (Operation::Multiply | Operation::Scale, Some(1.0), _) => b,
            (Operation::Multiply | Operation::Scale | Operation::Power, _, Some(1.0)) => a,
            (Operation::Power, _, Some(0.5)) => self.call(Function::Sqrt, a),
            (Operation::Power, _, Some(n)) if n.fract() == 0.0 && n.abs() <= HIGHEST_PRODUCT => {
                self.whole_power(a, n as i32)
            }
            _ => self.add(Node::Binary(operation, a, b)),
        }
    }

    pub(super) fn whole_power(&mut self, base: Term, exponent: i32) -> Term {
        match exponent {
            0 => self.number(1.0),
            1 => base,
            ..0 => {
                let power = self.whole_power(base, -exponent);
                self.with(1.0, Operation::Divide, power)
            }
            _ => {
                let low = self.whole_power(base, exponent / 2);
                let high = self.whole_power(base, exponent - exponent / 2);
                self.binary(Operation::Multiply, low, high)
            }
        }
    }

    /// `number operation term`
    pub(super) fn with(&mut self, number: f64, operation: Operation, term: Term) -> Term {
        let number = self.number(number);
        self.binary(operation, number, term)
    }

    pub(super) fn call(&mut self, function: Function, x: Term) -> Term {
        match self.constant(x) {
            Some(x) => self.number(function.at(x)),
            None => self.add(Node::Call(function, x)),
        }
    }

    pub(super) fn number(&mut self, value: f64) -> Term {
        self.add(Node::Number(value.to_bits()))
    }

    fn constant(&self, term: Term) -> Option<f64> {
        if let Node::Number(bits) = self.nodes[term] { Some(f64::from_bits(bits)) } else { None }
    }

    pub(super) fn add(&mut self, node: Node) -> Term {
        *self.terms.entry(node).or_insert_with(|| {
            let reads = node.operands().any(|operand| self.reads_column[operand]);
            self.reads_column.push(reads || matches!(node, Node::Column(_)));
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }
}
