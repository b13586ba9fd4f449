//! Runs the real binary on the example. Expected figures are from statsmodels 0.15 and NumPy.

use std::fs;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const HOUSES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/houses.csv");

fn perpend(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perpend"));
    command.args(args);
    command
}

fn fit(flags: &[&str]) -> Command {
    perpend(&[&["fit", "price ~ .", HOUSES], flags].concat())
}

/// The standard output of a command that succeeds and has nothing to remark.
#[track_caller]
fn succeed(mut command: Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert_eq!((status.code(), &*String::from_utf8_lossy(&stderr)), (Some(0), ""));
    String::from_utf8(stdout).unwrap()
}

/// The standard output of a command that fails with this code and these words.
#[track_caller]
fn fail(mut command: Command, code: i32, words: &str) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(status.code() == Some(code) && message.contains(words), "{status}: {message}");
    String::from_utf8(stdout).unwrap()
}

fn fit_json(flags: &[&str]) -> Value {
    serde_json::from_str(&succeed(fit(&[flags, &["--json"]].concat()))).unwrap()
}

/// Compares a number, or the last values of an object.
#[track_caller]
fn assert_close(found: &Value, expected: &[f64]) {
    let values = found.as_object().map_or(vec![found], |object| object.values().collect());
    for (value, expected) in values[values.len() - expected.len()..].iter().zip(expected) {
        assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 1e-10, "{found} for {expected}");
    }
}

#[test]
fn a_plain_fit_has_the_reference_figures() {
    let fit = fit_json(&[]);
    let names: Vec<_> = fit["coefficients"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["Intercept", "area", "bedrooms", "age", "distance", "green"]);
    assert_close(&fit["coefficients"]["Intercept"], &[48.61878116263988]);
    assert_close(
        &fit["coefficients"],
        &[-0.9606814679331294, -3.0200106452519666, 10.079369618779653],
    );
    assert_close(&fit["std_errors"], &[0.03934635468504063, 1.0803156573627528]);
    assert_close(&fit["p_values"]["green"], &[3.5660803631282794e-19]);
    assert_close(&fit["r2"], &[0.9980095263143245]);
    assert_close(&fit["rss"], &[11430.913998230708]);
    assert_close(&fit["objective"], &[11.430913998230708]);
    let facts = ["status", "rows", "rows_dropped", "rank", "violation"].map(|key| &fit[key]);
    assert_eq!(json!(facts), json!(["optimal", 500, 0, 6, 0.0]));
}

#[test]
fn weights_are_no_predictor_and_scale_the_errors() {
    let fit = fit_json(&["--weights", "bedrooms"]);
    assert_eq!(fit["coefficients"].get("bedrooms"), None);
    assert_close(&fit["coefficients"], &[-3.125231271783219, 11.202835374576125]);
    assert_close(&fit["std_errors"], &[0.06494769641413635, 1.8187431443218314]);
}

#[test]
fn a_penalty_is_standardised_unless_told_otherwise() {
    let green = |flags| fit_json(flags)["coefficients"]["green"].clone();
    assert_close(&green(&["--l2", "0.5"]), &[19.32818903249044]);
    assert_close(&green(&["--l2", "0.5", "--no-standardize"]), &[0.7430272665622125]);
    assert!(succeed(fit(&["--l2", "0.5"])).contains("l2 = 0.5 on standardized coefficients"));
}

#[test]
fn constraints_hold_and_are_marked() {
    let flags = ["-c", "-1e3 <= area <= 2", "-c", "age <= 0", "--threads", "1"];
    let result = fit_json(&flags);
    assert_eq!(result["coefficients"]["area"], 2.0);
    assert_close(&result["coefficients"], &[-2.9538800391976388, 22.91548669818099]);
    assert_eq!(result["active"], json!({"-1e3 <= area <= 2": ["area"]}));
    assert!(result["std_errors"]["area"].is_null() && result["std_errors"]["age"].is_f64());
    let table = succeed(fit(&flags));
    assert!(
        table.contains("2.0000  -1e3 <= area <= 2\n") && !table.contains("age <= 0"),
        "{table}"
    );
}

#[test]
fn bounds_and_a_sum_may_be_negative() {
    let fit = fit_json(&["--lower", "-1", "--upper", "-0.5,9,9,9,9", "--sum-to", "-4.5"]);
    assert_close(&fit["coefficients"], &[-0.5, -1.0, -1.0, -1.0, -1.0]);
}

#[test]
fn bad_input_exits_with_2_and_prints_no_result() {
    for (flags, words) in [
        (["-c", "aera >= 0"], "the nearest is `area`"),
        (["--weights", "bedroom"], "the nearest is `bedrooms`"),
        (["--l2", "-1"], "l2 is -1"),
        (["--tol", "-1"], "tol is -1"),
        (["--threads", "0"], "threads is 0"),
        (["--method", "newton"], "active-set"),
        (["--lower", "low"], "--lower"),
        (["-o", "no/such/folder.json"], "its folder does not exist"),
    ] {
        assert_eq!(fail(fit(&flags), 2, words), "");
    }
    fail(perpend(&["fit", "y ~ x", "absent.csv"]), 2, "absent.csv");
    fail(perpend(&["fit", "y ~ x^2", "absent.csv"]), 2, "I(x^2)");
    fail(perpend(&["predict", HOUSES, HOUSES]), 2, "no Perpend model");
    fail(perpend(&[]), 2, "Usage: perpend");
}

#[test]
fn an_unsolved_fit_is_printed_and_exits_with_3() {
    let command = fit(&["--method", "gd", "--max-iter", "1"]);
    assert!(fail(command, 3, "raise max_iter").contains("Status: max_iterations"));
}

#[test]
fn a_contradiction_exits_with_4() {
    fail(fit(&["-c", "area >= 1", "-c", "area <= 0"]), 4, "area >= 1; area <= 0");
    fail(fit(&["--lower", "1", "--sum-to", "2"]), 4, "sum_to");
}

#[test]
fn a_saved_model_predicts_a_row_for_each_row() {
    let folder = tempfile::tempdir().unwrap();
    let [model, new] =
        ["m.json", "new.csv"].map(|name| folder.path().join(name).display().to_string());
    succeed(fit(&["-o", &model]));
    let header = "green,distance,age,bedrooms,area\n";
    fs::write(&new, format!("{header}0.63,3.2,8,1,70.2\n,1,1,1,1\n0.37,18,0,4,81.5\n")).unwrap();
    let output = succeed(perpend(&["predict", &model, &new]));
    let ["prediction", first, "\"\"", last] = output.lines().collect::<Vec<_>>()[..] else {
        panic!("{output}")
    };
    assert_close(&first.parse().unwrap(), &[218.70142063210065]);
    assert_close(&last.parse().unwrap(), &[222.5829140205862]);

    fs::write(&new, header).unwrap();
    assert_eq!(succeed(perpend(&["predict", &model, &new])), "prediction\n");
    fail(perpend(&["fit", "area ~ .", &new, "-o", &new]), 2, "it is the data file");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = fit(&[]);
    command.stdout(Stdio::from(writer));
    succeed(command);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported() {
    let mut command = fit(&[]);
    command.stdout(fs::File::create("/dev/full").unwrap());
    fail(command, 2, "cannot write the output: No space left");
}

#[test]
fn gradient_flags_adjust_a_named_method() {
    let flags =
        "--method minibatch --batch-size 16 --momentum 0.9 --decay 0.001 --seed 1 --test-size 0.2";
    let found = fit_json(&Vec::from_iter(flags.split(' ').chain(["--history", "--keep-coef"])));
    assert_eq!((&found["status"], &found["method"]), (&json!("stopped"), &json!("minibatch")));
    assert_eq!((&found["rows"], &found["test"]["rows"]), (&json!(400), &json!(100)));
    let entries = |name: &str| found["history"][name].as_array().unwrap().len() as u64;
    assert_eq!([entries("loss"), entries("coef")], [found["iterations"].as_u64().unwrap() + 1; 2]);

    fail(fit(&["--learning-rate", "-1"]), 2, "learning_rate is -1");
    fail(fit(&["--learning-rate", "9"]), 3, "largest stable rate");
    fail(fit(&["--method", "cg", "--momentum", "0.5"]), 2, "no gradient settings");
    fail(fit(&["--folds", "3"]), 2, "--l1 cv");
}

#[test]
fn each_study_prints_a_table_or_json() {
    let study = |name: &str, flags: &[&str], words: &str| -> Value {
        let args = [&[name, "price ~ .", HOUSES], flags].concat();
        assert!(succeed(perpend(&args)).contains(words), "{name}");
        serde_json::from_str(&succeed(perpend(&[&args[..], &["--json"]].concat()))).unwrap()
    };
    let compared = study("compare", &["--methods", "adam,direct", "--batch-size", "8"], "test R²");
    assert_close(
        &compared["adam"]["objective"],
        &[compared["direct"]["objective"].as_f64().unwrap()],
    );
    assert_eq!(compared["yours"]["status"], "stopped");

    let rates = study("lr-find", &[], "Learning rate: ");
    assert!(
        2.0 * rates["learning_rate"].as_f64().unwrap() <= rates["stable_rate"].as_f64().unwrap()
    );

    let path = study("path", &["--l1", "1,1e9"], "non-zero");
    assert_close(
        &path["fits"][0]["objective"],
        &[fit_json(&["--l1", "1"])["objective"].as_f64().unwrap()],
    );
    assert_eq!(path["fits"][1]["coefficients"]["area"], 0.0);

    let swept =
        study("sweep", &["--vary", "age >= ?", "--limits", "-0.5,9", "--upper", "8"], "infeasible");
    assert_eq!(
        (&swept["fits"][0]["coefficients"]["age"], &swept["fits"][1]),
        (&json!(-0.5), &Value::Null)
    );
}
