//! Sobol's points equal SciPy's, and their scramble keeps what makes them even.

use mathblocks_tests::{TestWorker, Worker, scalar, vector};

use super::{Law, assert_chi_squared, assert_independent, octiles, reals};

fn scrambled(seed: u32, dimension: u32, n: usize) -> Vec<f64> {
    Law::new("sobol", &[]).draws([seed.into(), dimension.into(), 0.0], n)
}

fn checksum(coordinates: impl IntoIterator<Item = f64>) -> u64 {
    let digits = coordinates.into_iter().map(|x| (x * 2_f64.powi(32)) as u64);
    digits.fold(0, |sum, digits| sum.wrapping_mul(1_000_003).wrapping_add(digits))
}

/// The checksums are those of `qmc.Sobol(1024, scramble=False, bits=32)` in SciPy 1.17, dimension by dimension.
#[test]
fn plain_points_equal_scipys() {
    let first_points = (0..1024)
        .flat_map(|dimension| reals("sequence.sobol-vector@1", &[dimension.into(), 0.0, 256.0].map(scalar)));
    assert_eq!(checksum(first_points), 0x396e85c000000000);
    // The point at 2^j - 1 is the direction number j itself.
    let dimensions = vector((0..1024 * 32).map(|k| f64::from(k / 32)));
    let indices = vector((0..1024 * 32).map(|k| 2_f64.powi(k % 32 + 1) - 1.0));
    assert_eq!(checksum(reals("vector.sobol@1", &[dimensions, indices])), 0xe550744a83f18bfe);
}

#[test]
fn scrambled_points_fill_every_box_of_a_net() {
    const DIGITS: usize = 12;
    let assert_one_in_each = |mut boxes: Vec<usize>| {
        boxes.sort_unstable();
        assert!(boxes.into_iter().eq(0..1 << DIGITS));
    };
    let leading = |x: f64, digits: usize| (x * f64::from(1 << digits)) as usize;
    for dimension in [0, 1, 2, 100, 1023] {
        let points = scrambled(9, dimension, 1 << DIGITS);
        assert!(points.iter().all(|&x| x > 0.0 && x < 1.0));
        assert_one_in_each(points.iter().map(|&x| leading(x, DIGITS)).collect());
    }
    let [x, y] = [0, 1].map(|dimension| scrambled(9, dimension, 1 << DIGITS));
    for across in 0..=DIGITS {
        let place = |(&x, &y)| leading(y, DIGITS - across) << across | leading(x, across);
        assert_one_in_each(x.iter().zip(&y).map(place).collect());
    }
}

#[test]
fn over_seeds_each_point_is_uniform_and_its_coordinates_are_independent() {
    let over_seeds = |dimension: f64, index: f64| {
        let samples =
            Vec::from_iter((0..8000).map(|seed| [seed.into(), dimension, index].map(scalar).to_vec()));
        let points = Worker::reference().apply_to_each("random.sobol@1", &samples);
        Vec::from_iter(points.iter().map(|x| x.as_scalar().unwrap()))
    };
    for index in [0.0, 4_000_000_000.0] {
        let points = over_seeds(3.0, index);
        for skipped in (0..=48).step_by(4) {
            let mut counts = [0.0_f64; 16];
            points.iter().for_each(|x| counts[(x * 2_f64.powi(skipped + 4)) as usize % 16] += 1.0);
            assert_chi_squared(counts.iter().map(|count| (count - 500.0).powi(2) / 500.0).sum(), 15, skipped);
        }
        assert_independent(&octiles(&points), &octiles(&over_seeds(4.0, index)), index);
    }
}

/// Owen's scramble puts each point anywhere in its own stratum, independently. So the mean of n points is normal
/// with the variance 1 / (12 n^3), where a digital shift has 1 / (12 n^2), and a linear scramble has heavy tails.
#[test]
fn the_scramble_has_the_variance_of_owens() {
    const SEEDS: u32 = 1000;
    for n in [16, 512] {
        let error =
            |seed| (scrambled(seed, 5, n).iter().sum::<f64>() - n as f64 / 2.0) * (12.0 * n as f64).sqrt();
        let squares = Vec::from_iter((0..SEEDS).map(|seed| error(seed).powi(2)));
        let variance = squares.iter().sum::<f64>() / f64::from(SEEDS);
        assert!((variance - 1.0).abs() < 5.0 * (2.0 / f64::from(SEEDS)).sqrt(), "{variance}");
        assert!(squares.iter().all(|&square| square < 36.0));
    }
}

#[test]
fn vector_forms_have_the_bits_of_single_points_on_every_worker() {
    let first = 2_f64.powi(32) - 300.0;
    for (name, leading) in [("random.sobol", &[7e15, 1023.0][..]), ("sequence.sobol", &[17.0])] {
        let operands = |rest: &[f64]| Vec::from_iter(leading.iter().chain(rest).copied().map(scalar));
        let expected = reals(&format!("{name}-vector@1"), &operands(&[first, 300.0]));
        let samples = Vec::from_iter((0..300).map(|i| operands(&[first + f64::from(i)])));
        for worker in Worker::cpus().into_iter().chain([Worker::device()]) {
            let alone = worker.apply_to_each(&format!("{name}@1"), &samples);
            assert_eq!(alone, Vec::from_iter(expected.iter().copied().map(scalar)), "{name} on {worker}");
        }
    }
}
