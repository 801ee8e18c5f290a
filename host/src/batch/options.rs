//! Which samples a batch runs, and what it returns of them.

use std::ops::Range;

use mathblocks_ops::runtime::screening::rank;

use super::{Selection, find_output};
use crate::{Kind, Program, Result};

/// The samples whose outputs a batch returns. An invalid output is neither true nor among the best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep<'a> {
    /// All, in order.
    #[default]
    All,
    /// None, as when only aggregates are wanted.
    Nothing,
    /// Those for which this boolean output is true, in order.
    Where(&'a str),
    /// So many with the largest values of this scalar output, the largest first. A tie goes to the lower index.
    Largest(&'a str, usize),
    /// The same for the smallest.
    Smallest(&'a str, usize),
    /// All, but left on the device as [columns](crate::BatchOutput::column). Every output must be a scalar or a boolean.
    OnDevice,
}

impl Keep<'_> {
    pub(super) fn selection(self, program: &Program) -> Result<Option<Selection>> {
        let (name, kind, bound, limit) = match self {
            Self::All | Self::Nothing | Self::OnDevice => return Ok(None),
            Self::Where(name) => (name, Kind::Boolean, rank(0.0, true), usize::MAX),
            Self::Largest(name, count) | Self::Smallest(name, count) => {
                (name, Kind::Scalar, if count == 0 { 0 } else { u64::MAX }, count.min(usize::MAX - 1))
            }
        };
        let largest_first = !matches!(self, Self::Smallest(..));
        Ok(Some(Selection { output: find_output(program, name, &[kind])?, largest_first, bound, limit }))
    }
}

/// Which samples a batch runs, and what it returns. By default: one for each row of its columns, and all their outputs.
///
/// ```
/// use mathblocks::{BatchInput, BatchOptions, CpuWorker, Keep, NamedBuilder, Type};
///
/// let program =
///     NamedBuilder::new().input("i", Type::scalar()).apply("y", "scalar.sine@1", &["i"]).output("y", "y").build()?;
/// let options = BatchOptions::new().samples(0..1000).keep(Keep::Largest("y", 2)).aggregate("y");
/// let output = CpuWorker::new()?.run_batch_with(&program, &[("i", BatchInput::Index)], &options)?;
/// assert_eq!(output.indices().collect::<Vec<_>>(), [699, 366]);
/// assert_eq!(output.aggregate("y").unwrap().count(), 1000);
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct BatchOptions<'a> {
    pub(crate) samples: Option<Range<u64>>,
    pub(crate) keep: Keep<'a>,
    pub(crate) aggregates: Vec<(&'a str, &'a [f64])>,
    pub(crate) progress: Option<Box<dyn Fn(u64, u64) + Sync + 'a>>,
}

impl<'a> BatchOptions<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The indices of the samples, up to 2^53. A column's first row belongs to the first of them.
    pub fn samples(self, indices: Range<u64>) -> Self {
        Self { samples: Some(indices), ..self }
    }

    /// The samples whose outputs are returned.
    pub fn keep(self, keep: Keep<'a>) -> Self {
        Self { keep, ..self }
    }

    /// Also returns the [`Aggregate`](crate::Aggregate) of a scalar or boolean output, over all samples, kept or not.
    pub fn aggregate(self, output: &'a str) -> Self {
        self.histogram(output, &[])
    }

    /// As [`aggregate`](Self::aggregate), with a [histogram](crate::Aggregate::histogram) between up to 2^20 ascending edges.
    pub fn histogram(mut self, output: &'a str, edges: &'a [f64]) -> Self {
        match self.aggregates.iter_mut().find(|(name, _)| *name == output) {
            Some(_) if edges.is_empty() => {}
            Some(earlier) => earlier.1 = edges,
            None => self.aggregates.push((output, edges)),
        }
        self
    }

    /// Calls `report` on the caller's thread after each piece, with the samples done and the samples in all.
    pub fn progress(self, report: impl Fn(u64, u64) + Sync + 'a) -> Self {
        Self { progress: Some(Box::new(report)), ..self }
    }
}

impl std::fmt::Debug for BatchOptions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { samples, keep, aggregates, .. } = self;
        let mut fields = f.debug_struct("BatchOptions");
        fields
            .field("samples", samples)
            .field("keep", keep)
            .field("aggregates", aggregates)
            .finish_non_exhaustive()
    }
}
