//! NumPy's arrays and ours, each in the other's memory.

#![allow(unsafe_code)]

use numpy::ndarray::ArrayViewD;
use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The elements of a contiguous array, for any thread.
pub struct Borrowed<T> {
    elements: *const [T],
    pub shape: Vec<usize>,
    _array: Py<PyAny>,
}

// SAFETY: it stands for a shared slice, and a `Py` may be dropped on any thread.
unsafe impl<T: Sync> Send for Borrowed<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Borrowed<T> {}

impl<T: numpy::Element> Borrowed<T> {
    pub fn of(array: &Bound<'_, PyArrayDyn<T>>) -> PyResult<Self> {
        if !array.is_c_contiguous() || !array.data().is_aligned() {
            return Err(PyValueError::new_err("the array is not contiguous and aligned"));
        }
        let elements = std::ptr::slice_from_raw_parts(array.data(), array.len());
        Ok(Self { elements, shape: array.shape().into(), _array: array.clone().into_any().unbind() })
    }
}

impl<T> AsRef<[T]> for Borrowed<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: NumPy neither frees nor moves the elements of an array to which we hold a reference. As with NumPy's own
        // functions, other threads must not write to it during a call; the package copies what it keeps for longer.
        unsafe { &*self.elements }
    }
}

/// Keeps the memory of an array that NumPy shows.
#[pyclass(frozen, module = "mathblocks._native")]
struct Owner {
    _memory: Box<dyn Send + Sync>,
}

/// # Safety
/// `start` addresses the elements of this shape, which stay in their place while `owner` lives.
unsafe fn view<'py>(
    py: Python<'py>,
    shape: &[usize],
    start: *const f64,
    owner: impl Send + Sync + 'static,
) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
    let owner = Bound::new(py, Owner { _memory: Box::new(owner) })?.into_any();
    // SAFETY: the caller's duty, and the array holds the owner.
    Ok(unsafe { PyArrayDyn::borrow_from_array(&ArrayViewD::from_shape_ptr(shape, start), owner) })
}

fn shape_of(value: &mathblocks::Value) -> Vec<usize> {
    value.ty().sizes().into_iter().flatten().collect()
}

/// The cells of a value, if it has such, as an array that cannot be written.
pub fn shared<'py>(py: Python<'py>, value: &mathblocks::Value) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(cells) = value.as_cells() else { return Ok(None) };
    // SAFETY: a value has a cell for each place, and its clone shares them.
    let array = unsafe { view(py, &shape_of(value), cells.as_ptr(), value.clone()) }?;
    array.readwrite().make_nonwriteable();
    Ok(Some(array.into_any()))
}

/// The cells of a value, if it has such, as an array that is the caller's own.
pub fn owned(py: Python<'_>, value: mathblocks::Value) -> PyResult<Option<Bound<'_, PyAny>>> {
    let shape = shape_of(&value);
    let Some(mut numbers) = value.into_numbers() else { return Ok(None) };
    let start = numbers.as_mut().as_mut_ptr();
    // SAFETY: there is a number for each place, on the heap, and nothing else reaches them.
    Ok(Some(unsafe { view(py, &shape, start, numbers) }?.into_any()))
}
