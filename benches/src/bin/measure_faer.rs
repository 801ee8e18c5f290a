//! Times faer for `scoreboard.py`. Its one argument is the number of threads.

use std::convert::Infallible;

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Par, Side};
use mathblocks_benches::{Failure, Measurement, Operand, Sample, median, peak_heap, serve};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Routine {
    Multiply,
    Solve,
    Inverse,
    Eigenvalues,
}

#[derive(Deserialize)]
struct Request {
    routine: Routine,
    operands: Vec<Operand>,
    seconds: f64,
}

/// A vector becomes one column.
fn matrix(operand: &Operand) -> Result<Mat<f64>, Failure> {
    let numbers = operand.numbers()?;
    let columns = operand.sizes.get(1).copied().unwrap_or(1);
    Ok(Mat::from_fn(numbers.len() / columns, columns, |i, j| numbers[i * columns + j]))
}

fn compute(routine: &Routine, operands: &[Mat<f64>]) -> Mat<f64> {
    let a = &operands[0];
    match routine {
        Routine::Multiply => a * &operands[1],
        Routine::Solve => a.partial_piv_lu().solve(&operands[1]),
        Routine::Inverse => a.partial_piv_lu().inverse(),
        Routine::Eigenvalues => {
            let values = a.self_adjoint_eigenvalues(Side::Lower).unwrap_or_default();
            Mat::from_fn(values.len(), 1, |i, _| values[i])
        }
    }
}

fn main() -> Result<(), Failure> {
    let threads = std::env::args().nth(1).ok_or("usage: measure-faer THREADS")?.parse()?;
    faer::set_global_parallelism(if threads == 1 { Par::Seq } else { Par::rayon(threads) });
    serve(|Request { routine, operands, seconds }| {
        let operands = operands.iter().map(matrix).collect::<Result<Vec<_>, _>>()?;
        let (result, heap) = peak_heap(|| compute(&routine, &operands));
        let by_rows: Vec<f64> = result.row_iter().flat_map(|row| row.iter().copied()).collect();
        Ok(serde_json::to_value(Measurement {
            time: Some(median(seconds, || Ok::<_, Infallible>(compute(&routine, &operands)))?),
            memory: Some(heap + operands.iter().map(|a| 8 * a.nrows() * a.ncols()).sum::<usize>()),
            sample: Sample::of(&by_rows, 1),
            ..Measurement::default()
        })?)
    })
}
