//! What the second versions of scalar, vector and statistical operations put right, and what they keep.

use std::f64::consts::{LN_2, PI, TAU};

use fastrand::Rng;
use mathblocks::{Complex, Reason, Value};
use mathblocks_ops::math;
use mathblocks_ops::runtime::{Sample, declarations};
use mathblocks_tests::operands::{Data, operands};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

fn on_cpu(id: &str, operands: &[Value]) -> Value {
    Worker::reference().apply(id, operands).unwrap()
}

/// The result on the CPU, with which the device must agree.
fn on_both(id: &str, operands: &[Value]) -> Value {
    let result = on_cpu(id, operands);
    assert!(Worker::device().apply(id, operands).unwrap() == result, "{id}");
    result
}

fn reals(value: Value) -> Vec<f64> {
    value.as_reals().unwrap().to_vec()
}

fn of_scalars(id: &str, operands: &[f64]) -> f64 {
    let result = on_cpu(id, &Vec::from_iter(operands.iter().copied().map(scalar)));
    result.as_scalar().unwrap_or_else(|| panic!("{id} is invalid at {operands:?}"))
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, bound: f64) {
    let holds = (actual - expected).abs() <= bound * expected.abs();
    assert!(holds, "{actual:e} is not within a relative {bound:e} of {expected:e}");
}

#[test]
fn second_versions_keep_the_bits_that_were_right() {
    let names = [
        "combinatorics.ballot-count",
        "combinatorics.binomial-coefficient",
        "complex.power",
        "geometry.fisher-rao-distance",
        "information.bhattacharyya-coefficient",
        "information.binary-shannon-entropy",
        "information.conditional-mutual-information",
        "information.cross-entropy",
        "information.gini-impurity",
        "information.hellinger-distance",
        "information.jensen-shannon",
        "information.kullback-leibler",
        "information.mutual-information",
        "information.renyi-entropy",
        "information.shannon-entropy",
        "information.total-variation-distance",
        "information.tsallis-entropy",
        "path.maximum-relative-decline",
        "probability.poisson-cdf",
        "probability.poisson-pmf",
        "sequence.convolution",
        "sequence.exponential-moving-average",
        "sequence.rolling-mean",
        "special.beta",
        "special.log-gamma",
        "statistics.histogram",
        "transform.discrete-fourier",
        "transform.inverse-discrete-fourier",
        "vector.geometric-mean",
    ];
    for name in names {
        let second = declarations().find(|operation| operation.id == format!("{name}@2")).unwrap();
        let mut compared = 0;
        for seed in 0..30 {
            let operands = operands(second, 120, true, Data::Random, seed);
            let first = on_cpu(&format!("{name}@1"), &operands);
            if first.is_valid() {
                assert!(on_cpu(second.id, &operands) == first, "{name} with the seed {seed}");
                compared += 1;
            }
        }
        assert!(compared >= 5, "{name}");
    }
}

/// Row n of Pascal's triangle over 2^n. Only positive terms are added, so each is within n 2^-53.
fn fair_binomial(n: usize) -> Vec<f64> {
    (0..n).fold(vec![1.0], |row, _| {
        let mass = |k: usize| row.get(k).copied().unwrap_or(0.0);
        (0..=row.len()).map(|k| 0.5 * (mass(k) + mass(k.wrapping_sub(1)))).collect()
    })
}

#[test]
fn a_convolution_of_distributions_keeps_its_tails() {
    for (n, m) in [(128, 128), (131, 700), (500, 400)] {
        let sum = on_both("sequence.convolution@2", &[vector(fair_binomial(n)), vector(fair_binomial(m))]);
        for (actual, expected) in reals(sum).into_iter().zip(fair_binomial(n + m)) {
            assert_close(actual, expected, 1e-14);
        }
    }
}

#[test]
fn direct_sums_take_every_term_once() {
    let mut rng = Rng::with_seed(1);
    for (n, m) in [(129, 129), (3001, 130), (1025, 1031), (2500, 2049)] {
        let [x, y] = [n, m].map(|len| Vec::from_iter((0..len).map(|_| f64::from(rng.i32(-99..=99)))));
        let mut exact = vec![0.0; n + m - 1];
        (0..n * m).for_each(|pair| exact[pair / m + pair % m] += x[pair / m] * y[pair % m]);
        assert!(reals(on_both("sequence.convolution@2", &[vector(x), vector(y)])) == exact, "{n} by {m}");
    }
}

#[test]
fn a_convolution_spans_the_whole_range() {
    for len in [3, 200] {
        let padded = |head: &[f64]| vector(head.iter().copied().chain(std::iter::repeat_n(0.0, len)));
        // The third sum passes through 2 * MAX in either order.
        let x = padded(&[0.5 * f64::MAX, -f64::MAX, f64::MAX, -0.5 * f64::MAX, 0.0, 0.0, 1e-300]);
        let sums = reals(on_both("sequence.convolution@2", &[x, padded(&[2.0, 2.0])]));
        assert_eq!(sums[..8], [f64::MAX, -f64::MAX, 0.0, f64::MAX, -f64::MAX, 0.0, 2e-300, 2e-300]);
        assert!(!on_both("sequence.convolution@2", &[padded(&[1e200]), padded(&[1e200])]).is_valid());
    }
}

#[test]
fn a_convolution_beyond_direct_sums_keeps_its_bound() {
    let n = (1 << 16) + 1;
    let ones = vector(std::iter::repeat_n(1.0, n));
    for (k, actual) in reals(on_cpu("sequence.convolution@2", &[ones.clone(), ones])).into_iter().enumerate()
    {
        assert!((actual - (k + 1).min(2 * n - 1 - k) as f64).abs() <= 8.0 * f64::EPSILON * n as f64, "{k}");
    }
}

fn moving_average(x: &[f64], alpha: f64) -> Vec<f64> {
    reals(on_both("sequence.exponential-moving-average@2", &[vector(x.to_vec()), scalar(alpha)]))
}

#[test]
fn a_flat_series_stays_flat() {
    for level in [102.49, -0.1, f64::MAX, 3e-308, 7e-315] {
        let flat = vec![level; 5000];
        for alpha in [2.0 / 13.0, 2.0 / 27.0, 0.999, 1e-4, 1e-300] {
            assert!(moving_average(&flat, alpha) == flat, "{level:e} with {alpha:e}");
        }
        for w in [3, 26, 1001] {
            let means = on_both("sequence.rolling-mean@2", &[vector(flat.clone()), scalar(w as f64)]);
            assert!(reals(means) == flat[w - 1..], "{level:e} over {w}");
        }
    }
}

#[test]
fn a_moving_average_settles_where_a_series_turns_flat() {
    let x = Vec::from_iter((0..3000).map(|i| if i < 10 { 110.0 } else { 102.49 }));
    for alpha in [2.0 / 13.0, 2.0 / 27.0, 0.02] {
        let y = moving_average(&x, alpha);
        for (steps, &y) in (1..).zip(&y[10..]) {
            assert_close(y, 102.49 + (110.0 - 102.49) * (f64::from(steps) * (-alpha).ln_1p()).exp(), 2e-15);
        }
        assert!(y.iter().all(|&y| y >= 102.49) && y[2500..] == x[2500..], "{alpha}");
    }
}

/// Prices that often rest for a while.
fn resting_prices(rng: &mut Rng, n: usize) -> Vec<f64> {
    let rests = std::iter::repeat_with(|| vec![f64::from(rng.i32(9000..11000)) / 100.0; 1 << rng.u32(0..8)]);
    rests.flatten().take(n).collect()
}

#[test]
fn appending_data_changes_no_earlier_average() {
    let mut rng = Rng::with_seed(2);
    let mut x = Vec::from_iter((0..100).map(|_| 90.0 + 20.0 * rng.f64()));
    x.extend(resting_prices(&mut rng, 4900));
    for (id, parameter) in [("sequence.exponential-moving-average@2", 0.4), ("sequence.rolling-mean@2", 41.0)]
    {
        let whole = reals(on_both(id, &[vector(x.clone()), scalar(parameter)]));
        for n in [64, 100, 513, 777, 4097] {
            let part = reals(on_cpu(id, &[vector(x[..n].to_vec()), scalar(parameter)]));
            assert!(part == whole[..part.len()], "{id} of {n}");
        }
    }
}

#[test]
fn a_lone_flat_window_is_found_at_every_place() {
    let mut rng = Rng::with_seed(3);
    for w in (3..=20).chain([33, 50]) {
        for start in 0..=60 - w {
            let mut x = Vec::from_iter((0..60).map(|_| rng.f64()));
            x[start..start + w].fill(rng.f64());
            let operands = [vector(x.clone()), scalar(w as f64)];
            let mut expected = reals(on_cpu("sequence.rolling-mean@1", &operands));
            expected[start] = x[start];
            assert_eq!(reals(on_cpu("sequence.rolling-mean@2", &operands)), expected, "{w} from {start}");
        }
    }
}

#[test]
fn poisson_chances_hold_for_every_count() {
    let mass = |rate, k| of_scalars("probability.poisson-pmf@2", &[rate, k]);
    let total = |rate, k| of_scalars("probability.poisson-cdf@2", &[rate, k]);
    for k in [3e9, 1e12, 7e15, 2.0_f64.powi(53)] {
        // Stirling's series, and Ramanujan's for the sum up to the mean.
        let at_mean = (1.0 - 1.0 / (12.0 * k)) / (TAU * k).sqrt();
        assert_close(mass(k, k), at_mean, 1e-15);
        assert_close(total(k, k), 0.5 + 2.0 / 3.0 * at_mean, 1e-15);
        for deviations in [-3.0, 0.5, 8.0, 30.0] {
            let rate = k + deviations * k.sqrt();
            assert_close(mass(rate, k), mass(rate, k - 1.0) * rate / k, 2e-15);
            assert_close(total(rate, k), total(rate, k - 1.0) + mass(rate, k), 2e-15);
        }
        assert_eq!(
            [total(0.5 * k, k), total(2.0 * k, k), mass(1e300, k), mass(1e-300, k)],
            [1.0, 0.0, 0.0, 0.0]
        );
    }
}

#[test]
fn counts_of_long_integers_are_the_nearest_doubles() {
    for n in [1_u128 << 31, 8_000_000_001, 1_234_567_890_123, (1 << 53) - 1, 1 << 53] {
        let pairs = (n * (n - 1) / 2) as f64;
        for k in [2, n - 2] {
            assert_eq!(of_scalars("combinatorics.binomial-coefficient@2", &[n as f64, k as f64]), pairs);
        }
        assert_eq!(
            of_scalars("combinatorics.ballot-count@2", &[n as f64, 2.0]),
            ((n + 1) * (n - 2) / 2) as f64
        );
    }
}

#[test]
fn log_gamma_keeps_its_recurrence_across_every_pole() {
    let log_gamma = |x| of_scalars("special.log-gamma@2", &[x]);
    for x in (-400..8).map(|k| f64::from(k) / 8.0 + 0.0625).chain([-1e-300, -5e-324]) {
        let here = log_gamma(x);
        let next = log_gamma(x + 1.0);
        assert!((next - here - x.abs().ln()).abs() < 4e-15 * (1.0 + here.abs()), "x = {x}");
    }
}

#[test]
fn beta_has_its_sign() {
    let beta = |a, b| of_scalars("special.beta@2", &[a, b]);
    let points = || (-60..20).map(|k| f64::from(k) * 0.375 + 0.0625);
    for a in points().chain([-1e-20, -1e-40, -1e-300]) {
        assert_close(beta(a, 2.0), 1.0 / (a * (a + 1.0)), 1e-13);
    }
    for (a, b) in points().flat_map(|a| points().map(move |b| (a, b))).filter(|(a, b)| a + b != 0.0) {
        assert_close(beta(a + 1.0, b), beta(a, b) * a / (a + b), 2e-13);
    }
    assert_close(beta(-1e-200, -1e-200), -2e200, 1e-15);
    assert_close(beta(-2.5, -1e-200), -1e200, 1e-15);
}

/// Weights over their sum, as a user makes a distribution.
fn normalized(weights: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let weights = Vec::from_iter(weights);
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// Each of these sets of operands has its exact result at an end of the range, and version 1 passes that
/// end with some of them.
fn check_range(name: &str, sets: &[Vec<Value>], greatest: impl Fn(&[Value]) -> f64) {
    let strays = |version| {
        let results = Worker::reference().apply_to_each(&format!("{name}@{version}"), sets);
        let is_stray = |(result, set): &(&Value, &Vec<Value>)| {
            !(0.0..=greatest(set)).contains(&result.as_scalar().unwrap())
        };
        results.iter().zip(sets).filter(is_stray).count()
    };
    assert!(strays(1) > 0, "{name}@1");
    assert_eq!(strays(2), 0, "{name}@2");
}

#[test]
fn divergences_stay_in_their_ranges() {
    let mut rng = Rng::with_seed(4);
    let mut disjoint = vec![];
    let mut alike = vec![];
    let mut independent = vec![];
    let mut conditioned = vec![];
    for n in (2..40).cycle().take(400) {
        let [p, q] = [(); 2].map(|()| normalized((0..n).map(|_| rng.f64())));
        let [left, right] = [(); 2].map(|()| normalized((0..10 * n).map(|_| rng.f64())));
        let zeros = vec![0.0; 10 * n];
        disjoint.push(vec![vector([&left[..], &zeros].concat()), vector([&zeros, &right[..]].concat())]);
        alike.push(vec![vector(p.clone()), vector(normalized(p.iter().map(|p| 3.0 * p)))]);
        let joint = Vec::from_iter(p.iter().flat_map(|p| q.iter().map(move |q| p * q)));
        conditioned.push(vec![vector(joint.clone()), scalar(n as f64), scalar(n as f64), scalar(1.0)]);
        independent.push(vec![Value::matrix(n, n, joint).unwrap()]);
    }
    check_range("information.total-variation-distance", &disjoint, |_| 1.0);
    check_range("information.hellinger-distance", &disjoint, |_| 1.0);
    check_range("information.jensen-shannon", &disjoint, |_| LN_2);
    check_range("geometry.fisher-rao-distance", &disjoint, |_| PI);
    check_range("information.kullback-leibler", &alike, |_| f64::INFINITY);
    check_range("information.bhattacharyya-coefficient", &alike, |_| 1.0);
    check_range("information.mutual-information", &independent, |_| f64::INFINITY);
    check_range("information.conditional-mutual-information", &conditioned, |_| f64::INFINITY);
}

#[test]
fn entropies_stay_in_their_ranges() {
    let uniform = (1..200).map(|n| vec![1.0 / f64::from(n); n as usize]);
    let certain = (1..50).map(|n| vec![(0..n).map(|_| 1.0 / f64::from(n)).sum(), 0.0]);
    let all = Vec::from_iter(uniform.chain(certain).map(vector));
    let with = |other: &dyn Fn(&Value) -> Option<Value>| {
        Vec::from_iter(all.iter().map(|p| Vec::from_iter([p.clone()].into_iter().chain(other(p)))))
    };
    let alone = with(&|_| None);
    let with_order = with(&|_| Some(scalar(2.5)));
    let n = |set: &[Value]| set[0].as_reals().unwrap().len() as f64;
    check_range("information.shannon-entropy", &alone, |set| math::log(n(set)));
    check_range("information.binary-shannon-entropy", &alone, |set| math::log2(n(set)));
    check_range("information.gini-impurity", &alone, |set| (n(set) - 1.0) / n(set));
    check_range("information.renyi-entropy", &with_order, |set| math::log(n(set)));
    check_range("information.tsallis-entropy", &with_order, |_| f64::INFINITY);
    check_range("information.cross-entropy", &with(&|p| Some(p.clone())), |_| f64::INFINITY);
}

#[test]
fn every_point_of_a_grid_is_accurate_and_zero_is_exact() {
    for unit in [0.1, -1.7, 3e300, 1e-290] {
        for (below, above) in [(1.0, 1.0), (1.0, 2.0), (4.0, 1.0), (1.0, 0.0), (0.0, 1.0)] {
            for steps in (1..60).chain([20_000]).map(f64::from) {
                let operands = [-below * unit, above * unit, (below + above) * steps + 1.0].map(scalar);
                let apply = if steps == 20_000.0 && unit == 0.1 { on_both } else { on_cpu };
                let grid = reals(apply("vector.linspace@2", &operands));
                assert_eq!([grid[0], grid[grid.len() - 1]], [-below * unit, above * unit]);
                for (i, &point) in grid.iter().enumerate() {
                    assert_close(point, (i as f64 - below * steps) / steps * unit, 2e-14);
                }
            }
        }
    }
}

#[test]
fn tied_edges_make_empty_bins() {
    let mut rng = Rng::with_seed(5);
    for (n, m) in [(50, 4), (9000, 30), (3000, 1500)] {
        let [x, mut edges] = [n, m].map(|len| Vec::from_iter((0..len).map(|_| f64::from(rng.i32(-1..=1)))));
        edges.sort_by(f64::total_cmp);
        let mut expected = vec![0.0; m + 1];
        x.iter().for_each(|x| expected[edges.partition_point(|edge| edge < x)] += 1.0);
        assert!(reals(on_both("statistics.histogram@2", &[vector(x), vector(edges)])) == expected, "{n}");
    }
}

#[test]
fn whole_powers_of_gaussian_integers_are_exact_at_every_scale() {
    let power = |re: f64, im: f64, n: i32| {
        on_cpu("complex.power@2", &[Value::complex(re, im).unwrap(), Value::complex(n.into(), 0.0).unwrap()])
    };
    for (a, b) in (-4..=4_i128).flat_map(|a| (-4..=4).map(move |b| (a, b))).filter(|&z| z != (0, 0)) {
        let mut re = 1;
        let mut im = 0;
        for n in 1..=20 {
            (re, im) = (re * a - im * b, re * b + im * a);
            for exponent in [0, 950 / n, -1000 / n] {
                let scale = 2.0_f64.powi(exponent);
                let scale_of_power = 2.0_f64.powi(exponent * n);
                let expected = Value::complex(re as f64 * scale_of_power, im as f64 * scale_of_power);
                assert_eq!(power(a as f64 * scale, b as f64 * scale, n), expected.unwrap(), "{a} {b} {n}");
            }
            // The square of the modulus is a double, so these quotients are rounded once.
            let square = (re * re + im * im) as f64;
            if square < 2.0_f64.powi(53) {
                let expected = Value::complex(re as f64 / square, -im as f64 / square).unwrap();
                assert_eq!(power(a as f64, b as f64, -n), expected, "{a} {b} -{n}");
            }
        }
    }
}

#[test]
fn transforms_keep_their_symmetries() {
    let mut rng = Rng::with_seed(6);
    let is_mirrored = |z: &[Complex]| {
        (0..z.len())
            .all(|k| (z[k].re, -z[k].im) == (z[(z.len() - k) % z.len()].re, z[(z.len() - k) % z.len()].im))
    };
    for n in (1..24).chain([31, 62, 365, 1024, 2187, 2503]) {
        let x = Vec::from_iter((0..n).map(|_| rng.f64() - 0.5));
        let spectrum = on_both("transform.discrete-fourier@2", &[vector(x.clone())]);
        let forward = spectrum.as_complexes().unwrap();
        assert!(is_mirrored(forward), "{n}");
        let back = on_both("transform.inverse-discrete-fourier@2", std::slice::from_ref(&spectrum));
        assert!(
            back.as_complexes().unwrap().iter().zip(&x).all(|(z, x)| z.im == 0.0 && (z.re - x).abs() < 2e-15)
        );
        // The inverse transform of real data is the conjugate of the forward one, over n.
        let real = Value::complex_vector(x.iter().map(|&re| Complex { re, im: 0.0 }).collect()).unwrap();
        let inverse = on_both("transform.inverse-discrete-fourier@2", &[real]);
        let inverse = inverse.as_complexes().unwrap();
        let agree =
            |(z, w): (&Complex, &Complex)| (z.re - w.re / n as f64).hypot(z.im + w.im / n as f64) < 1e-15;
        assert!(is_mirrored(inverse) && inverse.iter().zip(forward).all(agree), "{n}");
    }
}

#[test]
fn probabilities_in_single_precision_are_refused_with_the_rule_and_the_cure() {
    let mut checked = 0;
    for operation in declarations() {
        for (name, sample) in operation.samples {
            if !matches!(sample, Sample::Distribution | Sample::Stochastic) {
                continue;
            }
            let mut operands = operands(operation, 12, true, Data::Random, 1);
            let place = operation.operands.iter().position(|operand| operand.name == *name).unwrap();
            let rounded = Vec::from_iter(reals(operands[place].clone()).iter().map(|&p| f64::from(p as f32)));
            operands[place] =
                if rounded.len() == 12 { vector(rounded) } else { Value::matrix(12, 12, rounded).unwrap() };
            let result = on_both(operation.id, &operands);
            assert_eq!(result.invalid_reason(), Some(Reason::NotDistribution), "{}: {name}", operation.id);
            let stored = serde_json::to_string(&result).unwrap();
            assert!(["1e-10", "float32", "probability.normalize"].iter().all(|fact| stored.contains(fact)));
            let read: Value = serde_json::from_str(&stored).unwrap();
            assert_eq!(read.invalid_reason(), Some(Reason::NotDistribution));
            checked += 1;
        }
    }
    assert!(checked >= 50, "{checked}");
    let cured = on_cpu("probability.normalize@1", &[vector([0.1_f32, 0.2, 0.7].map(f64::from))]);
    assert!(on_cpu("information.shannon-entropy@2", &[cured]).is_valid());
}
