//! Scripts that one memspec runs at once are kept apart, with namespaces and without.

use std::{io::Read, os::unix::process::ExitStatusExt, process::Stdio, thread, time::Duration};

use crate::{
    Project,
    containers::{DOCKER, deny},
    project::Ran,
};

const NAMES: [&str; 3] = ["a", "b", "c"];
/// The scripts meet in the compilers' cache, which is all that they share.
const SIGNS: &str = "cache/memspec/compiled/a100-80gb";
/// Adds its name to three files, waits until all have, and says what the files then hold.
const SCRIPT: &str = r#"files="log $TMPDIR/log /dev/shm/memspec-test$(basename "$PWD")"
for file in $files; do echo $1 >> $file; done
touch $SIGNS/wrote-$1
until [ $(ls $SIGNS | grep -c wrote) = 3 ]; do sleep 0.01; done
cat $files > $SIGNS/draft-$1; mv $SIGNS/draft-$1 $SIGNS/saw-$1
sleep 600"#;

#[test]
#[ignore = "needs user namespaces"]
fn each_sees_only_its_own_files_and_a_signal_ends_them_all() {
    for denied in [&[], DOCKER] {
        let project = Project::new(&[("start.sh", SCRIPT)]);
        for name in NAMES {
            project.write(
                &format!("cases/{name}.yaml"),
                format!("steps: [script: {{path: ../start.sh, args: [{name}]}}]"),
            );
        }
        let mut check = project.with_python(project.memspec("check --jobs 3 --python /bin/sh"));
        check.env("XDG_CACHE_HOME", project.path("cache")).env("SIGNS", SIGNS);
        let mut memspec = deny(denied, check).stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        while !NAMES.iter().all(|name| project.path(&format!("{SIGNS}/saw-{name}")).exists()) {
            assert_eq!(memspec.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(10));
        }
        Ran::of(project.command("sh", "-c").arg(format!("kill {}", memspec.id()))).with_status(0);
        assert_eq!(memspec.wait().unwrap().signal(), Some(libc::SIGTERM));
        // This ends only when no script has it open.
        memspec.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();

        for name in NAMES {
            assert_eq!(project.read(&format!("{SIGNS}/saw-{name}")), format!("{name}\n").repeat(3));
        }
        assert!(project.temporary_folders() == 0 && !project.path("log").exists() && !project.path("tmp/log").exists());
    }
}
