//! Times each slice form of `math` beside a loop over the `pxfm` crate, on one core.
//!
//! ```text
//! cargo run --release -p mathblocks-ops --example time_math
//! ```
//!
//! The arguments are uniform over an ordinary range and fit the second-level cache. The two sides
//! take turns, and each keeps its best time.

#[allow(dead_code)]
#[path = "../tests/math/arguments.rs"]
mod arguments;

use std::hint::black_box;
use std::time::Instant;

use arguments::Random;
use mathblocks_ops::math::slice;

const LENGTH: usize = 1 << 13;
const RUNS: usize = 200;

/// Nanoseconds for each element.
fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e9 / LENGTH as f64
}

macro_rules! compare {
    ($type:ty: $($name:ident, $peer:path, $($x:ident in $least:literal..$most:literal),+;)*) => {$({
        let mut random = Random(1);
        $(let $x: Vec<$type> = (0..LENGTH).map(|_| random.between($least, $most) as $type).collect();)+
        let mut results = vec![0.0; LENGTH];
        let mut ours = f64::MAX;
        let mut theirs = f64::MAX;
        for _ in 0..RUNS {
            $(let $x = &black_box(&$x)[..LENGTH];)+
            let results = &mut results[..LENGTH];
            ours = ours.min(time(|| slice::$name($($x,)+ results)));
            black_box(&results);
            theirs = theirs.min(time(|| (0..LENGTH).for_each(|k| results[k] = $peer($($x[k]),+))));
            black_box(&results);
        }
        println!("{:<8} {ours:>8.2} {theirs:>8.2} {:>8.2}", stringify!($name), theirs / ours);
    })*};
}

fn main() {
    println!("{:<8} {:>8} {:>8} {:>8}", "function", "ours, ns", "pxfm, ns", "speed-up");
    compare! { f64:
        exp, pxfm::f_exp, x in -20.0..20.0;
        exp2, pxfm::f_exp2, x in -20.0..20.0;
        pow, pxfm::f_pow, x in 0.0..10.0, y in -10.0..10.0;
        log, pxfm::f_log, x in 0.0..100.0;
        log2, pxfm::f_log2, x in 0.0..100.0;
        log10, pxfm::f_log10, x in 0.0..100.0;
        log1p, pxfm::f_log1p, x in -1.0..10.0;
        cbrt, pxfm::f_cbrt, x in -100.0..100.0;
        sin, pxfm::f_sin, x in -10.0..10.0;
        cos, pxfm::f_cos, x in -10.0..10.0;
        tan, pxfm::f_tan, x in -10.0..10.0;
        asin, pxfm::f_asin, x in -1.0..1.0;
        acos, pxfm::f_acos, x in -1.0..1.0;
        atan, pxfm::f_atan, x in -10.0..10.0;
        atan2, pxfm::f_atan2, y in -10.0..10.0, x in -10.0..10.0;
        sinh, pxfm::f_sinh, x in -10.0..10.0;
        cosh, pxfm::f_cosh, x in -10.0..10.0;
        tanh, pxfm::f_tanh, x in -5.0..5.0;
        asinh, pxfm::f_asinh, x in -10.0..10.0;
        acosh, pxfm::f_acosh, x in 1.0..10.0;
        atanh, pxfm::f_atanh, x in -1.0..1.0;
        erf, pxfm::f_erf, x in -4.0..4.0;
    }
    compare! { f32:
        expf, pxfm::f_expf, x in -20.0..20.0;
        exp2f, pxfm::f_exp2f, x in -20.0..20.0;
        logf, pxfm::f_logf, x in 0.0..100.0;
        log2f, pxfm::f_log2f, x in 0.0..100.0;
        sqrtf, pxfm::sqrtf, x in 0.0..100.0;
        powf, pxfm::f_powf, x in 0.0..10.0, y in -10.0..10.0;
    }
}
