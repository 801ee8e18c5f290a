//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use npyz::num_complex::Complex;
use npyz::{
    AutoSerialize, DType, Deserialize, Endianness, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder,
};

use crate::Failure;
use crate::array::{Array, Element};

fn numbers<T: Deserialize, const N: usize>(
    file: NpyFile<impl Read>,
    widen: impl Fn(T) -> Result<[f64; N], Failure>,
) -> Result<Vec<f64>, Failure> {
    let mut numbers = Vec::with_capacity(N * file.len() as usize);
    for element in file.data::<T>()? {
        numbers.extend(widen(element?)?);
    }
    Ok(numbers)
}

fn real<T: Into<f64>>(number: T) -> Result<[f64; 1], Failure> {
    Ok([number.into()])
}

fn complex<T: Into<f64>>(number: Complex<T>) -> Result<[f64; 2], Failure> {
    Ok([number.re.into(), number.im.into()])
}

fn whole<T: Into<i128>>(number: T) -> Result<[f64; 1], Failure> {
    let number = number.into();
    let is_exact = number as f64 as i128 == number;
    if is_exact {
        Ok([number as f64])
    } else {
        Err(format!("no 64-bit float equals the integer {number}").into())
    }
}

/// The number that the bits of a float16 stand for.
fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (bits >> 10 & 31, u64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction as f64,
        31 if fraction == 0 => f64::INFINITY,
        31 => f64::NAN,
        _ => ((1024 + fraction) << (exponent - 1)) as f64,
    } / f64::from(1 << 24);
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

/// Reads an array of numbers that takes up to `memory_limit` bytes. It may hold NaN and infinities.
pub fn read(path: &Path, memory_limit: usize) -> Result<Array, Failure> {
    let file = File::open(path)?;
    let stored_bytes = file.metadata()?.len();
    let file = NpyFile::new(BufReader::new(file)).map_err(|error| format!("not a .npy file: {error}"))?;
    let (dtype, order) = (file.dtype(), file.order());
    let unfit = || format!("its dtype is {}; save it as float64", dtype.descr());
    let DType::Plain(ty) = &dtype else { return Err(unfit().into()) };
    let shape: Vec<usize> = file.shape().iter().map(|&size| size.try_into()).collect::<Result<_, _>>()?;
    if shape.len() > 2 {
        return Err(format!("its shape is {shape:?}, and a value has at most two dimensions").into());
    }
    let (element, parts) = match ty.type_char() {
        TypeChar::Bool => (Element::Boolean, 1),
        TypeChar::Complex => (Element::Complex, 2),
        TypeChar::Float | TypeChar::Int | TypeChar::Uint => (Element::Real, 1),
        _ => return Err(unfit().into()),
    };
    let count = shape.iter().fold(1_usize, |count, &size| count.saturating_mul(size));
    let cut_short = || format!("the file ends before the data of its shape {shape:?} does");
    if (count as u64).saturating_mul(ty.size_field()) > stored_bytes {
        return Err(cut_short().into());
    }
    crate::input::check_memory(count.saturating_mul(parts), memory_limit)?;
    if count == 0 && shape.len() == 2 && shape[0] > 0 {
        return Err(format!("its shape {shape:?} has no columns").into());
    }

    let stored = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Bool, _) => numbers(file, real::<bool>),
        (TypeChar::Float, 2) => {
            let mut bytes = vec![0; 2 * count];
            let order =
                if ty.endianness() == Endianness::Big { u16::from_be_bytes } else { u16::from_le_bytes };
            let read = file.into_inner().read_exact(&mut bytes).map_err(Failure::from);
            read.map(|()| bytes.as_chunks().0.iter().map(|&pair| half(order(pair))).collect())
        }
        (TypeChar::Float, 4) => numbers(file, real::<f32>),
        (TypeChar::Float, 8) => numbers(file, real::<f64>),
        (TypeChar::Complex, 8) => numbers(file, complex::<f32>),
        (TypeChar::Complex, 16) => numbers(file, complex::<f64>),
        (TypeChar::Int, 1) => numbers(file, real::<i8>),
        (TypeChar::Int, 2) => numbers(file, real::<i16>),
        (TypeChar::Int, 4) => numbers(file, real::<i32>),
        (TypeChar::Int, 8) => numbers(file, whole::<i64>),
        (TypeChar::Uint, 1) => numbers(file, real::<u8>),
        (TypeChar::Uint, 2) => numbers(file, real::<u16>),
        (TypeChar::Uint, 4) => numbers(file, real::<u32>),
        (TypeChar::Uint, 8) => numbers(file, whole::<u64>),
        _ => Err(unfit().into()),
    };
    let ends_early = |error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof;
    let stored = stored.map_err(|error| match error.downcast_ref().is_some_and(ends_early) {
        true => cut_short().into(),
        false => error,
    })?;
    let numbers = match shape[..] {
        [rows, columns] if order == Order::Fortran => (0..count)
            .flat_map(|k| &stored[(k % columns * rows + k / columns) * parts..][..parts])
            .copied()
            .collect(),
        _ => stored,
    };
    Ok(Array { element, shape, numbers })
}

pub fn write(array: &Array, out: impl Write) -> io::Result<()> {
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
    let Array { shape, numbers, .. } = array;
    match array.element {
        Element::Real => elements(shape, numbers.iter().copied(), out),
        Element::Boolean => elements(shape, numbers.iter().map(|&number| number != 0.0), out),
        Element::Complex => {
            elements(shape, numbers.chunks(2).map(|pair| Complex::new(pair[0], pair[1])), out)
        }
    }
}
