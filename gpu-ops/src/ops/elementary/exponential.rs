//! Powers, exponentials, logarithms and the error function.

use crate::declare::prelude::*;
use crate::math::{cbrt, erf, erfc, exp, exp2, expm1, hypot, log, log1p, log2, log10, pow};

operations! {
    /// The real number whose cube is x.
    #[operation("scalar.cube-root@1", family = 6, opcode = 15, Rounded, "O(1)")]
    #[derivative("guarded(dx / (3 * square(result)))")]
    #[cases("3 => 1.4422495703074083", "5e-324 => 1.7031839360032603e-108", "-343 => -7", "-0.0 => -0.0")]
    fn cube_root(x: Scalar(U)) -> Scalar(U^(1/3)) { each cbrt::fast(x) => cbrt::slow(x) }

    /// x^y, where x^0 is always 1. A negative x takes whole exponents only, and odd ones keep its sign.
    #[operation("scalar.power@1", family = 6, opcode = 16, Rounded, "O(1)")]
    #[invalid("x < 0 with a fractional y, or x = 0 with y < 0")]
    #[derivative("guarded(dx * y * pow(x, y - 1)) + guarded(dy * result * log(x))")]
    #[cases(
        "1.5, 2.7 => 2.988452789872502",
        "-7, 19 => -1.1398895185373144e16",
        "0, 0 => 1",
        "-8, 0.5 => invalid"
    )]
    #[samples(x = Positive, y = Between(-4.0, 4.0))]
    fn power(x: Scalar, y: Scalar) -> Scalar { each pow::fast(x, y) => pow::slow(x, y) }

    /// e^x. A very negative x gives a subnormal number, then +0.
    #[operation("scalar.exponential@1", family = 6, opcode = 17, Rounded, "O(1)")]
    #[derivative("result * dx")]
    #[cases("0.75 => 2.117000016612675", "-720 => 2.0322308024e-313", "710 => invalid")]
    #[samples(x = Between(-750.0, 709.0))]
    fn exponential(x: Scalar) -> Scalar { each exp::fast(x) => exp::slow(x) }

    /// 2^x. From -1075 down it is +0.
    #[operation("scalar.binary-exponential@1", family = 11, opcode = 0, Rounded, "O(1)")]
    #[derivative("0.6931471805599453 * result * dx")]
    #[cases("0.3 => 1.2311444133449163", "-1074 => 5e-324", "-1075 => 0", "1024 => invalid")]
    #[samples(x = Between(-1080.0, 1023.0))]
    fn binary_exponential(x: Scalar) -> Scalar { each exp2::fast(x) => exp2::slow(x) }

    /// ln x.
    #[operation("scalar.natural-logarithm@1", family = 6, opcode = 18, Rounded, "O(1)")]
    #[invalid("x <= 0")]
    #[derivative("dx / x")]
    #[cases("3 => 1.0986122886681098", "5e-324 => -744.4400719213812", "1 => 0", "0 => invalid")]
    #[samples(x = Positive)]
    fn natural_logarithm(x: Scalar) -> Scalar { each log::fast(x) => log::slow(x) }

    /// log2 x.
    #[operation("scalar.binary-logarithm@1", family = 6, opcode = 19, Rounded, "O(1)")]
    #[invalid("x <= 0")]
    #[derivative("1.4426950408889634 * (dx / x)")]
    #[cases("3 => 1.584962500721156", "5e-324 => -1074", "-2 => invalid")]
    #[samples(x = Positive)]
    fn binary_logarithm(x: Scalar) -> Scalar { each log2::fast(x) => log2::slow(x) }

    /// log10 x.
    #[operation("scalar.common-logarithm@1", family = 6, opcode = 20, Rounded, "O(1)")]
    #[invalid("x <= 0")]
    #[derivative("0.4342944819032518 * (dx / x)")]
    #[cases("3 => 0.47712125471966244", "1e15 => 15", "0 => invalid")]
    #[samples(x = Positive)]
    fn common_logarithm(x: Scalar) -> Scalar { each log10::fast(x) => log10::slow(x) }

    /// ln(1 + x), without rounding the sum.
    #[operation("scalar.log-one-plus@1", family = 6, opcode = 42, Rounded, "O(1)")]
    #[invalid("x <= -1")]
    #[derivative("dx / (1 + x)")]
    #[cases("0.3 => 0.26236426446749106", "1e-12 => 9.999999999995e-13", "-0.0 => -0.0", "-1 => invalid")]
    #[samples(x = Between(-1.0, 3.0))]
    fn log_one_plus(x: Scalar) -> Scalar { each log1p::fast(x) => log1p::slow(x) }

    /// erf x, the odd function whose slope is 2 e^(-x^2) / sqrt(pi).
    #[operation("special.error-function@1", family = 6, opcode = 43, Rounded, "O(1)")]
    #[derivative("1.1283791670955126 * exp(-square(clamp(x, -40, 40))) * dx")]
    #[cases("0.7 => 0.6778011938374184", "1e-310 => 1.1283791670955e-310", "-6 => -1", "-0.0 => -0.0")]
    #[samples(x = Between(-6.5, 6.5))]
    fn error_function(x: Scalar) -> Scalar { each erf::fast(x) => erf::slow(x) }

    /// 1 - erf x, without rounding the error function. From 27.23 up it is +0.
    #[operation("special.complementary-error-function@1", family = 20, opcode = 31, Rounded, "O(1)")]
    #[derivative("-1.1283791670955126 * exp(-square(clamp(x, -40, 40))) * dx")]
    #[cases("0.7 => 0.32219880616258156", "-1.5 => 1.9661051464753108", "27 => 5.23705e-319", "28 => 0", "-6 => 2")]
    #[samples(x = Between(-6.5, 27.5))]
    fn complementary_error_function(x: Scalar) -> Scalar { each erfc::fast(x) => erfc::slow(x) }

    /// e^x - 1, without rounding the power.
    #[operation("scalar.exponential-minus-one@1", family = 20, opcode = 30, Rounded, "O(1)")]
    #[derivative("exp(x) * dx")]
    #[cases("0.3 => 0.3498588075760031", "1e-12 => 1.0000000000005e-12", "-0.0 => -0.0", "-40 => -1", "710 => invalid")]
    #[samples(x = Between(-5.0, 5.0))]
    fn exponential_minus_one(x: Scalar) -> Scalar { each expm1::fast(x) => expm1::slow(x) }

    /// sqrt(x^2 + y^2), with no overflow or underflow on the way.
    #[operation("scalar.hypotenuse@1", family = 20, opcode = 32, Rounded, "O(1)")]
    #[derivative("divide-or(x, result, 0, 0) * dx + divide-or(y, result, 0, 0) * dy")]
    #[cases(
        "1.5, -0.7 => 1.6552945357246849",
        "1e308, 1e308 => 1.4142135623730951e308",
        "1.5e-323, 2e-323 => 2.5e-323",
        "-0.0, 0 => 0",
        "1.5e308, 1.5e308 => invalid",
    )]
    fn hypotenuse(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each hypot::fast(x, y) => hypot::slow(x, y) }
}
