//! Times the formulas of `alphas.mb` on a panel of raw doubles. `alphas.py` makes the panel, runs
//! this, and compares the results and the times with pandas.
//!
//!     alphas DIRECTORY DAYS ASSETS cpu|cuda

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use mathblocks::{CpuWorker, DeviceWorker, Program, Value};

/// Prints the least seconds of three runs.
fn timed<T>(label: &str, run: impl Fn() -> mathblocks::Result<T>) -> mathblocks::Result<T> {
    let mut least = f64::INFINITY;
    let mut once = || {
        let start = Instant::now();
        let result = run();
        least = least.min(start.elapsed().as_secs_f64());
        result
    };
    let result = once().map(drop).and_then(|()| once().map(drop)).and_then(|()| once());
    println!("{label}: {least}");
    result
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [directory, days, assets, device] = &arguments[..] else {
        return Err("run alphas.py instead".into());
    };
    let program = Program::from_text(include_str!("alphas.mb"))?;
    let directory = Path::new(directory);
    let mut inputs = Vec::new();
    for (name, _) in program.inputs() {
        let numbers = bytemuck::pod_collect_to_vec(&std::fs::read(directory.join(name))?);
        inputs.push((name, Value::matrix(days.parse()?, assets.parse()?, numbers)?));
    }

    let outputs = if device == "cuda" {
        let resident = DeviceWorker::cuda(0)?.compile(&program, &inputs)?;
        timed("GPU, data resident", || resident.launch().and_then(|()| resident.synchronize()))?;
        timed("GPU, with all copies", || resident.run(&inputs))?
    } else {
        let cpu = CpuWorker::new()?;
        timed(&format!("CPU, {} threads", cpu.threads()), || cpu.run(&program, &inputs))?
    };
    for (name, value) in outputs.iter() {
        let numbers = value.as_reals().ok_or_else(|| format!("`{name}` is invalid"))?;
        std::fs::write(directory.join(name), bytemuck::cast_slice(numbers))?;
    }
    println!("digest {}", outputs.digest());
    Ok(())
}
