//! Where a study's samples come from, a block at a time.

use std::collections::VecDeque;
use std::ops::Range;
#[cfg(feature = "table")]
use std::path::PathBuf;

#[cfg(feature = "table")]
use crate::table::{Chunk, ReadOptions, Samples};
use crate::value::digest::Hasher;
use crate::{Digest, Error, Kind, Program, Result, Type, Value};

/// Beyond this, an index would not be a whole double.
const MAX_INDEX: u64 = 1 << 53;
/// The most rows of columns that are copied into a block.
const BLOCK_ROWS: usize = 1 << 20;

/// What gives each sample its own inputs. Rows are numbered from 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source<'a> {
    /// The scalar input with this name takes each of these indices.
    Indices(&'a str, Range<u64>),
    /// Each of these scalar or boolean inputs takes a column. A truth is 0 or 1.
    Columns(Vec<(&'a str, &'a [f64])>),
    /// The rows of a CSV, Parquet or `.npy` file, with a column for each input that has no shared value.
    /// A parameter that has no column keeps its default.
    #[cfg(feature = "table")]
    File {
        /// It is read again for checkpoints, shards and quantiles.
        path: PathBuf,
        /// Further columns, whose text goes with the kept samples.
        copied: Vec<&'a str>,
        /// How it is read.
        options: ReadOptions,
    },
}

/// Some samples in ascending order, with their own inputs.
#[derive(Clone, Default)]
pub struct Block {
    /// The samples that it stands for.
    pub range: Range<u64>,
    /// Those that are left of them, once a gate has taken some.
    pub left: Option<Vec<u64>>,
    /// One for each input that varies. There is none where the input is the index, and all samples are left.
    pub columns: Vec<Vec<f64>>,
    /// For each copied column, its text in each sample of the range.
    pub copied: Vec<Vec<String>>,
}

impl Block {
    pub fn len(&self) -> u64 {
        self.left.as_ref().map_or(self.range.end - self.range.start, |left| left.len() as u64)
    }

    pub fn index(&self, position: u64) -> u64 {
        self.left.as_ref().map_or(self.range.start + position, |left| left[position as usize])
    }

    /// The inputs of one sample.
    pub fn numbers(&self, position: u64) -> Vec<f64> {
        match &self.columns[..] {
            [] => vec![self.index(position) as f64],
            columns => columns.iter().map(|column| column[position as usize]).collect(),
        }
    }

    /// The samples at these positions, without the copied columns.
    pub fn select(&self, positions: &[u64]) -> Self {
        let left = Vec::from_iter(positions.iter().map(|&position| self.index(position)));
        let gathered =
            |column: &Vec<f64>| positions.iter().map(|&position| column[position as usize]).collect();
        let columns = match &self.columns[..] {
            [] => vec![left.iter().map(|&index| index as f64).collect()],
            columns => columns.iter().map(gathered).collect(),
        };
        Self { range: self.range.clone(), left: Some(left), columns, copied: Vec::new() }
    }

    /// A part of a block that has all its samples.
    pub fn part(&self, range: Range<u64>) -> Self {
        let rows = (range.start - self.range.start) as usize..(range.end - self.range.start) as usize;
        Self {
            range,
            left: None,
            columns: self.columns.iter().map(|column| column[rows.clone()].to_vec()).collect(),
            copied: self.copied.iter().map(|column| column[rows.clone()].to_vec()).collect(),
        }
    }
}

/// A source, with the inputs that it feeds.
pub struct Inputs<'a> {
    pub source: &'a Source<'a>,
    pub shared: &'a [(&'a str, Value)],
    /// In the program's order.
    pub varying: Vec<(&'a str, Type)>,
}

impl<'a> Inputs<'a> {
    pub fn new(program: &'a Program, source: &'a Source, shared: &'a [(&str, Value)]) -> Result<Self> {
        let is_shared = program.match_inputs(shared)?;
        let open = program.inputs().zip(is_shared).filter(|(_, shared)| shared.is_none());
        let mut varying = Vec::from_iter(open.map(|(input, _)| input));
        let needs_value = |name: &str| program.parameter(name).is_none();
        match source {
            Source::Indices(index, _) => varying.retain(|(name, _)| needs_value(name) || name == index),
            Source::Columns(columns) => {
                varying.retain(|(name, _)| needs_value(name) || columns.iter().any(|(fed, _)| fed == name));
            }
            #[cfg(feature = "table")]
            Source::File { path, options, .. } => {
                varying = Samples::inputs_in(path, program, varying, options)?
            }
        }
        let inputs = Self { source, shared, varying };
        let fed = match source {
            Source::Indices(_, range) if range.start > range.end || range.end > MAX_INDEX => {
                return Err(Error::malformed(format!(
                    "the samples {range:?} are not a range within 0..{MAX_INDEX}"
                )));
            }
            Source::Indices(name, _) => vec![*name],
            Source::Columns(columns)
                if columns.iter().any(|(_, column)| column.len() != columns[0].1.len()) =>
            {
                return Err(Error::malformed("the columns of a study differ in length"));
            }
            Source::Columns(columns) => columns.iter().map(|&(name, _)| name).collect(),
            #[cfg(feature = "table")]
            Source::File { .. } => inputs.varying.iter().map(|&(name, _)| name).collect(),
        };
        let all = Vec::from_iter(shared.iter().map(|&(name, _)| name).chain(fed).map(|name| (name, ())));
        if let Some(((name, _), _)) = program
            .inputs()
            .zip(program.match_inputs(&all)?)
            .find(|((name, _), fed)| fed.is_none() && needs_value(name))
        {
            return Err(crate::ErrorKind::MissingInput(name.into()).into());
        }
        let fits = |ty: &Type| ty.kind == Kind::Scalar || ty.kind == Kind::Boolean && !inputs.is_index();
        match inputs.varying.iter().find(|(_, ty)| !fits(ty)) {
            Some((name, ty)) => {
                Err(Error::unfit(format_args!("input `{name}`"), ty, "one number for each sample"))
            }
            None if inputs.varying.is_empty() => {
                Err(Error::malformed("no input is left for the samples of the study"))
            }
            None => Ok(inputs),
        }
    }

    pub fn is_index(&self) -> bool {
        matches!(self.source, Source::Indices(..))
    }

    pub fn copied(&self) -> &[&'a str] {
        match self.source {
            #[cfg(feature = "table")]
            Source::File { copied, .. } => copied,
            _ => &[],
        }
    }

    /// The samples, unless only reading them all can tell.
    pub fn range(&self) -> Option<Range<u64>> {
        match self.source {
            Source::Indices(_, range) => Some(range.clone()),
            Source::Columns(columns) => Some(0..columns[0].1.len() as u64),
            #[cfg(feature = "table")]
            Source::File { .. } => None,
        }
    }

    /// An error if the samples can be read only once.
    pub fn check_repeatable(&self) -> Result<()> {
        match self.source {
            #[cfg(feature = "table")]
            Source::File { path, .. } if path == "-" || path.metadata().is_ok_and(|file| !file.is_file()) => {
                Err(Error::malformed(
                    "quantiles, shards and checkpoints read the rows again, so they need a file and no pipe",
                ))
            }
            _ => Ok(()),
        }
    }

    /// The samples, and a digest of all inputs but the range of indices. A file's format has no part in it.
    pub fn identify(&self) -> Result<(Range<u64>, Digest)> {
        self.check_repeatable()?;
        let mut hasher = Hasher::new("mathblocks study inputs 1");
        let mut shared = Vec::from_iter(self.shared);
        shared.sort_by_key(|(name, _)| *name);
        shared.into_iter().for_each(|(name, value)| _ = hasher.bytes(name).value(value));
        if let Source::Indices(_, range) = self.source {
            return Ok((range.clone(), hasher.finish()));
        }
        let mut columns = vec![blake3::Hasher::new(); self.varying.len() + self.copied().len()];
        let everything = self.range().unwrap_or(0..u64::MAX);
        let mut feeder = self.feeder(vec![everything])?;
        let mut end = 0;
        while let Some(block) = feeder.next(BLOCK_ROWS as u64)? {
            let (numbers, texts) = columns.split_at_mut(self.varying.len());
            for (hasher, column) in numbers.iter_mut().zip(&block.columns) {
                let canonical = column.iter().map(|&number| mathblocks_ops::runtime::canonical(number));
                hasher.update(&Vec::from_iter(canonical.flat_map(f64::to_le_bytes)));
            }
            for (hasher, column) in texts.iter_mut().zip(&block.copied) {
                column.iter().for_each(|text| _ = hasher.update(text.as_bytes()).update(&[0xff]));
            }
            end = block.range.end;
        }
        columns.iter().for_each(|column| _ = hasher.bytes(column.finalize().as_bytes()));
        Ok((0..end, hasher.finish()))
    }

    /// Hands out these ascending ranges, as far as the source has them.
    pub fn feeder(&self, wanted: Vec<Range<u64>>) -> Result<Feeder<'a>> {
        let supply = match self.source {
            Source::Indices(..) => Supply::Columns(Vec::new()),
            Source::Columns(columns) => {
                let column =
                    |(input, _): &(&str, Type)| Some(columns.iter().find(|(name, _)| name == input)?.1);
                Supply::Columns(self.varying.iter().filter_map(column).collect())
            }
            #[cfg(feature = "table")]
            Source::File { path, copied, options } => {
                Supply::File(Samples::open(path, &self.varying, copied, options)?, Block::default())
            }
        };
        Ok(Feeder { wanted: wanted.into(), supply })
    }
}

enum Supply<'a> {
    Columns(Vec<&'a [f64]>),
    /// With the rows that were read last.
    #[cfg(feature = "table")]
    File(Samples, Block),
}

pub struct Feeder<'a> {
    wanted: VecDeque<Range<u64>>,
    supply: Supply<'a>,
}

impl Feeder<'_> {
    /// The next samples, of which there are at most so many.
    pub fn next(&mut self, most: u64) -> Result<Option<Block>> {
        let Some(wanted) = self.wanted.front_mut() else { return Ok(None) };
        let range = wanted.start..wanted.end.min(wanted.start.saturating_add(most));
        let block = match &mut self.supply {
            Supply::Columns(columns) => {
                let end = if columns.is_empty() {
                    range.end
                } else {
                    range.end.min(range.start + BLOCK_ROWS as u64)
                };
                let columns =
                    columns.iter().map(|column| column[range.start as usize..end as usize].to_vec());
                Block { range: range.start..end, columns: columns.collect(), ..Block::default() }
            }
            #[cfg(feature = "table")]
            Supply::File(samples, rows) => {
                while rows.range.end <= range.start {
                    let Some(chunk) = samples.read()? else { return Ok(None) };
                    *rows = block_of(chunk, rows.range.end);
                }
                rows.part(range.start..range.end.min(rows.range.end))
            }
        };
        wanted.start = block.range.end;
        self.wanted.pop_front_if(|wanted| wanted.is_empty());
        Ok(Some(block))
    }

    /// The rows with gaps that a file has left out.
    pub fn dropped(&self) -> u64 {
        match &self.supply {
            Supply::Columns(_) => 0,
            #[cfg(feature = "table")]
            Supply::File(samples, _) => samples.dropped(),
        }
    }
}

#[cfg(feature = "table")]
fn block_of(chunk: Chunk, first: u64) -> Block {
    let rows = chunk.lines.len();
    let mut copied = vec![Vec::new(); chunk.copied(0).count()];
    for row in 0..rows {
        copied.iter_mut().zip(chunk.copied(row)).for_each(|(column, text)| column.push(text.to_owned()));
    }
    Block { range: first..first + rows as u64, left: None, columns: chunk.columns, copied }
}
