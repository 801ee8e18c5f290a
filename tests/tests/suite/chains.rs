//! Fused chains give the bits of their operations run one by one.

use fastrand::Rng;
use mathblocks::{DeviceWorker, Kind, NamedBuilder, Program, Type, Value};
use mathblocks_ops::runtime::{Form, declarations};
use mathblocks_tests::operands::Data;
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

crate::workers::on_both_devices!(
    a_chain_is_one_kernel_with_unfused_bits,
    a_later_step_does_not_hide_an_overflow,
    undecided_elements_are_mended_wherever_they_lie,
    every_reduction_ends_a_chain,
    a_fused_sum_is_exact_where_terms_cancel,
);

/// `max(a x + y, 0)`.
fn clamped() -> Program {
    NamedBuilder::new()
        .input("a", Type::scalar())
        .input("x", Type::vector())
        .input("y", Type::vector())
        .apply("scaled", "vector.scale@1", &["x", "a"])
        .apply("sum", "vector.add@1", &["scaled", "y"])
        .apply("clamped", "vector.positive-part@1", &["sum"])
        .output("out", "clamped")
        .build()
        .unwrap()
}

fn a_chain_is_one_kernel_with_unfused_bits(device: &DeviceWorker) {
    let mut rng = Rng::with_seed(1);
    for length in [0, 1, 513, 7001, 50_000] {
        let x = Data::Wide.numbers(&mut rng, length);
        let y = Data::Wide.numbers(&mut rng, length);
        let expected =
            vector(x.iter().zip(&y).map(|(x, y)| 0.3 * x + y).map(|sum| if sum > 0.0 { sum } else { 0.0 }));
        let inputs = [("a", scalar(0.3)), ("x", vector(x)), ("y", vector(y))];
        assert_eq!(device.compile(&clamped(), &inputs).unwrap().counters().kernels, 1);
        Worker::cpus_and(device)
            .iter()
            .for_each(|worker| assert_eq!(worker.run(&clamped(), &inputs).unwrap()["out"], expected));
    }
}

fn a_later_step_does_not_hide_an_overflow(device: &DeviceWorker) {
    let x = vector((0..5000).map(|k| if k == 4321 { -1e308 } else { 1.0 }));
    for worker in Worker::cpus_and(device) {
        let run =
            |a, y| worker.run(&clamped(), &[("a", a), ("x", x.clone()), ("y", y)]).unwrap()["out"].is_valid();
        assert!(run(scalar(1.0), vector([0.0; 5000])));
        assert!(!run(scalar(10.0), vector([0.0; 5000])));
        assert!(!run(scalar(1.0), vector([0.0; 4999])));
        assert!(!run(Value::invalid(Kind::Scalar), vector([0.0; 5000])));
    }
}

/// The sine's fast form decides no huge argument.
fn undecided_elements_are_mended_wherever_they_lie(device: &DeviceWorker) {
    let program = Program::from_text("input x: vector; output out = sin(sqrt(x))").unwrap();
    let mut rng = Rng::with_seed(4);
    let workers = Worker::cpus_and(device);
    for (length, spacing) in [(20_001, 1), (20_480, 7), (70_003, 300), (70_003, 30_000)] {
        let mut x = Vec::from_iter(
            (0..length).map(|_| rng.f64() * if rng.u32(..spacing) == 0 { 1e100 } else { 9.0 }),
        );
        let expected = vector(x.iter().map(|x| mathblocks::math::sin(x.sqrt())));
        let run = |worker: &Worker, x: &[f64]| worker.run(&program, &[("x", vector(x.to_vec()))]).unwrap();
        workers.iter().for_each(|worker| assert_eq!(run(worker, &x)["out"], expected));
        x[length - 700] = -1.0;
        workers.iter().for_each(|worker| assert!(!run(worker, &x)["out"].is_valid()));
    }
}

fn every_reduction_ends_a_chain(device: &DeviceWorker) {
    let mut rng = Rng::with_seed(2);
    let reference = Worker::reference();
    let workers = Worker::cpus_and(device);
    for reduction in declarations().filter(|operation| matches!(operation.form, Form::Reduction(_))) {
        let takes_flags = reduction.operands[0].kind == Kind::BooleanVector;
        let link = if takes_flags { "vector.less-than@1" } else { "vector.add@1" };
        let program = NamedBuilder::new()
            .input("x", Type::vector())
            .input("y", Type::vector())
            .apply("ratio", "vector.divide@1", &["x", "y"])
            .apply("terms", link, &["ratio", "x"])
            .apply("out", reduction.id, &["terms", "ratio"][..reduction.operands.len()])
            .output("out", "out")
            .build()
            .unwrap();
        for (length, spoiled) in [(0, false), (700, false), (700, true), (40_003, false), (40_003, true)] {
            let x = vector((0..length).map(|_| 0.495 + 0.01 * rng.f64()));
            let y = vector(
                (0..length).map(|k| if spoiled && k == length - 2 { 0.0 } else { 0.99 + 0.02 * rng.f64() }),
            );
            let ratio = reference.apply("vector.divide@1", &[x.clone(), y.clone()]).unwrap();
            let terms = reference.apply(link, &[ratio.clone(), x.clone()]).unwrap();
            let expected =
                reference.apply(reduction.id, &[terms, ratio][..reduction.operands.len()]).unwrap();
            assert!(length == 0 || expected.is_valid() != spoiled, "{}", reduction.id);
            let inputs = [("x", x), ("y", y)];
            assert_eq!(device.compile(&program, &inputs).unwrap().counters().kernels, 1);
            for worker in &workers {
                assert_eq!(
                    worker.run(&program, &inputs).unwrap()["out"],
                    expected,
                    "{} of {length}",
                    reduction.id
                );
            }
        }
    }
}

fn a_fused_sum_is_exact_where_terms_cancel(device: &DeviceWorker) {
    let half = Data::Wide.numbers(&mut Rng::with_seed(3), 4000);
    let x = vector(half.iter().copied().chain([3e-300]).chain(half.iter().map(|x| -x)));
    let mut builder = NamedBuilder::new();
    builder.input("x", Type::vector()).constant("two", scalar(2.0)).apply(
        "doubled",
        "vector.scale@1",
        &["x", "two"],
    );
    let program = builder.apply("sum", "vector.sum@1", &["doubled"]).output("sum", "sum").build().unwrap();
    for worker in Worker::cpus_and(device) {
        assert_eq!(worker.run(&program, &[("x", x.clone())]).unwrap()["sum"], scalar(6e-300));
    }
}
