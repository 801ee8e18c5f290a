//! Generations of new formulas, from their tokens or texts to their losses.

use fastrand::Rng;
use mathblocks::search::{Context, Generation, Losses};
use mathblocks::{TextOptions, Value};
use mathblocks_benches::Failure;

use crate::{Bench, WARM_RUNS};

const FORMULAS: usize = 10_000;
const OPERATIONS: usize = 20;
const COLUMNS: [&str; 6] = ["x0", "x1", "x2", "x3", "x4", "y"];
const UNARY: [&str; 4] = ["sin(_)", "cos(_)", "abs(_)", "logarithm-or(_, 0.001, 0)"];
const BINARY: [&str; 4] = ["_ + _", "_ - _", "_ * _", "divide-or(_, _, 0.001, 1)"];
/// The table has five columns, the functions, and then the constant.
const CONSTANT: i32 = 13;

#[derive(Default)]
struct Arrays {
    tokens: Vec<i32>,
    offsets: Vec<i64>,
    constants: Vec<f64>,
}

fn grow(rng: &mut Rng, operations: usize, tokens: &mut Vec<i32>) {
    if operations == 0 {
        tokens.push(rng.i32(0..5));
    } else if rng.f64() < 0.35 {
        grow(rng, operations - 1, tokens);
        tokens.push(rng.i32(5..9));
    } else {
        let left = rng.usize(..operations);
        grow(rng, left, tokens);
        grow(rng, operations - 1 - left, tokens);
        tokens.push(rng.i32(9..13));
    }
}

/// Random formulas, in each of which so many leaves are constants.
fn generation(rng: &mut Rng, formulas: usize, constants: usize) -> Arrays {
    let mut arrays = Arrays { offsets: vec![0], ..Arrays::default() };
    for _ in 0..formulas {
        let first = arrays.tokens.len();
        grow(rng, OPERATIONS, &mut arrays.tokens);
        let leaves = (first..arrays.tokens.len()).filter(|&position| arrays.tokens[position] < 5);
        for leaf in rng.choose_multiple(leaves, constants) {
            arrays.tokens[leaf] = CONSTANT;
            arrays.constants.push(4.0 * rng.f64() - 2.0);
        }
        arrays.offsets.push(arrays.tokens.len() as i64);
    }
    arrays
}

fn least(losses: &Losses) -> f64 {
    losses.values().iter().copied().fold(f64::NAN, f64::min)
}

pub fn run(bench: &Bench) -> Result<(), Failure> {
    let jobs = [
        ("generation, 10,000 rows", 10_000, 0),
        ("generation, 10,000 rows, from text", 10_000, 0),
        ("generation, 1,000 rows", 1000, 0),
        ("generation, 1,000 rows, from text", 1000, 0),
        ("generation, 1,000 rows, with 10 fitting steps", 1000, 4),
    ];
    for (name, rows, constants) in jobs.into_iter().filter(|(name, ..)| bench.wants(name)) {
        let rng = &mut Rng::with_seed(1);
        let column = |name| Ok((name, Value::vector((0..rows).map(|_| 4.0 * rng.f64() - 2.0).collect())?));
        let data = COLUMNS.into_iter().map(column).collect::<mathblocks::Result<Vec<_>>>()?;
        let context =
            Context::new(&bench.worker, "mean((candidate - y) ^ 2)", &TextOptions::default(), &data)?;
        let table = context.token_table(&[&COLUMNS[..5], &UNARY, &BINARY, &["constant"]].concat())?;
        // No run sees a formula of an earlier one.
        let formulas = FORMULAS / bench.arguments.divide as usize;
        let all = Vec::from_iter((0..=WARM_RUNS).map(|_| generation(rng, formulas, constants)));
        let mut runs = all
            .iter()
            .map(|arrays| Generation::tokens(&table, &arrays.tokens, &arrays.offsets, &arrays.constants));
        if name.ends_with("text") {
            let texts = runs.map(|generation| {
                let generation = generation?;
                (0..formulas).map(|k| generation.text(k)).collect::<mathblocks::Result<Vec<_>>>()
            });
            let texts = texts.collect::<mathblocks::Result<Vec<_>>>()?;
            let mut runs = texts.iter();
            bench.time(name, || {
                Ok(least(&context.score(&Generation::texts(runs.next().ok_or("too many runs")?))?))
            })?;
        } else {
            bench.time(name, || {
                let generation = runs.next().ok_or("too many runs")??;
                Ok(if constants > 0 {
                    least(context.fit(&generation, 10)?.losses())
                } else {
                    least(&context.score(&generation)?)
                })
            })?;
        }
    }
    Ok(())
}
