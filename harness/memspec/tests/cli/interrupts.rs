//! A signal leaves nothing behind.

use std::{
    io::{BufRead, BufReader, Read},
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use crate::project::{Project, Ran};

/// Says that it has started, and then keeps a child and memspec's standard error for as long as it is let.
const WAITER: &str = "echo written > model.pt; setsid env -i sleep 600 & echo > started; echo started >&2; wait";

fn project() -> Project {
    Project::new(&[("wait.sh", WAITER)])
}

/// A runner may start its jobs with signals ignored, which `env` undoes.
fn spawn(project: &Project, signals: &str, arguments: &[&str]) -> Child {
    let mut command = project.with_python(project.command("env", signals));
    command.arg(env!("CARGO_BIN_EXE_memspec")).args(arguments);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Returns once the adapter has started.
fn start(project: &Project, signals: &str, arguments: &[&str]) -> Child {
    let mut child = spawn(project, signals, arguments);
    while !project.path("started").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    child
}

fn send(signal: i32, child: &Child) {
    Ran::of(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())])).with_status(0);
}

#[track_caller]
fn ends_cleanly(project: &Project, mut child: Child, signal: i32) {
    assert_eq!(project.temporary_folders(), 1);
    send(signal, &child);
    assert_eq!(child.wait().unwrap().signal(), Some(signal));
    assert_eq!(project.temporary_folders(), 0);
    // This ends only when no child has it open.
    child.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"", "half a run has no report");
}

#[test]
fn an_interrupted_check_ends_its_adapter_and_blesses_nothing() {
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP] {
        let project = project();
        let child = start(&project, "--default-signal", &["check", "--bless", "--target", "sh wait.sh"]);
        ends_cleanly(&project, child, signal);
        assert!(!project.path("golden").exists());
    }
}

#[test]
fn what_a_killed_command_left_is_removed_by_the_next_and_no_other_folder_is() {
    let project = project();
    let mut child = start(&project, "--default-signal", &["check", "--target", "sh wait.sh"]);
    project.write("tmp/memspec-writes-kept/model.pt", "mine");
    let left_by_next = || {
        Ran::of(&mut project.with_python(project.memspec("schema"))).with_status(0);
        project.temporary_folders()
    };
    assert_eq!(left_by_next(), 2);
    send(libc::SIGKILL, &child);
    child.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    child.wait().unwrap();
    assert_eq!([project.temporary_folders(), left_by_next()], [2, 1]);
    assert_eq!(project.read("tmp/memspec-writes-kept/model.pt"), "mine");
}

#[test]
fn a_signal_that_is_ignored_stays_ignored() {
    let project = project();
    let child = start(&project, "--default-signal --ignore-signal=HUP", &["check", "--target", "sh wait.sh"]);
    send(libc::SIGHUP, &child);
    ends_cleanly(&project, child, libc::SIGTERM);
}

#[test]
#[ignore = "needs user namespaces"]
fn an_interrupted_run_leaves_no_scratch_folder() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let project = project();
        let mut child = spawn(&project, "--default-signal", &["run", "--", "sh", "wait.sh"]);
        // Its files go to the scratch folder, so only its output shows that it has started.
        assert!(BufReader::new(child.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap() == "started"));
        ends_cleanly(&project, child, signal);
        assert!(!project.path("model.pt").exists());
    }
}
