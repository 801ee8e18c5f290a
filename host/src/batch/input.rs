//! The values that a batch gives one input.

use std::ops::Range;

use mathblocks_ops::runtime::{Size, Sketch};

use super::{Feed, is_word, word_value};
use crate::{DeviceColumn, Error, Kind, Node, Reason, Result, Type, Value};

/// What a batch gives one input of a program. Bare numbers are in the input's unit, and a sample
/// that has one which is not finite gets an invalid value, unless the input is a series or a frame.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum BatchInput<'a> {
    /// One value for all samples.
    Shared(Value),
    /// A number for each sample.
    Scalars(&'a [f64]),
    /// A boolean for each sample.
    Booleans(&'a [bool]),
    /// The sample's index, within [`BatchOptions::samples`](crate::BatchOptions::samples).
    Index,
    /// A vector of this length for each sample, one after another.
    Vectors(&'a [f64], usize),
    /// A matrix of so many rows and columns for each sample, one after another and row by row.
    Matrices(&'a [f64], usize, usize),
    /// A value for each sample: of any kind, and with sizes that may differ.
    Values(&'a [Value]),
    /// A column that is on the device already.
    Resident(&'a DeviceColumn),
}

/// What the type rules need to know about a column.
#[derive(Clone)]
pub(crate) struct Description {
    /// The distinct types of its values.
    pub types: Vec<Type>,
    /// Whether those say the unit. Bare numbers take that of their input.
    pub has_unit: bool,
    /// The number of samples, if it tells one.
    pub len: Option<usize>,
}

/// The largest sizes in a column, and the most bytes in a payload.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub sketch: Sketch,
    pub bytes: usize,
}

impl Extent {
    /// That of scalars and booleans.
    pub const NONE: Self = Self { sketch: Sketch { sizes: [Size::Known(0); 2], value: None }, bytes: 0 };

    /// The bytes from one sample's payload to the next.
    pub fn stride(self) -> usize {
        self.bytes.next_multiple_of(8)
    }
}

impl<'a> BatchInput<'a> {
    /// The elements and the type of each sample, if it is a column of arrays of one shape.
    fn arrays(&self) -> Option<Result<(&'a [f64], Type)>> {
        let (elements, kind, sizes) = match *self {
            Self::Vectors(elements, length) => (elements, Kind::Vector, vec![length]),
            Self::Matrices(elements, rows, columns) => (elements, Kind::Matrix, vec![rows, columns]),
            _ => return None,
        };
        let each = sizes.iter().fold(1, |each: usize, &size| each.saturating_mul(size));
        if each == 0 || elements.len() % each != 0 {
            let message =
                format!("{} numbers cannot be cut into samples of the sizes {sizes:?}", elements.len());
            return Some(Err(Error::malformed(message)));
        }
        Some(
            Type::new(kind)
                .with_sizes(&sizes.into_iter().map(Some).collect::<Vec<_>>())
                .map(|ty| (elements, ty)),
        )
    }

    pub(crate) fn describe(&self) -> Result<Description> {
        let bare = |ty, len| Description { types: vec![ty], has_unit: false, len };
        Ok(match self {
            Self::Shared(value) => Description { types: vec![value.ty()], has_unit: true, len: None },
            Self::Scalars(column) => bare(Type::scalar(), Some(column.len())),
            Self::Booleans(column) => bare(Type::new(Kind::Boolean), Some(column.len())),
            Self::Index => bare(Type::scalar(), None),
            Self::Values(values) => {
                let mut seen = foldhash::HashSet::default();
                let types = values.iter().map(Value::ty).filter(|&ty| seen.insert(ty)).collect();
                Description { types, has_unit: true, len: Some(values.len()) }
            }
            Self::Resident(column) => column.description.clone(),
            Self::Vectors(..) | Self::Matrices(..) => {
                let (elements, ty) = self.arrays().expect("these are arrays")?;
                bare(ty, Some(elements.len() / count(&ty)))
            }
        })
    }

    /// The number of samples if it tells one, unless its values are unfit for an input of type `ty`.
    pub(super) fn check(&self, ty: &Type, subject: &str) -> Result<Option<usize>> {
        let Description { types, has_unit, len } = self.describe().map_err(|error| error.at(subject))?;
        let fits =
            |found: &&Type| ty.admits(&Type { unit: if has_unit { found.unit } else { ty.unit }, ..**found });
        match (types.iter().find(|found| !fits(found)), self) {
            (None, _) => Ok(len),
            (Some(_), Self::Scalars(_)) => Err(Error::unfit(subject, ty, "a column of scalars")),
            (Some(_), Self::Booleans(_)) => Err(Error::unfit(subject, ty, "a column of booleans")),
            (Some(_), Self::Index) => Err(Error::unfit(subject, ty, "the sample's index")),
            (Some(found), _) => Err(Error::unfit(subject, ty, found)),
        }
    }

    /// An error if the input is a parameter, and a number on the host lies beyond its bounds.
    pub(super) fn check_bounds(&self, input: Node, samples: &Range<u64>) -> Result<()> {
        let Some(parameter) = input.parameter() else { return Ok(()) };
        let check = |number: f64| match number.is_finite() {
            true => parameter.check(input.name().unwrap_or_default(), number),
            false => Ok(()),
        };
        match self {
            Self::Shared(value) => input.check_input(value),
            Self::Scalars(column) => column.iter().copied().try_for_each(check),
            Self::Values(values) => values.iter().filter_map(Value::as_scalar).try_for_each(check),
            Self::Index => {
                samples.clone().take(1).chain(samples.clone().next_back()).try_for_each(|k| check(k as f64))
            }
            _ => Ok(()),
        }
    }

    /// Its words, if it is on the host and holds scalars or booleans. Indices count from `first`.
    pub(crate) fn feed(&self, first: u64) -> Option<Feed<'a>> {
        match *self {
            Self::Shared(ref value) => Some(Feed::Shared(value.word())),
            Self::Scalars(column) => Some(Feed::Numbers(column)),
            Self::Booleans(column) => Some(Feed::Booleans(column)),
            Self::Values(values) => Some(Feed::Values(values)),
            Self::Index => Some(Feed::Index(first)),
            Self::Vectors(..) | Self::Matrices(..) | Self::Resident(_) => None,
        }
    }

    /// The value at a position of a checked column on the host, for an input of type `ty`.
    pub(crate) fn value(&self, ty: &Type, position: usize, first: u64) -> Value {
        let array = |all: &[f64], sizes: &[usize]| {
            let each: usize = sizes.iter().product();
            Value::numbers(ty.kind, sizes, all[position * each..][..each].to_vec())
        };
        match *self {
            Self::Shared(ref value) => return value.clone(),
            Self::Values(values) => return values[position].clone(),
            Self::Scalars(column) => Value::scalar(column[position]),
            Self::Booleans(column) => Ok(Value::boolean(column[position])),
            Self::Index => Value::scalar((first + position as u64) as f64),
            Self::Vectors(all, length) => array(all, &[length]),
            Self::Matrices(all, rows, columns) => array(all, &[rows, columns]),
            Self::Resident(_) => unreachable!("the CPU worker refuses it"),
        }
        .and_then(|value| value.with_unit(ty.unit))
        .unwrap_or_else(|_| Value::invalid_like(ty, Reason::NotFinite))
    }

    /// The words at these positions of a checked column of scalars or booleans, wherever it is.
    pub(super) fn words(&self, positions: Range<usize>, first: u64) -> Result<Vec<f64>> {
        if let Self::Resident(column) = self {
            return column.storage.words(positions);
        }
        let mut words = vec![0.0; positions.len()];
        self.feed(first).expect("a column of words on the host").copy_to(positions.start, &mut words);
        Ok(words)
    }

    /// As [`value`](Self::value) for several positions, wherever the column is.
    pub(crate) fn values(&self, ty: &Type, positions: Range<usize>, first: u64) -> Result<Vec<Value>> {
        match self {
            Self::Resident(column) if is_word(ty.kind()) => {
                Ok(column.storage.words(positions)?.into_iter().map(|word| word_value(ty, word)).collect())
            }
            Self::Resident(column) => column.storage.arrays(ty, positions),
            _ => Ok(positions.map(|position| self.value(ty, position, first)).collect()),
        }
    }

    /// The extent of a checked column.
    pub(crate) fn extent(&self) -> Extent {
        let of_sizes = |sizes, bytes| Extent { sketch: Sketch { sizes, value: None }, bytes };
        match (self, self.arrays()) {
            (_, Some(Ok((_, ty)))) => {
                of_sizes(ty.sizes.map(|size| Size::Known(size.unwrap_or(0).into())), 8 * count(&ty))
            }
            (Self::Shared(value), _) => Extent { sketch: value.sketch(), bytes: value.payload().len() },
            (Self::Resident(column), _) => column.extent,
            (Self::Values(values), _) => {
                values.iter().filter(|value| value.is_valid()).fold(Extent::NONE, |most, value| {
                    let sizes = [0, 1].map(|k| most.sketch.sizes[k].max(value.sketch().sizes[k]));
                    of_sizes(sizes, value.payload().len().max(most.bytes))
                })
            }
            _ => Extent::NONE,
        }
    }
}

fn count(ty: &Type) -> usize {
    ty.sizes.iter().flatten().map(|&size| size as usize).product()
}
