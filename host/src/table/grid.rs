//! Tables as the rows and columns of one file, wide or long. No cell is copied.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Index, Layout, Table, refuse};
use crate::Result;

pub enum Data<'a> {
    Labels(Arc<Index>),
    Cells(Cow<'a, [f64]>),
    /// An output without a value.
    Invalid,
}

/// Row `r` of the file shows item `offset + stride * ((r / repeats - skipped) % period)` of the data.
#[derive(Clone, Copy)]
struct Walk {
    offset: usize,
    stride: usize,
    repeats: usize,
    skipped: usize,
    period: usize,
}

impl Walk {
    const EACH: Self = Self { offset: 0, stride: 1, repeats: 1, skipped: 0, period: usize::MAX };
}

pub struct Column<'a> {
    pub name: String,
    pub data: Data<'a>,
    walk: Walk,
}

impl Column<'_> {
    /// Which item of the data stands in this row of the file, if any.
    #[inline]
    pub fn position(&self, row: usize) -> Option<usize> {
        let Walk { offset, stride, repeats, skipped, period } = self.walk;
        let step = if repeats == 1 { row } else { row / repeats }.checked_sub(skipped)?;
        Some(offset + stride * if step < period { step } else { step % period })
    }
}

pub struct Grid<'a> {
    pub rows: usize,
    pub columns: Vec<Column<'a>>,
}

/// The rows or the columns of one table.
#[derive(Clone, Copy)]
struct Side<'a> {
    name: &'a str,
    len: usize,
    index: Option<&'a Arc<Index>>,
}

impl<'a> Side<'a> {
    fn of(name: &'a str, table: &'a Table, axis: usize) -> Option<Self> {
        Some(Self { name, len: table.size(axis)?, index: table.indexes[axis].as_ref() })
    }

    fn is_like(self, other: Self) -> bool {
        self.len == other.len && self.index == other.index
    }

    /// How many of these labels come before those of `other`, which must be their newest.
    fn lead_over(self, other: Self) -> Result<usize> {
        let is_newest = |(own, other): (&Arc<Index>, &Arc<Index>)| {
            other.len() <= own.len() && own.labels().skip(own.len() - other.len()).eq(other.labels())
        };
        if self.is_like(other) || self.index.zip(other.index).is_some_and(is_newest) {
            return Ok(self.len - other.len);
        }
        self.refuse_beside(other)
    }

    fn refuse_beside<T>(self, other: Self) -> Result<T> {
        refuse!(
            "the outputs `{}` and `{}` have different labels or lengths; write each to its own file with `--output NAME=FILE`",
            self.name,
            other.name
        )
    }

    fn labels(self) -> Arc<Index> {
        let positions = || Index::named("", (0..self.len).map(|position| position.to_string()).collect());
        self.index.cloned().unwrap_or_else(|| positions().into())
    }

    fn key(self, default_name: &str, walk: Walk) -> Column<'static> {
        let index = self.labels();
        let default_name = if index.is_dated() { "date" } else { default_name };
        let name = if index.name().is_empty() { default_name } else { index.name() }.into();
        Column { name, data: Data::Labels(index), walk }
    }
}

impl<'a> Grid<'a> {
    pub fn new(tables: &'a [(&str, Table)], layout: Option<Layout>) -> Result<Self> {
        let sides = |axis| tables.iter().filter_map(move |(name, table)| Side::of(name, table, axis));
        let assets = sides(1).next();
        let is_long = layout.map_or(tables.len() > 1, |layout| layout == Layout::Long);
        let assets = assets.filter(|_| is_long);
        let is_across = |table: &Table, side: Side| {
            table.size(1).is_none()
                && side.index.is_some()
                && assets.is_some_and(|assets| assets.is_like(side))
        };
        let downs = tables
            .iter()
            .filter_map(|(name, table)| Side::of(name, table, 0).filter(|&side| !is_across(table, side)));
        let down = downs.rev().max_by_key(|side| (side.index.is_some(), side.len));
        let repeats = assets.map_or(1, |assets| assets.len);
        let by_row = Walk { repeats, ..Walk::EACH };
        let by_asset = Walk { period: repeats, ..Walk::EACH };

        let mut columns = Vec::new();
        let row_name = if is_long && assets.is_some() { "row" } else { "asset" };
        columns.extend(
            down.filter(|down| down.index.is_some() || assets.is_some())
                .map(|down| down.key(row_name, by_row)),
        );
        columns.extend(assets.map(|assets| assets.key("asset", by_asset)));
        for (name, table) in tables {
            let cells = || Data::Cells(table.value.as_cells().unwrap_or(&[]).into());
            let mut push = |name: String, data, walk| columns.push(Column { name, data, walk });
            let Some((own, down)) = Side::of(name, table, 0).zip(down) else {
                let data =
                    table.value.as_scalar().map_or(Data::Invalid, |number| Data::Cells(vec![number].into()));
                push(name.to_string(), data, Walk { period: 1, ..Walk::EACH });
                continue;
            };
            if is_across(table, own) {
                push(name.to_string(), cells(), by_asset);
                continue;
            }
            let skipped = down.lead_over(own)?;
            match (Side::of(name, table, 1), assets) {
                (None, _) => push(name.to_string(), cells(), Walk { skipped, ..by_row }),
                (Some(across), Some(assets)) if !assets.is_like(across) => {
                    return assets.refuse_beside(across);
                }
                (Some(_), Some(_)) => {
                    push(name.to_string(), cells(), Walk { skipped: skipped * repeats, ..Walk::EACH })
                }
                (Some(across), None) => {
                    let is_alone = tables.len() == 1 && across.index.is_some();
                    for (offset, label) in across.labels().labels().enumerate() {
                        let name = if is_alone { label.into() } else { format!("{name}_{label}") };
                        push(name, cells(), Walk { offset, stride: across.len, skipped, ..Walk::EACH });
                    }
                }
            }
        }
        Ok(Self { rows: down.map_or(1, |down| down.len) * repeats, columns })
    }
}
