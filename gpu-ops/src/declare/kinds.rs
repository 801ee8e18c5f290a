//! The kinds that a declaration names, and what a body sees of each.
//!
//! | declared as | an operand is | `out` is | the body returns |
//! | --- | --- | --- | --- |
//! | `Scalar`, `Boolean`, `Complex` | `f64`, `bool`, `Complex` | `()` | the same |
//! | `OptionalScalar`, `OptionalBoolean` (which may be invalid) | `f64`, NaN if invalid | `()` | the same |
//! | `Count` (a scalar that must be whole and not negative) | `usize` | | |
//! | `Vector`, `BooleanVector`, `ComplexVector`, `PointSet`, `RunSet` | `In<T>` | `Out<T>` | [`Done`] |
//! | `Matrix`, `ComplexMatrix` | `In<T>`, row by row | `Out<T>` | [`Done`] |
//! | `Series`, `Frame` | `In<f64>`, with NaN for a missing cell | `Out<f64>`, which takes no NaN but `f64::NAN` | [`Done`] |
//! | `Columns[n, c]` (a series, for which c is 0, or all c columns of a frame under `each-column:`) | the same, row by row | the same | [`Done`] |
//! | `Graph` | `In<Edge>` | `Out<Edge>` | [`Done`] |

#![allow(unsafe_code)]

use super::plan::{Size, Sketch};
use crate::memory::{Element, In, Out, Shared};
use crate::outcome::{Outcome, Reason};
use crate::team::Team;
use crate::{Kind, Slot};

/// The operand slots that a body has not taken yet.
pub struct Operands<'a>(core::slice::Iter<'a, *const Slot>);

impl<'a> Operands<'a> {
    /// # Safety
    /// The slots are valid, and those that will be taken as a kind hold that kind. The team can
    /// read them and their payloads, and nobody writes either meanwhile.
    #[inline(always)]
    pub unsafe fn new(slots: &'a [*const Slot]) -> Self {
        Self(slots.iter())
    }

    /// The next operand and its sizes.
    #[inline(always)]
    pub fn take<K: OperandKind>(&mut self) -> Outcome<(K::View<'a>, [usize; 2])> {
        // SAFETY: promised to `new`.
        unsafe {
            let slot = &**self.0.next().ok_or(crate::outcome::Stop::Fault)?;
            let sketch = Sketch::of(K::KIND, slot);
            let number = |size: Size| size.get().unwrap_or(0);
            let view = K::view(slot, number(sketch.count(K::KIND)));
            Ok((view, [number(sketch.sizes[0]), number(sketch.sizes[1])]))
        }
    }
}

/// A kind that an operand can be declared as.
pub trait OperandKind {
    const KIND: Kind;
    /// Whether this is a scalar that must be a whole number.
    const WHOLE: bool = false;
    /// Whether this is a series in whose place the body also takes all columns of a frame.
    const COLUMNS: bool = false;
    /// Whether the body runs even if this operand is invalid.
    const IS_OPTIONAL: bool = false;
    /// What the body sees.
    type View<'a>: Copy;
    /// What the result's sizes and `requires` see.
    type Planned;

    fn planned(sketch: &Sketch) -> Result<Self::Planned, Reason>;

    /// # Safety
    /// The slot holds a valid value of this kind with `count` elements, which outlives the view unchanged.
    unsafe fn view<'a>(slot: &Slot, count: usize) -> Self::View<'a>;
}

/// A kind that a result can be declared as.
pub trait ResultKind: OperandKind {
    type Out<'a>;
    type Value;

    /// # Safety
    /// The slot's payload has room for `count` elements, and only this team touches it.
    unsafe fn out<'a>(slot: &Slot, count: usize) -> Self::Out<'a>;

    /// Checks that the body's `value` is finite, and records it in `slot`.
    ///
    /// # Safety
    /// As for [`out`](Self::out).
    unsafe fn deliver(team: &impl Team, value: Self::Value, slot: &mut Slot) -> Outcome<()>;
}

/// Proof that a body has written an array, and that the array is finite.
pub struct Done {
    count: usize,
}

impl<T: Element> Out<'_, T> {
    /// Ends a body with these elements, the start of its `out`; invalid unless all are finite.
    #[inline(always)]
    pub fn checked(self, team: &impl Team) -> Outcome<Done> {
        finite(team.all(self.view(), T::is_finite))?;
        self.finite()
    }

    /// As [`checked`](Self::checked), with no pass over elements that cannot be infinite or NaN.
    #[inline(always)]
    pub fn finite(self) -> Outcome<Done> {
        Ok(Done { count: self.len() })
    }
}

/// Makes the result invalid unless `is_finite`.
#[inline(always)]
pub fn finite(is_finite: bool) -> Outcome<()> {
    if is_finite { Ok(()) } else { Err(Reason::NotFinite.into()) }
}

macro_rules! opaque_operands {
    ($($name:ident: $view:ty = |$slot:ident, $count:pat_param| $read:expr;)*) => {$(
        pub struct $name;

        impl OperandKind for $name {
            const KIND: Kind = Kind::$name;
            type View<'a> = $view;
            type Planned = ();

            #[inline(always)]
            fn planned(_: &Sketch) -> Result<(), Reason> {
                Ok(())
            }

            #[inline(always)]
            unsafe fn view<'a>($slot: &Slot, $count: usize) -> Self::View<'a> {
                $read
            }
        }
    )*};
}

opaque_operands! {
    Scalar: f64 = |slot, _| slot.scalar_value;
    Boolean: bool = |slot, _| slot.boolean_value != 0;
    // SAFETY: the caller's duty.
    Complex: crate::Complex = |slot, _| unsafe { (slot.data_pointer as *const crate::Complex).read() };
}

macro_rules! lone_results {
    ($($name:ident: |$team:pat_param, $value:ident, $slot:ident| $record:expr;)*) => {$(
        impl ResultKind for $name {
            type Out<'a> = ();
            type Value = Self::View<'static>;

            #[inline(always)]
            unsafe fn out<'a>(_: &Slot, _: usize) -> Self::Out<'a> {}

            #[inline(always)]
            unsafe fn deliver($team: &impl Team, $value: Self::Value, $slot: &mut Slot) -> Outcome<()> {
                finite(Shared::is_finite($value))?;
                $record;
                Ok(())
            }
        }
    )*};
}

lone_results! {
    Scalar: |_, value, slot| slot.scalar_value = value;
    Boolean: |_, value, slot| slot.boolean_value = value.into();
    Complex: |team, value, slot| {
        // SAFETY: the caller's duty.
        let mut payload = unsafe { Out::from_raw(slot.data_pointer as *mut crate::Complex, 1) };
        team.single(|lane| payload.set(lane, 0, value));
        slot.count = 1;
    };
}

macro_rules! optional_operands {
    ($($name:ident: $kind:ident;)*) => {$(
        pub struct $name;

        impl OperandKind for $name {
            const KIND: Kind = Kind::$kind;
            const IS_OPTIONAL: bool = true;
            type View<'a> = f64;
            type Planned = ();

            #[inline(always)]
            fn planned(_: &Sketch) -> Result<(), Reason> {
                Ok(())
            }

            #[inline(always)]
            unsafe fn view<'a>(slot: &Slot, _: usize) -> Self::View<'a> {
                // SAFETY: the value lives in the slot itself.
                if slot.valid == 1 { unsafe { $kind::view(slot, 0) }.into() } else { f64::NAN }
            }
        }
    )*};
}

optional_operands! {
    OptionalScalar: Scalar;
    OptionalBoolean: Boolean;
}

lone_results! {
    OptionalScalar: |_, value, slot| slot.scalar_value = value;
    OptionalBoolean: |_, value, slot| slot.boolean_value = (value != 0.0).into();
}

macro_rules! arrays {
    ($($name:ident: $element:ty),*) => {$(
        opaque_operands! {
            // SAFETY: the caller's duty.
            $name: In<'a, $element> = |slot, count| unsafe { In::from_raw(slot.data_pointer as _, count) };
        }

        const _: () = assert!(size_of::<$element>() == Kind::$name.element_bytes());

        impl ResultKind for $name {
            type Out<'a> = Out<'a, $element>;
            type Value = Done;

            #[inline(always)]
            unsafe fn out<'a>(slot: &Slot, count: usize) -> Self::Out<'a> {
                // SAFETY: the caller's duty.
                unsafe { Out::from_raw(slot.data_pointer as _, count) }
            }

            #[inline(always)]
            unsafe fn deliver(_: &impl Team, done: Done, slot: &mut Slot) -> Outcome<()> {
                slot.count = done.count as i32;
                Ok(())
            }
        }
    )*};
}

arrays!(
    Vector: f64, Matrix: f64, BooleanVector: crate::Flag, ComplexVector: crate::Complex,
    ComplexMatrix: crate::Complex, PointSet: crate::Point, Graph: crate::Edge, RunSet: crate::Run,
    Series: f64, Frame: f64
);

/// A series, or all columns of a frame at once. Its second size is their number, and 0 for a series.
pub struct Columns;

impl OperandKind for Columns {
    const KIND: Kind = Kind::Series;
    const COLUMNS: bool = true;
    type View<'a> = In<'a>;
    type Planned = ();

    #[inline(always)]
    fn planned(_: &Sketch) -> Result<(), Reason> {
        Ok(())
    }

    #[inline(always)]
    unsafe fn view<'a>(slot: &Slot, count: usize) -> In<'a> {
        // SAFETY: the caller's duty.
        unsafe { Series::view(slot, count) }
    }
}

impl ResultKind for Columns {
    type Out<'a> = Out<'a>;
    type Value = Done;

    #[inline(always)]
    unsafe fn out<'a>(slot: &Slot, count: usize) -> Out<'a> {
        // SAFETY: the caller's duty.
        unsafe { Series::out(slot, count) }
    }

    #[inline(always)]
    unsafe fn deliver(team: &impl Team, done: Done, slot: &mut Slot) -> Outcome<()> {
        // SAFETY: the caller's duty.
        unsafe { Series::deliver(team, done, slot) }
    }
}

/// The sizes that a signature shows. It leaves out the number of [`Columns`].
pub const fn shown_sizes<K: OperandKind>(sizes: &'static [&'static str]) -> &'static [&'static str] {
    if K::COLUMNS { sizes.split_at(1).0 } else { sizes }
}

/// `value` as a 32-bit integer, if it is exactly one.
#[inline(always)]
pub fn whole(value: f64) -> Option<i32> {
    (f64::from(value as i32) == value).then_some(value as i32)
}

/// `value` as an integer, if it is exactly one of at most 2^53 in magnitude. Beyond, doubles skip integers.
#[inline(always)]
pub fn long_whole(value: f64) -> Option<i64> {
    (value.abs() <= (1_u64 << 53) as f64 && value as i64 as f64 == value).then_some(value as i64)
}

/// A scalar that must be a whole number from 0 to 2^31 - 1.
pub struct Count;

impl OperandKind for Count {
    const KIND: Kind = Kind::Scalar;
    const WHOLE: bool = true;
    type View<'a> = usize;
    type Planned = Size;

    #[inline(always)]
    fn planned(sketch: &Sketch) -> Result<Size, Reason> {
        let Some(value) = sketch.value else { return Ok(Size::Unknown) };
        let value = whole(value).ok_or(Reason::NotWhole)?;
        if value >= 0 { Ok(Size::Known(value.into())) } else { Err(Reason::Domain) }
    }

    #[inline(always)]
    unsafe fn view<'a>(slot: &Slot, _: usize) -> Self::View<'a> {
        slot.scalar_value as usize
    }
}
