//! The frame of a chart and the marks along it. Charts draw in fractions of the frame, from 0 to 1, so no
//! number of the user's is too large or too small for the drawing.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Area, Drawn};
use crate::table::Index;

const LEFT: i32 = 110;
const RIGHT: i32 = 120;
const TOP: i32 = 8;
const BOTTOM: i32 = 34;
const INK: RGBColor = RGBColor(60, 60, 60);
const GRID: RGBColor = RGBColor(228, 228, 228);

pub fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

/// A user's text, short, and without the characters that XML cannot hold. The back end escapes the rest.
pub fn plain(text: &str, most: usize) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let kept = text.chars().take(most).map(|c| if is_unfit(c) { char::REPLACEMENT_CHARACTER } else { c });
    kept.chain(text.chars().nth(most).map(|_| '…')).collect()
}

/// A mark on an axis.
pub struct Tick {
    pub fraction: f64,
    pub text: String,
}

/// At most `most` of `len` places, each at the middle of its share of the axis.
pub fn label_ticks(index: Option<&Index>, len: usize, most: usize, characters: usize) -> Vec<Tick> {
    let tick = |position: usize| Tick {
        fraction: (position as f64 + 0.5) / len as f64,
        text: index.map_or_else(|| position.to_string(), |index| plain(index.label(position), characters)),
    };
    (0..len).step_by(len.div_ceil(most).max(1)).map(tick).collect()
}

/// The marks of a time axis, as many as their labels leave room for.
pub fn time_ticks(index: Option<&Index>, len: usize) -> Vec<Tick> {
    let is_long = index.is_some_and(|index| index.labels().take(100).any(|label| label.len() > 12));
    label_ticks(index, len, if is_long { 5 } else { 8 }, 20)
}

/// The numbers that an axis or a colour scale spans.
#[derive(Clone, Copy)]
pub struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    /// It is widened where the two are too close to tell apart.
    pub fn new(low: f64, high: f64) -> Self {
        let size = low.abs().max(high.abs());
        let pad = match high / 2.0 - low / 2.0 {
            _ if size == 0.0 => 1.0,
            half if half > (size * 1e-13).max(1e-300) => 0.0,
            _ => (size * 0.05).max(1e-300),
        };
        Self { low: (low - pad).max(f64::MIN), high: (high + pad).min(f64::MAX) }
    }

    /// That of the numbers that are present, with a margin.
    pub fn around(numbers: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let present = numbers.filter(|number| !number.is_nan());
        let (low, high) = present.clone().reduce(f64::min).zip(present.reduce(f64::max))?;
        let margin = high / 25.0 - low / 25.0;
        Some(Self::new((low - margin).max(f64::MIN), (high + margin).min(f64::MAX)))
    }

    /// Halves cannot overflow.
    pub fn fraction(self, number: f64) -> f64 {
        ((number / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)).clamp(0.0, 1.0)
    }

    /// Three to eight round numbers. They are made as decimals, so that they print as such.
    pub fn ticks(self) -> Vec<Tick> {
        let least = (self.high / 2.0 - self.low / 2.0) / 3.5;
        let exponent = least.log10().floor() as i32;
        let decimal = |digits: i64| format!("{digits}e{exponent}").parse().unwrap_or(f64::NAN);
        let step = [1, 2, 5].into_iter().find(|&step| decimal(step) >= least).unwrap_or(10);
        let first = (self.low / decimal(step)).floor() as i64;
        let numbers = (first..first + 10).map(|count| decimal(count * step));
        let tick = |number: f64| Tick {
            fraction: self.fraction(number),
            text: if (-5..8).contains(&exponent) || number == 0.0 {
                number.to_string()
            } else {
                format!("{number:e}")
            },
        };
        numbers.filter(|number| (self.low..=self.high).contains(number)).map(tick).collect()
    }
}

/// The rectangle that holds the data.
pub struct Frame<'a, 'b> {
    pub area: &'a Area<'b>,
    pub width: i32,
    pub height: i32,
}

impl<'a, 'b> Frame<'a, 'b> {
    pub fn within(area: &'a Area<'b>) -> Self {
        let (width, height) = area.dim_in_pixel();
        Self { area, width: width as i32 - LEFT - RIGHT, height: height as i32 - TOP - BOTTOM }
    }

    /// The pixel at these fractions from the left and from the bottom.
    pub fn pixel(&self, x: f64, y: f64) -> (i32, i32) {
        let scaled = |fraction: f64, size: i32| (fraction * f64::from(size)).round() as i32;
        (LEFT + scaled(x, self.width), TOP + scaled(1.0 - y, self.height))
    }

    pub fn text(&self, text: &str, at: (i32, i32), anchor: HPos) -> Drawn {
        self.area.draw_text(text, &font(14).pos(Pos::new(anchor, VPos::Center)), at)
    }

    /// A line across the frame at each of these marks of its left side.
    pub fn grid(&self, ticks: &[Tick]) -> Drawn {
        let line = |tick: &Tick| PathElement::new([0.0, 1.0].map(|x| self.pixel(x, tick.fraction)), GRID);
        ticks.iter().try_for_each(|tick| self.area.draw(&line(tick)))
    }

    /// The border, with marks below it and to its left.
    pub fn axes(&self, below: &[Tick], left: &[Tick]) -> Drawn {
        self.area.draw(&Rectangle::new([self.pixel(0.0, 1.0), self.pixel(1.0, 0.0)], INK))?;
        for tick in below {
            let (x, y) = self.pixel(tick.fraction, 0.0);
            self.area.draw(&PathElement::new([(x, y), (x, y + 4)], INK))?;
            self.text(&tick.text, (x, y + 14), HPos::Center)?;
        }
        for tick in left {
            let (x, y) = self.pixel(0.0, tick.fraction);
            self.area.draw(&PathElement::new([(x - 4, y), (x, y)], INK))?;
            self.text(&tick.text, (x - 8, y), HPos::Right)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Span;

    #[test]
    fn ticks_are_round_and_few_for_any_span() {
        let texts =
            |low, high| Vec::from_iter(Span::new(low, high).ticks().into_iter().map(|tick| tick.text));
        assert_eq!(texts(-0.11, 0.31), ["-0.1", "0", "0.1", "0.2", "0.3"]);
        for (low, high) in [(f64::MIN, f64::MAX), (0.0, 5e-324), (1e9, 1e9 + 1e-3), (7.0, 7.0), (0.0, 0.0)] {
            assert!((2..=8).contains(&texts(low, high).len()), "{low} to {high}: {:?}", texts(low, high));
        }
    }
}
