use super::*;

/// Numbers `a`, `b`, `w` and `zip`, texts `f` and `g`, and `y` as `response` makes it of a, b and f.
fn sample(response: impl Fn(f64, f64, &str) -> f64) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    rows("a,b,f,g,zip,w,y", 120, |row| {
        let [a, b] = [(); 2].map(|()| 1.0 + random.f64());
        let (f, g) = (["q", "Z", "p"][row % 3], ["v", "u"][row % 2]);
        let zip = ["100", "9", "20.0", "20", "-3"][row % 5];
        format!("{a},{b},{f},{g},{zip},{},{}", 1 + row % 7, response(a, b, f))
    })
}

#[test]
fn terms_expand_and_are_named_as_in_r() {
    let text = sample(|a, b, _| (a / b).sin());
    for (terms, names) in [
        (".", "Intercept a b f[p] f[q] g[v] zip w"),
        (". - f - (zip + w) - 1", "a b g[u] g[v]"),
        ("1", "Intercept"),
        ("-1 + a + a + 1", "Intercept a"),
        ("a:b + b + b:a + a:a", "Intercept b a a:b"),
        ("a*b*w - a:b:w", "Intercept a b w a:b a:w b:w"),
        ("(a + b):w", "Intercept a:w b:w"),
        ("log(a) + I(a^2) + sqrt(`b`)", "Intercept log(a) a^2 sqrt(b)"),
        ("powers(a, 3) + I(a^2) + I(a/b)", "Intercept a a^2 a^3 I(a/b)"),
        ("C(zip)", "Intercept zip[9] zip[20] zip[100]"),
        ("0 + a + f + g", "a f[Z] f[p] f[q] g[v]"),
        ("f*g", "Intercept f[p] f[q] g[v] f[p]:g[v] f[q]:g[v]"),
        ("0 + g:f", "g[u]:f[Z] g[v]:f[Z] g[u]:f[p] g[v]:f[p] g[u]:f[q] g[v]:f[q]"),
        ("g + g:f", "Intercept g[v] g[u]:f[p] g[v]:f[p] g[u]:f[q] g[v]:f[q]"),
        ("a*g", "Intercept a g[v] a:g[v]"),
        ("g + a:g", "Intercept g[v] a:g[u] a:g[v]"),
        ("a:g + a:f", "Intercept a:g[u] a:g[v] a:f[p] a:f[q]"),
    ] {
        let model = fit(&format!("y ~ {terms}"), &text).unwrap();
        let found: Vec<_> = model.unknowns().into_iter().map(|(name, _)| name).collect();
        assert_eq!(found.join(" "), names, "{terms}");
        assert_eq!(model.fit.rank, Some(found.len()), "{terms}");
    }
}

#[test]
fn planted_coefficients_come_back() {
    let text = sample(|a, b, f| {
        let slope = if f == "q" { 4.0 } else { 0.0 };
        (1.0 + 2.0 * a.ln() - 3.0 * (-(a * a) / (b + 1.0) - 2.0) + slope * b).exp()
    });
    let model = fit("log(y) ~ log(a) + I(-a^2/(b + 1) - 2) + b:f", text).unwrap();
    assert_close(&[model.fit.intercept()], &[1.0]);
    assert_close(&model.fit.coef, &[2.0, -3.0, 0.0, 0.0, 4.0]);
}

#[test]
fn the_dot_leaves_out_the_weights_and_the_columns_of_the_response() {
    let regression = weighted_by_w(Regression::new("I(y/zip) ~ . - f - g").unwrap());
    assert_eq!(fit_on(1, &regression, sample(|a, _, _| a)).unwrap().names(), ["a", "b"]);
}

#[test]
fn names_may_be_awkward_and_in_any_script() {
    let text = "价格,क्षेत्र,a (m`2),2nd\n3,1,0,0\n4,0,1,0\n5,0,0,1\n1,0,0,0\n";
    let model = fit("价格 ~ क्षेत्र + `a (m``2)` + 2nd", text).unwrap();
    assert_eq!(model.names(), ["क्षेत्र", "a (m`2)", "2nd"]);
    assert_close(&model.fit.coef, &[2.0, 3.0, 4.0]);
}

#[test]
fn mistakes_are_named() {
    let text = sample(|a, _, _| a);
    for (formula, words) in [
        ("y ~ a^2", "write I(x^2)"),
        ("y ~ a/b", "write I(a/b)"),
        ("y a", "expected `~`"),
        ("y ~", "at the end: expected a term"),
        ("y ~ a b", "at \"b\": expected an operator"),
        ("y ~ (a + b", "expected `)`"),
        ("y ~ `a", "a backtick is left open"),
        ("y ~ a + 2", "a number is no term"),
        ("y ~ ln(a)", "no such function"),
        ("y ~ powers(a, 2.5)", "a whole number from 1 to 100"),
        ("y ~ . - Zipp", "no column is named `Zipp`; the nearest is `zip`"),
        ("y ~ a + y", "the response `y` is also a predictor"),
        ("y ~ 0", "no term and no intercept"),
        ("y ~ log(f)", "line 2, column `f`: \"q\" is not a number"),
        ("y ~ log(zip)", "line 6, column `zip`: log(zip) is not a finite number where zip is -3"),
        ("y ~ powers(a, 99):powers(b, 99):powers(w, 99)", "more than 100000 terms"),
        (&format!("y ~ {}a", "(".repeat(100_000)), "nested more than 64 deep"),
        (&format!("y ~ I({}a)", "-".repeat(100_000)), "nested more than 64 deep"),
    ] {
        assert_refused(fit(formula, &text), words);
    }
    assert_refused(fit("y ~ .", "y,Intercept\n1,2\n"), "would be named `Intercept`");
}

#[test]
fn any_formula_is_refused_or_survives_saving() {
    let pieces = [
        "a",
        "b",
        "f",
        "g",
        ".",
        "+",
        "+",
        "-",
        ":",
        "*",
        "(",
        ")",
        "0",
        "1",
        "`",
        "^",
        " ",
        "é",
        "C(w)",
        "log(a)",
        "I(",
        "I(-a^-b)",
        "powers(a - 1,2)",
    ];
    let (text, mut random, mut fitted) = (sample(|a, b, _| a * b), fastrand::Rng::with_seed(3), 0);
    for _ in 0..10_000 {
        if let Ok(model) = fit(&format!("y ~ {}", babble(&mut random, &pieces, 7)), &text) {
            assert_eq!(Model::from_json(&model.to_json()).unwrap().names(), model.names());
            fitted += 1;
        }
    }
    assert!(fitted > 300, "{fitted}");
}
