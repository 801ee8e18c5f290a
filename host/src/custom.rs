//! Operations of the user's own, which run on the CPU.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::plan::{Panel, Work};
use crate::{Error, ErrorKind, Operation, Result, Type, Value};

type TypeRule = dyn Fn(&[Type]) -> Result<Type, String> + Send + Sync;
type Body = dyn Fn(&[Value]) -> Option<Value> + Send + Sync;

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
pub struct Catalog(BTreeMap<String, Custom>);

/// One of the user's operations. Two catalogs may use one identifier differently.
#[derive(Clone)]
pub(crate) struct Custom(Arc<(String, Box<TypeRule>, Box<Body>)>);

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
        if Operation::find(id).is_ok() || self.0.contains_key(id) {
            return Err(ErrorKind::DuplicateName(id.into()).into());
        }
        self.0.insert(id.into(), Custom(Arc::new((id.into(), Box::new(type_rule), Box::new(body)))));
        Ok(self)
    }

    /// The operation `id` and its result's type, for operands of these types and constant values.
    pub(crate) fn resolve(&self, id: &str, operands: &[(Type, Option<f64>)]) -> Result<(Work, Type)> {
        let Some(custom) = self.0.get(id) else {
            if let Some(resolved) = Panel::resolve(id, operands) {
                return resolved.map(|(panel, ty)| (Work::Panel(panel.into()), ty));
            }
            let operation = Operation::find(id)?;
            return Ok((Work::Operation(operation), operation.resolve(operands)?));
        };
        let types: Vec<_> = operands.iter().map(|&(ty, _)| ty).collect();
        let found = || types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        let ty = custom.0.1(&types).map_err(|expected| Error::unfit("the operands", expected, found()))?;
        Ok((Work::Custom(custom.clone()), ty))
    }
}

impl Catalog {
    /// The identifiers of the user's operations.
    pub(crate) fn custom_ids(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl Custom {
    pub fn id(&self) -> &str {
        &self.0.0
    }

    /// The result for valid operands. Later operations trust `ty`, so the body is held to it.
    pub fn run(&self, ty: &Type, operands: &[Value]) -> Result<Value> {
        match self.0.2(operands) {
            None => Ok(Value::invalid_like(ty, crate::Reason::Domain)),
            Some(value) if ty.admits(&value.ty()) => Ok(value),
            Some(value) => Err(Error::unfit("the result", ty, value.ty())),
        }
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Custom {}

impl std::hash::Hash for Custom {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}
