//! Building, inspecting and storing programs.

use mathblocks::{CpuWorker, ErrorKind, NamedBuilder, Program, Type, Unit, Value};
use mathblocks_tests::{scalar, vector};

fn metres() -> Unit {
    Unit::from_exponents([(1, 1), (0, 1), (0, 1), (0, 1)]).unwrap()
}

fn sized(length: usize) -> Type {
    Type::vector().with_sizes(&[Some(length)]).unwrap()
}

/// `x op c`.
fn binary(op: &str, x: Type, c: Value) -> mathblocks::Result<Program> {
    NamedBuilder::new().output("out", "y").apply("y", op, &["x", "c"]).input("x", x).constant("c", c).build()
}

#[test]
fn units_and_sizes_flow_through_a_program() {
    let in_metres = sized(10).with_unit(metres()).unwrap();
    let scaled = binary("vector.scale@1", in_metres, scalar(2.0).with_unit(metres()).unwrap()).unwrap();
    assert_eq!(scaled.node(2).ty().to_string(), "vector[10]<2, 0, 0, 0>");
    assert_eq!(binary("sequence.rolling-mean@1", sized(10), scalar(4.0)).unwrap().node(2).ty(), sized(7));
    // A width without a result is no error, and leaves the size open.
    assert_eq!(
        binary("sequence.rolling-mean@1", sized(10), scalar(11.0)).unwrap().node(2).ty(),
        Type::vector()
    );
}

#[test]
fn a_refusal_names_the_node_and_both_types() {
    let message = |op, x, c| binary(op, x, c).unwrap_err().to_string();
    assert_eq!(
        message("vector.add@1", sized(3), vector([1.0])),
        "node `y` (vector.add@1): operand `y`: expected vector[n] with n = 3, found vector[1]"
    );
    assert!(message("vector.add@1", sized(1), scalar(1.0)).ends_with("expected a vector, found scalar"));
    let wrong_unit = message("vector.add@1", sized(1).with_unit(metres()).unwrap(), vector([1.0]));
    assert!(wrong_unit.ends_with("expected a vector with the unit <1, 0, 0, 0>, found vector[1]"));
    assert!(message("vector.add@7", sized(1), vector([1.0])).ends_with("no known version; use vector.add@1"));
    assert!(message("vector.sum@1", sized(1), vector([1.0])).ends_with("expected 1 operand(s), found 2"));
}

#[test]
fn cycles_and_missing_or_repeated_names_are_reported() {
    let mut builder = NamedBuilder::new();
    builder.apply("a", "scalar.square-root@1", &["b"]).output("out", "a");
    assert_eq!(
        builder.build().unwrap_err().to_string(),
        "node `a` (scalar.square-root@1): nothing is named `b`"
    );
    builder.apply("b", "scalar.square-root@1", &["c"]).apply("c", "scalar.square-root@1", &["b"]);
    assert_eq!(builder.build().unwrap_err().kind(), &ErrorKind::Cycle(vec!["b".into(), "c".into()]));
    assert_eq!(
        builder.input("a", Type::scalar()).build().unwrap_err().kind(),
        &ErrorKind::DuplicateName("a".into())
    );
}

#[test]
fn a_node_of_another_builder_is_refused() {
    let mut ours = Program::builder();
    let mut theirs = Program::builder();
    ours.input("x", Type::scalar()).unwrap();
    let foreign = theirs.input("x", Type::scalar()).unwrap();
    assert!(
        ours.apply("scalar.square-root@1", &[foreign]).unwrap_err().to_string().contains("another builder")
    );
}

#[test]
fn the_fingerprint_follows_topology_types_and_constants() {
    let fingerprint = |op, x, c| binary(op, x, scalar(c)).unwrap().fingerprint();
    let original = fingerprint("scalar.subtract@1", Type::scalar(), 0.0);
    let by_hand = |swapped: bool| {
        let mut builder = Program::builder();
        let c = builder.constant(scalar(0.0)).unwrap();
        let x = builder.input("x", Type::scalar()).unwrap();
        let y = builder.apply("scalar.subtract@1", &if swapped { [c, x] } else { [x, c] }).unwrap();
        builder.output("out", y).unwrap().build().unwrap().fingerprint()
    };
    assert_eq!(by_hand(false), original);
    assert_ne!(by_hand(true), original);
    assert_ne!(fingerprint("scalar.add@1", Type::scalar(), 0.0), original);
    assert_ne!(fingerprint("scalar.subtract@1", Type::scalar(), -0.0), original);
    assert_ne!(fingerprint("vector.scale@1", sized(2), 1.0), fingerprint("vector.scale@1", sized(3), 1.0));
}

#[test]
fn a_stored_program_comes_back_whole_and_a_newer_one_is_refused() {
    let program = binary("vector.scale@1", sized(2).with_unit(metres()).unwrap(), scalar(0.1 + 0.2)).unwrap();
    let text = program.to_json();
    let restored = Program::from_json(&text).unwrap();
    assert_eq!((restored.fingerprint(), restored.to_json()), (program.fingerprint(), text.clone()));
    let newer = Program::from_json(&text.replace("\"version\": 1", "\"version\": 4, \"more\": 0"));
    assert!(newer.unwrap_err().to_string().contains("format version 4"));
    assert!(
        Program::from_json(&text.replace("operands", "operand"))
            .unwrap_err()
            .to_string()
            .contains("`operand`")
    );
}

#[test]
fn unfit_inputs_are_refused_before_the_run() {
    let program = binary("vector.scale@1", sized(2), scalar(1.0)).unwrap();
    let worker = CpuWorker::new().unwrap();
    let message = |inputs: &[(&str, Value)]| worker.run(&program, inputs).unwrap_err().to_string();
    assert_eq!(message(&[]), "the input `x` has no value");
    assert_eq!(message(&[("x", vector([1.0]))]), "input `x`: expected vector[2], found vector[1]");
    assert!(message(&[("z", scalar(1.0))]).contains("nothing is named `z`"));
}

#[test]
fn a_chain_of_a_million_nodes_needs_no_deep_stack() {
    let work = || {
        let mut builder = NamedBuilder::new();
        for k in (1..=1_000_000).rev() {
            builder.apply(&k.to_string(), "scalar.add@1", &[&(k - 1).to_string(), "one"]);
        }
        let program = builder
            .input("0", Type::scalar())
            .constant("one", scalar(1.0))
            .output("out", "1000000")
            .build()
            .unwrap();
        let restored = Program::from_json(&program.to_json()).unwrap();
        assert_eq!(restored.fingerprint(), program.fingerprint());
        CpuWorker::new().unwrap().run(&restored, &[("0", scalar(0.5))]).unwrap()["out"].as_scalar()
    };
    assert_eq!(
        std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap(),
        Some(1_000_000.5)
    );
}
