//! Series and frames from a wide file, a long file or a folder. Each is read once for all its inputs.

use std::path::Path;
use std::sync::Arc;

use super::choice::{ASK_FOR_KEYS, Choice, Keys};
use super::csv::{Role, counts_from_zero};
use super::dates::is_date;
use super::pivot::{Axis, Groups, Pivot};
use super::records::{self, Cells, Dictionary, Field, Places, Records, Request, Schema};
use super::source::Wanted;
use super::{Index, ReadOptions, Table, Within, folder, listed, quoted, refuse};
use crate::{Kind, Result, Value};

/// An input's table, before it meets others.
pub struct Found {
    pub table: Table,
    /// It comes from a long file or a folder.
    pub is_pivoted: bool,
}

/// How a field's cells become a table.
pub struct Plan {
    /// Its keys, as positions among those that were read.
    pub keys: Keys,
    /// The headings of the two keys.
    pub key_names: [String; 2],
    pub width: usize,
    /// The labels of a wide file's columns.
    pub columns: Option<Arc<Index>>,
}

fn is_line(wanted: &Wanted) -> bool {
    matches!(wanted.kind, Some(Kind::Series | Kind::Vector | Kind::BooleanVector))
}

impl Plan {
    /// Adds the choice to `request`.
    fn new(schema: &Schema, choice: Choice, request: &mut Request) -> Result<Self> {
        let Choice { keys, field } = choice;
        let mut position = |column: usize| {
            request.keys.iter().position(|&key| key == column).unwrap_or_else(|| {
                request.keys.push(column);
                request.keys.len() - 1
            })
        };
        let read =
            Keys { rows: keys.rows.map(&mut position), assets: keys.assets.map(&mut position), ..keys };
        request.dates = request.dates.or(read.rows.filter(|_| keys.is_dated));
        let name = |key: Option<usize>| {
            key.filter(|&key| !schema.is_unnamed(key)).map_or("", |key| schema.heading.name(key))
        };
        let columns = match schema.heading.names_of(&field.columns).filter(|_| keys.assets.is_none()) {
            Some(names) => Some(column_index(names.iter(), &field)?.into()),
            None => None,
        };
        let width = field.columns.len();
        request.fields.push(field);
        Ok(Self { keys: read, key_names: [name(keys.rows).into(), name(keys.assets).into()], width, columns })
    }

    fn pivot<'a>(
        &self,
        keys: &'a [Dictionary],
        places: &Places,
        cells: usize,
        options: &ReadOptions,
    ) -> Result<Option<Pivot<'a>>> {
        let Some(key) = self.keys.rows.map(|rows| &keys[rows]) else { return Ok(None) };
        let [row_name, asset_name] = &self.key_names;
        let rows = match self.keys.is_dated {
            true => Axis::of_dates(row_name, key, places, options.dates)?,
            // Such an index of pandas says nothing that the order of the rows does not.
            false if row_name.is_empty() && counts_from_zero(key.distinct.iter().map(|text| &**text)) => {
                return Ok(None);
            }
            false => Axis::of_names(row_name, key, places)?,
        };
        if self.keys.is_guess
            && rows.index.len() == key.codes.len()
            && keys[self.keys.assets.unwrap_or(0)].distinct.len() > 1
        {
            refuse!(
                "no date is repeated, so {} may not hold assets; if it does, {ASK_FOR_KEYS}",
                quoted(asset_name)
            );
        }
        let assets = self.keys.assets.map(|assets| Axis::of_names(asset_name, &keys[assets], places));
        let advice = match self.keys {
            Keys { assets: Some(_), .. } => String::new(),
            Keys { is_dated: true, .. } => format!(
                "; if the file has a row for each date and ticker, read FILE:COLUMN as a `frame`, and {ASK_FOR_KEYS}"
            ),
            _ => format!("; choose `--labels COLUMN` or `--labels none`, or for a long file {ASK_FOR_KEYS}"),
        };
        Pivot::new(
            rows,
            assets.transpose()?.map(Axis::sorted),
            places,
            8 * cells,
            options.memory_limit,
            &advice,
        )
        .map(Some)
    }

    fn table(&self, wanted: &Wanted, cells: Vec<f64>, pivot: Option<&Pivot>) -> Result<Found> {
        let cells = match pivot {
            Some(pivot) => pivot.arrange(cells, self.width),
            None => cells,
        };
        let assets = pivot.and_then(|pivot| pivot.assets.as_ref()).map(|assets| assets.index.clone());
        let is_pivoted = assets.is_some();
        let width = assets.as_ref().map_or(self.width, |assets| assets.len());
        let rows = pivot.map(|pivot| pivot.rows.index.clone());
        let columns = assets.or_else(|| self.columns.clone());
        let table = match is_line(wanted) || wanted.kind.is_none() && width == 1 && !is_pivoted {
            // A lone row will do for a series.
            true => Table {
                value: Value::series(cells)?,
                indexes: [if width > 1 { columns } else { rows }, None],
            },
            false if cells.is_empty() => refuse!("there is no row of data"),
            false => {
                Table { value: Value::frame(cells.len() / width, width, cells)?, indexes: [rows, columns] }
            }
        };
        Ok(Found { table, is_pivoted })
    }
}

fn column_index<'a>(names: impl Iterator<Item = &'a str>, field: &Field) -> Result<Index> {
    let mut seen = Dictionary::default();
    for (position, name) in names.enumerate() {
        let first = seen.code(name) as usize;
        if first < position {
            let [first, second] = [first, position].map(|position| field.columns[position] + 1);
            refuse!("columns {first} and {second}: the name {} is repeated", quoted(name));
        }
    }
    Ok(Index::named("", seen.distinct.iter().collect()))
}

/// The tables of `records`, with a plan and a field for each of `wanted`.
pub fn tables(
    path: &Path,
    records: Records,
    plans: &[Plan],
    wanted: &[Wanted],
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<Found>> {
    let mut pivots = Vec::<(Keys, Option<Pivot>)>::new();
    let mut found = Vec::new();
    for ((plan, wanted), cells) in plans.iter().zip(wanted).zip(records.fields) {
        if !pivots.iter().any(|(keys, _)| *keys == plan.keys) {
            let widths = plans.iter().filter(|other| other.keys == plan.keys).map(|other| other.width).sum();
            pivots.push((plan.keys, plan.pivot(&records.keys, &records.places, widths, options)?));
        }
        let pivot = pivots.iter().find(|(keys, _)| *keys == plan.keys).and_then(|(_, pivot)| pivot.as_ref());
        let cells = match cells {
            Cells::Numbers(numbers) => numbers,
            Cells::Text(text) => {
                let mut headings = plan.columns.iter().flat_map(|columns| columns.labels());
                if let Some(name) = headings.find(|&name| !plan.keys.is_dated && text.distinct.contains(name))
                {
                    refuse!(
                        "{} is both a column's name and one of its cells; does the file lack a header?",
                        quoted(name)
                    );
                }
                let Groups { cells, names } = Groups::of(&text);
                if names.len() > 0 {
                    let groups = listed(names.iter());
                    notes.push(format!(
                        "{}: `{}` numbers the groups {groups}, from 0",
                        path.display(),
                        wanted.input
                    ));
                }
                cells
            }
        };
        found.push(plan.table(wanted, cells, pivot)?);
    }
    Ok(found)
}

/// A table for each of `wanted`. The caller has entered the threads that read.
pub fn read(
    path: &Path,
    wanted: &[Wanted],
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<Found>> {
    if path.is_dir() {
        if let Some(line) = wanted.iter().find(|wanted| is_line(wanted)) {
            refuse!("a folder has a file for each asset, so declare `{}` as a `frame`", line.input);
        }
        return folder::read(path, wanted, options, notes);
    }
    let file = records::open(path, wanted, options)?;
    let schema = file.schema();
    let mut request = Request::default();
    let mut plans = Vec::new();
    for wanted in wanted {
        let input = wanted.input;
        let choice =
            schema.choose(wanted, is_line(wanted), options).within(format_args!("input `{input}`"))?;
        let Choice { keys, field } = &choice;
        if field.is_whole && !field.is_text && field.columns.len() > 1 {
            let is_left = |&index: &usize| {
                matches!(schema.roles[index], Role::Text | Role::Dates) && keys.rows != Some(index)
            };
            let left_out = Vec::from_iter((0..schema.roles.len()).filter(is_left));
            if !left_out.is_empty() {
                notes.push(format!(
                    "{}: `{input}` does not take {}",
                    path.display(),
                    schema.names(&left_out)
                ));
            }
        }
        if !keys.is_dated
            && field.columns.len() > 1
            && field.columns.iter().all(|&k| is_date(schema.heading.name(k)))
        {
            notes.push(format!(
                "{}: its columns are dates, but time runs down the rows of `{input}`",
                path.display()
            ));
        }
        plans.push(Plan::new(schema, choice, &mut request)?);
    }
    let mut records = file.read(&request)?;
    if let Some(dates) = request.dates {
        records.drop_remarks(dates);
    }
    tables(path, records, &plans, wanted, options, notes)
}
