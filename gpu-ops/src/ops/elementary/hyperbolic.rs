//! The hyperbolic functions and their inverses.

use crate::declare::prelude::*;
use crate::math::{acosh, asinh, atanh, cosh, sinh, tanh};

operations! {
    /// sinh x.
    #[operation("scalar.hyperbolic-sine@1", family = 6, opcode = 28, Rounded, "O(1)")]
    #[derivative("cosh(x) * dx")]
    #[cases(
        "0.3 => 0.3045202934471426",
        "-710.25 => -1.4342530302495124e308",
        "-0.0 => -0.0",
        "711 => invalid"
    )]
    #[samples(x = Between(-45.0, 45.0))]
    fn hyperbolic_sine(x: Scalar) -> Scalar { each sinh::fast(x) => sinh::slow(x) }

    /// cosh x.
    #[operation("scalar.hyperbolic-cosine@1", family = 6, opcode = 29, Rounded, "O(1)")]
    #[derivative("sinh(x) * dx")]
    #[cases("0.3 => 1.0453385141288605", "-710.25 => 1.4342530302495124e308", "0 => 1", "711 => invalid")]
    #[samples(x = Between(-45.0, 45.0))]
    fn hyperbolic_cosine(x: Scalar) -> Scalar { each cosh::fast(x) => cosh::slow(x) }

    /// tanh x.
    #[operation("scalar.hyperbolic-tangent@1", family = 6, opcode = 30, Rounded, "O(1)")]
    #[derivative("dx / cosh(clamp(x, -400, 400)) / cosh(clamp(x, -400, 400))")]
    #[cases("0.3 => 0.2913126124515909", "1e-7 => 9.999999999999966e-08", "-1000 => -1", "-0.0 => -0.0")]
    #[samples(x = Between(-21.0, 21.0))]
    fn hyperbolic_tangent(x: Scalar) -> Scalar { each tanh::fast(x) => tanh::slow(x) }

    /// asinh x.
    #[operation("scalar.inverse-hyperbolic-sine@1", family = 6, opcode = 31, Rounded, "O(1)")]
    #[derivative("dx / hypot(x, 1)")]
    #[cases("0.3 => 0.29567304756342244", "-1e308 => -709.889355822726", "-0.0 => -0.0")]
    fn inverse_hyperbolic_sine(x: Scalar) -> Scalar { each asinh::fast(x) => asinh::slow(x) }

    /// acosh x, which is not negative.
    #[operation("scalar.inverse-hyperbolic-cosine@1", family = 6, opcode = 32, Rounded, "O(1)")]
    #[invalid("x < 1")]
    #[derivative("guarded(dx / (sqrt(x - 1) * sqrt(x + 1)))")]
    #[cases("3 => 1.762747174039086", "1e308 => 709.889355822726", "1 => 0", "0.5 => invalid")]
    #[samples(x = Between(1.0, 10.0))]
    fn inverse_hyperbolic_cosine(x: Scalar) -> Scalar { each acosh::fast(x) => acosh::slow(x) }

    /// atanh x.
    #[operation("scalar.inverse-hyperbolic-tangent@1", family = 6, opcode = 33, Rounded, "O(1)")]
    #[invalid("|x| >= 1")]
    #[derivative("dx / ((1 - x) * (1 + x))")]
    #[cases(
        "0.3 => 0.3095196042031117",
        "-0.9999999999999999 => -18.714973875118524",
        "-0.0 => -0.0",
        "1 => invalid"
    )]
    #[samples(x = Between(-1.0, 1.0))]
    fn inverse_hyperbolic_tangent(x: Scalar) -> Scalar { each atanh::fast(x) => atanh::slow(x) }
}
