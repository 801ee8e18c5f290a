//! Monte Carlo models, each from its text to the mean of its output.

use mathblocks::{BatchInput, BatchOptions, Keep, Program, Worker};
use mathblocks_benches::Failure;

use crate::Bench;

pub const SCREEN: &str = "v = 0.2 * exp(0.3 * random.normal(2026, 0, i))
    output y = 100 * exp(0.03 - v * v / 2 + v * random.normal(2026, 1, i))";

const ASIAN: &str = "s = 100 * exp(cumsum(0.01 / 252 + 0.2 / sqrt(252) * random.normal-vector(1, i, 0, 252)))
    output y = max(mean(s) - 100, 0)";

const ASIAN_LOOP: &str = "loop t in 0..252 with x = 0, total = 0 {
        moved = x + (0.01 / 252 + 0.2 / sqrt(252) * random.normal(1, i, t))
        next x = moved
        next total = total + 100 * exp(moved)
    }
    output y = max(total / 252 - 100, 0)";

/// Heston's step from `x` and `v` at the index `t`: the statements, and then the next two states.
fn heston_step([x, v, t]: [&str; 3], suffix: &str, steps: u32) -> [String; 3] {
    [
        format!(
            "p{suffix} = max({v}, 0); r{suffix} = sqrt(p{suffix} / {steps})
            a{suffix} = random.normal(1, 2 * {t}, i); b{suffix} = random.normal(1, 2 * {t} + 1, i)"
        ),
        format!("{x} - p{suffix} / {} + r{suffix} * a{suffix}", 2 * steps),
        format!(
            "{v} + (0.04 - p{suffix}) * (2 / {steps}) + 0.3 * r{suffix} * (-0.7 * a{suffix} + sqrt(0.51) * b{suffix})"
        ),
    ]
}

fn call_on(x: &str) -> String {
    format!("\noutput y = max(100 * exp({x}) - 100, 0)")
}

pub fn heston(steps: u32) -> String {
    let [draws, x, v] = heston_step(["x", "v", "t"], "", steps);
    format!("loop t in 0..{steps} with x = 0, v = 0.04 {{ {draws}; next x = {x}; next v = {v} }}")
        + &call_on("x")
}

fn heston_with_a_vector() -> String {
    let [draws, x, v] = heston_step(["s[0]", "s[1]", "t"], "", 252);
    format!("loop t in 0..252 with s = [0, 0.04] {{ {draws}; next s = [{x}, {v}] }}") + &call_on("s[0]")
}

fn heston_written_out() -> String {
    let step = |t: u32| {
        let [draws, x, v] =
            heston_step([&format!("x{t}"), &format!("v{t}"), &t.to_string()], &t.to_string(), 252);
        format!("\n{draws}; x{0} = {x}; v{0} = {v}", t + 1)
    };
    "x0 = 0; v0 = 0.04".to_owned() + &String::from_iter((0..252).map(step)) + &call_on("x252")
}

pub fn mean_of_y(bench: &Bench, program: &Program, index: BatchInput, samples: u64) -> Result<f64, Failure> {
    let options = BatchOptions::new().samples(0..samples).keep(Keep::Nothing).aggregate("y");
    let batch = bench.worker.run_batch_with(program, &[("i", index)], &options)?;
    Ok(batch.aggregate("y").and_then(|y| y.mean()).ok_or("a sample is invalid")?)
}

pub fn run(bench: &Bench) -> Result<(), Failure> {
    let mut jobs = vec![
        ("screen", SCREEN.to_owned(), 1_000_000_000),
        ("Asian", ASIAN.to_owned(), 10_000_000),
        ("Asian, as a loop", ASIAN_LOOP.to_owned(), 10_000_000),
        ("Heston", heston(252), 10_000_000),
        ("Heston, with a vector state", heston_with_a_vector(), 10_000_000),
        ("Heston, 25,200 steps", heston(25_200), 100_000),
    ];
    if let Worker::Cpu(_) = bench.worker {
        jobs.push(("Heston, written out", heston_written_out(), 10_000_000));
    }
    for (name, text, samples) in jobs.into_iter().filter(|(name, ..)| bench.wants(name)) {
        bench.time(name, || {
            let program = Program::from_text(&format!("input i: scalar\n{text}"))?;
            mean_of_y(bench, &program, BatchInput::Index, samples / bench.arguments.divide)
        })?;
    }
    Ok(())
}
