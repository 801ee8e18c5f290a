//! What the statistics operations promise beyond their regression cases.

use fastrand::Rng;
use mathblocks::Value;
use mathblocks_tests::operands::Data;
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

/// Data on which plain formulas neither overflow nor cancel.
const TAME: [Data; 3] = [Data::Random, Data::Ties, Data::Sorted];

fn apply(name: &str, operands: &[Value]) -> Value {
    thread_local!(static WORKER: Worker = Worker::reference());
    WORKER.with(|worker| worker.apply(&format!("{name}@1"), operands)).expect(name)
}

/// For shapes that the parity tests do not draw.
fn apply_on_both(name: &str, operands: &[Value]) -> Value {
    let result = apply(name, operands);
    assert_eq!(Worker::device().apply(&format!("{name}@1"), operands).expect(name), result);
    result
}

fn on_series(name: &str, series: &[&[f64]]) -> Value {
    apply(name, &Vec::from_iter(series.iter().map(|x| vector(x.iter().copied()))))
}

fn number(name: &str, series: &[&[f64]]) -> f64 {
    on_series(name, series).as_scalar().expect(name)
}

fn curve(name: &str, series: &[&[f64]]) -> Vec<f64> {
    on_series(name, series).as_reals().expect(name).to_vec()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, bound: f64) {
    assert!((actual - expected).abs() <= bound, "{actual:e} is not within {bound:e} of {expected:e}");
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn pairs(n: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n).flat_map(|j| (0..j).map(move |i| (i, j)))
}

/// Two series of each pair of kinds, at lengths that leave ragged runs in a merge.
fn paired_series(kinds: &[Data], seed: u64) -> Vec<(Vec<f64>, Vec<f64>)> {
    let mut rng = Rng::with_seed(seed);
    let mut draw = |x: Data, y: Data| {
        let n = rng.usize(130..330);
        (x.numbers(&mut rng, n), y.numbers(&mut rng, n))
    };
    kinds.iter().flat_map(|&x| kinds.iter().map(move |&y| (x, y))).map(|(x, y)| draw(x, y)).collect()
}

#[test]
fn kendall_counts_every_pair() {
    for (x, y) in paired_series(&[Data::Random, Data::Ties, Data::Wide], 1) {
        let sign =
            |v: &[f64], (i, j): (usize, usize)| f64::from(i8::from(v[i] > v[j]) - i8::from(v[i] < v[j]));
        let inner = |a, b| pairs(x.len()).map(|pair| sign(a, pair) * sign(b, pair)).sum::<f64>();
        let expected = inner(&x, &y) / (inner(&x, &x) * inner(&y, &y)).sqrt();
        assert_eq!(number("statistics.kendall-tau-b", &[&x, &y]), expected);
    }
}

#[test]
fn theil_sen_finds_the_median_slope() {
    let mut series = paired_series(&[Data::Random, Data::Ties, Data::Offset, Data::Sorted], 2);
    // Points that rounding alone keeps off one line, and points on a line whose slope is no double.
    series.push((0..200).map(|k| (0.1 * f64::from(k), 0.3 * f64::from(k))).unzip());
    series.push((0..200).map(|k| (3.0 * f64::from(k), f64::from(k))).unzip());
    for (x, y) in series {
        let slopes =
            pairs(x.len()).filter(|&(i, j)| x[i] != x[j]).map(|(i, j)| (y[j] - y[i]) / (x[j] - x[i]));
        let expected = median(slopes.collect());
        assert_near(number("statistics.theil-sen-slope", &[&x, &y]), expected, 1e-15 * expected.abs());
    }
}

#[test]
fn the_pseudomedian_is_the_median_of_the_rounded_means() {
    let mut rng = Rng::with_seed(3);
    for (data, n) in Data::ALL.into_iter().flat_map(|data| [(data, 201), (data, 256)]) {
        let x = data.numbers(&mut rng, n);
        let means = pairs(n).map(|(i, j)| x[i].midpoint(x[j])).chain(x.iter().copied());
        assert_eq!(number("statistics.pseudomedian", &[&x]), median(means.collect()), "{data:?}");
    }
}

#[test]
fn distance_correlation_matches_the_centred_matrices() {
    let centred = |x: &[f64]| {
        let mean = |values: &mut dyn Iterator<Item = f64>| values.sum::<f64>() / x.len() as f64;
        let rows = Vec::from_iter(x.iter().map(|a| mean(&mut x.iter().map(|b| (a - b).abs()))));
        let all = mean(&mut rows.iter().copied());
        let entry = |k: usize| {
            let i = k / x.len();
            let j = k % x.len();
            (x[i] - x[j]).abs() - rows[i] - rows[j] + all
        };
        Vec::from_iter((0..x.len() * x.len()).map(entry))
    };
    let inner = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for (x, y) in paired_series(&[Data::Random, Data::Ties, Data::Offset], 4) {
        let a = centred(&x);
        let b = centred(&y);
        let expected = inner(&a, &b) / (inner(&a, &a) * inner(&b, &b)).sqrt();
        assert_near(number("statistics.distance-correlation", &[&x, &y]).powi(2), expected, 1e-13);
    }
}

/// Pools adjacent violators. For whole numbers, every comparison is exact and each mean is rounded once.
fn pooled(steps: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
    let mut blocks = Vec::new();
    for step in steps {
        let mut sum = step;
        let mut len = 1.0;
        while let Some((more, longer)) = blocks.pop_if(|&mut (other, count)| other * len > sum * count) {
            (sum, len) = (sum + more, len + longer);
        }
        blocks.push((sum, len));
    }
    blocks
}

/// Whole numbers with few, many and lopsided blocks.
fn shaped_series() -> Vec<Vec<f64>> {
    let mut rng = Rng::with_seed(5);
    let mut series = Vec::new();
    for n in [1023, 1024, 1025, 5000] {
        let shapes: [fn(f64) -> f64; 5] = [
            |_| 0.0,
            |k| k,
            |k| -k,
            |k| (k - 700.0).powi(2),
            |k| if k == 1000.0 { -3e5 } else { k * (k % 700.0) },
        ];
        for (shape, noise) in shapes.into_iter().flat_map(|shape| [(shape, 0), (shape, 1), (shape, 300)]) {
            series.push((0..n).map(|k| shape(k.into()) + f64::from(rng.i32(-noise..=noise))).collect());
        }
    }
    series
}

#[test]
fn isotonic_regression_gives_the_rounded_means_of_the_pooled_blocks() {
    for y in shaped_series() {
        let means =
            pooled(y.iter().copied()).into_iter().flat_map(|(sum, len)| vec![sum / len; len as usize]);
        assert_eq!(curve("order.isotonic-regression", &[&y]), Vec::from_iter(means));
    }
}

#[test]
fn hulls_follow_the_pooled_steps() {
    for y in shaped_series() {
        let mut expected = vec![y[0]];
        for (rise, run) in pooled(y.windows(2).map(|pair| pair[1] - pair[0])) {
            let start = expected[expected.len() - 1];
            expected.extend((1..=run as u32).map(|k| (start * run + rise * f64::from(k)) / run));
        }
        let lower = curve("shape.greatest-convex-minorant", &[&y]);
        let upper = curve("shape.least-concave-majorant", &[&Vec::from_iter(y.iter().map(|y| -y))]);
        for ((lower, upper), expected) in lower.into_iter().zip(upper).zip(expected) {
            assert_near(lower, expected, 1e-20);
            assert_eq!(upper, -lower);
        }
    }
}

#[test]
fn monotone_curves_are_monotone_in_their_bits() {
    let mut rng = Rng::with_seed(6);
    for data in Data::ALL {
        let x = data.numbers(&mut rng, 20_000);
        assert!(curve("order.isotonic-regression", &[&x]).is_sorted(), "{data:?}");
        let sizes = Vec::from_iter(x.iter().map(|x| x.abs()));
        let lorenz = curve("inequality.lorenz-curve", &[&sizes]);
        assert!(lorenz.is_sorted() && lorenz[0] == 0.0 && lorenz[x.len()] == 1.0, "{data:?}");
        let at_risk = vec![1e4 * sizes.iter().fold(1e-300_f64, |a, &b| a.max(b)).min(1e304); x.len()];
        let survivors = curve("survival.product-limit", &[&sizes, &at_risk]);
        assert!(survivors.iter().rev().is_sorted() && survivors[0] <= 1.0, "{data:?}");
    }
}

#[test]
fn majorization_sees_one_unit_among_huge_terms() {
    let mut rng = Rng::with_seed(7);
    let mut x = Vec::from_iter((0..400).map(|_| rng.f64() * 2_f64.powi(rng.i32(-900..1023))));
    x.extend(x.clone().iter().map(|x| -x));
    let majorizes = |x: &[f64], y: &[f64]| on_series("order.majorizes", &[x, y]).as_boolean();
    let mut y = vec![0.0; x.len()];
    assert_eq!((majorizes(&x, &y), majorizes(&y, &x)), (Some(true), Some(false)));
    y[17] = 5e-324;
    assert_eq!(majorizes(&x, &y), Some(false));
    x.push(5e-324);
    y.push(0.0);
    assert_eq!(majorizes(&x, &y), Some(true));
}

#[test]
fn extensions_find_the_best_cone() {
    for (x, y) in paired_series(&TAME, 8) {
        let queries = Vec::from_iter((-60..60).map(|k| f64::from(k) / 4.0));
        for (name, sign, bound) in [("extension.mcshane", 1.0, 0.3), ("extension.whitney", -1.0, 40.0)] {
            let operands = [vector(x.clone()), vector(y.clone()), vector(queries.clone()), scalar(bound)];
            for (&actual, query) in apply(name, &operands).as_reals().expect(name).iter().zip(&queries) {
                let cones = x.iter().zip(&y).map(|(x, y)| sign * y + bound * (query - x).abs());
                assert_near(actual, sign * cones.fold(f64::INFINITY, f64::min), 1e-12);
            }
        }
    }
}

#[test]
fn histograms_count_with_few_bins_and_with_many() {
    let x = Data::Random.numbers(&mut Rng::with_seed(9), 30_000);
    for (count, power) in [(1, 1), (20, 1), (20, 3), (1023, 1), (1024, 1), (1024, 3)] {
        let edge = |k| 8.0 * (f64::from(2 * k) / f64::from(count) - 1.0).powi(power);
        let edges = Vec::from_iter((0..count).map(edge));
        let mut expected = vec![0.0; edges.len() + 1];
        x.iter().for_each(|x| expected[edges.partition_point(|edge| edge < x)] += 1.0);
        assert_eq!(curve("statistics.histogram", &[&x, &edges]), expected);
    }
}

#[test]
fn a_covariance_matrix_of_many_slabs_holds_the_covariances_of_its_columns() {
    for (n, m) in [(5000, 3), (700, 17), (600, 65)] {
        let x = Data::Offset.numbers(&mut Rng::with_seed(10), n * m);
        let operands = [Value::matrix(n, m, x.clone()).expect("a matrix")];
        let result = apply_on_both("statistics.covariance-matrix", &operands);
        let matrix = result.as_reals().expect("a valid result");
        let column = |j: usize| Vec::from_iter(x[j..].iter().step_by(m).copied());
        for (i, j) in [(0, 0), (1, 2), (m - 1, 0), (m - 1, m - 1)] {
            let expected = number("statistics.population-covariance", &[&column(i), &column(j)]);
            assert_near(matrix[i * m + j], expected, 1e-13);
        }
        assert!(pairs(m).all(|(i, j)| matrix[i * m + j] == matrix[j * m + i]));
    }
}

#[test]
fn conditional_information_is_the_mean_over_the_conditions() {
    let mut rng = Rng::with_seed(11);
    for (a, b, c) in [(300, 2, 3), (2, 300, 5), (19, 17, 18)] {
        let weights = Vec::from_iter((0..a * b * c).map(|_| rng.f64().powi(4)));
        let p = curve("probability.normalize", &[&weights]);
        let given = |k: usize| {
            let slice = Vec::from_iter(p[k..].iter().step_by(c).copied());
            let joint = curve("probability.normalize", &[&slice]);
            let rows = Vec::from_iter(joint.chunks(b).map(|row| row.iter().sum::<f64>()));
            let columns = Vec::from_iter((0..b).map(|j| joint[j..].iter().step_by(b).sum::<f64>()));
            let entropy = |p: &[f64]| -p.iter().map(|p| p * p.ln()).sum::<f64>();
            slice.iter().sum::<f64>() * (entropy(&rows) + entropy(&columns) - entropy(&joint))
        };
        let operands = [vector(p.clone()), scalar(a as f64), scalar(b as f64), scalar(c as f64)];
        let result = apply_on_both("information.conditional-mutual-information", &operands);
        assert_near(result.as_scalar().expect("a valid result"), (0..c).map(given).sum(), 1e-13);
    }
}

#[test]
fn shapley_values_share_out_the_mobius_dividends() {
    const PLAYERS: usize = 13;
    let mut rng = Rng::with_seed(12);
    let dividends = Vec::from_iter((0..1 << PLAYERS).map(|_| f64::from(rng.i32(-9..10))));
    let mut f = dividends.clone();
    for member in (0..PLAYERS).map(|player| 1 << player) {
        (0..f.len()).filter(|set| set & member != 0).for_each(|set| f[set] += f[set ^ member]);
    }
    assert_eq!(curve("capacity.mobius-transform", &[&f]), dividends);
    for (player, value) in curve("cooperative.shapley-values", &[&f]).into_iter().enumerate() {
        let sets = (0..f.len()).filter(|set| set >> player & 1 == 1);
        assert_near(value, sets.map(|set| dividends[set] / f64::from(set.count_ones())).sum(), 1e-11);
    }
}

#[test]
fn poisson_totals_grow_by_the_masses_across_both_methods() {
    let law = |name, rate, k| apply(name, &[scalar(rate), scalar(k)]).as_scalar().expect("a valid result");
    for (rate, first, count) in [(0.5, 1, 30), (99.5, 1, 200), (700.0, 1, 1300), (2e9, 1_999_000_000, 20)] {
        let mut before = law("probability.poisson-cdf", rate, f64::from(first - 1));
        for k in (first..first + count).map(f64::from) {
            let total = law("probability.poisson-cdf", rate, k);
            assert_near(total, before + law("probability.poisson-pmf", rate, k), 2e-15 * total);
            assert!(total <= 1.0);
            before = total;
        }
    }
}

#[test]
fn the_normal_tail_follows_its_continued_fraction() {
    // Sixteenths have exact squares.
    for t in (32..592).map(|k| f64::from(k) / 16.0) {
        let fraction = (1..400).rev().fold(t, |rest, k| t + f64::from(k) / rest);
        let expected = (-0.5 * t * t).exp() / (fraction * std::f64::consts::TAU.sqrt());
        let actual = apply("probability.normal-cdf", &[scalar(-t)]).as_scalar().expect("a valid result");
        assert_near(actual, expected, 1.5e-15 * expected);
    }
}
