//! Users' files: CSV, `.npy`, JSON and Parquet, as inputs and as the samples of a batch.

use fastrand::Rng;
use mathblocks::table::{DateOrder, Header, Inputs, Mark, Missing, ReadOptions, Samples};
use mathblocks::{Program, Type};

use super::{assert_is_refusal, assert_well_formed, fuzz_with, mutated_bytes, pick};

const CSV: &[&str] = &[
    "date,a,b\n2024-01-02,1.5,2\n2024-01-03,,3e2\n2024-01-04,-4,NaN\n",
    "\u{feff}Tag;a;b\r\n31.01.2024;1.234,5;2\r\n01.02.2024;\"7,25\";3\r\n",
    "date,ticker,a\n2024-01-02T09:30:00Z,X,1\n2024-01-02T09:30:00Z,\"Y, \"\"Z\"\"\",2\n2024-01-03T09:30:00+01:00,X,3\n",
    "# A remark\n\nname\ta\tb\nleft\t1\ttrue\nright\t2.5\tfalse\n",
    "  1  2  3\n  4  5  6\n  7  8  9\n",
    "a\n1\n2\n3",
    "Date,a,b\n01/13/2024 4:00 PM,\"1,000.5\",5%\n01/12/2024 4:00 PM,$2,(3)\n",
    "Price,a,a\nTicker,X,Y\nDate,,\n20240102,1,2\n20240103,3,4\n",
    "a,b\n1+2j,3\n-1j,4e-2+0j\n",
];
const JSON: &[&str] =
    &["[1, 2.5, 3]", "[[1, null], [3, 4]]", r#"{"kind": "vector", "value": [1, 2]}"#, "[true, false]"];
const PARQUET: &[&[u8]] = &[
    include_bytes!("../../../../host/tests/fixtures/parquet/levels-pandas.parquet"),
    include_bytes!("../../../../host/tests/fixtures/parquet/long-int96.parquet"),
    include_bytes!("../../../../host/tests/fixtures/parquet/long-polars.parquet"),
    include_bytes!("../../../../host/tests/fixtures/parquet/long-pyarrow.parquet"),
    include_bytes!("../../../../host/tests/fixtures/parquet/wide-tokyo.parquet"),
];

/// A file's bytes, which print as text.
struct File(Vec<u8>);

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "b\"{}\"", self.0.escape_ascii())
    }
}

fn options(rng: &mut Rng) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.threads = Some(1);
    options.memory_limit = 1 << 24;
    options.missing = pick(rng, &[None, Some(Missing::Drop), Some(Missing::Mask)]);
    options.decimal = pick(rng, &[None, None, None, Some(Mark::Comma)]);
    options.dates = pick(rng, &[None, None, Some(DateOrder::DayFirst)]);
    options.header = pick(rng, &[None, None, None, None, Some(Header::None), Some(Header::Line(2))]);
    options
}

/// Reads each mutation as inputs of three kinds, and as samples. `column` is the name of one in the files.
fn fuzz_files(
    quick: u64,
    extension: &str,
    column: &str,
    sample: impl Fn(&mut Rng) -> Vec<u8>,
    mutate: impl Fn(&mut Rng, &[u8]) -> Vec<u8>,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data").with_extension(extension);
    let programs = [
        "frame",
        "frame",
        "series",
        "vector",
        "matrix",
        "boolean-vector",
        "complex-matrix",
        "point-set",
        "graph",
    ]
    .map(|kind| Program::from_text(&format!("input x: {kind}; output x")).unwrap());
    let read = |File(bytes): &File| {
        std::fs::write(&path, bytes).unwrap();
        let rng = &mut Rng::with_seed(bytes.iter().copied().map(u64::from).sum());
        let mut is_accepted = false;
        for program in [&programs[0], &pick(rng, &programs), &pick(rng, &programs)] {
            let source =
                if rng.bool() { path.display().to_string() } else { format!("{}:{column}", path.display()) };
            let inputs =
                Inputs::for_program(program, &[("x", &source)], &options(rng)).inspect_err(assert_is_refusal);
            inputs.iter().flat_map(Inputs::values).for_each(|(_, value)| assert_well_formed(&value));
            is_accepted |= inputs.is_ok();
        }
        let all_rows = |mut samples: Samples| {
            std::iter::from_fn(|| samples.read().transpose()).try_for_each(|chunk| chunk.map(drop))
        };
        let samples = Samples::open(&path, &[(column, Type::scalar())], &[], &options(rng));
        samples.and_then(all_rows).inspect_err(assert_is_refusal).is_ok() || is_accepted
    };
    fuzz_with(quick, |rng| File(sample(rng)), |rng, File(bytes)| File(mutate(rng, bytes)), read);
}

#[test]
fn mutated_csv_files_are_read_or_refused() {
    fuzz_files(60, "csv", "a", |rng| pick(rng, CSV).into(), mutated_bytes);
}

#[test]
fn mutated_json_files_are_read_or_refused() {
    fuzz_files(20, "json", "a", |rng| pick(rng, JSON).into(), mutated_bytes);
}

#[test]
fn mutated_npy_files_are_read_or_refused() {
    let sample = |rng: &mut Rng| {
        let (element, bytes) = pick(
            rng,
            &[
                ("'<f8'", 8),
                ("'>f4'", 4),
                ("'<f2'", 2),
                ("'|b1'", 1),
                ("'<i8'", 8),
                ("'<c16'", 16),
                ("[('a', '<f8'), ('b', '<u2')]", 10),
            ],
        );
        let [order, shape] = [["False", "True"], ["(6,)", "(3, 2)"]].map(|choices| pick(rng, &choices));
        let header = format!("{{'descr': {element}, 'fortran_order': {order}, 'shape': {shape}, }}");
        [header.into_bytes(), vec![b'\n'], Vec::from_iter((0..6 * bytes).map(|_| rng.u8(..2)))].concat()
    };
    // The header is mutated before its length is written, and now and then the whole file after that.
    let mutate = |rng: &mut Rng, file: &[u8]| {
        let (header, data) = file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap() + 1);
        let is_whole = rng.u8(..3) == 0;
        let header = if is_whole { header.into() } else { mutated_bytes(rng, header) };
        let file = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], &header, data].concat();
        if is_whole { mutated_bytes(rng, &file) } else { file }
    };
    fuzz_files(40, "npy", "a", sample, mutate);
}

/// The file keeps its length, since its footer holds offsets.
#[test]
fn mutated_parquet_files_are_read_or_refused() {
    let mutate = |rng: &mut Rng, file: &[u8]| {
        let mut bytes = file.to_vec();
        for _ in 0..rng.usize(1..4) {
            let position = rng.usize(..bytes.len());
            let old = bytes[position];
            let any = rng.u8(..);
            bytes[position] = pick(rng, &[0, 0x7f, 0xff, old ^ 1, old.wrapping_add(2), any]);
        }
        bytes
    };
    fuzz_files(30, "parquet", "close", |rng| pick(rng, PARQUET).into(), mutate);
}
