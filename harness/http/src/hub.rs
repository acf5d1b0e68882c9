//! Where the Hugging Face Hub is, and how its redirects are followed, for `size` and for a script's relay alike.

use std::{env, time::Duration};

use anyhow::{Context, Result, ensure};
use url::Url;

pub const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
pub const MAX_REDIRECTS: usize = 10;
/// Long enough to wait out a rate limit, whose window is five minutes.
pub const PATIENCE: Duration = Duration::from_secs(360);

/// The mirror that `HF_ENDPOINT` names, or else the Hub itself.
pub fn endpoint() -> Result<Url> {
    let mirror = env::var("HF_ENDPOINT").ok().filter(|mirror| !mirror.trim().is_empty());
    let endpoint = Url::parse(mirror.as_deref().map_or(DEFAULT_ENDPOINT, str::trim)).ok();
    let endpoint = endpoint.filter(|url| matches!(url.scheme(), "http" | "https"));
    endpoint.context("HF_ENDPOINT is not an http:// or https:// address")
}

/// Where a link or a redirect in the reply from `base` leads.
pub fn resolved(base: &Url, link: &str) -> Result<Url> {
    let url = base.join(link).context("the server points to an invalid address")?;
    ensure!(url.scheme() == "https" || base.scheme() == "http", "the server points away from HTTPS");
    Ok(url)
}

/// All of an address that a message may show, since the rest may be signed.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
