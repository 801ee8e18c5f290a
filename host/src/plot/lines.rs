//! A series as a line over its labels, broken at its holes.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{Frame, Span, time_ticks};
use super::{Area, Drawn};
use crate::table::Table;

pub const COLOUR: RGBColor = RGBColor(31, 104, 172);

/// The positions of the cells that are drawn, in unbroken stretches. Where several cells share a column of
/// pixels, their lowest and their highest stand for them, and the line breaks only if all are missing.
fn stretches(cells: &[f64], columns: usize) -> Vec<Vec<usize>> {
    let step = cells.len().div_ceil(columns).max(1);
    let mut stretches = vec![Vec::new()];
    for start in (0..cells.len()).step_by(step) {
        let present = (start..cells.len().min(start + step)).filter(|&position| !cells[position].is_nan());
        let by_value = |&one: &usize, &other: &usize| cells[one].total_cmp(&cells[other]);
        match (present.clone().min_by(by_value).zip(present.max_by(by_value)), stretches.last_mut()) {
            (Some((low, high)), Some(last)) => {
                last.push(low.min(high));
                last.extend((low != high).then_some(low.max(high)));
            }
            _ => stretches.push(Vec::new()),
        }
    }
    stretches.retain(|stretch| !stretch.is_empty());
    stretches
}

pub fn draw(table: &Table, area: &Area) -> Drawn {
    let cells = table.value().as_cells().unwrap_or(&[]);
    let frame = Frame::within(area);
    let dates = time_ticks(table.rows().map(|index| &**index), cells.len());
    let stretches = stretches(cells, frame.width as usize);
    let shown = stretches.iter().flatten().map(|&position| cells[position]);
    let Some(span) = Span::around(shown) else {
        frame.text("no cell is present", frame.pixel(0.5, 0.5), HPos::Center)?;
        return frame.axes(&dates, &[]);
    };
    let levels = span.ticks();
    frame.grid(&levels)?;
    frame.axes(&dates, &levels)?;
    let pixel = |&position: &usize| {
        frame.pixel((position as f64 + 0.5) / cells.len() as f64, span.fraction(cells[position]))
    };
    stretches.iter().try_for_each(|stretch| match &stretch[..] {
        [alone] => area.draw(&Circle::new(pixel(alone), 2, COLOUR.filled())),
        _ => area.draw(&PathElement::new(Vec::from_iter(stretch.iter().map(pixel)), COLOUR)),
    })
}

#[cfg(test)]
mod tests {
    use super::stretches;

    #[test]
    fn a_line_breaks_at_holes_and_keeps_its_peaks_when_it_is_thinned() {
        assert_eq!(stretches(&[1.0, 2.0, f64::NAN, 3.0], 10), [vec![0, 1], vec![3]]);
        assert_eq!(stretches(&[1.0, 9.0, 0.0, 2.0, f64::NAN, 5.0, -3.0, 4.0], 2), [[1, 2, 5, 6]]);
    }
}
