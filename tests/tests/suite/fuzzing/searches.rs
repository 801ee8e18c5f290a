//! Contexts, token tables, candidates and lists of formulas. What is accepted must also give the right loss.

use fastrand::Rng;
use mathblocks::search::{Context, Fault, Generation};
use mathblocks::study::FormulaList;
use mathblocks::{CpuOptions, TextOptions, Value, Worker};
use mathblocks_tests::programs::inputs_with_holes;
use mathblocks_tests::{TestWorker, own_inputs};

use super::{assert_is_refusal, fuzz, has_small_numbers, pick};
use crate::random_programs::generations::Outcome;

const CONTEXTS: &[&str] = &[
    "fn f(a, b) = a * sin(b)\nscale = std(y)\nresidual = (candidate - y) / scale\nloss = sqrt(mean(residual ^ 2))\n",
    "input x, y: vector\nparameter scale = 2\nfn f(a, b) { d = a - b; return d * 3 }\nsum((candidate * x - s) ^ 2) / scale",
    "fn f(a, b) = if(a > 0, a, b); scale = 2\nloop t in 0..3 with w = x { next w = w * x }\noutput total = coalesce(mean((w * candidate - y) ^ 2), 9)\n",
    "align\nfn f(a, b) = max(a, b)\nscale = c\nresidual = candidate - lag(y, 1)\noutput loss = 1 - corr(candidate, y)",
];

const CANDIDATES: &[&str] = &[
    "1.5 * x - 2 * y ^ 2 + -3",
    "f(x * 0.5, -2.5) / scale - 1",
    "if(s > 0.5, log(s * 2), -1 ^ x) + x[-1] * 3",
    "divide-or(2 - x, y-1, 0.001, 1) ^ -0.5",
    "ts_mean(s * 2, 3, 1) - 4 * mean(x + 1)",
    "where(mask and not x<0.5, 2**x, - 3 * pi) + [1, 2][0]",
];

const TOKENS: &[&str] = &[
    "_ + _",
    "_-_",
    "_*_",
    "-_",
    "_ ^ _",
    "_^-1",
    "f(_, _)",
    "log(_)",
    "if(_ > 0, _, 2)",
    "not(_)",
    "_<_",
    "_ and _",
    "where(_, _, x)",
    "ts_mean(_, 2)",
    "_[0]",
    "2",
    "-2",
    "pi",
    "scale",
    "\"x\"",
    "(_)",
    "_",
    "coalesce(_, 1)",
    "keep_if(_, mask)",
    "is_missing(_)",
    "indicator(_)",
    "_ - mean(_)",
];

fn data() -> Vec<(&'static str, Value)> {
    let mut data = inputs_with_holes(&mut Rng::with_seed(3), 9);
    data.retain(|(name, _)| ["x", "y", "s", "c", "mask"].contains(name));
    data
}

fn open(text: &str) -> mathblocks::Result<Context> {
    let worker = Worker::Cpu(CpuOptions::default().threads(1).memory_limit(1 << 22).build()?);
    Context::new(&worker, text, &TextOptions::default(), &data())
}

/// The loss of the candidate's own program, which no tape computes.
fn alone(context: &Context, text: &str) -> Outcome {
    let values = Vec::from_iter(context.values().map(|(name, value)| (name, value.clone())));
    Outcome::alone(context.program(text), &values)
}

/// Each candidate's text gives its loss, before and after fitting. This says whether any has one.
fn check(context: &Context, generation: &Generation) -> bool {
    let losses = context.score(generation).unwrap();
    let fitted = context.fit(generation, 2).inspect_err(assert_is_refusal);
    for k in 0..generation.count() {
        if let Some(Fault::Error(error)) = losses.fault(k) {
            assert_is_refusal(error);
        }
        let Ok(text) = generation.text(k) else { continue };
        assert_eq!(Outcome::of(&losses, k), alone(context, &text), "{text}");
        let Ok(fitted) = &fitted else { continue };
        let formula = fitted.formula(k).unwrap();
        match fitted.losses().fault(k) {
            // A context's residual need not take every candidate that its loss takes.
            Some(Fault::Error(error)) => {
                assert_is_refusal(error);
                assert!(losses.get(k).is_none() || error.to_string().contains("residual"), "{text}: {error}");
            }
            _ => assert_eq!(
                Outcome::of(fitted.losses(), k),
                alone(context, &formula),
                "{text} became {formula}"
            ),
        }
    }
    losses.faults().len() < generation.count()
}

#[test]
fn mutated_contexts_give_right_losses_or_are_refused() {
    let generation = Generation::texts(&CANDIDATES[..3]);
    assert!(CONTEXTS.iter().all(|text| check(&open(text).unwrap(), &generation)));
    let read = |text: &str| {
        has_small_numbers(text)
            && open(text).inspect_err(assert_is_refusal).is_ok_and(|context| check(&context, &generation))
    };
    fuzz(60, |rng| pick(rng, CONTEXTS).into(), read);
}

#[test]
fn mutated_candidates_give_right_losses_or_errors() {
    let contexts = Vec::from_iter(CONTEXTS.iter().map(|text| open(text).unwrap()));
    let read = |text: &str| check(&contexts[text.len() % contexts.len()], &Generation::texts(&[text]));
    fuzz(120, |rng| pick(rng, CANDIDATES).into(), read);
}

/// Tokens that make one expression, given each one's number of operands. The first five take none.
fn grow(rng: &mut Rng, arities: &[usize], depth: u32, tokens: &mut Vec<i32>) {
    let token = if depth == 0 || rng.u8(..5) == 0 { rng.usize(..5) } else { rng.usize(5..arities.len()) };
    (0..arities[token]).for_each(|_| grow(rng, arities, depth - 1, tokens));
    tokens.push(token as i32);
}

/// A text has three tokens, each on a line.
#[test]
fn mutated_token_tables_give_right_losses_or_are_refused() {
    let contexts = Vec::from_iter(CONTEXTS[..3].iter().map(|text| open(text).unwrap()));
    let read = |text: &str| {
        let context = &contexts[text.len() % contexts.len()];
        let texts = Vec::from_iter(["constant", "x", "y", "s", "c"].into_iter().chain(text.split('\n')));
        let Ok(table) = context.token_table(&texts).inspect_err(assert_is_refusal) else { return false };
        let takes = |token: usize, count: usize| {
            let tokens = Vec::from_iter(std::iter::repeat_n(1, count).chain([token as i32]));
            Generation::tokens(&table, &tokens, &[0, count as i64 + 1], &[]).unwrap().text(0).is_ok()
        };
        let arities = Vec::from_iter(
            (0..texts.len()).map(|token| (0..9).find(|&count| takes(token, count)).unwrap_or(0)),
        );
        let rng = &mut Rng::with_seed(text.bytes().map(u64::from).sum());
        let mut tokens = Vec::new();
        let mut offsets = vec![0];
        for depth in [1, 2, 2, 2, 3, 3] {
            grow(rng, &arities, depth, &mut tokens);
            offsets.push(tokens.len() as i64);
        }
        let constants =
            Vec::from_iter(tokens.iter().map(|_| pick(rng, &[0.0, -0.0, 0.5, 1.0, -1.0, 2.0, 3.0, -2.5])));
        check(context, &Generation::tokens(&table, &tokens, &offsets, &constants).unwrap())
    };
    fuzz(100, |rng| [(); 3].map(|()| pick(rng, TOKENS)).join("\n"), read);
}

#[test]
fn mutated_lists_give_right_scores_or_are_refused() {
    const LIST: &str = "# Candidates\ninput x, y: vector\nfn f(a) = a * 2\nfn g(a) {\n  b = a - 1\n  return b\n}\n\
                        sum(f(x))\ntop = sqrt(mean(g(y) ^ 2)) # A remark.\nmean(log(s) * c) > 0\ncoalesce(sum(if(mask, x, 1 / y)), 0)\n";
    let worker = Worker::reference();
    let data = data();
    let read = |text: &str| {
        let Ok(list) = FormulaList::new(text, &TextOptions::default()).inspect_err(assert_is_refusal) else {
            return false;
        };
        let scores = Vec::from_iter(list.scores(&worker, &data).unwrap().flat_map(Result::unwrap));
        assert_eq!(scores.len(), list.count());
        for score in &scores {
            let Some(formula) = &score.formula else { continue };
            let inputs = own_inputs(formula, &data);
            let expected = worker.run(formula, &inputs).map(|outputs| outputs["value"].clone());
            assert_eq!(score.value.as_ref().ok(), expected.as_ref().ok(), "{}", score.text);
        }
        scores.iter().all(|score| score.value.is_ok())
    };
    fuzz(60, |_| LIST.into(), read);
}

#[test]
fn a_token_that_negates_has_the_loss_of_its_text() {
    let context = open("sum(candidate)").unwrap();
    let table = context.token_table(&["s", "not(_)", "_ + 2"]).unwrap();
    let generation = Generation::tokens(&table, &[0, 1, 2], &[0, 3], &[]).unwrap();
    assert!(check(&context, &generation));
}

#[test]
fn a_sum_in_a_list_needs_also_the_inputs_that_it_does_not_use() {
    let text = "input x, absent: vector\nfn first(a, b) = a\nsum(first(x, absent))";
    let list = FormulaList::new(text, &TextOptions::default()).unwrap();
    let scores = list.scores(&Worker::reference(), &data()).unwrap().next().unwrap().unwrap();
    assert!(scores[0].value.as_ref().unwrap_err().to_string().contains("`absent`"));
}
