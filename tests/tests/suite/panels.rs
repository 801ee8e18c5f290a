//! Each row or column of a panel gets the bits that it would get alone.

use mathblocks::{Complex, DeviceWorker, Kind, Program, Value};
use mathblocks_ops::runtime::Declaration;
use mathblocks_tests::operands::{Data, bearable, operands};
use mathblocks_tests::{TestWorker, Worker, for_selected, scalar, single, vector};

crate::workers::on_both_devices!(
    every_vector_operation_runs_on_lines,
    a_formula_rolls_along_time_and_ranks_across_assets,
    the_data_may_decide_the_length_of_all_lines,
    a_few_long_lines_get_the_whole_team,
    a_line_without_a_result_spoils_the_panel,
);

fn is_line(kind: Kind) -> bool {
    matches!(kind, Kind::Vector | Kind::BooleanVector | Kind::ComplexVector)
}

/// Values of one kind side by side: lines as a matrix, and single values as a vector. `None` if they do not make one.
fn stack(values: &[Value], by_columns: bool) -> Option<Value> {
    fn table<T: Copy>(lines: Vec<Vec<T>>, by_columns: bool) -> Option<(usize, usize, Vec<T>)> {
        let count = lines.len();
        let length = lines[0].len();
        let cell =
            |k: usize| if by_columns { lines[k % count][k / count] } else { lines[k / length][k % length] };
        let (rows, columns) = if by_columns { (length, count) } else { (count, length) };
        lines
            .iter()
            .all(|line| line.len() == length)
            .then(|| (rows, columns, (0..count * length).map(cell).collect()))
    }
    let numbers = |value: &Value| {
        let flags = || Some(value.as_flags()?.iter().map(|flag| f64::from(flag.get())).collect());
        value.as_reals().map(<[f64]>::to_vec).or_else(flags)
    };
    let each = values.iter();
    match values[0].kind() {
        Kind::Scalar => Value::vector(each.map(Value::as_scalar).collect::<Option<_>>()?),
        Kind::Boolean => Value::boolean_vector(each.map(Value::as_boolean).collect::<Option<Vec<_>>>()?),
        Kind::Complex => Value::complex_vector(each.map(Value::as_complex).collect::<Option<_>>()?),
        Kind::ComplexVector => {
            let lines =
                each.map(|value| value.as_complexes().map(<[Complex]>::to_vec)).collect::<Option<_>>()?;
            table(lines, by_columns)
                .map(|(rows, columns, cells)| Value::complex_matrix(rows, columns, cells))?
        }
        _ => table(each.map(numbers).collect::<Option<_>>()?, by_columns)
            .map(|(rows, columns, cells)| Value::matrix(rows, columns, cells))?,
    }
    .ok()
}

fn takes_lines(operation: &Declaration) -> bool {
    let result = operation.result.kind;
    operation.operands.iter().any(|operand| is_line(operand.kind)) && (is_line(result) || result.rank() == 0)
}

fn every_vector_operation_runs_on_lines(device: &DeviceWorker) {
    let reference = Worker::reference();
    let workers = [Worker::reference(), Worker::cpus().swap_remove(0), Worker::Device(device.clone())];
    let check = |operation: &Declaration| {
        let round = operation.opcode;
        let by_columns = round % 2 == 0;
        let mut lines: Vec<_> = (0..11)
            .map(|seed| operands(operation, bearable(operation, 9), true, Data::Random, seed))
            .collect();
        let mut panel = lines[0].clone();
        for (k, operand) in operation.operands.iter().enumerate() {
            let can_vary =
                is_line(operand.kind) || operand.kind.rank() == 0 && !operand.whole && round % 3 == 0;
            match stack(&Vec::from_iter(lines.iter().map(|line| line[k].clone())), by_columns)
                .filter(|_| can_vary)
            {
                Some(stacked) => panel[k] = stacked,
                None if is_line(operand.kind) => {
                    panel[k] = stack(&vec![lines[0][k].clone(); 11], by_columns).unwrap();
                    let first = lines[0][k].clone();
                    lines.iter_mut().for_each(|line| line[k] = first.clone());
                }
                None => lines.iter_mut().for_each(|line| line[k] = panel[k].clone()),
            }
        }
        let alone: Vec<_> = lines.iter().map(|line| reference.apply(operation.id, line).unwrap()).collect();
        let expected = stack(&alone, by_columns);
        let id = format!("each-{}:{}", if by_columns { "column" } else { "row" }, operation.id);
        for worker in &workers {
            assert_eq!(
                Some(worker.apply(&id, &panel).unwrap()).filter(Value::is_valid),
                expected,
                "{id} on {}",
                worker
            );
        }
        expected.is_some()
    };
    let checked = Vec::from_iter(
        for_selected(|operation| takes_lines(operation).then(|| check(operation))).into_iter().flatten(),
    );
    let valid = checked.iter().filter(|&&valid| valid).count();
    assert!(4 * valid >= 3 * checked.len(), "only {valid} of {} panels were valid", checked.len());
}

fn a_formula_rolls_along_time_and_ranks_across_assets(device: &DeviceWorker) {
    let text = "input price: matrix\noutput rank = each-row:vector.rank(each-column:sequence.rolling-sum(price * price + 1, 2))";
    let program = Program::from_text(text).unwrap();
    let price = Value::matrix(3, 3, vec![1.0, 2.0, 3.0, 3.0, 1.0, 2.0, 0.0, 5.0, 1.0]).unwrap();
    assert_eq!(Program::from_json(&program.to_json()).unwrap().fingerprint(), program.fingerprint());
    assert_eq!(device.compile(&program, &[("price", price.clone())]).unwrap().counters().kernels, 3);
    for worker in Worker::cpus_and(device) {
        let ranks = Value::matrix(2, 3, vec![2.0, 1.0, 3.0, 2.0, 3.0, 1.0]).unwrap();
        assert_eq!(worker.run(&program, &[("price", price.clone())]).unwrap()["rank"], ranks);
    }
}

fn the_data_may_decide_the_length_of_all_lines(device: &DeviceWorker) {
    let unique = |worker: &Worker, cells: [f64; 6]| {
        worker.apply("each-row:vector.unique@1", &[Value::matrix(2, 3, cells.into()).unwrap()]).unwrap()
    };
    for worker in Worker::cpus_and(device) {
        assert_eq!(
            unique(&worker, [1.0, 1.0, 2.0, 5.0, 4.0, 5.0]),
            Value::matrix(2, 2, vec![1.0, 2.0, 5.0, 4.0]).unwrap()
        );
        assert_eq!(
            unique(&worker, [1.0, 1.0, 2.0, 5.0, 4.0, 3.0]).invalid_reason(),
            Some(mathblocks::Reason::SizeMismatch)
        );
    }
}

fn a_line_without_a_result_spoils_the_panel(device: &DeviceWorker) {
    let table = Value::matrix(3, 2, vec![1.0, 2.0, 3.0, 4.0, 5.0, -6.0]).unwrap();
    let formulas = [
        "each-column:sequence.rolling-mean(m, 4)",
        "each-column:sequence.rolling-mean(m, 1.5)",
        "each-column:sequence.lag(m, 3)",
        "each-row:vector.geometric-mean(m)",
        "each-row:vector.dot(m, matrix.transpose(m))",
        "each-row:vector.dot(m, [1, 2, 3])",
    ];
    for (formula, worker) in formulas
        .iter()
        .flat_map(|formula| Worker::cpus_and(device).into_iter().map(move |worker| (formula, worker)))
    {
        let program = Program::from_text(&format!("input m: matrix; output y = {formula}")).unwrap();
        assert!(
            !worker.run(&program, &[("m", table.clone())]).unwrap()["y"].is_valid(),
            "{formula} on {}",
            worker
        );
    }
}

fn a_few_long_lines_get_the_whole_team(device: &DeviceWorker) {
    const LENGTH: usize = (1 << 19) + 3;
    let ones_and_twos = Value::matrix(LENGTH, 2, [1.0, 2.0].repeat(LENGTH)).unwrap();
    for worker in [Worker::cpus().swap_remove(0), Worker::Device(device.clone())] {
        assert_eq!(
            worker.apply("each-column:vector.sum@1", std::slice::from_ref(&ones_and_twos)).unwrap(),
            vector([LENGTH as f64, 2.0 * LENGTH as f64])
        );
    }
}

#[test]
fn a_panel_names_what_is_unfit() {
    let matrix = |rows, columns| Value::matrix(rows, columns, vec![1.0; rows * columns]).unwrap();
    let message = |id, operands: &[Value]| single(id, operands).unwrap_err().to_string();
    assert!(
        message("each-row:vector.dot@1", &[matrix(2, 3), matrix(3, 3)])
            .ends_with("operand `y`: expected 2 rows, found matrix[3, 3]")
    );
    assert!(
        message("each-row:vector.sum@1", &[vector([1.0])]).contains("expected a matrix in place of a vector")
    );
    assert!(
        message("each-column:matrix.outer-product@1", &[matrix(2, 2), matrix(2, 2)])
            .contains("a vector or a single value")
    );
    assert!(
        message("each-row:sequence.difference@1", &[matrix(2, 2), vector([1.0, 1.0])])
            .contains("operand `lag`")
    );
    assert!(single("each-row:sequence.difference@1", &[matrix(2, 2), scalar(1.0)]).is_ok());
}
