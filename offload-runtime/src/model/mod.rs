//! Plain data, which every other module may use.

pub(crate) mod address;
pub(crate) mod fault;
pub(crate) mod fork;
pub(crate) mod hooks;
mod lock;
pub(crate) mod part;
pub(crate) mod request;
pub(crate) mod settings;

pub(crate) use lock::lock;

// The crate `libc` is a dependency only on Unix.
unsafe extern "C" {
    pub(crate) safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
}
