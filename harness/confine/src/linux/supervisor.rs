//! The kernel asks memspec about some of the script's system calls, through seccomp, and a thread answers.

use std::{
    io,
    process::{Child, Command},
    sync::mpsc::{self, Receiver, Sender, TryRecvError},
    thread::{self, JoinHandle},
};

use super::{
    call::{Answer, Call, Listener},
    filter::{Filter, Test, Word},
    lazy::LazyFiles,
    network::{self, Gatekeeper},
    opens::Open,
    redirect::Redirector,
};

/// Those who answer.
pub struct Staff {
    pub gatekeeper: Gatekeeper,
    pub files: Files,
}

pub enum Files {
    Real,
    Overlaid(LazyFiles),
    Redirected(Redirector),
}

/// Answers until it is finished or dropped.
pub struct Supervisor {
    on_duty: Sender<Listener>,
    thread: JoinHandle<Staff>,
    has_listener: bool,
}

impl Supervisor {
    /// Fails if the staff cannot do without seccomp, and has none.
    pub fn spawn(command: &mut Command, staff: Staff) -> io::Result<(io::Result<Child>, Self)> {
        // Neither a filter nor Landlock can be taken off again, so they are put on a thread that only starts others.
        thread::scope(|scope| scope.spawn(|| Self::start(command, staff)).join().expect("starting does not panic"))
    }

    fn start(command: &mut Command, staff: Staff) -> io::Result<(io::Result<Child>, Self)> {
        let (redirects, landlock) = match &staff.files {
            Files::Redirected(redirector) => (true, redirector.landlock()?),
            _ => (false, None),
        };
        let (is_needed, filter) = (redirects || !staff.gatekeeper.is_open, staff.filter());
        // The staff writes for the script, so it is held to the same places, unless it could then move no file.
        let (for_both, for_script) =
            if landlock.as_ref().is_some_and(|it| it.lets_files_move()) { (landlock, None) } else { (None, landlock) };
        for_both.map(|landlock| landlock.enforce()).transpose()?;
        let (on_duty, orders) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || staff.serve(&orders))?;
        for_script.map(|landlock| landlock.enforce()).transpose()?;

        let has_listener = match filter.install().map(Listener::new) {
            Ok(listener) => {
                redirects.then(|| listener.ensure_it_gives_files()).transpose()?;
                on_duty.send(listener).is_ok()
            }
            Err(error) if is_needed => return Err(error),
            Err(_) => false,
        };
        Ok((command.spawn(), Self { on_duty, thread, has_listener }))
    }

    /// Also says whether the gatekeeper was asked at all.
    pub fn finish(self) -> (Gatekeeper, bool) {
        drop(self.on_duty);
        (self.thread.join().expect("answering does not panic").gatekeeper, self.has_listener)
    }
}

impl Staff {
    fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        match self.files {
            Files::Real => {}
            Files::Overlaid(_) => {
                let (flags, writing, anew) = (Word::Argument(2), LazyFiles::WRITING.bits(), LazyFiles::ANEW.bits());
                filter.ask(libc::SYS_openat, &[Test::HasAny(flags, writing), Test::HasNone(flags, anew)]);
            }
            Files::Redirected(_) => Redirector::subscribe(&mut filter),
        }
        network::CALLS.into_iter().for_each(|call| filter.ask(call, &[]));
        filter
    }

    fn serve(mut self, orders: &Receiver<Listener>) -> Self {
        let Ok(listener) = orders.recv() else { return self };
        while !matches!(orders.try_recv(), Err(TryRecvError::Disconnected)) {
            if let Some(call) = listener.receive() {
                let answer = self.answer(&call);
                call.reply(answer);
            }
        }
        self
    }

    fn answer(&mut self, call: &Call) -> Answer {
        if network::CALLS.contains(&call.number()) {
            let refusal = self.gatekeeper.refusal(call);
            // That one may make a file too.
            if call.number() != libc::SYS_bind {
                return refusal.unwrap_or(Answer::Proceed);
            }
        }
        match &mut self.files {
            Files::Real => Answer::Proceed,
            Files::Overlaid(lazy_files) => Open::of(call)
                .and_then(|open| {
                    Some(Answer::Give { file: lazy_files.open(&open)?, closes_on_exec: open.closes_on_exec() })
                })
                .unwrap_or(Answer::Proceed),
            Files::Redirected(redirector) => redirector.answer(call),
        }
    }
}
