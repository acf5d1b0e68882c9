//! The HTML report in a real browser. It needs Chromium or Chrome, so `cargo xtask ci` runs it and `cargo test` does not.

use std::{fs, process::Command};

use memspec::{case, judge, report::html, target::Reference};
use serde_json::{Value, json};

/// Measures the report from a page around it, since the report itself may run no script.
const PROBE: &str = r#"<iframe src="report.html" width="1000" height="800" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const visible = () => all('.plot').filter(plot => plot.checkVisibility()).length;
  const open = visible();
  all('details:not([open]) summary').forEach(summary => summary.click());
  const [bar] = all('.segment'), height = name => page.querySelector('path.' + name).getBBox().height;
  const found = {
    plots: [open, visible()],
    names: all('.name').map(name => name.textContent),
    markup: all('img, script, b').length,
    twentieths: [...bar.children].map(block => Math.round(20 * block.offsetWidth / bar.offsetWidth)),
    allocated_twentieths: Math.round(20 * height('allocated') / height('reserved')),
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  };
  this.width = 360;
  found.overflows_a_phone = page.documentElement.scrollWidth > 360;
  document.body.textContent = JSON.stringify(found).replaceAll('<', '\\u003c').replaceAll('>', '\\u003e');
"></iframe>"#;

const CASES: &str = "
name: <img src=x onerror=alert(1)>
steps:
  - alloc: {out: <b>first, bytes: 5MiB}
  - alloc: {out: second, bytes: 8MiB}
    expect: {allocated: 0}
---
name: passes
steps: [{alloc: {out: x, bytes: 1}}]
";

#[test]
#[ignore = "needs Chromium"]
fn the_report_shows_memory_to_scale_and_names_as_text() {
    let cases = case::parse("a.yaml".as_ref(), CASES.as_bytes()).unwrap();
    let mut report = judge::run(&cases, &Reference);
    judge::map_peaks(&mut report, &cases, &Reference);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("report.html"), html::report(&report)).unwrap();
    fs::write(folder.path().join("probe.html"), PROBE).unwrap();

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
        command.arg(folder.path().join("probe.html")).current_dir(folder.path()).output().ok()
    };
    let page =
        String::from_utf8(["google-chrome", "chromium"].into_iter().find_map(browse).expect("no browser").stdout)
            .unwrap();
    let found: Value = serde_json::from_str(&page[page.find('{').unwrap()..=page.rfind('}').unwrap()]).expect(&page);
    let expected = json!({
        "plots": [1, 2],
        "names": ["<img src=x onerror=alert(1)>", "passes"],
        "markup": 0,
        "twentieths": [5, 8, 7],
        "allocated_twentieths": 13,
        "fetched": 0,
        "overflows_a_phone": false,
    });
    assert_eq!(found, expected);
}
