//! Call stacks, each kept once however many events have it.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Frame, StackId,
    fields::{Budget, Columns, Field, Result},
};
use crate::pickle::{Id, Pickle};

pub(super) struct Stacks<'a> {
    pickle: &'a Pickle,
    columns: Columns<'a, 3>,
    /// Equal lists mostly lie at one place in the pickle's arena, which saves looking into them.
    by_place: HashMap<*const [Id], StackId>,
    by_frames: HashMap<Box<[u32]>, StackId>,
    frame_by_id: HashMap<Id, u32>,
    frame_by_fields: HashMap<(Option<Id>, u64, Option<Id>), u32>,
    frames: Vec<Frame>,
    texts: HashMap<Option<Id>, Arc<str>>,
}

impl<'a> Stacks<'a> {
    pub fn new(pickle: &'a Pickle) -> Self {
        Self {
            pickle,
            columns: Columns::new(&["filename", "line", "name"]),
            by_place: HashMap::default(),
            by_frames: HashMap::from_iter([(Box::default(), StackId::default())]),
            frame_by_id: HashMap::default(),
            frame_by_fields: HashMap::default(),
            frames: Vec::new(),
            texts: HashMap::default(),
        }
    }

    #[inline]
    pub fn read(&mut self, frames: &'a [Id], budget: &mut Budget) -> Result<StackId> {
        match self.by_place.get(&(frames as *const _)) {
            Some(&stack) => Ok(stack),
            None => self.add(frames, budget),
        }
    }

    /// The stacks in the order of their ids, and the frames that they index.
    pub fn finish(self) -> (Vec<Box<[u32]>>, Vec<Frame>) {
        let mut stacks: Vec<_> = self.by_frames.into_iter().collect();
        stacks.sort_unstable_by_key(|(_, stack)| stack.0);
        (stacks.into_iter().map(|(frames, _)| frames).collect(), self.frames)
    }

    fn add(&mut self, list: &'a [Id], budget: &mut Budget) -> Result<StackId> {
        budget.spend(list.len())?;
        let frames = list.iter().map(|&frame| self.frame(frame, budget)).collect::<Result<_>>();
        let next = StackId(self.by_frames.len() as u32);
        let stack = *self.by_frames.entry(frames.map_err(|problem| format!("in a frame, {problem}"))?).or_insert(next);
        remember(&mut self.by_place, list, stack);
        Ok(stack)
    }

    fn frame(&mut self, id: Id, budget: &mut Budget) -> Result<u32> {
        if let Some(&frame) = self.frame_by_id.get(&id) {
            return Ok(frame);
        }
        let [file, line, function] = self.columns.of(self.pickle, id, budget)?;
        // Python gives some generated code no line.
        let line = line.id.and_then(|line| u64::try_from(self.pickle.int(line)?).ok()).unwrap_or(0);
        let next = self.frames.len() as u32;
        let index = *self.frame_by_fields.entry((file.id, line, function.id)).or_insert(next);
        if index == next {
            let frame = Frame { file: self.text(file)?, line, function: self.text(function)? };
            self.frames.push(frame);
        }
        remember(&mut self.frame_by_id, id, index);
        Ok(index)
    }

    fn text(&mut self, field: Field) -> Result<Arc<str>> {
        let text = field.text()?;
        Ok(self.texts.entry(field.id).or_insert_with(|| text.into()).clone())
    }
}

/// Old snapshots share nothing, and would fill a short cut with entries that are never asked for again.
fn remember<K: Eq + std::hash::Hash, V>(short_cut: &mut HashMap<K, V>, key: K, value: V) {
    if short_cut.len() == 1 << 18 {
        short_cut.clear();
    }
    short_cut.insert(key, value);
}
