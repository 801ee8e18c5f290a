//! `derivative(y, x)`: its conventions, and its ways through functions, loops, series, gates and studies.

mod rules;

use mathblocks::study::{Source, Study};
use mathblocks::{BatchInput, BatchOptions, ErrorKind, FormulaBuilder, Parameter, Program, Type, Value};
use mathblocks_tests::programs::{self, Mix};
use mathblocks_tests::{TestWorker, Worker, scalar};

const GREEKS: &str = include_str!("../../../examples/models/greeks.mb");

/// A value's numbers, with NaN for a missing cell. An invalid value has none.
fn numbers(value: &Value) -> Vec<f64> {
    value.as_cells().map_or_else(|| value.as_scalar().into_iter().collect(), Vec::from)
}

fn bits(value: &Value) -> Vec<u64> {
    numbers(value).into_iter().map(f64::to_bits).collect()
}

/// Reads a text, and checks that it prints and is stored as itself.
#[track_caller]
fn read(text: &str) -> Program {
    let program = Program::from_text(text).unwrap_or_else(|error| panic!("{error}"));
    for copy in [Program::from_text(&program.to_text()), Program::from_json(&program.to_json())] {
        assert_eq!(
            copy.unwrap_or_else(|error| panic!("{text}: {error}")).fingerprint(),
            program.fingerprint(),
            "{text}"
        );
    }
    program
}

/// The output `d` of a text that has the parameter `x`, which is the same on the CPU and the simulated device.
#[track_caller]
fn d_of(x: f64, text: &str) -> Value {
    let program = read(&format!("parameter x = {x}\n{text}"));
    let [cpu, device] =
        [Worker::reference(), Worker::simulated()].map(|worker| worker.run(&program, &[]).unwrap());
    assert_eq!(cpu.digest(), device.digest(), "{text}");
    cpu["d"].clone()
}

/// The derivative of an expression at `x`, as text, in which NaN is a missing cell and `[]` is invalid.
#[track_caller]
fn slope(expression: &str, x: f64) -> String {
    format!("{:?}", numbers(&d_of(x, &format!("output d = derivative({expression}, x)"))))
}

#[track_caller]
fn refusal(text: &str) -> String {
    Program::from_text(&format!("parameter x = 1\n{text}")).unwrap_err().to_string()
}

#[test]
fn kinks_jumps_and_infinite_slopes_follow_the_conventions() {
    let cases = [
        ("abs(x)", "[0.0]"),
        ("abs(-x)", "[0.0]"),
        ("relu(x)", "[0.0]"),
        ("hypot(x, x)", "[0.0]"),
        ("norm([x, x])", "[0.0]"),
        ("std([x, 2 * x])", "[0.0]"),
        ("max(x, 3 * x)", "[2.0]"),
        ("min(x, 0)", "[0.5]"),
        ("max([x, 2 * x, 6 * x, x - 1])", "[3.0]"),
        ("max([x, 1 + x], 0)", "[0.5, 1.0]"),
        ("if(x > 0, sqrt(x), 3 * x)", "[3.0]"),
        ("if(x > 0, log(x), 3 * x)", "[3.0]"),
        ("where(x > 0, sqrt(x), 3 * x)", "[3.0]"),
        ("where([x, x + 4] > 0, sqrt([x, x + 4]), 3 * x)", "[3.0, 0.25]"),
        ("coalesce(log(x), 3 * x)", "[3.0]"),
        ("divide-or(sqrt(x), x, 0.5, 3 * x)", "[3.0]"),
        ("logarithm-or([x, x + 4], 0.5, 3 * x)", "[3.0, 0.25]"),
        ("floor(x) + ceil(x) + round(x) + trunc(x) + sign(x) + indicator(x >= 0)", "[0.0]"),
        ("random.normal(1, 2, x) + random.uniform(1, 3, x)", "[0.0]"),
        ("sqrt(max(x - 1, 0))", "[0.0]"),
        ("sqrt(max([x - 1, x + 4], 0))", "[0.0, 0.25]"),
        ("sqrt(max([[x - 1, x + 4]], 0))", "[0.0, 0.25]"),
        ("asin(1 + 0 * x) + cbrt(0 * x) + (0 * x) ^ 0.25 + (-2) ^ (3 + 0 * x) + atan2(0 * x, 0)", "[0.0]"),
        ("sqrt(x)", "[]"),
        ("acos(1 - x)", "[]"),
        ("sqrt([x, 4 + x])", "[]"),
        ("sqrt(series([x, 4 + x]))", "[NaN, 0.25]"),
        ("log(x - 1)", "[]"),
        ("[x, 1] + log(-1)", "[]"),
        ("log(series([-1, 2]) + x)", "[NaN, 0.5]"),
        ("5", "[0.0]"),
        ("x", "[1.0]"),
        ("[[1, 2], [3, 4]]", "[0.0, 0.0, 0.0, 0.0]"),
        ("[[1, 2], [3, 4]] - x", "[-1.0, -1.0, -1.0, -1.0]"),
    ];
    for (expression, expected) in cases {
        assert_eq!(slope(expression, 0.0), expected, "{expression}");
    }
    assert_eq!(d_of(0.0, "output d = sqrt(x), e = derivative(d, x)").as_scalar(), Some(0.0));
}

#[test]
fn a_window_or_a_mean_never_skips_a_cell_whose_slope_is_infinite() {
    let cells = "sqrt(keep_if(series([4, 0, 1, 4, 4]), [true, true, false, true, true]) + x)";
    let cases = [
        ("ts_sum(_, 2, 1)", "[0.25, NaN, NaN, 0.25, 0.5]"),
        ("ts_delta(_, 1)", "[NaN, NaN, NaN, NaN, 0.0]"),
        ("ts_ffill(_, 3)", "[0.25, NaN, NaN, 0.25, 0.25]"),
        ("ts_cumsum(_)", "[0.25, NaN, NaN, NaN, NaN]"),
        ("mean(_)", "[]"),
        ("sum(present(_))", "[]"),
        ("group_mean(_, [1, 1, 2, 2, 2])", "[NaN, NaN, NaN, 0.25, 0.25]"),
    ];
    for (expression, expected) in cases {
        assert_eq!(
            slope(&expression.replace('_', "#").replace("(#", &format!("({cells}")).replace('#', "_"), 0.0),
            expected,
            "{expression}"
        );
    }
    // A scalar that is added to all cells counts only at the present ones.
    let cells = "(keep_if(series([4, 0, 1]), [true, false, true]) + x)";
    assert_eq!(slope(&format!("sum({cells})"), 0.0), "[2.0]");
    assert_eq!(slope(&format!("ts_sum({cells}, 3, 1)"), 0.0), "[1.0, 1.0, 2.0]");
}

#[test]
fn factors_on_frames_agree_with_central_differences() {
    let frame = r#"f = {"kind": "frame", "value": [[1, 2, 4], [3, null, 1], [2, 5, 7], [6, 1, null], [4, 3, 9]]} ^ x"#;
    let factors = [
        "ts_mean(f, 3, 2) / ts_delay(f, 1) + ts_delta(f, 2)",
        "ts_std(f, 3, 2) + ts_cov(f, log(f), 3, 2) + ts_decay_linear(f, 3, 1) + ts_ema(f, 0.5)",
        "cs_zscore(f) + cs_demean(f) * cs_scale(f)",
        "group_demean(f, [1, 1, 2]) + group_zscore(f, [1, 1, 1])",
        "cs_residual(f, log(f))",
        "each-column:max(f)",
    ];
    for factor in factors {
        let at = |x: f64| numbers(&d_of(x, &format!("{frame}; output d = {factor}")));
        let found = numbers(&d_of(1.25, &format!("{frame}; output d = derivative({factor}, x)")));
        assert!(found.iter().any(|slope| slope.abs() > 0.1), "{factor}");
        for ((found, above), below) in found.into_iter().zip(at(1.25 + 1e-6)).zip(at(1.25 - 1e-6)) {
            let expected = (above - below) / 2e-6;
            assert!(
                (found - expected).abs() < 1e-7 || found.is_nan() && expected.is_nan(),
                "{factor}: {found}, {expected}"
            );
        }
    }
}

/// A difference is an oracle only where the two sides have one slope, so at no kink and no jump.
#[test]
fn random_programs_have_the_slopes_of_their_differences_or_name_an_operation() {
    let worker = Worker::reference();
    let mut compared = 0;
    for seed in 0..600 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let inputs = programs::inputs(&mut rng, 5);
        let (program, _) =
            programs::program(&mut rng, &inputs, [Mix::Chains, Mix::Everything][seed as usize % 2]);
        // All arrays of numbers move with `t`.
        let moved = ["x", "y", "m", "c"].map(|name| (name, format!("{name}0")));
        let text =
            moved.iter().fold(format!("parameter t = 0\n{}", program.to_text()), |text, (name, start)| {
                let ty = program.inputs().find(|(input, _)| input == name).unwrap().1.kind();
                text.replace(
                    &format!("input {name}: {ty}"),
                    &format!("input {start}: {ty}; {name} = {start} * (1 + t) + t"),
                )
            });
        let text = format!("{text}output d = derivative(last, t)");
        let program = match Program::from_text(&text) {
            Ok(program) => program,
            Err(error) => {
                let causes =
                    ["which has no derivative", "the first operand", "does not read back", "one draw"];
                assert!(causes.iter().any(|cause| error.to_string().contains(cause)), "{error}\n{text}");
                continue;
            }
        };
        let [below, at, above] = [-1e-7, 0.0, 1e-7].map(|t| {
            let renamed =
                |name| moved.iter().find(|(own, _)| *own == name).map_or(name, |(_, start)| start.as_str());
            let given = inputs.iter().map(|(name, value)| (renamed(*name), value.clone()));
            worker.run(&program, &Vec::from_iter(given.chain([("t", scalar(t))]))).unwrap()
        });
        let [below, value, above] = [&below, &at, &above].map(|outputs| numbers(&outputs["last"]));
        assert!(at["last"].is_valid() || !at["d"].is_valid(), "{text}");
        for (((below, value), above), slope) in below.into_iter().zip(value).zip(above).zip(numbers(&at["d"]))
        {
            let [left, right] = [value - below, above - value].map(|change| change / 1e-7);
            let allowed = 1e-4 * (left.abs() + right.abs()) + 1e-6 * (1.0 + value.abs());
            if (left - right).abs() < allowed {
                assert!((slope - left).abs() < 2.0 * allowed, "{slope} is not {left}:\n{text}");
                compared += usize::from(slope != 0.0);
            }
        }
    }
    assert!(compared > 300, "{compared}");
}

#[test]
fn derivatives_nest_and_pass_through_functions() {
    let nested = "fn slope(y) = derivative(y, x); output d = slope(slope(slope(x ^ 5)))";
    assert_eq!(d_of(2.0, nested).as_scalar(), Some(240.0));
    // The inner slope is 0 here, and its own is not.
    assert_eq!(d_of(0.0, "output d = derivative(derivative(sqrt(1 + x ^ 2), x), x)").as_scalar(), Some(1.0));
    let mixed = "parameter z = 3; output d = derivative(derivative(x ^ 2 * z ^ 3 + lgamma(z), x), z)";
    assert_eq!(d_of(2.0, mixed).as_scalar(), Some(108.0));
    // With one operand it is still a polynomial's, and a user's own function still comes first.
    assert_eq!(numbers(&d_of(0.0, "output d = derivative([1, 2, 3])")), [2.0, 6.0]);
    assert_eq!(d_of(2.0, "fn derivative(a, b) = a + b; output d = derivative(5, x)").as_scalar(), Some(7.0));
}

#[test]
fn a_derivative_has_the_unit_of_a_quotient() {
    let text = "parameter t = 2<0, 0, 1, 0>; way = [3, 4] * 0.5<1, 0, -2, 0> * t ^ 2
        far = sqrt(max(norm(way), 0) * std(way)) + hypot(way[0], 0) * 0
        output speed = derivative(way, t), rise = derivative(speed, t), d = derivative(far, t), none = derivative(x, t)";
    let program = read(&format!("parameter x = 1; {text}"));
    let outputs = Worker::reference().run(&program, &[]).unwrap();
    let units = Vec::from_iter(outputs.iter().map(|(_, value)| value.unit().to_string()));
    assert_eq!(units, ["<1, 0, -1, 0>", "<1, 0, -2, 0>", "<1, 0, -1, 0>", "<0, 0, -1, 0>"]);
    assert_eq!([numbers(&outputs["speed"]), numbers(&outputs["rise"])], [[6.0, 8.0], [3.0, 4.0]]);
    assert!((outputs["d"].as_scalar().unwrap() - 10_f64.sqrt()).abs() < 1e-15);
}

#[test]
fn an_aligned_derivative_has_the_length_of_its_value() {
    let text = "align; input v: vector; parameter x = 2; y = v * x - lag(v, 1) * x ^ 2; output d = derivative(y, x) + y";
    let program = read(text);
    let cuts = program.nodes().filter(|node| node.operation_id() == Some("sequence.align@1")).count();
    let outputs =
        Worker::reference().run(&program, &[("v", Value::vector(vec![1.0, 2.0, 5.0]).unwrap())]).unwrap();
    assert_eq!((numbers(&outputs["d"]), cuts), (vec![-2.0, -1.0], 2));
}

#[test]
fn a_loop_gives_the_derivatives_of_its_steps_written_out() {
    let cases = [
        ("a = x, b = 1", ["a * b + k * sin(x)", "sqrt(max(a, 0)) - b"]),
        ("a = 2, b = 3", ["b", "a * x"]),
        ("a = [1, 2], b = x", ["sqrt(a) * b + k", "mean(a)"]),
        ("a = [[1, 2], [3, 4]], b = [1, x]", ["a @ a / 9 + x", "solve(a, b)"]),
        (
            "a = keep_if(series([1, 2, 3]), [true, false, true]), b = 1",
            ["ts_mean(a * x, 2, 1)", "b + mean(a)"],
        ),
    ];
    for (start, [next_a, next_b]) in cases {
        let step = format!("fn step(k, a, b) {{ return {next_a}, {next_b} }}");
        let looped = format!("{step}; loop k in 0..3 with {start} {{ next a, b = step(k, a, b) }}");
        let unrolled = format!(
            "{step}; {}; a1, b1 = step(0, a0, b0); a2, b2 = step(1, a1, b1); a, b = step(2, a2, b2)",
            start.replacen("a =", "a0 =", 1).replacen(", b =", "; b0 =", 1)
        );
        for y in ["derivative(a, x)", "derivative(b, x)", "derivative(derivative(b * b, x), x)"] {
            let [found, expected] =
                [&looped, &unrolled].map(|text| d_of(1.5, &format!("{text}; output d = {y}")));
            assert!(expected.is_valid());
            assert_eq!(found, expected, "{y} after {looped}");
        }
    }
}

#[test]
fn derivatives_pass_through_collect_while_and_inner_loops() {
    let powers = "loop k in 0..9 with p = 1, other = lgamma(x) while p < 20 { next p = p * x; collect path = p; collect rows = [p, k] }";
    let after = |y: &str| numbers(&d_of(3.0, &format!("{powers}; output d = derivative({y}, x)")));
    assert_eq!([after("p"), after("path"), after("k")], [vec![27.0], vec![0.0, 1.0, 6.0], vec![0.0]]);
    assert_eq!(after("rows"), [0.0, 0.0, 1.0, 0.0, 6.0, 0.0]);
    let inner = "loop i in 0..3 with total = 0 { loop j in 0..i + 1 with p = 1 { next p = p * x }; next total = total + p }";
    assert_eq!(d_of(2.0, &format!("{inner}; output d = derivative(total, x)")).as_scalar(), Some(17.0));
}

#[test]
fn within_a_loop_a_derivative_is_by_a_state_or_an_outer_input() {
    let newton = "loop k in 0..6 with r = 1 { f = r ^ 2 - x; next r = r - f / derivative(f, r) }";
    assert_eq!(d_of(4.0, &format!("{newton}; output d = r")).as_scalar(), Some(2.0));
    assert!(
        (d_of(4.0, &format!("{newton}; output d = derivative(r, x)")).as_scalar().unwrap() - 0.25).abs()
            < 1e-15
    );
    let outer = "c = x ^ 2; loop i in 0..2 { e = c * i; loop k in 0..3 with s = 0 { next s = s + derivative(e * k + x, x) }; collect all = s }";
    assert_eq!(numbers(&d_of(5.0, &format!("{outer}; output d = all"))), [3.0, 33.0]);
    let message =
        refusal("loop k in 0..3 with s = x { next s = s * x; collect d = derivative(s, x) }; output d");
    assert!(message.contains("the state `s`") && message.contains("after the loop"), "{message}");
}

#[test]
fn what_has_no_derivative_is_refused_by_name() {
    let cases = [
        ("y = lgamma(x)\noutput d = derivative(y + 1, x)", "`x` reaches `special.log-gamma@2` on line 2"),
        ("output d = derivative(median([x, 2]), x)", "`vector.median@1`"),
        (
            "output d = derivative(regularized-incomplete-beta(0.5, x, 2), x)",
            "the operand `a` of `special.regul",
        ),
        ("output d = derivative(rolling-sum([1, 2], x), x)", "the operand `w` of `sequence.rolling-sum@1`"),
        ("output d = derivative(random.gamma(1, 2, 3, x), x)", "`random.gamma@1`"),
        ("output d = derivative(abs(complex(x, 1)), x)", "`complex.create@1`"),
        ("loop k in 0..x with s = 0 { next s = s + 1 }; output d = derivative(s, x)", "a bound of the loop"),
        (
            "loop k in 0..2 with s = x { next s = lgamma(s) }; output d = derivative(s, x)",
            "log-gamma@2` on line 2",
        ),
        ("output d = derivative(x, 2 * x)", "a scalar input or parameter"),
        ("input v: vector; output d = derivative(sum(v), v)", "a scalar input or parameter"),
        ("output d = derivative(x > 1, x)", "a scalar, a vector, a matrix, a series or a frame"),
        ("output d = derivative(x, x, x)", "2 operand"),
    ];
    for (text, cause) in cases {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
    assert_eq!(slope("x * lgamma(3) / lgamma(floor(x)) + median([1, 2])", 3.5), "[1.0]");

    let doubling = format!(
        "parameter x = 1; output d = {}exp(x * sin(x)){}",
        "derivative(".repeat(40),
        ", x)".repeat(40)
    );
    let mut limits = mathblocks::Limits::default();
    limits.nodes = 10_000;
    let error =
        Program::from_text_with(&doubling, &mathblocks::TextOptions::default().limits(limits)).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::TooLarge(_)), "{error}");
}

#[test]
fn explain_warns_of_each_comparison_that_the_input_reaches() {
    let warnings = |text: &str| read(&format!("input x, z: scalar\n{text}")).explain(&[]).unwrap().warnings();
    let jumps = [
        "output d = derivative(if(x > 1, 1, 0), x)",
        "output d = derivative(sum(indicator([1, 2] > floor(x))), x)",
        "loop k in 0..9 with s = 1 while s > 0 { next s = s - x }; output d = derivative(k, x)",
        "loop k in 0..9 with s = 1, u = x { next s = if(s > 2, u, 0) }; output d = derivative(s, x)",
        "output d = derivative(x * z, x); require x > 0",
    ];
    for text in jumps {
        let expected = "`x` reaches the comparison scalar.greater-than@1 on line 2, so the derivative by it leaves out a jump";
        assert_eq!(warnings(text).concat().replace("vector.", "scalar."), expected, "{text}");
    }
    assert!(!warnings("output gamma = derivative(derivative(max(x - z, 0), x), x)").is_empty());
    let smooth = "output d = derivative(if(z > 1, max(x, 0), 0), x), e = x > 2, f = derivative(derivative(sqrt(x), x), x)";
    assert_eq!(warnings(smooth), [""; 0]);
    let report = read(&format!("input x: scalar; {}", jumps[0])).explain(&[]).unwrap().to_string();
    assert!(report.contains("\nwarning      `x` reaches the comparison"), "{report}");
}

#[test]
fn terms_take_the_same_derivatives_as_text() {
    let formula = FormulaBuilder::new();
    let v = formula.input("v", Type::vector());
    let a = formula.parameter("a", Parameter::new(2.0));
    let program = formula.output("d", (v * a).exp().mean().derivative(a)).build().unwrap();
    let text = "input v: vector; parameter a = 2; output d = derivative(mean(exp(v * a)), a)";
    assert_eq!(program.fingerprint(), read(text).fingerprint());
}

/// The delta and the vega of `greeks.mb`.
fn closed_forms() -> [f64; 2] {
    let root = 0.75_f64.sqrt();
    let d = ((100.0_f64 / 105.0).ln() + (0.05 + 0.02) * 0.75) / (0.2 * root);
    let density = (-d * d / 2.0).exp() / std::f64::consts::TAU.sqrt();
    [mathblocks::math::erfc(-d / 2_f64.sqrt()) / 2.0, 100.0 * density * root]
}

#[test]
fn black_scholes_greeks_agree_with_the_closed_forms_in_a_run_and_as_a_studys_mean() {
    let program = read(GREEKS);
    let outputs = Worker::reference().run(&program, &[("i", scalar(0.0))]).unwrap();
    let samples = 400_000;
    let report = Study::new(&program, Source::Indices("i", 0..samples)).run(&[Worker::reference()]).unwrap();
    for (name, expected) in ["delta", "vega"].into_iter().zip(closed_forms()) {
        assert!((outputs[name].as_scalar().unwrap() / expected - 1.0).abs() < 1e-14, "{name}");
        let summary = report.summary(&format!("path_{name}")).unwrap();
        let error = summary.standard_error.scalar().unwrap();
        assert!(
            (summary.mean.scalar().unwrap() - expected).abs() < 4.0 * error && error < expected / 200.0,
            "{name}"
        );
    }
}

#[test]
fn a_gate_may_test_a_derivative_and_hides_it_like_any_output() {
    let program = read("input x: scalar; output d = derivative(x ^ 2, x); require d > 4");
    let batch = Worker::reference().run_batch(&program, &[("x", BatchInput::Scalars(&[1.0, 3.0]))]).unwrap();
    assert_eq!(format!("{:?}", batch.scalars("d").unwrap()), "[NaN, 6.0]");
}

/// The pathwise Greeks of the examples' paths: a loop with `while`, and a vector of draws that is only reduced.
fn compare_greeks_with_the_cpu(device: &Worker, samples: u64) {
    let by_spot = |text: &str, spot: &str| {
        assert!(text.contains(spot));
        read(&format!(
            "{}\noutput delta = derivative(payoff, spot)",
            text.replace(spot, &format!("\nparameter {}", &spot[1..]))
        ))
    };
    let asian = by_spot(include_str!("../../../examples/models/asian.mb"), "\nspot = 2");
    let heston = read(
        "input i: scalar; parameter v0 = 0.04
        loop t in 0..20 with x = 0, v = v0 while x < 0.2 {
            z = random.normal(7, stream(\"spot\", t), i)
            next x = x + sqrt(max(v, 0) / 20) * z
            next v = v + (0.04 - v) / 10 - sqrt(max(v, 0) / 20) * z
        }
        output delta = derivative(max(exp(x) - 1, 0), v0)",
    );
    for program in [asian, heston, read(GREEKS)] {
        let options = BatchOptions::new().samples(0..samples);
        let [found, expected] = [device, &Worker::reference()].map(|worker| {
            let batch = worker.run_batch_with(&program, &[("i", BatchInput::Index)], &options).unwrap();
            let name = program.outputs().last().unwrap().0;
            Value::vector(batch.scalars(name).unwrap().to_vec()).unwrap()
        });
        assert!(numbers(&expected).iter().any(|&slope| slope != 0.0));
        assert_eq!(found.digest(), expected.digest());
    }
}

#[test]
fn pathwise_greeks_have_the_same_bits_on_the_simulated_device() {
    compare_greeks_with_the_cpu(&Worker::simulated(), 200);
}

#[test]
#[ignore = "needs a GPU"]
fn pathwise_greeks_have_the_same_bits_on_a_gpu() {
    compare_greeks_with_the_cpu(&Worker::gpu(), 100_000);
}
