//! Each rendering of a report, and users' text in it.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{
    project::{Project, batch},
    snapshot,
};

/// A pass, a failed expectation, a changed golden, an orphan and an unsupported case.
fn mixed() -> Project {
    let small = |name: &str, bytes: u64| format!("---\nname: {name}\nsteps:\n  - alloc: {{out: x, bytes: {bytes}}}\n");
    let project = Project::new(&[(
        "cases/a.yaml",
        &(small("passes", 1) + &small("fails", 1) + &small("grows", 1) + &small("gone", 1)),
    )]);
    project.run("check --bless", 0);
    let unsupported = "---\nname: measured\nsteps: [{ones: {out: x, shape: [1e9]}, expect: {rss_growth: 1}}]\n";
    let failing = small("fails", 1) + "    expect: {allocated: 1}\n";
    project.write("cases/a.yaml", small("passes", 1) + &failing + &small("grows", 3 << 20) + unsupported);
    project
}

#[test]
fn every_format_has_its_snapshot() {
    let project = mixed();
    for format in ["text", "junit", "markdown", "github"] {
        snapshot!(format!("report-{format}"), project.run(&format!("check --format {format}"), 1).out);
    }
    snapshot!("report-json", format!("{:#}", project.json("check", 1)));
    let page = project.run("check --format html", 1).out;
    snapshot!("report-html", page.split_once("</style>").unwrap().1.replace("><", ">\n<"));
}

#[test]
fn a_saved_report_renders_as_the_run_did() {
    let project = mixed();
    project.run("check --format json --output report.json", 1);
    for format in ["text", "json", "junit", "markdown", "html", "github"] {
        assert_eq!(
            project.run(&format!("merge report.json --format {format}"), 1).out,
            project.run(&format!("check --format {format}"), 1).out
        );
    }
}

#[test]
fn the_published_schema_is_current() {
    let published = include_str!("../../../../docs/report.schema.json");
    assert!(published == memspec::report::schema(), "run `cargo xtask schema`");
}

#[test]
fn users_text_stays_text() {
    let name = r#""<b>&]]> `a`` | \\| [x](y) @team 100%,\n::error::##[group]\e[31m\0""#;
    let case = |rows| batch(name, rows).replace("batch", name);
    let project = Project::new(&[("cases/a.yaml", &case(1))]);
    project.run("check --bless", 0);
    project.run("check", 0);
    project.write("cases/a.yaml", case(2) + "    expect: {allocated: 1}\n");
    let render = |format: &str| project.run(&format!("check --format {format}"), 1).out;

    for log in [render("text"), render("text --verbose")] {
        assert!(
            !log.contains(['\x1b', '\0'])
                && !log.contains("##[")
                && !log.lines().any(|line| line.trim().starts_with("::"))
        );
    }
    let commands = render("github");
    let titles: Vec<_> = commands.lines().filter_map(|line| line.split("::").nth(1)?.split(",title=").nth(1)).collect();
    assert_eq!((titles.len(), commands.lines().count()), (2, 3));
    assert!(titles.iter().all(|title| title.contains("100%25%2C\\n%3A%3Aerror")));

    let junit = render("junit");
    let document = roxmltree::Document::parse(&junit).unwrap();
    let test = document.descendants().find(|node| node.has_tag_name("testcase")).unwrap();
    assert!(test.attribute("name").unwrap().starts_with("<b>&]]> `a``"));

    let (markdown, mut cells) = (render("markdown"), 0);
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::InlineHtml(tag) => assert!(["<br>", "<sub>", "</sub>"].contains(&&*tag), "{tag}"),
            Event::Text(text) => assert!(!text.contains("@team"), "{text}"),
            Event::Start(Tag::TableCell) => cells += 1,
            Event::Start(Tag::Link { .. }) | Event::Html(_) => panic!("markup from a name"),
            _ => {}
        }
    }
    assert_eq!(cells, 2 * 3);
    assert!(!render("html").contains("<b>"));
}
