//! Prints faer's median time for a square matrix product on all cores, in microseconds.

use std::time::Instant;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

fn main() {
    let n: usize =
        std::env::args().nth(1).and_then(|size| size.parse().ok()).expect("usage: faer_product SIZE");
    let filled = |seed: usize| Mat::from_fn(n, n, |i, j| ((i * n + j + seed) as f64).sin());
    let (a, b, mut product) = (filled(1), filled(2), Mat::<f64>::zeros(n, n));
    let mut time = |_| {
        let start = Instant::now();
        matmul(&mut product, Accum::Replace, &a, &b, 1.0, Par::rayon(0));
        start.elapsed().as_secs_f64() * 1e6
    };
    let mut times: Vec<f64> = (0..15).map(&mut time).collect();
    times.sort_by(f64::total_cmp);
    println!("{:.2}", times[times.len() / 2]);
}
