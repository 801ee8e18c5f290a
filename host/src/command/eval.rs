//! `mathblocks eval`: one operation for each line.

use std::io::{BufRead, BufReader, Read, Write};

use crate::{Program, Value, Worker};
use serde::Deserialize;

use crate::command::terminal::Stdout;
use crate::command::worker::WorkerOptions;
use crate::command::{Failure, Status};

const MAX_LINE_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
struct Request {
    op: String,
    inputs: Vec<Value>,
}

fn answer(worker: &Worker, line: &[u8], memory_limit: usize) -> Result<Value, Failure> {
    crate::table::check_json_memory(line, memory_limit)?;
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let Request { op, inputs } =
        serde_json::from_slice(line).map_err(|error| format!("not a request: {error}"))?;
    let mut builder = Program::builder();
    let operands = inputs.into_iter().map(|value| builder.constant(value)).collect::<Result<Vec<_>, _>>()?;
    let result = builder.apply(&op, &operands)?;
    Ok(worker.run(&builder.output("result", result)?.build()?, &[])?["result"].clone())
}

pub fn serve(options: &WorkerOptions, input: impl Read, out: &mut Stdout) -> Result<Status, Failure> {
    let worker = options.start()?;
    let mut input = BufReader::new(input);
    let mut line = Vec::new();
    while !out.is_closed() && (&mut input).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        let answer = if line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Err(format!("the line is longer than {MAX_LINE_BYTES} bytes").into())
        } else {
            answer(&worker, &line, options.memory_limit())
        };
        match answer {
            Ok(value) => serde_json::to_writer(&mut *out, &value),
            Err(error) => {
                serde_json::to_writer(&mut *out, &serde_json::json!({ "error": error.to_string() }))
            }
        }
        .map_err(std::io::Error::from)?;
        writeln!(out)?;
        // A client may wait for this answer before it sends the next request.
        if !input.buffer().contains(&b'\n') {
            out.flush()?;
        }
        line.clear();
    }
    Ok(Status::Success)
}
