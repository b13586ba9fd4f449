use fastrand::Rng;

use super::Unknown::{Coefficient, Intercept};
use super::{Constraint, Feasible, Region, Unknown};
use crate::{Dense, Error, Matrix, Problem, Result, Threads};

const INF: f64 = f64::INFINITY;

fn bound(label: &str, unknown: Unknown, lower: f64, upper: f64) -> Constraint {
    Constraint::linear(label, vec![(unknown, 1.0)], lower, upper)
}

fn row(label: &str, factors: &[f64], lower: f64, upper: f64) -> Constraint {
    let terms = factors.iter().enumerate().map(|(j, &factor)| (Coefficient(j), factor));
    Constraint::linear(label, terms.collect(), lower, upper)
}

fn region_of(constraints: &[Constraint], columns: usize, has_intercept: bool) -> Result<Region> {
    Feasible::new(constraints, columns, has_intercept, Threads::default()).map(|it| it.region)
}

fn conflict(constraints: &[Constraint], columns: usize) -> Vec<String> {
    match region_of(constraints, columns, true) {
        Ok(_) => Vec::new(),
        Err(Error::Infeasible { conflict, .. }) => conflict,
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn rows_of_one_term_narrow_the_bounds() {
    let repeated = vec![(Coefficient(1), -1.0), (Coefficient(0), 0.0), (Coefficient(1), -1.0)];
    let constraints = [
        Constraint::lower(-1.0),
        Constraint::upper(vec![2.0, INF]),
        Constraint::linear("scaled", repeated, -6.0, 0.0),
        bound("intercept", Intercept, 0.0, INF),
    ];
    let region = region_of(&constraints, 2, true).unwrap();
    assert_eq!(region.bounds().collect::<Vec<_>>(), [(-1.0, 2.0), (0.0, 3.0)]);
    assert!(region.lower[1].is_sign_positive() && region.intercept == (0.0, INF));
    assert_eq!(region.violation(&[2.0, 0.0], 5.0), 0.0);
    assert_eq!(region.violation(&[4.0, 0.0], 5.0), 0.5);
    assert!(region.violation(&[f64::NAN, 0.0], 5.0).is_nan());
    assert!(!region.is_whole_space());
    assert!(region_of(&[Constraint::lower(-INF)], 2, false).unwrap().is_whole_space());
}

#[test]
fn bad_constraints_are_refused_by_name() {
    let cases = [
        (Constraint::lower(vec![0.0, f64::NAN]), "lower[1] is NaN"),
        (Constraint::upper(f64::NAN), "upper is NaN"),
        (Constraint::upper(vec![1.0; 3]), "upper has 3 values, but there are 2 coefficients"),
        (Constraint::sum_to(INF), "sum_to is inf"),
        (bound("c", Intercept, 0.0, 1.0), "`c` constrains the intercept"),
        (bound("c", Coefficient(2), 0.0, 1.0), "`c` constrains column 2"),
        (row("c", &[INF, 1.0], 0.0, 0.0), "a factor of `c` is inf"),
    ];
    for (constraint, start) in cases {
        let error = region_of(&[Constraint::sum_to(1.0), constraint], 2, false).unwrap_err();
        assert!(error.to_string().starts_with(start), "{error}");
    }
}

#[test]
fn conflicts_name_their_entries() {
    let (lower, upper) = (Constraint::lower(vec![0.0, 2.0]), Constraint::upper(1.0));
    assert_eq!(conflict(&[lower.clone(), upper], 2), ["lower[1]", "upper[1]"]);
    assert_eq!(conflict(&[Constraint::lower(vec![0.0, INF])], 2), ["lower[1]"]);
    assert_eq!(conflict(&[lower, Constraint::sum_to(1.0)], 2), ["lower[0]", "lower[1]", "sum_to"]);
    assert_eq!(conflict(&[Constraint::sum_to(1.0)], 0), ["sum_to"]);
    assert_eq!(
        conflict(&[Constraint::sum_to(1.0), row("c", &[2.0, 2.0], 3.0, 3.0)], 2),
        ["sum_to", "c"]
    );
    assert_eq!(conflict(&[Constraint::upper(0.0), Constraint::sum_to(1.0)], 50_000).len(), 50_001);
}

#[test]
fn rounding_and_repeats_are_no_conflict() {
    assert!(conflict(&[Constraint::upper(0.1), Constraint::sum_to(1.0)], 10).is_empty());
    assert!(
        conflict(&[Constraint::sum_to(0.1), row("c", &[-3.0, -3.0], -0.3, -0.3)], 2).is_empty()
    );
    let error =
        region_of(&[Constraint::upper(0.1), Constraint::sum_to(1.0)], 3, false).unwrap_err();
    assert!(
        error.to_string().contains("(the sum must be 1.0, but the bounds make it at most 0.3)")
    );
}

#[test]
fn no_label_can_leave_a_conflict() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..5000 {
        let factors = [1.0, rng.choice([1.0, -2.0]).unwrap(), rng.choice([0.0, 1.0]).unwrap()];
        let total = f64::from(rng.i32(-12..=12));
        let draw = |_| {
            let (label, unknown) = (rng.char('a'..='f').to_string(), Coefficient(rng.usize(..3)));
            let constraint = match rng.u8(..9) {
                0 => row(&label, &factors, total, total),
                8 => row(&label, &[1.0, -1.0, f64::from(rng.i32(-1..=1))], -INF, 1.0),
                1..5 => bound(&label, unknown, f64::from(rng.i32(-4..=1)), INF),
                _ => bound(&label, unknown, -INF, f64::from(rng.i32(0..=4))),
            };
            (label, constraint)
        };
        let all: Vec<_> = (0..14).map(draw).collect();
        let conflict_among = |keep: &dyn Fn(&String) -> bool| {
            conflict(
                &all.iter().filter(|it| keep(&it.0)).map(|it| it.1.clone()).collect::<Vec<_>>(),
                3,
            )
        };
        let labels = conflict_among(&|_| true);
        assert_eq!(conflict_among(&|label| labels.contains(label)).is_empty(), labels.is_empty());
        for dropped in &labels {
            assert!(conflict_among(&|label| label != dropped && labels.contains(label)).is_empty());
        }
    }
}

#[test]
fn settling_leaves_coefficients_on_their_bounds() {
    let region = region_of(&[Constraint::lower(0.1), Constraint::sum_to(1.0)], 3, false).unwrap();
    let mut coef = [0.1, 0.3, 0.6 + 1e-11];
    region.settle(&mut coef);
    assert!(coef[0] == 0.1 && coef[1] < 0.3 && region.violation(&coef, 0.0) < 1e-15);
}

#[test]
fn active_constraints_name_their_unknowns() {
    let x = Matrix::row_major(&[1.0, 0.0, 0.0, 1.0], 2, 2).unwrap();
    let data = Dense::new(x, Matrix::column(&[-1.0, 5.0])).unwrap();
    let constraints =
        [Constraint::lower(0.0), row("cap", &[0.0, 3.0], -INF, 1.0), Constraint::upper(9.0)];
    let fit = Problem::new(&data).subject_to(&constraints).solve().unwrap();
    let active =
        Vec::from_iter(fit.bindings(&constraints).into_iter().map(|it| (it.label, it.unknowns)));
    assert_eq!(
        active,
        [("lower[0]".into(), vec![Coefficient(0)]), ("cap".into(), vec![Coefficient(1)])]
    );
}
