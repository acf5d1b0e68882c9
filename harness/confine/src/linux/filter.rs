//! The program by which seccomp picks the system calls to ask about.

use std::{
    io, mem,
    os::fd::{FromRawFd, OwnedFd},
};

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};

use super::checked;

/// A word of 32 bits that describes a call.
#[derive(Clone, Copy)]
pub enum Word {
    Number,
    Architecture,
    /// Its lower half.
    Argument(usize),
}

#[derive(Clone, Copy)]
pub enum Test {
    Is(Word, u32),
    AtLeast(Word, u32),
    HasAny(Word, u32),
    HasNone(Word, u32),
}

/// The first rule whose tests all hold decides. With none, the call goes ahead.
#[derive(Default)]
pub struct Filter(Vec<sock_filter>);

impl Filter {
    pub fn ask(&mut self, number: i64, tests: &[Test]) {
        self.rule(&[&[Test::Is(Word::Number, number as u32)], tests].concat(), libc::SECCOMP_RET_USER_NOTIF);
    }

    /// The call fails as it would on a kernel that lacks it.
    pub fn withhold(&mut self, tests: &[Test]) {
        self.rule(tests, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    }

    fn rule(&mut self, tests: &[Test], outcome: u32) {
        for (done, test) in tests.iter().enumerate() {
            let to_next_rule = 2 * (tests.len() - done) as u8 - 1;
            let (word, jump, k, (jt, jf)) = match *test {
                Test::Is(word, k) => (word, BPF_JEQ, k, (0, to_next_rule)),
                Test::AtLeast(word, k) => (word, BPF_JGE, k, (0, to_next_rule)),
                Test::HasAny(word, k) => (word, BPF_JSET, k, (0, to_next_rule)),
                Test::HasNone(word, k) => (word, BPF_JSET, k, (to_next_rule, 0)),
            };
            let load = step(BPF_LD | BPF_W | BPF_ABS, word.offset() as u32);
            self.0.extend([load, sock_filter { jt, jf, ..step(BPF_JMP | jump | BPF_K, k) }]);
        }
        self.0.push(step(BPF_RET, outcome));
    }

    /// Puts it on this thread and all that the thread starts, for good. The calls come through the descriptor.
    pub fn install(mut self) -> io::Result<OwnedFd> {
        self.0.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW));
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_mut_ptr() };
        // SAFETY: the program outlives the call, which returns a new descriptor.
        let install = |flags: libc::c_ulong| unsafe {
            checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64))?;
            let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | flags);
            checked(libc::syscall(libc::SYS_seccomp, mode, flags, &program)).map(|it| OwnedFd::from_raw_fd(it as i32))
        };
        // Since Linux 5.19, a signal need not interrupt a call that is being answered.
        install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))
    }
}

impl Word {
    fn offset(self) -> usize {
        match self {
            Self::Number => mem::offset_of!(seccomp_data, nr),
            Self::Architecture => mem::offset_of!(seccomp_data, arch),
            Self::Argument(index) => {
                mem::offset_of!(seccomp_data, args) + 8 * index + if cfg!(target_endian = "big") { 4 } else { 0 }
            }
        }
    }
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}
