//! Every element-wise function of scalars has a vector form with the same bits.

use mathblocks::{Kind, Value};
use mathblocks_ops::runtime::{Declaration, Form, declarations};
use mathblocks_tests::operands::{Data, operands};
use mathblocks_tests::{TestWorker, Worker, scalar};

fn vector_form(of: &Declaration) -> &'static Declaration {
    let (group, name) = of.id.split_once('.').unwrap();
    let id = match (group, name) {
        ("boolean", _) => format!("boolean-vector.{name}"),
        (_, "minimum@1" | "maximum@1" | "power@1") => format!("vector.elementwise-{name}"),
        _ => format!("vector.{name}"),
    };
    declarations().find(|operation| operation.id == id).unwrap_or_else(|| panic!("{id} is missing"))
}

fn element(value: &Value, i: usize) -> Value {
    match value.kind() {
        Kind::Vector => scalar(value.as_reals().unwrap()[i]),
        Kind::BooleanVector => Value::boolean(value.as_flags().unwrap()[i].get()),
        _ => value.clone(),
    }
}

#[test]
fn vector_forms_have_the_bits_of_their_scalar_functions() {
    const N: usize = 20;
    let worker = Worker::reference();
    let functions = declarations().filter(|operation| {
        matches!(operation.form, Form::Elementwise(_))
            && matches!(operation.result.kind, Kind::Scalar | Kind::Boolean)
            // Draws have vector forms of their own, and the functions of family 18 reach arrays through `each-cell:`.
            && !operation.id.contains("sobol")
            && !operation.id.starts_with("random.")
            && operation.family != 18
    });
    for function in functions {
        let form = vector_form(function);
        for data in Data::ALL {
            let operands = operands(form, N, true, data, 1);
            let whole = worker.apply(form.id, &operands).unwrap();
            let alone = (0..N).map(|i| {
                worker
                    .apply(function.id, &Vec::from_iter(operands.iter().map(|value| element(value, i))))
                    .unwrap()
            });
            let alone: Vec<_> = alone.collect();
            assert_eq!(whole.is_valid(), alone.iter().all(Value::is_valid), "{} on {data:?}", form.id);
            if whole.is_valid() {
                assert_eq!(
                    Vec::from_iter((0..N).map(|i| element(&whole, i))),
                    alone,
                    "{} on {data:?}",
                    form.id
                );
            }
        }
    }
}
