//! The data on the host behind one input of a kernel.

use crate::{Flag, Value};

#[derive(Clone, Copy)]
pub enum Feed<'a> {
    /// A register's value for all elements.
    Shared(f64),
    Numbers(&'a [f64]),
    Flags(&'a [Flag]),
    Booleans(&'a [bool]),
    /// Values of their own, which are scalars or booleans.
    Values(&'a [Value]),
    /// Numbers that all elements share, and look up.
    Table(&'a [f64]),
    /// Counts from this number.
    Index(u64),
}

impl<'a> Feed<'a> {
    pub fn of(value: &'a Value) -> Self {
        let array = value.as_cells().map(Self::Numbers).or_else(|| value.as_flags().map(Self::Flags));
        array.unwrap_or(Self::Shared(value.word()))
    }

    /// Writes the elements from `first` on as words.
    pub fn copy_to(self, first: usize, words: &mut [f64]) {
        fn convert<T>(words: &mut [f64], items: impl Iterator<Item = T>, word: impl Fn(T) -> f64) {
            words.iter_mut().zip(items).for_each(|(to, item)| *to = word(item));
        }
        match self {
            Self::Shared(word) => words.fill(word),
            Self::Numbers(all) => words.copy_from_slice(&all[first..][..words.len()]),
            Self::Flags(all) => convert(words, all[first..].iter(), |flag| flag.get().into()),
            Self::Booleans(all) => convert(words, all[first..].iter(), |&flag| flag.into()),
            Self::Values(all) => convert(words, all[first..].iter(), Value::word),
            Self::Table(_) => unreachable!("a table has no word for each element"),
            Self::Index(start) => {
                let start = (start + first as u64) as f64;
                convert(words, 0..i32::MAX, |offset| start + f64::from(offset));
            }
        }
    }
}
