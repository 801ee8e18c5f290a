//! Where restarts begin. **Fitted bits rest on these draws.**

use mathblocks_ops::runtime::Form;

use crate::{Operation, Parameter, math};

/// Restart number `restart` of the parameter at this position, whose default is the first start.
///
/// Between two bounds it is uniform. Otherwise its distance from its one bound, or from 0, is the first start's
/// times a factor from 0.1 to 10. Without a bound it changes its sign one time in four, or in two if it has none.
pub fn restart_value(parameter: &Parameter, seed: u64, restart: usize, position: usize) -> f64 {
    let Some(Form::Elementwise(uniform)) = Operation::lookup("random.uniform@1").map(|found| found.0.form)
    else {
        unreachable!("a released operation")
    };
    let [first, second] =
        [0, 1].map(|k| (uniform.step)([seed as f64, (2 * position + k) as f64, restart as f64, 0.0]));
    let &Parameter { default, lower, upper, .. } = parameter;
    let distance_from = |origin: f64| {
        let distance = if default == origin { 1.0 } else { (default - origin).abs() };
        distance * math::pow(10.0, 2.0 * first - 1.0)
    };
    let value = match (lower.is_finite(), upper.is_finite()) {
        (true, true) => (1.0 - first) * lower + first * upper,
        (true, false) => lower + distance_from(lower),
        (false, true) => upper - distance_from(upper),
        (false, false) if second < if default == 0.0 { 0.5 } else { 0.25 } => {
            -distance_from(0.0).copysign(default)
        }
        (false, false) => distance_from(0.0).copysign(default),
    };
    if value.is_finite() { value.clamp(lower, upper) } else { default }
}
