//! Ranks of rows that fit a cache, which come from short codes of the numbers, against their definition.

use fastrand::Rng;
use mathblocks::{DeviceWorker, Value};
use mathblocks_ops::runtime::{BLOCK_THREADS, sample_place};
use mathblocks_tests::operands::Data;
use mathblocks_tests::{TestWorker, Worker, vector};

crate::workers::on_both_devices!(ranks_count_the_smaller_numbers, a_misleading_sample_changes_no_rank);

fn ranks(x: &[f64]) -> Vec<f64> {
    let mut sorted = x.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = |&x: &f64| sorted.partition_point(|&y| y < x) + sorted.partition_point(|&y| y <= x) + 1;
    x.iter().map(|x| rank(x) as f64 / 2.0).collect()
}

/// Rows that are hard on a scale of codes.
fn rows(rng: &mut Rng, length: usize) -> Vec<Vec<f64>> {
    let usual =
        [Data::Random, Data::Ties, Data::Wide, Data::Extreme, Data::Offset, Data::Sorted, Data::Constant];
    let mut rows = Vec::from(usual.map(|data| data.numbers(rng, length)));
    let draws: [fn(&mut Rng) -> f64; 6] = [
        |rng| [0.0, -0.0, 5e-324, -5e-324, 1e-323][rng.usize(..5)],
        |rng| f64::MAX * if rng.bool() { 1.0 } else { -1.0 } * (1.0 - 1e-14 * rng.f64()),
        |rng| if rng.u8(..10) == 0 { rng.f64() - 0.5 } else { 0.0 },
        |rng| f64::from(rng.u8(..40)) + 1e-13 * rng.f64(),
        |rng| f64::from(rng.u16(..700)) / 100.0,
        |rng| (rng.f64() - 0.5) / (rng.f64() + 1e-9).powi(3),
    ];
    rows.extend(draws.map(|draw| (0..length).map(|_| draw(rng)).collect()));
    rows
}

fn ranks_count_the_smaller_numbers(device: &DeviceWorker) {
    let mut rng = Rng::with_seed(5);
    for length in [1, 32, 33, 127, 128, 129, 1025, 4095, 4096, 4097] {
        let rows = rows(&mut rng, length);
        let given = [Value::matrix(rows.len(), length, rows.concat()).unwrap()];
        for worker in Worker::cpus_and(device) {
            let found = worker.apply("each-row:vector.rank@1", &given).unwrap();
            for (k, found) in found.as_reals().unwrap().chunks(length).enumerate() {
                assert!(found == ranks(&rows[k]), "row {k} of length {length} on {worker}");
            }
        }
    }
}

#[test]
fn the_longest_rows_do_not_overflow_their_counters() {
    for length in [65_535, 65_536] {
        for (k, row) in rows(&mut Rng::with_seed(6), length).into_iter().enumerate() {
            let expected = vector(ranks(&row));
            assert!(
                Worker::reference().apply("vector.rank@1", &[vector(row)]).unwrap() == expected,
                "row {k}"
            );
        }
    }
}

fn a_misleading_sample_changes_no_rank(device: &DeviceWorker) {
    let mut x = Data::Random.numbers(&mut Rng::with_seed(7), 3000);
    (0..BLOCK_THREADS).for_each(|k| x[sample_place(k, BLOCK_THREADS, 3000)] = 1e9 + k as f64);
    let found = Worker::Device(device.clone()).apply("vector.rank@1", &[vector(x.clone())]).unwrap();
    assert_eq!(found, vector(ranks(&x)));
}
