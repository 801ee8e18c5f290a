//! Runs the models of `examples/models`, and sets each result beside a closed form or a published value.
//!
//!     cargo run --release --example models [cuda]

use mathblocks::{BatchInput, BatchOptions, Keep, Program, Result, Value, Worker};

const ASIAN: &str = include_str!("../../examples/models/asian.mb");
const GREEKS: &str = include_str!("../../examples/models/greeks.mb");
const HESTON: &str = include_str!("../../examples/models/heston.mb");
const JUMPS: &str = include_str!("../../examples/models/jumps.mb");
const PENDULUM: &str = include_str!("../../examples/models/pendulum.mb");

struct Comparison {
    name: &'static str,
    found: f64,
    expected: f64,
    /// Four standard errors, and the error of the time steps.
    allowed: f64,
}

/// The mean of an output over so many samples, and its standard error.
fn estimate(
    worker: &Worker,
    text: &str,
    barrier: Option<f64>,
    output: &str,
    samples: u64,
) -> Result<[f64; 2]> {
    let mut inputs = vec![("i", BatchInput::Index)];
    if let Some(barrier) = barrier {
        inputs.push(("barrier", BatchInput::Shared(Value::scalar(barrier)?)));
    }
    let options = BatchOptions::new().samples(0..samples).keep(Keep::Nothing).aggregate(output);
    let batch = worker.run_batch_with(&Program::from_text(text)?, &inputs, &options)?;
    let aggregate = batch.aggregate(output).expect("it was asked for");
    let [mean, variance] = [aggregate.mean(), aggregate.variance()].map(|x| x.unwrap_or(f64::NAN));
    Ok([mean, (variance / samples as f64).sqrt()])
}

/// Merton's series: Black-Scholes prices, weighted by the chance of each number of jumps.
fn merton_price() -> f64 {
    let normal = |x: f64| mathblocks::math::erfc(-x / 2_f64.sqrt()) / 2.0;
    let growth = -0.1 + 0.15 * 0.15 / 2.0_f64;
    let mut chance = (-1.0_f64).exp();
    let term = |jumps: f64| {
        let deviation = (0.04 + jumps * 0.15 * 0.15).sqrt();
        let log_forward = 0.05 - growth.exp_m1() + jumps * growth;
        let d = log_forward / deviation + deviation / 2.0;
        chance /= jumps.max(1.0);
        chance * 100.0 * (-0.05_f64).exp() * (log_forward.exp() * normal(d) - normal(d - deviation))
    };
    (0..40).map(f64::from).map(term).sum()
}

/// The delta and the vega of the call in `greeks.mb`.
fn black_scholes_greeks() -> [f64; 2] {
    let root = 0.75_f64.sqrt();
    let d = ((100.0_f64 / 105.0).ln() + (0.05 + 0.02) * 0.75) / (0.2 * root);
    let density = (-d * d / 2.0).exp() / std::f64::consts::TAU.sqrt();
    [mathblocks::math::erfc(-d / 2_f64.sqrt()) / 2.0, 100.0 * density * root]
}

fn compare(worker: &Worker, samples: u64) -> Result<Vec<Comparison>> {
    let [delta, vega] = black_scholes_greeks();
    let simulations = [
        // V. Linetsky, "Spectral expansions for Asian (average price) options", 2004, case 5.
        ("Asian call", ASIAN, None, "payoff", 0.246_415_690_5, 1e-5),
        // F. Fang and C. Oosterlee, "A novel pricing method for European options ...", 2008.
        ("Heston call, barrier out of reach", HESTON, Some(1e9), "payoff", 5.785_155_45, 0.01),
        // The price is a martingale, so its mean is the spot, wherever it is stopped.
        ("Heston price, stopped at 110", HESTON, Some(110.0), "last", 100.0, 0.0),
        ("call with jumps", JUMPS, None, "payoff", merton_price(), 0.0),
        ("delta of the formula", GREEKS, None, "delta", delta, 1e-14),
        ("delta of the paths", GREEKS, None, "path_delta", delta, 0.0),
        ("vega of the formula", GREEKS, None, "vega", vega, 1e-12),
        ("vega of the paths", GREEKS, None, "path_vega", vega, 0.0),
    ];
    let mut comparisons = Vec::new();
    for (name, text, barrier, output, expected, bias) in simulations {
        let [found, error] = estimate(worker, text, barrier, output, samples)?;
        comparisons.push(Comparison { name, found, expected, allowed: 4.0 * error + bias });
    }
    let swing = worker.run(&Program::from_text(PENDULUM)?, &[("angle", Value::scalar(2.0)?)])?;
    for (name, output, expected) in
        [("pendulum's position", "position", 0.0), ("pendulum's speed", "speed", 2.0 * 1_f64.sin())]
    {
        let found = swing[output].as_scalar().unwrap_or(f64::NAN);
        comparisons.push(Comparison { name, found, expected, allowed: 1e-11 });
    }
    Ok(comparisons)
}

fn main() -> Result<()> {
    let worker = Worker::open(&std::env::args().nth(1).unwrap_or("cpu".into()))?;
    let samples = if let Worker::Cpu(_) = worker { 1_000_000 } else { 100_000_000 };
    println!("{samples} samples on {worker}");
    for Comparison { name, found, expected, allowed } in compare(&worker, samples)? {
        println!("{name:<36}{found:>14.8}, expected {expected:.8} within {allowed:.1e}");
    }
    Ok(())
}

#[test]
fn each_model_gives_its_known_value() {
    for Comparison { name, found, expected, allowed } in
        compare(&Worker::open("cpu").unwrap(), 40_000).unwrap()
    {
        assert!((found - expected).abs() <= allowed, "{name}: {found}, not {expected}");
    }
}
