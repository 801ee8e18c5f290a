//! The `mathblocks` command, as a user calls it.

#![cfg(feature = "cli")]

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use mathblocks::{NamedBuilder, Type};
use serde_json::{Value as Json, json};

/// The exit code, standard output and standard error.
fn mathblocks(arguments: &[&str], input: &[u8]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mathblocks"));
    let mut child = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn file(name: &str, text: &str) -> String {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, text).unwrap();
    path.to_str().unwrap().into()
}

/// Takes the mean of the column `price` of a file with this text.
fn mean_of(name: &str, csv: &str) -> (i32, String, String) {
    let mut builder = NamedBuilder::new();
    builder.input("x", Type::vector()).apply("mean", "vector.mean@1", &["x"]).output("mean", "mean");
    let program = file(&format!("{name}.json"), &builder.build().unwrap().to_json());
    mathblocks(
        &["run", &program, "--json", "--input", &format!("x={}:price", file(&format!("{name}.csv"), csv))],
        b"",
    )
}

#[test]
fn eval_answers_every_line_and_survives_bad_ones() {
    let scalars = |op: &str, x: f64, y: f64| {
        json!({ "op": op, "inputs": [{ "kind": "scalar", "value": x }, { "kind": "scalar", "value": y }] })
            .to_string()
    };
    let huge = scalars("vector.repeat@1", 1.0, 2e9);
    let lines = [
        scalars("scalar.multiply@1", 6.0, 4.0),
        "{".into(),
        scalars("scalar.divide@1", 1.0, 0.0),
        scalars("scalar.add@2", 1.0, 1.0),
        huge,
    ];
    let input = [lines.join("\r\n").as_bytes(), b"\n\xff\n"].concat();
    for device in ["cpu", "simulated"] {
        let (code, out, _) = mathblocks(&["eval", "--device", device, "--threads", "2"], &input);
        let answers: Vec<Json> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!((code, answers.len(), &answers[0]), (0, 6, &json!({ "kind": "scalar", "value": 24.0 })));
        assert!(
            answers[1]["error"].is_string()
                && answers[2]["invalid"].is_string()
                && answers[5]["error"].is_string()
        );
        assert!(answers[3]["error"].as_str().unwrap().contains("use scalar.add@1"));
        assert!(answers[4]["error"].as_str().unwrap().contains("too little memory"));
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    for (name, csv) in [
        ("clean", "day,price\n1,1.5\n2,4.5\n"),
        ("windows", "\u{feff}\"Day\";\" PRICE \"\r\n1;1.5\r\n\r\n;\r\n2;\"4.5\""),
        ("titled", "Price\nExported, by day\n\nday\tprice\tnote\n1\t1.5\ta, b\n2\t+45e-1\n"),
        ("lone", "price\n1.5\n\n4.5\n"),
    ] {
        assert_eq!(
            mean_of(name, csv),
            (0, "{\"mean\":{\"kind\":\"scalar\",\"value\":3.0}}\n".into(), String::new()),
            "{name}"
        );
    }
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    for (name, csv, cause) in [
        ("gap", "day,price\n1,1.5\n\n2,\n", "line 4, column \"price\": the cell is empty"),
        ("comma", "day;price\n1;1,5\n", "line 2, column \"price\": \"1,5\" has a comma"),
        ("shifted", "day,price\n1,1,5\n", "the row has 3 cells"),
        ("total", "day,price\n1,1.5\nTotal,1.5\n", "the last row is labelled \"Total\""),
        ("nan", "price\nNaN\n", "not a finite number"),
        ("absent", "day,cost\n1,2\n", "[\"day\", \"cost\"]"),
        ("twice", "price,price\n1,2\n", "2 columns are named"),
    ] {
        let (code, _, message) = mean_of(name, csv);
        assert!(
            code == 2 && message.contains(cause) && message.contains(&format!("{name}.csv")),
            "{message}"
        );
    }
}

#[test]
fn an_invalid_output_has_its_own_exit_code() {
    let (code, out, _) = mean_of("empty", "price\n");
    assert!(code == 1 && out.contains("\"invalid\""), "{out}");
}

#[test]
fn the_sunspot_analysis_agrees_with_pandas_and_has_one_digest() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/sunspots");
    let run = |more: &[&str]| {
        let (program, input) = (format!("{examples}.json"), format!("activity={examples}.csv:SUNACTIVITY"));
        mathblocks(&[&["run", &program, "--input", &input], more].concat(), b"").1
    };
    let outputs: Json = serde_json::from_str(&run(&["--json"])).unwrap();
    // pandas: rolling(11).mean().corr(rolling(11).std(ddof=0))
    assert!(
        (outputs["mean_deviation_correlation"]["value"].as_f64().unwrap() - 0.9394241403936278).abs() < 1e-14
    );
    assert!(run(&[]).contains("\ndigest "));
    assert_eq!(run(&[]), run(&["--device", "simulated"]));
}

#[test]
#[cfg(not(feature = "cuda"))]
fn asking_for_a_gpu_never_falls_back_to_the_cpu() {
    let (code, out, message) = mathblocks(&["eval", "--device", "cuda:1"], b"");
    assert!(code == 2 && out.is_empty() && message.contains("--features cuda"), "{message}");
}

#[test]
fn ops_prints_one_contract_a_line() {
    let (_, out, _) = mathblocks(&["ops", "--json"], b"");
    let contracts: Vec<Json> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let sum = contracts.iter().find(|contract| contract["id"] == "vector.sum@1").unwrap();
    assert_eq!((&sum["family"], &sum["opcode"]), (&json!(10), &json!(48)));
    assert_eq!(sum["fingerprint"].as_str().unwrap().len(), 64);
    assert_eq!(contracts.len(), mathblocks::Operation::all().count());
}
