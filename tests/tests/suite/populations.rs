//! Populations: launches, sharing, memory, and formulas that fail alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mathblocks::{
    Catalog, CpuOptions, DeviceWorker, ErrorKind, NamedBuilder, Population, Program, Type, Value,
};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

crate::workers::on_both_devices!(
    launches_do_not_grow_with_the_formulas,
    little_memory_changes_no_result,
    results_count_toward_the_memory_limit,
    a_bad_formula_fails_alone,
    long_series_and_computed_sizes_work,
);

fn formula(text: &str) -> Program {
    Program::from_text(&format!("input x: vector\noutput y = {text}")).unwrap()
}

fn ramp(length: usize) -> [(&'static str, Value); 1] {
    [("x", vector((1..=length).map(|k| k as f64)))]
}

/// Formula k is k times the sum of the sums of neighbours, which for a ramp of n is k (n^2 - 1).
fn multiples(count: usize) -> Population {
    Population::new(&Vec::from_iter(
        (0..count).map(|k| formula(&format!("sum(sequence.rolling-sum(x * {k}, 2))"))),
    ))
    .unwrap()
}

fn check_multiples(results: Vec<mathblocks::Result<mathblocks::Outputs>>, length: usize) {
    for (k, outputs) in results.into_iter().enumerate() {
        assert_eq!(outputs.unwrap()["y"], scalar((k * (length * length - 1)) as f64));
    }
}

fn launches_do_not_grow_with_the_formulas(device: &DeviceWorker) {
    let resident = device.compile_population(&multiples(60), &ramp(50)).unwrap();
    check_multiples(resident.execute().unwrap(), 50);
    check_multiples(resident.run(&ramp(40)).unwrap(), 40);
    let counters = resident.counters();
    assert_eq!((counters.plans, counters.kernels, counters.launches), (1, 3, 2));
    check_multiples(resident.run(&ramp(70)).unwrap(), 70);
}

fn little_memory_changes_no_result(device: &DeviceWorker) {
    let resident =
        device.clone().with_memory_limit(100_000).compile_population(&multiples(30), &ramp(1000)).unwrap();
    check_multiples(resident.execute().unwrap(), 1000);
    assert!(resident.counters().launches > 3 && resident.counters().arena_bytes <= 100_000);
    let twice = Population::new(&[multiples(30).formulas(), multiples(30).formulas()].concat()).unwrap();
    let cpu = CpuOptions::default().threads(2).memory_limit(30_000).build().unwrap();
    check_multiples(cpu.run_population(&twice, &ramp(1000)).unwrap().split_off(30), 1000);
}

fn results_count_toward_the_memory_limit(device: &DeviceWorker) {
    let of = |count, text: fn(usize) -> String| {
        Population::new(&Vec::from_iter((0..count).map(|k| formula(&text(k))))).unwrap()
    };
    let workers = |limit| {
        let cpu = |threads| {
            Worker::Cpu(CpuOptions::default().threads(threads).memory_limit(limit).build().unwrap())
        };
        [cpu(1), cpu(3), Worker::Device(device.clone().with_memory_limit(limit))]
    };
    let refuses = |worker: &Worker, population: &Population, length| {
        let error = worker.run_population(population, &ramp(length)).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::OutOfMemory { .. }), "{error}");
        assert!(error.to_string().starts_with("the population's results"), "{error}");
    };
    for worker in workers(50 << 20) {
        refuses(&worker, &of(2000, |k| format!("x + {k}")), 50_000);
    }
    // Each result takes 8,000 bytes.
    for worker in workers(100_000) {
        refuses(&worker, &of(13, |k| format!("x + {k}")), 1000);
        refuses(&worker, &of(30, |k| format!("vector.repeat({k}, max(x))")), 1000);
        let fitting = worker.run_population(&of(12, |k| format!("x + {k}")), &ramp(1000)).unwrap();
        assert_eq!(fitting[11].as_ref().unwrap()["y"], vector((12..=1011).map(f64::from)));
        // Equal formulas share their result, and an input is no result.
        let repeated = of(60, |k| ["x", "x + 1", "x + 2"][k % 3].into());
        assert!(worker.run_population(&repeated, &ramp(1000)).unwrap().iter().all(Result::is_ok));
    }
}

fn a_bad_formula_fails_alone(device: &DeviceWorker) {
    let texts = [
        "sum(x)",
        "sum(log(x - 2))",
        "sum(vector.repeat(1, 2000000000))",
        "matrix.trace(matrix.identity(10000 * sum(x)))",
        "sum(vector.repeat(1 / (sum(x) - 10), 2000000000))",
        "mean(x)",
    ];
    let mut formulas = Vec::from_iter(texts.map(formula));
    formulas.push(Program::from_text("input z: vector\noutput y = z").unwrap());
    formulas.push(Program::from_text("input x: vector[3]\noutput y = x").unwrap());
    let cpu = CpuOptions::default().threads(2).memory_limit(1 << 26).build().unwrap();
    for worker in [Worker::Cpu(cpu), Worker::Device(device.clone().with_memory_limit(1 << 26))] {
        let results = worker.run_population(&Population::new(&formulas).unwrap(), &ramp(4)).unwrap();
        let value = |k: usize| results[k].as_ref().unwrap()["y"].as_scalar();
        assert_eq!([0, 1, 4, 5].map(value), [Some(10.0), None, None, Some(2.5)], "{}", worker);
        let kinds = [2, 3, 6, 7].map(|k| results[k].as_ref().unwrap_err().kind());
        use ErrorKind::{MissingInput, OutOfMemory, TooLarge};
        assert!(
            matches!(kinds, [OutOfMemory { .. }, TooLarge(_), MissingInput(_), ErrorKind::Type { .. }]),
            "{kinds:?}"
        );
        assert!(worker.run_population(&Population::new(&[]).unwrap(), &[]).unwrap().is_empty());
    }
}

fn long_series_and_computed_sizes_work(device: &DeviceWorker) {
    let texts = [
        "mean(exp(x / 30000) * x + sqrt(x))",
        "vector.cumulative-sum(x * x)",
        "sequence.rolling-maximum(x, vector.arg-maximum(x) - 7)",
    ];
    let population = Population::new(&texts.map(formula)).unwrap();
    let inputs = ramp(30_001);
    let alone = population.formulas().iter().map(|formula| Worker::reference().run(formula, &inputs));
    assert_eq!(device.run_population(&population, &inputs).unwrap(), alone.collect::<Vec<_>>());
}

#[test]
fn what_formulas_share_is_computed_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let mut catalog = Catalog::new();
    let counter = calls.clone();
    let count = move |operands: &[Value]| {
        counter.fetch_add(1, Ordering::Relaxed);
        Some(operands[0].clone())
    };
    catalog.register("mine.count@1", |types| Ok(types[0]), count).unwrap();
    let scaled = |k: i32| {
        let mut builder = NamedBuilder::new();
        builder.input("x", Type::vector()).constant("k", scalar(k.into())).apply(
            "shared",
            "mine.count@1",
            &["x"],
        );
        builder.apply("y", "vector.scale@1", &["shared", "k"]).output("y", "y").build_with(&catalog).unwrap()
    };
    let population =
        Population::new(&Vec::from_iter((0..200).map(scaled).chain([formula("sum(x)")]))).unwrap();
    let results =
        CpuOptions::default().threads(4).build().unwrap().run_population(&population, &ramp(2)).unwrap();
    assert_eq!(
        (calls.load(Ordering::Relaxed), &results[7].as_ref().unwrap()["y"]),
        (1, &vector([7.0, 14.0]))
    );
    let on_device = DeviceWorker::simulated().run_population(&population, &ramp(2)).unwrap();
    assert!(
        matches!(on_device[7].as_ref().unwrap_err().kind(), ErrorKind::Unsupported(_))
            && on_device[200].is_ok()
    );
}
