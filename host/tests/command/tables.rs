//! Series and frames from text files and folders, joined and written by label.

use serde_json::json;

use crate::{Desk, identity};

/// The panel that every spelling below holds, as it is written back.
pub const WIDE: &str = "date,000002,NA\n2024-01-30,1.5,\n2024-01-31,2.5,20.0\n2024-02-01,-3.25,30.0\n";
const LONG: &str = "date,ticker,close,volume\n2024-01-31,NA,20,7\n2024-01-30,000002,1.5,1\n\
                    31 Jan 2024,000002,2.5,2\n2024-02-01,NA,30,8\n2024-02-01,000002,-3.25,3\n";
const PAIR: &str = "input a, b: frame\noutput y = a\noutput z = b\n";

impl Desk {
    /// What it prints as CSV.
    #[track_caller]
    pub fn csv(&self, arguments: &str) -> String {
        let (code, out, message) = self.run(&format!("{arguments} -o -"));
        assert_eq!(code, 0, "{arguments}: {message}");
        out
    }
}

fn frame_of(text: &str) -> Desk {
    Desk::with(&[("p.mb", &identity("frame")), ("d.csv", text)])
}

#[test]
fn wide_and_long_files_give_the_same_frame() {
    let files = [
        (WIDE, ""),
        (
            "date;000002;NA\n01.02.2024;-3,25;30\n31.01.2024;2,5;20\n30.01.2024;1,5;#N/A\n\nSource: made up",
            "",
        ),
        (
            ",000002,NA\n2024-01-30 00:00:00+09:00,1.5,inf\n2024-01-31 00:00:00+09:00,2.5,20\n2024-02-01 00:00:00+09:00,-3.25,30\n",
            "",
        ),
        (
            "Price,Close,Close,Open,Open\nTicker,000002,NA,000002,NA\ndate,,,,\n\
             2024-01-30,1.5,,1,1\n2024-01-31,2.5,20,1,1\n2024-02-01,-3.25,30,1,1\n",
            ":Close",
        ),
        (
            "Ticker,000002,000002,NA,NA\nPrice,Close,Open,Close,Open\ndate,,,,\n\
             2024-01-30,1.5,1,,1\n2024-01-31,2.5,1,20,1\n2024-02-01,-3.25,1,30,1\n",
            ":Close",
        ),
        (LONG, ":close"),
        (&LONG.replace("close", "x"), ""),
        (&LONG.replace("ticker", "permno"), ":close"),
        (&LONG.replace("ticker", "firm"), ":close --keys date,firm"),
    ];
    for (text, rest) in files {
        assert_eq!(frame_of(text).csv(&format!("run p.mb -i x=d.csv{rest}")), WIDE, "{text}");
    }
}

#[test]
fn a_folder_has_a_file_for_each_asset_and_keeps_them_safe() {
    let desk = frame_of("");
    std::fs::create_dir(desk.path("bars")).unwrap();
    desk.write("bars/000002.csv", "date,Open,Close\n1/30/2024,1,1.5\n1/31/2024,1,2.5\n2/1/2024,1,-3.25\n");
    desk.write("bars/NA.csv", "date,Close\n2024-02-01,30\n2024-01-31,20\n2024-01-30,null\n");
    desk.write("bars/README.txt", "Made up");
    assert_eq!(desk.csv("run p.mb -i x=bars/:Close"), WIDE);
    desk.refuses("run p.mb -i x=bars:Open", "NA.csv: there is no column \"Open\"");
    desk.refuses("run p.mb -i x=bars:Close -o bars/NA.csv", "would be lost");
    desk.write("bars/B.csv", "date,Close\n2024-02-01,1\n2024-01-31,2\n1 Feb 2024,3\n");
    desk.refuses("run p.mb -i x=bars:Close", "B.csv: lines 2 and 4");
}

#[test]
fn unclear_and_damaged_files_are_refused_with_the_place() {
    let cases = [
        (
            &*format!("{LONG}\n2024/01/31,NA,21,9\n"),
            "lines 2 and 8: the date \"2024/01/31\" is repeated for \"NA\"",
        ),
        (
            "date,ticker,close\n01/02/2024,A,1\n01/03/2024,A,2\n",
            "line 2: the date \"01/02/2024\" is ambiguous",
        ),
        ("date,firm,sector,close\n2024-01-31,A,X,1\n", "\"firm\", \"sector\" may hold the assets"),
        ("date,weekday,close\n2024-01-30,Tue,1\n2024-01-31,Wed,1\n", "--keys"),
        ("date,ticker,close\n2024-01-31,A,1\n2024-01-31,,2\n", "line 3: the row has no label"),
        ("date,ticker,close\n2024-01-31,A,1\nsoon,B,2\n", "line 3: \"soon\" is not a date"),
        ("date,ticker,close\n2024-01-31,A,1\n2024-01-31,B,1x\n", "line 3, column \"close\""),
        ("date,ticker,close\n2024-01-31,A,1\n2024-01-31,B", "line 3: the file ends in the middle"),
    ];
    for (text, cause) in cases {
        frame_of(text).refuses("run p.mb -i x=d.csv:close", cause);
    }
    frame_of("date,A,B,A\n2024-01-31,1,2,3\n").refuses("run p.mb -i x=d.csv", "columns 2 and 4");
    let month_first = frame_of(cases[1].0).csv("run p.mb -i x=d.csv --dates month-first");
    assert_eq!(month_first, "date,A\n2024-01-02,1.0\n2024-01-03,2.0\n");
    let sparse = String::from_iter((0..1000).map(|k| format!("{k},T{k},1\n")));
    frame_of(&format!("date,ticker,x\n{sparse}"))
        .refuses("run p.mb -i x=d.csv --memory-limit 4", "--memory-limit");
}

#[test]
fn tables_meet_by_label_and_are_written_wide_or_long() {
    let desk = Desk::with(&[
        ("p.mb", PAIR),
        ("a.csv", "date,B,=A\n2024-01-31,1,2\n"),
        ("b.csv", "day,C,B\n1 Feb 2024,5,6\n31 Jan 2024,3,4\n"),
        ("later.csv", "date,B\n2025-01-31,1\n"),
        ("other.csv", "date,Z\n2024-01-31,1\n"),
    ]);
    let long = "date,asset,y,z\n2024-01-31,B,1.0,4.0\n2024-01-31,'=A,2.0,\n2024-01-31,C,,3.0\n\
                2024-02-01,B,,6.0\n2024-02-01,'=A,,\n2024-02-01,C,,5.0\n";
    assert_eq!(desk.csv("run p.mb -i b=b.csv -i a=a.csv -o long.csv -o y=y.npy"), long);
    let wide = desk.csv("run p.mb -i a=long.csv:y -i b=long.csv:z --layout wide");
    assert_eq!(
        wide,
        "date,y_=A,y_B,y_C,z_=A,z_B,z_C\n2024-01-31,2.0,1.0,,,4.0,3.0\n2024-02-01,,,,,6.0,5.0\n"
    );
    assert_eq!(desk.y("run p.mb -i a=y.npy -i b=[[null]]"), json!([[1.0, 2.0, null], [null, null, null]]));
    desk.refuses("run p.mb -i a=a.csv -i b=later.csv", "no date in common");
    desk.refuses("run p.mb -i a=a.csv -i b=other.csv", "no asset in common");
}

#[test]
fn text_gives_groups_and_a_list_of_sectors_runs_along_the_assets() {
    let desk = Desk::with(&[
        ("p.mb", "input x: frame\ninput g: series\noutput y = g\noutput z = x\n"),
        ("frame.mb", &identity("frame")),
        ("d.csv", "date,000002,NA,B\n2024-01-31,1,2,3\n"),
        ("g.csv", "code,sector\nNA,Banks\n000002,Property\n"),
        ("stray.csv", "ticker,sector\nZ,Banks\n"),
        ("long.csv", "date,ticker,sector\n2024-01-30,A,Oil\n2024-01-31,A,Gas\n2024-01-31,B,\n"),
    ]);
    let written = "date,code,y,z\n2024-01-31,000002,1.0,1.0\n2024-01-31,NA,0.0,2.0\n2024-01-31,B,,3.0\n";
    assert_eq!(desk.csv("run p.mb -i x=d.csv -i g=g.csv:sector"), written);
    assert_eq!(desk.y("run p.mb -i x=d.csv -i g=g.csv"), json!([1.0, 0.0, null]));
    assert_eq!(desk.y("run frame.mb -i x=long.csv:sector"), json!([[1.0, null], [0.0, null]]));
    desk.write("g.csv", ",firm,g\n0,NA,Banks\n1,B,Property\n");
    assert_eq!(desk.y("run p.mb -i x=d.csv -i g=g.csv"), json!([null, 0.0, 1.0]));
    desk.write("g.csv", "B,Banks\nNA,Banks\n");
    desk.refuses("run p.mb -i x=d.csv -i g=g.csv", "lack a header");
    desk.refuses("run p.mb -i x=d.csv -i g=stray.csv", "no asset in common");
}

#[test]
fn vectors_and_matrices_name_the_cure_for_a_hole_and_follow_the_tables() {
    let desk = Desk::with(&[("p.mb", &identity("matrix")), ("d.csv", WIDE)]);
    desk.refuses("run p.mb -i x=d.csv", "`series` or a `frame`");
    desk.refuses("run p.mb -i x=[[null]]", "`series` or a `frame`");
    desk.write("p.mb", "input x: frame\ninput w: vector\noutput y = matrix(x) @ w\n");
    desk.write("d.csv", "date,A,B\n2024-01-31,1,2\n");
    desk.write("w.csv", "ticker,w\nB,10\nA,1\n");
    assert_eq!(desk.csv("run p.mb -i x=d.csv -i w=w.csv"), "date,y\n2024-01-31,21.0\n");
    desk.write("w.csv", "ticker,w\nB,10\nC,1\n");
    desk.refuses("run p.mb -i x=d.csv -i w=w.csv", "different labels");
}

#[test]
fn a_result_gets_the_labels_of_the_axis_that_it_runs_along() {
    let program = "input x: frame\noutput day = each-row:sum(x)\noutput stock = each-column:sum(x)\n";
    let desk = Desk::with(&[("p.mb", program), ("d.csv", "date,A,B\n2024-01-30,1,\n2024-01-31,2,4\n")]);
    assert_eq!(desk.run("run p.mb -i x=d.csv -o day=day.csv -o stock=stock.csv").0, 0);
    assert_eq!(desk.read("day.csv"), "date,day\n2024-01-30,1.0\n2024-01-31,6.0\n");
    assert_eq!(desk.read("stock.csv"), "asset,stock\nA,3.0\nB,4.0\n");
    desk.refuses("run p.mb -i x=d.csv -o both.csv", "different labels");
}

#[test]
fn batches_populations_summaries_and_checks_take_holes() {
    let desk = Desk::with(&[
        ("p.mb", "input x: series\ninput k: scalar\noutput y = x * k\n"),
        ("d.csv", WIDE),
        ("long.csv", LONG),
        ("k.csv", "k\n2\n"),
        ("list.txt", "x + x\n"),
    ]);
    let check = "--check --device simulated";
    let (code, out, _) = desk.run(&format!("run p.mb -i x=d.csv:NA -i k=1 {check}"));
    assert!(code == 0 && out.contains("[null, 20.0, 30.0] (1 of 3 missing)"), "{out}");
    assert_eq!(
        desk.csv(&format!("run p.mb -i x=d.csv:NA --batch k.csv {check}")),
        "y\n\"[null,40.0,60.0]\"\n"
    );
    for source in ["d.csv", "long.csv:close"] {
        let scores = desk.csv(&format!("run --population list.txt -i x={source} {check}"));
        assert!(scores.contains("\"[[3.0,null],[5.0,40.0],[-6.5,60.0]]\",ok"), "{scores}");
    }
}
