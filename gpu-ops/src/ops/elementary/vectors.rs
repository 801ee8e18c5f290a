//! The vector forms of the correctly rounded functions that family 10 lacks.

use super::{circular, exponential, hyperbolic};
use crate::declare::prelude::*;

operations! {
    /// The real number whose cube is x_i.
    #[operation("vector.cube-root@1", family = 12, opcode = 15, Rounded, "O(n)")]
    #[cases("[5, -343, 5e-324] => [1.709975946676697, -7, 1.7031839360032603e-108]", "[] => []")]
    fn cube_root(x: Vector[n](U)) -> Vector[n](U^(1/3)) { each as exponential::cube_root }

    /// x_i^y_i, where anything to the power 0 is 1. A negative x_i takes whole exponents only.
    #[operation("vector.elementwise-power@1", family = 12, opcode = 16, Rounded, "O(n)")]
    #[invalid("some x_i < 0 has a fractional y_i, or some x_i = 0 has y_i < 0")]
    #[cases("[2.5, -7, 0], [1.7, 3, 0] => [4.747861205827337, -343, 1]", "[-8], [0.5] => invalid")]
    #[samples(x = Between(0.25, 10.0), y = Between(-4.0, 4.0))]
    fn elementwise_power(x: Vector[n], y: Vector[n]) -> Vector[n] { each as exponential::power }

    /// 2^x_i. From -1075 down it is +0.
    #[operation("vector.binary-exponential@1", family = 13, opcode = 0, Rounded, "O(n)")]
    #[cases("[0.7, 10, -1074] => [1.624504792712471, 1024, 5e-324]", "[1024] => invalid")]
    #[samples(x = Between(-1080.0, 1023.0))]
    fn binary_exponential(x: Vector[n]) -> Vector[n] { each as exponential::binary_exponential }

    /// log2 x_i.
    #[operation("vector.binary-logarithm@1", family = 12, opcode = 19, Rounded, "O(n)")]
    #[invalid("some x_i <= 0")]
    #[cases("[5, 8, 5e-324] => [2.321928094887362, 3, -1074]", "[1, 0] => invalid")]
    #[samples(x = Positive)]
    fn binary_logarithm(x: Vector[n]) -> Vector[n] { each as exponential::binary_logarithm }

    /// log10 x_i.
    #[operation("vector.common-logarithm@1", family = 12, opcode = 20, Rounded, "O(n)")]
    #[invalid("some x_i <= 0")]
    #[cases("[5, 1000000000000000] => [0.6989700043360189, 15]", "[1, -1] => invalid")]
    #[samples(x = Positive)]
    fn common_logarithm(x: Vector[n]) -> Vector[n] { each as exponential::common_logarithm }

    /// ln(1 + x_i), without rounding the sum.
    #[operation("vector.log-one-plus@1", family = 12, opcode = 42, Rounded, "O(n)")]
    #[invalid("some x_i <= -1")]
    #[cases("[0.7, 1e-12] => [0.5306282510621704, 9.999999999995e-13]", "[-1] => invalid")]
    #[samples(x = Between(-0.999, 3.0))]
    fn log_one_plus(x: Vector[n]) -> Vector[n] { each as exponential::log_one_plus }

    /// erf x_i.
    #[operation("vector.error-function@1", family = 12, opcode = 43, Rounded, "O(n)")]
    #[cases("[0.3, -2, 6] => [0.3286267594591274, -0.9953222650189527, 1]", "[] => []")]
    #[samples(x = Between(-6.5, 6.5))]
    fn error_function(x: Vector[n]) -> Vector[n] { each as exponential::error_function }

    /// 1 - erf x_i, without rounding the error function.
    #[operation("vector.complementary-error-function@1", family = 20, opcode = 131, Rounded, "O(n)")]
    #[cases("[0.3, -2, 10] => [0.6713732405408726, 1.9953222650189528, 2.088487583762545e-45]", "[] => []")]
    #[samples(x = Between(-6.5, 27.5))]
    fn complementary_error_function(x: Vector[n]) -> Vector[n] { each as exponential::complementary_error_function }

    /// e^x_i - 1, without rounding the power.
    #[operation("vector.exponential-minus-one@1", family = 20, opcode = 130, Rounded, "O(n)")]
    #[cases("[0.7, -1e-12] => [1.0137527074704764, -9.999999999995e-13]", "[710] => invalid")]
    #[samples(x = Between(-5.0, 5.0))]
    fn exponential_minus_one(x: Vector[n]) -> Vector[n] { each as exponential::exponential_minus_one }

    /// sqrt(x_i^2 + y_i^2), with no overflow or underflow on the way.
    #[operation("vector.hypotenuse@1", family = 20, opcode = 132, Rounded, "O(n)")]
    #[cases("[3, 1, 1e-300], [-4, 1, 1e-300] => [5, 1.4142135623730951, 1.414213562373095e-300]", "[], [] => []")]
    fn hypotenuse(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each as exponential::hypotenuse }

    /// cos x_i, in radians. A huge element is reduced exactly.
    #[operation("vector.cosine@1", family = 12, opcode = 22, Rounded, "O(n)")]
    #[cases("[3, 0, 1e300] => [-0.9899924966004454, 1, -0.5753861119575491]", "[] => []")]
    fn cosine(x: Vector[n]) -> Vector[n] { each as circular::cosine }

    /// tan x_i, in radians, which is finite at every double.
    #[operation("vector.tangent@1", family = 12, opcode = 23, Rounded, "O(n)")]
    #[cases("[3, 1e300] => [-0.1425465430742778, 1.4214488238747245]", "[] => []")]
    fn tangent(x: Vector[n]) -> Vector[n] { each as circular::tangent }

    /// asin x_i, from -pi/2 to pi/2.
    #[operation("vector.arc-sine@1", family = 12, opcode = 24, Rounded, "O(n)")]
    #[invalid("some |x_i| > 1")]
    #[cases("[0.7, -1] => [0.775397496610753, -1.5707963267948966]", "[1.5] => invalid")]
    #[samples(x = Between(-1.0, 1.0))]
    fn arc_sine(x: Vector[n]) -> Vector[n] { each as circular::arc_sine }

    /// acos x_i, from 0 to pi.
    #[operation("vector.arc-cosine@1", family = 12, opcode = 25, Rounded, "O(n)")]
    #[invalid("some |x_i| > 1")]
    #[cases("[0.7, -1, 1] => [0.7953988301841436, 3.141592653589793, 0]", "[-1.5] => invalid")]
    #[samples(x = Between(-1.0, 1.0))]
    fn arc_cosine(x: Vector[n]) -> Vector[n] { each as circular::arc_cosine }

    /// atan x_i, from -pi/2 to pi/2.
    #[operation("vector.arc-tangent@1", family = 12, opcode = 26, Rounded, "O(n)")]
    #[cases("[5, -1e308] => [1.373400766945016, -1.5707963267948966]", "[] => []")]
    fn arc_tangent(x: Vector[n]) -> Vector[n] { each as circular::arc_tangent }

    /// The angle of the point (x_i, y_i), from -pi to pi. Either zero counts as +0.
    #[operation("vector.arc-tangent-2@1", family = 12, opcode = 27, Rounded, "O(n)")]
    #[cases("[-3, -0.0, -0.0], [5, -1, -0.0] => [-0.5404195002705842, 3.141592653589793, 0]", "[], [] => []")]
    fn arc_tangent_2(y: Vector[n], x: Vector[n]) -> Vector[n] { each as circular::arc_tangent_2 }

    /// sinh x_i.
    #[operation("vector.hyperbolic-sine@1", family = 12, opcode = 28, Rounded, "O(n)")]
    #[cases("[0.7, -710.25] => [0.7585837018395335, -1.4342530302495124e308]", "[711] => invalid")]
    #[samples(x = Between(-45.0, 45.0))]
    fn hyperbolic_sine(x: Vector[n]) -> Vector[n] { each as hyperbolic::hyperbolic_sine }

    /// cosh x_i.
    #[operation("vector.hyperbolic-cosine@1", family = 12, opcode = 29, Rounded, "O(n)")]
    #[cases("[0.7, 0, -710.25] => [1.255169005630943, 1, 1.4342530302495124e308]", "[711] => invalid")]
    #[samples(x = Between(-45.0, 45.0))]
    fn hyperbolic_cosine(x: Vector[n]) -> Vector[n] { each as hyperbolic::hyperbolic_cosine }

    /// tanh x_i.
    #[operation("vector.hyperbolic-tangent@1", family = 12, opcode = 30, Rounded, "O(n)")]
    #[cases("[0.7, 1e-7, -1000] => [0.6043677771171635, 9.999999999999966e-8, -1]", "[] => []")]
    #[samples(x = Between(-21.0, 21.0))]
    fn hyperbolic_tangent(x: Vector[n]) -> Vector[n] { each as hyperbolic::hyperbolic_tangent }

    /// asinh x_i.
    #[operation("vector.inverse-hyperbolic-sine@1", family = 12, opcode = 31, Rounded, "O(n)")]
    #[cases("[0.7, -1e308] => [0.6526665660823557, -709.889355822726]", "[] => []")]
    fn inverse_hyperbolic_sine(x: Vector[n]) -> Vector[n] { each as hyperbolic::inverse_hyperbolic_sine }

    /// acosh x_i, which is not negative.
    #[operation("vector.inverse-hyperbolic-cosine@1", family = 12, opcode = 32, Rounded, "O(n)")]
    #[invalid("some x_i < 1")]
    #[cases("[5, 1] => [2.2924316695611777, 0]", "[0.5] => invalid")]
    #[samples(x = Between(1.0, 10.0))]
    fn inverse_hyperbolic_cosine(x: Vector[n]) -> Vector[n] { each as hyperbolic::inverse_hyperbolic_cosine }

    /// atanh x_i.
    #[operation("vector.inverse-hyperbolic-tangent@1", family = 12, opcode = 33, Rounded, "O(n)")]
    #[invalid("some |x_i| >= 1")]
    #[cases("[0.7, -0.999] => [0.8673005276940531, -3.8002011672501994]", "[1] => invalid")]
    #[samples(x = Between(-0.999, 0.999))]
    fn inverse_hyperbolic_tangent(x: Vector[n]) -> Vector[n] {
        each as hyperbolic::inverse_hyperbolic_tangent
    }
}
