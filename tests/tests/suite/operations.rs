//! What holds for every operation: its regression cases, and the same bits on every worker.

use std::collections::HashSet;

use mathblocks::{Kind, Value};
use mathblocks_ops::runtime::{CPU_GRAIN, Declaration, MAX_BLOCKS, WORK_PER_BLOCK, declarations};
use mathblocks_tests::operands::{Data, bearable, operands};
use mathblocks_tests::{TestWorker, Worker, for_selected, setting};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Groups, warps, leaves, blocks, chunks, sort tiles, the second block, and a simulated grid's second round.
const DEVICE_THRESHOLDS: [usize; 11] =
    [1, 4, 8, 32, 64, 128, 512, 1024, WORK_PER_BLOCK, 4096, 3 * WORK_PER_BLOCK];
const CPU_THRESHOLDS: [usize; 9] = [1, 8, 64, 256, 512, 4096, CPU_GRAIN / 8, CPU_GRAIN / 4, CPU_GRAIN];
/// A second round of the grid's exchange, its second warp, and the largest grid.
const GRID_THRESHOLDS: [usize; 3] = [32 * WORK_PER_BLOCK, 256 * WORK_PER_BLOCK, MAX_BLOCKS * WORK_PER_BLOCK];

#[test]
fn identifiers_and_numbers_are_unique() {
    let mut ids = HashSet::new();
    let mut numbers = HashSet::new();
    for operation in declarations() {
        assert!(
            ids.insert(operation.id) && numbers.insert((operation.family, operation.opcode)),
            "{}",
            operation.id
        );
        for (name, _) in operation.samples {
            assert!(
                operation.operands.iter().any(|operand| operand.name == *name),
                "{}: {name}",
                operation.id
            );
        }
    }
}

#[test]
fn the_reference_is_up_to_date() {
    let current = include_str!("../../../docs/operations.md") == mathblocks_tests::reference::reference();
    assert!(current, "run `cargo run -p mathblocks-tests --bin reference`");
}

fn check_cases(worker: &Worker) {
    let failures = for_selected(|operation| {
        let cases = mathblocks::Operation::find(operation.id).unwrap().regression_cases().into_iter();
        let check =
            |case: mathblocks::consumer::RegressionCase| match worker.apply(operation.id, &case.operands) {
                Ok(result) if case.accepts(&result) => None,
                outcome => Some(format!("{}: {} gave {outcome:?}", operation.id, case.text)),
            };
        cases.filter_map(check).collect::<Vec<_>>()
    })
    .concat();
    assert!(failures.is_empty(), "on {}:\n{}", worker, failures.join("\n"));
}

#[test]
fn regression_cases_hold_on_the_cpu() {
    Worker::cpus().iter().for_each(check_cases);
}

#[test]
fn regression_cases_hold_on_the_simulated_device() {
    check_cases(&Worker::simulated());
}

#[test]
#[ignore = "needs a GPU"]
fn regression_cases_hold_on_a_gpu() {
    check_cases(&Worker::gpu());
}

/// Compares the workers with the reference just below, on and just above each threshold.
fn parity(
    operation: &Declaration,
    workers: &[Worker],
    thresholds: &[usize],
    rounds: u32,
) -> Result<(), String> {
    let reference = Worker::reference();
    let valid = std::cell::Cell::new(0);
    let compare = |operands: Vec<Value>| {
        let expected = reference.apply(operation.id, &operands);
        valid.update(|count| count + u32::from(expected.as_ref().is_ok_and(Value::is_valid)));
        for worker in workers {
            let actual = worker.apply(operation.id, &operands);
            prop_assert_eq!(&actual, &expected, "on {} with {:?}", worker, operands);
        }
        Ok(())
    };
    let mut failure = Ok(());
    let rounds = std::env::var("MATHBLOCKS_ROUNDS")
        .map_or(rounds, |rounds| rounds.parse().expect("a number of rounds"));
    for size in thresholds.iter().flat_map(|&size| size - 1..=size + 1) {
        let rng_seed = RngSeed::Fixed((size * 1000 + operation.opcode as usize) as u64);
        let config = Config {
            cases: rounds,
            rng_seed,
            failure_persistence: None,
            max_shrink_iters: 0,
            ..Config::default()
        };
        let size = bearable(operation, size);
        let outcome = TestRunner::new(config)
            .run(&(prop::sample::select(&Data::ALL), any::<u64>()), |(data, seed)| {
                compare(operands(operation, size, false, data, seed))
            });
        failure =
            failure.and(outcome.map_err(|error| format!("{} at size {size}: {error:.1500}", operation.id)));
    }
    failure?;
    if valid.get() == 0 {
        // A long series is never drawn without holes, and some operations accept no other.
        let size = bearable(operation, thresholds[thresholds.len() - 1]);
        compare(operands(operation, size, false, Data::Random, 1).into_iter().map(filled).collect())
            .map_err(|error| format!("{} at size {size}, without holes: {error:.1500}", operation.id))?;
    }
    if valid.get() == 0 {
        return Err(format!("{}: no drawn operands gave a valid result", operation.id));
    }
    Ok(())
}

/// The same value, with 1 in each missing cell.
fn filled(value: Value) -> Value {
    let Some(cells) = value.as_cells() else { return value };
    let cells = Vec::from_iter(cells.iter().map(|&cell| if cell.is_nan() { 1.0 } else { cell }));
    match (value.kind(), &value.ty().sizes()[..]) {
        (Kind::Series, _) => Value::series(cells).unwrap(),
        (Kind::Frame, &[Some(rows), Some(columns)]) => Value::frame(rows, columns, cells).unwrap(),
        _ => value,
    }
}

fn check_parity(workers: &[Worker], thresholds: &[usize], rounds: u32) {
    let failures = for_selected(|operation| parity(operation, workers, thresholds, rounds).err());
    let failures: Vec<_> = failures.into_iter().flatten().collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn threads_and_instruction_sets_give_the_same_bits() {
    check_parity(&Worker::cpus(), &CPU_THRESHOLDS, 1);
}

#[test]
fn the_simulated_device_gives_the_same_bits() {
    check_parity(&[Worker::simulated()], &DEVICE_THRESHOLDS, 1);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_gives_the_same_bits() {
    check_parity(&[Worker::gpu()], &DEVICE_THRESHOLDS, 3);
}

#[test]
#[ignore = "needs a GPU"]
fn large_grids_of_a_gpu_give_the_same_bits() {
    check_parity(&[Worker::gpu()], &GRID_THRESHOLDS, 1);
}

/// A million cases, or `MATHBLOCKS_CASES`, shared evenly by the operations. Most are the samples of a batch, with a block each. The others
/// have the operation's own kernel, a quarter of them on a grid. Operations whose cost grows fast stay small.
#[test]
#[ignore = "needs a GPU"]
fn a_million_cases_give_the_same_bits_on_a_gpu() {
    const ALONE: usize = 100;
    let each = setting("MATHBLOCKS_CASES", 1_000_000).div_ceil(declarations().count());
    let in_batch = each.saturating_sub(ALONE).max(ALONE);
    let gpu = Worker::gpu();
    let reference = Worker::reference();
    let counts = for_selected(|operation| {
        let mut rng = fastrand::Rng::with_seed((operation.family * 1000 + operation.opcode) as u64);
        let has_matrix =
            operation.operands.iter().chain([&operation.result]).any(|parameter| parameter.kind.rank() == 2);
        let is_light = !has_matrix && operation.sequential.is_none() && operation.largest == usize::MAX;
        let mut draw = |sizes: std::ops::Range<usize>| {
            let size = bearable(operation, rng.usize(sizes));
            let data = Data::ALL[rng.usize(..Data::ALL.len())];
            operands(operation, size, rng.bool(), data, rng.u64(..))
        };
        let large = if is_light { WORK_PER_BLOCK + 1..16 * WORK_PER_BLOCK } else { 46..64 };
        for case in 0..ALONE {
            let operands = draw(if case % 4 == 0 { large.clone() } else { 0..46 });
            assert_eq!(
                gpu.apply(operation.id, &operands),
                reference.apply(operation.id, &operands),
                "{} on {operands:?}",
                operation.id
            );
        }
        let samples: Vec<_> =
            (0..in_batch).map(|case| draw(0..if is_light && case % 8 == 0 { 600 } else { 14 })).collect();
        let results = gpu.apply_to_each(operation.id, &samples);
        let expected = reference.apply_to_each(operation.id, &samples);
        for ((result, expected), operands) in results.iter().zip(&expected).zip(&samples) {
            assert_eq!(result, expected, "{} on {operands:?}", operation.id);
        }
        expected.iter().filter(|value| value.is_valid()).count()
    });
    println!(
        "compared: {} cases of {} operations; {} ran in batches, and {} of those were valid",
        (in_batch + ALONE) * counts.len(),
        counts.len(),
        in_batch * counts.len(),
        counts.iter().sum::<usize>()
    );
    assert!(!counts.contains(&0));
}
