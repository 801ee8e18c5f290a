//! Times the preparation of 10,000 random formulas, and counts its allocations. Only the reading uses more than one thread.
//!
//!     cargo run --release -p mathblocks-benches --bin prepare
//!
//! The formulas have the operations of the scoreboard's. A population is planned in its first run, so
//! planning is taken as the first run less the second, on columns of one row.

use fastrand::Rng;
use mathblocks::{CpuOptions, Population, Program, TextOptions, Type, Value};
use mathblocks_benches::{Failure, count_allocations, timed};

const FORMULAS: usize = 10_000;
/// Each time is the least of so many rounds.
const ROUNDS: usize = 7;
const FEATURES: [&str; 8] = ["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"];

/// A random expression with this many operations.
fn expression(rng: &mut Rng, operations: usize) -> String {
    if operations == 0 {
        return FEATURES[rng.usize(..FEATURES.len())].into();
    }
    if rng.f64() < 0.35 {
        let x = expression(rng, operations - 1);
        return match rng.u8(..6) {
            0 => format!("sin({x})"),
            1 => format!("cos({x})"),
            2 => format!("square({x})"),
            3 => format!("abs({x})"),
            4 => format!("sqrt(abs({x}))"),
            _ => format!("logarithm-or({x}, 0.001, 0)"),
        };
    }
    let left = rng.usize(..operations);
    let x = match left {
        0 if rng.f64() < 0.3 => format!("{:.3}", 4.0 * rng.f64() - 2.0),
        _ => expression(rng, left),
    };
    let y = expression(rng, operations - 1 - left);
    match rng.u8(..4) {
        0 => format!("({x} + {y})"),
        1 => format!("({x} - {y})"),
        2 => format!("({x} * {y})"),
        _ => format!("divide-or({x}, {y}, 0.001, 1)"),
    }
}

/// What a stage costs.
#[derive(Clone, Copy)]
struct Cost {
    microseconds: f64,
    allocations: usize,
}

impl Cost {
    /// Measures `stage`, each time on a fresh result of `setup`, and returns one of its results.
    fn of<S, T>(
        setup: impl Fn() -> mathblocks::Result<S>,
        stage: impl Fn(&S) -> mathblocks::Result<T>,
    ) -> mathblocks::Result<(Self, T)> {
        let mut microseconds = f64::INFINITY;
        for _ in 0..ROUNDS {
            let state = setup()?;
            let (result, time) = timed(|| stage(&state));
            result?;
            microseconds = microseconds.min(time);
        }
        let state = setup()?;
        let (result, allocations) = count_allocations(|| stage(&state));
        Ok((Self { microseconds, allocations }, result?))
    }

    fn print(self, stage: &str) {
        println!("{stage:<9}{:>8.1} ms{:>10} allocations", self.microseconds / 1e3, self.allocations);
    }
}

fn main() -> Result<(), Failure> {
    let mut rng = Rng::with_seed(1);
    let scored = |_| {
        let operations = rng.usize(15..=25);
        format!("mean(square({} - target))", expression(&mut rng, operations))
    };
    let texts: Vec<_> = (0..FORMULAS).map(scored).collect();
    let mut options = TextOptions::default();
    let mut inputs = Vec::new();
    for name in FEATURES.into_iter().chain(["target"]) {
        options = options.input(name, Type::vector());
        inputs.push((name, Value::vector(vec![1.0 + rng.f64()])?));
    }
    let worker = CpuOptions::default().threads(1).build()?;

    let read = |_: &()| Program::from_expressions(&texts, &options).into_iter().collect();
    let (reading, formulas): (_, Vec<_>) = Cost::of(|| Ok(()), read)?;
    let join = || Population::new(&formulas);
    let (joining, population) = Cost::of(|| Ok(()), |_| join())?;
    let run = |population: &Population| worker.run_population(population, &inputs);
    let (first_run, _) = Cost::of(join, run)?;
    run(&population)?;
    let (second_run, _) = Cost::of(|| Ok(population.clone()), run)?;
    let planning = Cost {
        microseconds: first_run.microseconds - second_run.microseconds,
        allocations: first_run.allocations.saturating_sub(second_run.allocations),
    };

    let nodes: usize = formulas.iter().map(|formula| formula.nodes().len()).sum();
    println!("{FORMULAS} formulas with {nodes} nodes");
    reading.print("reading");
    joining.print("joining");
    planning.print("planning");
    let stages = [reading, joining, planning];
    let total = Cost {
        microseconds: stages.iter().map(|stage| stage.microseconds).sum(),
        allocations: stages.iter().map(|stage| stage.allocations).sum(),
    };
    total.print("in all");
    Ok(())
}
