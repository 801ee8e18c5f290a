//! Each law against its distribution function. At extreme parameters, a limit law stands in for it, whose
//! error is below 10^-6. Set `MATHBLOCKS_ROUNDS` for more draws.

use mathblocks_tests::{TestWorker, Worker, scalar};

use super::{GREATEST_WHOLE, Law, assert_chi_squared};

fn count() -> usize {
    100_000 * std::env::var("MATHBLOCKS_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a whole number"))
}

fn call(id: &str, operands: &[f64]) -> f64 {
    let operands = Vec::from_iter(operands.iter().copied().map(scalar));
    Worker::reference().apply(id, &operands).unwrap().as_scalar().unwrap()
}

/// Pearson's test, over cells that end at `edges`, where `chance` is that of a draw up to an edge.
fn assert_cells(law: &Law, edges: &[f64], chance: impl Fn(f64) -> f64) {
    let mut counts = vec![0.0; edges.len() + 1];
    for x in law.draws([11.0, 0.0, 0.0], count()) {
        counts[edges.partition_point(|&edge| edge < x)] += 1.0;
    }
    let total = count() as f64;
    let mut statistic = 0.0;
    let mut cells = 0;
    let mut observed = 0.0;
    let mut start = 0.0;
    for (count, end) in counts.iter().zip(edges.iter().map(|&edge| total * chance(edge)).chain([total])) {
        observed += count;
        // A cell that expects too few draws joins the next.
        if end - start >= 10.0 && total - end >= 10.0 || end == total && start < total {
            statistic += (observed - (end - start)).powi(2) / (end - start);
            cells += 1;
            observed = 0.0;
            start = end;
        }
    }
    assert!(cells >= 2 && observed == 0.0, "{law:?}");
    assert_chi_squared(statistic, cells - 1, law);
}

/// With edges from another stream's draws, dense in the tails. None lies where rounding shapes the law.
fn assert_follows(law: &Law, chance: impl Fn(f64) -> f64) {
    let mut pilot = law.draws([11.0, 1.0, 0.0], 5000);
    pilot.sort_by(f64::total_cmp);
    let ranks = (0..5).chain((50..5000).step_by(50)).chain(4995..5000);
    let mut edges = Vec::from_iter(ranks.map(|rank| pilot[rank]));
    edges.dedup();
    match law.name {
        "gamma" => edges.retain(|&x| x > 1e-300),
        "beta" => edges.retain(|&x| x > 1e-300 && x < 1.0 - 1e-10),
        _ => {}
    }
    assert_cells(law, &edges, chance);
}

fn assert_always(law: &Law, value: f64) {
    assert!(law.draws([11.0, 0.0, 0.0], 2000).iter().all(|x| x.to_bits() == value.to_bits()), "{law:?}");
}

fn normal(z: f64) -> f64 {
    call("probability.normal-cdf@1", &[z])
}

fn poisson(mean: f64, count: f64) -> f64 {
    call("probability.poisson-cdf@2", &[mean, count])
}

fn beta(x: f64, a: f64, b: f64) -> f64 {
    call("special.regularized-incomplete-beta@1", &[x, a, b])
}

/// The sum of x^(shape + k) e^-x / Gamma(shape + k + 1).
fn gamma(x: f64, shape: f64) -> f64 {
    let mut term = (shape * x.ln() - x - call("special.log-gamma@2", &[shape + 1.0])).exp();
    let mut sum = 0.0;
    for k in 1..2000 {
        sum += term;
        term *= x / (shape + f64::from(k));
    }
    sum
}

#[test]
fn exponential_draws() {
    assert_follows(&Law::new("exponential", &[]), |x| -(-x).exp_m1());
}

#[test]
fn gamma_draws() {
    for shape in [1e-4, 0.02, 0.5, 0.999, 1.0, 1.5, 7.0, 30.0, 400.0] {
        assert_follows(&Law::new("gamma", &[shape]), |x| gamma(x, shape));
    }
    for shape in [1e5, 1e10, 1e15] {
        assert_follows(&Law::new("gamma", &[shape]), |x| 1.0 - poisson(x, shape - 1.0));
    }
    assert_follows(&Law::new("gamma", &[1e20]), |x| normal((x - 1e20) / 1e10));
    assert_always(&Law::new("gamma", &[1e-300]), 0.0);
    assert_always(&Law::new("gamma", &[f64::MAX]), f64::MAX);
}

#[test]
fn beta_draws() {
    for [a, b] in [[1.0, 1.0], [0.5, 0.5], [2.0, 5.0], [0.1, 30.0], [3.0, 0.3], [1e-3, 2e-3], [500.0, 800.0]]
    {
        assert_follows(&Law::new("beta", &[a, b]), |x| beta(x, a, b));
    }
    for [a, b] in [[0.5, 1e15], [4.0, 1e250]] {
        assert_follows(&Law::new("beta", &[a, b]), |x| gamma(x * b, a));
    }
    assert_follows(&Law::new("beta", &[1e15, 3e15]), |x| normal((x - 0.25) / (0.1875_f64 / 4e15).sqrt()));
    // Tiny shapes leave a coin that shows 1 with the chance a / (a + b).
    for a in [1e-20, 1e-300, 5e-324] {
        assert_cells(&Law::new("beta", &[a, 3.0 * a]), &[0.0, 1_f64.next_down()], |_| 0.75);
    }
    assert_always(&Law::new("beta", &[5e-324, f64::MAX]), 0.0);
    assert_always(&Law::new("beta", &[f64::MAX, 5e-324]), 1.0);
    assert_always(&Law::new("beta", &[f64::MAX, f64::MAX]), 0.5);
}

#[test]
fn student_draws() {
    for freedom in [0.06, 0.5, 1.0, 2.0, 2.5, 30.0, 1000.0] {
        assert_follows(&Law::new("student-t", &[freedom]), |t| {
            let tail = beta(freedom / (freedom + t * t), freedom / 2.0, 0.5) / 2.0;
            if t < 0.0 { tail } else { 1.0 - tail }
        });
    }
    for freedom in [1e15, f64::MAX] {
        assert_follows(&Law::new("student-t", &[freedom]), normal);
    }
}

#[test]
fn integer_draws() {
    for choices in [2.0, 3.0, 37.0, 2_f64.powi(32) + 1.0, 0.75 * GREATEST_WHOLE + 1.0, GREATEST_WHOLE] {
        let law = Law::new("integer", &[choices]);
        assert_follows(&law, |k| (k + 1.0) / choices);
        assert!(law.draws([1.0; 3], 2000).iter().all(|k| k.fract() == 0.0 && (0.0..choices).contains(k)));
    }
    assert_always(&Law::new("integer", &[1.0]), 0.0);
}

/// Scaling a double would favour some residues here, or leave the last bits empty.
#[test]
fn huge_counts_have_even_residues() {
    for law in [
        Law::new("integer", &[0.75 * GREATEST_WHOLE]),
        Law::new("poisson", &[8e15]),
        Law::new("binomial", &[GREATEST_WHOLE, 0.5]),
        Law::new("binomial", &[GREATEST_WHOLE - 1.0, 0.9]),
    ] {
        let mut counts = [0.0_f64; 12];
        law.draws([5.0, 0.0, 0.0], 24_000).iter().for_each(|&k| counts[k as usize % 12] += 1.0);
        assert_chi_squared(counts.iter().map(|count| (count - 2000.0).powi(2) / 2000.0).sum(), 11, law);
    }
}

#[test]
fn poisson_draws() {
    for mean in [0.004, 0.7, 1.0, 9.999, 10.0, 14.05, 30.86, 1000.5, 1e9 + 0.25, 1e15] {
        assert_follows(&Law::new("poisson", &[mean]), |k| poisson(mean, k));
    }
    assert_follows(&Law::new("poisson", &[1e20]), |k| normal((k - 1e20) / 1e10));
    for mean in [0.0, -0.0, 1e-300] {
        assert_always(&Law::new("poisson", &[mean]), 0.0);
    }
    assert_always(&Law::new("poisson", &[f64::MAX]), f64::MAX);
}

#[test]
fn binomial_draws() {
    let ordinary =
        [[1.0, 0.3], [7.0, 0.9], [19.0, 0.5], [20.0, 0.5], [23.0, 0.46], [1000.0, 0.0099], [1000.0, 0.98]];
    for [trials, p] in ordinary.into_iter().chain([[1e5, 0.37]]) {
        let chance = |k| if k < trials { beta(1.0 - p, trials - k, k + 1.0) } else { 1.0 };
        assert_follows(&Law::new("binomial", &[trials, p]), chance);
    }
    for trials in [GREATEST_WHOLE - 1.0, GREATEST_WHOLE] {
        for p in [0.5, 0.1, 0.999] {
            let deviation = (trials * p * (1.0 - p)).sqrt();
            assert_follows(&Law::new("binomial", &[trials, p]), |k| {
                normal((p.mul_add(-trials, k) + 0.5) / deviation)
            });
        }
        for p in [3e-16, 2e-15, 1e-12] {
            assert_follows(&Law::new("binomial", &[trials, p]), |k| poisson(trials * p, k));
        }
        let failures = |k| if k < trials { 1.0 - poisson(16.0, trials - k - 1.0) } else { 1.0 };
        assert_follows(&Law::new("binomial", &[trials, 1.0 - 16.0 / GREATEST_WHOLE]), failures);
        assert_always(&Law::new("binomial", &[trials, 1e-300]), 0.0);
        assert_always(&Law::new("binomial", &[trials, 1.0]), trials);
    }
    assert_always(&Law::new("binomial", &[-0.0, 1.0]), 0.0);
}

#[test]
fn categorical_draws() {
    let many = Vec::from_iter((0..3000).map(|k| f64::from(k % 7)));
    for weights in [
        &[1.0, 2.0][..],
        &[0.0, 0.1, 0.0, 0.7, 0.002, 0.0],
        &[5e-324, 1e-323, 5e-324],
        &[1e308, 5e307],
        &many,
    ] {
        let law = Law::categorical(weights);
        let total: f64 = weights.iter().sum();
        assert_follows(&law, |k| weights[..=k as usize].iter().sum::<f64>() / total);
        assert!(law.draws([1.0; 3], 20_000).iter().all(|&k| weights[k as usize] > 0.0));
    }
}
