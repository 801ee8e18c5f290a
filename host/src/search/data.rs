//! The values that candidates read, on the host and on the device.

use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use mathblocks_ops::runtime::tape::NO_TERMS;

use crate::plan::tape::{Encoder, Expression, Sections, Source, Total};
use crate::worker::Columns;
use crate::{ErrorKind, Kind, Node, Population, Program, Reason, Result, TextOptions, Value, Worker};

/// An instruction has room for so many.
const MAX_COLUMNS: usize = 1 << 13;

struct Named {
    value: Value,
    /// Where a tape finds it, if it can.
    source: Option<Source>,
    /// Its copy on the device, from the first population on that reads it.
    on_device: OnceLock<Value>,
}

/// Named values, and the worker that has them.
pub(crate) struct Data {
    pub(super) worker: Worker,
    named: IndexMap<String, Named, RandomState>,
    pub(super) columns: Columns,
}

impl Data {
    /// The first vector or series among the values decides how many rows tapes have.
    pub fn new<'a>(worker: &Worker, values: impl IntoIterator<Item = (&'a str, Value)>) -> Result<Self> {
        let mut data =
            Self { worker: worker.clone(), named: IndexMap::default(), columns: Columns::default() };
        for (name, value) in values {
            let source = data.admit(&value);
            if data.named.insert(name.into(), Named { value, source, on_device: OnceLock::new() }).is_some() {
                return Err(ErrorKind::DuplicateName(name.into()).into());
            }
        }
        Ok(data)
    }

    /// Lets tapes read a value, if it is a valid number or has one for each row.
    pub(super) fn admit(&mut self, value: &Value) -> Option<Source> {
        let column = match value.kind() {
            _ if !value.is_valid() => return None,
            Kind::Scalar | Kind::Boolean => return Some(Source::number(value.word())),
            Kind::Vector | Kind::Series => value.clone(),
            Kind::BooleanVector => {
                Value::vector(value.as_flags()?.iter().map(|flag| flag.get().into()).collect()).ok()?
            }
            _ => return None,
        };
        let Columns { rows, values, .. } = &mut self.columns;
        if values.is_empty() {
            *rows = column.count();
        }
        if *rows == 0 || column.count() != *rows || values.len() == MAX_COLUMNS {
            return None;
        }
        values.push(column);
        Some(Source::Column(values.len() - 1))
    }

    pub fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.named.iter().map(|(name, named)| (&**name, &named.value))
    }

    pub(super) fn value(&self, name: &str) -> Result<&Value> {
        let missing = || ErrorKind::MissingInput(name.into()).into();
        self.named.get(name).map(|named| &named.value).ok_or_else(missing)
    }

    pub(super) fn source_of(&self, name: &str) -> Option<Source> {
        self.named.get(name)?.source
    }

    /// Where a tape finds a program's node, if that is an input which the data fits.
    pub(super) fn source(&self, node: Node) -> Option<Source> {
        let named = self.named.get(node.is_input().then(|| node.name())??)?;
        named.source.filter(|_| node.ty().admits(&named.value.ty()))
    }

    /// A run refuses a missing or unfit input also if no output needs it, so a tape must not hide that.
    fn has_inputs_of(&self, program: &Program) -> bool {
        program
            .inputs()
            .all(|(name, ty)| self.named.get(name).is_some_and(|named| ty.admits(&named.value.ty())))
    }

    /// The values that a program reads, on the host.
    pub(super) fn inputs_of<'a>(&self, program: &'a Program) -> Vec<(&'a str, Value)> {
        program.inputs().filter_map(|(name, _)| Some((name, self.named.get(name)?.value.clone()))).collect()
    }

    /// Reads expressions on the worker's threads.
    pub fn read(&self, texts: &[impl AsRef<str> + Sync], options: &TextOptions) -> Vec<Result<Program>> {
        let mut shares =
            Vec::from_iter(texts.chunks(self.share(texts.len())).map(|texts| (texts, Vec::new())));
        self.worker.for_each(shares.iter_mut(), |(texts, programs)| {
            programs.extend(texts.iter().map(|text| Program::from_expression(text.as_ref(), options)));
        });
        shares.into_iter().flat_map(|(_, programs)| programs).collect()
    }

    /// Adds the formula's tape, and says whether it has one.
    fn add_tape(&self, formula: &Program, expression: &mut Expression, encoder: &mut Encoder) -> bool {
        let total = (!formula.runs_in_stages() && self.has_inputs_of(formula))
            .then(|| Total::of(formula, output_of(formula), |node| self.source(node)))
            .flatten();
        expression.clear();
        total.is_some_and(|loss| {
            encoder.add(expression, Source::number(0.0), Sections { residual: None, loss: &loss })
        })
    }

    /// The one output of each formula, through a tape wherever a formula is a sum or a mean over the rows.
    pub fn evaluate(&self, formulas: &[Program]) -> Result<Vec<Result<Value>>> {
        let mut values = Vec::with_capacity(formulas.len());
        for round in formulas.chunks(self.tapes_at_a_time(0)) {
            let mut shares = Vec::from_iter(
                round.chunks(self.share(round.len())).map(|share| (share, Encoder::default(), Vec::new())),
            );
            self.worker.run_tapes(
                &self.columns,
                &mut shares,
                |(share, encoder, is_tape)| {
                    let expression = &mut Expression::default();
                    is_tape.extend(share.iter().map(|formula| self.add_tape(formula, expression, encoder)));
                    &mut encoder.set
                },
                0,
            )?;
            for (share, encoder, is_tape) in shares {
                let mut losses = encoder.set.losses.iter();
                for (formula, is_tape) in share.iter().zip(is_tape) {
                    let loss = is_tape.then(|| losses.next()).flatten();
                    values.push(loss.and_then(|&loss| as_output(formula, loss)));
                }
            }
        }
        let others = formulas.iter().zip(&values).filter(|(_, value)| value.is_none());
        let mut others =
            self.run_population(&Vec::from_iter(others.map(|(formula, _)| formula.clone())))?.into_iter();
        Ok(values.into_iter().filter_map(|value| value.or_else(|| others.next())).collect())
    }

    /// How many candidates to take in one round, if each is fitted in so many steps.
    pub(super) fn tapes_at_a_time(&self, steps: u32) -> usize {
        /// A candidate's usual calls for each row, and how many times that a step of a fit makes.
        const CALLS: f64 = 32.0;
        const STEP: f64 = 4.0;
        self.worker.tapes_at_a_time(self.columns.rows as f64 * CALLS * (1.0 + STEP * f64::from(steps)))
    }

    /// How many of a round's candidates a thread takes at a time.
    pub(super) fn share(&self, candidates: usize) -> usize {
        (candidates / (4 * self.worker.host_threads())).clamp(1, 256)
    }

    /// The one output of each formula. What they read stays on the device for the next call.
    pub(super) fn run_population(&self, formulas: &[Program]) -> Result<Vec<Result<Value>>> {
        if formulas.is_empty() {
            return Ok(Vec::new());
        }
        let population = Population::new(formulas)?;
        let mut inputs = Vec::new();
        for (name, named) in &self.named {
            let is_read = || population.joined().inputs().any(|(input, _)| input == name);
            let value = match &self.worker {
                Worker::Device(device) if is_read() && !population.reads_on_host(name) => {
                    match named.on_device.get() {
                        Some(value) => value,
                        None => device
                            .upload_value(&named.value)
                            .map(|value| named.on_device.get_or_init(|| value))?,
                    }
                }
                _ => &named.value,
            };
            inputs.push((&**name, value.clone()));
        }
        let results = self.worker.run_population(&population, &inputs)?;
        Ok(results.into_iter().map(|outputs| Ok(outputs?["value"].clone())).collect())
    }
}

impl std::fmt::Debug for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.values().map(|(name, value)| (name, value.ty()))).finish()
    }
}

/// The node of a formula's first output.
pub(super) fn output_of(formula: &Program) -> usize {
    formula.outputs().next().map_or(0, |(_, node)| node.index())
}

/// A tape's loss as the formula's output, unless the tape has left it open.
fn as_output(formula: &Program, loss: f64) -> Option<Result<Value>> {
    let ty = formula.node(output_of(formula)).ty();
    match ty.kind() {
        _ if loss == NO_TERMS => None,
        _ if loss.is_nan() => Some(Ok(Value::invalid_like(&ty, Reason::NotFinite))),
        Kind::Boolean => Some(Ok(Value::boolean(loss != 0.0))),
        _ => Some(Value::scalar(loss).and_then(|value| value.with_unit(ty.unit()))),
    }
}
