//! A folder for the files of one build, which no other build ever uses.
//!
//! Cargo's lock ends with cargo. If that is killed, its compilers go on, and may still run when the next build starts.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const PREFIX: &str = "build-";
/// In each folder, its build holds the lock of this file. Beside them, whoever creates or removes folders does.
const LOCK: &str = "lock";

/// It is removed when it is dropped, or by the next build if this process is killed.
pub struct WorkFolder {
    path: PathBuf,
    /// `None` on a file system that has no locks.
    lock: Option<File>,
}

impl WorkFolder {
    pub fn create(parent: &Path) -> Result<Self, String> {
        Self::try_create(parent).map_err(|error| format!("cannot write to {}: {error}", parent.display()))
    }

    fn try_create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let turn = lock(parent)?;
        if turn.is_some() {
            remove_abandoned(parent)?;
        }
        // A process id alone may come again, or be in use on another machine.
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = parent.join(format!("{PREFIX}{}-{time}", std::process::id()));
        fs::create_dir(&path)?;
        Ok(Self { lock: lock(&path)?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether files can be locked here.
    pub fn has_locks(&self) -> bool {
        self.lock.is_some()
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        // NFS cannot remove a folder in which a file is open.
        self.lock = None;
        // What stays, the next build removes.
        let _ = fs::remove_dir_all(&self.path);
    }
}

fn lock(folder: &Path) -> io::Result<Option<File>> {
    let file = File::create(folder.join(LOCK))?;
    Ok(file.lock().is_ok().then_some(file))
}

fn remove_abandoned(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)? {
        let entry = entry?;
        let is_free = || File::create(entry.path().join(LOCK)).is_ok_and(|file| file.try_lock().is_ok());
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_free() {
            // One that stays does no harm.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folders_of_dead_builds_are_removed() {
        let parent = std::env::temp_dir().join(format!("offload-work-folders-{}", std::process::id()));
        let (dead, cache) = (parent.join("build-1-2"), parent.join("kernels"));
        [&dead, &cache].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let (first, second) = (WorkFolder::create(&parent).unwrap(), WorkFolder::create(&parent).unwrap());
        let paths = [first.path().to_owned(), second.path().to_owned(), dead, cache];
        assert_eq!(paths.each_ref().map(|path| path.exists()), [true, true, false, true]);
        drop(first);
        assert_eq!(paths.each_ref().map(|path| path.exists()), [false, true, false, true]);
        fs::remove_dir_all(parent).unwrap();
    }
}
