//! This process, and the compilers that it starts.

use std::ffi::{CStr, OsStr, c_char, c_int, c_ulong, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::ptr::null;
use std::{env, io};

/// A compiler for a task of ours, which takes no part in cargo's jobserver.
pub fn rustc() -> Command {
    // The running compiler itself: not its wrapper, and not rustup's proxy.
    let mut command = Command::new(env::current_exe().expect("`Invocation::current` has read this path"));
    command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS").stdin(Stdio::null());
    end_with_this_thread(&mut command);
    command
}

/// Keeps the child from writing output after this compiler has been killed.
fn end_with_this_thread(command: &mut Command) {
    const SET_PARENT_DEATH_SIGNAL: c_int = 1;
    const KILL: c_ulong = 9;
    unsafe extern "C" {
        fn prctl(option: c_int, ...) -> c_int;
    }
    // SAFETY: the closure makes one system call, with the argument that its option takes.
    unsafe {
        command.pre_exec(|| match prctl(SET_PARENT_DEATH_SIGNAL, KILL) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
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
