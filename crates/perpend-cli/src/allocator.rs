//! The allocator of the command and of the Python package.

use std::alloc::{GlobalAlloc, Layout};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mimalloc::MiMalloc;

use crate::failure::BAD_INPUT;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

static IS_COMMAND: AtomicBool = AtomicBool::new(false);

/// A small fit spends a fifth of its time in the system's allocator.
struct Allocator;

/// From now on, running out of memory is a message and an exit code. Files are replaced in a single
/// step, so none is left half written.
pub fn exit_when_full() {
    IS_COMMAND.store(true, Relaxed);
}

#[inline]
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && IS_COMMAND.load(Relaxed) {
        _ = io::stderr().write_all(b"error: out of memory\n");
        // SAFETY: it ends the process, and runs no handler that might allocate.
        unsafe { libc::_exit(BAD_INPUT.into()) }
    }
    memory
}

// SAFETY: each call goes to mimalloc as it is, and its answer comes back unchanged.
#[expect(unsafe_op_in_unsafe_fn, reason = "the callers' promises are mimalloc's conditions")]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(MiMalloc.alloc(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(MiMalloc.alloc_zeroed(layout))
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(MiMalloc.realloc(memory, layout, size))
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        MiMalloc.dealloc(memory, layout)
    }
}
