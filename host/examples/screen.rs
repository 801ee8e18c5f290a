//! A Monte Carlo screen: a billion price paths on the GPU, or ten million on the CPU, made from
//! their indices alone. Only the worst crashes come back, and each is replayed on the CPU.
//!
//!     cargo run --release --example screen --features cuda

use std::time::Instant;

use mathblocks::{BatchInput, BatchOptions, CpuWorker, DeviceWorker, Keep, Program, Value};

/// Each random variable has its own stream, and the path is the index.
const MODEL: &str = "
    input path: scalar
    volatility = 0.2 * exp(0.3 * random.normal(2026, 0, path))
    output price = 100 * exp(0.03 - volatility * volatility / 2 + volatility * random.normal(2026, 1, path))
    output crash = price < 15
";

fn main() -> mathblocks::Result<()> {
    let program = Program::from_text(MODEL)?;
    let cpu = CpuWorker::new()?;
    let gpu = DeviceWorker::cuda(0)
        .inspect_err(|error| println!("no GPU, so fewer paths on the CPU: {error}"))
        .ok();
    let paths = if gpu.is_some() { 1_000_000_000 } else { 10_000_000 };

    let inputs = [("path", BatchInput::Index)];
    let options = BatchOptions::new()
        .samples(0..paths)
        .keep(Keep::Where("crash"))
        .keep(Keep::Smallest("price", 1000))
        .aggregate("price")
        .aggregate("crash");
    let start = Instant::now();
    let crashes = match &gpu {
        Some(gpu) => gpu.run_batch_with(&program, &inputs, &options)?,
        None => cpu.run_batch_with(&program, &inputs, &options)?,
    };
    println!("{paths} paths took {:.2?}", start.elapsed());
    let [price, crash] =
        ["price", "crash"].map(|name| crashes.aggregate(name).expect("the options ask for it"));
    if let Some(first) = price.first_invalid() {
        println!("{} paths have no price; the first is {first}", price.invalid_count());
    }
    println!("share of crashes {:?}, of which the worst {} came back", crash.mean(), crashes.samples());
    println!("mean price {:?}, variance {:?}, lowest {:?}", price.mean(), price.variance(), price.minimum());

    for (row, path) in crashes.indices().enumerate() {
        let replay = cpu.run(&program, &[("path", Value::scalar(path as f64)?)])?;
        assert_eq!(Some(&replay["price"]), crashes.value("price", row).as_ref(), "path {path}");
    }
    println!("each has the same bits when it is replayed alone on the CPU");
    Ok(())
}
