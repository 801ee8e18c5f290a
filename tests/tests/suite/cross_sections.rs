//! `present:` and `by-group:` give the bits of the plain operation on the cells that they choose.

mod oracle;
mod ranks;

use fastrand::Rng;
use mathblocks::{DeviceWorker, Kind, Population, Program, Reason, Type, Unit, Value};
use mathblocks_ops::runtime::Declaration;
use mathblocks_tests::operands::{Data, bearable, operands};
use mathblocks_tests::{TestWorker, Worker, for_selected, scalar, single, vector};
use oracle::{by_group, by_lines, present};

crate::workers::on_both_devices!(
    every_vector_operation_sees_the_present_cells,
    lines_of_frames_are_series,
    a_series_may_be_empty_or_all_missing,
    any_number_names_a_group,
    a_long_series_has_small_groups_and_large_ones,
    lines_may_share_a_series_and_have_their_own_scalars,
    sizes_that_differ_and_invalid_operands_spoil_the_whole,
    operations_on_series_run_along_rows,
    batches_and_populations_agree_with_single_runs,
);

const HOLE: f64 = f64::NAN;

fn series(cells: impl IntoIterator<Item = f64>) -> Value {
    Value::series(cells.into_iter().collect()).unwrap()
}

/// Numbers with some ties, of which about a fifth are missing.
fn cells(rng: &mut Rng, count: usize) -> Vec<f64> {
    let cell = |_| match rng.u8(..10) {
        0 | 1 => HOLE,
        2 => rng.i8(-2..3).into(),
        _ => 20.0 * rng.f64() - 10.0,
    };
    (0..count).map(cell).collect()
}

fn group_numbers(rng: &mut Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| [HOLE, 7e9, -2.5, 3.0, 3.0, 3.0][rng.usize(..6)]).collect()
}

fn check(device: &DeviceWorker, id: &str, operands: &[Value], expected: &Value) {
    for worker in Worker::cpus_and(device) {
        assert_eq!(&worker.apply(id, operands).unwrap(), expected, "{id} on {worker}");
    }
}

fn every_vector_operation_sees_the_present_cells(device: &DeviceWorker) {
    let workers = [Worker::reference(), Worker::Device(device.clone())];
    let check = |operation: &Declaration| {
        let mut given = operands(operation, bearable(operation, 8), true, Data::Random, 1);
        // Holes go between the drawn cells, so that what is present is still a fit operand.
        for (k, operand) in given.iter_mut().enumerate().filter(|(_, operand)| operand.kind().rank() == 1) {
            let flags = || Some(operand.as_flags()?.iter().map(|flag| f64::from(flag.get())).collect());
            let mut cells: Vec<f64> = operand.as_reals().map(<[f64]>::to_vec).or_else(flags)?;
            cells.insert(cells.len() / 2, if k == 0 { HOLE } else { 1.0 });
            cells.insert(0, HOLE);
            *operand = series(cells).with_unit(operand.unit()).unwrap();
        }
        let id = format!("present:{}", operation.id);
        single(&id, &given).ok()?;
        let length = given.iter().find_map(Value::as_cells)?.len();
        let groups = series((0..length).map(|k| f64::from(k % 3 == 1)));
        let grouped = [given.clone(), vec![groups]].concat();
        let expected = present(operation.id, &given);
        for worker in &workers {
            assert_eq!(worker.apply(&id, &given).unwrap(), expected, "{id} on {worker}");
            // Each operation is one more kernel to compile, so a few must do.
            if operation.opcode % 4 == 0 || matches!(worker, Worker::Cpu(_)) {
                let found = worker.apply(&format!("by-group:{}", operation.id), &grouped).unwrap();
                assert_eq!(found, by_group(operation.id, &grouped), "{} by group on {worker}", operation.id);
            }
        }
        Some(expected.is_valid())
    };
    let checked = Vec::from_iter(for_selected(check).into_iter().flatten());
    let valid = checked.iter().filter(|&&valid| valid).count();
    assert!(10 * valid >= 9 * checked.len(), "only {valid} of {} results were valid", checked.len());
}

fn lines_of_frames_are_series(device: &DeviceWorker) {
    let mut rng = Rng::with_seed(1);
    for [rows, columns] in [[1, 1], [5, 70], [37, 9], [2, 4200]] {
        let frame = |cells| Value::frame(rows, columns, cells).unwrap();
        let mut x = cells(&mut rng, rows * columns);
        // One row has no hole, and one has nothing else.
        x[..columns].iter_mut().filter(|cell| cell.is_nan()).for_each(|cell| *cell = 0.5);
        x.iter_mut().skip(2 * columns).take(columns).for_each(|cell| *cell = HOLE);
        let all = [frame(x), frame(cells(&mut rng, rows * columns))];
        let groups = frame(group_numbers(&mut rng, rows * columns));
        let operations =
            [("vector.rank@1", 1), ("vector.mean@1", 1), ("statistics.spearman-correlation@1", 2)];
        for ((id, arity), each) in operations.into_iter().flat_map(|op| [(op, "row"), (op, "column")]) {
            if each == "column" && columns > 100 {
                continue;
            }
            let given = &all[..arity];
            let expected = by_lines(each, given, |line| present(id, line));
            check(device, &format!("each-{each}:present:{id}"), given, &expected);
            let given = [given, std::slice::from_ref(&groups)].concat();
            let expected = by_lines(each, &given, |line| by_group(id, line));
            check(device, &format!("each-{each}:by-group:{id}"), &given, &expected);
        }
    }
}

fn a_series_may_be_empty_or_all_missing(device: &DeviceWorker) {
    for length in [0, 3] {
        let nothing = [series(vec![HOLE; length]), series(vec![1.0; length])];
        check(device, "present:vector.rank@1", &nothing[..1], &nothing[0]);
        check(device, "by-group:vector.sum@1", &nothing, &nothing[0]);
        for worker in Worker::cpus_and(device) {
            assert!(!worker.apply("present:vector.sum@1", &nothing[..1]).unwrap().is_valid());
        }
    }
    check(device, "present:vector.standardize@1", &[series([2.0, HOLE, 2.0])], &series([HOLE; 3]));
    check(device, "present:vector.rank@1", &[vector([5.0, 4.0])], &series([2.0, 1.0]));
}

fn any_number_names_a_group(device: &DeviceWorker) {
    let x = series([1.0, 2.0, 4.0, 8.0, 16.0, 32.0, HOLE, 1e308, 1e308]);
    let groups = series([0.0, 5e-324, -0.0, -1e308, HOLE, 5e-324, 0.0, 0.1, 0.1]);
    let sums = series([5.0, 34.0, 5.0, 8.0, HOLE, 34.0, HOLE, HOLE, HOLE]);
    check(device, "by-group:vector.sum@1", &[x, groups], &sums);
}

fn a_long_series_has_small_groups_and_large_ones(device: &DeviceWorker) {
    let mut rng = Rng::with_seed(2);
    let x = series(cells(&mut rng, 6000));
    let groups = series((0..6000).map(|_| rng.i32(-20..20).max(0).into()));
    let given = [x, groups];
    for id in ["vector.rank@1", "vector.median@1"] {
        check(device, &format!("present:{id}"), &given[..1], &present(id, &given[..1]));
        check(device, &format!("by-group:{id}"), &given, &by_group(id, &given));
    }
}

#[test]
fn every_cell_may_be_its_own_group() {
    let x = series(cells(&mut Rng::with_seed(3), 100_000));
    let groups = series((0..100_000).map(|k| f64::from(-k)));
    let worker = Worker::cpus().swap_remove(0);
    assert_eq!(worker.apply("by-group:vector.maximum@1", &[x.clone(), groups]).unwrap(), x);
}

fn lines_may_share_a_series_and_have_their_own_scalars(device: &DeviceWorker) {
    let frame = |cells: [f64; 9]| Value::frame(3, 3, cells.into()).unwrap();
    let x = frame([1.0, 2.0, 6.0, HOLE, 4.0, 8.0, 3.0, 5.0, 9.0]);
    let given = [x.clone(), series([7.0, HOLE, 7.0])];
    let means = frame([3.5, HOLE, 3.5, HOLE, HOLE, 8.0, 6.0, HOLE, 6.0]);
    check(device, "each-row:by-group:vector.mean@1", &given, &means);
    check(device, "each-column:present:vector.dot@1", &given, &series([28.0, 49.0, 105.0]));
    let quantile = "each-row:present:vector.quantile@1";
    check(device, quantile, &[x.clone(), scalar(1.0)], &series([6.0, 8.0, 9.0]));
    check(device, quantile, &[x.clone(), series([0.5, HOLE, 1.5])], &series([2.0, HOLE, HOLE]));
    let chosen = frame([1.0, HOLE, 7.0, HOLE, HOLE, 7.0, 3.0, HOLE, 7.0]);
    let given = [vector([-2.0, 1.0, 0.0]), x, given[1].clone()];
    check(device, "each-row:present:vector.select@1", &given, &chosen);
}

fn sizes_that_differ_and_invalid_operands_spoil_the_whole(device: &DeviceWorker) {
    let x = Value::frame(2, 3, vec![1.0; 6]).unwrap();
    let quantile = "each-row:present:vector.quantile@1";
    let cases = [
        ("present:vector.add@1", [series([1.0]), series([1.0, HOLE])]),
        ("each-row:by-group:vector.sum@1", [x.clone(), series([1.0; 2])]),
        (quantile, [x.clone(), series([1.0; 3])]),
    ];
    for worker in Worker::cpus_and(device) {
        for (id, given) in &cases {
            let found = worker.apply_to_each(id, &[given.to_vec()]);
            assert_eq!(found[0].invalid_reason(), Some(Reason::SizeMismatch), "{id} on {worker}");
        }
        let found = worker.apply(quantile, &[x.clone(), Value::invalid(Kind::Scalar)]).unwrap();
        assert_eq!(found.invalid_reason(), Some(Reason::Given), "on {worker}");
    }
}

fn operations_on_series_run_along_rows(device: &DeviceWorker) {
    let frame = |cells: [f64; 6]| Value::frame(2, 3, cells.into()).unwrap();
    let x = frame([2.0, HOLE, 4.0, 8.0, 0.0, 2.0]);
    let average = "each-row:series.exponential-moving-average@1";
    check(device, average, &[x.clone(), scalar(0.5)], &frame([2.0, HOLE, 3.0, 8.0, 4.0, 3.0]));
    // A line's own alpha harms no other, but one that all share spoils the whole.
    check(device, average, &[x.clone(), vector([2.0, 1.0])], &frame([HOLE, HOLE, HOLE, 8.0, 0.0, 2.0]));
    for worker in Worker::cpus_and(device) {
        assert!(!worker.apply(average, &[x.clone(), scalar(2.0)]).unwrap().is_valid(), "on {worker}");
    }
    let given = [x.clone(), series([0.5, HOLE, 1.0])];
    let expected = frame([2.0, HOLE, 4.0, 5.0, HOLE, 2.0]);
    check(device, "each-column:series.exponential-moving-average@1", &given, &expected);
    check(device, "each-row:series.element@1", &[x.clone(), scalar(1.0)], &series([HOLE, 0.0]));
    check(device, "each-row:series.to-vector@1", &[x], &frame([HOLE, HOLE, HOLE, 8.0, 0.0, 2.0]));
}

fn batches_and_populations_agree_with_single_runs(device: &DeviceWorker) {
    let mut rng = Rng::with_seed(4);
    let mut sample = |columns| {
        let frame = |cells| Value::frame(3, columns, cells).unwrap();
        vec![frame(cells(&mut rng, 3 * columns)), frame(group_numbers(&mut rng, 3 * columns))]
    };
    let samples = [sample(12), sample(1), sample(40)];
    let ids = ["each-row:by-group:vector.rank@1", "each-column:present:vector.dot@1"];
    let formula = |id| {
        let mut builder = Program::builder();
        let inputs = ["x", "y"].map(|name| builder.input(name, Type::new(Kind::Frame)).unwrap());
        let result = builder.apply(id, &inputs).unwrap();
        builder.output("result", result).unwrap().build().unwrap()
    };
    let population = Population::new(&ids.map(formula)).unwrap();
    let inputs = [("x", samples[2][0].clone()), ("y", samples[2][1].clone())];
    for worker in Worker::cpus_and(device) {
        for (id, outputs) in ids.iter().zip(worker.run_population(&population, &inputs).unwrap()) {
            let alone = samples.each_ref().map(|sample| Worker::reference().apply(id, sample).unwrap());
            assert_eq!(worker.apply_to_each(id, &samples), alone, "{id} on {worker}");
            assert_eq!(outputs.unwrap()["result"], alone[2], "{id} on {worker}");
        }
    }
}

#[test]
fn other_operations_and_operands_are_refused() {
    let s = || series([1.0, HOLE, 3.0]);
    let f = || Value::frame(2, 3, vec![1.0; 6]).unwrap();
    let metres = |power| Unit::from_exponents([(power, 1), (0, 1), (0, 1), (0, 1)]).unwrap();
    let lengths = || s().with_unit(metres(1)).unwrap();
    let cases = [
        ("present:vector.unique@1", vec![s()], "keeps the length"),
        ("present:sequence.difference@1", vec![s(), scalar(1.0)], "keeps the length"),
        ("by-group:vector.concatenate@1", vec![s(), s(), s()], "keeps the length"),
        ("present:scalar.add@1", vec![s(), s()], "on vectors"),
        ("present:vector.mean@1", vec![f()], "a series"),
        ("present:vector.dot@1", vec![s(), series([1.0])], "3 cells"),
        ("present:vector.product@1", vec![lengths()], "a known size"),
        ("by-group:vector.mean@1", vec![s()], "2 operand(s)"),
        ("by-group:vector.mean@1", vec![s(), lengths()], "no unit"),
        ("each-row:vector.mean@1", vec![f()], "a vector"),
        ("each-row:present:vector.mean@1", vec![s()], "a frame"),
        ("each-column:by-group:vector.mean@1", vec![f(), s()], "2 cells"),
    ];
    for (id, given, cause) in cases {
        let message = single(id, &given).expect_err(id).to_string();
        assert!(message.contains(cause), "{id}: {message}");
    }
    let variance =
        Worker::reference().apply("by-group:statistics.sample-variance@1", &[lengths(), s()]).unwrap();
    assert_eq!(variance.unit(), metres(2));
}
