//! The public functions of `math` against an oracle. `examples/verify_math.rs` does the same at length.

mod arguments;
mod subjects;

use std::f64::consts::{FRAC_PI_2, LN_2, PI};

use arguments::Random;
use mathblocks_ops::math;
use subjects::{DOUBLES, FLOATS, Float, Subject};

/// Limits of domains, ranges and stages, with their neighbours, in both signs.
fn special_values() -> Vec<f64> {
    let powers =
        [-1074, -1022, -900, -450, -149, -126, -54, -27, -10, 36, 51, 52, 53, 128, 200, 450, 500, 1000, 1023];
    let exponents = [126.0, 128.0, 149.0, 150.0, 1022.0, 1024.0, 1074.0, 1075.0];
    let others = [0.0, 0.5, 1.0, 2.0, 3.0, 6.0, 20.0, 27.0, 40.0, 700.0, 708.0, 746.0, 1e22, FRAC_PI_2, PI];
    // The double nearest a multiple of pi / 2, and where sinh overflows.
    let extremes = [6381956970095103.0 * 2_f64.powi(797), 1025.0 * LN_2, f64::INFINITY];
    let limits_of_erfc = [5.0, 26.5, 27.226017111108362, 27.3];
    (powers.map(|exponent| f64::from(exponent).exp2()).into_iter())
        .chain(exponents.into_iter().flat_map(|exponent| [exponent, exponent * LN_2]))
        .chain(others)
        .chain(extremes)
        .chain(limits_of_erfc)
        .flat_map(|x| [x.next_down(), x, x.next_up()])
        .chain([f64::NAN, f64::from_bits(0x7ff8_0000_0000_0001)])
        .flat_map(|x| [x, -x])
        .collect()
}

fn pairs<T: Copy>(values: &[T]) -> impl Iterator<Item = [T; 2]> {
    values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y]))
}

fn assert_right<T: Float>(subject: &Subject<T>, arguments: impl Iterator<Item = [T; 2]>) {
    let faults = subject.faults(arguments, 1);
    assert!(faults.is_empty(), "{} wrong: {:#?}", faults.len(), &faults[..faults.len().min(8)]);
}

fn check_drawn<T: Float>(subjects: &[Subject<T>]) {
    let mut random = Random(1);
    for subject in subjects {
        assert_right(subject, (0..30_000).map(|_| (subject.draw)(&mut random)));
    }
}

fn check_special<T: Float>(subjects: &[Subject<T>], values: &[T]) {
    for subject in subjects {
        match subject.arity {
            1 => assert_right(subject, values.iter().map(|&x| [x; 2])),
            _ => assert_right(subject, pairs(values)),
        }
    }
}

fn named<'a, T>(subjects: &'a [Subject<T>], name: &str) -> &'a Subject<T> {
    subjects.iter().find(|subject| subject.name == name).unwrap()
}

#[test]
fn drawn_arguments_round_correctly() {
    check_drawn(DOUBLES);
    check_drawn(FLOATS);
}

#[test]
fn special_values_follow_ieee_754() {
    let values = special_values();
    check_special(DOUBLES, &values);
    check_special(FLOATS, &values.iter().map(|&x| x as f32).collect::<Vec<_>>());
}

#[test]
fn powers_at_a_midpoint_go_to_even() {
    // Converting an integer rounds to even.
    for (root, degree) in [(3_u64, 34), (5, 23), (7, 19), (208_067, 3), (94_906_267, 2), (1553, 5)] {
        let expected = root.pow(degree) as f64;
        assert_eq!(math::pow(root as f64, degree.into()), expected);
        if root < 1 << 26 {
            assert_eq!(math::pow((root * root) as f64, f64::from(degree) / 2.0), expected);
        }
    }
    assert_eq!(math::pow(2_f64.powi(-512), 1075.0 / 512.0), 0.0);
    assert_eq!(math::pow(3.0 * 2_f64.powi(-215), 5.0), f64::from_bits(122));
    assert_eq!(math::powf(4097.0, 2.0), (4097 * 4097) as f32);
    assert_eq!(math::powf(259.0 * 259.0, 1.5), (259 * 259 * 259) as f32);
}

#[test]
fn lengths_at_and_beside_a_midpoint_round_correctly() {
    let mut random = Random(3);
    let mut midpoints = 0;
    for _ in 0..4000 {
        // Euclid's triples, with sides below 2^53 and a hypotenuse that is often odd and above.
        let m = random.whole(84_000_000, 94_000_000) as u64;
        let n = random.whole(35_000_000, 47_000_000) as u64;
        let [x, y, length] = [m * m - n * n, 2 * m * n, m * m + n * n];
        midpoints += u32::from(length > 1 << 53 && length % 2 == 1);
        // Converting an integer rounds to even.
        assert_eq!(math::hypot(x as f64, y as f64), length as f64);
        let unit = 2_f64.powi(random.whole(-1020, 970));
        let [x, y] = [x as f64 * unit, y as f64 * unit];
        // Beside a long side, this short one adds half an ulp, but for 2^-53 of that.
        let short = (x * (x.next_up() - x)).sqrt();
        // In units of the least subnormal, this length is just below k^2 + 1/2.
        let k = random.whole(1, 1 << 26) as u64;
        let hard = [[x, y], [x, short], [x, short.next_up()], [k * k, k].map(f64::from_bits)];
        assert_right(named(DOUBLES, "hypot"), hard.into_iter());
    }
    assert!(midpoints > 500, "{midpoints}");
}

#[test]
fn an_angle_at_a_subnormal_midpoint_goes_towards_zero() {
    assert_eq!(math::atan2(f64::from_bits(3), 2.0), f64::from_bits(1));
    assert_eq!(math::atan2(-f64::from_bits(7), 2.0), -f64::from_bits(3));
    assert_eq!(math::atan2(f64::from_bits((1 << 53) - 1), 2.0), f64::MIN_POSITIVE.next_down());
}

#[test]
fn arguments_close_to_a_midpoint_round_correctly() {
    // Short numbers near 0 and 1 make the leading terms of a series exact, so the next ones decide.
    let near = |k: i32| (-56..-20).map(move |exponent| f64::from(k) * 2_f64.powi(exponent));
    for subject in DOUBLES {
        assert_right(
            subject,
            (-40..40).flat_map(near).flat_map(|x| [[x, 1.0], [1.0 + x, 0.5], [1.0 + x, -1.0]]),
        );
    }
}

#[test]
fn inverses_of_midpoints_round_correctly() {
    // Where a function is nearly flat, the argument nearest a midpoint's inverse lands within 2^-100 of it.
    let halves = (0..2000).map(|k| f64::from(2 * k + 1) * 2_f64.powi(-54));
    let near_one = halves.clone().flat_map(|half| [half, -2.0 * half]).map(|gap| gap * PI.sqrt() / 2.0);
    assert_right(named(DOUBLES, "erfc"), near_one.map(|x| [x; 2]));
    assert_right(named(DOUBLES, "expm1"), halves.map(|half| [half.ln(); 2]));
}

/// The expected values are mpmath's, at 3,000 bits.
#[test]
fn arguments_near_a_pole_are_reduced_exactly() {
    let x = 6381956970095103.0 * 2_f64.powi(797);
    assert_eq!(
        [math::sin(x), math::cos(x), math::tan(x)],
        [1.0, -4.687165924254628e-19, -2.133485385753704e18]
    );
    assert_eq!(math::tan(2077407.9873164599), -965960868288.2422);
}

#[test]
fn floats_are_not_rounded_twice() {
    let hard = [0x3c41_3d3a, 0x4117_8feb, 0x4c5d_65a5, 0x65d8_90d3, 0x6f31_a8ec].map(f32::from_bits);
    assert!(hard.iter().all(|&x| math::log(x.into()) as f32 != core_math::logf(x)));
    assert_right(named(FLOATS, "logf"), hard.map(|x| [x; 2]).into_iter());
}

#[test]
fn basic_operations_are_exact_and_canonical() {
    let canonical = |x: f64| if x.is_nan() { f64::NAN } else { x }.to_bits();
    let values = special_values();
    let mut random = Random(2);
    for [x, y] in pairs(&values).chain((0..20_000).map(|_| random.point())) {
        let ordered = if x.total_cmp(&y).is_le() { [x, y] } else { [y, x] };
        let [least, most] = if x.is_nan() || y.is_nan() { [f64::NAN; 2] } else { ordered };
        let ours = [math::minimum(x, y), math::maximum(x, y), math::remainder(x, y)];
        assert_eq!(ours.map(f64::to_bits), [least, most, x % y].map(canonical), "{x:e}, {y:e}");
        let ours = [math::floor(x), math::ceil(x), math::trunc(x), math::round_ties_even(x)];
        assert_eq!(
            ours.map(f64::to_bits),
            [x.floor(), x.ceil(), x.trunc(), x.round_ties_even()].map(canonical)
        );
    }
}

#[test]
#[should_panic(expected = "differ in length")]
fn slices_must_match_in_length() {
    math::slice::pow(&[1.0; 3], &[1.0; 2], &mut [0.0; 3]);
}
