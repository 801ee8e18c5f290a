//! The circular functions and their inverses, in radians.

use crate::declare::prelude::*;
use crate::math::{acos, asin, atan, atan2, cos, sin, tan};

operations! {
    /// sin x. A huge x is reduced exactly.
    #[operation("scalar.sine@1", family = 6, opcode = 21, Rounded, "O(1)")]
    #[derivative("cos(x) * dx")]
    #[cases(
        "2 => 0.9092974268256817",
        "3.141592653589793 => 1.2246467991473532e-16",
        "1e300 => -0.8178819121159085",
        "-0.0 => -0.0"
    )]
    fn sine(x: Scalar) -> Scalar { each sin::fast(x) => sin::slow(x) }

    /// cos x. A huge x is reduced exactly.
    #[operation("scalar.cosine@1", family = 6, opcode = 22, Rounded, "O(1)")]
    #[derivative("-(sin(x) * dx)")]
    #[cases(
        "2 => -0.4161468365471424",
        "1.5707963267948966 => 6.123233995736766e-17",
        "1e300 => -0.5753861119575491",
        "0 => 1"
    )]
    fn cosine(x: Scalar) -> Scalar { each cos::fast(x) => cos::slow(x) }

    /// tan x, which is finite at every double.
    #[operation("scalar.tangent@1", family = 6, opcode = 23, Rounded, "O(1)")]
    #[derivative("(1 + square(result)) * dx")]
    #[cases(
        "2 => -2.185039863261519",
        "1.5707963267948966 => 1.633123935319537e16",
        "1e300 => 1.4214488238747245",
        "-0.0 => -0.0"
    )]
    fn tangent(x: Scalar) -> Scalar { each tan::fast(x) => tan::slow(x) }

    /// asin x, from -pi/2 to pi/2.
    #[operation("scalar.arc-sine@1", family = 6, opcode = 24, Rounded, "O(1)")]
    #[invalid("|x| > 1")]
    #[derivative("guarded(dx / sqrt((1 - x) * (1 + x)))")]
    #[cases("0.3 => 0.3046926540153975", "-1 => -1.5707963267948966", "1.5 => invalid")]
    #[samples(x = Between(-1.0, 1.0))]
    fn arc_sine(x: Scalar) -> Scalar { each asin::fast(x) => asin::slow(x) }

    /// acos x, from 0 to pi.
    #[operation("scalar.arc-cosine@1", family = 6, opcode = 25, Rounded, "O(1)")]
    #[invalid("|x| > 1")]
    #[derivative("-guarded(dx / sqrt((1 - x) * (1 + x)))")]
    #[cases("0.3 => 1.2661036727794992", "-1 => 3.141592653589793", "1 => 0", "-1.5 => invalid")]
    #[samples(x = Between(-1.0, 1.0))]
    fn arc_cosine(x: Scalar) -> Scalar { each acos::fast(x) => acos::slow(x) }

    /// atan x, from -pi/2 to pi/2.
    #[operation("scalar.arc-tangent@1", family = 6, opcode = 26, Rounded, "O(1)")]
    #[derivative("dx / hypot(x, 1) / hypot(x, 1)")]
    #[cases("3 => 1.2490457723982544", "-1e308 => -1.5707963267948966", "-0.0 => -0.0")]
    fn arc_tangent(x: Scalar) -> Scalar { each atan::fast(x) => atan::slow(x) }

    /// The angle of the point (x, y), from -pi to pi. Either zero counts as +0, so the origin gives +0
    /// and the negative x axis gives +pi.
    #[operation("scalar.arc-tangent-2@1", family = 6, opcode = 27, Rounded, "O(1)")]
    #[derivative(
        "guarded(dy * (x / hypot(x, y) / hypot(x, y))) - guarded(dx * (y / hypot(x, y) / hypot(x, y)))"
    )]
    #[cases(
        "-3, -4 => -2.498091544796509",
        "-0.0, -1 => 3.141592653589793",
        "-0.0, -0.0 => 0",
        "1.5e-323, 2 => 5e-324"
    )]
    fn arc_tangent_2(y: Scalar, x: Scalar) -> Scalar {
        each angle_fast(y, x) => angle_slow(y, x)
    }
}

/// Adding +0 turns either zero into +0.
#[inline(always)]
fn angle_fast(y: f64, x: f64) -> (f64, bool) {
    atan2::fast(y + 0.0, x + 0.0)
}

#[inline(always)]
fn angle_slow(y: f64, x: f64) -> f64 {
    atan2::slow(y + 0.0, x + 0.0)
}
