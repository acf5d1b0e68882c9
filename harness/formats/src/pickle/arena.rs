//! Where a pickle's values are kept.
//!
//! A memory snapshot is millions of dicts with the same keys, and lists with the same stack frames. So the arena is
//! compact: a small integer is held in its id, and equal runs of ids are stored once.

use super::{Dict, Fault, Object, Value};

/// Names a value in its [`Pickle`]. Two references to one Python object have the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    pub(super) const NONE: Self = Self(0);
    pub(super) const FALSE: Self = Self(1);
    pub(super) const TRUE: Self = Self(2);
    /// A gap in the memo, which is never handed out.
    pub(super) const UNSET: Self = Self(3);
    /// Set in an id whose other bits are an integer, and not the index of a node.
    const INTEGER: u32 = 1 << 31;
}

/// A stretch of one of the arena's vectors.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Run {
    start: u32,
    len: u32,
}

impl Run {
    fn between(start: usize, end: usize) -> Result<Self, Fault> {
        let end = u32::try_from(end).map_err(|_| Fault::TooLarge)?;
        Ok(Self { start: start as u32, len: end - start as u32 })
    }

    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// Numbers are byte arrays so that alignment does not make a node larger than 12 bytes.
#[derive(Debug, Clone, Copy)]
pub(super) enum Node {
    None,
    Bool(bool),
    Int([u8; 8]),
    BigInt(Run),
    Float([u8; 8]),
    Str(Run),
    Bytes(Run),
    Tuple(Run),
    List(Run),
    Set(Run),
    Dict { keys: u32, values: u32, len: u16 },
    // A container that is filled in several batches moves into an object, where it has room to grow.
    LongList(u32),
    LongSet(u32),
    LongDict(u32),
    Global { module: Id, name: Id },
    Extension(u32),
    Object(u32),
    Persistent(Id),
}

impl Node {
    pub(super) const EMPTY_DICT: Self = Self::Dict { keys: 0, values: 0, len: 0 };
}

/// How many runs are remembered for sharing. A run that was forgotten is only stored again.
const REMEMBERED_RUNS: usize = 1 << 12;

#[derive(Debug)]
pub struct Pickle {
    pub(super) root: Id,
    nodes: Vec<Node>,
    ids: Vec<Id>,
    text: String,
    bytes: Vec<u8>,
    objects: Vec<Object>,
    remembered: Vec<Run>,
    keys: Vec<Id>,
}

impl Pickle {
    pub fn root(&self) -> Id {
        self.root
    }

    /// # Panics
    /// May panic if the id comes from another pickle.
    #[inline]
    pub fn get(&self, id: Id) -> Value<'_> {
        if id.0 & Id::INTEGER != 0 {
            return Value::Int(i64::from(id.0 & !Id::INTEGER));
        }
        let object = |index: u32| &self.objects[index as usize];
        match self.nodes[id.0 as usize] {
            Node::None => Value::None,
            Node::Bool(truth) => Value::Bool(truth),
            Node::Int(bytes) => Value::Int(i64::from_le_bytes(bytes)),
            Node::BigInt(run) => Value::BigInt(&self.bytes[run.range()]),
            Node::Float(bytes) => Value::Float(f64::from_be_bytes(bytes)),
            Node::Str(run) => Value::Str(&self.text[run.range()]),
            Node::Bytes(run) => Value::Bytes(&self.bytes[run.range()]),
            Node::Tuple(run) => Value::Tuple(&self.ids[run.range()]),
            Node::List(run) => Value::List(&self.ids[run.range()]),
            Node::Set(run) => Value::Set(&self.ids[run.range()]),
            Node::Dict { keys, values, len } => {
                let ids = |start| &self.ids[Run { start, len: len.into() }.range()];
                Value::Dict(Dict { keys: ids(keys), values: ids(values) })
            }
            Node::LongList(index) => Value::List(&object(index).items),
            Node::LongSet(index) => Value::Set(&object(index).items),
            Node::LongDict(index) => Value::Dict(object(index).entries()),
            Node::Global { module, name } => Value::Global { module: self.name(module), name: self.name(name) },
            Node::Extension(code) => Value::Extension(code),
            Node::Object(index) => Value::Object(object(index)),
            Node::Persistent(id) => Value::Persistent(id),
        }
    }

    /// The value under a text key in a dict, or in an object that was filled like one.
    pub fn field(&self, dict: Id, key: &str) -> Option<Id> {
        let mut entries = self.get(dict).as_dict()?.iter();
        entries.rfind(|&(found, _)| self.get(found).as_str() == Some(key)).map(|(_, value)| value)
    }

    fn name(&self, id: Id) -> &str {
        if let Some(Node::Str(run)) = self.nodes.get(id.0 as usize) { &self.text[run.range()] } else { "" }
    }
}

/// Building.
impl Pickle {
    pub(super) fn new() -> Self {
        Self {
            root: Id::NONE,
            nodes: vec![Node::None, Node::Bool(false), Node::Bool(true), Node::None],
            ids: Vec::new(),
            text: String::new(),
            bytes: Vec::new(),
            objects: Vec::new(),
            remembered: vec![Run::default(); REMEMBERED_RUNS],
            keys: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn add(&mut self, node: Node) -> Result<Id, Fault> {
        let index = self.nodes.len() as u32;
        self.nodes.push(node);
        if index < Id::INTEGER { Ok(Id(index)) } else { Err(Fault::TooLarge) }
    }

    #[inline]
    pub(super) fn add_int(&mut self, int: i64) -> Result<Id, Fault> {
        if (0..i64::from(Id::INTEGER)).contains(&int) {
            return Ok(Id(int as u32 | Id::INTEGER));
        }
        self.add(Node::Int(int.to_le_bytes()))
    }

    pub(super) fn add_str(&mut self, text: &str) -> Result<Id, Fault> {
        let run = Run::between(self.text.len(), self.text.len() + text.len())?;
        self.text.push_str(text);
        self.add(Node::Str(run))
    }

    pub(super) fn add_bytes(&mut self, kind: fn(Run) -> Node, bytes: &[u8]) -> Result<Id, Fault> {
        let run = Run::between(self.bytes.len(), self.bytes.len() + bytes.len())?;
        self.bytes.extend_from_slice(bytes);
        self.add(kind(run))
    }

    pub(super) fn add_items(&mut self, kind: fn(Run) -> Node, items: &[Id]) -> Result<Id, Fault> {
        let run = self.share(items)?;
        self.add(kind(run))
    }

    pub(super) fn add_object(&mut self, object: Object) -> Result<Id, Fault> {
        self.objects.push(object);
        self.add(Node::Object(self.objects.len() as u32 - 1))
    }

    pub(super) fn object_mut(&mut self, id: Id) -> Option<&mut Object> {
        let Node::Object(index) = *self.nodes.get(id.0 as usize)? else { return None };
        Some(&mut self.objects[index as usize])
    }

    /// Adds items to a list, a set or an object. Returns whether `target` is one.
    pub(super) fn append(&mut self, target: Id, items: &[Id]) -> Result<bool, Fault> {
        let Some(&node) = self.nodes.get(target.0 as usize) else { return Ok(false) };
        self.nodes[target.0 as usize] = match node {
            Node::List(Run { len: 0, .. }) => Node::List(self.share(items)?),
            Node::List(run) => Node::LongList(self.grow([&self.ids[run.range()], items].concat())),
            Node::Set(run) => Node::LongSet(self.grow([&self.ids[run.range()], items].concat())),
            Node::LongList(index) | Node::LongSet(index) | Node::Object(index) => {
                self.objects[index as usize].items.extend_from_slice(items);
                node
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// Sets entries, given as keys and values in turn, on a dict or an object. Returns whether `target` is one.
    pub(super) fn set(&mut self, target: Id, entries: &[[Id; 2]]) -> Result<bool, Fault> {
        let Some(&node) = self.nodes.get(target.0 as usize) else { return Ok(false) };
        let (keys, values) = (entries.iter().map(|entry| entry[0]), entries.iter().map(|entry| entry[1]));
        let index = match (node, u16::try_from(entries.len())) {
            (Node::Dict { len: 0, .. }, Ok(len)) => {
                let mut buffer = std::mem::take(&mut self.keys);
                buffer.clear();
                buffer.extend(keys);
                let keys = self.share(&buffer)?.start;
                self.keys = buffer;
                let start = self.ids.len();
                self.ids.extend(values);
                let values = Run::between(start, self.ids.len())?.start;
                self.nodes[target.0 as usize] = Node::Dict { keys, values, len };
                return Ok(true);
            }
            (Node::Dict { keys, values, len }, _) => {
                let index = self.grow(Vec::new());
                let ids = |start| self.ids[Run { start, len: len.into() }.range()].to_vec();
                let object = &mut self.objects[index as usize];
                (object.keys, object.values) = (ids(keys), ids(values));
                self.nodes[target.0 as usize] = Node::LongDict(index);
                index
            }
            (Node::LongDict(index) | Node::Object(index), _) => index,
            _ => return Ok(false),
        };
        let object = &mut self.objects[index as usize];
        object.keys.extend(keys);
        object.values.extend(values);
        Ok(true)
    }

    fn grow(&mut self, items: Vec<Id>) -> u32 {
        self.objects.push(Object { items, ..Object::new(Id::NONE, Id::NONE, None) });
        self.objects.len() as u32 - 1
    }

    /// Stores a run, unless an equal one is remembered.
    #[inline]
    fn share(&mut self, items: &[Id]) -> Result<Run, Fault> {
        let sum = items.iter().fold(0u32, |sum, id| sum.rotate_left(5).wrapping_add(id.0));
        let slot = &mut self.remembered[(sum.wrapping_mul(0x9e37_79b9) >> (32 - REMEMBERED_RUNS.ilog2())) as usize];
        if self.ids[slot.range()] != *items {
            *slot = Run::between(self.ids.len(), self.ids.len() + items.len())?;
            self.ids.extend_from_slice(items);
        }
        Ok(*slot)
    }
}
