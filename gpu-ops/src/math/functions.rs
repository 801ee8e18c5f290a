//! The public functions: each runs its first stage, and the later ones if that does not decide.

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($x:ident),+): $type:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// The [module](crate::math#what-is-proved) says how far these bounds are proved.
        #[inline(always)]
        pub fn $name($($x: $type),+) -> $type {
            match super::$name::fast($($x),+) {
                (value, true) => value,
                _ => super::$name::slow($($x),+),
            }
        }
    )*};
}

functions! {
    /// e^x.
    ///
    /// A table of 2^(j/128) and a Taylor series. The stages err by less than 2^-66, 2^-98 and 2^-230.
    exp(x): f64;

    /// 2^x.
    ///
    /// The table and series of [`exp`]. The stages err by less than 2^-66, 2^-92 and 2^-230.
    exp2(x): f64;

    /// e^x - 1, without rounding the power.
    ///
    /// The table and series of [`exp`]. The stages err by less than 2^-67, 2^-91 and 2^-200.
    expm1(x): f64;

    /// x^y, with the special cases of IEEE 754's `pow`: x^0 and 1^y are 1 for every NaN too.
    ///
    /// e^t with t = y ln |x|. The stages err by less than 2^-66 + 2^-73 |t|, 2^-98 + 2^-84 |t| and
    /// 2^-228 (1 + |y|). Midpoints are found exactly, in integers. The hardest other cases are unknown.
    pow(x, y): f64;

    /// The natural logarithm.
    ///
    /// A table of 256 reciprocals and a Taylor series. The stages err by less than 2^-66, 2^-84 and 2^-175.
    log(x): f64;

    /// The logarithm to base 2.
    ///
    /// [`log`] times a constant. The stages err by less than 2^-66, 2^-84 and 2^-175.
    log2(x): f64;

    /// The logarithm to base 10.
    ///
    /// [`log`] times a constant. The stages err by less than 2^-66, 2^-84 and 2^-175.
    log10(x): f64;

    /// ln(1 + x), without rounding the sum.
    ///
    /// [`log`] of a double-double. The stages err by less than 2^-66, 2^-84 and 2^-198.
    log1p(x): f64;

    /// The cube root.
    ///
    /// Newton's method, within 2^-88. Where that does not decide, cubing the midpoint does, exactly.
    cbrt(x): f64;

    /// sqrt(x^2 + y^2), with no overflow or underflow on the way. It is infinite if either is, even beside a NaN.
    ///
    /// A root in double-double, within 2^-100. Where that does not decide, squaring a candidate does, exactly.
    hypot(x, y): f64;

    /// The sine of x radians, however large.
    ///
    /// A table of 512 sines and the addition formula. The stages err by less than 2^-64, 2^-93 and
    /// 2^-195; the first two also by 2^-103 |x| and 2^-119 absolute. The first takes |x| < 2^36.
    sin(x): f64;

    /// The cosine of x radians, however large.
    ///
    /// The method and the bounds are those of [`sin`].
    cos(x): f64;

    /// The tangent of x radians, however large.
    ///
    /// Each stage divides that of [`sin`] by that of [`cos`], and their relative errors add.
    tan(x): f64;

    /// The inverse sine, from -pi/2 to pi/2.
    ///
    /// [`atan2`] of x and sqrt(1 - x^2), with the same bounds.
    asin(x): f64;

    /// The inverse cosine, from 0 to pi.
    ///
    /// [`atan2`] of sqrt(1 - x^2) and x, with the same bounds.
    acos(x): f64;

    /// The inverse tangent, from -pi/2 to pi/2.
    ///
    /// [`atan2`] of x and 1, with the same bounds.
    atan(x): f64;

    /// The angle of the point (x, y), from -pi to pi. As in IEEE 754, the sign of a zero counts.
    ///
    /// A table of 129 angles and a Taylor series. The stages err by less than 2^-67, 2^-93 and 2^-240.
    atan2(y, x): f64;

    /// The hyperbolic sine.
    ///
    /// The table of [`exp`] and the addition formula. The stages err by less than 2^-66, 2^-94 and 2^-200.
    sinh(x): f64;

    /// The hyperbolic cosine.
    ///
    /// The method and the bounds are those of [`sinh`].
    cosh(x): f64;

    /// The hyperbolic tangent.
    ///
    /// Each stage divides that of [`sinh`] by that of [`cosh`], and their relative errors add.
    tanh(x): f64;

    /// The inverse hyperbolic sine.
    ///
    /// [`log`] of x + sqrt(x^2 + 1). The stages err by less than 2^-66, 2^-72 and 2^-200.
    asinh(x): f64;

    /// The inverse hyperbolic cosine.
    ///
    /// [`log`] of x + sqrt(x^2 - 1). The stages err by less than 2^-66, 2^-72 and 2^-200.
    acosh(x): f64;

    /// The inverse hyperbolic tangent.
    ///
    /// Half the [`log`] of (1 + x) / (1 - x). The stages err by less than 2^-66, 2^-72 and 2^-200.
    atanh(x): f64;

    /// The error function.
    ///
    /// A Taylor series about the nearest multiple of 1/64. The stages err by less than 2^-62, 2^-95
    /// and 2^-225.
    erf(x): f64;

    /// 1 - erf x, without rounding the error function.
    ///
    /// e^(-x^2) times a Taylor series from a table. The stages err by less than 2^-63, 2^-94 and 2^-180.
    erfc(x): f64;

    /// e^x for a float.
    ///
    /// A polynomial in doubles, within 2^-39, and behind it [`exp`].
    expf(x): f32;

    /// 2^x for a float.
    ///
    /// A polynomial in doubles, within 2^-39, and behind it [`exp2`].
    exp2f(x): f32;

    /// The natural logarithm of a float.
    ///
    /// A polynomial in doubles, within 2^-49, and behind it [`log`].
    logf(x): f32;

    /// The logarithm of a float to base 2.
    ///
    /// A polynomial in doubles, within 2^-49, and behind it [`log2`].
    log2f(x): f32;

    /// x^y for floats, with the special cases of [`pow`].
    ///
    /// Two polynomials in doubles, within 2^-39, and behind them [`pow`].
    powf(x, y): f32;
}
