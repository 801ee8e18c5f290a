//! Putting a file's rows into their places by their keys.

use std::sync::Arc;

use super::csv::is_gap;
use super::index::read_dates;
use super::labels::Texts;
use super::options::check_memory;
use super::records::{Dictionary, Places};
use super::{DateOrder, Index, quoted, refuse};
use crate::Result;

/// A key column's labels, and for each of its distinct texts the position of its label.
pub struct Axis<'a> {
    pub index: Arc<Index>,
    key: &'a Dictionary,
    positions: Vec<u32>,
}

/// The ranks of `keys`, which equal keys share, and for each rank the position of one such key.
fn ranks<K: Ord>(keys: &[K]) -> (Vec<u32>, Vec<usize>) {
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by_key(|&position| &keys[position]);
    let mut ranks = vec![0; keys.len()];
    let mut firsts = Vec::new();
    for equal in order.chunk_by(|&one, &other| keys[one] == keys[other]) {
        equal.iter().for_each(|&position| ranks[position] = firsts.len() as u32);
        firsts.push(equal[0]);
    }
    (ranks, firsts)
}

fn first_place(key: &Dictionary, code: usize, places: &Places) -> String {
    key.codes.iter().position(|&own| own as usize == code).map(|row| places.describe(row)).unwrap_or_default()
}

impl<'a> Axis<'a> {
    /// Dates, oldest first. Two spellings of one date share a position.
    pub fn of_dates(
        name: &str,
        key: &'a Dictionary,
        places: &Places,
        order: Option<DateOrder>,
    ) -> Result<Self> {
        let texts: Texts = key.distinct.iter().collect();
        let reading = read_dates(&texts, order, |code| first_place(key, code, places))?;
        let (positions, firsts) = ranks(&reading.keys);
        let keys = firsts.iter().map(|&code| reading.keys[code]).collect();
        let texts = firsts.iter().map(|&code| texts.get(code)).collect();
        Ok(Self { index: Index::dated(name, keys, reading.scale, texts)?.into(), key, positions })
    }

    /// Names, in the file's order.
    pub fn of_names(name: &str, key: &'a Dictionary, places: &Places) -> Result<Self> {
        if let Some(code) = key.distinct.get_index_of("") {
            refuse!(
                "{}: the row has no label in the column {}",
                first_place(key, code, places),
                quoted(name)
            );
        }
        let index = Index::named(name, key.distinct.iter().collect()).into();
        Ok(Self { index, key, positions: (0..key.distinct.len() as u32).collect() })
    }

    /// Sorts names, so that the order of a long file's rows changes no result.
    pub fn sorted(self) -> Self {
        let names = Vec::from_iter(self.index.labels());
        let (positions, firsts) = ranks(&names);
        let index = Index::named(self.index.name(), firsts.iter().map(|&code| names[code]).collect()).into();
        Self { index, positions, ..self }
    }

    fn position(&self, row: usize) -> usize {
        self.positions[self.key.codes[row] as usize] as usize
    }
}

/// The place of each row of a file.
pub struct Pivot<'a> {
    pub rows: Axis<'a>,
    pub assets: Option<Axis<'a>>,
    count: usize,
    is_in_place: bool,
}

impl<'a> Pivot<'a> {
    /// `bytes` are needed for each place. `advice` follows the message for a key that is repeated.
    pub fn new(
        rows: Axis<'a>,
        assets: Option<Axis<'a>>,
        places: &Places,
        bytes: usize,
        memory_limit: usize,
        advice: &str,
    ) -> Result<Self> {
        let count = rows.index.len().saturating_mul(assets.as_ref().map_or(1, |assets| assets.index.len()));
        check_memory(count.saturating_mul(bytes), memory_limit)?;
        let records = rows.key.codes.len();
        let mut pivot = Self { rows, assets, count, is_in_place: count == records };
        let mut is_taken = vec![false; count];
        for row in 0..records {
            let place = pivot.place(row);
            pivot.is_in_place &= place == row;
            if std::mem::replace(&mut is_taken[place], true) {
                let first = (0..row).find(|&first| pivot.place(first) == place).unwrap_or(0);
                let what = if pivot.rows.index.is_dated() { "date" } else { "label" };
                let asset =
                    pivot.assets.as_ref().map(|assets| format!(" for {}", quoted(assets.key.get(row))));
                refuse!(
                    "{}: the {what} {} is repeated{}{advice}",
                    places.describe_both(first, row),
                    quoted(pivot.rows.key.get(row)),
                    asset.unwrap_or_default()
                );
            }
        }
        Ok(pivot)
    }

    fn place(&self, row: usize) -> usize {
        match &self.assets {
            Some(assets) => self.rows.position(row) * assets.index.len() + assets.position(row),
            None => self.rows.position(row),
        }
    }

    /// The cells of each row, `width` of them, at that row's place. The other places are missing.
    pub fn arrange(&self, cells: Vec<f64>, width: usize) -> Vec<f64> {
        if self.is_in_place {
            return cells;
        }
        let mut arranged = vec![f64::NAN; self.count * width];
        for (row, cells) in cells.chunks(width).enumerate() {
            let start = self.place(row) * width;
            arranged[start..start + width].iter_mut().zip(cells).for_each(|(to, &cell)| *to = cell);
        }
        arranged
    }
}

/// Text as cells.
pub struct Groups {
    pub cells: Vec<f64>,
    /// The name of group 0, 1, 2, and so on. There are none if the text was numbers.
    pub names: Texts,
}

impl Groups {
    pub fn of(text: &Dictionary) -> Self {
        let mut names = Vec::from_iter(text.distinct.iter().map(|name| &**name).filter(|name| !is_gap(name)));
        names.sort_unstable();
        let are_numbers = names.iter().all(|name| name.parse::<f64>().is_ok());
        let number = |name: &str| match are_numbers {
            true => name.parse().ok(),
            false => names.binary_search(&name).ok().map(|group| group as f64),
        };
        let numbers = Vec::from_iter(text.distinct.iter().map(|name| number(name).unwrap_or(f64::NAN)));
        Self {
            cells: text.codes.iter().map(|&code| numbers[code as usize]).collect(),
            names: names.iter().filter(|_| !are_numbers).collect(),
        }
    }
}
