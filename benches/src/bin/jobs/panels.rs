//! Factors on a panel of days and assets, with and without holes.

use fastrand::Rng;
use mathblocks::search::{Context, Generation};
use mathblocks::{Population, Program, TextOptions, Type, Value, Worker};
use mathblocks_benches::Failure;

use crate::Bench;

const SHAPE: [usize; 2] = [2500, 4000];
const FIELDS: [&str; 6] = ["open", "high", "low", "close", "volume", "target"];

#[derive(Clone, Copy)]
enum Holes {
    None,
    /// A fifth of the assets are listed at a random day, which leaves a tenth of the cells missing.
    Listings,
    /// Each cell is missing with a chance of a tenth, in all fields alike.
    Scattered,
}

/// Random walks for so many of the fields.
fn panel(
    [days, assets]: [usize; 2],
    fields: usize,
    holes: Holes,
) -> Result<Vec<(&'static str, Value)>, Failure> {
    let field = |(name, seed)| {
        let [mut steps, mut gaps] = [seed, 0].map(Rng::with_seed);
        let listed =
            Vec::from_iter((0..assets).map(|_| if gaps.u8(..5) == 0 { gaps.usize(..days) } else { 0 }));
        let mut prices = vec![50.0; assets];
        let cell = |k: usize| {
            prices[k % assets] *= 1.0 + 0.07 * (steps.f64() - 0.5);
            let is_hole = match holes {
                Holes::None => false,
                Holes::Listings => k / assets < listed[k % assets],
                Holes::Scattered => gaps.u8(..10) == 0,
            };
            if is_hole { f64::NAN } else { prices[k % assets] }
        };
        Ok((name, Value::frame(days, assets, (0..days * assets).map(cell).collect())?))
    };
    FIELDS.into_iter().zip(1..).take(fields).map(field).collect()
}

/// Times a program with its data in place: on a device, that leaves out the transfers.
fn time_resident(bench: &Bench, name: &str, text: &str, inputs: &[(&str, Value)]) -> Result<(), Failure> {
    let program = Program::from_text(text)?;
    let steps = program.explain(inputs)?.steps() as f64;
    match &bench.worker {
        Worker::Cpu(cpu) => bench.time(name, || Ok(cpu.run(&program, inputs).map(|_| steps)?)),
        Worker::Device(device) => {
            let resident = device.compile(&program, inputs)?;
            bench
                .time(name, || Ok(resident.launch().and_then(|()| resident.synchronize()).map(|()| steps)?))
        }
    }
}

pub fn alphas(bench: &Bench) -> Result<(), Failure> {
    let cases = [
        ("alphas, no holes", Holes::None),
        ("alphas, late listings", Holes::Listings),
        ("alphas, scattered holes", Holes::Scattered),
    ];
    for (name, holes) in cases.into_iter().filter(|(name, _)| bench.wants(name)) {
        time_resident(bench, name, include_str!("../../../jobs/alphas.mb"), &panel(SHAPE, 5, holes)?)?;
    }
    Ok(())
}

/// A random factor with so many operations.
fn factor(rng: &mut Rng, operations: usize) -> String {
    if operations == 0 {
        return FIELDS[rng.usize(..5)].into();
    }
    if rng.f64() >= 0.55 {
        let left = rng.usize(..operations);
        let [x, y] = [left, operations - 1 - left].map(|operations| factor(rng, operations));
        return format!("({x} {} {y})", ["+", "-", "*"][rng.usize(..3)]);
    }
    let x = factor(rng, operations - 1);
    let width = [5, 10, 20, 60][rng.usize(..4)];
    match ["cs_rank", "ts_delta", "ts_mean", "ts_std", "ts_max", "ts_rank"][rng.usize(..6)] {
        "cs_rank" => format!("cs_rank({x})"),
        "ts_delta" => format!("ts_delta({x}, {width})"),
        window => format!("{window}({x}, {width}, {})", width / 2),
    }
}

/// Generations of new factors, from their texts and the host's panel to their mean rank IC.
pub fn factors(bench: &Bench) -> Result<(), Failure> {
    if !bench.wants("factors") {
        return Ok(());
    }
    let inputs = panel(SHAPE, 6, Holes::Scattered)?;
    let options =
        FIELDS.iter().fold(TextOptions::default(), |options, name| options.input(name, Type::frame()));
    let rng = &mut Rng::with_seed(1);
    bench.time("factors", || {
        let scored =
            |_| Program::from_expression(&format!("mean(rank_ic({}, target))", factor(rng, 6)), &options);
        let formulas = (0..200 / bench.arguments.divide).map(scored).collect::<Result<Vec<_>, _>>()?;
        let scores = bench.worker.run_population(&Population::new(&formulas)?, &inputs)?;
        let scores = scores.into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(scores.iter().filter(|score| score["value"].is_valid()).count() as f64)
    })?;
    let context = Context::new(&bench.worker, "mean(rank_ic(candidate, target))", &options, &inputs)?;
    bench.time("factors, in a context", || {
        let texts = Vec::from_iter((0..200 / bench.arguments.divide).map(|_| factor(rng, 6)));
        let losses = context.score(&Generation::texts(&texts))?;
        Ok((texts.len() - losses.faults().len()) as f64)
    })
}

/// Each kind of window on a small panel, and with ten times the days, the assets or the width.
pub fn growth(bench: &Bench) -> Result<(), Failure> {
    let cases = [("", [5000, 200], 100), (" days", [50_000, 200], 100), (" assets", [5000, 2000], 100)];
    for (larger, shape, width) in cases.into_iter().chain([(" width", [5000, 200], 1000)]) {
        let windows = ["mean", "max", "std", "rank", "median", "slope"]
            .map(|name| format!("ts_{name}(open, {width}, 1)"));
        for formula in windows.into_iter().chain(["cs_rank(open)".into()]) {
            let name = format!("growth of {}{larger}", &formula[..formula.find('(').unwrap_or(0)]);
            if bench.wants(&name) {
                let text = format!("input open: frame; output y = {formula}");
                time_resident(bench, &name, &text, &panel(shape, 1, Holes::Scattered)?)?;
            }
        }
    }
    Ok(())
}
