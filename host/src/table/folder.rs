//! A folder with a file for each asset, read as one long file.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::choice::Keys;
use super::options::check_memory;
use super::reading::{self, Found, Plan};
use super::records::{self, Cells, Dictionary, Records, Request};
use super::source::{Wanted, extension, is_parquet};
use super::{ReadOptions, Within, quoted, refuse};
use crate::Result;

/// The files of data, by name. Hidden files are left out, and `.txt` files count only if there are no others.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut all = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    all.retain(|path| !name_of(path).starts_with('.') && !path.is_dir());
    all.sort();
    let is_table = |path: &PathBuf| is_parquet(path) || matches!(&*extension(path), "csv" | "tsv");
    let has_tables = all.iter().any(is_table);
    all.retain(|path| if has_tables { is_table(path) } else { extension(path) == "txt" });
    Ok(all)
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// One asset's dates and fields.
struct Piece {
    records: Records,
    date_name: String,
}

/// `None` stands for a file that has a header and no rows.
fn read_file(path: &Path, wanted: &[Wanted], options: &ReadOptions) -> Result<Option<Piece>> {
    let file = records::open(path, wanted, options)?;
    let schema = file.schema();
    if schema.sampled_rows == 0 && !schema.roles.is_empty() {
        return Ok(None);
    }
    let mut request = Request { dates: Some(0), ..Request::default() };
    for wanted in wanted {
        let choice = schema.choose(wanted, true, options)?;
        let Some(date) = choice.keys.rows.filter(|_| choice.keys.is_dated) else {
            refuse!("it has no column of dates, by which the files of a folder meet")
        };
        if choice.field.columns.len() > 1 {
            refuse!("choose one of the columns {}, as in FOLDER:COLUMN", schema.names(&choice.field.columns));
        }
        request.keys = vec![date];
        request.fields.push(choice.field);
    }
    let date = request.keys[0];
    let date_name = if schema.is_unnamed(date) { "" } else { schema.heading.name(date) }.into();
    let mut records = file.read(&request)?;
    records.drop_remarks(0);
    Ok(Some(Piece { records, date_name }))
}

/// A column that is empty in one file fits both numbers and text in the others.
fn append(all: &mut Cells, more: Cells) -> Result<()> {
    let is_empty = |cells: &Cells| (0..cells.len()).all(|position| cells.is_missing(position));
    match (&mut *all, more) {
        (Cells::Numbers(all), Cells::Numbers(more)) => all.extend(more),
        (Cells::Text(all), Cells::Text(more)) => all.append(&more),
        (Cells::Text(all), more) if is_empty(&more) => (0..more.len()).for_each(|_| all.push("")),
        (earlier, Cells::Text(more)) if is_empty(earlier) => {
            let mut text = Dictionary::default();
            (0..earlier.len()).for_each(|_| text.push(""));
            text.append(&more);
            *all = Cells::Text(text);
        }
        _ => refuse!("a column holds numbers in some files of the folder, and text in others"),
    }
    Ok(())
}

pub fn read(
    folder: &Path,
    wanted: &[Wanted],
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<Found>> {
    let paths = files(folder)?;
    if paths.is_empty() {
        refuse!("the folder has no CSV or Parquet file");
    }
    let mut all = Records {
        keys: vec![Dictionary::default(), Dictionary::default()],
        fields: wanted.iter().map(|_| Cells::Numbers(Vec::new())).collect(),
        ..Records::default()
    };
    let mut date_name = None;
    // A few files at a time keep the threads busy, and the memory within its limit.
    for paths in paths.chunks(4 * rayon::current_num_threads()) {
        let pieces: Vec<_> = paths.par_iter().map(|path| read_file(path, wanted, options)).collect();
        for (path, piece) in paths.iter().zip(pieces) {
            let name = name_of(path);
            let asset = path.file_stem().unwrap_or_default().to_string_lossy();
            if all.keys[1].distinct.contains(&*asset) {
                refuse!(
                    "{name}: the asset {} is repeated, as another file is named for it too",
                    quoted(&asset)
                );
            }
            let code = all.keys[1].code(&asset);
            let Some(Piece { records, date_name: own }) = piece.within(&name)? else { continue };
            date_name.get_or_insert(own);
            all.keys[0].append(&records.keys[0]);
            all.keys[1].codes.extend(std::iter::repeat_n(code, records.rows));
            for (all, more) in all.fields.iter_mut().zip(records.fields) {
                append(all, more).within(&name)?;
            }
            all.places.append(records.places, all.rows, &name);
            all.rows += records.rows;
            check_memory(all.bytes(), options.memory_limit)?;
        }
    }
    let plan = |_| Plan {
        keys: Keys { rows: Some(0), is_dated: true, assets: Some(1), is_guess: false },
        key_names: [date_name.clone().unwrap_or_default(), String::new()],
        width: 1,
        columns: None,
    };
    reading::tables(folder, all, &Vec::from_iter(wanted.iter().map(plan)), wanted, options, notes)
}
