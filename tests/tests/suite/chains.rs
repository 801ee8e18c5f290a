//! Fused chains and batches give the bits of their operations run one by one.

use fastrand::Rng;
use mathblocks::{BatchInput, BatchOutput, DeviceWorker, Kind, NamedBuilder, Program, Type, Value};
use mathblocks_ops::runtime::{Form, declarations};
use mathblocks_tests::operands::Data;
use mathblocks_tests::{Worker, scalar, vector};

crate::workers::on_both_devices!(
    a_chain_is_one_kernel_with_unfused_bits,
    a_later_step_does_not_hide_an_overflow,
    random_chains_equal_their_steps,
    each_sample_of_a_batch_equals_a_run_of_its_own,
);

fn with_cpus(device: &DeviceWorker) -> impl Iterator<Item = Worker> {
    Worker::cpus().into_iter().chain([Worker::Device(device.clone())])
}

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
        let (x, y) = (Data::Wide.numbers(&mut rng, length), Data::Wide.numbers(&mut rng, length));
        let expected =
            vector(x.iter().zip(&y).map(|(x, y)| 0.3 * x + y).map(|sum| if sum > 0.0 { sum } else { 0.0 }));
        let inputs = [("a", scalar(0.3)), ("x", vector(x)), ("y", vector(y))];
        assert_eq!(device.compile(&clamped(), &inputs).unwrap().counters().kernels, 1);
        with_cpus(device)
            .for_each(|worker| assert_eq!(worker.run(&clamped(), &inputs).unwrap()["out"], expected));
    }
}

fn a_later_step_does_not_hide_an_overflow(device: &DeviceWorker) {
    let x = vector((0..5000).map(|k| if k == 4321 { -1e308 } else { 1.0 }));
    for worker in with_cpus(device) {
        let run =
            |a, y| worker.run(&clamped(), &[("a", a), ("x", x.clone()), ("y", y)]).unwrap()["out"].is_valid();
        assert!(run(scalar(1.0), vector([0.0; 5000])));
        assert!(!run(scalar(10.0), vector([0.0; 5000])));
        assert!(!run(scalar(1.0), vector([0.0; 4999])));
        assert!(!run(Value::invalid(Kind::Scalar), vector([0.0; 5000])));
    }
}

/// A random program of element-wise operations on these inputs, whose last two nodes are its outputs.
fn random_program(rng: &mut Rng, inputs: &[(&str, Value)], rank: usize) -> Program {
    let mut builder = Program::builder();
    let mut nodes: Vec<_> =
        inputs.iter().map(|(name, value)| (builder.input(name, value.ty()).unwrap(), value.kind())).collect();
    let usable = |kind| inputs.iter().any(|(_, value)| value.kind() == kind);
    let fitting =
        declarations().filter(|op| matches!(op.form, Form::Elementwise(_)) && op.result.kind.rank() == rank);
    let operations: Vec<_> =
        fitting.filter(|op| op.operands.iter().all(|operand| usable(operand.kind))).collect();
    for _ in 0..rng.usize(2..12) {
        let operation = operations[rng.usize(..operations.len())];
        let mut newest = |kind| {
            let candidates: Vec<_> = nodes.iter().rev().filter(|node| node.1 == kind).take(3).collect();
            candidates[rng.usize(..candidates.len())].0
        };
        let operands: Vec<_> = operation.operands.iter().map(|operand| newest(operand.kind)).collect();
        nodes.push((builder.apply(operation.id, &operands).unwrap(), operation.result.kind));
    }
    builder
        .output("last", nodes[nodes.len() - 1].0)
        .unwrap()
        .output("other", nodes[nodes.len() - 2].0)
        .unwrap()
        .build()
        .unwrap()
}

fn random_chains_equal_their_steps(device: &DeviceWorker) {
    let (mut rng, reference, mut valid) = (Rng::with_seed(2), Worker::reference(), 0);
    for _ in 0..25 {
        let length = rng.usize(..3000);
        let inputs = [
            ("x", vector((0..length).map(|_| 0.1 + rng.f64()))),
            ("y", vector(Data::Wide.numbers(&mut rng, length))),
            ("mask", Value::boolean_vector(Vec::from_iter((0..length).map(|_| rng.bool()))).unwrap()),
            ("c", scalar(1.5)),
        ];
        let program = random_program(&mut rng, &inputs, 1);
        let mut values: Vec<Value> = inputs.iter().map(|(_, value)| value.clone()).collect();
        for node in &program.nodes()[inputs.len()..] {
            let operands: Vec<_> = node.operands().iter().map(|id| values[id.index()].clone()).collect();
            values.push(reference.apply(node.operation().unwrap().id(), &operands).unwrap());
        }
        valid += usize::from(values[values.len() - 1].is_valid());
        for worker in with_cpus(device) {
            let outputs = worker.run(&program, &inputs).unwrap();
            program.outputs().for_each(|(name, id)| {
                assert_eq!(outputs[name], values[id.index()], "{}", program.to_json())
            });
        }
    }
    assert!(valid >= 5, "only {valid} programs had a valid result");
}

fn run_batch(
    worker: &Worker,
    program: &Program,
    inputs: &[(&str, BatchInput)],
) -> mathblocks::Result<BatchOutput> {
    match worker {
        Worker::Cpu(worker) => worker.run_batch(program, inputs),
        Worker::Device(worker) => worker.run_batch(program, inputs),
    }
}

fn each_sample_of_a_batch_equals_a_run_of_its_own(device: &DeviceWorker) {
    const SAMPLES: usize = 1300;
    let (mut rng, reference, mut invalid) = (Rng::with_seed(3), Worker::reference(), 0);
    let (mut x, y) = (Data::Wide.numbers(&mut rng, SAMPLES), Data::Random.numbers(&mut rng, SAMPLES));
    x[7] = f64::INFINITY;
    let flags: Vec<bool> = (0..SAMPLES).map(|_| rng.bool()).collect();
    let alone = |k: usize| {
        let x = Value::scalar(x[k]).unwrap_or(Value::invalid(Kind::Scalar));
        [("x", x), ("y", scalar(y[k])), ("flag", Value::boolean(flags[k])), ("c", scalar(0.75))]
    };
    let columns = [
        ("x", BatchInput::Scalars(&x)),
        ("y", BatchInput::Scalars(&y)),
        ("flag", BatchInput::Booleans(&flags)),
        ("c", BatchInput::Shared(scalar(0.75))),
    ];
    for _ in 0..12 {
        let program = random_program(&mut rng, &alone(0), 0);
        let expected: Vec<_> = (0..SAMPLES).map(|k| reference.run(&program, &alone(k)).unwrap()).collect();
        invalid += expected.iter().filter(|outputs| !outputs["last"].is_valid()).count();
        for worker in with_cpus(device) {
            let batch = run_batch(&worker, &program, &columns).unwrap();
            for (k, (name, value)) in
                expected.iter().enumerate().flat_map(|(k, outputs)| outputs.iter().map(move |o| (k, o)))
            {
                assert_eq!(batch.value(name, k).as_ref(), Some(value), "sample {k} of {}", program.to_json());
            }
        }
    }
    assert!(0 < invalid && invalid < 12 * SAMPLES);
}

#[test]
fn a_batch_refuses_unfit_columns_and_programs() {
    let mut builder = NamedBuilder::new();
    builder
        .input("x", Type::scalar())
        .input("y", Type::scalar())
        .apply("sum", "scalar.add@1", &["x", "y"])
        .output("sum", "sum");
    let message = |program: &Program, y| {
        run_batch(&Worker::reference(), program, &[("x", BatchInput::Scalars(&[1.0, 2.0])), ("y", y)])
            .unwrap_err()
            .to_string()
    };
    let program = builder.build().unwrap();
    assert_eq!(message(&program, BatchInput::Scalars(&[1.0])), "input `y`: expected 2 samples, found 1");
    assert_eq!(
        message(&program, BatchInput::Booleans(&[true])),
        "input `y`: expected scalar, found a column of booleans"
    );
    let with_vector =
        builder.apply("copies", "vector.repeat@1", &["x", "y"]).output("copies", "copies").build().unwrap();
    assert!(message(&with_vector, BatchInput::Scalars(&[1.0, 2.0])).starts_with("node `copies`"));
}
