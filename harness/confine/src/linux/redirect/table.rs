//! The system calls that name a file, and what each does with its arguments.

use Argument::*;
use Links::*;
use Use::*;
use libc::*;

/// The names of most calls start from the working folder, and those of the others from a `Folder`.
#[derive(Clone, Copy, PartialEq)]
pub enum Argument {
    Folder,
    Name(Use, Links),
    /// An open file whose attributes are changed.
    Descriptor,
    Number,
    /// Permissions, less the caller's umask.
    NewMode,
    Text,
    /// Bytes that the call reads or fills: so many, or as many as the next argument says.
    In(Option<usize>),
    Out(Option<usize>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Change,
    Create,
    /// Or replace.
    Remove,
    Move,
}

/// Whether a link at the end of a name is followed. Flags are given by their place among the arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    Follow,
    Stop,
    FollowUnless(usize, i32),
    FollowIf(usize, i32),
}

const STAT: Argument = Out(Some(size_of::<stat>()));
const TIMES: Argument = In(Some(size_of::<[timespec; 2]>()));
const CREATE: Argument = Name(Create, Stop);
const REMOVE: Argument = Name(Remove, Stop);
const MOVE: Argument = Name(Move, Stop);

const fn by_flags(what: Use, flags: usize) -> Argument {
    Name(what, FollowUnless(flags, AT_SYMLINK_NOFOLLOW))
}

/// Numbers at the end are left out.
const CALLS: &[(i64, &[Argument])] = &[
    (SYS_newfstatat, &[Folder, by_flags(Read, 3), STAT]),
    (SYS_statx, &[Folder, by_flags(Read, 2), Number, Number, Out(Some(size_of::<statx>()))]),
    (SYS_statfs, &[Name(Read, Follow), Out(Some(size_of::<statfs>()))]),
    (SYS_faccessat, &[Folder, Name(Read, Follow)]),
    (SYS_faccessat2, &[Folder, by_flags(Read, 3)]),
    (SYS_readlinkat, &[Folder, Name(Read, Stop), Out(None)]),
    (SYS_getxattr, &[Name(Read, Follow), Text, Out(None)]),
    (SYS_lgetxattr, &[Name(Read, Stop), Text, Out(None)]),
    (SYS_listxattr, &[Name(Read, Follow), Out(None)]),
    (SYS_llistxattr, &[Name(Read, Stop), Out(None)]),
    (SYS_mkdirat, &[Folder, CREATE, NewMode]),
    (SYS_mknodat, &[Folder, CREATE, NewMode]),
    (SYS_symlinkat, &[Text, Folder, CREATE]),
    (SYS_linkat, &[Folder, Name(Change, FollowIf(4, AT_SYMLINK_FOLLOW)), Folder, CREATE]),
    (SYS_unlinkat, &[Folder, REMOVE]),
    (SYS_renameat, &[Folder, MOVE, Folder, REMOVE]),
    (SYS_renameat2, &[Folder, MOVE, Folder, REMOVE]),
    (SYS_truncate, &[Name(Change, Follow)]),
    (SYS_fchmod, &[Descriptor]),
    (SYS_fchmodat, &[Folder, Name(Change, Follow)]),
    (SYS_fchown, &[Descriptor]),
    (SYS_fchownat, &[Folder, by_flags(Change, 4)]),
    (SYS_utimensat, &[Folder, by_flags(Change, 3), TIMES]),
    (SYS_setxattr, &[Name(Change, Follow), Text, In(None)]),
    (SYS_lsetxattr, &[Name(Change, Stop), Text, In(None)]),
    (SYS_fsetxattr, &[Descriptor, Text, In(None)]),
    (SYS_removexattr, &[Name(Change, Follow), Text]),
    (SYS_lremovexattr, &[Name(Change, Stop), Text]),
    (SYS_fremovexattr, &[Descriptor, Text]),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(i64, &[Argument])] = &[
    (SYS_stat, &[Name(Read, Follow), STAT]),
    (SYS_lstat, &[Name(Read, Stop), STAT]),
    (SYS_access, &[Name(Read, Follow)]),
    (SYS_readlink, &[Name(Read, Stop), Out(None)]),
    (SYS_mkdir, &[CREATE, NewMode]),
    (SYS_mknod, &[CREATE, NewMode]),
    (SYS_symlink, &[Text, CREATE]),
    (SYS_link, &[Name(Change, Stop), CREATE]),
    (SYS_unlink, &[REMOVE]),
    (SYS_rmdir, &[REMOVE]),
    (SYS_rename, &[MOVE, REMOVE]),
    (SYS_chmod, &[Name(Change, Follow)]),
    (SYS_chown, &[Name(Change, Follow)]),
    (SYS_lchown, &[Name(Change, Stop)]),
    (SYS_utime, &[Name(Change, Follow), In(Some(size_of::<utimbuf>()))]),
    (SYS_utimes, &[Name(Change, Follow), TIMES]),
    (SYS_futimesat, &[Folder, Name(Change, Follow), TIMES]),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(i64, &[Argument])] = &[];

pub fn calls() -> impl Iterator<Item = (i64, &'static [Argument])> {
    CALLS.iter().chain(OLDER_CALLS).copied()
}

impl Links {
    pub fn follow(self, arguments: [u64; 6]) -> bool {
        match self {
            Follow => true,
            Stop => false,
            FollowUnless(place, flag) => arguments[place] & flag as u64 == 0,
            FollowIf(place, flag) => arguments[place] & flag as u64 != 0,
        }
    }
}
