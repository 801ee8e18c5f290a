//! The `mathblocks` command, as a user calls it.

#![cfg(feature = "cli")]

mod batches;
mod checking;
mod csv;
mod factors;
mod files;
mod fitting;
mod labels;
mod parquet;
mod plots;
mod searches;
mod studies;
mod tables;
mod writing;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

/// The exit code, standard output and standard error.
type Outcome = (i32, String, String);

fn mathblocks_in(folder: &Path, arguments: &[&str], input: &[u8]) -> Outcome {
    let mut child = Command::new(env!("CARGO_BIN_EXE_mathblocks"))
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// Runs in the repository's root.
fn mathblocks(arguments: &[&str], input: &[u8]) -> Outcome {
    mathblocks_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), arguments, input)
}

/// A folder of files to run the command in.
struct Desk(tempfile::TempDir);

impl Desk {
    fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        files.iter().for_each(|(name, text)| desk.write(name, text));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The arguments have spaces between them.
    fn run(&self, arguments: &str) -> Outcome {
        mathblocks_in(self.0.path(), &Vec::from_iter(arguments.split_whitespace()), b"")
    }

    /// The data of the output `y`.
    #[track_caller]
    fn y(&self, arguments: &str) -> Json {
        let (code, out, message) = self.run(&format!("{arguments} --json"));
        assert_eq!(code, 0, "{message}");
        serde_json::from_str::<Json>(&out).unwrap()["y"]["value"].take()
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, cause: &str) {
        let (code, _, message) = self.run(arguments);
        assert!(code == 2 && message.contains(cause), "{arguments}: exit code {code}: {message}");
    }
}

/// A program whose output `y` is its input `x`.
fn identity(ty: &str) -> String {
    format!("input x: {ty}\noutput y = x\n")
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
fn the_sunspot_analysis_agrees_with_pandas_and_has_one_digest() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/sunspots");
    let run = |more: &[&str]| {
        let program = format!("{examples}.json");
        let input = format!("activity={examples}.csv:SUNACTIVITY");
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

#[test]
fn the_volatility_example_agrees_with_pandas() {
    let arguments = ["run", "examples/volatility.mb", "--input", "price=examples/prices.csv:price", "--json"];
    let outputs: Json = serde_json::from_str(&mathblocks(&arguments, b"").1).unwrap();
    let risk = outputs["risk"]["value"].as_array().unwrap();
    // pandas: log(price).diff().rolling(20).std(ddof=0) * sqrt(252)
    assert!(risk.len() == 100 && (risk[99].as_f64().unwrap() - 0.16115134173363976).abs() < 1e-12);
}

#[test]
fn formulas_are_held_to_the_limits_and_aligned_on_request() {
    let desk = Desk::with(&[("p.mb", "input x: vector\noutput y = ((x + sequence.difference(x, 1)))\n")]);
    assert_eq!(desk.y("run p.mb -i x=[1,4,9] --align"), json!([7.0, 14.0]));
    assert_eq!(desk.run("run p.mb -i x=[1,4,9]").0, 1);
    desk.refuses("run p.mb --max-nesting 1", "limit of 1 levels");
    desk.refuses("run p.mb --max-nodes 2", "limit of 2 nodes");
    desk.refuses("run p.mb --max-line-bytes 20", "p.mb: line 2");
    desk.refuses("run p.mb --max-text-bytes 20", "limit of 20 bytes");
    desk.refuses("run p.mb", "--input x=");
    desk.write("wide.mb", "output y = vector.repeat(1, 1000000)");
    desk.refuses("run wide.mb --memory-limit 1", "too little memory");
}
