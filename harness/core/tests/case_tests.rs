//! Case files as tests.

use std::{fs, panic};

use memspec_core::{case_tests, target::Reference, testing::Tests};

case_tests!(names, "tests/names", Tests::on(Reference));

#[test]
fn every_file_has_a_test_whatever_its_name() {
    assert_eq!(names::FILES, ["1-a.yaml", "a-b.yaml", "a_b.YML", "fn/self.yaml"]);
}

const PASSES: &str = "steps: [{zeros: {out: x, shape: [3]}, expect: {nbytes: 12}}]";
const FAILS: &str = "steps: [{zeros: {out: x, shape: [3]}, expect: {nbytes: 13}}]";

/// Why the test of `a.yaml` fails, if it is the only file that was there at the build.
fn failure(files: &[(&str, &str)]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let run = || Tests::on(Reference).run_file(folder.path().to_str().unwrap(), "a.yaml", &["a.yaml"]);
    panic::catch_unwind(run).err().map(|message| *message.downcast::<String>().unwrap())
}

#[test]
fn a_test_fails_with_the_report_of_its_file() {
    assert_eq!(failure(&[("a.yaml", PASSES)]), None);
    assert!(failure(&[("a.yaml", FAILS)]).unwrap().contains("nbytes: expected 13, found 12"));
    assert!(failure(&[("a.yaml", "steps: [zeroes]")]).unwrap().contains("zeros"));
}

#[test]
fn unsupported_is_not_passed() {
    let failure = failure(&[("a.yaml", "steps: [{checkpoint: {path: model.pt}}]")]).unwrap();
    assert!(failure.contains("a `checkpoint` step needs the `memspec` crate"), "{failure}");
}

#[test]
fn a_file_that_was_added_since_the_build_is_run() {
    assert!(failure(&[("a.yaml", PASSES), ("new.yaml", FAILS)]).unwrap().contains("new.yaml"));
}

// The reference passes them all, so none of these files needs more than a target.
case_tests!(built_in, Tests::on(Reference));
