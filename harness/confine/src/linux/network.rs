//! The kernel asks about each address that the command would send to. Unlike a network namespace, this needs no
//! privileges, and lets the report name what was blocked.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fmt, io,
    net::{IpAddr, SocketAddr},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use libc::{SYS_bind, SYS_connect, SYS_listen, SYS_sendmmsg, SYS_sendmsg, SYS_sendto, msghdr, sockaddr_un};

use super::{
    call::{Answer, Call},
    services::Services,
};

/// The system calls that can name an address, or give a socket one.
pub const CALLS: [i64; 6] = [SYS_bind, SYS_listen, SYS_connect, SYS_sendto, SYS_sendmsg, SYS_sendmmsg];
pub const NAME_SERVICE: u16 = 53;
const MAX_LISTED: usize = 20;

pub enum Address {
    Internet(SocketAddr),
    /// A Unix socket's, from the root.
    File(PathBuf),
    Abstract(Vec<u8>),
}

pub struct Gatekeeper {
    /// Whether it only watches.
    pub is_open: bool,
    services: Services,
    /// What the command tried to reach outside the run.
    pub outside: BTreeSet<String>,
    on_refusal: fn(&str),
}

impl Gatekeeper {
    pub fn new(is_open: bool, services: Services, on_refusal: fn(&str)) -> Self {
        Self { is_open, services, outside: BTreeSet::new(), on_refusal }
    }

    /// `None` if the call may go on.
    pub fn refusal(&mut self, call: &Call) -> Option<Answer> {
        let address = address(call);
        if [SYS_bind, SYS_listen].contains(&call.number()) {
            self.services.adopt(call, address.ok().flatten());
            return None;
        }
        let words = match address.transpose()? {
            Ok(address) if self.services.are_within_run(call, &address) => return None,
            Ok(address) => address.to_string(),
            Err(_) => "a connection to an address that could not be read".into(),
        };
        let is_new = self.outside.len() < MAX_LISTED && self.outside.insert(words.clone());
        if is_new && !self.is_open {
            (self.on_refusal)(&words);
        }
        (!self.is_open).then_some(Answer::Fail(libc::ENETUNREACH))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Internet(address) if address.port() == NAME_SERVICE => write!(f, "a look-up of a name at {address}"),
            Self::Internet(address) => write!(f, "a connection to {address}"),
            Self::File(path) => write!(f, "a connection to {}", path.display()),
            Self::Abstract(name) => write!(f, "a connection to @{}", name.escape_ascii()),
        }
    }
}

/// `None` if the call names no address at which a service could be.
fn address(call: &Call) -> io::Result<Option<Address>> {
    let arguments = call.arguments();
    let (at, length) = match call.number() {
        number if number == SYS_listen => return Ok(None),
        number if number == SYS_connect || number == SYS_bind => (arguments[1], arguments[2] as u32),
        number if number == SYS_sendto => (arguments[4], arguments[5] as u32),
        // A message begins with the pointer to its address.
        _ => (
            u64::from_ne_bytes(call.array(arguments[1])?),
            u32::from_ne_bytes(call.array(arguments[1] + std::mem::offset_of!(msghdr, msg_namelen) as u64)?),
        ),
    };
    let host = match if at == 0 { libc::AF_UNSPEC } else { u16::from_ne_bytes(call.array(at)?).into() } {
        libc::AF_INET => IpAddr::from(call.array::<4>(at + 4)?),
        libc::AF_INET6 => IpAddr::from(call.array::<16>(at + 8)?),
        libc::AF_UNIX => return unix_address(call, at, length as usize).map(Some),
        _ => return Ok(None),
    };
    Ok(Some(Address::Internet(SocketAddr::new(host, u16::from_be_bytes(call.array(at + 2)?)))))
}

fn unix_address(call: &Call, at: u64, length: usize) -> io::Result<Address> {
    let mut name = vec![0; length.min(size_of::<sockaddr_un>()).saturating_sub(2)];
    call.fill(at + 2, &mut name)?;
    let file = name.split(|&byte| byte == 0).next().unwrap_or_default();
    if file.is_empty() {
        return Ok(Address::Abstract(name.into_iter().skip(1).collect()));
    }
    let path = call.path(libc::AT_FDCWD, OsStr::from_bytes(file).as_ref())?;
    Ok(Address::File(path.strip_prefix("/proc/self").map_or(path.clone(), |rest| call.caller("").join(rest))))
}
