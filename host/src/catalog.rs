//! The operations, and their type rules.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use mathblocks_builder::artifact::Contract;
use mathblocks_ops::runtime::{Declaration, Parameter, Sketch, declarations};

use crate::error::nearest;
use crate::value::types::MAX_SIZE;
use crate::value::unit::parse_fraction;
use crate::{Accuracy, Error, ErrorKind, Kind, Result, Type, Unit};

static CATALOG: LazyLock<BTreeMap<&str, &Declaration>> =
    LazyLock::new(|| declarations().map(|declaration| (declaration.id, declaration)).collect());

/// The newest version of each name.
static NEWEST: LazyLock<BTreeMap<&str, Operation>> = LazyLock::new(|| {
    let mut all: Vec<_> = Operation::all().collect();
    all.sort_by_key(|operation| operation.version());
    let mut newest = BTreeMap::new();
    newest.extend(all.into_iter().map(|operation| (operation.name(), operation)));
    newest
});

/// The sizes that declarations compute in Rust, and how mathematics writes them.
const SIZE_NOTATION: &[(&str, &str)] = &[
    ("(n - 1).max(1)", "max(n - 1, 1)"),
    ("choices(n, m)", "C(n, m)"),
    ("m.map(|m| Some((m | 1).checked_ilog2()?.into()))", "log2(m)"),
    ("m.min(k)", "min(m, k)"),
    ("m.min(n)", "min(m, n)"),
    ("n.min(m)", "min(n, m)"),
    ("nonempty_subsets(n)", "2^n - 1"),
];

/// An operation in one version. It prints as its signature.
///
/// ```
/// let operation = mathblocks::Operation::find("vector.dot@1")?;
/// assert_eq!(operation.to_string(), "vector.dot@1(x: vector[n]<U>, y: vector[n]<V>) -> scalar<U*V>");
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Operation(pub(crate) &'static Declaration);

impl Operation {
    /// The operation `name@version`.
    ///
    /// # Errors
    /// If there is none.
    pub fn find(id: &str) -> Result<Self> {
        Self::lookup(id).ok_or_else(|| {
            let same_name = |known: &&str| known.split('@').next() == id.split('@').next();
            let versions: Vec<_> = CATALOG.keys().copied().filter(same_name).collect();
            let suggestion = versions.is_empty().then(|| Self::nearest(id)).flatten().map(Self::id);
            Error::from(ErrorKind::UnknownOperation { id: id.into(), versions }).suggesting(suggestion)
        })
    }

    /// As [`find`](Self::find), without the cost of an error.
    pub(crate) fn lookup(id: &str) -> Option<Self> {
        CATALOG.get(id).map(|&declaration| Self(declaration))
    }

    /// What an identifier without its version stands for.
    pub(crate) fn newest_named(name: &str) -> Option<Self> {
        NEWEST.get(name).copied()
    }

    /// The newest version of this operation, unless this is it. A name without a version means that one.
    ///
    /// ```
    /// use mathblocks::Operation;
    ///
    /// let corrected = Operation::find("matrix.solve@2")?;
    /// assert_eq!(Operation::find("matrix.solve@1")?.superseded_by(), Some(corrected));
    /// assert_eq!(corrected.superseded_by(), None);
    /// # Ok::<(), mathblocks::Error>(())
    /// ```
    pub fn superseded_by(self) -> Option<Self> {
        Self::newest_named(self.name()).filter(|&newest| newest != self)
    }

    /// The operation that `id` most likely means: one with the same last name, or else one spelt alike.
    pub(crate) fn nearest(id: &str) -> Option<Self> {
        let name = id.split('@').next()?;
        let last = name.rsplit('.').next()?;
        let by_last = |last: &str| {
            let distance = |operation: &Self| strsim::osa_distance(name, operation.name());
            NEWEST.values().copied().filter(|operation| operation.last_name() == last).min_by_key(distance)
        };
        (name.len() < 100).then_some(())?;
        by_last(last)
            .or_else(|| nearest(name, NEWEST.keys().copied()).and_then(Self::newest_named))
            .or_else(|| nearest(last, Self::all().map(Self::last_name)).and_then(by_last))
    }

    /// The identifier without its version.
    pub(crate) fn name(self) -> &'static str {
        self.id().split('@').next().unwrap_or_default()
    }

    pub(crate) fn version(self) -> u32 {
        self.id().rsplit('@').next().and_then(|version| version.parse().ok()).unwrap_or(0)
    }

    /// The name without its group.
    pub(crate) fn last_name(self) -> &'static str {
        self.name().rsplit('.').next().unwrap_or_default()
    }

    /// Every operation, in the order of their identifiers.
    pub fn all() -> impl Iterator<Item = Self> {
        CATALOG.values().map(|&declaration| Self(declaration))
    }

    /// `name@version`.
    pub fn id(self) -> &'static str {
        self.0.id
    }

    /// The first of the two numbers that select it in the dispatcher.
    pub fn family(self) -> i32 {
        self.0.family
    }

    /// The second of them.
    pub fn opcode(self) -> i32 {
        self.0.opcode
    }

    /// How many operands it takes.
    pub fn arity(self) -> usize {
        self.0.operands.len()
    }

    /// Its accuracy class.
    pub fn accuracy(self) -> Accuracy {
        self.0.accuracy
    }

    /// What it computes.
    pub fn definition(self) -> &'static str {
        self.0.doc.trim()
    }

    /// Its rules, behaviour, cases and fingerprint.
    pub fn contract(self) -> Contract {
        Contract::of(self.0)
    }

    /// The type of the result, from the type of each operand and its value if it is a constant scalar.
    pub(crate) fn resolve(self, operands: &[(Type, Option<f64>)]) -> Result<Type> {
        if operands.len() != self.arity() {
            return Err(ErrorKind::Arity { expected: self.arity(), found: operands.len() }.into());
        }
        let mut letters = Letters::default();
        for (parameter, (ty, _)) in self.0.operands.iter().zip(operands) {
            letters.bind(parameter, ty).map_err(|expected| {
                Error::unfit(format_args!("operand `{}`", parameter.name), expected, ty)
            })?;
        }
        let sketches: Vec<_> = operands.iter().map(|&(ty, value)| Sketch { value, ..ty.sketch() }).collect();
        let (kind, mut sizes) = (self.0.result.kind, [None; 2]);
        match (self.0.plan)(&sketches) {
            Ok(plan) => {
                // The data decides a bounded count, which for a graph is not a size of the type.
                let known = if plan.bounded && kind != Kind::Graph { 0 } else { kind.rank() };
                for (size, planned) in sizes.iter_mut().zip(plan.result.sizes).take(known) {
                    *size = planned.get().filter(|&size| size <= MAX_SIZE).map(|size| size as u32);
                }
            }
            Err(crate::Reason::SizeMismatch) => {
                let found: Vec<_> = operands.iter().map(|(ty, _)| ty.to_string()).collect();
                let expected = format!("sizes that fit {self}");
                return Err(Error::unfit("the operands", expected, found.join(", ")));
            }
            // Data without a result is never an error, even if that is known now.
            Err(_) => {}
        }
        let unit = letters.unit(self.0.result.unit)?;
        Ok(Type { kind, unit, sizes })
    }
}

/// What the letters of a signature stand for, as far as the operands so far have said.
#[derive(Default)]
struct Letters {
    units: Vec<(&'static str, Unit)>,
    sizes: Vec<(&'static str, u32)>,
}

fn lookup<T: Copy>(bound: &[(&str, T)], letter: &str) -> Option<T> {
    bound.iter().find(|(name, _)| *name == letter).map(|&(_, value)| value)
}

impl Letters {
    /// Learns from an operand, or says what would have fitted.
    fn bind(&mut self, parameter: &Parameter, ty: &Type) -> Result<(), String> {
        if ty.kind != parameter.kind {
            return Err(format!("a {}", parameter.kind));
        }
        if parameter.unit.len() == 1 && lookup(&self.units, parameter.unit).is_none() {
            self.units.push((parameter.unit, ty.unit));
        }
        match self.unit(parameter.unit).map_err(|error| error.to_string())? {
            unit if unit == ty.unit => {}
            Unit::DIMENSIONLESS => return Err(format!("a {} with no unit", ty.kind)),
            unit => return Err(format!("a {} with the unit {unit}", ty.kind)),
        }
        for (&letter, size) in parameter.sizes.iter().zip(ty.sizes) {
            match (letter.parse().ok().or_else(|| lookup(&self.sizes, letter)), size) {
                (Some(wanted), Some(size)) if wanted != size => {
                    let binding = if letter.parse() == Ok(wanted) {
                        String::new()
                    } else {
                        format!(" with {letter} = {wanted}")
                    };
                    return Err(format!("{}[{}]{binding}", ty.kind, parameter.sizes.join(", ")));
                }
                (None, Some(size)) => self.sizes.push((letter, size)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Evaluates nothing, `U`, `U*V`, `U/V`, or a power such as `U^-1`, `U^(1/2)` or `U^n`.
    fn unit(&self, rule: &str) -> Result<Unit> {
        if self.units.iter().all(|&(_, unit)| unit == Unit::DIMENSIONLESS) {
            return Ok(Unit::DIMENSIONLESS);
        }
        if let Some((base, power)) = rule.split_once('^') {
            let (base, power) = (self.unit(base)?, power.replace([' ', '(', ')'], ""));
            return match parse_fraction(&power).or_else(|| Some((lookup(&self.sizes, &power)? as i32, 1))) {
                _ if base == Unit::DIMENSIONLESS => Ok(base),
                Some((numerator, denominator)) => base.pow(numerator, denominator),
                None => Err(Error::unfit(
                    format_args!("the result's unit {rule}"),
                    format_args!("a known size {power} or no unit"),
                    format_args!("an open size and the unit {base}"),
                )),
            };
        }
        match (rule.split_once('*'), rule.split_once('/')) {
            (Some((left, right)), _) => self.unit(left)?.times(self.unit(right)?),
            (_, Some((left, right))) => self.unit(left)?.times(self.unit(right)?.pow(-1, 1)?),
            _ => Ok(lookup(&self.units, rule.trim()).unwrap_or_default()),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let declared = Contract::signature_of(self.0);
        f.write_str(
            &SIZE_NOTATION.iter().fold(declared, |text, (rust, notation)| text.replace(rust, notation)),
        )
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

impl PartialEq for Operation {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Operation {}

impl std::hash::Hash for Operation {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.0.family, self.0.opcode).hash(state);
    }
}
