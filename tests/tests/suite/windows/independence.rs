//! A window's bits depend neither on where the series starts, nor on its neighbours, nor on the worker.

use mathblocks::{DeviceWorker, Value};
use mathblocks_tests::operands::Data;
use mathblocks_tests::{TestWorker, Worker};

use super::{Call, WIDTHS, WINDOWS, assert_same_bits, series, spoil};

crate::workers::on_both_devices!(each_column_of_a_frame_gets_the_bits_of_its_series);

const OTHERS: [&str; 5] =
    ["shift", "exponential-moving-average", "running-sum", "running-minimum", "running-maximum"];

/// With `extremes`, a few cells ask for the scaled and the exact paths, which other windows must not notice.
fn cells(rng: &mut fastrand::Rng, len: usize, extremes: bool) -> Vec<f64> {
    let data = [Data::Random, Data::Offset, Data::Ties][rng.usize(..3)];
    let mut cells = data.numbers(rng, len);
    spoil(rng, &mut cells);
    if extremes {
        for extreme in [1e308, -1e308, 1e-310] {
            cells[rng.usize(..len.div_ceil(4))] = extreme;
        }
    }
    cells
}

#[test]
fn a_series_may_start_at_any_row() {
    let worker = Worker::reference();
    let mut rng = fastrand::Rng::with_seed(4);
    for width in [1, 2, 5, 9, 33, 64, 65, 75, 263] {
        let len = width + 80;
        let x = cells(&mut rng, len, true);
        let y = cells(&mut rng, len, false);
        for name in WINDOWS {
            let call = Call { name, width, least: 1 };
            let whole = call.run(&worker, &series(&x), &series(&y));
            for first in 1..=len - width {
                let kept = call.run(&worker, &series(&x[first..]), &series(&y[first..]));
                let what = format_args!("{call:?} from row {first}");
                assert_same_bits(&kept[width - 1..], &whole[first + width - 1..], what);
            }
        }
    }
}

#[test]
fn rows_before_the_start_are_holes_and_later_rows_change_nothing() {
    let worker = Worker::reference();
    let mut rng = fastrand::Rng::with_seed(5);
    for width in WIDTHS {
        let x = cells(&mut rng, 300, width % 2 == 0);
        let y = cells(&mut rng, 300, false);
        let holes = vec![f64::NAN; rng.usize(1..2 * width + 9)];
        let [late_x, late_y] = [&x, &y].map(|cells| series(&[&holes[..], cells].concat()));
        for name in WINDOWS.into_iter().chain(OTHERS) {
            let call = Call { name, width, least: 1 };
            let late = call.run(&worker, &late_x, &late_y);
            for len in [40, 300] {
                let early = call.run(&worker, &series(&x[..len]), &series(&y[..len]));
                assert_same_bits(&early, &late[holes.len()..][..len], format_args!("{call:?} of {len} rows"));
            }
        }
    }
}

/// Compares each worker's result on frames with the reference's on every `step`-th of their columns.
fn check_frames(
    workers: &[Worker],
    rows: usize,
    columns: usize,
    step: usize,
    calls: impl Iterator<Item = Call>,
) {
    let reference = Worker::reference();
    let mut rng = fastrand::Rng::with_seed((rows * columns) as u64);
    let mut draw = |extremes| Vec::from_iter((0..columns).map(|k| cells(&mut rng, rows, extremes && k == 0)));
    let x = draw(rows % 2 == 1);
    let y = draw(false);
    let [frame_x, frame_y] = [&x, &y].map(|lines| {
        let cells = (0..rows * columns).map(|k| lines[k % columns][k / columns]);
        Value::frame(rows, columns, cells.collect()).unwrap()
    });
    for call in calls {
        let results: Vec<_> = workers.iter().map(|worker| call.run(worker, &frame_x, &frame_y)).collect();
        for column in (0..columns).rev().step_by(step) {
            let alone = call.run(&reference, &series(&x[column]), &series(&y[column]));
            for (worker, result) in workers.iter().zip(&results) {
                let actual: Vec<_> = result[column..].iter().step_by(columns).copied().collect();
                let what = format_args!("{call:?} on {worker}, column {column} of {rows} by {columns}");
                assert_same_bits(&actual, &alone, what);
            }
        }
    }
}

fn calls(widths: &[usize]) -> impl Iterator<Item = Call> {
    let of_width =
        |&width| WINDOWS.into_iter().chain(OTHERS).map(move |name| Call { name, width, least: width.min(2) });
    widths.iter().flat_map(of_width)
}

fn each_column_of_a_frame_gets_the_bits_of_its_series(device: &DeviceWorker) {
    let workers = Worker::cpus_and(device);
    check_frames(&workers, 1, 5, 1, calls(&[1, 70]));
    check_frames(&workers, 50, 1, 1, calls(&[4]));
    check_frames(&workers, 301, 3, 1, calls(&[3, 40, 263]));
    check_frames(&workers, 90, 33, 1, calls(&[6, 75]));
    check_frames(&workers, 13, 530, 7, calls(&[9]));
}

/// These frames are cut into strips and tall tiles.
fn check_large_frames(workers: &[Worker], calls: impl Iterator<Item = Call> + Clone) {
    check_frames(workers, 2100, 1100, 61, calls.clone());
    check_frames(workers, 9001, 150, 13, calls);
}

#[test]
fn strips_of_large_frames_change_no_bit() {
    let names = ["rolling-mean", "rolling-sample-variance", "rolling-median"];
    check_large_frames(
        &[Worker::reference()],
        names.into_iter().map(|name| Call { name, width: 263, least: 1 }),
    );
}

#[test]
#[ignore = "needs a GPU"]
fn strips_of_large_frames_change_no_bit_on_a_gpu() {
    check_large_frames(&[Worker::gpu()], Vec::from_iter(calls(&[5, 20, 263])).into_iter());
}
