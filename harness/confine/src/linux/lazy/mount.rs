//! Without privileges, FUSE can be mounted only in the script's user namespace. So its process does that between `fork`
//! and `exec`, with no allocation, and sends memspec the device and the mount, which has no place in any folder.

use std::{
    ffi::{CStr, CString},
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixDatagram,
    },
};

use rustix::{
    cmsg_space,
    fs::{Mode, OFlags, open},
    mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_string, fsmount, fsopen},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
        recvmsg, sendmsg,
    },
    path::DecInt,
    process::{getegid, geteuid},
};

pub struct Mounter {
    socket: UnixDatagram,
    options: [(&'static CStr, CString); 3],
}

pub struct Delivery(UnixDatagram);

pub fn channel() -> io::Result<(Mounter, Delivery)> {
    let (socket, other_end) = UnixDatagram::pair()?;
    let options = [
        (c"rootmode", CString::new(format!("{:o}", libc::S_IFDIR))?),
        (c"user_id", CString::new(geteuid().as_raw().to_string())?),
        (c"group_id", CString::new(getegid().as_raw().to_string())?),
    ];
    Ok((Mounter { socket, options }, Delivery(other_end)))
}

impl Mounter {
    pub fn mount(&self) -> io::Result<()> {
        let device = open(c"/dev/fuse", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
        let plan = fsopen(c"fuse", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_set_string(&plan, c"fd", DecInt::from_fd(&device).as_c_str())?;
        self.options.iter().try_for_each(|(name, value)| fsconfig_set_string(&plan, *name, value.as_c_str()))?;
        fsconfig_create(&plan)?;
        let root = fsmount(&plan, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;

        let (both, mut space) = ([device.as_fd(), root.as_fd()], [MaybeUninit::uninit(); cmsg_space!(ScmRights(2))]);
        let mut parcel = SendAncillaryBuffer::new(&mut space);
        parcel.push(SendAncillaryMessage::ScmRights(&both));
        sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut parcel, SendFlags::empty())?;
        Ok(())
    }
}

impl Delivery {
    /// The device and the root of the mount, if the mounter has sent them.
    pub fn receive(&self) -> io::Result<[OwnedFd; 2]> {
        let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(2))];
        let mut parcel = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut parcel, RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC)?;
        let descriptors = match parcel.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
            _ => Vec::new(),
        };
        descriptors.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
    }
}
