//! The layouts that the host, the device and CUDA C++ consumers share.

/// A value as an operation sees it: 48 bytes, little-endian.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Slot {
    /// A scalar's value. After too small a capacity, the capacity needed.
    pub scalar_value: f64,
    /// The address of the payload, aligned to 8 bytes.
    pub data_pointer: u64,
    /// The address of the scratch of the operation that writes this slot, aligned to 8 bytes.
    pub scratch_pointer: u64,
    /// A boolean's value. In an invalid slot, the reason code.
    pub boolean_value: i32,
    /// 1 for a valid value, 0 for an invalid one.
    pub valid: i32,
    /// A matrix's rows, a graph's vertices, or else `count`.
    pub rows: i32,
    /// A matrix's columns, or else 0.
    pub columns: i32,
    /// The elements in the payload.
    pub count: i32,
    /// The elements that the payload has room for.
    pub capacity: i32,
}

/// A complex number.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Complex {
    /// The real part.
    pub re: f64,
    /// The imaginary part.
    pub im: f64,
}

/// A point of the plane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Point {
    /// The first coordinate.
    pub x: f64,
    /// The second coordinate.
    pub y: f64,
}

/// A weighted edge. Vertices are below 2^31, so C reads them as `int`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Edge {
    /// The vertex that the edge leaves.
    pub from: u32,
    /// The vertex that the edge enters.
    pub to: u32,
    /// The weight, in the graph's unit.
    pub weight: f64,
}

/// A stretch of equal values. Positions are below 2^31, so C reads them as `int`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Run {
    /// The index of the first element.
    pub start: u32,
    /// The number of elements.
    pub length: u32,
    /// Their value.
    pub value: f64,
}

/// An element of a boolean vector: 32 bits wide, as on the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Flag {
    pub(crate) word: i32,
}

impl Flag {
    /// The boolean that this holds.
    #[inline(always)]
    pub const fn get(self) -> bool {
        self.word != 0
    }
}

impl From<bool> for Flag {
    #[inline(always)]
    fn from(value: bool) -> Self {
        Self { word: value.into() }
    }
}

macro_rules! plain_bytes {
    ($($name:ident: $bytes:literal),*) => {$(
        const _: () = assert!(size_of::<$name>() == $bytes);
        #[allow(unsafe_code)]
        // SAFETY: every field is a number, for which zero is a value.
        unsafe impl bytemuck::Zeroable for $name {}
        #[allow(unsafe_code)]
        // SAFETY: `repr(C)` numbers whose sizes add up to the asserted size, so there is no padding.
        unsafe impl bytemuck::Pod for $name {}
    )*};
}

pub(crate) use plain_bytes;

plain_bytes!(Slot: 48, Complex: 16, Point: 16, Edge: 16, Run: 16, Flag: 4);
