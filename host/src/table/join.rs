//! Making the files of one run meet by label.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::array::Array;
use super::axes::Classes;
use super::heading::folded;
use super::labels::{Agreement, Labels};
use super::{DateOrder, refuse};
use crate::Result;

/// One input's numbers from a file.
pub struct Part {
    pub input: String,
    pub array: Array,
    pub columns: Option<Labels>,
}

/// What was read from one file. All its parts have the same rows.
pub struct FileArrays {
    pub file: String,
    pub parts: Vec<Part>,
    pub rows: Option<Labels>,
}

impl FileArrays {
    pub fn len(&self) -> usize {
        self.parts[0].array.rows()
    }

    /// Keeps these rows, in this order.
    fn select_rows(&mut self, rows: &[usize]) {
        self.parts.iter_mut().for_each(|part| part.array.select_rows(rows));
        self.rows = self.rows.as_ref().map(|labels| labels.select(rows));
    }

    /// Reads the rows' labels as dates, and puts the oldest first. `lines` has each row's line.
    pub fn order_by_date(
        &mut self,
        mut lines: Vec<u64>,
        order: Option<DateOrder>,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        // A remark below the data has neither a date nor a number.
        let is_remark = |row: usize| {
            let label = self.rows.as_ref().map_or("", |labels| labels.texts.get(row));
            self.parts.iter().all(|part| part.array.row(row).iter().all(|number| number.is_nan()))
                && !super::dates::is_date(label)
                && super::dates::count_key(label).is_none()
        };
        let end = (0..self.len()).rfind(|&row| !is_remark(row)).map_or(0, |last| last + 1);
        if end < self.len() {
            self.select_rows(&Vec::from_iter(0..end));
            lines.truncate(end);
        }
        let Some(labels) = &mut self.rows else { return Ok(()) };
        let rows = labels.read_dates(&lines, order)?;
        if !rows.is_sorted() {
            notes.push(format!("{}: the rows are read in the order of their dates, oldest first", self.file));
            self.select_rows(&rows);
        }
        Ok(())
    }
}

/// The rows of a table, or the columns of one of its parts.
#[derive(Clone, Copy)]
struct Side {
    table: usize,
    part: Option<usize>,
}

pub struct Join<'a> {
    pub tables: &'a mut [FileArrays],
    pub classes: &'a mut Classes,
    /// Each input's position, by which `classes` knows it.
    pub positions: &'a HashMap<&'a str, usize>,
}

impl Join<'_> {
    fn axis(&self, side: Side) -> usize {
        let part = &self.tables[side.table].parts[side.part.unwrap_or(0)];
        2 * self.positions[&*part.input] + usize::from(side.part.is_some())
    }

    fn labels(&self, side: Side) -> Option<&Labels> {
        let table = &self.tables[side.table];
        side.part.map_or(table.rows.as_ref(), |part| table.parts[part].columns.as_ref())
    }

    fn describe(&self, side: Side) -> String {
        format!(
            "the {} of {}",
            if side.part.is_some() { "columns" } else { "rows" },
            self.tables[side.table].file
        )
    }

    fn rows(&self) -> Vec<Side> {
        (0..self.tables.len()).map(|table| Side { table, part: None }).collect()
    }

    /// In the order of the inputs, since the first sets the order of the others.
    fn labelled(&self) -> Vec<Side> {
        let columns = |(table, own): (usize, &FileArrays)| {
            (0..own.parts.len()).map(move |part| Side { table, part: Some(part) })
        };
        let mut sides = self.rows();
        sides.extend(self.tables.iter().enumerate().flat_map(columns));
        sides.retain(|&side| self.labels(side).is_some());
        sides.sort_by_key(|&side| self.axis(side));
        sides
    }

    fn by_class(&mut self, sides: Vec<Side>) -> BTreeMap<usize, Vec<Side>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for side in sides {
            groups.entry(self.classes.root(self.axis(side))).or_default().push(side);
        }
        groups
    }

    /// Puts sides with equal keys into one class.
    fn join_by<K: Eq + std::hash::Hash>(&mut self, sides: Vec<Side>, key: impl Fn(&Self, Side) -> Option<K>) {
        let mut first = HashMap::new();
        for side in sides {
            let Some(key) = key(self, side) else { continue };
            let earlier = *first.entry(key).or_insert(side);
            if earlier.table != side.table {
                self.classes.join(self.axis(earlier), self.axis(side));
            }
        }
    }

    /// Joins the axes that any formula might combine: dates, named rows, columns, and rows of one length.
    pub fn join_alike(&mut self) {
        self.join_by(self.labelled(), |join, side| {
            Some((side.part.is_some(), join.labels(side)?.is_dated()))
        });
        self.join_by(self.rows(), |join, side| Some(join.tables[side.table].len()));
    }

    /// Puts each axis in the order of the first that it meets, or refuses labels that differ.
    pub fn match_labels(&mut self, notes: &mut Vec<String>) -> Result<()> {
        for table in self.tables.iter() {
            let mut rows = table.parts.iter().map(|part| 2 * self.positions[&*part.input]);
            let first = rows.next().unwrap_or_default();
            rows.for_each(|axis| self.classes.join(first, axis));
        }
        if self.tables.len() > 1 {
            // Axes with the same labels stay in step even if they meet only through an index.
            self.join_by(self.labelled(), |join, side| join.labels(side)?.readings.first().cloned());
            self.join_by(self.labelled(), |join, side| name_set(join.labels(side)?));
        }
        for (class, sides) in self.by_class(self.labelled()) {
            let sides = self.comparable(sides);
            let rank =
                |&side: &Side| Reverse(self.labels(side).map(|labels| (labels.is_dated(), labels.len())));
            let Some(first) = sides.iter().copied().min_by_key(rank) else { continue };
            let is_cut = self.classes.is_cut(class);
            for side in sides {
                if (side.table, side.part) != (first.table, first.part) {
                    self.match_side(first, side, is_cut, notes)?;
                }
            }
        }
        Ok(())
    }

    /// Leaves out labels that say nothing about the others.
    fn comparable(&self, mut sides: Vec<Side>) -> Vec<Side> {
        let labels = |side: Side| self.labels(side).expect("only labelled sides are compared");
        let is_index = |&side: &Side| {
            let labels = labels(side);
            side.part.is_none()
                && !labels.is_dated()
                && labels.texts.iter().all(|text| text.parse::<u64>().is_ok())
        };
        // Positions count only beside an index that was sorted or filtered.
        if sides.len() > 1 && !sides.iter().any(|side| is_index(side) && !labels(*side).are_positions()) {
            sides.retain(|&side| !labels(side).are_positions());
        }
        // A square matrix may name its rows and its columns differently, as a system of equations does.
        let rows: HashMap<_, _> =
            sides.iter().filter(|side| side.part.is_none()).map(|&side| (side.table, side)).collect();
        let is_apart = |side: Side| {
            rows.get(&side.table).is_some_and(|&rows| name_set(labels(rows)) != name_set(labels(side)))
        };
        sides.retain(|&side| side.part.is_none() || !is_apart(side));
        sides
    }

    fn match_side(&mut self, first: Side, side: Side, is_cut: bool, notes: &mut Vec<String>) -> Result<()> {
        let (Some(wanted), Some(found)) = (self.labels(first), self.labels(side)) else { return Ok(()) };
        let names = [self.describe(first), self.describe(side)];
        let order = match wanted.agreement(found, is_cut, [&names[0], &names[1]]) {
            Ok(Agreement::Same) => return Ok(()),
            Ok(Agreement::Reordered(order)) if order.len() == found.len() => order,
            other => {
                let cause = other.err().unwrap_or_else(|| format!("{} have more", names[1]));
                let is_older = wanted.ends_with_dates(found);
                let advice = if is_older { "cut the longer with `--align`" } else { "make them agree" };
                refuse!(
                    "inputs that are combined have different labels: {cause}; {advice}, \
                     declare them as a `series` or a `frame`, \
                     or combine them by position with `--labels none`"
                );
            }
        };
        notes.push(format!("{} are put in the order of {}", names[1], names[0]));
        self.reorder(side, &order);
        Ok(())
    }

    fn reorder(&mut self, side: Side, order: &[usize]) {
        let table = &mut self.tables[side.table];
        match side.part.map(|part| &mut table.parts[part]) {
            Some(part) => {
                part.array.select_columns(order);
                part.columns = part.columns.as_ref().map(|labels| labels.select(order));
            }
            None => table.select_rows(order),
        }
    }

    /// Makes vectors and matrices follow the series and frames that they meet. They cannot take holes, so
    /// they must have the same labels. `met` gives those for an axis and its own labels.
    pub fn follow(&mut self, met: impl Fn(&mut Classes, usize, &Labels) -> Option<Labels>) -> Result<()> {
        for side in self.labelled() {
            let axis = self.axis(side);
            let Some(found) = self.labels(side).filter(|labels| !labels.are_positions()).cloned() else {
                continue;
            };
            let Some(wanted) = met(self.classes, axis, &found) else { continue };
            let name = self.describe(side);
            match wanted.agreement(&found, self.classes.is_cut(axis), ["the series and frames", &name]) {
                Ok(Agreement::Same) => {}
                Ok(Agreement::Reordered(order)) if order.len() == found.len() => self.reorder(side, &order),
                other => refuse!(
                    "inputs that are combined have different labels: {}; declare each as a `series` or a `frame`",
                    other.err().unwrap_or_else(|| format!("{name} have more"))
                ),
            }
        }
        Ok(())
    }

    /// Drops each row that has a gap from all the tables that meet, whose newest rows stand together.
    pub fn drop_gaps(&mut self, notes: &mut Vec<String>) {
        for sides in self.by_class(self.rows()).into_values() {
            let longest = sides.iter().map(|side| self.tables[side.table].len()).max().unwrap_or(0);
            let mut is_complete = vec![true; longest];
            for part in sides.iter().flat_map(|side| &self.tables[side.table].parts) {
                let own = &mut is_complete[longest - part.array.rows()..];
                own.iter_mut().zip(part.array.complete_rows()).for_each(|(all, own)| *all &= own);
            }
            for side in sides {
                let table = &mut self.tables[side.table];
                let rows = table.len();
                let kept: Vec<_> = (0..rows).filter(|row| is_complete[longest - rows + row]).collect();
                if kept.len() < rows {
                    notes.push(format!(
                        "{}: dropped {} of {rows} rows, for gaps",
                        table.file,
                        rows - kept.len()
                    ));
                    table.select_rows(&kept);
                }
            }
        }
    }

    /// For each class with dates, the table that has the most of them.
    pub fn dated_tables(&mut self) -> HashMap<usize, usize> {
        let mut sides = self.rows();
        sides.retain(|&side| self.labels(side).is_some_and(Labels::is_dated));
        let groups = self.by_class(sides).into_iter();
        let longest = |sides: Vec<Side>| {
            sides.iter().map(|side| side.table).min_by_key(|&table| Reverse(self.tables[table].len()))
        };
        groups.filter_map(|(class, sides)| Some((class, longest(sides)?))).collect()
    }
}

/// The names in a fixed order, unless they are dates or positions.
fn name_set(labels: &Labels) -> Option<Vec<String>> {
    (!labels.is_dated() && !labels.are_positions()).then(|| {
        let mut names: Vec<_> = labels.texts.iter().map(folded).collect();
        names.sort_unstable();
        names
    })
}
