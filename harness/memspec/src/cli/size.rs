//! `memspec size`.

#[derive(clap::Args)]
pub struct Size {}

impl Size {
    pub fn run(self) -> anyhow::Result<bool> {
        anyhow::bail!("not built yet")
    }
}
