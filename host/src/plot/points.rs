//! Data as points, and a model as a line through them.

use std::collections::BTreeMap;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{Frame, Span, time_ticks};
use super::lines::COLOUR;
use super::{Area, Drawn};
use crate::table::Table;

const LINE_COLOUR: RGBColor = RGBColor(214, 84, 32);
/// One point stands for all within a square of so many pixels, so a file stays small.
const POINT_PIXELS: i32 = 5;

#[derive(Clone, Debug)]
pub struct Points {
    pub data: Table,
    /// Where each cell stands. Without these, they stand in order over their labels.
    pub places: Option<Vec<f64>>,
    pub line: Vec<f64>,
}

pub fn draw(Points { data, places, line }: &Points, area: &Area) -> Drawn {
    let cells = data.value().as_cells().unwrap_or(&[]);
    let frame = Frame::within(area);
    let across = places.as_ref().and_then(|places| Span::around(places.iter().copied()));
    let marks =
        across.map_or_else(|| time_ticks(data.rows().map(|index| &**index), cells.len()), Span::ticks);
    let Some(span) = Span::around(cells.iter().chain(line).copied()) else {
        frame.text("no cell is present", frame.pixel(0.5, 0.5), HPos::Center)?;
        return frame.axes(&marks, &[]);
    };
    let levels = span.ticks();
    frame.grid(&levels)?;
    frame.axes(&marks, &levels)?;
    let pixel = |(position, &number): (usize, &f64)| {
        let x = match across.zip(places.as_ref()) {
            Some((across, places)) => across.fraction(*places.get(position)?),
            None => (position as f64 + 0.5) / cells.len() as f64,
        };
        (!x.is_nan() && !number.is_nan()).then(|| frame.pixel(x, span.fraction(number)))
    };

    let mut squares = BTreeMap::new();
    for (x, y) in cells.iter().enumerate().filter_map(pixel) {
        squares.entry((x / POINT_PIXELS, y / POINT_PIXELS)).or_insert((x, y));
    }
    squares
        .into_values()
        .try_for_each(|point| area.draw(&Circle::new(point, 3, COLOUR.mix(0.7).filled())))?;

    // The line goes from left to right, through the lowest and the highest place in each column of pixels.
    let mut columns = BTreeMap::new();
    for (x, y) in line.iter().enumerate().filter_map(pixel) {
        columns
            .entry(x)
            .and_modify(|[low, high]: &mut [i32; 2]| [*low, *high] = [y.min(*low), y.max(*high)])
            .or_insert([y; 2]);
    }
    let mut path = Vec::from_iter(columns.into_iter().flat_map(|(x, ends)| ends.map(|y| (x, y))));
    path.dedup();
    area.draw(&PathElement::new(path, LINE_COLOUR.stroke_width(2)))
}
