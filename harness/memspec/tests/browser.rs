//! The HTML report in a real browser. It needs Chromium or Chrome, so `cargo xtask ci` runs it and `cargo test` does not.

mod chromium;

use memspec::{case, judge, report::html, target::Reference};
use serde_json::json;

const PROBE: &str = "
  const visible = () => all('.plot').filter(plot => plot.checkVisibility()).length;
  const open = visible();
  all('details:not([open]) summary').forEach(summary => summary.click());
  const [bar] = all('.segment'), height = name => page.querySelector('path.' + name).getBBox().height;
  return {
    plots: [open, visible()],
    names: all('.name').map(name => name.textContent),
    twentieths: [...bar.children].map(block => Math.round(20 * block.offsetWidth / bar.offsetWidth)),
    allocated_twentieths: Math.round(20 * height('allocated') / height('reserved')),
  };
";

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
    let found = chromium::inspect(&html::report(&report), PROBE);
    let expected = json!({
        "plots": [1, 2],
        "names": ["<img src=x onerror=alert(1)>", "passes"],
        "twentieths": [5, 8, 7],
        "allocated_twentieths": 13,
    });
    assert_eq!(found, expected);
}
