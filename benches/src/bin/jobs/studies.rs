//! Studies, beside the same work arranged by hand from batches.

use mathblocks::study::{Source, Study};
use mathblocks::{BatchInput, BatchOptions, Keep, Program};
use mathblocks_benches::Failure;

use crate::Bench;
use crate::models::{SCREEN, heston, mean_of_y};

const GATE: &str = "random.uniform(9, 0, i) < 0.001";

fn program(text: &str) -> mathblocks::Result<Program> {
    Program::from_text(&format!("input i: scalar\n{text}"))
}

fn mean(bench: &Bench, study: &Study) -> Result<f64, Failure> {
    let report = study.run(std::slice::from_ref(&bench.worker))?;
    Ok(report.summary("y").and_then(|y| y.mean.scalar()).ok_or("a sample is invalid")?)
}

fn split_by_hand(bench: &Bench, samples: u64) -> Result<f64, Failure> {
    let options = BatchOptions::new().samples(0..samples).keep(Keep::Where("passes"));
    let gate = program(&format!("output passes = {GATE}"))?;
    let survivors = bench.worker.run_batch_with(&gate, &[("i", BatchInput::Index)], &options)?;
    let indices = Vec::from_iter(survivors.indices().map(|index| index as f64));
    mean_of_y(bench, &program(&heston(252))?, BatchInput::Scalars(&indices), indices.len() as u64)
}

pub fn run(bench: &Bench) -> Result<(), Failure> {
    let samples = 1_000_000_000 / bench.arguments.divide;
    let study =
        |text: &str| program(text).map(|program| Study::new(&program, Source::Indices("i", 0..samples)));
    let jobs: [(_, &dyn Fn() -> _); 5] = [
        ("screen, as a study", &|| mean(bench, &study(SCREEN)?)),
        ("screen, with the best 100", &|| mean(bench, &study(SCREEN)?.largest("y", 100))),
        ("screen, with a quantile", &|| mean(bench, &study(SCREEN)?.quantile("y", 0.99))),
        ("gated", &|| mean(bench, &study(&format!("require {GATE}\n{}", heston(252)))?)),
        ("gated, split by hand", &|| split_by_hand(bench, samples)),
    ];
    jobs.into_iter().filter(|(name, _)| bench.wants(name)).try_for_each(|(name, job)| bench.time(name, job))
}
