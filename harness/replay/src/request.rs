//! A request for memory, and the line of code that made it.

use memspec_core::{report::Kind, words::shortened};
use memspec_formats::snapshot::{Cache, Frame, Owner, OwnerId, Snapshot, StackId};
use memspec_reference::allocator::PrivatePool;

/// Indexes a recording's requests.
pub type Slot = u32;

pub struct Request {
    pub size: u64,
    pub address: u64,
    /// Its place in the trace, unless it was made before that.
    pub event: Option<u32>,
    pub stack: StackId,
    pub owner: OwnerId,
    pub cache: Cache,
}

/// The model's name for the pool of a cache.
pub fn private_pool(cache: Cache) -> Option<PrivatePool> {
    (cache.pool != 0).then_some(PrivatePool(cache.pool))
}

impl Request {
    pub fn site(&self, snapshot: &Snapshot) -> String {
        match snapshot.owner(self.owner) {
            Some(Owner { file, line, function, operation, .. }) if !file.is_empty() => {
                let [file, function, operation] = [file, function, operation].map(|text| shortened(text, 160));
                let arrow = if operation.is_empty() { "" } else { " > " };
                format!("{file}:{line} in {function}{arrow}{operation}")
            }
            _ => site(snapshot, self.stack, self.event.is_some()),
        }
    }

    pub fn kind(&self, snapshot: &Snapshot) -> Kind {
        snapshot.owner(self.owner).and_then(|owner| owner.kind.parse().ok()).unwrap_or(Kind::Other)
    }
}

/// The innermost Python line outside PyTorch, and the function in PyTorch that it led to.
pub fn site(snapshot: &Snapshot, stack: StackId, in_trace: bool) -> String {
    let frames = snapshot.frames(stack);
    let mut python = frames.clone().filter(|frame| is_python(frame));
    let Some(innermost) = python.clone().next() else {
        // The backward pass runs on a thread of its own, with no Python beneath it.
        let node = frames.clone().find_map(|frame| frame.function.split("::").find(|part| part.contains("Backward")));
        return match (node, frames.count(), in_trace) {
            (Some(node), ..) => format!("{} in the backward pass", shortened(node, 80)),
            (_, 0, false) => "(no stack: from before the trace)".into(),
            (_, 0, true) => "(no stack: the backward pass, or stacks were off)".into(),
            _ => "(no Python frame)".into(),
        };
    };
    let user = python.find(|frame| !path_parts(frame).any(|part| part == "torch")).unwrap_or(innermost);
    let mut file: Vec<_> = path_parts(user).rev().take(2).map(|part| shortened(part, 80)).collect();
    file.reverse();
    let inner = if user == innermost { String::new() } else { format!(" > {}", shortened(&innermost.function, 80)) };
    format!("{}:{} in {}{inner}", file.join("/"), user.line, shortened(&user.function, 80))
}

/// Notebook cells and generated code have names in angle brackets.
fn is_python(frame: &Frame) -> bool {
    frame.file.ends_with(".py") || frame.file.starts_with('<') && frame.line > 0
}

fn path_parts(frame: &Frame) -> impl DoubleEndedIterator<Item = &str> {
    frame.file.split(['/', '\\'])
}
