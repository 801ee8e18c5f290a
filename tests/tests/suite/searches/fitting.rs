//! A generation's fitted numbers are those of `Fit`, and its printed formulas give its losses.

use fastrand::Rng;
use mathblocks::fit::Fit;
use mathblocks::search::Generation;
use mathblocks::{DeviceWorker, Value};
use mathblocks_tests::{TestWorker, Worker, vector};

use super::{Arrays, DEFINITIONS, TOKENS, context, data, outcomes, written_out};
use crate::workers::on_both_devices;

on_both_devices!(
    known_constants_are_found,
    every_device_fits_the_same_bits,
    a_generation_of_several_launches_keeps_its_order
);

const LOSS: &str = "mean((candidate - y) ^ 2)";

fn known_constants_are_found(device: &DeviceWorker) {
    let x = Vec::from_iter((1..=40).map(|k| f64::from(k) / 8.0));
    let y = x.iter().map(|&x| 2.5 * (-0.75 * x).exp() - 0.5 * x * x * x);
    let cells = y.clone().enumerate().map(|(k, y)| if k % 7 == 3 { f64::NAN } else { y });
    for y in [vector(y.clone()), Value::series(cells.collect()).unwrap()] {
        let data = [("x", vector(x.clone())), ("y", y)];
        let context = context(
            &Worker::Device(device.clone()),
            &format!("residual = candidate - y; sqrt({LOSS})"),
            &data,
        );
        // The second is no tape, since it has a window.
        let texts =
            ["1*exp(-1 * x) - 1 * x^3", "1*exp(-1 * ts_mean(x, 1)) + 1 * x^3", "divide-or(x, x, 0.5, 7)"];
        let generation = Generation::texts(&texts);
        let fitted = context.fit(&generation, 50).unwrap();
        for (k, last) in [0.5, -0.5].into_iter().enumerate() {
            let formula = fitted.formula(k).unwrap();
            let words = formula.split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | '-'));
            let numbers = Vec::from_iter(
                words.filter(|word| word.contains('.')).map(|word| word.parse::<f64>().unwrap()),
            );
            let is_near = |(found, expected): (&f64, f64)| (found - expected).abs() < 1e-10;
            assert!(numbers.len() == 3 && numbers.iter().zip([2.5, -0.75, last]).all(is_near), "{formula}");
            assert!(formula.ends_with(" * x^3") && fitted.losses().get(k).unwrap() < 1e-10, "{formula}");
        }
        assert_eq!(fitted.formula(2).unwrap(), texts[2]);
    }
}

fn every_device_fits_the_same_bits(device: &DeviceWorker) {
    let rng = &mut Rng::with_seed(4);
    let by_rows = Vec::from_iter([0, 0].into_iter().chain(0..TOKENS.len() - 1));
    for (rows, count, has_holes) in [(29, 40, false), (29, 40, true), (2100, 1, false)] {
        let data = data(rng, rows, has_holes);
        let mut arrays = Arrays::random(rng, count, 6, &by_rows);
        // Every generation ends in a + b x + sin(c z).
        arrays.tokens.extend([0, 0, 1, 16, 14, 0, 2, 16, 7, 14]);
        arrays.constants.extend([1.0, 1.0, 1.0]);
        arrays.offsets[count] = arrays.tokens.len() as i64;
        arrays.offsets[count - 1] = arrays.offsets[count] - 10;
        let mut expected = None;
        for worker in [Worker::reference()].into_iter().chain(Worker::cpus_and(device)) {
            let context = context(&worker, &format!("{DEFINITIONS}\n{LOSS}"), &data);
            let table = context.token_table(&TOKENS.map(|(text, _)| text)).unwrap();
            let generation =
                Generation::tokens(&table, &arrays.tokens, &arrays.offsets, &arrays.constants).unwrap();
            let fitted = context.fit(&generation, 4).unwrap();
            let bits =
                (outcomes(fitted.losses()), Vec::from_iter(fitted.constants().iter().map(|x| x.to_bits())));
            assert_eq!(expected.get_or_insert_with(|| bits.clone()), &bits, "{worker}");

            let formulas = Vec::from_iter((0..count).map(|k| fitted.formula(k).unwrap_or_default()));
            assert_eq!(outcomes(&context.score(&Generation::texts(&formulas)).unwrap()), bits.0, "{worker}");
            let before = context.score(&generation).unwrap();
            assert!(fitted.losses().get(count - 1).unwrap() < before.get(count - 1).unwrap());
        }
    }
}

/// Each candidate has its own answer. The second generation is smaller, and gets the memory of the first.
fn a_generation_of_several_launches_keeps_its_order(device: &DeviceWorker) {
    for worker in [Worker::reference(), Worker::Device(device.clone())] {
        let context = context(&worker, LOSS, &[("x", vector([1.0, -1.0])), ("y", vector([0.0, 0.0]))]);
        let table = context.token_table(&["x", "constant", "_ + _", "cumsum(_)"]).unwrap();
        for count in [3000, 40] {
            // One in a hundred is no expression, and one is no tape.
            let candidate = |k: usize| match k % 100 {
                7 => &[1, 2][..],
                8 => &[0, 3, 1, 2],
                _ => &[0, 1, 2],
            };
            let tokens = Vec::from_iter((0..count).flat_map(candidate).copied());
            let offsets =
                Vec::from_iter((0..=count).map(|end| (0..end).map(|k| candidate(k).len() as i64).sum()));
            let constants = Vec::from_iter((0..count).map(|k| k as f64));
            let generation = Generation::tokens(&table, &tokens, &offsets, &constants).unwrap();
            let losses = context.score(&generation).unwrap();
            let fitted = context.fit(&generation, 1).unwrap();
            for (k, &c) in constants.iter().enumerate() {
                let loss = |c: f64| match k % 100 {
                    7 => None,
                    8 => Some(((1.0 + c) * (1.0 + c) + c * c) / 2.0),
                    _ => Some(((c + 1.0) * (c + 1.0) + (c - 1.0) * (c - 1.0)) / 2.0),
                };
                assert_eq!(losses.get(k), loss(c), "{k} on {worker}");
                assert_eq!(fitted.losses().get(k), loss(fitted.constants()[k]), "{k} on {worker}");
                assert!(k == 0 || fitted.losses().get(k) < loss(c) || loss(c).is_none(), "{k} on {worker}");
            }
        }
    }
}

/// `Fit` takes its derivatives from a rewritten program and its sums from `vector.dot`, and shares only the rules.
#[test]
fn a_generation_is_fitted_as_each_formula_alone() {
    let rng = &mut Rng::with_seed(5);
    let forms = [
        "A * x + B",
        "A * sin(B * x + C) / (1.5e0 + z ^ 2)",
        "ratio(A + w, B - z) * exp(C * x)",
        "sqrt(max(A * x, 0e0)) + B * w",
        "twice(A * x) - logarithm-or(z + B, 1e-3, 0e0)",
        "if(x > 0e0, A * w, abs(z) ^ B)",
    ];
    for (form, has_holes) in forms.into_iter().flat_map(|form| [(form, false), (form, true)]) {
        let data = data(rng, 50, has_holes);
        let starts = [("A", 0.7), ("B", 1.3), ("C", -0.4)];
        let starts = Vec::from_iter(starts.into_iter().filter(|(name, _)| form.contains(name)));
        // A function's own numbers are not fitted, so the form goes into one.
        let names = Vec::from_iter(starts.iter().map(|&(name, _)| name)).join(", ");
        let text = format!("{DEFINITIONS}\nfn form({names}) = {form}\n");
        let context = context(&Worker::reference(), &format!("{text}{LOSS}"), &data);
        let table = context
            .token_table(&["constant".into(), format!("form({})", vec!["_"; starts.len()].join(", "))])
            .unwrap();
        let tokens = Vec::from_iter(starts.iter().map(|_| 0).chain([1]));
        let constants = Vec::from_iter(starts.iter().map(|&(_, start)| start));
        let offsets = [0, tokens.len() as i64];
        let generation = Generation::tokens(&table, &tokens, &offsets, &constants).unwrap();
        let fitted = context.fit(&generation, 6).unwrap();

        let declared =
            String::from_iter(starts.iter().map(|(name, start)| format!("parameter {name} = {start}\n")));
        let (program, inputs) =
            written_out(&format!("{text}{declared}output residual = form({names}) - y"), &data).unwrap();
        let fit = inputs.into_iter().fold(Fit::new(&program), |fit, (name, value)| fit.input(name, value));
        let alone = fit.steps(6).run(&Worker::reference()).unwrap();
        assert_eq!(
            fitted.constants(),
            Vec::from_iter(alone.parameters.iter().map(|estimate| estimate.value)),
            "{form}"
        );
        assert_ne!(fitted.constants(), constants, "{form}");

        let texts = [generation.text(0).unwrap()];
        assert_eq!(
            context.fit(&Generation::texts(&texts), 6).unwrap().formula(0).unwrap(),
            fitted.formula(0).unwrap()
        );
    }
}

#[test]
fn a_literal_that_is_also_an_exponent_stays() {
    let data = [("x", vector([1.0, 2.0, 3.0])), ("y", vector([1.0, 5.0, 7.0]))];
    let context = context(&Worker::reference(), &format!("fn term(a) = a * x ^ a\n{LOSS}"), &data);
    let texts = ["term(2)", "term(3)", "term(2) + 0 * x[-1]"];
    let generation = Generation::texts(&texts);
    let fitted = context.fit(&generation, 5).unwrap();
    assert_eq!([0, 1].map(|k| fitted.formula(k).unwrap()), texts[..2]);
    let last = fitted.formula(2).unwrap();
    assert!(last.starts_with("term(2) + (-") && last.ends_with(") * x[-1]"), "{last}");
}

/// The CPU computes a call that many candidates make only once, which one candidate alone never causes.
#[test]
fn calls_that_candidates_share_change_no_bit() {
    let data = data(&mut Rng::with_seed(9), 700, true);
    let context = context(&Worker::reference(), LOSS, &data);
    let calls =
        ["sin(x)", "sin(z)", "log(x)", "log(w)", "logarithm-or(x, 0.5, 0)", "logarithm-or(x, 0.25, 0)"];
    let calls = calls.into_iter().chain(["pow(1.5, x)", "pow(x, 3)", "coalesce(log(w), 2.5)"]);
    let texts = Vec::from_iter(calls.flat_map(|call| (1..6).map(move |k| format!("{k}.5 * {call} + z"))));
    let together = Generation::texts(&texts);
    let scored = outcomes(&context.score(&together).unwrap());
    let fitted = context.fit(&together, 3).unwrap();
    assert!(scored.iter().filter(|outcome| matches!(outcome, Some(Ok(_)))).count() >= 35);
    for (k, text) in texts.chunks(1).enumerate() {
        let alone = Generation::texts(text);
        assert_eq!(outcomes(&context.score(&alone).unwrap())[0], scored[k], "{text:?}");
        assert_eq!(context.fit(&alone, 3).unwrap().formula(0), fitted.formula(k));
    }
}
