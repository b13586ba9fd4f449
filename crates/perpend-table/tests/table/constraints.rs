use perpend::Unknown;
use perpend_table::{Error, Naming, Requirement};

use super::*;

/// An identity design, so the answer is the point of the feasible set nearest to (1, 2, -3).
const IDENTITY: &str = "tv_a,tv_b,my radio,y\n1,0,0,1\n0,1,0,2\n0,0,1,-3\n";

fn constrained(formula: &str, text: &str, constraints: &[&str]) -> Result<Model> {
    let plain = Regression::new(formula)?;
    fit_on(1, &constraints.iter().try_fold(plain, |so_far, text| so_far.constraint(text))?, text)
}

fn nearest(constraints: &[&str]) -> Result<Model> {
    constrained("y ~ . + 0", IDENTITY, constraints)
}

#[test]
fn each_form_gives_the_projection() {
    let cases: [(&[&str], _); 17] = [
        (&["* >= 0"], [1.0, 2.0, 0.0]),
        (&["-1 <= * <= 1.5"], [1.0, 1.5, -1.0]),
        (&["tv_* ≤ 5e-1"], [0.5, 0.5, -3.0]),
        (&["*_b == 7", "-2*`my radio` + 1 <= 3"], [1.0, 7.0, -1.0]),
        (&["t*_*a >= 4"], [4.0, 2.0, -3.0]),
        (&["3*tv_b - 1 <= tv_b + 2"], [1.0, 1.5, -3.0]),
        (&["sum(*) == 3"], [2.0, 3.0, -2.0]),
        (&["sum(*) = 1", "*>=0"], [0.0, 1.0, 0.0]),
        (&["2 * sum(tv_a, `my radio`) == 0"], [2.0, 2.0, -2.0]),
        (&["tv_a + 2*tv_b == 0"], [0.0, 0.0, -3.0]),
        (&["tv_a == tv_b"], [1.5, 1.5, -3.0]),
        (&["tv_b <= tv_a <= `my radio`"], [0.0, 0.0, 0.0]),
        (&["increasing(*)"], [0.0, 0.0, 0.0]),
        (&["decreasing(tv_*, `my radio`)"], [1.5, 1.5, -3.0]),
        (&["norm1(*) <= 3"], [0.0, 1.0, -2.0]),
        (&["norm2(`my radio`) ≤ 2"], [1.0, 2.0, -2.0]),
        (&["tv_b <= 0 price 1 squared"], [1.0, 0.5, -3.0]),
    ];
    for (constraints, expected) in cases {
        assert_close(&nearest(constraints).unwrap().fit.coef, &expected);
    }
}

#[test]
fn every_kind_of_name_can_be_constrained() {
    let zones = ["<1H (SEA", "NEAR BAY", "A"];
    let text = rows("x,b,zone,zip,y", 40, |i| {
        format!("{},{},{},{},{}", i + 1, i * i % 11, zones[i % 3], i % 2, i % 5)
    });
    let formula = "y ~ x:b + log(x+1) + I(x^2) + I(x*b^2) + zone*b + C(zip) + 0";
    for (spelling, name) in [
        ("x:b", "x:b"),
        ("log(x+1)", "log(x + 1)"),
        ("x^2", "x^2"),
        ("I(x^2)", "x^2"),
        ("I(x*b^2)", "I(x * b^2)"),
        ("zone[NEAR BAY]", "zone[NEAR BAY]"),
        ("zone[<1H (SEA]", "zone[<1H (SEA]"),
        ("`zone[A]`", "zone[A]"),
        ("zone[N*]:b", "zone[NEAR BAY]:b"),
        ("C(zip)[1]", "zip[1]"),
    ] {
        let model = constrained(formula, &text, &[&format!("{spelling} == 0.25")]).unwrap();
        let column = model.names().iter().position(|found| found == name).unwrap();
        assert_eq!(model.fit.coef[column], 0.25, "{spelling}");
    }
}

#[test]
fn only_its_name_constrains_the_intercept() {
    let line = "x,y\n0,-1\n1,1\n2,3\n";
    assert_close(&[constrained("y ~ x", line, &["* >= 0"]).unwrap().fit.intercept()], &[-1.0]);
    let model = constrained("y ~ x", line, &["Intercept >= 0", "x <= 9"]).unwrap();
    assert_close(&model.fit.coef, &[7.0 / 5.0]);
    let [active] = &model.active[..] else { panic!("{:?}", model.active) };
    assert_eq!(
        (&*active.label, &active.unknowns[..]),
        ("Intercept >= 0", &[Unknown::Intercept][..])
    );
}

#[test]
fn a_conflict_quotes_the_user() {
    let result = nearest(&["tv_a <= 8", "*>=1", "sum(*)  == 2"]);
    let Err(Error::Solver(perpend::Error::Infeasible { mut conflict, .. })) = result else {
        panic!("{result:?}")
    };
    conflict.sort();
    assert_eq!(conflict, ["*>=1", "sum(*)  == 2"]);
}

#[test]
fn arrays_have_numbered_names() {
    let resolve = |text| Naming::of_arrays(2, false).constraints([Requirement::parse(text)?]);
    assert_eq!(resolve("0 <= x1 <= 2").unwrap().len(), 2);
    assert_refused(resolve("x2 <= 2"), "no coefficient `x2`");
    assert_refused(resolve("Intercept <= 2"), "no coefficient `Intercept`");
}

#[test]
fn mistakes_are_named() {
    for (constraint, words) in [
        ("tv_aa >= 0", "no coefficient `tv_aa`; the nearest is `tv_a`"),
        ("web_* >= 0", "no coefficient matches `web_*`"),
        ("tv_a", "expected <=, >= or =="),
        ("tv_a > 0", "write <= or >="),
        ("tv_a * 2 >= 0", "a product is a number"),
        ("tv_a >= ", "expected a coefficient or a number"),
        ("tv_a >= 1e999", "too large"),
        ("1 <= 2", "no coefficient"),
        ("* <= tv_*", "only one wildcard"),
        ("norm1(*) >= 1", "stands alone"),
        ("1 + norm2(*) <= 2", "stands alone"),
        ("increasing(tv_*, tv_a)", "twice"),
        ("tv_a <= 1 price", "expected the price"),
        (&"sum(".repeat(100_000), "nested more than 64 deep"),
        (&"(".repeat(100_000), "nested more than 64 deep"),
    ] {
        assert_refused(nearest(&[constraint]), words);
    }
}

#[test]
fn any_text_is_refused_or_met() {
    let pieces = ["tv_a", "tv_", "*", "2", "0", "-", "+", "sum(", ")", "[", "`", ",", " ", "é"];
    let (mut random, mut fitted) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..20_000 {
        let [left, right] = [(); 2].map(|()| babble(&mut random, &pieces, 3));
        let relation = ["<=", ">=", "=="][random.usize(..3)];
        if let Ok(model) = nearest(&[&format!("{left}{relation}{right}")]) {
            assert_eq!(model.fit.status, perpend::Status::Optimal, "{left}{relation}{right}");
            fitted += 1;
        }
    }
    assert!(fitted > 100, "{fitted}");
}
