//! The worker of a run, and with `--check` the CPU beside it.

use std::fmt;

use crate::verify::first_difference;
use crate::{CpuOptions, Diagnosis, Outputs, Program, Value, Worker};

use crate::command::Failure;
use crate::command::terminal::note;
use crate::command::worker::WorkerOptions;

/// Two workers gave different bits.
#[derive(Debug)]
pub struct Disagreement(pub(super) String);

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Disagreement {}

pub struct Workers {
    pub chosen: Worker,
    pub reference: Option<Worker>,
    /// For replaying an invalid result.
    cpu_options: CpuOptions,
}

impl Workers {
    pub fn start(options: &WorkerOptions, check: bool) -> Result<Self, Failure> {
        if !check {
            return Ok(Self {
                chosen: options.start()?,
                reference: None,
                cpu_options: options.cpu_options(),
            });
        }
        let [cpu, chosen] = options.start_both().map_err(|error| {
            format!("`--check` compares the CPU with a GPU, or with `--device simulated`: {error}")
        })?;
        Ok(Self { chosen, reference: Some(cpu), cpu_options: options.cpu_options() })
    }

    /// Runs a program. With `--check`, outputs that differ are a [`Disagreement`].
    pub fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs, Failure> {
        let outputs = self.chosen.run(program, inputs)?;
        let Some(cpu) = &self.reference else { return Ok(outputs) };
        let on_cpu = |program: &_, inputs: &[(&str, _)]| cpu.run(program, inputs);
        let on_chosen = |program: &_, inputs: &[(&str, _)]| self.chosen.run(program, inputs);
        match first_difference(program, inputs, [&on_cpu, &on_chosen], [&on_cpu(program, inputs)?, &outputs])
        {
            Some(difference) => {
                Err(Disagreement(format!("{} first differ at {difference}", self.names())).into())
            }
            None => Ok(outputs),
        }
    }

    /// The error for one sample or formula that differs. Its own run names the node, if that differs too.
    pub fn disagreement(
        &self,
        place: impl fmt::Display,
        program: &Program,
        inputs: &[(&str, Value)],
    ) -> Failure {
        let alone = self.run(program, inputs).err().filter(|error| error.is::<Disagreement>());
        let cause = alone
            .map_or_else(|| format!("{} differ, though not on it alone", self.names()), |e| e.to_string());
        Disagreement(format!("{place}: {cause}")).into()
    }

    /// Where an invalid output arose. The replay is on the CPU, and gives nothing if it lacks the memory.
    pub fn diagnose(&self, program: &Program, inputs: &[(&str, Value)], output: &str) -> Option<Diagnosis> {
        let diagnosis = match self.reference.as_ref().unwrap_or(&self.chosen) {
            Worker::Cpu(cpu) => cpu.diagnose(program, inputs, output),
            Worker::Device(_) => {
                self.cpu_options.clone().build().and_then(|cpu| cpu.diagnose(program, inputs, output))
            }
        };
        diagnosis.ok().flatten()
    }

    /// Says so if `--check` found nothing.
    pub fn report(&self) {
        if self.reference.is_some() {
            note(format_args!("{} agree in every bit", self.names()));
        }
    }

    pub fn names(&self) -> String {
        self.reference
            .iter()
            .chain([&self.chosen])
            .map(|worker| format!("the {worker}"))
            .collect::<Vec<_>>()
            .join(" and ")
    }
}
