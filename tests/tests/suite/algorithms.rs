//! The shared algorithms against exact integer arithmetic and brute force, beyond every threshold.

use fastrand::Rng;
use mathblocks::Value;
use mathblocks_tests::operands::Data;
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

fn reals(id: &str, operands: &[Value]) -> Vec<f64> {
    let result = Worker::cpus().remove(0).apply(id, operands).unwrap();
    result.as_reals().map_or_else(|| vec![result.as_scalar().unwrap()], <[f64]>::to_vec)
}

/// Integers of up to `bits` bits, with at most 53 of them significant.
fn integers(rng: &mut Rng, count: usize, bits: u32) -> Vec<f64> {
    (0..count).map(|_| (rng.i128(..) >> rng.u32(128 - bits..128)) as f64).collect()
}

#[test]
fn sums_and_dot_products_are_rounded_once_even_when_nearly_all_cancels() {
    let mut rng = Rng::with_seed(1);
    for count in [3, 700, 150_000] {
        for cancel in [false, true] {
            let mut x = integers(&mut rng, count, 100);
            if cancel {
                x.extend(x.clone().iter().map(|x| -x).chain([3.0]));
            }
            let exact: i128 = x.iter().map(|&x| x as i128).sum();
            assert_eq!(reals("vector.sum@1", &[vector(x)]), [exact as f64]);
        }
        let x = integers(&mut rng, count, 53);
        let y = integers(&mut rng, count, 53);
        let exact: i128 = x.iter().zip(&y).map(|(&x, &y)| x as i128 * y as i128).sum();
        // Scaling by powers of two leaves the result as it is, and puts the factors far apart.
        let scaled = |x: Vec<f64>, exponent| vector(x.into_iter().map(|x| x * 2_f64.powi(exponent)));
        assert_eq!(reals("vector.dot@1", &[scaled(x, 900), scaled(y, -900)]), [exact as f64]);
    }
}

#[test]
fn a_mean_is_the_rounded_exact_quotient() {
    let mut rng = Rng::with_seed(2);
    for count in (1..200).chain([70_001]) {
        let x = integers(&mut rng, count, 56);
        let scaled = x.iter().map(|&x| x as i128).sum::<i128>() << 50;
        let count = count as i128;
        // A last bit that marks an inexact quotient makes the conversion round as the true one would.
        let quotient = (scaled.abs() / count) << 1 | i128::from(scaled % count != 0);
        let expected = (scaled.signum() * quotient) as f64 * 2_f64.powi(-51);
        if quotient >> 55 != 0 {
            assert_eq!(reals("vector.mean@1", &[vector(x)]), [expected]);
        }
    }
}

#[test]
fn a_cumulative_sum_is_exact_on_integers_and_never_decreases() {
    let mut rng = Rng::with_seed(3);
    let x = integers(&mut rng, 70_000, 30);
    let expected: Vec<f64> =
        x.iter().scan(0.0, |sum, x| Some(std::mem::replace(sum, *sum + x) + x)).collect();
    assert_eq!(reals("vector.cumulative-sum@1", &[vector(x)]), expected);
    // Terms near half an ulp of the total are where a tree of sums steps back.
    let x = (0..300_000).map(|k| if k == 0 { 1.0 } else { rng.f64() * 2_f64.powi(rng.i32(-62..-50)) });
    assert!(reals("vector.cumulative-sum@1", &[vector(x)]).is_sorted());
}

#[test]
fn appending_data_changes_no_earlier_output() {
    let x = Data::Wide.numbers(&mut Rng::with_seed(4), 9000);
    let mut jobs = vec![("vector.cumulative-sum@1", vec![])];
    for width in [3.0, 8.0, 21.0, 700.0] {
        jobs.push(("sequence.rolling-mean@1", vec![scalar(width)]));
        jobs.push(("sequence.rolling-standard-deviation@1", vec![scalar(width)]));
    }
    for (id, more) in jobs {
        let on = |length: usize| reals(id, &[&[vector(x[..length].to_vec())], &more[..]].concat());
        for length in [700, 1025, 8191] {
            let shorter = on(length);
            assert_eq!(vector(on(9000)[..shorter.len()].to_vec()), vector(shorter), "{id} {more:?}");
        }
    }
}

#[test]
fn windows_of_every_width_match_brute_force() {
    let x = integers(&mut Rng::with_seed(5), 1500, 20);
    for width in (1..90).chain([127, 128, 129, 583, 584, 585, 1499, 1500]) {
        let operands = [vector(x.clone()), scalar(width as f64), scalar(0.5)];
        let means = reals("sequence.rolling-mean@1", &operands[..2]);
        let deviations = reals("sequence.rolling-standard-deviation@1", &operands[..2]);
        let medians = reals("sequence.rolling-quantile@1", &operands);
        for (i, window) in x.windows(width).enumerate() {
            let (sum, squares) =
                window.iter().fold((0, 0), |(sum, squares), &x| (sum + x as i128, squares + (x * x) as i128));
            assert_eq!(means[i], sum as f64 / width as f64);
            let deviation = ((width as i128 * squares - sum * sum) as f64).sqrt() / width as f64;
            assert!((deviations[i] - deviation).abs() <= 4e-15 * deviation, "width {width}, window {i}");
            let mut sorted = window.to_vec();
            sorted.sort_by(f64::total_cmp);
            assert_eq!(medians[i], (sorted[(width - 1) / 2] + sorted[width / 2]) / 2.0);
        }
    }
}

#[test]
fn sort_and_unique_match_the_standard_library() {
    let mut x = Data::Wide.numbers(&mut Rng::with_seed(6), 100_001);
    let mut seen = std::collections::HashSet::new();
    let distinct = vector(x.iter().copied().filter(|x| seen.insert((x + 0.0).to_bits())));
    assert_eq!(vector(reals("vector.unique@1", &[vector(x.clone())])), distinct);
    let sorted = vector(reals("vector.sort@1", &[vector(x.clone())]));
    x.sort_by(f64::total_cmp);
    assert_eq!(sorted, vector(x));
}

#[test]
fn a_tiled_product_has_the_bits_of_its_chains() {
    let mut rng = Rng::with_seed(7);
    let (m, n, p) = (101, 403, 270);
    let a = Data::Wide.numbers(&mut rng, m * n);
    let b = Data::Wide.numbers(&mut rng, n * p);
    let chain =
        |cell: usize| (0..n).fold(0.0, |total, k| a[cell / p * n + k].mul_add(b[k * p + cell % p], total));
    let expected = vector((0..m * p).map(chain));
    let operands = [Value::matrix(m, n, a).unwrap(), Value::matrix(n, p, b).unwrap()];
    assert_eq!(vector(reals("matrix.multiply@1", &operands)), expected);
    // On a GPU of compute capability 9.0, this is the matrix unit.
    let on_device = Worker::device().apply("matrix.multiply@1", &operands).unwrap();
    assert_eq!(vector(on_device.as_reals().unwrap().iter().copied()), expected);
}
