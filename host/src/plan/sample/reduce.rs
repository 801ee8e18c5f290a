//! Reductions of short arrays, written out, and of paths, in a loop.

use foldhash::HashMap;

use super::emitter::{Emitter, Number};
use super::loops::Body;
use super::path::{Draw, Length, RunningScan, Scan};
use super::{Lowered, Lowering, Scope, Unfit, operation_of};
use crate::plan::kernel::Assignment;
use crate::program::Role;
use crate::{Node, Operation};

/// The most reductions that share a loop. A running sum takes half a kilobyte of a thread's stack.
const MAX_SHARING: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    /// The exact sum of the elements, or of their products with a second operand's.
    Sum,
    Mean,
    SumOfMagnitudes,
    /// With this exact operation, from this number. It may need an element.
    Fold {
        join: &'static str,
        start: f64,
        needs_element: bool,
    },
    Length,
    /// The element at the index that is the second operand.
    Element,
}

impl Reduction {
    pub fn of(operation: Operation) -> Option<Self> {
        let fold = |join, start, needs_element| Self::Fold { join, start, needs_element };
        Some(match operation.id() {
            "vector.sum@1" | "vector.dot@1" => Self::Sum,
            "vector.mean@1" => Self::Mean,
            "vector.l1-norm@1" => Self::SumOfMagnitudes,
            "vector.minimum@1" => fold("minimum", f64::MAX, true),
            "vector.maximum@1" => fold("maximum", f64::MIN, true),
            "boolean-vector.all@1" => fold("boolean.and", 1.0, false),
            "boolean-vector.any@1" => fold("boolean.or", 0.0, false),
            "boolean-vector.true-count@1" => fold("add", 0.0, false),
            "vector.length@1" | "series.cell-count@1" => Self::Length,
            "series.element@1" => Self::Element,
            _ => return None,
        })
    }

    pub fn unrolled(self, code: &mut Emitter, elements: &[Number], factors: Option<&[Number]>) -> Number {
        let mut state = Running::new(self, code.busy_sums, |number| number);
        for (k, &element) in elements.iter().enumerate() {
            state = state.next(code, element, factors.map(|factors| factors[k]), (k as f64).into());
        }
        state.finish(code, (elements.len() as f64).into())
    }
}

/// A reduction after some elements.
#[derive(Clone, Copy)]
struct Running {
    reduction: Reduction,
    /// The number of its running sum, if it has one.
    sum: usize,
    /// The result so far, unless that is in the running sum.
    value: Number,
    /// Invalid once an element is that has no other effect.
    guard: Number,
}

impl Running {
    /// `hold` makes a variable of a number.
    fn new(reduction: Reduction, sum: usize, mut hold: impl FnMut(Number) -> Number) -> Self {
        let zero = Number::literal(0.0);
        let empty = Self { reduction, sum, value: zero, guard: zero };
        match reduction {
            Reduction::Sum | Reduction::Mean | Reduction::SumOfMagnitudes => empty,
            Reduction::Fold { start, .. } => Self { value: hold(start.into()), ..empty },
            Reduction::Length | Reduction::Element => {
                Self { value: hold(f64::NAN.into()), guard: hold(zero), ..empty }
            }
        }
    }

    /// The state after the element at `position`. `second` is what the second operand holds there.
    fn next(self, code: &mut Emitter, element: Number, second: Option<Number>, position: Number) -> Self {
        match (self.reduction, second) {
            (Reduction::Sum | Reduction::Mean, _) => code.accumulate(self.sum, element, second),
            (Reduction::SumOfMagnitudes, _) => {
                let magnitude = code.call("absolute", [element]);
                code.accumulate(self.sum, magnitude, None);
            }
            (Reduction::Fold { join, .. }, _) => {
                return Self { value: code.call(join, [self.value, element]), ..self };
            }
            (Reduction::Length | Reduction::Element, index) => {
                let is_chosen = index.map(|index| code.call("equal", [position, index]));
                let value = is_chosen
                    .map_or(self.value, |is_chosen| code.call("if", [is_chosen, element, self.value]));
                return Self { value, guard: code.guarded(self.guard, Some(element)), ..self };
            }
        }
        self
    }

    fn finish(self, code: &mut Emitter, count: Number) -> Number {
        match self.reduction {
            Reduction::Sum | Reduction::SumOfMagnitudes => code.total(self.sum, 1.0.into()),
            Reduction::Mean => code.total(self.sum, count),
            Reduction::Fold { needs_element: false, .. } => self.value,
            Reduction::Fold { .. } => {
                let first = code.whole_within(count, 1.0, f64::MAX);
                code.guarded(self.value, Some(first))
            }
            Reduction::Length => code.guarded(count, Some(self.guard)),
            Reduction::Element => code.guarded(self.value, Some(self.guard)),
        }
    }
}

/// The loop that makes some paths and reduces them.
pub struct Stream<'a> {
    /// The nodes of the paths, in order.
    paths: Vec<Node<'a>>,
    scans: HashMap<usize, RunningScan>,
    reductions: Vec<(Node<'a>, Running)>,
}

impl<'a> Scope<'a> {
    fn is_path(&self, node: usize) -> bool {
        matches!(self.get(node), Some(Lowered::Path(_)))
    }

    /// Lowers a reduction of paths of this length, with later ones that can share its loop.
    pub(super) fn reduce_paths(
        &mut self,
        code: &mut Emitter,
        first: Node,
        length: Length,
    ) -> Lowering<Lowered> {
        let program = self.program;
        let reduction_of = |node: Node| Reduction::of(operation_of(node)?);
        reduction_of(first).ok_or(Unfit::Other)?;
        let can_join = |&node: &Node| {
            let is_ready = || node.operands().all(|operand| self.get(operand.index()).is_some());
            let has_length = |operation| {
                super::path::length(node, operation, &self.operands(node))
                    .is_ok_and(|own| own == Some(length))
            };
            self.sharing.is_kept(node.index())
                && self.get(node.index()).is_none()
                && reduction_of(node).is_some()
                && is_ready()
                && operation_of(node).is_some_and(has_length)
        };
        let first = program.node(first.index());
        let later = program.nodes().skip(first.index() + 1).filter(can_join);
        let nodes = Vec::from_iter([first].into_iter().chain(later).take(MAX_SHARING));
        let roots =
            Vec::from_iter(nodes.iter().flat_map(|node| node.operands()).map(|operand| operand.index()));
        let paths = Vec::from_iter(
            program.needed(&roots, |node| !self.is_path(node)).into_iter().map(|node| program.node(node)),
        );

        let most = match length {
            Length::Fixed(length) => length as f64,
            Length::OfLoop(node) => self.most_steps(program.node(node))?,
        };
        let mut stream = Stream { paths, scans: HashMap::default(), reductions: Vec::new() };
        for &path in &stream.paths {
            let scan = operation_of(path).and_then(Scan::of);
            stream
                .scans
                .extend(scan.map(|scan| (path.index(), scan.start(most, |start| code.variable(start)))));
        }
        let outer_sums = code.busy_sums;
        for (sum, node) in (outer_sums..).zip(nodes) {
            let reduction = reduction_of(node).expect("each was checked");
            stream.reductions.push((node, Running::new(reduction, sum, |start| code.variable(start))));
        }
        code.busy_sums += stream.reductions.len();
        let count = match length {
            Length::Fixed(length) => self.count_up(code, length, &stream)?,
            Length::OfLoop(node) => self.run_loop(code, program.node(node), &[], Some(&stream))?.steps,
        };
        code.busy_sums = outer_sums;
        for &(node, running) in &stream.reductions {
            let result = running.finish(code, count);
            let guard = self.draws_guard(code, node, count)?;
            self.set(node.index(), Lowered::Number(code.guarded(result, guard)));
        }
        Ok(self.value(first.index()).clone())
    }

    /// A number that is invalid if a reduction's paths are for a cause that no element shows.
    fn draws_guard(&self, code: &mut Emitter, reduction: Node, count: Number) -> Lowering<Option<Number>> {
        let roots = Vec::from_iter(reduction.operands().map(|operand| operand.index()));
        let mut guards = vec![count];
        for path in self
            .program
            .needed(&roots, |node| !self.is_path(node))
            .into_iter()
            .map(|node| self.program.node(node))
        {
            let Some(operation) = operation_of(path) else { continue };
            let operands = self.operands(path);
            guards.extend(Draw::of(operation, &operands)?.map(|draw| draw.guard(code)));
            // A path from a loop may have no element, and then nothing else reads its scalar operands.
            guards.extend(operands.iter().filter_map(|operand| operand.number().ok()));
        }
        Ok(code.all_valid(guards))
    }

    /// A loop over the positions of paths of a fixed length.
    fn count_up(&self, code: &mut Emitter, length: usize, stream: &Stream) -> Lowering<Number> {
        let count = Number::literal(length as f64);
        let position = code.variable(0.0.into());
        code.repeated(length as f64, |code| {
            code.builder.open_block();
            let goes_on = code.call("less-than", [position, count]);
            let condition = code.register(goes_on);
            let test = code.builder.test(condition);
            let mut updates = stream.step(code, self, None, position)?;
            let next = code.call("add", [position, 1.0.into()]);
            updates.push(code.update(position, next));
            code.builder.close_block(test, updates, true);
            Ok(count)
        })
    }
}

impl Stream<'_> {
    /// The results of the loop that its paths start from.
    pub fn collected(&self) -> impl Iterator<Item = usize> {
        self.paths
            .iter()
            .filter_map(|path| if let Role::LoopResult(result) = path.role() { Some(result) } else { None })
    }

    /// Makes the elements at `position` and reduces them. `body` is that of the loop which collects some of them.
    pub fn step(
        &self,
        code: &mut Emitter,
        scope: &Scope,
        body: Option<&Body>,
        position: Number,
    ) -> Lowering<Vec<Assignment>> {
        let mut updates = Vec::new();
        let mut elements = HashMap::default();
        let operands = |code: &mut Emitter, elements: &HashMap<usize, Number>, node: Node| {
            let element = |operand: crate::NodeId| match *scope.value(operand.index()) {
                Lowered::Path(_) => Ok(elements[&scope.sharing.representative(operand.index())]),
                Lowered::Table(table) => Ok(code.lookup(table, position)),
                ref other => other.number(),
            };
            node.operands().map(element).collect::<Lowering<Vec<_>>>()
        };
        for &path in &self.paths {
            let key = scope.sharing.representative(path.index());
            if elements.contains_key(&key) {
                continue;
            }
            let element = if let Role::LoopResult(result) = path.role() {
                body.ok_or(Unfit::Other)?.collected(result)?
            } else {
                let operation = operation_of(path).ok_or(Unfit::Other)?;
                let given = operands(code, &elements, path)?;
                match (self.scans.get(&path.index()), Draw::of(operation, &scope.operands(path))?) {
                    (Some(scan), _) => scan.step(code, given[0], &mut updates),
                    (_, Some(draw)) => draw.at(code, position),
                    _ if operation.element_function().is_some() => code.apply(operation, &given),
                    _ => given[0],
                }
            };
            elements.insert(key, element);
        }
        for &(node, running) in &self.reductions {
            let given = operands(code, &elements, node)?;
            let next = running.next(code, given[0], given.get(1).copied(), position);
            let changes = [[running.value, next.value], [running.guard, next.guard]];
            updates.extend(
                changes
                    .into_iter()
                    .filter(|[variable, _]| variable.constant().is_none())
                    .map(|[variable, next]| code.update(variable, next)),
            );
        }
        Ok(updates)
    }
}
