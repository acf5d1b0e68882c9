//! `memspec fuzz`.

use memspec::case::Operation;
use strum::VariantNames;

use crate::project::Project;

#[test]
fn a_seed_repeats_its_search_and_reaches_every_operation() {
    let project = Project::new(&[]);
    let search = project.json("fuzz --programs 900 --seed 1 --jobs 1", 0);
    assert_eq!(search, project.json("fuzz --programs 900 --seed 1 --jobs 5", 0));
    assert_ne!(search["steps"], project.json("fuzz --programs 900 --seed 2", 0)["steps"]);
    let has_succeeded = |name: &str| search["steps"][name]["succeeded"].as_u64() > Some(0);
    let missed: Vec<_> = Operation::VARIANTS.iter().copied().filter(|name| !has_succeeded(name)).collect();
    assert_eq!(missed, ["checkpoint", "replay", "script"], "only the steps that read files never reach a target");
}
