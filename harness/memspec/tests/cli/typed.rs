//! A file as people save or type it gives the same report as a clean one.

use crate::project::Project;

const CLEAN: &str = "\
name: größe
steps:
  - zeros: {out: x, shape: [1000000], dtype: float32, device: cuda}
    expect: {nbytes: 4000000}
  - to: {out: y, of: x, dtype: bfloat16, device: cuda}
";

#[test]
fn other_spellings_and_encodings_change_nothing() {
    let project = Project::new(&[("a.yaml", CLEAN)]);
    let clean = project.json("check a.yaml", 0);
    let respelled = [
        ("\n", "\r\n"),
        ("name", "\u{feff}name"),
        ("[1000000]", "[1_000_000]"),
        ("[1000000]", "[1e6]"),
        ("4000000", "4e6"),
        ("4000000", "4 MB"),
        ("4000000", "'4000000'"),
        ("float32", "torch.float32"),
        ("float32", "Float32"),
        ("float32", "float"),
        ("bfloat16", "bf16"),
        ("cuda", "cuda:0"),
    ];
    let mut files: Vec<_> = respelled.iter().map(|(from, to)| CLEAN.replace(from, to).into_bytes()).collect();
    files.push(format!("{CLEAN}---\n").into());
    files.push(
        CLEAN
            .replace("float32, device: cuda", "float32, <<: &gpu {device: cuda}")
            .replace("16, device: cuda", "16, <<: *gpu")
            .into(),
    );
    files.push(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    files.push(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_be_bytes).collect());
    for bytes in files {
        project.write("a.yaml", &bytes);
        assert_eq!(project.json("check a.yaml", 0), clean, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn other_names_and_lines_give_the_same_golden() {
    let golden = |file: &str, text: &str| {
        let project = Project::new(&[(&format!("cases/{file}"), text)]);
        project.run("check --bless", 0);
        project.read(&format!("golden/{file}.golden"))
    };
    let clean = golden("a.yaml", CLEAN);
    for file in ["a.yml", "a.YAML", "模型 1/größe.yaml"] {
        assert_eq!(golden(file, CLEAN), clean, "{file}");
    }
    for text in [format!("---\n{CLEAN}"), format!("# notes\n---\n\n{CLEAN}...\n"), CLEAN.replace("bfloat16", "half")] {
        assert_eq!(golden("a.yaml", &text), clean, "{text}");
    }
}
