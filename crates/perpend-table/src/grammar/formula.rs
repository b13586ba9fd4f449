//! ```text
//! formula     = quantity "~" ["+" | "-"] summand (("+" | "-") summand)*
//! summand     = "0" | "1" | crossing
//! crossing    = interaction ("*" interaction)*
//! interaction = atom (":" atom)*
//! atom        = "." | "(" crossings ")" | "C(" column ")" | "powers(" sum "," n ")" | quantity
//! quantity    = "I(" sum ")" | function "(" sum ")" | column
//! ```

use winnow::Parser;
use winnow::combinator::{alt, not, preceded, separated, separated_pair, terminated};
use winnow::token::one_of;

use super::arithmetic::{call_or_column, sum};
use super::{
    Input, Parsed, column, expect, forbid, is_name_letter, number, parenthesised, signed, spaces,
    symbol,
};
use crate::design::Variable;
use crate::expr::Expr;
use crate::formula::{Formula, Terms};

const HIGHEST_POWER: f64 = 100.0;

enum Summand {
    Intercept(bool),
    Terms(Terms),
}

pub fn formula(input: &mut Input<'_>) -> Parsed<Formula> {
    let response = expect(quantity, "expected the response, as in `y ~ x`").parse_next(input)?;
    let problem = "expected `~` after one response, as in `y ~ x`; \
                   put backticks around an awkward name, and arithmetic inside I()";
    expect(symbol("~"), problem).parse_next(input)?;

    let constant = number.verify(|&n| n == 0.0 || n == 1.0).map(|n| Summand::Intercept(n == 1.0));
    let summands = signed(alt((constant, crossing.map(Summand::Terms)))).parse_next(input)?;
    let (mut intercept, mut terms) = (true, Vec::new());
    for (sign, summand) in summands {
        match summand {
            Summand::Intercept(wanted) => intercept = wanted == (sign > 0.0),
            Summand::Terms(summand) => terms.push((sign, summand)),
        }
    }
    Ok(Formula { response, intercept, terms: Terms::Sum(terms) })
}

fn crossing(input: &mut Input<'_>) -> Parsed<Terms> {
    separated(1.., interaction, symbol("*")).map(Terms::Crossing).parse_next(input)
}

fn interaction(input: &mut Input<'_>) -> Parsed<Terms> {
    separated(1.., atom, symbol(":")).map(Terms::Interaction).parse_next(input)
}

fn atom(input: &mut Input<'_>) -> Parsed<Terms> {
    let dot = ('.', not(one_of(is_name_letter)), spaces).map(|_| Terms::Dot);
    let group = parenthesised(signed(crossing)).map(Terms::Sum);
    let category = preceded(symbol("C"), parenthesised(expect(column, "expected a column")));
    let variable = alt((category.map(Variable::Category), quantity.map(Variable::Number)));
    let atom = alt((dot, group, powers, variable.map(Terms::Variable)));

    let no_number = forbid(
        number,
        "a number is no term, except `+ 0` and `- 1`; \
         put arithmetic inside I(), and backticks around a column named by a number",
    );
    let no_power = forbid(
        alt(("^", "**")),
        "`^` is not a power outside I(); write I(x^2) for the square, \
         powers(x, 2) for x and its square, or a*b for an interaction",
    );
    let no_ratio = forbid("/", "`/` is not a ratio outside I(); write I(a/b)");
    let atom = preceded(no_number, expect(atom, "expected a term"));
    terminated(atom, (no_power, no_ratio)).parse_next(input)
}

fn powers(input: &mut Input<'_>) -> Parsed<Terms> {
    let problem = "expected a whole number from 1 to 100, as in powers(x, 3)";
    let highest = number.verify(|n| (1.0..=HIGHEST_POWER).contains(n) && n.fract() == 0.0);
    let arguments = separated_pair(sum, expect(symbol(","), problem), expect(highest, problem));
    let (base, highest) = preceded(symbol("powers"), parenthesised(arguments)).parse_next(input)?;
    let higher = (2..=highest as u8).map(|n| base.to_the(Expr::Number(n.into())));
    let powers = std::iter::once(base.clone()).chain(higher);
    Ok(Terms::Sum(powers.map(|power| (1.0, Terms::Variable(Variable::Number(power)))).collect()))
}

fn quantity(input: &mut Input<'_>) -> Parsed<Expr> {
    alt((preceded(symbol("I"), parenthesised(sum)), call_or_column)).parse_next(input)
}
