//! Least squares and interpolation, on problems whose answers are known exactly.

use mathblocks::{Program, Value};
use mathblocks_tests::{TestWorker, Worker, vector};

fn workers() -> [Worker; 2] {
    [Worker::reference(), Worker::device()]
}

#[track_caller]
fn assert_solves(rows: &[Vec<f64>], b: &[f64], expected: &[f64], tolerance: f64) {
    let operands = [Value::matrix(rows.len(), expected.len(), rows.concat()).unwrap(), vector(b.to_vec())];
    let largest = expected.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    for worker in workers() {
        let found = worker.apply("matrix.least-squares@1", &operands).unwrap();
        let is_near = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * largest;
        assert!(found.as_reals().unwrap().iter().zip(expected).all(is_near), "{found:?} is not {expected:?}");
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// The numbers are small integers, so the problem is exact. The rows mix `rank` others, and x is a sum of rows, so no
/// shorter x has its image. Where each row stands twice, errors of opposite signs are at right angles to all columns.
#[test]
fn least_squares_gives_the_shortest_solution_at_any_shape_and_rank() {
    let mut rng = fastrand::Rng::with_seed(3);
    for (m, n, rank) in
        [(1, 1, 1), (9, 4, 4), (9, 4, 2), (3, 8, 3), (6, 11, 1), (12, 12, 7), (150, 20, 20), (70, 90, 33)]
    {
        let mut integers =
            |count| Vec::from_iter((0..count).map(|_| f64::from(rng.i32(1..9) * [-1, 1][rng.usize(..2)])));
        let columns = Vec::from_iter((0..n).map(|_| integers(rank)));
        let mixes = Vec::from_iter((0..m).map(|_| integers(rank)));
        let rows = Vec::from_iter(
            mixes.iter().map(|mix| Vec::from_iter(columns.iter().map(|column| dot(mix, column)))),
        );
        let weights = integers(m);
        let x = Vec::from_iter(
            (0..n).map(|j| rows.iter().zip(&weights).map(|(row, weight)| row[j] * weight).sum::<f64>()),
        );
        let image = Vec::from_iter(rows.iter().map(|row| dot(row, &x)));
        assert_solves(&rows, &image, &x, 1e-13);

        let errors = integers(m);
        let with_errors =
            |sign: f64| image.iter().zip(&errors).map(move |(b, error)| b + sign * 1000.0 * error);
        let b = Vec::from_iter(with_errors(1.0).chain(with_errors(-1.0)));
        assert_solves(&[&rows[..], &rows].concat(), &b, &x, 1e-13);
    }
}

/// The normal equations of the first are singular in doubles, and those of the second lose twice the digits.
#[test]
fn least_squares_does_not_square_the_condition() {
    let tiny = 2_f64.powi(-30);
    assert_solves(
        &[vec![1.0, 1.0], vec![tiny, 0.0], vec![0.0, tiny]],
        &[3.0, tiny, 2.0 * tiny],
        &[1.0, 2.0],
        1e-14,
    );
    let powers = Vec::from_iter((0..21).map(|x| Vec::from_iter((0..6).map(|k| f64::from(x).powi(k)))));
    let sums = Vec::from_iter(powers.iter().map(|row| row.iter().sum()));
    assert_solves(&powers, &sums, &[1.0; 6], 1e-8);
}

/// The knots lie powers of two apart, so the weights of the two neighbours, and the result, are exact.
#[test]
fn interpolation_weighs_the_two_neighbours() {
    let mut rng = fastrand::Rng::with_seed(4);
    let knots = Vec::from_iter((0..300).scan(0.0, |knot, _| {
        *knot += [0.0, 0.5, 1.0, 4.0][rng.usize(..4)];
        Some(*knot)
    }));
    let values = Vec::from_iter((0..300).map(|_| f64::from(rng.i32(-99..99))));
    let x = Vec::from_iter((0..5000).map(|_| f64::from(rng.i32(-80..4000)) / 8.0));
    let at = |&x: &f64| match knots.iter().rposition(|&knot| knot <= x) {
        None => values[0],
        Some(299) => values[299],
        Some(j) => {
            (values[j] * (knots[j + 1] - x) + values[j + 1] * (x - knots[j])) / (knots[j + 1] - knots[j])
        }
    };
    let expected = Vec::from_iter(x.iter().map(at));
    for worker in workers() {
        let found =
            worker.apply("vector.interpolate@1", &[&x, &knots, &values].map(|all| vector(all.clone())));
        assert_eq!(found.unwrap().as_reals().unwrap(), expected);
    }
}

#[test]
fn both_have_short_names() {
    let text = "output x = lstsq([[2], [0]], [6, 1]), y = interp([1], [0, 4], [0, 8])";
    let outputs = Worker::reference().run(&Program::from_text(text).unwrap(), &[]).unwrap();
    assert_eq!([&outputs["x"], &outputs["y"]], [&vector([3.0]), &vector([2.0])]);
}
