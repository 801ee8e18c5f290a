//! The union of the labels of a run's series and frames.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexMap;

use super::labels::Texts;
use super::options::check_memory;
use super::{Index, Scale, Table, Within, listed, refuse};
use crate::{Result, Value};

/// The rows or the columns of one table.
struct Side<'a> {
    table: usize,
    axis: usize,
    name: &'a str,
    index: Arc<Index>,
}

impl Side<'_> {
    fn describe(&self) -> String {
        format!("`{}` has {}", self.name, listed(self.index.labels()))
    }
}

/// The labels of several sides together, and for each side where its own went.
struct Union {
    index: Arc<Index>,
    positions: Vec<Vec<usize>>,
}

/// Where a label first stands.
#[derive(Clone, Copy)]
struct Origin {
    side: usize,
    position: usize,
}

fn nothing_in_common<T>(what: &str, one: &Side, other: &Side) -> Result<T> {
    refuse!("the tables have no {what} in common: {}, and {}", one.describe(), other.describe())
}

/// All keys in the order in which they come. Shared keys must link every side to the first.
fn gather<K: Hash + Eq + Copy>(sides: &[Side], keys: &[Vec<K>], what: &str) -> Result<IndexMap<K, Origin>> {
    let mut all = IndexMap::new();
    let mut groups = Vec::from_iter(0..sides.len());
    for (side, keys) in keys.iter().enumerate() {
        for (position, &key) in keys.iter().enumerate() {
            let earlier = groups[all.entry(key).or_insert(Origin { side, position }).side];
            let own = groups[side];
            if earlier != own {
                groups.iter_mut().filter(|group| **group == own).for_each(|group| *group = earlier);
            }
        }
    }
    match groups.iter().position(|&group| group != groups[0]) {
        Some(apart) => nothing_in_common(what, &sides[0], &sides[apart]),
        None => Ok(all),
    }
}

fn positions<K: Hash + Eq>(all: &IndexMap<K, Origin>, keys: &[Vec<K>]) -> Vec<Vec<usize>> {
    keys.iter().map(|keys| keys.iter().filter_map(|key| all.get_index_of(key)).collect()).collect()
}

impl Union {
    fn of(sides: &[Side], what: &str) -> Result<Self> {
        let first = &sides[0].index;
        if let Some(other) = sides.iter().find(|side| side.index.is_dated() != first.is_dated()) {
            return nothing_in_common("label", &sides[0], other);
        }
        let name = sides.iter().map(|side| side.index.name()).find(|name| !name.is_empty()).unwrap_or("");
        let Some(scale) = sides.iter().filter_map(|side| side.index.scale()).max() else {
            let keys = Vec::from_iter(sides.iter().map(|side| Vec::from_iter(side.index.labels())));
            let all = gather(sides, &keys, what)?;
            let index = Index::named(name, all.keys().collect()).into();
            return Ok(Self { index, positions: positions(&all, &keys) });
        };
        let is_shared = sides.iter().all(|side| side.index == *first && side.index.scale() == Some(scale));
        if is_shared && first.nanoseconds().is_some_and(<[_]>::is_sorted) {
            return Ok(Self {
                index: first.clone(),
                positions: vec![Vec::from_iter(0..first.len()); sides.len()],
            });
        }
        let keys = Vec::from_iter(sides.iter().filter_map(|side| side.index.nanoseconds().map(Vec::from)));
        let mut all = gather(sides, &keys, "date")?;
        all.sort_unstable_keys();
        // Counts that meet dates are Unix times.
        let scales = sides.iter().filter_map(|side| side.index.scale());
        let scale = scales.filter(|&scale| scale != Scale::Count).max().unwrap_or(scale);
        let texts: Texts =
            all.values().map(|origin| sides[origin.side].index.label(origin.position)).collect();
        let index = Index::dated(name, all.keys().copied().collect(), scale, texts)?.into();
        Ok(Self { index, positions: positions(&all, &keys) })
    }
}

/// The table's cells at new positions along each axis. Its indexes are the new ones already.
fn spread(table: &Table, moves: &[Option<Vec<usize>>; 2], memory_limit: usize) -> Result<Value> {
    let old = [0, 1].map(|axis| table.size(axis).unwrap_or(1));
    let new = [0, 1].map(|axis| table.indexes[axis].as_ref().map_or(old[axis], |index| index.len()));
    let stays = old == new && moves.iter().flatten().all(|positions| positions.is_sorted());
    let Some(cells) = table.value.as_cells().filter(|_| !stays) else { return Ok(table.value.clone()) };
    check_memory(new[0].saturating_mul(new[1]).saturating_mul(8), memory_limit)?;
    let [rows, columns] = [0, 1].map(|axis| moves[axis].clone().unwrap_or_else(|| (0..old[axis]).collect()));
    let mut spread = vec![f64::NAN; new[0] * new[1]];
    for (row, cells) in rows.iter().zip(cells.chunks(old[1])) {
        columns.iter().zip(cells).for_each(|(column, &cell)| spread[row * new[1] + column] = cell);
    }
    match table.size(1) {
        Some(_) => Value::frame(new[0], new[1], spread),
        None => Value::series(spread),
    }?
    .with_unit(table.value.unit())
}

pub fn join(tables: &mut [(&str, Table)], memory_limit: usize) -> Result<()> {
    let sides = |axis: usize| {
        tables.iter().enumerate().filter_map(move |(table, (name, own))| {
            Some(Side { table, axis, name, index: own.indexes[axis].clone()? })
        })
    };
    let mut across: Vec<_> = sides(1).collect();
    // A series of sectors has a row for each asset, and so runs along the frames' columns.
    let assets: HashSet<_> = across.iter().flat_map(|side| side.index.labels()).collect();
    let is_time = |side: &Side| side.index.is_dated() && tables[side.table].1.size(1).is_some();
    let (of_assets, down): (Vec<_>, Vec<_>) = sides(0).partition(|side| {
        !assets.is_empty() && !is_time(side) && side.index.labels().any(|label| assets.contains(label))
    });
    let is_stray = |side: &&Side| !side.index.is_dated() && down.iter().any(|other| other.index.is_dated());
    if let Some((first, stray)) = across.first().zip(down.iter().find(is_stray)) {
        return nothing_in_common("asset", first, stray);
    }
    across.extend(of_assets);

    let mut moves = vec![[None, None]; tables.len()];
    for (sides, what) in [(down, "label"), (across, "asset")].iter().filter(|(sides, _)| !sides.is_empty()) {
        let union = Union::of(sides, what)?;
        for (side, positions) in sides.iter().zip(union.positions) {
            tables[side.table].1.indexes[side.axis] = Some(union.index.clone());
            moves[side.table][side.axis] = Some(positions);
        }
    }
    for ((name, table), moves) in tables.iter_mut().zip(&moves) {
        table.value = spread(table, moves, memory_limit).within(format_args!("`{name}`, joined by label"))?;
    }
    Ok(())
}
