//! Keeps one comment up to date on a pull request, through GitHub's REST API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use memspec_core::words::shortened;
use memspec_http::{Failure, Reply, header, named_wait, persist};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use ureq::{
    Agent,
    http::{Method, Request},
};

const PAGE_SIZE: usize = 100;
/// GitHub refuses a comment of more than 65,536 characters.
const MAX_COMMENT_BYTES: usize = 65_000;
const MAX_PAGE_BYTES: u64 = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
/// Long enough for a secondary rate limit, which lasts a minute. A job should not wait out an hourly one.
const PATIENCE: Duration = Duration::from_secs(90);
/// How long a comment whose posting seemed to fail gets to appear.
const SETTLING: Duration = Duration::from_secs(2);

pub struct PullRequest {
    pub api: String,
    /// `owner/name`.
    pub repository: String,
    pub number: u64,
    pub token: String,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    #[serde(default)]
    body: String,
    /// A deleted account has none.
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(rename = "type")]
    kind: String,
}

impl PullRequest {
    /// Rewrites the comment that has this `id`. If there is none, `is_news` decides whether to start one.
    pub fn comment(&self, id: &str, text: &str, is_news: bool) -> Result<()> {
        let api = Api { agent: memspec_http::agent(TIMEOUT), root: &self.api, token: &self.token };
        let marker = format!("<!-- memspec {} -->\n", id.escape_default().to_string().replace('>', "&gt;"));
        let issues = format!("repos/{}/issues", self.repository);
        let comments = format!("{issues}/{}/comments", self.number);
        let body = json!({ "body": within_limit(format!("{marker}{text}")) });
        let me = api.user()?;
        // GitHub may carry out a request and yet answer 5xx, so each try at posting looks for the comment first.
        persist(PATIENCE, || match api.find(&comments, &marker, me.as_ref())? {
            Some(comment) => {
                let comment = format!("{issues}/comments/{comment}");
                Ok(persist(PATIENCE, || api.write(Method::PATCH, &comment, &body))?)
            }
            None if is_news => api.write(Method::POST, &comments, &body).map_err(|failure| match failure {
                Failure::Passing(error, None) => Failure::Passing(error, Some(SETTLING)),
                other => other,
            }),
            None => Ok(()),
        })
    }
}

/// Cuts between lines, so that no code span is left open.
fn within_limit(text: String) -> String {
    if text.len() <= MAX_COMMENT_BYTES {
        return text;
    }
    let end = text.as_bytes()[..MAX_COMMENT_BYTES].iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
    format!("{}\n\n… The job summary has the rest.\n", &text[..end])
}

struct Api<'a> {
    agent: Agent,
    root: &'a str,
    token: &'a str,
}

impl Api<'_> {
    /// A workflow's token has no user, and is refused.
    fn user(&self) -> Result<Option<User>> {
        persist(PATIENCE, || match self.read("user") {
            Err(Failure::Lasting(_)) => Ok(None),
            outcome => outcome.map(Some),
        })
    }

    /// Anyone can paste the marker, so the author has to be the token's user or, if it has none, a bot.
    fn find(&self, comments: &str, marker: &str, me: Option<&User>) -> Result<Option<u64>> {
        let is_me = |user: &User| me.map_or(user.kind == "Bot", |me| me.login == user.login);
        let is_ours = |comment: &&Comment| comment.body.starts_with(marker) && comment.user.as_ref().is_some_and(is_me);
        for page in 1.. {
            let page = format!("{comments}?per_page={PAGE_SIZE}&page={page}");
            let listed: Vec<Comment> = persist(PATIENCE, || self.read(&page))?;
            let ours = listed.iter().find(is_ours);
            if ours.is_some() || listed.len() < PAGE_SIZE {
                return Ok(ours.map(|comment| comment.id));
            }
        }
        Ok(None)
    }

    fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let body = self.send(Method::GET, path, ())?.body_mut().with_config().limit(MAX_PAGE_BYTES).read_to_vec();
        let body = body.map_err(|error| Failure::of_transport(error, "cannot read GitHub's answer".into()))?;
        Ok(serde_json::from_slice(&body).context("GitHub's answer is not what its API describes")?)
    }

    fn write(&self, method: Method, path: &str, body: &Value) -> Result<(), Failure> {
        self.send(method, path, body.to_string()).map(drop)
    }

    fn send(&self, method: Method, path: &str, body: impl ureq::AsSendBody) -> Result<Reply, Failure> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/{path}", self.root))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Accept", "application/vnd.github+json")
            .header("Content-Type", "application/json");
        let reply = self.agent.run(request.body(body).context("GITHUB_API_URL or the token is malformed")?);
        let reply = reply.map_err(|error| Failure::of_transport(error, "cannot reach GitHub".into()))?;
        if reply.status().is_success() { Ok(reply) } else { Err(refusal(reply)) }
    }
}

/// GitHub answers 403 both to a token that lacks a right and to one that is over a rate limit.
fn refusal(mut reply: Reply) -> Failure {
    let body: Value = serde_json::from_str(&memspec_http::explanation(&mut reply)).unwrap_or_default();
    let message = body["message"].as_str().map(|words| format!(": {}", shortened(words, 300))).unwrap_or_default();
    let answer = format!("GitHub answered {}{message}", reply.status());
    let wait = named_wait(&reply);
    let is_limited = wait.is_some()
        || header(&reply, "X-RateLimit-Remaining") == Some("0")
        || message.to_lowercase().contains("rate limit");
    match (reply.status().as_u16(), is_limited) {
        (429, _) | (403, true) => {
            let error = anyhow!("the token is over a rate limit ({answer})");
            // Guessing when a limit ends can get the token banned.
            if wait.is_some() { Failure::Passing(error, wait) } else { Failure::Lasting(error) }
        }
        (403 | 404, _) => {
            anyhow!("the token may not comment, as in a fork or without `pull-requests: write` ({answer})").into()
        }
        _ => Failure::of_reply(&reply, anyhow!(answer)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_comment_is_cut_between_lines() {
        let line = "- `@team é`\n";
        assert_eq!(within_limit(line.into()), line);
        let cut = within_limit(line.repeat(10_000));
        let (kept, rest) = cut.rsplit_once("\n\n").unwrap();
        assert!(cut.len() <= 65_536 && kept.lines().all(|kept| kept == line.trim_end()) && rest.contains("summary"));
    }
}
