//! What a script asks of one card, from runs whose every figure is known, to be played on cards of other sizes.
//!
//! Unlike a trace from elsewhere, such a run can be checked: the model is trusted only if it repeats it.

use memspec_reference::allocator::{Settings, Stats, Ties};

use super::{
    Source,
    baseline::Baseline,
    least::{self, Outcome},
    player::{Mode, Plan, Player},
    recording::Recording,
    releases::Cause,
    tune,
};

/// What is known of a run besides its trace.
#[derive(Debug, Clone, Copy)]
pub struct Witness {
    pub device: u64,
    pub room: Room,
    /// Of the whole card, as `set_per_process_memory_fraction` takes it.
    pub fraction: f64,
    pub ties: Option<Ties>,
    pub stats: Stats,
}

/// A card's memory.
#[derive(Debug, Clone, Copy)]
pub struct Room {
    /// What the allocator can get.
    pub capacity: u64,
    /// The rest.
    pub context: u64,
}

/// One run or several, all of which must fit.
#[derive(Default)]
pub struct Demand(Vec<Trace>);

struct Trace {
    recording: Recording,
    /// The run as it was, under each tie rule that it may have had.
    plans: Vec<Plan>,
    witness: Witness,
}

impl Demand {
    /// Adds a run that fitted. The error says why its trace cannot speak for other capacities.
    pub fn add(&mut self, source: &Source, witness: Witness) -> Result<(), &'static str> {
        let Witness { device, room, fraction, ties, stats } = witness;
        let mut recordings = Recording::of_each_device(source).into_iter();
        let Some(mut recording) = recordings.find(|recording| recording.device == device) else {
            return if stats.peak_reserved == 0 { Ok(()) } else { Err("there is no trace") };
        };
        if recording.omission.is_some() || recording.start.reserved > 0 {
            return Err("the trace has lost the start of the run");
        }
        if stats.retries == 0 && !source.conf.settings.collects_garbage() {
            let guessed = recording.releases.iter_mut().filter(|release| release.cause == Cause::Allocator);
            guessed.for_each(|release| release.cause = Cause::EmptyCache);
        }
        let baseline = Baseline::new(source, &recording, ties);
        let mut plan = Plan { context: room.context, ..baseline.plan_for(&source.conf.settings, room.capacity) };
        plan.settings.set_memory_fraction(fraction);
        let played = Player::new(&recording, &plan).play();
        let figures = |stats: Stats| (stats.peak_reserved, stats.retries, stats.ooms);
        if played.failure.is_some() || played.misplaced > 0 || figures(played.stats()) != figures(stats) {
            return Err("the model of the allocator does not repeat this run");
        }
        // Only a lack of memory shows what the guesses are worth.
        let tight = Plan { capacity: stats.peak_reserved.saturating_sub(1), ..plan.clone() };
        if baseline.guesses(&tight, &Player::new(&recording, &tight).play()).next().is_some() {
            return Err("the trace does not show all that decides the memory of private pools");
        }
        let mut plans = vec![plan];
        if baseline.either_rule {
            plans.push(plans[0].clone());
            plans[1].settings.ties = Ties::Address;
        }
        self.0.push(Trace { recording, plans, witness });
        Ok(())
    }

    /// The least capacity on which each run goes as it did, and whether every smaller one was seen to fail.
    pub fn least(&self) -> (u64, bool) {
        let Some(room) = self.0.first().map(|trace| trace.witness.room) else { return (0, true) };
        let run = |capacity| {
            let mut is_same_course = true;
            let runs = self.plans().map(|(trace, plan)| {
                let played = Player::new(&trace.recording, &Plan { capacity, ..plan.clone() }).play();
                is_same_course &= played.stats().ooms == trace.witness.stats.ooms;
                played
            });
            let outcome = Outcome::of(runs);
            Outcome { fits: outcome.fits && is_same_course, ..outcome }
        };
        let is_capped = self.plans().any(|(_, plan)| plan.settings.is_capped());
        let steps = least::steps(self.plans().map(|(trace, _)| &trace.recording));
        let found = least::search(self.most_live(), [(room.capacity, run(room.capacity))], is_capped, steps, run);
        (found.capacity, is_capped || found.untried >= found.capacity)
    }

    pub fn fits(&self, room: Room) -> bool {
        self.fits_under(room, None)
    }

    /// Under other `settings`, if any are given. The script's memory fraction still holds.
    pub fn fits_under(&self, Room { capacity, context }: Room, settings: Option<&Settings>) -> bool {
        self.plans().all(|(trace, plan)| {
            let mut other = Plan { capacity, context, ..plan.clone() };
            if let Some(settings) = settings {
                (other.settings, other.mode) = (settings.clone(), Mode::OtherSettings);
                other.settings.ties = plan.settings.ties;
                other.settings.set_memory_fraction(trace.witness.fraction);
            }
            Player::new(&trace.recording, &other).play().failure.is_none()
        })
    }

    /// The line that exports the simplest settings under which all the demands fit their cards.
    pub fn remedy(demands: &[(&Self, Room)]) -> Option<String> {
        let fit = |settings| demands.iter().all(|(demand, room)| demand.fits_under(*room, Some(settings)));
        tune::usual_candidates(false).iter().find(|conf| fit(&conf.settings)).map(tune::export)
    }

    /// The size of each request.
    pub fn sizes(&self) -> Vec<u64> {
        self.0.iter().flat_map(|trace| &trace.recording.requests).map(|request| request.size).collect()
    }

    /// Gives the requests other sizes, in the order of [`Self::sizes`].
    pub fn resize(&mut self, sizes: impl IntoIterator<Item = u64>) {
        let requests = self.0.iter_mut().flat_map(|trace| &mut trace.recording.requests);
        requests.zip(sizes).for_each(|(request, size)| request.size = size.clamp(1, super::device::UNLIMITED));
    }

    /// What a private pool held, and what a script did after an error, are bound to the recorded sizes.
    pub fn is_resizable(&self) -> bool {
        self.0.iter().all(|trace| trace.recording.pools.by_number.is_empty() && trace.recording.caught == 0)
    }

    /// The most bytes that any run holds at once.
    pub fn most_live(&self) -> u64 {
        self.0.iter().map(|trace| trace.recording.most_live()).max().unwrap_or(0)
    }

    fn plans(&self) -> impl Iterator<Item = (&Trace, &Plan)> {
        self.0.iter().flat_map(|trace| trace.plans.iter().map(move |plan| (trace, plan)))
    }
}
