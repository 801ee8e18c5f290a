//! `--plot`.

use crate::{Desk, identity};

#[test]
fn a_series_is_a_line_over_its_dates_that_breaks_at_holes() {
    let cells = ["1", "2", "", "3", "", "4", "5"].iter().zip(11..);
    let rows = String::from_iter(cells.map(|(cell, day)| format!("2024-01-{day},{cell}\n")));
    let desk = Desk::with(&[("p.mb", &identity("series")), ("d.csv", &format!("date,x\n{rows}"))]);
    assert_eq!(desk.run("run p.mb -i x=d.csv --plot y.svg").0, 0);
    let svg = desk.read("y.svg");
    let drawn =
        |tag: &str| svg.lines().filter(|line| line.starts_with(tag) && line.contains("#1F68AC")).count();
    assert_eq!([drawn("<polyline"), drawn("<circle")], [2, 1]);
    assert!(svg.contains("2024-01-11") && !svg.contains("NaN"));
}

#[test]
fn a_heat_map_has_a_legend_and_its_labels_stay_text() {
    let desk =
        Desk::with(&[("p.mb", &identity("frame")), ("d.csv", "date,<script>,A&\x01B\n2024-01-31,1e308,\n")]);
    assert_eq!(desk.run("run p.mb -i x=d.csv --plot y=y.svg").0, 0);
    let svg = desk.read("y.svg");
    assert!(
        svg.contains("&lt;script&gt;") && svg.contains("A&amp;\u{fffd}B") && svg.contains("missing"),
        "{svg}"
    );
}

#[test]
fn large_data_makes_a_small_file() {
    let noise =
        |k: u64| (k.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).wrapping_mul(k) >> 54).to_string();
    let row = |row: u64| format!("[{}]", Vec::from_iter((0..400).map(|k| noise(400 * row + k))).join(","));
    let frame = format!("[{}]", Vec::from_iter((0..500).map(row)).join(","));
    let program = "input x: frame\noutput y = x\noutput z = vector.repeat(1, 1000000)\n";
    let desk = Desk::with(&[("p.mb", program), ("d.json", &frame)]);
    assert_eq!(desk.run("run p.mb -i x=d.json --plot y.svg").0, 0);
    assert!((100_000..2_000_000).contains(&desk.read("y.svg").len()));
}

#[test]
fn a_plot_is_written_as_safely_as_any_output() {
    let desk =
        Desk::with(&[("p.mb", "input x: vector\noutput y = log(x)\noutput n = 1\n"), ("old.svg", "x\n1\n")]);
    desk.refuses("run p.mb -i x=old.svg --plot old.svg", "would be lost");
    desk.refuses("run p.mb -i x=[1] --plot y.png", "must end in .svg");
    desk.refuses("run p.mb -i x=[1] --plot n=y.svg", "no series");
    assert_eq!(desk.run("run p.mb -i x=[-1] --plot old.svg").0, 1);
    assert_eq!(desk.read("old.svg"), "x\n1\n");
}
