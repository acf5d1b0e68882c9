//! Runs cases from a library's own `cargo test`: see [`case_tests!`](crate::case_tests).

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
#[doc(hidden)]
pub use memspec_macros::tests_of;

use crate::{
    case::Case,
    judge::{self, Known},
    report::{Palette, text},
    suite,
    target::Target,
};

include!(concat!(env!("OUT_DIR"), "/built_in_tests.rs"));

/// Makes a `#[test]` of each case file, in a module that mirrors the folders.
///
/// ```
/// use memspec_core::{case_tests, target::Reference, testing::Tests};
///
/// // memspec's own suite: `cargo test built_in::tensors::strides` runs cases/tensors/strides.yaml.
/// case_tests!(built_in, Tests::on(Reference));
/// // The files under a folder of your package.
/// case_tests!(mine, "cases/slices", Tests::on(Reference));
/// ```
///
/// A test fails where `memspec check` would: on a case that fails, or that is unsupported and neither optional nor
/// [known](Tests::known).
#[macro_export]
macro_rules! case_tests {
    ($name:ident, $folder:literal, $tests:expr $(,)?) => {
        $crate::testing::tests_of! { $name $folder }

        #[cfg(test)]
        fn $name(file: &str) {
            let tests: $crate::testing::Tests = $tests;
            tests.run_file($folder, file, $name::FILES);
        }
    };
    ($name:ident, $tests:expr $(,)?) => {
        $crate::built_in_tests! { $name }

        #[cfg(test)]
        fn $name(file: &str) {
            let tests: $crate::testing::Tests = $tests;
            tests.run_built_in(file);
        }
    };
}

/// A target, and how its cases are judged.
pub struct Tests {
    target: Box<dyn Target>,
    known: Vec<PathBuf>,
}

impl Tests {
    pub fn on(target: impl Target + 'static) -> Self {
        Self { target: Box::new(target), known: Vec::new() }
    }

    /// Adds a list of known differences, by its path in your package.
    pub fn known(mut self, file: impl Into<PathBuf>) -> Self {
        self.known.push(file.into());
        self
    }

    #[doc(hidden)]
    pub fn run_built_in(&self, file: &str) {
        self.require(suite::built_in_under(file.as_ref()));
    }

    /// `tested` are the files that have a test. Cargo does not build again for a new file, so the first test runs those too.
    #[doc(hidden)]
    pub fn run_file(&self, folder: &str, file: &str, tested: &[&str]) {
        let path = |file: &str| Path::new(folder).join(file);
        let mut files = vec![path(file)];
        if tested.first() == Some(&file) {
            let all = suite::find(folder.as_ref()).flatten();
            files.extend(all.filter(|found| tested.iter().all(|file| *found != path(file))));
        }
        self.require(suite::load(&files));
    }

    fn require(&self, cases: Result<Vec<Case>, suite::Mistakes>) {
        match cases.map_err(Into::into).and_then(|cases| self.judge(&cases)) {
            Ok(summary) => print!("{summary}"),
            Err(error) => panic!("{error:#}"),
        }
    }

    /// The report as text, which is the error if it does not hold.
    fn judge(&self, cases: &[Case]) -> Result<String> {
        let mut known = Known::default();
        self.known.iter().try_for_each(|file| known.add(file))?;
        let mut report = judge::run(cases, &*self.target);
        known.apply(&mut report);
        let mut summary = Vec::new();
        text::write(&report, false, Palette::Plain, &mut summary)?;
        let summary = String::from_utf8(summary)?;
        ensure!(report.holds(), summary);
        Ok(summary)
    }
}
