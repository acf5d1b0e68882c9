//! Blessing known differences, and fuzzing past them.
#![cfg(unix)]

use crate::{project::Project, targets::executable};

/// Every tensor has 16 bytes, and it has no `ones`.
const ADAPTER: &str = r#"#!/bin/sh
echo '{"protocol": 1, "name": "toy", "version": "1", "facts": ["nbytes"], "operations": ["zeros", "empty", "del"]}'
while read -r line; do
  case $line in
    *crashes*) exit 3 ;;
    *'"start"'*) echo '{}' ;;
    *) echo '{"facts": {"nbytes": 16}}' ;;
  esac
done
"#;
const CHECK: &str = "check --target ./adapter --known known.yaml";
const BLESS: &str = "check --target ./adapter --bless-known known.yaml";

fn case(name: &str, operation: &str, elements: u64) -> String {
    let nbytes = 4 * elements;
    format!(
        "---\nname: {name}\nsteps: [{{{operation}: {{out: {name}, shape: [{elements}]}}, expect: {{nbytes: {nbytes}}}}}]\n"
    )
}

fn project(cases: &[String]) -> Project {
    let project = Project::new(&[("cases/a.yaml", &cases.concat())]);
    executable(&project, "adapter", ADAPTER);
    project
}

#[test]
fn blessing_groups_alike_failures_and_keeps_what_the_owner_wrote() {
    let cases = [case("right", "zeros", 4), case("one", "zeros", 1), case("two", "zeros", 2), case("gap", "ones", 4)];
    let project = project(&[cases.concat(), case("listed", "empty", 9)]);
    let own = "# Mine.\n- why: By design.\n  cases: {a.yaml: [listed]}";
    project.write("known.yaml", own);
    project.run(CHECK, 1);
    assert!(project.run(BLESS, 0).err.contains("2 blessed differences"));
    project.run(CHECK, 0);

    let list = project.read("known.yaml");
    assert!(list.starts_with(own), "{list}");
    project.write("known.yaml", list.replace("At `zeros`, nbytes: expected 4, found 16 (+12)", "All are alike."));
    project.write("cases/a.yaml", cases.concat().replace("[1]", "[4]").replace("nbytes: 4}", "nbytes: 16}"));
    assert!(project.run(CHECK, 1).out.contains("it passes, but is listed"));
    project.run(&format!("{BLESS} --known ./known.yaml"), 0);
    let list = project.read("known.yaml");
    assert!(list.contains("All are alike.") && list.contains("- two") && !list.contains("- one"), "{list}");
}

#[test]
fn a_blessed_list_excuses_no_new_case_no_other_failure_and_no_crash() {
    let project = project(&[case("one", "zeros", 1)]);
    project.run(BLESS, 0);
    for cases in [case("other", "zeros", 1), case("one", "empty", 1)] {
        project.write("cases/a.yaml", cases);
        project.run(CHECK, 1);
    }
    project.write("cases/a.yaml", case("one", "ones", 1));
    project.run(CHECK, 1);
    project.write("cases/a.yaml", case("crashes", "zeros", 4) + &case("one", "zeros", 1));
    project.run(&format!("{BLESS} --filter crashes"), 1);
    assert!(project.read("known.yaml").contains("- one"), "a case that did not run stays listed");
}

#[test]
fn an_entry_that_was_split_stays_so_and_a_namesake_further_down_is_not_listed() {
    let project = project(&[case("one", "zeros", 1), case("two", "zeros", 2)]);
    project.write("cases/sub/a.yaml", case("one", "zeros", 4));
    project.run(BLESS, 0);
    let entry = |why, name| {
        format!("- {{why: {why}, step: [zeros, empty], fact: nbytes, cases: {{cases/a.yaml: [{name}]}}}}\n")
    };
    let mark = project.read("known.yaml").lines().next().unwrap().to_owned();
    project.write(
        "known.yaml",
        format!("{mark}\n{}{}{}", entry("First", "one"), entry("Second", "two"), entry("Third", "gone")),
    );
    assert!(project.run(BLESS, 0).err.contains("2 blessed differences"));
    let list = project.read("known.yaml");
    assert!(list.contains("First") && list.contains("Second"), "{list}");
    project.write("known.yaml", entry("Typo", "one").replace("zeros", "zerso"));
    assert!(project.run(CHECK, 2).err.contains("did you mean `zeros`"));
}

#[test]
fn a_search_goes_past_what_a_list_describes() {
    let project = project(&[]);
    let fuzz = "fuzz --target ./adapter --subject host --seed 1 --programs 200 --known known.yaml";
    project.write("known.yaml", "- {why: Sizes., step: [zeros, empty], fact: [nbytes, error]}");
    let counts = &project.json(fuzz, 0)["programs"]["host"];
    assert!(counts["known"].as_u64() > Some(0) && counts["disagreed"] == 0, "{counts}");
    project.write("known.yaml", "- {why: Sizes., step: empty, fact: [nbytes, error]}");
    assert!(project.json(fuzz, 1)["finding"]["case"].as_str().unwrap().contains("zeros"));
}
