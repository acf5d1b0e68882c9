//! Keeps one comment up to date on a pull request, through GitHub's REST API.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use ureq::{Agent, RequestBuilder};

const PAGE_SIZE: usize = 100;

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
    pub fn comment(&self, id: &str, text: &str, is_news: bool) -> Result<(), ureq::Error> {
        let agent: Agent = Agent::config_builder().timeout_global(Some(Duration::from_secs(30))).build().into();
        let marker = format!("<!-- memspec {} -->\n", id.escape_default().to_string().replace('>', "&gt;"));
        let issues = format!("{}/repos/{}/issues", self.api, self.repository);
        let comments = format!("{issues}/{}/comments", self.number);
        let body = json!({ "body": format!("{marker}{text}") });
        match self.find(&agent, &comments, &marker)? {
            Some(comment) => self.sign(agent.patch(format!("{issues}/comments/{comment}"))).send_json(body).map(drop),
            None if is_news => self.sign(agent.post(comments)).send_json(body).map(drop),
            None => Ok(()),
        }
    }

    /// Anyone can paste the marker, so the author has to be the token's user or, as a workflow's token has none, a bot.
    fn find(&self, agent: &Agent, comments: &str, marker: &str) -> Result<Option<u64>, ureq::Error> {
        let me = self
            .sign(agent.get(format!("{}/user", self.api)))
            .call()
            .and_then(|mut reply| reply.body_mut().read_json::<User>())
            .ok();
        let is_me = |user: &User| me.as_ref().map_or(user.kind == "Bot", |me| me.login == user.login);
        for page in 1.. {
            let mut reply = self.sign(agent.get(format!("{comments}?per_page={PAGE_SIZE}&page={page}"))).call()?;
            let listed: Vec<Comment> = reply.body_mut().read_json()?;
            let ours = listed
                .iter()
                .find(|comment| comment.body.starts_with(marker) && comment.user.as_ref().is_some_and(is_me));
            if ours.is_some() || listed.len() < PAGE_SIZE {
                return Ok(ours.map(|comment| comment.id));
            }
        }
        Ok(None)
    }

    fn sign<Body>(&self, request: RequestBuilder<Body>) -> RequestBuilder<Body> {
        request
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Accept", "application/vnd.github+json")
    }
}
