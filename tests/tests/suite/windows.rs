//! The operations along time: their values, and that a window's bits depend on its cells alone.

mod accuracy;
mod independence;
mod oracle;

use mathblocks::Value;
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

/// Around a group of windows, the pyramid's first level, the first pass over blocks, and the second of each.
const WIDTHS: [usize; 17] = [1, 2, 3, 4, 5, 7, 8, 9, 20, 32, 33, 64, 65, 75, 259, 263, 1100];

/// Every operation that has a window, by its last name.
const WINDOWS: [&str; 23] = [
    "rolling-count",
    "rolling-sum",
    "rolling-mean",
    "rolling-product",
    "rolling-minimum",
    "rolling-maximum",
    "rolling-arg-minimum",
    "rolling-arg-maximum",
    "rolling-percent-rank",
    "rolling-median",
    "rolling-quantile",
    "rolling-sample-variance",
    "rolling-sample-standard-deviation",
    "rolling-sample-skewness",
    "rolling-sample-excess-kurtosis",
    "rolling-mean-deviation",
    "rolling-sample-covariance",
    "rolling-correlation",
    "rolling-slope",
    "rolling-r-squared",
    "rolling-residual",
    "rolling-weighted-mean",
    "forward-fill",
];

/// The quantile that the tests ask for.
const PROBABILITY: f64 = 0.3;

/// An operation and its window.
#[derive(Clone, Copy, Debug)]
struct Call {
    name: &'static str,
    width: usize,
    least: usize,
}

impl Call {
    /// Its result on series, or down each column of frames. Most operations ignore `y`.
    fn run(self, worker: &Worker, x: &Value, y: &Value) -> Vec<f64> {
        let width = scalar(self.width as f64);
        let least = scalar(self.least as f64);
        let rest = match self.name {
            "rolling-count" | "shift" => vec![width],
            "forward-fill" => vec![scalar(self.width as f64 - 1.0)],
            "rolling-quantile" => vec![width, scalar(PROBABILITY), least],
            "rolling-sample-covariance" | "rolling-correlation" => vec![y.clone(), width, least],
            "rolling-weighted-mean" => vec![vector((1..=self.width).map(|weight| weight as f64)), least],
            "exponential-moving-average" => vec![scalar(1.0 / self.width as f64)],
            "running-sum" | "running-minimum" | "running-maximum" => vec![],
            _ => vec![width, least],
        };
        let prefix = if x.kind().rank() == 2 { "each-column:" } else { "" };
        let id = format!("{prefix}series.{}@1", self.name);
        let result = worker.apply(&id, &[vec![x.clone()], rest].concat()).unwrap();
        assert_eq!(result.ty().sizes(), x.ty().sizes(), "{self:?}");
        result.as_cells().unwrap_or_else(|| panic!("{self:?} on {worker} is invalid")).to_vec()
    }
}

fn series(cells: &[f64]) -> Value {
    Value::series(cells.to_vec()).unwrap()
}

/// Makes a late start, a flat stretch, a long gap and scattered holes.
fn spoil(rng: &mut fastrand::Rng, cells: &mut [f64]) {
    let len = cells.len();
    let flat = rng.usize(..len);
    let level = cells[flat];
    cells[flat..len.min(flat + len / 4)].fill(level);
    cells[..rng.usize(..=len / 8)].fill(f64::NAN);
    let gap = rng.usize(..len);
    cells[gap..len.min(gap + len / 6)].fill(f64::NAN);
    cells.iter_mut().filter(|_| rng.usize(..10) == 0).for_each(|cell| *cell = f64::NAN);
}

#[track_caller]
fn assert_same_bits(actual: &[f64], expected: &[f64], what: std::fmt::Arguments) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (place, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(actual.to_bits() == expected.to_bits(), "{what}: {actual:e} for {expected:e} at {place}");
    }
}
