//! Types and values, and Python's numbers and arrays for them.

use mathblocks::table::{Array, Element};
use mathblocks::{DeviceArray, Kind, Placed};
use numpy::{Complex64, PyArray1, PyArrayDyn, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyFloat};

use crate::arrays::{self, Borrowed};
use crate::calls::{check_process, detached, detached_if_large};
use crate::dlpack;
use crate::error::{exception, malformed};
use crate::worker::check_device;

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Type(pub mathblocks::Type);

#[pymethods]
impl Type {
    /// A type as the formula language spells it.
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        check_process()?;
        let program = mathblocks::Program::from_text(&format!("input x: {text}\noutput x"));
        match program.as_ref().map(|program| Vec::from_iter(program.inputs())).as_deref() {
            Ok(&[(_, ty)]) => Ok(Self(ty)),
            _ => Err(exception(malformed(format_args!(
                "{text:?} is no type, as \"vector\" and \"matrix[?, 3]\" are"
            )))),
        }
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind().name()
    }

    #[getter]
    fn sizes(&self) -> Vec<Option<usize>> {
        self.0.sizes()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// A value on the host, or an array on a device.
#[pyclass(module = "mathblocks._native")]
pub struct Value(pub Placed);

/// Values by name, as Python passes them.
pub type Named<'py> = Vec<(String, PyRef<'py, Value>)>;

/// The same for the library, which takes them on the host.
pub fn on_host<'a>(named: &'a Named) -> PyResult<Vec<(&'a str, mathblocks::Value)>> {
    named.iter().map(|(name, value)| Ok((&**name, value.host()?.clone()))).collect()
}

fn from_reals(numbers: Borrowed<f64>, ty: mathblocks::Type) -> mathblocks::Result<mathblocks::Value> {
    use mathblocks::Value;
    match (ty.kind(), &numbers.shape[..]) {
        (Kind::Vector, [_]) => Value::borrowed_vector(numbers),
        (Kind::Series, [_]) => Value::borrowed_series(numbers),
        (Kind::Matrix, &[rows, columns]) => Value::borrowed_matrix(rows, columns, numbers),
        (Kind::Frame, &[rows, columns]) => Value::borrowed_frame(rows, columns, numbers),
        (_, shape) => Array::new(Element::Real, shape, numbers.as_ref().into())?.into_value(Some(ty)),
    }
}

/// A copy of any valid value, in the layout of a `.npy` file.
fn copy_of<'py>(py: Python<'py>, value: &mathblocks::Value) -> PyResult<Bound<'py, PyAny>> {
    let array = Array::of(value).ok_or_else(|| exception(malformed("an invalid value has no data")))?;
    let (element, shape, numbers) = array.into_parts();
    let pairs = numbers.chunks_exact(2).map(|pair| Complex64::new(pair[0], pair[1]));
    match (element, &numbers[..]) {
        (Element::Real, &[number]) if shape.is_empty() => number.into_bound_py_any(py),
        (Element::Boolean, &[number]) if shape.is_empty() => (number != 0.0).into_bound_py_any(py),
        (Element::Complex, &[re, im]) if shape.is_empty() => {
            Ok(pyo3::types::PyComplex::from_doubles(py, re, im).into_any())
        }
        (Element::Real, _) => Ok(PyArray1::from_vec(py, numbers).reshape(shape)?.into_any()),
        (Element::Boolean, _) => {
            Ok(PyArray1::from_iter(py, numbers.iter().map(|&word| word != 0.0)).into_any())
        }
        (Element::Complex, _) => Ok(PyArray1::from_iter(py, pairs).reshape(shape)?.into_any()),
    }
}

impl From<mathblocks::Value> for Value {
    fn from(value: mathblocks::Value) -> Self {
        Self(Placed::Host(value))
    }
}

impl Value {
    pub fn host(&self) -> PyResult<&mathblocks::Value> {
        let Placed::Host(value) = &self.0 else {
            return Err(exception(malformed("expected a value on the host, found an array on a device")));
        };
        Ok(value)
    }

    pub fn array(&self) -> PyResult<&DeviceArray> {
        let Placed::Device(array) = &self.0 else {
            return Err(exception(malformed("expected an array on a device, found a value on the host")));
        };
        check_device(array.worker()).map(|()| array)
    }

    /// It may be used on this process's devices.
    pub fn placed(&self) -> PyResult<Placed> {
        if self.is_on_device() { self.array().cloned().map(Placed::Device) } else { Ok(self.0.clone()) }
    }
}

#[pymethods]
impl Value {
    /// The value of a float, or of a contiguous array of float64 or complex128. It borrows the array where it can.
    #[new]
    fn new(py: Python<'_>, data: &Bound<'_, PyAny>, ty: &Type) -> PyResult<Self> {
        let ty = ty.0;
        let value = if let Ok(number) = data.cast::<PyFloat>() {
            Array::new(Element::Real, &[], vec![number.value()])
                .and_then(|lone| lone.into_value(Some(ty)))
                .map_err(exception)
        } else if let Ok(array) = data.cast::<PyArrayDyn<f64>>() {
            let numbers = Borrowed::of(array)?;
            detached_if_large(py, numbers.as_ref().len(), || from_reals(numbers, ty))
        } else {
            let pairs = Borrowed::of(data.cast::<PyArrayDyn<Complex64>>()?)?;
            detached_if_large(py, pairs.as_ref().len(), || {
                let numbers = pairs.as_ref().iter().flat_map(|z| [z.re, z.im]).collect();
                Array::new(Element::Complex, &pairs.shape, numbers)?.into_value(Some(ty))
            })
        };
        Ok(value?.with_unit(ty.unit()).map_err(exception)?.into())
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        serde_json::from_str::<mathblocks::Value>(text)
            .map(Self::from)
            .map_err(|error| exception(malformed(error)))
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(self.host()?).map_err(|error| exception(malformed(error)))
    }

    #[getter]
    fn r#type(&self) -> Type {
        Type(self.0.ty())
    }

    #[getter]
    fn invalid_reason(&self) -> Option<String> {
        let Placed::Host(value) = &self.0 else { return None };
        value.invalid_reason().map(|reason| reason.to_string())
    }

    #[getter]
    pub fn is_on_device(&self) -> bool {
        matches!(self.0, Placed::Device(_))
    }

    /// Its data. An array of real numbers shares the value's memory, and cannot be written.
    fn data<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let value = self.host()?;
        if let Some(number) = value.as_scalar() {
            return number.into_bound_py_any(py);
        }
        arrays::shared(py, value)?.map_or_else(|| copy_of(py, value), Ok)
    }

    /// Its data, which is now the caller's own. The value may be left invalid.
    fn take_data<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if self.host()?.as_cells().is_none() {
            return self.data(py);
        }
        let value = self.host()?.clone();
        self.0 = Placed::Host(mathblocks::Value::invalid(value.kind()));
        Ok(arrays::owned(py, value)?.expect("it has cells"))
    }

    /// It as an input of this type, on the host and in memory that nothing else can change.
    fn snapshot(&self, py: Python<'_>, ty: &Type) -> PyResult<Self> {
        let placed = self.placed()?;
        let count = placed.ty().sizes().into_iter().flatten().product();
        detached_if_large(py, count, || Ok(placed.to_input(ty.0)?.into_owned().into()))
    }

    /// The doubles of an array on a device, as they are.
    fn download<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let array = self.array()?;
        Ok(PyArray1::from_vec(py, detached(py, || array.numbers())?))
    }

    fn is_finite(&self, py: Python<'_>) -> PyResult<bool> {
        let array = self.array()?;
        detached(py, || array.is_finite())
    }

    fn dlpack_device(&self) -> PyResult<(i32, i32)> {
        Ok(dlpack::device_of(self.array()?.worker()))
    }

    fn to_dlpack<'py>(
        &self,
        py: Python<'py>,
        is_versioned: bool,
        copies: bool,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let array = self.array()?;
        let array = if copies { detached(py, || array.duplicate())? } else { array.clone() };
        dlpack::export(py, array, is_versioned, copies)
    }
}
