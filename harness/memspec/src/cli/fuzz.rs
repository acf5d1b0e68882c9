//! `memspec fuzz`.

#[derive(clap::Args)]
pub struct Fuzz {}

impl Fuzz {
    pub fn run(self) -> anyhow::Result<bool> {
        anyhow::bail!("not built yet")
    }
}
