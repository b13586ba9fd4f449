//! ```text
//! sum     = product (("+" | "-") product)*
//! product = unary (("*" | "/") unary)*
//! unary   = "-" unary | operand [("^" | "**") unary]
//! operand = number | "(" sum ")" | function "(" sum ")" | column
//! ```

use winnow::Parser;
use winnow::combinator::{alt, opt, peek, preceded, repeat, terminated};

use super::{
    Fault, Input, Parsed, column, expect, forbid, nested, number, parenthesised, spaces, symbol,
    word,
};
use crate::expr::{Expr, FUNCTIONS, Operator};

pub fn sum(input: &mut Input<'_>) -> Parsed<Expr> {
    chain(product, [Operator::Add, Operator::Subtract]).parse_next(input)
}

fn product(input: &mut Input<'_>) -> Parsed<Expr> {
    chain(unary, [Operator::Multiply, Operator::Divide]).parse_next(input)
}

fn chain<'a>(
    operand: fn(&mut Input<'a>) -> Parsed<Expr>,
    operators: [Operator; 2],
) -> impl Parser<Input<'a>, Expr, Fault> {
    let operator = alt(operators.map(|operator| symbol(operator.symbol().trim()).value(operator)));
    (operand, repeat(0.., (operator, operand))).map(|(first, rest): (_, Vec<_>)| {
        if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) }
    })
}

fn unary(input: &mut Input<'_>) -> Parsed<Expr> {
    let negative = preceded(symbol("-"), nested(unary)).map(Box::new).map(Expr::Negative);
    let exponent = preceded(alt((symbol("^"), symbol("**"))), nested(unary));
    let power = (operand, opt(exponent)).map(|(base, exponent)| match exponent {
        Some(exponent) => base.to_the(exponent),
        None => base,
    });
    alt((negative, power)).parse_next(input)
}

fn operand(input: &mut Input<'_>) -> Parsed<Expr> {
    let group = parenthesised(sum).map(Box::new).map(Expr::Group);
    let operand = alt((number.map(Expr::Number), group, call_or_column));
    expect(operand, "expected a column or a number").parse_next(input)
}

pub fn call_or_column(input: &mut Input<'_>) -> Parsed<Expr> {
    let callee = || terminated(word, (spaces, peek('(')));
    let function = callee().verify_map(|name| FUNCTIONS.iter().find(|known| known.name == name));
    let call = (function, parenthesised(sum)).map(|(function, x)| Expr::Call(function, x.into()));
    let unknown = forbid(
        callee(),
        "no such function: there are log, log2, log10, log1p, exp, sqrt, abs, sin, cos and tan, \
         and as whole terms I, C and powers. Put backticks around a name that has parentheses",
    );
    alt((call, preceded(unknown, column).map(Expr::Column))).parse_next(input)
}
