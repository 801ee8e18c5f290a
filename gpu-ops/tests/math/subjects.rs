//! Each function beside its oracle, the independent and correctly rounded CORE-MATH library.

use std::fmt::Debug;

use mathblocks_ops::math;

use crate::arguments::Random;

pub trait Float: Copy + Debug + Default + Into<f64> {
    const NAN: Self;

    fn bits(self) -> u64;
}

impl Float for f64 {
    const NAN: Self = f64::NAN;

    fn bits(self) -> u64 {
        self.to_bits()
    }
}

impl Float for f32 {
    const NAN: Self = f32::NAN;

    fn bits(self) -> u64 {
        self.to_bits().into()
    }
}

/// A function of one argument ignores the second.
pub struct Subject<T> {
    pub name: &'static str,
    pub arity: usize,
    pub scalar: fn(T, T) -> T,
    pub slice: fn(&[T], &[T], &mut [T]),
    pub oracle: fn(T, T) -> T,
    pub draw: fn(&mut Random) -> [T; 2],
}

impl<T: Float> Subject<T> {
    /// Describes each wrong result of the slice form, and of the scalar form on every `stride`th argument.
    pub fn faults(&self, arguments: impl Iterator<Item = [T; 2]>, stride: usize) -> Vec<String> {
        let (x, y): (Vec<T>, Vec<T>) = arguments.map(|[x, y]| (x, y)).unzip();
        let mut results = vec![T::default(); x.len()];
        (self.slice)(&x, &y, &mut results);
        let fault = |(k, &result): (usize, &T)| {
            let (x, y) = (x[k], y[k]);
            let expected =
                Some((self.oracle)(x, y)).filter(|&value| !value.into().is_nan()).unwrap_or(T::NAN);
            let scalar = if k % stride == 0 { (self.scalar)(x, y) } else { result };
            (result.bits() != expected.bits() || scalar.bits() != expected.bits()).then(|| {
                let arguments = &[x, y][..self.arity];
                format!("{}{arguments:?} is {expected:?}, not {result:?} (slice) and {scalar:?}", self.name)
            })
        };
        results.iter().enumerate().filter_map(fault).collect()
    }
}

macro_rules! subject {
    ($name:ident, $least:expr, $most:expr) => {
        subject!($name, $least, $most, core_math::$name)
    };
    ($name:ident, $least:expr, $most:expr, $oracle:path) => {
        Subject {
            name: stringify!($name),
            arity: 1,
            scalar: |x, _| math::$name(x),
            slice: |x, _, results| math::slice::$name(x, results),
            oracle: |x, _| $oracle(x),
            draw: |random| [random.argument($least, $most) as _; 2],
        }
    };
    ($name:ident, $draw:expr) => {
        Subject {
            name: stringify!($name),
            arity: 2,
            scalar: math::$name,
            slice: math::slice::$name,
            oracle: core_math::$name,
            draw: $draw,
        }
    };
}

pub const DOUBLES: &[Subject<f64>] = &[
    subject!(exp, -746.0, 710.0),
    subject!(exp2, -1076.0, 1025.0),
    subject!(expm1, -41.0, 710.0),
    subject!(pow, |random| random.power(1080)),
    subject!(log, 0.0, 4.0),
    subject!(log2, 0.0, 4.0),
    subject!(log10, 0.0, 20.0),
    subject!(log1p, -1.0, 2.0),
    subject!(sqrt, 0.0, 4.0, f64::sqrt),
    subject!(cbrt, -8.0, 8.0),
    subject!(hypot, Random::point),
    subject!(sin, -7.0, 7.0),
    subject!(cos, -7.0, 7.0),
    subject!(tan, -7.0, 7.0),
    subject!(asin, -1.0, 1.0),
    subject!(acos, -1.0, 1.0),
    subject!(atan, -4.0, 4.0),
    subject!(atan2, Random::point),
    subject!(sinh, -711.0, 5.0),
    subject!(cosh, -711.0, 5.0),
    subject!(tanh, -20.0, 5.0),
    subject!(asinh, -4.0, 4.0),
    subject!(acosh, 1.0, 4.0),
    subject!(atanh, -1.0, 1.0),
    subject!(erf, -6.0, 6.0),
    subject!(erfc, -6.0, 27.3),
];

pub const FLOATS: &[Subject<f32>] = &[
    subject!(expf, -105.0, 89.0),
    subject!(exp2f, -151.0, 129.0),
    subject!(logf, 0.0, 4.0),
    subject!(log2f, 0.0, 4.0),
    subject!(sqrtf, 0.0, 4.0, f32::sqrt),
    subject!(powf, |random| random.power(152).map(|x| x as f32)),
];
