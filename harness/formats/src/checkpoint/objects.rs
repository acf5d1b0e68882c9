//! Finds the tensors in whatever torch.save pickled, by the names of the functions that would rebuild them.

use std::{
    collections::{HashMap, HashSet},
    fmt::Write,
};

use super::{
    Contents, Error, Kind, MAX_DIMENSIONS, MAX_TENSORS, Remark, Result, Role, Tensor, View, bad_tensor, nelement,
};
use crate::pickle::{Dict, Id, Object, Pickle, Value};

/// Longer names are cut, since one long key can lead to a million tensors.
const MAX_NAME_BYTES: usize = 512;
const MAX_KEY_BYTES: usize = 256;

/// Adds the pickle's tensors and storages to `contents`, and returns each storage's key and bytes.
pub(super) fn gather<'a>(pickle: &'a Pickle, contents: &'a mut Contents) -> Result<Vec<(&'a str, u64)>> {
    let mut walk = Walk {
        pickle,
        contents,
        name: String::new(),
        pending: Vec::new(),
        seen: HashSet::new(),
        storages: HashMap::new(),
        keys: Vec::new(),
    };
    walk.push(Label::None, pickle.root(), Role::Unknown);
    while let Some(Visit { id, parent, label, role }) = walk.pending.pop() {
        walk.rename(parent, label);
        let first = walk.pending.len();
        walk.visit(id, role)?;
        walk.pending[first..].reverse();
    }
    Ok(walk.keys)
}

/// Depth first, in the pickle's order, on a stack of its own so that no nesting is too deep.
struct Walk<'a> {
    pickle: &'a Pickle,
    contents: &'a mut Contents,
    /// The name of the value being visited.
    name: String,
    pending: Vec<Visit<'a>>,
    seen: HashSet<Id>,
    /// Each key's index into [`Contents::storages`].
    storages: HashMap<&'a str, usize>,
    keys: Vec<(&'a str, u64)>,
}

struct Visit<'a> {
    id: Id,
    /// The length of the parent's name.
    parent: usize,
    label: Label<'a>,
    role: Role,
}

/// What a value adds to its parent's name.
#[derive(Clone, Copy)]
enum Label<'a> {
    None,
    Key(&'a str),
    Number(i64),
}

struct Storage {
    index: usize,
    dtype: &'static str,
    /// Before version 0.4, a storage could be a window on another.
    offset: u64,
}

impl<'a> Walk<'a> {
    fn rename(&mut self, parent: usize, label: Label) {
        self.name.truncate(parent);
        let room = MAX_NAME_BYTES.saturating_sub(parent);
        let dot = if parent == 0 { "" } else { "." };
        match label {
            Label::Key(key) if room > 0 => write!(self.name, "{dot}{}", &key[..key.floor_char_boundary(room)]),
            Label::Number(number) if room > 0 => write!(self.name, "{dot}{number}"),
            _ => Ok(()),
        }
        .expect("a string takes any text");
    }

    fn push(&mut self, label: Label<'a>, id: Id, role: Role) {
        use Value::*;
        if matches!(self.pickle.get(id), Tuple(_) | List(_) | Set(_) | Dict(_) | Object(_) | Persistent(_)) {
            self.pending.push(Visit { id, parent: self.name.len(), label, role });
        }
    }

    fn push_items(&mut self, items: &[Id], role: Role) {
        (0..).zip(items).for_each(|(number, &item)| self.push(Label::Number(number), item, role));
    }

    fn push_entries(&mut self, id: Id, entries: Dict<'a>, role: Role) {
        let has = |key| self.pickle.field(id, key).is_some();
        let is_module = has("_parameters");
        let role = match role {
            _ if has("param_groups") && has("state") => Role::OptimizerState,
            // All that a module holds is fixed, until it turns out to be a parameter.
            _ if is_module => Role::Fixed,
            _ => role,
        };
        for (number, (key, value)) in (0..).zip(entries.iter()) {
            let label = match self.pickle.get(key) {
                // Without these, a whole module's tensors have the names of its state dict.
                Value::Str("_parameters" | "_buffers" | "_modules") if is_module => Label::None,
                Value::Str(key) => Label::Key(key),
                Value::Int(key) => Label::Number(key),
                _ => Label::Number(number),
            };
            self.push(label, key, role);
            self.push(label, value, role);
        }
    }

    fn visit(&mut self, id: Id, role: Role) -> Result<()> {
        let is_new = self.seen.insert(id);
        match self.pickle.get(id) {
            Value::Object(object) => self.object(id, object, role, is_new)?,
            _ if !is_new => {}
            Value::Tuple(items) | Value::List(items) | Value::Set(items) => self.push_items(items, role),
            Value::Dict(entries) => self.push_entries(id, entries, role),
            // A storage can be saved with no tensor.
            _ => _ = self.storage(id)?,
        }
        Ok(())
    }

    /// A tensor is listed each time that it is met, and anything else is opened once.
    fn object(&mut self, id: Id, object: &'a Object, role: Role, is_new: bool) -> Result<()> {
        let (mut function, mut args) = self.call(object.callable, object.args);
        // A subclass, or a tensor with attributes.
        if let ("_rebuild_from_type" | "_rebuild_from_type_v2", &[inner, _, inner_args, attributes]) = (function, args)
        {
            (function, args) = self.call(inner, inner_args);
            if is_new {
                self.push(Label::None, attributes, role);
            }
        }
        match (function, args) {
            ("_rebuild_tensor" | "_rebuild_tensor_v2", _) => self.tensor(args, None, role)?,
            ("_rebuild_tensor_v3", &[_, _, _, _, _, _, dtype, ..]) => self.tensor(args, Some(dtype), role)?,
            ("_rebuild_qtensor", &[_, _, _, _, quantizer, ..]) => {
                self.tensor(args, None, role)?;
                if let Some(&[_, scales, zero_points, _]) = self.pickle.sequence(quantizer).filter(|_| is_new) {
                    self.push(Label::Key("scales"), scales, Role::Fixed);
                    self.push(Label::Key("zero_points"), zero_points, Role::Fixed);
                }
            }
            _ if !is_new => {}
            ("_rebuild_parameter" | "_rebuild_parameter_with_state", &[data, requires_grad, ..]) => {
                let is_frozen = matches!(self.pickle.get(requires_grad), Value::Bool(false) | Value::Int(0));
                self.push(Label::None, data, if is_frozen { Role::Fixed } else { Role::Parameter });
                args.get(3).into_iter().for_each(|&attributes| self.push(Label::None, attributes, Role::Fixed));
            }
            ("_rebuild_sparse_tensor", &[_, parts]) => self.sparse(parts, role)?,
            ("_rebuild_meta_tensor_no_storage" | "_rebuild_device_tensor_from_numpy" | "_rebuild_xla_tensor", _) => {
                self.contents.remark(Remark::NoStorage(self.name.clone()))?
            }
            _ => {
                [object.args].into_iter().chain(object.kwargs).for_each(|args| self.push(Label::None, args, role));
                self.push_items(&object.items, role);
                self.push_entries(id, object.entries(), role);
                object.state.into_iter().for_each(|state| self.push(Label::None, state, role));
            }
        }
        Ok(())
    }

    /// The name of the function, if it is one of PyTorch's, and its arguments.
    fn call(&self, callable: Id, args: Id) -> (&'a str, &'a [Id]) {
        match (self.pickle.get(callable), self.pickle.get(args)) {
            (Value::Global { module: "torch._utils" | "torch._tensor" | "torch.tensor", name }, Value::Tuple(args)) => {
                (name, args)
            }
            _ => ("", &[]),
        }
    }

    fn sparse(&mut self, parts: Id, role: Role) -> Result<()> {
        let parts = self.pickle.sequence(parts).unwrap_or_default();
        let is_coo = parts.get(2).is_some_and(|&third| match self.pickle.get(third) {
            Value::Object(object) => !self.call(object.callable, object.args).0.starts_with("_rebuild"),
            _ => true,
        });
        let labels: &[_] = if is_coo { &["indices", "values"] } else { &["compressed_indices", "indices", "values"] };
        labels.iter().zip(parts).for_each(|(label, &part)| self.push(Label::Key(label), part, role));
        self.contents.remark(Remark::Sparse(self.name.clone()))
    }

    /// The arguments begin with a storage, an offset, a shape and strides.
    fn tensor(&mut self, args: &[Id], dtype: Option<Id>, role: Role) -> Result<()> {
        let storage = args.first().map(|&storage| self.storage(storage)).transpose()?.flatten();
        let name = self.name.clone();
        let view = storage.and_then(|storage| self.view(storage, args, dtype));
        let view = view.ok_or_else(|| bad_tensor(&name, "has no valid storage, offset, shape and strides"))?;
        let (nelement, size) = (nelement(&name, &view.shape)?, element_size(&view.dtype));
        let reach = |last: u64, (&size, &stride): (&u64, &u64)| last.saturating_add((size - 1).saturating_mul(stride));
        // These two dtypes pack several elements into a byte, yet count a byte for each.
        if nelement > 0 && !matches!(&*view.dtype, "quint4x2" | "quint2x4") {
            let last = view.shape.iter().zip(&view.strides).fold(view.offset, reach);
            if last >= self.contents.storages[view.storage] / size {
                return Err(bad_tensor(&name, "reaches past the end of its storage"));
            }
        }
        let nbytes =
            nelement.checked_mul(size).ok_or_else(|| bad_tensor(&name, "has a size that overflows 64 bits"))?;
        self.contents.add(Tensor { name, kind: Kind::of(&view.dtype), view, nelement, nbytes, role })
    }

    fn view(&self, storage: Storage, args: &[Id], dtype: Option<Id>) -> Option<View> {
        let &[_, offset, shape, strides, ..] = args else { return None };
        let counts = |id| -> Option<Vec<u64>> {
            let items = self.pickle.sequence(id).filter(|items| items.len() <= MAX_DIMENSIONS)?;
            items.iter().map(|&item| self.count(item)).collect()
        };
        let dtype = match dtype.map(|dtype| self.pickle.get(dtype)) {
            Some(Value::Global { name, .. }) if name.len() <= MAX_KEY_BYTES => name,
            Some(_) => return None,
            None => storage.dtype,
        };
        let (shape, strides) = (counts(shape)?, counts(strides)?);
        let offset = self.count(offset)?.checked_add(storage.offset).filter(|_| shape.len() == strides.len())?;
        Some(View { storage: storage.index, dtype: dtype.into(), shape, strides, offset })
    }

    /// Notes the storage that `id` stands for, if any: `("storage", class, key, device, elements, …)`.
    fn storage(&mut self, id: Id) -> Result<Option<Storage>> {
        let get = |id| self.pickle.get(id);
        let Value::Persistent(fields) = get(id) else { return Ok(None) };
        let Some(&[tag, class, key, _, elements, ref window @ ..]) = self.pickle.sequence(fields) else {
            return Ok(None);
        };
        let (Value::Str("storage"), Value::Global { name: class, .. }, Value::Str(key)) =
            (get(tag), get(class), get(key))
        else {
            return Ok(None);
        };
        let corrupt = |problem| Error::Corrupt(format!("the storage `{key:.200}` {problem}"));
        let dtype = storage_dtype(class).ok_or_else(|| corrupt(format!("has the unknown class {class:.200}")))?;
        let nbytes = self.count(elements).and_then(|elements| elements.checked_mul(element_size(dtype)));
        let nbytes = nbytes.filter(|_| key.len() <= MAX_KEY_BYTES);
        let nbytes = nbytes.ok_or_else(|| corrupt("has no valid key and size".into()))?;
        let offset = window.first().and_then(|&window| self.count(*self.pickle.sequence(window)?.get(1)?)).unwrap_or(0);
        let index = *self.storages.entry(key).or_insert_with(|| {
            self.keys.push((key, nbytes));
            self.contents.storages.push(nbytes);
            self.contents.storages.len() - 1
        });
        if index < MAX_TENSORS { Ok(Some(Storage { index, dtype, offset })) } else { Err(Error::TooManyTensors) }
    }

    fn count(&self, id: Id) -> Option<u64> {
        self.pickle.int(id)?.try_into().ok()
    }
}

/// PyTorch adds no more of these classes: a newer dtype is saved beside an untyped storage.
fn storage_dtype(class: &str) -> Option<&'static str> {
    Some(match class.strip_suffix("Storage")? {
        "Untyped" | "_Untyped" | "Byte" => "uint8",
        "Bool" => "bool",
        "Char" => "int8",
        "Short" => "int16",
        "Int" => "int32",
        "Long" => "int64",
        "Half" => "float16",
        "BFloat16" => "bfloat16",
        "Float" => "float32",
        "Double" => "float64",
        "ComplexFloat" => "complex64",
        "ComplexDouble" => "complex128",
        "QInt8" => "qint8",
        "QInt32" => "qint32",
        "QUInt8" => "quint8",
        "QUInt4x2" => "quint4x2",
        "QUInt2x4" => "quint2x4",
        _ => return None,
    })
}

/// In each of PyTorch's dtypes the first number is the bits, and an element takes at least a byte. Going by the name
/// also serves dtypes that are newer than this reader.
fn element_size(dtype: &str) -> u64 {
    let bits = dtype.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u16>().ok());
    bits.unwrap_or(8).div_ceil(8).max(1).into()
}
