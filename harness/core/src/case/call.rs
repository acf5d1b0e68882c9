//! Reads one operation and its arguments.

use memspec_reference::Location;

use super::{Call, Operation, script};
use crate::yaml::{Content, Entry, Error, Node, Result};

pub(super) fn parse(Entry { line, key: word, value }: Entry) -> Result<Call> {
    let arguments = match value.content {
        Content::Map(_) | Content::Null => value,
        _ => Node::keyed(line, "of", value),
    };
    let mut arguments = arguments.into_map("arguments")?;
    let [out, of, pin_memory] = arguments.take(&["out", "of", "pin_memory"]);
    for entry in &mut arguments.entries {
        match entry.key.as_str() {
            "expect" => {
                return Err(Error::at(
                    entry.line,
                    format!("`expect` belongs beside `{word}`, not among its arguments"),
                ));
            }
            "command" => script::split_command(&mut entry.value)?,
            "layers" => nest_layers(&mut entry.value)?,
            _ => {}
        }
    }
    let mut call = Call {
        operation: Node::keyed(line, &word, arguments.into_node(line)).read()?,
        out: out.map(|out| out.read()).transpose()?,
        of: of.as_ref().map_or(Ok(vec![]), names)?,
    };
    pin_memory.map(|flag| pin(&mut call.operation, &flag)).transpose()?;
    match call.operation {
        Operation::View { ref shape, dtype } if shape.is_some() == dtype.is_some() => {
            Err(Error::at(line, "`view` takes either `shape` or `dtype`"))
        }
        Operation::Cat { .. } | Operation::Stack { .. } if of.is_none() => Err(Error::at(line, "`of` is missing")),
        Operation::Script(ref script) => script.check().map_err(|message| Error::at(line, message)).map(|()| call),
        _ => Ok(call),
    }
}

fn pin(operation: &mut Operation, flag: &Node) -> Result<()> {
    let word = operation.name();
    let misplaced =
        || Error::at(flag.line, format!("`{word}` takes no `pin_memory`; the `pin_memory` step pins a copy"));
    let location = operation.pinnable().ok_or_else(misplaced)?;
    *location = match (flag.read()?, *location) {
        (false, given) => given,
        (true, None | Some(Location::Cpu)) => Some(Location::Pinned),
        (true, Some(Location::Cuda)) => Some(Location::PinnedCuda),
        (true, _) => return Err(Error::at(flag.line, "a meta tensor has no memory to pin")),
    };
    Ok(())
}

/// A name, or a list of them.
pub(super) fn names(node: &Node) -> Result<Vec<String>> {
    if matches!(node.content, Content::List(_)) { node.read() } else { Ok(vec![node.read()?]) }
}

/// Rewrites each `{layer: Linear, bias: false, repeat: 2}` as `{layer: {Linear: {bias: false}}, repeat: 2}`.
fn nest_layers(list: &mut Node) -> Result<()> {
    /// How the names begin of the common classes that hold nothing, and that no forward pass is modelled for.
    const WEIGHTLESS: [&str; 7] = ["MaxPool", "AvgPool", "AdaptiveAvgPool", "SiLU", "Tanh", "Sigmoid", "Flatten"];
    const KEYS: [&str; 5] = ["layer", "layers", "repeat", "name", "tied_to"];
    let Content::List(entries) = &mut list.content else { return Err(list.mismatch("a list of layers")) };
    for node in entries {
        let line = node.line;
        let Content::Map(map) = &mut node.content else { return Err(node.mismatch("a map with `layer` or `layers`")) };
        let [mut layer, mut layers, repeat, name, tied_to] = map.take(&KEYS);
        let arguments = std::mem::take(map);
        match (&mut layer, &mut layers) {
            (Some(class), None) => {
                let name: String = class.read()?;
                if WEIGHTLESS.iter().any(|part| name.starts_with(part)) {
                    return Err(Error::at(
                        class.line,
                        format!("`{name}` has no parameters or buffers, so leave it out"),
                    ));
                }
                *class = Node::keyed(class.line, &name, arguments.into_node(line));
            }
            (None, Some(group)) if tied_to.is_none() => arguments.allow(&[]).and_then(|()| nest_layers(group))?,
            (None, Some(_)) => return Err(Error::at(line, "a group has no `weight` to tie")),
            (Some(_), Some(_)) => return Err(Error::at(line, "an entry has `layer` or `layers`, not both")),
            (None, None) => return Err(Error::at(line, "`layer` or `layers` is missing")),
        }
        let values = KEYS.into_iter().zip([layer, layers, repeat, name, tied_to]);
        map.entries.extend(values.filter_map(|(key, value)| Some(Entry { line, key: key.into(), value: value? })));
    }
    Ok(())
}
