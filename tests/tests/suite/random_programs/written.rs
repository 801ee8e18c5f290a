//! Random texts with derivatives, loops, gates and fits give every worker the bits of one CPU thread.

use fastrand::Rng;
use mathblocks::fit::Fit;
use mathblocks::{BatchInput, BatchOptions, DeviceWorker, Outputs, Program, Result, Value};
use mathblocks_tests::programs::inputs_with_holes;
use mathblocks_tests::{TestWorker, Worker, own_inputs, scalar, setting, texts};

use super::generators;
use super::record::Record;

crate::workers::on_both_devices!(derivatives_loops_gates_and_fits_agree);

/// More than two blocks of threads, and no whole number of warps.
const SAMPLES: u64 = 300;

pub fn read(text: &str) -> Program {
    Program::from_text(text).unwrap_or_else(|error| panic!("{error}\nin\n{text}"))
}

pub fn values(outputs: Result<Outputs>) -> Result<Vec<Value>> {
    Ok(outputs?.iter().map(|(_, value)| value.clone()).collect())
}

fn on_each<'a, T>(
    workers: &'a [Worker],
    run: impl Fn(&Worker) -> T + 'a,
) -> impl Iterator<Item = (String, T)> + 'a {
    workers.iter().map(move |worker| (worker.to_string(), run(worker)))
}

pub fn compare_alone(
    record: &Record,
    group: &'static str,
    workers: &[Worker],
    program: &Program,
    inputs: &[(&'static str, Value)],
) {
    let inputs = own_inputs(program, inputs);
    let run = |worker: &Worker| values(worker.run(program, &inputs));
    let expected = run(&Worker::reference()).unwrap();
    record.compare(group, &expected, Value::is_valid, on_each(workers, run), || program.to_text());
}

/// Compares a batch with a single run of each sample, which takes another way through loops and gates.
fn compare_batch(record: &Record, group: &'static str, workers: &[Worker], text: &str) {
    let program = read(text);
    let reference = Worker::reference();
    let alone = |index| values(reference.run(&program, &[("i", scalar(index as f64))])).unwrap();
    let expected = Vec::from_iter((0..SAMPLES).flat_map(alone));
    let run = |worker: &Worker| {
        let options = BatchOptions::new().samples(0..SAMPLES);
        let batch = &worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options)?;
        let row = |row| program.outputs().filter_map(move |(name, _)| batch.value(name, row));
        Ok(Vec::from_iter((0..batch.samples()).flat_map(row)))
    };
    record.compare(group, &expected, Value::is_valid, on_each(workers, run), || text.into());
}

pub fn compare_loop(record: &Record, workers: &[Worker], rng: &mut Rng) {
    compare_batch(record, "programs with loops, in batches", workers, &texts::with_a_loop(rng));
}

pub fn compare_gates(record: &Record, workers: &[Worker], rng: &mut Rng) {
    compare_batch(record, "programs with gates, in batches", workers, &texts::with_gates(rng));
}

/// The report has every attempt's numbers, in digits that read back to their bits.
pub fn compare_fit(record: &Record, workers: &[Worker], rng: &mut Rng, most_rows: usize) {
    let text = texts::to_fit(rng);
    let program = read(&text);
    let rows = rng.usize(8..most_rows);
    let inputs = own_inputs(&program, &inputs_with_holes(rng, rows));
    let fit = inputs.into_iter().fold(Fit::new(&program), |fit, (name, value)| fit.input(name, value));
    let fit = fit.steps(5).restarts(if rng.u8(..4) == 0 { 2 } else { 0 });
    let run = |worker: &Worker| Ok(vec![serde_json::to_string(&fit.run(worker)?).unwrap()]);
    let expected = run(&Worker::reference()).unwrap();
    let is_valid = |report: &String| !report.contains("\"cause\"");
    record.compare("fits", &expected, is_valid, on_each(workers, run), || text.clone());
}

fn derivatives_loops_gates_and_fits_agree(device: &DeviceWorker) {
    let workers = &Worker::cpus_and(device);
    let record = Record::new();
    for (position, mut rng) in generators(1, 12 * setting("MATHBLOCKS_ROUNDS", 1)) {
        let rng = &mut rng;
        let inputs = inputs_with_holes(rng, 5 + 7 * (position % 12));
        compare_alone(
            &record,
            "programs with derivatives",
            workers,
            &read(&texts::with_derivatives(rng)),
            &inputs,
        );
        compare_loop(&record, workers, rng);
        if position % 2 == 0 {
            compare_gates(&record, workers, rng);
        } else {
            compare_fit(&record, workers, rng, 60);
        }
    }
    record.finish();
}
