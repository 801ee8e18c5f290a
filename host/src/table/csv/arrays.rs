//! Arrays from a CSV file, in one pass for all the inputs that read it.

use std::path::Path;

use super::Reader;
use super::roles::{Key, Role};
use crate::table::array::{Array, Element, is_boolean};
use crate::table::join::{FileArrays, Part};
use crate::table::labels::{Labels, Texts};
use crate::table::options::check_memory;
use crate::table::source::Wanted;
use crate::table::{LabelColumn, ReadOptions, listed, refuse};
use crate::{Kind, Result};

/// What a row's label takes beside its text: its end, its line, its date and its place in the order.
const LABEL_BYTES: usize = 40;

impl Wanted<'_> {
    fn is_one_column(&self) -> bool {
        matches!(self.kind, Some(Kind::Vector | Kind::BooleanVector))
    }

    /// Points, edges and runs have no order in time, and their columns mean what their place says.
    fn has_labels(&self) -> bool {
        self.kind.is_none_or(|kind| {
            kind.rank() > 0 && !matches!(kind, Kind::PointSet | Kind::Graph | Kind::RunSet)
        })
    }

    /// The names that its header may have.
    fn names(&self) -> Vec<&str> {
        match self.columns {
            Some(columns) if self.is_one_column() => vec![columns],
            Some(columns) => columns.split(',').chain([columns]).collect(),
            None => Vec::from_iter(self.is_one_column().then_some(self.input)),
        }
    }

    /// The columns that it names, if any.
    fn named(&self, reader: &Reader) -> Result<Option<Vec<usize>>> {
        let heading = reader.heading();
        let names = match self.columns {
            Some(name) if self.is_one_column() || heading.has(name) => vec![name],
            Some(names) => names.split(',').collect(),
            None if self.is_one_column() && heading.has(self.input) => vec![self.input],
            None => return Ok(None),
        };
        names.into_iter().map(|name| heading.position(name)).collect::<Result<_>>().map(Some)
    }

    /// All columns of numbers.
    fn whole(&self, reader: &mut Reader, path: &Path, notes: &mut Vec<String>) -> Result<Vec<usize>> {
        let heading = &reader.parser.heading;
        let roles = &reader.roles;
        let with_role = |wanted: &[Role]| {
            Vec::from_iter((0..heading.width).filter(|&k| wanted.contains(&roles.roles[k])))
        };
        let names = |columns: &[usize]| listed(columns.iter().map(|&index| heading.name(index)));
        let columns = with_role(&[Role::Numbers]);
        let left_out = with_role(&[Role::Dates, Role::Labels, Role::Text]);
        let file = path.display();
        let is_named = !heading.rows.is_empty();
        if columns.is_empty() {
            refuse!("{}", if heading.width == 0 { "the file is empty" } else { "no column holds numbers" });
        }
        if self.is_one_column() && columns.len() > 1 && is_named {
            refuse!("choose one of the columns {} with {file}:COLUMN", names(&columns));
        }
        if !left_out.is_empty() {
            let left_out = if is_named { names(&left_out) } else { format!("{} more", left_out.len()) };
            let input = self.input;
            notes.push(format!(
                "{file}: `{input}` takes {} column(s), and not the labels in {left_out}",
                columns.len()
            ));
        }
        reader.parser.passed_over = with_role(&[Role::Text, Role::Nothing]);
        Ok(columns)
    }

    fn select(&self, reader: &mut Reader, path: &Path, notes: &mut Vec<String>) -> Result<Part> {
        let named = self.named(reader)?;
        let is_whole = named.is_none();
        let columns = named.map_or_else(|| self.whole(reader, path, notes), Ok)?;
        let truths =
            columns.iter().filter(|&&index| reader.select(index, self.kind.is_some_and(is_boolean))).count();
        let ends = |index: usize, part| reader.heading().name(index).to_lowercase().ends_with(part);
        let are_pairs = self.kind == Some(Kind::ComplexMatrix)
            && columns.chunks(2).all(|pair| matches!(*pair, [re, im] if ends(re, "_re") && ends(im, "_im")));
        let (element, shape) = match columns.len() {
            width if are_pairs => (Element::Complex, vec![0, width / 2]),
            width => (
                if truths == width { Element::Boolean } else { Element::Real },
                if width == 1 { vec![0] } else { vec![0, width] },
            ),
        };
        // Columns that the user lists are in the user's order.
        let has_names = is_whole && columns.len() > 1 && self.kind.is_none_or(|kind| kind == Kind::Matrix);
        Ok(Part {
            input: self.input.into(),
            array: Array { element, shape, numbers: Vec::new() },
            columns: has_names.then(|| Labels::of_columns(reader.heading().names_of(&columns)?)).flatten(),
        })
    }
}

pub fn read_arrays(
    path: &Path,
    wanted: &[Wanted],
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<FileArrays> {
    let mut reader = Reader::open(path, wanted.iter().flat_map(Wanted::names), false, options)?;
    let mut parts =
        wanted.iter().map(|wanted| wanted.select(&mut reader, path, notes)).collect::<Result<Vec<_>>>()?;
    let uses_labels = options.labels != Some(LabelColumn::None);
    let key = reader.roles.key.filter(|_| uses_labels && wanted.iter().any(Wanted::has_labels));
    let mut texts = Texts::default();
    let mut lines = Vec::new();
    let mut bytes = 0_usize;
    let width = reader.parser.columns.len();
    while reader.read(|rows, numbers| {
        bytes += 8 * numbers.len();
        if let Some(Key { index, is_dated, has_times }) = key {
            for row in rows {
                match has_times {
                    true => texts.push(&format!("{} {}", row.cell(index), row.cell(index + 1))),
                    false => texts.push(row.cell(index)),
                }
                lines.extend(is_dated.then_some(row.line));
            }
        }
        check_memory(bytes + texts.bytes() + LABEL_BYTES * texts.len(), options.memory_limit)?;
        let mut start = 0;
        for Part { array, .. } in &mut parts {
            let own = start..start + array.width();
            numbers.chunks(width).for_each(|row| array.numbers.extend_from_slice(&row[own.clone()]));
            array.shape[0] += rows.len();
            start = own.end;
        }
        Ok(())
    })? {}
    if !uses_labels {
        parts.iter_mut().for_each(|part| part.columns = None);
    }
    let mut table = FileArrays { file: path.display().to_string(), parts, rows: None };
    if let Some(key) = key {
        let name = reader.heading().name(key.index);
        table.rows = Some(Labels::of_rows(name, texts));
        if key.is_dated {
            table.order_by_date(lines, options.dates, notes)?;
        }
    }
    Ok(table)
}
