//! Values, types and units.

use mathblocks::{Complex, Edge, Kind, Point, Run, Type, Unit, Value};
use mathblocks_tests::{scalar, vector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn round_trip(value: &Value) -> Value {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

#[test]
fn every_kind_round_trips_through_json() {
    let z = Complex { re: 0.1, im: -0.0 };
    let unit = Unit::from_exponents([(1, 1), (0, 1), (2, -4), (0, 1)]).unwrap();
    let values = [
        scalar(-0.0).with_unit(unit),
        Ok(Value::boolean(true)),
        Value::complex(1.0, 5e-324),
        Value::vector(vec![]),
        Value::boolean_vector([true, false, true]),
        Value::matrix(2, 1, vec![1.0, f64::MAX]),
        Value::complex_vector(vec![z]),
        Value::complex_matrix(1, 2, vec![z, z]),
        Value::point_set(vec![Point { x: 1.0, y: 2.0 }]),
        Value::graph(4, vec![Edge { from: 3, to: 0, weight: -1.5 }]),
        Value::run_set(vec![Run { start: 2, length: 3, value: 0.5 }]),
        Value::series(vec![f64::NAN, -0.0]),
        Value::frame(1, 2, vec![1.5, f64::INFINITY]),
    ]
    .map(Result::unwrap);
    assert_eq!(values.each_ref().map(Value::kind), Kind::ALL);
    for value in values.into_iter().chain(Kind::ALL.iter().map(|&kind| Value::invalid(kind))) {
        assert_eq!(round_trip(&value), value);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_finite_number_keeps_its_bits_in_json(bits in prop::collection::vec(any::<u64>(), 50)) {
        let value = vector(bits.into_iter().map(f64::from_bits).filter(|x| x.is_finite()));
        prop_assert_eq!(round_trip(&value), value);
    }
}

#[test]
fn a_value_takes_its_vec_and_a_clone_shares_it() {
    let elements = vec![1.0; 1000];
    let address = elements.as_ptr();
    let value = Value::vector(elements).unwrap();
    assert_eq!([value.clone(), value].map(|value| value.as_reals().unwrap().as_ptr()), [address; 2]);
    let points = vec![Point::default(); 10];
    let address = points.as_ptr();
    assert_eq!(Value::point_set(points).unwrap().as_points().unwrap().as_ptr(), address);
}

#[test]
fn what_is_no_value_is_refused_with_its_cause() {
    let unit = Unit::from_exponents([(1, 1); 4]).unwrap();
    for (result, cause) in [
        (Value::scalar(f64::NAN), "not finite"),
        (Value::vector(vec![0.0, f64::INFINITY]), "element 1"),
        (Value::matrix(2, 2, vec![0.0; 3]), "cannot have 3 elements"),
        (Value::matrix(0, 2, vec![]), "at least one row"),
        (Value::graph(2, vec![Edge { from: 0, to: 2, weight: 1.0 }]), "2 vertices"),
        (Value::graph(1 << 31, vec![]), "exceeds the limit"),
        (Value::boolean(true).with_unit(unit), "has no unit"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(Type::vector().with_sizes(&[Some(1), Some(2)]).is_err());
}

#[test]
fn units_are_exact_rationals() {
    let length = Unit::from_exponents([(1, 1), (0, 1), (0, 1), (0, 1)]).unwrap();
    let third = length.pow(1, 3).unwrap();
    assert_eq!(third.times(third).unwrap().times(third).unwrap(), length);
    assert_eq!(length.times(length.pow(-2, 2).unwrap()).unwrap(), Unit::DIMENSIONLESS);
    assert!(length.pow(i32::MAX, 1).unwrap().times(length).is_err());
    assert!(Unit::from_exponents([(1, 0); 4]).is_err());
}

#[test]
fn the_two_zeros_are_different_values() {
    assert_ne!(scalar(0.0), scalar(-0.0));
    assert_ne!(vector([0.0]).digest(), vector([-0.0]).digest());
}

#[test]
fn a_borrowed_value_shares_its_owners_numbers() {
    let numbers: std::sync::Arc<[f64]> = [1.0, 2.0, 3.0, 4.0].into();
    let matrix = Value::borrowed_matrix(2, 2, numbers.clone()).unwrap();
    assert!(std::ptr::eq(matrix.as_reals().unwrap(), &*numbers));
    assert_eq!(matrix, Value::matrix(2, 2, numbers.to_vec()).unwrap());

    let program = mathblocks::Program::from_text("input x: matrix; output y = det(x)").unwrap();
    for device in ["cpu", "simulated"] {
        let outputs =
            mathblocks::Worker::open(device).unwrap().run(&program, &[("x", matrix.clone())]).unwrap();
        assert_eq!(outputs["y"].as_scalar(), Some(-2.0));
    }
    drop(matrix);
    assert_eq!(std::sync::Arc::strong_count(&numbers), 1);
    assert!(
        Value::borrowed_vector([1.0, f64::NAN]).is_err() && Value::borrowed_matrix(3, 2, numbers).is_err()
    );
}
