//! A report as tables for a terminal, and its kept samples as a file.

use std::fmt;

use super::report::{KeptSample, Report, Statistic, Summary};
use crate::Value;
use crate::error::abridged;
use crate::program::diagnosis::{number_text, preview, printable};

/// A longer table ends with a count of the rest.
const SHOWN_ROWS: usize = 40;
const BAR_WIDTH: u128 = 40;

/// With a comma between thousands.
fn count_text(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(|group| String::from_utf8_lossy(group));
    Vec::from_iter(groups).join(",")
}

/// In seven digits, or a dash.
fn rounded(number: Option<f64>) -> String {
    let short = number
        .and_then(|number| format!("{number:.6e}").parse().ok().filter(|short: &f64| short.is_finite()));
    short.or(number).map_or("-".into(), number_text)
}

fn share(part: u64, whole: u64) -> String {
    let percent = format!("{:.2e}", 100.0 * part as f64 / whole.max(1) as f64).parse().unwrap_or(0.0);
    format!("{}%", number_text(percent))
}

/// The first column and a column of bars are set left, and the others right.
fn table(
    f: &mut fmt::Formatter<'_>,
    titles: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let mut rows = rows.fuse();
    let header = titles.iter().map(|title| printable(title)).collect();
    let shown = Vec::from_iter([header].into_iter().chain(rows.by_ref().take(SHOWN_ROWS)));
    if shown.len() == 1 {
        return Ok(());
    }
    let width = |k: usize| shown.iter().map(|row: &Vec<String>| row[k].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..titles.len()).map(width));
    for row in &shown {
        let cell = |(k, (cell, &width)): (usize, (&String, &usize))| {
            if k == 0 || titles[k].is_empty() { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        writeln!(
            f,
            "{}",
            Vec::from_iter(row.iter().zip(&widths).enumerate().map(cell)).join("  ").trim_end()
        )?;
    }
    match rows.count() {
        0 => writeln!(f),
        more => writeln!(f, "and {} more\n", count_text(more as u64)),
    }
}

/// One row for a scalar, and one for each element of an array.
fn summary_rows(name: String, summary: &Summary) -> impl Iterator<Item = Vec<String>> {
    let Summary { mean, standard_deviation, standard_error, minimum, maximum, .. } = summary;
    let elements = if let Statistic::Elements(means) = mean { Some(means.len()) } else { None };
    (0..elements.unwrap_or(1)).map(move |k| {
        let label = elements.map_or_else(|| name.clone(), |_| format!("{name}[{k}]"));
        let statistics =
            [mean, standard_deviation, standard_error, minimum, maximum].map(|statistic| at(statistic, k));
        [label, count_text(summary.count), count_text(summary.invalid)]
            .into_iter()
            .chain(statistics)
            .collect()
    })
}

fn at(statistic: &Statistic, element: usize) -> String {
    rounded(if let Statistic::Elements(all) = statistic {
        all.get(element).copied().flatten()
    } else {
        statistic.scalar()
    })
}

fn value_text(value: &Value) -> String {
    if value.is_valid() { preview(value) } else { "invalid".into() }
}

impl Report {
    fn write_summaries(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let titles = |first| [first, "count", "invalid", "mean", "deviation", "error", "minimum", "maximum"];
        let named = || self.summaries.iter().map(|(name, summary)| (printable(name), summary));
        table(f, &titles("output"), named().flat_map(|(name, summary)| summary_rows(name, summary)))?;
        for (name, summary) in named() {
            let groups = summary.by.iter().flat_map(|(key, group)| summary_rows(key.to_string(), group));
            let title = format!("{name} by group");
            table(f, &[&[&*title][..], &titles("")[1..]].concat(), groups)?;
            if let Some(error) = summary.standard_error_by_group.as_ref().and_then(Statistic::scalar) {
                writeln!(
                    f,
                    "the groups' means of {name} have a standard error of {}\n",
                    rounded(Some(error))
                )?;
            }
        }
        let quantiles = named().flat_map(|(name, summary)| {
            summary.quantiles.iter().map(move |quantile| {
                let interval = quantile.interval.map(|ends| ends.map(|end| rounded(Some(end))).join(" to "));
                let value = interval.unwrap_or_else(|| quantile.value.map_or("-".into(), number_text));
                let tails = [0, 1].map(|side| rounded(quantile.tails.and_then(|tails| tails[side].mean)));
                [name.clone(), quantile.p.to_string(), value].into_iter().chain(tails).collect()
            })
        });
        table(f, &["quantile of", "p", "value", "mean below", "mean above"], quantiles)?;
        for (name, bins) in named().filter_map(|(name, summary)| Some((name, summary.histogram.as_ref()?))) {
            let most = bins.counts.iter().copied().chain([bins.below, bins.above]).fold(1, u64::max);
            let row = |label, count| {
                let bar = (BAR_WIDTH * u128::from(count)).div_ceil(most.into());
                vec![label, count_text(count), "#".repeat(bar as usize)]
            };
            let edge = |k: usize| rounded(Some(bins.edges[k]));
            let inner = bins
                .counts
                .iter()
                .enumerate()
                .map(|(k, &count)| row(format!("{} to {}", edge(k), edge(k + 1)), count));
            let outer = [
                row(format!("below {}", edge(0)), bins.below),
                row(format!("from {}", edge(bins.counts.len())), bins.above),
            ];
            let [below, above] = outer;
            table(f, &[&name, "count", ""], [below].into_iter().chain(inner).chain([above]))?;
        }
        Ok(())
    }

    /// Whether each of a kept sample's columns is written. An output that only repeats an input of its name is not.
    fn written_columns(&self) -> Vec<bool> {
        let repeats = |name: &String| {
            let value = |values: &[(String, Value)]| {
                values.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
            };
            self.kept.iter().all(|sample| value(&sample.inputs) == value(&sample.outputs))
        };
        let is_new = |(k, name): (usize, &String)| !self.columns[..k].contains(name) || !repeats(name);
        self.columns.iter().enumerate().map(is_new).collect()
    }

    /// Writes the kept samples as rows that a batch reads: the copied columns, the inputs and the outputs.
    ///
    /// # Errors
    /// If two columns have one name, or the writer fails.
    #[cfg(feature = "table")]
    pub fn write_kept(&self, mut writer: crate::table::CsvWriter<impl std::io::Write>) -> crate::Result<()> {
        let is_written = self.written_columns();
        writer
            .header(self.columns.iter().zip(&is_written).filter(|(_, is)| **is).map(|(name, _)| &**name))?;
        for KeptSample { copied, inputs, outputs, .. } in &self.kept {
            copied.iter().try_for_each(|(_, text)| writer.copied(text))?;
            for ((_, value), _) in
                inputs.iter().chain(outputs).zip(&is_written[copied.len()..]).filter(|(_, is)| **is)
            {
                if value.is_valid() { writer.value(value) } else { writer.invalid() }?;
            }
            writer.end_row()?;
        }
        writer.finish()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} samples", count_text(self.samples))?;
        if !self.gates.is_empty() {
            write!(f, ", of which {} pass ({})", count_text(self.passed), share(self.passed, self.samples))?;
        }
        writeln!(f, "\n")?;
        let gates = self.gates.iter().map(|gate| {
            let reached = gate.passed + gate.failed + gate.invalid;
            let counts = [reached, gate.failed, gate.invalid, gate.passed].map(count_text);
            [printable(&gate.name)].into_iter().chain(counts).chain([share(gate.passed, reached)]).collect()
        });
        table(f, &["gate", "reached", "failed", "invalid", "passed", "share"], gates)?;
        self.write_summaries(f)?;

        let is_written = [vec![true], self.written_columns()].concat();
        let written = |cells: Vec<String>| {
            Vec::from_iter(cells.into_iter().zip(&is_written).filter(|(_, is)| **is).map(|(cell, _)| cell))
        };
        let titles = written([vec!["best".into()], self.columns.clone()].concat());
        let kept =
            self.kept.iter().zip(1..).map(|(KeptSample { copied, inputs, outputs, .. }, place): (_, u64)| {
                let texts = copied.iter().map(|(_, text)| printable(&abridged(text, 40)));
                let values = inputs.iter().chain(outputs).map(|(_, value)| value_text(value));
                written([place.to_string()].into_iter().chain(texts).chain(values).collect())
            });
        table(f, &Vec::from_iter(titles.iter().map(String::as_str)), kept)?;
        match self.digest {
            Some(digest) => write!(f, "digest {digest}"),
            None if self.gaps.is_empty() => write!(f, "no digest, since the quantiles are not exact yet"),
            None => write!(f, "no digest, since samples are missing"),
        }
    }
}
