//! Times MathBlocks for `scoreboard.py`, which sets these times beside those of other libraries.

mod contracts;
mod scaling;
mod work;

use std::collections::HashMap;
use std::path::PathBuf;

use clap::Parser;
use mathblocks::{Complex, CpuOptions, Device, Edge, Kind, Point, Program, Value};
use mathblocks_benches::{Failure, Operand, serve};
use serde::Deserialize;
use serde_json::{json, to_value};

use work::Work;

/// Answers the requests of scoreboard.py, one on each line of the standard input.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// CPU threads [default: one for each core]
    #[arg(long)]
    threads: Option<usize>,
    /// Show instead how time and memory grow from a size to ten times that, for the operations in MATHBLOCKS_ONLY or all
    #[arg(long)]
    scaling: bool,
}

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "kebab-case")]
enum Request {
    /// The worker's name, and the identities of all operations.
    Describe,
    /// One operation on its contract shape.
    Contract {
        operation: String,
        runs: usize,
    },
    /// One run, and no more.
    Once(Job),
    Program(Job),
    /// A program on scalars, with a sample for each element of the operands.
    Batch(Job),
    Population(Job),
}

#[derive(Deserialize)]
struct Job {
    /// In their stored form, each with the output `result`.
    programs: Vec<String>,
    operands: Vec<Operand>,
    seconds: f64,
    transfers: bool,
}

fn read(operand: &Operand) -> Result<Value, Failure> {
    let numbers = operand.numbers()?;
    let edge = |edge: &[f64]| Edge { from: edge[0] as u32, to: edge[1] as u32, weight: edge[2] };
    Ok(match (operand.input.kind(), &operand.sizes[..]) {
        (Kind::Vector, _) => Value::vector(numbers),
        (Kind::Matrix, &[rows, columns]) => Value::matrix(rows, columns, numbers),
        (Kind::BooleanVector, _) => Value::boolean_vector(Vec::from_iter(numbers.iter().map(|&x| x != 0.0))),
        (Kind::ComplexVector, _) => {
            Value::complex_vector(bytemuck::cast_slice::<_, Complex>(&numbers).into())
        }
        (Kind::PointSet, _) => Value::point_set(bytemuck::cast_slice::<_, Point>(&numbers).into()),
        (Kind::Graph, &[vertices]) => Value::graph(vertices, numbers.chunks_exact(3).map(edge).collect()),
        (kind, sizes) => return Err(format!("cannot read a {kind} of sizes {sizes:?}").into()),
    }?)
}

impl Job {
    /// Many jobs share their operands, so each file is read once.
    fn load(&self, files: &mut HashMap<PathBuf, Value>) -> Result<Work<'_>, Failure> {
        let mut inputs = Vec::new();
        let mut operand_bytes = 0;
        for operand in &self.operands {
            if !files.contains_key(&operand.path) {
                files.insert(operand.path.clone(), read(operand)?);
            }
            let value = files[&operand.path].clone();
            let count = value.as_edges().map_or(operand.sizes.iter().product(), <[_]>::len);
            operand_bytes += count * operand.input.kind().element_bytes();
            inputs.push((operand.name.as_str(), value));
        }
        let programs = self.programs.iter().map(|text| Program::from_json(text)).collect::<Result<_, _>>()?;
        Ok(Work { programs, inputs, operand_bytes, seconds: self.seconds, transfers: self.transfers })
    }
}

fn main() -> Result<(), Failure> {
    let Arguments { device, threads, scaling } = Arguments::parse();
    let worker = device.open(threads.into_iter().fold(CpuOptions::default(), CpuOptions::threads))?;
    if scaling {
        return scaling::report(&worker);
    }
    let files = &mut HashMap::new();
    serve(|request| {
        Ok(match request {
            Request::Describe => {
                json!({ "worker": worker.to_string(), "operations": contracts::operations() })
            }
            Request::Contract { operation, runs } => contracts::measure(&worker, &operation, runs)?,
            Request::Once(job) => to_value(job.load(files)?.once(&worker)?)?,
            Request::Program(job) => to_value(job.load(files)?.program(&worker)?)?,
            Request::Batch(job) => to_value(job.load(files)?.batch(&worker)?)?,
            Request::Population(job) => to_value(job.load(files)?.population(&worker)?)?,
        })
    })
}
