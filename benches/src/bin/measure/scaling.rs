//! How each operation's time and memory grow, beside its declared cost.

use mathblocks::{Program, Value};
use mathblocks_benches::{Failure, times};
use mathblocks_ops::runtime::{Declaration, Size, Sketch};
use mathblocks_tests::operands::{Data, operands};
use mathblocks_tests::{Worker, named, selected, single};

/// The smaller size is the first power of two that takes this long, in microseconds.
const LONG_ENOUGH: f64 = 200.0;
const DRAWS: u64 = 6;
const LARGEST: usize = 1 << 16;
/// The most elements in the operands and the result at the larger size.
const MOST_ELEMENTS: f64 = (1 << 22) as f64;

/// The elements of the operands and the result, and the planned words of result and scratch. `None`
/// if the sizes alone make the result invalid.
fn planned(operation: &Declaration, operands: &[Value]) -> Option<(usize, usize)> {
    let sketch = |value: &Value| {
        let mut sizes = value.ty().sizes().into_iter().flatten().chain(value.as_edges().map(<[_]>::len));
        Sketch {
            sizes: [(); 2].map(|()| Size::Known(sizes.next().unwrap_or(0) as i64)),
            value: value.as_scalar(),
        }
    };
    let sketches: Vec<_> = operands.iter().map(sketch).collect();
    let plan = (operation.plan)(&sketches).ok()?;
    let given: usize =
        sketches.iter().zip(operands).filter_map(|(sketch, value)| sketch.count(value.kind()).get()).sum();
    let capacity = plan.capacity.get()?;
    Some((given + capacity, capacity * operation.result.kind.element_bytes() / 8 + plan.scratch.get()?))
}

/// The smaller size: the first that takes long enough, or the last whose tenfold is still modest.
fn smaller_size(worker: &Worker, operation: &Declaration) -> Result<usize, Failure> {
    let elements = |size| {
        planned(operation, &operands(operation, size, true, Data::Random, 1)).map(|(count, _)| count as f64)
    };
    // An operation whose cost is exponential has a limit of 20.
    if elements(20).is_some() && elements(40).is_none() {
        return Ok(2);
    }
    let mut size = 4;
    while size < LARGEST && measure(worker, operation, size, Data::Random)?.0 < LONG_ENOUGH {
        let now = elements(size).unwrap_or(1.0);
        let doubled = elements(2 * size).unwrap_or(1.0);
        if doubled * (doubled / now).powf(std::f64::consts::LOG2_10) > MOST_ELEMENTS {
            break;
        }
        size *= 2;
    }
    Ok(size)
}

fn least_time(worker: &Worker, program: &Program, inputs: &[(&str, Value)]) -> Result<f64, Failure> {
    const SECONDS: f64 = 0.005;
    Ok(match worker {
        Worker::Cpu(worker) => times(SECONDS, || worker.run(program, inputs))?[0],
        Worker::Device(worker) => {
            let resident = worker.compile(program, inputs)?;
            // Lets a plan that depends on the data settle.
            resident.execute()?;
            times(SECONDS, || resident.launch().and_then(|()| resident.synchronize()))?[0]
        }
    })
}

/// The least time, the planned words, and whether the result is valid.
fn measure(
    worker: &Worker,
    operation: &Declaration,
    size: usize,
    data: Data,
) -> Result<(f64, Option<usize>, bool), Failure> {
    // Some operations need operands that agree, which a few draws find.
    for seed in 1.. {
        let operands = operands(operation, size, true, data, seed);
        let program = single(operation.id, &operands)?;
        let inputs = named(&operands);
        let valid = worker.run(&program, &inputs)?["result"].is_valid();
        if valid || seed == DRAWS {
            let words = planned(operation, &operands).map(|(_, words)| words);
            return Ok((least_time(worker, &program, &inputs)?, words, valid));
        }
    }
    unreachable!("the last draw returns")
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
        let size = smaller_size(worker, operation)?;
        let mut cells = Vec::new();
        for data in [Data::Random, Data::Sorted, Data::Constant] {
            let small = measure(worker, operation, size, data)?;
            let large = measure(worker, operation, 10 * size, data)?;
            if data == Data::Random {
                cells.push(format!("{:.1}", small.0));
            }
            cells.push(format!(
                "{:.1}{}",
                large.0 / small.0,
                if small.2 && large.2 { "" } else { " (invalid)" }
            ));
            if data == Data::Constant {
                let growth = small.1.zip(large.1).filter(|&(small, _)| small > 0);
                cells.push(
                    growth.map_or("none".into(), |(small, large)| {
                        format!("{:.1}", large as f64 / small as f64)
                    }),
                );
            }
        }
        let cost = operation.cost.replace('|', "\\|");
        println!("| `{}` | {cost} | {size} | {} |", operation.id, cells.join(" | "));
    }
    Ok(())
}
