//! Aggregates: what they withhold, what merges, and what is refused.

use std::ops::Range;

use mathblocks::{Aggregate, BatchInput, BatchOptions, DeviceWorker, ErrorKind, Keep, Program, Reason};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

use crate::batches::{parse, workers};

crate::workers::on_both_devices!(
    an_invalid_sample_withholds_every_statistic,
    the_first_invalid_sample_is_explained_wherever_its_inputs_are,
    ranges_merge_to_the_same_file_in_any_order,
    pieces_of_columns_merge_once,
    rare_numbers_of_any_size_are_summed_exactly,
);

fn summary(
    worker: &Worker,
    program: &Program,
    inputs: &[(&str, BatchInput)],
    options: BatchOptions,
) -> Aggregate {
    let output = worker.run_batch_with(program, inputs, &options.keep(Keep::Nothing).aggregate("y")).unwrap();
    output.aggregate("y").unwrap().clone()
}

/// The output `y` for a range of the input `i`, with these shared scalars.
fn of_range(worker: &Worker, program: &Program, shared: &[(&str, f64)], samples: Range<u64>) -> Aggregate {
    let shared = shared.iter().map(|&(name, value)| (name, BatchInput::Shared(scalar(value))));
    let inputs: Vec<_> = shared.chain([("i", BatchInput::Index)]).collect();
    summary(worker, program, &inputs, BatchOptions::new().samples(samples))
}

/// Why a merge is refused. The target must stay as it was.
fn refusal(target: &Aggregate, other: &Aggregate) -> String {
    let mut changed = target.clone();
    let error = changed.merge(other).unwrap_err();
    assert_eq!(changed.to_json(), target.to_json());
    error.to_string()
}

fn merged<'a>(parts: impl IntoIterator<Item = &'a Aggregate>) -> Aggregate {
    let mut parts = parts.into_iter().map(|part| Aggregate::from_json(&part.to_json()).unwrap());
    let mut total = parts.next().unwrap();
    parts.for_each(|part| total.merge(&part).unwrap());
    total
}

/// The first pass guesses the size of the numbers from a few, which these two are not among.
fn rare_numbers_of_any_size_are_summed_exactly(device: &DeviceWorker) {
    let program = parse("input x: scalar\noutput y = x");
    let sizes = [-500, -57, -49, -48, 7, 8, 53, 500].map(|exponent| 3.0 * 2_f64.powi(exponent));
    for worker in workers(device) {
        for (usual, rare) in
            sizes.into_iter().chain([5e-324, f64::MAX]).flat_map(|rare| [(0.0, rare), (1.0, rare)])
        {
            let mut column = vec![usual; 1024];
            column[1..3].copy_from_slice(&[rare, -rare]);
            let y = summary(&worker, &program, &[("x", BatchInput::Scalars(&column))], BatchOptions::new());
            assert_eq!(
                [y.sum(), y.minimum(), y.maximum()],
                [1022.0 * usual, -rare, rare.max(usual)].map(Some)
            );
            if usual == 0.0 && sizes.contains(&rare) {
                assert_eq!(y.variance(), Some(rare * rare / 512.0));
            }
        }
    }
}

fn an_invalid_sample_withholds_every_statistic(device: &DeviceWorker) {
    // The valid samples are the whole numbers from 7 to 140,000.
    let program = parse("input i: scalar\nroot = sqrt(140000 - i)\noutput y = where(root >= 0, i, 0)");
    for worker in workers(device) {
        let options = BatchOptions::new().samples(7..140_010).histogram("y", &[10.0]);
        let y = summary(&worker, &program, &[("i", BatchInput::Index)], options);
        assert_eq!([y.sum(), y.mean(), y.variance(), y.minimum(), y.maximum()], [None; 5]);
        assert_eq!(y.histogram(), (&[10.0][..], &[][..]));
        assert_eq!((y.count(), y.invalid_count()), (139_994, 9));

        let first = y.first_invalid().unwrap();
        assert_eq!((first.index, first.reason), (140_001, Some(Reason::NotFinite)), "{}", worker);
        assert!(
            first.to_string().starts_with("sample 140001: line 2: scalar.square-root@1 with x = -1:"),
            "{first}"
        );
        assert_eq!(Aggregate::from_json(&y.to_json()).unwrap().first_invalid(), Some(first));

        let valid = y.valid_only();
        assert_eq!([valid.mean(), valid.minimum(), valid.maximum()], [70_003.5, 7.0, 140_000.0].map(Some));
        assert_eq!(valid.variance(), Some((139_994.0 * 139_994.0 - 1.0) / 12.0));
        assert_eq!(valid.histogram().1, [3, 139_991]);
    }
}

#[test]
fn a_masked_root_has_no_mean_until_it_is_protected() {
    let of = |formula: &str| {
        let program = parse(&format!("input i: scalar\nz = random.normal(7, 0, i)\noutput y = {formula}"));
        of_range(&Worker::reference(), &program, &[], 0..100_000)
    };
    let masked = of("where(z > 0, sqrt(z), 0)");
    assert_eq!(masked.mean(), None);
    // Five standard errors, here and below. The mean is 2^(1/4) Gamma(3/4) / (2 sqrt(pi)).
    assert!(masked.invalid_count().abs_diff(50_000) < 800);
    assert!((of("sqrt(max(z, 0))").mean().unwrap() - 0.411_089).abs() < 0.0076);
}

fn the_first_invalid_sample_is_explained_wherever_its_inputs_are(device: &DeviceWorker) {
    let program =
        parse("input c, x: scalar; input v: vector\nscale = log(c)\noutput y = scale * x + sum(sqrt(v))");
    let x = [1.0, 2.0, f64::NAN];
    let v = [1.0, 4.0, 9.0, -16.0, 0.0, 0.0];
    let upload = |column| device.upload(column).unwrap();
    let on_device = [BatchInput::Scalars(&x), BatchInput::Vectors(&v, 2)].map(upload);
    let worker = Worker::Device(device.clone());
    let cause = |worker: &Worker, c: f64, x: BatchInput, v: BatchInput| {
        let inputs = [("c", BatchInput::Shared(scalar(c))), ("x", x), ("v", v)];
        let y = summary(worker, &program, &inputs, BatchOptions::new().samples(10..13));
        y.first_invalid().unwrap().to_string()
    };
    for (worker, [x, v]) in [
        (&Worker::reference(), [BatchInput::Scalars(&x), BatchInput::Vectors(&v, 2)]),
        (&worker, [BatchInput::Scalars(&x), BatchInput::Vectors(&v, 2)]),
        (&worker, on_device.each_ref().map(BatchInput::Resident)),
    ] {
        let in_column = cause(worker, 1.0, x.clone(), v.clone());
        assert!(
            in_column.starts_with("sample 11: line 3: vector.square-root@1 at element 1 with x = -16:"),
            "{in_column}"
        );
        let shared = cause(worker, 0.0, x.clone(), v);
        assert!(shared.starts_with("sample 10: line 2: scalar.natural-logarithm@1 with x = 0:"), "{shared}");
        assert_eq!(
            cause(worker, 1.0, x, BatchInput::Shared(vector([1.0]))),
            "sample 12: the input `x` is invalid"
        );
    }
}

fn ranges_merge_to_the_same_file_in_any_order(device: &DeviceWorker) {
    let program = parse("input i: scalar; output y = log(abs(abs(i - 500) - 100))");
    let cpu = Worker::reference();
    let device = Worker::Device(device.clone());
    let whole = of_range(&cpu, &program, &[], 0..1000);
    assert_eq!((whole.invalid_count(), whole.first_invalid().unwrap().index), (2, 400));
    let parts = [(&cpu, 0..300), (&device, 300..450), (&cpu, 450..450), (&device, 450..1000)]
        .map(|(worker, samples)| of_range(worker, &program, &[], samples));
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [0, 3, 1, 2], [2, 3, 0, 1]] {
        assert_eq!(merged(order.map(|k| &parts[k])).to_json(), whole.to_json());
    }

    let with_gap = merged([&parts[0], &parts[3]]);
    assert_eq!(refusal(&with_gap, &with_gap), "the samples 0..300 are in both aggregates");
    assert_eq!(
        refusal(&with_gap, &of_range(&cpu, &program, &[], 300..451)),
        "the samples 450..451 are in both aggregates"
    );
    assert_eq!(refusal(&parts[1], &whole), "the samples 300..450 are in both aggregates");
}

fn pieces_of_columns_merge_once(device: &DeviceWorker) {
    let program = parse("input x: scalar; output y = x > 2");
    let cpu = Worker::reference();
    let on_device = Worker::Device(device.clone());
    let of = |worker, column, options| summary(worker, &program, &[("x", column)], options);
    let piece = |column| of(&cpu, BatchInput::Scalars(column), BatchOptions::new());
    // These two have the same statistics.
    let first = piece(&[1.0, 3.0]);
    let second = piece(&[2.0, 4.0]);
    assert_eq!(merged([&first, &second]), piece(&[1.0, 3.0, 2.0, 4.0]));
    assert_eq!(merged([&first, &second]).to_json(), merged([&second, &first]).to_json());

    let resident = device.upload(BatchInput::Scalars(&[1.0, 3.0])).unwrap();
    let again = of(&on_device, BatchInput::Resident(&resident), BatchOptions::new());
    assert!(refusal(&merged([&first, &second]), &again).contains("of one piece of columns are in both"));

    let placed =
        |samples| of(&on_device, BatchInput::Scalars(&[1.0, 3.0]), BatchOptions::new().samples(samples));
    assert_eq!(merged([&first, &placed(2..4), &placed(4..6)]).sum(), Some(3.0));
    assert!(refusal(&first, &placed(0..2)).contains("0..2 are in both"));
    assert!(refusal(&placed(1..3), &first).contains("1..2 are in both"));

    // Pieces whose indices all start at 0 would repeat their random numbers.
    let noisy = parse("input x, i: scalar; output y = x + random.normal(7, 0, i)");
    let [first, second] = [[1.0, 2.0], [3.0, 4.0]].map(|x| {
        summary(
            &cpu,
            &noisy,
            &[("x", BatchInput::Scalars(&x)), ("i", BatchInput::Index)],
            BatchOptions::new(),
        )
    });
    assert_eq!(refusal(&first, &second), "the samples 0..2 are in both aggregates");
}

#[test]
fn another_program_output_or_setting_is_foreign() {
    let cpu = Worker::reference();
    let program = parse("input i, shift, unused: scalar; output y = i + shift; output z = i + unused");
    let of =
        |shift, unused, samples| of_range(&cpu, &program, &[("shift", shift), ("unused", unused)], samples);
    let base = of(0.0, 0.0, 0..4);
    assert!(refusal(&base, &of(1.0, 0.0, 4..8)).contains("different shared inputs"));
    assert_eq!(merged([&base, &of(0.0, 5.0, 4..8)]).mean(), Some(3.5));
    assert!(refusal(&base, &of(0.0, 5.0, 0..4)).contains("in both"));

    let other = parse("input i: scalar; output y = i; output z = i");
    assert!(refusal(&base, &of_range(&cpu, &other, &[], 4..8)).contains("different programs"));
    let options = BatchOptions::new().samples(4..8).aggregate("z");
    let z = cpu.run_batch_with(&other, &[("i", BatchInput::Index)], &options).unwrap();
    let y = of_range(&cpu, &other, &[], 0..4);
    assert!(refusal(&y, z.aggregate("z").unwrap()).contains("different outputs, `y` and `z`"));

    let stored = Program::from_json(&other.to_json()).unwrap();
    assert_eq!(merged([&y, &of_range(&cpu, &stored, &[], 4..8)]).sum(), Some(28.0));

    let mut mixture = base.clone();
    mixture.pool(&of(10.0, 0.0, 0..4)).unwrap();
    assert_eq!(mixture.mean(), Some(6.5));
    assert!(
        refusal(&Aggregate::from_json(&mixture.to_json()).unwrap(), &of(0.0, 0.0, 4..8)).contains("`pool`")
    );
}

#[test]
fn each_seed_has_a_range_of_its_own() {
    let of = |formula: &str, seed| {
        let program = parse(&format!("input i, seed: scalar; output y = {formula}"));
        of_range(&Worker::reference(), &program, &[("seed", seed)], 0..50)
    };
    for formula in [
        "random.uniform(seed + 1, 0, i)",
        "sum(random.normal-vector(7, seed, 3 * i, 3))",
        "log(random.uniform(seed, 0, i) - 0.99)",
    ] {
        let shards = [1.0, 2.0, 3.0].map(|seed| of(formula, seed));
        let total = merged(&shards);
        assert_eq!(total.count() + total.invalid_count(), 150);
        assert_eq!(total.to_json(), merged(shards.iter().rev()).to_json());
        assert_eq!(refusal(&total, &shards[1]), "the samples 0..50 are in both aggregates");
    }
    // Here another seed changes the law, or gives most of the same samples again.
    for formula in [
        "seed * random.uniform(seed, 0, i)",
        "random.uniform(seed + i, 0, 0)",
        "random.uniform(7, 0, seed + i)",
    ] {
        assert!(
            refusal(&of(formula, 1.0), &of(formula, 2.0)).contains("different shared inputs"),
            "{formula}"
        );
    }
}

#[test]
fn version_1_opens_and_pools_but_does_not_merge() {
    const STORED: &str = r#"{"format":"mathblocks-aggregate","version":1,"unit":["0","0","0","0"],"count":2,"invalid":0,"sum":["1",0],"sum_of_squares":["1",0],"extremes":[0.0,1.0],"edges":[],"histogram":[2]}"#;
    let mut old = Aggregate::from_json(STORED).unwrap();
    let new = of_range(&Worker::reference(), &parse("input i: scalar; output y = i"), &[], 2..4);
    for (target, other) in [(&old, &old), (&old, &new), (&new, &old)] {
        assert!(refusal(target, other).contains("version 1"));
    }
    old.pool(&new).unwrap();
    assert_eq!((old.mean(), old.variance()), (Some(1.5), Some(1.25)));
}

#[test]
fn a_damaged_origin_is_refused() {
    let stored = of_range(&Worker::reference(), &parse("input i: scalar; output y = i"), &[], 0..4).to_json();
    for (good, bad, cause) in [
        (r#""end":4"#, r#""end":5"#, "counts 4 samples, and its ranges hold 5"),
        (r#""end":4"#, r#""end":2},{"start":1,"end":3"#, "overlaps"),
        (r#""start":0"#, r#""start":9"#, "is empty"),
        (r#""program":""#, r#""program":"0"#, "64 hexadecimal digits"),
        (r#""output":"y""#, r#""output":null"#, "fields of version 2"),
        (r#""version":2"#, r#""version":1"#, "fields of version 1"),
        (r#""first_invalid":null"#, r#""first_invalid":{"index":0,"reason":3,"cause":""}"#, "contradict"),
    ] {
        let error = Aggregate::from_json(&stored.replace(good, bad)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let newer = Aggregate::from_json(&stored.replace(r#""version":2"#, r#""version":3"#)).unwrap_err();
    assert!(matches!(newer.kind(), ErrorKind::Unsupported(_)), "{newer}");
}
