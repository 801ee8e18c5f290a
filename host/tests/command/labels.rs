//! Dates and names: the order of rows, files that meet, and results with their dates.

use serde_json::json;

use crate::{Desk, identity};

const DIFFERENCE: &str = "input a, b: vector\noutput y = a - b";
const THREE_DAYS: &str = "date,v\n2024-01-01,10\n2024-01-02,20\n2024-01-03,40\n";
const BOTH: &str = "run p.mb -i a=a.csv -i b=b.csv";

fn two_files(program: &str, a: &str, b: &str) -> Desk {
    Desk::with(&[("p.mb", program), ("a.csv", a), ("b.csv", b)])
}

fn dated(dates: [&str; 3]) -> Desk {
    let csv = format!("when,x\n\"{}\",3\n\"{}\",2\n\"{}\",1\n", dates[0], dates[1], dates[2]);
    Desk::with(&[("p.mb", &identity("vector")), ("d.csv", &csv)])
}

#[test]
fn dated_rows_are_read_oldest_first() {
    for dates in [
        ["2024-02-01", "2024-01-31", "2023-12-31"],
        ["20240201", "20240131", "20231231"],
        ["01.02.2024", "31.01.2024", "31.12.2023"],
        ["01/02/2024", "31/01/2024", "31/12/2023"],
        ["2/1/24", "1/31/24", "12/31/23"],
        ["01/03/2024", "01/02/2024", "01/01/2024"],
        ["1-Feb-2024", "31-Jan-2024", "31-Dec-2023"],
        ["Feb 1, 2024", "January 31, 2024", "Dec 31, 2023"],
        ["2024-02", "2024-01", "2023-12"],
        ["2024Q2", "2024Q1", "2023Q4"],
        ["2024-01-01 1:00 PM", "2024-01-01 11:00 AM", "2024-01-01 09:30:00.25"],
        ["2024-11-03T01:15:00-05:00", "2024-11-03T01:45:00-04:00", "2024-11-03T05:00:00Z"],
    ] {
        let desk = dated(dates);
        assert_eq!(desk.y("run p.mb -i x=d.csv"), json!([1.0, 2.0, 3.0]), "{dates:?}");
        assert_eq!(desk.y("run p.mb -i x=d.csv --labels none"), json!([3.0, 2.0, 1.0]));
    }
    for csv in [
        "x,date\n2,2024-01-02\n3,2024-01-03\n1,2024-01-01\n",
        "date,time,x\n2024-01-01,11:00,3\n2024-01-01,10:00,2\n2024-01-01,9:00,1\n",
        "Year,x\n2024,3\n2023,2\n2022,1\n",
    ] {
        let desk = Desk::with(&[("p.mb", &identity("vector")), ("d.csv", csv)]);
        assert_eq!(desk.y("run p.mb -i x=d.csv"), json!([1.0, 2.0, 3.0]), "{csv}");
    }
}

#[test]
fn dates_that_give_no_order_are_refused() {
    let desk = dated(["02/01/2024", "01/02/2024", "01/01/2024"]);
    desk.refuses("run p.mb -i x=d.csv", "`--dates day-first` or `--dates month-first`");
    assert_eq!(desk.y("run p.mb -i x=d.csv --dates day-first"), json!([1.0, 3.0, 2.0]));
    assert_eq!(desk.y("run p.mb -i x=d.csv --dates month-first"), json!([1.0, 2.0, 3.0]));
    dated(["2024-01-01", "2024-02-30", "2024-03-01"])
        .refuses("run p.mb -i x=d.csv", "line 3: \"2024-02-30\"");
    dated(["2024-01-01", "2024-01-02", "2024-01-01"])
        .refuses("run p.mb -i x=d.csv", "\"2024-01-01\" is repeated, on lines 2 and 4");
}

#[test]
fn files_meet_by_their_labels() {
    for (a, b) in [
        (THREE_DAYS, "Tag;w\n03.01.2024;3\n01.01.2024;1\n02.01.2024;2\n"),
        (
            THREE_DAYS,
            "Date,w\n2024-01-01 00:00:00-05:00,1\n2024-01-02 00:00:00-05:00,2\n2024-01-03 00:00:00-05:00,3\n",
        ),
        ("name,v\nx,10\ny,20\nz,40\n", "name,w\nZ,3\nX,1\nY,2\n"),
        (",v\n0,10\n1,20\n2,40\n", ",w\n2,3\n0,1\n1,2\n"),
        (THREE_DAYS, ",w\n0,1\n1,2\n2,3\n"),
    ] {
        assert_eq!(two_files(DIFFERENCE, a, b).y(BOTH), json!([9.0, 18.0, 37.0]), "{b}");
    }
    let prices = "date,X,Y\n2024-01-01,10,20\n";
    let matrices =
        two_files("input a, b: matrix\noutput y = log2(b) * a", prices, "date,Y,X\n2024-01-01,4,2\n");
    assert_eq!(matrices.y(BOTH), json!([[10.0, 40.0]]));
    matrices.write("b.csv", "date,X,Z\n2024-01-01,4,2\n");
    matrices.refuses(BOTH, "only the columns of a.csv have \"Y\", and only the columns of b.csv have \"Z\"");
    matrices.write("b.csv", "date,X,X\n2024-01-01,4,2\n");
    matrices.refuses(BOTH, "the columns of b.csv repeat \"X\"");

    let portfolio =
        two_files("input a: matrix, b: vector\noutput y = a @ b", prices, "ticker,weight\nY,1\nX,100\n");
    assert_eq!(portfolio.y(BOTH), json!([1020.0]));
    portfolio.write("b.csv", "ticker,weight\nY,1\nW,100\n");
    portfolio.refuses(BOTH, "only the rows of b.csv have \"W\"");
}

#[test]
fn dates_must_agree_only_where_the_program_combines_them() {
    let desk = two_files(DIFFERENCE, THREE_DAYS, "date,w\n2024-01-02,1\n2024-01-03,2\n2024-01-04,3\n");
    for option in ["", "--align"] {
        desk.refuses(&format!("{BOTH} {option}"), "only the rows of b.csv have \"2024-01-04\"");
    }
    desk.write("f.txt", "sum(a - b)\n");
    desk.refuses("run --population f.txt -i a=a.csv -i b=b.csv", "\"2024-01-04\"");
    assert_eq!(desk.y(&format!("{BOTH} --labels none")), json!([9.0, 18.0, 37.0]));
    desk.write("p.mb", "input a, b: vector\noutput y = sum(a) - sum(b)");
    assert_eq!(desk.y(BOTH), json!(64.0));
    desk.write("p.mb", "input a, b: vector\noutput a, b");
    desk.refuses(&format!("{BOTH} -o out.csv"), "have different dates");
}

#[test]
fn series_whose_newest_dates_agree_can_be_cut() {
    let desk = two_files(DIFFERENCE, THREE_DAYS, "date,w\n2024-01-02,1\n2024-01-03,2\n");
    desk.refuses(BOTH, "only the rows of a.csv have \"2024-01-01\"; cut the longer with `--align`");
    assert_eq!(desk.run(&format!("{BOTH} --align -o -")).1, "date,y\n2024-01-02,19.0\n2024-01-03,38.0\n");
    desk.write("p.mb", "input a, b: vector\noutput y = diff(a, 1) - b");
    assert_eq!(desk.y(BOTH), json!([9.0, 18.0]));
}

#[test]
fn a_gap_drops_its_row_from_every_file_that_meets_it() {
    for (a, b) in [
        (
            "date,v\n2024-01-01,\n2024-01-02,20\n2024-01-03,40\n",
            "date,w\n2024-01-03,3\n2024-01-02,\n2024-01-01,1\n",
        ),
        ("v\nNA\n20\n40\n", "w\n1\nNA\n3\n"),
    ] {
        assert_eq!(two_files(DIFFERENCE, a, b).y(&format!("{BOTH} --missing drop")), json!([37.0]));
    }
}

#[test]
fn results_stand_beside_the_newest_rows_and_their_dates() {
    let program = "input x: vector\noutput x\noutput m = rolling-mean(x, 2)\noutput all = sum(x)";
    let desk = Desk::with(&[("p.mb", program), ("d.csv", THREE_DAYS)]);
    let expected = "date,x,m,all\n2024-01-01,10.0,,\n2024-01-02,20.0,15.0,\n2024-01-03,40.0,30.0,70.0\n";
    assert_eq!(desk.run("run p.mb -i x=d.csv -o -").1, expected);
    assert_eq!(desk.run("run p.mb -i x=d.csv -o m=m.csv -o all=all.csv").0, 0);
    assert_eq!(desk.read("m.csv"), "date,m\n2024-01-02,15.0\n2024-01-03,30.0\n");
    assert_eq!(desk.read("all.csv"), "all\n70.0\n");

    let undated = "x,m,all\n10.0,,\n20.0,15.0,\n40.0,30.0,70.0\n";
    assert_eq!(desk.run("run p.mb -i x=[10,20,40] --align -o -").1, undated);
    desk.write("p.mb", format!("align\n{program}"));
    assert_eq!(desk.run("run p.mb -i x=[10,20,40] -o -").1, undated);

    // A sorted or reversed series has no dates, and a row of a panel keeps its own.
    desk.write("p.mb", "input x: vector\noutput s = sort(x)\noutput r = reverse(x)");
    assert_eq!(desk.run("run p.mb -i x=d.csv -o -").1, "s,r\n10.0,40.0\n20.0,20.0\n40.0,10.0\n");
    desk.write("p.mb", "input x: matrix\noutput y = each-row:sum(each-column:diff(x, 2))");
    assert_eq!(desk.run("run p.mb -i x=d.csv -o -").1, "date,y\n2024-01-03,30.0\n");
}
