//! Makes a call of the `table` in the script's stead, on the locations that its names stand for.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

use rustix::io::Errno;

use super::{
    place, place_of_open_file,
    table::{Argument, Use},
    umask,
    view::{Place, View, names_folder},
};
use crate::linux::{
    call::{Answer, Call},
    checked,
};

/// The kernel's limit on an attribute, and on a list of them. No link is longer.
const MAX_BYTES: u64 = 1 << 16;

/// A file that a call names, by the argument at `index`.
struct Named {
    index: usize,
    what: Use,
    path: PathBuf,
}

pub fn answer(call: &Call, signature: &[Argument], view: &mut View) -> io::Result<Answer> {
    let places = match places(call, signature, view) {
        // Some programs, such as ssh-agent, let no other read their memory.
        Err(_) if signature.iter().any(|it| matches!(it, Argument::Name(Use::Read, _))) => return Ok(Answer::Proceed),
        places => places?,
    };
    // With two names, version 1 of Landlock would refuse the script even where it is allowed.
    if let [(_, what, Place { path, is_direct: true })] = &places[..]
        && (*what == Use::Read || path.as_ref().is_ok_and(|path| view.is_real(path)))
    {
        return Ok(Answer::Proceed);
    }
    let names = places.into_iter().map(|(index, what, Place { path, .. })| {
        let path = path?;
        (what == Use::Change).then(|| view.find(&path)).transpose()?;
        Ok(Named { index, what, path })
    });
    let names = names.collect::<io::Result<Vec<_>>>()?;
    if matches!(&names[..], [from, to] if view.is_real(&from.path) != view.is_real(&to.path)) {
        return Err(Errno::XDEV.into());
    }

    let mut placeholders = Vec::new();
    let locations = names.iter().map(|name| Ok((name.index, locate(name, view, &mut placeholders)?)));
    let result = locations.collect::<io::Result<Vec<_>>>().and_then(|locations| make(call, signature, &locations));
    match result {
        Ok(_) => names.into_iter().filter(Named::goes).for_each(|name| view.remove(name.path)),
        Err(_) => placeholders.iter().for_each(|file| _ = fs::remove_file(file)),
    }
    result.map(Answer::Return)
}

impl Named {
    fn goes(&self) -> bool {
        matches!(self.what, Use::Remove | Use::Move)
    }
}

fn places(call: &Call, signature: &[Argument], view: &View) -> io::Result<Vec<(usize, Use, Place)>> {
    let (values, mut folder, mut places) = (call.arguments(), libc::AT_FDCWD, Vec::new());
    for (index, (argument, value)) in signature.iter().zip(values).enumerate() {
        match *argument {
            Argument::Folder => folder = value as i32,
            Argument::Descriptor => places.push((index, Use::Change, place_of_open_file(call, view, value as i32))),
            Argument::Name(what, links) => {
                let name = if value == 0 { PathBuf::new() } else { call.name(value)? };
                let follows = links.follow(values) || (matches!(what, Use::Read | Use::Change) && names_folder(&name));
                let is_open_file = name.as_os_str().is_empty() && what == Use::Change && folder != libc::AT_FDCWD;
                let place = if is_open_file {
                    place_of_open_file(call, view, folder)
                } else {
                    place(call, view, folder, &name, follows)?
                };
                places.push((index, what, place));
            }
            _ => {}
        }
    }
    Ok(places)
}

fn locate(Named { what, path, .. }: &Named, view: &View, placeholders: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    match (what, view.find(path)) {
        (Use::Read, found) => Ok(found?.location),
        (Use::Change, _) => view.copy(path, true),
        (Use::Create, Ok(_)) => Err(Errno::EXIST.into()),
        (Use::Create, Err(_)) => view.room(path),
        (Use::Remove, _) => view.room(path).and_then(|room| view.placeholder(path, placeholders).map(|()| room)),
        // An overlay says the same, upon which `mv` and `shutil.move` copy the folder.
        (Use::Move, Ok(it)) if it.about.is_dir() && it.location == *path && !view.is_real(path) => {
            Err(Errno::XDEV.into())
        }
        (Use::Move, found) => found.and_then(|_| view.room(path)).and_then(|_| view.copy(path, true)),
    }
}

fn make(call: &Call, signature: &[Argument], locations: &[(usize, PathBuf)]) -> io::Result<i64> {
    let (theirs, mut ours) = (call.arguments(), call.arguments());
    let (mut buffers, mut file) = (<[Vec<u8>; 6]>::default(), None);
    for (index, argument) in signature.iter().enumerate() {
        let location = || locations.iter().find(|(at, _)| *at == index).map(|(_, it)| it).ok_or(Errno::INVAL);
        let terminated = |text: &Path| [text.as_os_str().as_bytes(), &[0]].concat();
        match *argument {
            Argument::Folder | Argument::Number => {}
            Argument::NewMode => ours[index] &= !umask(call)?,
            Argument::Descriptor => {
                // Opening a named pipe would otherwise wait for its other end.
                let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(location()?)?;
                ours[index] = file.insert(opened).as_raw_fd() as u64;
            }
            Argument::Name(..) => buffers[index] = terminated(location()?),
            Argument::Text => buffers[index] = terminated(&call.name(theirs[index])?),
            Argument::In(size) | Argument::Out(size) => {
                let size = size.unwrap_or_else(|| {
                    ours[index + 1] = theirs[index + 1].min(MAX_BYTES);
                    ours[index + 1] as usize
                });
                buffers[index] = vec![0; if theirs[index] == 0 { 0 } else { size }];
                ours[index] = 0;
                if matches!(argument, Argument::In(_)) {
                    call.fill(theirs[index], &mut buffers[index])?;
                }
            }
        }
        if !buffers[index].is_empty() {
            ours[index] = buffers[index].as_mut_ptr() as u64;
        }
    }
    // SAFETY: the table names each argument that is a pointer. Each is now null, or leads to a buffer of the right size.
    let result =
        checked(unsafe { libc::syscall(call.number(), ours[0], ours[1], ours[2], ours[3], ours[4], ours[5]) })?;
    for ((argument, buffer), at) in signature.iter().zip(&buffers).zip(theirs) {
        if let Argument::Out(size) = argument {
            call.write(at, &buffer[..size.unwrap_or(result as usize).min(buffer.len())])?;
        }
    }
    Ok(result)
}
