use perpend_table::{Error, Keep};

use super::*;

/// y = 1 + 2x, and 10 more at level b.
fn model() -> Model {
    fit("y ~ x + f", "x,f,y\n0,a,1\n1,a,3\n0,b,11\n").unwrap()
}

#[test]
fn each_row_gets_its_prediction_in_order() {
    let text = rows("f,other,x", 100_000, |x| format!("{},z,{x}", ["a", "b", ""][x % 3]));
    let predictions = model().predict(table(text), Threads::new(3).unwrap()).unwrap();
    assert_eq!(predictions.len(), 100_000);
    for (x, &prediction) in predictions.iter().enumerate() {
        match x % 3 {
            2 => assert!(prediction.is_nan()),
            b => assert_close(&[prediction], &[(1 + 2 * x + 10 * b) as f64]),
        }
    }
}

#[test]
fn a_row_of_empty_cells_is_still_a_row() {
    let are_missing = |model: Model, text| -> Vec<_> {
        model.predict(table(text), Threads::default()).unwrap().iter().map(|y| y.is_nan()).collect()
    };
    assert_eq!(are_missing(model(), "x,f\n,\n\n1,a\n"), [true, false]);
    assert_eq!(are_missing(fit("y ~ x", "x,y\n0,0\n1,1\n").unwrap(), "x\n\n1\n"), [true, false]);
}

#[test]
fn inputs_that_the_model_cannot_use_are_refused() {
    for (text, words) in [
        ("x,f\n1,a\n1,bb\n", "line 3, column `f`: the model never saw the level \"bb\""),
        ("x,f\nten,a\n", "line 2, column `x`: \"ten\" is not a number"),
        ("x,g\n1,a\n", "no column is named `f`"),
    ] {
        assert_refused(model().predict(table(text), Threads::default()), words);
    }
    assert_refused(Model::new(model().fit).predict(table("x\n1\n"), Threads::default()), "arrays");
}

#[test]
fn the_score_on_the_training_rows_is_the_fit_s_own() {
    let text = rows("x,w,y", 80_000, |i| format!("{},{},{}", i % 13, i % 4, i % 13 + i % 5));
    for formula in ["y ~ x", "y ~ x + 0"] {
        let model = fit_on(2, &weighted_by_w(Regression::new(formula).unwrap()), &text).unwrap();
        let score = model.score(table(&text), Threads::new(2).unwrap()).unwrap();
        assert_close(&[score], &[model.fit.outcomes[0].r2]);
    }
    // Residuals of 1 and -1, about a mean of 2 from which the responses differ by 2.
    let score = model().score(table("x,f,y\n0,a,0\n1,a,4\n"), Threads::default()).unwrap();
    assert_close(&[score], &[1.0 - 2.0 / 8.0]);
}

fn csv(keep: Keep, text: &str) -> Result<String> {
    let mut output = String::new();
    // Exact coefficients, so that the digits do not depend on rounding.
    let mut model = model();
    (model.fit.coef, model.fit.outcomes[0].intercept) = (vec![2.0, 10.0], 1.0);
    model.predict_csv(table(text), &keep, None, Threads::default(), |piece| {
        output += piece;
        Ok::<_, Error>(())
    })?;
    Ok(output)
}

#[test]
fn the_input_s_columns_can_stand_beside_the_prediction() {
    let text = "id;x;f\n007;1,5;a\n\"a \"\"b\"\", c\";;b\n";
    let all = "id,x,f,prediction\n007,1.5,a,4.0\n\"a \"\"b\"\", c\",,b,\n";
    assert_eq!(csv(Keep::All, text).unwrap(), all);
    assert_eq!(csv(Keep::Named(vec!["f".into()]), text).unwrap(), "f,prediction\na,4.0\nb,\n");
    assert_eq!(csv(Keep::Named(Vec::new()), text).unwrap(), "prediction\n4.0\n\"\"\n");
    assert_refused(csv(Keep::Named(vec!["ib".into()]), text), "the nearest is `id`");
    assert_refused(csv(Keep::All, "x,f,prediction\n1,a,2\n"), "named `prediction` already");
}

#[test]
fn kept_text_is_never_a_spreadsheet_formula() {
    let text = "=note,x,f\n=1+1,-1,a\n@a,0,a\n -b,0,a\n+c,0,a\nd;=e,0,a\n";
    let output = csv(Keep::All, text).unwrap();
    let notes: Vec<_> = output.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(notes, ["'=note", "'=1+1", "'@a", "' -b", "'+c", "\"d;=e\""]);
    assert!(output.contains(",-1,a,-1.0\n"), "{output}");
}
