use std::collections::BTreeMap;

use super::*;

/// Enough short rows for several blocks.
const MANY: usize = 150_000;

/// y = 1 + 2x, with one line replaced.
fn line_with(line: usize, replacement: &str) -> String {
    let row = |x| format!("{x},{}", 1 + 2 * x);
    rows("x,y", MANY, |x| if x + 2 == line { replacement.into() } else { row(x) })
}

#[test]
fn files_as_people_save_them_give_the_same_fit() {
    let clean = "größe,y\n0,1\n1,3\n2.5,6\n";
    let utf16 = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes);
    let texts = [
        clean.trim_end(),
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        &clean.replace(',', ";"),
        &clean.replace(',', "\t"),
        &clean.replace(',', "|"),
        &clean.replace(',', " ,\u{a0}"),
        &clean.replace('\n', ",,\n"),
        &format!("\u{feff}{clean}"),
        "\n,\ngröße,y\n\n0,1,\n , \n1,3\n+25e-1,6.\n\n",
        "\"größe\", \"y\"\n\"0\",\"1\"\n \"1\" ,3\n2.5,\"6\"",
        "\"\",größe,y\n\"1\",0,1\n\"2\",1,3\n\"3\",2.5,6\n",
        "\tgröße\ty\n1\t0\t1\n2\t1\t3\n3\t2.5\t6\n",
    ];
    let legacy = clean.chars().map(|c| c as u8).collect();
    for bytes in texts.map(Vec::from).into_iter().chain([utf16.collect(), legacy]) {
        let model = fit("y ~ .", &bytes).unwrap();
        assert_eq!(model.names(), ["größe"]);
        assert_close(&model.fit.coef, &[2.0]);
        assert_eq!((model.fit.rows, model.source.unwrap().rows_dropped), (3, 0));
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for (text, words) in [
        ("", "t.csv: the file is empty"),
        ("x,y\n", "no rows to fit"),
        ("x,y\nNA,1\n,2\n", "`x` is missing in 2"),
        ("1,2\n3,4\n", "no header row was found, so the columns are V1 to V2"),
        ("x,x,y\n1,2,3\n", "several columns are named `x`"),
        ("x,,y\n1,2,3\n", "column 2 has values but no name"),
        ("x,y\n1,2\n\"3,4\n", "line 3: a quote opens and is never closed"),
        ("x,y\r1,2\r\"3\"4,5\r", "line 3: a quoted cell goes on"),
        ("x,y\n\"a\nb\",1\nc,no\n", "line 4, column `y`"),
        ("x,y\na,1\nb,1\nc,1\nd,1\ne,1\n7,1\n", "line 7, column `x`: the number 7 stands among"),
        ("x\0,\0y\0\n\0", "not plain text"),
    ] {
        assert_refused(fit("y ~ .", text), words);
    }
}

#[test]
fn a_bad_row_is_found_wherever_it_sits() {
    for line in [2, 3, 60_000, MANY + 1] {
        for (row, words) in [
            ("oops,1", ", column `x`: \"oops\" is not a number"),
            ("1,-inf", ", column `y`: \"-inf\" is not a finite number"),
            ("1", ": the header has 2 cells, this row 1"),
            ("1,2,3", ": the header has 2 cells, this row 3"),
        ] {
            assert_refused(
                fit("y ~ x", line_with(line, row)),
                &format!("t.csv, line {line}{words}"),
            );
        }
    }
}

#[test]
fn the_first_of_many_errors_is_the_one_reported() {
    let text = rows("x,y", MANY, |x| if x < 70_000 { format!("{x},1") } else { "oops,1".into() });
    for threads in 1..=5 {
        assert_refused(fit_on(threads, &Regression::new("y ~ x").unwrap(), &text), "line 70002,");
    }
}

#[test]
fn missing_values_drop_rows_only_in_columns_that_are_used() {
    let text = "x,f,unused,y\n0,a,,1\n1,a,?,3\n0,None,,2\n\
                NA,a,,1\n n/a ,only here,,1\nNone,a,,NaN\n1,NULL,,1\n1,\"\",,?\n";
    let model = fit("y ~ x + f", text).unwrap();
    assert_eq!(model.names(), ["x", "f[a]"]);
    assert_close(&model.fit.coef, &[2.0, -1.0]);
    let source = model.source.unwrap();
    assert_eq!(source.rows_dropped, 5);
    assert_eq!(source.dropped_by_column, [("x".into(), 3), ("f".into(), 2), ("y".into(), 2)]);
}

#[test]
fn a_column_may_show_its_first_value_late() {
    let text = rows("f,y", MANY, |_| "NA,1".into()) + "b,5\na,2\n";
    let model = fit("y ~ f", text).unwrap();
    assert_close(&model.fit.coef, &[3.0]);
    assert_eq!(model.source.unwrap().rows_dropped, MANY);
}

#[test]
fn a_late_level_can_be_the_baseline() {
    let text = rows("f,y", MANY, |row| ["m,4", "z,9"][row % 2].into()) + "a,1\n";
    let model = fit("y ~ f", text).unwrap();
    assert_eq!(model.names(), ["f[m]", "f[z]"]);
    assert_close(&model.fit.coef, &[3.0, 8.0]);
}

#[test]
fn identifiers_are_not_taken_for_a_category() {
    for count in [50, MANY] {
        let text = rows("order id,x,y", count, |row| format!("A{row},{row},{row}"));
        assert_refused(fit("y ~ .", &text), "leave it out with \"- `order id`\"");
        assert_close(&fit("y ~ . - `order id`", &text).unwrap().fit.coef, &[1.0]);
    }
    assert_refused(fit("y ~ C(x)", line_with(0, "")), "more than 4000 indicator columns");
}

#[test]
fn a_weight_repeats_or_removes_its_row() {
    let weighted = weighted_by_w(Regression::new("y ~ log(x)").unwrap());
    let model = fit_on(1, &weighted, "x,y,w\n1,1,2\n2,5,1\n-1,9,0\n3,4,1\n").unwrap();
    let repeated = fit("y ~ log(x)", "x,y\n1,1\n1,1\n2,5\n3,4\n").unwrap();
    assert_close(&model.fit.coef, &repeated.fit.coef);
    assert_refused(fit_on(1, &weighted, "x,y,w\n1,1,2\n2,5,-1\n"), "line 3, column `w`");
}

#[test]
fn a_thread_count_repeats_exactly() {
    let mut random = fastrand::Rng::with_seed(5);
    let text = rows("x,f,y", 60_000, |_| {
        format!("{},{},{}", random.f64(), random.char('a'..='e'), random.f64())
    });
    let coef =
        |threads| fit_on(threads, &Regression::new("y ~ x*f").unwrap(), &text).unwrap().fit.coef;
    for threads in [2, 3, 7] {
        assert_eq!(coef(threads), coef(threads));
        assert_close(&coef(threads), &coef(1));
    }
}

#[test]
fn an_interruption_ends_the_read() {
    let threads = Threads::default().interrupt_when(&|| true);
    let settings = Settings { threads, ..Settings::default() };
    assert_refused(
        Regression::new("y ~ x").unwrap().fit(table(line_with(0, "")), &settings),
        "interrupted",
    );
}

/// The `csv` crate writes awkward cells over many blocks. Each level's coefficient is its mean.
#[test]
fn quoted_cells_survive_block_boundaries() {
    let pieces = ["a", "\"", "\",", "\n", "\r\n", ",", ";", " ", "é", "1,2,3\n"];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let levels: Vec<_> =
            (0..9).map(|_| format!("<{}>", babble(&mut random, &pieces, 4))).collect();
        let mut writer = csv::WriterBuilder::new()
            .delimiter(b",;\t"[seed as usize % 3])
            .quote_style([csv::QuoteStyle::Necessary, csv::QuoteStyle::Always][seed as usize % 2])
            .terminator([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')][seed as usize / 6])
            .from_writer(Vec::new());
        writer.write_record(["note", "f", "y"]).unwrap();
        let mut totals = BTreeMap::new();
        for row in 0..10_000 {
            let note = babble(&mut random, &pieces, if row == 5_000 { 400_000 } else { 60 });
            let (level, y) = (&levels[random.usize(..levels.len())], random.i8(..));
            writer.write_record([&note, level, &y.to_string()]).unwrap();
            let (sum, count) = totals.entry(level).or_insert((0.0, 0.0));
            (*sum, *count) = (*sum + f64::from(y), *count + 1.0);
        }
        let model = fit("y ~ f + 0", writer.into_inner().unwrap()).unwrap();
        assert_eq!(model.names(), Vec::from_iter(totals.keys().map(|level| format!("f[{level}]"))));
        assert_close(&model.fit.coef, &Vec::from_iter(totals.values().map(|(sum, n)| sum / n)));
    }
}

#[test]
fn a_quote_inside_a_bare_cell_is_a_letter() {
    let text = rows("part,y", MANY, |row| ["5\" pipe,1", "\"a,\nb\",2", "7\",3"][row % 3].into());
    let model = fit("y ~ part + 0", text).unwrap();
    assert_eq!(model.names(), ["part[5\" pipe]", "part[7\"]", "part[a,\nb]"]);
    assert_close(&model.fit.coef, &[1.0, 3.0, 2.0]);
}

#[test]
fn any_text_is_refused_or_predicted() {
    let pieces = ["1", "2,3\n", "4,1\n", "-.", "e", ",", ";", "\"", "\n", "\r", " ", "NA", "é"];
    let (mut random, mut fitted) = (fastrand::Rng::with_seed(6), 0);
    for _ in 0..20_000 {
        let text = format!("x,y\n{}", babble(&mut random, &pieces, 8));
        if let Ok(model) = fit("y ~ .", &text) {
            let predictions = model.predict(table(&text), Threads::default());
            assert!(
                predictions.is_ok_and(|all| all.len() >= model.fit.rows)
                    || model.source.unwrap().rows_dropped > 0,
                "{text:?}"
            );
            fitted += 1;
        }
    }
    assert!(fitted > 500, "{fitted}");
}
