//! Streams and events, which the runtime and the driver share.

use super::{Out, context, control, status};
use crate::gpu::{DEFAULT_STREAM, Handle, Result, gpu};

/// A lower number is a higher priority.
const LEAST_PRIORITY: i32 = 0;
const GREATEST_PRIORITY: i32 = -5;

calls! { status::runtime;
    fn cudaDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) {
        context::current()?;
        least.offer(LEAST_PRIORITY).and(greatest.offer(GREATEST_PRIORITY))
    }
    fn cudaStreamCreate | cudaStreamCreateWithFlags(stream: Out<Handle>) { stream.set(create(0)?) }
    fn cudaStreamCreateWithPriority(stream: Out<Handle>, _flags: u32, priority: i32) {
        stream.set(create(priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY))?)
    }
    fn cudaStreamDestroy(stream: Handle) { gpu().streams.destroy(stream) }
    fn cudaStreamGetPriority(stream: Handle, priority: Out<i32>) { priority.set(gpu().streams.priority(stream)?) }
    fn cudaStreamQuery(stream: Handle) { gpu().streams.query(stream) }
    fn cudaStreamSynchronize(stream: Handle) {
        if stream == DEFAULT_STREAM {
            context::current()?;
        }
        gpu().streams.synchronize(stream)
    }
    fn cudaStreamWaitEvent(stream: Handle, event: Handle) { gpu().streams.follow(stream, event) }
    fn cudaDeviceSynchronize() { synchronize_all() }

    fn cudaEventCreate | cudaEventCreateWithFlags(event: Out<Handle>) { event.set(create_event()?) }
    fn cudaEventDestroy(event: Handle) { gpu().streams.destroy_event(event) }
    fn cudaEventRecord | cudaEventRecordWithFlags(event: Handle, stream: Handle) { gpu().streams.record(event, stream) }
    fn cudaEventQuery(event: Handle) { gpu().streams.query_event(event) }
    fn cudaEventSynchronize(event: Handle) { gpu().streams.synchronize_event(event) }
    fn cudaEventElapsedTime | cudaEventElapsedTime_v2(milliseconds: Out<f32>) {
        control::record(control::Event::Time, c_name!(cudaEventElapsedTime));
        milliseconds.set(1.0)
    }
}

calls! { status::driver;
    fn cuStreamCreate(stream: Out<Handle>) { stream.set(create(0)?) }
    fn cuStreamDestroy_v2(stream: Handle) { gpu().streams.destroy(stream) }
    fn cuStreamQuery(stream: Handle) { gpu().streams.query(stream) }
    fn cuStreamSynchronize(stream: Handle) { gpu().streams.synchronize(stream) }
    fn cuStreamWaitEvent(stream: Handle, event: Handle) { gpu().streams.follow(stream, event) }
    fn cuCtxSynchronize() { synchronize_all() }

    fn cuEventCreate(event: Out<Handle>) { event.set(create_event()?) }
    fn cuEventDestroy_v2(event: Handle) { gpu().streams.destroy_event(event) }
    fn cuEventRecord(event: Handle, stream: Handle) { gpu().streams.record(event, stream) }
    fn cuEventQuery(event: Handle) { gpu().streams.query_event(event) }
    fn cuEventSynchronize(event: Handle) { gpu().streams.synchronize_event(event) }
}

fn create(priority: i32) -> Result<Handle> {
    context::current().map(|_| gpu().streams.create(priority))
}

fn create_event() -> Result<Handle> {
    context::current().map(|_| gpu().streams.create_event())
}

fn synchronize_all() -> Result {
    context::current().map(|_| gpu().streams.synchronize_all())
}
