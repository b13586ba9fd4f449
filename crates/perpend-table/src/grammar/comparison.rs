//! ```text
//! whole   = (chain | ball | order) ["price" number ["squared"]]
//! ball    = ("norm1" | "norm2") "(" pattern ("," pattern)* ")" "<=" number
//! order   = ("increasing" | "decreasing") "(" pattern ("," pattern)* ")"
//! chain   = side (("<=" | ">=" | "==") side)+
//! side    = ["+" | "-"] summand (("+" | "-") summand)*
//! summand = number ["*" operand] | operand
//! operand = "sum(" side ("," side)* ")" | pattern
//! pattern = (word | backticked | "*" | ":" | "^" | "[" level "]" | "(" text ")")+
//! ```

use perpend::{Price, Set};
use winnow::Parser;
use winnow::combinator::{alt, opt, preceded, repeat, separated, terminated};
use winnow::token::{none_of, one_of};

use super::{
    Fault, Input, Parsed, backticked, expect, forbid, is_name_letter, nested, number,
    parenthesised, signed, spaces, symbol,
};
use crate::constraint::{Form, Operand, Pattern, Relation, Side};

const BALL_ADVICE: &str =
    "a norm or an order stands alone, as in `norm1(*) <= 2` or `increasing(a, b)`";

pub fn whole(input: &mut Input<'_>) -> Parsed<(Form, Option<Price>)> {
    let amount = expect(number, "expected the price of a violation, as in `a <= 1 price 10`");
    let price =
        preceded(symbol("price"), (amount, opt(symbol("squared")))).map(|(price, squared)| {
            if squared.is_some() { Price::Squared(price) } else { Price::Linear(price) }
        });
    (alt((ball, order, chain)), opt(price)).parse_next(input)
}

fn ball(input: &mut Input<'_>) -> Parsed<Form> {
    let is_l1 = alt((symbol("norm1").value(true), symbol("norm2").value(false)));
    let radius = expect(preceded(alt((symbol("<="), symbol("≤"))), number), BALL_ADVICE);
    let (is_l1, members, radius) = (is_l1, patterns, radius).parse_next(input)?;
    Ok(Form::Within(if is_l1 { Set::L1Ball { radius } } else { Set::L2Ball { radius } }, members))
}

fn order(input: &mut Input<'_>) -> Parsed<Form> {
    let increasing = alt((symbol("increasing").value(true), symbol("decreasing").value(false)));
    let (increasing, members) = (increasing, patterns).parse_next(input)?;
    Ok(Form::Within(Set::Monotone { increasing }, members))
}

fn patterns(input: &mut Input<'_>) -> Parsed<Vec<Pattern>> {
    parenthesised(separated(1.., expect(pattern, "expected a coefficient"), symbol(",")))
        .parse_next(input)
}

fn chain(input: &mut Input<'_>) -> Parsed<Form> {
    let problem = "expected <=, >= or ==; put backticks around an awkward name";
    let (first, links) =
        (side, expect(repeat(1.., (relation, side)), problem)).parse_next(input)?;
    Ok(Form::Chain(first, links))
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
    let unsupported =
        forbid((alt(("norm1", "norm2", "increasing", "decreasing")), spaces, '('), BALL_ADVICE);
    let sum = preceded(symbol("sum"), parenthesised(separated(1.., side, symbol(","))))
        .map(|sides: Vec<Side>| Operand::Sum(sides.into_iter().flatten().collect()));
    let operand = alt((sum, pattern.map(Operand::Names)));
    preceded(unsupported, expect(operand, "expected a coefficient or a number")).parse_next(input)
}

pub fn pattern(input: &mut Input<'_>) -> Parsed<Pattern> {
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
