//! Studies, checkpoints and `merge`.

use serde_json::{Value as Json, json};

use crate::Desk;

const MODEL: &str = "input i: scalar
    width = 1 + 4 * random.uniform(7, stream(\"width\"), i)
    load = exp(0.3 * random.normal(7, stream(\"load\"), i))
    require thick: width > 4
    require holds: load / width < 0.2
    output cost = width * load";
const STUDY: &str = "run m.mb --samples i=0..20000 --quantile cost:0.75 --smallest cost:5";
const SQUARES: &str = "input x: scalar\ninput on: boolean\nrequire wanted: on\noutput y = x * x";

impl Desk {
    #[track_caller]
    fn report(&self, arguments: &str) -> Json {
        let (code, out, message) = self.run(&format!("{arguments} --json"));
        assert_eq!(code, 0, "{arguments}: {message}");
        serde_json::from_str(&out).unwrap()
    }
}

#[test]
fn a_report_is_json_or_tables() {
    let desk = Desk::with(&[("p.mb", "input i: scalar\nrequire odd: fmod(i, 2) == 1\noutput y = i * i")]);
    let study = "run p.mb --samples i=0..1e1 --summary --quantile y:0.5 --histogram y:0:50:2 --largest y:2";
    let report = desk.report(study);
    assert_eq!(report["gates"], json!([{ "name": "odd", "passed": 5, "failed": 5, "invalid": 0 }]));
    assert_eq!(report["kept"][1], json!({ "index": 7, "inputs": { "i": 7.0 }, "outputs": { "y": 49.0 } }));
    let expected = json!({
        "count": 5, "invalid": 0, "mean": 33.0, "minimum": 1.0, "maximum": 81.0,
        "standard_deviation": 1056_f64.sqrt(), "standard_error": 211.2_f64.sqrt(),
        "quantiles": { "0.5": 25.0 },
        "tails": { "0.5": { "below": { "count": 2, "mean": 5.0 }, "above": { "count": 2, "mean": 65.0 } } },
        "histogram": { "edges": [0.0, 25.0, 50.0], "counts": [2, 2], "below": 0, "above": 1 },
    });
    assert_eq!(report["summary"]["y"], expected);

    let (_, out, _) = desk.run(&format!("{study} --plot y.svg -o best.csv -o report.json"));
    let words = Vec::from_iter(out.split_whitespace()).join(" ");
    for part in [
        "10 samples, of which 5 pass (50%)",
        "odd 10 5 0 5 50%",
        "y 5 0 33 32.49615",
        "y 0.5 25 5 65",
        "1 9 81",
    ] {
        assert!(words.contains(part), "{part}\n{out}");
    }
    assert!(out.ends_with(&format!("digest {}\n", report["digest"].as_str().unwrap())));
    assert_eq!(serde_json::from_str::<Json>(&desk.read("report.json")).unwrap(), report);
    assert_eq!(desk.run("run p.mb --batch best.csv --keep i").1, desk.read("best.csv"));
    assert!(desk.read("y.svg").contains("y: 0 below, 1 above"));

    let (code, rows, message) = desk.run("run p.mb --samples i=2..6 -o -");
    assert_eq!((code, rows.replace(".0", "")), (0, "i,y\n3,9\n5,25\n".into()));
    assert!(message.contains("2 row(s) that fail the gate `odd`"), "{message}");
    let (code, _, message) = desk.run("run p.mb -i i=2");
    assert!(code == 1 && message.contains("the gate `odd` is not passed"), "{message}");
}

#[test]
fn invalid_samples_set_the_exit_status_unless_they_are_skipped() {
    let desk = Desk::with(&[("p.mb", "input i: scalar\noutput y = 12 / (i - 3)")]);
    let (code, out, message) = desk.run("run p.mb --samples i=0..6 --json");
    let y = &serde_json::from_str::<Json>(&out).unwrap()["summary"]["y"];
    assert_eq!(
        (code, &y["mean"], &y["invalid"], &y["first_invalid"]["index"]),
        (1, &Json::Null, &json!(1), &json!(3))
    );
    assert!(
        message.contains("sample 3: line 2: scalar.divide@1") && message.contains("--skip-invalid"),
        "{message}"
    );
    assert_eq!(desk.report("run p.mb --samples i=0..6 --skip-invalid")["summary"]["y"]["mean"], json!(-0.8));
}

#[test]
fn shards_merge_to_the_digest_of_one_run() {
    let desk = Desk::with(&[("m.mb", MODEL), ("other.mb", &MODEL.replace("> 4", "> 4.1"))]);
    let whole = desk.report(STUDY);
    for devices in ["cpu --threads 1", "cpu,cpu", "simulated,cpu", "simulated --check"] {
        assert_eq!(desk.report(&format!("{STUDY} --device {devices}")), whole);
    }
    for k in 1..=3 {
        assert_eq!(
            desk.report(&format!("{STUDY} --shard {k}/3 --checkpoint {k}.json"))["digest"],
            Json::Null
        );
    }
    assert_eq!(desk.report("merge 3.json 1.json 2.json --program m.mb"), whole);
    assert_eq!(desk.report("merge 2.json m.mb 3.json 1.json"), whole);
    let rough = desk.report("merge 1.json 2.json 3.json");
    assert_eq!((&rough["digest"], &rough["kept"]), (&Json::Null, &whole["kept"]));
    assert!(rough["summary"]["cost"]["quantile_intervals"]["0.75"].is_array());

    let (code, _, message) = desk.run("merge 1.json 3.json --checkpoint joined.json");
    assert!(code == 1 && message.contains("6666..13333"), "{message}");
    assert_eq!(desk.report(&format!("{STUDY} --checkpoint joined.json")), whole);
    desk.refuses("merge 1.json 2.json 1.json", "the samples 0..6666 would count twice");
    desk.refuses("merge 1.json 2.json 3.json other.mb", "another program");
    desk.refuses("merge 1.json --checkpoint 2.json", "would be lost");
    desk.run(&format!("{} --shard 2/3 --checkpoint foreign.json", STUDY.replace("m.mb", "other.mb")));
    desk.refuses("merge 1.json foreign.json", "foreign.json: it belongs to a study with another program");
}

#[test]
fn a_bad_checkpoint_is_refused_and_stays() {
    let desk =
        Desk::with(&[("m.mb", MODEL), ("other.mb", &MODEL.replace("> 4", "> 4.1")), ("notes.txt", "notes")]);
    desk.report(&format!("{STUDY} --checkpoint good.json"));
    let good = desk.read("good.json");
    desk.write("short.json", &good[..good.len() / 2]);
    desk.write("edited.json", good.replacen("\"failed\":1", "\"failed\":2", 1));
    desk.write("newer.json", good.replacen("\"version\":1", "\"version\":2", 1));
    for (study, file, cause) in [
        (STUDY, "short.json", "truncated"),
        (STUDY, "edited.json", "checksum"),
        (STUDY, "newer.json", "format version 2"),
        (STUDY, "notes.txt", "not a MathBlocks checkpoint"),
        (STUDY, "m.mb", "it is the input"),
        (&STUDY.replace("m.mb", "other.mb"), "good.json", "another program"),
        (&STUDY.replace("0.75", "0.5"), "good.json", "other quantiles"),
        (&STUDY.replace("20000", "100"), "good.json", "it holds the samples 0..20000"),
        (&format!("{STUDY} -o good.json"), "good.json", "the same file"),
    ] {
        let before = desk.read(file);
        desk.refuses(&format!("{study} --checkpoint {file}"), cause);
        assert_eq!(desk.read(file), before);
    }
    let longer = STUDY.replace("20000", "30000");
    assert_eq!(desk.report(&format!("{longer} --checkpoint good.json")), desk.report(&longer));
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 7);
}

#[test]
fn a_stored_checkpoint_still_opens() {
    let desk = Desk::with(&[("m.mb", MODEL), ("old.json", include_str!("../fixtures/study.json"))]);
    let study = "run m.mb --samples i=0..2000 --histogram cost:1:5:4 --smallest cost:2";
    assert_eq!(desk.report(&format!("{study} --checkpoint old.json")), desk.report(study));
    // Users store digests, so the way to this one must not change.
    assert_eq!(
        desk.report(study)["digest"],
        "09dbc8668976cb9aa80942aade3b23fc54b9889e05845a2bef4a681699fc24d6"
    );
}

fn npy(descr: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

#[test]
fn rows_give_one_study_from_any_format() {
    let desk = Desk::with(&[("p.mb", SQUARES), ("d.csv", "id,on,x\na,1,3\nb,0,9\nc,1,-4\nd,1,1\n")]);
    let rows = [[3.0, 1.0], [9.0, 0.0], [-4.0, 1.0], [1.0, 1.0]];
    let bytes = |numbers: Vec<f64>| Vec::from_iter(numbers.into_iter().flat_map(f64::to_le_bytes));
    desk.write("rows.npy", npy("'<f8'", "False", "(4, 2)", &bytes(rows.concat())));
    desk.write(
        "columns.npy",
        npy("'<f8'", "True", "(4, 2)", &bytes([0, 1].map(|k| rows.map(|row| row[k])).concat())),
    );
    let records = rows.map(|[x, on]| [&[on as u8][..], &(x as i16).to_be_bytes()].concat()).concat();
    desk.write("records.npy", npy("[('on', '|b1'), ('X', '>i2')]", "False", "(4,)", &records));
    desk.write("copy.mb", "input x, on: series\noutput x, on");
    assert_eq!(desk.run("run copy.mb -i x=[3,9,-4,1] -i on=[1,0,1,1] -o d.parquet").0, 0);

    let study = |file| format!("run p.mb --batch {file} --quantile y:0.5 --largest y:2");
    let expected = desk.report(&study("d.csv"));
    assert_eq!(
        (&expected["summary"]["y"]["quantiles"]["0.5"], &expected["kept"][0]["index"]),
        (&json!(9.0), &json!(2))
    );
    for (k, file) in ["rows.npy", "columns.npy", "records.npy", "d.parquet"].into_iter().enumerate() {
        assert_eq!(desk.report(&study(file)), expected, "{file}");
        assert_eq!(desk.run(&format!("run p.mb --batch {file}")).1, desk.run("run p.mb --batch d.csv").1);
        desk.report(&format!("{} --shard {}/4 --checkpoint {k}.json", study(file), k + 1));
    }
    assert_eq!(desk.report("merge 0.json 1.json 2.json 3.json p.mb --batch d.csv"), expected);
    desk.write("changed.csv", desk.read("d.csv").replace("-4", "-5"));
    desk.refuses("merge 0.json 1.json 2.json 3.json p.mb --batch changed.csv", "other inputs");
    assert!(desk.run(&format!("{} --keep id -o -", study("d.csv"))).1.starts_with("id,x,on,y\nc,"));

    desk.write("wide.npy", npy("'<f8'", "False", "(2, 4)", &bytes(rows.concat())));
    desk.write("short.npy", npy("'<f8'", "False", "(5, 2)", &bytes(rows.concat())));
    desk.write("gap.npy", npy("'<f8'", "False", "(2, 2)", &bytes(vec![2.0, 1.0, f64::NAN, 1.0])));
    desk.refuses(&study("wide.npy"), "a column for each of \"x\", \"on\"");
    desk.refuses(&study("short.npy"), "ends before");
    desk.refuses(&study("gap.npy"), "row 2, column \"x\": it is missing");
    desk.refuses(&study("-"), "no pipe");
    assert_eq!(desk.report(&format!("{} --missing drop", study("gap.npy")))["dropped"], json!(1));
}

#[test]
fn the_example_screens_refines_and_replays() {
    let desk = Desk::with(&[
        ("screen.mb", include_str!("../../../examples/mount/screen.mb")),
        ("refine.mb", include_str!("../../../examples/mount/refine.mb")),
    ]);
    let screened =
        desk.report("run screen.mb --samples i=0..20000 --smallest cost:5 -o best.csv --device simulated");
    assert!(screened["gates"].as_array().unwrap().iter().all(|gate| gate["failed"].as_u64() > Some(1000)));
    assert_eq!(desk.run("run screen.mb --batch best.csv --keep i").1, desk.read("best.csv"));
    let refined = desk.report("run refine.mb --batch best.csv --keep i --smallest swing_in_mm:3");
    assert_eq!(
        (&refined["summary"]["swing_in_mm"]["count"], refined["kept"].as_array().unwrap().len()),
        (&json!(5), 3)
    );
}

#[cfg(unix)]
mod signals {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    use super::{Desk, MODEL, STUDY};

    fn start(desk: &Desk, arguments: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mathblocks"));
        command
            .args(arguments.split(' '))
            .current_dir(desk.path(""))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command.spawn().unwrap()
    }

    fn stop(mut child: Child, signal: i32) {
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(signal), "{status}");
    }

    #[test]
    fn a_study_that_is_killed_again_and_again_gives_the_same_report() {
        let desk = Desk::with(&[("m.mb", MODEL)]);
        let study = STUDY.replace("20000", "12000000");
        let resumed = format!("{study} --checkpoint c.json");
        for (round, signal) in
            [libc::SIGKILL, libc::SIGINT, libc::SIGTERM].into_iter().cycle().take(9).enumerate()
        {
            let child = start(&desk, &resumed);
            std::thread::sleep(Duration::from_millis(round as u64 * 137 % 300));
            stop(child, if signal == libc::SIGINT && is_ignored_here() { libc::SIGTERM } else { signal });
        }
        assert_eq!(desk.report(&resumed), desk.report(&study));
        assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 2);
    }

    /// A shell's background job ignores SIGINT, and so do its children.
    fn is_ignored_here() -> bool {
        Command::new("sh").args(["-c", "kill -INT $$"]).status().unwrap().success()
    }

    #[test]
    fn one_run_at_a_time_has_a_checkpoint_and_a_signal_saves_it() {
        let desk = Desk::with(&[("m.mb", MODEL)]);
        let endless = "run m.mb --samples i=0..1e15 --checkpoint c.json";
        let child = start(&desk, endless);
        while !desk.path("c.json").exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        std::os::unix::fs::symlink("c.json", desk.path("link.json")).unwrap();
        desk.refuses(endless, "another run is using this checkpoint");
        desk.refuses(&endless.replace("c.json", "link.json"), "another run is using this checkpoint");
        stop(child, libc::SIGTERM);
        let (code, out, message) = desk.run("merge c.json");
        assert!(
            code == 1 && message.contains("..1000000000000000 are missing") && !out.starts_with("0 samples"),
            "{out}"
        );
    }

    #[test]
    fn a_full_disk_leaves_the_last_good_state() {
        let desk = Desk::with(&[("m.mb", MODEL)]);
        desk.report(&format!("{STUDY} --checkpoint c.json"));
        let before = desk.read("c.json");
        // A limit on the size of files fails a write as a full disk does.
        let script = format!(
            "trap '' XFSZ; ulimit -f 8; exec \"$0\" {} --checkpoint c.json",
            STUDY.replace("20000", "30000")
        );
        let mut command = Command::new("sh");
        let output = command
            .args(["-c", &script, env!("CARGO_BIN_EXE_mathblocks")])
            .current_dir(desk.path(""))
            .output()
            .unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && message.contains("last good state stays"), "{message}");
        assert_eq!((desk.read("c.json"), std::fs::read_dir(desk.path("")).unwrap().count()), (before, 2));
    }
}
