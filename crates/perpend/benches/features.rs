//! Times one feature of the library, for `bench/run interfaces`, which passes it a name, a file that
//! holds `[X y]` column after column, and the number of rows. It prints seconds, and one figure of
//! the answer.

use std::error::Error;
use std::time::Instant;

use perpend::study::{Choice, Folds, Grid, Strengths};
use perpend::{
    Constraint, Curve, Dense, Expression, Function, Matrix, Memory, Nmf, Online, Problem, Rolling,
    Set, Settings, Specification, Threads,
};

const SECONDS: f64 = 0.5;
const FEWEST_RUNS: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    let [feature, path, rows] = &arguments[..] else {
        return Err("run this through `bench/run interfaces`".into());
    };
    let values: Vec<f64> =
        std::fs::read(path)?.as_chunks().0.iter().map(|&it| f64::from_ne_bytes(it)).collect();
    let (rows, began, mut times, mut answer) = (rows.parse()?, Instant::now(), Vec::new(), 0.0);
    while times.len() < FEWEST_RUNS || began.elapsed().as_secs_f64() < SECONDS {
        let start = Instant::now();
        answer = run(feature, &values, rows)?;
        times.push(start.elapsed().as_secs_f64());
    }
    println!("{} {answer}", times.into_iter().fold(f64::INFINITY, f64::min));
    Ok(())
}

/// The first coefficient, or the objective of a factorisation.
fn run(feature: &str, values: &[f64], rows: usize) -> perpend::Result<f64> {
    let (x, y) = values.split_at(values.len() - rows);
    let (columns, settings, threads) = (x.len() / rows, Settings::default(), Threads::default());
    let data = Dense::new(Matrix::column_major(x, rows, columns)?, Matrix::column(y))?;
    let problem = Problem::new(&data).intercept(true).standardize(true);
    let validated = |grid| {
        let found =
            problem.cross_validate(&grid, Folds::Shuffled(5), None, Choice::Minimum, &settings);
        found.map(|found| found.fit)
    };
    let fit = match feature {
        "plain" => problem.solve()?,
        "simplex" => {
            problem.subject_to(&[Constraint::lower(0.0), Constraint::sum_to(1.0)]).solve()?
        }
        "order" => problem.subject_to(&[Set::Monotone { increasing: true }.into()]).solve()?,
        "ball" => problem.subject_to(&[Set::L2Ball { radius: 1.0 }.into()]).solve()?,
        "lasso" => validated(Grid { l1: Strengths::Auto, ..Grid::default() })?,
        "ridge" => validated(Grid { l2: Strengths::Auto, ..Grid::default() })?,
        "nesterov" | "svrg" => {
            problem.solve_with(&Settings { method: feature.parse()?, ..settings })?
        }
        "curve" => {
            let [height, rate] = [0, 1].map(Expression::parameter);
            let decay = height * (-rate * Expression::column(0)).apply(Function::Exp);
            Curve::new(&decay, &[&x[..rows]], y).fit(&[1.0, 1.0], &settings)?.fit
        }
        "rolling" => {
            let trace =
                problem.rolling(&Rolling { window: Some(50), ..Rolling::default() }, threads);
            return Ok(trace?.coef_of(rows - 1)[0]);
        }
        "online" => {
            let specification = Specification { intercept: true, ..Specification::default() };
            let memory = Memory::Recursive { forgetting: 0.99 };
            let mut online = Online::new(columns, specification, memory)?;
            online.update(data, threads)?;
            return Ok(online.estimate(threads)?.coef[0]);
        }
        "nmf" => {
            let all = Matrix::column_major(values, rows, columns + 1)?;
            return Ok(Nmf::new(2).fit(all, &settings)?.objective);
        }
        _ => return Err(perpend::Error::Unsupported(format!("there is no feature {feature}"))),
    };
    Ok(fit.coef[0])
}
