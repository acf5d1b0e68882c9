//! Tests whether made-up values and open tests matter, by running the script again with other values and outcomes.
//!
//! `planner` chooses the trials from what the earlier ones did, and `conclusion` makes one answer of them all.

mod conclusion;
mod open;
pub mod planner;
mod trial;

pub use conclusion::{Conclusion, Trials};
pub use planner::Plan;
pub use trial::{Trial, Witnessed};
