//! Programs whose arrays come from a device's memory and stay there.

use std::sync::{Mutex, PoisonError};

use super::{Counters, DeviceArray, DeviceWorker, Resident, refuse_custom};
use crate::{Error, ErrorKind, Outputs, Program, Result, Type, Value};

/// An input or an output, on the host or on a device.
#[derive(Clone, Debug)]
pub enum Placed {
    /// A value of any kind.
    Host(Value),
    /// An array.
    Device(DeviceArray),
}

impl Placed {
    /// Its type.
    pub fn ty(&self) -> Type {
        match self {
            Self::Host(value) => value.ty(),
            Self::Device(array) => array.ty(),
        }
    }

    /// Its value, which is downloaded if need be.
    ///
    /// # Errors
    /// As for [`DeviceArray::download`].
    pub fn to_value(&self) -> Result<Value> {
        self.to_input(self.ty())
    }

    /// As [`to_value`](Self::to_value), for an input of this type.
    ///
    /// # Errors
    /// As there.
    pub fn to_input(&self, declared: Type) -> Result<Value> {
        match self {
            Self::Host(value) => Ok(value.clone()),
            Self::Device(array) => array.download_as(array.type_for(declared)),
        }
    }
}

impl Outputs {
    /// The outputs that a [run in place](DeviceWorker::run_in_place) of this program gave, on the host.
    ///
    /// # Errors
    /// If there is not one for each output, or as for [`DeviceArray::download`].
    pub fn download(program: &Program, outputs: &[Placed]) -> Result<Self> {
        if outputs.len() != program.outputs().len() {
            return Err(ErrorKind::Arity { expected: program.outputs().len(), found: outputs.len() }.into());
        }
        Ok(Self::new(program, outputs.iter().map(Placed::to_value).collect::<Result<_>>()?))
    }
}

/// As a [`Resident`] program, for [runs in place](DeviceWorker::run_in_place). Threads may share it; each call is atomic.
pub struct ResidentInPlace {
    worker: DeviceWorker,
    program: Program,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those of the last run that succeeded, in order.
    inputs: Vec<Placed>,
    resident: Option<Resident>,
    check: Option<Resident>,
}

impl DeviceWorker {
    /// Runs a program on inputs that may be on the device already, and gives its outputs in order. Those that are
    /// valid and [can be arrays](DeviceArray::holds) stay there, in one new block of memory.
    ///
    /// Kernels read the arrays where they lie. One that another library may have written is first checked, in a
    /// pass on the device; if it is a series or a frame with holes, a second pass copies it there with our own NaN. The host drives
    /// loops and gates, so the arrays of such a program pass through it.
    ///
    /// ```
    /// use mathblocks::{DeviceWorker, Placed, Program, Value};
    ///
    /// let program = Program::from_text("input x: vector; output y = x * x")?;
    /// let gpu = DeviceWorker::simulated(); // or DeviceWorker::cuda(0)?
    /// let mut x = Placed::Device(gpu.upload_array(&Value::vector(vec![2.0, 3.0])?)?);
    /// for _ in 0..2 {
    ///     x = gpu.run_in_place(&program, &[("x", x)])?.remove(0);
    /// }
    /// assert_eq!(x.to_value()?, Value::vector(vec![16.0, 81.0])?);
    /// # Ok::<(), mathblocks::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`run`](Self::run), or if an array is another worker's, or has a number that its input cannot hold.
    pub fn run_in_place(&self, program: &Program, inputs: &[(&str, Placed)]) -> Result<Vec<Placed>> {
        self.compile_in_place(program)?.run(inputs)
    }

    /// A program that keeps its plan and its inputs between [runs in place](Self::run_in_place). The first run plans it.
    ///
    /// # Errors
    /// If it has an operation from the user's own [`Catalog`](crate::Catalog).
    pub fn compile_in_place(&self, program: &Program) -> Result<ResidentInPlace> {
        refuse_custom(program, &program.schedule().steps)?;
        Ok(ResidentInPlace { worker: self.clone(), program: program.clone(), state: Mutex::default() })
    }
}

impl ResidentInPlace {
    /// Replaces some inputs, and runs. The first run needs all but the parameters. Arrays on the device are read as they are now.
    ///
    /// # Errors
    /// As for [`DeviceWorker::run_in_place`]. The old inputs then stay.
    pub fn run(&self, changes: &[(&str, Placed)]) -> Result<Vec<Placed>> {
        let Self { worker, program, .. } = self;
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut inputs = Vec::new();
        let mut uploads = Vec::new();
        for (k, (node, change)) in program.input_nodes().zip(program.match_inputs(changes)?).enumerate() {
            let name = node.name().unwrap_or_default();
            let ty = node.ty();
            let default = node.default_value().cloned().map(Placed::Host);
            let known = change.or(state.inputs.get(k)).or(default.as_ref());
            let input = known.ok_or_else(|| ErrorKind::MissingInput(name.into()))?;
            inputs.push(input.clone());
            let value = match input {
                Placed::Host(_) if change.is_none() && state.resident.is_some() => continue,
                Placed::Device(array) if !array.memory.belongs_to(worker) => {
                    Err(Error::unfit("the array", "one of this worker", "another worker's"))
                }
                Placed::Device(array) if !program.runs_in_stages() => {
                    array.checked(array.type_for(ty), &mut state.check)
                }
                _ => input.to_input(ty),
            };
            uploads.push((name, value.map_err(|error| error.at(format_args!("input `{name}`")))?));
        }
        // After an error the plan is dropped, since it may hold some of the new inputs.
        let resident = match state.resident.take() {
            Some(resident) => resident.update(&uploads).map(|()| resident),
            None => Resident::leaving_arrays(worker, program, program.bind_owned(&uploads, &[])?),
        }?;
        let outputs = resident.execute()?;
        state.inputs = inputs;
        state.resident = Some(resident);
        let place = |(_, value): (_, &Value)| {
            let value = if value.device_payload().is_some() { value } else { &worker.upload_value(value)? };
            Ok(DeviceArray::of(value).map_or_else(|| Placed::Host(value.clone()), Placed::Device))
        };
        outputs.iter().map(place).collect()
    }

    /// What the program has asked of the device so far, apart from the checks of its inputs.
    pub fn counters(&self) -> Counters {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.resident.as_ref().map(Resident::counters).unwrap_or_default()
    }
}

impl std::fmt::Debug for ResidentInPlace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ResidentInPlace").field(&self.counters()).finish()
    }
}
