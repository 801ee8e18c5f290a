//! What `run` and `merge` show and write of a study.

use std::cell::RefCell;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;

use crate::ErrorKind;
use crate::plot::{Chart, Figure};
use crate::study::{self, Report};
use crate::table::{CsvWriter, Separator};

use crate::command::output::{Files, Format, Pending, Respite, commit, write_json};
use crate::command::progress::Progress;
use crate::command::terminal::{Stdout, note};
use crate::command::{Failure, InFile};

/// So many gaps are named.
const SHOWN_GAPS: usize = 8;

/// Shows a study's progress, and has it save its checkpoint before a signal ends the command.
pub struct Watcher<'a> {
    progress: RefCell<Progress>,
    checkpoint: Option<(&'a Path, Respite)>,
}

impl<'a> Watcher<'a> {
    pub fn new(checkpoint: Option<&'a Path>) -> Result<Self, Failure> {
        let checkpoint = checkpoint.map(|path| Respite::ask().map(|respite| (path, respite))).transpose()?;
        Ok(Self { progress: Progress::new(true).into(), checkpoint })
    }

    pub fn watch(&self, study::Progress { pass, done, total, .. }: study::Progress) -> ControlFlow<()> {
        let title = if pass > 1 { format!("pass {pass} ") } else { String::new() };
        self.progress.borrow_mut().bar(&title, done, total.map(|total| done as f64 / total as f64));
        let Some((path, _)) = self.checkpoint.as_ref().filter(|(_, respite)| respite.is_running_out()) else {
            return ControlFlow::Continue(());
        };
        self.progress.borrow_mut().erase();
        note(format_args!("interrupted; the same command resumes from {}", path.display()));
        ControlFlow::Break(())
    }

    pub fn finish<T>(&self, outcome: crate::Result<T>) -> Result<T, Failure> {
        self.progress.borrow_mut().erase();
        if let Some((_, respite)) = &self.checkpoint {
            respite.end();
        }
        outcome.map_err(|error| match error.kind() {
            ErrorKind::MissingInput(name) => format!("{error}; give it one with `--input {name}=...`").into(),
            _ => error.into(),
        })
    }
}

/// The files for a report, opened before the run so that a bad path costs no time.
pub struct ReportFiles<'a> {
    /// The whole report as JSON, or the kept samples as a table.
    outputs: Vec<(Format, Pending<'a>)>,
    prints_csv: bool,
    /// Each with the one output whose histogram it shows, if not all.
    plots: Vec<(Option<&'a str>, Pending<'a>)>,
}

impl<'a> ReportFiles<'a> {
    pub fn open(outputs: &'a [String], plots: &'a [String], files: &mut Files) -> Result<Self, Failure> {
        let mut opened =
            Self { outputs: Vec::new(), prints_csv: outputs.contains(&"-".into()), plots: Vec::new() };
        for path in outputs.iter().filter(|&path| path != "-").map(Path::new) {
            match Format::of(path)? {
                format @ (Format::Csv(_) | Format::Json) => {
                    opened.outputs.push((format, files.create(path)?))
                }
                _ => {
                    return Err("a study writes its kept samples as .csv or .tsv, and its report as .json")
                        .in_file(path);
                }
            }
        }
        for argument in plots {
            let named = argument.split_once('=').filter(|(name, _)| !name.contains(std::path::is_separator));
            let path = Path::new(named.map_or(&**argument, |(_, path)| path));
            if crate::command::extension(path) != "svg" {
                return Err("the name of a plot must end in .svg").in_file(path);
            }
            opened.plots.push((named.map(|(name, _)| name), files.create(path)?));
        }
        Ok(opened)
    }

    /// An error if the study will have nothing for one of the files.
    pub fn check(&self, keeps_samples: bool, histograms: usize) -> Result<(), Failure> {
        if !keeps_samples
            && (self.prints_csv || self.outputs.iter().any(|(format, _)| *format != Format::Json))
        {
            return Err(
                "a study's table holds its best samples; choose them with `--largest` or `--smallest`, \
                        or write its report as .json"
                    .into(),
            );
        }
        if histograms == 0 && !self.plots.is_empty() {
            return Err("a study's plot shows its histograms; ask for one with `--histogram`".into());
        }
        Ok(())
    }

    /// Writes and prints the report, and says whether it is complete and valid.
    pub fn finish(
        self,
        report: &Report,
        json: bool,
        skips_invalid: bool,
        out: &mut Stdout,
    ) -> Result<bool, Failure> {
        let mut written = Vec::new();
        for (format, mut file) in self.outputs {
            match format {
                Format::Csv(separator) => report.write_kept(CsvWriter::new(&mut file, separator)),
                _ => write_json(report, &mut file).map_err(Into::into),
            }
            .in_file(file.path)?;
            written.push(file);
        }
        for (only, mut file) in self.plots {
            let mut figure = Figure::default();
            let shown = report.summaries.iter().filter(|(name, _)| only.is_none_or(|only| only == name));
            for (name, bins) in shown
                .filter_map(|(name, summary)| Some((name, summary.histogram.as_ref()?)))
                .take(Figure::MAX_CHARTS)
            {
                let title = format!("{name}: {} below, {} above", bins.below, bins.above);
                figure.push(Chart::histogram(&title, &bins.edges, &bins.counts)?)?;
            }
            if figure.is_empty() {
                note(format_args!("{}: not written, as there is no histogram for it", file.path.display()));
                continue;
            }
            file.write_all(figure.to_svg()?.as_bytes()).in_file(file.path)?;
            written.push(file);
        }
        if json {
            write_json(report, out)?;
        } else if self.prints_csv {
            report.write_kept(CsvWriter::new(&mut *out, Separator::Comma))?;
        } else {
            writeln!(out, "{report}")?;
        }
        commit(written, out)?;
        Ok(remark(report, skips_invalid))
    }
}

/// Says what the report lacks, and tells whether all is well.
fn remark(report: &Report, skips_invalid: bool) -> bool {
    if report.dropped > 0 {
        note(format_args!("dropped {} row(s) with gaps", report.dropped));
    }
    if !report.gaps.is_empty() {
        let shown =
            Vec::from_iter(report.gaps.iter().take(SHOWN_GAPS).map(|gap| format!("{gap:?}"))).join(", ");
        let more = if report.gaps.len() > SHOWN_GAPS { " and more" } else { "" };
        note(format_args!("there is a gap: the samples {shown}{more} are missing"));
    }
    let mut is_valid = true;
    for (name, summary) in &report.summaries {
        let Some((index, cause)) = &summary.first_invalid else { continue };
        let outcome = match skips_invalid {
            true => "which are skipped",
            false => "so its statistics are withheld (`--skip-invalid` gives those of the rest)",
        };
        note(format_args!(
            "`{name}` is invalid for {} sample(s), {outcome}; the first is sample {index}: {cause}",
            summary.invalid
        ));
        is_valid = skips_invalid;
    }
    is_valid && report.gaps.is_empty()
}
