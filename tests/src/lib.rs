//! What the tests and the benchmarks share.

pub mod operands;
pub mod programs;
pub mod reference;
pub mod texts;

pub use mathblocks::Worker;
use mathblocks::{BatchInput, CpuOptions, DeviceWorker, Program, Result, Type, Value};
use mathblocks_ops::runtime::{Declaration, Isa, declarations};

/// The operations to test: all, or those that start with one of the comma-separated prefixes in `MATHBLOCKS_ONLY`.
/// `MATHBLOCKS_SHARD=k/n` keeps every n-th of them, from the k-th on.
pub fn selected() -> Vec<&'static Declaration> {
    let only = std::env::var("MATHBLOCKS_ONLY").unwrap_or_default();
    let chosen: Vec<_> =
        declarations().filter(|op| only.split(',').any(|prefix| op.id.starts_with(prefix))).collect();
    assert!(!chosen.is_empty(), "no operation starts with any of {only:?}");
    let shard = std::env::var("MATHBLOCKS_SHARD").unwrap_or_else(|_| "0/1".into());
    let parse = |(first, step): (&str, &str)| first.parse().ok().zip(step.parse().ok());
    let (first, step) = shard.split_once('/').and_then(parse).expect("a shard such as 0/8");
    chosen.into_iter().skip(first).step_by(step).collect()
}

/// The whole number in an environment variable, or else the default.
pub fn setting(name: &str, default: usize) -> usize {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number"));
    std::env::var(name).map_or(default, parse)
}

/// What `check` gives for each of the [`selected`] operations. They run side by side, and so does the compiling of their kernels.
pub fn for_selected<T: Send>(check: impl Fn(&'static Declaration) -> T + Sync) -> Vec<T> {
    on_all_cores(selected().into_iter(), check)
}

/// What `check` gives for each item, in any order. Each core takes the next item.
pub fn on_all_cores<I: Iterator + Send, T: Send>(items: I, check: impl Fn(I::Item) -> T + Sync) -> Vec<T> {
    let queue = std::sync::Mutex::new(items);
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let work = || std::iter::from_fn(|| queue.lock().ok()?.next()).map(&check).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let all: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        all.into_iter().flat_map(|thread| thread.join().expect("no check fails")).collect()
    })
}

/// One operation on inputs named `0`, `1`, ..., with the output `result`.
pub fn single(id: &str, operands: &[Value]) -> Result<Program> {
    let mut builder = Program::builder();
    let inputs = named(operands)
        .iter()
        .map(|(name, value)| builder.input(name, value.ty()))
        .collect::<Result<Vec<_>>>()?;
    let result = builder.apply(id, &inputs)?;
    builder.output("result", result)?.build()
}

/// The inputs of [`single`].
pub fn named(operands: &[Value]) -> Vec<(&'static str, Value)> {
    ["0", "1", "2", "3", "4", "5"].into_iter().zip(operands.iter().cloned()).collect()
}

/// Those of the inputs that a program has.
pub fn own_inputs<'a>(program: &Program, inputs: &[(&'a str, Value)]) -> Vec<(&'a str, Value)> {
    inputs.iter().filter(|(name, _)| program.inputs().any(|(input, _)| input == *name)).cloned().collect()
}

/// A vector of finite numbers.
pub fn vector(elements: impl IntoIterator<Item = f64>) -> Value {
    Value::vector(elements.into_iter().collect()).expect("finite elements")
}

/// A finite scalar.
pub fn scalar(value: f64) -> Value {
    Value::scalar(value).expect("a finite number")
}

/// The workers that tests compare, and single operations on them.
pub trait TestWorker: Sized {
    /// One thread with the widest instruction set: what the others are compared with.
    fn reference() -> Self;
    /// Two threads with each instruction set that this processor has, and five with the widest.
    fn cpus() -> Vec<Self>;
    /// All [`cpus`](Self::cpus), and this device.
    fn cpus_and(device: &DeviceWorker) -> Vec<Self>;
    /// The simulated device.
    fn simulated() -> Self;
    /// The simulated device, or the first GPU if `MATHBLOCKS_GPU` is set.
    fn device() -> Self;
    /// The first GPU.
    fn gpu() -> Self;
    /// Runs one operation on each set of operands, as one batch.
    fn apply_to_each(&self, id: &str, samples: &[Vec<Value>]) -> Vec<Value>;
    /// Runs one operation.
    fn apply(&self, id: &str, operands: &[Value]) -> Result<Value>;
}

impl TestWorker for Worker {
    fn reference() -> Self {
        Self::Cpu(CpuOptions::default().threads(1).build().expect("a CPU worker"))
    }

    fn cpus() -> Vec<Self> {
        let available = Isa::NAMES.into_iter().filter(|name| Isa::named(name).is_some());
        let options = available.map(|name| CpuOptions::default().threads(2).instruction_set(name));
        options
            .chain([CpuOptions::default().threads(5)])
            .map(|o| Self::Cpu(o.build().expect("a CPU worker")))
            .collect()
    }

    fn cpus_and(device: &DeviceWorker) -> Vec<Self> {
        Self::cpus().into_iter().chain([Self::Device(device.clone())]).collect()
    }

    fn simulated() -> Self {
        Self::Device(DeviceWorker::simulated())
    }

    fn device() -> Self {
        if std::env::var_os("MATHBLOCKS_GPU").is_some() { Self::gpu() } else { Self::simulated() }
    }

    fn gpu() -> Self {
        Self::Device(DeviceWorker::cuda(0).expect("a GPU"))
    }

    fn apply_to_each(&self, id: &str, samples: &[Vec<Value>]) -> Vec<Value> {
        let run = || {
            let mut builder = Program::builder();
            let open = |(name, value): &(&str, Value)| {
                builder.input(name, Type::new(value.kind()).with_unit(value.unit())?)
            };
            let inputs = named(&samples[0]).iter().map(open).collect::<Result<Vec<_>>>()?;
            let result = builder.apply(id, &inputs)?;
            let program = builder.output("result", result)?.build()?;
            let columns: Vec<Vec<_>> =
                (0..inputs.len()).map(|k| samples.iter().map(|sample| sample[k].clone()).collect()).collect();
            let given =
                program.inputs().zip(&columns).map(|((name, _), column)| (name, BatchInput::Values(column)));
            self.run_batch(&program, &given.collect::<Vec<_>>())
        };
        let batch = run().unwrap_or_else(|error| panic!("{id} on {self}: {error}"));
        (0..samples.len()).map(|row| batch.value("result", row).expect("a row for each sample")).collect()
    }

    fn apply(&self, id: &str, operands: &[Value]) -> Result<Value> {
        Ok(self.run(&single(id, operands)?, &named(operands))?["result"].clone())
    }
}

/// The README's example is a test.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/formulas.md")]
struct Formulas;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/fitting.md")]
struct Fitting;

#[cfg(doctest)]
#[doc = include_str!("../../docs/searches.md")]
struct Searches;
