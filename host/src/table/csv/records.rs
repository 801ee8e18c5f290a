//! The keys and cells of series and frames from a CSV file, in one pass.

use std::path::Path;

use super::Reader;
use super::roles::{Key, Role, is_date_name};
use crate::Result;
use crate::table::options::check_memory;
use crate::table::records::{Cells, Dictionary, RecordFile, Records, Request, Schema};
use crate::table::source::Wanted;
use crate::table::{ReadOptions, refuse};

pub struct CsvFile {
    reader: Reader,
    schema: Schema,
}

/// A label without the `'` that keeps a spreadsheet from taking it for a formula.
fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

impl CsvFile {
    pub fn open(path: &Path, wanted: &[Wanted], options: &ReadOptions) -> Result<Self> {
        let names = wanted.iter().flat_map(|wanted| {
            let names = wanted.columns.unwrap_or(wanted.input);
            names.split(',').chain([names])
        });
        let reader = Reader::open(path, names, true, options)?;
        let found = &reader.roles;
        let mut heading = reader.heading().clone();
        heading.rows.iter_mut().flatten().for_each(|name| *name = unguarded(name).into());
        let role = |(index, &role): (usize, &Role)| match found.key {
            Some(key) if key.is_dated && key.index == index => Role::Dates,
            Some(key) if key.has_times && key.index + 1 == index => Role::Nothing,
            // The few volumes that a late listing has among the first rows may look like 20240131.
            _ if role == Role::Dates && found.has_numbers[index] && !is_date_name(heading.name(index)) => {
                Role::Numbers
            }
            _ => role,
        };
        let schema = Schema {
            roles: found.roles.iter().enumerate().map(role).collect(),
            heading,
            is_blank: found.is_blank.clone(),
            key: found.key.map(|key| key.index),
            sampled_rows: found.sampled_rows,
        };
        Ok(Self { reader, schema })
    }

    /// Tells the reader which cells to parse, and returns the column whose next has its times of day.
    fn select(&mut self, request: &Request) -> Option<usize> {
        let reader = &mut self.reader;
        let timed = reader.roles.key.filter(|key| key.has_times).map(|key| key.index);
        for field in request.fields.iter().filter(|field| !field.is_text) {
            field.columns.iter().for_each(|&index| _ = reader.select(index, false));
        }
        if let Some(&index) = request.keys.first() {
            reader.roles.key = Some(Key { index, is_dated: request.dates.is_some(), has_times: false });
        }
        // A wide file must not lose an asset whose first cells are unknown words.
        if request.keys.len() < 2 && request.fields.iter().any(|field| field.is_whole && !field.is_text) {
            let is_passed =
                |index: &usize| self.schema.roles[*index] == Role::Text && !request.keys.contains(index);
            reader.parser.passed_over = (0..self.schema.roles.len()).filter(is_passed).collect();
        }
        reader.refuses_total = request.dates.is_none();
        timed
    }
}

impl RecordFile for CsvFile {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(mut self: Box<Self>, request: &Request) -> Result<Records> {
        let timed = self.select(request);
        let reader = &mut self.reader;
        let empty =
            |is_text| if is_text { Cells::Text(Dictionary::default()) } else { Cells::Numbers(Vec::new()) };
        let mut records = Records {
            keys: request.keys.iter().map(|_| Dictionary::default()).collect(),
            fields: request.fields.iter().map(|field| empty(field.is_text)).collect(),
            ..Records::default()
        };
        let text_columns =
            request.fields.iter().filter(|field| field.is_text).flat_map(|field| &field.columns);
        let extent =
            text_columns.chain(&request.keys).max().map_or(0, |last| last + 1 + usize::from(timed.is_some()));
        let width = reader.parser.columns.len().max(1);
        let memory_limit = reader.memory_limit;
        let header_width = reader.heading().width;
        let mut short_line = None;
        while reader.read(|rows, numbers| {
            let mut cells = Vec::new();
            for (row, mut numbers) in rows.iter().zip(numbers.chunks(width)) {
                cells.clear();
                cells.extend(row.cells().take(extent));
                cells.resize(extent, "");
                for (key, &index) in records.keys.iter_mut().zip(&request.keys) {
                    match timed == Some(index) && !cells[index + 1].is_empty() {
                        true => key.push(&format!("{} {}", cells[index], cells[index + 1])),
                        false => key.push(unguarded(cells[index])),
                    }
                }
                for (own, field) in records.fields.iter_mut().zip(&request.fields) {
                    match own {
                        Cells::Numbers(own) => {
                            own.extend(numbers.split_off(..field.columns.len()).unwrap_or(&[]))
                        }
                        Cells::Text(own) => field.columns.iter().for_each(|&index| own.push(cells[index])),
                    }
                }
                records.places.push(records.rows, "line", row.line);
                records.rows += 1;
            }
            if let Some(last) = rows.last() {
                let count = last.cells().count();
                let is_data = count > 1 || last.text.starts_with(|c: char| c.is_ascii_digit());
                short_line = (is_data && count < header_width).then_some(last.line);
            }
            check_memory(records.bytes(), memory_limit)
        })? {}
        if let Some(line) = short_line.filter(|_| reader.rows.ends_abruptly) {
            refuse!("line {line}: the file ends in the middle of this row; is it truncated?");
        }
        Ok(records)
    }
}
