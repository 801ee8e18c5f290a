//! The types that threads can hand to each other, and those that can live in a team's memory.

use crate::{Complex, Edge, Flag, Point, Run};

/// A small value that threads can hand to each other, one 64-bit word at a time.
pub trait Shared: Copy + Send + Sync + 'static {
    /// The value whose words are all zero.
    const ZERO: Self;
    /// How many words [`map_words`](Self::map_words) visits.
    const WORDS: usize;

    /// Passes each word through `f`, in a fixed order.
    fn map_words(self, f: &mut impl FnMut(u64) -> u64) -> Self;

    /// Whether no part is infinite or NaN.
    fn is_finite(self) -> bool;
}

/// A value that can live in a team's memory. Declare a struct of them with [`element!`].
///
/// # Safety
/// Every bit pattern is a value of the type.
pub unsafe trait Element: Shared {}

macro_rules! words {
    ($($type:ty: $zero:expr, $pack:expr, $unpack:expr, $finite:expr;)*) => {$(
        impl Shared for $type {
            const ZERO: Self = $zero;
            const WORDS: usize = 1;

            #[inline(always)]
            fn map_words(self, f: &mut impl FnMut(u64) -> u64) -> Self {
                $unpack(f($pack(self)))
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                $finite(self)
            }
        }
    )*};
}

words! {
    f64: 0.0, f64::to_bits, f64::from_bits, |x: f64| x.abs() < f64::INFINITY;
    bool: false, u64::from, |word| word != 0, |_| true;
}

// SAFETY: every bit pattern is a number or a NaN.
unsafe impl Element for f64 {}

macro_rules! integers {
    ($($type:ty)*) => {$(
        words! { $type: 0, |x| x as u64, |word| word as $type, |_| true; }
        // SAFETY: every bit pattern is an integer.
        unsafe impl Element for $type {}
    )*};
}

integers!(u32 i32 u64 i64 usize);

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($name: Shared),*> Shared for ($($name,)*) {
            const ZERO: Self = ($($name::ZERO,)*);
            const WORDS: usize = 0 $(+ $name::WORDS)*;

            #[inline(always)]
            fn map_words(self, f: &mut impl FnMut(u64) -> u64) -> Self {
                ($(self.$index.map_words(f),)*)
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                true $(& self.$index.is_finite())*
            }
        }

        // SAFETY: every field accepts every bit pattern, and so does padding.
        unsafe impl<$($name: Element),*> Element for ($($name,)*) {}
    )*};
}

tuples!(() (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

impl<T: Shared, const N: usize> Shared for [T; N] {
    const ZERO: Self = [T::ZERO; N];
    const WORDS: usize = N * T::WORDS;

    #[inline(always)]
    fn map_words(self, f: &mut impl FnMut(u64) -> u64) -> Self {
        crate::arch::unrolled(
            #[inline(always)]
            |k| self[k].map_words(f),
        )
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.iter().fold(true, |finite, item| finite & item.is_finite())
    }
}

// SAFETY: every item accepts every bit pattern.
unsafe impl<T: Element, const N: usize> Element for [T; N] {}

/// Makes an existing struct an [`Element`], given all its fields.
macro_rules! element_fields {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        impl $crate::memory::Shared for $name {
            const ZERO: Self = Self { $($field: <$type as $crate::memory::Shared>::ZERO),* };
            const WORDS: usize = 0 $(+ <$type as $crate::memory::Shared>::WORDS)*;

            #[inline(always)]
            fn map_words(self, f: &mut impl FnMut(u64) -> u64) -> Self {
                Self { $($field: $crate::memory::Shared::map_words(self.$field, f)),* }
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                true $(& $crate::memory::Shared::is_finite(self.$field))*
            }
        }

        #[allow(unsafe_code)]
        // SAFETY: `ZERO` names every field, and the bounds make each accept every bit pattern.
        unsafe impl $crate::memory::Element for $name where $($type: $crate::memory::Element),* {}
    };
}

/// Declares a struct of elements that is itself an [`Element`].
macro_rules! element {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty),* $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        $visibility struct $name { $($(#[$field_meta])* $field_visibility $field: $type),* }

        $crate::memory::element_fields!($name { $($field: $type),* });
    };
}

pub(crate) use {element, element_fields};

element_fields!(Complex { re: f64, im: f64 });
element_fields!(Point { x: f64, y: f64 });
element_fields!(Edge { from: u32, to: u32, weight: f64 });
element_fields!(Run { start: u32, length: u32, value: f64 });
element_fields!(Flag { word: i32 });
