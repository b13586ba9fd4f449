//! Problems built backwards from their optimality conditions, so that the answer is known.

use perpend::{
    Constraint, Data, Dense, Digest, Error, Fit, Matrix, Problem, Settings, Start, Status, Threads,
};

struct Planted {
    rows: usize,
    /// Column after column.
    x: Vec<f64>,
    y: Vec<f64>,
    coef: Vec<f64>,
    constraints: Vec<Constraint>,
    l2: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Chooses the residual r, the coefficients b and their multipliers, and then bends each column
/// until x'r / n = l2 · b + ν − multiplier.
fn plant(seed: u64, rows: usize, columns: usize, with_sum: bool, l2: f64) -> Planted {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut draw = move || random.f64() - 0.5;
    let residual: Vec<f64> = (0..rows).map(|_| draw()).collect();
    let nu = if with_sum { 0.1 * draw() } else { 0.0 };
    // Without a ridge, few enough coefficients are free or degenerate for the answer to be unique.
    let loose = if l2 > 0.0 { columns } else { columns.min(rows / 3) };
    let (mut x, mut y, mut coef) = (Vec::new(), residual.clone(), Vec::new());
    let mut column: Vec<f64> = (0..rows).map(|_| draw()).collect();
    for j in 0..columns {
        let (b, multiplier) = match (j % 5, j < loose) {
            (0 | 1, true) => (0.5 + 0.9 * draw(), 0.0),
            (2, true) => (0.0, 0.0),
            (3, _) => (1.0, 0.02 * (draw() - 0.6)),
            _ => (0.0, 0.02 * (draw() + 0.6)),
        };
        column.iter_mut().for_each(|value| *value = 0.7 * *value + draw());
        let wanted = rows as f64 * (l2 * b + nu - multiplier);
        let bend = (wanted - dot(&column, &residual)) / dot(&residual, &residual);
        let bent = column.iter().zip(&residual).map(|(value, r)| value + bend * r);
        y.iter_mut().zip(bent.clone()).for_each(|(y, value)| *y += b * value);
        x.extend(bent);
        coef.push(b);
    }
    let mut constraints = vec![Constraint::lower(0.0), Constraint::upper(1.0)];
    constraints.extend(with_sum.then(|| Constraint::sum_to(coef.iter().sum())));
    Planted { rows, x, y, coef, constraints, l2 }
}

impl Planted {
    fn dense(&self) -> Dense<'_> {
        let x = Matrix::column_major(&self.x, self.rows, self.coef.len()).unwrap();
        Dense::new(x, Matrix::column(&self.y)).unwrap()
    }

    fn solve(&self, data: &dyn Data, settings: &Settings<'_>) -> perpend::Result<Fit> {
        Problem::new(data).l2(self.l2).subject_to(&self.constraints).solve_with(settings)
    }

    fn assert_found(&self, fit: &Fit, context: &str) {
        assert_eq!(fit.status, Status::Optimal, "{context}");
        let errors =
            fit.coef.iter().zip(&self.coef).map(|(found, planted)| (found - planted).abs());
        let worst = errors.fold(0.0, f64::max);
        assert!(worst < 1e-9, "{context}: off by {worst}");
    }
}

#[test]
fn every_shape_reaches_its_planted_answer() {
    let shapes =
        [(12, 1), (30, 4), (60, 20), (400, 90), (500, 200), (150, 150), (20, 60), (40, 600)];
    for (rows, columns) in shapes {
        for seed in 0..12 {
            let (with_sum, l2) = (seed % 2 == 1, if seed % 3 == 2 { 0.01 } else { 0.0 });
            let planted = plant(seed, rows, columns, with_sum, l2);
            let fit = planted.solve(&planted.dense(), &Settings::default()).unwrap();
            planted.assert_found(&fit, &format!("{rows} × {columns}, seed {seed}"));
        }
    }
}

#[test]
fn a_digest_gives_the_answer_of_its_rows() {
    for (rows, columns) in [(300, 25), (15, 40)] {
        let planted = plant(1, rows, columns, true, 0.0);
        let mut digest = Digest::new(columns, 1);
        digest.update(&planted.dense(), Threads::default()).unwrap();
        planted.assert_found(&planted.solve(&digest, &Settings::default()).unwrap(), "digest");
    }
}

#[test]
fn any_start_leads_to_the_same_answer() {
    for (rows, columns) in [(200, 40), (30, 90)] {
        let planted = plant(2, rows, columns, true, 0.0);
        for level in [-1e6, 0.3, 5.0] {
            let start = vec![level; columns];
            let settings = Settings {
                start: Start::At { coef: &start, intercept: None },
                ..Settings::default()
            };
            planted.assert_found(&planted.solve(&planted.dense(), &settings).unwrap(), "start");
        }
    }
}

#[test]
fn a_run_cut_short_is_feasible_and_says_so() {
    let planted = plant(3, 400, 150, true, 0.0);
    let best = planted.solve(&planted.dense(), &Settings::default()).unwrap();
    let fit = planted
        .solve(&planted.dense(), &Settings { max_iter: Some(2), ..Settings::default() })
        .unwrap();
    assert_eq!((fit.status, fit.iterations, fit.history.len()), (Status::MaxIterations, 2, 3));
    assert!(fit.violation <= 1e-12);
    let true_gap = 1.0 - best.objective() / fit.objective();
    assert!(fit.optimality > 0.5 * true_gap, "{} against {true_gap}", fit.optimality);
}

#[test]
fn the_loss_never_rises_along_the_history() {
    let planted = plant(4, 600, 200, false, 0.0);
    let fit = planted.solve(&planted.dense(), &Settings::default()).unwrap();
    assert_eq!(fit.history.len(), fit.iterations + 1);
    let slack = 1e-6 * fit.history[0].loss;
    assert!(fit.history.windows(2).all(|pair| pair[1].loss <= pair[0].loss + slack));
    assert!((fit.history[fit.iterations].loss / fit.objective() - 1.0).abs() < 1e-9);
}

#[test]
fn an_interruption_ends_the_run() {
    let planted = plant(5, 100, 20, false, 0.0);
    let settings =
        Settings { threads: Threads::default().interrupt_when(&|| true), ..Settings::default() };
    assert_eq!(planted.solve(&planted.dense(), &settings), Err(Error::Interrupted));
}
