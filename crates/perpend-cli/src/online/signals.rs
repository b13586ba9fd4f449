//! Ctrl-C and `kill` wait until the checkpoint is saved. A second one does not.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use libc::{SIG_DFL, SIGINT, SIGTERM, c_int, sighandler_t};
use perpend_table::Halt;

static RECEIVED: AtomicI32 = AtomicI32::new(0);

pub const HALT: Halt = Halt {
    defer: || exchange(SIG_DFL, handler()),
    is_asked: || RECEIVED.load(SeqCst) != 0,
    allow: || {
        exchange(handler(), SIG_DFL);
        if let signal @ 1.. = RECEIVED.load(SeqCst) {
            // SAFETY: it takes no pointers.
            unsafe { libc::raise(signal) };
        }
    },
};

fn handler() -> sighandler_t {
    extern "C" fn note(signal: c_int) {
        RECEIVED.store(signal, SeqCst);
        // SAFETY: `signal` may be called from a handler.
        unsafe { libc::signal(signal, SIG_DFL) };
    }
    note as extern "C" fn(c_int) as sighandler_t
}

/// A signal that has another handler keeps it, as a background job goes on ignoring Ctrl-C.
fn exchange(old: sighandler_t, new: sighandler_t) {
    for signal in [SIGINT, SIGTERM] {
        // SAFETY: each handler is the default, the one above, or what the signal had.
        unsafe {
            let found = libc::signal(signal, new);
            if found != old {
                libc::signal(signal, found);
            }
        }
    }
}
