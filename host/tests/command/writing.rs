//! Output files and standard output.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::{Desk, identity};

fn command(desk: &Desk, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mathblocks"));
    command.args(arguments.split_whitespace()).current_dir(desk.path("")).stderr(Stdio::null());
    command
}

#[test]
fn outputs_stand_side_by_side_under_names_that_stay_text() {
    let desk = Desk::with(&[(
        "p.mb",
        "input x: vector\noutput \"=1+1\" = x\noutput all = sum(x)\noutput bad = log(-x)",
    )]);
    assert_eq!(desk.run("run p.mb -i x=[1,2] -o out.csv").0, 1);
    assert_eq!(desk.read("out.csv"), "'=1+1,all,bad\n1.0,3.0,NaN\n2.0,,\n");
    assert_eq!(desk.run("run p.mb -i x=[1,2] -o -").1, desk.read("out.csv"));
    desk.refuses("run p.mb -i x=[1,2] -o out.npy", "--output NAME=out.npy");
    desk.refuses("run p.mb -i x=[1,2] -o al=out.npy", "no output `al`");
}

#[test]
fn a_failed_run_leaves_the_old_file_and_nothing_else() {
    let desk = Desk::with(&[
        ("p.mb", "input x: scalar\noutput y = log(x)"),
        ("old.csv", "old"),
        ("d.csv", "x\n1\noops\n"),
    ]);
    desk.refuses("run p.mb -i x=abc -o old.csv", "expected a number");
    desk.refuses("run p.mb -i x=1 -o old.csv -o nowhere/new.csv", "its folder does not exist");
    desk.refuses("run p.mb --batch d.csv -o old.csv", "d.csv: line 3");
    assert_eq!(desk.run("run p.mb -i x=-1 -o old.csv").0, 1);
    assert_eq!((desk.read("old.csv"), std::fs::read_dir(desk.path("")).unwrap().count()), ("old".into(), 3));
    assert_eq!((desk.run("run p.mb -i x=1 -o old.csv").0, desk.read("old.csv")), (0, "y\n0.0\n".into()));
}

#[test]
#[cfg(unix)]
fn no_output_replaces_an_input_or_another_output() {
    let program = identity("scalar");
    let data = "x\n1\n";
    let desk =
        Desk::with(&[("p.csv", &program), ("v.mb", &identity("vector")), ("d.csv", data), ("f.csv", "x\n")]);
    std::os::unix::fs::symlink("d.csv", desk.path("link.csv")).unwrap();
    std::os::unix::fs::symlink("new.csv", desk.path("dangling.csv")).unwrap();
    std::fs::hard_link(desk.path("d.csv"), desk.path("twin.csv")).unwrap();
    for arguments in [
        "run p.csv --batch d.csv -o d.csv",
        "run p.csv --batch d.csv -o ./link.csv",
        "run v.mb -i x=link.csv:x -o twin.csv",
        "run p.csv -i x=1 -o p.csv",
        "run --population f.csv -i x=1 -o f.csv",
        "explain p.csv --dot p.csv",
    ] {
        desk.refuses(arguments, "it is the input");
    }
    let redirected = std::fs::File::open(desk.path("d.csv")).unwrap();
    assert_eq!(
        command(&desk, "run p.csv --batch - -o d.csv").stdin(redirected).status().unwrap().code(),
        Some(2)
    );
    for outputs in ["new.csv -o ./new.csv", "new.csv -o dangling.csv", "d.csv -o twin.csv"] {
        desk.refuses(&format!("run p.csv -i x=1 -o {outputs}"), "another output goes to the same file");
    }
    assert_eq!(
        (desk.read("p.csv"), &*desk.read("d.csv"), desk.path("new.csv").exists()),
        (program, data, false)
    );

    assert_eq!(desk.run("run p.csv -i x=1 -o dangling.csv").0, 0);
    assert!(desk.path("dangling.csv").is_symlink() && desk.read("new.csv") == "y\n1.0\n");
}

#[test]
fn what_would_not_read_back_is_refused() {
    let desk = Desk::with(&[
        ("g.mb", r#"output g = {"kind": "graph", "vertices": 3, "value": [[0, 1, 0.5]]}"#),
        ("m.mb", "output m = [[1, 2]]\noutput m_1 = 3"),
    ]);
    for file in ["g.csv", "g.npy", "-"] {
        desk.refuses(&format!("run g.mb -o {file}"), "would lose the isolated ones from 2 on");
    }
    assert_eq!(desk.run("run g.mb -o g.json").0, 0);
    desk.refuses("run m.mb -o m.csv", "two columns would be named \"m_1\"");
}

#[test]
fn a_closed_pipe_changes_neither_the_status_nor_the_files() {
    let desk = Desk::with(&[
        ("p.mb", "input x: scalar\noutput y = log(x)\noutput z = x"),
        ("d.csv", &format!("x\n{}-1\n", "2\n".repeat(50_000))),
    ]);
    for (arguments, status) in
        [("--batch d.csv --memory-limit 1", 1), ("-i x=-1 -o out.csv", 1), ("-i x=1", 0)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            command(&desk, &format!("run p.mb {arguments}")).stdout(writer).status().unwrap().code(),
            Some(status)
        );
    }
    assert_eq!(desk.read("out.csv"), "y,z\nNaN,-1.0\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_that_fails_on_standard_output_keeps_the_old_file() {
    let desk = Desk::with(&[
        ("p.mb", &identity("scalar")),
        ("d.csv", "x\n1\n"),
        ("f.txt", "x\n"),
        ("old.csv", "old"),
    ]);
    for arguments in ["p.mb -i x=1", "p.mb --batch d.csv", "--population f.txt -i x=1"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let status = command(&desk, &format!("run {arguments} -o old.csv")).stdout(full).status().unwrap();
        assert_eq!((status.code(), &*desk.read("old.csv")), (Some(2), "old"), "{arguments}");
    }
}

#[test]
#[cfg(unix)]
fn a_signal_leaves_no_unfinished_file() {
    use std::os::unix::process::ExitStatusExt;

    let desk = Desk::with(&[("p.mb", &identity("scalar")), ("old.csv", "old")]);
    let files = || std::fs::read_dir(desk.path("")).unwrap().count();
    let mut child = command(&desk, "run p.mb --batch - -o old.csv").stdin(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the command is reading once it is written.
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"x\n").unwrap();
    input.write_all("1\n".repeat(500_000).as_bytes()).unwrap();
    assert_eq!(files(), 3);
    assert!(
        Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap().success()
    );
    assert_eq!((child.wait().unwrap().signal(), files(), &*desk.read("old.csv")), (Some(15), 2, "old"));
}

#[test]
fn no_escape_code_of_a_users_text_is_printed() {
    let name = r#""a\u001b[2J\u009b""#;
    let desk = Desk::with(&[
        ("p.mb", &format!("input {name}: vector\noutput \"b\\u001b\" = log({name})")),
        ("f.txt", &format!("{name} + \x1b[2J\nsum({name})\n")),
    ]);
    for arguments in [
        "run p.mb",
        "explain p.mb",
        "explain p.mb --dot",
        "run --population f.txt -i x=1",
        "run p.mb -i \x1b=1",
        "ops \x1b[2J",
    ] {
        let (_, out, message) = desk.run(arguments);
        assert!(!(out.clone() + &message).contains(['\x1b', '\u{9b}']), "{arguments}: {out}{message}");
    }
}
