//! The Levenberg-Marquardt rule, for one thread of any device. **The order of arithmetic decides fitted bits.**
//!
//! The rule sees a trial point only through its *sums*: r·r, Jᵀr and JᵀJ, for the residuals r and their
//! Jacobian J. Each is an exact sum rounded once, so a device may make them in any order.
//!
//! It is Moré's trust-region form (1978), on the normal equations. Each parameter is measured in its *scale*,
//! the greatest length that its column of J has had, so its unit does not matter. The damping is the least that
//! keeps the step within the region, and the region's radius follows how well the linear model foretold the
//! last step. A parameter that would cross a bound is pinned there, and the others are solved for again.

use core::cell::Cell;

use crate::arch::sqrt;
use crate::math::bits::power_of_two;
use crate::math::{maximum, minimum};

/// Any change to the bits that this rule gives needs a new version, with the old one kept.
pub const VERSION: u32 = 1;

/// Each diagonal element of JᵀJ grows by this share, which makes a rank-deficient Jacobian ordinary.
const RIDGE: f64 = power_of_two(-44);
/// A column whose squared length is below this share of its greatest moves no parameter.
const VANISHED: f64 = power_of_two(-600);
/// The fit has converged once a full step would gain less than this share of the loss,
const LEAST_GAIN: f64 = power_of_two(-48);
/// or would move every parameter by less than this share of it.
const LEAST_MOVE: f64 = power_of_two(-44);
/// A gain below this share of the loss is lost in rounding.
const ROUNDING: f64 = power_of_two(-53);
/// Where no step helps, the fit has converged if a full step would gain or move less than this share,
const NOISE: f64 = power_of_two(-26);
/// or if the residuals are this near to a right angle with each column.
const LEAST_COSINE: f64 = power_of_two(-20);
/// A trial is accepted if it gains at least this share of what the linear model foretold.
const ACCEPTED: f64 = 1e-4;
/// Newton's method finds the damping in a few rounds, and nearly always in far fewer than these.
const DAMPING_ROUNDS: usize = 24;
/// How often the radius may be quartered in search of a step that gains something within the bounds.
const SHRINKING_ROUNDS: usize = 64;

/// Why a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stopped {
    /// The parameters are at a minimum within their bounds, or where the loss is level, as far as rounding can tell.
    Converged = 1,
    /// It took as many steps as it was allowed.
    StepLimit = 2,
    /// The loss has a slope, but no step lowers it, as at a kink or at the edge of the formula's domain.
    Stalled = 3,
    /// The residuals or their derivatives are invalid at the start.
    InvalidStart = 4,
}

impl Stopped {
    /// How reports name it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Converged => "converged",
            Self::StepLimit => "step-limit",
            Self::Stalled => "stalled",
            Self::InvalidStart => "invalid-start",
        }
    }
}

/// The position of r·r among the sums.
pub const LOSS: usize = 0;

/// The position of element `i` of Jᵀr among the sums.
#[inline(always)]
pub const fn gradient_at(i: usize) -> usize {
    1 + i
}

/// The position among the sums of element [`i`, `j`] of JᵀJ, where `j` does not exceed `i`.
#[inline(always)]
pub const fn gram_at(parameters: usize, i: usize, j: usize) -> usize {
    1 + parameters + triangle(i) + j
}

/// How many sums a trial point has.
#[inline(always)]
pub const fn sum_count(parameters: usize) -> usize {
    gram_at(parameters, parameters, 0)
}

/// How many numbers a [`Fitter`] keeps.
#[inline(always)]
pub const fn state_len(parameters: usize) -> usize {
    Scalar::COUNT + Vector::COUNT * parameters + 2 * triangle(parameters)
}

#[inline(always)]
const fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

#[derive(Clone, Copy)]
enum Scalar {
    /// At the best point.
    Loss,
    /// How many trials were judged, beside the start.
    Steps,
    /// In scaled parameters. It is NaN before the start is judged.
    Radius,
    /// What the radius becomes after a good trial.
    WiderRadius,
    /// The scaled length of the step on trial.
    Length,
    /// The share of the loss that the step should gain, by the linear model.
    Gain,
    /// Half the slope along the step, as a share of the loss.
    Slope,
    Damping,
}

impl Scalar {
    const COUNT: usize = Self::Damping as usize + 1;
}

/// The gradient and the step are in scaled parameters, over the length of the residuals, so they cannot overflow.
#[derive(Clone, Copy)]
enum Vector {
    Best,
    Trial,
    Lower,
    Upper,
    Scale,
    Gradient,
    Step,
    /// 1 for a parameter that is solved for, and 0 for one whose step is given.
    Free,
    Work,
}

impl Vector {
    const COUNT: usize = Self::Work as usize + 1;
}

/// Lower triangles, row by row.
#[derive(Clone, Copy)]
enum Triangle {
    /// JᵀJ in scaled parameters.
    Gram,
    /// The Cholesky factor of its damped part for the free parameters.
    Factor,
}

/// One fit. All its state lies in the caller's memory, so it can be put down and taken up again.
///
/// ```
/// use mathblocks_ops::fitting::{Fitter, Stopped, state_len};
///
/// // The residual is a^2 - 2.
/// let mut memory = [0.0; state_len(1)];
/// let fitter = Fitter::over(&mut memory, 1);
/// fitter.start(0, 1.0, 0.0, f64::INFINITY);
/// let stopped = loop {
///     let a = fitter.trial(0);
///     let (residual, slope) = (a * a - 2.0, 2.0 * a);
///     let sums = [residual * residual, slope * residual, slope * slope];
///     if let Some(stopped) = fitter.advance(100, |k| sums[k]) {
///         break stopped;
///     }
/// };
/// assert_eq!(stopped, Stopped::Converged);
/// assert!((fitter.best(0) - core::f64::consts::SQRT_2).abs() < 1e-12);
/// ```
#[derive(Clone, Copy)]
pub struct Fitter<'a> {
    memory: &'a [Cell<f64>],
    parameters: usize,
}

impl<'a> Fitter<'a> {
    /// The fit whose state is `memory`, which has [`state_len`] numbers. A new fit needs none of them set.
    #[inline(always)]
    pub fn over(memory: &'a mut [f64], parameters: usize) -> Self {
        Self { memory: Cell::from_mut(memory).as_slice_of_cells(), parameters }
    }

    /// Begins a new fit, once it is called for each parameter. The value lies within the bounds, which may be infinite.
    #[inline(always)]
    pub fn start(self, i: usize, value: f64, lower: f64, upper: f64) {
        self.put(Vector::Best, i, value);
        self.put(Vector::Trial, i, value);
        self.put(Vector::Lower, i, lower);
        self.put(Vector::Upper, i, upper);
        self.put(Vector::Scale, i, 0.0);
        self.set(Scalar::Steps, 0.0);
        self.set(Scalar::Radius, f64::NAN);
    }

    /// A parameter of the point whose sums [`advance`](Self::advance) wants next. At first that is the start.
    #[inline(always)]
    pub fn trial(self, i: usize) -> f64 {
        self.at(Vector::Trial, i)
    }

    /// A parameter of the last point that was accepted.
    #[inline(always)]
    pub fn best(self, i: usize) -> f64 {
        self.at(Vector::Best, i)
    }

    /// r·r at that point, as it was given.
    #[inline(always)]
    pub fn loss(self) -> f64 {
        self.get(Scalar::Loss)
    }

    /// How many trials were accepted or rejected, beside the start.
    #[inline(always)]
    pub fn steps(self) -> u32 {
        self.get(Scalar::Steps) as u32
    }

    /// Judges the trial by its sums, and sets the next one or says why there is none. `sum` gives each of the
    /// [`sum_count`] sums by its position, and anything that is not finite for an invalid one.
    #[inline(always)]
    pub fn advance(self, max_steps: u32, sum: impl Fn(usize) -> f64) -> Option<Stopped> {
        let is_valid = (0..sum_count(self.parameters)).all(|k| sum(k).is_finite());
        let is_start = self.get(Scalar::Radius).is_nan();
        if is_start && !is_valid {
            self.set(Scalar::Loss, sum(LOSS));
            return Some(Stopped::InvalidStart);
        }
        if is_start || self.judge(if is_valid { sum(LOSS) } else { f64::INFINITY }) {
            self.accept(sum);
        }
        self.propose(max_steps)
    }

    /// Moves to the trial point, and keeps its sums in scaled form.
    #[inline(always)]
    fn accept(self, sum: impl Fn(usize) -> f64) {
        self.set(Scalar::Loss, sum(LOSS));
        let residual = sqrt(sum(LOSS));
        for i in 0..self.parameters {
            self.put(Vector::Best, i, self.trial(i));
            let scale = maximum(self.at(Vector::Scale, i), sqrt(sum(gram_at(self.parameters, i, i))));
            self.put(Vector::Scale, i, scale);
            self.put(Vector::Gradient, i, share(share(sum(gradient_at(i)), scale), residual));
            for j in 0..i + 1 {
                let product = sum(gram_at(self.parameters, i, j));
                let scaled = share(share(product, scale), self.at(Vector::Scale, j));
                self.store(self.place(Triangle::Gram, i, j), scaled);
            }
        }
    }
}

/// The steps of the rule.
impl Fitter<'_> {
    /// Whether a trial with this loss is accepted. The radius changes by how much it gained.
    #[inline(never)]
    fn judge(self, loss: f64) -> bool {
        self.set(Scalar::Steps, self.get(Scalar::Steps) + 1.0);
        let gained = (self.loss() - loss) / self.loss();
        let ratio = gained / self.get(Scalar::Gain);
        if ratio < 0.25 {
            // A parabola through both losses, with the first one's slope, has its least value at this share of the step.
            let slope = self.get(Scalar::Slope);
            let least = if gained >= 0.0 { 0.5 } else { slope / (gained + 2.0 * slope) };
            let factor = if least >= 0.1 { minimum(least, 0.5) } else { 0.1 };
            self.set(Scalar::Radius, factor * minimum(self.get(Scalar::Radius), self.get(Scalar::Length)));
        } else if ratio >= 0.75 || self.get(Scalar::Damping) == 0.0 {
            self.set(Scalar::Radius, self.get(Scalar::WiderRadius));
        }
        ratio >= ACCEPTED
    }

    /// Sets the next trial point, or says why there is none.
    #[inline(never)]
    fn propose(self, max_steps: u32) -> Option<Stopped> {
        let residual = sqrt(self.loss());
        if residual == 0.0 {
            return Some(Stopped::Converged);
        }
        let size = self.length(|i| self.at(Vector::Scale, i) * self.best(i) / residual);
        if self.get(Scalar::Radius).is_nan() {
            // The first step may change the parameters by their own size, or the residuals by theirs.
            self.set(Scalar::Radius, maximum(size, 1.0) * residual);
        }
        self.release();
        let full_length = self.solve(0.0);
        let full_gain = -self.slope();
        let barely_moves = |i| self.change(i, residual).abs() <= LEAST_MOVE * self.best(i).abs();
        if full_gain <= LEAST_GAIN || (0..self.parameters).all(barely_moves) {
            return Some(Stopped::Converged);
        }
        if self.steps() >= max_steps {
            return Some(Stopped::StepLimit);
        }
        let is_level = |i| !self.is_free(i) || self.at(Vector::Gradient, i).abs() <= LEAST_COSINE;
        let is_minimum =
            full_gain <= NOISE || full_length <= NOISE * size || (0..self.parameters).all(is_level);
        if self.find_trial(residual, full_length) {
            return None;
        }
        Some(if is_minimum { Stopped::Converged } else { Stopped::Stalled })
    }

    /// From the undamped step of this `length`, finds one within the region and the bounds that should gain something.
    #[inline(always)]
    fn find_trial(self, residual: f64, mut length: f64) -> bool {
        for _ in 0..SHRINKING_ROUNDS {
            let radius = self.get(Scalar::Radius) / residual;
            let mut damping = 0.0;
            for _ in 0..DAMPING_ROUNDS {
                if length <= 1.1 * radius {
                    break;
                }
                damping += (length / radius - 1.0) / self.inverse_curvature(length);
                length = self.solve(damping);
            }
            let is_pinned = self.keep_within_bounds(residual, damping);
            let slope = self.slope();
            let gain = -2.0 * slope - self.curvature();
            if gain > ROUNDING && (0..self.parameters).any(|i| self.trial(i) != self.best(i)) {
                self.set(Scalar::Length, self.length(|i| self.at(Vector::Step, i)) * residual);
                self.set(Scalar::WiderRadius, 2.0 * length * residual);
                self.set(Scalar::Gain, gain);
                self.set(Scalar::Slope, slope);
                self.set(Scalar::Damping, damping);
                return true;
            }
            if !is_pinned {
                break;
            }
            // A shorter step is nearer to the steepest descent, which no bound can turn uphill.
            self.set(Scalar::Radius, 0.25 * minimum(radius, length) * residual);
            self.release();
            length = self.solve(0.0);
        }
        false
    }

    /// Frees each parameter that matters to the residuals, unless the gradient presses it against a bound.
    #[inline(never)]
    fn release(self) {
        let residual = sqrt(self.loss());
        for i in 0..self.parameters {
            let gradient = self.at(Vector::Gradient, i);
            let downhill = self.at(if gradient > 0.0 { Vector::Lower } else { Vector::Upper }, i);
            let room = (downhill - self.best(i)).abs() * self.at(Vector::Scale, i) / residual;
            let is_free = self.entry(Triangle::Gram, i, i) > VANISHED && room > LEAST_GAIN;
            self.put(Vector::Free, i, f64::from(is_free));
            self.put(Vector::Step, i, 0.0);
            self.put(Vector::Trial, i, self.best(i));
        }
    }

    /// Writes the trial point of the step, and tells whether a parameter had to be pinned to a bound.
    #[inline(always)]
    fn keep_within_bounds(self, residual: f64, damping: f64) -> bool {
        let mut is_pinned = false;
        loop {
            let mut crosses = false;
            for i in (0..self.parameters).filter(|&i| self.is_free(i)) {
                let wanted = self.best(i) + self.change(i, residual);
                let lower = self.at(Vector::Lower, i);
                let upper = self.at(Vector::Upper, i);
                self.put(Vector::Trial, i, minimum(maximum(wanted, lower), upper));
                if wanted < lower || wanted > upper {
                    let step = (self.trial(i) - self.best(i)) * self.at(Vector::Scale, i) / residual;
                    self.put(Vector::Step, i, step);
                    self.put(Vector::Free, i, 0.0);
                    crosses = true;
                }
            }
            if !crosses {
                return is_pinned;
            }
            is_pinned = true;
            self.solve(damping);
        }
    }

    /// What the step adds to a parameter.
    #[inline(always)]
    fn change(self, i: usize, residual: f64) -> f64 {
        share(self.at(Vector::Step, i) * residual, self.at(Vector::Scale, i))
    }
}

/// The linear algebra, which leaves out the parameters that are not free.
impl Fitter<'_> {
    /// Writes the free parameters' steps for this damping, and gives the length of the whole step.
    #[inline(never)]
    fn solve(self, damping: f64) -> f64 {
        self.factor(damping);
        for i in 0..self.parameters {
            let given = |j| if self.is_free(j) { 0.0 } else { self.gram(i, j) * self.at(Vector::Step, j) };
            self.put(Vector::Work, i, -self.at(Vector::Gradient, i) - total(0..self.parameters, given));
        }
        self.substitute_forward();
        for i in (0..self.parameters).rev().filter(|&i| self.is_free(i)) {
            let later = |j| self.entry(Triangle::Factor, j, i) * self.at(Vector::Step, j);
            let rest = self.at(Vector::Work, i) - total(i + 1..self.parameters, later);
            self.put(Vector::Step, i, rest / self.entry(Triangle::Factor, i, i));
        }
        self.length(|i| self.at(Vector::Step, i))
    }

    /// Cholesky's method. No exact pivot is below what was added to the diagonal, so none may round below that.
    #[inline(always)]
    fn factor(self, damping: f64) {
        let factor = |i, j| self.entry(Triangle::Factor, i, j);
        for i in 0..self.parameters {
            for j in 0..i + 1 {
                let rest = self.gram(i, j) - total(0..j, |k| factor(i, k) * factor(j, k));
                let element = if !self.is_free(i) || !self.is_free(j) {
                    f64::from(i == j)
                } else if i == j {
                    sqrt(maximum(rest, 0.0) + (RIDGE * self.gram(i, i) + damping))
                } else {
                    rest / factor(j, j)
                };
                self.store(self.place(Triangle::Factor, i, j), element);
            }
        }
    }

    /// Divides the working vector by the factor.
    #[inline(always)]
    fn substitute_forward(self) {
        for i in 0..self.parameters {
            let earlier = total(0..i, |j| self.entry(Triangle::Factor, i, j) * self.at(Vector::Work, j));
            self.put(
                Vector::Work,
                i,
                (self.at(Vector::Work, i) - earlier) / self.entry(Triangle::Factor, i, i),
            );
        }
    }

    /// The share of its `length` that the step loses for each unit of further damping.
    #[inline(always)]
    fn inverse_curvature(self, length: f64) -> f64 {
        for i in 0..self.parameters {
            self.put(Vector::Work, i, self.at(Vector::Step, i) / length);
        }
        self.substitute_forward();
        total(0..self.parameters, |i| self.at(Vector::Work, i) * self.at(Vector::Work, i))
    }

    /// The linear model changes the loss by twice this share, plus the [`curvature`](Self::curvature).
    #[inline(always)]
    fn slope(self) -> f64 {
        total(0..self.parameters, |i| self.at(Vector::Gradient, i) * self.at(Vector::Step, i))
    }

    #[inline(always)]
    fn curvature(self) -> f64 {
        let image = |i| total(0..self.parameters, |j| self.gram(i, j) * self.at(Vector::Step, j));
        total(0..self.parameters, |i| self.at(Vector::Step, i) * image(i))
    }

    #[inline(always)]
    fn length(self, element: impl Fn(usize) -> f64) -> f64 {
        sqrt(total(0..self.parameters, |i| element(i) * element(i)))
    }
}

/// The state's layout. Nothing here can panic: memory that is too short gives NaN.
impl Fitter<'_> {
    #[inline(always)]
    fn load(self, place: usize) -> f64 {
        self.memory.get(place).map_or(f64::NAN, Cell::get)
    }

    #[inline(always)]
    fn store(self, place: usize, value: f64) {
        if let Some(cell) = self.memory.get(place) {
            cell.set(value);
        }
    }

    #[inline(always)]
    fn get(self, scalar: Scalar) -> f64 {
        self.load(scalar as usize)
    }

    #[inline(always)]
    fn set(self, scalar: Scalar, value: f64) {
        self.store(scalar as usize, value);
    }

    #[inline(always)]
    fn at(self, vector: Vector, i: usize) -> f64 {
        self.load(Scalar::COUNT + Vector::COUNT * i + vector as usize)
    }

    #[inline(always)]
    fn put(self, vector: Vector, i: usize, value: f64) {
        self.store(Scalar::COUNT + Vector::COUNT * i + vector as usize, value);
    }

    #[inline(always)]
    fn is_free(self, i: usize) -> bool {
        self.at(Vector::Free, i) == 1.0
    }

    #[inline(always)]
    fn place(self, matrix: Triangle, i: usize, j: usize) -> usize {
        Scalar::COUNT + Vector::COUNT * self.parameters + 2 * (triangle(i) + j) + matrix as usize
    }

    #[inline(always)]
    fn entry(self, matrix: Triangle, i: usize, j: usize) -> f64 {
        self.load(self.place(matrix, i, j))
    }

    #[inline(always)]
    fn gram(self, i: usize, j: usize) -> f64 {
        self.entry(Triangle::Gram, i.max(j), i.min(j))
    }
}

/// The terms added from left to right.
#[inline(always)]
fn total(range: core::ops::Range<usize>, term: impl Fn(usize) -> f64) -> f64 {
    range.fold(0.0, |sum, k| sum + term(k))
}

/// A quotient, or 0 where there is nothing to divide by.
#[inline(always)]
fn share(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 0.0 } else { part / whole }
}
