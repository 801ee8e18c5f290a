//! The ways to run a job: as a program, a batch or a population.

use mathblocks::{
    BatchInput, BatchOptions, BatchOutput, CpuOptions, CpuWorker, Keep, Outputs, Population, Program, Value,
};
use mathblocks_benches::{Failure, Measurement, Sample, median, peak_heap, timed};
use mathblocks_tests::Worker;

pub struct Work<'a> {
    pub programs: Vec<Program>,
    pub inputs: Vec<(&'a str, Value)>,
    pub operand_bytes: usize,
    /// For each median.
    pub seconds: f64,
    /// Whether a device is also timed with its uploads and its download.
    pub transfers: bool,
}

fn sample(outputs: &Outputs) -> Result<Sample, Failure> {
    let value = &outputs["result"];
    let of = |numbers: &[f64]| Sample::of(numbers, 1);
    let pairs =
        value.as_complexes().map(bytemuck::cast_slice).or(value.as_points().map(bytemuck::cast_slice));
    let weights = || value.as_edges().map(|edges| of(&Vec::from_iter(edges.iter().map(|edge| edge.weight))));
    let sample = (value.as_scalar().map(|number| of(&[number])))
        .or_else(|| value.as_reals().map(of))
        .or_else(|| pairs.map(|numbers| Sample::of(numbers, 2)))
        .or_else(weights);
    Ok(sample.ok_or_else(|| format!("the result has no numbers: {value:?}"))?)
}

impl Work<'_> {
    fn on_cpu<T>(
        &self,
        worker: &CpuWorker,
        run: impl Fn(&CpuWorker) -> mathblocks::Result<T>,
        sample: impl Fn(&T) -> Result<Sample, Failure>,
    ) -> Result<Measurement, Failure> {
        // A new worker has no spare buffers, which would hide what the job needs.
        let worker = CpuOptions::default().threads(worker.threads()).build()?;
        let (result, heap) = peak_heap(|| run(&worker));
        let sample = sample(&result?)?;
        let time = Some(median(self.seconds, || run(&worker))?);
        Ok(Measurement { time, memory: Some(self.operand_bytes + heap), sample, ..Measurement::default() })
    }

    /// The median of `run`, if transfers are timed.
    fn with_transfers<T>(&self, run: impl Fn() -> mathblocks::Result<T>) -> mathblocks::Result<Option<f64>> {
        self.transfers.then(|| run().map(drop).and_then(|()| median(self.seconds, run))).transpose()
    }

    pub fn once(&self, worker: &Worker) -> Result<Measurement, Failure> {
        let sample = sample(&worker.run(&self.programs[0], &self.inputs)?)?;
        Ok(Measurement { sample, ..Measurement::default() })
    }

    pub fn program(&self, worker: &Worker) -> Result<Measurement, Failure> {
        let program = &self.programs[0];
        let inputs = &self.inputs;
        let resident = match worker {
            Worker::Cpu(worker) => return self.on_cpu(worker, |worker| worker.run(program, inputs), sample),
            Worker::Device(worker) => worker.compile(program, inputs)?,
        };
        Ok(Measurement {
            // This comes first, so that a plan that depends on the data settles.
            sample: sample(&resident.execute()?)?,
            time: Some(median(self.seconds, || resident.launch().and_then(|()| resident.synchronize()))?),
            time_with_transfers: self.with_transfers(|| resident.run(inputs))?,
            memory: Some(resident.counters().arena_bytes as usize),
            preparation: None,
        })
    }

    pub fn batch(&self, worker: &Worker) -> Result<Measurement, Failure> {
        let program = &self.programs[0];
        let columns: Vec<_> = (self.inputs.iter())
            .map(|(name, value)| (*name, BatchInput::Scalars(value.as_reals().unwrap_or_default())))
            .collect();
        let sample = |output: &BatchOutput| {
            Ok(Sample::of(output.scalars("result").ok_or("the result is not a scalar")?, 1))
        };
        let worker = match worker {
            Worker::Cpu(worker) => {
                return self.on_cpu(worker, |worker| worker.run_batch(program, &columns), sample);
            }
            Worker::Device(worker) => worker,
        };
        let uploaded = columns.iter().map(|(_, column)| worker.upload(column.clone()));
        let uploaded = uploaded.collect::<Result<Vec<_>, _>>()?;
        let resident =
            columns.iter().zip(&uploaded).map(|((name, _), column)| (*name, BatchInput::Resident(column)));
        let resident = Vec::from_iter(resident);
        let options = BatchOptions::new().keep(Keep::OnDevice);
        let run = || worker.run_batch_with(program, &resident, &options);
        let result = run()?.column("result").ok_or("the result is not on the device")?.download()?;
        Ok(Measurement {
            time: Some(median(self.seconds, run)?),
            time_with_transfers: self.with_transfers(|| worker.run_batch(program, &columns))?,
            memory: Some(self.operand_bytes + size_of_val(&result[..])),
            sample: Sample::of(&result, 1),
            preparation: None,
        })
    }

    /// Preparing leads from programs to a population that is ready to run.
    pub fn population(&self, worker: &Worker) -> Result<Measurement, Failure> {
        let (population, joining) = timed(|| Population::new(&self.programs));
        let population = &population?;
        let inputs = &self.inputs;
        let (resident, compiling) = match worker {
            Worker::Cpu(worker) => {
                let run = |worker: &CpuWorker| worker.run_population(population, inputs);
                let measured = self.on_cpu(worker, run, |results| scores(results))?;
                return Ok(Measurement { preparation: Some(joining), ..measured });
            }
            Worker::Device(worker) => timed(|| worker.compile_population(population, inputs)),
        };
        let resident = resident?;
        Ok(Measurement {
            sample: scores(&resident.execute()?)?,
            time: Some(median(self.seconds, || resident.execute())?),
            preparation: Some(joining + compiling),
            memory: Some(resident.counters().arena_bytes as usize),
            time_with_transfers: None,
        })
    }
}

/// The scalar result of each formula, or NaN where it is invalid.
fn scores(results: &[mathblocks::Result<Outputs>]) -> Result<Sample, Failure> {
    let mut scores = Vec::new();
    for result in results {
        scores.push(result.as_ref().map_err(ToString::to_string)?["result"].as_scalar().unwrap_or(f64::NAN));
    }
    Ok(Sample::of(&scores, 1))
}
