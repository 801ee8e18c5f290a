//! Values for a program's inputs, from files and from text.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::array::{Array, Element};
use super::axes::Classes;
use super::csv::{Wanted, read_arrays};
use super::join::{Join, Part, Table};
use super::labels::Labels;
use super::source::Source;
use super::{Missing, ReadOptions, Within, gaps, json, listed, npy, read_text, refuse};
use crate::{Kind, Program, Result, Type, Unit, Value};

/// The values of a run's inputs, with what their files say about the rows.
///
/// A source is written as after the command's `--input NAME=`: a number, `FILE.csv:COLUMN`, `FILE.csv`,
/// `FILE.npy`, `FILE.json` or JSON. Dated rows are read oldest first, and files that the program
/// combines meet by label.
#[derive(Debug, Default)]
pub struct Inputs {
    values: Vec<(String, Value)>,
    notes: Vec<String>,
    /// The dates of each dated file.
    dates: Vec<Labels>,
    /// The outputs that run along one of those.
    dated_outputs: HashMap<String, usize>,
    is_aligned: bool,
}

/// What the inputs are read for.
enum Purpose<'a> {
    Program(&'a Program),
    /// Formulas that are not known yet, and whether they are aligned.
    Population(bool),
}

impl Inputs {
    /// Reads each source as `program` declares its input. An input without a source gets no value.
    ///
    /// # Errors
    /// If a source cannot be read, has two readings, or has labels that differ from those it meets.
    pub fn for_program(program: &Program, sources: &[(&str, &str)], options: &ReadOptions) -> Result<Self> {
        Self::read(Some(program), Purpose::Program(program), sources, options)
    }

    /// Reads inputs that any formula may combine. Each has the kind that `declared` gives it, or without
    /// that the kind that its data suggests. With `align`, series may start on different dates.
    ///
    /// # Errors
    /// As [`for_program`](Self::for_program).
    pub fn for_population(
        declared: Option<&Program>,
        align: bool,
        sources: &[(&str, &str)],
        options: &ReadOptions,
    ) -> Result<Self> {
        Self::read(declared, Purpose::Population(align), sources, options)
    }

    /// The values, as a worker takes them.
    pub fn values(&self) -> Vec<(&str, Value)> {
        self.values.iter().map(|(name, value)| (&**name, value.clone())).collect()
    }

    /// What was left out, dropped or reordered, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether results stand with their newest rows together.
    pub(super) fn ends_together(&self) -> bool {
        self.is_aligned || !self.dates.is_empty()
    }

    /// The dates whose newest are those of this output's rows.
    pub(super) fn dates_of(&self, output: &str) -> Option<&Labels> {
        self.dated_outputs.get(output).map(|&index| &self.dates[index])
    }

    fn read(
        declared: Option<&Program>,
        purpose: Purpose,
        sources: &[(&str, &str)],
        options: &ReadOptions,
    ) -> Result<Self> {
        let types: HashMap<_, _> = declared.into_iter().flat_map(Program::inputs).collect();
        let given = given_names(declared, &types, sources)?;
        let mut inputs = Self::default();
        let mut tables = inputs.read_sources(sources, &types, options)?;

        let positions = match declared {
            Some(program) => program.inputs().enumerate().map(|(k, (name, _))| (name, k)).collect(),
            None => given.clone(),
        };
        let (mut classes, outputs) = match purpose {
            Purpose::Program(program) => Classes::of(program),
            Purpose::Population(align) => (Classes::new(positions.len(), align), Vec::new()),
        };
        let mut join = Join { tables: &mut tables, classes: &mut classes, positions: &positions };
        if matches!(purpose, Purpose::Population(_)) {
            join.join_alike();
        }
        join.match_labels(&mut inputs.notes)?;
        if options.missing == Some(Missing::Drop) {
            join.drop_gaps(&mut inputs.notes);
        }
        let mut dates_of_class = HashMap::new();
        for (class, table) in join.dated_tables() {
            dates_of_class.insert(class, inputs.dates.len());
            inputs.dates.extend(tables[table].rows.take());
        }
        if let Purpose::Program(program) = purpose {
            let dated = |((name, _), axis): ((&str, _), Option<usize>)| {
                Some((name.into(), *dates_of_class.get(&classes.root(axis?))?))
            };
            inputs.dated_outputs = program.outputs().zip(outputs).filter_map(dated).collect();
            inputs.is_aligned = program.is_aligned();
        }

        let parts = tables.into_iter().flat_map(|table| table.parts);
        let mut arrays: Vec<_> = parts.map(|part| (part.input, part.array)).collect();
        if options.missing == Some(Missing::Mask) {
            let open = declared
                .map(|program| program.inputs().filter(|(name, _)| !given.contains_key(name)).collect());
            let masks = gaps::mask(&mut arrays, open)?;
            arrays.extend(masks.into_iter().filter(|(mask, _)| !given.contains_key(&**mask)));
        }
        for (name, array) in arrays {
            let ty = types.get(&*name).copied();
            inputs.push(&name, ty, array.into_value(ty))?;
        }
        // A worker matches inputs fastest in the program's order.
        inputs.values.sort_by_key(|(name, _)| positions.get(&**name).copied().unwrap_or(usize::MAX));
        Ok(inputs)
    }

    /// Takes the sources that are values already, and returns those that have rows. Each file is read once.
    fn read_sources(
        &mut self,
        sources: &[(&str, &str)],
        types: &HashMap<&str, Type>,
        options: &ReadOptions,
    ) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        let mut files = Vec::<(&Path, Vec<Wanted>)>::new();
        let mut file_positions = HashMap::<PathBuf, usize>::new();
        for &(name, text) in sources {
            let ty = types.get(name).copied();
            let kind = ty.map(|ty| ty.kind());
            let place = format_args!("input `{name}`");
            let lone =
                |element, number| Array { element, shape: Vec::new(), numbers: vec![number] }.into_value(ty);
            match Source::parse(text, kind).within(place)? {
                Source::Number(number) => self.push(name, ty, lone(Element::Real, number))?,
                Source::Truth(_) if kind.is_some_and(|kind| kind != Kind::Boolean) => {
                    refuse!("{place}: expected a number, found {text:?}")
                }
                Source::Truth(truth) => self.push(name, ty, lone(Element::Boolean, truth.into()))?,
                Source::Text(text) => {
                    self.push(name, ty, json::read(text, None, name, kind, options.memory_limit))?
                }
                Source::Json(path, key) => {
                    let text = read_text(path, options.memory_limit, "--memory-limit");
                    let value =
                        text.and_then(|text| json::read(&text, key, name, kind, options.memory_limit));
                    self.push(name, ty, value.within(path.display()))?;
                }
                Source::Npy(path) => {
                    let array = npy::read(path, options).within(path.display()).within(place)?;
                    if array.shape.is_empty() {
                        self.push(name, ty, array.into_value(ty))?;
                    } else {
                        let part = Part { input: name.into(), array, columns: None };
                        tables.push(Table {
                            file: path.display().to_string(),
                            parts: vec![part],
                            rows: None,
                        });
                    }
                }
                Source::Csv(path, columns) => {
                    let identity = path.canonicalize().unwrap_or_else(|_| path.into());
                    let position = *file_positions.entry(identity).or_insert_with(|| {
                        files.push((path, Vec::new()));
                        files.len() - 1
                    });
                    files[position].1.push(Wanted { input: name, kind, columns });
                }
            }
        }
        if !files.is_empty() {
            let read = |(path, wanted): (&Path, Vec<_>)| {
                read_arrays(path, &wanted, options, &mut self.notes).within(path.display())
            };
            tables.extend(
                options.start_threads()?.enter(|| files.into_iter().map(read).collect::<Result<Vec<_>>>())?,
            );
        }
        // A lone row that will do for a vector has that vector's elements as its rows.
        for Table { parts, rows, .. } in &mut tables {
            if let [Part { input, array, .. }] = &mut parts[..]
                && types
                    .get(&**input)
                    .is_some_and(|ty| matches!(ty.kind(), Kind::Vector | Kind::BooleanVector))
                && let [1, length] = array.shape[..]
            {
                (array.shape, *rows) = (vec![length], None);
            }
        }
        Ok(tables)
    }

    /// Data without a unit is taken to be in the input's.
    fn push(&mut self, name: &str, ty: Option<Type>, value: Result<Value>) -> Result<()> {
        let with_unit = |value: Value| match ty {
            Some(ty) if value.unit() == Unit::DIMENSIONLESS && value.kind() == ty.kind() => {
                value.with_unit(ty.unit())
            }
            _ => Ok(value),
        };
        self.values.push((name.into(), value.and_then(with_unit).within(format_args!("input `{name}`"))?));
        Ok(())
    }
}

/// Each source's position, by its input's name.
fn given_names<'a>(
    declared: Option<&Program>,
    types: &HashMap<&str, Type>,
    sources: &[(&'a str, &str)],
) -> Result<HashMap<&'a str, usize>> {
    let mut given = HashMap::new();
    for (position, &(name, _)) in sources.iter().enumerate() {
        if let Some(program) = declared.filter(|_| !types.contains_key(name)) {
            refuse!(
                "the program has no input `{name}`; its inputs are {}",
                listed(program.inputs().map(|(name, _)| name))
            );
        }
        if given.insert(name, position).is_some() {
            refuse!("input `{name}` is given twice");
        }
    }
    Ok(given)
}
