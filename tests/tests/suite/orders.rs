//! The orders of arithmetic that only long operands reach, against exact sums of whole numbers.

use fastrand::Rng;
use mathblocks::{Edge, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

fn integers(rng: &mut Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| rng.i32(-99..=99).into()).collect()
}

/// The result on the CPU, with which the device must agree.
fn apply(name: &str, operands: &[Value]) -> Value {
    let id = format!("{name}@1");
    let result = Worker::reference().apply(&id, operands).unwrap();
    assert!(Worker::device().apply(&id, operands).unwrap() == result, "{name}");
    result
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, bound: f64) {
    assert!((actual - expected).abs() <= bound, "{actual:e} is not within {bound:e} of {expected:e}");
}

#[test]
fn slabs_take_every_term_of_a_product_once() {
    let mut rng = Rng::with_seed(1);
    for (m, n, p) in [(1, 4400, 1), (5, 1025, 7), (131, 1030, 2), (2, 1100, 130), (24, 1200, 25)] {
        let a = integers(&mut rng, m * n);
        let b = integers(&mut rng, n * p);
        let exact = (0..m * p).map(|cell| (0..n).map(|k| a[cell / p * n + k] * b[k * p + cell % p]).sum());
        let exact: Vec<f64> = exact.collect();
        let operands = [Value::matrix(m, n, a).unwrap(), Value::matrix(n, p, b).unwrap()];
        assert!(apply("matrix.multiply", &operands).as_reals().unwrap() == exact, "{m} by {n} by {p}");
    }
}

#[test]
fn long_moments_are_accurate_whatever_their_sample_shows() {
    let mut rng = Rng::with_seed(2);
    let n = 17_000;
    let noise = integers(&mut rng, n);
    let spike =
        |at, height, floor| Vec::from_iter((0..n).map(|i| if i == at { height } else { floor * noise[i] }));
    let squares = noise.iter().map(|x| x * x).collect();
    // The sample holds the first element and not the second.
    for x in [squares, spike(0, 1e6, 1.0), spike(1, 1e6, 1.0), spike(1, 5.0, 0.0)] {
        // n times each deviation is a whole number.
        let deviations = |x: &[f64]| {
            let total: f64 = x.iter().sum();
            Vec::from_iter(x.iter().map(|x| x * n as f64 - total))
        };
        let dx = deviations(&x);
        let dy = deviations(&noise);
        let mean = |terms: &dyn Fn(usize) -> f64| {
            Worker::reference()
                .apply("vector.mean@1", &[vector((0..n).map(terms))])
                .unwrap()
                .as_scalar()
                .unwrap()
        };
        let [second, third, fourth] = [2, 3, 4].map(|order| mean(&|i| dx[i].powi(order)));
        let operands = [vector(x.iter().map(|x| x + 1e15)), vector(noise.iter().copied())];
        for (name, arity, expected) in [
            ("population-variance", 1, second / (n * n) as f64),
            ("population-skewness", 1, third / second.powf(1.5)),
            ("population-excess-kurtosis", 1, fourth / (second * second) - 3.0),
            ("pearson-correlation", 2, mean(&|i| dx[i] * dy[i]) / (second * mean(&|i| dy[i] * dy[i])).sqrt()),
        ] {
            let actual = apply(&format!("statistics.{name}"), &operands[..arity]).as_scalar().unwrap();
            assert_near(actual, expected, 4e-15 * expected.abs().max(1.0));
        }
    }
}

#[test]
fn blocks_of_a_convolution_meet_without_a_seam() {
    let mut rng = Rng::with_seed(3);
    for (n, m) in [(3968, 129), (256, 5000)] {
        let x = integers(&mut rng, n);
        let y = integers(&mut rng, m);
        let mut exact = vec![0.0; n + m - 1];
        (0..n * m).for_each(|pair| exact[pair / m + pair % m] += x[pair / m] * y[pair % m]);
        let actual = apply("sequence.convolution", &[vector(x), vector(y)]);
        for (&actual, exact) in actual.as_reals().unwrap().iter().zip(exact) {
            assert_near(actual, exact, 1e-9);
        }
    }
}

#[test]
fn the_spectrum_of_an_even_number_of_reals_mirrors_exactly() {
    let mut rng = Rng::with_seed(4);
    for n in [12, 44, 250, 1024] {
        let spectrum = apply("transform.discrete-fourier", &[vector(integers(&mut rng, n))]);
        let z = spectrum.as_complexes().unwrap();
        assert!((0..n).all(|k| (z[k].re, z[k].im) == (z[(n - k) % n].re, -z[(n - k) % n].im)), "{n}");
    }
}

/// All vertices lead to the last, and the first few to the first too, so the hub's row starts within a stretch.
#[test]
fn a_hub_gathers_from_every_vertex_once() {
    let n = 1 << 13;
    let few = 70;
    let arcs = (0..n).map(|from| (from, n - 1)).chain((0..few).map(|from| (from, 0)));
    let edges = arcs.map(|(from, to)| Edge { from, to, weight: 1.0 }).collect();
    let ranks =
        apply("graph.page-rank", &[Value::graph(n as usize, edges).unwrap(), scalar(1.0), scalar(1.0)]);
    let ranks = ranks.as_reals().unwrap();
    let share = 0.5 * f64::from(few) / f64::from(n);
    assert_eq!((ranks[0], ranks[n as usize - 1]), (share, 1.0 - share));
}
