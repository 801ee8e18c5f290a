//! The built-in operations, numbered in the order of their identifiers.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::LazyLock;

use foldhash::HashMap;
use mathblocks_builder::artifact::Contract;
use mathblocks_ops::runtime::{Declaration, declarations};

use super::signature::Signature;
use crate::error::nearest;
use crate::{Accuracy, Error, ErrorKind, Result};

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);

struct Registry {
    entries: Vec<Entry>,
    /// The entries of all versions of each name.
    versions: HashMap<&'static str, Range<usize>>,
}

/// A declaration, with what is parsed from its texts when the catalog is first used.
pub(crate) struct Entry {
    declaration: &'static Declaration,
    number: u16,
    name: &'static str,
    version: u32,
    is_newest: bool,
    signature: Signature,
}

impl Deref for Entry {
    type Target = Declaration;

    fn deref(&self) -> &Declaration {
        self.declaration
    }
}

impl Registry {
    fn new() -> Self {
        let mut sorted: Vec<_> = declarations().collect();
        sorted.sort_unstable_by_key(|declaration| declaration.id);
        let entry = |(number, declaration): (usize, &'static Declaration)| {
            let (name, version) = declaration.id.split_once('@').expect("an identifier has a version");
            Entry {
                declaration,
                number: number.try_into().expect("the catalog has fewer than 2^16 operations"),
                name,
                version: version.parse().expect("a version is a number"),
                is_newest: false,
                signature: Signature::parse(declaration),
            }
        };
        let mut entries: Vec<_> = sorted.into_iter().enumerate().map(entry).collect();
        let mut versions = HashMap::default();
        for same_name in entries.chunk_by_mut(|left, right| left.name == right.name) {
            let first = usize::from(same_name[0].number);
            versions.insert(same_name[0].name, first..first + same_name.len());
            if let Some(newest) = same_name.iter_mut().max_by_key(|entry| entry.version) {
                newest.is_newest = true;
            }
        }
        Self { entries, versions }
    }
}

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
pub struct Operation(pub(crate) &'static Entry);

impl Operation {
    /// The operation `name@version`.
    ///
    /// # Errors
    /// If there is none.
    pub fn find(id: &str) -> Result<Self> {
        Self::lookup(id).ok_or_else(|| {
            let versions: Vec<_> = Self::versions_of(unversioned(id)).map(Self::id).collect();
            let suggestion = versions.is_empty().then(|| Self::nearest(id)).flatten().map(Self::id);
            Error::from(ErrorKind::UnknownOperation { id: id.into(), versions }).suggesting(suggestion)
        })
    }

    /// As [`find`](Self::find), without the cost of an error.
    pub(crate) fn lookup(id: &str) -> Option<Self> {
        Self::versions_of(unversioned(id)).find(|operation| operation.id() == id)
    }

    /// The operations with this name, which has no version.
    pub(crate) fn versions_of(name: &str) -> impl Iterator<Item = Self> + use<> {
        REGISTRY.entries[REGISTRY.versions.get(name).cloned().unwrap_or_default()].iter().map(Self)
    }

    /// What an identifier without its version stands for.
    pub(crate) fn newest_named(name: &str) -> Option<Self> {
        Self::versions_of(name).find(|operation| operation.is_newest())
    }

    /// Its position in [`all`](Self::all). That changes between releases, so it is never stored.
    pub(crate) fn number(self) -> u16 {
        self.0.number
    }

    pub(crate) fn from_number(number: u16) -> Self {
        Self(&REGISTRY.entries[usize::from(number)])
    }

    pub(crate) fn is_newest(self) -> bool {
        self.0.is_newest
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
        let name = unversioned(id);
        let newest = || Self::all().filter(|operation| operation.is_newest());
        let last = name.rsplit('.').next()?;
        let by_last = |last: &str| {
            let distance = |operation: &Self| strsim::osa_distance(name, operation.name());
            newest().filter(|operation| operation.last_name() == last).min_by_key(distance)
        };
        (name.len() < 100).then_some(())?;
        by_last(last)
            .or_else(|| nearest(name, newest().map(Self::name)).and_then(Self::newest_named))
            .or_else(|| nearest(last, Self::all().map(Self::last_name)).and_then(by_last))
    }

    /// The identifier without its version.
    pub(crate) fn name(self) -> &'static str {
        self.0.name
    }

    pub(crate) fn version(self) -> u32 {
        self.0.version
    }

    /// The name without its group.
    pub(crate) fn last_name(self) -> &'static str {
        self.name().rsplit('.').next().unwrap_or_default()
    }

    /// Every operation, in the order of their identifiers.
    pub fn all() -> impl Iterator<Item = Self> {
        REGISTRY.entries.iter().map(Self)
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

    pub(crate) fn signature(self) -> &'static Signature {
        &self.0.signature
    }

    /// Whether it cuts its first operand to the length of its second, keeping the newest elements.
    pub(crate) fn aligns(self) -> bool {
        matches!(self.name(), "sequence.align" | "matrix.align")
    }
}

/// What stands before the `@`.
pub fn unversioned(id: &str) -> &str {
    id.split_once('@').map_or(id, |(name, _)| name)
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
        self.number().hash(state);
    }
}
