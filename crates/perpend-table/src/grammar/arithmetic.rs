//! ```text
//! curve   = sum "~" sum
//! sum     = product (("+" | "-") product)*
//! product = unary (("*" | "/") unary)*
//! unary   = "-" unary | operand [("^" | "**") unary]
//! operand = number | "(" sum ")" | function "(" sum ")" | column
//! ```

use perpend::Function;
use winnow::Parser;
use winnow::combinator::{alt, dispatch, opt, peek, preceded, repeat, separated_pair, terminated};
use winnow::token::any;

use super::{
    Fault, Input, Parsed, column, expect, nested, number, parenthesised, spaces, symbol, word,
};
use crate::expr::{Expr, Operator};

/// The response and the model.
pub fn curve(input: &mut Input<'_>) -> Parsed<(Expr, Expr)> {
    let tilde = expect(symbol("~"), "expected `~` after the response, as in `y ~ a*exp(-b*x)`");
    separated_pair(sum, tilde, sum).parse_next(input)
}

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
    let mut group = parenthesised(sum).map(Box::new).map(Expr::Group);
    let operand = dispatch! { peek(any);
        '(' => group.by_ref(),
        '0'..='9' | '.' => alt((number.map(Expr::Number), call_or_column)),
        _ => call_or_column,
    };
    expect(operand, "expected a column or a number").parse_next(input)
}

pub fn call_or_column(input: &mut Input<'_>) -> Parsed<Expr> {
    if peek((word, spaces, '(')).parse_next(input).is_err() {
        return column.map(Expr::Column).parse_next(input);
    }
    let function = expect(
        word.verify_map(Function::named),
        "no such function: there are log, log2, log10, log1p, exp, expm1, sqrt, abs, erf, erfc, \
         sin, cos, tan, sinh, cosh, tanh and inverses such as atan, and as whole terms of a \
         linear model I, C and powers. Put backticks around a name that has parentheses",
    );
    let (function, x) = (terminated(function, spaces), parenthesised(sum)).parse_next(input)?;
    Ok(Expr::Call(function, x.into()))
}
