//! The correctly rounded functions, on contiguous arrays.

use mathblocks::math::slice;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::calls::detached_if_large;
use crate::error::{exception, malformed};

enum Function<T> {
    Unary(fn(&[T], &mut [T])),
    Binary(fn(&[T], &[T], &mut [T])),
}

fn of_doubles(name: &str) -> Option<Function<f64>> {
    macro_rules! by_name {
        ($($arity:ident: $($function:ident)+;)+) => {
            match name {
                $($(stringify!($function) => Some(Function::$arity(slice::$function)),)+)+
                _ => None,
            }
        };
    }
    by_name! {
        Unary: exp exp2 expm1 log log2 log10 log1p sqrt cbrt erf erfc sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
        Binary: pow atan2 hypot;
    }
}

fn of_singles(name: &str) -> Option<Function<f32>> {
    Some(match name {
        "exp" => Function::Unary(slice::expf),
        "exp2" => Function::Unary(slice::exp2f),
        "log" => Function::Unary(slice::logf),
        "log2" => Function::Unary(slice::log2f),
        "sqrt" => Function::Unary(slice::sqrtf),
        "pow" => Function::Binary(slice::powf),
        _ => return None,
    })
}

fn call<T: numpy::Element + Sync>(
    name: &str,
    function: Option<Function<T>>,
    operands: &[Bound<'_, PyAny>],
    results: &Bound<'_, PyArray1<T>>,
) -> PyResult<()> {
    let missing = || {
        malformed(format_args!("`{name}` has no correctly rounded form in {}", std::any::type_name::<T>()))
    };
    let function = function.ok_or_else(|| exception(missing()))?;
    let arrays = operands.iter().map(|operand| Ok(operand.cast::<PyArray1<T>>()?.try_readonly()?));
    let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
    let slices = arrays.iter().map(|array| array.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let py = results.py();
    let mut results = results.try_readwrite()?;
    let results = results.as_slice_mut()?;
    detached_if_large(py, results.len(), || {
        mathblocks::check_arithmetic()?;
        let fits = slices.iter().all(|operand| operand.len() == results.len());
        match (function, &slices[..]) {
            (Function::Unary(function), [x]) if fits => function(x, results),
            (Function::Binary(function), [x, y]) if fits => function(x, y, results),
            _ => return Err(malformed(format_args!("the operands do not fit `{name}` and its results"))),
        }
        Ok(())
    })
}

/// Fills `results` with a function of the operands. All are float64, or all float32.
#[pyfunction]
pub fn apply(name: &str, operands: Vec<Bound<'_, PyAny>>, results: &Bound<'_, PyAny>) -> PyResult<()> {
    match results.cast() {
        Ok(results) => call(name, of_doubles(name), &operands, results),
        Err(_) => call(name, of_singles(name), &operands, results.cast()?),
    }
}
