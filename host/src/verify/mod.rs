//! Checking a worker: what `mathblocks verify`, `run --check` and the tests share. It is no part of
//! the stable interface.

mod difference;
mod frozen;
pub mod operands;
mod random;

pub use difference::{Difference, first_difference};
pub use frozen::{Frozen, Scale};
pub use random::RandomBits;

use crate::{Operation, Outputs, Program, Result, Type, Value};

/// A worker's `run`.
pub type Runner<'a> = &'a dyn Fn(&Program, &[(&str, Value)]) -> Result<Outputs>;

/// The result of `operation` on each set of operands, from one run.
fn apply_to_each(run: Runner, operation: Operation, sets: &[Vec<Value>]) -> Result<Vec<Value>> {
    let mut builder = Program::builder();
    let mut names = Vec::new();
    for (position, set) in sets.iter().enumerate() {
        let mut operands = Vec::new();
        for operand in set {
            // With open sizes, operands that do not fit each other give an invalid value, not an error.
            let name = names.len().to_string();
            operands.push(builder.input(&name, Type::new(operand.kind()))?);
            names.push(name);
        }
        let result = builder.apply(operation.id(), &operands)?;
        builder.output(&position.to_string(), result)?;
    }
    let inputs: Vec<_> = names.iter().map(String::as_str).zip(sets.iter().flatten().cloned()).collect();
    Ok(run(&builder.build()?, &inputs)?.iter().map(|(_, value)| value.clone()).collect())
}

/// What is wrong with `operation` on a worker: the regression cases that it fails, and the frozen
/// digests that it misses.
///
/// # Errors
/// If the worker fails.
pub fn faults(run: Runner, operation: Operation) -> Result<Vec<String>> {
    let cases = operation.regression_cases();
    let operands: Vec<_> = cases.iter().map(|case| case.operands.clone()).collect();
    let results = cases.iter().zip(apply_to_each(run, operation, &operands)?);
    let mut faults: Vec<_> = results
        .filter(|(case, result)| !case.accepts(result))
        .map(|(case, result)| format!("the case `{}` gave {result:?}", case.text))
        .collect();
    let Some(frozen) = Frozen::built_in(operation) else {
        faults.push("it has no frozen digests".into());
        return Ok(faults);
    };
    for scale in [Scale::Small, Scale::Large] {
        let expected = frozen.digest(scale);
        let found = frozen.measure(run, scale)?;
        if expected != found {
            faults.push(format!("on {scale} operands its digest is {found}, not {expected}"));
        }
    }
    Ok(faults)
}
