//! What later releases must keep: each operation's bits, and the stored formats. Add fixtures, but change none.

use std::collections::BTreeMap;

use mathblocks::verify::{Runner, faults};
use mathblocks::{Aggregate, CpuWorker, Kind, Operation, Program, Unit, Value};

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
    let values: BTreeMap<String, Value> = serde_json::from_str(include_str!("fixtures/values.json")).unwrap();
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
