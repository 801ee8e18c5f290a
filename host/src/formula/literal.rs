//! Numbers, lists, units and types as text.

use super::scanner::{Scanner, is_word_part, leading_word};
use crate::error::{abridged, nearest};
use crate::{Error, Kind, Parameter, Result, Type, Unit, Value};

impl Scanner<'_> {
    pub fn at_number(&mut self) -> bool {
        let rest = self.ahead();
        rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit())
    }

    /// A number without a sign, rounded to nearest, and whether an `i` or a `j` makes it imaginary.
    fn number(&mut self) -> Result<(f64, bool)> {
        if !self.at_number() {
            return Err(self.expected("a number"));
        }
        let start = self.offset;
        let rest = self.rest();
        let in_exponent = |k: usize| rest[..k].ends_with(['e', 'E']);
        let belongs = |&(k, c): &(usize, char)| {
            is_word_part(c) || c == '.' && !rest[k..].starts_with("..") || "+-".contains(c) && in_exponent(k)
        };
        let written = &rest[..rest.char_indices().find(|next| !belongs(next)).map_or(rest.len(), |(k, _)| k)];
        self.offset += written.len();
        let digits = written.strip_suffix(['i', 'j']).unwrap_or(written);
        let parsed =
            if digits.contains('_') { digits.replace('_', "").parse() } else { digits.parse::<f64>() };
        let fault = |cause| self.fault(start, format_args!("`{}` {cause}", abridged(written, 60)));
        match parsed {
            Ok(number) if number.is_finite() => Ok((number, digits.len() < written.len())),
            Ok(_) => Err(fault("is too large for a 64-bit float")),
            Err(_) => Err(fault("is not a number")),
        }
    }

    /// A real or imaginary number times `sign`, with its unit.
    pub fn quantity(&mut self, sign: f64) -> Result<Value> {
        let value = match self.number()? {
            (number, false) => Value::scalar(sign * number),
            (number, true) => Value::complex(0.0, sign * number),
        };
        value?.with_unit(self.unit()?)
    }

    /// A default and perhaps its bounds: `1.5`, `1.5 in 0..10`, `1.5 in 0..` or `1.5 in ..10`.
    pub fn parameter(&mut self) -> Result<Parameter> {
        let (default, unit) = self.signed_real()?;
        let parameter = Parameter::new(default).with_unit(unit);
        if !self.eat("in") {
            return Ok(parameter);
        }
        let lower = if self.ahead().starts_with("..") { parameter.lower } else { self.bound(unit)? };
        self.expect("..")?;
        let is_open = self.at_statement_end() || self.rest().starts_with(',');
        Ok(parameter.within(lower, if is_open { parameter.upper } else { self.bound(unit)? }))
    }

    /// A number in this unit, which need not be written.
    fn bound(&mut self, unit: Unit) -> Result<f64> {
        let start = self.start();
        match self.signed_real()? {
            (number, own) if own == unit || own == Unit::DIMENSIONLESS => Ok(number),
            _ => Err(self.fault(start, "a bound has the unit of the default")),
        }
    }

    /// A real number or `pi`, with its sign and its unit.
    fn signed_real(&mut self) -> Result<(f64, Unit)> {
        let start = self.start();
        let sign = if self.eat("-") { -1.0 } else { 1.0 };
        let _ = sign < 0.0 || self.eat("+");
        if self.eat("pi") {
            return Ok((sign * std::f64::consts::PI, Unit::DIMENSIONLESS));
        }
        let value = self.quantity(sign)?;
        Ok((
            value.as_scalar().ok_or_else(|| self.fault(start, "a parameter is a real number"))?,
            value.unit(),
        ))
    }

    /// The unit that starts right here, as `<1, 0, -1/2, 0>`. Any other `<` is a comparison.
    fn unit(&mut self) -> Result<Unit> {
        let Some(inside) = self.rest().strip_prefix('<') else { return Ok(Unit::DIMENSIONLESS) };
        let after = inside.trim_start_matches(|c: char| c.is_ascii_digit() || " \t,/+-".contains(c));
        if !after.starts_with('>') {
            return Ok(Unit::DIMENSIONLESS);
        }
        let exponents = &inside[..inside.len() - after.len()];
        let texts: Vec<_> = exponents.splitn(5, ',').map(|text| abridged(text.trim(), 60)).collect();
        let unit = Unit::from_texts(&texts).map_err(|error| self.locate(self.offset, error))?;
        self.offset += exponents.len() + 2;
        Ok(unit)
    }

    /// `[item, ...]`, perhaps with a last comma, and how many items it has.
    fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<usize> {
        self.expect("[")?;
        self.open_brackets += 1;
        let mut count = 0;
        while !self.eat("]") {
            item(self)?;
            count += 1;
            if !self.eat(",") && !self.ahead().starts_with(']') {
                return Err(self.expected("`,` or `]`"));
            }
        }
        self.open_brackets -= 1;
        Ok(count)
    }

    /// Appends a list's numbers, and counts them.
    fn row(&mut self, numbers: &mut Vec<f64>) -> Result<usize> {
        self.items(|scanner| {
            let start = scanner.start();
            let negative = scanner.eat("-");
            let _ = negative || scanner.eat("+");
            match scanner.number()? {
                (_, true) => return Err(scanner.fault(start, "a list holds real numbers")),
                (number, _) => numbers.push(if negative { -number } else { number }),
            }
            Ok(())
        })
    }

    /// Whether the list that starts here holds anything but numbers, `true`, `false` and one level of such lists.
    pub fn at_list_of_expressions(&self) -> bool {
        let mut ahead = *self;
        ahead.open_brackets = 1;
        let mut depth = 0;
        let mut follows_item = false;
        loop {
            let rest = ahead.ahead();
            let word = &rest[..rest.find(|c| !is_word_part(c) && c != '.').unwrap_or(rest.len())];
            match rest.bytes().next() {
                Some(b'[') if depth == 2 || follows_item => return true,
                Some(b'[') => depth += 1,
                Some(b']') if depth > 1 => depth -= 1,
                None | Some(b']') => return false,
                Some(b',') => {}
                Some(b'+' | b'-') if !follows_item => {}
                _ if ahead.at_number() || ["true", "false"].contains(&word) => {
                    ahead.offset += word.len();
                    // The sign of an exponent is passed as that of a further number.
                    follows_item = !word.ends_with(['e', 'E'])
                        || !word.starts_with(|c: char| c == '.' || c.is_ascii_digit());
                    continue;
                }
                _ => return true,
            }
            follows_item = rest.starts_with(']');
            ahead.offset += 1;
        }
    }

    /// A vector, a boolean vector or a matrix, with its unit.
    pub fn list(&mut self) -> Result<Value> {
        let start = self.start();
        let mut inside = *self;
        inside.expect("[")?;
        inside.open_brackets += 1;
        let mut numbers = Vec::new();
        let value = if inside.eat("[") {
            let mut columns = None;
            let rows = self.items(|scanner| {
                let start = scanner.start();
                let length = scanner.row(&mut numbers)?;
                match *columns.get_or_insert(length) {
                    first if first == length => Ok(()),
                    first => Err(scanner.fault(
                        start,
                        format_args!("this row has {length} number(s), and the first has {first}"),
                    )),
                }
            })?;
            Value::matrix(rows, columns.unwrap_or(0), numbers)
        } else if inside.eat("true") || inside.eat("false") {
            let mut flags = Vec::new();
            self.items(|scanner| {
                let flag = scanner.eat("true");
                flags.push(flag);
                if flag || scanner.eat("false") { Ok(()) } else { Err(scanner.expected("`true` or `false`")) }
            })?;
            Value::boolean_vector(flags)
        } else {
            self.row(&mut numbers)?;
            Value::vector(numbers)
        };
        let unit = self.unit()?;
        value.and_then(|value| value.with_unit(unit)).map_err(|error| self.locate(start, error))
    }

    /// A type as it prints: `matrix[?, 3]<1, 0, 0, 0>`.
    pub fn ty(&mut self) -> Result<Type> {
        let start = self.start();
        let rest = self.rest();
        if leading_word(rest).is_empty() {
            return Err(self.expected("a kind, such as `scalar`, `vector` or `matrix`"));
        }
        let written = &rest[..rest.find(|c| !is_word_part(c) && c != '-').unwrap_or(rest.len())];
        let name = abridged(written, 60).replace('_', "-");
        let Some(&kind) = Kind::ALL.iter().find(|kind| kind.name() == name) else {
            let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
            let error = Error::malformed(format!("there is no kind `{name}` among {}", names.join(", ")));
            return Err(self.locate(start, error.suggesting(nearest(&name, names))));
        };
        self.offset += written.len();
        let mut ty = Type::new(kind);
        if self.ahead().starts_with('[') {
            let mut sizes = Vec::new();
            self.items(|scanner| scanner.size().map(|size| sizes.push(size)))?;
            ty = ty.with_sizes(&sizes).map_err(|error| self.locate(start, error))?;
        }
        let unit_start = self.start();
        let unit = self.unit()?;
        if self.rest().starts_with('<') {
            return Err(self.fault(self.offset, "a unit is four exponents, such as `<1, 0, -1/2, 0>`"));
        }
        ty.with_unit(unit).map_err(|error| self.locate(unit_start, error))
    }

    fn size(&mut self) -> Result<Option<usize>> {
        if self.eat("?") {
            return Ok(None);
        }
        if !self.at_number() {
            return Err(self.expected("a size, or `?` for any size"));
        }
        let start = self.offset;
        match self.number()? {
            (size, false) if size.fract() == 0.0 => Ok(Some(size as usize)),
            _ => Err(self.fault(start, "a size is a whole number")),
        }
    }
}
