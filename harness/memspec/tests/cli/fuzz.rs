//! `memspec fuzz`.

use crate::project::Project;

#[test]
fn a_seed_repeats_its_search_and_reaches_every_operation() {
    let project = Project::new(&[]);
    let search = project.json("fuzz --programs 300 --seed 1 --jobs 1", 0);
    assert_eq!(search, project.json("fuzz --programs 300 --seed 1 --jobs 5", 0));
    assert_ne!(search["steps"], project.json("fuzz --programs 300 --seed 2", 0)["steps"]);
    // The language has 49 operations, of which checkpoint, replay and script never reach a target.
    let steps = search["steps"].as_object().unwrap();
    assert_eq!(steps.values().filter(|count| count["succeeded"] != 0).count(), 46);
}
