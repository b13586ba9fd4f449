//! Text as people, spreadsheets and other locales save it.

use perpend_table::{Input, ReadOptions};

use super::*;

/// y = 1 + 2x, and 10 more in the zone `Côte sud`.
const CLEAN: &str = "x,zone,y\n-1.5,Bay,-2\n0,Bay,1\n1250.5,Côte sud,2512\n3,Côte sud,17\n";

fn fit_with(options: Result<ReadOptions>, formula: &str, text: &str) -> Result<Model> {
    let table = Table::new([Input::bytes("t.csv", Cursor::new(text.to_owned()))], &options?)?;
    Regression::new(formula)?.fit(table, &Settings::default())
}

fn options() -> ReadOptions {
    ReadOptions::default()
}

#[track_caller]
fn assert_clean(model: Result<Model>) {
    let model = model.unwrap();
    assert!(model.names()[1].ends_with("[Côte sud]"), "{:?}", model.names());
    assert_close(&model.fit.coef, &[2.0, 10.0]);
    assert_eq!((model.fit.rows, model.source.unwrap().rows_dropped), (4, 0));
}

fn european() -> String {
    CLEAN.replace(',', ";").replace('.', ",")
}

#[test]
fn what_stands_above_the_header_is_skipped() {
    for above in [
        "Sales in May\n",
        "Sales; by zone,,\n,,\n",
        "# exported 2024-05-01\n# by: me\n",
        "Rows,4\nAuthor,Ann\n\n",
        "Inputs,,Output\n",
        "2024,,\n",
        "sep=,\n",
    ] {
        assert_clean(fit("y ~ .", format!("{above}{CLEAN}")));
    }
    assert_clean(fit("y ~ .", format!("sep=~\n{}", CLEAN.replace(',', "~"))));
    assert_clean(fit("y ~ .", format!("# {CLEAN}")));
}

#[test]
fn numbers_may_be_written_for_people() {
    for spelling in
        ["\"1,250.5\"", "1 250.5", "1\u{202f}250.5", "1'250.5", "$1250.5", "１２５０.５"]
    {
        assert_clean(fit("y ~ .", CLEAN.replace("1250.5", spelling)));
    }
    for spelling in ["−1.5", "(1.5)", "1.5-", "-€1.5"] {
        assert_clean(fit("y ~ .", CLEAN.replace("-1.5", spelling)));
    }
    assert_clean(fit("y ~ .", CLEAN.replace(",17", ",=\"17\"")));
    for spelling in ["1250,5", "1.250,5", "1\u{a0}250,5", "1,2505E3", "1.250,50 €"] {
        assert_clean(fit("y ~ .", european().replace("1250,5", spelling).replace("2512", "2.512")));
    }
    assert_clean(fit("y ~ .", CLEAN.replace("-1.5", "\"-1,5\"").replace("1250.5", "\"1250,5\"")));
    assert_close(&[fit("y ~ 1", "y\n1,5\n2,25\n").unwrap().fit.intercept()], &[1.875]);
}

#[test]
fn a_doubtful_number_is_refused_until_the_mark_is_declared() {
    for (text, mark, mean) in [
        ("x,y\n0,\"1,234\"\n1,2\n", ".", 618.0),
        ("x,y\n0,\"1,234\"\n1,2\n", ",", 1.617),
        ("x;y\n0;1.234\n1;2\n", ",", 618.0),
        ("x;y\n0;1.234\n1;2\n", ".", 1.617),
        ("x\ty\n0\t1.234\n1\t2\n", ",", 618.0),
    ] {
        assert_refused(fit("y ~ 1", text), "set decimal (--decimal)");
        let model = fit_with(options().decimal(mark), "y ~ 1", text).unwrap();
        assert_close(&[model.fit.intercept()], &[mean]);
    }
}

#[test]
fn a_late_change_of_notation_is_refused() {
    for (early, late, words) in [
        ("0.5", "1,5", "decimal mark of its column"),
        ("0,5", "1.5", "decimal mark of its column"),
        ("7", "1.500", "could be 1.5 or 1500"),
        ("$7", "€7", "currency sign"),
        ("7", "7%", "is a percentage"),
        ("0.5", "12,34.5", "is not a number"),
    ] {
        let text = rows("x;y", 80_000, |row| format!("{row};{early}")) + &format!("0;{late}\n");
        assert_refused(fit("y ~ x", &text), "line 80002, column `y`");
        assert_refused(fit("y ~ x", &text), words);
    }
}

#[test]
fn cells_may_be_aligned_by_spaces() {
    let rows =
        [" -1.5  Bay   -2", "0\tBay\t\t1 ", "1250.5 \"Côte sud\" 2512", "  3 \"Côte sud\"  17"];
    for header in ["  x  zone  y", "# x zone y", "A title\n\nx zone y"] {
        assert_clean(fit("y ~ .", format!("{header}\r\n{}\r\n\r\n", rows.join("\r\n"))));
    }
    let numbered: String = (1..).zip(rows).map(|(n, row)| format!("\"{n}\" {row}\n")).collect();
    assert_clean(fit("y ~ .", format!("\"x\" \"zone\" \"y\"\n{numbered}")));
    assert_refused(
        fit("y ~ .", "x y\n1 2\n3\n4 5\n"),
        "line 3: the header has 2 cells, this row 1",
    );
}

#[test]
fn columns_without_a_header_are_numbered() {
    let body = CLEAN.split_once('\n').unwrap().1;
    assert_clean(fit("V3 ~ .", body));
    let gap = fit("V3 ~ V1", "1,,3\n2,5,5\n3,6,7\n").unwrap();
    assert_eq!(gap.fit.rows, 3);

    let years = "city,2023,2024\nRome,1,3\nOslo,2,5\n";
    assert_close(&fit("`2024` ~ `2023`", years).unwrap().fit.coef, &[2.0]);
    assert_refused(fit("V3 ~ V2", years), "set no_header (--no-header)");
    assert_eq!(fit_with(options().no_header(), "V3 ~ V2", years).unwrap().fit.rows, 3);

    let bare = "2023,2024\n1,3\n2,5\n";
    assert_refused(fit("`2024` ~ .", bare), "if line 1 names the columns, set header_row");
    assert_close(&fit_with(options().header_row(1), "`2024` ~ .", bare).unwrap().fit.coef, &[2.0]);
}

#[test]
fn of_two_header_rows_the_user_picks_one() {
    for (text, line) in [(CLEAN.replacen('\n', "\nm,,EUR\n", 1), 1), (format!("a,b,c\n{CLEAN}"), 2)]
    {
        assert_refused(fit("y ~ .", &text), "set header_row (--header-row) to 1 or 2");
        assert_clean(fit_with(options().header_row(line), "y ~ .", &text));
    }
    let long = "\"A\" long preamble\r\n".repeat(20_000) + CLEAN;
    assert_clean(fit_with(options().header_row(20_001), "y ~ .", &long));
    assert_refused(fit_with(options().header_row(9), "y ~ .", CLEAN), "line 9: header_row");
}

#[test]
fn names_and_levels_that_look_alike_are_alike() {
    assert_clean(fit("y ~ x + zone", CLEAN.replace("x,zone,y", "X, Zone ,Y")));
    assert_clean(fit("y ~ . - zone + zone", CLEAN.replace("x,zone,y", "X,ZONE,Y")));
    for level in ["Côte\u{a0}sud", "Co\u{302}te sud", "\u{200b}Côte sud "] {
        assert_clean(fit("y ~ .", CLEAN.replacen("Côte sud", level, 1)));
    }
    let lower = CLEAN.replacen("Bay", "bay", 1);
    assert_refused(fit("y ~ .", &lower), "holds both \"Bay\" and \"bay\"");
    assert_eq!(fit("y ~ C(zone)", &lower).unwrap().names().len(), 2);
    assert_close(&fit("y ~ X", "x,X,y\n0,0,0\n5,1,2\n").unwrap().fit.coef, &[2.0]);
}

#[test]
fn true_and_false_are_one_and_zero_in_any_case() {
    let text = "on,y\nTRUE,5\nfalse,1\nTrue,5\nFALSE,1\n";
    assert_close(&fit("y ~ on", text).unwrap().fit.coef, &[4.0]);
    assert_close(&fit("on ~ y", text).unwrap().fit.coef, &[0.25]);
    let three = fit("y ~ on", format!("{text}maybe,2\n")).unwrap();
    assert_eq!(three.names(), ["on[maybe]", "on[true]"]);
}

#[test]
fn the_dot_leaves_out_empty_columns_and_row_numbers() {
    let with_notes = CLEAN.replace('\n', ",\n").replacen(",\n", ",notes\n", 1);
    assert_clean(fit("y ~ .", &with_notes));
    assert_refused(fit("y ~ . + notes", &with_notes), "`notes` is missing in 4");
    let numbered = CLEAN.lines().enumerate().map(|(row, line)| format!("{row},{line}\n"));
    assert_clean(fit("y ~ .", numbered.collect::<String>().replacen('0', "Unnamed: 0", 1)));
}

#[test]
fn dates_names_and_amounts_are_no_categories() {
    let masses = |count| rows("mass,y", 90, |row| format!("{}.5 kg,{row}", row % count));
    assert_refused(fit("y ~ .", masses(15)), "numbers with a unit");
    assert_eq!(fit("y ~ .", masses(2)).unwrap().names(), ["mass[1.5 kg]"]);
    for date in
        ["2024-01-3#", "#/1/2024", "# Jan 2024", "2024-01-31T0#:00:00Z", "0#:30", "2024年1月#日"]
    {
        let text =
            rows("day,y", 90, |row| format!("{},{row}", date.replace('#', ["1", "0"][row % 2])));
        assert_refused(fit("y ~ .", &text), "dates or times");
        assert_eq!(fit("y ~ C(day)", &text).unwrap().names().len(), 1);
    }
    let names = rows("name,y", 12, |row| format!("{},{row}", char::from(b'a' + row as u8)));
    assert_refused(fit("y ~ .", names), "leave it out with \"- name\"");
}

#[test]
fn declared_missing_values_match_however_they_are_written() {
    let text = european() + "-200;Bay;1\n1;Bay;-200,0\n1;-200,00;1\nn.d.;Bay;1\n";
    let declared = Ok(options().missing("-200").missing("n.d."));
    let model = fit_with(declared, "y ~ .", &text).unwrap();
    assert_close(&model.fit.coef, &[2.0, 10.0]);
    assert_eq!(model.source.as_ref().unwrap().rows_dropped, 4);

    let saved = Model::from_json(&model.to_json()).unwrap();
    let predictions =
        saved.predict(table("x,zone\n-200,Bay\n1,Bay\n"), Threads::default()).unwrap();
    assert!(predictions[0].is_nan());
    assert_close(&predictions[1..], &[3.0]);
}

#[test]
fn a_row_of_totals_is_refused() {
    assert_refused(
        fit("y ~ x", format!("{CLEAN}1252,Total,2528\n,,\n")),
        "line 6: this row is labelled as a total",
    );
    assert_eq!(fit("y ~ x", "x,kind,y\n0,Total,1\n1,Total,3\n").unwrap().fit.rows, 2);
}

#[test]
fn options_are_honoured_or_refused() {
    assert_clean(fit_with(options().separator(":"), "y ~ .", &CLEAN.replace(',', ":")));
    for (options, words) in [
        (options().separator(";"), "set separator (--separator)"),
        (options().separator("ab"), "one punctuation mark"),
        (options().decimal(";"), "decimal (--decimal) is \";\""),
        (options().header_row(0), "counted from 1"),
        (options().no_header().and_then(|none| none.header_row(1)), "contradict"),
        (Ok(options().sheet("1")), "sheet (--sheet) does not apply to text"),
    ] {
        assert_refused(fit_with(options, "y ~ .", CLEAN), words);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let endless = |start: &'static str, byte| {
        Table::from_reader("t.csv", std::io::Read::chain(start.as_bytes(), std::io::repeat(byte)))
            .and_then(|table| Regression::new("y ~ x")?.fit(table, &Settings::default()))
    };
    assert_refused(endless("", b'x'), "limit of 64 MiB");
    assert_refused(endless("x,y\n1,2\n\"", b'\n'), "is a quote left open?");
    assert_refused(open("x,".repeat(1_000_001) + "\n"), "at most 1000000 columns");
}

/// Random numbers in a random dialect come back exactly: each is the one row of its level.
#[test]
fn any_dialect_gives_the_numbers_that_were_written() {
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let (separator, mark) = (pick(&[",", ";", "\t", "|", "   "]), pick(&[".", ","]));
        let thousands = pick(&["", "'", "\u{a0}", if mark == "." { "," } else { "." }]);
        let (minus, line_end) = (pick(&["-", "−"]), pick(&["\n", "\r\n", "\r"]));
        let (title, quote) = (pick(&["", "\u{feff}", "Report\n\n"]), pick(&["", "\""]));
        let quote = if separator == "," { "\"" } else { quote };
        let cents: Vec<_> = (0..6).map(|_| random.i64(-99_999_999..99_999_999)).collect();
        let text = rows(&format!("{title}k{separator}y"), cents.len(), |row| {
            let (sign, size) = (if cents[row] < 0 { minus } else { "" }, cents[row].abs());
            let whole = match size / 100_000 {
                0 => (size / 100).to_string(),
                high => format!("{high}{thousands}{:03}", size / 100 % 1000),
            };
            format!("{row}{separator}{quote}{sign}{whole}{mark}{:02}{quote}", size % 100)
        });
        let model = fit("y ~ C(k) + 0", text.replace('\n', line_end));
        let coef = model.unwrap_or_else(|error| panic!("{error}\n{text}")).fit.coef;
        assert_eq!(
            Vec::from_iter(coef.iter().map(|y| (y * 100.0).round() as i64)),
            cents,
            "{text}"
        );
    }
}
