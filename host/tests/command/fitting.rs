//! `mathblocks fit`, and parameters in the other commands.

use serde_json::{Value as Json, json};

use super::Desk;

const LINE: &str = "input x, y: vector\nparameter a = 1 in 0..10, b = 0\noutput residual = a * x + b - y\n";
const FIT: &str = "fit line.mb --input x=data.csv:x --input y=data.csv:y";

/// The points lie 1 above, below, below and above the line 2 x + 3.
fn desk() -> Desk {
    Desk::with(&[("line.mb", LINE), ("data.csv", "x,y\n-1,2\n0,2\n1,4\n2,8\n")])
}

fn json_of(desk: &Desk, arguments: &str) -> Json {
    let (code, out, message) = desk.run(&format!("{arguments} --json"));
    assert_eq!(code, 0, "{message}");
    out.parse().unwrap()
}

#[track_caller]
fn assert_near(found: &Json, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-9, "{found} is not {expected}");
}

#[test]
fn a_fit_prints_its_parameters_as_json_or_as_a_table() {
    let desk = desk();
    let result = json_of(&desk, FIT);
    assert_near(&result["parameters"]["a"]["value"], 2.0);
    assert_near(&result["parameters"]["a"]["standard_error"], 0.4_f64.sqrt());
    assert_near(&result["loss"], 4.0);
    assert!(result["stopped"] == "converged" && result["steps"].as_u64() > Some(0), "{result}");
    assert_eq!(json_of(&desk, &format!("{FIT} --device simulated")), result);

    let (_, table, _) = desk.run(&format!("{FIT} --restarts 3 --seed 7"));
    for part in ["a          2      0.632\n", "4, the sum of 4 squared", "4 of 4 reached", "converged after"]
    {
        assert!(table.contains(part), "{table}");
    }
    let held = json_of(&desk, &format!("{FIT} --input a=4 --hold a"));
    assert_eq!(held["parameters"]["a"], json!({ "value": 4.0, "standard_error": null, "held": true }));
    assert_near(&held["parameters"]["b"]["value"], 2.0);
}

#[test]
fn a_fit_writes_its_program_and_its_picture() {
    let desk = desk();
    for file in ["fitted.mb", "fitted.json"] {
        assert_eq!(desk.run(&format!("{FIT} --output {file} --plot fit.svg")).0, 0);
        let residuals = json_of(&desk, &format!("run {file} --input x=[10] --input y=[0]"));
        assert_near(&residuals["residual"]["value"][0], 23.0);
    }
    let svg = desk.read("fit.svg");
    assert!(svg.contains("data and fit against x") && svg.contains("residuals against x"), "{svg}");
    assert_eq!(svg.matches("<circle").count(), 8);
    desk.refuses(&format!("{FIT} --plot fit.png"), "must end in .svg");
    desk.refuses(&format!("{FIT} --output line.mb"), "line.mb");
    assert_eq!(desk.read("line.mb"), LINE);
}

#[test]
fn empty_cells_of_a_series_are_left_out() {
    let desk = desk();
    desk.write("line.mb", LINE.replace("vector", "series"));
    desk.write("data.csv", "x,y\n-1,2\n0,2\n7,\n1,4\n,9\n2,8\n");
    let result = json_of(&desk, &format!("{FIT} --plot fit.svg"));
    assert_near(&result["parameters"]["b"]["value"], 3.0);
    assert_eq!(result["residuals"], 4);
}

#[test]
fn a_fit_that_does_not_converge_says_why() {
    let desk = desk();
    let (code, _, message) = desk.run(&format!("{FIT} --steps 0"));
    assert!(code == 0 && message.contains("not converged"), "{message}");
    desk.write("line.mb", LINE.replace("a * x", "log(a * x)"));
    let (code, out, message) = desk.run(&format!("{FIT} --json --plot fit.svg"));
    assert!(code == 1 && out.contains("\"invalid-start\"") && message.contains("line 3"), "{out}{message}");
    assert!(!desk.path("fit.svg").exists());
    desk.refuses("fit line.mb --input x=data.csv:x", "`--input y=...`");
    desk.refuses(&format!("{FIT} --input a=11"), "in 0..10");
}

#[test]
fn a_parameter_takes_its_input_or_its_column_or_else_its_default() {
    let desk = Desk::with(&[
        ("scale.mb", "input x: scalar; parameter a = 2; output y = a * x"),
        ("x.csv", "x\n1\n3\n"),
        ("both.csv", "a,x\n10,1\n20,3\n"),
    ]);
    assert_eq!(
        [desk.y("run scale.mb --input x=3"), desk.y("run scale.mb --input x=3 --input a=5")],
        [6.0, 15.0]
    );
    let rows = [
        ("--batch x.csv", "y\n2\n6\n", 4.0),
        ("--batch both.csv", "y\n10\n60\n", 35.0),
        ("--batch both.csv --input a=1", "y\n1\n3\n", 2.0),
        ("--samples x=1..3", "x,y\n1,2\n2,4\n", 3.0),
    ];
    for (arguments, table, mean) in rows {
        assert_eq!(desk.run(&format!("run scale.mb {arguments} --output out.csv")).0, 0);
        assert_eq!(desk.read("out.csv").replace(".0", ""), table, "{arguments}");
        assert_eq!(
            json_of(&desk, &format!("run scale.mb {arguments} --summary"))["summary"]["y"]["mean"],
            mean
        );
    }
    assert!(desk.run("explain scale.mb").1.contains("parameter 2"));
}
