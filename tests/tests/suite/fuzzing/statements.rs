//! Functions, loops, gates, parameters, derivatives and indexing: as text, and as JSON of versions 2 and 3.

use fastrand::Rng;
use mathblocks::{BatchInput, BatchOptions, CpuOptions, Kind, Program, Value};
use mathblocks_tests::{scalar, texts, vector};

use super::stored::mutated_json;
use super::{
    assert_is_refusal, assert_is_refusal_within, assert_round_trips, fuzz, fuzz_with, has_small_numbers, pick,
};

const TEXTS: &[&str] = &[
    "input i: scalar\nfn f(a, b) = a * b + 1\nfn g(a) {\n  c = f(a, 2)\n  return c, -c\n}\np, q = g(i)\noutput y = f(p, q)\n",
    "input i: scalar\nfn turn(a, b) { return b, a + b }\nloop t in 0..5 with a = i, b = 1 while a < 9 {\n  next a, b = turn(a, b)\n  collect path = a\n}\noutput path, t\n",
    "input i: scalar\nloop r in 0..3 with m = [[1, i], [0, 1]] {\n  loop c in r..3 with v = m[0] { next v = m @ v }\n  next m = [v, m[-1]]\n  collect rows = v\n}\noutput y = rows[1, 0] + m[i][-1]\n",
    "input i: scalar\nparameter a = 1.5 in 0..10, b = -2<1, 0, 0, 0> in ..pi\nrequire big: a > i\nrequire log(a) < 2\noutput y = derivative(derivative(a ^ 3 * b, a), b)\n",
    "input i: scalar\nloop k in 0..6 with x = 1 {\n  y = x ^ 2 - i\n  next x = x - y / derivative(y, x)\n}\noutput x\noutput z = [x, 2][0] * random.normal(1, stream(\"z\", k), i)\n",
    "input x: vector\ninput s: series\nparameter a = 2 in 1..\nfn total(v) {\n  loop k in 0..len(v) with t = 0 { next t = t + v[k] }\n  return t\n}\noutput y = derivative(total(x * a), a), z = derivative(ts_std(s * a, 3, 2), a)[-1]\n",
];

fn sample(rng: &mut Rng) -> String {
    match rng.u8(..10) {
        0 => texts::with_a_loop(rng),
        1 => texts::with_gates(rng),
        2 => texts::with_derivatives(rng),
        _ => pick(rng, TEXTS).into(),
    }
}

/// It is explained and run, and a batch of it gives the same.
fn use_program(program: &Program) {
    let value = |kind| match kind {
        Kind::Scalar => scalar(1.0),
        Kind::Series => Value::series(vec![1.0, f64::NAN, 4.0, 2.0]).unwrap(),
        _ => vector([0.5, 2.0, -1.0, 3.0]),
    };
    let needed = program.inputs().filter(|(name, _)| program.parameter(name).is_none());
    let inputs = Vec::from_iter(needed.map(|(name, ty)| (name, value(ty.kind()))));
    drop(program.explain(&[]).map(|explanation| explanation.to_string()).inspect_err(assert_is_refusal));
    let worker = CpuOptions::default().threads(1).memory_limit(1 << 22).build().unwrap();
    let Ok(outputs) = worker.run(program, &inputs).inspect_err(assert_is_refusal) else { return };
    let column = |(name, value): &(_, Value)| {
        (*name, if *name == "i" { BatchInput::Index } else { BatchInput::Shared(value.clone()) })
    };
    let columns = Vec::from_iter(inputs.iter().map(column));
    let batch = worker.run_batch_with(program, &columns, &BatchOptions::new().samples(0..3));
    for (name, value) in outputs.iter() {
        drop(worker.diagnose(program, &inputs, name).inspect_err(assert_is_refusal));
        if let Ok(batch) = batch.as_ref().inspect_err(|error| assert_is_refusal(error)) {
            assert_eq!(batch.value(name, 1).as_ref(), Some(value), "{name}");
        }
    }
}

#[test]
fn mutated_statements_are_read_or_refused_at_a_place() {
    for text in TEXTS {
        use_program(&Program::from_text(text).unwrap_or_else(|error| panic!("{error}")));
    }
    fuzz(200, sample, |text| {
        let read = Program::from_text(text).inspect_err(|error| assert_is_refusal_within(error, text));
        read.inspect(assert_round_trips)
            .inspect(|program| _ = has_small_numbers(text).then(|| use_program(program)))
            .is_ok()
    });
}

/// How many sizes its inputs and those of its loops declare.
fn declared_sizes(program: &Program) -> usize {
    let json = program.to_json();
    let sizes = json.split("\"sizes\":[").skip(1).filter_map(|rest| rest.split(']').next());
    sizes.flat_map(|sizes| sizes.split(',')).filter(|size| *size != "null").count()
}

#[test]
fn mutated_stored_statements_are_read_or_refused() {
    let stored = |rng: &mut Rng| Program::from_text(pick(rng, TEXTS)).unwrap().to_json();
    let mutate = |rng: &mut Rng, text: &String| mutated_json(rng, text);
    fuzz_with(200, stored, mutate, |text| {
        let Ok(program) = Program::from_json(text).inspect_err(assert_is_refusal) else { return false };
        // JSON declares the sizes in a loop's body, and text takes them from the loop's operands.
        let again = Program::from_text(&program.to_text()).unwrap();
        let has_same_sizes = declared_sizes(&program) == declared_sizes(&again);
        assert_round_trips(if has_same_sizes { &program } else { &again });
        if has_small_numbers(&program.to_text()) {
            use_program(&program);
        }
        true
    });
}

#[test]
fn a_stored_gate_with_an_empty_name_comes_back_from_its_text() {
    let stored = Program::from_text("input x: scalar; require big: x > 1; output x").unwrap().to_json();
    assert_round_trips(&Program::from_json(&stored.replace("big", "")).unwrap());
}
