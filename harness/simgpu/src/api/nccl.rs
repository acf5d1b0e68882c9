//! NCCL with no peers. An operation moves nothing and ends at once, and counts as a kernel that wrote its receive buffer.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ffi::{CStr, c_char},
    process, slice,
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use super::{Out, context, kernels::launch_reaching, locked, memory};
use crate::gpu::{
    Error, Handle, Result,
    devices::{self, Index},
    gpu, require,
};

const NO_COMMUNICATOR: Handle = 0;

// `ncclResult_t`
const SUCCESS: i32 = 0;
const UNHANDLED_CUDA_ERROR: i32 = 1;
const INVALID_ARGUMENT: i32 = 4;
const INVALID_USAGE: i32 = 5;

#[repr(C)]
#[derive(Clone, Copy)]
struct UniqueId([u8; 128]);

#[derive(Clone, Copy)]
struct Communicator {
    size: i32,
    rank: i32,
    card: Index,
    /// Whether it has taken its memory, which NCCL does at the first operation.
    is_connected: bool,
}

static COMMUNICATORS: Mutex<BTreeMap<Handle, Communicator>> = Mutex::new(BTreeMap::new());
static NEXT_SPLIT: Mutex<Option<(i32, i32)>> = Mutex::new(None);

thread_local! {
    static OPEN_GROUPS: Cell<u32> = const { Cell::new(0) };
}

calls! { code;
    fn ncclGetUniqueId(id: Out<UniqueId>) {
        let mut bytes = [0; 128];
        bytes[..8].copy_from_slice([process::id(), serial()].map(u32::to_le_bytes).as_flattened());
        id.set(UniqueId(bytes))
    }
    fn ncclCommInitRank | ncclCommInitRankConfig(made: Out<Handle>, size: i32, _id: UniqueId, rank: i32) {
        made.set(create(size, rank, context::current()?)?)
    }
    fn ncclCommInitRankScalable(made: Out<Handle>, size: i32, rank: i32) { made.set(create(size, rank, context::current()?)?) }
    fn ncclCommInitAll(made: Out<Handle>, size: i32, ordinals: *const i32) {
        require(size > 0, Error::InvalidValue)?;
        // SAFETY: the caller has an ordinal for each rank, or none.
        let ordinals = (!ordinals.is_null()).then(|| unsafe { slice::from_raw_parts(ordinals, size as usize) });
        let ordinal = |rank: i32| ordinals.map_or(rank, |ordinals| ordinals[rank as usize]);
        let each = (0..size).map(|rank| create(size, rank, context::open(ordinal(rank))?));
        made.set_all(&each.collect::<Result<Vec<_>>>()?)
    }
    fn ncclCommSplit(parent: Handle, color: i32, _key: i32, made: Out<Handle>) {
        const NO_COLOR: i32 = -1;
        let (parent, told) = (find(parent)?, locked(&NEXT_SPLIT).take());
        if color == NO_COLOR {
            return made.set(NO_COMMUNICATOR);
        }
        let (size, rank) = told.or((parent.size == 1).then_some((1, 0))).ok_or(Error::NotModelled)?;
        made.set(create(size, rank, parent.card)?)
    }
    fn ncclCommFinalize | ncclCommRevoke | ncclCommDeregister(handle: Handle) { find(handle).map(drop) }
    fn ncclCommDestroy | ncclCommAbort(handle: Handle) {
        let ended = locked(&COMMUNICATORS).remove(&handle);
        if let Some(Communicator { card, is_connected: true, .. }) = ended {
            gpu().memory.card(card).disconnect();
        }
        require(ended.is_some() || handle == NO_COMMUNICATOR, Error::InvalidValue)
    }

    fn ncclCommCount(handle: Handle, size: Out<i32>) { size.set(find(handle)?.size) }
    fn ncclCommUserRank(handle: Handle, rank: Out<i32>) { rank.set(find(handle)?.rank) }
    fn ncclCommCuDevice(handle: Handle, ordinal: Out<i32>) { ordinal.set(devices::ordinal(find(handle)?.card)?) }
    fn ncclCommGetAsyncError(_handle: Handle, error: Out<i32>) { error.set(SUCCESS) }
    fn ncclCommRegister(handle: Handle, buffer: u64, _size: u64, registration: Out<u64>) {
        find(handle).and_then(|_| registration.set(buffer))
    }
    fn ncclMemAlloc(address: Out<u64>, size: u64) { address.set(memory::allocate(size)?) }
    fn ncclMemFree(address: u64) { gpu().memory.free(address) }

    // The numbers below that of `ncclNumOps` are the built-in operations.
    fn ncclRedOpCreatePreMulSum(operation: Out<u32>) { operation.set(5 + serial()) }
    fn ncclRedOpDestroy() { Ok(()) }
    fn ncclGroupStart() {
        OPEN_GROUPS.set(OPEN_GROUPS.get() + 1);
        Ok(())
    }
    fn ncclGroupEnd() { OPEN_GROUPS.get().checked_sub(1).map(|open| OPEN_GROUPS.set(open)).ok_or(Error::IllegalState) }

    fn ncclAllReduce | ncclAllReduceConfig | ncclReduceScatter | ncclReduceScatterConfig(
        _from: u64, to: u64, _count: u64, _type: i32, _operation: i32, handle: Handle,
    ) {
        operate(handle, |_| Some(to))
    }
    fn ncclAllGather | ncclAllGatherConfig | ncclAlltoAll | ncclAlltoAllConfig(
        _from: u64, to: u64, _count: u64, _type: i32, handle: Handle,
    ) {
        operate(handle, |_| Some(to))
    }
    fn ncclBroadcast | ncclBroadcastConfig | ncclScatter | ncclScatterConfig(
        from: u64, to: u64, _count: u64, _type: i32, root: i32, handle: Handle,
    ) {
        operate(handle, |rank| (rank != root || from != to).then_some(to))
    }
    fn ncclBcast(buffer: u64, _count: u64, _type: i32, root: i32, handle: Handle) {
        operate(handle, |rank| (rank != root).then_some(buffer))
    }
    fn ncclReduce | ncclReduceConfig(
        _from: u64, to: u64, _count: u64, _type: i32, _operation: i32, root: i32, handle: Handle,
    ) {
        operate(handle, |rank| (rank == root).then_some(to))
    }
    fn ncclGather | ncclGatherConfig(_from: u64, to: u64, _count: u64, _type: i32, root: i32, handle: Handle) {
        operate(handle, |rank| (rank == root).then_some(to))
    }
    fn ncclSend(_from: u64, _count: u64, _type: i32, _peer: i32, handle: Handle) { operate(handle, |_| None) }
    fn ncclRecv(to: u64, _count: u64, _type: i32, _peer: i32, handle: Handle) { operate(handle, |_| Some(to)) }
}

/// Gives the size of the communicator that the next `ncclCommSplit` makes, and this process's rank in it. Only the
/// other ranks' colors could tell.
#[unsafe(no_mangle)]
extern "C" fn memspec_sim_next_split(size: i32, rank: i32) {
    *locked(&NEXT_SPLIT) = Some((size, rank));
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetErrorString(code: i32) -> *const c_char {
    let text: &CStr = match code {
        SUCCESS => c"no error",
        UNHANDLED_CUDA_ERROR => c"CUDA out of memory: the card has no room for NCCL's buffers",
        INVALID_ARGUMENT => c"invalid argument",
        INVALID_USAGE => c"invalid usage",
        _ => c"unknown result code",
    };
    text.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetLastError() -> *const c_char {
    c"".as_ptr()
}

pub fn code(result: Result) -> i32 {
    match result {
        Ok(()) => SUCCESS,
        Err(Error::OutOfMemory) => UNHANDLED_CUDA_ERROR,
        Err(Error::NotModelled | Error::IllegalState) => INVALID_USAGE,
        Err(_) => INVALID_ARGUMENT,
    }
}

fn serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn create(size: i32, rank: i32, card: Index) -> Result<Handle> {
    require((0..size).contains(&rank), Error::InvalidValue)?;
    let handle = Handle::from(serial()) << 8;
    locked(&COMMUNICATORS).insert(handle, Communicator { size, rank, card, is_connected: false });
    Ok(handle)
}

fn find(handle: Handle) -> Result<Communicator> {
    locked(&COMMUNICATORS).get(&handle).copied().ok_or(Error::InvalidValue)
}

/// `written` gives the buffer that a rank receives into, if it does.
fn operate(handle: Handle, written: impl FnOnce(i32) -> Option<u64>) -> Result {
    let mut communicators = locked(&COMMUNICATORS);
    let communicator = communicators.get_mut(&handle).ok_or(Error::InvalidValue)?;
    if communicator.size > 1 && !communicator.is_connected {
        gpu().memory.card(communicator.card).connect()?;
        communicator.is_connected = true;
    }
    launch_reaching(Some(written(communicator.rank).into_iter().collect()))
}
