//! Fitting one tape and computing its loss, with any team.

use core::ops::Range;

use super::{NO_TERMS, Tape, pitch};
use crate::algorithms::exact_sum;
use crate::declare::elementwise::canonical;
use crate::fitting::{Fitter, LOSS, gradient_at, gram_at, state_len, sum_count};
use crate::memory::{In, Source, element};
use crate::team::{Lane, Team};

/// A tape, and the memory that a team has for it.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub tape: Tape,
    pub rows: usize,
    pub max_steps: u32,
    /// The address of the tape's own constants.
    pub constants: usize,
    /// The address of [`memory_words`](super::memory_words) words.
    pub memory: usize,
    /// Whether this thread is the one that runs the team's single sections.
    pub leads: bool,
}

element! {
    /// What the leading thread tells the others after a trial.
    struct Verdict {
        /// 1 if the trial is now the best point.
        is_accepted: u32,
        /// 1 if the fit goes on.
        has_trial: u32,
        /// 1 if all parameters of the next trial are finite.
        is_in_range: u32,
    }
}

#[inline(always)]
fn zero_if_missing(cell: f64) -> f64 {
    if cell.is_finite() { cell } else { 0.0 }
}

#[inline(never)]
fn count_present(team: &impl Team, cells: In) -> u64 {
    team.fold(cells.map(|cell| u64::from(cell.is_finite())), 0, u64::wrapping_add, u64::wrapping_add)
}

#[inline(never)]
fn dot(team: &impl Team, x: In, y: In) -> f64 {
    exact_sum::dot(team, (x.map(zero_if_missing), y.map(zero_if_missing))).unwrap_or(f64::NAN)
}

/// The sum or the mean of the terms that are present, unless none is.
#[inline(never)]
fn total(team: &impl Team, terms: In, tape: Tape) -> Option<f64> {
    let present = if tape.has_holes == 1 { count_present(team, terms) } else { terms.len() as u64 };
    let divisor = if tape.is_mean == 1 { present as usize } else { 1 };
    (present > 0).then(|| exact_sum::quotient(team, terms.map(zero_if_missing), divisor))
}

impl Work {
    #[inline(always)]
    fn parameters(self) -> usize {
        self.tape.parameters.into()
    }

    /// The address of a column of results. The sums of a fit and its state follow the last.
    #[inline(always)]
    fn results(self, column: usize) -> *mut f64 {
        (self.memory as *mut f64).wrapping_add(column * pitch(self.rows))
    }

    /// # Safety
    /// A section has stored it, and none runs while the view lives.
    #[inline(always)]
    unsafe fn column<'a>(self, column: usize) -> In<'a> {
        // SAFETY: the caller's duty.
        unsafe { In::from_raw(self.results(column).cast_const(), self.rows) }
    }

    #[inline(always)]
    fn sums(self) -> *mut f64 {
        self.results(1 + self.parameters())
    }

    /// # Safety
    /// Only the leading thread calls this, and it holds no other view of the state.
    #[inline(always)]
    unsafe fn fitter<'a>(self) -> Fitter<'a> {
        let parameters = self.parameters();
        // SAFETY: the caller's duty; the state lies within the memory.
        let state = unsafe {
            core::slice::from_raw_parts_mut(self.sums().add(sum_count(parameters)), state_len(parameters))
        };
        Fitter::over(state, parameters)
    }

    /// Fits the parameters in place, and then computes the loss, which is NaN if it is invalid.
    ///
    /// `run(section, rows, previous)` runs those instructions on so many rows. It gives the leading thread the last
    /// result of the first row, or all threads `None` if a required one was invalid. It is a barrier.
    ///
    /// # Safety
    /// The addresses are as the fields say, nobody else uses that memory, and all threads of the team call this.
    #[inline(always)]
    pub unsafe fn score(
        self,
        team: &impl Team,
        mut run: impl FnMut(Range<usize>, usize, f64) -> Option<f64>,
    ) -> f64 {
        let mut loss = f64::NAN;
        // SAFETY: the caller's duty; barriers stand between the writes of a section and the reads of its sums.
        unsafe {
            if self.parameters() > 0 {
                self.fit(team, &mut run);
            }
            if run(self.tape.section(1), self.rows, 0.0).is_some() {
                let Some(total) = total(team, self.column(0), self.tape) else { return NO_TERMS };
                loss = total;
            }
        }
        if !self.tape.section(2).is_empty() {
            loss = run(self.tape.section(2), 1, loss).unwrap_or(f64::NAN);
        }
        canonical(loss)
    }

    /// # Safety
    /// As for [`score`](Self::score).
    #[inline(always)]
    unsafe fn fit(self, team: &impl Team, run: &mut impl FnMut(Range<usize>, usize, f64) -> Option<f64>) {
        // SAFETY: the caller's duty.
        unsafe {
            let mut verdict = team.single(move |lane| self.start(lane));
            // A trial that loses residuals is invalid, or else a fit could gain by leaving the formula's domain.
            let mut least = 1;
            while verdict.has_trial == 1 {
                let has_run = verdict.is_in_range == 1 && run(self.tape.section(0), self.rows, 0.0).is_some();
                let present = if has_run { count_present(team, self.column(0)) } else { 0 };
                let is_valid = present >= least;
                if is_valid {
                    self.write_sums(team);
                }
                verdict = team.single(move |lane| self.advance(lane, is_valid));
                least = if is_valid && verdict.is_accepted == 1 { present } else { least };
            }
        }
    }

    /// # Safety
    /// As for [`score`](Self::score), and the first section has run.
    #[inline(always)]
    unsafe fn write_sums(self, team: &impl Team) {
        let parameters = self.parameters();
        for i in 0..parameters + 1 {
            for j in 0..i + 1 {
                let place = match (i.checked_sub(1), j.checked_sub(1)) {
                    (None, _) => LOSS,
                    (Some(i), None) => gradient_at(i),
                    (Some(i), Some(j)) => gram_at(parameters, i, j),
                };
                // SAFETY: the caller's duty; only the leading thread touches the sums.
                unsafe {
                    let sum = dot(team, self.column(i), self.column(j));
                    if self.leads {
                        *self.sums().add(place) = sum;
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for [`score`](Self::score), in a single section.
    #[inline(always)]
    unsafe fn start(self, lane: &Lane) -> Verdict {
        for i in 0..self.parameters() {
            // SAFETY: the caller's duty.
            unsafe {
                let value = lane.load((self.constants as *const f64).add(i));
                self.fitter().start(i, value, f64::NEG_INFINITY, f64::INFINITY);
            }
        }
        Verdict { is_accepted: 0, has_trial: 1, is_in_range: 1 }
    }

    /// Writes the next trial point, or the best one at the end.
    ///
    /// # Safety
    /// As for [`start`](Self::start), and the sums have been written if the trial `is_valid`.
    #[inline(never)]
    unsafe fn advance(self, lane: &Lane, is_valid: bool) -> Verdict {
        // SAFETY: the caller's duty.
        unsafe {
            let fitter = self.fitter();
            let stopped =
                fitter.advance(self.max_steps, |k| if is_valid { *self.sums().add(k) } else { f64::NAN });
            let mut verdict = Verdict { is_accepted: 1, has_trial: stopped.is_none().into(), is_in_range: 1 };
            for i in 0..self.parameters() {
                let constant = (self.constants as *mut f64).add(i);
                verdict.is_accepted &= u32::from(lane.load(constant) == fitter.best(i));
                let value = if stopped.is_some() { fitter.best(i) } else { fitter.trial(i) };
                lane.store(constant, value);
                verdict.is_in_range &= u32::from(value.is_finite());
            }
            verdict
        }
    }
}

/// How a CPU thread runs a tape's sections.
#[cfg(not(target_arch = "nvptx64"))]
pub trait Machine {
    /// Runs these instructions on so many rows, and gives the last result of the first row, or `None` if a required
    /// one is invalid. The columns of `results` lie a [`pitch`] of the data's rows apart.
    fn run(
        &mut self,
        section: Range<usize>,
        rows: usize,
        previous: f64,
        constants: &[f64],
        results: &mut [f64],
    ) -> Option<f64>;
}

/// Fits a tape whose own `constants` these are, and computes its loss.
///
/// # Panics
/// If it has more parameters than constants, or the `memory` is too short for them.
#[cfg(not(target_arch = "nvptx64"))]
pub fn on_cpu(
    team: &crate::team::cpu::CpuTeam,
    tape: Tape,
    rows: usize,
    max_steps: u32,
    constants: &mut [f64],
    memory: &mut [f64],
    machine: &mut dyn Machine,
) -> f64 {
    let parameters = usize::from(tape.parameters);
    assert!(parameters <= constants.len() && super::memory_words(rows, parameters) <= memory.len());
    let constant_count = constants.len();
    let [constants, memory] = [constants, memory].map(|numbers| numbers.as_mut_ptr() as usize);
    let work = Work { tape, rows, max_steps, constants, memory, leads: true };
    // SAFETY: both slices are borrowed and long enough, and no other view of them is in use while a section runs.
    unsafe {
        work.score(team, |section, count, previous| {
            let constants = core::slice::from_raw_parts(constants as *const f64, constant_count);
            let results = core::slice::from_raw_parts_mut(work.results(0), (1 + parameters) * pitch(rows));
            machine.run(section, count, previous, constants, results)
        })
    }
}
