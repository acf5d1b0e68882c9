//! The paths of a repository's files.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use memspec_http::{Failure, Reply, hub::PATIENCE, persist};
use serde::{Deserialize, de::DeserializeOwned};
use ureq::http::StatusCode;
use url::Url;

use super::{
    address::Address,
    client::{Client, Refusal},
};

const MAX_PAGE_BYTES: u64 = 64 << 20;
const MAX_PAGES: usize = 10_000;

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
}

#[derive(Deserialize)]
struct Summary {
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

/// At least the files at or under the address's path.
pub(super) fn files(client: &Client, Address { kind, owner, name, revision, path }: &Address) -> Result<Vec<String>> {
    let api = |parts: &[&str]| client.url(["api", kind, owner, name].iter().chain(parts).copied());
    let mut tree = if path.is_empty() { api(&["tree", revision]) } else { api(&["tree", revision, path]) };
    tree.set_query(Some("recursive=true"));
    let (mut entries, mut next): (Vec<Entry>, _) = match page(client, &tree) {
        // A file has no tree, and some mirrors serve none. The summary has both, but is cut short in a large repository.
        Err(error) if Refusal::has_status(&error, StatusCode::NOT_FOUND) => {
            let (Summary { siblings }, _) = page(client, &api(&["revision", revision]))?;
            return Ok(siblings.into_iter().map(|sibling| sibling.rfilename).collect());
        }
        first => first?,
    };
    let mut asked = HashSet::from([tree]);
    while let Some(url) = next {
        ensure!(asked.insert(url.clone()) && asked.len() <= MAX_PAGES, "the server's list of files does not end");
        let more: Vec<Entry>;
        (more, next) = page(client, &url)?;
        entries.extend(more);
    }
    Ok(entries.into_iter().filter(|entry| entry.kind == "file").map(|entry| entry.path).collect())
}

/// With the address of the next one.
fn page<T: DeserializeOwned>(client: &Client, url: &Url) -> Result<(T, Option<Url>)> {
    persist(PATIENCE, || {
        let mut reply = client.get(url, None)?.reply;
        let body = reply.body_mut().with_config().limit(MAX_PAGE_BYTES).read_to_vec();
        let body = body.map_err(|error| Failure::of_transport(error, "cannot read the list of files".into()))?;
        let page = serde_json::from_slice(&body).context("the server's answer is not a list of files")?;
        Ok((page, next_link(&reply).map(|link| client.linked(url, link)).transpose()?))
    })
}

/// From a header such as `Link: <first>; rel="prev", <third>; rel="next"`.
fn next_link(reply: &Reply) -> Option<&str> {
    let headers = reply.headers().get_all("Link").iter().filter_map(|value| value.to_str().ok());
    let mut links = headers.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| matches!(parameter.trim(), r#"rel="next""# | "rel=next");
    links.find(|(_, parameters)| parameters.split([';', ',']).any(is_next)).map(|(link, _)| link)
}
