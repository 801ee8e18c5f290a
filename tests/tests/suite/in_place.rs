//! Arrays that lie in a device's memory. `MATHBLOCKS_GPU` runs those of our own on a GPU.

use std::sync::Arc;

use mathblocks::{
    BatchInput, BatchOptions, DeviceArray, DeviceWorker, Keep, Outputs, Placed, Program, Type, Value, Worker,
};
use mathblocks_tests::{TestWorker, scalar, vector};

fn device() -> DeviceWorker {
    let Worker::Device(device) = Worker::device() else { unreachable!("it is a device") };
    device
}

fn wave(count: usize) -> Value {
    vector((0..count).map(|k| (k as f64).sin()))
}

/// The simulated device's memory is the host's. `skip` numbers are left out at the start.
#[allow(unsafe_code)]
fn borrowed(worker: &DeviceWorker, numbers: &Arc<Vec<f64>>, skip: usize) -> DeviceArray {
    let ty = Type::vector().with_sizes(&[Some(numbers.len() - skip)]).unwrap();
    // SAFETY: the clone keeps the numbers alive and unchanged.
    unsafe { worker.borrow_array(ty, numbers[skip..].as_ptr() as u64, numbers.clone()) }.unwrap()
}

fn on_cpu(program: &Program, inputs: &[(&str, Value)]) -> Outputs {
    Worker::reference().run(program, inputs).unwrap()
}

#[test]
fn outputs_have_the_bits_of_the_cpu_and_arrays_stay() {
    let program = Program::from_text(
        "input x: vector; input m: matrix; input gain: scalar
         output scaled = exp(gain * x); output total = sum(x); output again = x
         output few = compress(x, x > 0.5); output product = m @ m; output large = x > 0
         output none = log(x); output smooth = ts_mean(m, 2); output spectrum = discrete-fourier([1, 2, 3] * gain)",
    )
    .unwrap();
    let worker = device();
    let m = Value::matrix(3, 3, (1..10).map(f64::from).collect()).unwrap();
    let inputs = [("x", wave(700)), ("m", m), ("gain", scalar(0.5))];
    let placed = inputs.clone().map(|(name, value)| match worker.upload_array(&value) {
        Ok(array) => (name, Placed::Device(array)),
        Err(_) => (name, Placed::Host(value)),
    });
    let outputs = worker.run_in_place(&program, &placed).unwrap();
    assert_eq!(Outputs::download(&program, &outputs).unwrap(), on_cpu(&program, &inputs));
    let stays = Vec::from_iter(outputs.iter().map(|output| matches!(output, Placed::Device(_))));
    assert_eq!(stays, [true, false, true, true, true, false, false, true, true]);
}

#[test]
fn a_resident_program_copies_no_array_and_leaves_earlier_outputs_alone() {
    let program = Program::from_text("input x: vector; input gain: scalar; output y = gain * x").unwrap();
    let worker = device();
    let resident = worker.compile_in_place(&program).unwrap();
    let array = |count| Placed::Device(worker.upload_array(&wave(count)).unwrap());
    let gain = |gain| ("gain", Placed::Host(scalar(gain)));
    let results = [
        (resident.run(&[("x", array(2000)), gain(2.0)]), 2000, 2.0),
        (resident.run(&[gain(3.0)]), 2000, 3.0),
        (resident.run(&[("x", array(5))]), 5, 3.0),
    ];
    let counters = resident.counters();
    assert!(
        counters.plans == 1 && counters.arena_bytes < 2000 && counters.downloaded_bytes < 200,
        "{counters:?}"
    );
    assert!(resident.run(&[("x", Placed::Host(scalar(1.0))), gain(9.0)]).is_err());
    let later = [(resident.run(&[]), 5, 3.0), (resident.run(&[("x", array(3000))]), 3000, 3.0)];
    for (outputs, count, gain) in results.into_iter().chain(later) {
        let expected = on_cpu(&program, &[("x", wave(count)), ("gain", scalar(gain))]);
        assert_eq!(outputs.unwrap()[0].to_value().unwrap(), expected["y"]);
    }
}

#[test]
fn loops_and_gates_take_arrays_through_the_host() {
    let text = "input x: vector; require sum(x) < 9; loop t in 0..3 with y = x { next y = y * x }; output y";
    let program = Program::from_text(text).unwrap();
    let worker = device();
    let x = Placed::Device(worker.upload_array(&vector([2.0, 3.0])).unwrap());
    let y = worker.run_in_place(&program, &[("x", x)]).unwrap().remove(0);
    assert!(matches!(y, Placed::Device(_)));
    assert_eq!(y.to_value().unwrap(), vector([16.0, 81.0]));
}

#[test]
fn foreign_memory_is_read_in_place_unless_it_is_not_aligned() {
    let program = Program::from_text("input x: vector; output y = 2 * x").unwrap();
    let worker = DeviceWorker::simulated();
    let numbers = Arc::new(Vec::from_iter((0..1500).map(f64::from)));
    for skip in 0..2 {
        let address = numbers[skip..].as_ptr() as u64;
        let array = borrowed(&worker, &numbers, skip);
        assert_eq!(array.expose() == address, address.is_multiple_of(16));
        let y = worker.run_in_place(&program, &[("x", Placed::Device(array))]).unwrap().remove(0);
        assert_eq!(y.to_value().unwrap(), vector(numbers[skip..].iter().map(|x| 2.0 * x)));
        assert_eq!(Arc::strong_count(&numbers), 1);
    }
}

#[test]
fn foreign_holes_are_refused_in_a_vector_and_made_canonical_in_a_series() {
    let worker = DeviceWorker::simulated();
    for count in [5, 1300] {
        let mut numbers = vec![-0.0; count];
        numbers[1..4].copy_from_slice(&[5e-324, -f64::NAN, f64::INFINITY]);
        let numbers = Arc::new(numbers);
        let run = |kind: &str| {
            let program = Program::from_text(&format!("input x: {kind}; output y = ts_delay(x, 0)")).unwrap();
            worker.run_in_place(&program, &[("x", Placed::Device(borrowed(&worker, &numbers, 0)))])
        };
        assert_eq!(
            run("vector").unwrap_err().to_string(),
            "input `x`: element 2 of the vector is not finite"
        );
        let Placed::Device(y) = run("series").unwrap().remove(0) else { panic!("a series stays") };
        let bits = |numbers: &[f64]| Vec::from_iter(numbers[..5].iter().map(|x| x.to_bits()));
        assert_eq!(bits(&y.numbers().unwrap()), bits(&[-0.0, 5e-324, f64::NAN, f64::NAN, -0.0]));
    }
}

#[test]
fn an_array_is_a_column_of_a_batch_and_back() {
    let program = Program::from_text("input x: scalar; output y = sqrt(x)").unwrap();
    let worker = DeviceWorker::simulated();
    let column = borrowed(&worker, &Arc::new(vec![4.0, f64::INFINITY, -1.0, 9.0]), 0).to_column().unwrap();
    let options = BatchOptions::new().keep(Keep::OnDevice).aggregate("y");
    let output = worker.run_batch_with(&program, &[("x", BatchInput::Resident(&column))], &options).unwrap();
    assert_eq!(output.aggregate("y").unwrap().first_invalid().unwrap().index, 1);
    let y = DeviceArray::of_column(output.column("y").unwrap()).unwrap();
    assert_eq!(y.download().unwrap(), Value::series(vec![2.0, f64::NAN, f64::NAN, 3.0]).unwrap());
    assert!(!y.is_finite().unwrap());
}

#[test]
fn another_workers_array_is_refused() {
    let program = Program::from_text("input x: vector; output y = sum(x)").unwrap();
    let x = Placed::Device(DeviceWorker::simulated().upload_array(&wave(3)).unwrap());
    let error = device().run_in_place(&program, &[("x", x)]).unwrap_err();
    assert!(error.to_string().ends_with("found another worker's"), "{error}");
}
