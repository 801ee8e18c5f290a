//! Adds the missing lines to `host/src/verify/digests.txt`, and checks the others.
//!
//! A released operation keeps its bits, so a line that no longer holds is refused. `--force` records
//! it again, and drops the lines of operations that are gone: use it only before their first release.

use std::error::Error;

use mathblocks::verify::{Frozen, Runner, Scale};
use mathblocks::{CpuWorker, Operation, Value};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../host/src/verify/digests.txt");
const HEADING: &str =
    "# Written by `cargo run -p mathblocks-tests --bin freeze`. A released line never changes.
# operation, large size, large draw, digest on small operands, digest on large operands
";

fn holds(frozen: &Frozen, run: Runner) -> mathblocks::Result<bool> {
    let matches = |scale| frozen.measure(run, scale).map(|found| found == frozen.digest(scale));
    Ok(matches(Scale::Small)? && matches(Scale::Large)?)
}

/// Says so if a new line's digests mostly cover invalid results, and so freeze little.
fn warn_if_weak(operation: Operation, frozen: &Frozen, run: Runner) -> mathblocks::Result<()> {
    let small = frozen.results(run, Scale::Small)?;
    let valid = small.iter().filter(|result| result.is_valid()).count();
    let large_is_valid = frozen.results(run, Scale::Large)?.iter().all(Value::is_valid);
    if 4 * valid < small.len() || !large_is_valid {
        let id = operation.id();
        let count = small.len();
        let large = if large_is_valid { "valid" } else { "INVALID" };
        println!("{id}: {valid} of {count} small results are valid, and the large one is {large}");
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let force = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => false,
        [flag] if flag == "--force" => true,
        _ => return Err("usage: freeze [--force]".into()),
    };
    let old = std::fs::read_to_string(PATH)?;
    let worker = CpuWorker::new()?;
    let run: Runner = &|program, inputs| worker.run(program, inputs);
    let ids = old.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split(' ').next());
    let mut changed: Vec<_> = ids.filter(|id| Operation::find(id).is_err()).collect();
    let mut text = HEADING.to_owned();
    let mut recorded = 0;
    for operation in Operation::all() {
        let in_operation = |error| format!("{}: {error}", operation.id());
        let frozen = match Frozen::find(&old, operation) {
            Some(frozen) if holds(&frozen, run).map_err(in_operation)? => frozen,
            stale => {
                changed.extend(stale.map(|_| operation.id()));
                recorded += 1;
                let frozen = Frozen::record(run, operation).map_err(in_operation)?;
                warn_if_weak(operation, &frozen, run)?;
                frozen
            }
        };
        text += &format!("{frozen}\n");
    }
    if !changed.is_empty() && !force {
        return Err(
            format!("nothing was written, as these changed or are gone: {}", changed.join(", ")).into()
        );
    }
    std::fs::write(PATH, text)?;
    println!("recorded {recorded} line(s); changed or dropped: {changed:?}");
    Ok(())
}
