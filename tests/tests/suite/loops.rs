//! Functions, loops, indexing and named streams.

mod paths;
mod syntax;
mod written_out;

use mathblocks::{
    BatchInput, BatchOptions, CpuWorker, DeviceWorker, ErrorKind, Keep, Outputs, Population, Program, Value,
};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

crate::workers::on_both_devices!(
    known_loops_give_known_results,
    states_of_any_kind_keep_their_shape,
    an_invalid_state_spoils_only_what_depends_on_it,
    each_sample_takes_its_own_steps,
    a_long_loop_runs_in_segments,
    too_many_steps_are_refused_at_once,
    formulas_with_loops_join_a_population,
    a_resident_program_may_loop,
);

fn program(text: &str) -> Program {
    Program::from_text(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// What a comparison sees of a value. The type of an invalid one may or may not hold sizes.
fn seen(value: &Value) -> Option<&Value> {
    value.is_valid().then_some(value)
}

/// The outputs of a text without inputs, on which the CPU, the device and the printed and stored forms agree.
fn run(device: &DeviceWorker, text: &str) -> Outputs {
    let program = program(text);
    let cpu = Worker::reference();
    let outputs = cpu.run(&program, &[]).unwrap();
    assert_eq!(device.run(&program, &[]).unwrap(), outputs, "{text}");
    assert_eq!(cpu.run(&self::program(&program.to_text()), &[]).unwrap(), outputs, "{}", program.to_text());
    assert_eq!(cpu.run(&Program::from_json(&program.to_json()).unwrap(), &[]).unwrap(), outputs, "{text}");
    outputs
}

/// Checks that a batch over the index `i` gives on each worker what single runs of `oracle` give.
fn check_batch(workers: &[Worker], program: &Program, oracle: &Program, samples: u64) {
    let cpu = Worker::reference();
    let expected = Vec::from_iter((0..samples).map(|i| cpu.run(oracle, &[("i", scalar(i as f64))]).unwrap()));
    for worker in workers {
        let options = BatchOptions::new().samples(0..samples);
        let batch = worker
            .run_batch_with(program, &[("i", BatchInput::Index)], &options)
            .unwrap_or_else(|error| panic!("{error} on {worker}\n{}", program.to_text()));
        for (row, outputs) in expected.iter().enumerate() {
            for (name, value) in outputs.iter() {
                let found = batch.value(name, row).unwrap();
                assert_eq!(seen(&found), seen(value), "{name}[{row}] on {worker}\n{}", program.to_text());
            }
        }
    }
}

fn known_loops_give_known_results(device: &DeviceWorker) {
    let fibonacci =
        run(device, "loop t in 0..70 with a = 0, b = 1 { next a = b; next b = a + b }\noutput a, t");
    assert_eq!((&fibonacci["a"], &fibonacci["t"]), (&scalar(190_392_490_709_135.0), &scalar(70.0)));

    let collatz = "loop t in 0..1000 with n = 27 while n > 1 {\n  next n = if(fmod(n, 2) == 0, n / 2, 3 * n + 1)\n  \
                   collect path = n\n}\noutput t, peak = max(path), steps = len(path)";
    let collatz = run(device, collatz);
    assert_eq!(["t", "peak", "steps"].map(|name| collatz[name].as_scalar().unwrap()), [111.0, 9232.0, 111.0]);

    let pairs = "loop a in 0..12 with total = 0 {\n loop b in 0..a with row = 0 { next row = row + 1 }\n \
                 next total = total + row\n}\noutput total";
    assert_eq!(run(device, pairs)["total"], scalar(66.0));

    let none = run(device, "loop t in 5..3 with x = 7 { next x = 0; collect c = x }\noutput t, x, c");
    assert_eq!((&none["t"], &none["x"], &none["c"]), (&scalar(5.0), &scalar(7.0), &vector([])));

    let root = "fn newton(a) {\n loop k in 0..60 with x = a while abs(x * x - a) > 0 { next x = (x + a / x) / 2 }\n \
                return x, k\n}\nr, steps = newton(6.25)\noutput r, quick = steps < 10";
    let root = run(device, root);
    assert_eq!((&root["r"], &root["quick"]), (&scalar(2.5), &Value::boolean(true)));
}

fn states_of_any_kind_keep_their_shape(device: &DeviceWorker) {
    let text = "loop t in 0..5 with m = [[1, 0], [0, 1]], z = complex(1, 0), odd = false, v = [0, 1] {\n  \
                next m = m @ [[1, 1], [1, 0]]\n  next z = z * complex(0, 1)\n  next odd = not odd\n  \
                next v = [v[1], v[0] + v[-1]]\n  collect rows = v\n  collect cells = series(v) / t\n}\n\
                output m, z, odd, rows, cells, corner = m[0, 1], last = rows[-1]";
    let found = run(device, text);
    assert_eq!(found["m"], Value::matrix(2, 2, vec![8.0, 5.0, 5.0, 3.0]).unwrap());
    assert_eq!((&found["z"], &found["odd"]), (&Value::complex(0.0, 1.0).unwrap(), &Value::boolean(true)));
    let rows = vec![0.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 5.0];
    assert_eq!(found["rows"], Value::matrix(5, 2, rows.clone()).unwrap());
    let cells = rows.iter().enumerate().map(|(k, cell)| cell / (k / 2) as f64).collect();
    assert_eq!(found["cells"], Value::frame(5, 2, cells).unwrap());
    assert_eq!((&found["corner"], &found["last"]), (&scalar(5.0), &vector([3.0, 5.0])));

    let growing =
        program("input v: vector\nloop t in 0..3 with w = v { next w = vector.append(w, t) }\noutput w");
    assert!(!device.run(&growing, &[("v", vector([1.0]))]).unwrap()["w"].is_valid());
}

fn an_invalid_state_spoils_only_what_depends_on_it(device: &DeviceWorker) {
    let text = "loop t in 0..100 with bad = 1, good = 0, healed = 1 {\n  next bad = bad / (t - 2)\n  next good = good + 1\n  \
                next healed = t * t / t\n}\noutput bad, good, healed";
    let found = run(device, text);
    assert!(!found["bad"].is_valid());
    assert_eq!((&found["good"], &found["healed"]), (&scalar(100.0), &scalar(99.0)));

    for header in ["0..100 with x = 3, y = 0 while log(x) > -9", "0..2.5 with x = 3, y = 0"] {
        let found = run(device, &format!("loop t in {header} {{ next x = x - 1 }}\noutput t, x, y"));
        assert!(found.iter().all(|(_, value)| !value.is_valid()), "{header}");
    }
}

fn each_sample_takes_its_own_steps(device: &DeviceWorker) {
    let oracle = program("input i: scalar\noutput total = (i * i - i) / 2, t = i + 0");
    let workers = Worker::cpus_and(device);
    for header in ["0..i with total = 0", "0..1000 with total = 0 while t < i"] {
        let text =
            format!("input i: scalar\nloop t in {header} {{ next total = total + t }}\noutput total, t");
        check_batch(&workers, &program(&text), &oracle, 150);
    }
    let nested = "input i: scalar\nloop t in 0..i with total = 0 {\n  loop k in 0..t with n = 0 { next n = n + 1 }\n  \
                  next total = total + n\n}\noutput total, t";
    check_batch(&workers, &program(nested), &oracle, 40);
    let collected = program("input i: scalar\nloop t in 0..i { collect path = t }\noutput path");
    let options = BatchOptions::new().samples(0..9);
    let paths = device.run_batch_with(&collected, &[("i", BatchInput::Index)], &options).unwrap();
    (0..9).for_each(|i| assert_eq!(paths.value("path", i), Some(vector((0..i).map(|t| t as f64)))));
}

fn a_long_loop_runs_in_segments(device: &DeviceWorker) {
    // The bound is too far for one kernel, although the condition ends the loop early.
    let text = "input i: scalar\nloop t in 0..1e9 with x = 0 while t < 1000 + i { next x = x + 2 }\noutput x";
    check_batch(
        &Worker::cpus_and(device),
        &program(text),
        &program("input i: scalar\noutput x = 2000 + 2 * i"),
        9,
    );
}

fn too_many_steps_are_refused_at_once(device: &DeviceWorker) {
    let is_too_large = |error: mathblocks::Error| matches!(error.kind(), ErrorKind::TooLarge(_));
    for text in [
        "loop t in 0..1e10 with x = 0 { next x = x + 1 }\noutput x",
        "loop t in 0..1e5 with x = 0 { loop k in 0..1e5 with y = x { next y = y + 1 }; next x = y }\noutput x",
    ] {
        assert!(is_too_large(Program::from_text(text).unwrap_err()));
    }
    let open = program("input n: scalar\nloop t in 0..n with x = 0 { next x = x + 1 }\noutput x");
    for worker in [Worker::reference(), Worker::Device(device.clone())] {
        assert!(is_too_large(worker.run(&open, &[("n", scalar(1e15))]).unwrap_err()));
        let error = worker.run_batch(&open, &[("n", BatchInput::Scalars(&[3.0, 1e15, 4.0]))]).unwrap_err();
        assert!(error.to_string().contains("sample 1"), "{error}");
    }
}

fn formulas_with_loops_join_a_population(device: &DeviceWorker) {
    let power =
        |k| format!("input x: vector\nloop t in 0..{k} with y = x * 0 + 1 {{ next y = y * x }}\noutput y");
    let mut formulas = Vec::from_iter((0..4).map(|k| program(&power(k))));
    formulas.push(program("input x: vector\noutput y = x ^ 4"));
    let population = Population::new(&formulas).unwrap();
    for worker in [Worker::reference(), Worker::Device(device.clone())] {
        let results = worker.run_population(&population, &[("x", vector([2.0, 3.0]))]).unwrap();
        for (k, outputs) in (0..).zip(results) {
            assert_eq!(outputs.unwrap()["y"], vector([2_f64.powi(k), 3_f64.powi(k)]));
        }
    }
}

fn a_resident_program_may_loop(device: &DeviceWorker) {
    let factorial = program("input n: scalar\nloop t in 1..n + 1 with f = 1 { next f = f * t }\noutput f");
    let resident = device.compile(&factorial, &[("n", scalar(5.0))]).unwrap();
    assert_eq!(resident.execute().unwrap()["f"], scalar(120.0));
    assert_eq!(resident.run(&[("n", scalar(10.0))]).unwrap()["f"], scalar(3_628_800.0));
}

#[test]
fn ten_million_steps_run() {
    let text = "loop t in 0..1e7 with x = 0 { next x = x + t }\noutput x";
    assert_eq!(Worker::reference().run(&program(text), &[]).unwrap()["x"], scalar(49_999_995_000_000.0));
}

#[test]
fn an_invalid_step_is_named_with_its_line() {
    let text = "fn root(x) = sqrt(x)\ninput i: scalar\nloop t in 0..9 with x = 0 {\n  next x = x + root(i - t)\n}\noutput x";
    let cpu = CpuWorker::new().unwrap();
    let found = cpu.diagnose(&program(text), &[("i", scalar(3.0))], "x").unwrap().unwrap().to_string();
    for part in ["line 1", "line 4", "t = 4", "scalar.square-root@1", "x = -1"] {
        assert!(found.contains(part), "{part}: {found}");
    }
    let options = BatchOptions::new().samples(0..100).keep(Keep::Nothing).aggregate("x");
    let batch = cpu.run_batch_with(&program(text), &[("i", BatchInput::Index)], &options).unwrap();
    assert_eq!(batch.aggregate("x").unwrap().invalid_count(), 8);
}
