//! A column of numbers from a CSV file, as people save it.

use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord, Trim};

use crate::Failure;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// A spreadsheet's last row under one of these is no sample.
const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];
/// How many rows may come before the header.
const MAX_TITLE_ROWS: usize = 100;

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// Letter case and runs of white space do not tell names apart.
fn folded(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

struct Header {
    separator: u8,
    /// Its position among the rows.
    position: usize,
    names: StringRecord,
}

/// The widest of the first rows that name `column`, under any separator.
fn find_header(text: &str, column: &str) -> Result<Header, Failure> {
    let top_rows = |separator| {
        let rows = reader(text, separator).into_records().map_while(Result::ok).take(MAX_TITLE_ROWS);
        rows.enumerate().map(move |(position, names)| Header { separator, position, names })
    };
    let widest =
        |best: Header, next: Header| if filled(&next.names) > filled(&best.names) { next } else { best };
    let candidates = || SEPARATORS.into_iter().flat_map(top_rows);
    let names_column = |row: &Header| row.names.iter().any(|name| folded(name) == folded(column));
    candidates().filter(names_column).reduce(widest).ok_or_else(|| match candidates().reduce(widest) {
        Some(row) => {
            format!("there is no column {column:?}; the columns seem to be {:?}", Vec::from_iter(&row.names))
                .into()
        }
        None => "the file is empty".into(),
    })
}

fn column_index(names: &StringRecord, column: &str) -> Result<usize, Failure> {
    let matching =
        |same: &dyn Fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|&k| same(&names[k])));
    match (
        &matching(&|name| name == column.trim())[..],
        &matching(&|name| folded(name) == folded(column))[..],
    ) {
        (&[index], _) | ([], &[index]) => Ok(index),
        (_, all) => Err(format!("{} columns are named {column:?}", all.len()).into()),
    }
}

fn number(cell: &str) -> Result<f64, String> {
    match cell.replace('\u{2212}', "-").parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        Ok(_) => Err(format!("{cell:?} is not a finite number")),
        Err(_) if cell.is_empty() => Err("the cell is empty".into()),
        Err(_) if cell.contains(',') => {
            Err(format!("{cell:?} has a comma; write numbers with a decimal point and no grouping"))
        }
        Err(_) => Err(format!("{cell:?} is not a number")),
    }
}

/// The line on which a row starts. Its position is where the reader stood, before any empty lines.
fn line_of(row: &StringRecord, text: &str) -> usize {
    let (before, rest) = text.split_at(row.position().map_or(0, |position| position.byte() as usize));
    let skipped = &rest[..rest.len() - rest.trim_start_matches(['\r', '\n']).len()];
    1 + before.matches('\n').count() + skipped.matches('\n').count()
}

/// The numbers under the header `column`. Empty rows and rows above the header are skipped.
pub fn read_column(path: &Path, column: &str) -> Result<Vec<f64>, Failure> {
    let text = std::fs::read_to_string(path)?;
    let Header { separator, position, names } = find_header(&text, column)?;
    let index = column_index(&names, column)?;
    let refuse = |row: &StringRecord, cause| {
        format!("line {}, column {:?}: {cause}", line_of(row, &text), &names[index])
    };
    let (mut numbers, mut last) = (Vec::new(), StringRecord::new());
    for row in reader(&text, separator).into_records().skip(position + 1) {
        let row = row?;
        if filled(&row) == 0 {
            continue;
        }
        // A decimal comma in a file of commas shifts the cells after it.
        let cell = match row.iter().skip(names.len()).all(str::is_empty) {
            true => number(row.get(index).unwrap_or_default()),
            false => Err(format!("the row has {} cells, but the header has {}", row.len(), names.len())),
        };
        numbers.push(cell.map_err(|cause| refuse(&row, cause))?);
        last = row;
    }
    let label = last.iter().find(|cell| !cell.is_empty()).unwrap_or_default();
    if TOTAL_LABELS.contains(&folded(label).trim_end_matches(':')) {
        return Err(refuse(
            &last,
            format!("the last row is labelled {label:?}; remove it, or rename it if it is data"),
        )
        .into());
    }
    Ok(numbers)
}
