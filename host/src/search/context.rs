//! What all generations of a search share: its data, its definitions and its loss.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};

use super::data::{Data, output_of};
use super::loss::{HOLE, Loss, dependents};
use super::prepare::Share;
use crate::formula::ContextText;
use crate::{Error, ErrorKind, Kind, Program, Result, TextOptions, Type, Unit, Value, Worker};

/// Random formulas over data with units have ever new ones. The losses for so many types are kept.
const MAX_KEPT_LOSSES: usize = 256;
/// The kinds of candidates that tapes can compute.
const ON_TAPES: [Kind; 3] = [Kind::Vector, Kind::Series, Kind::Scalar];

/// Data, definitions and one loss, against which generations are scored. The data stays on the worker's device.
/// Threads may share it, and a clone shares it.
#[derive(Clone)]
pub struct Context(pub(super) Arc<Shared>);

pub(super) struct Shared {
    text: String,
    /// For reading the text.
    own_options: TextOptions,
    /// For reading a candidate.
    pub options: TextOptions,
    pub data: Data,
    pub has_residual: bool,
    /// For each of [`ON_TAPES`] without a unit.
    usual: [Result<Arc<Loss>>; 3],
    others: Mutex<HashMap<Type, Result<Arc<Loss>>>>,
    idle_shares: Mutex<Vec<Share>>,
}

/// The type with any sizes.
fn open(ty: Type) -> Type {
    Type { sizes: [None; 2], ..ty }
}

fn read(text: &str, options: &TextOptions, candidate: Type) -> Result<(ContextText, Loss)> {
    let text = ContextText::read(text, &options.clone().input(HOLE, candidate))?;
    Loss::new(&text, candidate).map(|loss| (text, loss))
}

/// The given values as the text declares them, and the values of its definitions that do not depend on the candidate.
/// Those that the loss reads come first.
fn named_values(
    worker: &Worker,
    text: &ContextText,
    given: &[(&str, Value)],
) -> Result<Vec<(String, Type, Value)>> {
    let program = &text.program;
    let varies = dependents(program);
    let is_shared = |&&(_, node): &&(String, usize)| !varies[node];
    let mut shared = Vec::from_iter(text.names.iter().filter(is_shared));
    let needed = program.needed(&[output_of(program)], |_| false);
    shared.sort_by_key(|&&(_, node)| (needed.binary_search(&node).is_err(), node));

    let is_read = |(name, _): &&(&str, Value)| program.inputs().any(|(input, _)| input == *name);
    let hole = program.inputs().filter(|&(name, _)| name == HOLE);
    let hole = hole.map(|(name, ty)| (name, Value::invalid_like(&ty, crate::Reason::Given)));
    let inputs = Vec::from_iter(given.iter().filter(is_read).cloned().chain(hole));
    let bound = program.bind_owned(&inputs, &[])?;
    // Only what is computed goes to the worker.
    let is_computed = |&node: &usize| program.given(node, &bound).is_none();
    let computed = Vec::from_iter(shared.iter().map(|&&(_, node)| node).filter(is_computed));
    let results =
        (!computed.is_empty()).then(|| worker.run(&program.with_outputs(&computed), &inputs)).transpose()?;
    let mut results = results.iter().flat_map(|outputs| outputs.iter().map(|(_, value)| value));

    let mut values = Vec::new();
    for (name, node) in shared {
        let value =
            program.given(*node, &bound).or_else(|| results.next()).expect("each was given or computed");
        values.push((name.clone(), program.node(*node).ty(), value.as_kind(program.kind(*node))));
    }
    let is_left = |(name, _): &&(&str, Value)| text.names.iter().all(|(defined, _)| defined != name);
    for (name, value) in given.iter().filter(is_left) {
        let ty = text.options.input_type(name).unwrap_or(value.ty());
        if !ty.admits(&value.ty()) {
            return Err(Error::unfit_value(format_args!("input `{name}`"), ty, value.ty()));
        }
        values.push(((*name).into(), ty, value.clone()));
    }
    Ok(values)
}

impl Context {
    /// Reads the text, and computes all of it that does not depend on the candidate.
    ///
    /// The text is a program in which the name `candidate` stands for each formula in turn. Its last line may be the
    /// loss alone; otherwise the loss is named `loss`, or is the only output. Candidates may use every input, and the
    /// text's functions and definitions. An input that is not declared has the kind and the unit of its value.
    ///
    /// # Errors
    /// If the text is no program, its loss is no scalar that depends on `candidate`, an input is missing, unfit or
    /// given twice, or the worker fails.
    pub fn new(worker: &Worker, text: &str, options: &TextOptions, inputs: &[(&str, Value)]) -> Result<Self> {
        let mut names = HashSet::from_iter([HOLE]);
        if let Some((name, _)) = inputs.iter().find(|(name, _)| !names.insert(name)) {
            return Err(Error::from(ErrorKind::DuplicateName((*name).into())).at("the context's inputs"));
        }
        let declare = |options: TextOptions, (name, value): &(&str, Value)| {
            let ty = options.input_type(name).unwrap_or(open(value.ty()));
            options.input(name, ty)
        };
        let own_options = inputs.iter().fold(options.clone(), declare);
        // The text is first read for a candidate like the data, so that an error is one which the user can recognise.
        let mut likely = Vec::from_iter(inputs.iter().map(|(_, value)| open(value.ty())));
        likely.sort_by_key(|ty| std::cmp::Reverse(ty.kind().rank()));
        likely.dedup();
        likely.extend(
            ON_TAPES.into_iter().chain([Kind::Frame, Kind::Matrix, Kind::BooleanVector]).map(Type::new),
        );
        let (read_text, first_loss) = read(text, &own_options, likely[0]).or_else(|error| {
            likely[1..].iter().find_map(|&ty| read(text, &own_options, ty).ok()).ok_or(error)
        })?;

        let values = named_values(worker, &read_text, inputs)?;
        let mut data = Data::new(worker, values.iter().map(|(name, _, value)| (&**name, value.clone())))?;
        let declare = |options: TextOptions, (name, ty, _): &(String, Type, Value)| options.input(name, *ty);
        let options = values.iter().fold(read_text.options.without_input(HOLE), declare);
        let mut usual = ON_TAPES.map(|kind| read(text, &own_options, Type::new(kind)).map(|(_, loss)| loss));
        usual.iter_mut().flatten().try_for_each(|loss| loss.lower(&mut data))?;
        let usual = usual.map(|loss| loss.map(Arc::new));
        Ok(Self(Arc::new(Shared {
            text: text.into(),
            own_options,
            options,
            data,
            has_residual: first_loss.residual.is_some(),
            usual,
            others: Mutex::default(),
            idle_shares: Mutex::default(),
        })))
    }

    /// The values that candidates may use: the inputs, and the results of the definitions.
    pub fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.data.values()
    }

    /// The program that computes one candidate's loss alone, as its output `value`, from some of the [`values`](Self::values).
    ///
    /// # Errors
    /// If the text is no expression, or the loss does not take its type.
    pub fn program(&self, candidate: &str) -> Result<Program> {
        let candidate = Program::from_expression(candidate, &self.0.options)?;
        self.0.loss_of(&candidate)?.value.of(&candidate)
    }
}

impl Shared {
    /// Empty shares, with the memory of an earlier round.
    pub fn idle_shares(&self) -> MutexGuard<'_, Vec<Share>> {
        self.idle_shares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The loss for candidates of this kind without a unit, if tapes can compute such candidates.
    pub fn usual_loss(&self, kind: Kind) -> Option<&Loss> {
        self.usual[ON_TAPES.iter().position(|&usual| usual == kind)?].as_deref().ok()
    }

    pub fn loss_of(&self, candidate: &Program) -> Result<Arc<Loss>> {
        let ty = open(candidate.node(output_of(candidate)).ty());
        let usual = ON_TAPES.iter().position(|&kind| kind == ty.kind() && ty.unit() == Unit::DIMENSIONLESS);
        let loss = usual.map(|position| self.usual[position].clone()).unwrap_or_else(|| {
            let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
            if others.len() == MAX_KEPT_LOSSES {
                others.clear();
            }
            let new = || read(&self.text, &self.own_options, ty).map(|(_, loss)| Arc::new(loss));
            others.entry(ty).or_insert_with(new).clone()
        });
        // The error's own line would be taken for one of the candidate.
        loss.map_err(|error| {
            let place = error.place().map(|place| format!("{place}: ")).unwrap_or_default();
            Error::unfit(
                "the candidate",
                "one that the loss takes",
                format_args!("a {ty} ({place}{})", error.kind()),
            )
        })
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").field("text", &self.0.text).field("worker", &self.0.data.worker).finish()
    }
}
