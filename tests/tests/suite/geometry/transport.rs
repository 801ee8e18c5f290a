//! Transport, against searches over subsets and the defining formulas.

use fastrand::Rng;
use mathblocks::Value;
use mathblocks_tests::{scalar, vector};

use super::{assert_close, number, reals};

/// Masses with some zeros.
fn distribution(rng: &mut Rng, n: usize) -> Vec<f64> {
    let weights = Vec::from_iter((0..n).map(|k| f64::from(rng.u8(u8::from(k == 0)..5))));
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

#[test]
fn assignments_are_cheapest_and_break_ties_from_the_last_row() {
    let mut rng = Rng::with_seed(1);
    for round in 0..400 {
        let n = rng.usize(1..=11);
        let spread = [1, 2, 3, 1000][round % 4];
        let costs = Vec::from_iter((0..n * n).map(|_| f64::from(rng.i32(-1..spread))));
        // The least cost of giving a set of columns to as many of the first rows, and the last row's column.
        let mut best = vec![(0.0, 0); 1 << n];
        for set in 1..1_usize << n {
            let row = set.count_ones() as usize - 1;
            let choices = (0..n).rev().filter(|j| set >> j & 1 == 1);
            let totals = choices.map(|j| (best[set ^ 1 << j].0 + costs[row * n + j], j));
            best[set] = totals.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        }
        let mut expected = vec![0.0; n];
        let mut set = (1 << n) - 1;
        for column in expected.iter_mut().rev() {
            *column = best[set].1 as f64;
            set ^= 1 << best[set].1;
        }
        assert_eq!(reals("transport.minimum-assignment", &[Value::matrix(n, n, costs).unwrap()]), expected);
    }
}

#[test]
fn sinkhorn_matches_the_iteration_in_logarithms() {
    let log_sum = |terms: Vec<f64>| {
        let peak = terms.iter().copied().fold(f64::MIN, f64::max);
        peak + terms.iter().map(|term| (term - peak).exp()).sum::<f64>().ln()
    };
    let mut rng = Rng::with_seed(2);
    for (n, m, spread, steps) in
        [(70, 130, 3.0, 5), (130, 3, 5000.0, 40), (6, 7, 3000.0, 2000), (9, 80, 1e5, 1)]
    {
        let costs = Vec::from_iter((0..n * m).map(|_| spread * (rng.f64() - 0.5)));
        let p = distribution(&mut rng, n);
        let q = distribution(&mut rng, m);
        let mut f = vec![0.0; n];
        let mut g = vec![0.0; m];
        for _ in 0..steps {
            f = (0..n)
                .map(|i| p[i].ln() - log_sum((0..m).map(|j| g[j] - costs[i * m + j]).collect()))
                .collect();
            g = (0..m)
                .map(|j| q[j].ln() - log_sum((0..n).map(|i| f[i] - costs[i * m + j]).collect()))
                .collect();
        }
        let expected = Vec::from_iter((0..n * m).map(|k| (f[k / m] + g[k % m] - costs[k]).exp()));
        let operands =
            [Value::matrix(n, m, costs).unwrap(), vector(p), vector(q), scalar(1.0), scalar(steps.into())];
        assert_close(&reals("transport.sinkhorn-coupling", &operands), &expected, 1e-14 * spread);
    }
}

#[test]
fn distances_on_a_line_are_integrals_of_the_distribution_functions() {
    let mut rng = Rng::with_seed(3);
    for n in [1, 9, 300, 2000] {
        let mut locations = || Vec::from_iter((0..n).map(|_| f64::from(rng.u8(..200))));
        let x = locations();
        let y = locations();
        let p = distribution(&mut rng, n);
        let q = distribution(&mut rng, n);
        let even = vec![1.0; n];
        let below = |at: &[f64], masses: &[f64], t: u8| -> f64 {
            at.iter().zip(masses).filter(|(x, _)| **x <= t.into()).map(|(_, mass)| mass).sum()
        };
        let moved: f64 = (0..200).map(|t| (below(&x, &p, t) - below(&y, &q, t)).abs()).sum();
        let squares: f64 = (0..200).map(|t| (below(&x, &even, t) - below(&y, &even, t)).powi(2)).sum();
        let x = vector(x);
        let y = vector(y);
        let energy = number("transport.energy-distance", &[x.clone(), y.clone()]);
        assert_close(&[energy], &[(2.0 * squares).sqrt() / n as f64], 1e-15);
        assert_close(
            &[number("transport.weighted-wasserstein-1", &[x, vector(p), y, vector(q)])],
            &[moved],
            1e-11,
        );
    }
}
