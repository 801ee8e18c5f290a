//! Types: a kind, a unit, and sizes that are known or left open.

use std::fmt;

use mathblocks_ops::runtime::{Size, Sketch};

use crate::{Error, ErrorKind, Kind, Result, Unit};

/// The most elements, rows, columns or vertices of a value.
pub(crate) const MAX_SIZE: usize = i32::MAX as usize;

/// What is known about a value before a program runs.
///
/// ```
/// use mathblocks::{Kind, Type};
///
/// let table = Type::new(Kind::Matrix).with_sizes(&[None, Some(3)])?;
/// assert_eq!(table.to_string(), "matrix[?, 3]");
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub(crate) kind: Kind,
    pub(crate) unit: Unit,
    pub(crate) sizes: [Option<u32>; 2],
}

impl Type {
    /// A dimensionless type with open sizes.
    pub const fn new(kind: Kind) -> Self {
        Self { kind, unit: Unit::DIMENSIONLESS, sizes: [None; 2] }
    }

    /// A dimensionless scalar.
    pub const fn scalar() -> Self {
        Self::new(Kind::Scalar)
    }

    /// A dimensionless vector of any length.
    pub const fn vector() -> Self {
        Self::new(Kind::Vector)
    }

    /// A dimensionless matrix of any shape.
    pub const fn matrix() -> Self {
        Self::new(Kind::Matrix)
    }

    /// A dimensionless series of any length.
    pub const fn series() -> Self {
        Self::new(Kind::Series)
    }

    /// A dimensionless frame of any shape.
    pub const fn frame() -> Self {
        Self::new(Kind::Frame)
    }

    /// This type with a unit.
    ///
    /// # Errors
    /// If it is boolean, and the unit is not dimensionless.
    pub fn with_unit(self, unit: Unit) -> Result<Self> {
        if !self.kind.element_type().has_unit() && unit != Unit::DIMENSIONLESS {
            return Err(Error::malformed(format!("a {} has no unit, but {unit} was given", self.kind)));
        }
        Ok(Self { unit, ..self })
    }

    /// This type with a length, with rows and columns, or with a graph's vertices. `None` leaves a size open.
    ///
    /// # Errors
    /// If the kind has another number of sizes, a size exceeds 2^31 - 1, or a matrix would be empty.
    pub fn with_sizes(mut self, sizes: &[Option<usize>]) -> Result<Self> {
        let kind = self.kind;
        let rank = self.kind.rank();
        if sizes.len() != rank {
            return Err(Error::malformed(format!("a {kind} has {rank} size(s), not {}", sizes.len())));
        }
        if rank == 2 && sizes.contains(&Some(0)) {
            return Err(Error::malformed(format!("a {kind} has at least one row and one column")));
        }
        for (place, size) in self.sizes.iter_mut().zip(sizes) {
            *place = size.map(representable).transpose()?;
        }
        Ok(self)
    }

    /// The kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The unit.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// The sizes, as [`with_sizes`](Self::with_sizes) takes them.
    pub fn sizes(&self) -> Vec<Option<usize>> {
        self.sizes[..self.kind.rank()].iter().map(|size| size.map(|size| size as usize)).collect()
    }

    /// Whether a value of type `other` may stand where this type is declared.
    pub(crate) fn admits(&self, other: &Self) -> bool {
        let fits = |k: usize| self.sizes[k].zip(other.sizes[k]).is_none_or(|(a, b)| a == b);
        self.kind.admits(other.kind) && self.unit == other.unit && fits(0) && fits(1)
    }

    pub(crate) fn sketch(&self) -> Sketch {
        Sketch {
            sizes: self.sizes.map(|size| size.map_or(Size::Unknown, |size| Size::Known(size.into()))),
            value: None,
        }
    }
}

/// `size` if slots can hold it.
pub(crate) fn representable(size: usize) -> Result<u32> {
    if size > MAX_SIZE {
        return Err(ErrorKind::TooLarge(format!("a size of {size} exceeds the limit of {MAX_SIZE}")).into());
    }
    Ok(size as u32)
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if self.kind.rank() > 0 {
            let text = |size: &Option<usize>| size.map_or("?".into(), |size| size.to_string());
            write!(f, "[{}]", self.sizes().iter().map(text).collect::<Vec<_>>().join(", "))?;
        }
        if self.unit == Unit::DIMENSIONLESS { Ok(()) } else { write!(f, "{}", self.unit) }
    }
}
