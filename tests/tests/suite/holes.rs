//! Formulas on series and frames: cells, selects, short names and look-backs.

use fastrand::Rng;
use mathblocks::{BatchInput, DeviceWorker, Kind, Population, Program, TextOptions, Type, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

crate::workers::on_both_devices!(
    a_cell_fails_alone,
    selects_look_at_holes,
    a_branch_that_is_not_taken_does_no_harm,
    short_names_work_across_assets,
    a_residual_is_what_the_regressors_leave,
    batches_and_populations_take_holes,
);

const HOLE: f64 = f64::NAN;

fn series(cells: impl IntoIterator<Item = f64>) -> Value {
    Value::series(cells.into_iter().collect()).unwrap()
}

fn formula(text: &str, inputs: &[(&str, Value)]) -> Program {
    let declare =
        |options: TextOptions, (name, value): &(&str, Value)| options.input(name, Type::new(value.kind()));
    let options = inputs.iter().fold(TextOptions::default(), declare);
    Program::from_expression(text, &options).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn used<'a>(program: &Program, inputs: &[(&'a str, Value)]) -> Vec<(&'a str, Value)> {
    inputs.iter().filter(|(name, _)| program.inputs().any(|(input, _)| input == *name)).cloned().collect()
}

/// The value of a formula, on which the CPU, the device and the printed and stored forms agree.
fn evaluate(device: &DeviceWorker, text: &str, inputs: &[(&str, Value)]) -> Value {
    let program = formula(text, inputs);
    let inputs = used(&program, inputs);
    let outputs = device.run(&program, &inputs).unwrap();
    let printed = Program::from_text(&program.to_text()).unwrap();
    let stored = Program::from_json(&program.to_json()).unwrap();
    assert_eq!(
        [printed.fingerprint(), stored.fingerprint()],
        [program.fingerprint(); 2],
        "{}",
        program.to_text()
    );
    assert_eq!(Worker::reference().run(&program, &inputs).unwrap(), outputs, "{text}");
    outputs["value"].clone()
}

fn check(device: &DeviceWorker, inputs: &[(&str, Value)], cases: &[(&str, &[f64])]) {
    for (text, expected) in cases {
        let value = evaluate(device, text, inputs);
        let found = value.as_cells().unwrap_or_else(|| panic!("{text}: {value:?}"));
        let is_near =
            |(a, b): (&f64, &f64)| a.is_nan() && b.is_nan() || (a - b).abs() <= 4.0 * f64::EPSILON * b.abs();
        assert!(
            found.len() == expected.len() && found.iter().zip(*expected).all(is_near),
            "{text}: {value:?}"
        );
    }
}

fn a_cell_fails_alone(device: &DeviceWorker) {
    let inputs = [("x", series([4.0, HOLE, -1.0, 0.0])), ("v", vector([1.0, 2.0, 3.0, 4.0]))];
    check(
        device,
        &inputs,
        &[
            ("sqrt(x)", &[2.0, HOLE, HOLE, 0.0]),
            ("v / x + 1", &[1.25, HOLE, -2.0, HOLE]),
            ("exp(x * 1000) * 0", &[HOLE, HOLE, 0.0, 0.0]),
            ("x > 0", &[1.0, HOLE, 0.0, 0.0]),
            ("x - mean(x)", &[3.0, HOLE, -2.0, -1.0]),
            ("x * count(x >= 0)", &[8.0, HOLE, -2.0, 0.0]),
            ("rank(x)", &[3.0, HOLE, 1.0, 2.0]),
            ("present(x)", &[4.0, -1.0, 0.0]),
            ("vector(coalesce(x, v))", &[4.0, 2.0, -1.0, 0.0]),
        ],
    );
    for text in ["vector(x)", "x + log(-1)", "x + vector.append(v, 1)", "mean(keep_if(x, false))"] {
        assert!(!evaluate(device, text, &inputs).is_valid(), "{text}");
    }
}

fn selects_look_at_holes(device: &DeviceWorker) {
    let a = series([0.0, 0.0, 0.0, 2.0, 2.0, 2.0, HOLE, HOLE, HOLE]);
    let b = series([0.0, -3.0, HOLE, 0.0, -3.0, HOLE, 0.0, -3.0, HOLE]);
    check(
        device,
        &[("a", a), ("b", b)],
        &[
            ("a and b", &[0.0, 0.0, 0.0, 0.0, 1.0, HOLE, 0.0, HOLE, HOLE]),
            ("a or b", &[0.0, 1.0, HOLE, 1.0, 1.0, 1.0, HOLE, 1.0, HOLE]),
            ("not a", &[1.0, 1.0, 1.0, 0.0, 0.0, 0.0, HOLE, HOLE, HOLE]),
            ("if(a, b, 7)", &[7.0, 7.0, 7.0, 0.0, -3.0, HOLE, HOLE, HOLE, HOLE]),
            ("where(a, 7, b)", &[0.0, -3.0, HOLE, 7.0, 7.0, 7.0, HOLE, HOLE, HOLE]),
            ("coalesce(a, b)", &[0.0, 0.0, 0.0, 2.0, 2.0, 2.0, 0.0, -3.0, HOLE]),
            ("is_missing(a + b)", &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0]),
            ("keep_if(a, b)", &[HOLE, 0.0, HOLE, HOLE, 2.0, HOLE, HOLE, HOLE, HOLE]),
        ],
    );
}

fn a_branch_that_is_not_taken_does_no_harm(device: &DeviceWorker) {
    let inputs = [("z", scalar(-4.0))];
    assert_eq!(evaluate(device, "if(z > 0, sqrt(z), 0)", &inputs), scalar(0.0));
    assert_eq!(evaluate(device, "coalesce(log(z), 5)", &inputs), scalar(5.0));
    assert_eq!(evaluate(device, "is_missing(log(z))", &inputs), Value::boolean(true));
    for text in ["where(z > 0, sqrt(z), 0)", "if(log(z) > 0, 1, 2)", "keep_if(z, z > 0)"] {
        assert!(!evaluate(device, text, &inputs).is_valid(), "{text}");
    }
    let protected = formula("if(z > 0, sqrt(z), 0)", &inputs);
    for worker in Worker::cpus_and(device) {
        let batch = worker.run_batch(&protected, &[("z", BatchInput::Scalars(&[4.0, -1.0, 9.0]))]).unwrap();
        assert_eq!(batch.scalars("value").unwrap(), [2.0, 0.0, 3.0]);
    }
}

fn short_names_work_across_assets(device: &DeviceWorker) {
    let row = [1.0, HOLE, 5.0, 5.0, -3.0];
    let groups = series([7.0, 7.0, 7.0, 2.0, 2.0]);
    let deviation = 11_f64.sqrt();
    let cases: [(&str, &[f64]); 9] = [
        ("cs_rank(x)", &[0.5, HOLE, 0.875, 0.875, 0.25]),
        ("cs_demean(x)", &[-1.0, HOLE, 3.0, 3.0, -5.0]),
        ("cs_zscore(x)", &[-1.0, HOLE, 3.0, 3.0, -5.0].map(|x| x / deviation)),
        ("cs_scale(x)", &row.map(|x| x / 14.0)),
        ("cs_winsorize(x, 0.25, 0.5)", &[1.0, HOLE, 3.0, 3.0, 0.0]),
        ("group_mean(x, g)", &[3.0, HOLE, 3.0, 1.0, 1.0]),
        ("group_demean(x, g)", &[-2.0, HOLE, 2.0, 4.0, -4.0]),
        ("group_rank(x, g)", &[0.5, HOLE, 1.0, 1.0, 0.5]),
        ("group_zscore(x, g)", &[-1.0, HOLE, 1.0, 1.0, -1.0]),
    ];
    let frame = Value::frame(2, 5, [[HOLE; 5], row].concat()).unwrap();
    for (text, expected) in cases {
        check(device, &[("x", series(row)), ("g", groups.clone())], &[(text, expected)]);
        check(device, &[("x", series([HOLE; 5])), ("g", groups.clone())], &[(text, &[HOLE; 5])]);
        check(
            device,
            &[("x", frame.clone()), ("g", groups.clone())],
            &[(text, &[&[HOLE; 5], expected].concat())],
        );
    }
    // The ranks are 1, 2, 3, 4 and 2, 1, 4, 3, so 1 - 6 * 4 / (4 * 15).
    let y = Value::frame(1, 5, vec![20.0, 10.0, 9.0, 1e9, 30.0]).unwrap();
    let x = Value::frame(1, 5, vec![1.0, 2.0, HOLE, 3.0, 4.0]).unwrap();
    check(device, &[("x", x), ("y", y)], &[("rank_ic(x, y)", &[0.6])]);
}

fn a_residual_is_what_the_regressors_leave(device: &DeviceWorker) {
    // The residual is orthogonal to 1, a and b over the first five cells.
    let residual = [1.0, -4.0, 6.0, -4.0, 1.0, HOLE, HOLE];
    let a = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, HOLE];
    let b = [1.0, 4.0, 9.0, 16.0, 25.0, HOLE, 49.0];
    let y = (0..7).map(|k| if k < 5 { 100.0 + 3.0 * a[k] - b[k] + residual[k] } else { 8.0 });
    let frame = |cells: Vec<f64>| Value::frame(1, 7, cells).unwrap();
    let inputs = [("y", frame(y.collect())), ("a", frame((a.map(|a| a + 1e6)).into())), ("b", series(b))];
    for text in ["cs_residual(y, a, b)", "cs_residual(y, b, a, 2 * a, 0 * a)"] {
        let found = evaluate(device, text, &inputs);
        let is_near = |(a, b): (&f64, f64)| a.is_nan() && b.is_nan() || (a - b).abs() < 1e-12;
        assert!(found.as_cells().unwrap().iter().zip(residual).all(is_near), "{text}: {found:?}");
    }
}

fn random_frame(rng: &mut Rng, rows: usize, columns: usize) -> Value {
    let cell = |_| if rng.u8(..10) == 0 { HOLE } else { f64::from(rng.u8(1..40)) / 3.0 };
    Value::frame(rows, columns, (0..rows * columns).map(cell).collect()).unwrap()
}

const FACTORS: [&str; 4] = [
    "cs_rank(ts_corr(x, log(x - 2), 5, 3))",
    "if(ts_delta(x, 2) > 0, ts_std(x, 4), -ts_decay_linear(x, 3, 1))",
    "group_zscore(ts_mean(ts_ffill(x, 2), 3), floor(x / 5))",
    "rank_ic(ts_rank(x, 6, 2), ts_delay(x, 1))",
];

fn batches_and_populations_take_holes(device: &DeviceWorker) {
    let rng = &mut Rng::with_seed(1);
    let frames = Vec::from_iter((0..5).map(|k| random_frame(rng, 12 + k, 9)));
    let inputs = |sample: usize| [("x", frames[sample].clone())];
    let programs = FACTORS.map(|text| formula(text, &inputs(0)));
    for worker in [Worker::reference(), Worker::Device(device.clone())] {
        let together = worker.run_population(&Population::new(&programs).unwrap(), &inputs(0)).unwrap();
        for ((text, program), outputs) in FACTORS.iter().zip(&programs).zip(together) {
            assert_eq!(outputs.unwrap()["value"], evaluate(device, text, &inputs(0)), "{text}");
            let batch = worker.run_batch(program, &[("x", BatchInput::Values(&frames))]).unwrap();
            for sample in 0..frames.len() {
                assert_eq!(
                    batch.value("value", sample),
                    Some(evaluate(device, text, &inputs(sample))),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn the_look_back_is_enough_for_a_live_system() {
    let history = random_frame(&mut Rng::with_seed(2), 40, 9);
    let cpu = Worker::reference();
    for (text, rows) in FACTORS.into_iter().zip([4, 3, 4, 5]) {
        let inputs = [("x", history.clone())];
        let program = formula(text, &inputs);
        let explanation = program.explain(&inputs).unwrap();
        let look_back = explanation.look_back("value").unwrap();
        assert_eq!((look_back.rows, &look_back.looks_ahead), (Some(rows), &None), "{text}");

        let backtest = &cpu.run(&program, &inputs).unwrap()["value"];
        let width = if backtest.kind() == Kind::Frame { 9 } else { 1 };
        for today in rows..40 {
            let kept = history.as_cells().unwrap()[(today - rows) * 9..(today + 1) * 9].to_vec();
            let live = cpu.run(&program, &[("x", Value::frame(rows + 1, 9, kept).unwrap())]).unwrap();
            let row = |value: &Value, row: usize| {
                series(value.as_cells().unwrap()[row * width..][..width].to_vec())
            };
            assert_eq!(row(&live["value"], rows), row(backtest, today), "{text} on day {today}");
        }
    }
}

#[test]
fn looking_ahead_is_reported() {
    let inputs = [("x", random_frame(&mut Rng::with_seed(3), 9, 3))];
    let look_back =
        |text| formula(text, &inputs).explain(&inputs).unwrap().look_back("value").cloned().unwrap();
    for text in ["ts_delay(x, -1) / x", "each-column:zscore(x)"] {
        assert!(look_back(text).looks_ahead.is_some(), "{text}");
    }
    assert_eq!(look_back("ts_delay(ts_delay(x, -1), 3)").looks_ahead, None);
    assert_eq!(look_back("ts_ema(x, 0.1)").rows, None);
}

#[test]
fn an_element_wise_chain_is_one_step() {
    let inputs = [("x", random_frame(&mut Rng::with_seed(4), 9, 3))];
    let chain = formula("coalesce(if(x > 1 and x < 5, log(x - 2), x / 3), 0) * x", &inputs);
    assert_eq!(chain.explain(&inputs).unwrap().steps(), 1);
}
