//! `memspec github` and the Action's script, against a stand-in for GitHub's API on loopback.

use std::{
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};
use tiny_http::{Method, Response, Server};

use crate::project::{Project, Ran, batch};

type Comments = Arc<Mutex<Vec<Value>>>;

/// Pull request 7 of `team/model`. The token `writer` may comment, and any other may only read.
pub fn serve(existing: Vec<Value>) -> (String, Comments) {
    let server = Server::http("127.0.0.1:0").unwrap();
    let (url, comments) = (format!("http://{}", server.server_addr()), Arc::new(Mutex::new(existing)));
    let shared = comments.clone();
    thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let may_write = request.headers().iter().any(|header| header.value == "Bearer writer");
            let sent: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
            let mut comments = shared.lock().unwrap();
            let path = request.url().trim_start_matches("/repos/team/model/issues/");
            let number = || path.rsplit(['=', '/']).next().unwrap().parse::<usize>().unwrap();
            let (status, reply) = match request.method() {
                Method::Get if path.starts_with("7/comments?per_page=100&") => {
                    (200, json!(comments.chunks(100).nth(number() - 1).unwrap_or_default()))
                }
                Method::Post if may_write && path == "7/comments" => {
                    let id = comments.len();
                    comments.push(json!({"id": id, "body": sent["body"], "user": {"login": "github-actions[bot]", "type": "Bot"}}));
                    (201, json!({}))
                }
                Method::Patch if may_write && path.starts_with("comments/") => {
                    comments[number()]["body"] = sent["body"].clone();
                    (200, json!({}))
                }
                _ => (403, json!({})),
            };
            request.respond(Response::from_string(reply.to_string()).with_status_code(status)).unwrap();
        }
    });
    (url, comments)
}

fn pull_request() -> Project {
    let project =
        Project::new(&[("cases/a.yaml", &batch("train", 1024)), ("event.json", r#"{"pull_request": {"number": 7}}"#)]);
    project.run("check --bless", 0);
    project.commit();
    project
}

pub fn in_workflow(mut command: Command, api: &str, token: &str) -> Command {
    command.envs([("GITHUB_API_URL", api), ("GITHUB_TOKEN", token), ("GITHUB_REPOSITORY", "team/model")]);
    command.envs([
        ("GITHUB_EVENT_PATH", "event.json"),
        ("GITHUB_STEP_SUMMARY", "summary.md"),
        ("GITHUB_OUTPUT", "outputs"),
    ]);
    command
}

#[track_caller]
fn publish(project: &Project, api: &str, token: &str, status: i32) -> Ran {
    project.run("check --format json --output report.json", status);
    Ran::of(&mut in_workflow(project.memspec("github report.json --base HEAD"), api, token)).with_status(status)
}

#[test]
fn one_comment_follows_the_pull_request() {
    let forged =
        |id| json!({"id": id, "body": "<!-- memspec memory -->\nmine", "user": {"login": "reviewer", "type": "User"}});
    let (project, (api, comments)) = (pull_request(), serve((0..150).map(forged).collect()));
    let ours = || {
        comments.lock().unwrap()[150..]
            .iter()
            .map(|comment| comment["body"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };

    publish(&project, &api, "writer", 0);
    assert!(ours().is_empty());

    project.write("cases/a.yaml", batch("train", 2048));
    assert!(publish(&project, &api, "writer", 1).out.starts_with("::error file=cases/a.yaml,line=5,title=train::"));
    assert!(
        matches!(&ours()[..], [comment] if comment.contains("memspec: failed") && comment.contains("4 MiB → 8 MiB"))
    );

    project.run("check --bless", 0);
    publish(&project, &api, "writer", 0);
    assert!(
        matches!(&ours()[..], [comment] if comment.contains("memspec: passed") && comment.contains("4 MiB → 8 MiB"))
    );
    assert_eq!(comments.lock().unwrap()[..150], (0..150).map(forged).collect::<Vec<_>>());
}

#[test]
fn a_fork_gets_the_summary_and_the_verdict() {
    let (project, (api, comments)) = (pull_request(), serve(vec![]));
    project.write("cases/a.yaml", batch("train", 2048));
    assert!(publish(&project, &api, "reader", 1).out.contains("may not comment"));
    assert!(project.read("summary.md").contains("4 MiB → 8 MiB"));
    assert!(comments.lock().unwrap().is_empty());
}

/// Saves the Action's last script as `step.sh`, and puts memspec where that looks for it.
#[cfg(unix)]
pub fn install_action(project: &Project) {
    let action: serde_yaml::Value = serde_yaml::from_str(include_str!("../../../../action.yml")).unwrap();
    let check = action["runs"]["steps"].as_sequence().unwrap().iter().find(|step| step["id"] == "check").unwrap();
    project.write("step.sh", check["run"].as_str().unwrap());
    std::fs::create_dir_all(project.path("temp/memspec/bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_memspec"), project.path("temp/memspec/bin/memspec")).unwrap();
}

#[cfg(unix)]
#[test]
fn the_actions_script_gives_the_gates_verdict() {
    let (project, (api, comments)) = (pull_request(), serve(vec![]));
    install_action(&project);
    project.write("cases/a.yaml", batch("train", 1025));
    for (max_increase, status) in [("", 1), ("2%", 0), ("$(touch injected)", 1)] {
        let mut step = in_workflow(project.command("bash", "-e -o pipefail step.sh"), &api, "writer");
        step.envs([
            ("CASES", "cases"),
            ("GOLDEN", "golden"),
            ("COMMENT_ID", "memory"),
            ("BASE", "HEAD"),
            ("RUNNER_TEMP", "temp"),
        ]);
        Ran::of(step.env("MAX_INCREASE", max_increase)).with_status(status);
    }
    let page = project.read(project.read("outputs").lines().next().unwrap().trim_start_matches("html="));
    assert!(page.starts_with("<!DOCTYPE html>") && !project.path("injected").exists());
    assert_eq!(comments.lock().unwrap().len(), 1);
}
