//! Opens a page in Chromium or Chrome.

use std::{fs, process::Command};

use serde_json::Value;

/// Measures the page from one around it, since it may itself run no script.
const FRAME: &str = r#"<iframe src="page.html" width="1000" height="800" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const found = (() => { SCRIPT })();
  found.markup = all('img, script, b').length;
  found.fetched = this.contentWindow.performance.getEntriesByType('resource').length;
  this.width = 360;
  found.overflows_a_phone = page.documentElement.scrollWidth > 360;
  document.body.textContent = JSON.stringify(found).replaceAll('<', '\\u003c').replaceAll('>', '\\u003e');
"></iframe>"#;

/// The object that `script` returns. It has `page` and `all(selector)`, and no double quotes.
/// The page must make no markup of users' text, fetch nothing, and fit a phone.
#[track_caller]
pub fn inspect(page: &str, script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("page.html"), page).unwrap();
    fs::write(folder.path().join("frame.html"), FRAME.replace("SCRIPT", script)).unwrap();

    let as_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let browse = |browser| {
        let mut command = Command::new(browser);
        command.args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
        ]);
        command
            .args(["--allow-file-access-from-files", "--user-data-dir=profile", "--dump-dom"])
            .args(as_root.then_some("--no-sandbox"));
        command.arg(folder.path().join("frame.html")).current_dir(folder.path()).output().ok()
    };
    let page =
        String::from_utf8(["google-chrome", "chromium"].into_iter().find_map(browse).expect("no browser").stdout)
            .unwrap();
    let mut found: Value =
        serde_json::from_str(&page[page.find('{').unwrap()..=page.rfind('}').unwrap()]).expect(&page);
    let faults = ["markup", "fetched", "overflows_a_phone"].map(|name| found.as_object_mut().unwrap().remove(name));
    assert_eq!(faults, [Some(0.into()), Some(0.into()), Some(false.into())], "markup, fetched and overflow");
    found
}
