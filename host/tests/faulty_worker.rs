//! The checks, against stand-ins for a faulty worker.

use mathblocks::verify::{Runner, faults, first_difference};
use mathblocks::{CpuWorker, Operation, Outputs, Program, Result, Value};
use serde_json::Value as Json;

const FORMULAS: &str = "input x: vector
early = x * x
wrong = early + x
late = wrong * x
output first = vector.reverse(early)
output second = vector.reverse(late)";

fn sound(program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
    CpuWorker::new()?.run(program, inputs)
}

/// A worker that computes the second operation when it is asked for the first.
fn confusing(pair: [&str; 2]) -> impl Fn(&Program, &[(&str, Value)]) -> Result<Outputs> {
    move |program, inputs| {
        let mut stored: Json = serde_json::from_str(&program.to_json().replace(pair[0], pair[1])).unwrap();
        // The outputs that the search adds have no names, which a stored program needs.
        let outputs = stored["outputs"].as_array_mut().unwrap().iter_mut().enumerate();
        outputs.for_each(|(position, output)| output["name"] = position.to_string().into());
        sound(&Program::from_json(&stored.to_string())?, inputs)
    }
}

fn difference_from(other: Runner) -> Option<String> {
    let program = Program::from_text(FORMULAS).unwrap();
    let inputs = [("x", Value::vector(vec![0.0, 3.0]).unwrap())];
    let outputs = [sound(&program, &inputs).unwrap(), other(&program, &inputs).unwrap()];
    first_difference(&program, &inputs, [&sound, other], outputs.each_ref()).map(|found| found.to_string())
}

#[test]
fn the_first_node_that_differs_is_named() {
    assert_eq!(difference_from(&sound), None);
    let found = difference_from(&confusing(["vector.add@1", "vector.subtract@1"]));
    assert_eq!(found.unwrap(), "node `wrong` (vector.add@1), element [1]: 12.0 against 6.0");
}

#[test]
fn a_fault_that_needs_fusion_is_named_by_the_end_of_its_chain() {
    let faulty = confusing(["vector.add@1", "vector.subtract@1"]);
    let found = difference_from(&|program, inputs| match program.explain(inputs)?.steps() {
        ..5 => faulty(program, inputs),
        _ => sound(program, inputs),
    });
    assert_eq!(found.unwrap(), "node `late` (vector.multiply@1), element [1]: 36.0 against 18.0");
}

#[test]
fn verify_finds_failed_cases_and_other_digests() {
    let sum = Operation::find("vector.sum@1").unwrap();
    assert_eq!(faults(&sound, sum).unwrap(), [""; 0]);
    let found = faults(&confusing(["vector.sum@1", "vector.mean@1"]), sum).unwrap().join("\n");
    assert!(
        ["the case `[1, 2, 3.5]", "on small operands", "on large operands"]
            .iter()
            .all(|part| found.contains(part)),
        "{found}"
    );
}
