//! Lets a launch run some of a grid's blocks, as if the others were there too.

use std::mem::offset_of;

/// A kernel's last parameter. A launch that takes it neither signals nor reduces.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Share {
    /// Where its first block is in the whole grid.
    pub first: [u32; 3],
    pub grid: [u32; 3],
}

impl Share {
    pub fn whole(grid: [u32; 3]) -> Self {
        Self { first: [0; 3], grid }
    }
}

/// `None` if a function that was not inlined asks for its block's place, since that would get the wrong answer.
pub(super) fn add(ptx: &str) -> Option<String> {
    let module = super::extend(ptx, &format!(".param .align 4 .b8 offload_share[{}]", size_of::<Share>()), |body| {
        let each = [(0, 'x'), (4, 'y'), (8, 'z')].map(|(at, axis)| {
            let (first, grid) = (offset_of!(Share, first) + at, offset_of!(Share, grid) + at);
            format!(
                ".reg .u32 %offload_first_{axis}, %offload_block_{axis}, %offload_blocks_{axis};
                ld.param.u32 %offload_first_{axis}, [offload_share+{first}];
                ld.param.u32 %offload_blocks_{axis}, [offload_share+{grid}];
                mov.u32 %offload_block_{axis}, %ctaid.{axis};
                add.u32 %offload_block_{axis}, %offload_block_{axis}, %offload_first_{axis};\n"
            )
        });
        each.concat() + &body.replace("%ctaid.", "%offload_block_").replace("%nctaid.", "%offload_blocks_")
    })?;
    (module.matches("ctaid.").count() == 3).then_some(module)
}
