//! Sets of samples, as ranges of their indices.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Ascending ranges with gaps between them, so the order of adding leaves no trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranges(Vec<Range<u64>>);

impl Ranges {
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    pub fn count(&self) -> u64 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    pub fn is_consistent(&self) -> bool {
        self.iter().flat_map(|range| [range.start, range.end]).is_sorted_by(|a, b| a < b)
    }

    pub fn insert(&mut self, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let first = self.0.partition_point(|known| known.end < range.start);
        let end = self.0.partition_point(|known| known.start <= range.end);
        for neighbour in &self.0[first..end] {
            range = neighbour.start.min(range.start)..neighbour.end.max(range.end);
        }
        self.0.splice(first..end, [range]);
    }

    /// The first stretch of `range` that is in the set.
    pub fn overlap(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let next = self.0.get(self.0.partition_point(|known| known.end <= range.start))?;
        Some(next.start.max(range.start)..next.end.min(range.end)).filter(|both| !both.is_empty())
    }

    /// The parts of `within` that are not in the set.
    pub fn gaps(&self, within: &Range<u64>) -> Vec<Range<u64>> {
        let starts = [0].into_iter().chain(self.iter().map(|range| range.end));
        let ends = self.iter().map(|range| range.start).chain([u64::MAX]);
        let gaps = starts.zip(ends).map(|(start, end)| start.max(within.start)..end.min(within.end));
        gaps.filter(|gap| !gap.is_empty()).collect()
    }
}
