//! What memspec makes of the ranks' requests. It knows what each waits for, and so when none of them can go on.

use std::collections::{BTreeMap, BTreeSet};

use memspec_core::words::ranges;
use serde::{Deserialize, Serialize};

use super::{
    Layout, Rank, Roster, Start,
    exchanges::{Exchange, Exchanges, Post, Reply, Ticket},
    roster::{MOST, Reason},
};

/// The ticket of the message that ends a process.
const END: Ticket = 0;

/// A process's connection.
pub type Line = usize;

/// As the probe's `switchboard` sends them.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Launch {
        machines: Option<(u64, u64)>,
        each: Option<u64>,
    },
    /// The launcher has seen a rank end.
    Ended {
        rank: Rank,
        has_failed: bool,
    },
    Cards {
        count: u64,
    },
    Join {
        rank: Rank,
        world: u64,
        site: String,
    },
    Post {
        channel: String,
        members: Vec<Rank>,
        call: String,
        site: String,
        wants_reply: bool,
    },
    Poll {
        topic: String,
    },
    Wait {
        on: Ticket,
        patience: Option<u64>,
    },
    Wish {
        ranks: Vec<Rank>,
        kind: Reason,
        site: String,
    },
    /// The probe is ending the rank, which has shown enough.
    Cut {},
}

/// What became of a launch's ranks.
#[derive(Debug, Clone, Default)]
pub struct Gathering {
    /// `None` if the command is no distributed job.
    pub layout: Option<Layout>,
    /// Whether memspec started the ranks, and so can start others.
    pub is_launched: bool,
    /// Why the ranks could not go on.
    pub impasse: Option<String>,
    /// With which the job must be launched again.
    pub next_roster: Option<Roster>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Waiting { on: Ticket, patience: Option<u64> },
    Gone,
}

#[derive(Default)]
pub struct Board {
    roster: Roster,
    gpus: Option<u64>,
    states: BTreeMap<Rank, State>,
    lines: BTreeMap<Rank, Line>,
    /// The ranks that wait for the rest to join, with the size of the world and where they wait.
    joining: BTreeMap<Rank, (Ticket, u64, String)>,
    exchanges: Exchanges,
    /// Whether the probe ended a rank early, as it had shown enough.
    is_cut: bool,
    has_failure: bool,
    is_broken_off: bool,
    pub gathering: Gathering,
    pub outbox: Vec<(Line, Ticket, Vec<u8>)>,
}

impl Board {
    pub fn new(roster: Roster, gpus: Option<u64>) -> Self {
        Self { roster, gpus, ..Self::default() }
    }

    pub fn handle(&mut self, line: Line, ticket: Ticket, request: Request, payload: Vec<u8>) {
        let rank = self.rank_on(line);
        match (request, rank) {
            (Request::Launch { machines, each }, _) => self.launch(line, ticket, machines, each),
            (Request::Ended { rank, has_failed }, _) => {
                self.states.insert(rank, State::Gone);
                self.has_failure |= has_failed;
            }
            (Request::Cards { count }, _) if self.gpus.is_none() && self.states.is_empty() && count <= MOST as u64 => {
                self.gathering.next_roster.get_or_insert_with(|| self.roster.clone()).cards = Some(count);
                self.break_off(None);
            }
            (Request::Join { rank, world, site }, _) => self.join(line, ticket, rank, world, site),
            (Request::Post { channel, members, call, site, wants_reply }, Some(rank)) => {
                self.post(channel, members, rank, Post { call, site, payload, ticket: wants_reply.then_some(ticket) });
            }
            (Request::Poll { topic }, Some(rank)) => {
                let post = Post { call: String::new(), site: String::new(), payload, ticket: Some(ticket) };
                self.post(topic, self.lines.keys().copied().collect(), rank, post);
            }
            (Request::Wait { on, patience }, Some(rank)) => {
                // Its reply may be on the way.
                if self.exchanges.find(rank, on).is_some() {
                    self.states.insert(rank, State::Waiting { on, patience });
                }
            }
            (Request::Wish { ranks, kind, site }, Some(rank)) => self.wish(rank, ticket, &ranks, kind, site),
            (Request::Cut {}, _) => self.is_cut = true,
            _ => self.answer(line, ticket, &()),
        }
        if self.is_broken_off {
            self.outbox.push((line, END, Vec::new()));
        }
        self.look_for_impasse();
    }

    pub fn hang_up(&mut self, line: Line) {
        if let Some(rank) = self.rank_on(line) {
            self.states.insert(rank, State::Gone);
            self.look_for_impasse();
        }
    }

    /// Whether some ranks wait for others, of which it is not known whether they will come.
    pub fn is_gathering(&self) -> bool {
        !(self.joining.is_empty() || self.gathering.is_launched || self.is_broken_off)
    }

    /// No more ranks will come. The rest are on other machines, if the user has said that there are so many cards.
    pub fn close_doors(&mut self) {
        let Some((_, &(_, world, _))) = self.joining.first_key_value() else { return };
        let (ranks, each): (BTreeSet<_>, _) = (self.joining.keys().copied().collect(), self.joining.len() as u64);
        if each < world && self.gpus.is_none_or(|gpus| gpus < world) {
            let advice = format!("; if they are on other machines, add --gpus {world}");
            return self
                .break_off(Some(self.describe_joining(0..world) + ", which the command does not start" + &advice));
        }
        let each = if world.is_multiple_of(each) { each } else { 1 };
        self.gathering.layout = Some(Layout { machines: world / each, each, cards: each, ranks, ..Layout::default() });
        self.admit();
    }

    /// Whether a rank that has joined is still at work.
    pub fn has_ranks(&self) -> bool {
        self.lines.keys().any(|rank| self.states[rank] != State::Gone)
    }

    /// Whether nothing that the ranks still do can make this launch one that fits.
    pub fn is_doomed(&self) -> bool {
        self.has_failure || self.is_broken_off || self.gathering.next_roster.is_some()
    }

    /// Whether the ranks were ended early, so that whatever started them has nothing more to show.
    pub fn is_over(&self) -> bool {
        (self.is_broken_off || self.is_cut) && !self.has_ranks()
    }

    fn launch(&mut self, line: Line, ticket: Ticket, machines: Option<(u64, u64)>, each: Option<u64>) {
        if !self.states.is_empty() {
            return self.break_off(Some(SEVERAL_JOBS.into()));
        }
        match Layout::of(machines, each, self.gpus) {
            Ok(layout) => {
                let layout = Layout { ranks: self.roster.ranks(layout.world()), ..layout };
                self.states = layout.ranks.iter().map(|&rank| (rank, State::Running)).collect();
                self.answer(line, ticket, &layout);
                (self.gathering.layout, self.gathering.is_launched) = (Some(layout), true);
            }
            Err(reason) => self.break_off(Some(reason)),
        }
    }

    fn join(&mut self, line: Line, ticket: Ticket, rank: Rank, world: u64, site: String) {
        if let Start::Scouting(python) = self.roster.start.clone() {
            self.gathering.next_roster.insert(self.roster.clone()).start = Start::ForEachCard(python);
            return self.break_off(None);
        }
        let layout = self.gathering.layout.as_ref();
        if self.lines.contains_key(&rank) {
            return self.break_off(Some(SEVERAL_JOBS.into()));
        }
        if rank >= world || layout.is_some_and(|layout| layout.world() != world || !layout.ranks.contains(&rank)) {
            return self.break_off(Some(format!(
                "at {site}, a process joins as rank {rank} of {world}, which the job does not expect"
            )));
        }
        self.lines.insert(rank, line);
        self.states.insert(rank, State::Waiting { on: ticket, patience: None });
        self.joining.insert(rank, (ticket, world, site));
        match layout {
            Some(layout) if layout.ranks.len() == self.joining.len() => self.admit(),
            None if world == self.joining.len() as u64 => self.close_doors(),
            _ => {}
        }
    }

    fn admit(&mut self) {
        let ranks = serde_json::to_vec(&Vec::from_iter(self.joining.keys())).expect("numbers are JSON");
        let joined = std::mem::take(&mut self.joining).into_iter();
        self.deliver(joined.map(|(rank, (ticket, ..))| (rank, ticket, ranks.clone())).collect());
    }

    fn post(&mut self, channel: String, members: Vec<Rank>, rank: Rank, post: Post) {
        match self.exchanges.post(channel, members, rank, post) {
            Ok(replies) => self.deliver(replies),
            Err(reason) => self.break_off(Some(format!("{NEVER}: {reason}"))),
        }
    }

    /// A rank whose wish is granted waits, while the others get as far as their own wishes.
    fn wish(&mut self, rank: Rank, ticket: Ticket, wished: &[Rank], reason: Reason, site: String) {
        let Gathering { layout: Some(layout), is_launched, next_roster, .. } = &mut self.gathering else { return };
        if reason == Reason::Stages && (layout.stages.len()..=MOST).contains(&wished.len()) {
            layout.stages = wished.into();
        }
        let is_news = wished.iter().any(|other| !layout.ranks.contains(other));
        let mut next = next_roster.clone().unwrap_or_else(|| self.roster.clone());
        if *is_launched && is_news && next.grant(rank, wished, reason, layout.world()) {
            next.because = Some(format!("for the sake of {site}"));
            *next_roster = Some(next);
            self.states.insert(rank, State::Waiting { on: ticket, patience: None });
        } else {
            self.answer(self.lines[&rank], ticket, &());
        }
    }

    fn look_for_impasse(&mut self) {
        let is_at_work = self.states.values().any(|&state| state == State::Running);
        if is_at_work || self.is_broken_off || self.is_gathering() {
            return;
        }
        if self.gathering.next_roster.is_some() {
            return self.break_off(None);
        }
        let waiting = self.states.iter().filter_map(|(&rank, state)| match *state {
            State::Waiting { on, patience } => Some((patience, rank, on)),
            _ => None,
        });
        if let Some((_, rank, ticket)) = waiting.clone().filter(|(patience, ..)| patience.is_some()).min() {
            let replies = self.exchanges.give_up(rank, ticket);
            return self.deliver(replies);
        }
        let mut waits: Vec<_> = waiting.filter_map(|(_, rank, on)| self.exchanges.find(rank, on)).collect();
        waits.extend(self.exchanges.oldest().filter(|_| waits.is_empty() && !self.is_cut));
        let describe = |exchange: &&Exchange| {
            let has_ended = exchange.missing().iter().all(|rank| self.states.get(rank) == Some(&State::Gone));
            exchange.describe() + if has_ended { ", which ended without it" } else { "" }
        };
        let mut lines = Vec::from_iter(BTreeSet::from_iter(waits.iter().map(describe)));
        lines.extend((!self.joining.is_empty()).then(|| self.describe_joining(self.states.keys().copied())));
        if !lines.is_empty() {
            let cause = if self.is_cut { CUT_SHORT } else { NEVER };
            self.break_off(Some(format!("{cause}: {}", lines[..lines.len().min(MAX_WAITS)].join("; "))));
        }
    }

    fn describe_joining(&self, expected: impl Iterator<Item = Rank>) -> String {
        let missing: Vec<_> = expected.filter(|rank| !self.joining.contains_key(rank)).collect();
        let (rank, (.., site)) = self.joining.first_key_value().expect("a rank is joining");
        format!("rank {rank}'s init_process_group at {site} waits for the ranks {}", ranges(&missing))
    }

    fn break_off(&mut self, impasse: Option<String>) {
        if !std::mem::replace(&mut self.is_broken_off, true) {
            self.gathering.impasse = impasse;
            self.outbox.extend(self.lines.values().map(|&line| (line, END, Vec::new())));
        }
    }

    fn deliver(&mut self, replies: Vec<Reply>) {
        for (rank, ticket, body) in replies {
            if matches!(self.states[&rank], State::Waiting { on, .. } if on == ticket) {
                self.states.insert(rank, State::Running);
            }
            self.outbox.push((self.lines[&rank], ticket, body));
        }
    }

    fn answer(&mut self, line: Line, ticket: Ticket, body: &impl Serialize) {
        self.outbox.push((line, ticket, serde_json::to_vec(body).expect("an answer is plain data")));
    }

    fn rank_on(&self, line: Line) -> Option<Rank> {
        self.lines.iter().find(|(_, other)| **other == line).map(|(&rank, _)| rank)
    }
}

const NEVER: &str = "a collective can never complete";
const CUT_SHORT: &str = "one rank was ended after its steps, and another had yet to take them";
const SEVERAL_JOBS: &str = "the command starts more than one distributed job; measure one at a time";
const MAX_WAITS: usize = 3;

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rank's line is its number, and the launcher's the next.
    fn job(world: u64) -> Board {
        let mut board = Board::new(Roster::default(), None);
        board.handle(world as Line, 1, Request::Launch { machines: Some((1, 1)), each: Some(world) }, vec![]);
        for rank in Roster::default().ranks(world) {
            board.handle(rank as Line, 1, Request::Join { rank, world, site: "a.py:1".into() }, vec![]);
        }
        board.outbox.clear();
        board
    }

    fn call(board: &mut Board, rank: Line, channel: &str, call: &str, patience: Option<u64>) {
        let (members, site) = (board.lines.keys().copied().collect(), format!("a.py:{}", 10 + rank));
        let post = Request::Post { channel: channel.into(), members, call: call.into(), site, wants_reply: true };
        board.handle(rank, 2, post, vec![rank as u8]);
        board.handle(rank, 3, Request::Wait { on: 2, patience }, vec![]);
    }

    fn impasse(board: &Board) -> &str {
        board.gathering.impasse.as_deref().unwrap_or_default()
    }

    #[test]
    fn ranks_that_wait_for_each_other_are_ended_with_both_lines() {
        let mut board = job(2);
        call(&mut board, 0, "one", "barrier", None);
        assert_eq!(impasse(&board), "");
        call(&mut board, 1, "other", "barrier", None);
        assert!(impasse(&board).ends_with("at a.py:10 waits for rank 1; rank 1's barrier at a.py:11 waits for rank 0"));
    }

    #[test]
    fn different_calls_never_complete() {
        let mut board = job(2);
        call(&mut board, 1, "one", "broadcast", None);
        call(&mut board, 0, "one", "barrier", None);
        assert!(impasse(&board).ends_with("rank 0's barrier at a.py:10 does not match rank 1's broadcast at a.py:11"));
    }

    #[test]
    fn a_rank_that_gave_up_waiting_goes_on_but_must_be_matched_by_the_end() {
        let mut board = job(2);
        call(&mut board, 0, "one", "all_reduce", Some(0));
        board.hang_up(1);
        assert_eq!((impasse(&board), &board.outbox[..]), ("", &[(0, 2, vec![])][..]));
        board.hang_up(0);
        assert!(impasse(&board).ends_with("waits for rank 1, which ended without it"));
    }

    #[test]
    fn a_rank_that_is_cut_excuses_what_is_unmatched_but_no_rank_that_waits() {
        for (patience, expected) in [(Some(0), ""), (None, CUT_SHORT)] {
            let mut board = job(2);
            call(&mut board, 1, "one", "broadcast", patience);
            board.handle(0, 2, Request::Cut {}, vec![]);
            [0, 1].into_iter().for_each(|line| board.hang_up(line));
            assert_eq!(impasse(&board).split(':').next(), Some(expected));
        }
    }

    #[test]
    fn a_job_is_launched_again_once_every_rank_has_come_to_rest() {
        let mut board = job(64);
        board.handle(0, 2, Request::Wish { ranks: vec![0, 32], kind: Reason::Stages, site: String::new() }, vec![]);
        board.handle(1, 2, Request::Wish { ranks: vec![1, 33], kind: Reason::Stages, site: String::new() }, vec![]);
        assert!(board.outbox.is_empty());
        call(&mut board, 63, "one", "barrier", None);
        assert_eq!(board.gathering.next_roster.as_ref().unwrap().ranks(64), [0, 1, 32, 33, 63].into());
        assert!(impasse(&board).is_empty() && board.outbox.iter().all(|&(_, ticket, _)| ticket == END));
    }
}
