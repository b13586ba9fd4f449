//! The instruction sets that this processor would not choose.

use pulp::Simd;

use super::Windows;
use super::quick::Run;
use crate::stream::{Standing, Trace, some_rows};
use crate::{Constraint, Dense, Matrix, Problem, Result, Rolling, Threads};

/// Ordinary windows, with timestamps beside a column of ones, need no slower method.
fn check_on<S: Simd>(simd: S) -> Result<()> {
    let (count, threads, mut random) = (333, Threads::default(), fastrand::Rng::with_seed(1));
    let row = |t| [random.f64(), random.f64(), random.f64(), 1.7e9 + t as f64, 1.0];
    let values = Vec::from_iter((0..count).flat_map(row));
    let all = Matrix::row_major(&values, count, 5)?;
    let simplex = [Constraint::lower(0.0), Constraint::sum_to(1.0)];
    for (columns, intercept, constraints) in
        [(1..4, true, &[][..]), (1..5, false, &[]), (1..3, false, &simplex)]
    {
        let rows = Dense::new(all.subcolumns(columns), all.subcolumns(0..1))?;
        let problem = Problem::new(&rows).intercept(intercept).subject_to(constraints);
        for window in [Some(20), Some(150), None] {
            let rolling = Rolling { window, ..Rolling::default() };
            let windows = &Windows::new(problem, rows, rolling, threads)?;
            let mut trace = Trace::new(count - 19, rows.x.columns())?;
            trace.standing.fill(Standing::Dependent);
            simd.vectorize(Run { windows, part: trace.part(19), threads })?;
            for (entry, &standing) in trace.standing.iter().enumerate() {
                assert_eq!(standing, Standing::Solved);
                let fresh = problem.on(&some_rows(&rows, rolling.rows(19 + entry))?).solve()?;
                let mut pairs = fresh.coef.iter().zip(trace.coef_of(entry));
                assert!(pairs.all(|(a, b)| (a - b).abs() <= 1e-9 * a.abs().max(1.0)));
            }
        }
    }
    Ok(())
}

#[test]
fn every_instruction_set_agrees_with_fresh_fits() -> Result<()> {
    #[cfg(target_arch = "x86_64")]
    pulp::x86::V3::try_new().map_or(Ok(()), check_on)?;
    check_on(pulp::Scalar::new())
}
