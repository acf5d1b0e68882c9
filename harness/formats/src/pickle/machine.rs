//! The stack machine that a pickle is a program for.

use super::arena::{Node, Run};
use super::input::Input;
use super::opcode::*;
use super::{Error, Id, Object, Pickle, text};

const HIGHEST_PROTOCOL: u64 = 5;
const EMPTY_STACK: &str = "an instruction needs more values than there are";

pub(super) fn run(bytes: &[u8]) -> Result<(Pickle, usize), Error> {
    let mut machine =
        Machine { input: Input::new(bytes), pickle: Pickle::new(), stack: vec![], marks: vec![], memo: vec![] };
    machine.pickle.root = machine.run()?;
    Ok((machine.pickle, machine.input.offset()))
}

struct Machine<'a> {
    input: Input<'a>,
    pickle: Pickle,
    stack: Vec<Id>,
    /// Heights of the stack at which a run of values starts.
    marks: Vec<usize>,
    memo: Vec<Id>,
}

impl Machine<'_> {
    fn run(&mut self) -> Result<Id, Error> {
        loop {
            let [opcode] = self.input.array()?;
            if opcode == STOP {
                return self.pop();
            }
            if let Some(value) = self.step(opcode)? {
                self.stack.push(value);
            }
        }
    }

    /// Carries out an instruction, and returns the value that it pushes, if any.
    #[inline(always)]
    fn step(&mut self, opcode: u8) -> Result<Option<Id>, Error> {
        let Self { input, pickle, .. } = self;
        let value = match opcode {
            BINGET => input.unsigned::<1>().and_then(|index| self.recall(index)),
            LONG_BINGET => input.unsigned::<4>().and_then(|index| self.recall(index)),
            GET => input.number().and_then(|index| self.recall(index)),
            DUP => self.top(),

            NONE => Ok(Id::NONE),
            NEWTRUE => Ok(Id::TRUE),
            NEWFALSE => Ok(Id::FALSE),
            BININT1 => pickle.add_int(input.unsigned::<1>()? as i64),
            BININT2 => pickle.add_int(input.unsigned::<2>()? as i64),
            BININT => pickle.add_int(i32::from_le_bytes(input.array()?).into()),
            LONG1 => add_long(pickle, input.counted::<1>()?),
            LONG4 => add_long(pickle, input.counted::<4>()?),
            INT | LONG => match input.line()? {
                b"00" if opcode == INT => Ok(Id::FALSE),
                b"01" if opcode == INT => Ok(Id::TRUE),
                line => add_long(pickle, &text::integer(line).ok_or(input.corrupt("an integer is malformed"))?),
            },
            BINFLOAT => pickle.add(Node::Float(input.array()?)),
            FLOAT => pickle.add(Node::Float(input.number::<f64>()?.to_be_bytes())),

            SHORT_BINUNICODE => add_text(pickle, input.counted::<1>()?),
            BINUNICODE => add_text(pickle, input.counted::<4>()?),
            BINUNICODE8 => add_text(pickle, input.counted::<8>()?),
            UNICODE => pickle.add_str(&text::unicode(input.line()?).ok_or(input.corrupt("an escape is malformed"))?),
            SHORT_BINSTRING => add_string(pickle, input.counted::<1>()?),
            BINSTRING => add_string(pickle, input.counted::<4>()?),
            STRING => add_string(pickle, &text::quoted(input.line()?).ok_or(input.corrupt("a string is malformed"))?),
            SHORT_BINBYTES => pickle.add_bytes(Node::Bytes, input.counted::<1>()?),
            BINBYTES => pickle.add_bytes(Node::Bytes, input.counted::<4>()?),
            BINBYTES8 | BYTEARRAY8 => pickle.add_bytes(Node::Bytes, input.counted::<8>()?),

            EMPTY_DICT => pickle.add(Node::EMPTY_DICT),
            EMPTY_LIST => pickle.add(Node::List(Run::default())),
            EMPTY_SET => pickle.add(Node::Set(Run::default())),
            EMPTY_TUPLE => pickle.add(Node::Tuple(Run::default())),
            TUPLE1..=TUPLE3 => self.last((opcode - TUPLE1 + 1).into()).and_then(|at| self.collect(Node::Tuple, at)),
            TUPLE => self.marked().and_then(|at| self.collect(Node::Tuple, at)),
            LIST => self.marked().and_then(|at| self.collect(Node::List, at)),
            FROZENSET => self.marked().and_then(|at| self.collect(Node::Set, at)),
            DICT => self.dict(),

            GLOBAL => self.global(),
            STACK_GLOBAL => self.stack_global(),
            EXT1 => pickle.add(Node::Extension(input.unsigned::<1>()? as u32)),
            EXT2 => pickle.add(Node::Extension(input.unsigned::<2>()? as u32)),
            EXT4 => pickle.add(Node::Extension(input.unsigned::<4>()? as u32)),
            REDUCE | NEWOBJ | NEWOBJ_EX | INST | OBJ => self.object(opcode),
            PERSID => add_text(pickle, input.line()?).and_then(|id| pickle.add(Node::Persistent(id))),
            BINPERSID => self.pop().and_then(|id| self.pickle.add(Node::Persistent(id))),
            _ => return self.change(opcode).map(|()| None),
        };
        value.map(Some)
    }

    /// Carries out an instruction that pushes nothing.
    #[inline(always)]
    fn change(&mut self, opcode: u8) -> Result<(), Error> {
        match opcode {
            MEMOIZE => self.memo.push(self.top()?),
            BINPUT => self.input.unsigned::<1>().and_then(|index| self.remember(index))?,
            LONG_BINPUT => self.input.unsigned::<4>().and_then(|index| self.remember(index))?,
            PUT => self.input.number().and_then(|index| self.remember(index))?,
            MARK => self.marks.push(self.stack.len()),
            POP if self.marks.last() == Some(&self.stack.len()) => _ = self.marks.pop(),
            POP => _ = self.pop()?,
            POP_MARK => self.marked().map(|at| self.stack.truncate(at))?,
            APPEND => self.last(1).and_then(|at| self.append(at))?,
            APPENDS | ADDITEMS => self.marked().and_then(|at| self.append(at))?,
            SETITEM => self.last(2).and_then(|at| self.set(self.below(at)?, at))?,
            SETITEMS => self.marked().and_then(|at| self.set(self.below(at)?, at))?,
            BUILD => {
                let (state, target) = (self.pop()?, self.top()?);
                let object = self.pickle.object_mut(target);
                object.ok_or(self.input.corrupt("state is set on what is not an object"))?.state = Some(state);
            }
            PROTO if self.input.unsigned::<1>()? <= HIGHEST_PROTOCOL => {}
            PROTO => return Err(self.input.corrupt("its protocol is newer than 5")),
            // Frames only help a reader to buffer.
            FRAME => _ = self.input.array::<8>()?,
            NEXT_BUFFER | READONLY_BUFFER => return Err(self.input.corrupt("it needs buffers that are kept apart")),
            _ => return Err(self.input.corrupt("this is not an instruction")),
        }
        Ok(())
    }

    fn top(&self) -> Result<Id, Error> {
        self.below(self.stack.len())
    }

    fn below(&self, height: usize) -> Result<Id, Error> {
        self.stack[..height].last().copied().ok_or_else(|| self.input.corrupt(EMPTY_STACK))
    }

    fn pop(&mut self) -> Result<Id, Error> {
        self.stack.pop().ok_or_else(|| self.input.corrupt(EMPTY_STACK))
    }

    /// The height at which the last `count` values start.
    fn last(&self, count: usize) -> Result<usize, Error> {
        self.stack.len().checked_sub(count).ok_or_else(|| self.input.corrupt(EMPTY_STACK))
    }

    /// Removes the last mark, and returns its height.
    fn marked(&mut self) -> Result<usize, Error> {
        let mark = self.marks.pop().filter(|&mark| mark <= self.stack.len());
        mark.ok_or_else(|| self.input.corrupt("a run of values has no start"))
    }

    fn recall(&self, index: u64) -> Result<Id, Error> {
        let value = self.memo.get(index as usize).copied().filter(|&id| id != Id::UNSET);
        value.ok_or_else(|| self.input.corrupt("it refers to a value that it never stored"))
    }

    fn remember(&mut self, index: u64) -> Result<(), Error> {
        // Writers number values in order, and each value takes a byte, so no honest index is far past the offset.
        if index > self.input.offset() as u64 + u64::from(u8::MAX) {
            return Err(self.input.corrupt("it stores a value under an impossible number"));
        }
        self.memo.resize(self.memo.len().max(index as usize + 1), Id::UNSET);
        self.memo[index as usize] = self.top()?;
        Ok(())
    }

    fn collect(&mut self, kind: fn(Run) -> Node, height: usize) -> Result<Id, Error> {
        let container = self.pickle.add_items(kind, &self.stack[height..]);
        self.stack.truncate(height);
        container
    }

    fn append(&mut self, height: usize) -> Result<(), Error> {
        if !self.pickle.append(self.below(height)?, &self.stack[height..])? {
            return Err(self.input.corrupt("items are added to what is not a list or a set"));
        }
        self.stack.truncate(height);
        Ok(())
    }

    fn set(&mut self, target: Id, height: usize) -> Result<(), Error> {
        let (entries, []) = self.stack[height..].as_chunks() else {
            return Err(self.input.corrupt("a key has no value"));
        };
        if !self.pickle.set(target, entries)? {
            return Err(self.input.corrupt("entries are set on what is not a dict"));
        }
        self.stack.truncate(height);
        Ok(())
    }

    fn dict(&mut self) -> Result<Id, Error> {
        let (height, dict) = (self.marked()?, self.pickle.add(Node::EMPTY_DICT)?);
        self.set(dict, height).map(|()| dict)
    }

    fn global(&mut self) -> Result<Id, Error> {
        let module = add_text(&mut self.pickle, self.input.line()?)?;
        let name = add_text(&mut self.pickle, self.input.line()?)?;
        self.pickle.add(Node::Global { module, name })
    }

    fn stack_global(&mut self) -> Result<Id, Error> {
        let (name, module) = (self.pop()?, self.pop()?);
        if [module, name].iter().any(|&id| self.pickle.get(id).as_str().is_none()) {
            return Err(self.input.corrupt("the name of a class is not text"));
        }
        self.pickle.add(Node::Global { module, name })
    }

    fn object(&mut self, opcode: u8) -> Result<Id, Error> {
        let kwargs = if opcode == NEWOBJ_EX { Some(self.pop()?) } else { None };
        let args = match opcode {
            INST => self.marked().and_then(|at| self.collect(Node::Tuple, at))?,
            // The first of the marked values is the class.
            OBJ => match self.marked()? {
                at if at < self.stack.len() => self.collect(Node::Tuple, at + 1)?,
                _ => return Err(self.input.corrupt(EMPTY_STACK)),
            },
            _ => self.pop()?,
        };
        let callable = if opcode == INST { self.global()? } else { self.pop()? };
        self.pickle.add_object(Object::new(callable, args, kwargs))
    }
}

/// Python lets lone surrogates into its UTF-8, as in a file name that it could not decode.
fn add_text(pickle: &mut Pickle, bytes: &[u8]) -> Result<Id, Error> {
    pickle.add_str(&String::from_utf8_lossy(bytes))
}

/// Python 2 had one type for text and for bytes.
fn add_string(pickle: &mut Pickle, bytes: &[u8]) -> Result<Id, Error> {
    match str::from_utf8(bytes) {
        Ok(text) => pickle.add_str(text),
        Err(_) => pickle.add_bytes(Node::Bytes, bytes),
    }
}

fn add_long(pickle: &mut Pickle, bytes: &[u8]) -> Result<Id, Error> {
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8 >> 7));
    let (low, high) = bytes.split_at(bytes.len().min(8));
    let int = low.iter().rfold(sign, |int, &byte| int << 8 | i64::from(byte));
    if int >> 63 == sign && high.iter().all(|&byte| byte == sign as u8) {
        pickle.add_int(int)
    } else {
        pickle.add_bytes(Node::BigInt, bytes)
    }
}
