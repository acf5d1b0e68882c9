//! Runs the suite and the recorded cases on each library that is at hand, and writes `reports/conformance.md`.

mod column;
mod costs;
mod page;

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use column::Column;
use memspec::{
    Level,
    report::{Palette, Report, text},
};
use xshell::{Shell, cmd};

/// Kept beside the page, so that a run with only some of the libraries leaves the others' columns as they are.
const COLUMNS: &str = "reports/conformance.json";
const RECORDED: &str = "reports/conformance";
const PAGE: &str = "reports/conformance.md";
const NUMPY_LACKS: &str = "harness/adapters/python/numpy.lacks.yaml";
const MLX_KNOWN: &str = "harness/adapters/python/mlx.known.yaml";
pub const LEVELS: &[Level] = &[Level::Exact, Level::Observable];

/// The options that give cargo an adapter which is built apart from the workspace.
pub fn built_apart(library: &str) -> [String; 2] {
    [format!("--manifest-path=harness/adapters/{library}/Cargo.toml"), format!("--target-dir=target/{library}")]
}

#[derive(clap::Args)]
pub struct Libraries {
    /// A Python environment with PyTorch, NumPy and MLX; repeat it for other releases [default: whichever the active one has]
    #[arg(long, value_name = "PATH")]
    python: Vec<PathBuf>,
    /// Also build and run burn, which takes minutes and needs a Vulkan driver, such as Mesa's lavapipe
    #[arg(long)]
    burn: bool,
}

impl Libraries {
    /// The first interpreter, if it has this package.
    pub fn with(&self, shell: &Shell, package: &str) -> Result<Option<PathBuf>> {
        let first = self.python.first().map(std::path::absolute).transpose()?;
        let python = first.map_or("python3".into(), |path| if path.is_dir() { path.join("bin/python") } else { path });
        Ok(is_installed(shell, &python, package).then_some(python))
    }
}

/// Each library must pass every case that its known differences do not name. PyTorch, the slowest, runs only at
/// `torch_levels`.
pub fn run(shell: &Shell, libraries @ Libraries { python, burn }: &Libraries, torch_levels: &[Level]) -> Result<()> {
    let memspec = crate::release_binary(shell)?;

    let mut targets: Vec<Vec<String>> = Vec::new();
    let mut add = |options: &[&str]| targets.push(options.iter().map(|&option| option.into()).collect());
    add(&["reference"]);
    let pythons = python.iter().map(|path| Ok(std::path::absolute(path)?.display().to_string()));
    let pythons = pythons.collect::<Result<Vec<_>>>()?;
    pythons.iter().for_each(|python| add(&["torch", "--python", python]));
    match pythons.first() {
        Some(python) => add(&["numpy", "--known", NUMPY_LACKS, "--python", python]),
        None => [&["torch"][..], &["numpy", "--known", NUMPY_LACKS]]
            .into_iter()
            .filter(|options| is_installed(shell, "python3".as_ref(), options[0]))
            .for_each(&mut add),
    }
    let first = pythons.first().map_or("python3", String::as_str);
    if libraries.with(shell, "mlx.core")?.is_some() {
        add(&["mlx", "--known", MLX_KNOWN, "--python", first]);
    }
    for library in ["candle"].into_iter().chain(burn.then_some("burn")) {
        let options = built_apart(library);
        cmd!(shell, "cargo build --locked {options...}").run()?;
        add(&[
            &format!("target/{library}/debug/memspec-{library}"),
            "--known",
            &format!("harness/adapters/{library}/known.yaml"),
        ]);
    }

    let mut columns: Vec<Column> = match shell.path_exists(COLUMNS) {
        true => serde_json::from_str(&shell.read_file(COLUMNS)?).with_context(|| format!("cannot read {COLUMNS}"))?,
        false => Vec::new(),
    };
    let mut holds = true;
    let levels = |target: &[String]| match target[0].as_str() {
        "torch" => torch_levels,
        // It has no one layout to be held to: that depends on what it evaluates together.
        "mlx" => &[Level::Observable],
        _ => LEVELS,
    };
    let mut reference = None;
    for (target, level) in targets.iter().flat_map(|target| levels(target).iter().map(move |level| (target, level))) {
        let level = level.to_string();
        let check = cmd!(shell, "{memspec} check cases {RECORDED} --format json --level {level} --target {target...}");
        let report = Report::parse(check.ignore_status().read()?.as_bytes())
            .with_context(|| format!("there is no report from {}", target.join(" ")))?;
        match report.holds() {
            true => println!("{}", report.tally()),
            false => text::write(&report, false, Palette::Plain, &mut io::stdout())?,
        }
        holds &= report.holds();
        let column = Column::of(&report, reference.get_or_insert_with(|| report.clone()));
        columns.retain(|old| (&old.title, old.level) != (&column.title, column.level));
        columns.push(column);
    }
    ensure!(holds, "a library differs in a way that its list does not explain, so {PAGE} was left as it is");
    columns.sort_by_key(Column::rank);
    shell.write_file(COLUMNS, serde_json::to_string_pretty(&columns)? + "\n")?;
    Ok(shell.write_file(PAGE, page::render(&columns))?)
}

pub fn is_installed(shell: &Shell, python: &Path, package: &str) -> bool {
    let import = format!("import {package}");
    let found = cmd!(shell, "{python} -c {import}").quiet().ignore_stderr().run().is_ok();
    if !found {
        eprintln!("{} has no {package}, so what needs it is not checked.", python.display());
    }
    found
}
