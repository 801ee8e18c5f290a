//! A histogram as bars over its edges.

use plotters::prelude::*;

use super::axes::{Frame, Span};
use super::lines::COLOUR;
use super::{Area, Drawn};

/// There is one edge more than there are counts. Where several bins share a pixel, the tallest stands for them.
pub fn draw(edges: &[f64], counts: &[u64], area: &Area) -> Drawn {
    let frame = Frame::within(area);
    let across = Span::new(edges[0], edges[counts.len()]);
    let up = Span::new(0.0, 1.04 * counts.iter().copied().fold(1, u64::max) as f64);
    let levels = up.ticks();
    frame.grid(&levels)?;
    let step = counts.len().div_ceil(frame.width as usize);
    for (first, shared) in (0..).step_by(step).zip(counts.chunks(step)) {
        let Some(&count) = shared.iter().max().filter(|&&count| count > 0) else { continue };
        let top = frame.pixel(across.fraction(edges[first]), up.fraction(count as f64));
        let foot = frame.pixel(across.fraction(edges[first + shared.len()]), 0.0);
        area.draw(&Rectangle::new([top, foot], COLOUR.filled()))?;
    }
    frame.axes(&across.ticks(), &levels)
}
