//! Operations of the user's own, which run on the CPU.

use std::fmt;
use std::sync::Arc;

use super::Argument;
use crate::{Error, Reason, Result, Type, Value};

type TypeRule = dyn Fn(&[Type]) -> Result<Type, String> + Send + Sync;
type Body = dyn Fn(&[Value]) -> Option<Value> + Send + Sync;

/// One of the user's operations. Two catalogs may use one identifier differently, so only clones are equal.
#[derive(Clone)]
pub struct Custom(Arc<Definition>);

struct Definition {
    id: String,
    type_rule: Box<TypeRule>,
    body: Box<Body>,
}

impl Custom {
    pub(super) fn new(id: &str, type_rule: Box<TypeRule>, body: Box<Body>) -> Self {
        Self(Arc::new(Definition { id: id.into(), type_rule, body }))
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub(super) fn resolve(&self, arguments: &[Argument]) -> Result<Type> {
        let types = Argument::types(arguments);
        (self.0.type_rule)(&types).map_err(|expected| Error::unfit_operands(expected, types))
    }

    /// The result for valid operands. Later operations trust `ty`, so a result of another type is an error.
    pub fn run(&self, ty: &Type, operands: &[Value]) -> Result<Value> {
        match (self.0.body)(operands) {
            None => Ok(Value::invalid_like(ty, Reason::Domain)),
            Some(value) if ty.admits(&value.ty()) => Ok(value.as_kind(ty.kind)),
            Some(value) => Err(Error::unfit_value("the result", *ty, value.ty())),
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
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}
