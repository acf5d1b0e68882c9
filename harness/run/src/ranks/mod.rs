//! Distributed jobs. The `roster` is the few ranks that are run, and the `layout` says which others each stands for.
//!
//! While they run, the `board` pairs their `exchanges`, which reach it through the `switchboard`. Afterwards `shared_cards`
//! adds up those that share a card, `spread` compares those that should be alike, and `verdict` makes one answer.

mod board;
mod exchanges;
mod layout;
mod roster;
pub mod shared_cards;
pub mod singled_out;
pub mod spread;
#[cfg(simgpu)]
mod switchboard;
pub mod verdict;

pub use board::Gathering;
pub use layout::Layout;
pub use roster::{Roster, Start};
#[cfg(simgpu)]
pub use {board::Board, switchboard::Switchboard};

pub use crate::journal::Rank;
