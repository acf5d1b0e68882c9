//! `memspec tune`.

#[derive(clap::Args)]
pub struct Tune {}

impl Tune {
    pub fn run(self) -> anyhow::Result<bool> {
        anyhow::bail!("not built yet")
    }
}
