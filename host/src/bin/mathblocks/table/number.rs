//! What a cell holds: a number with a decimal point or a decimal comma, a truth, a gap or text.

use clap::ValueEnum;

/// What people and programs write for a missing value, in any letter case.
const GAPS: [&str; 11] = ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "-", "?"];
/// What stands between groups of three digits under either decimal mark.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Mark {
    fn read(self, cell: &str) -> Option<f64> {
        let (decimal, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let signed = cell.replace('\u{2212}', "-");
        let unsigned = signed.trim_start_matches(['+', '-']);
        let (whole, rest) = unsigned.split_at(unsigned.find([decimal, 'e', 'E']).unwrap_or(unsigned.len()));
        let groups: Vec<_> = whole.split(|c| c == grouping || SPACERS.contains(&c)).collect();
        let leads = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
        let well_grouped = groups.len() == 1 || leads && groups[1..].iter().all(|group| group.len() == 3);
        if !well_grouped || rest.contains(grouping) {
            return None;
        }
        let sign = &signed[..signed.len() - unsigned.len()];
        format!("{sign}{}{}", groups.concat(), rest.replace(decimal, ".")).parse().ok()
    }

    /// The mark under which alone the cell is a number.
    pub fn shown_by(cell: &str) -> Option<Self> {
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

pub fn is_gap(cell: &str) -> bool {
    GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(cell))
}

/// `true` and `false` count as numbers.
pub fn is_number(cell: &str) -> bool {
    let is_truth = ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(cell));
    is_truth || !is_gap(cell) && Mark::Point.read(cell).or_else(|| Mark::Comma.read(cell)).is_some()
}

/// A number, perhaps with a sign of currency or percent: no label, even if it cannot be read.
pub fn is_quantity(cell: &str) -> bool {
    is_number(cell.trim_matches(|c: char| !c.is_alphanumeric() && c != '#'))
}

/// Neither a number nor a gap.
pub fn is_text(cell: &str) -> bool {
    !is_gap(cell) && !is_number(cell)
}

pub fn truth(cell: &str) -> Option<bool> {
    match cell.to_lowercase().as_str() {
        "true" | "yes" | "1" | "1.0" => Some(true),
        "false" | "no" | "0" | "0.0" => Some(false),
        _ => None,
    }
}

/// What is known about the decimal mark of one column.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Known(Mark),
    /// No cell has told yet. Where other columns have decimal commas, even `1.234` is in doubt.
    Open {
        commas_nearby: bool,
    },
    /// A cell such as `1.234` was taken to have a decimal point, as nothing spoke against it.
    Assumed,
}

impl Notation {
    /// The number in a cell that is no gap.
    pub fn read(&mut self, cell: &str) -> Result<f64, String> {
        let is_plain = *self == Self::Known(Mark::Point) || cell.bytes().all(|byte| byte != b'.');
        let number = match cell.parse() {
            Ok(number) if is_plain => number,
            _ => self.read_marked(cell)?,
        };
        if number.is_finite() { Ok(number) } else { Err(format!("{cell:?} is not a finite number")) }
    }

    fn read_marked(&mut self, cell: &str) -> Result<f64, String> {
        let mixed = |others: Mark| {
            let others = others.name();
            format!("{cell:?} is not a number with a decimal {others}, which the column's other numbers have")
        };
        match (*self, Mark::Point.read(cell), Mark::Comma.read(cell)) {
            (_, None, None) => Err(format!("{cell:?} is not a number")),
            (Self::Known(Mark::Point), point, _) => point.ok_or_else(|| mixed(Mark::Point)),
            (Self::Known(Mark::Comma), _, comma) => comma.ok_or_else(|| mixed(Mark::Comma)),
            (_, Some(point), Some(comma)) if point == comma => Ok(point),
            (Self::Assumed | Self::Open { commas_nearby: false }, Some(point), Some(_))
                if cell.contains('.') =>
            {
                *self = Self::Assumed;
                Ok(point)
            }
            (_, Some(point), Some(comma)) => Err(format!(
                "{cell:?} is ambiguous: it is {point} with `--decimal point`, and {comma} with `--decimal comma`"
            )),
            (Self::Assumed, None, _) => Err(mixed(Mark::Point) + "; or choose `--decimal comma`"),
            (_, Some(number), None) => {
                *self = Self::Known(Mark::Point);
                Ok(number)
            }
            (_, None, Some(number)) => {
                *self = Self::Known(Mark::Comma);
                Ok(number)
            }
        }
    }
}
