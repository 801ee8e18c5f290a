//! `mathblocks fit`: a program's parameters from the user's data.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use crate::command::data::DataOptions;
use crate::command::output::{Files, commit, write_json};
use crate::command::terminal::{Stdout, note};
use crate::command::text::FormulaOptions;
use crate::command::worker::WorkerOptions;
use crate::command::{Failure, InFile, Status, extension, status};
use crate::fit::{Curves, Fit, Stopped};
use crate::plot::{Chart, Figure};
use crate::table::Inputs;
use crate::{Result, Value};

#[derive(Args)]
pub struct FitOptions {
    /// A program with parameters and an output named `residual`: formulas (.mb), or JSON
    program: PathBuf,
    /// Also begin from so many random starts, and keep the best result
    #[arg(long, value_name = "N", default_value_t = 0)]
    restarts: usize,
    /// The seed of those starts
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most steps from each start
    #[arg(long, value_name = "N", default_value_t = Fit::DEFAULT_STEPS)]
    steps: u32,
    /// Hold this parameter at its default, or at its `--input`
    #[arg(long, value_name = "NAME")]
    hold: Vec<String>,
    /// Write the program with the fitted values as its defaults, to a .mb or .json file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw the data with the fit, and the residuals
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print JSON, with every bit
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    formulas: FormulaOptions,
    #[command(flatten)]
    worker: WorkerOptions,
}

pub fn fit(options: &FitOptions, out: &mut Stdout) -> Result<Status, Failure> {
    let program = options.formulas.read_program(&options.program)?;
    let mut files = Files::reading(options.data.files().chain([options.program.clone()]))?;
    let mut create = |path, endings: &[&str]| match Option::as_ref(path).map(PathBuf::as_path) {
        Some(path) if !endings.contains(&&*extension(path)) => {
            Err(format!("the name must end in .{}", endings.join(" or ."))).in_file(path)
        }
        path => path.map(|path| files.create(path)).transpose(),
    };
    let mut output = create(&options.output, &["mb", "json"])?;
    let mut plot = create(&options.plot, &["svg"])?;

    let worker = options.worker.start()?;
    let inputs = options.data.read_all_for(&program, options.worker.read_options())?;
    let fit = Fit::new(&program).steps(options.steps).restarts(options.restarts).seed(options.seed);
    let fit = inputs.values().into_iter().fold(fit, |fit, (name, value)| fit.input(name, value));
    let fit = options.hold.iter().fold(fit, |fit, name| fit.hold(name));
    let fitted = fit.run(&worker)?;

    if options.json {
        write_json(&fitted, out)?;
    } else {
        writeln!(out, "{fitted}")?;
    }
    if fitted.stopped != Stopped::Converged {
        note(fitted.reason());
    }
    if fitted.stopped == Stopped::InvalidStart {
        return Ok(status(false));
    }
    if let Some(file) = &mut output {
        let text =
            if extension(file.path) == "json" { fitted.program.to_json() } else { fitted.program.to_text() };
        file.write_all(text.as_bytes()).in_file(file.path)?;
    }
    if let Some(file) = &mut plot {
        let svg = figure(&fit.curves(&fitted, &worker)?, &inputs)?.to_svg()?;
        file.write_all(svg.as_bytes()).in_file(file.path)?;
    }
    commit(output.into_iter().chain(plot), out)?;
    Ok(status(true))
}

fn figure(Curves { residual, data_and_model, abscissa }: &Curves, inputs: &Inputs) -> Result<Figure> {
    let against = abscissa.as_ref().map(|(name, _)| format!(" against {name}")).unwrap_or_default();
    let places = abscissa.as_ref().and_then(|(_, places)| places.as_cells());
    let chart = |title: &str, points: &Value, line: Option<&Value>| {
        let line = line.and_then(Value::as_cells).unwrap_or_default();
        inputs
            .table("residual", points)
            .map(|points| Chart::points(&format!("{title}{against}"), &points, places, line))
    };
    let mut figure = Figure::default();
    match data_and_model {
        Some([data, model]) => figure.push(chart("data and fit", data, Some(model))?)?,
        None => note("the plot shows only the residuals, as they are not written as `model - data`"),
    }
    figure.push(chart("residuals", residual, None)?)?;
    Ok(figure)
}
