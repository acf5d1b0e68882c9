//! A target in another process, which speaks the protocol of docs/adapters.md.

mod process;
mod python;
mod resident;
mod shadow;
mod wire;

use std::{
    process::Command,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use memspec_reference::Release;
use process::Process;
pub use python::{Python, known_differences};
use serde::de::DeserializeOwned;
use shadow::Shadow;
use wire::{Handshake, PROTOCOL, Reply, Request};

use super::{Answer, Run, Target};
use crate::{
    case::{Call, Device, Operation},
    fact::{Fact, Gap, Refusal, Value},
    report::Setup,
    words::{printable, shortened},
};

/// It keeps a process for each case that runs at once, and replaces one that breaks.
pub struct Adapter {
    // Declared first, so that the processes end before the files that `command` may own are removed.
    idle: Mutex<Vec<Process>>,
    command: Box<dyn Fn() -> Command + Send + Sync>,
    timeout: Duration,
    handshake: Handshake,
    facts: Vec<Fact>,
}

impl Adapter {
    /// Starts the first process, so that an adapter that cannot start is an error before any case runs.
    pub fn open(command: impl Fn() -> Command + Send + Sync + 'static, timeout: Duration) -> Result<Self> {
        let (process, handshake) = greet(command(), timeout).map_err(|error| match error.downcast::<Broken>() {
            Ok(Broken(text)) => anyhow!(text.lines().map(printable).collect::<Vec<_>>().join("\n  | ")),
            Err(error) => error,
        })?;
        let facts = handshake.facts.iter().filter_map(|fact| fact.parse().ok()).collect();
        Ok(Self { idle: Mutex::new(vec![process]), command: Box::new(command), timeout, handshake, facts })
    }
}

/// What an adapter did wrong, and on the following lines the end of its standard error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Broken(String);

impl Broken {
    fn of(process: Process, deed: &str) -> Self {
        Self(format!("the adapter {deed}\n{}", process.last_words()).trim_end().into())
    }
}

fn greet(command: Command, timeout: Duration) -> Result<(Process, Handshake)> {
    let program = printable(&command.get_program().to_string_lossy());
    let mut process = Process::spawn(command).with_context(|| format!("cannot start `{program}`"))?;
    let deed = match process.exchange(Vec::new(), timeout).and_then(|line| decode(&line)) {
        Ok(handshake @ Handshake { protocol: PROTOCOL, .. }) => return Ok((process, handshake)),
        Ok(Handshake { protocol, .. }) => format!("speaks protocol {protocol}, and this memspec speaks {PROTOCOL}"),
        Err(deed) => format!("did not start: it {deed}"),
    };
    Err(Broken::of(process, &deed).into())
}

fn decode<T: DeserializeOwned>(line: &[u8]) -> Result<T, String> {
    // serde would also take a list for a struct.
    let decoded = match line.trim_ascii_start() {
        [b'{', ..] => serde_json::from_slice(line).map_err(|error| error.to_string()),
        _ => Err("expected a JSON object".into()),
    };
    decoded.map_err(|why| garbled(&format!("{why}, in `{}`", shortened(String::from_utf8_lossy(line).trim(), 200))))
}

fn garbled(why: &str) -> String {
    format!("sent a garbled reply: {}", shortened(why, 500))
}

impl Target for Adapter {
    fn name(&self) -> &str {
        &self.handshake.name
    }

    fn setup(&self) -> Setup {
        Setup { version: Some(self.handshake.version.clone()), device: self.handshake.device.clone() }
    }

    fn release(&self) -> Option<Release> {
        Release::like(&self.handshake.version).filter(|_| self.handshake.pytorch)
    }

    fn lists_segments(&self) -> bool {
        false
    }

    fn times_round_trips(&self) -> bool {
        !self.handshake.timed
    }

    fn start(&self, device: &Device) -> Result<Box<dyn Run + '_>, Gap> {
        let idle = self.idle.lock().unwrap().pop();
        let process = match idle {
            Some(process) => process,
            None => greet((self.command)(), self.timeout).map_err(|error| Gap::Fault(format!("{error:#}")))?.0,
        };
        process.clear_log();
        let mut session = Session { adapter: self, process: Some(process), given_up: None };
        session.ask(&Request::start(device), Ok)?;
        Ok(Box::new(Shadowed(session, Shadow::start(device))))
    }
}

/// One case's use of a process, which goes back to the adapter unless it broke.
struct Session<'a> {
    adapter: &'a Adapter,
    process: Option<Process>,
    /// For the next step.
    given_up: Option<String>,
}

struct Shadowed<'a>(Session<'a>, Shadow);

impl Run for Shadowed<'_> {
    fn give_up(&mut self, name: &str) {
        self.0.given_up = self.0.adapter.handshake.has("gives_up").then(|| name.into());
    }

    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        let Self(session, shadow) = self;
        shadow.step(call, wanted, |wanted| session.step(call, wanted))
    }

    fn time(&mut self, call: &Call) -> Result<(Option<Refusal>, Duration), Gap> {
        let Self(session, shadow) = self;
        shadow.part();
        let (step, timed) = (session.encode(call)?, session.adapter.handshake.timed);
        let start = Instant::now();
        session.ask(&Request::Step { step, facts: &[], timed, gives_up: None }, |reply| {
            Ok((reply.error, if timed { reply.time()? } else { start.elapsed() }))
        })
    }
}

impl Session<'_> {
    fn encode(&self, call: &Call) -> Result<serde_json::Value, Gap> {
        if call.operation.paces_evaluation() && !self.adapter.handshake.has("lazy") {
            let of = Vec::from_iter(call.subject().map(String::from));
            return self.encode(&Call { out: None, of, operation: Operation::Inspect });
        }
        if let Some(what) = self.adapter.handshake.lacks(&call.operation) {
            return Err(Gap::Unsupported(format!("the target has no {what}")));
        }
        call.to_json().map_err(|_| Gap::Unsupported("an integer past 64 bits cannot be sent".into()))
    }

    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        let (step, facts) = (self.encode(call)?, &self.adapter.facts);
        let is_resident_wanted = wanted.contains(&Fact::Resident) && facts.contains(&Fact::RssGrowth);
        let wanted: Vec<_> = wanted.iter().copied().filter(|fact| facts.contains(fact)).collect();

        let locate = |reply: Reply| reply.pid.ok_or_else(|| "`pid` is missing".into());
        let is_measured = is_resident_wanted || wanted.contains(&Fact::RssGrowth);
        let pid = is_measured.then(|| self.ask(&Request::Locate {}, locate)).transpose()?;
        let before = pid.filter(|_| wanted.contains(&Fact::RssGrowth)).map(|pid| (pid, resident::settled(pid)));
        let request = Request::Step { step, facts: &wanted, timed: false, gives_up: self.given_up.take() };
        let mut answer = self.ask(&request, |reply| reply.answer(&wanted))?;
        if let Some((pid, before)) = before
            && !matches!(answer.facts.0.get(&Fact::RssGrowth), Some(Err(_)))
        {
            let growth = before.and_then(|before| Ok(resident::settled(pid)?.saturating_sub(before)));
            answer.facts.0.insert(Fact::RssGrowth, growth.map(Value::Number).map_err(Gap::Unsupported));
        }
        if let Some(bytes) = pid.filter(|_| is_resident_wanted).map(resident::settled) {
            answer.facts.0.insert(Fact::Resident, bytes.map(Value::Number).map_err(Gap::Unsupported));
        }
        Ok(answer)
    }

    fn ask<T>(&mut self, request: &Request, read: impl FnOnce(Reply) -> Result<T, String>) -> Result<T, Gap> {
        let mut process = self.process.take().ok_or_else(|| Gap::Fault("the adapter has ended".into()))?;
        let reply = process.exchange(request.line(), self.adapter.timeout).and_then(|line| decode(&line));
        let outcome = reply.and_then(|reply| match reply {
            Reply { unsupported: Some(why), .. } => Ok(Err(Gap::Unsupported(why))),
            reply => read(reply).map(Ok).map_err(|why| garbled(&why)),
        });
        match outcome {
            Ok(answer) => {
                self.process = Some(process);
                answer
            }
            Err(deed) => Err(Gap::Fault(Broken::of(process, &deed).0)),
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.adapter.idle.lock().unwrap().extend(self.process.take());
    }
}
