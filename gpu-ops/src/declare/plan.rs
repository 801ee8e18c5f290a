//! Sizes in checked arithmetic. The same plan types a program, lays out memory and guards a launch.

use core::ops::{Add, Mul, RangeToInclusive, Sub};

use crate::kind::Shape;
use crate::{Kind, Reason, Slot};

/// A size, or a step on the way to one. The last variant in a calculation wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// This number.
    Known(i64),
    /// Beyond 64 bits.
    Huge,
    /// Open until the program runs.
    Unknown,
    /// The operands' sizes are unfit in a way that repeated letters cannot express.
    Misfit,
}

impl Size {
    /// `f` of both numbers, where `None` means overflow.
    #[inline(always)]
    pub fn with(self, other: impl Into<Self>, f: impl FnOnce(i64, i64) -> Option<i64>) -> Self {
        match (self, other.into()) {
            (Self::Known(a), Self::Known(b)) => f(a, b).map_or(Self::Huge, Self::Known),
            (Self::Misfit, _) | (_, Self::Misfit) => Self::Misfit,
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            _ => Self::Huge,
        }
    }

    /// `f` of the number, where `None` means overflow.
    #[inline(always)]
    pub fn map(self, f: impl FnOnce(i64) -> Option<i64>) -> Self {
        self.with(0, |size, _| f(size))
    }

    /// The smaller of the two.
    #[inline(always)]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.with(other, |a, b| Some(a.min(b)))
    }

    /// The larger of the two.
    #[inline(always)]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.with(other, |a, b| Some(a.max(b)))
    }

    /// The quotient by a positive constant, rounded up.
    #[inline(always)]
    pub fn div_ceil(self, divisor: u32) -> Self {
        self.map(|size| Some((size.max(0) as u64).div_ceil(divisor.into()) as i64))
    }

    /// The number, if it is known and not negative.
    #[inline(always)]
    pub fn get(self) -> Option<usize> {
        match self {
            Self::Known(size) => usize::try_from(size).ok(),
            _ => None,
        }
    }

    /// What two sizes that share a letter say together.
    #[inline(always)]
    pub fn meet(self, other: Self) -> Result<Self, Reason> {
        match (self, other) {
            (Self::Unknown, size) | (size, Self::Unknown) => Ok(size),
            _ if self == other => Ok(self),
            _ => Err(Reason::SizeMismatch),
        }
    }
}

impl From<i64> for Size {
    #[inline(always)]
    fn from(size: i64) -> Self {
        Self::Known(size)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $checked:ident)*) => {$(
        impl<T: Into<Size>> $trait<T> for Size {
            type Output = Size;

            #[inline(always)]
            fn $method(self, other: T) -> Size {
                self.with(other, i64::$checked)
            }
        }

        impl $trait<Size> for i64 {
            type Output = Size;

            #[inline(always)]
            fn $method(self, other: Size) -> Size {
                Size::Known(self).with(other, i64::$checked)
            }
        }
    )*};
}

operators!(Add add checked_add Sub sub checked_sub Mul mul checked_mul);

/// A name in a `requires` clause, which is tested only once every name has a number.
pub trait Settled {
    type Number;
    fn settled(self) -> Option<Self::Number>;
}

impl Settled for Size {
    type Number = i64;

    #[inline(always)]
    fn settled(self) -> Option<i64> {
        if let Self::Known(size) = self { Some(size) } else { None }
    }
}

/// A repeated letter is settled twice.
impl Settled for i64 {
    type Number = i64;

    #[inline(always)]
    fn settled(self) -> Option<i64> {
        Some(self)
    }
}

/// An operand that plans cannot look into.
impl Settled for () {
    type Number = ();

    #[inline(always)]
    fn settled(self) -> Option<()> {
        Some(())
    }
}

/// One size of a result: `n + 1`, or `..=n` where the data decides.
pub struct Extent {
    size: Size,
    is_bound: bool,
}

impl<T: Into<Size>> From<T> for Extent {
    #[inline(always)]
    fn from(size: T) -> Self {
        Self { size: size.into(), is_bound: false }
    }
}

impl From<RangeToInclusive<Size>> for Extent {
    #[inline(always)]
    fn from(bound: RangeToInclusive<Size>) -> Self {
        Self { size: bound.end, is_bound: true }
    }
}

/// What a plan may know about an operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sketch {
    /// A length and 0, rows and columns, or vertices and edges.
    pub sizes: [Size; 2],
    /// A scalar's value.
    pub value: Option<f64>,
}

impl Sketch {
    /// Nothing is known.
    pub const UNKNOWN: Self = Self { sizes: [Size::Unknown; 2], value: None };

    /// Everything that a valid slot tells.
    #[inline(always)]
    pub fn of(kind: Kind, slot: &Slot) -> Self {
        let sizes = match kind.shape() {
            Shape::Matrix => [slot.rows, slot.columns],
            Shape::Graph => [slot.rows, slot.count],
            // An operation that is declared on columns finds a frame in the place of a series.
            Shape::List if kind.has_holes() && holds_matrix(slot) => [slot.rows, slot.columns],
            Shape::InSlot | Shape::Single | Shape::List => [slot.count, 0],
        };
        let size = |k: usize| Size::Known(sizes[k].max(0).into());
        Self { sizes: [size(0), size(1)], value: Some(slot.scalar_value) }
    }

    /// The elements in the payload of a value of this `kind`.
    #[inline(always)]
    pub fn count(&self, kind: Kind) -> Size {
        match kind.shape() {
            Shape::InSlot => Size::Known(0),
            Shape::Single => Size::Known(1),
            Shape::List if kind.has_holes() && matches!(self.sizes[1], Size::Known(1..)) => {
                self.sizes[0] * self.sizes[1]
            }
            Shape::List => self.sizes[0],
            Shape::Matrix => self.sizes[0] * self.sizes[1],
            Shape::Graph => self.sizes[1],
        }
    }
}

#[inline(always)]
fn holds_matrix(slot: &Slot) -> bool {
    slot.columns > 0 && i64::from(slot.rows) * i64::from(slot.columns) == i64::from(slot.count)
}

/// What an operation needs for given operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    /// The result's sizes.
    pub result: Sketch,
    /// The elements to reserve for the result.
    pub capacity: Size,
    /// Whether the data decides the count. A body may then ask for more than `capacity`.
    pub bounded: bool,
    /// The scratch, in 8-byte words. What their sizes alone ask for is enough for any values of the operands.
    pub scratch: Size,
    /// The work in one parallel phase, in elements, where it exceeds the operands and the result.
    pub work: Size,
}

impl Plan {
    #[inline(always)]
    pub(crate) fn new(kind: Kind, extents: &[Extent], scratch: Size, work: Size) -> Result<Self, Reason> {
        let size = |k: usize| extents.get(k).map_or(Size::Known(0), |extent| extent.size);
        let result = Sketch { sizes: [size(0), size(1)], value: None };
        let too_small = |size| matches!(size, Size::Known(size) if size < i64::from(kind.rank() == 2));
        if size(0) == Size::Misfit || size(1) == Size::Misfit {
            Err(Reason::SizeMismatch)
        } else if too_small(size(0)) || too_small(size(1)) {
            Err(Reason::Domain)
        } else {
            let bounded = extents.last().is_some_and(|extent| extent.is_bound);
            Ok(Self { result, capacity: result.count(kind), bounded, scratch, work })
        }
    }
}
