//! How each operation's time and memory grow, beside its declared cost.

use std::time::Duration;

use mathblocks::Value;
use mathblocks_ops::runtime::{Declaration, Size, Sketch};
use mathblocks_tests::operands::{Data, operands};
use mathblocks_tests::{Worker, selected};

use crate::jobs::Job;
use crate::{Failure, time};

/// The smaller size is the first power of two that takes this long, in microseconds.
const LONG_ENOUGH: f64 = 200.0;
const LARGEST: usize = 1 << 16;
const LARGEST_SIDE: usize = 256;

/// The words of result and scratch that are planned, or `None` if the sizes alone make the result invalid.
fn planned_words(operation: &Declaration, operands: &[Value]) -> Option<usize> {
    let sketch = |value: &Value| {
        let mut sizes = value.ty().sizes().into_iter().flatten().chain(value.as_edges().map(<[_]>::len));
        Sketch {
            sizes: [(); 2].map(|()| Size::Known(sizes.next().unwrap_or(0) as i64)),
            value: value.as_scalar(),
        }
    };
    let plan = (operation.plan)(&operands.iter().map(sketch).collect::<Vec<_>>()).ok()?;
    Some(plan.capacity.get()? * operation.result.kind.element_bytes() / 8 + plan.scratch.get()?)
}

/// The least time, the planned words, and whether the result is valid.
fn measure(
    worker: &Worker,
    operation: &Declaration,
    size: usize,
    data: Data,
) -> Result<(f64, Option<usize>, bool), Failure> {
    let operands = operands(operation, size, true, data, 1);
    let job = Job::of(operation, &operands)?;
    let valid = worker.run(&job.program, &job.inputs)?["result"].is_valid();
    Ok((time(worker, &job, Duration::from_millis(2))?.1, planned_words(operation, &operands), valid))
}

pub fn report(worker: &Worker) -> Result<(), Failure> {
    println!(
        "| operation | cost | size | time, µs | random | sorted | constant | memory |\n{}|",
        "| --- ".repeat(8)
    );
    for operation in selected() {
        let parameters = || operation.operands.iter().chain([&operation.result]);
        if parameters().all(|parameter| parameter.kind.rank() == 0) {
            continue;
        }
        let largest =
            if parameters().any(|parameter| parameter.kind.rank() == 2) { LARGEST_SIDE } else { LARGEST };
        let mut size = 2;
        // An operation with a stated limit must still have a result at ten times the size.
        let within_limit =
            |size| planned_words(operation, &operands(operation, size, true, Data::Random, 1)).is_some();
        while size < largest
            && within_limit(20 * size)
            && measure(worker, operation, size, Data::Random)?.0 < LONG_ENOUGH
        {
            size *= 2;
        }
        let mut cells = Vec::new();
        for data in [Data::Random, Data::Sorted, Data::Constant] {
            let (small, large) =
                (measure(worker, operation, size, data)?, measure(worker, operation, 10 * size, data));
            if data == Data::Random {
                cells.push(format!("{:.1}", small.0));
            }
            let large = match large {
                Ok(large) => large,
                Err(_) => {
                    cells.push("too large".into());
                    continue;
                }
            };
            cells.push(format!("{:.1}{}", large.0 / small.0, if large.2 { "" } else { " (invalid)" }));
            if data == Data::Constant {
                let growth = small.1.zip(large.1).filter(|&(small, _)| small > 0);
                cells.push(
                    growth.map_or("none".into(), |(small, large)| {
                        format!("{:.1}", large as f64 / small as f64)
                    }),
                );
            }
        }
        println!("| `{}` | {} | {size} | {} |", operation.id, operation.cost, cells.join(" | "));
    }
    Ok(())
}
