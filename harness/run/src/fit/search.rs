//! Chooses the numbers to run. It knows nothing of scripts.
//!
//! Each choice lies between the largest number that fitted and the smallest that did not, so the two close in whatever
//! memory does. Growth only says where to look first. Numbers here count steps: the script gets them times the step.

use std::ops::RangeInclusive;

use super::growth::{Growth, last_where};

/// With no upper bound, a search that passes this gives up.
pub const HIGHEST: u64 = 1 << 48;
pub const MAX_RUNS: usize = 64;
/// After these many runs growth has misled, and every other choice ignores it.
const TRUSTED_RUNS: usize = 8;
/// A batch of 1 often fails, or takes another path through PyTorch.
const FIRST: u64 = 8;
/// If that fails: for a script that wants less, more, or a multiple of some small number.
const OTHER_OPENINGS: [u64; 3] = [1, 96, 1920];
const LARGEST_UNIT: u64 = 1024;
/// How far to look beyond the last fit, as a factor. A run that fails tells nothing of growth, and a huge one burdens the host.
/// It is odd, so that sizes that grew do not come to equal the weights' and the earlier run's.
const REACH: u64 = 17;
/// The same, once three runs have shown the curve.
const LONG_REACH: u64 = 4096;
/// Memory that is no greater after the number has grown by this factor does not depend on it.
const FLAT_SPAN: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// It had room for about `spare` more allocated bytes.
    Fits {
        allocated: u64,
        spare: u64,
    },
    DoesNotFit,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// It fits, and the next does not.
    Largest(u64),
    /// The upper bound fits.
    AtBound(u64),
    /// The lower bound does not fit.
    NoneFits(u64),
    /// This number is unknown, and lies next to the answer that the other runs give, if they give any.
    Unknown(u64),
    /// Memory did not grow between these.
    Flat(u64, u64),
    Exhausted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    Run(u64),
    Stop(End),
}

pub struct Search {
    bounds: RangeInclusive<u64>,
    /// The script gets each number times this.
    step: u64,
    runs: Vec<(u64, Finding)>,
}

impl Search {
    pub fn new(bounds: RangeInclusive<u64>, step: u64) -> Self {
        Self { bounds, step, runs: Vec::new() }
    }

    pub fn record(&mut self, number: u64, finding: Finding) {
        self.runs.push((number, finding));
    }

    /// `foresee` may know better than growth which is the last number in a range to fit. The first one does.
    pub fn next(&self, foresee: impl FnOnce(RangeInclusive<u64>) -> Option<u64>) -> Move {
        if self.unknown().count() == self.runs.len() {
            return self.opening();
        }
        let fits = self.fits();
        let Some((unit, open)) = self.units().map(|unit| (unit, self.open(unit))).find(|(_, open)| !open.is_empty())
        else {
            return Move::Stop(self.end());
        };
        let (low, high) = (open.start() * unit, open.end() * unit);
        let has_ceiling = self.runs.iter().any(|&(number, _)| number > high);
        let flat_from = |&(last, size): &(u64, u64)| {
            fits.iter().find(|&&(first, earlier)| first > 0 && first <= last / FLAT_SPAN && earlier >= size)
        };
        let trusts_growth = self.runs.len() < TRUSTED_RUNS || self.runs.len() % 2 == 1;
        let guess = match (self.fitted(), fits.last().and_then(flat_from).filter(|_| !has_ceiling)) {
            _ if self.runs.len() >= MAX_RUNS => return Move::Stop(End::Exhausted),
            (Some(last), Some(&(first, _))) if *self.bounds.end() == HIGHEST => {
                return Move::Stop(End::Flat(first, last));
            }
            (_, Some(_)) => high,
            (Some(fitted), _) if trusts_growth => self.guess(fitted, high, has_ceiling, foresee),
            (Some(fitted), _) if !has_ceiling => fitted * 2,
            _ => between(low, high),
        };
        Move::Run((guess / unit).clamp(*open.start(), *open.end()) * unit)
    }

    fn opening(&self) -> Move {
        let (least, most) = (*self.bounds.start(), *self.bounds.end());
        let openings = [FIRST].into_iter().chain(OTHER_OPENINGS).map(|value| value.div_ceil(self.step));
        let untried = openings.map(|number| number.clamp(least, most)).find(|&number| !self.has_run(number));
        untried.map_or_else(|| Move::Stop(End::Unknown(self.runs[0].0)), Move::Run)
    }

    /// A script that has failed may take only multiples of something, which then divides all the numbers that it took.
    fn units(&self) -> impl Iterator<Item = u64> {
        let taken = self.runs.iter().filter(|(_, finding)| *finding != Finding::Unknown).map(|&(number, _)| number);
        let common = if self.unknown().next().is_some() { taken.fold(0, gcd).max(1) } else { 1 };
        (1..=common.min(LARGEST_UNIT)).rev().filter(move |&unit| common.is_multiple_of(unit))
    }

    /// The multiples of `unit` that could settle something, in units. A failure of any other number does not bar them.
    fn open(&self, unit: u64) -> RangeInclusive<u64> {
        let (too_large, unknown) =
            (self.too_large().min(), self.unknown().filter(|number| number.is_multiple_of(unit)));
        // Until something fits, the script may have failed for too small a number. After that, for too large a one.
        let (floor, ceiling) = match self.fitted() {
            Some(fitted) => (Some(fitted), unknown.filter(|&number| number > fitted).chain(too_large).min()),
            None => (unknown.filter(|&number| Some(number) < too_large).max(), too_large),
        };
        let low = floor.map_or(*self.bounds.start(), |floor| floor + 1).div_ceil(unit);
        match ceiling.map_or(Some(*self.bounds.end()), |ceiling| ceiling.checked_sub(1)) {
            Some(high) => low..=high / unit,
            None => low + 1..=low,
        }
    }

    /// Aims at the last number to fit, and from there at the next. `high` is the last that is open.
    fn guess(
        &self,
        fitted: u64,
        high: u64,
        has_ceiling: bool,
        foresee: impl FnOnce(RangeInclusive<u64>) -> Option<u64>,
    ) -> u64 {
        let reach = fitted.max(1).saturating_mul(if self.fits().len() < 3 { REACH } else { LONG_REACH });
        let last = reach.min(high + u64::from(has_ceiling));
        let is_open = |guess: &u64| *guess <= high;
        let by_growth = || {
            let fits = self.fits().into_iter().map(|(number, _)| number);
            let least = (fitted + stride(fits, fitted) - 1).min(fitted.midpoint(high + 1));
            Some(self.by_growth(fitted..=last)?.max(least)).filter(is_open)
        };
        match foresee(fitted..=last).filter(is_open).or_else(by_growth) {
            Some(guess) => guess,
            // Growth says that what failed should have fitted. Seen from nearby, it cannot be far out.
            None if fitted >= high / 2 && self.too_large().any(|number| number == high + 1) => {
                (high + 1).saturating_sub(stride(self.too_large(), high)).max(fitted.midpoint(high + 1))
            }
            None => between(fitted + 1, high),
        }
    }

    /// It errs low until three runs have shown the curve, since only a run that fits shows more of it.
    fn by_growth(&self, numbers: RangeInclusive<u64>) -> Option<u64> {
        let (fitted, fits) = (*numbers.start(), self.fits());
        let room = self.runs.iter().find_map(|&(number, finding)| match finding {
            Finding::Fits { allocated, spare } if number == fitted => Some(allocated + spare),
            _ => None,
        })?;
        let last_to_fit = |size: &dyn Fn(u64) -> u64| last_where(fitted, *numbers.end(), |number| size(number) <= room);
        // Where the optimizer's step holds the peak, memory is flat until activations overtake it.
        let corner = fits.windows(2).rposition(|pair| pair[1].1 <= pair[0].1).map_or(0, |place| place + 2);
        let square = |number: u64| (number as f64).powi(2);
        Some(match fits[corner..] {
            [] => *numbers.end(),
            [(_, size)] => last_to_fit(&|number| (size as f64 * number as f64 / fitted.max(1) as f64) as u64),
            [(first, less), (_, more)] => {
                let bend = (more - less) as f64 / (square(fitted) - square(first));
                last_to_fit(&|number| (more as f64 + bend * (square(number) - square(fitted))) as u64)
            }
            ref rising => {
                let growth = Growth::through(rising)?;
                last_to_fit(&|number| growth.at(number))
            }
        })
    }

    fn end(&self) -> End {
        match (self.fitted(), self.too_large().min()) {
            (Some(fitted), Some(next)) if next == fitted + 1 => End::Largest(fitted),
            (Some(HIGHEST), _) => End::Exhausted,
            (Some(fitted), _) if fitted == *self.bounds.end() => End::AtBound(fitted),
            (Some(fitted), _) => End::Unknown(fitted + 1),
            (None, Some(least)) if least > *self.bounds.start() => End::Unknown(least - 1),
            (None, _) => End::NoneFits(*self.bounds.start()),
        }
    }

    fn fitted(&self) -> Option<u64> {
        self.fits().last().map(|&(number, _)| number)
    }

    fn too_large(&self) -> impl Iterator<Item = u64> {
        self.numbers(Finding::DoesNotFit)
    }

    fn unknown(&self) -> impl Iterator<Item = u64> {
        self.numbers(Finding::Unknown)
    }

    /// In rising order, which is the order in which they were run, with the bytes that they allocated.
    fn fits(&self) -> Vec<(u64, u64)> {
        let fit = |&(number, finding)| match finding {
            Finding::Fits { allocated, .. } => Some((number, allocated)),
            _ => None,
        };
        self.runs.iter().filter_map(fit).collect()
    }

    fn numbers(&self, wanted: Finding) -> impl Iterator<Item = u64> {
        self.runs.iter().filter(move |(_, finding)| *finding == wanted).map(|&(number, _)| number)
    }

    fn has_run(&self, wanted: u64) -> bool {
        self.runs.iter().any(|&(number, _)| number == wanted)
    }
}

/// Grows with each of these `numbers` that lies `near` the answer, so that no search creeps.
fn stride(numbers: impl Iterator<Item = u64>, near: u64) -> u64 {
    let misses = numbers.filter(|number| number.abs_diff(near) <= 1 + near / 16).count().saturating_sub(1);
    1 << (2 * misses).min(48)
}

/// The middle, by ratio while the ends are far apart.
fn between(low: u64, high: u64) -> u64 {
    if high / 16 > low { (low.max(1) as f64 * high as f64).sqrt() as u64 } else { low.midpoint(high) }
}

pub fn gcd(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { gcd(other, one % other) }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const GIB: u64 = 1 << 30;
    const CARD: u64 = 24 * GIB;

    fn on_card(allocated: u64, waste: u64) -> Finding {
        let spare = CARD.checked_sub(allocated.saturating_add(waste));
        spare.map_or(Finding::DoesNotFit, |spare| Finding::Fits { allocated, spare })
    }

    fn size(fixed: u64, linear: u64, square: u64, number: u64) -> u64 {
        square.saturating_mul(number).saturating_add(linear).saturating_mul(number).saturating_add(fixed)
    }

    /// Returns the end and the count of runs, having checked that the end rests on runs.
    fn search(bounds: RangeInclusive<u64>, script: impl Fn(u64) -> Finding) -> (End, usize) {
        let mut search = Search::new(bounds.clone(), 1);
        let end = loop {
            match search.next(|_| None) {
                Move::Run(number) => {
                    assert!(bounds.contains(&number) && !search.has_run(number), "{number} after {:?}", search.runs);
                    search.record(number, script(number));
                }
                Move::Stop(end) => break end,
            }
        };
        let found = |number| search.has_run(number).then(|| script(number));
        let fits = |number| matches!(found(number), Some(Finding::Fits { .. }));
        let is_shown = match end {
            End::Largest(number) => fits(number) && found(number + 1) == Some(Finding::DoesNotFit),
            End::AtBound(number) => fits(number) && number == *bounds.end(),
            End::NoneFits(number) => found(number) == Some(Finding::DoesNotFit) && number == *bounds.start(),
            End::Unknown(number) => found(number) == Some(Finding::Unknown),
            End::Flat(first, last) => fits(first) && fits(last),
            End::Exhausted => true,
        };
        assert!(is_shown && search.runs.len() <= MAX_RUNS, "{end:?} after {:?}", search.runs);
        (end, search.runs.len())
    }

    fn spread(powers: std::ops::Range<u32>) -> impl Strategy<Value = u64> {
        powers.prop_flat_map(|power| 1u64 << power..2 << power)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn lines_and_parabolas_take_at_most_eight_runs(
            fixed in 0..20 * GIB,
            linear in spread(12..31),
            square in prop_oneof![Just(0), spread(2..24)],
        ) {
            let size = |number| size(fixed, linear, square, number);
            let (end, runs) = search(1..=HIGHEST, |number| on_card(size(number), 0));
            prop_assert_eq!(end, End::Largest(last_where(0, HIGHEST, |number| size(number) <= CARD)));
            prop_assert!(runs <= 8, "{runs} runs");
        }

        /// The optimizer's step holds the peak until activations overtake it, and waste is up to 1% of the card.
        #[test]
        fn corners_and_waste_do_not_make_it_creep(
            fixed in 0..10 * GIB,
            step in 0..4 * GIB,
            linear in spread(24..30),
            seed in any::<u64>(),
        ) {
            let waste = |number: u64| ((number ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20) % (CARD / 100);
            let script = |number| on_card(size(fixed, linear, 0, number).max(fixed + step), waste(number));
            let (end, runs) = search(1..=HIGHEST, script);
            prop_assert!(matches!(end, End::Largest(_)) && runs <= 20, "{end:?} in {runs} runs");
        }

        #[test]
        fn any_script_comes_to_an_end_that_was_run(least in 0..40u64, span in 0..5000u64, seed in any::<u64>()) {
            let script = |number: u64| match (number ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 28 {
                bytes if bytes % 4 == 0 => Finding::Unknown,
                bytes => on_card(bytes / 2, 0),
            };
            search(least..=least + span, script);
            search(least..=HIGHEST, script);
        }

        #[test]
        fn a_script_that_fails_below_some_number_still_gets_its_answer(least in 1..90u64, largest in 100..5000u64) {
            let script = |number| if number < least { Finding::Unknown } else { on_card(number * (CARD / largest), 0) };
            prop_assert_eq!(search(1..=HIGHEST, script).0, End::Largest(largest));
        }

        #[test]
        fn a_script_that_wants_multiples_is_followed_to_the_last_that_fits(
            unit in prop::sample::select(vec![2, 3, 8, 12, 64]),
            largest in 100..5000u64,
        ) {
            let script = |number| if number % unit > 0 { Finding::Unknown } else { on_card(number * (CARD / largest), 0) };
            let End::Unknown(number) = search(1..=HIGHEST, script).0 else { panic!() };
            prop_assert_eq!(number - 1, largest / unit * unit);
        }
    }

    #[test]
    fn the_ends_that_are_no_answer_come_soon() {
        assert_eq!(search(1..=HIGHEST, |_| on_card(GIB, 0)), (End::Flat(8, 8 * 17 * 17), 3));
        assert_eq!(search(1..=1 << 30, |_| on_card(GIB, 0)), (End::AtBound(1 << 30), 4));
        assert_eq!(search(1..=HIGHEST, |_| Finding::Unknown), (End::Unknown(8), 4));
        assert_eq!(search(1..=HIGHEST, |_| Finding::DoesNotFit), (End::NoneFits(1), 4));
        let limited = |number| if number > 1024 { Finding::Unknown } else { on_card(number << 20, 0) };
        assert_eq!(search(1..=HIGHEST, limited).0, End::Unknown(1025));
    }
}
