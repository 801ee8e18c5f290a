//! `run --batch` and `run --samples` without a summary: one sample a row, streamed a chunk at a time.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::ops::Range;
use std::path::Path;

use crate::table::{Chunk, CsvWriter, Samples, Separator};
use crate::{BatchInput, BatchOutput, ErrorKind, Kind, Program, Type, Value};

use super::RunOptions;
use super::check::Workers;
use crate::command::output::{Format, Pending, commit};
use crate::command::progress::Progress;
use crate::command::terminal::{Stdout, note, printable};
use crate::command::{Failure, InFile};

/// The most bytes of outputs in one run.
const RESULT_BYTES: usize = 64 << 20;

struct Job<'a> {
    workers: &'a Workers,
    program: &'a Program,
    shared: Vec<(&'a str, Value)>,
    /// The inputs that the columns feed.
    varying: Vec<(&'a str, Type)>,
    /// How many rows run together.
    stride: usize,
    /// What the numbers of a chunk's `lines` count.
    place: &'static str,
    invalid: u64,
    /// How many rows each gate has stopped.
    failed: Vec<u64>,
    /// The line of the first invalid sample, and why it is.
    first_invalid: Option<(u64, String)>,
}

impl Job<'_> {
    fn write_chunk(&mut self, chunk: &Chunk, writer: &mut CsvWriter<impl Write>) -> Result<(), Failure> {
        let mut start = 0;
        while start < chunk.lines.len() {
            let rows = start..chunk.lines.len().min(start.saturating_add(self.stride));
            match self.run(chunk, rows.clone()) {
                Ok(results) => {
                    let bytes = self.write(chunk, rows.clone(), &results, writer)?;
                    self.stride =
                        self.stride.saturating_mul(64).min(RESULT_BYTES / (bytes / rows.len()).max(1)).max(1);
                    start = rows.end;
                }
                Err(error) if rows.len() > 1 && is_out_of_memory(&error) => self.stride = rows.len() / 2,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn run(&self, chunk: &Chunk, rows: Range<usize>) -> Result<BatchOutput, Failure> {
        let columns = || {
            self.varying.iter().zip(&chunk.columns).map(|(&(name, ty), all)| (name, ty, &all[rows.clone()]))
        };
        let truths: Vec<Vec<bool>> =
            columns().map(|(.., column)| column.iter().map(|&x| x == 1.0).collect()).collect();
        let varying = columns().zip(&truths).map(|((name, ty, numbers), truths)| match ty.kind() {
            Kind::Boolean => (name, BatchInput::Booleans(truths)),
            _ => (name, BatchInput::Scalars(numbers)),
        });
        let shared = self.shared.iter().map(|(name, value)| (*name, BatchInput::Shared(value.clone())));
        let inputs: Vec<_> = shared.chain(varying).collect();
        let results = self.workers.chosen.run_batch(self.program, &inputs)?;
        if let Some(cpu) = &self.workers.reference {
            let expected = cpu.run_batch(self.program, &inputs)?;
            let differs = |&k: &usize| {
                self.program.outputs().any(|(name, _)| results.value(name, k) != expected.value(name, k))
            };
            if let Some(row) = (0..rows.len()).find(differs).map(|k| rows.start + k) {
                return Err(self.workers.disagreement(
                    format_args!("{} {}", self.place, chunk.lines[row]),
                    self.program,
                    &self.sample(chunk, row)?,
                ));
            }
        }
        Ok(results)
    }

    /// The inputs of one row, for a run of its own.
    fn sample(&self, chunk: &Chunk, row: usize) -> crate::Result<Vec<(&str, Value)>> {
        let varying = self.varying.iter().zip(&chunk.columns).map(|(&(name, ty), column)| {
            let value = match ty.kind() {
                Kind::Boolean => Value::boolean(column[row] == 1.0),
                _ => {
                    Value::scalar(column[row]).unwrap_or(Value::invalid(Kind::Scalar)).with_unit(ty.unit())?
                }
            };
            Ok((name, value))
        });
        varying.chain(self.shared.iter().cloned().map(Ok)).collect()
    }

    /// Writes the rows, and says about how many bytes their results took.
    fn write(
        &mut self,
        chunk: &Chunk,
        rows: Range<usize>,
        results: &BatchOutput,
        writer: &mut CsvWriter<impl Write>,
    ) -> Result<usize, Failure> {
        let outputs: Vec<_> = self.program.outputs().map(|(name, _)| (name, results.scalars(name))).collect();
        let mut bytes = 8 * outputs.len() * rows.len();
        let mut failures = results.failed_gates().iter().peekable();
        for (sample, row) in rows.enumerate() {
            if let Some(&(_, gate)) =
                failures.next_if(|&&(index, _)| index == sample as u64).filter(|_| !chunk.has_gap(row))
            {
                self.failed[gate] += 1;
                continue;
            }
            chunk.copied(row).try_for_each(|cell| writer.copied(cell))?;
            let has_gap = chunk.has_gap(row);
            let mut is_valid = true;
            for &(name, scalars) in &outputs {
                let number = scalars.map(|scalars| scalars[sample]).filter(|number| !number.is_nan());
                let value = if scalars.is_none() { results.value(name, sample) } else { None };
                match (number, value.filter(Value::is_valid)) {
                    (Some(number), _) if !has_gap => writer.number(number)?,
                    (_, Some(value)) if !has_gap => {
                        bytes += 8 * value.ty().sizes().into_iter().flatten().product::<usize>();
                        writer.value(&value)?;
                    }
                    _ => {
                        is_valid = false;
                        writer.invalid()?;
                    }
                }
            }
            writer.end_row()?;
            self.invalid += u64::from(!is_valid);
            if !is_valid && self.first_invalid.is_none() {
                self.first_invalid = Some((chunk.lines[row], self.why_invalid(chunk, row)));
            }
        }
        Ok(bytes)
    }

    fn why_invalid(&self, chunk: &Chunk, row: usize) -> String {
        let explained = || {
            let inputs = self.sample(chunk, row).ok()?;
            let alone = self.workers.chosen.run(self.program, &inputs).ok()?;
            let (name, reason) =
                alone.iter().find_map(|(name, value)| Some((name, value.invalid_reason()?)))?;
            Some(match self.workers.diagnose(self.program, &inputs, name) {
                Some(diagnosis) => format!(", where `{name}` is invalid: the program's {diagnosis}"),
                None => format!(", where for `{name}` {reason}"),
            })
        };
        if chunk.has_gap(row) { ", which has a gap".into() } else { explained().unwrap_or_default() }
    }
}

fn is_out_of_memory(error: &Failure) -> bool {
    error
        .downcast_ref::<crate::Error>()
        .is_some_and(|error| matches!(error.kind(), ErrorKind::OutOfMemory { .. }))
}

fn sink<'a>(output: &'a mut Option<(Format, Pending)>, out: &'a mut Stdout) -> &'a mut dyn Write {
    match output {
        Some((_, file)) => file,
        None => out,
    }
}

/// Says whether every sample's outputs are valid.
pub fn stream(
    options: &RunOptions,
    workers: &Workers,
    program: &Program,
    out: &mut Stdout,
) -> Result<bool, Failure> {
    if options.json || !options.plot.is_empty() {
        return Err("rows are written as CSV; `--json` and `--plot` need a study, such as `--summary`".into());
    }
    let path = options.batch.as_deref().unwrap_or(Path::new("the samples"));
    let mut output = options.table_output()?;
    let separator = match &output {
        Some((Format::Csv(separator), _)) => *separator,
        Some((_, file)) => return Err("a batch is written as .csv or .tsv").in_file(file.path),
        None => Separator::Comma,
    };
    let given = options.data.read_for(program, options.worker.read_options())?;
    let shared = given.values();
    let shared_names: HashSet<_> = shared.iter().map(|&(name, _)| name).collect();
    let read_options = options.data.read_options(options.worker.read_options());
    let mut varying: Vec<_> = program.inputs().filter(|(name, _)| !shared_names.contains(name)).collect();
    match &options.study.samples {
        Some((index, _)) => varying.retain(|(name, _)| name == index || program.parameter(name).is_none()),
        None => varying = Samples::inputs_in(path, program, varying, &read_options)?,
    }
    if let Some((name, ty)) =
        varying.iter().find(|(_, ty)| !matches!(ty.kind(), Kind::Scalar | Kind::Boolean))
    {
        return Err(format!(
            "a cell cannot hold the input `{name}`, a {ty}; give it with `--input {name}=...`"
        )
        .into());
    }
    let mut kept: Vec<_> = options.keep.iter().map(String::as_str).collect();
    let mut samples = match &options.study.samples {
        None => Samples::open(path, &varying, &kept, &read_options)?,
        Some((index, range)) if matches!(varying[..], [(name, ty)] if name == index && ty.kind() == Kind::Scalar) =>
        {
            kept.push(index);
            Samples::indices(range.clone())?
        }
        Some((index, _)) => {
            return Err(
                format!("`{index}` must be a scalar input, and the only one that has no `--input`").into()
            );
        }
    };
    let mut progress = Progress::new(output.is_some() || !std::io::stdout().is_terminal());
    let names: Vec<_> = kept.iter().copied().chain(program.outputs().map(|(name, _)| name)).collect();
    let mut writer = CsvWriter::new(sink(&mut output, out), separator);
    writer.header(names.iter().copied())?;
    writer.finish()?;

    let is_stream = options.batch.is_some() && !path.is_file();
    let place =
        [(samples.has_lines(), "line"), (options.batch.is_some(), "row")].into_iter().find(|(fits, _)| *fits);
    // Array outputs show their size on the first rows.
    let has_arrays = program.outputs().any(|(_, id)| program.node(id.index()).ty().kind().rank() > 0);
    let mut job = Job {
        workers,
        program,
        shared,
        varying,
        stride: if has_arrays { 1 } else { RESULT_BYTES / (8 * program.outputs().len()) + 1 },
        place: place.map_or("sample", |(_, word)| word),
        invalid: 0,
        failed: vec![0; program.gates().len()],
        first_invalid: None,
    };
    let mut rows = 0;
    while let Some(chunk) = samples.read()? {
        // With no reader left, only the exit status is still to be found, and a stream may never end.
        if out.is_closed() && job.first_invalid.is_some() {
            break;
        }
        if out.is_closed() && (is_stream || options.batch.is_none()) {
            return Err(format!("standard output was closed; the batch stopped after {rows} row(s)").into());
        }
        let mut writer = CsvWriter::new(sink(&mut output, out), separator);
        job.write_chunk(&chunk, &mut writer)?;
        writer.finish()?;
        rows += chunk.lines.len() as u64;
        progress.bar("", rows, samples.fraction());
    }
    drop(progress);

    if let Some((_, file)) = output {
        let written = rows - job.failed.iter().sum::<u64>();
        writeln!(out, "{}: {written} row(s)", printable(&file.path.to_string_lossy()))?;
        commit([file], out)?;
    }
    if samples.dropped() > 0 {
        note(format_args!("{}: dropped {} row(s) with gaps", path.display(), samples.dropped()));
    }
    for ((gate, _), failed) in program.gates().zip(&job.failed).filter(|(_, failed)| **failed > 0) {
        note(format_args!("{}: left out {failed} row(s) that fail the gate `{gate}`", path.display()));
    }
    if let Some((line, cause)) = &job.first_invalid {
        let count = format!("{} of {rows} row(s) have an invalid output, written as NaN", job.invalid);
        note(format_args!("{}: {count}; the first is on {} {line}{cause}", path.display(), job.place));
    }
    Ok(job.first_invalid.is_none())
}
