//! Gates and studies, against the same samples as plain columns.

use std::ops::ControlFlow;

use mathblocks::study::{Report, Source, State, Statistic, Study};
use mathblocks::{
    BatchInput, BatchOptions, CpuWorker, DeviceWorker, ErrorKind, Keep, Population, Program, Reason, Value,
};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

crate::workers::on_both_devices!(
    a_failed_gate_makes_a_single_run_invalid,
    a_study_agrees_with_its_samples_as_columns,
    workers_and_shards_leave_no_trace,
    invalid_samples_are_counted_and_withhold_statistics,
    work_behind_a_gate_is_skipped,
    groups_and_vectors_are_summed_up,
    sums_are_exact_at_any_scale,
);

const DRAWS: &str = "input i: scalar
    width = 1 + 4 * random.uniform(7, stream(\"width\"), i)
    load = exp(0.3 * random.normal(7, stream(\"load\"), i))
    output cost = width * load, steps = round(3 * load), heavy = load > 1\n";
const GATES: &str = "require thick: width > 3\nrequire load / width < 0.3";

fn program(text: &str) -> Program {
    Program::from_text(text).unwrap_or_else(|error| panic!("{error}"))
}

fn on(device: &DeviceWorker) -> [Worker; 1] {
    [Worker::Device(device.clone())]
}

fn cpu() -> [Worker; 1] {
    [Worker::reference()]
}

fn of_indices(program: &Program, samples: u64) -> Study<'static> {
    Study::new(program, Source::Indices("i", 0..samples))
}

fn apply(id: &str, numbers: &[f64], more: &[f64]) -> Option<f64> {
    let operands = [vector(numbers.to_vec())].into_iter().chain(more.iter().map(|&number| scalar(number)));
    Worker::reference().apply(id, &Vec::from_iter(operands)).unwrap().as_scalar()
}

/// The outputs of a program without gates, for each index.
fn columns<const N: usize>(text: &str, samples: u64, outputs: [&str; N]) -> [Vec<f64>; N] {
    let options = BatchOptions::new().samples(0..samples);
    let batch =
        Worker::reference().run_batch_with(&program(text), &[("i", BatchInput::Index)], &options).unwrap();
    outputs.map(|name| batch.scalars(name).unwrap().to_vec())
}

fn check_quantiles(report: &Report, output: &str, samples: &[f64]) {
    let quantiles = &report.summary(output).unwrap().quantiles;
    assert!(!quantiles.is_empty());
    for quantile in quantiles {
        let expected = apply("vector.quantile@1", samples, &[quantile.p]).unwrap();
        assert_eq!(quantile.value, Some(expected), "{output} at {}", quantile.p);
        for (tail, side) in quantile.tails.unwrap().into_iter().zip([f64::lt, f64::gt]) {
            let beyond = Vec::from_iter(samples.iter().copied().filter(|x| side(x, &expected)));
            assert_eq!((tail.count, tail.mean), (beyond.len() as u64, apply("vector.mean@1", &beyond, &[])));
        }
    }
}

fn a_failed_gate_makes_a_single_run_invalid(device: &DeviceWorker) {
    let gated =
        program("input x: scalar\nrequire big: x > 1\nrequire log(5 - x) > 0 # A remark.\noutput y = [x, 1]");
    assert_eq!(Vec::from_iter(gated.gates().map(|(name, _)| name)), ["big", "log(5 - x) > 0"]);
    let stored = [program(&gated.to_text()), Program::from_json(&gated.to_json()).unwrap()];
    assert!(stored.iter().all(|stored| stored.fingerprint() == gated.fingerprint()));
    assert_ne!(gated.fingerprint(), program("input x: scalar\noutput y = [x, 1]").fingerprint());
    assert!(gated.explain(&[]).unwrap().to_string().contains("big"));

    for worker in [Worker::reference(), Worker::Device(device.clone())] {
        let reason = |x| worker.run(&gated, &[("x", scalar(x))]).unwrap()["y"].invalid_reason();
        assert_eq!(
            [0.0, 2.0, 4.5, 6.0].map(reason),
            [Some(Reason::Gate), None, Some(Reason::Gate), Some(Reason::NotFinite)]
        );
        let batch = worker.run_batch(&gated, &[("x", BatchInput::Scalars(&[0.0, 2.0, 4.5, 6.0]))]).unwrap();
        assert_eq!(
            (batch.failed_gates(), batch.value("y", 1)),
            (&[(0, 0), (2, 1)][..], Some(vector([2.0, 1.0])))
        );
        let population = Population::new(std::slice::from_ref(&gated)).unwrap();
        assert!(
            !worker.run_population(&population, &[("x", scalar(0.0))]).unwrap().remove(0).unwrap()["y"]
                .is_valid()
        );
    }
    let cause = |x| {
        CpuWorker::new().unwrap().diagnose(&gated, &[("x", scalar(x))], "y").unwrap().unwrap().to_string()
    };
    assert_eq!(cause(0.0), "line 2: the gate `big` is not passed");
    assert!(cause(6.0).starts_with("line 3: scalar.natural-logarithm@1 with x = -1"));

    program("require = 1\noutput y = require + 1");
    for (text, cause) in
        [("require 1", "boolean"), ("loop t in 0..1 with x = 0 { require x > 0 }", "outside")]
    {
        assert!(
            Program::from_text(&format!("{text}\noutput y = 1")).unwrap_err().to_string().contains(cause)
        );
    }
}

fn questions(study: Study) -> Study {
    let study = study.histogram("cost", 2.0..5.0, 30).histogram("steps", 1.0..4.0, 3).smallest("steps", 20);
    [0.0, 0.001, 0.5, 0.75, 1.0]
        .into_iter()
        .fold(study, |study, p| study.quantile("cost", p).quantile("steps", p))
}

fn a_study_agrees_with_its_samples_as_columns(device: &DeviceWorker) {
    const SAMPLES: u64 = 3000;
    let [cost, steps, width, load] =
        columns(&format!("{DRAWS}output width, load"), SAMPLES, ["cost", "steps", "width", "load"]);
    let thick = Vec::from_iter((0..cost.len()).filter(|&i| width[i] > 3.0));
    let passed = Vec::from_iter(thick.iter().copied().filter(|&i| load[i] / width[i] < 0.3));
    let [costs, step_counts] =
        [&cost, &steps].map(|column| Vec::from_iter(passed.iter().map(|&i| column[i])));

    let report =
        questions(of_indices(&program(&format!("{DRAWS}{GATES}")), SAMPLES)).run(&on(device)).unwrap();
    let funnel =
        Vec::from_iter(report.gates.iter().flat_map(|gate| [gate.failed, gate.passed]).map(|n| n as usize));
    assert_eq!(funnel, [cost.len() - thick.len(), thick.len(), thick.len() - passed.len(), passed.len()]);
    let summary = report.summary("cost").unwrap();
    for (found, id) in [(&summary.mean, "mean"), (&summary.minimum, "minimum"), (&summary.maximum, "maximum")]
    {
        assert_eq!(found.scalar(), apply(&format!("vector.{id}@1"), &costs, &[]));
    }
    let deviation = apply("statistics.sample-standard-deviation@1", &costs, &[]).unwrap();
    assert!((summary.standard_deviation.scalar().unwrap() / deviation - 1.0).abs() < 1e-14);
    assert!(
        (summary.standard_error.scalar().unwrap() * (costs.len() as f64).sqrt() / deviation - 1.0).abs()
            < 1e-14
    );
    for (name, samples) in [("cost", &costs), ("steps", &step_counts)] {
        check_quantiles(&report, name, samples);
        let bins = report.summary(name).unwrap().histogram.as_ref().unwrap();
        let count = |low: f64, high: f64| samples.iter().filter(|&&x| low <= x && x < high).count() as u64;
        assert_eq!(
            bins.counts,
            Vec::from_iter(bins.edges.array_windows().map(|&[low, high]| count(low, high)))
        );
        assert_eq!(
            [bins.below, bins.above],
            [count(f64::MIN, bins.edges[0]), count(bins.edges[bins.counts.len()], f64::MAX)]
        );
    }
    let mut best = passed.clone();
    best.sort_by(|&a, &b| steps[a].total_cmp(&steps[b]));
    let kept =
        report.kept.iter().map(|sample| (sample.index as usize, sample.outputs[0].1.as_scalar().unwrap()));
    assert_eq!(Vec::from_iter(kept), Vec::from_iter(best[..20].iter().map(|&i| (i, cost[i]))));
}

fn workers_and_shards_leave_no_trace(device: &DeviceWorker) {
    const SAMPLES: u64 = 2500;
    let gated = program(&format!("{DRAWS}{GATES}"));
    let study = || questions(of_indices(&gated, SAMPLES));
    let expected = study().run(&cpu()).unwrap().digest;
    assert!(
        expected.is_some()
            && expected != questions(of_indices(&gated, SAMPLES + 9)).run(&cpu()).unwrap().digest
    );
    let all = Worker::cpus_and(device);
    assert_eq!(study().run(&all).unwrap().digest, expected);
    assert_eq!(study().run(&on(device)).unwrap().digest, expected);

    let indices = Vec::from_iter((0..SAMPLES).map(|i| i as f64));
    assert_eq!(
        questions(Study::new(&gated, Source::Columns(vec![("i", &indices)]))).run(&all[..2]).unwrap().digest,
        expected
    );
    for order in [&[2, 1][..], &[3, 7, 1, 6, 2, 5, 4]] {
        let shard = |&part: &u64| {
            let worker = std::slice::from_ref(&all[all.len() - 1 - part as usize % all.len() % 2]);
            let state = study().shard(part, order.len() as u64).first_pass(worker).unwrap();
            State::from_json(&state.to_json()).unwrap()
        };
        let mut merged = shard(&order[0]);
        assert!(!merged.gaps().is_empty() && study().finish(&cpu(), merged.clone()).is_err());
        order[1..].iter().for_each(|part| merged.merge(shard(part)).unwrap());
        assert!(merged.merge(shard(&1)).unwrap_err().to_string().contains("twice"));

        let rough = merged.report(false);
        let exact = study().finish(&cpu(), merged).unwrap().report(false);
        assert_eq!((rough.digest, exact.digest), (None, expected));
        for (rough, exact) in
            rough.summary("cost").unwrap().quantiles.iter().zip(&exact.summary("cost").unwrap().quantiles)
        {
            let [low, high] = rough.interval.unwrap();
            assert!((low..=high).contains(&exact.value.unwrap()) && high < 1.6 * low);
        }
    }
}

fn invalid_samples_are_counted_and_withhold_statistics(device: &DeviceWorker) {
    let text = "input i: scalar\nrequire fmod(i, 2) == 0\nrequire 1 / (i - 700) < 9\noutput y = log(abs(i - 500) * abs(i - 301))\noutput z = i";
    for by_group in [false, true] {
        let study = |skips| {
            let study = of_indices(&program(text), 1000).quantile("z", 0.5).skip_invalid(skips);
            if by_group { study.by("z") } else { study }.run(&on(device)).unwrap()
        };
        let report = study(false);
        let [y, z] = ["y", "z"].map(|name| report.summary(name).unwrap());
        assert_eq!((report.gates[1].invalid, y.invalid, y.count, z.invalid), (1, 2, 498, 1));
        assert_eq!(
            (&y.mean, &z.mean, z.quantiles[0].value),
            (&Statistic::Withheld, &Statistic::Withheld, None)
        );
        let [(y_index, y_cause), (z_index, z_cause)] =
            [y, z].map(|summary| summary.first_invalid.clone().unwrap());
        assert_eq!([y_index, z_index], [500, 700]);
        assert!(
            y_cause.starts_with("line 4: scalar.natural-logarithm")
                && z_cause.starts_with("line 3: scalar.divide")
        );

        let rest = Vec::from_iter((0..1000).step_by(2).filter(|&i| i != 700).map(f64::from));
        let report = study(true);
        assert_eq!(report.summary("z").unwrap().mean.scalar(), apply("vector.mean@1", &rest, &[]));
        check_quantiles(&report, "z", &rest);
    }
}

fn work_behind_a_gate_is_skipped(device: &DeviceWorker) {
    // The samples that fail would ask for more steps than any loop may take.
    let text = "input i: scalar\nrequire fmod(i, 100) == 7\nloop t in 0..if(fmod(i, 100) == 7, 3, 1e15) with x = 0 { next x = x + i }\noutput x";
    let report = of_indices(&program(text), 1000).run(&on(device)).unwrap();
    assert_eq!((report.passed, report.summary("x").unwrap().mean.scalar()), (10, Some(3.0 * 457.0)));

    let faulty = text.replacen("== 7", "== 7 or i == 650", 1);
    let error = of_indices(&program(&faulty), 1000).run(&on(device)).unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::TooLarge(_)) && error.to_string().contains("sample 650"),
        "{error}"
    );
}

fn groups_and_vectors_are_summed_up(device: &DeviceWorker) {
    let text =
        "input i, scale: scalar\nrequire i >= 10\noutput key = fmod(i, 3) - 1, v = scale * [i, 1, -i], y = i";
    let study = of_indices(&program(text), 100).input("scale", scalar(2.0)).by("key").largest("y", 1);
    let report = study.run(&on(device)).unwrap();
    let v = report.summary("v").unwrap();
    assert_eq!(v.mean, Statistic::Elements(vec![Some(109.0), Some(2.0), Some(-109.0)]));
    assert_eq!(v.by[&-1].maximum, Statistic::Elements(vec![Some(198.0), Some(2.0), Some(-24.0)]));
    let y = report.summary("y").unwrap();
    let means =
        Vec::from_iter(y.by.iter().map(|(&key, group)| (key, group.count, group.mean.scalar().unwrap())));
    assert_eq!(means, [(-1, 30, 55.5), (0, 30, 53.5), (1, 30, 54.5)]);
    assert_eq!(y.standard_error_by_group.as_ref().unwrap().scalar(), Some((1.0_f64 / 3.0).sqrt()));
    assert_eq!(report.kept[0].outputs[1].1, vector([198.0, 2.0, -198.0]));
    assert_eq!(report.digest, study.run(&Worker::cpus()).unwrap().digest);
}

fn sums_are_exact_at_any_scale(device: &DeviceWorker) {
    let rng = &mut fastrand::Rng::with_seed(19);
    for exponents in [0..1, 0..60, 1000..1057, 1990..2047, 0..2047] {
        let number = |_| f64::from_bits(rng.u64(..) & !(0x7ff << 52) | rng.u64(exponents.clone()) << 52);
        let mut numbers = Vec::from_iter((0..300).map(number));
        // The largest numbers cancel, so that the small ones show.
        numbers.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        numbers.extend(Vec::from_iter(numbers[3..].iter().map(|x| -x)));
        let options = BatchOptions::new().keep(Keep::Nothing).aggregate("y");
        let identity = program("input x: scalar\noutput y = x");
        for worker in Worker::cpus_and(device) {
            let batch =
                worker.run_batch_with(&identity, &[("x", BatchInput::Scalars(&numbers))], &options).unwrap();
            assert_eq!(batch.aggregate("y").unwrap().sum(), apply("vector.sum@1", &numbers[..3], &[]));
        }
        let report = Study::new(&identity, Source::Columns(vec![("x", &numbers)])).run(&on(device)).unwrap();
        let found = report.summary("y").unwrap().standard_deviation.scalar().unwrap();
        let expected = apply("statistics.sample-standard-deviation@1", &numbers, &[]).unwrap();
        assert!((found - expected).abs() <= 1e-14 * expected + 5e-324, "{found} and {expected}");
    }
}

#[test]
fn quantiles_are_exact_where_many_samples_crowd_or_tie() {
    const SAMPLES: u64 = 700_000;
    let text = "input i: scalar\nu = random.uniform(1, 0, i)\noutput crowded = 1e9 + u, tied = max(u - 0.6, 0) * sign(u - 0.3)\n\
                output two = if(i < 350000, 1, 1 + 2^-52), apart = if(i < 350000, -1e308, 1e308) * (1 + u / 9)";
    let names = ["crowded", "tied", "two", "apart"];
    let questions = names.into_iter().flat_map(|name| [0.3, 0.5, 0.500_000_6, 0.999].map(|p| (name, p)));
    let study =
        questions.fold(of_indices(&program(text), SAMPLES), |study, (name, p)| study.quantile(name, p));
    let report = study.run(&[Worker::open("cpu").unwrap()]).unwrap();
    names
        .into_iter()
        .zip(columns(text, SAMPLES, names))
        .for_each(|(name, column)| check_quantiles(&report, name, &column));
}

#[test]
fn a_gate_whose_share_changes_gives_the_same_counts() {
    let text = "input i: scalar\nrequire i > 400000 or fmod(i, 1000) == 0\nrequire fmod(i, 7) != 1\n\
                loop t in 0..20 with x = i { next x = x + random.normal(1, t, i) * 0 }\noutput x";
    let report = of_indices(&program(text), 450_000).largest("x", 1).run(&Worker::cpus()[..2]).unwrap();
    let passed =
        Vec::from_iter((0..450_000).filter(|i| (*i > 400_000 || i % 1000 == 0) && i % 7 != 1).map(f64::from));
    assert_eq!(report.passed, passed.len() as u64);
    assert_eq!(report.summary("x").unwrap().mean.scalar(), apply("vector.mean@1", &passed, &[]));
    assert_eq!(report.kept[0].index, 449_999);
}

#[test]
fn an_interrupted_study_resumes_in_any_pass() {
    let path =
        std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("study-{}.json", std::process::id()));
    let gated = program(&format!("{DRAWS}{GATES}"));
    let study = || of_indices(&gated, 4_000_000).quantile("cost", 0.5).largest("cost", 3);
    let expected = study().run(&cpu()).unwrap().digest;
    let interrupted = || study().checkpoint(&path).progress(|_| ControlFlow::Break(())).run(&cpu());
    let report = std::iter::repeat_with(interrupted).find_map(|outcome| {
        outcome.inspect_err(|error| assert_eq!(error.kind(), &ErrorKind::Interrupted)).ok()
    });
    assert_eq!(report.unwrap().digest, expected);
    assert_eq!(State::read(&path).unwrap().report(false).digest, expected);
    std::fs::remove_file(path).unwrap();
}

#[test]
fn questions_that_do_not_fit_are_refused() {
    let outputs = program("input i: scalar\noutput y = i / 2, v = vector.repeat(1, 1 + fmod(i, 2))");
    let scalars = program("input i: scalar\noutput y = i / 2");
    let study = || of_indices(&scalars, 10);
    for (study, cause) in [
        (study().quantile("y", 1.5), "from 0 to 1"),
        (study().quantile("z", 0.5), "`z`"),
        (study().histogram("y", 1.0..1.0, 5), "cannot be cut"),
        (study().histogram("y", 0.0..1.0, 0), "1 to 1000000 bins"),
        (study().largest("y", 1).smallest("y", 1), "either"),
        (study().by("y"), "sample 1 is 0.5"),
        (study().shard(0, 2), "count from 1"),
        (study().input("i", Value::boolean(true)), "twice"),
        (Study::new(&scalars, Source::Indices("k", 0..1)), "`k`"),
        (of_indices(&outputs, 10).quantile("v", 0.5), "a scalar"),
        (of_indices(&outputs, 10), "1 elements in one sample and 2 in another"),
    ] {
        let error = study.run(&cpu()).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    let empty = of_indices(&scalars, 0).quantile("y", 0.5).run(&cpu()).unwrap();
    assert_eq!(
        (empty.samples, empty.summary("y").unwrap().mean.scalar(), empty.digest.is_some()),
        (0, None, true)
    );
}
