//! What a fit is asked, and its steps.

use mathblocks_ops::fitting::{Fitter, LOSS, Stopped, VERSION, gram_at, state_len};

use super::report::{Attempt, Estimate, Fitted};
use super::standard_errors::standard_errors;
use super::starts::restart_value;
use super::sums::{Evaluator, Sums};
use crate::batch::Backend;
use crate::{CpuWorker, Error, ErrorKind, Parameter, Program, Result, Value, Worker};

/// The sums grow with the square of this.
const MAX_PARAMETERS: usize = 100;
const MAX_RESTARTS: usize = 10_000;
/// Beyond this, a seed would not be a whole double.
const MAX_SEED: u64 = (1 << 53) - 1;

/// A least-squares fit of a program's parameters to data.
///
/// ```
/// use mathblocks::fit::{Fit, Stopped};
/// use mathblocks::{Program, Value, Worker};
///
/// let text = "input t, y: vector; parameter a = 1, k = 1 in 0..; output residual = a * 2 ^ (-k * t) - y";
/// let fitted = Fit::new(&Program::from_text(text)?)
///     .input("t", Value::vector(vec![0.0, 2.0, 4.0, 6.0])?)
///     .input("y", Value::vector(vec![8.0, 4.0, 2.0, 1.0])?)
///     .run(&Worker::open("cpu")?)?;
///
/// assert_eq!(fitted.stopped, Stopped::Converged);
/// assert!((fitted.parameter("k").unwrap().value - 0.5).abs() < 1e-12);
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fit<'a> {
    pub(super) program: Program,
    pub(super) inputs: Vec<(&'a str, Value)>,
    held: Vec<&'a str>,
    max_steps: u32,
    restarts: usize,
    seed: u64,
}

/// The fit from one start.
struct Descent {
    start: Vec<f64>,
    state: Vec<f64>,
    /// The residuals that are present at the best point.
    count: f64,
    stopped: Option<Stopped>,
}

impl Descent {
    fn new(start: Vec<f64>, parameters: &[Parameter]) -> Self {
        let mut state = vec![0.0; state_len(start.len())];
        let fitter = Fitter::over(&mut state, start.len());
        for (k, (&value, parameter)) in start.iter().zip(parameters).enumerate() {
            fitter.start(k, value, parameter.lower, parameter.upper);
        }
        Self { start, state, count: 0.0, stopped: None }
    }

    fn fitter(&mut self) -> Fitter<'_> {
        Fitter::over(&mut self.state, self.start.len())
    }

    fn point<'a>(&'a mut self, which: fn(Fitter<'a>, usize) -> f64) -> Vec<f64> {
        let parameters = 0..self.start.len();
        let fitter = self.fitter();
        parameters.map(|k| which(fitter, k)).collect()
    }

    /// A trial that loses residuals is invalid, or else a fit could lower its loss by leaving the formula's domain.
    fn advance(&mut self, sums: &Sums, max_steps: u32) {
        let is_complete = sums.count >= self.count && sums.count > 0.0;
        let trial = self.point(Fitter::trial);
        self.stopped =
            self.fitter().advance(max_steps, |k| if is_complete { sums.products[k] } else { f64::NAN });
        if is_complete && self.point(Fitter::best) == trial {
            self.count = sums.count;
        }
    }

    fn into_attempt(mut self) -> Attempt {
        let stopped = self.stopped.expect("it has run to its end");
        Attempt {
            values: self.point(Fitter::best),
            loss: Some(self.fitter().loss()).filter(|loss| loss.is_finite()),
            steps: self.fitter().steps(),
            residuals: self.count as usize,
            start: self.start,
            stopped,
        }
    }
}

impl<'a> Fit<'a> {
    /// How many steps a fit may take from each start, unless [`steps`](Self::steps) says otherwise.
    pub const DEFAULT_STEPS: u32 = 2000;

    /// A fit of all the program's parameters, from their defaults.
    pub fn new(program: &Program) -> Self {
        let program = program.clone();
        Self {
            program,
            inputs: Vec::new(),
            held: Vec::new(),
            max_steps: Self::DEFAULT_STEPS,
            restarts: 0,
            seed: 0,
        }
    }

    /// Gives an input its value, or a parameter its start.
    pub fn input(mut self, name: &'a str, value: Value) -> Self {
        self.inputs.push((name, value));
        self
    }

    /// Holds a parameter at its start.
    pub fn hold(mut self, name: &'a str) -> Self {
        self.held.push(name);
        self
    }

    /// Sets the most steps from each start. A rejected step counts too.
    pub fn steps(mut self, most: u32) -> Self {
        self.max_steps = most;
        self
    }

    /// Adds so many random starts, which run side by side. The best result is kept.
    pub fn restarts(mut self, count: usize) -> Self {
        self.restarts = count;
        self
    }

    /// Sets the seed of those starts, which is otherwise 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Fits the parameters. The result has the same bits on every worker. A start that is invalid is no error:
    /// the result then [says so](Fitted::stopped).
    ///
    /// # Errors
    /// If the program has no parameter to move, more than 100, or no array as its output `residual`; if a parameter
    /// reaches an operation without a derivative; if an input is missing or unfit; or if the worker fails.
    pub fn run(&self, worker: &Worker) -> Result<Fitted> {
        let inputs = self.program.bind_owned(&self.inputs, &[])?;
        let mut estimates = Vec::new();
        let mut positions = Vec::new();
        let mut moved = Vec::new();
        for (position, (node, value)) in self.program.input_nodes().zip(&inputs).enumerate() {
            let Some(&parameter) = node.parameter() else { continue };
            let name = node.name().unwrap_or_default();
            let invalid = || Error::malformed(format!("the start of parameter `{name}` is invalid"));
            let value = value.as_scalar().ok_or_else(invalid)?;
            let is_held = self.held.contains(&name) || parameter.lower == parameter.upper;
            estimates.push(Estimate {
                name: name.into(),
                value,
                standard_error: None,
                is_held,
                is_at_bound: false,
            });
            if !is_held {
                positions.push(position);
                moved.push(Parameter { default: value, ..parameter });
            }
        }
        self.check(moved.len())?;
        let backend: &dyn Backend = match worker {
            Worker::Cpu(worker) => worker,
            Worker::Device(worker) => worker,
        };
        let mut evaluator = Evaluator::new(backend, &self.program, inputs, positions)?;
        let attempts = self.descend(&mut evaluator, &moved)?;
        let best =
            (0..attempts.len()).min_by(|&one, &other| attempts[one].order(&attempts[other])).unwrap_or(0);
        let Attempt { ref values, loss, steps, stopped, residuals, .. } = attempts[best];

        let sums = evaluator.sums_of(values)?;
        let is_inside =
            |(&value, parameter): (&f64, &Parameter)| parameter.lower < value && value < parameter.upper;
        let is_free = Vec::from_iter(values.iter().zip(&moved).map(is_inside));
        let (errors, degrees_of_freedom) = standard_errors(&sums, &is_free);
        for (k, estimate) in estimates.iter_mut().filter(|estimate| !estimate.is_held).enumerate() {
            estimate.value = values[k];
            estimate.is_at_bound = !is_free[k];
            estimate.standard_error = errors[k].filter(|_| stopped != Stopped::InvalidStart);
        }
        let cause = (stopped == Stopped::InvalidStart).then(|| self.why_invalid(&sums, &estimates));
        let defaults = Vec::from_iter(estimates.iter().map(|estimate| (&*estimate.name, estimate.value)));
        let program = self.program.with_defaults(&defaults)?;
        Ok(Fitted {
            parameters: estimates,
            loss,
            steps,
            stopped,
            residuals,
            degrees_of_freedom,
            cause,
            attempts,
            best,
            program,
            version: VERSION,
        })
    }

    fn check(&self, moved: usize) -> Result<()> {
        self.held.iter().try_for_each(|name| self.program.parameter_node(name).map(drop))?;
        let too_large = |message| Err(ErrorKind::TooLarge(message).into());
        match moved {
            0 if self.program.parameters().len() > 0 => {
                Err(Error::malformed("all parameters are held, so none is left to fit"))
            }
            0 => Err(Error::malformed(
                "there is nothing to fit; declare a parameter, as in `parameter a = 1.5`",
            )),
            _ if moved > MAX_PARAMETERS => {
                too_large(format!("a fit moves at most {MAX_PARAMETERS} parameters, and not {moved}"))
            }
            _ if self.restarts > MAX_RESTARTS => {
                too_large(format!("a fit has at most {MAX_RESTARTS} restarts"))
            }
            _ if self.seed > MAX_SEED => too_large(format!("a seed is at most {MAX_SEED}")),
            _ => Ok(()),
        }
    }

    /// Takes a step from every start in turn, until all have stopped.
    fn descend(&self, evaluator: &mut Evaluator, moved: &[Parameter]) -> Result<Vec<Attempt>> {
        let start = |restart| {
            let value = |(position, parameter): (usize, &Parameter)| match restart {
                0 => parameter.default,
                _ => restart_value(parameter, self.seed, restart, position),
            };
            Descent::new(moved.iter().enumerate().map(value).collect(), moved)
        };
        let mut descents = Vec::from_iter((0..=self.restarts).map(start));
        loop {
            let mut running = Vec::from_iter(descents.iter_mut().filter(|descent| descent.stopped.is_none()));
            if running.is_empty() {
                return Ok(descents.into_iter().map(Descent::into_attempt).collect());
            }
            crate::interrupt::check()?;
            let trials = Vec::from_iter(running.iter_mut().map(|descent| descent.point(Fitter::trial)));
            for (descent, sums) in running.into_iter().zip(evaluator.sums(&trials)?) {
                descent.advance(&sums, self.max_steps);
            }
        }
    }

    /// Why the first start has these sums, some of which are invalid.
    fn why_invalid(&self, sums: &Sums, estimates: &[Estimate]) -> String {
        let moved = Vec::from_iter(estimates.iter().filter(|estimate| !estimate.is_held));
        let is_invalid = |&k: &usize| sums.products[gram_at(moved.len(), k, k)].is_nan();
        let diagnosis = || CpuWorker::new().ok()?.diagnose(&self.program, &self.inputs, "residual").ok()?;
        match (0..moved.len()).find(is_invalid) {
            _ if sums.count == 0.0 => "no residual is present".into(),
            _ if sums.count.is_nan() => diagnosis().map_or("`residual` is invalid".into(), |diagnosis| {
                format!("`residual` is invalid: {diagnosis}")
            }),
            Some(k) if sums.products[LOSS].is_finite() => {
                format!("the derivative by `{}` is infinite or too large to square", moved[k].name)
            }
            _ => "the sum of the squared residuals overflows".into(),
        }
    }
}
