//! From text to [`Node`]s.
//!
//! serde_yaml reports positions only for its own errors. But it lends out strings as slices of the text, so a string's
//! address gives its line, and anything else takes the line of the string before it, which is nearly always its key.

use std::{collections::HashSet, fmt, iter};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{Content, Entry, Error, Map, Node, Result};
use crate::units::GROUPING_HINT;

/// What aliases may add to a text's own size, in bytes of the tree.
const ALIAS_ALLOWANCE: usize = 64 << 20;
/// About so much of a long list is read at once.
const SLICE: usize = 64 << 10;
/// Up to so many keys are compared one by one.
const FEW_KEYS: usize = 32;
const TOO_DEEP: &str = "nesting may be at most 128 levels deep";

/// The documents of a text, less the empty ones. It ends after the first error.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Node>> {
    let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let budget = ALIAS_ALLOWANCE + text.len() * size_of::<Entry>();
    let mut reader = Reader { text, line_starts, line: 1, budget, problem: None };
    let too_deep = far_too_deep(text).map(|at| Error::at(reader.line_of(at), TOO_DEEP));
    let sliced = too_deep.is_none().then(|| reader.in_slices()).flatten();
    (reader.line, reader.budget, reader.problem) = (1, budget, None);
    let mut failed = false;
    let unread = if too_deep.is_some() || sliced.is_some() { "" } else { text };
    let nodes = serde_yaml::Deserializer::from_str(unread).map_while(move |document| {
        let node = (!failed).then(|| reader.deserialize(document))?;
        failed = node.is_err();
        Some(node.map_err(|error| reader.problem.take().unwrap_or_else(|| reader.explain(&error))))
    });
    let nodes = nodes.filter(|node| !matches!(node, Ok(Node { content: Content::Null, .. })));
    too_deep.map(Err).into_iter().chain(sliced.map(Ok)).chain(nodes)
}

/// serde_yaml holds a whole document before it checks the depth. This rough count, which takes no notice of quotes, finds
/// the place where one nests so far past the limit that holding it would be the problem.
fn far_too_deep(text: &str) -> Option<usize> {
    const FAR: usize = 10_000;
    let (mut brackets, mut dashes) = (0_usize, 0);
    text.as_bytes().windows(2).position(|pair| {
        match pair {
            [b'[' | b'{', _] => brackets += 1,
            [b']' | b'}', _] => brackets = brackets.saturating_sub(1),
            [b'-' | b'?', b' '] => dashes += 1,
            [b'\n', _] => dashes = 0,
            _ => {}
        }
        brackets + dashes > FAR
    })
}

struct Reader<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
    line: u32,
    budget: usize,
    /// Our own error, which serde_yaml would otherwise reword.
    problem: Option<Error>,
}

impl Reader<'_> {
    /// serde_yaml holds a whole document's events, at thirty times its text. So one that ends in a long list of `steps` is
    /// read a slice at a time. `None` for any other text, and for one that is wrong or cannot be cut, as at an alias.
    fn in_slices(&mut self) -> Option<Node> {
        let text = Some(self.text).filter(|text| text.len() > SLICE)?;
        let list =
            if text.starts_with("steps:") { 0 } else { text[..text.floor_char_boundary(SLICE)].find("\nsteps:")? + 1 };
        let item = Some(&text[list + text[list..].find('\n')?..]).filter(|list| !list.contains("\n---"))?;
        let item = &item[..item.find("- ").filter(|&dash| item[1..dash].bytes().all(|byte| byte == b' '))? + 2];
        let mut rest = text;
        let mut slices = iter::from_fn(|| {
            let from = rest.ceil_char_boundary(SLICE);
            let slice;
            (slice, rest) = rest.split_at(rest[from..].find(item).map_or(rest.len(), |at| from + at + 1));
            (!slice.is_empty()).then(|| self.deserialize(serde_yaml::Deserializer::from_str(slice)).ok())
        });
        let mut document = slices.next()??;
        let Content::Map(Map { entries, .. }) = &mut document.content else { return None };
        let last = entries.iter_mut().max_by_key(|entry| entry.line).filter(|entry| entry.key == "steps")?;
        for slice in slices {
            let (Content::List(steps), Content::List(more)) = (&mut last.value.content, slice?.content) else {
                return None;
            };
            steps.extend(more);
        }
        Some(document)
    }

    fn explain(&self, error: &serde_yaml::Error) -> Error {
        let line = error.location().map_or(self.line, |location| location.line() as u32);
        let source = self.text.lines().nth(line as usize - 1).unwrap_or_default();
        if source.trim_start_matches(' ').starts_with('\t') {
            return Error::at(line, "YAML is indented with spaces, and this line has a tab");
        }
        // Pasted from a web page. The parser may stumble over it only on the next line.
        let mut suspects = self.text.lines().zip(1..=line).skip((line as usize).saturating_sub(2));
        if let Some((_, line)) = suspects.find(|(source, _)| source.contains('\u{a0}')) {
            return Error::at(line, "this line has a no-break space (U+00A0), which YAML does not take for a space");
        }
        match error.to_string() {
            words if words.starts_with("recursion limit") => Error::at(line, TOO_DEEP),
            words if words.starts_with("repetition limit") => {
                Error::at(line, "aliases expand to over 100 times the file's values")
            }
            words => Error::at(line, format!("invalid YAML: {words}")),
        }
    }

    fn line_of(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32 + 1
    }

    fn fail<T, E: de::Error>(&mut self, error: Error) -> std::result::Result<T, E> {
        Err(E::custom(self.problem.insert(error)))
    }

    fn node<E: de::Error>(&mut self, line: u32, content: Content) -> std::result::Result<Node, E> {
        let size = size_of::<Node>() + if let Content::Text(text) = &content { text.len() } else { 0 };
        match self.budget.checked_sub(size) {
            Some(left) => self.budget = left,
            None => return self.fail(Error::at(line, format!("aliases expand to over {} MiB", ALIAS_ALLOWANCE >> 20))),
        }
        Ok(Node { line, content })
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'de> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> std::result::Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($($value:ident: $type:ty)?) => $content:expr;)*) => {$(
        fn $method<E: de::Error>(self $(, $value: $type)?) -> std::result::Result<Node, E> {
            self.node(self.line, $content)
        }
    )*};
}

impl<'de> Visitor<'de> for &mut Reader<'de> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value with no `!tag`")
    }

    visit_scalars! {
        visit_unit() => Content::Null;
        visit_none() => Content::Null;
        visit_bool(value: bool) => Content::Bool(value);
        visit_i64(value: i64) => Content::Int(value.into());
        visit_u64(value: u64) => Content::Int(value.into());
        visit_i128(value: i128) => Content::Int(value);
        visit_f64(value: f64) => Content::Float(value);
        visit_str(value: &str) => Content::Text(value.into());
    }

    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> std::result::Result<Node, E> {
        let offset = value.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        if offset < self.text.len() {
            // Most strings are on the line of the one before.
            let start = |line: u32| self.line_starts.get((line as usize).wrapping_sub(2)).copied();
            if !(start(self.line).unwrap_or(0)..start(self.line + 1).unwrap_or(usize::MAX)).contains(&offset) {
                self.line = self.line_of(offset);
            }
        }
        self.visit_str(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> std::result::Result<Node, A::Error> {
        let (line, mut items) = (self.line, Vec::new());
        while let Some(item) = access.next_element_seed(&mut *self)? {
            items.push(item);
        }
        items.shrink_to_fit();
        self.node(line, Content::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> std::result::Result<Node, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key_seed(&mut *self)? {
            let value = access.next_value_seed(&mut *self)?;
            match entry(key, value) {
                Ok(entry) => entries.push(entry),
                Err(error) => return self.fail(error),
            }
        }
        let line = entries.first().map_or(self.line, |entry| entry.line);
        match map(entries) {
            Ok(map) => self.node(line, Content::Map(map)),
            Err(error) => self.fail(error),
        }
    }
}

fn entry(key: Node, value: Node) -> Result<Entry> {
    let (line, key) = (key.line, if let Content::Text(text) = key.content { text } else { key.read()? });
    if key.bytes().all(|byte| byte.is_ascii_digit()) && matches!(value.content, Content::Null) {
        let advice = if key.len() == 3 { GROUPING_HINT } else { "put the whole value in quotes" };
        return Err(Error::at(line, format!("a comma cut `{key}` off the value before it; {advice}")));
    }
    Ok(Entry { line, key, value })
}

/// Refuses duplicate keys, and applies the merge key `<<`.
fn map(mut entries: Vec<Entry>) -> Result<Map> {
    let mut seen = HashSet::new();
    let mut is_repeated = |at: usize| match entries.len() {
        ..=FEW_KEYS => entries[..at].iter().any(|earlier| earlier.key == entries[at].key),
        _ => !seen.insert(&entries[at].key),
    };
    if let Some(Entry { line, key, .. }) = (0..entries.len()).find(|&at| is_repeated(at)).map(|at| &entries[at]) {
        return Err(Error::at(*line, format!("the key `{key}` appears twice")));
    }
    if let Some(at) = entries.iter().position(|entry| entry.key == "<<") {
        let merged = match entries.remove(at).value {
            Node { content: Content::List(maps), .. } => maps,
            one => vec![one],
        };
        let mut seen = HashSet::<_>::from_iter(entries.iter().map(|entry| entry.key.clone()));
        for node in merged {
            let more = node.into_map("a map to merge")?.entries;
            entries.extend(more.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        }
    }
    entries.shrink_to_fit();
    Ok(Map { entries, ..Map::default() })
}
