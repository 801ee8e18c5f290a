//! Workers, and the programs that stay on them.

use std::sync::{Arc, Mutex, PoisonError};

use mathblocks::{CpuOptions, Device, DeviceWorker, ErrorKind, Outputs, Placed, ResidentInPlace};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::calls::{check_cuda, detached, forks, note_cuda};
use crate::dlpack;
use crate::error::exception;
use crate::program::Program;
use crate::value::{Named, Value, on_host};

/// An error if this process cannot use the device.
pub fn check_device(worker: &DeviceWorker) -> PyResult<()> {
    worker.handover_stream().map_or(Ok(()), |_| check_cuda())
}

/// The machine's GPUs, each as its ordinal, name, compute capability, multiprocessors and bytes.
#[pyfunction]
#[allow(clippy::type_complexity)]
pub fn devices(py: Python<'_>) -> PyResult<Vec<(usize, String, (u32, u32), usize, u64)>> {
    check_cuda()?;
    let all = detached(py, DeviceWorker::cuda_devices)?.into_iter().inspect(|_| note_cuda());
    Ok(all
        .map(|gpu| (gpu.ordinal, gpu.name, gpu.compute_capability, gpu.multiprocessors, gpu.memory))
        .collect())
}

/// Something that holds threads. A forked child has none of them, so it must not even wait for their end.
pub struct OfProcess<T> {
    forks: usize,
    held: Option<Arc<T>>,
}

impl<T> OfProcess<T> {
    pub fn new(held: T) -> Self {
        Self { forks: forks(), held: Some(held.into()) }
    }

    /// It, unless it was made before a fork.
    pub fn get(&self) -> Option<Arc<T>> {
        self.held.clone().filter(|_| self.forks == forks())
    }
}

impl<T> Drop for OfProcess<T> {
    fn drop(&mut self) {
        if self.forks != forks() {
            std::mem::forget(self.held.take());
        }
    }
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Worker {
    device: Device,
    options: CpuOptions,
    /// It is locked only with the GIL, and so never across a fork.
    open: Mutex<OfProcess<mathblocks::Worker>>,
}

fn open(py: Python<'_>, device: Device, options: &CpuOptions) -> PyResult<OfProcess<mathblocks::Worker>> {
    let is_cuda = matches!(device, Device::Cuda(_));
    is_cuda.then(check_cuda).transpose()?;
    let worker = detached(py, || device.open(options.clone()))?;
    is_cuda.then(note_cuda);
    Ok(OfProcess::new(worker))
}

/// The outputs, and whether all are valid.
type Ran = (Vec<Value>, bool);

fn ran(outputs: Vec<Placed>) -> Ran {
    let are_valid = outputs.iter().all(|output| !matches!(output, Placed::Host(value) if !value.is_valid()));
    (outputs.into_iter().map(Value).collect(), are_valid)
}

/// An output may be an input, whose array the caller may go on to change.
fn owned(outputs: &Outputs) -> Vec<Placed> {
    outputs.iter().map(|(_, value)| Placed::Host(value.clone().into_owned())).collect()
}

fn placed<'a>(named: &'a Named) -> PyResult<Vec<(&'a str, Placed)>> {
    named.iter().map(|(name, value)| Ok((&**name, value.placed()?))).collect()
}

impl Worker {
    /// The library's worker, which a forked child opens again.
    pub fn get(&self, py: Python<'_>) -> PyResult<Arc<mathblocks::Worker>> {
        let lock = || self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().get();
        if let Some(worker) = known {
            return Ok(worker);
        }
        let opened = open(py, self.device, &self.options)?;
        *lock() = opened;
        self.get(py)
    }

    fn on_device(&self, py: Python<'_>) -> PyResult<DeviceWorker> {
        let mathblocks::Worker::Device(worker) = &*self.get(py)? else {
            let message = "only a GPU or the simulated device keeps arrays and programs, and this is the CPU";
            return Err(exception(ErrorKind::Unsupported(message.into()).into()));
        };
        Ok(worker.clone())
    }
}

#[pymethods]
impl Worker {
    #[new]
    fn new(
        py: Python<'_>,
        device: &str,
        threads: Option<usize>,
        memory_limit: Option<usize>,
    ) -> PyResult<Self> {
        let device = device.parse().map_err(exception)?;
        let options = threads.into_iter().fold(CpuOptions::default(), CpuOptions::threads);
        let options = memory_limit.into_iter().fold(options, CpuOptions::memory_limit);
        Ok(Self { open: open(py, device, &options)?.into(), device, options })
    }

    /// The one spelling of a device's name.
    #[staticmethod]
    fn device_named(device: &str) -> PyResult<String> {
        Ok(device.parse::<Device>().map_err(exception)?.to_string())
    }

    fn hardware(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.get(py)?.to_string())
    }

    fn run(&self, py: Python<'_>, program: &Program, inputs: Named) -> PyResult<Ran> {
        let worker = self.get(py)?;
        let inputs = on_host(&inputs)?;
        detached(py, || Ok(owned(&worker.run(&program.0, &inputs)?))).map(ran)
    }

    /// Where an output becomes invalid, as its message, line, row, column and element. Only the CPU can tell.
    #[allow(clippy::type_complexity)]
    fn diagnose(
        &self,
        py: Python<'_>,
        program: &Program,
        inputs: Named,
        output: &str,
    ) -> PyResult<Option<(String, String, [Option<usize>; 4])>> {
        let mathblocks::Worker::Cpu(cpu) = &*self.get(py)? else { return Ok(None) };
        let inputs = on_host(&inputs)?;
        let found = detached(py, || cpu.diagnose(&program.0, &inputs, output))?;
        Ok(found.map(|it| (it.to_string(), it.reason.to_string(), [it.line, it.row, it.column, it.element])))
    }

    fn compile(&self, py: Python<'_>, program: &Program, inputs: Named) -> PyResult<Resident> {
        let worker = self.on_device(py)?;
        let inputs = on_host(&inputs)?;
        let kept = Kept::Plain(detached(py, || worker.compile(&program.0, &inputs))?);
        Ok(Resident { worker, kept })
    }

    fn compile_in_place(&self, py: Python<'_>, program: &Program) -> PyResult<Resident> {
        let worker = self.on_device(py)?;
        let kept = Kept::InPlace(detached(py, || worker.compile_in_place(&program.0))?);
        Ok(Resident { worker, kept })
    }

    fn upload(&self, py: Python<'_>, value: &Value) -> PyResult<Value> {
        let worker = self.on_device(py)?;
        let value = value.host()?;
        detached(py, || Ok(Value(Placed::Device(worker.upload_array(value)?))))
    }

    fn handover_stream(&self, py: Python<'_>) -> PyResult<Option<u64>> {
        Ok(self.on_device(py)?.handover_stream())
    }

    /// The array in a DLPack capsule, and its shape.
    fn borrow(&self, capsule: &Bound<'_, PyCapsule>) -> PyResult<(Value, Vec<usize>)> {
        let (array, shape) = dlpack::import(capsule, &self.on_device(capsule.py())?)?;
        Ok((Value(Placed::Device(array)), shape))
    }
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Resident {
    worker: DeviceWorker,
    kept: Kept,
}

#[allow(clippy::large_enum_variant, reason = "it lies on Python's heap")]
enum Kept {
    Plain(mathblocks::Resident),
    InPlace(ResidentInPlace),
}

#[pymethods]
impl Resident {
    fn run(&self, py: Python<'_>, changes: Named) -> PyResult<Ran> {
        check_device(&self.worker)?;
        match &self.kept {
            Kept::Plain(resident) => {
                let changes = on_host(&changes)?;
                detached(py, || Ok(owned(&resident.run(&changes)?)))
            }
            Kept::InPlace(resident) => {
                let changes = placed(&changes)?;
                detached(py, || resident.run(&changes))
            }
        }
        .map(ran)
    }

    fn counters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let counters = detached(py, || match &self.kept {
            Kept::Plain(resident) => Ok(resident.counters()),
            Kept::InPlace(resident) => Ok(resident.counters()),
        })?;
        let named = [
            ("plans", counters.plans),
            ("kernels", counters.kernels),
            ("arena_bytes", counters.arena_bytes),
            ("uploads", counters.uploads),
            ("launches", counters.launches),
            ("downloads", counters.downloads),
            ("downloaded_bytes", counters.downloaded_bytes),
        ];
        pyo3::types::IntoPyDict::into_py_dict(named, py)
    }
}
