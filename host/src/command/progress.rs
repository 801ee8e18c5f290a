//! A line of progress, on a terminal only.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 24;

/// It erases its line when it is dropped.
pub struct Progress {
    /// When it may next be shown, if ever.
    next: Option<Instant>,
    width: usize,
    /// The title, the time and the count at which the bar's rate starts.
    start: Option<(String, Instant, u64)>,
}

/// In three digits, with a letter for the thousands.
fn amount(count: f64) -> String {
    let thousands = ((count.max(1.0).log10() / 3.0) as usize).min(4);
    let scaled = count / 1000_f64.powi(thousands as i32);
    let decimals = if thousands == 0 { 0 } else { 2_usize.saturating_sub(scaled.log10() as usize) };
    format!("{scaled:.decimals$}{}", ["", "k", "M", "G", "T"][thousands])
}

fn clock(seconds: u64) -> String {
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// `rate` is in samples a second, and `fraction` says how much of the whole is `done`.
fn bar_text(done: u64, fraction: Option<f64>, rate: f64) -> String {
    let counts = format!("{} samples, {}/s", amount(done as f64), amount(rate));
    let Some(fraction) = fraction else { return counts };
    let left = (rate > 0.0).then(|| clock((done as f64 * (1.0 / fraction - 1.0) / rate).round() as u64));
    let filled = "#".repeat((fraction * BAR_WIDTH as f64) as usize);
    format!(
        "[{filled:BAR_WIDTH$}] {:3.0}% {counts}, {} left",
        (100.0 * fraction).floor(),
        left.as_deref().unwrap_or("?")
    )
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        Self { next: (wanted && std::io::stderr().is_terminal()).then(Instant::now), width: 0, start: None }
    }

    pub fn show(&mut self, message: impl Display) {
        if self.next.is_some_and(|next| next <= Instant::now()) {
            let message = message.to_string();
            let _ = write!(std::io::stderr(), "\r{message:0$}", self.width);
            self.next = Some(Instant::now() + INTERVAL);
            self.width = self.width.max(message.len());
        }
    }

    /// Shows the samples that are done, their rate since the title last changed, and with a `fraction` the time left.
    pub fn bar(&mut self, title: &str, done: u64, fraction: Option<f64>) {
        self.start.take_if(|(earlier, ..)| earlier != title);
        let (_, time, count) = self.start.get_or_insert_with(|| (title.into(), Instant::now(), done));
        let rate = done.saturating_sub(*count) as f64 / time.elapsed().as_secs_f64().max(1e-3);
        self.show(format_args!("{title}{}", bar_text(done, fraction, rate)));
    }

    pub fn erase(&mut self) {
        if self.width > 0 {
            let _ = write!(std::io::stderr(), "\r{:1$}\r", "", std::mem::take(&mut self.width));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}

#[cfg(test)]
mod tests {
    use super::bar_text;

    #[test]
    fn a_bar_has_the_rate_and_the_time_left() {
        let expected = "[######                  ]  25% 2.50G samples, 20.0M/s, 0:06:15 left";
        assert_eq!(bar_text(2_500_000_000, Some(0.25), 2e7), expected);
        assert_eq!(bar_text(999, None, 0.0), "999 samples, 0/s");
    }
}
