//! ```text
//! chain   = side (("<=" | ">=" | "==") side)+
//! side    = ["+" | "-"] summand (("+" | "-") summand)*
//! summand = number ["*" operand] | operand
//! operand = "sum(" side ("," side)* ")" | pattern
//! pattern = (word | backticked | "*" | ":" | "^" | "[" level "]" | "(" text ")")+
//! ```

use winnow::Parser;
use winnow::combinator::{alt, opt, preceded, repeat, separated, terminated};
use winnow::token::{none_of, one_of};

use super::{
    Fault, Input, Parsed, backticked, expect, forbid, is_name_letter, nested, number,
    parenthesised, signed, spaces, symbol,
};
use crate::comparison::{Operand, Pattern, Relation, Side};

pub fn chain(input: &mut Input<'_>) -> Parsed<(Side, Vec<(Relation, Side)>)> {
    let problem = "expected <=, >= or ==; put backticks around an awkward name";
    (side, expect(repeat(1.., (relation, side)), problem)).parse_next(input)
}

fn relation(input: &mut Input<'_>) -> Parsed<Relation> {
    let relation = alt((
        alt(("<=", "≤")).value(Relation::AtMost),
        alt((">=", "≥")).value(Relation::AtLeast),
        alt(("==", "=")).value(Relation::Equal),
    ));
    let strict = (one_of(['<', '>']), none_of('='));
    let no_strict = forbid(strict, "a strict comparison has no best answer; write <= or >=");
    preceded(no_strict, terminated(relation, spaces)).parse_next(input)
}

fn side(input: &mut Input<'_>) -> Parsed<Side> {
    let summands = signed(summand).parse_next(input)?;
    Ok(summands.into_iter().map(|(sign, (factor, operand))| (sign * factor, operand)).collect())
}

fn summand(input: &mut Input<'_>) -> Parsed<(f64, Operand)> {
    let scaled = (number, opt(preceded(symbol("*"), operand)))
        .map(|(factor, operand)| (factor, operand.unwrap_or(Operand::One)));
    let summand = alt((scaled, operand.map(|operand| (1.0, operand))));
    let no_product = forbid(one_of(['*', '/']), "a product is a number, `*` and a name, as in 2*a");
    terminated(summand, no_product).parse_next(input)
}

fn operand(input: &mut Input<'_>) -> Parsed<Operand> {
    let unsupported = forbid(
        (alt(("norm1", "norm2", "increasing", "decreasing")), spaces, '('),
        "norm1, norm2, increasing and decreasing are not supported; use bounds and one fixed sum",
    );
    let sum = preceded(symbol("sum"), parenthesised(separated(1.., side, symbol(","))))
        .map(|sides: Vec<Side>| Operand::Sum(sides.into_iter().flatten().collect()));
    let operand = alt((sum, pattern.map(Operand::Names)));
    preceded(unsupported, expect(operand, "expected a coefficient or a number")).parse_next(input)
}

fn pattern(input: &mut Input<'_>) -> Parsed<Pattern> {
    let first = piece(|c| is_name_letter(c) || c == '*');
    let other = piece(|c| is_name_letter(c) || "*:^".contains(c));
    let pieces = (first, repeat(0.., other).fold(Pattern::default, Pattern::then));
    terminated(pieces.map(|(first, rest)| first.then(rest)), spaces).parse_next(input)
}

fn piece<'a>(is_letter: fn(char) -> bool) -> impl Parser<Input<'a>, Pattern, Fault> {
    alt((
        backticked.map(Pattern::literal),
        // A level may hold anything, an unpaired parenthesis too.
        enclosed('[', piece_of_level, ']', "expected `]`"),
        enclosed('(', |input| piece(|c| c != ')').parse_next(input), ')', "expected `)`"),
        one_of(is_letter).map(Pattern::letter),
    ))
}

fn piece_of_level(input: &mut Input<'_>) -> Parsed<Pattern> {
    none_of(']').map(Pattern::letter).parse_next(input)
}

fn enclosed<'a>(
    open: char,
    inner: fn(&mut Input<'a>) -> Parsed<Pattern>,
    close: char,
    problem: &'static str,
) -> impl Parser<Input<'a>, Pattern, Fault> {
    let inner = nested(repeat(0.., inner).fold(Pattern::default, Pattern::then));
    (open, inner, expect(close, problem))
        .map(|(open, inner, close)| Pattern::letter(open).then(inner).then(Pattern::letter(close)))
}
