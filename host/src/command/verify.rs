//! `mathblocks verify`: the regression cases and the frozen digests, on the user's hardware.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use crate::{Operation, Worker};
use clap::Args;

use crate::command::progress::Progress;
use crate::command::worker::WorkerOptions;
use crate::command::{Failure, Status, ops};

#[derive(Args)]
pub struct VerifyOptions {
    /// Check only the operations that have this in their identifier
    word: Option<String>,
    #[command(flatten)]
    worker: WorkerOptions,
}

/// The faults of each operation. Most of a GPU's time goes into compiling kernels, which threads share.
fn check_all(worker: &Worker, operations: &[Operation], threads: usize) -> Vec<crate::Result<Vec<String>>> {
    let next = &AtomicUsize::new(0);
    let (sender, receiver) = mpsc::channel();
    let mut reports = vec![Ok(Vec::new()); operations.len()];
    let mut progress = Progress::new(true);
    std::thread::scope(|scope| {
        for sender in vec![sender; threads.clamp(1, operations.len())] {
            scope.spawn(move || {
                let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for position in positions.take_while(|&position| position < operations.len()) {
                    let run = |program: &_, inputs: &[(&str, _)]| worker.run(program, inputs);
                    let _ = sender.send((position, crate::verify::faults(&run, operations[position])));
                }
            });
        }
        for ((position, report), done) in receiver.into_iter().zip(1..) {
            reports[position] = report;
            progress.show(format_args!("{done} of {} operations", operations.len()));
        }
    });
    reports
}

pub fn verify(options: &VerifyOptions, out: &mut impl Write) -> Result<Status, Failure> {
    let operations = ops::select(options.word.as_deref().unwrap_or_default())?;
    let worker = options.worker.start()?;
    let mut wrong = 0;
    let mut unchecked = 0;
    for (operation, report) in
        operations.iter().zip(check_all(&worker, &operations, options.worker.threads()))
    {
        match report {
            Ok(faults) => {
                wrong += usize::from(!faults.is_empty());
                faults.iter().try_for_each(|fault| writeln!(out, "FAILED {}: {fault}", operation.id()))?;
            }
            Err(error) => {
                unchecked += 1;
                writeln!(out, "ERROR {}: {error}", operation.id())?;
            }
        }
    }
    let count = operations.len();
    let cases: usize = operations.iter().map(|operation| operation.regression_cases().len()).sum();
    let checks = format!("{cases} regression cases and {} digests", 2 * count);
    writeln!(out, "{} of {count} operations passed on the {worker}: {checks}", count - wrong - unchecked)?;
    Ok(match (wrong, unchecked) {
        (0, 0) => Status::Success,
        (0, _) => Status::Error,
        _ => Status::WrongBits,
    })
}
