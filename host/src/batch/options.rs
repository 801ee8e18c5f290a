//! Which samples a batch runs, and what it returns of them.

use std::ops::Range;

use mathblocks_ops::runtime::screening::rank;

use super::{Selection, find_output};
use crate::{Error, Kind, Program, Result};

/// The samples whose outputs a batch returns. [`Where`](Self::Where) combines with [`Largest`](Self::Largest)
/// or [`Smallest`](Self::Smallest). An invalid output is neither true nor among the best, and the batch
/// counts such samples as [undecided](crate::BatchOutput::undecided_count).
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

/// Which samples a batch runs, and what it returns. By default: one for each row of its columns, and all their outputs.
///
/// No call undoes an earlier one. Where two contradict each other, the batch is refused.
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
    keeps: Vec<Keep<'a>>,
    pub(crate) aggregates: Vec<(&'a str, &'a [f64])>,
    pub(crate) progress: Vec<Box<dyn Fn(u64, u64) + Sync + 'a>>,
    /// A bound on the steps of the outermost loops, from a caller that has cut them to fit a kernel.
    pub(crate) most_steps: Option<f64>,
    pub(crate) study: Option<StudyPart>,
    /// The first contradiction between two calls.
    conflict: Option<String>,
}

/// What a batch knows of the study that it is a part of. The study explains invalid samples itself.
#[derive(Clone, Copy)]
pub(crate) struct StudyPart {
    /// The samples of the whole study, over which compiling is repaid.
    pub samples: u64,
    /// The first rank that is not among the best so far.
    pub bound: u64,
    /// The most memory for the rows.
    pub row_bytes: usize,
}

impl<'a> BatchOptions<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The indices of the samples, up to 2^53. A column's first row belongs to the first of them.
    pub fn samples(mut self, indices: Range<u64>) -> Self {
        if let Some(earlier) = self.samples.as_ref().filter(|&earlier| *earlier != indices) {
            self.conflict.get_or_insert(format!(
                "a batch has one range of samples, and got {earlier:?} and {indices:?}"
            ));
        }
        Self { samples: Some(indices), ..self }
    }

    /// The samples whose outputs are returned. A [`Keep::Where`] and a [`Keep::Largest`] or
    /// [`Keep::Smallest`], in either order, keep the best of those that pass. No other pair combines.
    pub fn keep(mut self, keep: Keep<'a>) -> Self {
        self.keeps.push(keep);
        self
    }

    /// Also returns the [`Aggregate`](crate::Aggregate) of a scalar or boolean output, over all samples, kept or not.
    pub fn aggregate(self, output: &'a str) -> Self {
        self.histogram(output, &[])
    }

    /// As [`aggregate`](Self::aggregate), with a [histogram](crate::Aggregate::histogram) between up to 2^20 ascending edges.
    pub fn histogram(mut self, output: &'a str, edges: &'a [f64]) -> Self {
        match self.aggregates.iter_mut().find(|(name, _)| *name == output) {
            Some((_, earlier)) if earlier.is_empty() => *earlier = edges,
            Some((_, earlier)) if edges.is_empty() || *earlier == edges => {}
            Some(_) => {
                self.conflict.get_or_insert(format!(
                    "the output `{output}` has one histogram, and got two sets of edges"
                ));
            }
            None => self.aggregates.push((output, edges)),
        }
        self
    }

    /// Calls `report` on the caller's thread after each piece, with the samples done and the samples in all.
    pub fn progress(mut self, report: impl Fn(u64, u64) + Sync + 'a) -> Self {
        self.progress.push(Box::new(report));
        self
    }

    /// What is kept. Of a gate and a ranking, either stands for both.
    pub(crate) fn kept(&self) -> Keep<'a> {
        self.keeps.first().copied().unwrap_or_default()
    }

    /// An error if two calls contradict each other.
    pub(super) fn check(&self) -> Result<()> {
        use Keep::{Largest, Smallest, Where};
        match self.keeps[..] {
            [] | [_] | [Where(_), Largest(..) | Smallest(..)] | [Largest(..) | Smallest(..), Where(_)] => {
                self.conflict.as_ref().map_or(Ok(()), |conflict| Err(Error::malformed(conflict)))
            }
            _ => Err(Error::malformed(format!(
                "a batch cannot keep {:?}: only one `Where` combines with one `Largest` or `Smallest`; \
                 join several gates with `and` in the program",
                self.keeps
            ))),
        }
    }

    /// How samples are chosen, if some are, by options that have been checked.
    pub(super) fn selection(&self, program: &Program) -> Result<Option<Selection>> {
        let mut gate = None;
        let mut best = None;
        for &keep in &self.keeps {
            match keep {
                Keep::Where(name) => gate = Some(find_output(program, name, &[Kind::Boolean])?),
                Keep::Largest(name, count) | Keep::Smallest(name, count) => {
                    best = Some(Selection {
                        output: find_output(program, name, &[Kind::Scalar])?,
                        gate: None,
                        largest_first: matches!(keep, Keep::Largest(..)),
                        bound: if count == 0 { 0 } else { self.study.map_or(u64::MAX, |study| study.bound) },
                        counts_invalid: self.study.is_none(),
                        limit: count.min(usize::MAX - 1),
                    });
                }
                Keep::All | Keep::Nothing | Keep::OnDevice => {}
            }
        }
        // A gate alone is a ranking in which all that are true come before the bound.
        let all_true = |output| Selection {
            output,
            gate: None,
            largest_first: true,
            bound: rank(0.0, true),
            limit: usize::MAX,
            counts_invalid: true,
        };
        Ok(best.map(|best| Selection { gate, ..best }).or(gate.map(all_true)))
    }
}

impl std::fmt::Debug for BatchOptions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { samples, keeps, aggregates, .. } = self;
        let mut fields = f.debug_struct("BatchOptions");
        fields
            .field("samples", samples)
            .field("keep", keeps)
            .field("aggregates", aggregates)
            .finish_non_exhaustive()
    }
}
