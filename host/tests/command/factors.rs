//! The example that goes from a long Parquet file to scored factors.

use std::path::Path;

use crate::{Desk, mathblocks_in};

/// Each output, its days with a score, and its mean, from pandas: `pivot`, `rolling`, and
/// `corrwith(target, axis=1, method="spearman")`.
const EXPECTED: [(&str, usize, f64); 12] = [
    ("ic_reversal", 248, 0.08423676569559288),
    ("ic_sector_reversal", 248, 0.08643266677487947),
    ("ic_momentum", 189, 0.01991304097577276),
    ("ic_calm", 234, 0.02447806466773459),
    ("ic_stretch", 235, 0.03345826257822576),
    ("ic_trend", 235, 0.009791531075664703),
    ("ic_near_high", 210, 0.00852693932142039),
    ("ic_overnight", 242, 0.0014442369605881683),
    ("ic_weak_close", 249, 0.07317566776062644),
    ("ic_busy", 220, -0.0010094772374436053),
    ("ic_divergence", 240, 0.006235655880619925),
    ("ic_heavy_reversal", 235, 0.09000954619183461),
];

#[test]
fn the_factors_example_agrees_with_pandas_on_both_devices() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/factors");
    let desk = Desk::with(&[]);
    let bars =
        ["open", "high", "low", "close", "volume"].map(|field| format!("--input={field}=bars.parquet"));
    let files = [("output", "ic.csv"), ("plot", "ic.svg")]
        .map(|(option, name)| format!("--{option}={}", desk.path(name).display()));
    let mut arguments =
        vec!["run", "factors.mb", "-i", "sector=sectors.csv", "--check", "--device", "simulated"];
    arguments.extend(bars.iter().chain(&files).map(String::as_str));
    let (code, _, message) = mathblocks_in(&folder, &arguments, b"");
    assert_eq!(code, 0, "{message}");

    let text = desk.read("ic.csv");
    let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(','))));
    assert_eq!([rows[0][0], rows[1][0], rows[250][0]], ["date", "2024-01-02", "2024-12-16"]);
    for (name, days, mean) in EXPECTED {
        let column = rows[0].iter().position(|&heading| heading == name).unwrap();
        let scores = Vec::from_iter(rows[1..].iter().filter_map(|row| row[column].parse::<f64>().ok()));
        let found = scores.iter().sum::<f64>() / days as f64;
        assert!(
            scores.len() == days && (found - mean).abs() < 1e-12,
            "{name}: {} days, mean {found}",
            scores.len()
        );
    }
    assert_eq!(desk.read("ic.svg").matches("\nic_").count(), 12);
}
