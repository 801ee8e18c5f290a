//! Scores 3,600 time-series formulas by how well they predict the next return of a generated
//! series, on the GPU if there is one, and checks the best on the CPU.
//!
//!     cargo run --release --example population --features cuda

use std::time::Instant;

use mathblocks::{CpuWorker, DeviceWorker, Population, Program};

/// Returns that lean against their mean of the last twelve steps.
const MARKET: &str = "
    align
    noise = random.normal-vector(7, 0, 0, 20000)
    output returns = noise - 0.8 * lag(sequence.rolling-mean(noise, 12), 1)
";

fn main() -> mathblocks::Result<()> {
    let cpu = CpuWorker::new()?;
    let inputs = [("returns", cpu.run(&Program::from_text(MARKET)?, &[])?["returns"].clone())];

    let mut signals = Vec::new();
    for window in ["mean", "median", "minimum", "maximum", "rank", "standard-deviation"] {
        for (short, long) in (2..32).flat_map(|short| (1..=20).map(move |k| (short, 40 * k))) {
            signals.push(format!(
                "sequence.rolling-{window}(returns, {short}) - sequence.rolling-mean(returns, {long})"
            ));
        }
    }
    let scored =
        |signal| format!("align\ninput returns: vector\noutput score = abs(corr(lag({signal}, 1), returns))");
    let formulas: Vec<_> =
        signals.iter().map(|signal| Program::from_text(&scored(signal))).collect::<Result<_, _>>()?;

    let start = Instant::now();
    let population = Population::new(&formulas)?;
    let results = match DeviceWorker::cuda(0) {
        Ok(gpu) => gpu.run_population(&population, &inputs)?,
        Err(error) => {
            println!("no GPU, so on the CPU: {error}");
            cpu.run_population(&population, &inputs)?
        }
    };
    println!("{} formulas scored in {:.2?}", formulas.len(), start.elapsed());

    let score = |k: usize| results[k].as_ref().ok()?["score"].as_scalar();
    let mut ranking: Vec<_> = (0..formulas.len()).filter_map(|k| Some((score(k)?, k))).collect();
    ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
    for &(score, k) in ranking.iter().take(3) {
        assert_eq!(results[k], cpu.run(&formulas[k], &inputs));
        println!("{score:.6}  {}", signals[k]);
    }
    Ok(())
}
