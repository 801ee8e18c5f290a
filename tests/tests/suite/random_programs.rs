//! On random well-typed programs: fused equals unfused, a sample in a batch equals that sample
//! alone, and a formula in a population equals that formula alone.
//!
//! `MATHBLOCKS_ROUNDS` multiplies the number of cases, and `MATHBLOCKS_SEED` draws other ones.

use fastrand::Rng;
use mathblocks::{BatchInput, BatchOptions, DeviceWorker, Population, Value};
use mathblocks_tests::programs::{Mix, inputs, program};
use mathblocks_tests::{TestWorker, Worker};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

crate::workers::on_both_devices!(
    fused_equals_unfused,
    a_sample_equals_its_own_run,
    a_formula_equals_its_own_run
);

/// Runs `check` on seeds and mixes. It says how many values it compared and how many were valid, and most must be.
fn for_all(cases: u32, mixes: &'static [Mix], check: impl Fn(&mut Rng, Mix) -> (usize, usize)) {
    let number =
        |name, default| std::env::var(name).map_or(default, |text: String| text.parse::<u32>().unwrap());
    let cases = cases * number("MATHBLOCKS_ROUNDS", 1);
    let rng_seed = RngSeed::Fixed(number("MATHBLOCKS_SEED", 7).into());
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
    for_all(40, &[Mix::Chains, Mix::Everything], |rng, mix| {
        let length = length(rng, mix);
        let inputs = inputs(rng, length);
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
    for_all(24, &[Mix::Scalars, Mix::Chains, Mix::Everything], |rng, mix| {
        let count = if mix == Mix::Scalars { 1300 } else { 11 };
        let length = rng.usize(4..12);
        let first = inputs(rng, length);
        let (program, _) = program(rng, &first, mix);
        let shared: Vec<bool> = (0..first.len()).map(|k| k != 4 && rng.u8(..4) == 0).collect();
        let mut sample = |_| {
            let length = if rng.u8(..8) == 0 { length + 1 } else { length };
            let mut own = inputs(rng, length);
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
    for_all(5, &[Mix::Chains, Mix::Everything], |rng, mix| {
        let length = length(rng, mix);
        let inputs = inputs(rng, length);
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

/// All run in populations, as compiling ten thousand chains would take long. Every 40th also runs alone.
#[test]
#[ignore = "needs a GPU"]
fn ten_thousand_programs_give_the_same_bits_on_a_gpu() {
    let gpu = &DeviceWorker::cuda(0).unwrap();
    let check = |seed: u64| {
        let rng = &mut Rng::with_seed(seed);
        // The long ones are few enough for some steps to get a grid.
        for (length, count) in
            [(5 + seed as usize, 300), (rng.usize(100..600), 300), (rng.usize(2049..5000), 20), (20_000, 5)]
        {
            let inputs = inputs(rng, length);
            let mix = |k| if k % 2 == 0 { Mix::Everything } else { Mix::Chains };
            let (formulas, expected): (Vec<_>, Vec<_>) =
                (0..count).map(|k| program(rng, &inputs, mix(k))).unzip();
            let together = gpu.run_population(&Population::new(&formulas).unwrap(), &inputs).unwrap();
            let alone = (seed as usize % 2..count).step_by(40).map(|k| (k, gpu.run(&formulas[k], &inputs)));
            for (k, outputs) in together.into_iter().enumerate().chain(alone) {
                assert!(
                    outputs.unwrap().iter().map(|(_, value)| value).eq(&expected[k]),
                    "{}",
                    formulas[k].to_text()
                );
            }
        }
    };
    std::thread::scope(|scope| (0..16).for_each(|seed| drop(scope.spawn(move || check(seed)))));
}
