//! Where an invalid result is said to have arisen.

use mathblocks::{Catalog, CpuWorker, Culprit, Diagnosis, Kind, Program, Reason, TextOptions, Value};
use mathblocks_tests::operands::{Data, bearable, operands};
use mathblocks_tests::{for_selected, named, scalar, single, vector};

fn diagnose(program: &Program, inputs: &[(&str, Value)], output: &str) -> Option<Diagnosis> {
    CpuWorker::new().unwrap().diagnose(program, inputs, output).unwrap()
}

fn of_formula(formula: &str) -> Diagnosis {
    diagnose(&Program::from_text(&format!("output y = {formula}")).unwrap(), &[], "y").unwrap()
}

#[test]
fn the_line_the_operation_the_element_and_the_operand_are_named() {
    let text = "# Returns.\r\ninput price: vector\rother = sqrt(-price)\n\nscore = mean(\n  1 +\n  log(price)\n)\noutput score, other, top = max(price)";
    let program = Program::from_text(text).unwrap();
    let inputs = [("price", vector([3.0, 2.0, 0.0, -1.0]))];
    let found = diagnose(&program, &inputs, "score").unwrap();
    assert_eq!(
        found.to_string(),
        "line 7: vector.natural-logarithm@1 at element 2 with x = 0: \
         the result is undefined or overflows; it is invalid if some x_i <= 0"
    );
    assert_eq!(found.operands, [("x".into(), scalar(0.0))]);
    assert_eq!(diagnose(&program, &inputs, "other").unwrap().line, Some(3));
    assert_eq!(diagnose(&program, &inputs, "top"), None);
    assert!(CpuWorker::new().unwrap().diagnose(&program, &inputs, "absent").is_err());

    let stored = Program::from_json(&program.to_json()).unwrap();
    assert_eq!(stored.fingerprint(), program.fingerprint());
    assert_eq!(
        diagnose(&stored, &inputs, "score").unwrap().to_string(),
        format!("node {}: {}", found.node, found.cause())
    );
    assert!(
        diagnose(&stored, &inputs, "other")
            .unwrap()
            .to_string()
            .starts_with("node `other`: vector.square-root@1")
    );
}

#[test]
fn an_overflow_is_found_where_fusion_would_hide_it() {
    let found = of_formula("sum(1 / exp([1, 710, 800]))");
    assert_eq!((found.culprit, found.element), (Culprit::Operation("vector.exponential@1".into()), Some(1)));
    assert_eq!((found.operands, found.rule), (vec![("x".into(), scalar(710.0))], None));
}

#[test]
fn matrices_and_panels_name_the_row_and_the_column() {
    for (formula, row, column, operand) in [
        ("log([[1, 2, 3], [4, 5, -6]])", Some(1), Some(2), scalar(-6.0)),
        ("each-column:log([[1, 2, 3], [4, 5, -6]])", Some(1), Some(2), scalar(-6.0)),
        ("[[1, 2], [1e308, 4]] + [[1, 2], [1e308, 4]]", Some(1), Some(0), scalar(1e308)),
        ("each-row:zscore([[1, 2], [3, 5], [7, 7]])", Some(2), None, vector([7.0, 7.0])),
        ("each-column:zscore([[1, 2, 4], [3, 2, 4]])", None, Some(1), vector([2.0, 2.0])),
    ] {
        let found = of_formula(formula);
        assert_eq!((found.row, found.column, found.element), (row, column, None), "{found}");
        assert_eq!(found.operands[0].1, operand, "{found}");
    }
    let ragged = of_formula("each-row:vector.compress([[1, 2], [3, 4]], [[1, 0], [1, 1]])");
    assert!(ragged.to_string().ends_with("the lines' results are empty or differ in length"), "{ragged}");
}

#[test]
fn an_invalid_input_and_unequal_sizes_are_named() {
    let program = Program::from_text("input a, b: vector; output sum = a + b; output copy = b").unwrap();
    let missing = [("a", vector([1.0])), ("b", Value::invalid(Kind::Vector))];
    for output in ["sum", "copy"] {
        assert_eq!(diagnose(&program, &missing, output).unwrap().to_string(), "the input `b` is invalid");
    }
    let unequal = [("a", vector((0..9).map(f64::from))), ("b", vector([1.0, 2.0]))];
    let found = diagnose(&program, &unequal, "sum").unwrap();
    assert_eq!((found.reason, found.element), (Reason::SizeMismatch, None));
    assert!(found.cause().starts_with("vector.add@1 with x = vector[9] from 0 to 8, y = [1, 2]:"), "{found}");
}

#[test]
fn other_operations_give_their_rule() {
    let window = of_formula("sequence.rolling-sum([1, 2], 3)").to_string();
    assert!(
        window.contains("x = [1, 2], w = 3") && window.ends_with("w is not a whole number from 1 to n"),
        "{window}"
    );

    let [tenth, rest] = [0.1_f32, 0.9].map(f64::from);
    let rounded = of_formula(&format!("information.shannon-entropy([{tenth}, {rest}])")).to_string();
    let advice = format!("sums to 1 within 1e-10, but p sums to {}: divide it by its sum", tenth + rest);
    assert!(rounded.ends_with(&advice), "{rounded}");

    let mut catalog = Catalog::new();
    catalog.register("mine.never@1", |types| Ok(types[0]), |_| None).unwrap();
    let own = Program::from_expression("mine.never(5)", &TextOptions::default().catalog(&catalog)).unwrap();
    assert!(diagnose(&own, &[], "value").unwrap().cause().starts_with("mine.never@1 with operand 1 = 5:"));
}

#[test]
fn every_operation_and_panel_has_a_diagnosis_exactly_if_it_is_invalid() {
    let worker = CpuWorker::new().unwrap();
    let invalid = for_selected(|operation| {
        let mut invalid = 0;
        for (seed, prefix) in (0..6).zip(["", "each-row:", "each-column:"].into_iter().cycle()) {
            let mut operands = operands(operation, bearable(operation, 4), seed < 3, Data::Wide, seed);
            // Most domains end at zero.
            for operand in operands.iter_mut().filter(|_| seed % 2 == 1) {
                match (operand.kind(), operand.as_scalar(), operand.as_reals()) {
                    (_, Some(number), _) => *operand = scalar(-number),
                    (Kind::Vector, _, Some(numbers)) => *operand = vector(numbers.iter().map(|x| -x)),
                    _ => {}
                }
            }
            for operand in
                operands.iter_mut().filter(|operand| !prefix.is_empty() && operand.kind() == Kind::Vector)
            {
                let twice = operand.as_reals().unwrap().repeat(2);
                let [rows, columns] =
                    if prefix == "each-row:" { [2, twice.len() / 2] } else { [twice.len() / 2, 2] };
                *operand = Value::matrix(rows, columns, twice).unwrap_or(operand.clone());
            }
            let Ok(program) = single(&format!("{prefix}{}", operation.id), &operands) else { continue };
            let Ok(outputs) = worker.run(&program, &named(&operands)) else { continue };
            let found = worker.diagnose(&program, &named(&operands), "result").unwrap();
            assert_eq!(found.is_none(), outputs["result"].is_valid(), "{prefix}{}", operation.id);
            assert!(found.iter().all(|found| found.to_string().lines().count() == 1));
            invalid += usize::from(found.is_some());
        }
        invalid
    });
    assert!(invalid.len() < 100 || invalid.iter().sum::<usize>() > 100);
}
