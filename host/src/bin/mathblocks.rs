//! The `mathblocks` command.

fn main() -> std::process::ExitCode {
    mathblocks::command::main(std::env::args_os()).into()
}
