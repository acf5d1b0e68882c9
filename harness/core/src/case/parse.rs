//! From a file's bytes to its cases.

use std::{collections::HashMap, path::Path, str::FromStr};

use memspec_reference::{
    Location, Release,
    allocator::{ConfError, Settings, SimulatedDevice},
};

use super::{AllocConf, Call, Case, Device, Expect, Mistake, Operation, Step, names, script};
use crate::{
    units::human,
    words,
    yaml::{self, Content, Entry, Error, Node, Result},
};

/// `file` names the cases that do not name themselves, and appears in messages. It is not read.
pub fn parse(file: &Path, bytes: &[u8]) -> std::result::Result<Vec<Case>, Mistake> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let cases = if malformed { Err(not_text(&text)) } else { cases(file, &text) };
    cases.map_err(|error| Mistake::of(file, &text, error))
}

impl Mistake {
    pub(crate) fn of(file: &Path, text: &str, Error { line, message }: Error) -> Self {
        let line = line.map(|line| (line, text.lines().nth(line as usize - 1).unwrap_or_default().into()));
        Self { file: file.into(), line, message }
    }
}

fn not_text(decoded: &str) -> Error {
    let line = decoded.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or(0);
    Error::at(line as u32 + 1, "the file is not UTF-8 or UTF-16 text")
}

fn cases(file: &Path, text: &str) -> Result<Vec<Case>> {
    let cases = yaml::documents(text).map(|node| case(file, node?)).collect::<Result<Vec<_>>>()?;
    let mut lines = HashMap::new();
    for case in &cases {
        if let Some(first) = lines.insert(&case.name, case.line) {
            return Err(Error::at(case.line, format!("the case at line {first} is also named `{}`", case.name)));
        }
    }
    if cases.is_empty() {
        return Err(Error { line: None, message: "the file holds no case".into() });
    }
    Ok(cases)
}

fn case(file: &Path, node: Node) -> Result<Case> {
    let line = node.line;
    let mut map = node.into_map("a case: a map with `steps`")?;
    let [name, about, pytorch, device_node, optional, steps] =
        map.take(&["name", "about", "pytorch", "device", "optional", "steps"]);
    map.allow(&[])?;
    let steps = match steps {
        Some(Node { content: Content::List(steps), .. }) if !steps.is_empty() => steps,
        Some(other) if !matches!(other.content, Content::List(_) | Content::Null) => {
            return Err(other.mismatch("a list of steps, each after a `- `"));
        }
        _ => return Err(Error::at(line, "the case has no steps")),
    };
    let steps = steps.into_iter().map(step).collect::<Result<Vec<_>>>()?;
    names::check(&steps)?;
    let release = pytorch.map(release).transpose()?;
    let stem = || file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Case {
        name: name.map_or_else(|| Ok(stem()), |name| name.read())?,
        file: file.into(),
        line,
        about: about.map_or(Ok(None), |about| about.read())?,
        device: device_node.map_or(Ok(Device { release, ..Device::default() }), |node| device(node, release))?,
        optional: optional.map_or(Ok(false), |optional| optional.read())?,
        steps,
        unpacked: None,
    })
}

/// Without quotes, YAML reads it as a number.
fn release(mut node: Node) -> Result<Release> {
    if let Content::Float(number) = node.content {
        node.content = Content::Text(number.to_string());
    }
    node.read()
}

fn device(node: Node, release: Option<Release>) -> Result<Device> {
    let mut map = node.into_map("a map with `capacity`, `alloc_conf` or `ties`")?;
    let [capacity, alloc_conf, ties] = map.take(&["capacity", "alloc_conf", "ties"]);
    map.allow(&[])?;
    let read_capacity = |node: Node| match node.read()? {
        bytes @ ..=SimulatedDevice::MAX_CAPACITY => Ok(bytes),
        _ => Err(Error::at(node.line, format!("the capacity may be at most {}", human(SimulatedDevice::MAX_CAPACITY)))),
    };
    let read_conf = |node: Node| {
        AllocConf::parse(&node.read::<String>()?, release.unwrap_or_default())
            .map_err(|message| Error::at(node.line, message))
    };
    Ok(Device {
        capacity: capacity.map(read_capacity).transpose()?,
        alloc_conf: alloc_conf.map(read_conf).transpose()?,
        ties: ties.map(|ties| ties.read()).transpose()?,
        release,
    })
}

impl FromStr for AllocConf {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        Self::parse(text, Release::default())
    }
}

impl AllocConf {
    /// Reads the text as that release of PyTorch does.
    pub fn parse(text: &str, release: Release) -> std::result::Result<Self, String> {
        match Settings::parse(text, release) {
            Ok(settings) => Ok(Self { text: text.into(), settings }),
            Err(ConfError::UnknownKey(key)) => Err(words::unknown("allocator setting", &key, Settings::KEYS)),
            Err(error) => Err(error.to_string()),
        }
    }
}

fn step(node: Node) -> Result<Step> {
    let line = node.line;
    let node = match node.content {
        Content::Text(word) => Node::keyed(line, &word, Node { line, content: Content::Null }),
        _ => node,
    };
    let mut map = node.into_map("a step: an operation and its arguments")?;
    let [expect] = map.take(&["expect"]);
    let mut entries = map.entries.into_iter();
    let operation =
        entries.next().ok_or_else(|| Error::at(line, "the step has no operation; is there a `-` too many?"))?;
    if let Some(extra) = entries.next() {
        let unknown = words::unknown("key", &extra.key, ["expect"]);
        return Err(Error::at(extra.line, format!("a step has one operation, here `{}`: {unknown}", operation.key)));
    }
    Ok(Step { line, call: call(operation)?, expect: expect.map_or(Ok(Expect::default()), Expect::parse)? })
}

fn call(Entry { line, key: word, value }: Entry) -> Result<Call> {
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
    /// How the names of the common classes that hold nothing begin.
    const WEIGHTLESS: [&str; 11] = [
        "Dropout",
        "MaxPool",
        "AvgPool",
        "AdaptiveAvgPool",
        "ReLU",
        "GELU",
        "SiLU",
        "Tanh",
        "Sigmoid",
        "Softmax",
        "Flatten",
    ];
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
