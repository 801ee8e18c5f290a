//! Telling titles, the header and the data apart.
//!
//! | a row | is |
//! | --- | --- |
//! | with a number, or a date or a label and then only gaps | data, and the first one ends the search |
//! | with no number, or with a name such as `date`, or with text above a date | a title or the header |
//! | of those, the one with the wanted names, else the first of the data's width in the last paragraph | the header |
//! | without a date, between the header and dated rows | a further row of the header |
//! | of whole numbers that could be names, with no header above it | refused |

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use super::cell::{Content, is_digits};
use super::roles::is_label_name;
use super::rows::{Block, Row};
use crate::Result;
use crate::table::heading::{Heading, folded};
use crate::table::{Header, Separator, refuse};

/// How many rows may come before the data.
const MAX_TITLE_ROWS: usize = 100;

fn heading_of(header: &[Sampled], data_line: u64, width: usize) -> Heading {
    let names = |row: &Sampled| row.cells.iter().map(|&cell| String::from(cell)).collect();
    Heading::new(header.iter().map(names).collect(), data_line, width)
}

/// One of the first rows that hold anything.
struct Sampled<'a> {
    line: u64,
    cells: Vec<&'a str>,
    contents: Vec<Content>,
    is_comment: bool,
    /// The cells up to the last that is filled.
    extent: usize,
    /// How many empty rows are above it.
    paragraph: u64,
}

impl<'a> Sampled<'a> {
    fn new(row: Row<'a>, position: usize) -> Self {
        let cells: Vec<_> = row.uncommented().unwrap_or(row).cells().collect();
        Self {
            line: row.line,
            contents: cells.iter().map(|cell| Content::of(cell)).collect(),
            is_comment: row.uncommented().is_some(),
            extent: cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1),
            paragraph: row.line - 1 - position as u64,
            cells,
        }
    }

    fn has(&self, content: Content) -> bool {
        self.contents.contains(&content)
    }

    fn filled(&self) -> impl Iterator<Item = Content> {
        self.contents.iter().copied().filter(|&content| content != Content::Empty)
    }

    fn starts_with(&self, content: Content) -> bool {
        self.filled().next() == Some(content)
    }

    fn is_data(&self, next: Option<&Self>) -> bool {
        let is_above_date = |(&own, &below): (&Content, &Content)| {
            below == Content::Date && matches!(own, Content::Text | Content::Empty)
        };
        let has_name = self
            .cells
            .iter()
            .zip(&self.contents)
            .any(|(cell, &own)| own == Content::Text && is_label_name(cell))
            || !self.has(Content::Date)
                && next.is_some_and(|next| self.contents.iter().zip(&next.contents).any(is_above_date));
        let is_dated = self.starts_with(Content::Date)
            && self.cells.len() > 1
            && self.filled().nth(1) != Some(Content::Date);
        let has_only_gaps =
            self.has(Content::Gap) && self.filled().skip(1).all(|content| content == Content::Gap);
        !self.is_comment && !has_name && (self.has(Content::Quantity) || is_dated || has_only_gaps)
    }
}

struct Search<'a> {
    rows: Vec<Sampled<'a>>,
    is_data: Vec<bool>,
    /// The first row of data, or else the number of rows.
    start: usize,
    separator: Separator,
}

impl<'a> Search<'a> {
    fn new(sample: &'a Block, separator: Separator) -> Self {
        // Excel names its separator on a line such as `sep=;`.
        let filled = sample
            .rows()
            .filter(|row| !row.is_empty() && !row.text.starts_with("sep="))
            .take(MAX_TITLE_ROWS + 1);
        let rows: Vec<_> = filled.enumerate().map(|(position, row)| Sampled::new(row, position)).collect();
        let is_data = (0..rows.len()).map(|k| rows[k].is_data(rows.get(k + 1))).collect();
        let mut search = Self { start: rows.len(), rows, is_data, separator };
        search.start =
            (0..search.start).find(|&k| search.is_data[k] && !search.is_title(k)).unwrap_or(search.start);
        search
    }

    /// A title may hold a number, as in `Report,2024`, if no header is above it and a wider one follows.
    fn is_title(&self, k: usize) -> bool {
        let is_header = |j: usize| !self.is_data[j] && !self.rows[j].is_comment && self.rows[j].extent > 1;
        let is_widest = |j: usize| self.rows[..j].iter().all(|above| above.extent < self.rows[j].extent);
        self.could_be_title(k)
            && !(0..k).any(is_header)
            && (k..self.rows.len()).any(|j| is_header(j) && is_widest(j))
    }

    fn could_be_title(&self, k: usize) -> bool {
        let row = &self.rows[k];
        !self.is_data[k] || row.starts_with(Content::Text) || row.extent == 1 && row.has(Content::Date)
    }

    /// How well a row suits the data as its header.
    fn fit(&self, k: usize) -> impl Ord + use<> {
        let row = &self.rows[k];
        let has_width = self.rows.get(self.start).is_some_and(|data| data.cells.len() == row.cells.len());
        (
            !row.is_comment,
            has_width,
            row.extent,
            row.paragraph,
            if row.is_comment { k as isize } else { -(k as isize) },
        )
    }

    /// The row with the most of `names`. Only titles may be above it.
    fn named(&self, names: &HashSet<String>) -> Option<usize> {
        let end = (0..self.rows.len()).find(|&k| !self.could_be_title(k)).map_or(self.rows.len(), |k| k + 1);
        let may_be_header = |&k: &usize| !self.is_data[k] || k == self.start && self.unnamed().is_none();
        let found = |k: usize| {
            let below = |index: usize| self.rows.get(k + 1).and_then(|next| next.contents.get(index));
            // In a row of data, a name above text is a row's label.
            let counts = |&(index, cell): &(usize, &&str)| {
                names.contains(&folded(cell)) && !(self.is_data[k] && below(index) == Some(&Content::Text))
            };
            self.rows[k].cells.iter().enumerate().filter(counts).count()
        };
        let rows = (0..if names.is_empty() { 0 } else { end }).filter(may_be_header);
        let scored = rows.map(|k| (found(k).min(names.len()), Reverse(k.max(self.start)), self.fit(k), k));
        scored.max().filter(|best| best.0 > 0).map(|best| best.3)
    }

    /// The best of the rows above the data. One cell above several columns is a title.
    fn unnamed(&self) -> Option<usize> {
        let data = self.rows.get(self.start);
        let may_be_header = |&k: &usize| {
            let row = &self.rows[k];
            let width = data.map_or(0, |data| data.cells.len());
            // Spaces split any title, so there only a row of about the data's width counts.
            let is_prose =
                self.separator == Separator::Space && !(width..=width + 1).contains(&(row.cells.len() + 1));
            !self.is_data[k]
                && data.is_none_or(|data| row.extent >= data.extent.min(2) && !is_prose)
                && (!row.is_comment || row.cells.len() == width)
        };
        (0..self.start).filter(may_be_header).max_by_key(|&k| self.fit(k))
    }

    /// The first of the rows that are as full as this one and stand with it above dates, as the levels of
    /// pandas' columns do.
    fn top_level(&self, row: usize) -> usize {
        let is_dated = self.rows.get(self.start).is_some_and(|data| data.has(Content::Date));
        let own = &self.rows[row];
        let is_level = |&k: &usize| {
            let above = &self.rows[k];
            let is_full = above.extent == own.extent && above.filled().count() + 1 >= own.extent.max(3);
            is_dated && is_full && above.paragraph == own.paragraph && !above.is_comment
        };
        (0..row).rev().take_while(is_level).last().unwrap_or(row)
    }

    /// The header's rows. Above dates, a row of words without one cannot be data.
    fn header_rows(&self, first: usize) -> Range<usize> {
        let is_dated = self.rows.get(self.start).is_some_and(|data| data.has(Content::Date));
        let is_words =
            |&k: &usize| is_dated && !self.rows[k].has(Content::Quantity) && !self.rows[k].has(Content::Date);
        first..(first..self.start).rfind(is_words).unwrap_or(first) + 1
    }

    /// Whether the first row of data is pandas' header: an empty corner above the positions 0, 1, 2, ...
    /// or above text, or those positions beside it.
    fn has_corner(&self) -> bool {
        let [first, below @ ..] = &self.rows[self.start..] else { return false };
        let is_index = !below.is_empty() && counts_from_zero(below.iter().map(|row| row.cells[0]));
        let is_text = !below.is_empty() && below.iter().all(|row| row.contents[0] == Content::Text);
        let is_filled = below.iter().any(|row| !row.cells[0].is_empty());
        let are_names = first.cells[1..].iter().all(|cell| is_digits(cell));
        first.cells[0].is_empty()
            && (is_index
                || is_text && are_names
                || is_filled && counts_from_zero(first.cells[1..].iter().copied()))
    }

    /// Whether the first row of data could be names: positions, years, or codes unlike the cells below.
    fn could_be_names(&self) -> bool {
        let [first, below @ ..] = &self.rows[self.start..] else { return false };
        let columns: Vec<_> = (0..first.extent).filter(|&k| first.contents[k] == Content::Quantity).collect();
        let names = || columns.iter().map(|&k| first.cells[k]);
        let are_codes = names().all(is_digits) && names().collect::<HashSet<_>>().len() == columns.len();
        if below.is_empty() || columns.is_empty() || !are_codes || first.has(Content::Date) {
            return false;
        }
        let is_unlike_below = |is_alike: fn(&str, &str) -> bool| {
            let has_like =
                |row: &Sampled, k: usize| row.cells.get(k).is_some_and(|cell| is_alike(first.cells[k], cell));
            !below.iter().any(|row| columns.iter().any(|&k| has_like(row, k)))
        };
        let are_years = names().all(|name| name.len() == 4 && ("1900".."2100").contains(&name))
            && (names().is_sorted() || names().rev().is_sorted());
        counts_from_zero(names())
            || names().any(|name| name.len() > 1 && name.starts_with('0'))
            || columns.len() > 1
                && (are_years || is_unlike_below(|_, cell| is_digits(cell.trim_start_matches('-'))))
            || names().all(|name| name.len() >= 4)
                && is_unlike_below(|name, cell| is_digits(cell) && cell.len() == name.len())
    }

    /// A row just above labelled data that has a label and empty cells: a title, or data with gaps.
    fn doubtful_title(&self) -> Option<&Sampled<'a>> {
        let [above, data] = self.rows.get(self.start.checked_sub(1)?..=self.start)? else { return None };
        let is_alike = above.cells.len() == data.cells.len() && above.paragraph == data.paragraph;
        (is_alike && data.starts_with(Content::Text) && !above.is_comment).then_some(above)
    }
}

pub fn counts_from_zero<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.enumerate().all(|(k, cell)| is_digits(cell) && cell.parse() == Ok(k))
}

/// `names` are folded, and the header may have any of them. With `keeps_levels`, it starts at its top level.
pub fn find(
    sample: &Block,
    separator: Separator,
    names: &HashSet<String>,
    chosen: Option<Header>,
    keeps_levels: bool,
) -> Result<Heading> {
    if let Some(Header::Line(line)) = chosen {
        let Some(row) = sample.rows().find(|row| row.line == line && !row.is_empty()) else {
            refuse!("`--header {line}` names a line that is empty, or not among the file's first");
        };
        let header = Sampled::new(row, 0);
        let width = header.cells.len();
        return Ok(heading_of(&[header], line + 1, width));
    }
    let search = Search::new(sample, separator);
    let data = search.rows.get(search.start);
    let is_open = chosen.is_none();
    let covers_data =
        |&k: &usize| is_open || data.is_none_or(|data| search.rows[k].cells.len() >= data.extent);
    let unnamed = || search.unnamed().filter(covers_data);
    if let Some(first) =
        search.named(names).or_else(unnamed).or((is_open && search.has_corner()).then_some(search.start))
    {
        let top = if keeps_levels { search.top_level(first) } else { first };
        let header = &search.rows[top..search.header_rows(first).end];
        let width = header.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        return Ok(heading_of(header, header[header.len() - 1].line + 1, width));
    }
    let Some(data) = data else { return Ok(heading_of(&[], 1, 0)) };
    let doubtful = if search.could_be_names() { Some(data) } else { search.doubtful_title() };
    if let Some(Sampled { line, .. }) = doubtful.filter(|_| is_open) {
        refuse!("line {line} may be a header or data; choose `--header {line}` or `--header none`");
    }
    // Below no title, a first row of empty cells is data with gaps.
    let top = sample.rows().find(|row| !row.is_blank).filter(|_| search.start == 0);
    let line = doubtful.map(|row| row.line).or(top.map(|row| row.line)).unwrap_or(data.line);
    Ok(heading_of(&[], line, data.cells.len()))
}
