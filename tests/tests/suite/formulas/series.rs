//! Scalars beside vectors and matrices, and alignment.

use fastrand::Rng;
use mathblocks::{CpuWorker, FormulaBuilder, Program, Type, Value};
use mathblocks_tests::{scalar, vector};

use super::{evaluate, options, parse};

fn run(program: &Program, given: &[(&str, Value)]) -> Value {
    let used = given.iter().filter(|(name, _)| program.inputs().any(|(input, _)| input == *name));
    CpuWorker::new().unwrap().run(program, &used.cloned().collect::<Vec<_>>()).unwrap()["value"].clone()
}

fn aligned(text: &str) -> Program {
    Program::from_expression(text, &options().align(true)).unwrap_or_else(|error| panic!("{error}"))
}

/// Formulas in `$`, each with its meaning.
type Mixture = (&'static str, fn(f64) -> f64);
const MIXTURES: [Mixture; 10] = [
    ("$ / a", |x| x / 3.0),
    ("a / (1 + abs($))", |x| 3.0 / (1.0 + x.abs())),
    ("$ - 0", |x| x),
    ("0 - $", |x| 0.0 - x),
    ("-$ * a + 0.1", |x| -x * 3.0 + 0.1),
    ("0.7 * $ ^ 2", |x| 0.7 * (x * x)),
    ("2 ^ floor($)", |x| 2_f64.powi(x.floor() as i32)),
    ("clamp($, -1, a) + max(1, $)", |x| x.clamp(-1.0, 3.0) + x.max(1.0)),
    ("where(1 <= $ and a > 0 or not $ != -2, 5, -5)", |x| if x >= 1.0 || x == -2.0 { 5.0 } else { -5.0 }),
    ("where(a < 0, 1, $)", |x| x),
];
const NUMBERS: [f64; 6] = [-0.0, 0.0, 5.0, -2.0, 0.1, 7.3];

/// Checks the mixtures on the input `name`, which `wrap` makes of numbers.
fn check_mixtures(name: &str, wrap: fn([f64; 6]) -> Value) {
    for (text, meaning) in MIXTURES {
        let program = parse(&text.replace('$', name));
        assert_eq!(
            run(&program, &[(name, wrap(NUMBERS)), ("a", scalar(3.0))]),
            wrap(NUMBERS.map(meaning)),
            "{text}"
        );
        assert_eq!(Program::from_text(&program.to_text()).unwrap().fingerprint(), program.fingerprint());
    }
}

#[test]
fn a_scalar_beside_a_vector_keeps_each_elements_bits() {
    check_mixtures("x", vector);
    assert!(parse("1 / (x - a)").to_text().ends_with("output value = 1 / (x - a)\n"));
}

#[test]
fn a_scalar_beside_a_matrix_keeps_each_elements_bits() {
    check_mixtures("m", |numbers| Value::matrix(2, 3, numbers.into()).unwrap());
    assert!(parse("each-row:rank(log(m) / 2)").to_text().ends_with("= each-row:rank(log(m) / 2)\n"));
}

#[test]
fn prefixes_choose_the_axis_of_a_matrix() {
    for (text, expected) in [
        ("$ * $", "[[1, 25], [16, 4], [81, 36]]"),
        ("each-row:rank($)", "[[1, 2], [2, 1], [2, 1]]"),
        ("each-column:sum($)", "[14, 13]"),
        ("each-column:sequence.rolling-mean@1($, 2)", "[[2.5, 3.5], [6.5, 4]]"),
        ("each-row:add($, [10, 20])", "[[11, 25], [14, 22], [19, 26]]"),
        ("each-row:quantile($, [0, 0.5, 1])", "[1, 3, 9]"),
        ("each-row:count($ > 4)", "[1, 0, 2]"),
        ("each-column:subtract($, each-row:mean($))", "[[-2, 2], [1, -1], [1.5, -1.5]]"),
    ] {
        assert_eq!(evaluate(&text.replace('$', "[[1, 5], [4, 2], [9, 6]]")), evaluate(expected), "{text}");
    }
}

fn newest(count: usize, series: &[f64]) -> impl Iterator<Item = f64> {
    series[series.len() - count..].iter().copied()
}

/// A random formula over two series, and its value by the definition of alignment.
fn random_series(rng: &mut Rng, depth: u32, leaves: &[(&str, Vec<f64>)], each: &str) -> (String, Vec<f64>) {
    if depth == 0 {
        let (name, numbers) = &leaves[rng.usize(..leaves.len())];
        return (name.to_string(), numbers.clone());
    }
    let [(p, x), (q, y), (r, z)] =
        [0, 1, 1].map(|less| random_series(rng, (depth - 1).saturating_sub(less), leaves, each));
    let k = rng.usize(1..4);
    let two = x.len().min(y.len());
    match rng.u8(..6) {
        0 => (format!("{each}lag({p}, {k})"), x[..x.len() - k].into()),
        1 => {
            (format!("{each}rolling-sum({p}, {k})"), x.windows(k).map(|window| window.iter().sum()).collect())
        }
        2 => (
            format!("{each}diff({p}, {k} * 1)"),
            x.windows(k + 1).map(|window| window[k] - window[0]).collect(),
        ),
        3 => (format!("({p} - {q})"), newest(two, &x).zip(newest(two, &y)).map(|(x, y)| x - y).collect()),
        4 => {
            (format!("max({q}, {p})"), newest(two, &x).zip(newest(two, &y)).map(|(x, y)| x.max(y)).collect())
        }
        _ => {
            let three = two.min(z.len());
            let choices = newest(three, &z).zip(newest(three, &x).zip(newest(three, &y)));
            (
                format!("where({r} > 0, {p}, {q})"),
                choices.map(|(z, (x, y))| if z > 0.0 { x } else { y }).collect(),
            )
        }
    }
}

/// Checks random formulas on inputs that `wrap` makes of series, with open sizes or known ones.
fn check_alignment(each: &str, open: Type, wrap: fn(&[f64]) -> Value) {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let leaves =
            ["x", "y"].map(|name| (name, (0..rng.usize(20..24)).map(|_| rng.i8(..).into()).collect()));
        let (text, expected) = random_series(rng, 5, &leaves, each);
        let inputs = leaves.each_ref().map(|(name, numbers)| (*name, wrap(numbers)));
        let declared = inputs.iter().fold(options().align(true), |options, (name, value)| {
            options.input(name, if rng.u8(..3) == 0 { value.ty() } else { open })
        });
        let program = Program::from_expression(&text, &declared).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(run(&program, &inputs), wrap(&expected), "{text}");
        assert_eq!(Program::from_text(&program.to_text()).unwrap().fingerprint(), program.fingerprint());
    }
}

#[test]
fn aligned_vectors_meet_at_their_newest_end() {
    check_alignment("", Type::vector(), |numbers| vector(numbers.iter().copied()));
    let inputs = [("x", vector([9.0, 1.0, 2.0])), ("y", vector([10.0, 100.0]))];
    assert_eq!(run(&aligned("vector.dot(x, y)"), &inputs), scalar(210.0));
    assert_eq!(run(&aligned("concat(y, x)"), &inputs), vector([10.0, 100.0, 9.0, 1.0, 2.0]));
    assert!(!run(&parse("x + y"), &inputs).is_valid());
}

#[test]
fn aligned_matrices_meet_at_their_newest_row() {
    let twice = |numbers: &[f64]| {
        Value::matrix(numbers.len(), 2, numbers.iter().flat_map(|&x| [x, x]).collect()).unwrap()
    };
    check_alignment("each-column:", Type::matrix(), twice);
    let program = aligned("each-column:subtract(m, x)");
    for (m, x) in [(&[9.0, 5.0, 7.0][..], &[1.0, 2.0][..]), (&[5.0, 7.0], &[9.0, 1.0, 2.0])] {
        assert_eq!(run(&program, &[("m", twice(m)), ("x", vector(x.iter().copied()))]), twice(&[4.0, 5.0]));
    }
}

#[test]
fn only_a_series_that_may_be_too_long_is_cut() {
    for (text, cuts) in [
        ("log(x) * x - 1 / x", 0),
        ("x - rolling-mean(x, 5)", 1),
        ("lag(x, 4) - rolling-mean(x, 5)", 0),
        ("(x + y) * x", 3),
    ] {
        assert_eq!(aligned(text).to_text().matches("sequence.align").count(), cuts, "{text}");
    }
    let by_directive = Program::from_text("input x: vector; align; output value = x - lag(x, 1)").unwrap();
    let formula = FormulaBuilder::with_options(&options().align(true));
    let x = formula.input("x", Type::vector());
    let by_handles = formula.output("value", x - x.call("lag", &[&1.0])).build().unwrap();
    let explicit = parse("sequence.align(x, lag(x, 1)) - lag(x, 1)").fingerprint();
    assert_eq!([by_directive.fingerprint(), by_handles.fingerprint()], [explicit; 2]);
}
