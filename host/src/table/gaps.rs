//! Masks for the gaps in inputs.

use std::collections::HashMap;

use super::array::{Array, Element};
use super::refuse;
use crate::{Kind, Result, Type};

fn flags(truths: impl Iterator<Item = bool>) -> Array {
    let numbers: Vec<_> = truths.map(f64::from).collect();
    Array { element: Element::Boolean, shape: vec![numbers.len()], numbers }
}

/// Fills the gaps with 0, and returns the masks for the `open` inputs, which were given no data. With
/// no declared inputs, every array gets a mask.
pub fn mask(
    arrays: &mut [(String, Array)],
    mut open: Option<HashMap<&str, Type>>,
) -> Result<Vec<(String, Array)>> {
    let mut masks = Vec::new();
    let mut unmasked = Vec::new();
    for (name, array) in arrays.iter() {
        let mask_name = format!("{name}_mask");
        let declared = open.as_mut().map(|open| open.remove(&*mask_name).map(|ty| ty.kind()));
        match declared.unwrap_or(Some(Kind::BooleanVector)) {
            Some(Kind::Matrix) if array.element != Element::Complex => {
                let cells = flags(array.numbers.iter().map(|number| !number.is_nan()));
                masks.push((mask_name, Array { shape: array.shape.clone(), ..cells }));
            }
            Some(_) => masks.push((mask_name, flags(array.complete_rows()))),
            None => unmasked.push((name, array)),
        }
    }
    let spare: Vec<_> =
        open.into_iter().flatten().filter(|(_, ty)| ty.kind() == Kind::BooleanVector).collect();
    let with_gaps: Vec<_> =
        unmasked.iter().copied().filter(|(_, array)| array.numbers.iter().any(|x| x.is_nan())).collect();
    let covered = if with_gaps.is_empty() { &unmasked[..unmasked.len().min(1)] } else { &with_gaps };
    match (&spare[..], covered) {
        ([(name, _)], [(_, first), ..]) if covered.iter().all(|(_, array)| array.rows() == first.rows()) => {
            let is_complete =
                |row| covered.iter().all(|(_, array)| !array.row(row).iter().any(|x| x.is_nan()));
            masks.push((name.to_string(), flags((0..first.rows()).map(is_complete))));
        }
        (_, [(name, _), ..]) if !with_gaps.is_empty() => refuse!(
            "input `{name}` has gaps, and the program takes no mask for them; \
             declare `input {name}_mask: boolean-vector`, or choose `--missing drop`"
        ),
        _ => {}
    }
    for (_, array) in arrays {
        array.numbers.iter_mut().filter(|number| number.is_nan()).for_each(|number| *number = 0.0);
    }
    Ok(masks)
}
