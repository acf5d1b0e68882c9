//! Each thread's current card, and the calls that give the process a context on one.
//!
//! Since CUDA 12 `cudaSetDevice` makes a context, as does any call that works on the current card. Asking about cards
//! makes none. PyTorch's device guards ask which exist, so as not to leave one on card 0.

use std::cell::Cell;

use super::{Out, status};
use crate::gpu::{
    Error, Handle, Result,
    card::CARD,
    devices::{self, Index},
    gpu, require,
};

const NO_CONTEXT: Handle = 0;
/// Handles are aligned like pointers.
const SPACING: Handle = 1 << 8;

thread_local! {
    static ORDINAL: Cell<i32> = const { Cell::new(0) };
    /// Whether the thread has put its context away, until the runtime's next call brings it back.
    static IS_UNBOUND: Cell<bool> = const { Cell::new(false) };
}

calls! { status::runtime;
    fn cudaGetDeviceCount(count: Out<i32>) {
        count.set(devices::visible().len() as i32)?;
        devices::index(0).map(drop)
    }
    fn cudaGetDevice(device: Out<i32>) { devices::index(ORDINAL.get()).and_then(|_| device.set(ORDINAL.get())) }
    fn cudaSetDevice(device: i32) { bind(device).map(drop) }
    fn cudaDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) { can.set(are_peers(device, peer)?.into()) }
    fn cudaDeviceEnablePeerAccess(peer: i32) {
        require(are_peers(ORDINAL.get(), peer)?, Error::InvalidDevice)?;
        current().and(open(peer)).map(drop)
    }
    fn cudaDeviceDisablePeerAccess(peer: i32) { devices::index(peer).map(drop) }
}

calls! { status::driver;
    fn cuInit(flags: u32) { require(flags == 0, Error::InvalidValue).and(devices::index(0)).map(drop) }
    fn cuDeviceGetCount(count: Out<i32>) { count.set(devices::visible().len() as i32) }
    fn cuDeviceGet(device: Out<i32>, ordinal: i32) { devices::index(ordinal).and_then(|_| device.set(ordinal)) }
    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) { can.set(are_peers(device, peer)?.into()) }

    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) { open(device).and_then(|_| context.set(primary(device))) }
    fn cuDevicePrimaryCtxRelease_v2(device: i32) { devices::index(device).map(drop) }
    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) {
        flags.set(0).and(active.set(has_context(device)?.into()))
    }
    // Almost any call of the runtime makes an existing context current, so a thread is taken to have made one.
    fn cuCtxGetCurrent(context: Out<Handle>) {
        let is_bound = !IS_UNBOUND.get() && has_context(ORDINAL.get())?;
        context.set(if is_bound { primary(ORDINAL.get()) } else { NO_CONTEXT })
    }
    fn cuCtxGetDevice(device: Out<i32>) { device.set(ORDINAL.get()) }
    fn cuCtxGetDevice_v2(device: Out<i32>, context: Handle) {
        device.set(if context == NO_CONTEXT { ORDINAL.get() } else { device_of(context)? })
    }
    fn cuCtxSetCurrent(context: Handle) {
        ORDINAL.set(if context == NO_CONTEXT { 0 } else { device_of(context)? });
        IS_UNBOUND.set(context == NO_CONTEXT);
        Ok(())
    }
}

/// The card on which this thread works. The process has a context there from now on.
pub fn current() -> Result<Index> {
    bind(ORDINAL.get())
}

/// Gives the process a context on a card.
pub fn open(ordinal: i32) -> Result<Index> {
    devices::index(ordinal).inspect(|&card| gpu().memory.card(card).has_context = true)
}

fn bind(ordinal: i32) -> Result<Index> {
    let card = open(ordinal)?;
    ORDINAL.set(ordinal);
    IS_UNBOUND.set(false);
    Ok(card)
}

fn has_context(ordinal: i32) -> Result<bool> {
    devices::index(ordinal).map(|card| gpu().memory.card(card).has_context)
}

fn are_peers(device: i32, peer: i32) -> Result<bool> {
    Ok(devices::index(device)? != devices::index(peer)? && CARD.reaches_peers())
}

fn primary(ordinal: i32) -> Handle {
    (ordinal as Handle + 1) * SPACING
}

fn device_of(context: Handle) -> Result<i32> {
    (0..devices::visible().len() as i32).find(|&ordinal| primary(ordinal) == context).ok_or(Error::InvalidContext)
}
