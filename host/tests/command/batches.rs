//! `--batch` and `--population`.

use serde_json::{Value as Json, json};

use crate::Desk;

const RATIO: &str = "input a: scalar\ninput b: scalar\noutput ratio = a / b\noutput large = a > 1";

#[test]
fn a_batch_has_a_row_for_each_sample_and_says_which_are_invalid() {
    let desk = Desk::with(&[("p.mb", RATIO), ("d.csv", "Title\nid; B ;A\n=cmd;2;1\n\n-7;0;3\nc;4;\n")]);
    desk.refuses("run p.mb --batch d.csv", "d.csv: line 6, column \"A\": the cell is empty");
    for device in ["cpu", "simulated", "simulated --check"] {
        let (code, _, message) = desk
            .run(&format!("run p.mb --batch d.csv --missing mask --keep id -o out.csv --device {device}"));
        assert!(code == 1 && message.contains("2 of 3 row(s)") && message.contains("line 5"), "{message}");
        assert_eq!(desk.read("out.csv"), "id,ratio,large\n'=cmd,0.5,false\n-7,NaN,true\nc,NaN,NaN\n");
    }
    let (code, out, _) = desk.run("run p.mb --batch d.csv --missing drop -i b=4");
    assert_eq!((code, &*out), (0, "ratio,large\n0.25,false\n0.75,true\n"));
}

#[test]
fn a_batch_keeps_every_row_and_copies_identifiers_as_they_are() {
    let desk = Desk::with(&[("p.mb", RATIO), ("d.csv", "id,a,b\n\" 007 \",1,2\n,,\n\"\"\"x\"\"\",3,2\n")]);
    let (code, out, _) = desk.run("run p.mb --batch d.csv --keep id --missing mask");
    assert_eq!((code, &*out), (1, "id,ratio,large\n 007 ,0.5,false\n,NaN,NaN\n\"\"\"x\"\"\",1.5,true\n"));
    desk.refuses("run p.mb --batch d.csv --keep id --keep id", "two columns would be named \"id\"");
}

#[test]
fn an_invalid_result_says_where_it_arose() {
    let desk = Desk::with(&[
        ("p.mb", "input x: vector\nroot = sqrt(x)\noutput y = sum(root)"),
        ("q.mb", "input a: scalar\n\noutput y = log(a) + 1"),
        ("d.csv", "a\n1\n-3\n"),
        ("f.txt", "sum(x)\nsum(sqrt(x))\n"),
    ]);
    for device in ["cpu", "simulated"] {
        for (arguments, place) in [
            ("p.mb -i x=[4,-9]", "line 2: vector.square-root@1 at element 1 with x = -9"),
            ("q.mb --batch d.csv", "line 3: scalar.natural-logarithm@1 with x = -3"),
            ("--population f.txt -i x=[4,-9]", "line 2: vector.square-root@1 at element 1 with x = -9"),
        ] {
            let (code, _, message) = desk.run(&format!("run {arguments} --device {device}"));
            assert!(code == 1 && message.contains(place), "{message}");
        }
    }
}

#[test]
fn a_batch_takes_any_operation_and_shares_arrays() {
    let program = "input x: vector\ninput width: scalar\noutput means = sequence.rolling-mean(x, width)\noutput top = max(means)";
    let desk = Desk::with(&[("p.mb", program), ("d.csv", "width\n2\n9\n3\n")]);
    for device in ["cpu", "simulated --check"] {
        let (code, out, _) = desk.run(&format!("run p.mb --batch d.csv -i x=[1,3,8] --device {device}"));
        assert_eq!((code, &*out), (1, "means,top\n\"[2.0,5.5]\",5.5\nNaN,NaN\n[4.0],4.0\n"));
    }
}

#[test]
fn a_batch_runs_in_less_memory_than_its_results_take() {
    let rows = 0..600_000;
    let samples: String = rows.clone().map(|k| format!("{k}\n")).collect();
    let desk = Desk::with(&[
        ("p.mb", "input x: scalar\noutput y = x + x\noutput z = x"),
        ("d.csv", &format!("x\n{samples}")),
    ]);
    assert_eq!(desk.run("run p.mb --batch d.csv -o out.csv --memory-limit 1").0, 0);
    assert!(desk.read("out.csv").lines().skip(1).eq(rows.map(|k| format!("{}.0,{k}.0", 2 * k))));
}

#[test]
fn one_bad_formula_does_not_disturb_the_others() {
    let formulas = "# Candidates\nsum(x)\r\n\nsum(x\n-mean(x) * k\nlog(-k)\nmeen(x)\nlast = x * k\n";
    let desk = Desk::with(&[("f.txt", formulas), ("d.csv", "x\n1\n2\n")]);
    for device in ["cpu", "simulated --check"] {
        let (code, out, _) =
            desk.run(&format!("run --population f.txt -i x=d.csv:x -i k=2 --json --device {device}"));
        let scores: Vec<Json> = serde_json::from_str(&out).unwrap();
        let values =
            Vec::from_iter(scores.iter().map(|score| json!([score["line"], score["value"]["value"]])));
        assert_eq!(
            (code, json!(values)),
            (1, json!([[2, 3.0], [4, null], [5, -3.0], [6, null], [7, null], [8, [2.0, 4.0]]]))
        );
        assert!(
            scores[3]["value"]["invalid"].is_string()
                && scores[4]["error"].as_str().unwrap().contains("`mean`")
        );
    }
    desk.run("run --population f.txt -i x=d.csv:x -i k=2 -o out.csv");
    let sheet = desk.read("out.csv");
    assert!(sheet.starts_with("line,formula,value,status\n2,sum(x),3.0,ok\n4,sum(x,NaN,"), "{sheet}");
    assert!(sheet.contains("\n5,'-mean(x) * k,-3.0,ok\n"), "{sheet}");
    assert_eq!(desk.run("run --population f.txt -i x=d.csv:x -i k=2 -o -").1, sheet);
    desk.refuses("run --population f.txt -o out.csv", "no formula could run");
    assert_eq!(desk.read("out.csv"), sheet);
}

#[test]
fn a_population_streams_results_that_would_not_fit_together() {
    let formulas = String::from_iter((0..40).map(|k| format!("x + {k}\n")));
    let desk = Desk::with(&[("f.txt", &formulas), ("d.csv", &"0.5\n".repeat(20_000))]);
    let (code, out, message) = desk.run("run --population f.txt -i x=d.csv --memory-limit 1");
    assert_eq!((code, out.lines().count()), (0, 40), "{message}");
    assert!(out.lines().zip(0..).all(|(line, k)| line.ends_with(&format!(" {k}.5]"))), "{out}");
}

#[test]
fn a_population_may_declare_its_inputs() {
    let desk = Desk::with(&[("f.txt", "input x: matrix\nmatrix.transpose(x)\n"), ("d.csv", "1\n2\n")]);
    assert_eq!(desk.run("run --population f.txt -i x=d.csv").1, "2: matrix.transpose(x) => [[1.0, 2.0]]\n");
}
