use faer::Mat;
use fastrand::Rng;

use crate::constraint::Feasible;
use crate::problem::Task;
use crate::{Constraint, Dense, Fit, Matrix, Problem, Settings, Threads, Unknown};

const ROWS: usize = 60;
const COLUMNS: usize = 8;

/// Enough for a full block and a short one.
const TARGETS: usize = 277;

fn signed(rng: &mut Rng) -> f64 {
    2.0 * rng.f64() - 1.0
}

/// Columns of different scales and means.
fn scattered(rng: &mut Rng) -> Mat<f64> {
    Mat::from_fn(ROWS, COLUMNS, |_, j| {
        (signed(rng) + 0.3 * j as f64) * 10f64.powi(j as i32 % 3 - 1)
    })
}

/// Broad peaks that overlap, with a condition number of about 10⁴.
fn spectra() -> Mat<f64> {
    let distance = |i, j| i as f64 / ROWS as f64 - j as f64 / COLUMNS as f64;
    Mat::from_fn(ROWS, COLUMNS, |i, j| (-8.0 * distance(i, j).powi(2)).exp())
}

/// Sparse convex mixtures of the columns, some of them pure.
fn mixtures(rng: &mut Rng, x: &Mat<f64>, noise: f64) -> Mat<f64> {
    let mut shares = Mat::<f64>::zeros(COLUMNS, TARGETS);
    for target in 0..TARGETS {
        let parts = rng.usize(1..=6);
        (0..parts).for_each(|_| shares[(rng.usize(..COLUMNS), target)] += 1.0 / parts as f64);
    }
    x * shares + Mat::from_fn(ROWS, TARGETS, |_, _| noise * signed(rng))
}

fn regions() -> Vec<Vec<Constraint>> {
    let (lower, upper) = (|at: f64| Constraint::lower(at), |at: f64| Constraint::upper(at));
    let sum_to = Constraint::sum_to;
    let terms =
        [(0, 2.0), (1, -0.5), (4, 30.0)].map(|(j, factor)| (Unknown::Coefficient(j), factor));
    let fixed = Constraint::linear("fixed", vec![(Unknown::Coefficient(2), 1.0)], 0.1, 0.1);
    vec![
        vec![],
        vec![lower(0.0)],
        vec![lower(-0.1), upper(0.3), fixed],
        vec![sum_to(1.0)],
        vec![lower(0.0), sum_to(1.0)],
        vec![lower(0.0), upper(0.25), sum_to(1.0)],
        vec![lower(-0.1), upper(0.7), Constraint::linear("row", terms.to_vec(), 0.3, 0.3)],
    ]
}

#[derive(Clone, Copy, Default)]
struct Model {
    intercept: bool,
    l2: f64,
    standardize: bool,
}

impl Model {
    /// The fit of the tuned path alone, and the targets that it leaves.
    fn tuned(self, data: &Dense<'_>, constraints: &[Constraint]) -> (Fit, Vec<usize>) {
        let problem = Problem::new(data).intercept(self.intercept).l2(self.l2);
        let problem = problem.standardize(self.standardize).subject_to(constraints);
        let solve = |task: &Task<'_>| {
            let mut fit = Fit::blank(task);
            super::solve(task, data, &mut fit).map(|left| (fit, left))
        };
        problem.with_task(&Settings::default(), solve).unwrap()
    }

    fn general(self, data: &Dense<'_>, constraints: &[Constraint], target: usize) -> Fit {
        let one = Dense { y: data.y.subcolumns(target..target + 1), ..*data };
        let problem = Problem::new(&one).intercept(self.intercept).l2(self.l2);
        problem.standardize(self.standardize).subject_to(constraints).solve().unwrap()
    }

    fn assert_matches_general_solver(self, data: &Dense<'_>) {
        for constraints in regions() {
            let (fit, left) = self.tuned(data, &constraints);
            // An exact fit on a degenerate face may be left to the general solver, but seldom.
            assert!(left.len() <= TARGETS / 100, "{left:?} {constraints:?}");
            let region = Feasible::new(&constraints, COLUMNS, self.intercept, Threads::default())
                .unwrap()
                .region;
            for target in (0..TARGETS).step_by(3).filter(|target| !left.contains(target)) {
                let single = self.general(data, &constraints, target);
                let close = |ours: f64, theirs: f64, relative: f64, absolute: f64| {
                    let allowed = relative * theirs.abs() + absolute;
                    assert!(
                        (ours - theirs).abs() <= allowed,
                        "{ours} {theirs} {target} {constraints:?}"
                    );
                };
                for (j, (lower, upper)) in region.bounds().enumerate() {
                    assert!((lower..=upper).contains(&fit.coef_of(target)[j]));
                    close(fit.coef_of(target)[j], single.coef[j], 1e-9, 1e-9);
                }
                let (ours, theirs) = (fit.outcomes[target], single.outcomes[0]);
                // Rounding a residual of size r by 1e-14 moves its square by this much.
                let rounding = |square: f64| 1e-14 * (square.sqrt() + 1e-14);
                close(ours.objective, theirs.objective, 1e-10, rounding(theirs.objective));
                close(ours.rss, theirs.rss, 1e-9, ROWS as f64 * rounding(theirs.rss));
                close(ours.intercept, theirs.intercept, 1e-9, 1e-9);
                close(ours.r2, theirs.r2, 1e-9, 1e-9);
            }
        }
    }
}

fn dense<'a>(x: &'a Mat<f64>, y: &'a Mat<f64>) -> Dense<'a> {
    Dense::new(x.as_ref().into(), y.as_ref().into()).unwrap()
}

#[test]
fn matches_the_general_solver_at_any_noise_and_correlation() {
    let rng = &mut Rng::with_seed(1);
    for x in [scattered(rng), spectra()] {
        for noise in [1.0, 1e-2, 1e-8, 0.0] {
            Model::default().assert_matches_general_solver(&dense(&x, &mixtures(rng, &x, noise)));
        }
    }
}

#[test]
fn matches_the_general_solver_with_weights_intercept_and_ridge() {
    let rng = &mut Rng::with_seed(2);
    let x = scattered(rng);
    let y = mixtures(rng, &x, 0.5);
    let by_row: Vec<f32> =
        y.row_iter().flat_map(|row| row.iter().map(|&v| v as f32 + 100.0)).collect();
    let weights: Vec<f64> = (0..ROWS).map(|i| (i % 4) as f64 * 0.7).collect();
    let data = Dense::new(x.as_ref().into(), Matrix::row_major(&by_row, ROWS, TARGETS).unwrap());
    let data = data.unwrap().weighted(&weights).unwrap();
    for (intercept, l2, standardize) in
        [(true, 0.0, false), (true, 0.1, true), (false, 0.1, true), (true, 2.0, false)]
    {
        Model { intercept, l2, standardize }.assert_matches_general_solver(&data);
    }
}

#[test]
fn a_constant_target_is_fitted_exactly() {
    let x = scattered(&mut Rng::with_seed(3));
    let y = Mat::from_fn(ROWS, 9, |_, target| 0.1 * target as f64);
    let model = Model { intercept: true, ..Model::default() };
    let (fit, left) = model.tuned(&dense(&x, &y), &[Constraint::lower(0.0)]);
    assert!(left.is_empty() && fit.coef.iter().all(|&b| b == 0.0));
    for (target, outcome) in fit.outcomes.iter().enumerate() {
        assert!(outcome.intercept == y[(0, target)] && outcome.rss == 0.0 && outcome.r2.is_nan());
    }
}

#[test]
fn leaves_only_the_targets_that_it_cannot_certify() {
    let rng = &mut Rng::with_seed(4);
    let x = scattered(rng);
    let mut y = mixtures(rng, &x, 0.1);
    y[(3, 5)] = f64::NAN;
    y[(0, 17)] = f64::INFINITY;
    for row in 0..ROWS {
        y[(row, 40)] *= 1e200;
        y[(row, 41)] *= 1e-200;
        y[(row, 260)] += 1e6;
    }
    let intercept = Constraint::linear("intercept", vec![(Unknown::Intercept, 1.0)], -1e3, 1e3);
    let model = Model { intercept: true, ..Model::default() };
    for mut constraints in regions() {
        constraints.push(intercept.clone());
        assert_eq!(model.tuned(&dense(&x, &y), &constraints).1, [5, 17, 40, 41, 260]);
    }
}

#[test]
fn leaves_every_target_of_a_dependent_design() {
    let rng = &mut Rng::with_seed(5);
    let mut x = scattered(rng);
    (0..ROWS).for_each(|row| x[(row, 3)] = x[(row, 0)] + x[(row, 1)]);
    let y = mixtures(rng, &x, 0.1);
    assert_eq!(Model::default().tuned(&dense(&x, &y), &[]).1.len(), TARGETS);
}
