//! `.npy` and JSON inputs, and results that read back.

use mathblocks::Value;
use serde_json::{Value as Json, json};

use crate::{Desk, identity};

/// A file in version 1.0 of the format.
fn npy(dtype: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

#[test]
fn npy_is_read_in_either_order_and_any_numeric_type() {
    let desk = Desk::with(&[("p.mb", &identity("matrix"))]);
    let by_row = [1_u8, 2, 3, 4, 5, 6];
    let by_column = [1_u8, 4, 2, 5, 3, 6];
    let halves = [0x3c00_u16, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600];
    for (dtype, fortran_order, data) in [
        ("<f8", "False", by_row.map(|x| f64::from(x).to_le_bytes()).concat()),
        (">f4", "True", by_column.map(|x| f32::from(x).to_be_bytes()).concat()),
        ("<f2", "False", halves.map(u16::to_le_bytes).concat()),
        ("<i8", "True", by_column.map(|x| i64::from(x).to_le_bytes()).concat()),
        (">i2", "False", by_row.map(|x| i16::from(x).to_be_bytes()).concat()),
        ("|u1", "False", by_row.to_vec()),
        ("=f8", "False", by_row.map(|x| f64::from(x).to_ne_bytes()).concat()),
        ("f8", "False", by_row.map(|x| f64::from(x).to_ne_bytes()).concat()),
        ("<d", "False", by_row.map(|x| f64::from(x).to_le_bytes()).concat()),
        ("int32", "False", by_row.map(|x| i32::from(x).to_ne_bytes()).concat()),
    ] {
        desk.write("d.npy", npy(dtype, fortran_order, "(2, 3)", &data));
        assert_eq!(desk.y("run p.mb -i x=d.npy"), json!([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]), "{dtype}");
    }
    desk.write("d.npy", npy("<i2", "False", "(1L, 2L)", &[-3_i16, 7].map(i16::to_le_bytes).concat()));
    assert_eq!(desk.y("run p.mb -i x=d.npy"), json!([[-3.0, 7.0]]));
}

#[test]
fn a_bad_npy_is_refused_with_its_cause() {
    let desk = Desk::with(&[("p.mb", &identity("vector"))]);
    let with_gap = npy("<f8", "False", "(2,)", &[1.0, f64::NAN].map(f64::to_le_bytes).concat());
    for (bytes, cause) in [
        (npy("<f8", "False", "(2,)", &[0; 12]), "the file ends before"),
        (npy("<f8", "False", "(1000000000000,)", &[]), "the file ends before"),
        (npy("<i8", "False", "(1,)", &((1_i64 << 53) + 1).to_le_bytes()), "no 64-bit float equals"),
        (npy("<U1", "False", "(1,)", &[0; 4]), "its dtype is '<U1'"),
        (npy("|u1", "False", "(1, 1, 1)", &[0]), "its shape is [1, 1, 1]"),
        (b"1,2\n".to_vec(), "not a .npy file"),
        (with_gap, "row 1 (counted from 0): NaN"),
    ] {
        desk.write("d.npy", bytes);
        desk.refuses("run p.mb -i x=d.npy", &format!("d.npy: {cause}"));
    }
    assert_eq!(desk.y("run p.mb -i x=d.npy --missing drop"), json!([1.0]));
}

#[test]
fn every_format_gives_back_every_bit_of_every_kind() {
    let mut stored: Json = serde_json::from_str(include_str!("../fixtures/values.json")).unwrap();
    // A list of edges holds a graph only if its last vertex has an edge.
    stored["graph"]["vertices"] = json!(3);
    for value in stored.as_object().unwrap().values().filter(|value| value["invalid"].is_null()) {
        let ty = serde_json::from_str::<Value>(&value.to_string()).unwrap().ty();
        let desk = Desk::with(&[("p.mb", &identity(&ty.to_string())), ("x.json", &value.to_string())]);
        let expected = desk.run("run p.mb -i x=x.json -o y.csv -o y.tsv -o y.npy -o y.json -o y=lone.json");
        assert_eq!(expected.0, 0, "{expected:?}");
        for file in ["y.csv", "y.tsv", "y.npy", "y.json", "y.json:y", "lone.json"] {
            assert_eq!(desk.run(&format!("run p.mb -i x={file}")), expected, "{file}");
        }
    }
}

#[test]
fn files_of_the_first_release_keep_their_values() {
    let stored: Json = serde_json::from_str(include_str!("../fixtures/values.json")).unwrap();
    for (kind, file, bytes) in [
        ("vector", "x.csv", &include_bytes!("../fixtures/vector.csv")[..]),
        ("vector", "x.npy", include_bytes!("../fixtures/vector.npy")),
        ("complex-matrix", "x.csv", include_bytes!("../fixtures/complex-matrix.csv")),
        ("complex-matrix", "x.npy", include_bytes!("../fixtures/complex-matrix.npy")),
    ] {
        let desk = Desk::with(&[("p.mb", &identity(kind))]);
        desk.write(file, bytes);
        // As text, which tells the two zeros apart.
        assert_eq!(desk.y(&format!("run p.mb -i x={file}")).to_string(), stored[kind]["value"].to_string());
    }
}
