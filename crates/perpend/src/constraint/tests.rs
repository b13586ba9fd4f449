use fastrand::Rng;

use super::Unknown::{Coefficient, Intercept};
use super::{Constraint, Region, Unknown};
use crate::{Dense, Error, Matrix, Problem};

const INF: f64 = f64::INFINITY;

fn bound(label: &str, unknown: Unknown, lower: f64, upper: f64) -> Constraint {
    Constraint::linear(label, vec![(unknown, 1.0)], lower, upper)
}

fn row(label: &str, factors: &[f64], lower: f64, upper: f64) -> Constraint {
    let terms = factors.iter().enumerate().map(|(j, &factor)| (Coefficient(j), factor));
    Constraint::linear(label, terms.collect(), lower, upper)
}

fn conflict(constraints: &[Constraint], columns: usize) -> Vec<String> {
    match Region::new(constraints, columns, true) {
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
    let region = Region::new(&constraints, 2, true).unwrap();
    assert_eq!(region.bounds().collect::<Vec<_>>(), [(-1.0, 2.0), (0.0, 3.0)]);
    assert!(region.lower[1].is_sign_positive() && region.intercept == (0.0, INF));
    assert_eq!(region.violation(&[2.0, 0.0], 5.0), 0.0);
    assert_eq!(region.violation(&[4.0, 0.0], 5.0), 0.5);
    assert!(region.violation(&[f64::NAN, 0.0], 5.0).is_nan());
    assert!(!region.is_whole_space());
    assert!(Region::new(&[Constraint::lower(-INF)], 2, false).unwrap().is_whole_space());
}

#[test]
fn bad_constraints_are_refused_by_name() {
    let cases = [
        (Constraint::lower(vec![0.0, f64::NAN]), "lower[1] is NaN"),
        (Constraint::upper(f64::NAN), "upper is NaN"),
        (Constraint::upper(vec![1.0; 3]), "upper has 3 values, but X has 2 columns"),
        (Constraint::sum_to(INF), "sum_to is inf"),
        (bound("c", Intercept, 0.0, 1.0), "`c` constrains the intercept"),
        (bound("c", Coefficient(2), 0.0, 1.0), "`c` constrains column 2"),
        (row("c", &[INF, 1.0], 0.0, 0.0), "a factor of `c` is inf"),
        (row("c", &[1.0, -1.0], 0.0, INF), "`c` is an inequality"),
        (row("c", &[1.0, -1.0], 0.0, 0.0), "`c` is a second equality"),
    ];
    for (constraint, start) in cases {
        let error = Region::new(&[Constraint::sum_to(1.0), constraint], 2, false).unwrap_err();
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
        Region::new(&[Constraint::upper(0.1), Constraint::sum_to(1.0)], 3, false).unwrap_err();
    assert!(
        error.to_string().ends_with("(the sum must be 1.0, but the bounds make it at most 0.3)")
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

/// Plain bisection on the multiplier.
fn naive_projection(region: &Region, point: &[f64]) -> Vec<f64> {
    let equality = region.equality.as_ref().unwrap();
    let moved = |multiplier: f64| -> Vec<f64> {
        let entries = point.iter().zip(&equality.factors).zip(region.bounds());
        entries.map(|((v, a), (lower, upper))| (v - multiplier * a).clamp(lower, upper)).collect()
    };
    let (mut low, mut high) = (-1e9f64, 1e9);
    for _ in 0..200 {
        let middle = low.midpoint(high);
        *(if equality.sum(&moved(middle)).value > equality.total { &mut low } else { &mut high }) =
            middle;
    }
    moved(low)
}

/// A region around a random point, with factors of any sign that span ± `decades`.
fn random_region(rng: &mut Rng, columns: usize, decades: f64) -> Region {
    let centre: Vec<f64> = (0..columns).map(|_| rng.f64() - 0.5).collect();
    let mut side = |sign: f64| -> Vec<f64> {
        centre
            .iter()
            .map(|value| value + sign * rng.choice([0.0, 0.3, 1.0, INF]).unwrap())
            .collect()
    };
    let (lower, upper) = (Constraint::lower(side(-1.0)), Constraint::upper(side(1.0)));
    let factor = |j| {
        let sign = if j < 2 { 1.0 } else { f64::from(rng.i32(-1..=1)) };
        sign * 10f64.powf(decades * (2.0 * rng.f64() - 1.0))
    };
    let factors: Vec<f64> = (0..columns).map(factor).collect();
    let total = factors.iter().zip(&centre).map(|(a, value)| a * value).sum();
    Region::new(&[lower, upper, row("sum", &factors, total, total)], columns, false).unwrap()
}

#[test]
fn projection_matches_bisection() {
    let rng = &mut Rng::with_seed(2);
    for columns in (2..40).cycle().take(3000) {
        let region = random_region(rng, columns, 1.5);
        let mut point: Vec<f64> = (0..columns).map(|_| 8.0 * rng.f64() - 4.0).collect();
        let expected = naive_projection(&region, &point);
        region.project(&mut point);
        assert!(
            point.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-10),
            "{point:?} {expected:?}"
        );
        assert!(region.violation(&point, 0.0) < 1e-14);
    }
}

#[test]
fn projection_is_feasible_at_any_magnitude() {
    let rng = &mut Rng::with_seed(3);
    for columns in (2..12).cycle().take(5000) {
        let decades = rng.choice([0.0, 8.0, 50.0]).unwrap();
        let region = random_region(rng, columns, decades);
        let size = 10f64.powi(rng.i32(-100..100));
        let mut point: Vec<f64> = (0..columns).map(|_| size * (rng.f64() - 0.5)).collect();
        let start = point.clone();
        region.project(&mut point);
        assert!(region.violation(&point, 0.0) <= 1e-12, "{region:?} {start:?} {point:?}");
    }
}

#[test]
fn projection_meets_bounds_exactly_and_always_ends() {
    let project = |constraints: &[Constraint], mut point: Vec<f64>| {
        Region::new(constraints, point.len(), false).unwrap().project(&mut point);
        point
    };
    let simplex = [Constraint::lower(0.0), Constraint::sum_to(1.0)];
    assert_eq!(project(&simplex, vec![1e30, 3.0, 1e30]), [0.5, 0.0, 0.5]);
    assert_eq!(
        project(&[Constraint::upper(0.1), Constraint::sum_to(1.0)], vec![0.3; 10]),
        [0.1; 10]
    );
    assert_eq!(
        project(&[Constraint::lower(0.0), Constraint::sum_to(0.0)], vec![0.3, 0.7]),
        [0.0; 2]
    );
    project(&simplex, vec![f64::NAN, INF, 1.0]);
}

#[test]
fn settling_leaves_coefficients_on_their_bounds() {
    let region = Region::new(&[Constraint::lower(0.1), Constraint::sum_to(1.0)], 3, false).unwrap();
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
    let active = constraints.map(|constraint| constraint.active(&fit, 0));
    assert_eq!(active, [vec![Coefficient(0)], vec![Coefficient(1)], vec![]]);
}
