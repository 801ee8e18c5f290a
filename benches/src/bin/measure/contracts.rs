//! The latency of an operation on its contract shape.

use mathblocks::Operation;
use mathblocks_benches::{Failure, timed};
use mathblocks_tests::{Worker, named, single};
use serde_json::json;

pub fn operations() -> Vec<&'static str> {
    Operation::all().map(Operation::id).collect()
}

/// The median and the 95th percentile of warm runs. On a device, each includes the download of the result.
pub fn measure(worker: &Worker, id: &str, runs: usize) -> Result<serde_json::Value, Failure> {
    let case = Operation::find(id)?.regression_cases().swap_remove(0);
    let program = single(id, &case.operands)?;
    let inputs = named(&case.operands);
    let run: Box<dyn Fn() -> _> = match worker {
        Worker::Cpu(worker) => Box::new(|| worker.run(&program, &inputs)),
        Worker::Device(worker) => {
            let resident = worker.compile(&program, &inputs)?;
            Box::new(move || resident.execute())
        }
    };
    if !case.accepts(&run()?["result"]) {
        return Err(format!("the result is not that of the case {}", case.text).into());
    }
    let mut times = Vec::with_capacity(runs);
    for _ in 0..runs.max(1) {
        let (outcome, time) = timed(|| run().map(drop));
        outcome?;
        times.push(time);
    }
    times.sort_by(f64::total_cmp);
    Ok(json!({ "median": times[times.len() / 2], "p95": times[times.len() * 95 / 100] }))
}
