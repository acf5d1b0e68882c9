//! `memspec size`, on disk.

mod contents;
mod hub;
mod other_formats;
mod packings;

use std::fs;

use serde_json::{Value, json};

use crate::{project::Project, snapshot};

const MIB: u64 = 1 << 20;

fn sample(name: &str) -> Vec<u8> {
    fs::read(format!("{}/../../cases/checkpoints/files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A file of float32 vectors, each given by its name and its bytes.
fn safetensors(tensors: &[(&str, u64)]) -> Vec<u8> {
    of_entries(tensors.iter().map(|&(name, nbytes)| (name, "F32", vec![nbytes / 4], nbytes)))
}

/// A safetensors file of tensors that are given by their names, dtypes, shapes and bytes.
fn of_entries<'a>(tensors: impl Iterator<Item = (&'a str, &'a str, Vec<u64>, u64)>) -> Vec<u8> {
    let (mut header, mut end) = (json!({}), 0);
    for (name, dtype, shape, nbytes) in tensors {
        header[name] = json!({"dtype": dtype, "shape": shape, "data_offsets": [end, end + nbytes]});
        end += nbytes;
    }
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; end as usize]].concat()
}

fn project(files: &[(&str, Vec<u8>)]) -> Project {
    let project = Project::new(&[]);
    files.iter().for_each(|(path, bytes)| project.write(path, bytes));
    project
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn text_and_markdown_show_the_sizes_side_by_side() {
    let project = project(&[("training.ckpt", sample("training.ckpt"))]);
    for format in ["text", "markdown"] {
        let out = project.run(&format!("size training.ckpt --dtype bf16 --optimizer adamw --format {format}"), 0).out;
        // The bytes on disk depend on the file system.
        let (disk, rest): (Vec<_>, Vec<_>) = out.lines().partition(|line| line.contains(" disk "));
        assert_eq!(disk.len(), 1);
        snapshot!(format!("size-{format}"), rest.join("\n"));
    }
}

#[test]
fn loading_rounds_up_and_reserves_segments() {
    let project = project(&[("m", safetensors(&[("a.weight", 3 * MIB), ("a.bias", 40), ("b.weight", 12 * MIB)]))]);
    // A small segment, and one of 20 MiB for both weights.
    let report = project.json("size m", 0);
    assert_eq!([&report["allocated"], &report["reserved"]], [15 * MIB + 512, 22 * MIB]);
    assert_eq!(column(&report["by_module"], "allocated"), json!([3 * MIB + 512, 12 * MIB]));
    let report = project.json("size m --dtype float64 --alloc-conf expandable_segments:True", 0);
    assert_eq!([&report["nbytes"], &report["cast"]["nbytes"]], [15 * MIB + 40, 30 * MIB + 80]);
    assert_eq!([&report["allocated"], &report["reserved"]], [30 * MIB + 512, 42 * MIB]);
}

#[test]
fn a_cast_leaves_integers_copies_slices_and_unpacks_blocks() {
    let project = project(&["tied.pt", "slice.pt", "blocks.gguf"].map(|name| (name, sample(name))));
    assert_eq!(project.json("size tied.pt --dtype half", 0)["cast"]["nbytes"], 56 * 2 + 8);
    assert!(project.run("size tied.pt --dtype int4", 2).err.contains("cannot cast to int4"));
    assert_eq!(project.json("size blocks.gguf --dtype half", 0)["cast"]["nbytes"], 261 * 2);
    assert_eq!(project.json("size slice.pt --dtype half", 0)["allocated"], 512);
    assert_eq!(project.json("size slice.pt --dtype float32", 0)["allocated"], 2048);
    assert!(project.run("size slice.pt", 0).out.contains("`row` dragged its whole storage into the file: 64 of 2,048"));
    assert!(project.run("size tied.pt --dtype bflaot16", 2).err.contains("did you mean `bfloat16`"));
    assert!(project.run("size tied.pt --dtype int8 --optimizer sgd", 2).err.contains("no gradients"));
}

#[test]
fn an_optimizer_trains_only_parameters() {
    let project = project(&["training.ckpt", "module.pt"].map(|name| (name, sample(name))));
    let training = |arguments| {
        let report = project.json(&format!("size {arguments}"), 0);
        let fields = ["gradient_bytes", "state_bytes", "allocated", "peak_allocated"];
        (fields.map(|field| report["training"][field].as_u64().unwrap()), report["approximate"] != json!([]))
    };
    // Each tensor takes one block: six of the model, of which three are parameters.
    assert_eq!(training("training.ckpt --optimizer adamw"), ([192, 384, 15 * 512, 18 * 512], true));
    assert_eq!(training("training.ckpt --optimizer sgd"), ([192, 192, 12 * 512, 12 * 512], true));
    // In the whole module two of them are frozen.
    assert_eq!(training("module.pt --optimizer plain-sgd"), ([160, 0, 7 * 512, 7 * 512], false));
}

#[test]
fn modules_are_grouped_and_numbered_in_order() {
    let names: Vec<_> =
        (0..20).flat_map(|layer| ["up", "down"].map(|it| format!("layers.{layer}.{it}.weight"))).collect();
    let project = project(&[("m", safetensors(&Vec::from_iter(names.iter().map(|name| (&**name, 8)))))]);
    let modules = |options| project.json(&format!("size m {options}"), 0)["by_module"].take();
    assert_eq!(column(&modules(""), "name"), Value::from_iter((0..20).map(|layer| format!("layers.{layer}"))));
    assert_eq!(column(&modules("--depth 1"), "nbytes"), json!([320]));
    assert_eq!(column(&modules("--depth 9"), "nbytes"), json!(vec![8; 40]));
}

#[test]
fn an_index_that_disagrees_is_pointed_out() {
    let index = json!({"metadata": {"total_size": 99}, "weight_map": {"a": "1.safetensors", "gone": "2.safetensors"}});
    let project = project(&[
        ("m/model.safetensors.index.json", index.to_string().into()),
        ("m/1.safetensors", safetensors(&[("a", 8), ("extra", 8)])),
        ("m/2.safetensors", safetensors(&[("a", 4)])),
    ]);
    let out = project.run("size m", 0).out;
    for words in ["is 99, and they hold 20", "puts them: `gone`", "not list: `extra`", "and each counts: `a`"] {
        assert!(out.contains(words), "{out}");
    }
    fs::remove_file(project.path("m/2.safetensors")).unwrap();
    assert!(project.run("size m", 2).err.contains("a shard that model.safetensors.index.json lists: m/2.safetensors"));
}

#[test]
fn parts_are_added_up_and_versions_are_not() {
    let weights = |name| safetensors(&[(name, 8)]);
    let project = project(&[
        ("parts/encoder.safetensors", weights("a")),
        ("parts/decoder.safetensors", weights("b")),
        ("runs/step-1/model.safetensors", weights("a")),
        ("runs/step-2/model.safetensors", weights("a")),
        ("pipeline/model_index.json", r#"{"_class_name": "P", "unet": ["d", "U"], "vae": ["d", "V"]}"#.into()),
        ("pipeline/all-in-one.safetensors", weights("a")),
        ("pipeline/unet/model.safetensors", weights("a")),
        ("pipeline/vae/model.safetensors", weights("a")),
        ("pipeline/vae_old/model.safetensors", weights("a")),
        ("empty/config.json", "{}".into()),
    ]);
    assert_eq!(project.json("size parts", 0)["nbytes"], 16);
    assert!(project.run("size parts", 0).out.contains("parts of one model: `decoder.safetensors`, `encoder"));
    assert!(project.run("size runs", 2).err.contains("one of `step-1/model.safetensors`, `step-2/model.safetensors`"));
    assert_eq!(column(&project.json("size pipeline", 0)["by_module"], "name"), json!(["unet", "vae"]));
    assert!(project.run("size empty", 2).err.contains("found no .safetensors"));
}

#[cfg(unix)]
#[test]
fn the_hubs_cache_is_followed_to_its_blobs() {
    use std::os::unix::fs::{MetadataExt, symlink};

    let project = project(&[
        ("cache/blobs/f00d", safetensors(&[("a", 40_000)])),
        ("cache/refs/main", "222".into()),
        ("cache/snapshots/111/model.safetensors", safetensors(&[("a", 4)])),
        ("cache/snapshots/222/config.json", "{}".into()),
    ]);
    symlink("../../blobs/f00d", project.path("cache/snapshots/222/model.safetensors")).unwrap();
    symlink("../../blobs/gone", project.path("cache/snapshots/222/pytorch_model.bin")).unwrap();
    let blob = fs::File::open(project.path("cache/blobs/f00d")).unwrap();
    blob.sync_all().unwrap();
    for path in ["cache", "cache/snapshots/222", "cache/snapshots/222/model.safetensors"] {
        let report = project.json(&format!("size {path}"), 0);
        assert_eq!([&report["nbytes"], &report["disk_bytes"]], [40_000, 512 * blob.metadata().unwrap().blocks()]);
    }
    fs::remove_file(project.path("cache/blobs/f00d")).unwrap();
    assert!(
        project.run("size cache", 2).err.contains("model.safetensors: this link leads to a file that is not there")
    );
}

#[test]
fn names_in_a_file_stay_text() {
    let hostile = safetensors(&[("\x1b[2J|`<b>.weight", 8)]);
    let project = project(&[("m", hostile), ("bad", safetensors(&[("\x1b[2J", 7)]))]);
    assert!(project.run("size m", 0).out.contains("\\u{1b}[2J|`<b> "));
    assert!(project.run("size m --format markdown", 0).out.contains("| `` \\u{1b}[2J\\|`<b> `` |"));
    assert!(project.run("size bad", 2).err.contains("bad: the file is corrupt: the tensor `\\u{1b}[2J`"));
}

#[test]
fn a_missing_file_is_not_an_invalid_one() {
    let case = |path| format!("steps: [{{checkpoint: {{path: {path}}}, expect: {{error: invalid}}}}]");
    let project =
        Project::new(&[("a/bad.yaml", &case("empty.pt")), ("a/empty.pt", ""), ("a/gone.yaml", &case("no.pt"))]);
    project.run("check a/bad.yaml", 0);
    assert!(project.run("check a/gone.yaml", 1).out.contains("cannot read a/no.pt"));
    assert!(project.run("size no.pt", 2).err.contains("cannot read no.pt"));
}
