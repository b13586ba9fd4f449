//! Compressed text, Parquet, Arrow, and tables of several files.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, DictionaryArray, Float64Array, Int16Array, ListArray,
    RecordBatch, RecordBatchIterator, StringArray,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use perpend_table::{Input, ReadOptions};

use super::*;

/// Enough for several blocks, pages and row groups.
const ROWS: usize = 30_000;

/// y = 1 + 2x + 10 at level b. Every 100th x is missing.
fn row(row: usize) -> (Option<f64>, &'static str, f64) {
    let (x, b) = (row as f64 / 4.0, row % 3 == 1);
    ((row % 100 != 7).then_some(x), if b { "b" } else { "a" }, 1.0 + 2.0 * x + 10.0 * f64::from(b))
}

fn text() -> String {
    rows("x,f,y", ROWS, |index| {
        let (x, f, y) = row(index);
        format!("{},{f},{y}", x.map_or(String::new(), |x| x.to_string()))
    })
}

fn batch(count: usize) -> RecordBatch {
    let rows = || (0..count).map(row);
    let columns: [(_, ArrayRef); 3] = [
        ("y", Arc::new(Float64Array::from_iter_values(rows().map(|row| row.2)))),
        ("x", Arc::new(Float64Array::from_iter(rows().map(|row| row.0)))),
        ("f", Arc::new(StringArray::from_iter_values(rows().map(|row| row.1)))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn parquet(batch: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(compression);
    let properties = properties.set_max_row_group_row_count(Some(7_000)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn packed() -> [Vec<u8>; 5] {
    let (text, batch) = (text(), batch(ROWS));
    [
        [gzip(&text[..1000]), gzip(&text[1000..])].concat(),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        parquet(&batch, Compression::SNAPPY),
        parquet(&batch, Compression::ZSTD(Default::default())),
        gzip(parquet(&batch, Compression::UNCOMPRESSED)),
    ]
}

fn in_memory(batch: RecordBatch) -> Result<Table> {
    Table::new([Input::batches("data", batch.schema(), vec![batch])], &ReadOptions::default())
}

fn fit_table(formula: &str, table: Result<Table>) -> Result<Model> {
    let settings = Settings { threads: Threads::new(3)?, ..Settings::default() };
    Regression::new(formula)?.fit(table?, &settings)
}

#[track_caller]
fn assert_planted(table: Result<Table>, copies: usize) -> Model {
    let model = fit_table("y ~ .", table).unwrap();
    assert_eq!(model.names(), ["x", "f[b]"]);
    assert_close(&model.fit.coef, &[2.0, 10.0]);
    let dropped = model.source.as_ref().unwrap().rows_dropped;
    assert_eq!((model.fit.rows, dropped), (copies * ROWS * 99 / 100, copies * ROWS / 100));
    model
}

#[test]
fn every_format_gives_the_same_fit_and_predictions_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("misnamed.txt");
    for bytes in packed() {
        fs::write(&path, &bytes).unwrap();
        assert_planted(open(&bytes), 1);
        let model = assert_planted(Table::open(&path), 1);
        let predictions = model.predict(Table::open(&path).unwrap(), Threads::new(5).unwrap());
        let found: Vec<_> = predictions.unwrap().iter().map(|y| y.max(-1.0)).collect();
        let expected = (0..ROWS).map(row).map(|(x, _, y)| x.map_or(-1.0, |_| y));
        assert_close(&found, &Vec::from_iter(expected));
    }
    assert_planted(in_memory(batch(ROWS)), 1);
    assert_close(&fit("PAR2 ~ .", "PAR1,PAR2\n0,0\n1,2\n").unwrap().fit.coef, &[2.0]);
}

#[test]
fn a_file_cut_short_is_never_fitted() {
    for bytes in packed() {
        for kept in [7, bytes.len() / 2, bytes.len() - 1] {
            assert_refused(fit("y ~ .", &bytes[..kept]), "t.csv: the file is damaged or cut short");
        }
    }
    assert_refused(open(gzip(gzip("x,y\n"))), "compressed twice");
}

/// Parquet has no checksum by default, so a changed byte may change a value, but not the row count.
#[test]
fn a_changed_byte_is_refused_or_loses_no_rows() {
    let small = &text()[..=text()[..2000].rfind('\n').unwrap()];
    let samples = [
        (gzip(small), small.lines().count() - 1),
        (parquet(&batch(200), Compression::SNAPPY), 200),
    ];
    let (mut random, mut refused) = (fastrand::Rng::with_seed(8), 0);
    for (bytes, rows) in samples.iter().cycle().take(2_000) {
        let mut bytes = bytes.clone();
        let at = random.usize(..bytes.len());
        bytes[at] ^= random.u8(1..);
        match fit("y ~ x + f", bytes) {
            Ok(model) => assert_eq!(model.fit.rows + model.source.unwrap().rows_dropped, *rows),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 1_000, "{refused}");
}

fn write(folder: &Path, files: &[(&str, &[u8])]) {
    for (name, bytes) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn files_of_any_format_and_column_order_make_one_table() {
    let folder = tempfile::tempdir().unwrap();
    let european = text().replace(',', ";").replace('.', ",").replacen("x;f;y", "X;F;Y", 1);
    write(
        folder.path(),
        &[
            ("part-2.csv", text().as_bytes()),
            ("part-10.parquet", &parquet(&batch(ROWS), Compression::SNAPPY)),
            ("part-11/deep.csv.gz", &gzip(european)),
            ("part-12.csv", b"y,f,x\n"),
            ("_SUCCESS", b""),
            (".part-2.csv.crc", b"\0"),
        ],
    );
    assert_planted(Table::open(folder.path()), 3);

    for (last, words) in [
        ("y,f,x\n1,a,oops\n", "z.csv, line 2, column `x`"),
        ("y,x\n1,2\n", "z.csv: the column `f` is not here, but is in"),
        ("y,f,x,w\n1,a,2,3\n", "z.csv: the column `w` is here, but not in"),
    ] {
        write(folder.path(), &[("z.csv", last.as_bytes())]);
        assert_refused(fit_table("y ~ .", Table::open(folder.path())), words);
    }
    assert_refused(Table::open(tempfile::tempdir().unwrap().path()), "holds no files");
}

#[test]
fn files_and_frames_can_be_read_again_and_pipes_cannot() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text()).unwrap();
    let first = Table::open(&file).unwrap();
    assert_planted(first.reopen(), 1);
    assert_planted(in_memory(batch(ROWS)).unwrap().reopen(), 1);
    fs::write(&file, "x,f,y\n").unwrap();
    assert_refused(first.reopen(), "changed while it was being read");

    let stream = RecordBatchIterator::new([Ok(batch(0)), Ok(batch(ROWS))], batch(0).schema());
    let stream = Table::new([Input::stream("data", stream)], &ReadOptions::default()).unwrap();
    assert_refused(stream.reopen(), "can be read only once");
    assert_planted(Ok(stream), 1);
    assert_refused(table(text()).reopen(), "can be read only once");
}

#[test]
fn a_column_is_empty_only_if_it_stays_so() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let empty = text().replace('\n', ",\n").replacen(",\n", ",late\n", 1);
    fs::write(&file, &empty).unwrap();
    assert_planted(Table::open(&file), 1);
    fs::write(&file, empty + "0,a,1,0\n1,a,3,0\n0,a,8,1\n").unwrap();
    assert_close(&fit_table("y ~ . - f", Table::open(&file)).unwrap().fit.coef, &[2.0, 7.0]);
}

#[test]
fn types_mean_what_their_text_would() {
    let list = (0..4).map(|_| Some([Some(1)]));
    let columns: [(_, ArrayRef); 7] = [
        (
            "y",
            Arc::new(
                Decimal128Array::from(vec![150, 350, 150, 750])
                    .with_precision_and_scale(9, 2)
                    .unwrap(),
            ),
        ),
        ("count", Arc::new(Int16Array::from(vec![0, 1, 0, 3]))),
        ("written", Arc::new(StringArray::from(vec!["0", " 1.0", "?", "3"]))),
        ("zip", Arc::new(DictionaryArray::<Int32Type>::from_iter(["02134", "9", "02134", "9"]))),
        ("day", Arc::new(Date32Array::from(vec![0, 1, 0, 1]))),
        ("tags", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(list))),
        ("far", Arc::new(Float64Array::from(vec![0.0, f64::NAN, f64::INFINITY, 1.0]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let bytes = parquet(&batch, Compression::UNCOMPRESSED);
    let readers: [&dyn Fn() -> Result<Table>; 2] = [&|| in_memory(batch.clone()), &|| open(&bytes)];
    for read in readers {
        let fit = |formula| fit_table(formula, read());
        assert_close(&fit("y ~ count").unwrap().fit.coef, &[2.0]);
        assert_close(&fit("y ~ written").unwrap().fit.coef, &[2.0]);
        assert_eq!(fit("y ~ zip + 0").unwrap().names(), ["zip[9]", "zip[02134]"]);
        assert_eq!(fit("y ~ C(day)").unwrap().names(), ["day[1970-01-02]"]);
        assert_refused(fit("y ~ day"), "dates or times");
        assert_refused(fit("y ~ ."), "leave it out with \"- tags\"");
        assert_refused(fit("y ~ far"), "row 3, column `far`: \"inf\" is not a finite number");
    }
    let options = ReadOptions::default().header_row(2).unwrap();
    let refused = Table::new([Input::bytes("t", Cursor::new(bytes.clone()))], &options);
    assert_refused(refused, "does not apply to Parquet");
}
