//! Counting what was compared. A difference stops nothing, so that one run on a GPU shows them all.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Mutex;
use std::time::Instant;

const SHOWN_DIFFERENCES: usize = 8;

#[derive(Default)]
struct Counts {
    programs: usize,
    results: usize,
    valid: usize,
    differing: usize,
}

pub struct Record {
    start: Instant,
    groups: Mutex<BTreeMap<&'static str, Counts>>,
}

impl Record {
    pub fn new() -> Self {
        Self { start: Instant::now(), groups: Mutex::default() }
    }

    /// Compares one program's expected results with those of each worker.
    pub fn compare<T: PartialEq + Debug>(
        &self,
        group: &'static str,
        expected: &[T],
        is_valid: impl Fn(&T) -> bool,
        found: impl IntoIterator<Item = (String, mathblocks::Result<Vec<T>>)>,
        text: impl Fn() -> String,
    ) {
        let differences = Vec::from_iter(found.into_iter().filter_map(|(worker, found)| match found {
            Err(error) => Some(format!("on {worker}: {error}")),
            Ok(found) => {
                let k = (0..found.len().max(expected.len())).find(|&k| found.get(k) != expected.get(k))?;
                Some(format!("result {k} on {worker} is {:?}\nand not {:?}", found.get(k), expected.get(k)))
            }
        }));
        let mut groups = self.groups.lock().unwrap();
        let counts = groups.entry(group).or_default();
        counts.programs += 1;
        counts.results += expected.len();
        counts.valid += expected.iter().filter(|result| is_valid(result)).count();
        if let Some(difference) = differences.first() {
            counts.differing += 1;
            if counts.differing <= SHOWN_DIFFERENCES {
                println!("a difference among {group}: {difference:.1500}\n{:.3000}\n", text());
            }
        }
    }

    /// Prints the counts. Nothing may differ, and in each group most results must be valid.
    pub fn finish(self) {
        let groups = self.groups.into_inner().unwrap();
        for (group, Counts { programs, results, valid, differing }) in &groups {
            println!(
                "compared: {programs} {group}, with {results} results, {valid} valid; {differing} differ"
            );
        }
        let all: usize = groups.values().map(|counts| counts.programs).sum();
        println!("compared: {all} in all, in {} s", self.start.elapsed().as_secs());
        assert!(all > 0 && groups.values().all(|counts| counts.differing == 0), "some results differ");
        assert!(groups.values().all(|counts| 2 * counts.valid > counts.results), "too few results are valid");
    }
}
