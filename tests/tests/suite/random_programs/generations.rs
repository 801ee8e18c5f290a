//! Random generations: each candidate has the loss of its text written out alone, before and after fitting.

use fastrand::Rng;
use mathblocks::search::{Context, Fault, Generation, Losses};
use mathblocks::{DeviceWorker, Program, Reason, TextOptions, Value};
use mathblocks_tests::programs::inputs_with_holes;
use mathblocks_tests::{TestWorker, Worker, own_inputs, setting};

use super::generators;
use super::record::Record;

crate::workers::on_both_devices!(candidates_have_their_own_losses);

/// The constant comes first.
const LEAVES: [&str; 5] = ["constant", "x", "y", "c", "s"];
/// A tape can hold all of these.
const FUNCTIONS: [&str; 30] = [
    "_ + _",
    "_-_",
    "_ * _",
    "_ / _",
    "_ + _ * _",
    "-_",
    "_ ^ _",
    "abs(_) ^ _",
    "_ ^ 2",
    "_ ^ 3",
    "sqrt(abs(_))",
    "sin(_)",
    "cos(_)",
    "tanh(_)",
    "exp(_)",
    "log(_)",
    "erf(_)",
    "floor(_)",
    "max(_, _)",
    "hypot(_, _)",
    "atan2(_, _)",
    "clamp(_, -1, 2)",
    "divide-or(_, _, 0.001, 1)",
    "logarithm-or(_, 0.001, 0)",
    "if(_ < _, _, 1)",
    "if(x > 0.5, _, _)",
    "where(_ < x, _, _)",
    "coalesce(_, _)",
    "indicator(_ > _)",
    "bump(_, _)",
];
/// Text may read these as something else than a number, as it does the 2 of a square.
const SPECIAL_CONSTANTS: [f64; 8] = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -2.0];

const HEAD: &str =
    "input x, y: vector; input s: series; input c: scalar\nfn bump(a, b) = a * exp(-b ^ 2) - a\n";
const LOSSES: [&str; 4] = [
    "mean((candidate - y) ^ 2)",
    "sqrt(sum((candidate * x - s) ^ 2)) / c",
    "coalesce(mean(((candidate - y) / (1 + x)) ^ 2), 1e9)",
    "log(1 + sum((keep_if(candidate + x, y > -5) - c) ^ 2))",
];
const STEPS: u32 = 4;

/// One candidate's tokens, and a number for each of them.
#[derive(Default)]
struct Postfix {
    tokens: Vec<i32>,
    constants: Vec<f64>,
}

impl Postfix {
    fn grow(&mut self, rng: &mut Rng, depth: u32) {
        let token = if depth == 0 || rng.u8(..6) == 0 {
            [0, 0, 0, 1, 1, 2, 2, 3, 4][rng.usize(..9)]
        } else {
            // Arithmetic is drawn more often, so that most candidates are valid.
            let choices = if rng.u8(..3) == 0 { 5 } else { FUNCTIONS.len() };
            let function = rng.usize(..choices);
            FUNCTIONS[function].matches('_').for_each(|_| self.grow(rng, depth - 1));
            LEAVES.len() + function
        };
        self.tokens.push(token as i32);
        let special = SPECIAL_CONSTANTS.get(rng.usize(..3 * SPECIAL_CONSTANTS.len()));
        self.constants.push(special.copied().unwrap_or(4.0 * rng.f64() - 1.0));
    }
}

/// The arrays of a generation.
fn joined(candidates: &[Postfix]) -> (Postfix, Vec<i64>) {
    let mut all = Postfix::default();
    let mut offsets = vec![0];
    for candidate in candidates {
        all.tokens.extend(&candidate.tokens);
        all.constants.extend(&candidate.constants);
        offsets.push(all.tokens.len() as i64);
    }
    (all, offsets)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Bits(u64),
    Invalid(Reason),
    Error,
}

impl Outcome {
    pub fn of(losses: &Losses, candidate: usize) -> Self {
        match losses.fault(candidate) {
            None => Self::Bits(losses.values()[candidate].to_bits()),
            Some(Fault::Invalid(reason)) => Self::Invalid(*reason),
            Some(Fault::Error(_)) => Self::Error,
        }
    }

    /// That of a program whose first output is a loss.
    pub fn alone(program: mathblocks::Result<Program>, data: &[(&str, Value)]) -> Self {
        let run = |program: Program| Worker::reference().run(&program, &own_inputs(&program, data));
        let Ok(outputs) = program.and_then(run) else { return Self::Error };
        let (_, loss) = outputs.iter().next().unwrap();
        loss.invalid_reason().map_or_else(|| Self::Bits(loss.as_scalar().unwrap().to_bits()), Self::Invalid)
    }
}

/// Scores a generation from tokens and from text, and fits a quarter of it.
pub fn compare_generation(record: &Record, workers: &[Worker], rng: &mut Rng, count: usize, rows: usize) {
    let mut data = inputs_with_holes(rng, rows);
    data.retain(|(name, _)| LEAVES.contains(name));
    let loss = LOSSES[rng.usize(..LOSSES.len())];
    let written_out = |text: &str| format!("{HEAD}candidate = {text}\noutput loss = {loss}");
    let alone = |text: &str| Outcome::alone(Program::from_text(&written_out(text)), &data);
    let open = |worker: &Worker| {
        let context = Context::new(worker, &format!("{HEAD}{loss}"), &TextOptions::default(), &data).unwrap();
        (worker.to_string(), context.token_table(&[&LEAVES[..], &FUNCTIONS].concat()).unwrap(), context)
    };
    let contexts = Vec::from_iter(workers.iter().map(open));
    let (_, table, reference) = open(&Worker::reference());

    let mut candidates = Vec::from_iter((0..count).map(|_| Postfix::default()));
    candidates.iter_mut().zip((1..5).cycle()).for_each(|(candidate, depth)| candidate.grow(rng, depth));
    let (all, offsets) = joined(&candidates);
    let generation = |table| Generation::tokens(table, &all.tokens, &offsets, &all.constants).unwrap();
    let texts = Vec::from_iter((0..count).map(|k| generation(&table).text(k).unwrap().into_owned()));
    let expected = Vec::from_iter(texts.iter().map(|text| alone(text)));
    let mut scored = Vec::new();
    for (worker, table, context) in &contexts {
        scored.push((format!("{worker}, from tokens"), context.score(&generation(table))));
        scored.push((format!("{worker}, from text"), context.score(&Generation::texts(&texts))));
    }
    for (k, text) in texts.iter().enumerate() {
        let own = |losses: &Losses| vec![Outcome::of(losses, k)];
        let found =
            scored.iter().map(|(way, losses)| (way.clone(), losses.as_ref().map(own).map_err(Clone::clone)));
        let is_valid = |outcome: &Outcome| matches!(outcome, Outcome::Bits(_));
        record.compare("scored candidates", &expected[k..=k], is_valid, found, || written_out(text));
    }

    let (some, offsets) = joined(&candidates[..count / 4]);
    let fit = |table, context: &Context| {
        let generation = Generation::tokens(table, &some.tokens, &offsets, &some.constants)?;
        let fitted = context.fit(&generation, STEPS)?;
        let result = |k| Ok((fitted.formula(k)?, Outcome::of(fitted.losses(), k)));
        (0..generation.count()).map(result).collect::<mathblocks::Result<Vec<_>>>()
    };
    let fitted =
        Vec::from_iter(contexts.iter().map(|(worker, table, context)| (worker, fit(table, context))));
    for (k, (text, _)) in fit(&table, &reference).unwrap().into_iter().enumerate() {
        let own = |all: &Vec<(String, Outcome)>| all[k..=k].to_vec();
        let found = fitted
            .iter()
            .map(|(worker, all)| ((*worker).clone(), all.as_ref().map(own).map_err(Clone::clone)));
        let is_valid = |(_, outcome): &(String, Outcome)| matches!(outcome, Outcome::Bits(_));
        let expected = [(text.clone(), alone(&text))];
        record.compare("fitted candidates", &expected, is_valid, found, || written_out(&text));
    }
}

fn candidates_have_their_own_losses(device: &DeviceWorker) {
    let workers = Worker::cpus_and(device);
    let record = Record::new();
    for (position, mut rng) in generators(2, 6 * setting("MATHBLOCKS_ROUNDS", 1)) {
        compare_generation(&record, &workers, &mut rng, 48, [9, 40, 300][position % 3]);
    }
    record.finish();
}
