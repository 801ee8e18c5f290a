//! Runs every operation and one nested graph in a CUDA C++ kernel, and compares them with the CPU.
//!
//! usage: consumer ARTIFACT_DIRECTORY [--link-only]

use std::error::Error;
use std::path::PathBuf;

use cust::device::DeviceAttribute::{ComputeCapabilityMajor, ComputeCapabilityMinor};
use cust::prelude::*;
use mathblocks::consumer::{self, Arena, Selection, SlotPlan};
use mathblocks::{CpuWorker, Operation, Program, Value};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const KERNEL: &str = include_str!("kernel.cu");

/// A slot, its plan, and the value that the CPU gives it.
type Node = (usize, SlotPlan, Value);

struct Work {
    cpu: CpuWorker,
    arena: Arena,
    /// The kernel's `Call`s.
    calls: Vec<[i32; 10]>,
    /// The first call of each block, and the end of the last block's.
    starts: Vec<i32>,
    results: Vec<(&'static str, Node)>,
}

impl Work {
    fn input(&mut self, value: Value) -> Result<Node> {
        Ok((self.arena.input(&value)?, SlotPlan::of(&value), value))
    }

    fn call(&mut self, id: &str, operands: &[Node]) -> Result<Node> {
        let mut builder = Program::builder();
        let constants = operands
            .iter()
            .map(|node| builder.constant(node.2.clone()))
            .collect::<mathblocks::Result<Vec<_>>>()?;
        let result = builder.apply(id, &constants)?;
        let expected = self.cpu.run(&builder.output("result", result)?.build()?, &[])?["result"].clone();

        let operation = Operation::find(id)?;
        let mut plan = operation.plan(&operands.iter().map(|node| node.1).collect::<Vec<_>>())?;
        if let Some(&[Some(vertices)]) = expected.as_edges().map(|_| expected.ty().sizes()).as_deref() {
            plan = plan.with_capacity(vertices * vertices)?;
        }
        let node = (self.arena.output(&plan)?, plan, expected);
        let mut call =
            [operation.family(), operation.opcode(), operands.len() as i32, node.0 as i32, 0, 0, 0, 0, 0, 0];
        call[4..].iter_mut().zip(operands).for_each(|(place, operand)| *place = operand.0 as i32);
        self.calls.push(call);
        self.results.push((operation.id(), node.clone()));
        Ok(node)
    }

    fn end_block(&mut self) {
        self.starts.push(self.calls.len() as i32);
    }

    /// A block for each regression case of each operation, and one for a graph whose sizes depend on its data.
    fn everything() -> Result<Self> {
        let mut work = Self {
            cpu: CpuWorker::new()?,
            arena: Arena::new(),
            calls: vec![],
            starts: vec![0],
            results: vec![],
        };
        for operation in Operation::all() {
            for case in operation.regression_cases() {
                let operands =
                    case.operands.into_iter().map(|value| work.input(value)).collect::<Result<Vec<_>>>()?;
                work.call(operation.id(), &operands)?;
                work.end_block();
            }
        }
        let prices =
            work.input(Value::vector((0..5000).map(|k| 100.0 + f64::from(k * k % 977)).collect())?)?;
        let (one, width) = (work.input(Value::scalar(1.0)?)?, work.input(Value::scalar(20.0)?)?);
        let distinct = work.call("vector.unique@1", &[prices])?;
        let logarithms = work.call("vector.natural-logarithm@1", &[distinct])?;
        let returns = work.call("sequence.difference@1", &[logarithms, one])?;
        let risk = work.call("sequence.rolling-standard-deviation@1", &[returns.clone(), width.clone()])?;
        let typical = work.call("sequence.rolling-median@1", &[returns, width])?;
        let correlation = work.call("statistics.spearman-correlation@1", &[risk, typical])?;
        assert!(correlation.2.is_valid());
        work.end_block();
        Ok(work)
    }

    /// One upload, one launch, one synchronisation and one download.
    fn run(&self, cubin: &[u8]) -> Result<(u64, Vec<u8>)> {
        let (module, stream) = (Module::from_cubin(cubin, &[])?, Stream::new(StreamFlags::DEFAULT, None)?);
        let calls = self.arena.bytes().next_multiple_of(4);
        let starts = calls + size_of_val(&self.calls[..]);
        // SAFETY: the upload fills it.
        let mut memory =
            unsafe { DeviceBuffer::<u8>::uninitialized(starts + size_of_val(&self.starts[..]))? };
        let base = memory.as_device_ptr().as_raw();
        let mut image = self.arena.encode(base)?;
        image.resize(calls, 0);
        image.extend(self.calls.iter().flatten().chain(&self.starts).flat_map(|number| number.to_le_bytes()));
        memory.copy_from(&image)?;
        let blocks = self.starts.len() as u32 - 1;
        // SAFETY: the kernel's three addresses, within an arena that has the planned scratch.
        unsafe {
            launch!(module.run_calls<<<blocks, 128, 0, stream>>>(base, base + calls as u64, base + starts as u64))?
        };
        stream.synchronize()?;
        memory.copy_to(&mut image)?;
        image.truncate(self.arena.bytes());
        Ok((base, image))
    }
}

fn main() -> Result<()> {
    let artifact =
        PathBuf::from(std::env::args_os().nth(1).ok_or("usage: consumer ARTIFACT_DIRECTORY [--link-only]")?);
    let read = |name| std::fs::read_to_string(artifact.join(name));
    let manifest: serde_json::Value = serde_json::from_str(&read("manifest.json")?)?;
    consumer::check_abi(manifest["abi_fingerprint"].as_str().unwrap_or_default())?;
    // The artifact was built from the checkout, and this library from its package, in another place.
    let all = Selection::all();
    assert!(read("mathblocks.ptx")? == consumer::ptx(&all)?, "the PTX is not reproducible");
    assert!(read("mathblocks.h")? == all.header() && read("manifest.json")? == all.manifest());

    let work = Work::everything()?;
    if std::env::args().any(|argument| argument == "--link-only") {
        println!("linked {} bytes", consumer::compile(&all, KERNEL, (7, 5))?.len());
        return Ok(());
    }
    let _context = cust::quick_init()?;
    let number = |attribute| Device::get_device(0)?.get_attribute(attribute).map(|number| number as u32);
    let (base, image) = work.run(&consumer::compile(
        &all,
        KERNEL,
        (number(ComputeCapabilityMajor)?, number(ComputeCapabilityMinor)?),
    )?)?;
    for (id, (slot, _, expected)) in &work.results {
        assert_eq!(&work.arena.decode(*slot, base, &image)?, expected, "{id}");
    }
    println!("{} results of {} operations have the CPU's bits", work.results.len(), Operation::all().count());
    Ok(())
}
