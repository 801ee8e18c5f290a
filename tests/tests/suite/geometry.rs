//! What the geometry, graph and transport operations promise beyond their regression cases, checked
//! against their definitions in integers or by plain loops.

mod graphs;
mod plane;
mod transport;

use mathblocks::Value;
use mathblocks_tests::{TestWorker, Worker};

fn apply(name: &str, operands: &[Value]) -> Value {
    thread_local!(static WORKER: Worker = Worker::reference());
    WORKER.with(|worker| worker.apply(&format!("{name}@1"), operands)).expect("fit operands")
}

fn number(name: &str, operands: &[Value]) -> f64 {
    apply(name, operands).as_scalar().unwrap_or_else(|| panic!("{name} is invalid"))
}

fn reals(name: &str, operands: &[Value]) -> Vec<f64> {
    apply(name, operands).as_reals().unwrap_or_else(|| panic!("{name} is invalid")).to_vec()
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    let bound = tolerance * expected.iter().fold(0.0_f64, |largest, x| largest.max(x.abs()));
    for (k, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= bound, "element {k} is {a:e}, not {e:e}");
    }
}
