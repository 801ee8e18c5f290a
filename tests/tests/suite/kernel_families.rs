//! One small test for each family of kernels, quick enough for `compute-sanitizer`. Each compares with the CPU.
//!
//! `scripts/check-on-gpu.sh` runs them under the sanitizers, together with the consumers' dispatcher.

use std::fmt::Debug;

use fastrand::Rng;
use mathblocks::fit::Fit;
use mathblocks::search::{Context, Generation};
use mathblocks::study::{Source, Study};
use mathblocks::{BatchInput, BatchOptions, DeviceWorker, Keep, Population, Program, TextOptions, Value};
use mathblocks_ops::runtime::WORK_PER_BLOCK;
use mathblocks_tests::operands::{Data, bearable, operands};
use mathblocks_tests::programs::inputs_with_holes;
use mathblocks_tests::{TestWorker, Worker, for_selected, own_inputs, scalar};

crate::workers::on_both_devices!(
    chains,
    reductions,
    factorisations,
    prefixes,
    prefixes_with_holes,
    prefixes_with_groups,
    windows,
    repeats,
    repeats_that_outgrow_their_room,
    interpreter,
    samples_with_loops,
    choice_gathering_and_summary,
    studies,
    tapes,
    fits,
);

/// One block with a part of a warp, and a grid of three.
const LENGTHS: [usize; 2] = [70, 2 * WORK_PER_BLOCK + 5];

fn compare<T: PartialEq + Debug>(device: &DeviceWorker, run: impl Fn(&Worker) -> T) {
    assert_eq!(run(&Worker::Device(device.clone())), run(&Worker::reference()));
}

fn data(length: usize) -> Vec<(&'static str, Value)> {
    inputs_with_holes(&mut Rng::with_seed(1), length)
}

/// An expression over some of the data, and those inputs.
fn formula(text: &str, data: &[(&'static str, Value)]) -> (Program, Vec<(&'static str, Value)>) {
    let options =
        data.iter().fold(TextOptions::default(), |options, (name, value)| options.input(name, value.ty()));
    let program = Program::from_expression(text, &options).unwrap_or_else(|error| panic!("{error}"));
    let inputs = own_inputs(&program, data);
    (program, inputs)
}

fn valid(value: &Value, text: &str) -> Value {
    assert!(value.is_valid(), "{text}");
    value.clone()
}

fn compare_each(device: &DeviceWorker, texts: &[&str]) {
    for data in LENGTHS.map(data) {
        for text in texts {
            let (program, inputs) = formula(text, &data);
            compare(device, |worker| valid(&worker.run(&program, &inputs).unwrap()["value"], text));
        }
    }
}

/// Each text comes three times, with another number for `#`.
fn compare_together(device: &DeviceWorker, texts: &[&str]) {
    let data = data(700);
    let variants = texts.iter().flat_map(|text| ["2", "3", "4"].map(|number| text.replace('#', number)));
    let texts = Vec::from_iter(variants);
    let population =
        Population::new(&Vec::from_iter(texts.iter().map(|text| formula(text, &data).0))).unwrap();
    compare(device, |worker| {
        let results = worker.run_population(&population, &data).unwrap().into_iter().zip(&texts);
        Vec::from_iter(results.map(|(outputs, text)| valid(&outputs.unwrap()["value"], text)))
    });
}

/// Each operation's own kernel, on one block, and on a grid unless that takes long.
#[test]
#[ignore = "needs a GPU"]
fn operations() {
    let device = DeviceWorker::cuda(0).unwrap();
    let counts = for_selected(|operation| {
        let is_light = operation.sequential.is_none() && operation.largest == usize::MAX;
        let has_matrix = operation.operands.iter().chain([&operation.result]).any(|one| one.kind.rank() == 2);
        // A square matrix of 50 rows has more elements than one block takes.
        let sizes = [9].into_iter().chain(is_light.then_some(if has_matrix { 50 } else { LENGTHS[1] }));
        let drawn = sizes.map(|size| operands(operation, bearable(operation, size), true, Data::Random, 1));
        let cases = mathblocks::Operation::find(operation.id).unwrap().regression_cases();
        let all = Vec::from_iter(drawn.chain(cases.into_iter().take(1).map(|case| case.operands)));
        all.iter()
            .for_each(|given| compare(&device, |worker| (operation.id, worker.apply(operation.id, given))));
        all.len()
    });
    println!("compared: {} cases of {} operations", counts.iter().sum::<usize>(), counts.len());
}

fn chains(device: &DeviceWorker) {
    compare_each(
        device,
        &["exp(x) * c + sin(1e9 * y)", "where(mask, x, y) > c", "if(s > 0, log(s), t)", "exp(c) / k"],
    );
}

fn reductions(device: &DeviceWorker) {
    let texts = [
        "sum(x * y)",
        "mean(exp(y))",
        "dot(x + c, y)",
        "var(x - y)",
        "max(sin(y))",
        "count(x < y)",
        "norm(x + y)",
    ];
    compare_each(device, &texts);
}

/// Two blocks hold the rows of an elimination, and a sum down columns takes three rounds.
fn factorisations(device: &DeviceWorker) {
    let rng = &mut Rng::with_seed(1);
    let mut random = |m, n| Value::matrix(m, n, (0..m * n).map(|_| rng.f64()).collect()).unwrap();
    let data = [("a", random(131, 131)), ("tall", random(300, 40))];
    for text in ["matrix.determinant(a)", "matrix.cholesky(matrix.gram(tall))", "matrix.column-sums(tall)"] {
        let (program, inputs) = formula(text, &data);
        compare(device, |worker| valid(&worker.run(&program, &inputs).unwrap()["value"], text));
    }
}

fn prefixes(device: &DeviceWorker) {
    let texts = ["each-row:rank(M)", "each-column:cumsum(M)", "each-column:median(M)", "each-row:diff(M, 1)"];
    compare_each(
        device,
        &texts.map(|text| text.replace('M', "matrix(coalesce(h, 0))")).each_ref().map(String::as_str),
    );
}

fn prefixes_with_holes(device: &DeviceWorker) {
    compare_each(device, &["median(s)", "rank(s)", "cs_rank(f)", "each-column:zscore(h)", "rank_ic(f, h)"]);
}

fn prefixes_with_groups(device: &DeviceWorker) {
    compare_each(device, &["group_mean(s, groups)", "group_rank(h, f)", "by-group:vector.median(t, groups)"]);
}

fn windows(device: &DeviceWorker) {
    let texts = [
        "ts_mean(h, 3, 1)",
        "ts_std(s, 65, 2)",
        "ts_corr(f, h, 5, 2)",
        "ts_rank(h, 4, 1)",
        "ts_median(h, 5, 1)",
    ];
    compare_each(device, &texts);
    compare_each(device, &["ts_max(h, 6, 1)", "ts_ema(h, 0.25)", "ts_cumsum(h)"]);
}

fn repeats(device: &DeviceWorker) {
    let texts = ["vector.sort(y * #)", "ts_mean(h, #, 1)", "cs_rank(h * #)", "group_mean(s * #, groups)"];
    compare_together(device, &texts);
    compare_together(device, &["each-row:cumsum(m * #)"]);
    let program = Program::from_text("input v: vector; output y = median(exp(v) + cumsum(v))").unwrap();
    let numbers = Data::Random.numbers(&mut Rng::with_seed(2), 9 * 40);
    compare(device, |worker| {
        worker
            .run_batch(&program, &[("v", BatchInput::Vectors(&numbers, 40))])
            .unwrap()
            .scalars("y")
            .unwrap()
            .to_vec()
    });
}

/// One thread notes such a sample with an atomic access, and the block goes on to its next sample.
fn repeats_that_outgrow_their_room(device: &DeviceWorker) {
    let rng = &mut Rng::with_seed(1);
    let count = 4 * device.info().multiprocessors + 9;
    let mut sample = |_| {
        let n = if rng.bool() { 2 } else { 5 };
        vec![Value::matrix(n, n, (0..n * n).map(|_| rng.f64()).collect()).unwrap(), scalar((n - 1) as f64)]
    };
    let samples = Vec::from_iter((0..count).map(&mut sample));
    compare(device, |worker| worker.apply_to_each("matrix.schur-complement@1", &samples));
}

fn interpreter(device: &DeviceWorker) {
    compare_together(
        device,
        &["sin(x * #) + exp(y) * cos(x - y)", "mask and x * # < y", "coalesce(log(s), #)", "c ^ 2 / #"],
    );
}

fn samples_with_loops(device: &DeviceWorker) {
    let texts = [
        "loop t in 0..9 with x = 0 while x < 2 { next x = x + random.normal(1, t, i) }; output y = x",
        "output y = mean(exp(cumsum(random.normal-vector(1, i, 0, 40) / 9)))",
        "loop t in 0..4 with v = [i, 1] { next v = [[0, 1], [1, 1]] @ v }; output y = v[1] + linspace(0, 1, 300)[i]",
        "require i > 7; loop t in 0..floor(i / 100) with x = i { next x = sqrt(x) }; output y = x",
    ];
    for text in texts {
        let program = Program::from_text(&format!("input i: scalar; {text}")).unwrap();
        compare(device, |worker| {
            let options = BatchOptions::new().samples(0..300);
            let batch = worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options).unwrap();
            assert!(batch.value("y", 299).unwrap().is_valid(), "{text}");
            Vec::from_iter((0..300).map(|row| batch.value("y", row)))
        });
    }
}

const DRAWS: &str = "input i: scalar; output y = log(random.normal(1, 0, i) + 3), high = y > 1.5";

fn choice_gathering_and_summary(device: &DeviceWorker) {
    let program = Program::from_text(DRAWS).unwrap();
    for samples in [70, 9000] {
        for keep in [Keep::Where("high"), Keep::Largest("y", 5), Keep::Smallest("y", 3000)] {
            compare(device, |worker| {
                let options = BatchOptions::new().samples(0..samples).keep(keep).histogram("y", &[0.0, 1.0]);
                let batch = worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options).unwrap();
                let kept = batch.indices().zip(batch.scalars("y").unwrap().iter().map(|y| y.to_bits()));
                (Vec::from_iter(kept), batch.aggregate("y").unwrap().to_json())
            });
        }
    }
}

fn studies(device: &DeviceWorker) {
    let program = Program::from_text(&format!("{DRAWS}; require random.normal(1, 0, i) > -1")).unwrap();
    let study = Study::new(&program, Source::Indices("i", 0..9000)).quantile("y", 0.9).largest("y", 3);
    compare(device, |worker| study.run(std::slice::from_ref(worker)).unwrap().digest);
}

/// Many candidates get a block each, and one alone on many rows gets the grid.
fn tapes(device: &DeviceWorker) {
    let texts = ["0.5 * x + sin(1.5 * y) * exp(0.25 * x)", "2.5 * s - c", "x / y", "log(y) + 1.5"];
    for (length, texts) in [(600, &texts[..]), (LENGTHS[1], &texts[..1])] {
        compare(device, |worker| {
            let loss = "sqrt(mean((candidate - y) ^ 2))";
            let context = Context::new(worker, loss, &TextOptions::default(), &data(length)).unwrap();
            let generation = Generation::texts(texts);
            let scored = context.score(&generation).unwrap();
            let fitted = context.fit(&generation, 3).unwrap();
            assert!(fitted.losses().get(0).unwrap() < scored.get(0).unwrap());
            Vec::from_iter(
                (0..texts.len()).map(|k| (scored.get(k), fitted.losses().get(k), fitted.formula(k))),
            )
        });
    }
}

fn fits(device: &DeviceWorker) {
    let text = "input x: vector; parameter a = 1, b = 1; output residual = a * exp(b * x) - x";
    let program = Program::from_text(text).unwrap();
    for restarts in [0, 2] {
        let fit = Fit::new(&program).input("x", data(70).remove(0).1).steps(3).restarts(restarts);
        compare(device, |worker| fit.run(worker).unwrap().attempts);
    }
}
