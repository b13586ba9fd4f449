//! The one grammar of formulas, curves and constraints. This file has the tokens that they share.
//!
//! Every token takes the spaces after it, so a fault is reported at the text that caused it.

mod arithmetic;
mod comparison;
mod formula;

use perpend::Price;
use winnow::ascii::{digit0, digit1};
use winnow::combinator::{alt, cut_err, delimited, eof, fail, not, opt, repeat, terminated};
use winnow::error::{ContextError, ErrMode};
use winnow::stream::Stateful;
use winnow::token::{none_of, one_of, take_while};
use winnow::{Parser, stream::Stream};

use crate::constraint::{Form, Pattern};
use crate::error::abridge;
use crate::expr::Expr;
use crate::formula::Formula;
use crate::{Error, Result};

/// How deep parentheses, signs and powers may nest.
const DEEPEST: usize = 64;

/// The text still to read, and the depth of nesting.
type Input<'a> = Stateful<&'a str, usize>;
type Fault = ErrMode<ContextError<&'static str>>;
type Parsed<T> = Result<T, Fault>;

pub fn formula(text: &str) -> Result<Formula> {
    parse(text, formula::formula).map_err(Error::Formula)
}

pub fn curve(text: &str) -> Result<(Expr, Expr)> {
    parse(text, arithmetic::curve).map_err(Error::Formula)
}

pub fn comparison(text: &str) -> Result<(Form, Option<Price>)> {
    parse(text, comparison::whole)
        .map_err(|problem| Error::Constraint { text: text.into(), problem })
}

pub fn pattern(text: &str) -> Option<Pattern> {
    parse(text, comparison::pattern).ok()
}

pub fn arithmetic(text: &str) -> Result<Expr> {
    parse(text, arithmetic::sum).map_err(Error::Formula)
}

/// A column's name as a formula must spell it.
pub fn spell(name: &str) -> String {
    match arithmetic(name) {
        Ok(Expr::Column(read)) if read == name => read,
        _ => Expr::Column(name.into()).source(),
    }
}

fn parse<'a, T>(text: &'a str, whole: impl Parser<Input<'a>, T, Fault>) -> Result<T, String> {
    let end = expect(eof, "expected an operator; put backticks around an awkward name");
    delimited(spaces, whole, end).parse(Stateful { input: text, state: 0 }).map_err(|fault| {
        let problem = fault.inner().context().next().unwrap_or(&"this cannot be read");
        match &text[fault.offset()..] {
            "" => format!("at the end: {problem}"),
            rest => format!("at \"{}\": {problem}", abridge(rest)),
        }
    })
}

/// Commits to `parser`: if it does not match here, the text is wrong.
fn expect<'a, T>(
    parser: impl Parser<Input<'a>, T, Fault>,
    problem: &'static str,
) -> impl Parser<Input<'a>, T, Fault> {
    cut_err(parser).context(problem)
}

/// Refuses text that `parser` matches, and lets all else pass.
fn forbid<'a, T>(
    parser: impl Parser<Input<'a>, T, Fault>,
    problem: &'static str,
) -> impl Parser<Input<'a>, (), Fault> {
    let mut absent = not(parser);
    move |input: &mut Input<'a>| match absent.parse_next(input) {
        Ok(()) => Ok(()),
        Err(_) => expect(fail, problem).parse_next(input),
    }
}

/// Runs `parser` one level deeper. Every recursion of the grammar goes through here.
fn nested<'a, T>(mut parser: impl Parser<Input<'a>, T, Fault>) -> impl Parser<Input<'a>, T, Fault> {
    move |input: &mut Input<'a>| {
        if input.state == DEEPEST {
            return expect(fail, "this is nested more than 64 deep").parse_next(input);
        }
        input.state += 1;
        let result = parser.parse_next(input);
        input.state -= 1;
        result
    }
}

fn parenthesised<'a, T>(
    inner: impl Parser<Input<'a>, T, Fault>,
) -> impl Parser<Input<'a>, T, Fault> {
    delimited(symbol("("), nested(cut_err(inner)), expect(symbol(")"), "expected `)`"))
}

fn spaces(input: &mut Input<'_>) -> Parsed<()> {
    take_while(0.., char::is_whitespace).void().parse_next(input)
}

fn symbol<'a>(text: &'static str) -> impl Parser<Input<'a>, (), Fault> {
    terminated(text.void(), spaces)
}

/// `+` as 1 or `-` as -1.
fn sign(input: &mut Input<'_>) -> Parsed<f64> {
    alt((symbol("+").value(1.0), symbol("-").value(-1.0))).parse_next(input)
}

/// Items joined by `+` and `-`, each with its sign.
fn signed<'a, T>(
    mut item: impl Parser<Input<'a>, T, Fault>,
) -> impl Parser<Input<'a>, Vec<(f64, T)>, Fault> {
    move |input: &mut Input<'a>| {
        let mut items = Vec::new();
        let mut next = opt(sign).parse_next(input)?.or(Some(1.0));
        while let Some(current) = next {
            items.push((current, item.parse_next(input)?));
            next = opt(sign).parse_next(input)?;
        }
        Ok(items)
    }
}

/// Letters of any script, with their marks, and digits, `_` and `.`.
fn is_name_letter(c: char) -> bool {
    match c {
        '≤' | '≥' => false,
        _ if c.is_ascii() => c.is_ascii_alphanumeric() || c == '_' || c == '.',
        _ => !c.is_whitespace(),
    }
}

/// A finite number without a sign, which is not the start of a name such as `2nd`.
fn number(input: &mut Input<'_>) -> Parsed<f64> {
    let digits = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let exponent = (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1);
    let start = input.checkpoint();
    let literal = (digits, opt(exponent), not(one_of(is_name_letter))).take().parse_to();
    let value: f64 = terminated(literal, spaces).parse_next(input)?;
    if value.is_finite() {
        return Ok(value);
    }
    input.reset(&start);
    expect(fail, "the number is too large").parse_next(input)
}

fn word<'a>(input: &mut Input<'a>) -> Parsed<&'a str> {
    take_while(1.., is_name_letter).parse_next(input)
}

/// Any text between backticks, where two backticks stand for one.
fn backticked(input: &mut Input<'_>) -> Parsed<String> {
    let letters = repeat(0.., alt(("``".value('`'), none_of('`'))));
    delimited('`', letters, expect('`', "a backtick is left open")).parse_next(input)
}

fn column(input: &mut Input<'_>) -> Parsed<String> {
    terminated(alt((backticked, word.map(str::to_owned))), spaces).parse_next(input)
}
