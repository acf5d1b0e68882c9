//! A model's repository on the Hugging Face Hub, or on the mirror that `HF_ENDPOINT` names.

use std::{env, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use ureq::{
    Agent, Body,
    http::{Response, StatusCode},
    tls::{RootCerts, TlsConfig},
};
use url::Url;

use super::{remote::Remote, select, source::Scope};
use crate::words::shortened;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const MAX_REDIRECTS: usize = 10;
const MAX_LISTING_BYTES: u64 = 64 << 20;

pub(super) struct Repository {
    client: Client,
    /// `owner/name`.
    id: String,
    revision: String,
    /// Empty, or ending in `/`.
    folder: String,
}

#[derive(Deserialize)]
struct Listing {
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl Repository {
    pub fn open(address: &str) -> Result<(Self, Scope)> {
        let (id, revision, path) = parse(address).context("expected hf://OWNER/NAME[@REVISION][/PATH]")?;
        let mut repository = Self { client: Client::from_environment()?, id, revision, folder: String::new() };
        // A file that is named like a checkpoint needs no listing.
        let files = if select::is_checkpoint(&path) { vec![path.clone()] } else { repository.list()? };
        if files.contains(&path) {
            let (folder, name) = select::split(&path);
            repository.folder = folder.into();
            return Ok((repository, Scope::File(name.into())));
        }
        repository.folder = if path.is_empty() { path } else { path + "/" };
        let inside: Vec<_> = files.iter().filter_map(|file| file.strip_prefix(&repository.folder)).collect();
        ensure!(!inside.is_empty(), "the repository has no such file or folder");
        let near = inside.into_iter().filter(|name| name.matches('/').count() < 2).map(String::from).collect();
        Ok((repository, Scope::Folder(near)))
    }

    pub fn file(&self, name: &str) -> Result<Remote> {
        let path = format!("{}{name}", self.folder);
        let parts = self.id.split('/').chain(["resolve", &self.revision]).chain(path.split('/'));
        Remote::open(self.client.clone(), self.client.url(parts))
    }

    pub fn describe(&self, name: &str) -> String {
        let revision = if self.revision == "main" { String::new() } else { format!("@{}", self.revision) };
        format!("hf://{}{revision}/{}{name}", self.id, self.folder).trim_end_matches('/').into()
    }

    fn list(&self) -> Result<Vec<String>> {
        let parts = ["api", "models"].into_iter().chain(self.id.split('/')).chain(["revision", &self.revision]);
        let (_, mut reply) = self.client.get(self.client.url(parts), None)?;
        let listing = reply.body_mut().with_config().limit(MAX_LISTING_BYTES).read_json::<Listing>();
        let listing = listing.context("the server's answer is not a list of a model's files")?;
        Ok(listing.siblings.into_iter().map(|sibling| sibling.rfilename).collect())
    }
}

/// The repository, the revision and the path. A revision is `refs/KIND/NAME`, or has `%2F` for any slash.
fn parse(address: &str) -> Option<(String, String, String)> {
    let parts: Vec<_> = address.trim_end_matches('/').split('/').collect();
    let [owner, name, rest @ ..] = &parts[..] else { return None };
    let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
    let (more, path) = rest.split_at_checked(if revision == "refs" { 2 } else { 0 })?;
    let revision = percent_decode_str(&[&[revision], more].concat().join("/")).decode_utf8().ok()?.into_owned();
    let is_valid = [owner, &name, &&*revision].into_iter().chain(path).all(|part| !matches!(*part, "" | "." | ".."));
    is_valid.then(|| (format!("{owner}/{name}"), revision, path.join("/")))
}

#[derive(Clone)]
pub(super) struct Client {
    agent: Agent,
    endpoint: Url,
    token: Option<String>,
}

impl Client {
    fn from_environment() -> Result<Self> {
        let variable = |name| Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        let endpoint = Url::parse(&variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into())).ok();
        let endpoint = endpoint.filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = endpoint.context("HF_ENDPOINT is not an http:// or https:// address")?;
        let token = variable("HF_TOKEN");
        let is_plain = |token: &String| token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(token.iter().all(is_plain), "HF_TOKEN has a character that no token has");
        let config = Agent::config_builder()
            .user_agent(concat!("memspec/", env!("CARGO_PKG_VERSION")))
            // The system's authorities include that of a company's proxy or mirror.
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_connect(Some(Duration::from_secs(20)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_global(Some(Duration::from_secs(300)))
            .http_status_as_error(false)
            .max_redirects(0);
        Ok(Self { agent: config.build().into(), endpoint, token })
    }

    fn url<'a>(&self, parts: impl Iterator<Item = &'a str>) -> Url {
        let mut url = self.endpoint.clone();
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().extend(parts);
        url
    }

    /// Returns where the redirects led. They are followed here so that the token goes along exactly when the scheme,
    /// host and port are the endpoint's. Messages never show an address in full, since it may be signed.
    pub fn get(&self, mut url: Url, range: Option<&str>) -> Result<(Url, Response<Body>)> {
        for _ in 0..=MAX_REDIRECTS {
            let (mut request, origin) = (self.agent.get(url.as_str()), url.origin());
            if let Some(token) = self.token.as_ref().filter(|_| origin == self.endpoint.origin()) {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            if let Some(range) = range {
                request = request.header("Range", range).header("Accept-Encoding", "identity");
            }
            let reply = request.call().with_context(|| format!("cannot reach {}", origin.ascii_serialization()))?;
            match (reply.status(), header(&reply, "Location")) {
                (status, Some(location)) if status.is_redirection() => {
                    let next = url.join(location).context("the server redirects to an invalid address")?;
                    ensure!(next.scheme() == "https" || url.scheme() == "http", "the server redirects away from HTTPS");
                    url = next;
                }
                (status, _) if status.is_success() || status == StatusCode::RANGE_NOT_SATISFIABLE => {
                    return Ok((url, reply));
                }
                _ if origin == self.endpoint.origin() => return Err(self.refusal(&reply)),
                (status, _) => bail!("{} answered {status}", origin.ascii_serialization()),
            }
        }
        bail!("the server redirects more than {MAX_REDIRECTS} times")
    }

    fn refusal(&self, reply: &Response<Body>) -> anyhow::Error {
        let access = if self.token.is_some() { "HF_TOKEN does not give access to it" } else { "HF_TOKEN is not set" };
        let cause = match (header(reply, "X-Error-Code"), reply.status().as_u16()) {
            (Some("GatedRepo"), _) => format!("the repository is gated, and {access}; accept its terms on its page"),
            (Some("RevisionNotFound"), _) => "the repository has no such revision".into(),
            (Some("EntryNotFound"), _) => "the repository has no such file".into(),
            // The Hub does not tell strangers which private repositories exist.
            (Some("RepoNotFound"), _) | (_, 401 | 403 | 404) => {
                format!("it does not exist, or it is private or gated and {access}")
            }
            (_, 429) => "too many requests; try again later".into(),
            _ => shortened(header(reply, "X-Error-Message").unwrap_or("the request failed"), 200).into(),
        };
        anyhow!("{cause} (the server answered {})", reply.status())
    }
}

pub(super) fn header<'a>(reply: &'a Response<Body>, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}
