//! What the measuring programs share. `scoreboard.py` sends each a JSON request on a line, and reads a
//! JSON answer on a line.

mod heap;

use std::io::Read;
use std::path::PathBuf;
use std::time::Instant;

use mathblocks::Type;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use heap::{count_allocations, peak_heap};

/// About how many elements of a result go back to be compared with the peers'.
const SAMPLE: usize = 1 << 14;
/// Work that has taken this many times its budget is not repeated.
const PATIENCE: f64 = 4.0;

/// Why a request has no answer.
pub type Failure = Box<dyn std::error::Error>;

/// An input, which the peers get too.
#[derive(Deserialize)]
pub struct Operand {
    /// Its name in the program.
    pub name: String,
    /// Its type, with open sizes.
    pub input: Type,
    /// A length, rows and columns, or a graph's vertices.
    pub sizes: Vec<usize>,
    /// A file of doubles in the machine's byte order. An edge is three of them.
    pub path: PathBuf,
}

impl Operand {
    /// The doubles in its file.
    pub fn numbers(&self) -> Result<Vec<f64>, Failure> {
        let mut file = std::fs::File::open(&self.path)?;
        let mut numbers = vec![0.0; file.metadata()?.len() as usize / 8];
        file.read_exact(bytemuck::cast_slice_mut(&mut numbers))?;
        Ok(numbers)
    }
}

/// Evenly spaced elements of a result.
#[derive(Default, Serialize)]
pub struct Sample {
    count: usize,
    stride: usize,
    numbers: Vec<f64>,
}

impl Sample {
    /// A sample of elements that each have `width` of the numbers.
    pub fn of(numbers: &[f64], width: usize) -> Self {
        let count = numbers.len() / width;
        // An odd stride meets every column of a matrix whose width is a power of two.
        let stride = (count / SAMPLE) | 1;
        Self { count, stride, numbers: numbers.chunks(width).step_by(stride).flatten().copied().collect() }
    }
}

/// What was measured. Times are in microseconds.
#[derive(Default, Serialize)]
pub struct Measurement {
    /// The median with the data in place.
    pub time: Option<f64>,
    /// The median from the host's memory to the host's memory.
    pub time_with_transfers: Option<f64>,
    /// What is paid once before the first run.
    pub preparation: Option<f64>,
    /// The most bytes held at once, operands included.
    pub memory: Option<usize>,
    /// The result.
    pub sample: Sample,
}

/// A result, and the microseconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1e6)
}

/// The sorted microseconds of runs for about `seconds`: at least three, or fewer of slow work.
pub fn times<T, E>(seconds: f64, mut run: impl FnMut() -> Result<T, E>) -> Result<Vec<f64>, E> {
    let start = Instant::now();
    let mut times = Vec::new();
    loop {
        let (outcome, time) = timed(|| run().map(|result| drop(std::hint::black_box(result))));
        outcome?;
        times.push(time);
        if start.elapsed().as_secs_f64() >= seconds * if times.len() < 3 { PATIENCE } else { 1.0 } {
            times.sort_by(f64::total_cmp);
            return Ok(times);
        }
    }
}

/// The median of [`times`].
pub fn median<T, E>(seconds: f64, run: impl FnMut() -> Result<T, E>) -> Result<f64, E> {
    times(seconds, run).map(|times| times[(times.len() - 1) / 2])
}

/// Answers each line of the standard input, with an `error` if need be.
pub fn serve<R: DeserializeOwned>(
    mut answer: impl FnMut(R) -> Result<serde_json::Value, Failure>,
) -> Result<(), Failure> {
    for line in std::io::stdin().lines() {
        let answer = serde_json::from_str(&line?).map_err(Failure::from).and_then(&mut answer);
        println!("{}", answer.unwrap_or_else(|error| json!({ "error": error.to_string() })));
    }
    Ok(())
}
