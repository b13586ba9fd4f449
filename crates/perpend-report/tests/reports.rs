//! Whole reports of fits that are small enough to work out by hand.

use perpend::{Dense, Matrix, Problem, Settings};
use perpend_report::{json, summary};
use perpend_table::{Model, Regression, Table};
use serde_json::json;

fn fit(regression: Regression, text: &'static str) -> Model {
    regression.fit(Table::from_reader("t", text.as_bytes()).unwrap(), &Settings::default()).unwrap()
}

/// Without the status line, whose last digits are rounding.
fn body(model: &Model) -> String {
    summary(model).split_once("Status: optimal").unwrap().0.to_owned()
}

#[test]
fn a_plain_fit_shows_its_tests_and_its_dropped_rows() {
    // With 2 degrees of freedom, p = 1 - |t| / sqrt(t² + 2).
    let model = fit(Regression::new("y ~ 面积").unwrap(), "面积,y\n0,0\n0,2\n1,4\n1,6\n,1\n");
    let expected = "\
y ~ 面积
4 rows; 1 dropped for missing values (面积: 1)

           estimate  std error      t      p     2.5%   97.5%
Intercept   1.00000      1.000  1.000  0.423  -3.3027  5.3027
面积        4.00000      1.414  2.828  0.106  -2.0849  10.085

R² 0.800000, residual sum of squares 4.00000, objective 0.500000
RMSE 1.00000, adjusted R² 0.700000, AIC 15.3515, BIC 14.1241, F 8.000 (p 0.106)
Residual deviation 1.41421 on 2 degrees of freedom
";
    assert_eq!(body(&model), expected);
}

#[test]
fn a_bound_marks_its_row_and_a_sum_is_named_once() {
    let simplex = Regression::new("y ~ . + 0").unwrap().constraint("* >= 0").unwrap();
    let simplex = simplex.constraint("sum(*) == 1").unwrap();
    let expected = "\
y ~ . + 0
3 rows

   estimate  std error      t       p  2.5%   97.5%  active constraint
a   1.00000     0.5000  4.000  0.0572     0  1.0000
b         0        n/a    n/a     n/a     0  1.0000  * >= 0

Uncentred R² 0.666667, residual sum of squares 3.00000, objective 0.500000
RMSE 1.00000, adjusted R² 0.500000, AIC 10.5136, BIC 9.61224
Residual deviation 0.707107 on 2 degrees of freedom
Active on all coefficients: sum(*) == 1
Multipliers: 0.6667 (* >= 0), 0.6667 (sum(*) == 1)
Errors, tests and intervals are those of the fit without inequalities, with intervals cut to what they allow
";
    // Without the bound, a is 2 and b is -1.
    assert_eq!(body(&fit(simplex, "a,b,y\n1,0,2\n0,1,-1\n1,1,2\n")), expected);
}

#[test]
fn dependent_columns_are_named_and_have_no_errors() {
    let text = "m,cm,z,y\n1,100,0,1\n2,200,1,3\n3,300,0,2\n4,400,5,7\n5,500,1,1\n";
    let model = fit(Regression::new("y ~ .").unwrap(), text);
    assert!(summary(&model).contains("Rank 3 of 4; linearly dependent columns: m, cm\n"));
    let object = json(&model);
    assert_eq!(object["dependent"], json!(["m", "cm"]));
    assert!(object["std_errors"]["m"].is_null() && object["std_errors"]["z"].is_f64());
}

#[test]
fn several_targets_stand_side_by_side() {
    let y = Matrix::column_major(&[1.0, 3.0, 5.0, 5.0], 2, 2).unwrap();
    let rows = Dense::new(Matrix::column(&[1.0, 1.0]), y).unwrap();
    let model = Model::new(Problem::new(&rows).intercept(false).solve().unwrap());
    let expected = "\
2 rows, 1 column, 2 targets

          y0       y1
x0   2.00000  5.00000
R²  0.800000  1.00000

";
    assert_eq!(body(&model), expected);
    assert_eq!(json(&model)["coefficients"], json!({"x0": [2.0, 5.0]}));
}
