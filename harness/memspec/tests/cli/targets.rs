//! Adapters, known differences and other targets' goldens, with shell scripts for libraries.
#![cfg(unix)]

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use crate::project::Project;

const CHECK: &str = "check --target ./adapter --jobs 1";

/// Every tensor has 16 bytes of zeros. `arms` of a shell `case` come first, and requests are kept in a file.
fn adapter(project: &Project, arms: &str) {
    let script = format!(
        r#"#!/bin/sh
echo '{{"protocol": 1, "name": "toy", "version": "1.10.2+x", "device": "abacus", "facts": ["nbytes", "values", "rss_growth", "alignment", "yet_to_come"], "operations": ["zeros", "empty", "del"]}}'
while read -r line; do
  echo "$line" >> requests
  case $line in
    {arms}
    *'"start"'*) echo '{{}}' ;;
    *'"locate"'*) echo "{{\"pid\": $$}}" ;;
    *) echo '{{"facts": {{"nbytes": 16, "values": [0, 0, 0, 0], "alignment": 32}}}}' ;;
  esac
done
"#
    );
    executable(project, "adapter", &script);
}

pub fn executable(project: &Project, name: &str, script: &str) {
    // A file that this process wrote could still be open in another test's fork, and then would not start.
    project.write("draft", script);
    assert!(project.command("cp", &format!("draft {name}")).status().unwrap().success());
    fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// A case whose tensor has the case's own name, by which an adapter can tell it.
fn case(name: &str, expect: &str) -> String {
    format!("---\nname: {name}\nsteps:\n  - zeros: {{out: {name}, shape: [4]}}\n    expect: {{{expect}}}\n")
}

fn project(cases: &str, arms: &str) -> Project {
    let project = Project::new(&[("cases/toys/a.yaml", cases)]);
    adapter(&project, arms);
    project
}

fn outcomes(report: &Value) -> Vec<&str> {
    report["cases"].as_array().unwrap().iter().map(|case| case["outcome"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[test]
fn an_adapter_gets_the_device_the_steps_and_the_names_of_the_facts_that_it_has() {
    let device = "device: {capacity: 1KiB, alloc_conf: 'expandable_segments:True', ties: address}\n";
    let project = project(&(case("x", "nbytes: 16, values: [0, 0, 0, 0]") + device), "");
    assert_has(&project.run(CHECK, 0).out, "1 case on toy 1.10.2+x (abacus): 1 passed");
    let requests: Vec<Value> = project.read("requests").lines().map(|line| line.parse().unwrap()).collect();
    let expected = [
        json!({"start": {"capacity": 1024, "alloc_conf": "expandable_segments:True", "ties": "address"}}),
        json!({"step": {"zeros": {"out": "x", "shape": [4]}}, "facts": ["nbytes", "values"]}),
        json!({"step": {"del": {"of": ["x"]}}, "facts": []}),
    ];
    assert_eq!(requests, expected);
    assert_eq!(project.json(CHECK, 0)["setup"], json!({"version": "1.10.2+x", "device": "abacus"}));
}

#[test]
fn an_adapter_is_not_sent_arguments_that_it_might_ignore() {
    let cases = ["device: meta", "pin_memory: true"]
        .map(|argument| format!("---\nname: '{argument}'\nsteps: [zeros: {{out: x, shape: [4], {argument}}}]\n"));
    let project = project(&cases.concat(), "");
    assert_eq!(outcomes(&project.json(CHECK, 1)), ["unsupported", "unsupported"]);
    assert!(!project.read("requests").contains("zeros"));

    let knowing = project.read("adapter").replace(r#""device": "abacus""#, r#""features": ["pin_memory"]"#);
    executable(&project, "adapter", &knowing);
    assert_eq!(outcomes(&project.json(CHECK, 1)), ["unsupported", "passed"]);
    assert_has(&project.read("requests"), r#""pin_memory":true"#);
}

#[test]
fn a_case_that_names_a_release_runs_on_no_other_pytorch() {
    let cases = ["2.8", "2.11", "2.16"]
        .map(|release| format!("{}pytorch: {release}\n", case(&format!("v{release}"), "nbytes: 16")));
    let project = project(&cases.concat(), "");
    assert_eq!(outcomes(&project.json(CHECK, 0)), ["passed"; 3]);

    let pytorch = project.read("adapter").replace(r#""1.10.2+x""#, r#""2.9.1+cu128", "pytorch": true"#);
    executable(&project, "adapter", &pytorch);
    assert_eq!(outcomes(&project.json(CHECK, 1)), ["unsupported", "passed", "unsupported"]);
}

#[test]
fn a_command_line_is_split_as_a_shell_would() {
    let project = project(&case("x", "nbytes: 16"), "");
    fs::rename(project.path("adapter"), project.path("my adapter")).unwrap();
    for line in ["sh 'my adapter'", "./my adapter"] {
        assert!(project.memspec("check --target").arg(line).output().unwrap().status.success(), "{line}");
    }
}

#[test]
fn refusals_and_gaps_are_told_apart() {
    let cases = [
        case("refused", "error: out_of_memory"),
        case("wrong", "nbytes: 20"),
        case("step", "nbytes: 16"),
        case("fact", "nbytes: 16"),
        case("unlisted", "offset: 0"),
        "---\nname: operation\nsteps: [ones: {out: x, shape: [4]}]\n".into(),
    ];
    let arms = r#"*'"refused"'*) echo '{"error": "out_of_memory", "message": "full"}' ;;
        *'"out":"step"'*) echo '{"unsupported": "no zeros"}' ;;
        *'"out":"fact"'*) echo '{"facts": {"nbytes": {"unsupported": "no ruler"}}}' ;;"#;
    let report = project(&cases.concat(), arms).json(CHECK, 1);
    assert_eq!(outcomes(&report), ["passed", "failed", "unsupported", "unsupported", "unsupported", "unsupported"]);
    let reasons = ["no zeros", "nbytes: no ruler", "the target does not report `offset`", "the target has no `ones`"];
    assert_eq!([2, 3, 4, 5].map(|at| &report["cases"][at]["unsupported"]["reason"]), reasons);
}

#[test]
fn a_broken_adapter_fails_one_case_with_its_standard_error() {
    let deeds = [
        ("exit 3", "ended with exit status: 3"),
        ("kill -KILL $$", "ended with signal: 9"),
        ("sleep 600 & exit 4", "ended with exit status: 4"),
        ("exec sleep 600 >&-", "closed its output"),
        ("sleep 600", "gave no reply in 2 s"),
        ("printf '{'; sleep 600", "gave no reply in 2 s"),
        ("echo hello", "sent a garbled reply: expected a JSON object, in `hello`"),
        ("printf '{\\377}\\n'", "sent a garbled reply"),
        (r#"echo '{"eror": "invalid"}'"#, "sent a garbled reply: unknown field `eror`"),
        (r#"echo '{"facts": {"nbytes": -1}}'"#, "sent a garbled reply: `nbytes`"),
        ("cat /dev/zero", "wrote a line of more than 128 MiB"),
    ];
    for (deed, message) in deeds {
        let arms = format!("*'\"bad\"'*) yes noise | head -c 200000 >&2; echo 'last words' >&2; {deed} ;;");
        let project = project(&["before", "bad", "after"].map(|name| case(name, "nbytes: 16")).concat(), &arms);
        let timeout = if message.contains("no reply") { 2 } else { 60 };
        let out = project.run(&format!("{CHECK} --timeout {timeout}"), 1).out;
        assert_has(&out, &format!("step 1 (zeros bad)\n    the adapter {message}"));
        assert_has(&out, "last words\n");
        assert_has(&out, "2 passed, 1 failed");
        assert!(out.len() < 20_000, "{deed}");
    }
}

#[test]
fn a_target_that_cannot_start_is_bad_usage_even_if_every_case_is_optional() {
    let project = project(&(case("x", "nbytes: 16") + "optional: true\n"), "");
    executable(&project, "mute", "#!/bin/sh\nsleep 600\n");
    executable(&project, "failing", "#!/bin/sh\nprintf 'no \\033[1mtorch' >&2; exit 1\n");
    executable(&project, "later", &project.read("adapter").replace("\"protocol\": 1", "\"protocol\": 2"));
    let errors = [
        ("./mute --timeout 0.2", "did not start: it gave no reply in 0.2 s"),
        ("./later", "speaks protocol 2"),
        ("./absent", "cannot start `./absent`"),
        ("torhc", "did you mean `torch`?"),
        ("torch --python ./failing", "exit status: 1\n  | no \\u{1b}[1mtorch"),
        ("numpy --python ./absent", "cannot start `./absent`"),
        ("'", "has an open quote"),
        ("reference --real-gpu", "--real-gpu is for"),
        ("./adapter --python python3", "--python is for"),
        ("./adapter --timeout 0", "seconds above 0"),
    ];
    for (target, error) in errors {
        assert_has(&project.run(&format!("check --target {target}"), 2).err, error);
    }
}

#[test]
fn no_process_outlives_memspec() {
    let wait_for = |what: &str, done: &mut dyn FnMut() -> bool| {
        let start = Instant::now();
        while !done() {
            assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
            thread::sleep(Duration::from_millis(10));
        }
    };
    for signal in [None, Some("TERM"), Some("KILL")] {
        let then = if signal.is_some() { "wait" } else { "echo '{}'" };
        let arms = format!("*'\"start\"'*) trap '' TERM; sleep 600 & echo $$ $! > draft; mv draft pids; {then} ;;");
        let project = project(&case("x", "nbytes: 16"), &arms);
        let mut memspec = project.memspec(CHECK).stdout(Stdio::null()).spawn().unwrap();
        wait_for("the adapter", &mut || project.path("pids").exists());
        if let Some(signal) = signal {
            let kill = format!("kill -{signal} {}", memspec.id());
            assert!(project.command("sh", "-c").arg(kill).status().unwrap().success());
        }
        assert_eq!(memspec.wait().unwrap().success(), signal.is_none());

        let pids: Vec<Pid> = project.read("pids").split_whitespace().map(|pid| pid.parse().unwrap()).collect();
        let mut system = System::new().unwrap();
        wait_for("the end of the adapter and its child", &mut || {
            system.refresh_processes(ProcessesToUpdate::Some(&pids), true);
            pids.iter().filter_map(|&pid| system.process(pid)).all(|left| left.status() == ProcessStatus::Zombie)
        });
    }
}

#[test]
fn undefined_values_fail_a_case_whatever_the_adapter_reads() {
    let project = project(&case("x", "values: [0, 0, 0, 0]").replace("zeros", "empty"), "");
    assert_has(&project.run(CHECK, 1).out, "undefined");
    assert!(!project.read("requests").contains("values"));
}

#[test]
fn measured_facts_are_reported_and_stay_out_of_goldens() {
    let cases = case("big", "rss_growth: {min: 7MB}, alignment: 32") + &case("small", "rss_growth: {max: 1MB}");
    let project =
        project(&cases, r#"*'"out":"big"'*) kept=$(yes | head -c 8000000); echo '{"facts": {"alignment": 32}}' ;;"#);
    let step = &project.json(&format!("{CHECK} --bless"), 0)["cases"][0]["steps"][0];
    assert_eq!(step["measured"]["alignment"], 32);
    assert!(step["measured"]["rss_growth"].as_u64() >= Some(7_000_000));
    let golden = project.read("golden/toys/a.yaml.golden");
    assert!(!golden.contains("rss_growth") && !golden.contains("alignment"), "{golden}");
}

#[test]
fn a_known_difference_holds_until_it_passes() {
    let project = project(&(case("differs", "nbytes: 20") + &case("lacks", "offset: 0")), "");
    let named = "- why: It has no padding.\n  cases: {toys/a.yaml: [differs]}\n";
    project.write("known.yaml", format!("{named}- {{why: It has no views., unsupported: offset}}\n"));
    let check = format!("{CHECK} --known known.yaml");
    let report = project.json(&check, 0);
    assert_eq!(report["summary"], json!({"passed": 0, "failed": 1, "unsupported": 1, "known": 2}));
    assert_eq!(report["cases"][0]["known"], "It has no padding.");
    assert_has(&project.run(&check, 0).out, "KNOWN 1 case\n  It has no views.");
    assert_eq!(project.run(&format!("{check} --format junit"), 0).out.matches("<skipped").count(), 2);
    assert!(!project.run(&format!("{check} --format github"), 0).out.contains("::error"));

    project.write("cases/toys/a.yaml", case("differs", "nbytes: 16"));
    assert_has(&project.run(&check, 1).out, "it passes, but is listed as a known difference");
    adapter(&project, "*zeros*) exit 1 ;;");
    assert_has(&project.run(&check, 1).out, "the adapter ended");
}

#[test]
fn a_known_difference_is_for_its_file_and_versions_only() {
    let project = project(&case("differs", "nbytes: 20"), "");
    let entries = [
        ("cases: {a.yaml: [differs]}, since: '1.9', before: '1.11'", 0),
        ("cases: {a.yaml: [differs]}, since: '1.10'", 0),
        ("cases: {a.yaml: [differs]}, since: '1.10.3'", 1),
        ("cases: {a.yaml: [differs]}, before: '1.10'", 1),
        ("cases: {other/a.yaml: [differs]}", 1),
        ("unsupported: nbytes", 1),
        ("cases: {a.yaml: [differs]}, since: new", 2),
        ("case: {a.yaml: [differs]}", 2),
        ("unsupported: ''", 2),
        ("since: '1'", 2),
    ];
    for (entry, status) in entries {
        project.write("known.yaml", format!("- {{why: So it is., {entry}}}\n"));
        let ran = project.run(&format!("{CHECK} --known known.yaml"), status);
        assert_eq!(ran.err.contains("known.yaml:1"), status == 2, "{}", ran.err);
    }
}

#[test]
fn the_built_in_lists_name_only_cases_that_exist() {
    let suite = memspec::suite::built_in().unwrap();
    for target in ["torch", "numpy"] {
        let list = fs::read_to_string(format!("{}/adapters/{target}.known.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for entry in serde_yaml::from_str::<Vec<Value>>(&list).unwrap() {
            let files = entry["cases"].as_object().expect("a built-in list excuses no user's case by its reason");
            for (file, names) in files.iter().filter(|(file, _)| !file.starts_with("conformance/")) {
                for name in names.as_array().unwrap() {
                    assert!(suite.iter().any(|case| case.file.ends_with(file) && *name == case.name), "{file}: {name}");
                }
            }
        }
    }
}

#[test]
fn a_golden_does_not_pass_on_figures_that_a_target_leaves_out() {
    let project = project(&case("x", "nbytes: 16"), "");
    project.run("check --bless", 0);
    for options in ["", "--max-increase 5%"] {
        let out = project.run(&format!("{CHECK} {options}"), 1).out;
        assert_has(&out, "the target does not report `storage_nbytes`, which the golden has");
        assert_has(&out, "0 failed, 1 unsupported");
    }
    project.write("cases/toys/a.yaml", case("x", "nbytes: {min: 0}").replace("[4]", "[3]"));
    project.run("check --bless", 0);
    assert_has(&project.run(CHECK, 1).out, "differs from its golden");
}

#[test]
fn one_target_does_not_bless_over_anothers_goldens() {
    let project = project(&case("x", "nbytes: 16"), "");
    project.run("check --bless", 0);
    let blessed = project.read("golden/toys/a.yaml.golden");
    assert_has(&project.run(&format!("{CHECK} --bless"), 2).err, "golden holds the goldens of reference");
    assert_eq!(project.read("golden/toys/a.yaml.golden"), blessed);

    project.run(&format!("{CHECK} --bless --golden toy"), 0);
    project.run(&format!("{CHECK} --golden toy"), 0);
    assert_has(&project.run("check --bless --golden toy", 2).err, "toy holds the goldens of toy");
}
