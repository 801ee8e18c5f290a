//! What a cell holds: a number with a decimal point or a decimal comma, a truth, a gap, a date or text.

use crate::table::{Mark, dates, quoted};

/// What people and programs write for a missing value, in any letter case.
const GAPS: [&str; 11] = ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "-", "?"];
/// What stands between groups of three digits under either decimal mark.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

impl Mark {
    /// The number that a cell is under this mark.
    pub(super) fn read(self, cell: &str) -> Option<f64> {
        let (decimal, grouping) = if self == Self::Point { (b'.', b',') } else { (b',', b'.') };
        // The common case, without groups of digits, needs no allocation.
        let mut short = [0; 32];
        if let Some(short) = short.get_mut(..cell.len()).filter(|_| !cell.as_bytes().contains(&grouping)) {
            short
                .iter_mut()
                .zip(cell.bytes())
                .for_each(|(to, byte)| *to = if byte == decimal { b'.' } else { byte });
            if let Some(number) = str::from_utf8(short).ok().and_then(|short| short.parse().ok()) {
                return Some(number);
            }
        }
        let is_foreign = |byte: u8| byte.is_ascii() && !byte.is_ascii_digit() && !b"+-.,eE' ".contains(&byte);
        if cell.bytes().any(is_foreign) { None } else { read_grouped(cell, decimal.into(), grouping.into()) }
    }

    /// The mark under which alone the cell is a number.
    pub(super) fn shown_by(cell: &str) -> Option<Self> {
        if is_plain_point(cell) {
            return Some(Self::Point);
        }
        if !cell.contains(['.', ',']) || has_three_decimals(cell) {
            return None;
        }
        match (Self::Point.read(cell), Self::Comma.read(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        if self == Self::Point { "point" } else { "comma" }
    }
}

fn read_grouped(cell: &str, decimal: char, grouping: char) -> Option<f64> {
    let signed = cell.replace('\u{2212}', "-");
    let unsigned = signed.trim_start_matches(['+', '-']);
    let (whole, rest) = unsigned.split_at(unsigned.find([decimal, 'e', 'E']).unwrap_or(unsigned.len()));
    let mut groups = whole.split(|c| c == grouping || SPACERS.contains(&c));
    let mut digits = format!("{}{}", &signed[..signed.len() - unsigned.len()], groups.next()?);
    let leads = (1..=3).contains(&(digits.len() + unsigned.len() - signed.len())) && !whole.starts_with('0');
    for group in groups {
        digits += (leads && group.len() == 3).then_some(group)?;
    }
    (!rest.contains(grouping)).then_some(())?;
    (digits + &rest.replace(decimal, ".")).parse().ok()
}

/// Whether the cell looks like `12.345`, whose point may also mark thousands.
#[inline]
fn has_three_decimals(cell: &str) -> bool {
    let unsigned = cell.strip_prefix(['-', '+']).unwrap_or(cell).as_bytes();
    matches!(unsigned, [b'1'..=b'9', more @ .., b'.', a, b, c]
        if more.len() < 3 && more.iter().chain([a, b, c]).all(u8::is_ascii_digit))
}

fn is_plain_point(cell: &str) -> bool {
    cell.contains('.') && !has_three_decimals(cell) && cell.parse::<f64>().is_ok()
}

pub fn is_gap(cell: &str) -> bool {
    cell.len() <= 4 && GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(cell))
}

/// Whether it is a number under this mark, or under either. `true` and `false` count.
pub fn is_number(cell: &str, mark: Option<Mark>) -> bool {
    let is_under = |other| mark.is_none_or(|mark| mark == other) && other.read(cell).is_some();
    !is_gap(cell) && (is_under(Mark::Point) || is_under(Mark::Comma) || is_truth_word(cell))
}

pub fn is_truth_word(cell: &str) -> bool {
    ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(cell))
}

pub fn is_digits(cell: &str) -> bool {
    !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn truth(cell: &str) -> Option<bool> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    let is_true = is_among(["true", "yes", "1", "1.0"]);
    (is_true || is_among(["false", "no", "0", "0.0"])).then_some(is_true)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Empty,
    /// A word for a missing value.
    Gap,
    /// A number, or what stands in a number's place and is refused there: `$5`, `5%`, `#DIV/0!`.
    Quantity,
    Date,
    Text,
}

impl Content {
    pub fn of(cell: &str) -> Self {
        let is_formula_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
        match cell {
            "" => Self::Empty,
            _ if is_gap(cell) => Self::Gap,
            _ if is_number(cell, None) || is_formula_error => Self::Quantity,
            _ if dates::is_date(cell) => Self::Date,
            _ if is_number(cell.trim_matches(|c: char| !c.is_alphanumeric() && c != '#'), None) => {
                Self::Quantity
            }
            _ => Self::Text,
        }
    }
}

/// How the cells of one column are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Truths,
    Known(Mark),
    /// The column shows no mark, and nothing speaks against a decimal point in `1.234`.
    LikelyPoint,
    /// The column shows no mark, and the file may well have decimal commas.
    Unknown,
}

impl Notation {
    /// The number in a cell, or NaN for a gap. `assumed` is set if a point was taken on trust.
    #[inline]
    pub fn read(self, cell: &str, assumed: &mut bool) -> Result<f64, String> {
        if matches!(self, Self::Known(Mark::Point) | Self::LikelyPoint)
            && let Ok(number) = cell.parse::<f64>()
            && number.is_finite()
        {
            *assumed |= self == Self::LikelyPoint && has_three_decimals(cell);
            return Ok(number);
        }
        if is_gap(cell) {
            return Ok(f64::NAN);
        }
        let number = self.read_any(cell, assumed).map_err(|cause| format!("{} is {cause}", quoted(cell)))?;
        if number.is_finite() { Ok(number) } else { Err(format!("{} is not a finite number", quoted(cell))) }
    }

    fn read_any(self, cell: &str, assumed: &mut bool) -> Result<f64, String> {
        match self {
            Self::Truths => truth(cell).map(f64::from).ok_or_else(|| "neither true nor false".into()),
            Self::Known(mark) => mark.read(cell).ok_or_else(|| match Mark::shown_by(cell) {
                Some(_) => format!(
                    "not a number with a decimal {}, which the column's other numbers have",
                    mark.name()
                ),
                None => "not a number".into(),
            }),
            _ => match (Mark::Point.read(cell), Mark::Comma.read(cell)) {
                (Some(point), Some(_)) if self == Self::LikelyPoint && cell.contains('.') => {
                    *assumed = true;
                    Ok(point)
                }
                (Some(point), Some(comma)) if point != comma => Err(format!(
                    "ambiguous: it is {point} with `--decimal point`, and {comma} with `--decimal comma`"
                )),
                (point, comma) => point.or(comma).ok_or_else(|| "not a number".into()),
            },
        }
    }
}
