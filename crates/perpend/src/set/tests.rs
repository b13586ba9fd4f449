use fastrand::Rng;

use super::{Prox, Set};
use crate::constraint::{Feasible, Region};
use crate::linalg::Real;
use crate::{Constraint, Threads};

const INF: f64 = f64::INFINITY;

fn region_of(constraints: &[Constraint], columns: usize) -> Region {
    Feasible::new(constraints, columns, false, Threads::default()).unwrap().region
}

impl Region {
    fn project(&self, point: &mut [f64]) {
        let feasible = Feasible { region: self.clone(), rows: Vec::new(), members: Vec::new() };
        Prox::plain(&feasible).unwrap().apply(point, &vec![1.0; point.len()]).unwrap();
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
        *(if f64::dot(&equality.factors, &moved(middle)) > equality.total {
            &mut low
        } else {
            &mut high
        }) = middle;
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
    region_of(
        &[lower, upper, Set::Affine { rows: vec![factors], totals: vec![total] }.into()],
        columns,
    )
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
        region_of(constraints, point.len()).project(&mut point);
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
