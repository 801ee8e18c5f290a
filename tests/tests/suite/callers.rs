//! Workers that are called from the caller's own rayon tasks, as a search calls them.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use mathblocks::{BatchInput, CpuOptions, Device, DeviceWorker, Population, Program, Value, Worker};
use mathblocks_tests::{scalar, vector};
use rayon::prelude::*;

/// Long enough for a worker to share out its work.
const LENGTH: usize = 1 << 17;
const SUM: &str = "input x: vector; input k: scalar; output y = sum(x * k)";

/// Checks that `call(k)` is `LENGTH k` in each of many tasks, with and without a lock around it. The
/// tasks' stacks are small, so that nested tasks would overflow them.
fn from_tasks(tasks: usize, call: impl Fn(f64) -> f64 + Send + Sync + 'static) {
    let (done, ended) = mpsc::channel();
    std::thread::spawn(move || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(1 << 20).build().unwrap();
        let lock = Mutex::new(());
        for is_locked in [true, false] {
            let holds = |k: usize| {
                let _guard = is_locked.then(|| lock.lock().unwrap());
                call(k as f64) == (LENGTH * k) as f64
            };
            done.send(pool.install(|| (0..tasks).into_par_iter().with_max_len(1).all(holds))).unwrap();
        }
    });
    for _ in 0..2 {
        assert_eq!(ended.recv_timeout(Duration::from_secs(300)), Ok(true), "a wrong sum, or a deadlock");
    }
}

fn ones() -> Value {
    vector(vec![1.0; LENGTH])
}

fn runs_batches_and_populations(open: fn() -> Worker, tasks: usize) {
    let worker = open();
    let program = Program::from_text(SUM).unwrap();
    let x = ones();
    from_tasks(tasks, move |k| {
        worker.run(&program, &[("x", x.clone()), ("k", scalar(k))]).unwrap()["y"].as_scalar().unwrap()
    });

    let worker = open();
    let program = Program::from_text("input x, k: scalar; output y = x * k").unwrap();
    let column = vec![1.0; LENGTH];
    from_tasks(tasks / 8, move |k| {
        let inputs = [("x", BatchInput::Scalars(&column)), ("k", BatchInput::Shared(scalar(k)))];
        worker.run_batch(&program, &inputs).unwrap().scalars("y").unwrap().iter().sum()
    });

    let worker = open();
    let x = ones();
    let population = Population::new(&vec![Program::from_text(SUM).unwrap(); 8]).unwrap();
    from_tasks(tasks / 8, move |k| {
        let results = worker.run_population(&population, &[("x", x.clone()), ("k", scalar(k))]).unwrap();
        results[7].as_ref().unwrap()["y"].as_scalar().unwrap()
    });
}

fn runs_resident_programs(device: &DeviceWorker, tasks: usize) {
    // The input is large enough to be copied on several threads.
    let program = Program::from_text(&format!(
        "input x: vector; input k: scalar; output y = vector.slice(x, 0, 2) @ [{LENGTH}, 0] * k"
    ));
    let x = vector(vec![1.0; 4 * LENGTH]);
    let resident = device.compile(&program.unwrap(), &[("x", x.clone()), ("k", scalar(0.0))]).unwrap();
    from_tasks(tasks, move |k| {
        resident.run(&[("x", x.clone()), ("k", scalar(k))]).unwrap()["y"].as_scalar().unwrap()
    });
}

#[test]
fn the_cpu_worker_can_be_called_from_thousands_of_tasks() {
    runs_batches_and_populations(|| Device::Cpu.open(CpuOptions::default().threads(2)).unwrap(), 4000);
}

#[test]
fn a_resident_program_can_be_called_from_many_tasks() {
    runs_resident_programs(&DeviceWorker::simulated(), 16);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_can_be_called_from_thousands_of_tasks() {
    runs_batches_and_populations(|| Worker::open("cuda:0").unwrap(), 4000);
    runs_resident_programs(&DeviceWorker::cuda(0).unwrap(), 2000);
}

#[test]
fn a_panic_in_the_users_operation_reaches_the_task() {
    let mut catalog = mathblocks::Catalog::new();
    catalog.register("mine.fail@1", |_| Ok(mathblocks::Type::scalar()), |_| panic!("mine")).unwrap();
    let options = mathblocks::TextOptions::default().catalog(&catalog);
    let program = Program::from_text_with("input x: scalar; output y = mine.fail(x)", &options).unwrap();
    let worker = Device::Cpu.open(CpuOptions::default().threads(2)).unwrap();
    let run = || worker.run_batch(&program, &[("x", BatchInput::Scalars(&[1.0; 64]))]).map(drop);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let outcome = pool.install(|| std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)));
    assert_eq!(outcome.unwrap_err().downcast_ref::<&str>(), Some(&"mine"));
}
