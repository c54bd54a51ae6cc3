//! Tells a forked child from its parent. The child has none of the parent's threads, and cannot use its GPUs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many forks lie between the first process that asked and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process that made something. Testing it costs one load, where asking for the process's id is a system call.
#[derive(Clone, Copy)]
pub(crate) struct Owner(u32);

impl Owner {
    pub fn this_process() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn count() {
                FORKS.fetch_add(1, Relaxed);
            }
            static WATCHING: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handler only changes an atomic, which a child may do straight after `fork`.
            WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
        }
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub fn is_this_process(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
