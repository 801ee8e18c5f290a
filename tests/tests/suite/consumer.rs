//! What consumers get on the host: contracts, plans, the codec, and operations of their own.

use mathblocks::consumer::{Arena, Selection, SlotPlan, abi_fingerprint, check_abi};
use mathblocks::{Catalog, DeviceWorker, Edge, Kind, NamedBuilder, Operation, Program, Type, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

const BASE: u64 = 0x1000;

fn plan(id: &str, operands: &[SlotPlan]) -> mathblocks::Result<SlotPlan> {
    Operation::find(id)?.plan(operands)
}

#[test]
fn the_codec_keeps_every_kind() {
    let cases = Operation::all().flat_map(Operation::regression_cases);
    let values: Vec<_> = cases.flat_map(|case| case.operands.into_iter().chain([case.expected])).collect();
    assert!(
        Kind::ALL.iter().all(|&kind| values.iter().any(|value| value.kind() == kind && value.is_valid()))
    );
    let mut arena = Arena::new();
    let slots: Vec<_> = values.iter().map(|value| arena.input(value).unwrap()).collect();
    let image = arena.encode(BASE).unwrap();
    for (slot, value) in slots.into_iter().zip(values) {
        assert_eq!(arena.decode(slot, BASE, &image).unwrap(), value);
    }
}

#[test]
fn a_slot_has_the_documented_bytes() {
    let mut arena = Arena::new();
    arena.input(&Value::matrix(2, 3, vec![1.5; 6]).unwrap()).unwrap();
    let image = arena.encode(BASE).unwrap();
    assert_eq!(image[8..16], (BASE + 48).to_le_bytes());
    assert_eq!(image[24..48], [0, 1, 2, 3, 6, 6].map(i32::to_le_bytes).concat());
    assert_eq!(image[48..56], 1.5_f64.to_le_bytes());
}

#[test]
fn a_corrupt_slot_is_rejected() {
    let graph = Value::graph(2, vec![Edge { from: 0, to: 1, weight: 1.0 }]).unwrap();
    let flags = Value::boolean_vector([true]).unwrap();
    for (value, offset, word, fault) in [
        (vector([1.0]), 8, 0, "addresses"),
        (vector([1.0]), 28, 2, "`valid`"),
        (vector([1.0]), 32, 5, "do not fit together"),
        (vector([1.0]), 40, 2, "above the capacity"),
        (vector([1.0]), 40, -1, "negative"),
        (vector([1.0]), 44, 9, "capacity have changed"),
        (vector([1.0]), 52, -1, "not finite"),
        (scalar(1.0), 4, -1, "not finite"),
        (flags, 48, 2, "not 0 or 1"),
        (graph, 52, 2, "out of range"),
    ] {
        let mut arena = Arena::new();
        arena.input(&value).unwrap();
        let mut image = arena.encode(BASE).unwrap();
        image[offset..offset + 4].copy_from_slice(&i32::to_le_bytes(word));
        let message = arena.decode(0, BASE, &image).unwrap_err().to_string();
        assert!(message.contains("slot 0 is corrupt") && message.contains(fault), "{message}");
        assert!(arena.decode(0, BASE, &image[1..]).is_err() && arena.decode(1, BASE, &image).is_err());
    }
}

#[test]
fn plans_follow_sizes_bounds_and_computed_counts() {
    let x = SlotPlan::of(&vector((0..100).map(f64::from)));
    let windows = |x, width| plan("sequence.rolling-median@1", &[x, width]).unwrap();
    let known = windows(x, SlotPlan::of(&scalar(10.0)));
    assert_eq!((known.capacity(), known.ty().to_string()), (91, "vector[91]".into()));
    // Neither a bad width nor a computed one takes scratch away.
    let computed = windows(x, plan("vector.length@1", &[x]).unwrap());
    assert_eq!((computed.capacity(), computed.scratch_bytes()), (0, known.scratch_bytes()));
    assert_eq!(windows(x, SlotPlan::of(&scalar(-1.0))).scratch_bytes(), known.scratch_bytes());
    assert!(plan("vector.sort@1", &[computed]).unwrap_err().to_string().contains("too uncertain"));
    assert_eq!(plan("vector.sort@1", &[computed.with_capacity(50).unwrap()]).unwrap().capacity(), 50);
    let distinct = plan("vector.unique@1", &[x]).unwrap();
    assert_eq!((distinct.capacity(), distinct.ty()), (100, Type::vector()));
    assert!(Operation::find("vector.sum@1").unwrap().result_type(&[Type::scalar()]).is_err());
}

#[test]
fn only_our_own_abi_fingerprint_is_accepted() {
    let manifest: serde_json::Value = serde_json::from_str(&Selection::all().manifest()).unwrap();
    assert!(check_abi(manifest["abi_fingerprint"].as_str().unwrap()).is_ok());
    assert!(check_abi(&"0".repeat(64)).unwrap_err().to_string().contains(abi_fingerprint()));
    let fingerprints: std::collections::HashSet<_> =
        Operation::all().map(|op| op.contract().fingerprint).collect();
    assert_eq!(fingerprints.len(), manifest["operations"].as_array().unwrap().len());
}

#[test]
fn a_selection_keeps_whole_names_and_refuses_unknown_ones() {
    let header = Selection::only(&["vector.add", "boolean"]).unwrap().header();
    assert!(header.contains("MATHBLOCKS_VECTOR_ADD_V1_FAMILY = 10, MATHBLOCKS_VECTOR_ADD_V1_OPCODE = 2,"));
    assert!(
        header.contains("BOOLEAN_AND_V1")
            && !header.contains("ADD_SCALAR")
            && !header.contains("BOOLEAN_VECTOR")
    );
    assert!(Selection::only(&["vector.ad"]).unwrap_err().to_string().contains("`vector.ad`"));
}

#[test]
fn an_operation_of_the_users_own_runs_on_the_cpu_and_a_device_refuses_it_by_name() {
    let mut catalog = Catalog::new();
    let from_a_vector = |types: &[Type]| match types {
        [ty] if ty.kind() == Kind::Vector => Ok(Type::scalar()),
        _ => Err("one vector".into()),
    };
    catalog
        .register("mine.last@1", from_a_vector, |x| Value::scalar(*x[0].as_reals()?.last()?).ok())
        .unwrap();
    catalog.register("mine.liar@1", from_a_vector, |x| Some(x[0].clone())).unwrap();
    assert!(catalog.register("vector.sum@1", from_a_vector, |_| None).is_err());
    assert!(catalog.register("mine.last", from_a_vector, |_| None).is_err());
    let build = |id, x| {
        let mut builder = NamedBuilder::new();
        builder.constant("x", x).apply("y", id, &["x"]).apply("z", "scalar.square@1", &["y"]);
        builder.output("z", "z").build_with(&catalog)
    };
    let run = |id, x| Worker::reference().run(&build(id, x)?, &[]).map(|outputs| outputs["z"].clone());
    assert_eq!(run("mine.last@1", vector([1.0, 3.0])).unwrap(), scalar(9.0));
    assert!(!run("mine.last@1", vector([])).unwrap().is_valid());
    assert!(
        run("mine.last@1", scalar(1.0))
            .unwrap_err()
            .to_string()
            .ends_with("expected one vector, found scalar")
    );
    assert!(
        run("mine.liar@1", vector([1.0])).unwrap_err().to_string().contains("the result: expected scalar")
    );

    let program = build("mine.last@1", vector([1.0])).unwrap();
    assert!(DeviceWorker::simulated().run(&program, &[]).unwrap_err().to_string().contains("`mine.last@1`"));
    assert!(Program::from_json(&program.to_json()).is_err());
    assert_eq!(
        Program::from_json_with(&program.to_json(), &catalog).unwrap().fingerprint(),
        program.fingerprint()
    );
}
