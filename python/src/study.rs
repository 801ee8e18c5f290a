//! Studies, and the states of their shards.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use mathblocks::study::{self, Replayed, Report, Source};
use mathblocks::table::ReadOptions;
use numpy::PyArrayDyn;
use pyo3::prelude::*;

use crate::arrays::Borrowed;
use crate::calls::{call_back, detached};
use crate::error::{exception, malformed};
use crate::program::Program;
use crate::value::{Named, on_host};
use crate::worker::Worker;

/// The fields of `mathblocks._study.Questions`.
#[derive(FromPyObject)]
pub struct Questions {
    by: Option<String>,
    quantiles: Vec<(String, f64)>,
    histograms: Vec<(String, f64, f64, usize)>,
    largest: Option<(String, usize)>,
    smallest: Option<(String, usize)>,
    skip_invalid: bool,
}

/// The fields of `mathblocks._study.Setting`: how one call runs.
#[derive(FromPyObject)]
pub struct Setting {
    workers: Vec<Py<Worker>>,
    shard: Option<(u64, u64)>,
    checkpoint: Option<PathBuf>,
    progress: Option<Py<PyAny>>,
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct Study {
    program: mathblocks::Program,
    shared: Vec<(String, mathblocks::Value)>,
    indices: Option<(String, u64, u64)>,
    columns: Vec<(String, Borrowed<f64>)>,
    /// With the columns whose text goes with the kept samples.
    file: Option<(PathBuf, Vec<String>)>,
    questions: Questions,
}

/// A report as the command's JSON, and as its text.
type Reported = (String, String);

fn reported(report: &Report) -> mathblocks::Result<Reported> {
    Ok((serde_json::to_string(report).map_err(malformed)?, report.to_string()))
}

fn copy_of(worker: &mathblocks::Worker) -> mathblocks::Worker {
    match worker {
        mathblocks::Worker::Cpu(cpu) => mathblocks::Worker::Cpu(cpu.clone()),
        mathblocks::Worker::Device(device) => mathblocks::Worker::Device(device.clone()),
    }
}

impl Study {
    fn source(&self) -> Source<'_> {
        match (&self.indices, &self.file) {
            (Some((name, start, end)), _) => Source::Indices(name, *start..*end),
            (_, Some((path, copied))) => Source::File {
                path: path.clone(),
                copied: copied.iter().map(String::as_str).collect(),
                options: ReadOptions::default(),
            },
            _ => Source::Columns(
                self.columns.iter().map(|(name, column)| (&**name, column.as_ref())).collect(),
            ),
        }
    }

    fn study<'a>(&'a self, setting: &'a Setting) -> study::Study<'a> {
        let Questions { by, quantiles, histograms, largest, smallest, skip_invalid } = &self.questions;
        let mut study = study::Study::new(&self.program, self.source()).skip_invalid(*skip_invalid);
        study = self.shared.iter().fold(study, |study, (name, value)| study.input(name, value.clone()));
        study = by.iter().fold(study, |study, name| study.by(name));
        study = quantiles.iter().fold(study, |study, (name, p)| study.quantile(name, *p));
        study = histograms
            .iter()
            .fold(study, |study, (name, low, high, bins)| study.histogram(name, *low..*high, *bins));
        study = largest.iter().fold(study, |study, (name, count)| study.largest(name, *count));
        study = smallest.iter().fold(study, |study, (name, count)| study.smallest(name, *count));
        study = setting.shard.iter().fold(study, |study, &(part, parts)| study.shard(part, parts));
        study = setting.checkpoint.iter().fold(study, study::Study::checkpoint);
        study.progress(|progress| {
            let facts = (progress.done, progress.total, progress.pass);
            let stops = call_back(|py| {
                setting.progress.iter().try_for_each(|report| report.call1(py, facts).map(drop))
            });
            if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }

    fn call<T: Send>(
        &self,
        py: Python<'_>,
        setting: &Setting,
        work: impl FnOnce(study::Study, &[mathblocks::Worker]) -> mathblocks::Result<T> + Send,
    ) -> PyResult<T> {
        let workers: Vec<Arc<_>> =
            setting.workers.iter().map(|worker| worker.get().get(py)).collect::<PyResult<_>>()?;
        detached(py, || {
            work(self.study(setting), &Vec::from_iter(workers.iter().map(|worker| copy_of(worker))))
        })
    }
}

#[pymethods]
impl Study {
    /// Its samples are the `indices`, or else the rows of the `file`, or else those of the `columns`.
    #[new]
    fn new(
        program: &Program,
        shared: Named,
        indices: Option<(String, u64, u64)>,
        columns: Vec<(String, Bound<'_, PyArrayDyn<f64>>)>,
        file: Option<(PathBuf, Vec<String>)>,
        questions: Questions,
    ) -> PyResult<Self> {
        let columns = columns.into_iter().map(|(name, column)| Ok((name, Borrowed::of(&column)?)));
        Ok(Self {
            program: program.0.clone(),
            shared: on_host(&shared)?.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            indices,
            columns: columns.collect::<PyResult<_>>()?,
            file,
            questions,
        })
    }

    fn run(&self, py: Python<'_>, setting: Setting) -> PyResult<Reported> {
        self.call(py, &setting, |study, workers| reported(&study.run(workers)?))
    }

    fn first_pass(&self, py: Python<'_>, setting: Setting) -> PyResult<State> {
        self.call(py, &setting, |study, workers| study.first_pass(workers).map(State))
    }

    fn finish(&self, py: Python<'_>, setting: Setting, state: &State) -> PyResult<State> {
        self.call(py, &setting, |study, workers| study.finish(workers, state.0.clone()).map(State))
    }

    /// A shard's counts for the state's round, as JSON.
    fn replay(&self, py: Python<'_>, setting: Setting, state: &State) -> PyResult<String> {
        self.call(py, &setting, |study, workers| {
            serde_json::to_string(&study.replay(workers, &state.0)?).map_err(malformed)
        })
    }
}

#[pyclass(frozen, module = "mathblocks._native")]
pub struct State(study::State);

#[pymethods]
impl State {
    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        detached(py, || study::State::from_json(text)).map(Self)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || study::State::read(&path)).map(Self)
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.0.to_json()))
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.write(&path))
    }

    fn merged(&self, py: Python<'_>, others: Vec<Py<Self>>) -> PyResult<Self> {
        detached(py, || {
            let mut all = self.0.clone();
            others.iter().try_for_each(|other| all.merge(other.get().0.clone())).map(|()| Self(all))
        })
    }

    fn samples(&self) -> (u64, u64) {
        let (_, samples) = self.0.samples();
        (samples.start, samples.end)
    }

    fn gaps(&self) -> Vec<(u64, u64)> {
        self.0.gaps().into_iter().map(|gap| (gap.start, gap.end)).collect()
    }

    fn report(&self, py: Python<'_>, skip_invalid: bool) -> PyResult<Reported> {
        detached(py, || reported(&self.0.report(skip_invalid)))
    }

    /// The state with its next round started, unless all quantiles are exact.
    fn next_round(&self, skip_invalid: bool) -> PyResult<Option<Self>> {
        let mut state = self.0.clone();
        Ok(state.start_round(skip_invalid).map_err(exception)?.then_some(Self(state)))
    }

    fn after_round(&self, py: Python<'_>, shards: Vec<String>) -> PyResult<Self> {
        detached(py, || {
            let shards = shards.iter().map(|text| serde_json::from_str::<Replayed>(text).map_err(malformed));
            let mut state = self.0.clone();
            state.finish_round(shards.collect::<Result<_, _>>()?).map(|()| Self(state))
        })
    }
}
