//! Pairs what the ranks post: the nth post of each member on a channel belongs to one exchange.

use std::collections::{BTreeMap, VecDeque};

use memspec_core::words::ranges;

use super::Rank;

pub type Ticket = u64;

pub struct Post {
    /// All members must make the same.
    pub call: String,
    pub site: String,
    pub payload: Vec<u8>,
    /// What its reply is to bear, if it wants one.
    pub ticket: Option<Ticket>,
}

pub struct Exchange {
    members: Vec<Rank>,
    posts: BTreeMap<Rank, Post>,
    /// Its place among all that were begun.
    order: u64,
}

/// For whom, and what.
pub type Reply = (Rank, Ticket, Vec<u8>);

#[derive(Default)]
pub struct Exchanges {
    open: BTreeMap<String, VecDeque<Exchange>>,
    begun: u64,
}

impl Exchanges {
    /// Gives the replies if that completes an exchange, or says why it never can.
    pub fn post(&mut self, channel: String, members: Vec<Rank>, rank: Rank, post: Post) -> Result<Vec<Reply>, String> {
        let queue = self.open.entry(channel).or_default();
        let place = queue.partition_point(|exchange| exchange.posts.contains_key(&rank));
        if place == queue.len() {
            self.begun += 1;
            queue.push_back(Exchange { members, posts: BTreeMap::new(), order: self.begun });
        }
        let exchange = &mut queue[place];
        if let Some((&other, theirs)) = exchange.posts.iter().find(|(_, theirs)| theirs.call != post.call) {
            let mut both = [(other, theirs), (rank, &post)].map(|(rank, post)| (rank, post.describe(rank)));
            both.sort();
            return Err(format!("{} does not match {}", both[0].1, both[1].1));
        }
        exchange.posts.insert(rank, post);
        let is_complete = exchange.missing().is_empty();
        Ok(is_complete.then(|| queue.remove(place)).flatten().map(|mut done| done.answer()).unwrap_or_default())
    }

    /// Answers an exchange with the parts that it has. A poll is then over, while a collective must still be matched.
    pub fn give_up(&mut self, rank: Rank, ticket: Ticket) -> Vec<Reply> {
        for queue in self.open.values_mut() {
            if let Some(place) = queue.iter().position(|exchange| exchange.has(rank, ticket)) {
                let post = queue[place].posts.get_mut(&rank).expect("it has the ticket");
                if post.call.is_empty() {
                    return queue.remove(place).map(|mut poll| poll.answer()).unwrap_or_default();
                }
                post.ticket = None;
                return vec![(rank, ticket, Vec::new())];
            }
        }
        Vec::new()
    }

    pub fn find(&self, rank: Rank, ticket: Ticket) -> Option<&Exchange> {
        self.open.values().flatten().find(|exchange| exchange.has(rank, ticket))
    }

    pub fn oldest(&self) -> Option<&Exchange> {
        self.open.values().flatten().min_by_key(|exchange| exchange.order)
    }
}

impl Post {
    fn describe(&self, rank: Rank) -> String {
        format!("rank {rank}'s {} at {}", self.call, self.site)
    }
}

impl Exchange {
    pub fn missing(&self) -> Vec<Rank> {
        self.members.iter().copied().filter(|member| !self.posts.contains_key(member)).collect()
    }

    pub fn describe(&self) -> String {
        let (&rank, post) = self.posts.first_key_value().expect("a post began it");
        let missing = self.missing();
        format!(
            "{} waits for rank{} {}",
            post.describe(rank),
            if missing.len() > 1 { "s" } else { "" },
            ranges(&missing)
        )
    }

    fn has(&self, rank: Rank, ticket: Ticket) -> bool {
        self.posts.get(&rank).is_some_and(|post| post.ticket == Some(ticket))
    }

    fn answer(&mut self) -> Vec<Reply> {
        let mut parts = Vec::new();
        for (rank, Post { payload, .. }) in &self.posts {
            parts.extend([*rank, payload.len() as u64].map(u64::to_le_bytes).as_flattened());
            parts.extend(payload);
        }
        self.posts.iter().filter_map(|(&rank, post)| Some((rank, post.ticket?, parts.clone()))).collect()
    }
}
