//! `parameter a = 1.5`: a scalar input with a default, wherever programs run.

use mathblocks::study::{Source, Study};
use mathblocks::{
    BatchInput, DeviceWorker, NamedBuilder, Outputs, Parameter, Placed, Population, Program, Result,
};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

fn read(text: &str) -> Program {
    Program::from_text(text).unwrap_or_else(|error| panic!("{error}"))
}

fn workers() -> [Worker; 2] {
    [Worker::reference(), Worker::simulated()]
}

#[test]
fn parameters_print_and_are_stored_as_they_were_declared() {
    let text = "parameter a = 1.5\ninput x: scalar\nparameter b = -2 in -10..0.5\nparameter c = 1e-7 in 0..\n\
        parameter \"d e\" = 3<1, 0, 0, 0> in ..1e300\noutput y = a * x\n";
    let program = read(text);
    assert_eq!(program.to_text(), text);
    assert!(program.to_json().contains("\"version\": 3"));
    assert_eq!(Program::from_json(&program.to_json()).unwrap().to_text(), text);
    assert_eq!(program.parameter("b"), Some(&Parameter::new(-2.0).within(-10.0, 0.5)));
    assert_eq!(Vec::from_iter(program.parameters().map(|(name, _)| name)), ["a", "b", "c", "d e"]);

    let short = read("parameter a = +1 in -pi..pi, b = .5 in 0.., c = 2; output a");
    assert_eq!(short.parameter("a").unwrap().upper, std::f64::consts::PI);
    let named = NamedBuilder::new().parameter("a", Parameter::new(1.0)).output("a", "a").build().unwrap();
    let declarations = ["parameter a = 1", "parameter a = 2", "parameter a = 1 in 0..", "input a: scalar"];
    let same =
        declarations.map(|line| read(&format!("{line}; output a")).fingerprint() == named.fingerprint());
    assert_eq!(same, [true, false, false, false]);
    assert_eq!(named.with_defaults(&[("a", 2.0)]).unwrap().to_text(), "parameter a = 2\noutput a\n");
}

#[test]
fn the_word_is_still_a_name() {
    let program = read("input in: scalar; parameter = 2; output y = parameter * in");
    assert_eq!((program.parameters().len(), program.to_json().contains("\"version\": 1")), (0, true));
}

#[test]
fn a_bad_declaration_is_refused_with_its_cause() {
    let cases = [
        ("parameter a", "`=` and a default"),
        ("parameter a = b", "expected a number"),
        ("parameter a = 2i", "a real number"),
        ("parameter a = 5 in 0..1", "a number in 0..1"),
        ("parameter a = 1 in 2..0", "above its upper bound"),
        ("parameter a = 1 in 0..2<1, 0, 0, 0>", "the unit of the default"),
        ("parameter a = 1, a = 2", "`a`"),
        ("loop k in 0..2 { parameter a = 1 }", "outside functions and loops"),
    ];
    for (text, cause) in cases {
        let message = Program::from_text(&format!("{text}; output y = 1")).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let json = read("parameter a = 1; output a").to_json().replace("scalar", "vector");
    assert!(Program::from_json(&json).unwrap_err().to_string().contains("only a scalar"));
    assert!(Program::builder().parameter("a", Parameter::new(f64::NAN)).is_err());
}

#[test]
fn runs_batches_and_studies_take_the_default_or_what_is_given() {
    let program = read(
        "input x: scalar; parameter a = 2 in 0..10; loop k in 0..2 with y = x { next y = y * a + 2 }; output y",
    );
    for worker in workers() {
        let run =
            |inputs: &[_]| worker.run(&program, inputs).map(|outputs| outputs["y"].as_scalar().unwrap());
        assert_eq!(run(&[("x", scalar(1.0))]), Ok(10.0));
        assert_eq!(run(&[("x", scalar(1.0)), ("a", scalar(3.0))]), Ok(17.0));
        assert!(
            run(&[("x", scalar(1.0)), ("a", scalar(11.0))]).unwrap_err().to_string().contains("in 0..10")
        );

        let batch = |inputs: &[_]| {
            worker.run_batch(&program, inputs).map(|batch| batch.scalars("y").unwrap().to_vec())
        };
        let x = || ("x", BatchInput::Scalars(&[0.0, 1.0]));
        assert_eq!(batch(&[x()]), Ok(vec![6.0, 10.0]));
        assert_eq!(batch(&[x(), ("a", BatchInput::Scalars(&[1.0, 3.0]))]), Ok(vec![4.0, 17.0]));
        assert!(batch(&[x(), ("a", BatchInput::Scalars(&[1.0, -3.0]))]).is_err());

        let worker = [worker];
        let mean = |study: Study| study.run(&worker).unwrap().summary("y").unwrap().mean.scalar();
        assert_eq!(mean(Study::new(&program, Source::Indices("x", 0..2))), Some(8.0));
        assert_eq!(
            mean(Study::new(&program, Source::Indices("x", 0..2)).input("a", scalar(3.0))),
            Some(12.5)
        );
        assert_eq!(mean(Study::new(&program, Source::Indices("a", 0..2)).input("x", scalar(1.0))), Some(3.5));
    }
}

#[test]
fn changing_a_parameter_of_a_resident_program_plans_nothing() {
    let program = read("input x: vector; parameter a = 2; output y = sum(x * a) + sum(x * 2)");
    let resident = DeviceWorker::simulated().compile(&program, &[("x", vector([1.0, 2.0]))]).unwrap();
    assert_eq!(resident.execute().unwrap()["y"].as_scalar(), Some(12.0));
    let before = resident.counters();
    assert_eq!(resident.run(&[("a", scalar(5.0))]).unwrap()["y"].as_scalar(), Some(21.0));
    assert_eq!(resident.run(&[("x", vector([1.0, 1.0]))]).unwrap()["y"].as_scalar(), Some(14.0));
    assert_eq!(resident.counters().plans, before.plans);

    let placed = DeviceWorker::simulated().run_in_place(&program, &[("x", Placed::Host(vector([1.0, 2.0])))]);
    assert_eq!(Outputs::download(&program, &placed.unwrap()).unwrap()["y"].as_scalar(), Some(12.0));
}

#[test]
fn in_a_population_a_parameter_belongs_to_its_formula() {
    let texts = [
        "parameter a = 2; input x: vector; output y = sum(x * a)",
        "parameter a = 3; input x: vector; loop k in 0..1 with y = 0 { next y = sum(x * a) }; output y",
        "parameter a = 2; input x: vector; output y = sum(x * a)",
        "parameter a = 4 in 0..5; input x: vector; output y = sum(x * a) + sum(x * 2) - 2",
    ];
    let mut population = Population::new(&texts.map(read)).unwrap();
    let ys = |results: Result<Vec<Result<Outputs>>>| {
        Vec::from_iter(
            results.unwrap().into_iter().map(|outputs| outputs.ok().and_then(|found| found["y"].as_scalar())),
        )
    };
    let inputs = [("x", vector([0.5, 0.5])), ("a", scalar(7.0))];
    let resident = DeviceWorker::simulated().compile_population(&population, &inputs[..1]).unwrap();
    for worker in workers() {
        assert_eq!(ys(worker.run_population(&population, &inputs[..1])), [2.0, 3.0, 2.0, 4.0].map(Some));
        assert_eq!(ys(worker.run_population(&population, &inputs)), [Some(7.0), Some(7.0), Some(7.0), None]);
    }
    let before = resident.counters();
    for formula in 1..4 {
        let value = [("a", scalar(formula as f64 / 2.0))];
        population.set_parameters(formula, &value).unwrap();
        resident.set_parameters(formula, &value).unwrap();
    }
    assert_eq!(ys(resident.execute()), [2.0, 0.5, 1.0, 1.5].map(Some));
    assert_eq!(resident.counters().plans, before.plans);
    for worker in workers() {
        assert_eq!(ys(worker.run_population(&population, &inputs)), [7.0, 0.5, 1.0, 1.5].map(Some));
    }
    for (formula, name) in [(4, "a"), (0, "x"), (3, "a")] {
        assert!(population.set_parameters(formula, &[(name, scalar(9.0))]).is_err());
    }
}
