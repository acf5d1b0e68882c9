//! What a script reads is neither copied nor written over, and what it writes does not pile up.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::{Value, json};

use crate::{Project, is_root, project::Ran};

const MAKE: &str = "import sqlite3
open('train.bin', 'wb').write(bytes(range(256)) * 4096)
with sqlite3.connect('rows.db') as db:
    db.execute('create table rows(x)')
    db.executemany('insert into rows values (?)', zip(range(9000)))";

/// Without it, a file that is opened for writing is copied, and all else holds as before.
fn has_fuse() -> bool {
    fs::File::options().read(true).write(true).open("/dev/fuse").is_ok()
}

/// Runs a script beside a data set and a database, which it must leave as they are. Gives the report's `scratch`.
fn scratch_after(script: &str) -> Value {
    let project = Project::new(&[("make.py", MAKE), ("train.py", script)]);
    Ran::of(&mut project.with_python(project.command("python3", "make.py"))).with_status(0);
    let contents = || ["train.bin", "rows.db"].map(|file| fs::read(project.path(file)).unwrap());
    let before = contents();
    let report = project.measure_command("-- python3 train.py");
    report.is_unknown("took no GPU memory");
    assert!(contents() == before);
    assert_eq!(project.temporary_folders(), 0);
    report.json["scratch"].clone()
}

#[test]
#[ignore = "needs NumPy and user namespaces"]
fn a_data_set_that_is_opened_for_writing_and_only_read_is_not_copied() {
    let reader = include_str!("data_sets/reader.py");
    assert_eq!(scratch_after(reader).is_null(), has_fuse());
}

#[test]
#[ignore = "needs NumPy and user namespaces"]
fn a_script_sees_its_own_changes_to_a_data_set_and_the_user_does_not() {
    let writer = include_str!("data_sets/writer.py");
    let scratch = scratch_after(writer);
    assert!(scratch["files"][0].as_str().unwrap().ends_with("moved.bin") && scratch["folder"].is_null(), "{scratch}");
}

#[test]
#[ignore = "needs Python and user namespaces"]
fn a_file_that_is_deleted_while_it_is_open_can_still_be_written() {
    let script = include_str!("data_sets/file_deleted_while.py");
    assert_eq!(scratch_after(script), json!(null));
}

/// Root takes another path through the kernel.
#[test]
#[ignore = "needs user namespaces"]
fn a_user_without_privileges_has_only_the_changed_file_copied() {
    let script = "cmp read.bin - <> read.bin && printf new 1<> changed.bin && head -c 4 changed.bin";
    let data = "0".repeat(1 << 16);
    let project = Project::new(&[("start.sh", script), ("read.bin", &data), ("changed.bin", &data)]);
    let mut command = project.unprivileged("run --format json -- sh start.sh");
    let is_fuse_open_to_all = fs::metadata("/dev/fuse").is_ok_and(|device| device.mode() & 0o006 == 0o006);
    let is_lazy = has_fuse() && (!is_root() || is_fuse_open_to_all);
    let ran = Ran::of(&mut command).with_status(1);
    let copied = &serde_json::from_str::<Value>(&ran.out).unwrap()["scratch"]["files"];
    let expected = if is_lazy { &["changed.bin"][..] } else { &["changed.bin", "read.bin"] };
    let expected = Vec::from_iter(expected.iter().map(|file| project.path(file).canonicalize().unwrap()));
    assert_eq!((&*ran.err, copied), ("new0", &json!(expected)));
    assert!(project.read("changed.bin") == data);
    assert_eq!(project.temporary_folders(), 0);
}
