//! A name without a version means the newest, and whatever is older is pinned and marked.

use mathblocks::consumer::Selection;
use mathblocks::{Catalog, FormulaBuilder, Operation, Program, TextOptions, Type};

use super::{options, parse};

fn last_id(program: &Program) -> &str {
    program.nodes().last().unwrap().operation_id().unwrap()
}

#[test]
fn every_kind_of_name_means_the_newest_unless_it_is_pinned() {
    for (text, id) in [
        ("matrix.inverse(m)", "matrix.inverse@2"),
        ("inverse(m)", "matrix.inverse@2"),
        ("inv(m)", "matrix.inverse@2"),
        ("matrix.inverse@1(m)", "matrix.inverse@1"),
        ("inv@1(m)", "matrix.inverse@1"),
        ("inv@2(m)", "matrix.inverse@2"),
        ("perron_value(m, 9)", "matrix.perron-value@2"),
        ("det(m)", "matrix.determinant@1"),
    ] {
        assert_eq!(last_id(&parse(text)), id, "{text}");
        let formula = FormulaBuilder::new();
        let name = text.split('(').next().unwrap();
        let m = formula.input("m", Type::matrix());
        let term = if text.contains(',') { m.call(name, &[&9.0]) } else { m.call(name, &[]) };
        assert_eq!(last_id(&formula.output("value", term).build().unwrap()), id, "{text}");
    }
}

#[test]
fn text_and_json_keep_the_version_of_every_operation() {
    for operation in Operation::all() {
        let operands = operation.regression_cases().swap_remove(0).operands;
        let list: Vec<_> = operands.iter().map(|value| serde_json::to_string(value).unwrap()).collect();
        let program = parse(&format!("{}({})", operation.id(), list.join(", ")));
        let text = program.to_text();
        let newer = operation.superseded_by();
        assert_eq!(text.contains(operation.id()), newer.is_some(), "{text}");
        assert_eq!(last_id(&Program::from_text(&text).unwrap()), operation.id());
        assert_eq!(last_id(&Program::from_json(&program.to_json()).unwrap()), operation.id());

        let explanation = program.explain(&[]).unwrap();
        let mark = format!("superseded by {}", newer.map_or("", Operation::id));
        for report in [explanation.to_string(), explanation.to_dot()] {
            assert_eq!(report.contains(&mark), newer.is_some(), "{report}");
        }
    }
}

#[test]
fn a_panel_follows_the_version_of_its_operation() {
    let pinned = parse("each-row:solve@1(m, m)");
    let newest = parse("each-row:solve(m, m)");
    assert_eq!([last_id(&pinned), last_id(&newest)], ["each-row:matrix.solve@1", "each-row:matrix.solve@2"]);
    assert!(pinned.to_text().contains("each-row:matrix.solve@1(m, m)"));
    assert!(newest.to_text().contains("each-row:matrix.solve(m, m)"));
    assert!(pinned.explain(&[]).unwrap().to_string().contains("superseded by matrix.solve@2"));
}

#[test]
fn the_users_own_names_mean_their_newest_versions_too() {
    let mut catalog = Catalog::new();
    for id in ["mine.same@2", "mine.same@10", "log@2", "scalar.sine@7"] {
        catalog.register(id, |types| Ok(types[0]), |operands| Some(operands[0].clone())).unwrap();
    }
    let options: TextOptions = options().catalog(&catalog);
    for (text, id) in [
        ("mine.same(a)", "mine.same@10"),
        ("mine.same@2(a)", "mine.same@2"),
        ("log(ln(a))", "log@2"),
        ("scalar.sine(a)", "scalar.sine@1"),
        ("scalar.sine@7(a)", "scalar.sine@7"),
    ] {
        let program = Program::from_expression(text, &options).unwrap();
        assert_eq!(last_id(&program), id);
        let read = Program::from_text_with(&program.to_text(), &options).unwrap();
        assert_eq!(read.fingerprint(), program.fingerprint(), "{text}");
    }
}

#[test]
fn a_later_version_has_its_own_opcode_and_its_own_name_in_the_header() {
    for old in Operation::all().filter(|operation| operation.id().ends_with("@1")) {
        let Some(new) = old.superseded_by() else { continue };
        let opcode = old.opcode() + 1000 * (new.contract().version as i32 - 1);
        assert_eq!((new.family(), new.opcode()), (old.family(), opcode), "{}", new.id());
    }
    let header = Selection::only(&["matrix.solve"]).unwrap().header();
    assert!(header.contains("MATHBLOCKS_MATRIX_SOLVE_V1_OPCODE = 41,"), "{header}");
    assert!(header.contains("MATHBLOCKS_MATRIX_SOLVE_V2_OPCODE = 1041,"), "{header}");
}

#[test]
fn no_signature_shows_rust() {
    for operation in Operation::all() {
        let signature = operation.to_string();
        let (_, result) = signature.split_once(" -> ").unwrap();
        assert!(!result.contains(['.', '|', '?', '_', ':']), "{signature}");
    }
    let shapley = Operation::find("cooperative.shapley-values@1").unwrap().to_string();
    assert!(shapley.ends_with("-> vector[log2(m)]<U>"), "{shapley}");
}
