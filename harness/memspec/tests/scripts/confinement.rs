//! Nothing is lost, and nothing leaves.

use std::{fs, io::Read, net::TcpListener, path::Path};

use crate::{Project, project::Ran};

const WRITER: &str = "torch.save(torch.ones(9).cuda(), 'best.pt')
assert torch.load('best.pt').shape == (9,)
os.makedirs('runs/1'); open('runs/1/log', 'w').write('new')
open('notes', 'a').write('more'); os.rename('old', 'renamed')
assert os.system('rm -r data && echo shell > by-shell') == 0 and sorted(os.listdir('runs')) == ['0', '1']";
const FILES: [&str; 5] = ["best.pt", "notes", "old", "data/rows", "runs/0"];

fn project_with_files() -> Project {
    let project = Project::with_script(WRITER);
    FILES.iter().for_each(|file| project.write(file, "mine"));
    project
}

#[test]
#[ignore = "needs PyTorch"]
fn writes_go_to_a_scratch_folder() {
    let project = project_with_files();
    let report = project.measure("--keep-scratch");
    let scratch = Path::new(report.is("fits").json["scratch"]["folder"].as_str().unwrap());
    FILES.iter().for_each(|file| assert_eq!(project.read(file), "mine"));
    ["runs/1", "renamed", "by-shell"].iter().for_each(|file| assert!(!project.path(file).exists(), "{file}"));
    let notes = scratch.join(project.path("notes").canonicalize().unwrap().strip_prefix("/").unwrap());
    assert_eq!(fs::read_to_string(notes).unwrap(), "minemore");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_flag_lets_writes_through_to_one_folder() {
    let project = project_with_files();
    project.measure("--allow-writes runs").is("fits");
    assert_eq!([project.read("runs/1/log"), project.read("best.pt")], ["new", "mine"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_write_that_has_no_overlay_is_refused_and_names_the_flag() {
    Project::with_script("os.mkdir('/memspec-test')").measure("").is_unknown("--allow-writes");
}

/// Root takes another path through the kernel.
#[test]
#[ignore = "needs user namespaces"]
fn a_user_without_privileges_is_confined_too() {
    let script =
        "echo new > notes && mv old renamed && rm -r data && mkdir locked && echo new > locked/file && chmod 0 locked";
    let project = Project::new(&[("a b,c:d/start.sh", script)]);
    FILES.iter().for_each(|file| project.write(&format!("a b,c:d/{file}"), "mine"));
    let mut command = project.unprivileged("run --format json -- sh start.sh");
    let ran = Ran::of(command.current_dir(project.path("a b,c:d"))).with_status(1);
    assert!(ran.err.is_empty() && ran.out.contains("a b,c:d/locked/file"), "{}{}", ran.out, ran.err);
    FILES.iter().for_each(|file| assert_eq!(project.read(&format!("a b,c:d/{file}")), "mine"));
}

/// Connecting a datagram socket sends nothing, and the address is one that is reserved for documentation.
#[test]
#[ignore = "needs PyTorch"]
fn the_network_ends_at_loopback() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        "import socket
socket.create_connection(('127.0.0.1', {})).sendall(b'hello')
assert socket.socket(type=socket.SOCK_DGRAM).connect_ex(('192.0.2.1', 9)) == 101",
        server.local_addr().unwrap().port()
    );
    let report = Project::with_script(&script).measure("");
    assert_eq!(report.is("fits").json["blocked"][0], "a connection to 192.0.2.1:9");
    assert!(report.err.contains("--allow-network"));
    let mut heard = String::new();
    server.accept().unwrap().0.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "hello");
}

#[test]
#[ignore = "needs user namespaces"]
fn no_child_outlives_the_run() {
    let project = Project::new(&[("start.sh", "sleep 600 & echo $!")]);
    let child = project.measure_command("-- sh start.sh").err;
    let state = fs::read_to_string(format!("/proc/{}/stat", child.trim())).unwrap_or_default();
    assert!(!state.contains("(sleep) S"), "{state}");
}
