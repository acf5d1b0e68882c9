//! The machine's cards, and the ordinals by which CUDA lets a process see them.

use std::{env, sync::OnceLock};

use super::{Error, Result, card, setting};

/// A card's place in the machine, as NVML numbers it.
pub type Index = u8;

static VISIBLE: OnceLock<Vec<Index>> = OnceLock::new();

/// It is read each time, since a launcher may learn the number late.
pub fn count() -> Index {
    setting("CARDS").unwrap_or(1)
}

/// The cards by ordinal. The first asking starts CUDA, which does not read its environment again.
pub fn visible() -> &'static [Index] {
    VISIBLE.get_or_init(from_environment)
}

pub fn index(ordinal: i32) -> Result<Index> {
    pick(visible(), ordinal)
}

/// Like [`index`], but leaves CUDA unstarted.
pub fn peek(ordinal: i32) -> Result<Index> {
    pick(&VISIBLE.get().cloned().unwrap_or_else(from_environment), ordinal)
}

pub fn ordinal(index: Index) -> Result<i32> {
    visible().iter().position(|&card| card == index).map(|ordinal| ordinal as i32).ok_or(Error::InvalidDevice)
}

fn pick(visible: &[Index], ordinal: i32) -> Result<Index> {
    let error = if visible.is_empty() { Error::NoDevice } else { Error::InvalidDevice };
    usize::try_from(ordinal).ok().and_then(|ordinal| visible.get(ordinal).copied()).ok_or(error)
}

fn from_environment() -> Vec<Index> {
    match env::var_os("CUDA_VISIBLE_DEVICES") {
        Some(list) => listed(&list.to_string_lossy(), count()),
        None => (0..count()).collect(),
    }
}

/// A list ends at the first entry that names no card, and one that names a card twice is void.
fn listed(list: &str, count: Index) -> Vec<Index> {
    let mut cards = Vec::new();
    for card in list.split(',').map_while(|entry| named(entry.trim(), count)) {
        if cards.contains(&card) {
            return if count == 1 { cards } else { Vec::new() };
        }
        cards.push(card);
    }
    cards
}

fn named(entry: &str, count: Index) -> Option<Index> {
    if entry.starts_with("GPU-") {
        let mut matches = (0..count).filter(|&index| card::uuid_text(index).to_bytes().starts_with(entry.as_bytes()));
        return matches.next().filter(|_| matches.next().is_none());
    }
    let index: Index = entry.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
    // A script that picks one card of its author's machine means the only one here.
    if count == 1 { Some(0) } else { (index < count).then_some(index) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_cards_is_read_as_cuda_reads_it() {
        let lists: [(&str, &[Index]); 8] = [
            ("2, 1", &[2, 1]),
            ("0,2,-1,1", &[0, 2]),
            ("3,4,0", &[3]),
            ("", &[]),
            ("1,1", &[]),
            ("1gpu2,2ampere", &[1, 2]),
            ("GPU-00000002,GPU-00000000-0000-0000-0000-000000000000", &[2, 0]),
            ("GPU-0000", &[]),
        ];
        lists.into_iter().for_each(|(list, cards)| assert_eq!(listed(list, 4), cards, "{list}"));
    }

    #[test]
    fn an_only_card_answers_to_any_number() {
        assert_eq!([listed("3", 1), listed("2,3", 1), listed("-1", 1)], [vec![0], vec![0], vec![]]);
    }
}
