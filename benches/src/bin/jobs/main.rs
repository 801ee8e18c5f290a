//! Times users' whole jobs from the call to the result, for `whole_jobs.py`, which sets them beside the peers'.

mod arrays;
mod generations;
mod models;
mod panels;
mod studies;

use clap::Parser;
use mathblocks::{CpuOptions, Device, Worker};
use mathblocks_benches::{Failure, timed};

const WARM_RUNS: usize = 3;

/// Prints a line for each job: its name, the milliseconds of the first run and of the best warm one, and its result.
#[derive(Parser)]
struct Arguments {
    /// Words in the names of the jobs to run [default: all]
    only: Vec<String>,
    /// Take those as whole names
    #[arg(long)]
    exact: bool,
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// CPU threads [default: one for each core]
    #[arg(long)]
    threads: Option<usize>,
    /// Divide the numbers of samples and of formulas by this
    #[arg(long, default_value_t = 1)]
    divide: u64,
}

struct Bench {
    arguments: Arguments,
    worker: Worker,
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        let Arguments { only, exact, .. } = &self.arguments;
        only.is_empty() || only.iter().any(|word| if *exact { name == word } else { name.contains(word) })
    }

    /// Times a job, which gives a number to compare.
    fn time(&self, name: &str, mut job: impl FnMut() -> Result<f64, Failure>) -> Result<(), Failure> {
        let (result, first) = timed(&mut job);
        let result = result?;
        let mut warm = f64::INFINITY;
        for _ in 0..WARM_RUNS {
            let (again, time) = timed(&mut job);
            again?;
            warm = warm.min(time);
        }
        println!("{name}\t{:.2}\t{:.2}\t{result}", first / 1e3, warm / 1e3);
        Ok(())
    }
}

fn main() -> Result<(), Failure> {
    let arguments = Arguments::parse();
    let options = arguments.threads.into_iter().fold(CpuOptions::default(), CpuOptions::threads);
    let bench = Bench { worker: arguments.device.open(options)?, arguments };
    models::run(&bench)?;
    studies::run(&bench)?;
    arrays::run(&bench)?;
    generations::run(&bench)?;
    panels::alphas(&bench)?;
    panels::factors(&bench)?;
    panels::growth(&bench)
}
