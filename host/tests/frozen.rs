//! What later releases must keep: each operation's bits, and the stored formats. Add fixtures, but change none.

use std::collections::BTreeMap;

use mathblocks::study::{Source, State, Study};
use mathblocks::verify::{Runner, faults};
use mathblocks::{
    Aggregate, BatchInput, BatchOptions, CpuWorker, Kind, Operation, Program, Reason, Unit, Value, Worker,
};

/// The digests that the first release gave.
fn recorded(name: &str) -> &'static str {
    let line = include_str!("fixtures/digests.txt")
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    line.unwrap_or("none")
}

#[test]
fn every_operation_keeps_its_bits() {
    let worker = CpuWorker::new().unwrap();
    let run: Runner = &|program, inputs| worker.run(program, inputs);
    let report = |operation: Operation| {
        faults(run, operation).unwrap().into_iter().map(move |fault| format!("{}: {fault}", operation.id()))
    };
    let failures: Vec<_> = Operation::all().flat_map(report).collect();
    let advice = "`cargo run -p mathblocks-tests --bin freeze` records a new operation; a changed one needs a new version";
    assert!(failures.is_empty(), "{}\n{advice}", failures.join("\n"));
}

#[test]
fn stored_values_keep_their_digests() {
    let files = [include_str!("fixtures/values.json"), include_str!("fixtures/values-with-holes.json")];
    let read = |text| serde_json::from_str::<BTreeMap<String, Value>>(text).unwrap();
    let values = BTreeMap::from_iter(files.into_iter().flat_map(read));
    assert!(Kind::ALL.iter().all(|&kind| values[kind.name()].kind() == kind));
    let changed = values.iter().filter(|(name, value)| value.digest().to_string() != recorded(name));
    let changed: String = changed.map(|(name, value)| format!("\n{name} {}", value.digest())).collect();
    assert!(changed.is_empty(), "these have other digests now:{changed}");
}

/// The fixture sums up 0, 1, 4 and 9.
#[test]
fn a_stored_aggregate_keeps_its_statistics() {
    let total = Aggregate::from_json(include_str!("fixtures/aggregate.json")).unwrap();
    let found = [total.mean(), total.variance(), total.minimum(), total.maximum()];
    assert_eq!(found, [3.5, 12.25, 0.0, 9.0].map(Some));
}

/// The fixture has the samples 0 to 3 of this program, which are invalid, 1, 4 and 9.
#[test]
fn a_stored_aggregate_of_version_2_still_merges_with_its_program() {
    let program = Program::from_text("input i, power: scalar; output y = i ^ power * (i / i)").unwrap();
    let summarise = |samples| {
        let inputs = [("i", BatchInput::Index), ("power", BatchInput::Shared(Value::scalar(2.0).unwrap()))];
        let options = BatchOptions::new().samples(samples).histogram("y", &[4.0]);
        CpuWorker::new()
            .unwrap()
            .run_batch_with(&program, &inputs, &options)
            .unwrap()
            .aggregate("y")
            .unwrap()
            .clone()
    };
    let mut total = Aggregate::from_json(include_str!("fixtures/aggregate-2.json")).unwrap();
    assert!(total.merge(&summarise(3..5)).is_err());
    total.merge(&summarise(4..5)).unwrap();
    assert_eq!((total.mean(), total.valid_only().mean()), (None, Some(7.5)));
    assert_eq!(
        total.first_invalid().map(|first| (first.index, first.reason)),
        Some((0, Some(Reason::NotFinite)))
    );
}

/// The fixture has two rows of a column for one seed.
#[test]
fn a_stored_aggregate_of_version_2_still_knows_its_seed_and_its_piece() {
    let program =
        Program::from_text("input x, seed: scalar; output y = x + floor(random.uniform(seed, 0, x))")
            .unwrap();
    let summarise = |seed, column| {
        let inputs =
            [("x", BatchInput::Scalars(column)), ("seed", BatchInput::Shared(Value::scalar(seed).unwrap()))];
        let options = BatchOptions::new().aggregate("y");
        CpuWorker::new()
            .unwrap()
            .run_batch_with(&program, &inputs, &options)
            .unwrap()
            .aggregate("y")
            .unwrap()
            .clone()
    };
    let mut total = Aggregate::from_json(include_str!("fixtures/aggregate-2-piece.json")).unwrap();
    assert!(total.merge(&summarise(7.0, &[1.0, 2.0])).is_err());
    total.merge(&summarise(8.0, &[1.0, 2.0])).unwrap();
    total.merge(&summarise(7.0, &[4.0])).unwrap();
    assert_eq!(total.mean(), Some(2.0));
}

#[test]
fn stored_programs_keep_their_fingerprint_and_results() {
    let unit = Unit::from_exponents([(1, 1), (0, 1), (-1, 2), (0, 1)]).unwrap();
    let inputs = [
        ("price", Value::vector(vec![100.0, 101.5, 99.25, 103.0]).unwrap()),
        ("weights", Value::vector(vec![0.2, 0.3, 0.5]).unwrap().with_unit(unit).unwrap()),
    ];
    let json = Program::from_json(include_str!("fixtures/program.json")).unwrap();
    for program in [json, Program::from_text(include_str!("fixtures/program.mb")).unwrap()] {
        let outputs = CpuWorker::new().unwrap().run(&program, &inputs).unwrap();
        let found = [program.fingerprint(), outputs.digest()].map(|digest| digest.to_string());
        assert_eq!(found, ["program", "outputs"].map(recorded));
    }
}

#[test]
fn a_stored_program_with_a_loop_and_a_gate_keeps_its_fingerprint_and_its_bits() {
    let stored = Program::from_json(include_str!("fixtures/program-2.json")).unwrap();
    for program in [stored, Program::from_text(include_str!("fixtures/program-2.mb")).unwrap()] {
        assert_eq!(program.fingerprint().to_string(), recorded("program-2"));
        let outputs = CpuWorker::new().unwrap().run(&program, &[("n", Value::scalar(4.0).unwrap())]).unwrap();
        assert_eq!(outputs["path"], Value::vector(vec![0.0, 0.0, 4.0, 12.0]).unwrap());
        assert_eq!(outputs.digest().to_string(), recorded("outputs-2"));
    }
}

#[test]
fn a_stored_program_with_parameters_and_a_derivative_keeps_its_fingerprint_and_its_bits() {
    let stored = Program::from_json(include_str!("fixtures/program-3.json")).unwrap();
    for program in [stored, Program::from_text(include_str!("fixtures/program-3.mb")).unwrap()] {
        assert_eq!(program.fingerprint().to_string(), recorded("program-3"));
        let x = Value::vector(vec![2.0, 8.0]).unwrap();
        let outputs = CpuWorker::new().unwrap().run(&program, &[("x", x)]).unwrap();
        assert_eq!(outputs["slope"], Value::vector(vec![1.0, 2.0]).unwrap());
        assert_eq!(outputs.digest().to_string(), recorded("outputs-3"));
    }
}

/// The gate is invalid for the sample 7, and `pair` for the sample 0.
#[test]
fn a_stored_checkpoint_keeps_its_groups_its_quantiles_and_its_invalid_samples() {
    let text =
        "input i: scalar; require log(7 - i) > -1; output y = i * i, odd = fmod(i, 2), pair = [i, 60 / i]";
    let program = Program::from_text(text).unwrap();
    let study = Study::new(&program, Source::Indices("i", 0..8)).skip_invalid(true);
    let stored = State::from_json(include_str!("fixtures/study-with-quantiles.json")).unwrap();
    let resumed = study.finish(&[Worker::open("cpu").unwrap()], stored.clone()).unwrap();
    for report in [stored, resumed].map(|state| state.report(true)) {
        let y = report.summary("y").unwrap();
        assert_eq!((report.gates[0].invalid, y.mean.scalar()), (1, Some(13.0)));
        assert_eq!([0, 1].map(|odd| y.by[&odd].mean.scalar()), [Some(14.0), Some(35.0 / 3.0)]);
        assert_eq!(y.quantiles[0].value, Some(9.0));
        assert_eq!(y.quantiles[0].tails.unwrap().map(|tail| tail.mean), [Some(5.0 / 3.0), Some(77.0 / 3.0)]);
        let pair = report.summary("pair").unwrap();
        assert_eq!(serde_json::to_string(&pair.mean).unwrap(), "[3.5,24.5]");
        assert_eq!(pair.first_invalid.as_ref().map(|&(index, _)| index), Some(0));
        assert_eq!(report.digest.unwrap().to_string(), recorded("study-with-quantiles"));
    }
}

/// The command wrote these files, in both layouts.
#[test]
#[cfg(feature = "parquet")]
fn stored_tables_keep_their_cells_and_their_labels() {
    use mathblocks::table::{CsvWriter, Layout, ReadOptions, Separator, Table};

    for source in ["wide.csv", "wide.parquet", "long.csv:x", "long.parquet:x"] {
        let path = format!("{}/tests/fixtures/written-{source}", env!("CARGO_MANIFEST_DIR"));
        let table = Table::read(&path, Some(Kind::Frame), &ReadOptions::default()).unwrap();
        assert_eq!(table.value(), &Value::frame(2, 2, vec![0.1, f64::NAN, -0.0, 1e300]).unwrap(), "{source}");
        let mut text = Vec::new();
        CsvWriter::new(&mut text, Separator::Comma).tables(&[("x", table)], Some(Layout::Wide)).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), include_str!("fixtures/written-wide.csv"), "{source}");
    }
}
