//! `run --batch`: one sample a row, streamed a chunk at a time.

use std::io::{IsTerminal, Write};
use std::ops::Range;
use std::path::Path;

use mathblocks::{BatchInput, BatchOutput, ErrorKind, Kind, Program, Type, Value};

use super::RunOptions;
use super::check::Workers;
use crate::input::Missing;
use crate::output::{Format, Sheet};
use crate::progress::Progress;
use crate::table::{Column, Table};
use crate::{Failure, InFile, note};

/// A chunk ends with the row that takes it past this many bytes, in memory or in the file.
const CHUNK_BYTES: usize = 16 << 20;
/// The most bytes of array outputs in one run.
const RESULT_BYTES: usize = 64 << 20;

/// Some rows of the file. A gap is NaN.
struct Chunk {
    columns: Vec<Vec<f64>>,
    lines: Vec<u64>,
    /// The cells that `--keep` copies, row by row.
    kept: Vec<String>,
}

impl Chunk {
    fn has_gap(&self, row: usize) -> bool {
        self.columns.iter().any(|column| column[row].is_nan())
    }
}

struct Reader {
    table: Table,
    columns: Vec<Column>,
    kept: Vec<usize>,
    missing: Option<Missing>,
    dropped: u64,
}

impl Reader {
    fn read(&mut self, most_rows: usize) -> Result<Chunk, Failure> {
        let mut chunk =
            Chunk { columns: vec![Vec::new(); self.columns.len()], lines: Vec::new(), kept: Vec::new() };
        let (end, mut numbers) = (self.table.bytes_read() + CHUNK_BYTES as u64, Vec::new());
        while (chunk.lines.is_empty() || chunk.lines.len() < most_rows && self.table.bytes_read() < end)
            && self.table.read(&mut self.columns, self.missing.is_some(), &mut numbers)?
        {
            if self.missing == Some(Missing::Drop) && numbers.iter().any(|number| number.is_nan()) {
                self.dropped += 1;
                continue;
            }
            chunk.columns.iter_mut().zip(&numbers).for_each(|(column, &number)| column.push(number));
            chunk.lines.push(self.table.row().line);
            chunk.kept.extend(self.kept.iter().map(|&index| self.table.row().cell(index).into()));
        }
        Ok(chunk)
    }
}

struct Job<'a, W: Write> {
    workers: &'a Workers,
    program: &'a Program,
    shared: Vec<(&'a str, Value)>,
    /// The inputs that the columns feed.
    varying: Vec<(&'a str, Type)>,
    sheet: Sheet<W>,
    /// How many rows run together.
    stride: usize,
    invalid: u64,
    /// The line of the first invalid sample, and why it is.
    first_invalid: Option<(u64, String)>,
}

impl<W: Write> Job<'_, W> {
    fn write_chunk(&mut self, chunk: &Chunk) -> Result<(), Failure> {
        let mut start = 0;
        while start < chunk.lines.len() {
            let rows = start..chunk.lines.len().min(start.saturating_add(self.stride));
            match self.run(chunk, rows.clone()) {
                Ok(results) => {
                    let bytes = self.write(chunk, rows.clone(), &results)?;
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
                    chunk.lines[row],
                    self.program,
                    &self.sample(chunk, row)?,
                ));
            }
        }
        Ok(results)
    }

    /// The inputs of one row, for a run of its own.
    fn sample(&self, chunk: &Chunk, row: usize) -> mathblocks::Result<Vec<(&str, Value)>> {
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
    fn write(&mut self, chunk: &Chunk, rows: Range<usize>, results: &BatchOutput) -> Result<usize, Failure> {
        let outputs: Vec<_> = self.program.outputs().map(|(name, _)| (name, results.scalars(name))).collect();
        let (kept, mut bytes) = (chunk.kept.len() / chunk.lines.len(), 0);
        for (sample, row) in rows.enumerate() {
            chunk.kept[row * kept..][..kept].iter().try_for_each(|cell| self.sheet.copied(cell))?;
            let (has_gap, mut is_valid) = (chunk.has_gap(row), true);
            for &(name, scalars) in &outputs {
                let number = scalars.map(|scalars| scalars[sample]).filter(|number| !number.is_nan());
                let value = if scalars.is_none() { results.value(name, sample) } else { None };
                match (number, value.filter(Value::is_valid)) {
                    (Some(number), _) if !has_gap => self.sheet.number(number)?,
                    (_, Some(value)) if !has_gap => {
                        bytes += 8 * value.ty().sizes().into_iter().flatten().product::<usize>();
                        self.sheet.value(&value)?;
                    }
                    _ => {
                        is_valid = false;
                        self.sheet.invalid()?;
                    }
                }
            }
            self.sheet.end_row()?;
            self.invalid += u64::from(!is_valid);
            if !is_valid && self.first_invalid.is_none() {
                self.first_invalid = Some((chunk.lines[row], self.why_invalid(chunk, row)));
            }
        }
        Ok(bytes)
    }

    fn finish(self) -> std::io::Result<()> {
        self.sheet.finish()
    }

    fn why_invalid(&self, chunk: &Chunk, row: usize) -> String {
        let alone = self.sample(chunk, row).and_then(|inputs| self.workers.chosen.run(self.program, &inputs));
        let reason =
            |(name, value): (&str, &Value)| Some(format!(", where for `{name}` {}", value.invalid_reason()?));
        match alone {
            _ if chunk.has_gap(row) => ", which has a gap".into(),
            Ok(outputs) => outputs.iter().find_map(reason).unwrap_or_default(),
            Err(_) => String::new(),
        }
    }
}

fn is_out_of_memory(error: &Failure) -> bool {
    error
        .downcast_ref::<mathblocks::Error>()
        .is_some_and(|error| matches!(error.kind(), ErrorKind::OutOfMemory { .. }))
}

fn open(options: &RunOptions, path: &Path, varying: &[(&str, Type)]) -> Result<Reader, Failure> {
    let names: Vec<_> = varying.iter().map(|(name, _)| *name).collect();
    let table = Table::open(path, &names, options.data.decimal)?;
    let mut columns = Vec::new();
    for &(name, ty) in varying {
        let advice = |error| format!("{error}; or give all rows one value with `--input {name}=...`");
        let mut column = table.column(name).map_err(advice)?;
        column.holds_truths |= ty.kind() == Kind::Boolean;
        columns.push(column);
    }
    let kept = options.keep.iter().map(|name| table.position(name)).collect::<Result<_, _>>()?;
    Ok(Reader { table, columns, kept, missing: options.data.missing, dropped: 0 })
}

/// Says whether every sample's outputs are valid.
pub fn stream(
    options: &RunOptions,
    workers: &Workers,
    program: &Program,
    path: &Path,
    out: &mut impl Write,
) -> Result<bool, Failure> {
    let given = options.data.read(Some(program), options.worker.memory_limit())?;
    let shared = given.borrowed();
    let varying: Vec<_> =
        program.inputs().filter(|(name, _)| shared.iter().all(|(other, _)| other != name)).collect();
    if let Some((name, ty)) =
        varying.iter().find(|(_, ty)| !matches!(ty.kind(), Kind::Scalar | Kind::Boolean))
    {
        return Err(format!(
            "a cell cannot hold the input `{name}`, a {ty}; give it with `--input {name}=...`"
        )
        .into());
    }
    if varying.is_empty() {
        return Err("no input is left for the columns of `--batch`".into());
    }
    let mut reader = open(options, path, &varying).in_file(path)?;
    let mut output = options.table_output()?;
    let mut progress = Progress::new(output.is_some() || !std::io::stdout().is_terminal());
    let mut sheet: Sheet<&mut dyn Write> = match &mut output {
        Some((_, Format::Csv(separator), file)) => Sheet::new(file, *separator),
        Some((path, ..)) => return Err("a batch is written as .csv or .tsv").in_file(path),
        None => Sheet::new(out, b','),
    };
    let names = options.keep.iter().map(String::as_str).chain(program.outputs().map(|(name, _)| name));
    names.into_iter().try_for_each(|name| sheet.text(name))?;
    sheet.end_row()?;

    let row_bytes = 8 * (1 + varying.len() + program.outputs().len()) + 64 * options.keep.len();
    let file_bytes = path.metadata().map(|metadata| metadata.len()).ok().filter(|&bytes| bytes > 0);
    // Array outputs show their size on the first rows.
    let has_arrays = program.outputs().any(|(_, id)| program.nodes()[id.index()].ty().kind().rank() > 0);
    let stride = if has_arrays { 1 } else { usize::MAX };
    let mut job = Job { workers, program, shared, varying, sheet, stride, invalid: 0, first_invalid: None };
    let mut rows = 0;
    loop {
        let share =
            file_bytes.map(|bytes| format!(", {}%", (100 * reader.table.bytes_read() / bytes).min(100)));
        progress.show(format_args!("{rows} rows{}", share.unwrap_or_default()));
        let chunk = reader.read(CHUNK_BYTES / row_bytes).in_file(path)?;
        if chunk.lines.is_empty() {
            break;
        }
        job.write_chunk(&chunk)?;
        rows += chunk.lines.len();
    }
    drop(progress);

    let (invalid, first_invalid) = (job.invalid, job.first_invalid.take());
    job.finish()?;
    if let Some((path, _, file)) = output {
        file.commit().in_file(path)?;
        writeln!(out, "{}: {rows} row(s)", path.display())?;
    }
    if reader.dropped > 0 {
        note(format_args!("{}: dropped {} row(s) with gaps", path.display(), reader.dropped));
    }
    if let Some((line, cause)) = &first_invalid {
        let count = format!("{invalid} of {rows} row(s) have an invalid output, written as NaN");
        note(format_args!("{}: {count}; the first is on line {line}{cause}", path.display()));
    }
    Ok(first_invalid.is_none())
}
