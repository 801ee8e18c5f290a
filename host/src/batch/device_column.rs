//! A column of a batch that stays in a device's memory.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::input::{Description, Extent};
use super::is_word;
use crate::{Error, Result, Type, Value};

/// A value for each sample that stays on a device, for [`BatchInput::Resident`](crate::BatchInput::Resident).
/// A clone shares it.
#[derive(Clone)]
pub struct DeviceColumn {
    pub(crate) description: Description,
    pub(crate) extent: Extent,
    pub(crate) storage: Arc<dyn ColumnStorage>,
}

/// The memory of a column, which a device worker owns.
pub(crate) trait ColumnStorage: Any + Send + Sync {
    /// Downloads these samples of a column of scalars or booleans.
    fn words(&self, samples: Range<usize>) -> Result<Vec<f64>>;

    /// Downloads a few samples of a column of any other kind, for an input of type `ty`.
    fn arrays(&self, ty: &Type, samples: Range<usize>) -> Result<Vec<Value>>;
}

impl DeviceColumn {
    /// The number of samples.
    pub fn len(&self) -> usize {
        self.description.len.unwrap_or(0)
    }

    /// Whether it has no sample.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its numbers, or its booleans as 0 and 1, with [`f64::NAN`] for an invalid sample.
    ///
    /// # Errors
    /// If it holds another kind, the host has no room, or the device fails.
    pub fn download(&self) -> Result<Vec<f64>> {
        if let Some(ty) = self.description.types.iter().find(|ty| !is_word(ty.kind())) {
            return Err(Error::unfit("the column", "scalars or booleans", ty));
        }
        self.storage.words(0..self.len())
    }
}

impl std::fmt::Debug for DeviceColumn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let types = &self.description.types;
        f.debug_struct("DeviceColumn").field("len", &self.len()).field("types", types).finish()
    }
}
