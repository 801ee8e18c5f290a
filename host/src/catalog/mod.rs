//! The operations that a program can call, and their type rules.

mod cells;
mod custom;
mod operation;
mod panel;
mod prefix;
pub(crate) mod signature;
mod typing;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use custom::Custom;
pub use operation::Operation;
pub(crate) use operation::unversioned;
pub(crate) use panel::Panel;
pub(crate) use prefix::{Each, Holes, Prefix};
pub(crate) use typing::Argument;

use crate::{Error, ErrorKind, Result, Type, Value};

/// What a node calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Callee<'a> {
    BuiltIn { prefix: Prefix, operation: Operation },
    Custom(&'a Custom),
}

impl<'a> Callee<'a> {
    /// How messages and stored programs name it.
    pub fn id(self) -> &'a str {
        match self {
            Self::BuiltIn { prefix, operation } => prefix.id_of(operation),
            Self::Custom(custom) => custom.id(),
        }
    }

    /// The type of the result, or why the arguments are unfit.
    pub fn resolve(self, arguments: &[Argument]) -> Result<Type> {
        match self {
            Self::BuiltIn { prefix: Prefix::NONE, operation } => operation.resolve(arguments),
            Self::BuiltIn { prefix: Prefix::EACH_CELL, operation } => cells::resolve(operation, arguments),
            Self::BuiltIn { prefix, operation } => Panel::resolve(prefix, operation, arguments),
            Self::Custom(custom) => custom.resolve(arguments),
        }
    }
}

impl From<Operation> for Callee<'_> {
    fn from(operation: Operation) -> Self {
        Self::BuiltIn { prefix: Prefix::NONE, operation }
    }
}

/// The built-in operations, and those that the user registers. Their bits are the user's promise,
/// and a GPU refuses them.
///
/// ```
/// use mathblocks::{Catalog, CpuWorker, NamedBuilder, Type, Value};
///
/// let mut catalog = Catalog::new();
/// catalog.register(
///     "mine.halve@1",
///     |types| if types == [Type::scalar()] { Ok(Type::scalar()) } else { Err("one scalar".into()) },
///     |operands| Value::scalar(operands[0].as_scalar()? / 2.0).ok(),
/// )?;
/// let mut builder = NamedBuilder::new();
/// builder.constant("x", Value::scalar(3.0)?).apply("y", "mine.halve@1", &["x"]).output("y", "y");
/// assert_eq!(CpuWorker::new()?.run(&builder.build_with(&catalog)?, &[])?["y"].as_scalar(), Some(1.5));
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Every builder holds a clone, so making one must not allocate.
    customs: Option<Arc<BTreeMap<String, Custom>>>,
}

impl Catalog {
    /// The built-in operations.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the operation `name@version`.
    ///
    /// `type_rule` gives the result's type, or says what operands it expected. `body` gets only valid
    /// operands, and gives a value of that type, or `None` where the data has no result. It must
    /// depend on nothing else: a node that is repeated or unused runs once or never.
    ///
    /// # Errors
    /// If `id` is not of that form, or is taken.
    pub fn register(
        &mut self,
        id: &str,
        type_rule: impl Fn(&[Type]) -> Result<Type, String> + Send + Sync + 'static,
        body: impl Fn(&[Value]) -> Option<Value> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        if !id.split_once('@').is_some_and(|(name, version)| {
            !name.is_empty() && !name.contains(':') && version.parse::<u32>().is_ok()
        }) {
            return Err(Error::malformed(format!("an operation's identifier is `name@version`, not {id:?}")));
        }
        if Operation::lookup(id).is_some() || self.custom(id).is_some() {
            return Err(ErrorKind::DuplicateName(id.into()).into());
        }
        let custom = Custom::new(id, Box::new(type_rule), Box::new(body));
        Arc::make_mut(self.customs.get_or_insert_default()).insert(id.into(), custom);
        Ok(self)
    }

    /// What `[prefix:]name@version` names.
    pub(crate) fn find(&self, id: &str) -> Result<Callee<'_>> {
        if let Some(custom) = self.custom(id) {
            return Ok(Callee::Custom(custom));
        }
        let (prefix, id) = Prefix::split(id);
        Ok(Callee::BuiltIn { prefix, operation: Operation::find(id)? })
    }

    /// The user's operations, in the order of their identifiers.
    pub(crate) fn customs(&self) -> impl Iterator<Item = &Custom> {
        self.customs.as_deref().map(BTreeMap::values).unwrap_or_default()
    }

    fn custom(&self, id: &str) -> Option<&Custom> {
        self.customs.as_ref()?.get(id)
    }
}
