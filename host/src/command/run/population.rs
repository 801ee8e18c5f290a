//! `run --population`: one formula a line, all on the same inputs.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use crate::study::{FormulaList, Score};
use crate::table::{CsvWriter, Separator, summary};
use crate::{Population, Program, Value};
use serde::Serialize;

use super::RunOptions;
use super::check::Workers;
use crate::command::output::{Format, commit};
use crate::command::progress::Progress;
use crate::command::terminal::{note, printable};
use crate::command::{Failure, InFile};

/// A score as JSON.
#[derive(Serialize)]
struct Stored<'a> {
    line: u64,
    formula: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    fitted: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

enum Report<W: Write> {
    Summary(W),
    /// A table, and whether it has a column for the fitted formulas.
    Csv(Box<CsvWriter<W>>, bool),
    /// A list, and whether it has an item yet.
    Json(W, bool),
}

impl<W: Write> Report<W> {
    fn start(mut out: W, format: Option<Format>, is_fitted: bool) -> crate::Result<Self> {
        Ok(match format {
            Some(Format::Csv(separator)) => {
                let mut writer = CsvWriter::new(out, separator);
                writer.header(
                    ["line", "formula", "value", "status"].into_iter().chain(is_fitted.then_some("fitted")),
                )?;
                Self::Csv(writer.into(), is_fitted)
            }
            Some(_) => write!(out, "[").map(|()| Self::Json(out, false))?,
            None => Self::Summary(out),
        })
    }

    fn add(&mut self, score: &Score) -> crate::Result<()> {
        let Score { line, text: formula, value, fitted, .. } = score;
        let remark = || value.as_ref().map_or_else(|error| format!("error: {}", brief(error)), summary);
        match self {
            Self::Summary(out) => Ok(writeln!(
                out,
                "{line}: {} => {}",
                printable(fitted.as_deref().unwrap_or(formula)),
                printable(&remark())
            )?),
            Self::Csv(writer, is_fitted) => {
                writer.text(&line.to_string())?;
                writer.text(formula)?;
                match value.as_ref().ok().filter(|value| value.is_valid()) {
                    Some(value) => writer.value(value).and_then(|()| writer.text("ok")),
                    None => writer.invalid().and_then(|()| writer.text(&remark())),
                }?;
                if *is_fitted {
                    writer.text(fitted.as_deref().unwrap_or_default())?;
                }
                writer.end_row()
            }
            Self::Json(out, started) => {
                writeln!(out, "{}", if std::mem::replace(started, true) { "," } else { "" })?;
                let stored = Stored {
                    line: *line,
                    formula,
                    fitted: fitted.as_deref(),
                    value: value.as_ref().ok(),
                    error: value.as_ref().err().map(brief),
                };
                Ok(serde_json::to_writer(out, &stored).map_err(io::Error::from)?)
            }
        }
    }

    fn finish(self) -> crate::Result<()> {
        match self {
            Self::Summary(_) => Ok(()),
            Self::Csv(writer, _) => writer.finish(),
            Self::Json(mut out, _) => Ok(writeln!(out, "\n]")?),
        }
    }
}

/// An error on one line, without the formula's own line number.
fn brief(error: &crate::Error) -> String {
    let message = error.to_string();
    message.lines().next().unwrap_or_default().trim_start_matches("line 1, ").into()
}

/// Those of the inputs that a formula has.
fn used_by<'a>(formula: &Program, inputs: &[(&'a str, Value)]) -> Vec<(&'a str, Value)> {
    inputs.iter().filter(|(name, _)| formula.inputs().any(|(input, _)| input == *name)).cloned().collect()
}

/// With `--check`, compares the scores with the CPU's.
fn check(workers: &Workers, scores: &[Score], inputs: &[(&str, Value)]) -> Result<(), Failure> {
    let Some(cpu) = &workers.reference else { return Ok(()) };
    let scored = || {
        scores
            .iter()
            .filter_map(|score| Some((score.line, score.formula.as_ref()?, score.value.as_ref().ok()?)))
    };
    let population = Population::new(&Vec::from_iter(scored().map(|(_, formula, _)| formula.clone())))?;
    for ((line, formula, value), expected) in scored().zip(cpu.run_population(&population, inputs)?) {
        if expected.is_ok_and(|expected| expected["value"] != *value) {
            return Err(workers.disagreement(
                format_args!("line {line}"),
                formula,
                &used_by(formula, inputs),
            ));
        }
    }
    Ok(())
}

fn why_invalid(workers: &Workers, score: &Score, inputs: &[(&str, Value)]) -> String {
    let diagnosis = score
        .formula
        .as_ref()
        .and_then(|formula| workers.diagnose(formula, &used_by(formula, inputs), "value"));
    let cause = diagnosis.map(|diagnosis| format!(": {}", diagnosis.cause()));
    format!("; the first invalid one is on line {}{}", score.line, cause.unwrap_or_default())
}

/// Says whether every line has a valid value. A `program` only lends its declarations of inputs.
pub fn score(
    options: &RunOptions,
    workers: &Workers,
    path: &Path,
    program: Option<Program>,
    out: &mut impl Write,
) -> Result<bool, Failure> {
    let mut output = options.table_output()?;
    let text = options.formulas.read_text(path)?;
    let list = FormulaList::new(&text, &options.formulas.text_options()).in_file(path)?.or_inputs_of(program);
    let inputs = options.data.read_for_population(
        list.declared(),
        options.formulas.align,
        options.worker.read_options(),
    )?;
    let inputs = inputs.values();
    let context = match (&options.loss, &options.context) {
        (Some(loss), _) => Some(list.context(&workers.chosen, loss, &inputs).in_file(Path::new("--loss"))?),
        (_, Some(path)) => {
            Some(list.context(&workers.chosen, &options.formulas.read_text(path)?, &inputs).in_file(path)?)
        }
        (None, None) => None,
    };
    let inputs = context
        .as_ref()
        .map_or(inputs, |context| context.values().map(|(name, value)| (name, value.clone())).collect());
    let mut chunks: Box<dyn Iterator<Item = _>> = match &context {
        Some(context) => Box::new(list.losses(context, options.fit)),
        None => Box::new(list.scores(&workers.chosen, &inputs)?),
    };
    // What no formula could get past is reported before anything is written.
    let first = chunks.next().transpose()?;
    let total = list.count();

    let mut progress = Progress::new(output.is_some() || !io::stdout().is_terminal());
    let (target, format): (&mut dyn Write, _) = match &mut output {
        Some((Format::Npy | Format::Parquet, file)) => {
            return Err("a population is written as .csv, .tsv or .json").in_file(file.path);
        }
        Some((format, file)) => (file, Some(*format)),
        None if options.prints_csv() => (out, Some(Format::Csv(Separator::Comma))),
        None => (out, options.json.then_some(Format::Json)),
    };
    let mut report = Report::start(target, format, options.fit.is_some())?;
    let mut done = 0;
    let mut invalid = 0;
    let mut refused = 0;
    let mut first_refusal = None;
    let mut first_invalid = None;
    for scores in first.map(Ok).into_iter().chain(chunks) {
        let scores = scores?;
        check(workers, &scores, &inputs)?;
        for score in &scores {
            report.add(score)?;
            match &score.value {
                Ok(value) if value.is_valid() => {}
                Ok(_) => {
                    invalid += 1;
                    first_invalid.get_or_insert_with(|| why_invalid(workers, score, &inputs));
                }
                Err(error) => {
                    refused += 1;
                    first_refusal.get_or_insert_with(|| format!("; line {}: {}", score.line, brief(error)));
                }
            }
        }
        done += scores.len();
        progress.show(format_args!("{done} of {total} formulas"));
    }
    drop(progress);
    report.finish()?;
    out.flush()?;

    let first_refusal = first_refusal.unwrap_or_default();
    if refused == total {
        return Err(format!("no formula could run{first_refusal}")).in_file(path);
    }
    if let Some((_, file)) = output {
        writeln!(out, "{}: {total} formula(s)", printable(&file.path.to_string_lossy()))?;
        commit([file], out)?;
    }
    if invalid + refused > 0 {
        let counts = format!("of {total} formula(s), {invalid} gave an invalid value and {refused} an error");
        note(format_args!(
            "{}: {counts}{first_refusal}{}",
            path.display(),
            first_invalid.unwrap_or_default()
        ));
    }
    Ok(invalid + refused == 0)
}
