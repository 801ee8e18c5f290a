//! `ops`, `explain`, `verify` and `run --check`.

use mathblocks::Program;

use crate::{Desk, mathblocks};

#[test]
fn ops_searches_and_explains() {
    let desk = Desk::with(&[]);
    let found = desk.run("ops Rolling mean").1;
    assert!(found.starts_with("sequence.rolling-mean@1(") && !found.contains("vector.sum@1"), "{found}");
    let explained = desk.run("ops vector.sum").1;
    assert!(explained.contains("rounded once") && explained.contains("family 10, opcode 48"), "{explained}");
    assert_eq!(desk.run("ops vector.sum@1").1, explained);
    desk.refuses("ops vectr.sum", "did you mean `vector.sum@1`?");
    desk.refuses("ops vector.sum@9", "use vector.sum@1");
}

#[test]
fn ops_marks_a_version_that_is_not_the_newest() {
    let desk = Desk::with(&[]);
    for command in ["ops", "ops solve", "ops matrix.solve"] {
        let out = desk.run(command).1;
        let heading = |id| out.lines().find(|line| line.starts_with(id)).unwrap();
        assert!(heading("matrix.solve@1").ends_with("superseded by matrix.solve@2"), "{out}");
        assert!(!heading("matrix.solve@2").contains("superseded"), "{out}");
    }
    desk.refuses("ops matrix.slove", "did you mean `matrix.solve@2`?");
}

#[test]
fn explain_shows_types_fusion_memory_and_fingerprint() {
    let text = "input x: vector\nsquare = x * x\n\"a \\\"b\\\"\" = square + x\noutput y = vector.reverse(\"a \\\"b\\\"\")";
    let desk = Desk::with(&[("p.mb", text)]);
    let fingerprint = Program::from_text(text).unwrap().fingerprint();
    let open = desk.run("explain p.mb").1;
    let settled = desk.run("explain p.mb -i x=[1,2,3]").1;
    assert!(open.contains("vector[?]") && open.contains("still open"), "{open}");
    for expected in
        ["vector[3]", "(fused)", "3 operation(s) in 2 step(s)", "48 B at the peak", &fingerprint.to_string()]
    {
        assert!(settled.contains(expected), "{expected} is not in {settled}");
    }
    let graph = desk.run("explain p.mb --dot").1;
    assert!(
        graph.starts_with("digraph") && graph.contains(" n1; n2; }") && graph.contains(r#"a \\\"b\\\"\n"#),
        "{graph}"
    );
    desk.run("explain p.mb --dot p.dot");
    assert_eq!(desk.read("p.dot"), graph);
    assert_eq!(Program::from_json(&desk.run("explain p.mb --json").1).unwrap().fingerprint(), fingerprint);
}

#[test]
fn verify_passes_on_both_devices() {
    for device in ["cpu", "simulated"] {
        let (code, out, _) = mathblocks(&["verify", "vector.sum", "--device", device], b"");
        assert!(code == 0 && out.starts_with("1 of 1 operations passed"), "{out}");
    }
}

#[test]
fn check_says_that_the_devices_agree() {
    let desk = Desk::with(&[("p.mb", "input x: vector\noutput y = mean(exp(x))")]);
    let (code, out, message) = desk.run("run p.mb -i x=[1,2] --check --device simulated");
    assert!(code == 0 && message.contains("agree in every bit"), "{message}");
    assert_eq!(out, desk.run("run p.mb -i x=[1,2]").1);
    #[cfg(not(feature = "cuda"))]
    desk.refuses("run p.mb -i x=[1,2] --check", "--features cuda");
}
