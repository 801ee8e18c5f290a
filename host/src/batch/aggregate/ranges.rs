//! Which samples an aggregate covers.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Error, Result};

/// What gives indices their meaning. Each part is a digest in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Numbering {
    /// Of the shared inputs that only choose random numbers, if there are any.
    pub seeds: Option<String>,
    /// Of a piece of columns, if its rows count from 0 because the caller gave no range.
    pub piece: Option<String>,
}

/// For each numbering, ascending ranges with gaps between them. So the order of adding leaves no trace.
#[derive(Clone, Debug, Default)]
pub struct Ranges(BTreeMap<Numbering, Vec<Range<u64>>>);

impl Ranges {
    pub fn iter(&self) -> impl Iterator<Item = (&Numbering, &Range<u64>)> {
        self.0.iter().flat_map(|(numbering, ranges)| ranges.iter().map(move |range| (numbering, range)))
    }

    /// An error if some of these samples are, or may be, covered already.
    pub fn check_new(&self, numbering: &Numbering, range: &Range<u64>) -> Result<()> {
        // A piece has no place in the caller's numbering, so it may clash with any range that it overlaps.
        let numbered = Numbering { piece: None, ..numbering.clone() };
        let rivals: Vec<_> = match numbering.piece {
            Some(_) => {
                [numbering, &numbered].into_iter().filter_map(|key| self.0.get_key_value(key)).collect()
            }
            None => self.0.range(&numbered..).take_while(|(key, _)| key.seeds == numbering.seeds).collect(),
        };
        for (rival, ranges) in rivals {
            let next = ranges.get(ranges.partition_point(|known| known.end <= range.start));
            let Some(known) = next.filter(|known| known.start < range.end) else { continue };
            let both = known.start.max(range.start)..known.end.min(range.end);
            let advice = "give each piece its own range with `BatchOptions::samples`";
            return Err(Error::malformed(match (&rival.piece, &numbering.piece) {
                (None, None) => format!("the samples {both:?} are in both aggregates"),
                (Some(_), Some(_)) => format!(
                    "the samples {both:?} of one piece of columns are in both aggregates; if its data does repeat, {advice}"
                ),
                _ => format!(
                    "the samples {both:?} are in both aggregates, since a piece without a range counts from 0; {advice}"
                ),
            }));
        }
        Ok(())
    }

    /// Adds samples that [`check_new`](Self::check_new) has passed.
    pub fn insert(&mut self, numbering: &Numbering, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let ranges = self.0.entry(numbering.clone()).or_default();
        let first = ranges.partition_point(|known| known.end < range.start);
        let end = ranges.partition_point(|known| known.start <= range.end);
        for neighbour in &ranges[first..end] {
            range = neighbour.start.min(range.start)..neighbour.end.max(range.end);
        }
        ranges.splice(first..end, [range]);
    }

    pub fn extend(&mut self, other: &Self) {
        other.iter().for_each(|(numbering, range)| self.insert(numbering, range.clone()));
    }
}
