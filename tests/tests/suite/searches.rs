//! Generations give the losses of their candidates written out, from tokens and from text, on every device.

mod fitting;

use fastrand::Rng;
use mathblocks::search::{Context, Fault, Generation, Losses};
use mathblocks::{DeviceWorker, ErrorKind, Limits, Program, Reason, TextOptions, Type, Unit, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

use crate::workers::on_both_devices;

on_both_devices!(
    candidates_give_the_losses_that_they_give_alone,
    rows_of_any_number_are_summed_exactly,
    a_bad_candidate_harms_no_other,
    factors_on_a_panel_are_scored_from_tokens,
);

/// Each with its number of operands.
const TOKENS: [(&str, usize); 24] = [
    ("constant", 0),
    ("x", 0),
    ("z", 0),
    ("w", 0),
    ("scale", 0),
    ("centred", 0),
    ("-_", 1),
    ("sin(_)", 1),
    ("sqrt(_)", 1),
    ("exp(_)", 1),
    ("_ ^ 2", 1),
    ("logarithm-or(_, 0.001, 0)", 1),
    ("coalesce(_, 3)", 1),
    ("twice(_)", 1),
    ("_ + _", 2),
    ("_ - _", 2),
    ("_ * _", 2),
    ("_ / _", 2),
    ("_ ^ _", 2),
    ("max(_, _)", 2),
    ("ratio(_, _)", 2),
    ("if(_ > 0, _, _)", 3),
    ("where(_ < z, _, _)", 3),
    ("_ - mean(x * _)", 2),
];

const DEFINITIONS: &str = "fn ratio(a, b) = divide-or(a, b, 0.001, 1)
scale = std(y); centred = x - mean(x)
fn twice(a) = a * sin(a) + a * scale";

#[derive(Default)]
struct Arrays {
    tokens: Vec<i32>,
    offsets: Vec<i64>,
    constants: Vec<f64>,
}

impl Arrays {
    /// Random formulas of up to so many operations, over these of the [`TOKENS`].
    fn random(rng: &mut Rng, count: usize, operations: usize, allowed: &[usize]) -> Self {
        let mut arrays = Self { offsets: vec![0], ..Self::default() };
        for _ in 0..count {
            let operations = rng.usize(..=operations);
            arrays.grow(rng, operations, allowed);
            arrays.offsets.push(arrays.tokens.len() as i64);
        }
        arrays
    }

    fn grow(&mut self, rng: &mut Rng, operations: usize, allowed: &[usize]) {
        let fitting =
            Vec::from_iter(allowed.iter().filter(|&&token| (TOKENS[token].1 > 0) == (operations > 0)));
        let token = *fitting[rng.usize(..fitting.len())];
        let mut left = operations.saturating_sub(1);
        for later in (0..TOKENS[token].1).rev() {
            let own = if later == 0 { left } else { rng.usize(..=left) };
            self.grow(rng, own, allowed);
            left -= own;
        }
        self.tokens.push(token as i32);
        self.constants
            .extend((token == 0).then(|| [2.0, -3.0, 0.0, 4.0 * rng.f64() - 2.0][rng.usize(..8).min(3)]));
    }
}

/// `w` has holes if that is asked for.
fn data(rng: &mut Rng, rows: usize, has_holes: bool) -> Vec<(&'static str, Value)> {
    let mut column = || Vec::from_iter((0..rows).map(|_| 4.0 * rng.f64() - 1.9));
    let w = column().into_iter().map(|cell| if has_holes && cell > 1.5 { f64::NAN } else { cell }).collect();
    let w = if has_holes { Value::series(w) } else { Value::vector(w) };
    vec![("x", vector(column())), ("z", vector(column())), ("y", vector(column())), ("w", w.unwrap())]
}

fn context(worker: &Worker, text: &str, data: &[(&str, Value)]) -> Context {
    Context::new(worker, text, &TextOptions::default(), data).unwrap_or_else(|error| panic!("{error}"))
}

/// A loss's bits, or the reason for an invalid one, or nothing for an error.
type Outcome = Option<Result<u64, Reason>>;

fn outcomes(losses: &Losses) -> Vec<Outcome> {
    let outcome = |k| match losses.fault(k) {
        None => Some(Ok(losses.get(k).unwrap().to_bits())),
        Some(Fault::Invalid(reason)) => Some(Err(*reason)),
        Some(Fault::Error(_)) => None,
    };
    (0..losses.values().len()).map(outcome).collect()
}

/// The text as one program over the data, and the inputs that it has.
fn written_out(text: &str, data: &[(&'static str, Value)]) -> Option<(Program, Vec<(&'static str, Value)>)> {
    let declare =
        |options: TextOptions, (name, value): &(&str, Value)| options.input(name, Type::new(value.kind()));
    let program = Program::from_text_with(text, &data.iter().fold(TextOptions::default(), declare)).ok()?;
    let own =
        data.iter().filter(|(name, _)| program.inputs().any(|(input, _)| input == *name)).cloned().collect();
    Some((program, own))
}

fn alone(loss: &str, candidate: &str, data: &[(&'static str, Value)]) -> Outcome {
    let (program, inputs) =
        written_out(&format!("{DEFINITIONS}\ncandidate = {candidate}\noutput loss = {loss}"), data)?;
    let loss = Worker::reference().run(&program, &inputs).unwrap()["loss"].clone();
    Some(loss.as_scalar().map(f64::to_bits).ok_or_else(|| loss.invalid_reason().unwrap()))
}

fn candidates_give_the_losses_that_they_give_alone(device: &DeviceWorker) {
    let losses = [
        "mean((candidate - y) ^ 2)",
        "sqrt(sum(abs(candidate - log(abs(y))))) / var(y)",
        "coalesce(mean(if(y > 0, candidate, 1 / candidate)), 1e9)",
        "sum(keep-if(candidate * y, y > 1.5))",
        "1 - corr(candidate, y)",
    ];
    let rng = &mut Rng::with_seed(1);
    for (loss, has_holes) in losses.into_iter().flat_map(|loss| [(loss, false), (loss, true)]) {
        let data = data(rng, 37, has_holes);
        let arrays = Arrays::random(rng, 60, 7, &Vec::from_iter(0..TOKENS.len()));
        let mut expected = Vec::new();
        for worker in Worker::cpus_and(device) {
            let context = context(&worker, &format!("{DEFINITIONS}\n{loss}"), &data);
            let table = context.token_table(&TOKENS.map(|(text, _)| text)).unwrap();
            let tokens =
                Generation::tokens(&table, &arrays.tokens, &arrays.offsets, &arrays.constants).unwrap();
            let texts = Vec::from_iter((0..tokens.count()).map(|k| tokens.text(k).unwrap()));
            if expected.is_empty() {
                expected.extend(texts.iter().map(|text| alone(loss, text, &data)));
                assert!(
                    expected.iter().filter(|outcome| matches!(outcome, Some(Ok(_)))).count() >= 15,
                    "{loss}"
                );
            }
            for generation in [tokens.clone(), Generation::texts(&texts)] {
                let found = outcomes(&context.score(&generation).unwrap());
                for ((found, expected), text) in found.iter().zip(&expected).zip(&texts) {
                    assert_eq!(found, expected, "{loss} of {text} on {worker}");
                }
            }
        }
    }
}

/// One candidate alone on many rows gets the whole grid.
fn rows_of_any_number_are_summed_exactly(device: &DeviceWorker) {
    let sizes = [1_usize, 511, 512, 513, 4100, 300_001];
    for rows in sizes.into_iter().filter(|&rows| rows < 5000 || device.info().multiprocessors > 8) {
        // The large terms cancel, so only an exact sum is right.
        let data = [("k", vector((1..=rows).map(|k| k as f64))), ("big", scalar(2f64.powi(70)))];
        let candidates = ["k", "if(k == 1, big, if(k == 2, -big, k))", "1 / (k - 1)"];
        let total = (rows * (rows + 1) / 2) as f64;
        let cancelled = if rows == 1 { 2f64.powi(70) } else { total - 3.0 };
        for worker in [Worker::reference(), Worker::Device(device.clone())] {
            let context = context(&worker, "-sum(candidate)", &data);
            let expected = [Some(-total), Some(-cancelled), None];
            let together = context.score(&Generation::texts(&candidates)).unwrap();
            for (k, expected) in expected.into_iter().enumerate() {
                assert_eq!(together.get(k), expected, "{rows} rows on {worker}");
                assert_eq!(context.score(&Generation::texts(&candidates[k..=k])).unwrap().get(0), expected);
            }
        }
    }
}

fn a_bad_candidate_harms_no_other(device: &DeviceWorker) {
    let options = TextOptions::default().limits(Limits::default().nesting(8).nodes(40));
    let data = [("x", vector([1.0, 3.0])), ("m", Value::matrix(1, 1, vec![1.0]).unwrap())];
    let context = Context::new(&Worker::Device(device.clone()), "sum(candidate)", &options, &data).unwrap();
    let table = context.token_table(&["x", "constant", "_ * _", "-_", "m"]).unwrap();
    let candidates: [(&[i32], &str); 10] = [
        (&[0, 1, 2], ""),
        (&[0, 5, 2], "position 1: there is no token 5: the table has 5"),
        (&[-1], "there is no token -1"),
        (&[0, 2], "token 2 takes 2 operand(s), and 1 come before it"),
        (&[0, 0], "the tokens make 2 expressions"),
        (&[], "the tokens make 0 expressions"),
        (&[0, 3, 3, 3, 3, 3, 3, 3, 3, 3], "the limit of 8 levels"),
        (&[0; 41], "the limit of 40 nodes"),
        (&[4], "a matrix"),
        (&[0, 1, 2], "the constant is not finite"),
    ];
    let mut tokens = Vec::new();
    let mut offsets = vec![0];
    for (own, _) in candidates.into_iter().chain([(&[1, 0, 2][..], ""), (&[1, 0, 2][..], "")]) {
        tokens.extend(own);
        offsets.push(tokens.len() as i64);
    }
    offsets.extend([i64::MAX, -1]);
    let generation = Generation::tokens(&table, &tokens, &offsets, &[2.0, f64::NAN, 5.0]).unwrap();
    let losses = context.score(&generation).unwrap();
    assert_eq!([losses.get(0), losses.get(10)], [Some(8.0), Some(20.0)]);
    let later = ["", "the constants have run out", "mark no part", "mark no part"];
    for (k, message) in candidates.into_iter().map(|(_, message)| message).chain(later).enumerate() {
        let found = losses.fault(k).map(Fault::to_string).unwrap_or_default();
        assert!(found.contains(message) && found.is_empty() == message.is_empty(), "{k}: {found}");
    }

    let losses = context.score(&Generation::texts(&["x +", "sine(y)", "x", "log(-x)", ""])).unwrap();
    assert_eq!(Vec::from_iter(losses.faults().map(|(k, _)| k)), [0, 1, 3, 4]);
    assert!(matches!(losses.fault(1), Some(Fault::Error(error)) if error.column() == Some(6)));
    assert_eq!((losses.get(2), losses.fault(3)), (Some(4.0), Some(&Fault::Invalid(Reason::NotFinite))));
}

fn factors_on_a_panel_are_scored_from_tokens(device: &DeviceWorker) {
    let rng = &mut Rng::with_seed(2);
    let mut frame = || {
        Value::frame(12, 9, (0..108).map(|_| if rng.u8(..10) == 0 { f64::NAN } else { rng.f64() }).collect())
    };
    let data = [("close", frame().unwrap()), ("future", frame().unwrap())];
    let loss = "mean(rank_ic(candidate, future))";
    let context = context(
        &Worker::Device(device.clone()),
        &format!("width = 3; gain = close / ts_delay(close, 1); loss = {loss}"),
        &data,
    );
    let table = context
        .token_table(&["close", "gain", "ts_mean(_, width, 2)", "cs_rank(_)", "_ - _", "future"])
        .unwrap();
    let generation = Generation::tokens(&table, &[0, 2, 1, 3, 4, 5], &[0, 5, 6], &[]).unwrap();
    let factor = "ts_mean(close, 3, 2) - cs_rank(close / ts_delay(close, 1))";
    let (program, inputs) =
        written_out(&format!("candidate = {factor}; output loss = {loss}"), &data).unwrap();
    let expected = Worker::reference().run(&program, &inputs).unwrap()["loss"].as_scalar();
    for _ in 0..2 {
        let losses = context.score(&generation).unwrap();
        assert!(expected.is_some() && losses.get(0) == expected);
        assert!((losses.get(1).unwrap() - 1.0).abs() < 1e-15);
    }
}

#[test]
fn any_array_of_tokens_gives_losses_or_errors() {
    let rng = &mut Rng::with_seed(3);
    let context = context(
        &Worker::reference(),
        &format!("{DEFINITIONS}\nmean((candidate - y) ^ 2)"),
        &data(rng, 5, true),
    );
    let table = context.token_table(&TOKENS.map(|(text, _)| text)).unwrap();
    for _ in 0..100 {
        let Arrays { mut tokens, mut offsets, .. } =
            Arrays::random(rng, 20, 5, &Vec::from_iter(0..TOKENS.len()));
        let constants = Vec::from_iter(tokens.iter().map(|_| f64::from_bits(rng.u64(..))));
        let whole =
            context.score(&Generation::tokens(&table, &tokens, &offsets, &constants).unwrap()).unwrap();
        // Only the first ten candidates are damaged.
        for _ in 0..6 {
            tokens[rng.usize(..offsets[9].clamp(1, 9) as usize)] = rng.i32(-2..30);
            offsets[rng.usize(..9)] = rng.i64(-5..200);
        }
        let generation = Generation::tokens(&table, &tokens, &offsets, &constants).unwrap();
        assert_eq!(outcomes(&context.score(&generation).unwrap())[10..], outcomes(&whole)[10..]);
        let fitted = context.fit(&generation, 2).unwrap();
        assert!((0..20).all(|k| fitted.formula(k).is_ok() == generation.text(k).is_ok()));
    }
}

#[test]
fn a_candidate_beyond_the_limits_of_a_tape_still_gets_its_loss() {
    let data = [("x", vector([1.0, 2.0]))];
    let context = context(&Worker::reference(), "sum(candidate)", &data);
    let deep = (1..=50).rev().fold("0".to_owned(), |inner, k| format!("x * {k} + ({inner})"));
    let long = Vec::from_iter((1..=400).map(|k| format!("x * {k}"))).join(" + ");
    let losses = context.score(&Generation::texts(&[deep, long])).unwrap();
    assert_eq!(losses.values(), [3.0 * 1275.0, 3.0 * 80_200.0]);
}

#[test]
fn a_context_and_its_table_refuse_what_is_wrong_with_them() {
    let worker = Worker::reference();
    let data = [("x", vector([1.0, 2.0]))];
    let refusal = |text| Context::new(&worker, text, &TextOptions::default(), &data).unwrap_err().to_string();
    for (text, message) in [
        ("sum(x)", "the loss does not depend on `candidate`"),
        ("candidate - x", "a scalar"),
        ("a = sum(candidate)", "a context needs one loss"),
        ("output a = sum(candidate), b = max(candidate)", "a context needs one loss"),
        ("input y: vector; sum(candidate - y)", "`y`"),
        ("input x: matrix; sum(candidate)", "input `x`"),
        ("sum(candidate - why)", "line 1, column 17"),
        ("require sum(x) > 0; sum(candidate)", "no gates"),
    ] {
        assert!(refusal(text).contains(message), "{text}: {}", refusal(text));
    }
    let [one, other] =
        ["sum(candidate)", "output total = sum(candidate)"].map(|text| context(&worker, text, &data));
    let error = one.token_table(&["x", "sinn(_)"]).unwrap_err();
    assert!(error.to_string().starts_with("token 1, `sinn(_)`") && error.suggestion().is_some(), "{error}");
    assert!(matches!(one.token_table(&["constant"; 2]).unwrap_err().kind(), ErrorKind::DuplicateName(_)));
    let table = one.token_table(&["x"]).unwrap();
    assert!(Generation::tokens(&table, &[0], &[0, 1], &[1.0, 2.0]).is_err());
    assert!(other.score(&Generation::tokens(&table, &[0], &[0, 1], &[]).unwrap()).is_err());
    assert!(one.fit(&Generation::texts(&["x"]), 1).unwrap_err().to_string().contains("needs a residual"));
}

#[test]
fn candidates_with_units_are_scored_where_the_loss_takes_them() {
    let metre = Unit::from_exponents([(1, 1), (0, 1), (0, 1), (0, 1)]).unwrap();
    let metres = |numbers: [f64; 2]| vector(numbers).with_unit(metre).unwrap();
    let data = [("x", metres([1.0, 2.0])), ("y", metres([2.0, 2.0]))];
    let context = context(&Worker::reference(), "sum((candidate - y) ^ 2)", &data);
    let table = context.token_table(&["x", "_ * _", "_ + _"]).unwrap();
    let losses =
        context.score(&Generation::tokens(&table, &[0, 0, 2, 0, 0, 1], &[0, 3, 6], &[]).unwrap()).unwrap();
    assert_eq!(losses.get(0), Some(4.0));
    assert!(matches!(losses.fault(1), Some(Fault::Error(_))));
}
