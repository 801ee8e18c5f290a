//! On random well-typed programs: fused equals unfused, a sample in a batch equals that sample
//! alone, and a formula in a population equals that formula alone.
//!
//! `MATHBLOCKS_ROUNDS` multiplies the number of cases, and `MATHBLOCKS_SEED` draws other ones.

mod at_scale;
pub mod generations;
mod record;
mod written;

use fastrand::Rng;
use mathblocks::{BatchInput, BatchOptions, DeviceWorker, Population, Value};
use mathblocks_tests::programs::{Mix, inputs, inputs_with_holes, program};
use mathblocks_tests::{TestWorker, Worker, setting};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

crate::workers::on_both_devices!(
    fused_equals_unfused,
    a_sample_equals_its_own_run,
    a_formula_equals_its_own_run
);

fn seed() -> u64 {
    setting("MATHBLOCKS_SEED", 7) as u64
}

/// So many generators for a test, which differ from those of a test with another label.
fn generators(label: u64, count: usize) -> impl Iterator<Item = (usize, Rng)> {
    let mut first = Rng::with_seed(seed() << 8 | label);
    (0..count).map(move |position| (position, first.fork()))
}

fn inputs_for(mix: Mix, rng: &mut Rng, length: usize) -> Vec<(&'static str, Value)> {
    if mix == Mix::Holes { inputs_with_holes(rng, length) } else { inputs(rng, length) }
}

/// Runs `check` on seeds and mixes. It says how many values it compared and how many were valid, and most must be.
fn for_all(cases: u32, mixes: &'static [Mix], check: impl Fn(&mut Rng, Mix) -> (usize, usize)) {
    let cases = cases * setting("MATHBLOCKS_ROUNDS", 1) as u32;
    let rng_seed = RngSeed::Fixed(seed());
    let config = ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    };
    let tally = std::cell::Cell::new((0, 0));
    let run = |(seed, mix)| {
        let (compared, valid) = check(&mut Rng::with_seed(seed), mix);
        tally.update(|tally| (tally.0 + compared, tally.1 + valid));
        Ok(())
    };
    TestRunner::new(config).run(&(any::<u64>(), prop::sample::select(mixes)), run).unwrap();
    let (compared, valid) = tally.get();
    println!("{cases} cases, {compared} values, {valid} valid");
    assert!(2 * valid > compared, "only {valid} of {compared} values were valid");
}

fn tally<'a>(values: impl Iterator<Item = &'a Value>) -> (usize, usize) {
    values.fold((0, 0), |(all, valid), value| (all + 1, valid + usize::from(value.is_valid())))
}

/// Lengths for one block, and now and then for a grid.
fn length(rng: &mut Rng, mix: Mix) -> usize {
    match rng.u8(..4) {
        0 => rng.usize(2049..6000),
        _ if mix == Mix::Chains => rng.usize(..1500),
        _ => rng.usize(4..40),
    }
}

fn fused_equals_unfused(device: &DeviceWorker) {
    let workers = Worker::cpus_and(device);
    for_all(60, &[Mix::Chains, Mix::Everything, Mix::Holes], |rng, mix| {
        let length = length(rng, mix);
        let inputs = inputs_for(mix, rng, length);
        let (program, expected) = program(rng, &inputs, mix);
        for worker in &workers {
            let outputs = worker.run(&program, &inputs).unwrap();
            let values: Vec<_> = outputs.iter().map(|(_, value)| value.clone()).collect();
            assert_eq!(values, expected, "on {}:\n{}", worker, program.to_text());
        }
        tally(expected.iter())
    });
}

fn a_sample_equals_its_own_run(device: &DeviceWorker) {
    let workers = Worker::cpus_and(device);
    let reference = Worker::reference();
    for_all(32, &[Mix::Scalars, Mix::Chains, Mix::Everything, Mix::Holes], |rng, mix| {
        let count = if mix == Mix::Scalars { 1300 } else { 11 };
        let length = rng.usize(4..12);
        let first = inputs_for(mix, rng, length);
        let (program, _) = program(rng, &first, mix);
        let shared: Vec<bool> = (0..first.len()).map(|k| k != 4 && rng.u8(..4) == 0).collect();
        let mut sample = |_| {
            let length = if rng.u8(..8) == 0 { length + 1 } else { length };
            let mut own = inputs_for(mix, rng, length);
            own.iter_mut()
                .zip(&first)
                .zip(&shared)
                .filter(|(_, shared)| **shared)
                .for_each(|((own, first), _)| *own = first.clone());
            if rng.u8(..16) == 0 {
                own[4].1 = Value::invalid(own[4].1.kind());
            }
            own
        };
        let samples: Vec<_> = (0..count).map(&mut sample).collect();
        let columns: Vec<Vec<Value>> =
            (0..first.len()).map(|k| samples.iter().map(|own| own[k].1.clone()).collect()).collect();
        let input = |k: usize| {
            if shared[k] { BatchInput::Shared(first[k].1.clone()) } else { BatchInput::Values(&columns[k]) }
        };
        let given: Vec<_> = (0..first.len()).map(|k| (first[k].0, input(k))).collect();
        let expected: Vec<_> = samples.iter().map(|own| reference.run(&program, own).unwrap()).collect();
        for worker in &workers {
            let batch = worker.run_batch_with(&program, &given, &BatchOptions::new()).unwrap();
            for (k, (name, value)) in expected
                .iter()
                .enumerate()
                .flat_map(|(k, outputs)| outputs.iter().map(move |output| (k, output)))
            {
                assert_eq!(
                    batch.value(name, k).as_ref(),
                    Some(value),
                    "`{name}` of {k} on {}:\n{}",
                    worker,
                    program.to_text()
                );
            }
        }
        tally(expected.iter().take(11).flat_map(|outputs| outputs.iter().map(|(_, value)| value)))
    });
}

fn a_formula_equals_its_own_run(device: &DeviceWorker) {
    let workers = Worker::cpus_and(device);
    for_all(8, &[Mix::Chains, Mix::Everything, Mix::Holes], |rng, mix| {
        let length = length(rng, mix);
        let inputs = inputs_for(mix, rng, length);
        let (mut formulas, mut expected): (Vec<_>, Vec<_>) =
            (0..14).map(|_| program(rng, &inputs, mix)).unzip();
        formulas.extend_from_within(..2);
        expected.extend_from_within(..2);
        let population = Population::new(&formulas).unwrap();
        for worker in &workers {
            for (k, outputs) in worker.run_population(&population, &inputs).unwrap().into_iter().enumerate() {
                let values: Vec<_> = outputs.unwrap().iter().map(|(_, value)| value.clone()).collect();
                assert_eq!(values, expected[k], "on {}:\n{}", worker, formulas[k].to_text());
            }
        }
        tally(expected.iter().flatten())
    });
}
