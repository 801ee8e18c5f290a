//! A text with one formula on each line, scored a chunk at a time.

use std::borrow::Cow;
use std::collections::VecDeque;

use crate::formula::is_word_part;
use crate::search::{Context, Data, Fault, Generation};
use crate::{Error, Program, Result, TextOptions, Type, Value, Worker};

/// How many formulas run together, and how many nodes they may reach before the last joins.
const CHUNK_FORMULAS: usize = 16_384;
const CHUNK_NODES: usize = 1 << 20;

/// Formulas, one a line, each an expression that may follow `name =`. Empty lines and comments are
/// skipped, and `input` lines declare the inputs.
///
/// ```
/// use mathblocks::study::FormulaList;
/// use mathblocks::{TextOptions, Value, Worker};
///
/// let list = FormulaList::new("# Candidates\nsum(x)\ntop = max(x)\nsum(", &TextOptions::default())?;
/// let (worker, inputs) = (Worker::open("cpu")?, [("x", Value::vector(vec![1.0, 2.0])?)]);
/// let scores = list.scores(&worker, &inputs)?.collect::<Result<Vec<_>, _>>()?.concat();
///
/// let values = scores.iter().map(|score| (score.line, score.value.as_ref().ok().and_then(Value::as_scalar)));
/// assert_eq!(Vec::from_iter(values), [(2, Some(3.0)), (3, Some(2.0)), (4, None)]);
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Debug)]
pub struct FormulaList<'a> {
    lines: Vec<Line<'a>>,
    options: TextOptions,
    declared: Option<Program>,
}

#[derive(Clone, Copy, Debug)]
struct Line<'a> {
    number: u64,
    text: &'a str,
}

/// The result of one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Score<'a> {
    /// Its number, from 1.
    pub line: u64,
    /// Its text, without padding.
    pub text: &'a str,
    /// Its formula, if that could be read. The output is named `value`.
    pub formula: Option<Program>,
    /// Its value, or why it could not be read or run.
    pub value: Result<Value>,
    /// Its expression with the fitted numbers, if it was fitted.
    pub fitted: Option<String>,
}

fn is_declaration(line: &str) -> bool {
    line.split_whitespace().next() == Some("input") && line.contains(':')
}

/// The lines of a text with any line endings.
fn lines_of(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

impl<'a> FormulaList<'a> {
    /// Finds the formulas and reads the declarations. The formulas themselves are read as they are scored.
    ///
    /// # Errors
    /// If there is no formula, or a declaration cannot be read.
    pub fn new(text: &'a str, options: &TextOptions) -> Result<Self> {
        let (functions, in_function) = function_lines(text);
        let options = &options.clone().functions(&functions);
        let all = (1..).zip(lines_of(text)).map(|(number, text)| Line { number, text });
        let is_formula = |line: &Line| {
            !(line.text.trim().is_empty()
                || line.text.trim_start().starts_with('#')
                || is_declaration(line.text)
                || in_function[line.number as usize - 1])
        };
        let lines: Vec<_> = all.filter(is_formula).collect();
        if lines.is_empty() {
            return Err(Error::malformed("it holds no formula"));
        }
        let declared = lines_of(text).any(is_declaration).then(|| {
            // The other lines stay as empty ones, so that an error has the right line.
            let kept: Vec<_> =
                lines_of(text).map(|line| if is_declaration(line) { line } else { "" }).collect();
            Program::from_text_with(&format!("{}\noutput \"unused output\" = 0", kept.join("\n")), options)
        });
        Ok(Self { lines, options: options.clone(), declared: declared.transpose()? })
    }

    /// This list, with the inputs of `program` if it declares none itself.
    #[must_use]
    pub fn or_inputs_of(self, program: Option<Program>) -> Self {
        Self { declared: self.declared.or(program), ..self }
    }

    /// A program that has the declared inputs, if there are any.
    pub fn declared(&self) -> Option<&Program> {
        self.declared.as_ref()
    }

    /// How many formulas it has.
    pub fn count(&self) -> usize {
        self.lines.len()
    }

    /// The scores, in order and in chunks whose results fit the worker's memory. An input that is not
    /// declared has the kind and the unit of its value.
    ///
    /// # Errors
    /// If an input is given twice. A chunk is an error if the worker fails. A formula's own error is in its score.
    pub fn scores<'b>(
        &'b self,
        worker: &'b Worker,
        inputs: &'b [(&'b str, Value)],
    ) -> Result<Scores<'a, 'b>> {
        Ok(Scores {
            unread: self.lines.iter(),
            waiting: VecDeque::new(),
            chunk: CHUNK_FORMULAS,
            options: self.options_for(inputs)?,
            data: Data::new(worker, inputs.iter().cloned())?,
        })
    }

    /// A search's context that also has this list's declarations and functions.
    ///
    /// # Errors
    /// As for [`Context::new`].
    pub fn context(&self, worker: &Worker, text: &str, inputs: &[(&str, Value)]) -> Result<Context> {
        Context::new(worker, text, &self.options_for(inputs)?, inputs)
    }

    /// The losses of the lines as a context's candidates, in order and in chunks. With `steps`, they are
    /// [fitted](Context::fit) first. A score's formula reads the context's [values](Context::values).
    pub fn losses<'b>(
        &'b self,
        context: &'b Context,
        steps: Option<u32>,
    ) -> impl Iterator<Item = Result<Vec<Score<'a>>>> + 'b {
        self.lines.chunks(CHUNK_FORMULAS).map(move |lines| {
            let texts = Vec::from_iter(lines.iter().map(|line| expression_of(line.text)));
            let generation = Generation::texts(&texts);
            let fitted = steps.map(|steps| context.fit(&generation, steps)).transpose()?;
            let losses =
                fitted.as_ref().map_or_else(|| context.score(&generation), |all| Ok(all.losses().clone()))?;
            let score = |(k, line): (usize, &Line<'a>)| {
                let fitted = fitted.as_ref().and_then(|all| all.formula(k).ok());
                let formula = context.program(fitted.as_deref().unwrap_or(&texts[k])).ok();
                let output = formula
                    .iter()
                    .flat_map(|formula| formula.outputs().map(|(_, id)| formula.node(id.index())));
                let ty = output.last().map_or(Type::scalar(), |node| node.ty());
                let value = match losses.fault(k) {
                    None => Value::scalar(losses.values()[k]).and_then(|loss| loss.with_unit(ty.unit())),
                    Some(Fault::Invalid(reason)) => Ok(Value::invalid_like(&ty, *reason)),
                    Some(Fault::Error(error)) => Err(error.clone()),
                };
                let fitted = fitted.filter(|_| value.is_ok()).map(|text| text.trim().into());
                Score { line: line.number, text: line.text.trim(), formula, value, fitted }
            };
            Ok(lines.iter().enumerate().map(score).collect())
        })
    }

    fn options_for(&self, inputs: &[(&str, Value)]) -> Result<TextOptions> {
        let mut options = self.options.clone();
        for (name, value) in inputs {
            options = options.input(name, Type::new(value.kind()).with_unit(value.unit())?);
        }
        for (name, ty) in self.declared.iter().flat_map(Program::inputs) {
            options = options.input(name, ty);
        }
        Ok(options)
    }
}

/// The definitions of functions, on their own lines of an otherwise empty text, and whether each line is in one.
fn function_lines(text: &str) -> (String, Vec<bool>) {
    let mut functions = String::new();
    let mut open = 0_usize;
    let is_in_function = |line: &str| {
        let code = line.split('#').next().unwrap_or_default();
        let is_inside = open > 0
            || code
                .trim_start()
                .strip_prefix("fn ")
                .is_some_and(|rest| rest.trim_start().starts_with(char::is_alphabetic));
        if is_inside {
            open = (open + code.matches(['(', '[', '{']).count())
                .saturating_sub(code.matches([')', ']', '}']).count());
            functions += line;
        }
        functions.push('\n');
        is_inside
    };
    let in_function = lines_of(text).map(is_in_function).collect();
    (functions.trim_end().into(), in_function)
}

/// A formula is an expression, which may follow `name =` or `output name =`.
fn expression_of(line: &str) -> Cow<'_, str> {
    let is_label = |label: &str| label.chars().all(|c| is_word_part(c) || c.is_whitespace());
    match line.split_once('=').filter(|(label, rest)| is_label(label) && !rest.starts_with('=')) {
        // Spaces in the label's place keep an error's column.
        Some((label, rest)) => (" ".repeat(label.chars().count() + 1) + rest).into(),
        None => line.into(),
    }
}

/// The chunks of [`FormulaList::scores`].
#[derive(Debug)]
pub struct Scores<'a, 'b> {
    unread: std::slice::Iter<'b, Line<'a>>,
    /// Formulas that have been read and not yet run.
    waiting: VecDeque<(Line<'a>, Result<Program>)>,
    /// How many run together. It is halved whenever their results do not fit.
    chunk: usize,
    options: TextOptions,
    data: Data,
}

impl<'a> Scores<'a, '_> {
    fn read_ahead(&mut self) {
        /// So many lines are read side by side.
        const AT_ONCE: usize = 4096;
        let mut nodes = 0;
        while self.waiting.len() < self.chunk && nodes < CHUNK_NODES && self.unread.len() > 0 {
            let mut bytes = 0;
            let mut lines = Vec::new();
            while lines.len() < AT_ONCE.min(self.chunk - self.waiting.len()) && bytes < CHUNK_NODES {
                let Some(&line) = self.unread.next() else { break };
                bytes += line.text.len();
                lines.push(line);
            }
            let formulas = self
                .data
                .read(&Vec::from_iter(lines.iter().map(|line| expression_of(line.text))), &self.options);
            nodes += formulas.iter().flatten().map(|formula| formula.nodes().len()).sum::<usize>();
            self.waiting.extend(lines.into_iter().zip(formulas));
        }
    }

    fn run(&mut self, count: usize) -> Result<Vec<Score<'a>>> {
        let formulas =
            self.waiting.iter().take(count).filter_map(|(_, formula)| formula.as_ref().ok().cloned());
        let mut results = self.data.evaluate(&Vec::from_iter(formulas))?.into_iter();
        let score = |(line, formula): (Line<'a>, Result<Program>)| Score {
            line: line.number,
            text: line.text.trim(),
            formula: formula.as_ref().ok().cloned(),
            value: formula.and_then(|_| results.next().expect("a result for each formula")),
            fitted: None,
        };
        Ok(self.waiting.drain(..count).map(score).collect())
    }
}

impl<'a> Iterator for Scores<'a, '_> {
    type Item = Result<Vec<Score<'a>>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_ahead();
        loop {
            let count = Some(self.waiting.len().min(self.chunk)).filter(|&count| count > 0)?;
            match self.run(count) {
                Err(error) if error.is_out_of_memory() && count > 1 => self.chunk = count / 2,
                Err(error) => {
                    self.chunk = 0;
                    return Some(Err(error));
                }
                scores => return Some(scores),
            }
        }
    }
}
