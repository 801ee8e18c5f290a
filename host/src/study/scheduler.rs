//! Sharing the blocks of a pass among workers. Each has a thread that feeds it, and the caller's thread watches.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use super::funnel::Runner;
use super::pass::{Pass, Tallier};
use super::source::{Block, Feeder, Inputs};
use super::tally::Tally;
use crate::batch::StudyPart;
use crate::{CpuOptions, ErrorKind, Result, Worker};

/// A block should take about this long, which hides a batch's fixed costs and loses little to an interruption.
const BLOCK_TIME: Duration = Duration::from_millis(250);
/// How often the caller gets its turn.
const TICK: Duration = Duration::from_millis(50);
/// The most memory for the rows of one batch. A block whose rows need more is halved.
const ROW_BYTES: usize = 64 << 20;

/// The tally so far, as the watcher sees it.
pub struct Running(Mutex<Tally>);

impl Running {
    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Shared<'a> {
    pass: &'a Pass<'a>,
    inputs: &'a Inputs<'a>,
    feeder: Mutex<Feeder<'a>>,
    running: Running,
    /// The samples of the pass, as far as they are known.
    samples: u64,
    started: Instant,
    has_rivals: bool,
    stops: AtomicBool,
}

/// The first and least size of a worker's blocks: enough to keep all its lanes busy.
fn least_block(worker: &Worker, work: Option<f64>) -> u64 {
    let (units, lanes, light_work) = match worker {
        Worker::Cpu(cpu) => (cpu.threads(), 512.0, 1e5),
        Worker::Device(device) => (device.info().multiprocessors, 1024.0, 1e6),
    };
    let each = work.map_or(1.0, |work| (light_work / work).clamp(lanes, 8.0 * lanes));
    units as u64 * each as u64
}

/// The survivors of one stage that a block is sized for. They fill all lanes many times, and bound the memory.
fn survivors(worker: &Worker) -> u64 {
    match worker {
        Worker::Cpu(cpu) => (cpu.threads() as u64) << 15,
        Worker::Device(_) => 1 << 21,
    }
}

impl Shared<'_> {
    /// Tallies blocks until there are none left.
    fn work(&self, worker: &Worker) -> Result<()> {
        let own_host;
        let host = match worker {
            Worker::Cpu(cpu) => cpu,
            Worker::Device(_) => {
                own_host = CpuOptions::default().threads(1).build()?;
                &own_host
            }
        };
        let part = StudyPart { samples: self.samples, bound: u64::MAX, row_bytes: ROW_BYTES };
        let mut runner = Runner { worker, host, inputs: self.inputs, part };
        let mut tallier = Tallier::new(self.pass, &runner);
        let least = least_block(worker, tallier.funnel.work());
        let mut size = least;
        while !self.stops.load(Ordering::Relaxed) {
            let next = self.feeder.lock().unwrap_or_else(PoisonError::into_inner).next(size)?;
            let Some(block) = next else { break };
            let start = Instant::now();
            let largest = self.take(&mut runner, &mut tallier, &block)?;
            // A slow worker must not hold the last block of a short study long after a fast one has finished.
            let time = if self.has_rivals { BLOCK_TIME.min(self.started.elapsed() / 4) } else { BLOCK_TIME };
            let growth = time.div_duration_f64(start.elapsed()).min(64.0);
            let fitting = tallier.funnel.samples_for(survivors(worker), worker, !self.pass.stays_on_worker());
            let most = if largest < block.len() { largest } else { fitting };
            size = ((block.len() as f64 * growth) as u64).max(least).min(most).max(1);
        }
        Ok(())
    }

    /// Adds a block to the tally, and tells how many samples ran at once. Halving it finds a size that fits the memory, or
    /// the sample at fault.
    fn take(&self, runner: &mut Runner, tallier: &mut Tallier, block: &Block) -> Result<u64> {
        let ranking = self.pass.ranking.map(|(_, ranking)| ranking);
        runner.part.bound = self.running.tally().bound(ranking, block.range.start);
        runner.part.row_bytes = if block.len() > 1 { ROW_BYTES } else { usize::MAX };
        let error = match tallier.tally(runner, block) {
            Ok(tally) => return self.running.tally().join(tally, ranking).map(|()| block.len()),
            Err(error) => error,
        };
        let is_of_a_sample =
            error.is_out_of_memory() || error.place().is_some_and(|place| place.starts_with("sample "));
        if block.len() == 1 || !is_of_a_sample {
            return Err(error);
        }
        let Range { start, end } = block.range;
        let middle = start.midpoint(end);
        let first = self.take(runner, tallier, &block.part(start..middle))?;
        Ok(first.min(self.take(runner, tallier, &block.part(middle..end))?))
    }
}

/// Adds the `wanted` samples to a tally, and tells how many rows of a file were dropped. `watch` is called many times a
/// second, and its error stops the pass. After any error, the tally holds the blocks that were complete.
pub fn run(
    pass: &Pass,
    inputs: &Inputs,
    workers: &[Worker],
    wanted: Vec<Range<u64>>,
    tally: &mut Tally,
    watch: &mut dyn FnMut(&Running) -> Result<()>,
) -> Result<u64> {
    if workers.is_empty() {
        return Err(crate::Error::malformed("a study needs a worker"));
    }
    let shared = Shared {
        pass,
        inputs,
        samples: wanted
            .iter()
            .filter(|range| range.end < u64::MAX)
            .map(|range| range.end - range.start)
            .sum(),
        feeder: inputs.feeder(wanted)?.into(),
        running: Running(std::mem::take(tally).into()),
        started: Instant::now(),
        has_rivals: workers.len() > 1,
        stops: AtomicBool::new(false),
    };
    let outcome = std::thread::scope(|scope| {
        let (sender, endings) = mpsc::channel();
        let feed = |worker| {
            let (sender, shared) = (sender.clone(), &shared);
            std::thread::Builder::new()
                .spawn_scoped(scope, move || sender.send(shared.work(worker)))
                .map(drop)
        };
        let mut outcome =
            workers.iter().try_for_each(feed).map_err(|error| ErrorKind::Io(error.to_string()).into());
        drop(sender);
        while outcome.is_ok() {
            outcome = match endings.recv_timeout(TICK) {
                Ok(ending) => ending,
                Err(mpsc::RecvTimeoutError::Timeout) => watch(&shared.running),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            };
        }
        shared.stops.store(true, Ordering::Relaxed);
        outcome
    });
    *tally = std::mem::take(&mut shared.running.tally());
    outcome.map(|()| shared.feeder.into_inner().unwrap_or_else(PoisonError::into_inner).dropped())
}
