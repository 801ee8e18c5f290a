//! Parquet files as pandas, polars and pyarrow save them, and as we do.

use mathblocks::Kind;
use mathblocks::table::{ReadOptions, Table};
use serde_json::json;

use crate::tables::WIDE;
use crate::{Desk, identity};

/// `scripts/generate_parquet_fixtures.py` writes these.
fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/parquet/{name}.parquet", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn desk_with(name: &str) -> Desk {
    let desk = Desk::with(&[("p.mb", &identity("frame"))]);
    desk.write("d.parquet", fixture(name));
    desk
}

#[test]
fn every_writer_s_file_gives_the_same_panel() {
    let names = [
        "wide-pandas",
        "wide-tokyo",
        "levels-pandas",
        "long-pandas",
        "long-polars",
        "long-pyarrow",
        "long-int96",
    ];
    for name in names {
        let column = if name.starts_with("wide") { "" } else { ":close" };
        let written = desk_with(name).csv(&format!("run p.mb -i x=d.parquet{column}"));
        assert_eq!(written.replace("day,", "date,"), WIDE, "{name}");
    }
}

#[test]
fn decimals_are_rounded_once_and_integers_never() {
    let desk = desk_with("long-pyarrow");
    assert_eq!(desk.y("run p.mb -i x=d.parquet:tenth"), json!([[0.15, null], [0.25, 2.0], [-0.325, 3.0]]));
    assert_eq!(desk.y("run p.mb -i x=d.parquet:volume"), json!([[1.0, null], [2.0, null], [4.0, 4e9]]));
    desk.refuses("run p.mb -i x=d.parquet:huge", "row 4, column \"huge\": no 64-bit float equals");
    desk.refuses("run p.mb -i x=d.parquet", "choose one of the columns");
}

#[test]
fn a_vector_reads_parquet_and_takes_no_hole() {
    let desk = desk_with("wide-pandas");
    desk.write("p.mb", identity("vector"));
    assert_eq!(desk.y("run p.mb -i x=d.parquet:000002"), json!([1.5, 2.5, -3.25]));
    assert_eq!(desk.y("run p.mb -i x=d.parquet:NA --missing drop"), json!([20.0, 30.0]));
    desk.refuses("run p.mb -i x=d.parquet:NA", "row \"2024-01-30\"");
}

#[test]
fn what_is_written_reads_back() {
    let times = "time,A\n2024-01-31 14:30:00Z,0.1\n2024-01-31 14:30:00.000000001Z,-0.0\n";
    for text in [WIDE, times, "date,A\n2020,1.0\n2021,\n"] {
        let desk = Desk::with(&[("p.mb", &identity("frame")), ("d.csv", text)]);
        for layout in ["wide", "long"] {
            assert_eq!(desk.run(&format!("run p.mb -i x=d.csv -o y.parquet --layout {layout}")).0, 0);
            assert_eq!(desk.csv("run p.mb -i x=y.parquet"), text);
        }
    }
}

#[test]
fn a_file_that_claims_too_much_is_refused_by_its_footer() {
    let rows = String::from_iter((0..200_000).map(|_| "0\n"));
    let desk = Desk::with(&[("p.mb", &identity("series")), ("d.csv", &format!("x\n{rows}"))]);
    assert_eq!(desk.run("run p.mb -i x=d.csv -o y.parquet").0, 0);
    desk.refuses("run p.mb -i x=y.parquet --memory-limit 1", "the footer claims 200000 rows");
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_panic() {
    let desk = desk_with("long-int96");
    let whole = fixture("long-int96");
    for len in [0, 3, 11, whole.len() / 2, whole.len() - 1] {
        desk.write("d.parquet", &whole[..len]);
        desk.refuses("run p.mb -i x=d.parquet", if len < 4 { "not a Parquet file" } else { "truncated" });
    }
    let mut options = ReadOptions::default();
    options.threads = Some(1);
    let source = desk.path("d.parquet").display().to_string();
    let mut messages = String::new();
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= [0xff, 0x01, 0x40][at % 3];
        desk.write("d.parquet", bytes);
        messages
            .extend(Table::read(&source, Some(Kind::Frame), &options).err().map(|error| error.to_string()));
    }
    assert!(messages.contains("the footer: the Parquet file is damaged"));
    assert!(messages.contains("row group 1, column \"close\": the Parquet file is damaged"));
}
