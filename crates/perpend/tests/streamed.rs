//! Rows that come in windows give the fits of the same rows in memory.

use perpend::{
    Arrays, Constraint, Data, Matrix, Problem, Result, Settings, Source, Sparse, Status, Streamed,
    Threads,
};

const ROWS: usize = 900;

struct Table {
    columns: usize,
    entries: Vec<(u32, u32, f64)>,
    y: Vec<f64>,
    weights: Vec<f64>,
}

impl Table {
    /// Only the first 250 columns have entries. The first is full, and far from zero.
    fn new(columns: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let entry = |k: u32| match k % 6 {
            0 => (k / 6, 0, 1e6 + random.f64()),
            _ => (k / 6, random.u32(1..250), random.f64()),
        };
        let entries = (0..6 * ROWS as u32).map(entry).collect();
        let [y, weights] = [(); 2].map(|()| (0..ROWS).map(|_| random.f64()).collect());
        Self { columns, entries, y, weights }
    }

    fn with_rows<R>(&self, first: usize, end: usize, work: impl FnOnce(Arrays<'_>) -> R) -> R {
        let own =
            self.entries[6 * first..6 * end].iter().map(|&(i, j, x)| (i - first as u32, j, x));
        let x = Sparse::from_entries((end - first, self.columns), &Vec::from_iter(own)).unwrap();
        let rows = Arrays::new(&x, Matrix::column(&self.y[first..end])).unwrap();
        work(rows.weighted(&self.weights[first..end]).unwrap())
    }
}

impl Source for &Table {
    fn pass(
        &self,
        batch: usize,
        _: Threads<'_>,
        visit: &mut dyn FnMut(Arrays<'_>) -> Result<bool>,
    ) -> Result<bool> {
        let height = 250usize.next_multiple_of(batch);
        (0..ROWS).step_by(height).try_fold(true, |wants_more, first| {
            Ok(wants_more && self.with_rows(first, ROWS.min(first + height), &mut *visit)?)
        })
    }
}

#[test]
fn every_kind_of_question_agrees() {
    let bounds = [Constraint::lower(-0.05)];
    let cases =
        [(250, "auto"), (250, "coordinate"), (250, "svrg"), (6000, "auto"), (6000, "nesterov")];
    for (columns, method) in cases {
        let table = Table::new(columns);
        let streamed = Streamed::new(&table, Threads::default()).unwrap();
        let solve = |data: &dyn Data, method: &str| {
            let settings = Settings { method: method.parse().unwrap(), ..Settings::default() };
            let problem = Problem::new(data).intercept(true).l2(0.01).standardize(true);
            problem.subject_to(&bounds).solve_with(&settings).unwrap()
        };
        let (fit, whole) =
            (solve(&streamed, method), table.with_rows(0, ROWS, |it| solve(&it, "auto")));
        assert_eq!(fit.status, Status::Optimal, "{method} on {columns}");
        assert!((fit.objective() / whole.objective() - 1.0).abs() < 2e-10, "{method} on {columns}");
        let assessed = whole.assess(&streamed, Threads::default()).unwrap();
        assert!((assessed.rss / whole.outcomes[0].rss - 1.0).abs() < 1e-9);
    }
}
