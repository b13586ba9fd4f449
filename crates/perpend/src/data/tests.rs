use faer::MatRef;
use fastrand::Rng;
use qd::Quad;

use super::*;

const PRECISIONS: [Precision; 3] = [Precision::Single, Precision::Double, Precision::Extended];

/// Rows of `[X y]` with one target, stored row after row.
#[derive(Clone)]
struct Table {
    values: Vec<f64>,
    width: usize,
    weights: Option<Vec<f64>>,
}

impl Table {
    fn random(rows: usize, columns: usize, weighted: bool) -> Self {
        let mut rng = Rng::with_seed((1000 * rows + columns) as u64);
        let width = columns + 1;
        let value = |k: usize| {
            let column = k % width;
            let offset = [0.0, 3.0, -1e6, -0.5][column % 4];
            (rng.f64() + rng.f64() * 1e-3 + offset) * [1.0, 1e-3, 70.0][column % 3]
        };
        let values = (0..rows * width).map(value).collect();
        let weight = |row: usize| if row % 5 == 3 { 0.0 } else { 0.1 + 9.0 * rng.f64() };
        Self { values, width, weights: weighted.then(|| (0..rows).map(weight).collect()) }
    }

    fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    fn set(&mut self, column: usize, value: impl Fn(usize, f64) -> f64) {
        for (row, slot) in self.values.iter_mut().skip(column).step_by(self.width).enumerate() {
            *slot = value(row, *slot);
        }
    }

    fn by_column(&self) -> Vec<f64> {
        let columns = (0..self.width).map(|j| self.values.iter().skip(j).step_by(self.width));
        columns.flatten().copied().collect()
    }

    fn over<'a>(&'a self, all: Matrix<'a>, rows: std::ops::Range<usize>) -> Dense<'a> {
        let (all, last) = (all.subrows(rows.clone()), self.width - 1);
        let data = Dense::new(all.subcolumns(0..last), all.subcolumns(last..last + 1)).unwrap();
        self.weights.as_ref().map_or(data, |weights| data.weighted(&weights[rows]).unwrap())
    }

    fn part(&self, rows: std::ops::Range<usize>) -> Dense<'_> {
        self.over(Matrix::row_major(&self.values, self.rows(), self.width).unwrap(), rows)
    }

    fn dense(&self) -> Dense<'_> {
        self.part(0..self.rows())
    }

    fn average(&self, term: impl Fn(&[f64]) -> Quad) -> Quad {
        let (mut sum, mut total) = (Quad::ZERO, Quad::ZERO);
        for (row, values) in self.values.chunks(self.width).enumerate() {
            let weight = Quad::from(self.weights.as_ref().map_or(1.0, |weights| weights[row]));
            if weight.0 > 0.0 {
                (sum, total) =
                    (sum.add_accurate(weight * term(values)), total.add_accurate(weight));
            }
        }
        sum / total
    }

    /// Compares with the textbook two passes, in double-double.
    fn check(&self, found: &Moments) {
        let tolerance = match found.precision {
            Precision::Single => 6e-7,
            Precision::Double => 1.5e-15,
            Precision::Extended => 1e-28,
        };
        let width = self.width;
        let origin = |j: usize| Quad::from(self.values[j] / found.unit[j]);
        let moved =
            |row: &[f64], j: usize| Quad::from(row[j] / found.unit[j]).sub_accurate(origin(j));
        let offsets: Vec<_> = (0..width).map(|j| self.average(|row| moved(row, j))).collect();
        let centred = |row: &[f64], j: usize| moved(row, j).sub_accurate(offsets[j]);
        let covariance = |a, b| self.average(|row| centred(row, a) * centred(row, b));
        let deviations: Vec<_> = (0..width).map(|j| covariance(j, j).0.sqrt()).collect();
        for a in 0..width {
            let error = found.mean[a].sub_accurate(origin(a)).sub_accurate(offsets[a]).0.abs();
            assert!(error <= tolerance * deviations[a] + 1e-30, "mean {a}: {error:e}");
            for b in 0..=a {
                let low = found.covariance_low.get(a * width + b).copied().unwrap_or(0.0);
                let entry = Quad(found.covariance[a * width + b], low);
                assert_eq!(entry.0, found.covariance[b * width + a]);
                // Merging differences two means, each of which has only 32 digits.
                let floor = 1e-31 * deviations[a].max(deviations[b]);
                let error = entry.sub_accurate(covariance(a, b)).0.abs();
                let allowed = tolerance * deviations[a] * deviations[b] + floor;
                assert!(
                    error <= allowed,
                    "{:?} ({a}, {b}): {error:e} > {allowed:e}",
                    found.precision
                );
            }
        }
    }

    fn check_residuals(&self, data: &dyn Data) {
        let unit = data.moments(Precision::Double, threads()).unwrap().unit;
        let (columns, mut rng) = (self.width - 1, Rng::with_seed(1));
        let coef: Vec<_> =
            (0..columns).map(|j| (rng.f64() - 0.5) * unit[columns] / unit[j]).collect();
        let point = Point { target: 0, coef: &coef, intercept: 0.3 * unit[columns], unit: &unit };
        let found = data.residuals(point, threads()).unwrap();
        let residual = |row: &[f64]| {
            let start = Quad::from(row[columns]).sub_accurate(point.intercept.into());
            let terms = coef.iter().zip(row).map(|(&b, &x)| Quad::from(b) * Quad::from(x));
            crate::linalg::arithmetic::scaled(
                terms.fold(start, Quad::sub_accurate),
                unit[columns].recip(),
            )
        };
        let close = |found: Quad, wanted: Quad| {
            let error = found.sub_accurate(wanted).0.abs();
            assert!(error <= 1e-28 * self.width as f64, "{error:e}");
        };
        close(found.mean, self.average(residual));
        close(found.mean_square, self.average(|row| residual(row) * residual(row)));
        assert_eq!(found.correlation.len(), columns);
        for (j, &correlation) in found.correlation.iter().enumerate() {
            close(correlation, self.average(|row| residual(row) * Quad::from(row[j] / unit[j])));
        }
    }

    fn check_everything(&self) {
        for precision in PRECISIONS {
            self.check(&self.dense().moments(precision, threads()).unwrap());
        }
        self.check_residuals(&self.dense());
        let digest = self.digest(self.rows() / 3 + 1);
        self.check(&digest.moments(Precision::Extended, threads()).unwrap());
        self.check_residuals(&digest);
    }

    fn digest(&self, batch: usize) -> Digest {
        let mut digest = Digest::new(self.width - 1, 1);
        for start in (0..self.rows()).step_by(batch) {
            digest.update(&self.part(start..self.rows().min(start + batch)), threads()).unwrap();
        }
        digest
    }
}

fn threads() -> Threads<'static> {
    Threads::new(3).unwrap()
}

#[test]
fn moments_and_residuals_match_the_textbook_in_every_shape() {
    for (rows, columns) in
        [(1, 0), (1, 3), (2, 1), (7, 9), (100, 10), (1031, 6), (290, 125), (70_001, 7)]
    {
        for weighted in [false, true] {
            Table::random(rows, columns, weighted).check_everything();
        }
    }
}

#[test]
fn ordinary_data_gets_the_precision_that_was_asked_for() {
    for weighted in [false, true] {
        let mut table = Table::random(600, 9, weighted);
        table.set(0, |_, _| 0.0);
        table.set(1, |_, _| 0.1);
        table.set(2, |row, _| f64::from(row == 77));
        for precision in PRECISIONS {
            let moments = table.dense().moments(precision, threads()).unwrap();
            assert_eq!(moments.precision, precision);
            assert_eq!(moments.covariance[..20], [0.0; 20]);
        }
        table.check_everything();
    }
}

#[test]
fn layout_and_float_type_change_nothing() {
    let mut table = Table::random(533, 10, true);
    (0..table.width).for_each(|j| table.set(j, |_, value| f64::from(value as f32)));
    let (rows, width) = (table.rows(), table.width);
    let narrow = |values: &[f64]| values.iter().map(|&value| value as f32).collect::<Vec<_>>();
    let by_column = table.by_column();
    let (narrow_rows, narrow_columns) = (narrow(&table.values), narrow(&by_column));
    let backwards: Vec<_> = table.values.iter().rev().copied().collect();
    let layouts = [
        Matrix::column_major(&by_column, rows, width).unwrap(),
        Matrix::column_major(&narrow_columns, rows, width).unwrap(),
        Matrix::row_major(&narrow_rows, rows, width).unwrap(),
        MatRef::from_row_major_slice(&backwards, rows, width).reverse_rows_and_cols().into(),
    ];
    for (layout, precision) in layouts.into_iter().flat_map(|a| PRECISIONS.map(|b| (a, b))) {
        let wanted = table.dense().moments(precision, threads()).unwrap();
        let found = table.over(layout, 0..rows).moments(precision, threads()).unwrap();
        assert_eq!((found.mean, found.covariance), (wanted.mean, wanted.covariance));
    }
}

#[test]
fn extreme_sizes_keep_their_digits() {
    let changes: [fn(usize, f64) -> f64; 5] = [
        |_, value| value * 1e200,
        |_, value| value * 1e-200,
        |row, value| if row == 301 { value * 1e-200 } else { 0.0 },
        |row, value| if row == 301 { 1e200 } else { value },
        |row, value| if row < 250 { 0.0 } else { value * 1e-200 },
    ];
    for (change, weighted) in changes.into_iter().flat_map(|a| [(a, false), (a, true)]) {
        let mut table = Table::random(400, 4, weighted);
        table.set(1, change);
        table.check_everything();
    }
}

#[test]
fn rows_of_no_weight_are_harmless_and_heavy_rows_move_the_shift() {
    let mut table = Table::random(400, 4, true);
    table.set(1, |row, value| if row % 5 == 3 { f64::MAX } else { value });
    table.check_everything();
    let weights = table.weights.as_mut().unwrap();
    weights[0] = 1e12;
    weights.iter_mut().for_each(|weight| *weight *= 1e-100);
    table.check_everything();
}

#[test]
fn the_first_value_that_is_not_finite_is_named() {
    for (row, weighted) in [(0, false), (398, false), (398, true)] {
        for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let mut table = Table::random(400, 4, weighted);
            let mut digest = table.digest(400);
            table.set(2, |k, value| if k == row { bad } else { value });
            table.set(0, |k, value| if k == 399 { bad } else { value });
            let mut errors = PRECISIONS.map(|p| table.dense().moments(p, threads()).err()).to_vec();
            errors.push(digest.update(&table.dense(), threads()).err());
            for error in errors {
                let Some(Error::NotFinite { array, row: found, column, .. }) = error else {
                    panic!("{error:?}");
                };
                assert_eq!((array, found, column), ("X", row, 2));
            }
            let moments = digest.moments(Precision::Double, threads()).unwrap();
            Table::random(400, 4, weighted).check(&moments);
        }
    }
}

#[test]
fn bad_shapes_and_weights_are_refused() {
    let (two, three) = (Matrix::column(&[1.0, 2.0]), Matrix::column(&[1.0, 2.0, 3.0]));
    assert!(matches!(Matrix::row_major(&[1.0], usize::MAX, 2), Err(Error::Shape(_))));
    assert!(matches!(Dense::new(two, three), Err(Error::Shape(_))));
    let data = Dense::new(two, two).unwrap();
    assert!(matches!(data.weighted(&[1.0]), Err(Error::Shape(_))));
    assert_eq!(data.weighted(&[1.0, -2.0]).err(), Some(Error::Weight { row: 1, value: -2.0 }));
    assert!(matches!(data.weighted(&[f64::MAX; 2]), Err(Error::Setting { .. })));
    let empty = data.weighted(&[0.0; 2]).unwrap();
    assert_eq!(empty.moments(Precision::Double, threads()).err(), Some(Error::NoRows));
    assert!(matches!(Digest::new(2, 1).update(&data, threads()), Err(Error::Shape(_))));
    let wide = Table::random(1, MOST_COLUMNS, false);
    assert!(matches!(
        wide.dense().moments(Precision::Single, threads()),
        Err(Error::Unsupported(_))
    ));
}

#[test]
fn digests_merge_and_select_whether_they_hold_rows_or_moments() {
    let table = Table::random(40, 6, false);
    for split in [0, 3, 6, 20, 38, 40] {
        let [mut first, mut second] = [0; 2].map(|_| Digest::new(6, 1));
        first.update(&table.part(0..split), threads()).unwrap();
        second.update(&table.part(split..40), threads()).unwrap();
        assert_eq!(first.in_memory().is_some(), split <= 6);

        let picks = [Some(4), None, Some(1)];
        let mut chosen = first.select(&picks).unwrap();
        chosen.merge(&second.select(&picks).unwrap(), threads()).unwrap();
        assert_eq!(chosen.rows(), 40);
        let values = table.values.chunks(7).flat_map(|row| [row[4], 0.0, row[1], row[6]]).collect();
        let wanted = Table { values, width: 4, weights: None };
        wanted.check(&chosen.moments(Precision::Double, threads()).unwrap());
        assert!(first.select(&[Some(6)]).is_err());
    }
}
