//! The stored format. The kept files were written by released versions, and must never be recorded anew.

use crate::{Folder, Ran, patch, replay, replayer};

const VERSION_1: &[u8] = include_bytes!("kept/version-1.offload");

/// Gives a file its length, and the section at this byte its checksum.
fn reseal(file: &mut [u8], section: usize) {
    let whole = file.len() as u64;
    file[16..24].copy_from_slice(&whole.to_le_bytes());
    let end = section + 12 + u64::from_le_bytes(file[section + 4..][..8].try_into().unwrap()) as usize;
    let bit = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    let bytes = file[section..section + 4].iter().chain(&file[section + 12..end]);
    let crc = !bytes.fold(u32::MAX, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit));
    file[end..end + 4].copy_from_slice(&crc.to_le_bytes());
}

fn section(tag: &[u8]) -> usize {
    VERSION_1.windows(tag.len()).position(|bytes| bytes == tag).unwrap()
}

#[test]
fn the_kept_file_opens_and_runs() {
    let folder = Folder::new("kept");
    let file = folder.write("kept", VERSION_1);
    let info = Ran::of(replayer(&file, &["--info"]).env("OFFLOAD_SIMULATOR_GPUS", "0"));
    info.expect(0, &["Launch 1 of the region at ", "Recorded by offload 0.1.0", "Exact: yes", "2376 bytes  `cells`"]);
    replay(&file, &[]).expect(0, &["Same: the results equal"]);
    replay(&file, &["--help"]).expect(0, &["--thread-limit", "exit status"]);
    replay(&file, &["--repeat", "0"]).expect(2, &["--repeat"]);
}

#[test]
fn a_later_release_may_add_what_can_be_skipped() {
    let (folder, mut bytes) = (Folder::new("later"), [VERSION_1, b"more\x01\0\0\0\0\0\0\0?crc."].concat());
    reseal(&mut bytes, VERSION_1.len());
    patch(&mut bytes[..60], "0.1.0", "9.1.0");
    reseal(&mut bytes, section(b"ABOU"));
    let file = folder.write("later", bytes);
    replay(&file, &[]).expect(0, &["Same"]);
    replay(&file, &["--num-teams", "1"]).expect(2, &["only offload-replay 9.1.0 can"]);

    // Another build of the same release has another plan.
    let (mut bytes, plan) = (VERSION_1.to_vec(), VERSION_1.windows(4).rposition(|bytes| bytes == b"plan").unwrap());
    bytes[plan + 12..][..200].fill(0xff);
    reseal(&mut bytes, plan);
    replay(&folder.write("other", bytes), &[]).expect(0, &["Same"]);
}

#[test]
fn a_replay_is_the_same_only_if_it_ends_as_the_launch_did() {
    let (folder, about) = (Folder::new("endings"), section(b"ABOU"));
    // The section ends in an empty failure, and a flag.
    let (end, failure) = (section(b"PROG") - 4, "it has failed");
    for (kernel_failed, status, verdict) in [(0u64, 2, "no results to compare with"), (1, 1, "the replay succeeds")] {
        let fields = [&(failure.len() as u64).to_le_bytes(), failure.as_bytes(), &kernel_failed.to_le_bytes()].concat();
        let mut bytes = [&VERSION_1[..end - 16], &fields, &VERSION_1[end..]].concat();
        bytes[about + 4..][..8].copy_from_slice(&((end + failure.len() - about - 12) as u64).to_le_bytes());
        reseal(&mut bytes, about);
        replay(&folder.write("failed", bytes), &[]).expect(status, &[verdict, failure]);
    }
}

#[test]
fn a_bad_file_gets_a_clear_error() {
    let folder = Folder::new("bad");
    let check =
        |bytes: &[u8], error| drop(replay(&folder.write("bad", bytes), &[]).expect(2, &["cannot read ", error]));
    let changed = |at: usize, new: &[u8], sealed: Option<usize>| {
        let mut bytes = VERSION_1.to_vec();
        bytes[at..][..new.len()].copy_from_slice(new);
        sealed.into_iter().for_each(|section| reseal(&mut bytes, section));
        bytes
    };
    for len in [0, 5, 23, 24, 1000, VERSION_1.len() - 1] {
        check(&VERSION_1[..len], "it is truncated");
    }
    let (program, memory, huge) = (section(b"PROG"), section(b"MEMO"), (1u64 << 60).to_le_bytes());
    check(b"some other file", "it is not a launch");
    check(&[VERSION_1, b"\n"].concat(), "it is corrupt");
    check(&changed(12, &[2], None), "version 2 of the format, and this is 1; open it with a newer");
    check(&changed(memory, b"NEWS", Some(memory)), "it needs the section `NEWS`");
    check(&changed(program + 100, b"\0", None), "does not match its checksum");
    check(&changed(program + 4, &huge, None), "reaches beyond the file's end");
    check(&changed(program + 12, &huge, Some(program)), "has a bad value or length");
    check(&changed(memory, b"memo", Some(memory)), "it names memory that it does not have");
    check(&changed(section(b"f8@"), b"f9", Some(section(b"RESU"))), "the shape of `cells` does not fit");
    replay(&folder.0, &[]).expect(2, &["not a regular file"]);
    replay(&folder.0.join("absent"), &[]).expect(2, &["No such file"]);
}
