//! What `--missing` does with the gaps in the arrays of one file.

use std::path::Path;

use clap::ValueEnum;
use mathblocks::{Kind, Type};

use crate::array::{Array, Element};
use crate::{Failure, note};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Missing {
    /// Drop the row from all the columns that are read from its file
    Drop,
    /// Read a gap as 0, and give the input NAME_mask, or the one boolean vector left without data,
    /// true where nothing is missing. In a batch, give the row invalid outputs
    Mask,
}

/// For each row, whether it has no gap.
fn complete_rows(array: &Array) -> Vec<bool> {
    (0..array.rows()).map(|row| !array.row(row).iter().any(|number| number.is_nan())).collect()
}

fn in_all(arrays: &[&Array]) -> Vec<bool> {
    let both = |left: Vec<bool>, right: Vec<bool>| left.iter().zip(right).map(|(&a, b)| a && b).collect();
    arrays.iter().map(|array| complete_rows(array)).reduce(both).unwrap_or_default()
}

fn flags(truths: Vec<bool>) -> Array {
    Array {
        element: Element::Boolean,
        shape: vec![truths.len()],
        numbers: truths.into_iter().map(f64::from).collect(),
    }
}

/// Refuses an infinity, and a NaN unless gaps are allowed.
pub fn check_finite(array: &Array, allow_gaps: bool) -> Result<(), Failure> {
    let is_unfit = |number: &f64| number.is_infinite() || number.is_nan() && !allow_gaps;
    let Some(at) = array.numbers.iter().position(is_unfit) else { return Ok(()) };
    let (number, row) = (array.numbers[at], at / array.width());
    let place = match array.shape[..] {
        [_, columns] => format!("row {row}, column {}", at % array.width() * columns / array.width()),
        _ => format!("row {row}"),
    };
    let advice =
        if number.is_nan() { "; replace it, or choose `--missing drop` or `--missing mask`" } else { "" };
    Err(format!("{place} (counted from 0): {number} is not a finite number{advice}").into())
}

pub fn drop_rows(path: &Path, arrays: &mut [Array]) {
    let kept = in_all(&Vec::from_iter(arrays.iter()));
    let dropped = kept.iter().filter(|&&kept| !kept).count();
    if dropped > 0 {
        note(format_args!("{}: dropped {dropped} of {} rows, which have gaps", path.display(), kept.len()));
        arrays.iter_mut().for_each(|array| array.keep_rows(&kept));
    }
}

/// Fills the gaps with 0, and returns the masks for the `open` inputs, which were given no data. With
/// no declared inputs, every array gets a mask.
pub fn mask(
    arrays: &mut [(String, Array)],
    open: Option<&[(&str, Type)]>,
) -> Result<Vec<(String, Array)>, Failure> {
    let (mut masks, mut unmasked) = (Vec::new(), Vec::new());
    for (name, array) in arrays.iter().filter(|(_, array)| !array.shape.is_empty()) {
        let mask_name = format!("{name}_mask");
        let declared =
            open.map(|open| open.iter().find(|(input, _)| *input == mask_name).map(|(_, ty)| ty.kind()));
        match declared.unwrap_or(Some(Kind::BooleanVector)) {
            Some(Kind::Matrix) if array.element != Element::Complex => {
                let numbers = array.numbers.iter().map(|number| f64::from(!number.is_nan())).collect();
                masks.push((
                    mask_name,
                    Array { element: Element::Boolean, shape: array.shape.clone(), numbers },
                ));
            }
            Some(_) => masks.push((mask_name, flags(complete_rows(array)))),
            None => unmasked.push((name, array)),
        }
    }
    let is_spare = |(name, ty): &&(&str, Type)| {
        ty.kind() == Kind::BooleanVector && masks.iter().all(|(mask, _)| mask != name)
    };
    let spare: Vec<_> = open.unwrap_or_default().iter().filter(is_spare).collect();
    let with_gaps: Vec<_> =
        unmasked.iter().filter(|(_, array)| complete_rows(array).contains(&false)).collect();
    let covered: Vec<_> = match with_gaps.is_empty() {
        true => unmasked.iter().take(1).map(|(_, array)| *array).collect(),
        false => with_gaps.iter().map(|(_, array)| *array).collect(),
    };
    match (&spare[..], with_gaps.first()) {
        ([(name, _)], _)
            if !covered.is_empty() && covered.iter().all(|array| array.rows() == covered[0].rows()) =>
        {
            masks.push((name.to_string(), flags(in_all(&covered))));
        }
        (_, Some((name, _))) => {
            let advice = format!("declare `input {name}_mask: boolean-vector`, or choose `--missing drop`");
            return Err(
                format!("input `{name}` has gaps, and the program takes no mask for them; {advice}").into()
            );
        }
        _ => {}
    }
    for (_, array) in arrays.iter_mut().filter(|(_, array)| !array.shape.is_empty()) {
        array.numbers.iter_mut().filter(|number| number.is_nan()).for_each(|number| *number = 0.0);
    }
    Ok(masks)
}
