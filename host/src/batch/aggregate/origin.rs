//! What an aggregate sums up, so that foreign or repeated samples are never merged into it.

use super::Statistics;
use super::ranges::{Numbering, Ranges};
use crate::batch::{Batch, is_word};
use crate::error::abridged;
use crate::program::{Role, is_draw};
use crate::value::digest::Hasher;
use crate::{BatchInput, Error, Result, Type};
use mathblocks_ops::runtime::canonical;

/// So many leading bytes of each column go into a piece's digest. Hashing all would take longer than a GPU's batch.
const HASHED_BYTES: usize = 1 << 19;

/// The digests are in hexadecimal.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The program's fingerprint.
    pub program: String,
    pub output: String,
    /// A digest of the shared inputs that the output depends on, other than seeds.
    pub inputs: String,
    pub ranges: Ranges,
}

/// How a node bears on an output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Influence {
    None,
    /// It only chooses a seed or a stream that all samples share, so another value gives further samples of one law.
    Seed,
    Value,
}

/// The influence of each input on a node, by position.
fn influences(batch: &Batch, root: usize) -> Vec<Influence> {
    let nodes = batch.original.nodes();
    let varies = batch.original.dependents(|input| !matches!(batch.inputs[input], BatchInput::Shared(_)));
    let mut of_nodes = vec![Influence::None; nodes.len()];
    let mut of_inputs = vec![Influence::None; batch.inputs.len()];
    of_nodes[root] = Influence::Value;
    for (index, node) in nodes.enumerate().rev() {
        let own = of_nodes[index];
        if let Role::Input(position) = node.role() {
            of_inputs[position] = own;
        }
        for (k, operand) in node.operands().map(|id| id.index()).enumerate() {
            // With a seed such as `seed + i`, neighbouring seeds give the same samples.
            let is_seed = k < 2 && !varies[operand] && is_draw(node);
            of_nodes[operand] = of_nodes[operand].max(if is_seed { own.min(Influence::Seed) } else { own });
        }
    }
    of_inputs
}

impl Origin {
    /// The origin of a batch's samples of the output at this position, of which the valid ones have these statistics.
    pub fn of(batch: &Batch, output: usize, valid: &Statistics) -> Result<Self> {
        let program = &batch.original;
        let (output, node) = program.outputs().nth(output).expect("the batch found the output");
        let mut inputs: Vec<_> =
            program.inputs().zip(&batch.inputs).zip(influences(batch, node.index())).collect();
        // The fingerprint does not depend on the order of the inputs either.
        inputs.sort_unstable_by_key(|&(((name, _), _), _)| name);

        let mut settings = Hasher::new("mathblocks aggregate inputs 1");
        let mut seeds = None;
        let mut columns = Vec::new();
        let mut is_numbered = batch.options.samples.is_some();
        for (((name, ty), &input), influence) in inputs {
            match (input, influence) {
                (BatchInput::Shared(_) | BatchInput::Index, Influence::None) => {}
                (BatchInput::Shared(value), Influence::Seed) => {
                    seeds
                        .get_or_insert_with(|| Hasher::new("mathblocks aggregate seeds 1"))
                        .bytes(name)
                        .value(value);
                }
                (BatchInput::Shared(value), Influence::Value) => {
                    settings.bytes(name).value(value);
                }
                (BatchInput::Index, _) => is_numbered = true,
                (column, _) => columns.push((ty, column)),
            }
        }
        let numbering = Numbering {
            seeds: seeds.map(|seeds| seeds.finish().to_string()),
            piece: (!is_numbered).then(|| piece_digest(&columns, batch.len() as usize, valid)).transpose()?,
        };
        let mut ranges = Ranges::default();
        ranges.insert(&numbering, batch.samples.clone());
        Ok(Self {
            program: program.fingerprint().to_string(),
            output: output.into(),
            inputs: settings.finish().to_string(),
            ranges,
        })
    }

    /// An error unless `other` has further samples of the same quantity.
    pub fn check_joinable(&self, other: &Self) -> Result<()> {
        if self.program != other.program {
            let [ours, theirs] = [self, other].map(|origin| abridged(&origin.program, 12));
            return Err(Error::malformed(format!(
                "the two aggregates come from different programs, with the fingerprints {ours} and {theirs}"
            )));
        }
        if self.output != other.output {
            return Err(Error::malformed(format!(
                "the two aggregates sum up different outputs, `{}` and `{}`",
                self.output, other.output
            )));
        }
        if self.inputs != other.inputs {
            return Err(Error::malformed(
                "the two aggregates have different shared inputs, other than seeds; use `pool` if their mixture is meant",
            ));
        }
        other.ranges.iter().try_for_each(|(numbering, range)| self.ranges.check_new(numbering, range))
    }
}

/// A digest that the same piece always has. The exact sums cover the rows that are not hashed.
fn piece_digest(columns: &[(Type, &BatchInput)], rows: usize, valid: &Statistics) -> Result<String> {
    let mut hasher = Hasher::new("mathblocks aggregate piece 1");
    hasher.number(rows as u64).number(valid.count);
    hasher.bytes(valid.sum.to_signed_bytes_le()).bytes(valid.sum_of_squares.to_signed_bytes_le());
    for (ty, column) in columns {
        if is_word(ty.kind()) {
            let words = column.words(0..rows.min(HASHED_BYTES / 8), 0)?;
            hasher.bytes(Vec::from_iter(words.into_iter().flat_map(|word| canonical(word).to_le_bytes())));
        } else {
            let leading = rows.min(HASHED_BYTES.div_ceil(64 + column.extent().bytes));
            for value in column.values(ty, 0..leading, 0)? {
                hasher.value(&value);
            }
        }
    }
    Ok(hasher.finish().to_string())
}
