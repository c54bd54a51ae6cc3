//! This process, and the compilers that it starts.

use std::env;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::ptr::null;

/// The running compiler itself: not its wrapper, and not rustup's proxy.
pub fn rustc() -> Command {
    let mut command = Command::new(env::current_exe().expect("`Invocation::current` has read this path"));
    // These name a jobserver by descriptors that a child does not inherit.
    command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS").stdin(Stdio::null());
    command
}

/// How a child ended, and the start of what it said.
pub fn describe_failure(output: &Output) -> String {
    const LINES: usize = 12;
    let messages = String::from_utf8_lossy(&output.stderr);
    let lines = messages.lines().filter(|line| !line.trim().is_empty()).take(LINES);
    lines.fold(output.status.to_string(), |text, line| format!("{text}\n{line}"))
}

/// The file of the procedural macro that this code is linked into.
pub fn macro_library() -> Option<PathBuf> {
    #[repr(C)]
    struct Info {
        file: *const c_char,
        rest: [*const c_void; 3],
    }
    unsafe extern "C" {
        fn dladdr(address: *const c_void, info: *mut Info) -> c_int;
    }
    let mut info = Info { file: null(), rest: [null(); 3] };
    // SAFETY: `Info` has the layout of `Dl_info`.
    let found = unsafe { dladdr(macro_library as *const c_void, &mut info) } != 0 && !info.file.is_null();
    // SAFETY: the name ends in NUL, and lives while this library is loaded.
    found.then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(info.file) }.to_bytes()).into())
}
