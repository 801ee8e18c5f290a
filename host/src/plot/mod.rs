//! Results as pictures in SVG.
//!
//! ```
//! use mathblocks::Value;
//! use mathblocks::plot::{Chart, Figure};
//! use mathblocks::table::Table;
//!
//! let price = Table::new(Value::series(vec![10.0, 11.0, f64::NAN, 12.5, 12.0])?)?;
//! let mut figure = Figure::default();
//! figure.push(Chart::of("price", &price).unwrap())?;
//! assert!(figure.to_svg()?.contains("<polyline"));
//! # Ok::<(), mathblocks::Error>(())
//! ```
//!
//! A [`Figure`] is a stack of [`Chart`]s. Each kind of chart has a module, which reduces the data to what the
//! picture can show, so that a file stays small however large the data is.

mod axes;
mod bars;
mod heat_map;
mod lines;
mod points;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::table::Table;
use crate::{Error, ErrorKind, Kind, Result};

const WIDTH: u32 = 960;
/// The most tiles in all the heat maps of a figure. Each takes about 100 bytes.
const MAX_TILES: usize = 16_000;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// One picture of data, under a title.
#[derive(Clone, Debug)]
pub struct Chart {
    title: String,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Line(Table),
    Points(points::Points),
    HeatMap(Table),
    Bars { edges: Vec<f64>, counts: Vec<u64> },
}

impl Chart {
    /// Whether [`of`](Self::of) has a chart for values of this kind. Truths count, once they are in a table.
    pub fn shows(kind: Kind) -> bool {
        matches!(kind, Kind::Series | Kind::Vector | Kind::BooleanVector | Kind::Frame | Kind::Matrix)
    }

    /// A line for a series or a vector, and a heat map for a frame or a matrix. Other tables have no chart.
    pub fn of(title: &str, table: &Table) -> Option<Self> {
        table.value().as_cells()?;
        let content = if table.value().kind().rank() == 1 { Content::Line } else { Content::HeatMap };
        Some(Self { title: axes::plain(title, 80), content: content(table.clone()) })
    }

    /// A point for each cell of `data`, and a line through the numbers of `line`, of which there may be none. Both stand
    /// over `places`, or without those in order over the table's labels.
    pub fn points(title: &str, data: &Table, places: Option<&[f64]>, line: &[f64]) -> Self {
        let points = points::Points { data: data.clone(), places: places.map(Vec::from), line: line.into() };
        Self { title: axes::plain(title, 80), content: Content::Points(points) }
    }

    /// Bars for the counts between these ascending edges.
    ///
    /// # Errors
    /// Unless there is a count, and one edge more than there are counts.
    pub fn histogram(title: &str, edges: &[f64], counts: &[u64]) -> Result<Self> {
        if counts.is_empty() || edges.len() != counts.len() + 1 {
            return Err(Error::malformed("a histogram needs a bin, and one edge more than it has bins"));
        }
        crate::batch::check_edges(edges)?;
        Ok(Self {
            title: axes::plain(title, 120),
            content: Content::Bars { edges: edges.into(), counts: counts.into() },
        })
    }

    fn height(&self) -> u32 {
        match self.content {
            Content::Line(_) | Content::Bars { .. } => 260,
            Content::Points(_) | Content::HeatMap(_) => 380,
        }
    }

    fn draw(&self, area: &Area, tiles: usize) -> Drawn {
        let area = area.margin(8, 0, 0, 0).titled(&self.title, axes::font(20))?;
        match &self.content {
            Content::Line(table) => lines::draw(table, &area),
            Content::Points(points) => points::draw(points, &area),
            Content::Bars { edges, counts } => bars::draw(edges, counts, &area),
            Content::HeatMap(table) => heat_map::draw(table, tiles, &area),
        }
    }
}

/// Charts, one above the other.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    charts: Vec<Chart>,
}

impl Figure {
    /// The most charts in a figure.
    pub const MAX_CHARTS: usize = 32;

    /// Adds a chart below the others.
    ///
    /// # Errors
    /// If the figure has [`MAX_CHARTS`](Self::MAX_CHARTS) already.
    pub fn push(&mut self, chart: Chart) -> Result<()> {
        if self.charts.len() == Self::MAX_CHARTS {
            return Err(
                ErrorKind::TooLarge(format!("a figure has at most {} charts", Self::MAX_CHARTS)).into()
            );
        }
        self.charts.push(chart);
        Ok(())
    }

    /// Whether it has no chart.
    pub fn is_empty(&self) -> bool {
        self.charts.is_empty()
    }

    /// The figure as an SVG document. Titles and labels are text in it, and nothing else.
    ///
    /// # Errors
    /// Only through a bug.
    pub fn to_svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg).map_err(|error| Error::from(ErrorKind::Internal(error.to_string())))?;
        Ok(svg)
    }

    fn draw(&self, svg: &mut String) -> Drawn {
        let height = self.charts.iter().map(Chart::height).sum::<u32>().max(1);
        let page = SVGBackend::with_string(svg, (WIDTH, height)).into_drawing_area();
        page.fill(&WHITE)?;
        let maps = self.charts.iter().filter(|chart| matches!(chart.content, Content::HeatMap(_))).count();
        let mut rest = page.clone();
        for chart in &self.charts {
            let (area, below) = rest.split_vertically(chart.height());
            chart.draw(&area, MAX_TILES / maps.max(1))?;
            rest = below;
        }
        page.present()
    }
}
