//! Short names that stand for several operations: `ts_` along time, and `cs_` and `group_` across assets.

use std::ops::RangeInclusive;

use super::compose::{Composer, Operand};
use super::names::Function;
use crate::{Error, Kind, Result};

/// A regressor is left out if no more than this share of its variance is its own.
const COLLINEAR: f64 = 1e-20;
const MAX_REGRESSORS: usize = 64;

/// A function that adds several nodes. Stored formulas depend on which, so they never change.
#[derive(Debug)]
pub struct Composite {
    pub name: &'static str,
    arity: RangeInclusive<usize>,
    expansion: Expansion,
}

#[derive(Debug)]
enum Expansion {
    /// This operation of the group `series`, down each column. `least` is the width, unless it is given.
    Window {
        operation: &'static str,
        width: usize,
    },
    /// The same, for an operation without `least`.
    AlongTime(&'static str),
    /// This operation on the present cells of each row.
    AcrossAssets(&'static str),
    Other(fn(&mut Composer, &[Operand]) -> Result<Operand>),
}

/// A window with so many operands before its width, and so many in all before `least`.
const fn window(name: &'static str, operation: &'static str, width: usize, operands: usize) -> Composite {
    Composite { name, arity: operands..=operands + 1, expansion: Expansion::Window { operation, width } }
}

const fn fixed(name: &'static str, operands: usize, expansion: Expansion) -> Composite {
    Composite { name, arity: operands..=operands, expansion }
}

pub static COMPOSITES: &[Composite] = &[
    window("ts-sum", "rolling-sum", 1, 2),
    window("ts-mean", "rolling-mean", 1, 2),
    window("ts-product", "rolling-product", 1, 2),
    window("ts-min", "rolling-minimum", 1, 2),
    window("ts-max", "rolling-maximum", 1, 2),
    window("ts-argmin", "rolling-arg-minimum", 1, 2),
    window("ts-argmax", "rolling-arg-maximum", 1, 2),
    window("ts-rank", "rolling-percent-rank", 1, 2),
    window("ts-median", "rolling-median", 1, 2),
    window("ts-quantile", "rolling-quantile", 1, 3),
    window("ts-var", "rolling-sample-variance", 1, 2),
    window("ts-std", "rolling-sample-standard-deviation", 1, 2),
    window("ts-skew", "rolling-sample-skewness", 1, 2),
    window("ts-kurt", "rolling-sample-excess-kurtosis", 1, 2),
    window("ts-mad", "rolling-mean-deviation", 1, 2),
    window("ts-cov", "rolling-sample-covariance", 2, 3),
    window("ts-corr", "rolling-correlation", 2, 3),
    window("ts-slope", "rolling-slope", 1, 2),
    window("ts-rsquare", "rolling-r-squared", 1, 2),
    window("ts-residual", "rolling-residual", 1, 2),
    Composite { name: "ts-decay-linear", arity: 2..=3, expansion: Expansion::Other(decay_linear) },
    fixed("ts-count", 2, Expansion::AlongTime("rolling-count")),
    fixed("ts-delay", 2, Expansion::AlongTime("shift")),
    fixed("ts-delta", 2, Expansion::Other(delta)),
    fixed("ts-ffill", 2, Expansion::AlongTime("forward-fill")),
    fixed("ts-ema", 2, Expansion::AlongTime("exponential-moving-average")),
    fixed("ts-cumsum", 1, Expansion::AlongTime("running-sum")),
    fixed("ts-cummin", 1, Expansion::AlongTime("running-minimum")),
    fixed("ts-cummax", 1, Expansion::AlongTime("running-maximum")),
    fixed("cs-rank", 1, Expansion::Other(rank)),
    fixed("cs-demean", 1, Expansion::Other(|composer, operands| composer.demean(operands[0]))),
    fixed("cs-zscore", 1, Expansion::AcrossAssets("present:vector.standardize")),
    fixed("cs-scale", 1, Expansion::AcrossAssets("present:vector.normalize-l1")),
    fixed("cs-winsorize", 3, Expansion::Other(winsorize)),
    Composite { name: "cs-residual", arity: 2..=MAX_REGRESSORS + 1, expansion: Expansion::Other(residual) },
    fixed("group-mean", 2, Expansion::AcrossAssets("by-group:vector.mean")),
    fixed("group-demean", 2, Expansion::Other(group_demean)),
    fixed("group-rank", 2, Expansion::Other(group_rank)),
    fixed("group-zscore", 2, Expansion::AcrossAssets("by-group:vector.standardize")),
    fixed("rank-ic", 2, Expansion::AcrossAssets("present:statistics.spearman-correlation")),
];

impl Composer {
    pub(super) fn expand(&mut self, composite: &Composite, operands: &[Operand]) -> Result<Operand> {
        let subject = || format!("`{}`", composite.name.replace('-', "_"));
        if !composite.arity.contains(&operands.len()) {
            let expected = operands.len().clamp(*composite.arity.start(), *composite.arity.end());
            return Err(
                Error::from(crate::ErrorKind::Arity { expected, found: operands.len() }).at(subject())
            );
        }
        let first = self.argument(operands[0])?.ty;
        if !Kind::Series.admits(first.kind) && !Kind::Frame.admits(first.kind) {
            return Err(Error::unfit("the first operand", "a series or a frame", first).at(subject()));
        }
        match composite.expansion {
            Expansion::Window { operation, width } => {
                let least = (operands.len() == *composite.arity.start()).then(|| operands[width]);
                self.along_time(operation, &Vec::from_iter(operands.iter().copied().chain(least)))
            }
            Expansion::AlongTime(operation) => self.along_time(operation, operands),
            Expansion::AcrossAssets(operation) => self.across_assets(operation, operands),
            Expansion::Other(expand) => expand(self, operands),
        }
        .map_err(|error| error.at(subject()))
    }

    fn has_frame(&self, operands: &[Operand]) -> bool {
        operands
            .iter()
            .any(|&operand| self.argument(operand).is_ok_and(|argument| argument.ty.kind.rank() == 2))
    }

    fn along_time(&mut self, operation: &str, operands: &[Operand]) -> Result<Operand> {
        let prefix = if self.has_frame(operands) { "each-column:" } else { "" };
        self.named(&format!("{prefix}series.{operation}"), operands)
    }

    fn across_assets(&mut self, operation: &str, operands: &[Operand]) -> Result<Operand> {
        let prefix = if self.has_frame(operands) { "each-row:" } else { "" };
        self.named(&format!("{prefix}{operation}"), operands)
    }

    /// Calls a built-in function, which none of the user's own can hide.
    pub(super) fn named(&mut self, name: &str, operands: &[Operand]) -> Result<Operand> {
        self.call(&Function::find(name, &crate::Catalog::new())?, operands)
    }

    /// A statistic of each row's present cells, in a form that can stand beside `cells` in arithmetic.
    fn of_each_row(
        &mut self,
        cells: Operand,
        statistic: impl FnOnce(&mut Self) -> Result<Operand>,
    ) -> Result<Operand> {
        let statistic = statistic(self)?;
        if self.has_frame(&[cells]) {
            return self.named("frame.repeat-column", &[cells, statistic]);
        }
        // A series without a present cell has no statistic, which must not make all of it invalid.
        let count = self.named("present:vector.length", &[cells])?;
        let is_empty = self.named("is-missing", &[count])?;
        self.named("if", &[is_empty, Operand::Number(0.0), statistic])
    }

    fn statistic(&mut self, operation: &str, operands: &[Operand]) -> Result<Operand> {
        self.of_each_row(operands[0], |composer| composer.across_assets(operation, operands))
    }

    fn demean(&mut self, x: Operand) -> Result<Operand> {
        let mean = self.statistic("present:vector.mean", &[x])?;
        self.named("each-cell:scalar.subtract", &[x, mean])
    }

    /// `x` less its projection on `direction`, whose rows had a variance of 1 before their own projections.
    fn reject(&mut self, x: Operand, direction: Operand) -> Result<Operand> {
        let slope = self.of_each_row(x, |composer| {
            let along = composer.across_assets("present:vector.dot", &[x, direction])?;
            let square = composer.across_assets("present:vector.dot", &[direction, direction])?;
            let count = composer.across_assets("present:vector.length", &[direction])?;
            let least = composer.named("multiply", &[count, Operand::Number(COLLINEAR)])?;
            let counts = composer.named("greater-than", &[square, least])?;
            let slope = composer.named("divide", &[along, square])?;
            composer.named("if", &[counts, slope, Operand::Number(0.0)])
        })?;
        let projection = self.named("multiply", &[slope, direction])?;
        self.named("subtract", &[x, projection])
    }
}

fn decay_linear(composer: &mut Composer, operands: &[Operand]) -> Result<Operand> {
    let ones = composer.named("vector.repeat", &[Operand::Number(1.0), operands[1]])?;
    let weights = composer.named("vector.cumulative-sum", &[ones])?;
    composer.along_time("rolling-weighted-mean", &[operands[0], weights, operands[operands.len() - 1]])
}

fn delta(composer: &mut Composer, operands: &[Operand]) -> Result<Operand> {
    let earlier = composer.along_time("shift", operands)?;
    composer.named("subtract", &[operands[0], earlier])
}

fn rank(composer: &mut Composer, operands: &[Operand]) -> Result<Operand> {
    let ranks = composer.across_assets("present:vector.rank", operands)?;
    let count = composer.statistic("present:vector.length", operands)?;
    composer.named("divide", &[ranks, count])
}

fn winsorize(composer: &mut Composer, operands: &[Operand]) -> Result<Operand> {
    let x = operands[0];
    let lower = composer.statistic("present:vector.quantile", &[x, operands[1]])?;
    let upper = composer.statistic("present:vector.quantile", &[x, operands[2]])?;
    composer.named("each-cell:scalar.clamp", &[x, lower, upper])
}

/// The modified Gram-Schmidt process on standardised regressors, which gives a backward stable residual.
fn residual(composer: &mut Composer, operands: &[Operand]) -> Result<Operand> {
    let mut columns = Vec::new();
    for &operand in operands {
        // A series among frames is the same for all rows.
        let is_shared = composer.has_frame(&operands[..1]) && !composer.has_frame(&[operand]);
        columns.push(if is_shared {
            composer.named("frame.repeat-row", &[operands[0], operand])?
        } else {
            operand
        });
    }
    let mut is_hole = composer.named("is-missing", &columns[..1])?;
    for &column in &columns[1..] {
        let is_missing = composer.named("is-missing", &[column])?;
        is_hole = composer.named("or", &[is_hole, is_missing])?;
    }
    let is_used = composer.named("not", &[is_hole])?;
    let mut directions: Vec<Operand> = Vec::new();
    for &column in &columns[1..] {
        let used = composer.named("keep-if", &[column, is_used])?;
        let scores = composer.across_assets("present:vector.standardize", &[used])?;
        // A regressor that is flat in a row has no scores there, and explains nothing.
        let scores = composer.named("coalesce", &[scores, Operand::Number(0.0)])?;
        let scores = composer.named("keep-if", &[scores, is_used])?;
        let own = directions.iter().try_fold(scores, |rest, &earlier| composer.reject(rest, earlier))?;
        directions.push(own);
    }
    let y = composer.named("keep-if", &[columns[0], is_used])?;
    let centred = composer.demean(y)?;
    directions.into_iter().try_fold(centred, |rest, direction| composer.reject(rest, direction))
}

fn group_demean(composer: &mut Composer, operands: &[Operand]) -> Result<Operand> {
    let mean = composer.across_assets("by-group:vector.mean", operands)?;
    composer.named("subtract", &[operands[0], mean])
}

fn group_rank(composer: &mut Composer, operands: &[Operand]) -> Result<Operand> {
    let ranks = composer.across_assets("by-group:vector.rank", operands)?;
    let count = composer.across_assets("by-group:vector.length", operands)?;
    composer.named("divide", &[ranks, count])
}
