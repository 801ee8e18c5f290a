//! Jobs on arrays that the caller owns, which `from_python.py` repeats on NumPy's.

use std::sync::Arc;

use mathblocks::{BatchInput, Program, Value};
use mathblocks_benches::Failure;

use crate::Bench;

const SHAPE: [usize; 2] = [2500, 4000];

/// Numbers from 1 up to 2, in no order.
fn numbers(step: usize) -> Arc<[f64]> {
    (0..SHAPE[0] * SHAPE[1]).map(|k| 1.0 + (k * step % 65_537) as f64 / 65_537.0).collect()
}

fn last(cells: Option<&[f64]>) -> Result<f64, Failure> {
    Ok(*cells.and_then(<[_]>::last).ok_or("there is no result")?)
}

pub fn run(bench: &Bench) -> Result<(), Failure> {
    let worker = &bench.worker;
    let vectors = Program::from_text("input a, b: vector; output y = max(2 * a - b, 0)")?;
    let frames = Program::from_text("input a, b: frame; output y = cs_rank(ts_mean(a, 5) / b)")?;
    let scalars = Program::from_text("input a, b: scalar; output y = exp(-a) * sin(b)")?;
    let names = ["arrays, as vectors", "arrays, as frames", "arrays, as a batch"];
    if !names.iter().any(|name| bench.wants(name)) {
        return Ok(());
    }
    let [a, b] = [7919, 10_007].map(numbers);
    let run = |program, value: fn(Arc<[f64]>) -> mathblocks::Result<Value>| {
        last(worker.run(program, &[("a", value(a.clone())?), ("b", value(b.clone())?)])?["y"].as_cells())
    };
    let columns = [("a", BatchInput::Scalars(&a)), ("b", BatchInput::Scalars(&b))];
    let jobs: [&dyn Fn() -> _; 3] = [
        &|| run(&vectors, Value::borrowed_vector),
        &|| run(&frames, |cells| Value::borrowed_frame(SHAPE[0], SHAPE[1], cells)),
        &|| last(worker.run_batch(&scalars, &columns)?.scalars("y")),
    ];
    names
        .into_iter()
        .zip(jobs)
        .filter(|(name, _)| bench.wants(name))
        .try_for_each(|(name, job)| bench.time(name, job))
}
