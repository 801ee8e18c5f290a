//! Identities that tie the regions of the special and complex functions to each other.

use mathblocks::Value;
use mathblocks_tests::{TestWorker, Worker, scalar};

fn apply(id: &str, operands: &[f64]) -> f64 {
    let operands: Vec<_> = operands.iter().map(|&value| scalar(value)).collect();
    let result = Worker::reference().apply(id, &operands).unwrap();
    result.as_scalar().unwrap_or_else(|| panic!("{id} is invalid at {operands:?}"))
}

fn incomplete_beta(x: f64, a: f64, b: f64) -> f64 {
    apply("special.regularized-incomplete-beta@1", &[x, a, b])
}

#[test]
fn log_gamma_keeps_its_recurrence_over_two_steps() {
    for x in (-240..240).map(|k| f64::from(k) / 8.0 + 0.0625).filter(|&x| x > 0.0 || x.floor() % 2.0 == 0.0) {
        let here = apply("special.log-gamma@1", &[x]);
        let later = apply("special.log-gamma@1", &[x + 2.0]);
        assert!((later - here - (x * (x + 1.0)).ln()).abs() < 2e-15 * (1.0 + here.abs()), "x = {x}");
    }
}

#[test]
fn beta_of_whole_numbers_is_a_reciprocal_of_a_binomial() {
    for a in 1..40_u32 {
        let mut expected = 1.0 / f64::from(a);
        for b in 1..40_u32 {
            assert!(
                (apply("special.beta@1", &[a.into(), b.into()]) / expected - 1.0).abs() < 1e-13,
                "{a}, {b}"
            );
            expected *= f64::from(b) / f64::from(a + b);
        }
    }
}

#[test]
fn the_incomplete_beta_function_is_a_binomial_tail() {
    // Pascal's rule adds only positive terms, so each probability stays within 1e-13.
    let x = 0.375;
    let mut masses = vec![1.0];
    for trials in 1..=600_usize {
        let mass = |k: usize| masses.get(k).copied().unwrap_or(0.0);
        masses = (0..=trials).map(|k| mass(k) * (1.0 - x) + mass(k.wrapping_sub(1)) * x).collect();
        for a in (1..=trials).filter(|_| [5, 30, 150, 600].contains(&trials)) {
            let actual = incomplete_beta(x, a as f64, (trials + 1 - a) as f64);
            let expected = masses[a..].iter().sum::<f64>();
            assert!((actual / expected - 1.0).abs() < 1e-13 - 2e-15 * expected.ln(), "{a} of {trials}");
        }
    }
}

#[test]
fn the_incomplete_beta_function_has_closed_forms_at_every_scale() {
    for b in (-30..=30).map(|k| 10.0_f64.powi(10 * k)) {
        for x in [0.1 / b, 1.0 / b, 5.0 / b, 0.3, 0.999].into_iter().filter(|&x| x < 1.0) {
            let expected = -(b * (-x).ln_1p()).exp_m1();
            let bound = 1e-13 - 2e-15 * expected.ln();
            assert!((incomplete_beta(x, 1.0, b) / expected - 1.0).abs() < bound, "x = {x:e}, b = {b:e}");
        }
        assert!((incomplete_beta(0.5, b, b) - 0.5).abs() < 5e-14, "b = {b:e}");
    }
}

#[test]
fn complex_roots_and_quotients_are_exact_on_squares_at_every_scale() {
    let worker = Worker::reference();
    for scale in (-530..=500).step_by(10).map(|exponent| 2.0_f64.powi(exponent)) {
        let root = Value::complex(3.0 * scale, -4.0 * scale).unwrap();
        let square = [Value::complex(-7.0 * scale * scale, -24.0 * scale * scale).unwrap()];
        assert_eq!(worker.apply("complex.square-root@1", &square).unwrap(), root);
        assert_eq!(worker.apply("complex.magnitude@1", &square).unwrap(), scalar(25.0 * scale * scale));
        assert_eq!(worker.apply("complex.divide@1", &[square[0].clone(), root.clone()]).unwrap(), root);
    }
}
