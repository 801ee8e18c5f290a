//! `run --population` with a loss.

use serde_json::Value as Json;

use super::Desk;

const FILES: [(&str, &str); 3] = [
    ("data.csv", "x,y\n1,5\n2,7\n3,9\n"),
    ("list.txt", "# Candidates\nfn double(a) = a + a\ndouble(x)\nline = 1 * x + 1\nlog(-x)\nx +\n"),
    ("context.mb", "shift = mean(y) - mean(x)\nresidual = candidate - y\nloss = sum(residual ^ 2)\n"),
];
const RUN: &str = "run --population list.txt --input x=data.csv:x --input y=data.csv:y";

fn run(desk: &Desk, more: &[&str]) -> super::Outcome {
    super::mathblocks_in(desk.0.path(), &Vec::from_iter(RUN.split(' ').chain(more.iter().copied())), b"")
}

#[test]
fn each_line_is_scored_by_the_loss() {
    let desk = Desk::with(&FILES);
    for device in [&[][..], &["--device", "simulated", "--check"]] {
        let (status, out, errors) =
            run(&desk, &[&["--loss", "-sum(candidate - y)", "-o", "-"], device].concat());
        let lines = Vec::from_iter(out.lines());
        assert_eq!(
            lines[..3],
            ["line,formula,value,status", "3,double(x),9.0,ok", "4,line = 1 * x + 1,12.0,ok"]
        );
        assert!(lines[3].contains("invalid") && lines[4].contains("column 4"), "{out}");
        assert!(status == 1 && errors.contains("1 gave an invalid value and 1 an error"), "{errors}");
    }
}

#[test]
fn a_fitted_formula_is_printed_and_gives_its_loss() {
    let desk = Desk::with(&FILES);
    let scores = |more: &[&str]| {
        let (_, out, errors) = run(&desk, &[&["--context", "context.mb", "--json"], more].concat());
        serde_json::from_str::<Json>(&out).unwrap_or_else(|_| panic!("{errors}"))
    };
    let fitted = scores(&["--fit", "20"]);
    let formula = fitted[1]["fitted"].as_str().unwrap();
    let numbers = Vec::from_iter(formula.split(" * x + ").map(|number| number.parse::<f64>().unwrap()));
    assert!((numbers[0] - 2.0).abs() < 1e-10 && (numbers[1] - 3.0).abs() < 1e-10, "{formula}");

    desk.write("list.txt", format!("{formula}\nx + shift"));
    let again = scores(&[]);
    assert_eq!(again[0]["value"], fitted[1]["value"]);
    assert_eq!(
        serde_json::from_value::<mathblocks::Value>(again[1]["value"].clone()).unwrap().as_scalar(),
        Some(2.0)
    );
}

#[test]
fn a_wrong_loss_is_refused_before_any_result() {
    let desk = Desk::with(&FILES);
    for (more, message) in [
        (&["--loss", "sum(candidat)"][..], "candidate"),
        (&["--loss", "max(candidate)", "--fit", "3", "--json"], "needs a residual"),
        (&["--fit", "3"], "--loss"),
    ] {
        let (status, out, errors) = run(&desk, more);
        assert!(status == 2 && out.is_empty() && errors.contains(message), "{errors}");
    }
}
