//! What the second versions of the matrix and graph operations correct, and what they keep.

use std::f64::consts::PI;

use fastrand::Rng;
use mathblocks::{Edge, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

const MOST_STEPS: f64 = i32::MAX as f64;

fn square(n: usize, mut element: impl FnMut(usize, usize) -> f64) -> Value {
    Value::matrix(n, n, (0..n * n).map(|k| element(k / n, k % n)).collect()).unwrap()
}

fn random(rng: &mut Rng, n: usize) -> Value {
    square(n, |_, _| rng.f64() - 0.5)
}

fn reals(value: &Value) -> &[f64] {
    value.as_reals().expect("a valid array")
}

fn apply(id: &str, operands: &[&Value]) -> Value {
    Worker::reference().apply(id, &Vec::from_iter(operands.iter().copied().cloned())).unwrap()
}

/// As [`apply`], where the device must agree.
fn on_both(id: &str, operands: &[&Value]) -> Value {
    let result = apply(id, operands);
    let on_device = Worker::device().apply(id, &Vec::from_iter(operands.iter().copied().cloned()));
    assert!(on_device.unwrap() == result, "{id}");
    result
}

#[track_caller]
fn assert_each_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (k, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let bound = tolerance * expected.abs().max(f64::MIN_POSITIVE);
        assert!((actual - expected).abs() <= bound, "element {k}: {actual:e} for {expected:e}");
    }
}

#[test]
fn the_lower_triangle_stands_for_a_matrix_that_is_symmetric_but_for_rounding() {
    let mut rng = Rng::with_seed(1);
    for n in [2, 9, 50] {
        let gram = apply("matrix.gram@1", &[&random(&mut rng, n)]);
        let units: Vec<_> = (0..n).map(|_| 2_f64.powi(rng.i32(-200..200))).collect();
        let exact = square(n, |i, j| (reals(&gram)[i * n + j] + f64::from(i == j)) * units[i] * units[j]);
        let at = |i: usize, j: usize| reals(&exact)[i * n + j];
        let moved = |i, j, fraction: f64| at(i, j) + fraction * at(i, i).sqrt() * at(j, j).sqrt();
        let near = square(n, |i, j| if i < j { moved(i, j, 0.99e-8) } else { at(i, j) });
        let far = square(n, |i, j| if (i, j) == (n - 2, n - 1) { moved(i, j, 1.01e-8) } else { at(i, j) });
        for name in [
            "cholesky",
            "is-positive-definite",
            "symmetric-eigenvalues",
            "smallest-symmetric-eigenvalue",
            "largest-symmetric-eigenvalue",
        ] {
            let old = format!("matrix.{name}@1");
            let new = format!("matrix.{name}@2");
            let is_refused = |result: Value| !result.is_valid() || result == Value::boolean(false);
            let expected = apply(&old, &[&exact]);
            assert!(apply(&new, &[&exact]) == expected && on_both(&new, &[&near]) == expected, "{name}");
            assert!(is_refused(apply(&old, &[&near])) && is_refused(apply(&new, &[&far])), "{name}");
            assert!(!is_refused(expected), "{name}");
        }
    }
}

/// Whole numbers, with one row a combination of the others.
fn singular(rng: &mut Rng, n: usize) -> Vec<f64> {
    let mut a: Vec<f64> = (0..n * n).map(|_| rng.i32(-9..=9).into()).collect();
    let dependent = rng.usize(..n);
    let weights = Vec::from_iter((0..n).map(|_| f64::from(rng.i32(-3..=3))));
    for j in 0..n {
        a[dependent * n + j] = (0..n).filter(|&i| i != dependent).map(|i| weights[i] * a[i * n + j]).sum();
    }
    a
}

#[test]
fn a_singular_system_is_refused_at_any_scale() {
    let mut rng = Rng::with_seed(2);
    for (round, n) in [3; 300].into_iter().chain(4..40).chain([130]).enumerate() {
        let whole = singular(&mut rng, n);
        let spread = [0, 300][round % 2];
        let units: Vec<_> = (0..2 * n).map(|_| 2_f64.powi(rng.i32(-spread..=spread))).collect();
        let a = square(n, |i, j| whole[i * n + j] * units[i] * units[n + j]);
        let bordered = square(n + 1, |i, j| if i * j == 0 { 1.0 } else { reals(&a)[(i - 1) * n + j - 1] });
        let run = if round % 60 < 2 { on_both } else { apply };
        // With zeros on the right, no large solution gives the matrix away.
        assert!(!run("matrix.solve@2", &[&a, &vector(vec![0.0; n])]).is_valid(), "{a:?}");
        assert!(!run("matrix.inverse@2", &[&a]).is_valid(), "{a:?}");
        assert!(!run("matrix.schur-complement@2", &[&bordered, &scalar(1.0)]).is_valid(), "{a:?}");
    }
}

#[test]
fn a_regular_system_keeps_the_bits_of_version_1() {
    let mut rng = Rng::with_seed(3);
    let hilbert = |n| square(n, |i, j| 1.0 / (i + j + 1) as f64);
    for n in (2..30).chain([150]) {
        let a = random(&mut rng, n);
        let b = vector((0..n).map(|_| rng.f64()));
        let r = scalar((n / 2) as f64);
        for (name, operands) in
            [("solve", &[&a, &b][..]), ("inverse", &[&a]), ("schur-complement", &[&a, &r])]
        {
            let result = apply(&format!("matrix.{name}@2"), operands);
            assert!(
                result.is_valid() && result == apply(&format!("matrix.{name}@1"), operands),
                "{name} {n}"
            );
        }
    }
    let operands = [&hilbert(10), &vector([1.0; 10])];
    let solution = on_both("matrix.solve@2", &operands);
    assert!(solution == apply("matrix.solve@1", &operands));
    // The elements of the inverse of Hilbert's matrix add up to n^2.
    assert!((reals(&solution).iter().sum::<f64>() - 100.0).abs() < 0.01);
    assert!(!on_both("matrix.inverse@2", &[&hilbert(13)]).is_valid());
}

#[test]
fn rows_of_unlike_sizes_do_not_mislead_the_pivots() {
    let mut rng = Rng::with_seed(4);
    for n in [3, 10, 70] {
        // The dominant diagonal makes x well determined. The large rows start with their smallest element.
        let whole = square(n, |i, j| match (i == j, j) {
            (true, _) => 20.0 * n as f64,
            (_, 0) => 2_f64.powi(-40),
            _ => rng.i32(-9..=9).into(),
        });
        let x = vector((0..n).map(|_| rng.i32(1..=3).into()));
        let image = apply("matrix.multiply-vector@1", &[&whole, &x]);
        let units: Vec<_> = (0..n).map(|i| 2_f64.powi(if i == 0 { -500 } else { rng.i32(0..500) })).collect();
        let a = square(n, |i, j| reals(&whole)[i * n + j] * units[i]);
        let b = vector((0..n).map(|i| reals(&image)[i] * units[i]));
        assert_each_close(reals(&on_both("matrix.solve@2", &[&a, &b])), reals(&x), 1e-13);
        let inverse = on_both("matrix.inverse@2", &[&a]);
        assert_each_close(reals(&apply("matrix.multiply-vector@1", &[&inverse, &b])), reals(&x), 1e-13);
    }
}

#[test]
fn the_inverse_of_a_symmetric_matrix_is_symmetric() {
    for n in [3, 8, 41] {
        // The inverse of the second differences is Green's function of a string.
        let a = square(n, |i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]);
        let expected = square(n, |i, j| ((i.min(j) + 1) * (n - i.max(j))) as f64 / (n + 1) as f64);
        let inverse = on_both("matrix.inverse@2", &[&a]);
        assert_each_close(reals(&inverse), reals(&expected), 1e-13);
        assert!(inverse == apply("matrix.transpose@1", &[&inverse]));
    }
}

#[test]
fn perrons_value_and_vector_are_found_at_any_scale() {
    let n = 12;
    let angle = PI / (n + 1) as f64;
    let sines: Vec<_> = (1..=n).map(|k| (k as f64 * angle).sin()).collect();
    let expected: Vec<_> = sines.iter().map(|sine| sine / sines.iter().sum::<f64>()).collect();
    let path = |weight: f64| square(n, |i, j| if i.abs_diff(j) == 1 { weight } else { 0.0 });
    let value = |weight, steps| apply("matrix.perron-value@2", &[&path(weight), &scalar(steps)]).as_scalar();
    for weight in [1e-300, 1e-4, 1.0, 1e6, 1e300] {
        let x = apply("matrix.perron-vector@2", &[&path(weight), &scalar(MOST_STEPS)]);
        assert_each_close(reals(&x), &expected, 1e-13);
        assert_each_close(&[value(weight, 1000.0).unwrap()], &[2.0 * angle.cos() * weight], 1e-14);
        assert_eq!(value(weight, 20.0), None);
    }
    for exponent in [-1000, -13, 20, 1000] {
        let factor = 2_f64.powi(exponent);
        assert_eq!(value(0.7 * factor, 300.0).unwrap(), value(0.7, 300.0).unwrap() * factor);
    }
}

#[test]
fn an_iteration_that_repeats_itself_ends_where_every_step_would() {
    let steps = |count: usize| scalar(count as f64);
    assert_eq!(on_both("matrix.perron-value@1", &[&square(1, |_, _| 0.0), &scalar(MOST_STEPS)]), scalar(0.0));

    // Without jumps, the walkers on vertices 0 and 5 move as one around a ring of five.
    let ring = (0..5).map(|v| (v, (v + 1) % 5)).chain([(5, 1)]);
    let ring = Value::graph(6, ring.map(|(from, to)| Edge { from, to, weight: 1.0 }).collect()).unwrap();
    for count in (1..400).chain(9990..=10_000) {
        let expected = (0..6).map(|v| f64::from(u8::from(v < 5) + u8::from(v == count % 5)) / 6.0);
        let run = if count % 1999 == 0 { on_both } else { apply };
        assert!(
            run("graph.page-rank@1", &[&ring, &scalar(1.0), &steps(count)]) == vector(expected),
            "{count}"
        );
    }

    // Sums of two terms are the same in any order, so this loop has the operation's bits.
    let mut rng = Rng::with_seed(5);
    for _ in 0..200 {
        let weights = [rng.f64(), rng.f64()];
        let count = rng.usize(1..400);
        let mut x = [0.5; 2];
        for _ in 0..count {
            let y = [weights[0] * x[1] + x[0], weights[1] * x[0] + x[1]];
            x = y.map(|part| part / (y[0] + y[1]));
        }
        let a = square(2, |i, j| if i == j { 0.0 } else { weights[i] });
        assert!(apply("matrix.perron-vector@1", &[&a, &steps(count)]) == vector(x), "{a:?} {count}");
    }
}

/// A walk on a line in the order of `places`, which rises from place k with probability `up(k)` and
/// falls back with `down(k)`, and the distribution that balances these flows.
fn walk(places: &[usize], up: impl Fn(usize) -> f64, down: impl Fn(usize) -> f64) -> (Value, Vec<f64>) {
    let n = places.len();
    let rise = |k: usize| if k + 1 < n { up(k) } else { 0.0 };
    let fall = |k: usize| if k > 0 { down(k - 1) } else { 0.0 };
    let p = square(n, |i, j| match (places[i], places[j]) {
        (from, to) if to == from => 1.0 - rise(from) - fall(from),
        (from, to) if to == from + 1 => rise(from),
        (from, to) if to + 1 == from => fall(from),
        _ => 0.0,
    });
    // The ratios are powers of two, so the exponents are exact.
    let exponent = |place| (0..place).map(|k| (up(k) / down(k)).log2()).sum::<f64>();
    let weights: Vec<_> = places.iter().map(|&place| exponent(place).exp2()).collect();
    (p, weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect())
}

#[test]
fn an_irreducible_chain_gives_each_probability_to_full_accuracy() {
    let mut rng = Rng::with_seed(6);
    for n in [2, 8, 9, 17, 60, 200] {
        let mut places: Vec<_> = (0..n).collect();
        rng.shuffle(&mut places);
        let tiny = 0.3 * 2_f64.powi(-60);
        let chains = [
            walk(&places, |_| 0.5, |_| 0.5),
            walk(&places, |_| 1e-14, |_| 2e-14),
            // Two wells, between which the probabilities fall out of the range of doubles.
            walk(&places, |k| if k < n / 2 { tiny } else { 0.3 }, |k| if k < n / 2 { 0.3 } else { tiny }),
        ];
        for (p, expected) in chains {
            let run = if n < 100 { on_both } else { apply };
            let found = run("markov.stationary-distribution@2", &[&p, &scalar(1.0)]);
            assert_each_close(reals(&found), &expected, 1e-13);
        }
    }
}

#[test]
fn a_dense_chain_that_is_not_reversible_balances_its_flows() {
    let mut rng = Rng::with_seed(7);
    for n in [7, 16, 45, 140] {
        // Flows around closed tours enter each state as much as they leave it.
        let mut flows = vec![0.0; n * n];
        let mut tour = Vec::from_iter(0..n);
        for round in 0..4 * n {
            rng.shuffle(&mut tour);
            let len = if round == 0 { n } else { rng.usize(2..=n) };
            let amount = f64::from(rng.i32(1..99));
            (0..len).for_each(|k| flows[tour[k] * n + tour[(k + 1) % len]] += amount);
        }
        let through: Vec<f64> = flows.chunks(n).map(|row| row.iter().sum()).collect();
        let p = square(n, |i, j| flows[i * n + j] / through[i]);
        let expected: Vec<_> = through.iter().map(|flow| flow / through.iter().sum::<f64>()).collect();
        let found = on_both("markov.stationary-distribution@2", &[&p, &scalar(1.0)]);
        assert_each_close(reals(&found), &expected, 1e-14);
    }
}

#[test]
fn a_reducible_chain_keeps_the_result_of_version_1() {
    let n = 20;
    let absorbed_last = square(n, |i, j| f64::from(j == (i + 1).min(n - 1)));
    let absorbed_first = square(n, |i, j| f64::from(j == i.saturating_sub(1)));
    let pairs = square(n, |i, j| if i / 2 == j / 2 { [0.25, 0.75][j % 2] } else { 0.0 });
    for p in [absorbed_last, absorbed_first, pairs] {
        let operands = [&p, &scalar(5.0)];
        let result = on_both("markov.stationary-distribution@2", &operands);
        assert!(result.is_valid() && result == apply("markov.stationary-distribution@1", &operands));
    }
}

#[test]
fn algebraic_connectivity_is_zero_for_a_graph_in_parts_and_never_below() {
    let mut rng = Rng::with_seed(8);
    for half in 2..20 {
        let pairs = (0..2 * half).flat_map(|to| (to % 2..to).step_by(2).map(move |from| (from, to)));
        let cliques: Vec<_> = pairs.map(|(from, to)| Edge { from, to, weight: 0.1 + rng.f64() }).collect();
        let bridged = |weight| {
            let edges = [&cliques[..], &[Edge { from: 0, to: 1, weight }]].concat();
            Value::graph(2 * half as usize, edges).unwrap()
        };
        let value = |weight| apply("graph.algebraic-connectivity@2", &[&bridged(weight)]);
        assert_eq!(value(0.0), scalar(0.0));
        assert!((0.0..1e-13).contains(&value(1e-200).as_scalar().unwrap()));
        for weight in [0.5, -0.5] {
            assert_eq!(value(weight), apply("graph.algebraic-connectivity@1", &[&bridged(weight)]));
        }
    }
}
