//! What the matrix and path operations promise beyond their regression cases.

use std::f64::consts::PI;

use fastrand::Rng;
use mathblocks::{DeviceWorker, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

fn matrix(rows: usize, columns: usize, mut element: impl FnMut(usize, usize) -> f64) -> Value {
    Value::matrix(rows, columns, (0..rows * columns).map(|k| element(k / columns, k % columns)).collect())
        .unwrap()
}

/// Small whole numbers, whose sums of products are exact in any order.
fn integers(rng: &mut Rng, rows: usize, columns: usize) -> Value {
    matrix(rows, columns, |_, _| rng.i32(-9..=9).into())
}

fn reals(value: &Value) -> &[f64] {
    value.as_reals().expect("a valid array")
}

fn apply(name: &str, operands: &[&Value]) -> Value {
    let operands: Vec<Value> = operands.iter().map(|&value| value.clone()).collect();
    Worker::reference().apply(&format!("{name}@1"), &operands).unwrap()
}

fn number(name: &str, operands: &[&Value]) -> f64 {
    apply(name, operands).as_scalar().expect("a valid scalar")
}

/// As [`apply`], where the simulated device must agree.
fn on_both(name: &str, operands: &[&Value]) -> Value {
    let owned: Vec<Value> = operands.iter().map(|&value| value.clone()).collect();
    let result = apply(name, operands);
    assert!(Worker::device().apply(&format!("{name}@1"), &owned).unwrap() == result, "{name}");
    result
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let bound = tolerance * expected.iter().fold(0.0_f64, |largest, x| largest.max(x.abs()));
    assert_eq!(actual.len(), expected.len());
    for (k, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= bound, "element {k}: {actual:e} for {expected:e}");
    }
}

#[test]
fn a_product_is_one_chain_across_all_blocks_and_edges() {
    let mut rng = Rng::with_seed(1);
    for (m, n, p) in [(103, 530, 141), (7, 257, 3), (1, 300, 33), (200, 1, 260)] {
        let a = matrix(m, n, |_, _| rng.f64() - 0.5);
        let b = matrix(n, p, |_, _| rng.f64() - 0.5);
        let left = reals(&a);
        let right = reals(&b);
        let expected =
            matrix(m, p, |i, j| (0..n).fold(0.0, |sum, k| left[i * n + k].mul_add(right[k * p + j], sum)));
        for worker in Worker::cpus() {
            assert!(worker.apply("matrix.multiply@1", &[a.clone(), b.clone()]).unwrap() == expected);
        }
    }
}

#[test]
fn long_sums_take_every_term_once() {
    let mut rng = Rng::with_seed(2);
    let m = 4200;
    let n = 3;
    let tall = integers(&mut rng, m, n);
    let weights = vector((0..m).map(|_| rng.i32(-9..=9).into()));
    let a = reals(&tall);
    let wide = on_both("matrix.transpose", &[&tall]);
    let down = |term: &dyn Fn(usize) -> f64| (0..m).map(term).sum::<f64>();
    let sums = vector((0..n).map(|j| down(&|i| a[i * n + j])));
    assert_eq!(on_both("matrix.column-sums", &[&tall]), sums);
    assert_eq!(on_both("matrix.row-sums", &[&wide]), sums);
    let weighted = vector((0..n).map(|j| down(&|i| a[i * n + j] * reals(&weights)[i])));
    assert_eq!(on_both("matrix.multiply-vector", &[&wide, &weights]), weighted);
    let gram = matrix(n, n, |j, k| down(&|i| a[i * n + j] * a[i * n + k]));
    assert_eq!(on_both("matrix.gram", &[&tall]), gram);
    assert_eq!(
        on_both("matrix.spectral-norm", &[&wide, &scalar(1.0)]),
        apply("matrix.spectral-norm", &[&tall, &scalar(1.0)])
    );
}

#[test]
fn solves_are_backward_stable_at_any_scale() {
    let n = 301;
    let mut rng = Rng::with_seed(3);
    let a = integers(&mut rng, n, n);
    let x = vector((0..n).map(|_| rng.i32(-9..=9).into()));
    let b = apply("matrix.multiply-vector", &[&a, &x]);
    let solution = apply("matrix.solve", &[&a, &b]);
    assert_close(reals(&apply("matrix.multiply-vector", &[&a, &solution])), reals(&b), 1e-13);
    for factor in [2_f64.powi(-1000), 2_f64.powi(1011)] {
        let scaled =
            (apply("matrix.scale", &[&a, &scalar(factor)]), vector(reals(&b).iter().map(|b| b * factor)));
        assert!(apply("matrix.solve", &[&scaled.0, &scaled.1]) == solution);
    }
    let product = apply("matrix.multiply", &[&a, &apply("matrix.inverse", &[&a])]);
    assert_close(reals(&product), reals(&matrix(n, n, |i, j| f64::from(i == j))), 1e-11);

    let repeated = matrix(n, n, |i, j| reals(&a)[if i == 290 { 17 } else { i } * n + j]);
    assert!(!apply("matrix.solve", &[&repeated, &b]).is_valid());
    assert_eq!(number("matrix.determinant", &[&repeated]), 0.0);
    assert_eq!(number("matrix.rank", &[&repeated]), 300.0);
}

/// Compares the factorisations of one order with the CPU's.
fn compare_factorisations(device: &Worker, n: usize, ids: &[&str]) {
    let mut rng = Rng::with_seed(n as u64);
    let cpu = Worker::open("cpu").unwrap();
    // Few distinct numbers make ties among the first pivots.
    let a = integers(&mut rng, n, n);
    let at = |i: usize, j: usize| reals(&a)[i * n + j];
    let definite = matrix(n, n, |i, j| at(i, j) + at(j, i) + if i == j { 20.0 * n as f64 } else { 0.0 });
    let singular = matrix(n, n, |i, j| at(if i == n - 2 { 0 } else { i }, j));
    let b = vector((0..n).map(|_| rng.f64()));
    for &id in ids {
        let cases = match id {
            "matrix.solve@1" => vec![(vec![&a, &b], true), (vec![&singular, &b], false)],
            "matrix.inverse@2" => vec![(vec![&a], true)],
            _ => vec![(vec![&definite], true)],
        };
        for (operands, is_valid) in cases {
            let operands = Vec::from_iter(operands.into_iter().cloned());
            let expected = cpu.apply(id, &operands).unwrap();
            assert_eq!(expected.is_valid(), is_valid, "{id} of order {n}");
            assert!(device.apply(id, &operands).unwrap() == expected, "{id} of order {n}");
        }
    }
}

const FACTORISATIONS: [&str; 4] =
    ["matrix.solve@1", "matrix.cholesky@1", "matrix.inverse@2", "matrix.symmetric-eigenvalues@1"];

/// A grid eliminates with a block for each 128 rows, if it has as many more.
#[test]
fn factorisations_have_the_same_bits_on_grids_of_any_size() {
    for (blocks, n) in [(1, 133), (2, 65), (3, 130), (6, 259)] {
        let device = Worker::Device(DeviceWorker::simulated_with_blocks(blocks));
        compare_factorisations(&device, n, &FACTORISATIONS[..if n < 100 { 4 } else { 2 }]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn large_factorisations_have_the_same_bits_on_a_gpu() {
    for n in [45, 64, 129, 300, 1031, 2179] {
        compare_factorisations(&Worker::gpu(), n, &FACTORISATIONS);
    }
    compare_factorisations(&Worker::gpu(), 4301, &FACTORISATIONS[..2]);
}

#[test]
fn sums_along_rows_and_down_columns_keep_their_order() {
    let mut rng = Rng::with_seed(4);
    for (m, n) in [(257, 21), (700, 9), (4096, 3), (5, 513), (3, 2048), (2, 4219)] {
        let a = matrix(m, n, |_, _| rng.f64() - 0.5);
        on_both("matrix.column-sums", &[&a]);
        on_both("matrix.row-sums", &[&a]);
        on_both("matrix.multiply-vector", &[&a, &vector((0..n).map(|_| rng.f64()))]);
    }
}

/// The matrix of min(i, j) + 1 is dense, has the determinant 1, and its eigenvalues are known.
#[test]
fn a_dense_matrix_has_its_known_spectrum() {
    let n = 203;
    let a = matrix(n, n, |i, j| (i.min(j) + 1) as f64);
    let angle = |k: usize| (2 * k + 1) as f64 * PI / (4 * n + 2) as f64;
    let expected: Vec<f64> = (0..n).rev().map(|k| 0.25 / angle(k).sin().powi(2)).collect();
    let spectrum = apply("matrix.symmetric-eigenvalues", &[&a]);
    assert_close(reals(&spectrum), &expected, 1e-14);
    assert_eq!(number("matrix.smallest-symmetric-eigenvalue", &[&a]), reals(&spectrum)[0]);
    assert_eq!(number("matrix.largest-symmetric-eigenvalue", &[&a]), reals(&spectrum)[n - 1]);
    assert_close(&[number("matrix.spectral-norm", &[&a, &scalar(1.0)])], &expected[n - 1..], 1e-14);
    assert_close(&[number("matrix.determinant", &[&a])], &[1.0], 1e-13);
    assert_eq!(apply("matrix.is-totally-nonnegative", &[&a]).as_boolean(), Some(true));
    for (shift, definite) in [(expected[0] - 1e-7, true), (expected[0] + 1e-7, false)] {
        let shifted = matrix(n, n, |i, j| reals(&a)[i * n + j] - shift * f64::from(i == j));
        assert_eq!(apply("matrix.is-positive-definite", &[&shifted]).as_boolean(), Some(definite));
    }
}

/// Each order leaves another share of its planned scratch unused.
#[test]
fn small_matrices_of_every_order_have_their_known_spectrum() {
    for n in 1..=50 {
        let a = matrix(n, n, |i, j| (i.min(j) + 1) as f64);
        let angle = |k: usize| (2 * k + 1) as f64 * PI / (4 * n + 2) as f64;
        let expected = Vec::from_iter((0..n).rev().map(|k| 0.25 / angle(k).sin().powi(2)));
        assert_close(reals(&apply("matrix.symmetric-eigenvalues", &[&a])), &expected, 1e-14);
    }
}

#[test]
fn the_exponential_of_a_jordan_block_holds_the_terms_of_the_series() {
    let n = 30;
    for (diagonal, above) in [(0.0, 0.99), (-0.5, 0.49), (-30.0, 7.0), (3.0, -100.0)] {
        let block = matrix(n, n, |i, j| [diagonal, above, 0.0][j.wrapping_sub(i).min(2)]);
        let term = |k: usize| (1..=k).fold(f64::exp(diagonal), |term, k| term * above / k as f64);
        let expected = matrix(n, n, |i, j| j.checked_sub(i).map_or(0.0, term));
        assert_close(reals(&on_both("matrix.exponential", &[&block])), reals(&expected), 3e-14);
    }
}

#[test]
fn no_singular_gram_matrix_is_positive_definite() {
    let mut rng = Rng::with_seed(4);
    for n in (2..45).step_by(3) {
        let gram = apply("matrix.gram", &[&integers(&mut rng, n - 1, n)]);
        assert_eq!(on_both("matrix.is-positive-definite", &[&gram]).as_boolean(), Some(false));
    }
}

/// Laplace's expansion, for the rows and columns whose bits are set.
fn exact_minor(a: &[f64], n: usize, rows: u32, columns: u32) -> f64 {
    if rows == 0 {
        return 1.0;
    }
    let members = (0..n).filter(|j| columns >> j & 1 == 1).zip([1.0, -1.0].into_iter().cycle());
    let row = &a[rows.trailing_zeros() as usize * n..];
    members.map(|(j, sign)| sign * row[j] * exact_minor(a, n, rows & (rows - 1), columns ^ 1 << j)).sum()
}

#[test]
fn total_nonnegativity_agrees_with_all_minors() {
    let mut rng = Rng::with_seed(5);
    let mut verdicts = [0, 0];
    for _ in 0..400 {
        let m = rng.usize(2..=4);
        let n = rng.usize(2..=4);
        let a = matrix(m, n, |i, j| {
            rng.usize(..=2_usize.saturating_sub(i.abs_diff(j)) + usize::from(i >= j)) as f64
        });
        let pairs = (1_u32..1 << m).flat_map(|rows| (1_u32..1 << n).map(move |columns| (rows, columns)));
        let expected = pairs
            .filter(|(rows, columns)| rows.count_ones() == columns.count_ones())
            .all(|(rows, columns)| exact_minor(reals(&a), n, rows, columns) >= 0.0);
        assert_eq!(apply("matrix.is-totally-nonnegative", &[&a]).as_boolean(), Some(expected), "{a:?}");
        verdicts[usize::from(expected)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 40), "{verdicts:?}");
}

/// With more minors than threads: those of I + 1 1' are 1 plus their order, and a Vandermonde matrix's are products.
#[test]
fn many_minors_come_in_order() {
    let minors = apply("matrix.principal-minors", &[&matrix(15, 15, |i, j| 1.0 + f64::from(i == j))]);
    let expected: Vec<f64> = (1_u32..1 << 15).map(|set| f64::from(set.count_ones() + 1)).collect();
    assert_close(reals(&minors), &expected, 1e-14);

    let minors = apply("matrix.maximal-minors", &[&matrix(3, 20, |i, j| (j as f64).powi(i as i32))]);
    let triples = (0..20).flat_map(|i| (i + 1..20).flat_map(move |j| (j + 1..20).map(move |k| (i, j, k))));
    let expected: Vec<f64> = triples.map(|(i, j, k)| f64::from((j - i) * (k - i) * (k - j))).collect();
    assert_close(reals(&minors), &expected, 1e-14);
}

#[test]
fn counts_are_the_rounded_integers() {
    let mut row = vec![1_u128];
    for n in 1..=125 {
        row = (0..=n).map(|k| row.get(k).unwrap_or(&0) + if k > 0 { row[k - 1] } else { 0 }).collect();
        for k in (1..n.div_ceil(2)).step_by(1 + n / 20) {
            let a = scalar((n - k) as f64);
            let b = scalar(k as f64);
            let ballots = row[k] - 2 * (row[k] * k as u128 / n as u128);
            let counts = [
                (number("combinatorics.binomial-coefficient", &[&scalar(n as f64), &b]), row[k]),
                (number("combinatorics.ballot-count", &[&a, &b]), ballots),
            ];
            for (count, exact) in counts {
                assert_close(&[count], &[exact as f64], if exact <= 1 << 53 { 0.0 } else { f64::EPSILON });
            }
        }
    }
}

#[test]
fn polynomials_of_high_degree_keep_their_accuracy() {
    let n = 20_001;
    // The Bernstein form of t^2 has the coefficients i (i - 1) / (d (d - 1)).
    let square = vector((0..n).map(|i| f64::from(i) * f64::from(i - 1) / f64::from((n - 1) * (n - 2))));
    assert_close(&[number("polynomial.bernstein-evaluate", &[&square, &scalar(0.3)])], &[0.09], 1e-14);
    let ones = vector((0..n).map(|_| 1.0));
    assert_close(&[number("polynomial.evaluate", &[&ones, &scalar(0.875)])], &[8.0], 1e-15);
    for k in [3, n - 3] {
        let expected = 20_001.0 * 20_000.0 * 19_999.0 / 6.0;
        assert_eq!(number("polynomial.elementary-symmetric", &[&ones, &scalar(k.into())]), expected);
    }
}

#[test]
fn cubic_roots_of_very_different_sizes_are_each_accurate() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..300 {
        let mut draw =
            |low| (1.0 + rng.f64()) * 2_f64.powi(rng.i32(low..low + 200)) * [1.0, -1.0][rng.usize(..2)];
        let mut roots = [draw(-310), draw(-100), draw(110)];
        let [x, y, z] = roots;
        let cubic = vector([-x * y * z, x * y + y * z + z * x, -(x + y + z), 1.0]);
        roots.sort_by(f64::total_cmp);
        let found = apply("polynomial.cubic-roots", &[&cubic]);
        for (found, root) in found.as_complexes().unwrap().iter().zip([roots[2], roots[0], roots[1]]) {
            assert_close(&[found.re, found.im], &[root, 0.0], 2e-15);
        }
    }
}

#[test]
fn time_warping_has_the_bits_of_the_plain_table() {
    let mut rng = Rng::with_seed(7);
    for (n, m) in [(1, 30), (7, 8), (16, 16), (95, 41), (63, 200)] {
        let x = vector((0..n).map(|_| rng.f64()));
        let y = vector((0..m).map(|_| rng.f64()));
        let mut table = vec![vec![f64::INFINITY; m + 1]; n + 1];
        table[0][0] = 0.0;
        for (i, j) in (0..n * m).map(|k| (k / m, k % m)) {
            let before = table[i][j].min(table[i][j + 1]).min(table[i + 1][j]);
            table[i + 1][j + 1] = before + (reals(&x)[i] - reals(&y)[j]).abs();
        }
        assert_eq!(number("path.dynamic-time-warping", &[&x, &y]), table[n][m]);
    }
}

#[test]
fn long_paths_agree_with_plain_loops() {
    let mut rng = Rng::with_seed(8);
    let x: Vec<f64> = (0..40_000).map(|_| rng.i32(-3..=3).into()).collect();
    let changes = |values: Vec<f64>| {
        let signs: Vec<bool> = values.iter().filter(|&&x| x != 0.0).map(|&x| x > 0.0).collect();
        signs.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64
    };
    let running = |values: &[f64], start, step: fn(f64, f64) -> f64| {
        let mut state = start;
        Vec::from_iter(values.iter().map(|&x| {
            state = step(state, x);
            state
        }))
    };
    let path = vector(x.clone());
    assert_eq!(number("path.zero-crossing-count", &[&path]), changes(x.clone()));
    assert_eq!(
        number("path.turning-point-count", &[&path]),
        changes(x.windows(2).map(|x| x[1] - x[0]).collect())
    );
    let reflected = running(&x, 0.0, |sum, x| (sum + x).max(0.0));
    assert!(reals(&apply("path.reflected-cumulative-sum", &[&path])) == reflected);

    let walk = running(&x, 0.0, |sum, x| sum + x);
    let falls = running(&walk, f64::MIN, f64::max).into_iter().zip(&walk).map(|(peak, x)| peak - x);
    assert_eq!(number("path.maximum-decline", &[&vector(walk.clone())]), falls.fold(0.0, f64::max));
    let above = Vec::from_iter(walk.iter().map(|&x| x > walk[20_000]));
    let longest = above.split(|flag| !flag).map(<[bool]>::len).max().unwrap();
    assert_eq!(number("path.longest-true-run", &[&Value::boolean_vector(above).unwrap()]), longest as f64);
    let counts = Vec::from_iter((-3..=3).map(|level| x.iter().filter(|&&x| x == f64::from(level)).count()));
    let pairs = counts.iter().map(|c| c * c).sum::<usize>()
        + counts.windows(2).map(|c| 2 * c[0] * c[1]).sum::<usize>();
    assert_eq!(number("path.recurrence-rate", &[&path, &scalar(1.0)]), pairs as f64 / 16e8);
}

#[test]
fn signatures_of_a_long_path_obey_chens_identity() {
    let n = 900;
    let d = 3;
    let mut rng = Rng::with_seed(9);
    let path = matrix(n, d, |_, _| 1e9 + f64::from(rng.i32(-9..=9)));
    let mut one = vec![0.0; d];
    let mut two = vec![0.0; d * d];
    let mut three = vec![0.0; d * d * d];
    for rows in reals(&path).windows(2 * d).step_by(d) {
        let step = |i: usize| rows[d + i] - rows[i];
        for (index, entry) in three.iter_mut().enumerate() {
            let i = index / (d * d);
            let j = index / d % d;
            let k = index % d;
            *entry += (two[i * d + j] + (one[i] / 2.0 + step(i) / 6.0) * step(j)) * step(k);
        }
        for (index, entry) in two.iter_mut().enumerate() {
            *entry += (one[index / d] + step(index / d) / 2.0) * step(index % d);
        }
        one.iter_mut().enumerate().for_each(|(i, entry)| *entry += step(i));
    }
    assert_eq!(reals(&on_both("path.signature-level-two", &[&path])), two);
    assert_close(reals(&on_both("path.signature-level-three", &[&path])), &three, 1e-13);
}
