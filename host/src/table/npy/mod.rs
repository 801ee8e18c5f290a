//! NumPy's `.npy` files.
//!
//! `npyz` writes them. It reads only the spellings that today's NumPy writes, so the header is read
//! here, as the Python literal that it is.

mod samples;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use npyz::num_complex::Complex;
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use py_literal::Value as Literal;

pub use samples::{heading, samples};

use super::array::{Array, Element};
use super::options::check_memory;
use super::writer::check_reads_back;
use super::{GAP_ADVICE, ReadOptions, quoted, refuse};
use crate::{Error, Result, Value};

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// Names and letters of types, with the codes that NumPy gives them on 64-bit Linux.
const ALIASES: [(&str, &str); 15] = [
    ("? bool", "b1"),
    ("b int8", "i1"),
    ("h int16", "i2"),
    ("i int32", "i4"),
    ("q int64", "i8"),
    ("B uint8", "u1"),
    ("H uint16", "u2"),
    ("I uint32", "u4"),
    ("Q uint64", "u8"),
    ("e float16 half", "f2"),
    ("f float32 single", "f4"),
    ("d float64 double float", "f8"),
    ("F complex64", "c8"),
    ("D complex128 complex", "c16"),
    ("l long int", "i8"),
];

/// How one real number is stored. A complex element is two.
#[derive(Clone, Copy)]
struct Dtype {
    element: Element,
    letter: u8,
    bytes: usize,
    is_big_endian: bool,
}

impl Dtype {
    fn parse(descr: &str) -> Option<Self> {
        let name = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr);
        let alias = ALIASES.iter().find(|(names, _)| names.split(' ').any(|alias| alias == name));
        let (letter, bytes) = alias.map_or(name, |alias| alias.1).split_at_checked(1)?;
        let (element, letter, bytes) = match (letter.as_bytes()[0], bytes.parse().ok()?) {
            (b'b', 1) => (Element::Boolean, b'b', 1),
            (b'c', bytes @ (8 | 16)) => (Element::Complex, b'f', bytes / 2),
            (b'f', bytes @ (2 | 4 | 8)) => (Element::Real, b'f', bytes),
            (letter @ (b'i' | b'u'), bytes @ (1 | 2 | 4 | 8)) => (Element::Real, letter, bytes),
            _ => return None,
        };
        let is_big_endian = descr.starts_with('>') || !descr.starts_with('<') && cfg!(target_endian = "big");
        Some(Self { element, letter, bytes, is_big_endian })
    }

    /// Appends the numbers that are stored in `data`.
    fn decode(&self, data: &[u8], numbers: &mut Vec<f64>) -> Result<()> {
        match self.bytes {
            1 => self.decode_words::<1>(data, numbers),
            2 => self.decode_words::<2>(data, numbers),
            4 => self.decode_words::<4>(data, numbers),
            _ => self.decode_words::<8>(data, numbers),
        }
    }

    fn decode_words<const N: usize>(&self, data: &[u8], numbers: &mut Vec<f64>) -> Result<()> {
        let words = data.as_chunks::<N>().0.iter().map(|stored| {
            let mut word = [0; 8];
            word[..N].copy_from_slice(stored);
            if self.is_big_endian {
                word[..N].reverse();
            }
            u64::from_le_bytes(word)
        });
        match (self.letter, N) {
            (b'b', _) => numbers.extend(words.map(|word| f64::from(word != 0))),
            (b'f', 2) => numbers.extend(words.map(|word| half(word as u16))),
            (b'f', 4) => numbers.extend(words.map(|word| f64::from(f32::from_bits(word as u32)))),
            (b'f', _) => numbers.extend(words.map(f64::from_bits)),
            (letter, _) => {
                for word in words {
                    let signed = (word as i64) << (64 - 8 * N) >> (64 - 8 * N);
                    let whole = if letter == b'i' { i128::from(signed) } else { i128::from(word) };
                    if whole.unsigned_abs() > 1 << 53 && whole as f64 as i128 != whole {
                        refuse!("no 64-bit float equals the integer {whole}");
                    }
                    numbers.push(if letter == b'i' { signed as f64 } else { word as f64 });
                }
            }
        }
        Ok(())
    }
}

/// The number that the bits of a float16 stand for.
pub fn half(bits: u16) -> f64 {
    let exponent = bits >> 10 & 31;
    let fraction = u64::from(bits & 1023);
    let magnitude = match exponent {
        0 => fraction as f64,
        31 if fraction == 0 => f64::INFINITY,
        31 => f64::NAN,
        _ => ((1024 + fraction) << (exponent - 1)) as f64,
    } / f64::from(1 << 24);
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

struct Header {
    /// Those of a record, or else one without a name.
    fields: Vec<(String, Dtype)>,
    is_fortran_order: bool,
    shape: Vec<usize>,
}

/// The text of the header, which follows a magic string, a version and its length.
fn header_text(file: &mut impl Read) -> Option<String> {
    let mut start = [0; 8];
    let mut length = [0; 4];
    file.read_exact(&mut start).ok()?;
    let [major @ 1..=3, _] = *start.strip_prefix(b"\x93NUMPY")? else { return None };
    file.read_exact(&mut length[..if major == 1 { 2 } else { 4 }]).ok()?;
    let length = Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= MAX_HEADER_BYTES)?;
    let mut text = vec![0; length];
    file.read_exact(&mut text).ok()?;
    String::from_utf8(text).ok()
}

/// The name and the type of one field of a record.
fn field_of(literal: &Literal) -> Result<(String, Dtype)> {
    let parts = literal.as_tuple().map(Vec::as_slice);
    let Some([Literal::String(name), Literal::String(descr)]) = parts else {
        refuse!("a field of its dtype is no single number")
    };
    match Dtype::parse(descr).filter(|_| !name.is_empty()) {
        Some(dtype) => Ok((name.clone(), dtype)),
        None => {
            refuse!("its field {} has the dtype '{}'; save it as float64", quoted(name), descr.escape_debug())
        }
    }
}

impl Header {
    fn has_fields(&self) -> bool {
        !self.fields[0].0.is_empty()
    }

    fn read(file: &mut impl Read) -> Result<Self> {
        let Some(text) = header_text(file) else {
            refuse!("not a .npy file: it does not start with NumPy's header")
        };
        // This keeps deep brackets from the parser.
        let mut depths = text.chars().scan(0, |depth, letter| {
            *depth = (*depth + i32::from("[({".contains(letter)) - i32::from("])}".contains(letter))).max(0);
            Some(*depth)
        });
        if depths.any(|depth| depth > 3) {
            refuse!("its dtype has fields within fields; save it as float64");
        }
        // Python 2 wrote a size as `3L`, and a string as `u'<f8'`.
        let letters = text.char_indices().filter(|&(at, letter)| match letter {
            'L' => !text[..at].ends_with(|c: char| c.is_ascii_digit()),
            'u' => !(text[..at].ends_with([' ', '{', ':', ',']) && text[at + 1..].starts_with(['\'', '"'])),
            _ => true,
        });
        let literal = letters.map(|(_, letter)| letter).collect::<String>().trim().parse::<Literal>();
        let field = |name: &str| {
            let fields = literal.as_ref().ok()?.as_dict()?;
            fields
                .iter()
                .find(|(key, _)| key.as_string().is_some_and(|key| key == name))
                .map(|(_, value)| value)
        };
        let size = |size: &Literal| size.as_integer()?.try_into().ok();
        let shape =
            field("shape").and_then(Literal::as_tuple).and_then(|sizes| sizes.iter().map(size).collect());
        let (Some(descr), Some(&Literal::Boolean(is_fortran_order)), Some(shape)) =
            (field("descr"), field("fortran_order"), shape)
        else {
            refuse!("not a .npy file: its header is {}", quoted(text.trim()));
        };
        let fields = match descr {
            Literal::List(fields) if !fields.is_empty() => {
                fields.iter().map(field_of).collect::<Result<_>>()?
            }
            Literal::String(descr) if let Some(dtype) = Dtype::parse(descr) => vec![(String::new(), dtype)],
            _ => {
                refuse!("its dtype is {}; save it as float64", crate::error::abridged(&descr.to_string(), 60))
            }
        };
        Ok(Self { fields, is_fortran_order, shape })
    }
}

/// Reads an array of numbers. It holds NaN only where gaps are allowed, and with `has_holes` anything.
pub fn read(path: &Path, has_holes: bool, options: &ReadOptions) -> Result<Array> {
    let file = File::open(path)?;
    let stored_bytes =
        Some(file.metadata()?).filter(|file| file.is_file()).map_or(u64::MAX, |file| file.len());
    let mut file = BufReader::new(file);
    let header = Header::read(&mut file)?;
    if header.has_fields() {
        refuse!("its dtype has fields; save it as float64");
    }
    let dtype = header.fields[0].1;
    let Header { is_fortran_order, shape, .. } = header;
    if shape.len() > 2 {
        refuse!("its shape is {shape:?}, and a value has at most two dimensions");
    }
    let parts = if dtype.element == Element::Complex { 2 } else { 1 };
    let count = shape.iter().fold(parts, |count: usize, &size| count.saturating_mul(size));
    let cut_short =
        || Error::malformed(format_args!("the file ends before the data of its shape {shape:?} does"));
    if (count as u64).saturating_mul(dtype.bytes as u64) > stored_bytes {
        return Err(cut_short());
    }
    check_memory(count.saturating_mul(8), options.memory_limit)?;
    if count == 0 && shape.len() == 2 && shape[0] > 0 {
        refuse!("its shape {shape:?} has no columns");
    }

    let mut numbers = Vec::with_capacity(count);
    let mut buffer = vec![0; 1 << 16];
    while numbers.len() < count {
        let data = &mut buffer[..((count - numbers.len()) * dtype.bytes).min(1 << 16)];
        file.read_exact(data).map_err(|error| {
            if error.kind() == io::ErrorKind::UnexpectedEof { cut_short() } else { error.into() }
        })?;
        dtype.decode(data, &mut numbers)?;
    }
    if let (&[rows, columns], true) = (&shape[..], is_fortran_order) {
        let element = |k: usize| &numbers[(k % columns * rows + k / columns) * parts..][..parts];
        numbers = (0..rows * columns).flat_map(element).copied().collect();
    }
    let array = Array { element: dtype.element, shape, numbers };
    if has_holes && !array.shape.is_empty() {
        return Ok(array);
    }
    check_finite(&array, options.missing.is_some() && !array.shape.is_empty()).map(|()| array)
}

/// Refuses an infinity, and a NaN unless gaps are allowed.
fn check_finite(array: &Array, allows_gaps: bool) -> Result<()> {
    let is_unfit = |number: &f64| number.is_infinite() || number.is_nan() && !allows_gaps;
    let Some(at) = array.numbers.iter().position(is_unfit) else { return Ok(()) };
    let number = array.numbers[at];
    let row = at / array.width();
    let place = match array.shape[..] {
        [_, columns] => format!("row {row}, column {}", at % array.width() * columns / array.width()),
        _ => format!("row {row}"),
    };
    let advice = if number.is_nan() { format!("; replace it, {GAP_ADVICE}") } else { String::new() };
    refuse!("{place} (counted from 0): {number} is not a finite number{advice}")
}

/// Writes a value as `float64`, `complex128` or `bool`. A missing cell is NaN.
///
/// # Errors
/// If it is invalid or would not read back, or if `out` fails.
pub fn write_npy(value: &Value, out: impl Write) -> Result<()> {
    fn elements<T: AutoSerialize>(
        shape: &[usize],
        all: impl Iterator<Item = T>,
        out: impl Write,
    ) -> io::Result<()> {
        let shape: Vec<_> = shape.iter().map(|&size| size as u64).collect();
        let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
        writer.extend(all)?;
        writer.finish()
    }
    check_reads_back(value)?;
    let Some(Array { element, shape, numbers }) = Array::of(value) else {
        refuse!("an invalid value has no data to write")
    };
    Ok(match element {
        Element::Real => elements(&shape, numbers.into_iter(), out),
        Element::Boolean => elements(&shape, numbers.iter().map(|&number| number != 0.0), out),
        Element::Complex => {
            elements(&shape, numbers.chunks(2).map(|pair| Complex::new(pair[0], pair[1])), out)
        }
    }?)
}
