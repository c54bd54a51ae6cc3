//! Small arrays that travel as a kernel argument.
//!
//! Reading pinned memory costs a kernel a round trip over the link, while its arguments arrive with it. So a launch
//! of one block can use a version of its kernel that takes a [`Parcel`]. That unpacks the bytes into device memory,
//! runs the region, and sends what was written to pinned memory.

use std::mem::{MaybeUninit, offset_of};

/// A kernel's last parameter, of which it takes the header and its version's capacity.
#[repr(C, align(16))]
pub(crate) struct Parcel {
    /// Where the bytes are unpacked.
    pub device: u64,
    /// The pinned memory to which the first `returned` of them go in the end.
    pub mirror: u64,
    /// The flag that is then set to 1, or 0 for none.
    pub done: u64,
    pub len: u32,
    pub returned: u32,
    pub bytes: [MaybeUninit<u8>; Self::MOST],
}

impl Parcel {
    /// Each byte of a parameter makes a launch slower. Above this, pinned memory is as quick.
    pub const MOST: usize = 1024;
    pub const HEADER: usize = offset_of!(Self, bytes);
    /// The bytes that a thread moves at a time. With more, fewer warps would share the wait for the parameters.
    pub const UNIT: usize = 4;

    #[inline]
    pub fn empty() -> Self {
        Self { device: 0, mirror: 0, done: 0, len: 0, returned: 0, bytes: [const { MaybeUninit::uninit() }; _] }
    }
}

/// The optimiser could not be trusted with this: it is told that nothing else writes a kernel's arrays, and might move
/// their loads before the unpacking.
pub(super) fn add(ptx: &str, capacity: usize) -> Option<String> {
    // The read-only cache need not see what its own kernel has stored.
    let ptx = ptx.replace("ld.global.nc.", "ld.global.");
    super::extend(&ptx, &format!(".param .align 16 .b8 offload_parcel[{}]", Parcel::HEADER + capacity), |body| {
        let lines = body.lines().map(|line| match line.split_whitespace().next_back() {
            Some(last @ ("ret;" | "ret.uni;")) => line.replace(last, "bra $offload_send;") + "\n",
            _ => format!("{line}\n"),
        });
        unpack() + &lines.collect::<String>() + &send_back()
    })
}

fn unpack() -> String {
    let source = format!("mov.u64 %from, offload_parcel;\nadd.u64 %from, %from, {};", Parcel::HEADER);
    format!("{{\n{}}}\n", copy_together("param", &source, offset_of!(Parcel, device), offset_of!(Parcel, len)))
}

fn send_back() -> String {
    let source = format!("ld.param.u64 %from, [offload_parcel+{}];", offset_of!(Parcel, device));
    let copy = copy_together("global", &source, offset_of!(Parcel, mirror), offset_of!(Parcel, returned));
    let done = offset_of!(Parcel, done);
    format!(
        "$offload_send:
        {{
        bar.sync 0;
        {copy}
        ld.param.u64 %to, [offload_parcel+{done}];
        setp.eq.u32 %stop, %thread, 0;
        setp.ne.and.u64 %stop, %to, 0, %stop;
        @!%stop ret;
        fence.acq_rel.sys;
        st.volatile.global.u32 [%to], 1;
        ret;
        }}\n"
    )
}

/// The block's threads copy from `%from` in `space`, which `source` sets, and wait for each other. `to` and `len` are
/// the offsets of the parcel's fields that say where to and how much.
fn copy_together(space: &str, source: &str, to: usize, len: usize) -> String {
    let unit = Parcel::UNIT;
    format!(
        ".reg .pred %stop;
        .reg .u32 %thread, %threads, %axis, %size, %word;
        .reg .u64 %from, %to, %len, %at, %step, %place;
        {source}
        ld.param.u64 %to, [offload_parcel+{to}];
        ld.param.u32 %len, [offload_parcel+{len}];
        mov.u32 %thread, %tid.z;
        mov.u32 %threads, %ntid.z;
        mov.u32 %axis, %tid.y;
        mov.u32 %size, %ntid.y;
        mad.lo.u32 %thread, %thread, %size, %axis;
        mul.lo.u32 %threads, %threads, %size;
        mov.u32 %axis, %tid.x;
        mov.u32 %size, %ntid.x;
        mad.lo.u32 %thread, %thread, %size, %axis;
        mul.lo.u32 %threads, %threads, %size;
        mul.wide.u32 %at, %thread, {unit};
        mul.wide.u32 %step, %threads, {unit};
        $offload_copy_{space}:
        setp.ge.u64 %stop, %at, %len;
        @%stop bra $offload_copied_{space};
        add.u64 %place, %from, %at;
        ld.{space}.u32 %word, [%place];
        add.u64 %place, %to, %at;
        st.global.u32 [%place], %word;
        add.u64 %at, %at, %step;
        bra $offload_copy_{space};
        $offload_copied_{space}:
        bar.sync 0;\n"
    )
}
