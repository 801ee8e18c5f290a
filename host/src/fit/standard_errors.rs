//! Standard errors: the roots of the diagonal of s² (JᵀJ)⁻¹, where s² is the loss for each degree of freedom.

use mathblocks_ops::fitting::{LOSS, gram_at};

use super::sums::Sums;

/// A column of J repeats others if less than this share of its squared length is its own.
const LEAST_PIVOT: f64 = 1.0 / (1_u64 << 42) as f64;
/// One of those others is part of the repetition if its coefficient exceeds this.
const LEAST_COEFFICIENT: f64 = 1.0 / (1 << 16) as f64;

/// The standard error of each parameter that `is_free` and that the data determines, and the degrees of freedom.
pub fn standard_errors(sums: &Sums, is_free: &[bool]) -> (Vec<Option<f64>>, usize) {
    let n = is_free.len();
    let gram = |i: usize, j: usize| sums.products[gram_at(n, i.max(j), i.min(j))];
    let lengths = Vec::from_iter((0..n).map(|i| gram(i, i).sqrt()));
    let mut unused = Vec::from_iter((0..n).filter(|&i| is_free[i] && lengths[i] > 0.0));
    let mut cosines = vec![vec![0.0; n]; n];
    for (&i, &j) in unused.iter().flat_map(|i| unused.iter().map(move |j| (i, j))) {
        cosines[i][j] = gram(i.max(j), i.min(j)) / lengths[i.max(j)] / lengths[i.min(j)];
    }
    let mut used = Vec::new();
    while let Some(pivot) = unused.iter().copied().max_by(|&i, &j| cosines[i][i].total_cmp(&cosines[j][j]))
        && cosines[pivot][pivot] > LEAST_PIVOT
    {
        sweep(&mut cosines, pivot);
        unused.retain(|&i| i != pivot);
        used.push(pivot);
    }
    let freedom = (sums.count as usize).saturating_sub(used.len());
    let deviation = (sums.products[LOSS] / freedom as f64).sqrt();
    let error = |i: usize| {
        let is_determined =
            used.contains(&i) && unused.iter().all(|&j| cosines[i][j].abs() <= LEAST_COEFFICIENT);
        Some(deviation * (-cosines[i][i]).sqrt() / lengths[i])
            .filter(|error| is_determined && error.is_finite())
    };
    ((0..n).map(error).collect(), freedom)
}

/// The symmetric sweep operator. The swept rows and columns hold minus their inverse, and beside that the coefficients
/// that regress each other column on them. The rest holds what those regressions leave.
fn sweep(matrix: &mut [Vec<f64>], k: usize) {
    let old = matrix[k].clone();
    for (i, row) in matrix.iter_mut().enumerate() {
        for (j, element) in row.iter_mut().enumerate() {
            *element = match (i == k, j == k) {
                (true, true) => -1.0 / old[k],
                (true, false) => old[j] / old[k],
                (false, true) => old[i] / old[k],
                (false, false) => *element - old[i] * old[j] / old[k],
            };
        }
    }
}
