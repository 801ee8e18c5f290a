//! Batches: what they keep, how they stream, and what they refuse.

use std::sync::Mutex;

use fastrand::Rng;
use mathblocks::{
    Aggregate, BatchInput, BatchOptions, CpuOptions, DeviceWorker, ErrorKind, Keep, Program, Value,
};
use mathblocks_tests::operands::{Data, bearable, operands};
use mathblocks_tests::{TestWorker, Worker, for_selected, scalar, vector};

crate::workers::on_both_devices!(
    every_operation_runs_in_a_batch,
    a_screen_keeps_the_true_samples_in_order,
    the_best_samples_come_first_and_ties_go_to_the_lowest_index,
    a_gate_and_a_ranking_combine_in_either_order,
    samples_that_cannot_be_decided_are_counted,
    aggregates_are_exact_and_merge_to_the_same_bits,
    columns_of_vectors_and_matrices_have_their_own_validity,
    sizes_may_differ_between_samples,
    columns_stay_on_the_device,
    a_batch_beyond_the_memory_streams_and_reports_progress,
    a_long_program_reuses_the_memory_of_its_intermediates,
    empty_intermediates_keep_their_own_validity,
);

pub fn parse(text: &str) -> Program {
    Program::from_text(text).unwrap()
}

/// The CPUs, the device, and the device with so little memory that a batch comes in many pieces.
pub fn workers(device: &DeviceWorker) -> Vec<Worker> {
    let mut all = Worker::cpus_and(device);
    all.push(Worker::Device(device.clone().with_memory_limit(1 << 20)));
    all
}

fn every_operation_runs_in_a_batch(device: &DeviceWorker) {
    let reference = Worker::reference();
    for_selected(|operation| {
        let sample = |k: usize| operands(operation, bearable(operation, 3 + k), true, Data::Random, k as u64);
        let samples: Vec<_> = (0..4).map(sample).collect();
        let alone: Vec<_> =
            samples.iter().map(|sample| reference.apply(operation.id, sample).unwrap()).collect();
        for worker in [&reference, &Worker::Device(device.clone())] {
            assert_eq!(worker.apply_to_each(operation.id, &samples), alone, "{} on {}", operation.id, worker);
        }
    });
}

const SCREEN: &str = "input i: scalar
    u = random.uniform(5, 0, i)
    output root = sqrt(u - 0.125)
    output hit = root > 0.93
    output step = floor(40 * root)
    output index = i";

/// One output of [`SCREEN`] for each of these samples alone.
fn alone(name: &str, samples: std::ops::Range<u64>) -> Vec<(u64, Value)> {
    let reference = Worker::reference();
    let program = parse(SCREEN);
    samples.map(|i| (i, reference.run(&program, &[("i", scalar(i as f64))]).unwrap()[name].clone())).collect()
}

const FAR: u64 = (1 << 53) - 20_001;

fn a_screen_keeps_the_true_samples_in_order(device: &DeviceWorker) {
    let samples = FAR..FAR + 20_001;
    let roots = alone("root", FAR..FAR + 20_001);
    let hits: Vec<_> = roots.into_iter().filter(|(_, root)| root.as_scalar() > Some(0.93)).collect();
    assert!(hits.len() > 100);
    for worker in workers(device) {
        let options = BatchOptions::new().samples(samples.clone()).keep(Keep::Where("hit"));
        let batch = worker.run_batch_with(&parse(SCREEN), &[("i", BatchInput::Index)], &options).unwrap();
        let rows: Vec<_> =
            batch.indices().enumerate().map(|(row, i)| (i, batch.value("root", row).unwrap())).collect();
        assert_eq!(rows, hits, "{}", worker);
        assert!(batch.indices().map(|i| i as f64).eq(batch.scalars("index").unwrap().iter().copied()));
    }
}

fn the_best_samples_come_first_and_ties_go_to_the_lowest_index(device: &DeviceWorker) {
    let steps: Vec<_> = alone("step", 3..9000)
        .into_iter()
        .filter_map(|(i, step)| Some((step.as_scalar()? as i64, i)))
        .collect();
    for (keep, sign, count) in [
        (Keep::Largest("step", 700), -1, 700),
        (Keep::Smallest("step", 5), 1, 5),
        (Keep::Largest("step", 0), -1, 0),
        (Keep::Smallest("step", 10_000), 1, 10_000),
    ] {
        let mut best = steps.clone();
        best.sort_by_key(|&(step, i)| (sign * step, i));
        best.truncate(count);
        for worker in workers(device) {
            let options = BatchOptions::new().samples(3..9000).keep(keep);
            let batch = worker.run_batch_with(&parse(SCREEN), &[("i", BatchInput::Index)], &options).unwrap();
            let rows = batch.scalars("step").unwrap().iter().map(|&step| step as i64).zip(batch.indices());
            assert_eq!(rows.collect::<Vec<_>>(), best, "{keep:?} on {}", worker);
        }
    }
}

fn a_gate_and_a_ranking_combine_in_either_order(device: &DeviceWorker) {
    let program = parse("input i: scalar; output pass = modulo(i, 7) == 3; output score = -abs(i - 70000)");
    for (best, expected) in [
        (Keep::Largest("score", 4), &[70_003, 69_996, 70_010, 69_989][..]),
        (Keep::Smallest("score", 3), &[3, 139_996, 10]),
        (Keep::Largest("score", 0), &[]),
    ] {
        for (k, worker) in workers(device).into_iter().enumerate() {
            let mut keeps = [Keep::Where("pass"), best];
            keeps.rotate_left(k % 2);
            let options = BatchOptions::new().samples(0..140_000).keep(keeps[0]).keep(keeps[1]);
            let batch = worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options).unwrap();
            assert_eq!(Vec::from_iter(batch.indices()), expected, "{keeps:?} on {}", worker);
            assert!(batch.booleans("pass").unwrap().all(|pass| pass == Some(true)));
            assert_eq!((batch.undecided_count(), batch.first_undecided()), (0, None));
        }
    }
}

fn samples_that_cannot_be_decided_are_counted(device: &DeviceWorker) {
    // The gate is invalid at 4 and true above 1. The score is invalid below 3.
    let program = parse(
        "input x: scalar\noutput pass = (x - 1) / abs(x - 4) > 0\noutput score = sqrt(x - 3)\noutput pair = vector.repeat(x, 2)",
    );
    let inputs = [("x", BatchInput::Scalars(&[0.0, 7.0, 2.0, 4.0, 12.0, 1.0]))];
    let gate = Keep::Where("pass");
    let best = Keep::Largest("score", 9);
    for (keeps, kept, undecided, first) in [
        (&[gate][..], &[101, 102, 104][..], 1, "sample 103: line 2: scalar.divide@1 with x = 3, y = 0:"),
        (&[best], &[104, 101, 103], 3, "sample 100: line 3: scalar.square-root@1 with x = -3:"),
        (&[gate, best], &[104, 101], 2, "sample 102: line 3: scalar.square-root@1 with x = -1:"),
    ] {
        for worker in workers(device) {
            let options =
                keeps.iter().copied().fold(BatchOptions::new().samples(100..106), BatchOptions::keep);
            let batch = worker.run_batch_with(&program, &inputs, &options).unwrap();
            assert_eq!(Vec::from_iter(batch.indices()), kept, "{keeps:?} on {}", worker);
            assert_eq!(batch.undecided_count(), undecided);
            let found = batch.first_undecided().unwrap().to_string();
            assert!(found.starts_with(first), "{found}");
        }
    }
    let late = parse("input i: scalar; output score = sqrt(139990 - i)");
    for worker in workers(device) {
        let options = BatchOptions::new().samples(5..140_000).keep(Keep::Smallest("score", 1));
        let batch = worker.run_batch_with(&late, &[("i", BatchInput::Index)], &options).unwrap();
        assert_eq!((batch.undecided_count(), batch.first_undecided().unwrap().index), (9, 139_991));
    }
}

#[test]
fn no_option_discards_an_earlier_one() {
    let program = parse("input i: scalar; output y = i; output big = i > 1");
    let run = |options: BatchOptions| {
        Worker::reference().run_batch_with(&program, &[("i", BatchInput::Index)], &options.samples(0..4))
    };
    let gate = Keep::Where("big");
    let best = Keep::Largest("y", 1);
    for keeps in [
        &[gate, gate][..],
        &[best, Keep::Smallest("y", 1)],
        &[gate, Keep::All],
        &[Keep::Nothing, best],
        &[gate, best, gate],
    ] {
        let error = run(keeps.iter().copied().fold(BatchOptions::new(), BatchOptions::keep)).unwrap_err();
        assert!(error.to_string().starts_with(&format!("a batch cannot keep {keeps:?}")), "{error}");
    }
    let refusal = |options| run(options).unwrap_err().to_string();
    assert_eq!(
        refusal(BatchOptions::new().samples(4..8)),
        "a batch has one range of samples, and got 4..8 and 0..4"
    );
    assert!(
        refusal(BatchOptions::new().histogram("y", &[1.0]).histogram("y", &[2.0]))
            .contains("two sets of edges")
    );

    let reports = Mutex::new(Vec::new());
    let report = |name| {
        let reports = &reports;
        move |done, _| reports.lock().unwrap().push((name, done))
    };
    let options = BatchOptions::new().aggregate("y").histogram("y", &[1.0]).aggregate("y");
    let batch = run(options.progress(report("bar")).progress(report("log"))).unwrap();
    assert_eq!(batch.aggregate("y").unwrap().histogram().1, [1, 3]);
    assert_eq!(*reports.lock().unwrap(), [("bar", 4), ("log", 4)]);
}

#[test]
fn a_piece_of_large_arrays_is_cut_to_the_memory_limit() {
    let program = parse("input i: scalar; output path = vector.repeat(i, 1000); output score = i");
    let done = Mutex::new(vec![0]);
    let options = BatchOptions::new().samples(0..100).keep(Keep::Largest("score", 1));
    let options = options.progress(|samples, _| done.lock().unwrap().push(samples));
    let worker = CpuOptions::default().threads(2).memory_limit(20 * 8000).build().unwrap();
    let batch = worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options).unwrap();
    assert_eq!(batch.value("path", 0), Some(vector([99.0; 1000])));
    assert!(done.lock().unwrap().windows(2).all(|ends| ends[1] - ends[0] <= 5));
}

fn aggregate(worker: &Worker, column: &[f64], edges: &[f64]) -> Aggregate {
    let options = BatchOptions::new().keep(Keep::Nothing).histogram("x", edges);
    let batch = worker.run_batch_with(
        &parse("input v: scalar\noutput x = v"),
        &[("v", BatchInput::Scalars(column))],
        &options,
    );
    batch.unwrap().aggregate("x").unwrap().clone()
}

fn aggregates_are_exact_and_merge_to_the_same_bits(device: &DeviceWorker) {
    let reference = Worker::reference();
    let edges = [-1.0, 0.0, 0.5];
    let valid = Data::Wide.numbers(&mut Rng::with_seed(1), 5000);
    let column: Vec<_> = valid.iter().copied().chain([f64::NAN, f64::INFINITY]).collect();
    let whole = aggregate(&reference, &column, &edges);
    let of_vector =
        |name| reference.apply(&format!("vector.{name}@1"), &[vector(valid.clone())]).unwrap().as_scalar();
    assert_eq!((whole.count(), whole.invalid_count()), (5000, 2));
    let rest = whole.valid_only();
    assert_eq!(
        [rest.sum(), rest.mean(), rest.minimum(), rest.maximum()],
        ["sum", "mean", "minimum", "maximum"].map(of_vector)
    );
    let in_bin = |bin| {
        valid.iter().filter(|&&x| edges.iter().filter(|&&edge| edge <= x).count() == bin).count() as u64
    };
    assert_eq!(rest.histogram(), (&edges[..], &[0, 1, 2, 3].map(in_bin)[..]));
    for worker in workers(device) {
        let mut merged =
            Aggregate::from_json(&aggregate(&worker, &column[1234..], &edges).to_json()).unwrap();
        merged.merge(&aggregate(&reference, &column[..1234], &edges)).unwrap();
        merged.merge(&aggregate(&worker, &[], &edges)).unwrap();
        assert_eq!(merged, whole, "{}", worker);
        // The variance of n consecutive whole numbers is (n^2 - 1) / 12, at any offset.
        let offset = aggregate(&worker, &Vec::from_iter((0..1000).map(|k| 4e15 + f64::from(k))), &[]);
        assert_eq!(offset.variance(), Some(999_999.0 / 12.0));
    }
}

/// A larger number moves the others' bits through all places in the words of the sums.
#[test]
fn sums_of_squares_carry_from_full_words() {
    let of = |column: &[f64]| aggregate(&Worker::reference(), column, &[]);
    let mut column = vec![2.0 - f64::EPSILON; 1000];
    assert_eq!(of(&column[1..]).variance(), Some(0.0));
    for exponent in 0..60 {
        column[0] = 2_f64.powi(exponent);
        let mut parts = of(&column[..1]);
        parts.pool(&of(&column[1..])).unwrap();
        assert_eq!(of(&column), parts, "{exponent}");
    }
}

#[test]
fn aggregates_round_once_at_both_ends_of_the_range() {
    let of = |column: &[f64]| aggregate(&Worker::reference(), column, &[]);
    assert_eq!(of(&[1e308, 1e308]).sum().or(of(&[1e308, -1e308]).variance()).or(of(&[]).mean()), None);
    assert_eq!(of(&[1e308, 1e308]).mean(), Some(1e308));
    assert_eq!(of(&[9007199254740992.0, 1.0, 5e-324]).sum(), Some(9007199254740994.0));
    let means = [&[5e-324, 0.0][..], &[1.5e-323, 0.0], &[1.0, -1.0, -5e-324], &[5e-324, 5e-324, 0.0]]
        .map(|column| of(column).mean().unwrap().to_bits());
    assert_eq!(means, [0.0, 1e-323, -0.0, 5e-324].map(f64::to_bits));
}

#[test]
fn a_stored_aggregate_opens_and_a_damaged_one_is_refused() {
    const STORED: &str = r#"{"format":"mathblocks-aggregate","version":1,"unit":["0","0","0","0"],"count":2,"invalid":1,"sum":["7",-1],"sum_of_squares":["37",-2],"extremes":[0.5,3.0],"edges":[1.0],"histogram":[1,1]}"#;
    let mut stored = Aggregate::from_json(STORED).unwrap();
    assert_eq!((stored.mean(), stored.invalid_count(), stored.first_invalid()), (None, 1, None));
    assert_eq!((stored.valid_only().mean(), stored.valid_only().variance()), (Some(1.75), Some(1.5625)));
    assert_eq!(stored, aggregate(&Worker::reference(), &[0.5, f64::NAN, 3.0], &[1.0]));
    for (good, bad) in [
        ("\"count\":2", "\"count\":3"),
        ("\"37\"", "\"1\""),
        ("-1]", "2000000000]"),
        ("[0.5,3.0]", "[2.0,3.0]"),
        ("\"version\":1", "\"version\":2"),
    ] {
        assert!(Aggregate::from_json(&STORED.replace(good, bad)).is_err(), "{bad}");
    }
    let error = stored.pool(&aggregate(&Worker::reference(), &[1.0], &[2.0])).unwrap_err();
    assert_eq!(error.to_string(), "the two aggregates' histograms have different edges");
}

fn columns_of_vectors_and_matrices_have_their_own_validity(device: &DeviceWorker) {
    let program = parse(
        "input a: matrix\ninput b: vector\noutput x = matrix.solve(a, b)\noutput big = sum(x) > 1\noutput same = b",
    );
    let a = [2.0, 0.0, 0.0, 4.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0];
    let b = [2.0, 2.0, 1.0, 1.0, f64::NAN, 0.0, 0.25, 0.5];
    let given = [("a", BatchInput::Matrices(&a, 2, 2)), ("b", BatchInput::Vectors(&b, 2))];
    for worker in workers(device) {
        let all = worker.run_batch_with(&program, &given, &BatchOptions::new()).unwrap();
        let invalid = Value::invalid(mathblocks::Kind::Vector);
        let expected = [vector([1.0, 0.5]), invalid.clone(), invalid, vector([0.25, 0.5])];
        assert_eq!([0, 1, 2, 3].map(|row| all.value("x", row).unwrap()), expected);
        assert!(all.booleans("big").unwrap().eq([Some(true), None, None, Some(false)]));
        let kept =
            worker.run_batch_with(&program, &given, &BatchOptions::new().keep(Keep::Where("big"))).unwrap();
        assert_eq!(
            (kept.samples(), kept.value("x", 0), kept.value("same", 0)),
            (1, Some(vector([1.0, 0.5])), Some(vector([2.0, 2.0])))
        );
    }
}

fn sizes_may_differ_between_samples(device: &DeviceWorker) {
    let program = parse("input n: scalar\noutput total = sum(vector.sort(vector.repeat(2, n)))");
    for worker in workers(device) {
        let batch = worker
            .run_batch_with(&program, &[("n", BatchInput::Index)], &BatchOptions::new().samples(0..40))
            .unwrap();
        assert_eq!(batch.scalars("total").unwrap(), Vec::from_iter((0..40).map(|n| 2.0 * f64::from(n))));
    }
    let error = device
        .clone()
        .with_memory_limit(1 << 20)
        .run_batch(&program, &[("n", BatchInput::Scalars(&[1.0, 1e9]))])
        .unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::OutOfMemory { .. }), "{error}");
}

fn columns_stay_on_the_device(device: &DeviceWorker) {
    let numbers = Vec::from_iter((0..3001).map(f64::from));
    let x = device.upload(BatchInput::Scalars(&numbers[..1500])).unwrap();
    let pairs = device.upload(BatchInput::Vectors(&numbers[1..], 2)).unwrap();
    let program = parse("input x: scalar\noutput y = 1 / x\noutput copy = x");
    let first = device
        .run_batch_with(
            &program,
            &[("x", BatchInput::Resident(&x))],
            &BatchOptions::new().keep(Keep::OnDevice),
        )
        .unwrap();
    let y = first.column("y").unwrap();
    assert!(y.download().unwrap()[0].is_nan() && y.download().unwrap()[4] == 0.25);
    assert_eq!(first.column("copy").unwrap().download().unwrap(), numbers[..1500]);

    let program = parse("input y: scalar\ninput v: vector\noutput z = y * sum(v)");
    let given = [("y", BatchInput::Resident(y)), ("v", BatchInput::Resident(&pairs))];
    let second = device.clone().with_memory_limit(1 << 15).run_batch(&program, &given).unwrap();
    assert_eq!(
        second.scalars("z").unwrap()[1..],
        Vec::from_iter((1..1500).map(f64::from).map(|k| 1.0 / k * (4.0 * k + 3.0)))
    );
    assert!(
        DeviceWorker::simulated()
            .run_batch(&program, &given)
            .unwrap_err()
            .to_string()
            .contains("another worker's")
    );
    assert!(matches!(
        Worker::reference().run_batch_with(&program, &given, &BatchOptions::new()).unwrap_err().kind(),
        ErrorKind::Unsupported(_)
    ));
}

fn a_batch_beyond_the_memory_streams_and_reports_progress(device: &DeviceWorker) {
    let x = Vec::from_iter((0..30_001).map(f64::from));
    let reports = Mutex::new(Vec::new());
    let options = BatchOptions::new().progress(|done, all| reports.lock().unwrap().push((done, all)));
    let small = device.clone().with_memory_limit(x.len());
    let batch = small
        .run_batch_with(
            &parse("input x: scalar\noutput y = x + x"),
            &[("x", BatchInput::Scalars(&x))],
            &options,
        )
        .unwrap();
    assert!(batch.scalars("y").unwrap().iter().zip(&x).all(|(y, x)| *y == 2.0 * x));
    let reports = reports.lock().unwrap();
    assert!(
        reports.len() >= 16 && reports.is_sorted() && reports.last() == Some(&(30_001, 30_001)),
        "{reports:?}"
    );
}

fn a_long_program_reuses_the_memory_of_its_intermediates(device: &DeviceWorker) {
    // Each vector takes about 4,000 bytes, so those of one sample together are nearly 5 times the limit.
    let mut text = String::from("input i: scalar\nv0 = vector.repeat(i, 500)\n");
    for k in 1..=32 {
        let shortened = if k % 2 == 0 { "sequence.rolling-sum(v, 2)" } else { "vector.reverse(v)" };
        text += &format!("v{k} = {shortened} * 0.5 + i\n").replace("(v", &format!("(v{}", k - 1));
    }
    let program = parse(&(text + "output y = sum(v32) + sum(v1)"));
    let run = |worker: Worker| {
        let options = BatchOptions::new().samples(0..3);
        let batch = worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options).unwrap();
        batch.scalars("y").unwrap().to_vec()
    };
    assert_eq!(run(Worker::Device(device.clone().with_memory_limit(80_000))), run(Worker::reference()));
}

fn empty_intermediates_keep_their_own_validity(device: &DeviceWorker) {
    let program = parse(
        "input x: scalar
        good = vector.repeat(x, 0)
        bad = vector.repeat(log(x), 0)
        output a = sum(vector.concatenate(good, good))
        output b = sum(vector.concatenate(good, bad))",
    );
    for worker in workers(device) {
        let batch = worker.run_batch(&program, &[("x", BatchInput::Scalars(&[-1.0, 1.0]))]).unwrap();
        let validity = |name| [0, 1].map(|row| batch.value(name, row).unwrap().is_valid());
        assert_eq!([validity("a"), validity("b")], [[true, true], [false, true]], "{worker}");
    }
}

#[test]
fn a_batch_names_what_is_unfit() {
    let program = parse("input x: scalar\ninput y: scalar\noutput sum = x + y");
    let message = |y, options| {
        let given = [("x", BatchInput::Scalars(&[1.0, 2.0])), ("y", y)];
        Worker::reference().run_batch_with(&program, &given, &options).unwrap_err().to_string()
    };
    let options = BatchOptions::new;
    assert_eq!(message(BatchInput::Scalars(&[1.0]), options()), "input `y`: expected 2 samples, found 1");
    assert_eq!(
        message(BatchInput::Booleans(&[true]), options()),
        "input `y`: expected scalar, found a column of booleans"
    );
    assert_eq!(
        message(BatchInput::Vectors(&[1.0; 3], 2), options()),
        "input `y`: 3 numbers cannot be cut into samples of the sizes [2]"
    );
    assert_eq!(message(BatchInput::Index, options().samples(5..8)), "input `x`: expected 3 samples, found 2");
    assert_eq!(
        message(BatchInput::Index, options().keep(Keep::Where("sum"))),
        "output `sum`: expected a boolean, found scalar"
    );
    assert_eq!(
        message(BatchInput::Index, options().aggregate("total")),
        "the program's outputs: nothing is named `total`"
    );
    assert!(message(BatchInput::Index, options().histogram("sum", &[1.0, 1.0])).contains("edge 1 is 1"));
    assert!(message(BatchInput::Index, options().samples(0..1 << 54)).contains("not a range within"));
}
