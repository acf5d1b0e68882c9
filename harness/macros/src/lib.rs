//! The part of `memspec_core::case_tests!` that needs the names of files as identifiers.

#![forbid(unsafe_code)]

use std::{
    collections::{BTreeMap, HashSet},
    env,
    path::{Path, PathBuf},
};

use proc_macro::TokenStream;
use walkdir::WalkDir;

/// `tests_of!(NAME "FOLDER" "SKIPPED"…)` is a module `NAME` that mirrors the folder, less the skipped subfolders. Each
/// case file is a test that calls the function `NAME` with its path in the folder. `FILES` lists those paths.
#[proc_macro]
pub fn tests_of(input: TokenStream) -> TokenStream {
    // None of the paths has a quote in it, and only those of Windows have an escape.
    let mut words = input.into_iter().map(|token| token.to_string().trim_matches('"').replace(r"\\", r"\"));
    let (name, folder) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(&folder);
    let skipped: Vec<_> = words.collect();
    let code = match case_files(&root) {
        Err(error) => format!("compile_error!({:?});", error.to_string()),
        Ok(files) if files.is_empty() => format!("compile_error!({:?});", format!("{folder} has no case files")),
        Ok(mut files) => {
            files.retain(|file| !skipped.iter().any(|subfolder| file.starts_with(subfolder)));
            // Naming a file makes cargo build again when it is gone.
            let watch = |file| format!("const _: &[u8] = include_bytes!({:?});", root.join(file));
            let watches: String = files.iter().map(watch).collect();
            let tests = tests(&Vec::from_iter(files.iter().map(PathBuf::as_path)), 0, &format!("super::{name}"));
            let list = format!("#[allow(dead_code)] pub(super) const FILES: &[&str] = &{files:?};");
            format!("#[cfg(test)] #[allow(non_snake_case)] mod {name} {{ {list} {watches} {tests} }}")
        }
    };
    code.parse().expect("every name is an identifier, and every path a string")
}

/// The files that `suite::load` takes from a folder.
fn case_files(root: &Path) -> walkdir::Result<Vec<PathBuf>> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let entries: Vec<_> = entries.filter_entry(|entry| !is_hidden(entry)).collect::<Result<_, _>>()?;
    let is_yaml = |path: &&Path| {
        path.extension().is_some_and(|found| ["yaml", "yml"].iter().any(|known| found.eq_ignore_ascii_case(known)))
    };
    let files = entries.iter().filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::path).filter(is_yaml);
    Ok(files.filter_map(|path| Some(path.strip_prefix(root).ok()?.into())).collect())
}

/// The items for files that share their first `depth` folders. `run` is the path of the function that they call.
fn tests(files: &[&Path], depth: usize, run: &str) -> String {
    let (mut code, mut taken) = (String::new(), HashSet::from(["FILES".into()]));
    let mut folders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &file in files {
        match file.parent().and_then(|folder| folder.iter().nth(depth)) {
            Some(folder) => folders.entry(folder).or_default().push(file),
            None => {
                let name = identifier(&file.file_stem().unwrap_or_default().to_string_lossy(), &mut taken);
                code += &format!("#[test] fn {name}() {{ {run}({file:?}) }}");
            }
        }
    }
    for (folder, files) in folders {
        let name = identifier(&folder.to_string_lossy(), &mut taken);
        code += &format!("mod {name} {{ {} }}", tests(&files, depth + 1, &format!("super::{run}")));
    }
    code
}

/// The name as a raw identifier, so that it may be a keyword, and unlike those that are `taken`.
fn identifier(name: &str, taken: &mut HashSet<String>) -> String {
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    while ["_", "crate", "self", "Self", "super"].contains(&&*name) || !taken.insert(name.clone()) {
        name.push('_');
    }
    format!("r#{name}")
}
