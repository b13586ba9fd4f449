use std::fs;

use perpend::{Dense, Matrix, Problem};
use serde_json::{Value, json};

use super::*;

/// Written by version 0.1.0. It must open unchanged in every release.
const VERSION_1: &str = include_str!("model-v1.json");

#[test]
fn a_version_1_file_still_predicts() {
    let model = Model::from_json(VERSION_1).unwrap();
    assert_eq!(model.names(), ["log2(floor area)", "zone[b]"]);
    let predictions = model.predict(table("zone,floor area\na,4\nb,8\n"), Threads::default());
    assert_close(&predictions.unwrap(), &[1.0 + 2.0 * 2.0, 1.0 + 2.0 * 3.0 + 10.0]);
}

#[test]
fn a_loaded_model_predicts_bit_for_bit() {
    let mut random = fastrand::Rng::with_seed(7);
    let text = rows("x,f,y", 300, |_| {
        format!("{},{},{}", 1.0 + random.f64(), random.char('a'..='d'), random.f64())
    });
    let model = fit("y ~ powers(x, 4)*f + log(x/3 - 1e-7)", &text).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    fs::write(&path, "an older model").unwrap();
    model.save(&path).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let predict = |model: &Model, threads| {
        model.predict(table(&text), Threads::new(threads).unwrap()).unwrap()
    };
    assert_eq!(predict(&Model::load(&path).unwrap(), 1), predict(&model, 2));
}

#[test]
fn a_fit_of_several_targets_keeps_every_field_and_its_nans() {
    let x = Matrix::column(&[0.1, 0.7, 0.4]);
    let y = Matrix::column_major(&[1.0, 2.0, 4.0, 5.0, 5.0, 5.0], 3, 2).unwrap();
    let fit = Problem::new(&Dense::new(x, y).unwrap()).intercept(true).solve().unwrap();
    assert!(fit.outcomes[1].r2.is_nan());
    let model = Model::new(fit);
    assert_eq!(format!("{:?}", Model::from_json(&model.to_json()).unwrap()), format!("{model:?}"));
}

#[test]
fn other_files_are_refused() {
    let edited = |pointer: &str, value: Value| {
        let mut model: Value = serde_json::from_str(VERSION_1).unwrap();
        *model.pointer_mut(pointer).unwrap() = value;
        model.to_string()
    };
    for (text, words) in [
        ("x,y\n1,2\n".into(), "no Perpend model"),
        ("[1]".into(), "not a Perpend model"),
        (VERSION_1[..VERSION_1.len() / 2].into(), "damaged"),
        (edited("/version", json!(2)), "from a newer Perpend"),
        (edited("/fit/coef", json!([1.0])), "damaged"),
        (edited("/fit/coef/0", json!(null)), "damaged"),
        (edited("/fit/coef/0", json!("NaN")), "damaged"),
        (edited("/fit/outcomes", json!([])), "damaged"),
        (edited("/fit/dependent", json!([2])), "damaged"),
        (
            edited(
                "/active",
                json!([{ "label": "x", "columns": [2], "multiplier": 1, "slack": null }]),
            ),
            "damaged",
        ),
        (edited("/table/levels", json!([])), "damaged"),
        (edited("/table/levels/0/1", json!(["b", "b"])), "damaged"),
        (edited("/table/terms/0", json!([])), "damaged"),
        (edited("/table/response", json!("(")), "damaged"),
    ] {
        assert_refused(Model::from_json(&text), words);
    }
}
