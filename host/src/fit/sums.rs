//! The sums that a step is taken from, for many points at once.

use mathblocks_ops::fitting::sum_count;

use crate::batch::{Backend, Repeatable, find_output};
use crate::{
    BatchInput, BatchOptions, ErrorKind, Kind, Node, NodeId, Program, ProgramBuilder, Result, Value,
};

const RESIDUAL: &str = "residual";

/// The node of a program's residuals.
pub fn residual_of(program: &Program) -> Result<Node<'_>> {
    let (_, node) = program.find_output(RESIDUAL).map_err(|_| {
        crate::Error::malformed(
            "a fit needs an output named `residual`, such as `output residual = a * x + b - y`",
        )
    })?;
    find_output(program, RESIDUAL, &[Kind::Vector, Kind::Series, Kind::Matrix, Kind::Frame])?;
    Ok(program.node(node.index()))
}

/// What one point gives. NaN marks what is invalid.
#[derive(Clone)]
pub struct Sums {
    /// In the order of [`mathblocks_ops::fitting`].
    pub products: Vec<f64>,
    /// How many residuals are present.
    pub count: f64,
}

impl Sums {
    fn of(mut outputs: Vec<f64>) -> Self {
        Self { count: outputs.pop().unwrap_or(f64::NAN), products: outputs }
    }
}

/// The program whose outputs are the sums for these parameters, and last the count. It keeps the gates.
fn sums_program(program: &Program, moved: &[Node]) -> Result<Program> {
    let residual = residual_of(program)?;
    let by = Vec::from_iter(moved.iter().map(|node| node.id()));
    let (mut builder, slopes) = program.with_derivatives(residual.id(), &by)?;
    let has_holes = residual.kind().has_holes();
    let is_missing =
        has_holes.then(|| builder.apply("each-cell:scalar.is-missing@1", &[residual.id()])).transpose()?;
    let mut flat = |node| flattened(&mut builder, node, is_missing);
    let residuals = flat(residual.id())?;
    let columns = slopes.into_iter().map(flat).collect::<Result<Vec<_>>>()?;

    let gradient = columns.iter().map(|&column| [column, residuals]);
    let gram =
        (0..columns.len()).flat_map(|i| (0..=i).map(move |j| [i, j])).map(|pair| pair.map(|k| columns[k]));
    for (position, pair) in [[residuals; 2]].into_iter().chain(gradient).chain(gram).enumerate() {
        let sum = builder.apply("vector.dot@1", &pair)?;
        builder.output(&position.to_string(), sum)?;
    }
    let count = match is_missing {
        Some(is_missing) => {
            let is_present = builder.apply("each-cell:boolean.not@1", &[is_missing])?;
            let ones = flattened(&mut builder, is_present, Some(is_missing))?;
            builder.apply("vector.sum@1", &[ones])?
        }
        None => builder.apply("vector.length@1", &[residuals])?,
    };
    builder.output(&sum_count(moved.len()).to_string(), count)?;
    for (name, condition) in program.gates() {
        builder.require(name, condition)?;
    }
    builder.finish()
}

/// An array as a vector, with 0 where the residual is missing. Any other hole makes it invalid.
fn flattened(builder: &mut ProgramBuilder, mut node: NodeId, is_missing: Option<NodeId>) -> Result<NodeId> {
    let ty = builder.type_of(node)?;
    if let Some(is_missing) = is_missing {
        let zero = builder.constant(Value::scalar(0.0)?.with_unit(ty.unit)?)?;
        let cells = builder.apply("each-cell:scalar.if@1", &[is_missing, zero, node])?;
        node = builder.apply(
            if ty.kind == Kind::Frame { "frame.to-matrix@1" } else { "series.to-vector@1" },
            &[cells],
        )?;
    }
    if ty.kind.rank() == 2 { builder.apply("matrix.flatten@1", &[node]) } else { Ok(node) }
}

/// Computes the sums on a worker.
pub struct Evaluator<'a> {
    backend: &'a dyn Backend,
    program: Program,
    /// Runs one point. On a device, the data stays there.
    alone: Repeatable<'a>,
    /// A value for each input.
    inputs: Vec<Value>,
    /// The positions among them of the parameters that move.
    moved: Vec<usize>,
    fits_batch: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        model: &Program,
        inputs: Vec<Value>,
        moved: Vec<usize>,
    ) -> Result<Self> {
        let nodes = Vec::from_iter(model.input_nodes());
        let program = sums_program(model, &Vec::from_iter(moved.iter().map(|&position| nodes[position])))?;
        Ok(Self {
            backend,
            alone: backend.repeatable(program.clone()),
            program,
            inputs,
            moved,
            fits_batch: true,
        })
    }

    /// The sums of each point. Several run side by side, as the samples of a batch.
    pub fn sums(&mut self, points: &[Vec<f64>]) -> Result<Vec<Sums>> {
        if points.len() > 1 && self.fits_batch {
            match self.together(points) {
                Err(error) if error.is_out_of_memory() || matches!(error.kind(), ErrorKind::TooLarge(_)) => {
                    self.fits_batch = false;
                }
                outcome => return outcome,
            }
        }
        points.iter().map(|point| self.sums_of(point)).collect()
    }

    pub fn sums_of(&mut self, point: &[f64]) -> Result<Sums> {
        for (&position, &number) in self.moved.iter().zip(point) {
            self.inputs[position] = crate::batch::word_value(&self.inputs[position].ty(), number);
        }
        let outputs = (self.alone)(&Vec::from_iter(&self.inputs))?;
        Ok(Sums::of(outputs.iter().map(|value| value.as_scalar().unwrap_or(f64::NAN)).collect()))
    }

    fn together(&self, points: &[Vec<f64>]) -> Result<Vec<Sums>> {
        let columns = Vec::from_iter(
            (0..self.moved.len()).map(|k| Vec::from_iter(points.iter().map(|point| point[k]))),
        );
        let names = self.program.inputs().map(|(name, _)| name);
        let mut inputs = Vec::from_iter(names.zip(self.inputs.iter().cloned().map(BatchInput::Shared)));
        for (&position, column) in self.moved.iter().zip(&columns) {
            inputs[position].1 = BatchInput::Scalars(column);
        }
        let batch = self.backend.run_batch_with(&self.program, &inputs, &BatchOptions::new())?;
        let outputs = Vec::from_iter(self.program.outputs().filter_map(|(name, _)| batch.scalars(name)));
        Ok((0..points.len())
            .map(|row| Sums::of(outputs.iter().map(|output| output[row]).collect()))
            .collect())
    }
}
