//! Checks `math` against an independent correctly rounded oracle, on all cores.
//!
//! ```text
//! cargo run --release -p mathblocks-ops --example verify_math -- [COUNT] [FUNCTION]...
//! ```
//!
//! Each function gets COUNT seeded arguments, 1e8 by default. From that count on, a function of one
//! float gets all 2^32 arguments instead. The exit status is 1 if any result is wrong.

#[path = "../tests/math/arguments.rs"]
mod arguments;
#[path = "../tests/math/subjects.rs"]
mod subjects;

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use arguments::Random;
use subjects::{DOUBLES, FLOATS, Float, Subject};

const FULL_COUNT: u64 = 100_000_000;
const BLOCK: u64 = 1 << 12;
/// The scalar forms run the same stages as the slice forms, but slowly without the `fma` feature.
const SCALAR_STRIDE: usize = 61;
const FAULTS_SHOWN: u64 = 5;

/// Prints one row, and returns the number of wrong results.
fn verify<T: Float>(
    subject: &Subject<T>,
    count: u64,
    argument: impl Fn(&mut Random, u64) -> [T; 2] + Sync,
) -> u64 {
    let start = Instant::now();
    let next = AtomicU64::new(0);
    let wrong = AtomicU64::new(0);
    let work = || {
        let blocks = std::iter::repeat_with(|| next.fetch_add(BLOCK, Relaxed));
        for first in blocks.take_while(|&first| first < count) {
            let mut random = Random(Random(first).word());
            let arguments = (first..count.min(first + BLOCK)).map(|index| argument(&mut random, index));
            for fault in subject.faults(arguments, SCALAR_STRIDE) {
                if wrong.fetch_add(1, Relaxed) < FAULTS_SHOWN {
                    eprintln!("{fault}");
                }
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let wrong = wrong.into_inner();
    println!("{:<8} {count:>12} {wrong:>8} {:>8.2}", subject.name, start.elapsed().as_secs_f64());
    wrong
}

fn main() -> ExitCode {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    let given = names.first().and_then(|first| first.parse::<f64>().ok());
    names.drain(..usize::from(given.is_some()));
    let count = given.map_or(FULL_COUNT, |count| count as u64);
    let known: Vec<&str> = DOUBLES.iter().map(|s| s.name).chain(FLOATS.iter().map(|s| s.name)).collect();
    if count == 0 || names.iter().any(|name| !known.contains(&name.as_str())) {
        eprintln!("usage: verify_math [COUNT] [FUNCTION]...\nfunctions: {}", known.join(" "));
        return ExitCode::from(2);
    }
    let chosen = |name: &str| names.is_empty() || names.iter().any(|chosen| chosen == name);

    println!("{:<8} {:>12} {:>8} {:>8}", "function", "arguments", "wrong", "seconds");
    let mut wrong = 0;
    for subject in DOUBLES.iter().filter(|subject| chosen(subject.name)) {
        wrong += verify(subject, count, |random, _| (subject.draw)(random));
    }
    for subject in FLOATS.iter().filter(|subject| chosen(subject.name)) {
        wrong += if subject.arity == 1 && count >= FULL_COUNT {
            verify(subject, 1 << 32, |_, index| [f32::from_bits(index as u32); 2])
        } else {
            verify(subject, count, |random, _| (subject.draw)(random))
        };
    }
    ExitCode::from(u8::from(wrong > 0))
}
