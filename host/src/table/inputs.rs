//! Values for a program's inputs, from files and from text.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::axes::{Classes, Course};
use super::join::Join;
use super::labels::Labels;
use super::loading::{Loaded, is_tabular};
use super::memory::indexes_after_matching;
use super::results::Trace;
use super::{
    DateOrder, Index, LabelColumn, Missing, ReadOptions, Table, Within, file_of, gaps, listed, refuse,
};
use crate::{Program, Result, Type, Unit, Value};

/// The values of a run's inputs, with what their files say about the rows.
///
/// A source is written as after the command's `--input NAME=`: a number, `FILE.csv:COLUMN`, `FILE.csv`,
/// the same for Parquet or a folder, `FILE.npy`, `FILE.json` or JSON. Dated rows are read oldest first. Series and
/// frames are [joined](Table::join), and vectors and matrices that the program combines must have the same labels.
#[derive(Debug, Default)]
pub struct Inputs {
    values: Vec<(String, Value)>,
    notes: Vec<String>,
    /// The dates of each dated file.
    dates: Vec<Labels>,
    /// The outputs that run along one of those.
    dated_outputs: HashMap<String, usize>,
    is_aligned: bool,
    pub(super) date_order: Option<DateOrder>,
    /// The labels of the rows and the columns of each series and frame, once they are joined.
    pub(super) indexes: Vec<[Option<Arc<Index>>; 2]>,
    /// How the rows and the columns of each output stand to those.
    pub(super) traces: HashMap<String, [Trace; 2]>,
}

/// What the inputs are read for.
#[derive(Clone, Copy)]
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
        let loaded = load(Some(program), sources, false, options)?;
        Self::combine(loaded, Some(program), Purpose::Program(program), sources, options)
    }

    /// Reads inputs that any formula may combine. Each has the kind that `declared` gives it, or without
    /// that the kind that its data suggests: series and frames if a file has holes or is long. With `align`, series may start on different dates.
    ///
    /// # Errors
    /// As [`for_program`](Self::for_program).
    pub fn for_population(
        declared: Option<&Program>,
        align: bool,
        sources: &[(&str, &str)],
        options: &ReadOptions,
    ) -> Result<Self> {
        let arrays = || load(declared, sources, false, options);
        let tables = || load(declared, sources, true, options);
        let loaded = if declared.is_some() || options.missing.is_some() {
            arrays()?
        } else if sources.iter().any(|(_, source)| file_of(source).is_some_and(is_tabular)) {
            Some(tables()?).filter(|loaded| loaded.needs_tables).map_or_else(arrays, Ok)?
        } else {
            arrays().or_else(|error| tables().ok().filter(|loaded| loaded.needs_tables).ok_or(error))?
        };
        Self::combine(loaded, declared, Purpose::Population(align), sources, options)
    }

    /// The inputs of `program` from tables in memory, which are [joined](Table::join) as those from files are.
    ///
    /// # Errors
    /// If the program lacks one of these inputs, or the tables cannot be joined.
    pub fn from_tables(program: &Program, tables: Vec<(&str, Table)>, options: &ReadOptions) -> Result<Self> {
        let sources: Vec<_> = tables.iter().map(|&(name, _)| (name, "")).collect();
        check_names(Some(program), &sources)?;
        let loaded = Loaded { tables, ..Loaded::default() };
        Self::combine(loaded, Some(program), Purpose::Program(program), &sources, options)
    }

    /// As [`from_tables`](Self::from_tables), for inputs of any kind. A table for a vector or a matrix follows the rules
    /// for their files: it has no holes, and the labels of those that it meets. Results get its labels too.
    ///
    /// # Errors
    /// As there, or if such a table has a hole or other labels.
    pub fn from_memory(program: &Program, tables: Vec<(&str, Table)>, options: &ReadOptions) -> Result<Self> {
        let sources: Vec<_> = tables.iter().map(|&(name, _)| (name, "")).collect();
        check_names(Some(program), &sources)?;
        let loaded = Loaded::of_memory(program, tables, options)?;
        Self::combine(loaded, Some(program), Purpose::Program(program), &sources, options)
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

    fn combine(
        loaded: Loaded,
        declared: Option<&Program>,
        purpose: Purpose,
        sources: &[(&str, &str)],
        options: &ReadOptions,
    ) -> Result<Self> {
        let Loaded { values, arrays: mut files, array_indexes, mut tables, notes, .. } = loaded;
        let types = types_of(declared);
        let given: HashMap<_, _> = sources.iter().enumerate().map(|(k, &(name, _))| (name, k)).collect();
        let positions = match declared {
            Some(program) => program.inputs().enumerate().map(|(k, (name, _))| (name, k)).collect(),
            None => given.clone(),
        };
        let mut inputs = Self { notes, date_order: options.dates, ..Self::default() };
        // The first input sets the order of the assets.
        tables.sort_by_key(|(name, _)| positions[name]);
        let mut labelled = Vec::new();
        if options.labels == Some(LabelColumn::None) {
            tables.iter_mut().for_each(|(_, table)| table.indexes = [None, None]);
        }
        for (name, Table { value, indexes }) in Table::join(tables, options.memory_limit)? {
            labelled.extend((0..2).filter_map(|k| {
                Some(LabelledAxis { axis: 2 * positions[name] + k, index: indexes[k].clone()? })
            }));
            inputs.indexes.push(indexes);
            inputs.push(name, types.get(name).copied(), Ok(value))?;
        }
        for (name, value) in values {
            inputs.push(name, types.get(name).copied(), Ok(value))?;
        }

        let (mut classes, outputs) = match purpose {
            Purpose::Program(program) => Classes::of(program),
            Purpose::Population(align) => (Classes::new(positions.len(), align), Vec::new()),
        };
        let mut join = Join { tables: &mut files, classes: &mut classes, positions: &positions };
        if matches!(purpose, Purpose::Population(_)) {
            join.join_alike();
        }
        join.match_labels(&mut inputs.notes)?;
        if options.missing == Some(Missing::Drop) {
            join.drop_gaps(&mut inputs.notes);
        }
        join.follow(|classes, axis, own| {
            let meets = |other: &&LabelledAxis| match purpose {
                Purpose::Program(_) => classes.root(other.axis) == classes.root(axis),
                Purpose::Population(_) => other.index.is_dated() == own.is_dated(),
            };
            labelled.iter().find(meets).map(|other| other.index.to_labels())
        })?;
        for (array, before) in join.tables.iter().zip(array_indexes) {
            let axes = 2 * positions[&*array.parts[0].input]..;
            let indexes = axes.zip(indexes_after_matching(array, before));
            labelled.extend(indexes.filter_map(|(axis, index)| Some(LabelledAxis { axis, index: index? })));
        }
        let mut dates_of_class = HashMap::new();
        for (class, table) in join.dated_tables() {
            dates_of_class.insert(class, inputs.dates.len());
            inputs.dates.extend(files[table].rows.take());
        }
        if let Purpose::Program(program) = purpose {
            for ((name, _), courses) in program.outputs().zip(outputs) {
                if let Course::Along(axis) = courses[0]
                    && let Some(&dates) = dates_of_class.get(&classes.root(axis))
                {
                    inputs.dated_outputs.insert(name.into(), dates);
                }
                if !labelled.is_empty() {
                    inputs
                        .traces
                        .insert(name.into(), [0, 1].map(|k| trace(courses[k], k, &labelled, &mut classes)));
                }
            }
            inputs.is_aligned = program.is_aligned();
        }

        let parts = files.into_iter().flat_map(|file| file.parts);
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

    /// Data without a unit is taken to be in the input's.
    fn push(&mut self, name: &str, ty: Option<Type>, value: Result<Value>) -> Result<()> {
        let with_unit = |value: Value| match ty {
            Some(ty) if value.unit() == Unit::DIMENSIONLESS && ty.kind().admits(value.kind()) => {
                value.with_unit(ty.unit())
            }
            _ => Ok(value),
        };
        self.values.push((name.into(), value.and_then(with_unit).within(format_args!("input `{name}`"))?));
        Ok(())
    }
}

/// An axis of a series or a frame, by its number in [`Classes`].
struct LabelledAxis {
    axis: usize,
    index: Arc<Index>,
}

/// The labels for the rows (0) or the columns (1) of an output.
fn trace(course: Course, side: usize, labelled: &[LabelledAxis], classes: &mut Classes) -> Trace {
    match course {
        Course::Along(axis) => {
            let met = labelled.iter().filter(|other| classes.root(other.axis) == classes.root(axis));
            let nearest = met.min_by_key(|other| (other.axis != axis, other.axis % 2 != side));
            nearest.map_or(Trace::Unknown, |other| Trace::Along(other.index.clone()))
        }
        Course::Elsewhere => Trace::Elsewhere,
        Course::Unknown => Trace::Unknown,
    }
}

fn types_of(declared: Option<&Program>) -> HashMap<&str, Type> {
    declared.into_iter().flat_map(Program::inputs).collect()
}

fn load<'a>(
    declared: Option<&Program>,
    sources: &[(&'a str, &'a str)],
    prefers_tables: bool,
    options: &ReadOptions,
) -> Result<Loaded<'a>> {
    check_names(declared, sources)?;
    Loaded::read(sources, &types_of(declared), prefers_tables, options)
}

fn check_names(declared: Option<&Program>, sources: &[(&str, &str)]) -> Result<()> {
    let types = types_of(declared);
    let mut given = HashSet::new();
    for &(name, _) in sources {
        if let Some(program) = declared.filter(|_| !types.contains_key(name)) {
            refuse!(
                "the program has no input `{name}`; its inputs are {}",
                listed(program.inputs().map(|(name, _)| name))
            );
        }
        if !given.insert(name) {
            refuse!("input `{name}` is given twice");
        }
    }
    Ok(())
}
