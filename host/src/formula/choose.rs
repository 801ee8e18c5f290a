//! Choosing an operation by its operands' kinds.

use std::cell::RefCell;

use foldhash::HashMap;
use mathblocks_ops::runtime::{Form, MAX_OPERANDS, Parameter};

use super::holes;
use super::names::Family;
use crate::catalog::{Argument, Callee, Each, Prefix};
use crate::{Error, ErrorKind, Kind, Operation, Result, Unit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    pub prefix: Prefix,
    pub operation: Operation,
    /// Whether the two operands change places, which keeps the bits of a sum or a product.
    pub swapped: bool,
}

impl Choice {
    pub fn callee(self) -> Callee<'static> {
        Callee::BuiltIn { prefix: self.prefix, operation: self.operation }
    }
}

/// The function of the base alone that stands for a power with this constant exponent. A square has
/// the power's bits; the others replace only what a unit would make an error.
pub fn fixed_power(family: Family, operands: &[Argument]) -> Option<Family> {
    let ("pow" | "power", [Argument { ty: base, .. }, Argument { ty, constant: Some(exponent) }]) =
        (family.name, operands)
    else {
        return None;
    };
    let name = match *exponent {
        _ if base.kind == Kind::Complex || ty.unit != Unit::DIMENSIONLESS => return None,
        2.0 => "square",
        _ if base.unit == Unit::DIMENSIONLESS => return None,
        3.0 => "cube",
        0.5 => "square-root",
        -1.0 => "reciprocal",
        _ => return None,
    };
    Family::named(name)
}

fn is_list(kind: Kind) -> bool {
    matches!(kind, Kind::Vector | Kind::BooleanVector)
}

/// Whether an operand of this kind holds a line for each use of a parameter that `wants` one.
fn holds_lines(wants: Kind, kind: Kind) -> bool {
    is_list(wants) && kind == Kind::Matrix || (wants, kind) == (Kind::ComplexVector, Kind::ComplexMatrix)
}

/// How far these kinds are from those of `operation`, if they can be made to fit.
fn distance(operation: Operation, each: Option<Each>, kinds: &[Kind]) -> Option<usize> {
    const WIDENED: usize = 1;
    /// A vector with a scalar for each line is the last reading, so `each-row:add` adds it to each row.
    const ONE_PER_LINE: usize = 8;
    let pairs = || operation.0.operands.iter().zip(kinds.iter().copied());
    let across = each.is_some();
    if operation.arity() != kinds.len()
        || across && !pairs().any(|(wants, kind)| holds_lines(wants.kind, kind))
    {
        return None;
    }
    let fills = operation.is_elementwise() && (across || kinds.iter().copied().any(is_list));
    let cost = |(wants, kind): (&Parameter, Kind)| match (wants.kind, kind) {
        _ if wants.kind == kind || across && holds_lines(wants.kind, kind) => Some(0),
        (Kind::Vector, Kind::Scalar) | (Kind::BooleanVector, Kind::Boolean) if fills => Some(WIDENED),
        (Kind::Complex, Kind::Scalar) if kinds.contains(&Kind::Complex) => Some(WIDENED),
        (Kind::Scalar, Kind::Vector) | (Kind::Boolean, Kind::BooleanVector) if across && !wants.whole => {
            Some(ONE_PER_LINE)
        }
        _ => None,
    };
    pairs().map(cost).sum()
}

fn best(family: Family, each: Option<Each>, kinds: &[Kind], allow: fn(Operation) -> bool) -> Option<Choice> {
    let swapped_kinds = match (family.name, kinds) {
        ("add" | "multiply", &[left @ Kind::Scalar, right]) => Some([right, left]),
        _ => None,
    };
    let choices = |operation| {
        let choice = |swapped| Choice { prefix: each.into(), operation, swapped };
        let straight = distance(operation, each, kinds).map(|cost| (cost, choice(false)));
        let swapped = swapped_kinds.and_then(|kinds| distance(operation, each, &kinds));
        straight.into_iter().chain(swapped.map(|cost| (cost, choice(true))))
    };
    let all = family.members().filter(|&operation| allow(operation)).flat_map(choices);
    all.min_by_key(|&(cost, _)| cost).map(|(_, choice)| choice)
}

/// The member of `family` that takes these kinds with the fewest scalars widened. Failing that, an
/// element-wise one across the rows of matrices.
fn choose(family: Family, prefix: Prefix, kinds: &[Kind]) -> Option<Choice> {
    let is_plain = prefix.holes.is_none() && !kinds.iter().any(|kind| kind.has_holes());
    let plain = is_plain.then(|| choose_without_holes(family, prefix.each, kinds)).flatten();
    plain.or_else(|| holes::choose(family.members(), prefix, kinds))
}

fn choose_without_holes(family: Family, each: Option<Each>, kinds: &[Kind]) -> Option<Choice> {
    // A vector beside a matrix could run along either axis, so it needs a prefix.
    let lifts = each.is_none() && !kinds.iter().copied().any(is_list);
    best(family, each, kinds, |_| true)
        .or_else(|| lifts.then(|| best(family, Some(Each::Row), kinds, Operation::is_elementwise)).flatten())
}

/// As [`choose`], with an error that says what would have fitted.
pub fn choose_or_explain(family: Family, prefix: Prefix, operands: &[Argument]) -> Result<Choice> {
    /// A family, a prefix, and the operands' kinds as the digits of one number.
    type Question = ((usize, Option<u32>), Prefix, u64);
    thread_local! {
        /// A search asks the same few questions for every formula.
        static ANSWERS: RefCell<HashMap<Question, Choice>> = RefCell::default();
    }
    let kinds = operands.iter().map(|operand| operand.ty.kind);
    let digits = kinds.clone().take(MAX_OPERANDS + 1).fold(0, |digits, kind| digits << 8 | (kind as u64 + 1));
    let question = (family.identity(), prefix, digits);
    ANSWERS.with_borrow_mut(|answers| {
        if let Some(&choice) = answers.get(&question) {
            return Ok(choice);
        }
        choose_only(family, prefix, &Vec::from_iter(kinds))
            .inspect(|&choice| _ = answers.insert(question, choice))
    })
}

/// The choice, unless there is none or a second that takes the same kinds.
fn choose_only(family: Family, prefix: Prefix, kinds: &[Kind]) -> Result<Choice> {
    let choice = choose(family, prefix, kinds).ok_or_else(|| unfit(family, prefix, kinds))?;
    let takes = |operation: Operation| operation.0.operands.iter().map(|parameter| parameter.kind);
    let is_rival = |&other: &Operation| other != choice.operation && takes(other).eq(takes(choice.operation));
    // On cells, an operation from outside the family may stand in for its member.
    let is_member = family.members().any(|member| member == choice.operation);
    match family.members().find(is_rival).filter(|_| is_member) {
        None => Ok(choice),
        Some(rival) => {
            let name = family.name;
            let first = choice.operation.name();
            let second = rival.name();
            Err(Error::malformed(format!("`{name}` could be `{first}` or `{second}`; write one of them")))
        }
    }
}

fn unfit(family: Family, prefix: Prefix, kinds: &[Kind]) -> Error {
    let name = family.name;
    let subject = format!("`{prefix}{name}`");
    let arity = family.members().next().map_or(0, Operation::arity);
    if prefix.holes.is_none()
        && arity != kinds.len()
        && family.members().all(|operation| operation.arity() == arity)
    {
        return Error::from(ErrorKind::Arity { expected: arity, found: kinds.len() }).at(subject);
    }
    let list = |kinds: &mut dyn Iterator<Item = Kind>| {
        format!("({})", kinds.take(8).map(Kind::name).collect::<Vec<_>>().join(", "))
    };
    let taken = |operation: Operation| list(&mut operation.0.operands.iter().map(|parameter| parameter.kind));
    let expected: Vec<_> = family.members().map(taken).collect();
    let as_numbers: Vec<_> =
        kinds.iter().map(|&kind| if kind == Kind::BooleanVector { Kind::Vector } else { kind }).collect();
    let as_matrices =
        Vec::from_iter(kinds.iter().map(|&kind| if kind == Kind::Frame { Kind::Matrix } else { kind }));
    let advice = match prefix.each {
        None if choose(family, Prefix { each: Some(Each::Row), ..prefix }, kinds).is_some() => {
            let kind = if kinds.contains(&Kind::Frame) { Kind::Frame } else { Kind::Matrix };
            format!("; for a {kind}, write `each-row:{prefix}{name}` or `each-column:{prefix}{name}`")
        }
        _ if kinds.contains(&Kind::Frame) && choose(family, prefix, &as_matrices).is_some() => {
            "; `matrix` converts a frame that has no missing cell".into()
        }
        Some(_) if !kinds.iter().any(|kind| kind.rank() == 2) => {
            "; the prefix needs a matrix in a vector's place".into()
        }
        _ if choose(family, prefix, &as_numbers).is_some() => {
            "; `indicator` turns booleans into numbers".into()
        }
        _ => String::new(),
    };
    Error::unfit(subject, expected.join(" or "), list(&mut kinds.iter().copied()) + &advice)
}

impl Operation {
    pub(super) fn is_elementwise(self) -> bool {
        matches!(self.0.form, Form::Elementwise(_))
    }
}
