//! The prefixes by their definitions, with the plain operation on one thread.

use std::sync::LazyLock;

use mathblocks::{Kind, Value};
use mathblocks_ops::runtime::declarations;
use mathblocks_tests::{TestWorker, Worker, vector};

use super::{HOLE, series};

/// The plain operation on these places of the series.
fn on_places(id: &str, operands: &[Value], places: &[usize]) -> Value {
    static WORKER: LazyLock<Worker> = LazyLock::new(Worker::reference);
    let declaration = declarations().find(|declaration| declaration.id == id).unwrap();
    let plain = declaration.operands.iter().zip(operands).map(|(parameter, operand)| {
        let chosen = || places.iter().map(|&place| operand.as_cells().unwrap()[place]);
        match parameter.kind {
            Kind::Vector => vector(chosen()).with_unit(operand.unit()).unwrap(),
            Kind::BooleanVector => Value::boolean_vector(Vec::from_iter(chosen().map(|x| x != 0.0))).unwrap(),
            _ => operand.clone(),
        }
    });
    WORKER.apply_to_each(id, &[plain.collect()]).remove(0)
}

/// Element `k` of a result as a cell. A single value stands for all.
fn cell(result: &Value, k: usize) -> f64 {
    let number = result.as_scalar().or_else(|| result.as_boolean().map(f64::from));
    let number = number.or_else(|| Some(result.as_cells().or(result.as_reals())?[k]));
    number.or_else(|| Some(result.as_flags()?[k].get().into())).unwrap_or(HOLE)
}

/// Whether all series are present at each place.
fn presence(operands: &[Value]) -> Vec<bool> {
    let all = Vec::from_iter(operands.iter().filter_map(Value::as_cells));
    (0..all[0].len()).map(|place| all.iter().all(|cells| !cells[place].is_nan())).collect()
}

pub fn present(id: &str, operands: &[Value]) -> Value {
    let presence = presence(operands);
    let places = Vec::from_iter((0..presence.len()).filter(|&place| presence[place]));
    let result = on_places(id, operands, &places);
    if result.kind().rank() == 0 {
        return if places.is_empty() { Value::invalid(result.kind()) } else { result };
    }
    let mut cells = vec![HOLE; presence.len()];
    places.iter().enumerate().for_each(|(k, &place)| cells[place] = cell(&result, k));
    series(cells).with_unit(result.unit()).unwrap()
}

pub fn by_group(id: &str, operands: &[Value]) -> Value {
    let numbers = operands.last().unwrap().as_cells().unwrap();
    let mut open = presence(operands);
    let mut cells = vec![HOLE; open.len()];
    let mut unit = Default::default();
    while let Some(first) = open.iter().position(|&open| open) {
        let places = Vec::from_iter((0..open.len()).filter(|&k| open[k] && numbers[k] == numbers[first]));
        let result = on_places(id, operands, &places);
        for (k, &place) in places.iter().enumerate() {
            cells[place] = cell(&result, k);
            open[place] = false;
        }
        unit = result.unit();
    }
    series(cells).with_unit(unit).unwrap()
}

/// The results for each `row` or `column` of frames, side by side.
pub fn by_lines(each: &str, frames: &[Value], on_line: impl Fn(&[Value]) -> Value) -> Value {
    let columns = frames[0].ty().sizes()[1].unwrap();
    let rows = frames[0].as_cells().unwrap().len() / columns;
    let line_of = |place: usize| if each == "row" { place / columns } else { place % columns };
    let along = |place: usize| if each == "row" { place % columns } else { place / columns };
    let results = Vec::from_iter((0..=line_of(rows * columns - 1)).map(|line| {
        let places = (0..rows * columns).filter(|&place| line_of(place) == line);
        let cut = |frame: &Value| series(places.clone().map(|place| frame.as_cells().unwrap()[place]));
        on_line(&Vec::from_iter(frames.iter().map(cut)))
    }));
    if results[0].kind().rank() == 0 {
        return series(results.iter().map(|result| cell(result, 0)));
    }
    let cells = (0..rows * columns).map(|place| cell(&results[line_of(place)], along(place)));
    Value::frame(rows, columns, cells.collect()).unwrap()
}
