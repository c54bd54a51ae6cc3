//! This process, and the compilers that it starts.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_ulong, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{env, fs, io, thread};

/// The jobserver by which cargo limits how much runs at once, if this process has one.
pub fn jobserver() -> Option<&'static jobserver::Client> {
    // SAFETY: rustc keeps the descriptors that cargo gave it open. The client takes copies of them, and only after it
    // has checked that they are pipes, since a wrapper around rustc may have closed them.
    static CLIENT: LazyLock<Option<jobserver::Client>> =
        LazyLock::new(|| unsafe { jobserver::Client::from_env_ext(true) }.client.ok());
    CLIENT.as_ref()
}

/// Another copy of the running compiler: not its wrapper, and not rustup's proxy. It works on this one's job token, so
/// the caller waits for it.
pub fn rustc() -> Command {
    let mut command = Command::new(env::current_exe().expect("`Invocation::current` has read this path"));
    command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS").stdin(Stdio::null());
    if let Some(jobserver) = jobserver() {
        jobserver.configure(&mut command);
    }
    end_with_this_thread(&mut command);
    command
}

/// Keeps the child from writing output after this compiler has been killed.
fn end_with_this_thread(command: &mut Command) {
    // SAFETY: between `fork` and `exec` the closure neither allocates nor locks. It makes one system call, with the
    // type of argument that this option takes.
    unsafe {
        command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as c_ulong) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
}

/// When this process started, or up to 20 ms later. rustc takes about that long to get to its first file.
pub fn start_time() -> io::Result<SystemTime> {
    // The 22nd field has the start in hundredths of a second since boot. The second is a name in brackets.
    let ticks = |file: &str| {
        let text = fs::read_to_string(file)?;
        let field = text.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(19)?.parse::<u64>().ok());
        field.ok_or_else(|| io::Error::other(format!("{file} has no start time")))
    };
    // A new thread's start is the present on that clock.
    let present = thread::Builder::new().spawn(move || ticks("/proc/thread-self/stat"))?.join();
    let age = present.expect("the thread does not panic")?.saturating_sub(ticks("/proc/self/stat")? + 1);
    Ok(SystemTime::now() - Duration::from_millis(10 * age))
}

/// How a child ended, and the start of what it said.
pub fn describe_failure(output: &Output) -> String {
    const LINES: usize = 12;
    let messages = String::from_utf8_lossy(&output.stderr);
    let lines = messages.lines().filter(|line| !line.trim().is_empty()).take(LINES);
    lines.fold(output.status.to_string(), |text, line| format!("{text}\n{line}"))
}

/// The files that this process runs code from, each with its length and its time of change if it still exists.
pub fn loaded_code() -> Result<BTreeMap<PathBuf, Option<(u64, SystemTime)>>, String> {
    const MAPS: &str = "/proc/self/maps";
    let maps = fs::read(MAPS).map_err(|error| format!("cannot read {MAPS}: {error}"))?;
    // A line has the addresses, the permissions, three numbers and the file's path.
    let executable = |line: &&[u8]| line.split(|&byte| byte == b' ').nth(1).is_some_and(|flags| flags.contains(&b'x'));
    let lines = maps.split(|&byte| byte == b'\n').filter(executable);
    let paths = lines.filter_map(|line| Some(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..])));
    let identity = |path| fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?))).ok();
    Ok(paths.map(|path| (path.into(), identity(path))).collect())
}

/// The file of the procedural macro that this code is linked into.
pub fn macro_library() -> Option<PathBuf> {
    library_at(macro_library as *const c_void)
}

/// The file that the code at `address` was loaded from.
fn library_at(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address, and has filled `info` in if it returns other than 0.
    let info = unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }?;
    // SAFETY: a name that is not null ends in NUL, and is copied while its library is still loaded.
    (!info.dli_fname.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(info.dli_fname) }.to_bytes()).into())
}
