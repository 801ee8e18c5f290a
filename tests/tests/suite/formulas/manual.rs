//! What the language's manual shows is true.

use mathblocks::{ErrorKind, Program};

use super::{evaluate, options, parse};

const MANUAL: &str = include_str!("../../../../docs/formulas.md");
const OTHER_PAGES: [&str; 5] = [
    include_str!("../../../../docs/fitting.md"),
    include_str!("../../../../docs/series.md"),
    include_str!("../../../../docs/models.md"),
    include_str!("../../../../docs/draws.md"),
    include_str!("../../../../docs/studies.md"),
];

/// The code in one column of the table under a heading.
fn cells(heading: &str, column: usize) -> Vec<&'static str> {
    let lines = MANUAL.lines().skip_while(|line| *line != heading).skip_while(|line| !line.starts_with('|'));
    let cells = lines.take_while(|line| line.starts_with('|')).filter_map(|row| row.split('|').nth(column));
    let code: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(!code.is_empty(), "{heading}");
    code
}

#[test]
fn its_formulas_are_read_and_printed() {
    let starts = OTHER_PAGES.into_iter().chain([MANUAL]).flat_map(|page| page.split("```mb").skip(1));
    let blocks: Vec<_> = starts.filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty());
    let programs = blocks.into_iter().map(|text| Program::from_text(text).unwrap_or_else(|e| panic!("{e}")));
    for program in programs.chain(cells("## Constants", 1).into_iter().chain(cells("## Calls", 2)).map(parse))
    {
        assert_eq!(Program::from_text(&program.to_text()).unwrap().fingerprint(), program.fingerprint());
    }
}

#[test]
fn its_short_names_exist() {
    for name in cells("### Short names", 1) {
        let error = Program::from_expression(&format!("{name}()"), &options()).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Arity { .. } | ErrorKind::Type { .. }), "{error}");
    }
}

#[test]
fn short_names_mean_what_they_do_elsewhere() {
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function); 20] = [
        ("sqrt", f64::sqrt),
        ("cbrt", f64::cbrt),
        ("exp", f64::exp),
        ("exp2", f64::exp2),
        ("log", f64::ln),
        ("log2", f64::log2),
        ("log10", f64::log10),
        ("log1p", f64::ln_1p),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
        ("asinh", f64::asinh),
        ("atanh", f64::atanh),
        ("sigmoid", |x| 1.0 / (1.0 + (-x).exp())),
    ];
    for (name, function) in functions {
        let found = evaluate(&format!("{name}(0.3)")).as_scalar().unwrap();
        assert!((found / function(0.3) - 1.0).abs() < 1e-15, "{name}");
        assert_eq!(evaluate(&format!("{name}([0.3])")).as_reals(), Some(&[found][..]), "{name}");
    }
}
