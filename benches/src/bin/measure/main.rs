//! Times operations and programs. `peers.py` sets these times beside those of other libraries.

mod jobs;
mod scaling;

use std::time::{Duration, Instant};

use clap::Parser;
use mathblocks::{CpuOptions, DeviceWorker};
use mathblocks_tests::Worker;

use jobs::Job;

type Failure = Box<dyn std::error::Error>;

/// Prints, for each job, its name and its median and least time in microseconds.
#[derive(Parser)]
struct Arguments {
    /// NAME:SIZE[:OPERAND=NUMBER...][:sorted|constant], as in sequence.rolling-quantile:1048576:w=1001:p=0.5.
    /// NAME is an operation, `fused` for max(a x + y, 0), or `small` for five steps and their download
    jobs: Vec<String>,
    /// Use the first GPU, with operands and results resident
    #[arg(long)]
    cuda: bool,
    /// CPU threads [default: one for each core]
    #[arg(long)]
    threads: Option<usize>,
    /// Show how time and memory grow from a size to ten times that, for the operations in MATHBLOCKS_ONLY or all
    #[arg(long)]
    scaling: bool,
}

/// The median and the least time of warm runs, in microseconds: at least three, for about `budget`.
fn time(worker: &Worker, job: &Job, budget: Duration) -> Result<(f64, f64), Failure> {
    let run: Box<dyn Fn() -> mathblocks::Result<()>> = match worker {
        Worker::Cpu(worker) => Box::new(|| worker.run(&job.program, &job.inputs).map(drop)),
        Worker::Device(worker) => {
            let resident = worker.compile(&job.program, &job.inputs)?;
            // Lets a plan that depends on the data settle.
            resident.execute()?;
            match job.downloads {
                true => Box::new(move || resident.execute().map(drop)),
                false => Box::new(move || resident.launch().and_then(|()| resident.synchronize())),
            }
        }
    };
    run()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < budget {
        let before = Instant::now();
        run()?;
        times.push(before.elapsed().as_secs_f64() * 1e6);
    }
    times.sort_by(f64::total_cmp);
    Ok((times[times.len() / 2], times[0]))
}

fn main() -> Result<(), Failure> {
    let arguments = Arguments::parse();
    let worker = match arguments.cuda {
        true => Worker::Device(DeviceWorker::cuda(0)?),
        false => Worker::Cpu(
            arguments.threads.into_iter().fold(CpuOptions::default(), CpuOptions::threads).build()?,
        ),
    };
    if arguments.scaling {
        scaling::report(&worker)?;
    }
    for text in &arguments.jobs {
        let (median, least) = time(&worker, &Job::parse(text)?, Duration::from_millis(300))?;
        println!("{text} {median:.2} {least:.2}");
    }
    Ok(())
}
