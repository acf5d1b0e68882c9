//! `memspec replay`.

#[derive(clap::Args)]
pub struct Replay {}

impl Replay {
    pub fn run(self) -> anyhow::Result<bool> {
        anyhow::bail!("not built yet")
    }
}
