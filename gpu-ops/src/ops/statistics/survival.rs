//! Survival in discrete time.

use super::sorted::{Direction, running_sums};
use crate::algorithms::distribution::require_distribution;
use crate::declare::prelude::*;

operations! {
    /// Element i is the chance of step i given that no earlier step happened: p_i over the sum from
    /// p_i on. The last is 1, and none is larger.
    #[operation("survival.discrete-hazard@1", family = 0, opcode = 17, Stable, "O(n)")]
    #[invalid("p is not a distribution, or it ends with 0")]
    #[cases("[0.5, 0, 0.125, 0.375] => [0.5, 0, 0.25, 1]", "[1, 1e-200, 1e-200] => [1, 0.5, 1]", "[1, 0] => invalid")]
    #[samples(p = Distribution)]
    fn discrete_hazard(p: Vector[n]) -> Vector[n] {
        scratch n + scan_scratch::<f64>(n);
        |team, out, mut scratch| {
            require_distribution(team, p)?;
            require(team.read(p, n - 1) > 0.0)?;
            let mut tails = scratch.take(n)?;
            running_sums(team, &mut tails, p, 1.0, Direction::Backward, scratch)?;
            let tails = tails.view();
            team.emit(out, (p, from_fn(n, move |lane, i| tails.at(lane, n - 1 - i))), |(p, tail)| p / tail)
        }
    }

    /// Kaplan and Meier's curve: element k is the product of the shares 1 - events_i / at_risk_i
    /// that survive steps 0 to k. It never rises.
    #[operation("survival.product-limit@1", family = 0, opcode = 18, Stable, "O(n)")]
    #[invalid("some at_risk_i is not above 0, or some events_i is outside [0, at_risk_i]")]
    #[cases("[1, 0, 1, 1, 0], [4, 3, 2, 1, 5] => [0.75, 0.75, 0.375, 0, 0]", "[], [] => []", "[3], [2] => invalid")]
    #[samples(events = Between(0.0, 1.0), at_risk = Between(1.0, 1000.0))]
    fn product_limit(events: Vector[n](U), at_risk: Vector[n](U)) -> Vector[n] {
        scratch scan_scratch::<f64>(n);
        |team, mut out, scratch| {
            let steps = (events, at_risk);
            require(team.all(steps, |(events, at_risk)| (events >= 0.0) & (at_risk > 0.0) & (events <= at_risk)))?;
            // Subtracting first keeps a small share accurate.
            let shares = steps.map(|(events, at_risk)| (at_risk - events) / at_risk);
            team.scan(&mut out, Fill::Unchecked, shares, |a, b| a * b, |_, _, product| product, scratch)?;
            out.finite()
        }
    }
}
