//! The kinds of value, and the one table of facts about them.
//!
//! Sizes, layouts and checks all follow from a kind's [`Shape`] and [`ElementType`]. Match on those,
//! without a wildcard, and a new kind either works or stops the build where it needs a decision.

use crate::{Complex, Edge, Flag, Point, Run};

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal, $shape:ident of $element:ident;)+) => {
        /// The thirteen kinds of value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$doc])* $kind,)+
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),+];

            /// The name in files and messages, such as `boolean-vector`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)+
                }
            }

            /// How its elements are arranged.
            #[doc(hidden)]
            #[inline(always)]
            pub const fn shape(self) -> Shape {
                match self {
                    $(Self::$kind => Shape::$shape,)+
                }
            }

            /// What its elements are.
            #[doc(hidden)]
            #[inline(always)]
            pub const fn element_type(self) -> ElementType {
                match self {
                    $(Self::$kind => ElementType::$element,)+
                }
            }
        }
    };
}

kinds! {
    /// A real number.
    Scalar = "scalar", InSlot of Real;
    /// True or false.
    Boolean = "boolean", InSlot of Boolean;
    /// A complex number.
    Complex = "complex", Single of Complex;
    /// Real numbers in order.
    Vector = "vector", List of Real;
    /// Booleans in order.
    BooleanVector = "boolean-vector", List of Boolean;
    /// Real numbers in at least one row and one column.
    Matrix = "matrix", Matrix of Real;
    /// Complex numbers in order.
    ComplexVector = "complex-vector", List of Complex;
    /// Complex numbers in at least one row and one column.
    ComplexMatrix = "complex-matrix", Matrix of Complex;
    /// Points of the plane in order.
    PointSet = "point-set", List of Point;
    /// A number of vertices, and weighted edges in order.
    Graph = "graph", Graph of Edge;
    /// Stretches of equal values.
    RunSet = "run-set", List of Run;
    /// A vector in which any cell may be missing.
    Series = "series", List of Cell;
    /// A matrix in which any cell may be missing. Time runs down its rows.
    Frame = "frame", Matrix of Cell;
}

/// How the elements of a kind are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One element, which the slot itself holds.
    InSlot,
    /// One element in the payload.
    Single,
    /// Any number of elements in order.
    List,
    /// At least one row and one column, row by row.
    Matrix,
    /// A number of vertices, and any number of elements that refer to them.
    Graph,
}

/// What the elements of a kind are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    /// An `f64`.
    Real,
    /// An `f64` that is finite, or else missing and then [`f64::NAN`].
    Cell,
    /// A [`Flag`] in a payload.
    Boolean,
    /// A [`Complex`].
    Complex,
    /// A [`Point`].
    Point,
    /// An [`Edge`].
    Edge,
    /// A [`Run`].
    Run,
}

impl ElementType {
    #[inline]
    const fn bytes(self) -> usize {
        match self {
            Self::Real | Self::Cell => size_of::<f64>(),
            Self::Boolean => size_of::<Flag>(),
            Self::Complex => size_of::<Complex>(),
            Self::Point => size_of::<Point>(),
            Self::Edge => size_of::<Edge>(),
            Self::Run => size_of::<Run>(),
        }
    }

    /// Whether such elements can carry a unit.
    #[inline]
    pub const fn has_unit(self) -> bool {
        match self {
            Self::Boolean => false,
            Self::Real | Self::Cell | Self::Complex | Self::Point | Self::Edge | Self::Run => true,
        }
    }
}

impl Kind {
    /// How many sizes a type of this kind has: none, a length or vertex count, or rows and columns.
    #[inline]
    pub const fn rank(self) -> usize {
        match self.shape() {
            Shape::InSlot | Shape::Single => 0,
            Shape::List | Shape::Graph => 1,
            Shape::Matrix => 2,
        }
    }

    /// Whether its cells may be missing, as those of a series and a frame may.
    #[inline]
    pub const fn has_holes(self) -> bool {
        matches!(self.element_type(), ElementType::Cell)
    }

    /// Whether a value of kind `other` may stand where this kind is declared. A vector is a series
    /// without holes, and a matrix is such a frame.
    #[inline]
    pub fn admits(self, other: Self) -> bool {
        self == other
            || self.has_holes() && other.element_type() == ElementType::Real && other.rank() == self.rank()
    }

    /// The bytes of one element in a slot's payload; 0 where the value lives in the slot.
    #[inline]
    pub const fn element_bytes(self) -> usize {
        match self.shape() {
            Shape::InSlot => 0,
            Shape::Single | Shape::List | Shape::Matrix | Shape::Graph => self.element_type().bytes(),
        }
    }
}

// A slot has a field for a real number and one for a boolean, and room for no other element.
const _: () = {
    let mut k = 0;
    while k < Kind::ALL.len() {
        let kind = Kind::ALL[k];
        let fits = matches!(kind.element_type(), ElementType::Real | ElementType::Boolean);
        assert!(fits || !matches!(kind.shape(), Shape::InSlot));
        k += 1;
    }
};

impl core::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.write_str(self.name())
    }
}
