//! One random draw must not serve as both a uniform and a normal number.

use mathblocks::{FormulaBuilder, NamedBuilder, Program, TextOptions, Type};
use mathblocks_tests::{TestWorker, Worker, scalar};

fn read(first: &str, second: &str) -> mathblocks::Result<Program> {
    Program::from_text(&format!(
        "input i, n: scalar\noutput a = random.{first}\noutput b = 2 * random.{second}"
    ))
}

#[test]
fn text_refuses_draws_that_provably_coincide() {
    for (first, second) in [
        ("uniform(7, 0, i)", "normal(7, 0, i)"),
        ("normal@1(7, 0, i)", "uniform@1(7, -0.0, i)"),
        ("uniform(n, 2 + 3, floor(i / 2.5))", "normal(n, 5, floor(i / 2.5))"),
        ("uniform(7, 0, 2 * i + 1)", "normal(7, 0, 3 + i * 2 - 2)"),
        ("uniform-vector(7, i, 0, 252)", "normal-vector(7, i, 251, 252)"),
        ("uniform-vector(7, 0, n * i, n)", "normal-vector(7, 0, n * i, n)"),
        ("normal-vector(7, 0, 10 * i, 10)", "uniform(7, 0, 10 * i + 9)"),
    ] {
        let error = read(first, second).unwrap_err();
        assert_eq!((error.line(), error.column()), (Some(3), Some(16)), "{error}");
        let words = ["on line 2", "one draw", "another stream", "normal-quantile(u)"];
        assert!(words.iter().all(|words| error.to_string().contains(words)), "{error}");
    }
    let jump = "where(random.uniform(1, 0, 5) < 0.1, random.normal(1, 0, 5), 0)";
    assert!(Program::from_expression(jump, &TextOptions::default()).is_err());
    let nested =
        "sum(random.uniform-vector(1, 0, 0, 99)) + random.uniform(1, 0, 3) + random.normal(1, 0, 50)";
    assert!(Program::from_expression(nested, &TextOptions::default()).is_err());
}

#[test]
fn text_accepts_draws_that_differ_or_are_the_same_number() {
    for (first, second) in [
        ("uniform(7, 0, i)", "normal(7, 1, i)"),
        ("uniform(7, 0, i)", "normal(8, 0, i)"),
        ("uniform(7, n, i)", "normal(7, n + 1, i)"),
        ("uniform(7, 0, 2 * i)", "normal(7, 0, 2 * i + 1)"),
        ("normal(7, 0, i)", "normal(7, 0, i)"),
        ("uniform-vector(7, i, 0, 252)", "normal-vector(7, i, 252, 252)"),
        ("uniform-vector(7, i, 0, n)", "normal-vector(7, i, n, n)"),
        ("uniform-vector(7, 0, i, 0)", "normal(7, 0, i)"),
    ] {
        read(first, second).unwrap();
    }
    Program::from_text("unused = random.uniform(7, 0, 0); output z = random.normal(7, 0, 0)").unwrap();
}

#[test]
fn handles_refuse_it_at_their_line() {
    let formula = FormulaBuilder::new();
    let i = formula.input("i", Type::scalar());
    let u = formula.call("random.uniform", &[&7.0, &0.0, &i]);
    let line = line!() + 1;
    let z = formula.call("random.normal", &[&7.0, &0.0, &i]);
    let error = formula.output("y", u * z).build().unwrap_err().to_string();
    assert!(error.contains(&format!("draws.rs:{line}:")) && error.contains("another stream"), "{error}");
}

#[test]
fn a_stored_program_still_runs_and_the_cure_has_its_bits() {
    let mut builder = NamedBuilder::new();
    builder.input("i", Type::scalar()).constant("seed", scalar(7.0)).constant("stream", scalar(0.0));
    builder.apply("u", "random.uniform@1", &["seed", "stream", "i"]).output("u", "u");
    builder.apply("z", "random.normal@1", &["seed", "stream", "i"]).output("z", "z");
    let stored = Program::from_json(&builder.build().unwrap().to_json()).unwrap();
    assert!(stored.to_text().starts_with("# This text does not read back: `random.normal` has the same"));

    let cured = stored.to_text().replace("random.normal(seed, stream, i)", "normal-quantile(u)");
    let run = |program| Worker::reference().run(program, &[("i", scalar(3.0))]).unwrap();
    assert_eq!(run(&Program::from_text(&cured).unwrap()), run(&stored));
    Program::from_text("u = random.uniform-vector(7, 0, 0, 3); output z = normal-quantile(u)").unwrap();
}
