//! Random numbers, the normal quantile and the Cholesky factor.

use fastrand::Rng;
use mathblocks::Value;
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

fn reals(id: &str, operands: &[Value]) -> Vec<f64> {
    Worker::reference().apply(id, operands).unwrap().as_reals().unwrap().to_vec()
}

fn draw(law: &str, seed: f64, stream: f64, first: f64, n: usize) -> Vec<f64> {
    reals(&format!("random.{law}-vector@1"), &[seed, stream, first, n as f64].map(scalar))
}

#[test]
fn any_sample_of_a_vector_replays_alone() {
    let worker = Worker::reference();
    // The index carries into its high word on the way.
    let first = 2_f64.powi(32) - 100.0;
    for law in ["uniform", "normal"] {
        for (i, sample) in draw(law, 7e15, 3e12, first, 200).into_iter().enumerate() {
            let alone = worker.apply(&format!("random.{law}@1"), &[7e15, 3e12, first + i as f64].map(scalar));
            assert_eq!(alone.unwrap(), scalar(sample));
        }
    }
}

#[test]
fn normal_samples_are_quantiles_of_the_uniform_ones() {
    let uniform = draw("uniform", 5.0, 1.0, 0.0, 100_000);
    let normal = draw("normal", 5.0, 1.0, 0.0, 100_000);
    assert!(normal.iter().any(|x| x.abs() > 3.9), "some must reach the tails");
    assert_eq!(reals("vector.normal-quantile@1", &[vector(uniform)]), normal);
}

#[test]
fn seeds_streams_and_neighbours_fill_the_square_evenly() {
    const N: usize = 1 << 16;
    let base = draw("uniform", 1.0, 0.0, 0.0, N);
    let high = 2_f64.powi(32);
    for [seed, stream, first] in [
        [2.0, 0.0, 0.0],
        [1.0 + high, 0.0, 0.0],
        [1.0, 1.0, 0.0],
        [1.0, high, 0.0],
        [1.0, 0.0, 1.0],
        [1.0, 0.0, high],
    ] {
        let mut counts = [0.0_f64; 256];
        for (u, v) in base.iter().zip(draw("uniform", seed, stream, first, N)) {
            counts[16 * (16.0 * u) as usize + (16.0 * v) as usize] += 1.0;
        }
        // Chi-squared with 255 degrees of freedom has the deviation 22.6.
        let statistic: f64 = counts.iter().map(|count| (count - 256.0).powi(2) / 256.0).sum();
        assert!((statistic - 255.0).abs() < 4.0 * 22.6, "{statistic} for {seed}, {stream}, {first}");
    }
}

/// Each polynomial, and both sides of where the central one ends. The values are mpmath's.
const QUANTILES: [(f64, f64); 23] = [
    (0.4999999999, -2.506628482030354e-10),
    (0.3, -0.5244005127080408),
    (0.75, 0.6744897501960817),
    (0.1, -1.2815515655446004),
    (0.01, -2.326347874040841),
    (0.001, -3.0902323061678136),
    (0.9998, 3.540083799206174),
    (6.1e-05, -3.8420720685620315),
    (6.11e-05, -3.8416701135838434),
    (1e-06, -4.753424308822899),
    (1e-08, -5.612001244174789),
    (1e-13, -7.348796102800677),
    (1e-16, -8.222082216130435),
    (1e-27, -10.849736996817974),
    (1e-30, -11.464024688443615),
    (1e-55, -15.682262951627694),
    (1e-60, -16.39727821271871),
    (1e-110, -22.327454339592123),
    (1e-115, -22.836290755634845),
    (1e-220, -31.69204074177796),
    (1e-225, -32.05290466082274),
    (1e-310, -37.663060331949524),
    (5e-324, -38.467405617144344),
];

#[test]
fn the_normal_quantile_is_within_four_ulps() {
    let actual = reals("vector.normal-quantile@1", &[vector(QUANTILES.map(|(p, _)| p))]);
    for ((p, expected), actual) in QUANTILES.into_iter().zip(actual) {
        assert!(actual.to_bits().abs_diff(expected.to_bits()) <= 4, "{actual} for {p}");
    }
}

#[test]
fn the_normal_quantile_inverts_the_distribution_function() {
    let x: Vec<_> = (0..37_000).map(|k| -f64::from(k) / 1000.0).collect();
    let p = reals("vector.normal-cdf@1", &[vector(x.clone())]);
    for (x, back) in x.into_iter().zip(reals("vector.normal-quantile@1", &[vector(p)])) {
        assert!((x - back).abs() <= 6.0 * f64::EPSILON * x.abs().max(1.0), "{back} for {x}");
    }
}

#[test]
fn the_normal_quantile_is_odd_about_one_half() {
    let mut rng = Rng::with_seed(1);
    let p: Vec<_> = (0..5000).map(|_| 1.0 - 2_f64.powf(-1.0 - 51.0 * rng.f64())).collect();
    let lower = reals("vector.normal-quantile@1", &[vector(p.iter().map(|p| 1.0 - p))]);
    assert_eq!(reals("vector.normal-quantile@1", &[vector(p)]), Vec::from_iter(lower.iter().map(|x| -x)));
}

#[test]
fn cholesky_has_the_bits_of_the_plain_algorithm() {
    let mut rng = Rng::with_seed(2);
    for n in [1, 7, 8, 9, 17, 100, 790] {
        let mut a = vec![0.0; n * n];
        for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            a[i * n + j] = if i == j { (n as f64).sqrt() + rng.f64() } else { rng.f64() - 0.5 } / 1000.0;
            a[j * n + i] = a[i * n + j];
        }
        let mut plain = vec![0.0_f64; n * n];
        for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let rest = (0..j).fold(a[i * n + j], |rest, k| plain[i * n + k].mul_add(-plain[j * n + k], rest));
            plain[i * n + j] = if i == j { rest.sqrt() } else { rest / plain[j * n + j] };
        }
        assert!(reals("matrix.cholesky@1", &[Value::matrix(n, n, a.clone()).unwrap()]) == plain, "n = {n}");

        // Only the last pivot shows this.
        a[n * n - 1] -= 1.01 * plain[n * n - 1].powi(2);
        let indefinite = Value::matrix(n, n, a).unwrap();
        assert!(!Worker::reference().apply("matrix.cholesky@1", &[indefinite]).unwrap().is_valid());
    }
}
