//! `run --population`: one formula a line, all on the same inputs.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use mathblocks::table::{CsvWriter, Separator, summary};
use mathblocks::{Outputs, Population, Program, TextOptions, Type, Value};
use serde::Serialize;

use super::RunOptions;
use super::check::Workers;
use crate::output::{Format, commit};
use crate::progress::Progress;
use crate::terminal::{note, printable};
use crate::{Failure, InFile};

/// How many formulas run together, and how many nodes they may reach before the last joins.
const CHUNK: (usize, usize) = (16_384, 1 << 20);

/// A line's number and its text.
type Line<'a> = (u64, &'a str);

#[derive(Serialize)]
struct Score<'a> {
    line: u64,
    formula: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

enum Report<W: Write> {
    Summary(W),
    Csv(Box<CsvWriter<W>>),
    /// A list, and whether it has an item yet.
    Json(W, bool),
}

impl<W: Write> Report<W> {
    fn start(mut out: W, format: Option<Format>) -> mathblocks::Result<Self> {
        Ok(match format {
            Some(Format::Csv(separator)) => {
                let mut writer = CsvWriter::new(out, separator);
                writer.header(["line", "formula", "value", "status"].into_iter())?;
                Self::Csv(writer.into())
            }
            Some(_) => write!(out, "[").map(|()| Self::Json(out, false))?,
            None => Self::Summary(out),
        })
    }

    fn add(&mut self, score: &Score) -> mathblocks::Result<()> {
        let Score { line, formula, value, error } = score;
        let remark = || match value {
            Some(value) => summary(value),
            None => format!("error: {}", error.as_deref().unwrap_or_default()),
        };
        match self {
            Self::Summary(out) => {
                Ok(writeln!(out, "{line}: {} => {}", printable(formula), printable(&remark()))?)
            }
            Self::Csv(writer) => {
                writer.text(&line.to_string())?;
                writer.text(formula)?;
                match value.as_ref().filter(|value| value.is_valid()) {
                    Some(value) => writer.value(value).and_then(|()| writer.text("ok")),
                    None => writer.invalid().and_then(|()| writer.text(&remark())),
                }?;
                writer.end_row()
            }
            Self::Json(out, started) => {
                writeln!(out, "{}", if std::mem::replace(started, true) { "," } else { "" })?;
                Ok(serde_json::to_writer(out, score).map_err(io::Error::from)?)
            }
        }
    }

    fn finish(self) -> mathblocks::Result<()> {
        match self {
            Self::Summary(_) => Ok(()),
            Self::Csv(writer) => writer.finish(),
            Self::Json(mut out, _) => Ok(writeln!(out, "\n]")?),
        }
    }
}

fn is_declaration(line: &str) -> bool {
    line.split_whitespace().next() == Some("input") && line.contains(':')
}

/// A program with the inputs that the file's `input` lines declare, if it has any.
fn declarations(text: &str, options: &TextOptions) -> mathblocks::Result<Option<Program>> {
    // The other lines stay as empty ones, so that an error has the right line.
    let kept: Vec<_> = text.lines().map(|line| if is_declaration(line) { line } else { "" }).collect();
    let program =
        || Program::from_text_with(&format!("{}\noutput \"unused output\" = 0", kept.join("\n")), options);
    kept.iter().any(|line| !line.is_empty()).then(program).transpose()
}

/// A formula is an expression, which may follow `name =` or `output name =`.
fn parse(line: &str, options: &TextOptions) -> mathblocks::Result<Program> {
    let is_label = |label: &str| label.chars().all(|c| c.is_alphanumeric() || c.is_whitespace() || c == '_');
    match line.split_once('=').filter(|(label, rest)| is_label(label) && !rest.starts_with('=')) {
        // Spaces in the label's place keep an error's column.
        Some((label, rest)) => {
            Program::from_expression(&(" ".repeat(label.chars().count() + 1) + rest), options)
        }
        None => Program::from_expression(line, options),
    }
}

/// An error on one line, without the formula's own line number.
fn brief(error: &mathblocks::Error) -> String {
    let message = error.to_string();
    message.lines().next().unwrap_or_default().trim_start_matches("line 1, ").into()
}

fn score_chunk<'a>(
    workers: &Workers,
    chunk: Vec<(Line<'a>, mathblocks::Result<Program>)>,
    inputs: &[(&str, Value)],
    first_invalid: &mut Option<String>,
) -> Result<Vec<Score<'a>>, Failure> {
    let (lines, formulas): (Vec<u64>, Vec<Program>) =
        chunk.iter().filter_map(|((line, _), formula)| Some((*line, formula.as_ref().ok()?.clone()))).unzip();
    let population = Population::new(&formulas)?;
    let results = workers.chosen.run_population(&population, inputs)?;
    let used_by = |k: usize| {
        let is_used = |(name, _): &&(&str, Value)| formulas[k].inputs().any(|(input, _)| input == *name);
        Vec::from_iter(inputs.iter().filter(is_used).cloned())
    };
    if let Some(cpu) = &workers.reference {
        let expected = cpu.run_population(&population, inputs)?;
        let differs =
            |&k: &usize| matches!((&results[k], &expected[k]), (Ok(ours), Ok(theirs)) if ours != theirs);
        if let Some(k) = (0..formulas.len()).find(differs) {
            return Err(workers.disagreement(lines[k], &formulas[k], &used_by(k)));
        }
    }
    let is_invalid = |result: &mathblocks::Result<Outputs>| {
        result.as_ref().is_ok_and(|outputs| !outputs["value"].is_valid())
    };
    if let Some(k) = results.iter().position(is_invalid).filter(|_| first_invalid.is_none()) {
        let cause = workers
            .diagnose(&formulas[k], &used_by(k), "value")
            .map(|diagnosis| format!(": {}", diagnosis.cause()));
        *first_invalid =
            Some(format!("; the first invalid one is on line {}{}", lines[k], cause.unwrap_or_default()));
    }
    let mut results = results.into_iter();
    let score = |((line, text), formula): (Line<'a>, mathblocks::Result<Program>)| {
        let result = formula.and_then(|_| results.next().expect("a result for each formula"));
        let error = result.as_ref().err().map(brief);
        Score {
            line,
            formula: text.trim(),
            value: result.ok().map(|outputs| outputs["value"].clone()),
            error,
        }
    };
    Ok(chunk.into_iter().map(score).collect())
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
    let text = options.formulas.read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
    let mut text_options = options.formulas.text_options();
    let declared = declarations(&text, &text_options).in_file(path)?.or(program);
    let inputs = options.data.read_for_population(
        declared.as_ref(),
        options.formulas.align,
        options.worker.memory_limit(),
    )?;
    let inputs = inputs.values();
    for (name, value) in &inputs {
        text_options = text_options.input(name, Type::new(value.kind()).with_unit(value.unit())?);
    }
    for (name, ty) in declared.iter().flat_map(Program::inputs) {
        text_options = text_options.input(name, ty);
    }
    let is_formula = |(_, line): &Line| {
        !(line.trim().is_empty() || line.trim_start().starts_with('#') || is_declaration(line))
    };
    let mut lines = (1..).zip(text.lines()).filter(is_formula);
    let total = lines.clone().count();
    if total == 0 {
        return Err("the file holds no formula").in_file(path);
    }

    let mut progress = Progress::new(output.is_some() || !io::stdout().is_terminal());
    let mut report: Report<&mut dyn Write> = match &mut output {
        Some((Format::Npy, file)) => {
            return Err("a population is written as .csv, .tsv or .json").in_file(file.path);
        }
        Some((format, file)) => Report::start(file as &mut dyn Write, Some(*format)),
        None if options.prints_csv() => {
            Report::start(&mut *out as &mut dyn Write, Some(Format::Csv(Separator::Comma)))
        }
        None => Report::start(&mut *out as &mut dyn Write, options.json.then_some(Format::Json)),
    }?;
    let (mut done, mut invalid, mut refused, mut first_refusal) = (0, 0, 0, None);
    let mut first_invalid = None;
    while done < total {
        progress.show(format_args!("{done} of {total} formulas"));
        let (mut chunk, mut nodes) = (Vec::new(), 0);
        while let Some(line) = (chunk.len() < CHUNK.0 && nodes < CHUNK.1).then(|| lines.next()).flatten() {
            let formula = parse(line.1, &text_options);
            nodes += formula.as_ref().map_or(0, |formula| formula.nodes().len());
            chunk.push((line, formula));
        }
        for score in score_chunk(workers, chunk, &inputs, &mut first_invalid)? {
            report.add(&score)?;
            done += 1;
            invalid += usize::from(score.value.is_some_and(|value| !value.is_valid()));
            refused += usize::from(score.error.is_some());
            first_refusal =
                first_refusal.or(score.error.map(|error| format!("; line {}: {error}", score.line)));
        }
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
