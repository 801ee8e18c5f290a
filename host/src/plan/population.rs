//! Many programs over the same inputs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::plan::{Chains, Schedule};
use crate::program::MAX_NODES;
use crate::{Error, ErrorKind, Node, Outputs, Program, Result, Value};

/// Programs, here called formulas, that run together over the same inputs. Each gives what it would
/// give alone, and what they share is computed once. A clone shares them.
///
/// ```
/// use mathblocks::{CpuWorker, NamedBuilder, Population, Type, Value};
///
/// let formula = |operation| {
///     NamedBuilder::new().input("x", Type::vector()).apply("y", operation, &["x"]).output("y", "y").build()
/// };
/// let population = Population::new(&[formula("vector.sum@1")?, formula("vector.geometric-mean@1")?])?;
/// let results = CpuWorker::new()?.run_population(&population, &[("x", Value::vector(vec![-1.0, 4.0])?)])?;
/// assert_eq!(results[0].clone()?["y"].as_scalar(), Some(3.0));
/// assert!(!results[1].clone()?["y"].is_valid());
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Population(Arc<Members>, Arc<Settings>);

/// The values that single formulas have for their parameters, by the formula's position and the parameter's name.
type Settings = BTreeMap<usize, BTreeMap<String, Value>>;

#[derive(Debug)]
struct Members {
    formulas: Vec<Program>,
    /// Where each formula's outputs start among those of the joined program, and where the last ends.
    first_outputs: Vec<usize>,
    /// The formulas without loops.
    joined: Program,
    /// The positions of the others, which run one by one.
    staged: Vec<usize>,
    interpreted: OnceLock<Schedule>,
}

/// The inputs of a population's joined program, and the formulas that these do not fit.
pub(crate) struct Bound {
    pub inputs: Vec<Value>,
    pub refusals: Vec<Option<Error>>,
}

/// The error for a population whose results together take `bytes` or more.
pub(crate) fn results_too_large(bytes: usize, limit: usize) -> Error {
    Error::out_of_memory(bytes, limit).at(
        "the population's results, which are all held at once (run fewer formulas, or end each in a score)",
    )
}

impl Population {
    /// Gathers the formulas. Nothing is compiled for any of them, now or later, unless it has a loop.
    ///
    /// # Errors
    /// If they have more than 2^26 nodes in all.
    pub fn new(formulas: &[Program]) -> Result<Self> {
        let nodes: usize = formulas.iter().map(|formula| formula.nodes().len()).sum();
        if nodes > MAX_NODES {
            let message = format!("a population has at most {MAX_NODES} nodes, and this one has {nodes}");
            return Err(ErrorKind::TooLarge(message).into());
        }
        let mut first_outputs = Vec::with_capacity(formulas.len() + 1);
        first_outputs.push(0);
        for (position, formula) in formulas.iter().enumerate() {
            first_outputs.push(
                first_outputs[position] + if formula.runs_in_stages() { 0 } else { formula.outputs().len() },
            );
        }
        let staged =
            Vec::from_iter((0..formulas.len()).filter(|&position| formulas[position].runs_in_stages()));
        let joined = Program::joined(formulas)?;
        let interpreted = OnceLock::new();
        let members = Members { formulas: formulas.to_vec(), first_outputs, joined, staged, interpreted };
        Ok(Self(members.into(), Arc::default()))
    }

    /// Gives some parameters of the formula at this position other values, which plans and compiles nothing. They
    /// go before its defaults, and before a run's inputs, which reach every formula that has their names.
    ///
    /// # Errors
    /// If there is no such formula or parameter, or a value is unfit. Nothing changes then.
    pub fn set_parameters(&mut self, formula: usize, values: &[(&str, Value)]) -> Result<()> {
        let missing = || Error::malformed(format!("the population has no formula {formula}"));
        let program = self.0.formulas.get(formula).ok_or_else(missing)?;
        values.iter().try_for_each(|(name, value)| program.parameter_node(name)?.check_input(value))?;
        let own = Arc::make_mut(&mut self.1).entry(formula).or_default();
        own.extend(values.iter().map(|(name, value)| ((*name).into(), value.clone())));
        Ok(())
    }

    fn setting(&self, formula: usize, name: &str) -> Option<&Value> {
        self.1.get(&formula)?.get(name)
    }

    /// Those of the inputs that a formula has, with its own values for its parameters.
    pub(crate) fn inputs_of<'a>(
        &'a self,
        formula: usize,
        inputs: &[(&'a str, Value)],
    ) -> Vec<(&'a str, Value)> {
        let has = |given: &str| self.formulas()[formula].inputs().any(|(name, _)| name == given);
        let shared = inputs.iter().filter(|(name, _)| has(name) && self.setting(formula, name).is_none());
        let own = self.1.get(&formula).into_iter().flatten().map(|(name, value)| (&**name, value.clone()));
        shared.cloned().chain(own).collect()
    }

    /// The formulas, in the order of their results.
    pub fn formulas(&self) -> &[Program] {
        &self.0.formulas
    }

    /// One program with the nodes and outputs of all.
    pub(crate) fn joined(&self) -> &Program {
        &self.0.joined
    }

    pub(crate) fn staged(&self) -> &[usize] {
        &self.0.staged
    }

    /// Whether the host needs this input's numbers: to drive a formula's loops or gates, or as a result.
    pub(crate) fn reads_on_host(&self, input: &str) -> bool {
        let is_it = |node: Node| node.is_input() && node.name() == Some(input);
        self.staged().iter().any(|&formula| self.formulas()[formula].input_nodes().any(is_it))
            || self.joined().outputs().any(|(_, id)| is_it(self.joined().node(id.index())))
    }

    /// Has `run` compute one formula, on those of the inputs that it has.
    pub(crate) fn run_alone(
        &self,
        formula: usize,
        inputs: &[(&str, Value)],
        run: impl FnOnce(&Program, &[(&str, Value)]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        run(&self.formulas()[formula], &self.inputs_of(formula, inputs))
    }

    /// The schedule of the joined program for a device, which interprets its chains.
    pub(crate) fn interpreted(&self) -> &Schedule {
        self.0.interpreted.get_or_init(|| Schedule::new(self.joined(), Chains::Interpreted))
    }

    /// The positions of a formula's outputs among those of the joined program.
    pub(crate) fn outputs(&self, formula: usize) -> Range<usize> {
        self.0.first_outputs[formula]..self.0.first_outputs[formula + 1]
    }

    pub(crate) fn result(&self, formula: usize, values: Vec<Value>) -> Outputs {
        Outputs::new(&self.formulas()[formula], values)
    }

    /// Matches inputs by name. One that no formula has is ignored.
    pub(crate) fn bind<'a>(&'a self, given: &'a [(&str, Value)]) -> Result<Bound> {
        let mut by_name = foldhash::HashMap::default();
        if let Some((name, _)) = given.iter().find(|(name, value)| by_name.insert(*name, value).is_some()) {
            return Err(ErrorKind::DuplicateName((*name).into()).into());
        }
        let fit = |formula: Option<usize>, node: Node<'a>| {
            let name = node.name().unwrap_or_default();
            let value =
                formula.and_then(|formula| self.setting(formula, name)).or(by_name.get(name).copied());
            let value =
                value.or_else(|| node.default_value()).ok_or_else(|| ErrorKind::MissingInput(name.into()))?;
            node.check_input(value).map(|()| value)
        };
        // The joined program has the formulas' parameters in their order.
        let joined = self.formulas().iter().enumerate().filter(|(_, formula)| !formula.runs_in_stages());
        let mut owners = joined.flat_map(|(position, formula)| formula.parameters().map(move |_| position));
        let mut all_fit = true;
        let value = |node: Node<'a>| {
            let fitted = fit(node.parameter().and_then(|_| owners.next()), node);
            all_fit &= fitted.is_ok();
            fitted.map_or_else(|_| Value::invalid(node.kind()), Value::clone)
        };
        let inputs = self.joined().input_nodes().map(value).collect();
        let refusal = |(position, formula): (usize, &'a Program)| {
            formula.input_nodes().filter(|_| !all_fit).find_map(|node| fit(Some(position), node).err())
        };
        Ok(Bound { inputs, refusals: self.formulas().iter().enumerate().map(refusal).collect() })
    }
}
