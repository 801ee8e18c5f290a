//! A frame as coloured tiles, with time from left to right and the first asset at the top.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{Frame, Span, Tick, label_ticks, time_ticks};
use super::{Area, Drawn};
use crate::table::Table;

const MISSING: RGBColor = RGBColor(150, 150, 150);
/// From dark to light, for numbers of one sign.
const RISING: [[f64; 3]; 4] =
    [[40.0, 20.0, 100.0], [30.0, 120.0, 150.0], [90.0, 195.0, 110.0], [250.0, 235.0, 70.0]];
/// Blue below zero and red above it.
const DIVERGING: [[f64; 3]; 3] = [[30.0, 85.0, 170.0], [250.0, 250.0, 248.0], [185.0, 30.0, 40.0]];
const SHADES: usize = 33;
const MAX_BANDS: usize = 100;

/// The means of blocks of cells: a band of tiles for each block of assets.
struct Tiles {
    means: Vec<f64>,
    steps: usize,
    bands: usize,
}

impl Tiles {
    fn of(cells: &[f64], columns: usize, most: usize, width: usize) -> Self {
        let rows = cells.len() / columns;
        let bands = columns.min(MAX_BANDS).min((most / rows.min(2 * most.isqrt())).max(1));
        let steps = rows.min(most / bands).min(width / 2);
        let band_of = Vec::from_iter((0..columns).map(|column| column * bands / columns));
        // Shares of the largest possible count cannot overflow when they are added.
        let share = 1.0 / (rows.div_ceil(steps) * columns.div_ceil(bands)).next_power_of_two() as f64;
        let mut sums = vec![0.0; steps * bands];
        let mut weights = vec![0.0; steps * bands];
        for (row, cells) in cells.chunks(columns).enumerate() {
            let step = row * steps / rows;
            for (band, cell) in band_of.iter().zip(cells).filter(|(_, cell)| !cell.is_nan()) {
                sums[band * steps + step] += cell * share;
                weights[band * steps + step] += share;
            }
        }
        Self { means: sums.iter().zip(weights).map(|(sum, weight)| sum / weight).collect(), steps, bands }
    }
}

struct Colours {
    span: Span,
    stops: &'static [[f64; 3]],
}

impl Colours {
    /// The scale leaves out the outer hundredths, so that one outlier does not wash out the rest.
    fn of(means: &[f64]) -> Option<Self> {
        let mut present = Vec::from_iter(means.iter().copied().filter(|mean| mean.is_finite()));
        present.sort_by(f64::total_cmp);
        let last = present.len().checked_sub(1)?;
        let outer = Some(last / 100).filter(|&outer| present[outer] < present[last - outer]).unwrap_or(0);
        let low = present[outer];
        let high = present[last - outer];
        Some(match low < 0.0 && high > 0.0 {
            true => Self { span: Span::new(low.min(-high), high.max(-low)), stops: &DIVERGING },
            false => Self { span: Span::new(low, high), stops: &RISING },
        })
    }

    fn shade(&self, number: f64) -> Option<usize> {
        (!number.is_nan()).then(|| ((self.span.fraction(number) * SHADES as f64) as usize).min(SHADES - 1))
    }

    fn colour(&self, shade: usize) -> RGBColor {
        let along = (shade * (self.stops.len() - 1)) as f64 / (SHADES - 1) as f64;
        let below = (along as usize).min(self.stops.len() - 2);
        let [from, to] = [self.stops[below], self.stops[below + 1]];
        let [red, green, blue] =
            [0, 1, 2].map(|k| (from[k] + (to[k] - from[k]) * (along - below as f64)) as u8);
        RGBColor(red, green, blue)
    }

    /// A bar to the right of the frame, above a sample of the colour for missing cells.
    fn legend(&self, frame: &Frame) -> Drawn {
        let pixel = |offset: i32, y: f64| (frame.pixel(1.0, y).0 + offset, frame.pixel(1.0, y).1);
        let height = |fraction: f64| 0.12 + 0.88 * fraction;
        let patch =
            |low, high, colour: RGBColor| Rectangle::new([pixel(12, high), pixel(28, low)], colour.filled());
        for shade in 0..SHADES {
            let [low, high] = [shade, shade + 1].map(|edge| height(edge as f64 / SHADES as f64));
            frame.area.draw(&patch(low, high, self.colour(shade)))?;
        }
        for tick in self.span.ticks() {
            frame.text(&tick.text, pixel(34, height(tick.fraction)), HPos::Left)?;
        }
        frame.area.draw(&patch(0.0, 0.05, MISSING))?;
        frame.text("missing", pixel(34, 0.025), HPos::Left)
    }
}

pub fn draw(table: &Table, most_tiles: usize, area: &Area) -> Drawn {
    let (Some(cells), &[Some(rows), Some(columns)]) =
        (table.value().as_cells(), &table.value().ty().sizes()[..])
    else {
        return Ok(());
    };
    let frame = Frame::within(area);
    let Tiles { means, steps, bands } = Tiles::of(cells, columns, most_tiles, frame.width as usize);
    let corner =
        |step: usize, band: usize| frame.pixel(step as f64 / steps as f64, 1.0 - band as f64 / bands as f64);
    area.draw(&Rectangle::new([corner(0, 0), corner(steps, bands)], MISSING.filled()))?;
    match Colours::of(&means) {
        Some(colours) => {
            for (band, means) in means.chunks(steps).enumerate() {
                let mut step = 0;
                for alike in means.chunk_by(|&one, &other| colours.shade(one) == colours.shade(other)) {
                    if let Some(shade) = colours.shade(alike[0]) {
                        let corners = [corner(step, band), corner(step + alike.len(), band + 1)];
                        area.draw(&Rectangle::new(corners, colours.colour(shade).filled()))?;
                    }
                    step += alike.len();
                }
            }
            colours.legend(&frame)?;
        }
        None => frame.text("no cell is present", frame.pixel(0.5, 0.5), HPos::Center)?,
    }
    let assets = label_ticks(table.columns().map(|index| &**index), columns, 24, 12);
    let assets =
        Vec::from_iter(assets.into_iter().map(|tick| Tick { fraction: 1.0 - tick.fraction, ..tick }));
    frame.axes(&time_ticks(table.rows().map(|index| &**index), rows), &assets)
}
