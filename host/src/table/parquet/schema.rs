//! The names and roles of a Parquet file's columns.

use serde::Deserialize;

use super::cell::Meaning;
use super::{Columns, zones};
use crate::table::csv::{Role, is_date_name};
use crate::table::dates::{is_compact_date, is_date};
use crate::table::heading::Heading;
use crate::table::records::Schema;
use crate::table::{LabelColumn, ReadOptions};

/// How many cells show whether text or whole numbers are dates.
const SAMPLED_ROWS: usize = 64;
/// How many columns at the start are sampled, beside an index.
const SAMPLED_COLUMNS: usize = 4;

/// What pandas says about the frame that it saved.
#[derive(Default, Deserialize)]
struct Pandas {
    /// The names of the columns that hold its index. A range of positions is an object, and has no column.
    index_columns: Vec<serde_json::Value>,
}

/// The parts of a name such as `('Close', 'AAA')`, which pandas gives a column under two levels.
fn levels(name: &str) -> Vec<&str> {
    match name.strip_prefix("('").and_then(|rest| rest.strip_suffix("')")) {
        Some(inner) => inner.split("', '").collect(),
        None if name.starts_with("__index_level_") => Vec::new(),
        None => vec![name],
    }
}

fn heading(names: &[String]) -> Heading {
    let levels = Vec::from_iter(names.iter().map(|name| levels(name)));
    let depth = levels.iter().map(Vec::len).max().unwrap_or(0).clamp(1, 4);
    let row =
        |level: usize| levels.iter().map(|parts| parts.get(level).copied().unwrap_or("").into()).collect();
    Heading::new((0..depth).map(row).collect(), 1, names.len())
}

/// Whether the first cells pass `test`. Damage is left for the reading itself to report.
fn starts_with(columns: &Columns, column: usize, test: fn(&str) -> bool) -> bool {
    let group = columns.starts.windows(2).position(|pair| pair[0] < pair[1]);
    let sample =
        group.and_then(|group| columns.some_texts(column, group, SAMPLED_ROWS).ok()).unwrap_or_default();
    let mut filled = sample.distinct.iter().filter(|text| !text.is_empty()).peekable();
    filled.peek().is_some() && filled.all(|text| test(text))
}

pub fn of(columns: &Columns, options: &ReadOptions) -> Schema {
    let pandas = zones::remark(&columns.metadata, "pandas").and_then(|text| serde_json::from_str(text).ok());
    let Pandas { index_columns } = pandas.unwrap_or_default();
    let names = Vec::from_iter((0..columns.meanings.len()).map(|column| columns.name(column)));
    let is_index = |column: usize| index_columns.iter().any(|name| *name == *names[column]);
    let heading = heading(&names);
    let chosen = match &options.labels {
        Some(LabelColumn::Named(name)) => heading.position(name).ok(),
        _ => None,
    };
    let has_dates = columns.meanings.iter().any(|meaning| matches!(meaning, Meaning::Date { .. }))
        || (0..names.len()).any(|column| is_date_name(heading.name(column)));
    let role = |(column, meaning): (usize, &Meaning)| {
        let is_key = is_index(column) || chosen == Some(column);
        let may_be_dates = is_key || !has_dates && column < SAMPLED_COLUMNS;
        match meaning {
            Meaning::Other(_) => Role::Nothing,
            Meaning::Date { .. } | Meaning::UnknownZone(_) => Role::Dates,
            _ if names.len() > 1 && is_date_name(heading.name(column)) => Role::Dates,
            Meaning::Text
                if may_be_dates
                    && starts_with(columns, column, |text| is_date(text) || is_compact_date(text)) =>
            {
                Role::Dates
            }
            Meaning::Text => Role::Text,
            Meaning::Whole { .. }
                if may_be_dates && names.len() > 1 && starts_with(columns, column, is_compact_date) =>
            {
                Role::Dates
            }
            _ if is_key || heading.name(column) == "Unnamed: 0" => Role::Labels,
            _ => Role::Numbers,
        }
    };
    let roles = Vec::from_iter(columns.meanings.iter().enumerate().map(role));
    let all = || 0..roles.len();
    let dated = all().filter(|&column| roles[column] == Role::Dates).min_by_key(|&column| !is_index(column));
    let first_text = all().next().filter(|&first| roles[first] == Role::Text);
    let index = all().find(|&column| is_index(column) || roles[column] == Role::Labels);
    let is_blank = |column: usize| {
        let descriptor = columns.metadata.file_metadata().schema_descr().column(column);
        descriptor.logical_type_ref() == Some(&parquet::basic::LogicalType::Unknown)
    };
    Schema {
        is_blank: all().map(is_blank).collect(),
        key: chosen.or(dated).or(index).or(first_text),
        sampled_rows: columns.rows(),
        heading,
        roles,
    }
}
