//! Derivatives of random expressions, against dual numbers from another library.

use fastrand::Rng;
use num_dual::{Dual64, DualNum};
use perpend::{Curve, Expression, Function, Settings, Status};

const PARAMETERS: usize = 3;
const ROWS: usize = 270;

/// An expression, and in each row its value with the derivative by one parameter.
type Pair = (Expression, Vec<Dual64>);

struct Generator<'a> {
    rng: Rng,
    x: &'a [f64],
    point: [f64; PARAMETERS],
    by: usize,
    /// The rows in which some term is undefined or so large that rounding decides.
    is_wild: Vec<bool>,
}

impl Generator<'_> {
    fn term(&mut self, depth: usize) -> Pair {
        let (expression, values) = match self.rng.usize(if depth == 0 { 0..4 } else { 4..13 }) {
            0 => (Expression::column(0), self.x.iter().map(|&x| x.into()).collect()),
            1 => {
                let number = [1.0, 0.5, -1.0, 2.0, 0.3][self.rng.usize(..5)];
                (number.into(), vec![number.into(); ROWS])
            }
            2 | 3 => {
                let j = self.rng.usize(..PARAMETERS);
                let value = Dual64::new(self.point[j], f64::from(j == self.by));
                (Expression::parameter(j), vec![value; ROWS])
            }
            4..=6 => {
                let function = self.rng.choice(Vec::from_iter(Function::all())).unwrap();
                let (inner, values) = self.term(depth - 1);
                // These have an infinite slope at ±1, as roots and logarithms have at 0.
                if matches!(function, Function::Asin | Function::Acos | Function::Acosh) {
                    let rows = self.is_wild.iter_mut().zip(&values);
                    rows.for_each(|(is_wild, x)| *is_wild |= (x.re.abs() - 1.0).abs() < 1e-3);
                }
                (inner.apply(function), values.into_iter().map(|x| apply(function, x)).collect())
            }
            7 => {
                let (exponent, (base, values)) = (self.rng.i32(-3..=5), self.term(depth - 1));
                (base.pow(f64::from(exponent)), values.iter().map(|x| x.powi(exponent)).collect())
            }
            kind => {
                let lesser = self.rng.usize(..depth);
                let ((a, left), (b, right)) = (self.term(depth - 1), self.term(lesser));
                let (expression, join): (_, fn(Dual64, Dual64) -> Dual64) = match kind {
                    8 => (a + b, |a, b| a + b),
                    9 => (a - b, |a, b| a - b),
                    10 => (a * b, |a, b| a * b),
                    11 => (a / b, |a, b| a / b),
                    _ => (a.pow(b), |a, b| (a.ln() * b).exp()),
                };
                (expression, left.into_iter().zip(right).map(|(a, b)| join(a, b)).collect())
            }
        };
        for (is_wild, value) in self.is_wild.iter_mut().zip(&values) {
            *is_wild |= !((1e-3..30.0).contains(&value.re.abs()) && value.eps.abs() < 30.0);
        }
        (expression, values)
    }
}

fn apply(function: Function, x: Dual64) -> Dual64 {
    match function {
        Function::Log => x.ln(),
        Function::Log2 => x.log2(),
        Function::Log10 => x.log10(),
        Function::Log1p => x.ln_1p(),
        Function::Exp => x.exp(),
        Function::Expm1 => x.exp_m1(),
        Function::Sqrt => x.sqrt(),
        Function::Abs => (x * x).sqrt(),
        Function::Sin => x.sin(),
        Function::Cos => x.cos(),
        Function::Tan => x.tan(),
        Function::Asin => x.asin(),
        Function::Acos => x.acos(),
        Function::Atan => x.atan(),
        Function::Sinh => x.sinh(),
        Function::Cosh => x.cosh(),
        Function::Tanh => x.tanh(),
        Function::Asinh => x.asinh(),
        Function::Acosh => x.acosh(),
        Function::Atanh => x.atanh(),
        Function::Erf => erf(x),
        Function::Erfc => -erf(x) + 1.0,
    }
}

/// 2/√π · exp(−x²) · Σ 2ⁿ x²ⁿ⁺¹ / (1 · 3 ⋯ (2n + 1)), up to |x| = 4.
fn erf(x: Dual64) -> Dual64 {
    let (mut term, mut sum) = (x, x);
    for n in 1..80 {
        term *= x * x * (2.0 / f64::from(2 * n + 1));
        sum += term;
    }
    let factor = if x.re.abs() < 4.0 { std::f64::consts::FRAC_2_SQRT_PI } else { f64::NAN };
    sum * (-x * x).exp() * factor
}

#[test]
fn values_and_derivatives_agree_with_dual_numbers() {
    let mut compared = 0;
    for seed in 0..4_000 {
        let mut rng = Rng::with_seed(seed);
        let x: Vec<f64> = (0..ROWS).map(|_| 4.0 * rng.f64() - 1.5).collect();
        let (point, by) =
            ([(); PARAMETERS].map(|()| 3.0 * rng.f64() - 1.0), rng.usize(..PARAMETERS));
        let mut generator = Generator { rng, x: &x, point, by, is_wild: vec![false; ROWS] };
        let (expression, expected) = generator.term(1 + seed as usize % 6);
        let values = expression.values(&[&x], ROWS, &point).unwrap();
        let slopes = &expression.derivatives(&[&x], ROWS, &point).unwrap()[by];
        for row in (0..ROWS).filter(|&row| !generator.is_wild[row]) {
            let (found, expected) = (Dual64::new(values[row], slopes[row]), expected[row]);
            let error = (found.re - expected.re).abs() + (found.eps - expected.eps).abs();
            assert!(error < 1e-10, "seed {seed}, row {row}: {found}, not {expected}");
            compared += usize::from(expected.eps != 0.0);
        }
    }
    assert!(compared > 200_000, "only {compared} derivatives were not zero");
}

#[test]
fn a_closure_and_an_expression_give_one_fit() {
    let (x, y) = ([1.0, 2.0, 3.0, 4.0, 5.0], [1.1, 2.7, 5.3, 7.9, 11.2]);
    let power = Expression::parameter(0) * Expression::column(0).pow(Expression::parameter(1));
    let closure = |b: &[f64], values: &mut [f64]| {
        values.iter_mut().zip(x).for_each(|(value, x)| *value = b[0] * x.powf(b[1]));
        Ok(())
    };
    let columns = [&x[..]];
    let [exact, differenced] =
        [Curve::new(&power, &columns, &y), Curve::of_function(&closure, None, &y)]
            .map(|curve| curve.fit(&[1.0, 1.0], &Settings::default()).unwrap());
    assert_eq!([exact.fit.status, differenced.fit.status], [Status::Optimal; 2]);
    let figures = |it: perpend::curve::CurveFit| [it.fit.coef, it.covariance.unwrap()].concat();
    for (exact, differenced) in figures(exact).into_iter().zip(figures(differenced)) {
        assert!((differenced / exact - 1.0).abs() < 1e-6, "{differenced}, not {exact}");
    }
    assert!(Curve::new(&power, &[], &y).fit(&[1.0, 1.0], &Settings::default()).is_err());
}
