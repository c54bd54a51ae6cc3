//! Lets a launch run some of a grid's blocks, as if the others were there too.

use std::mem::offset_of;

/// The last parameter of a launch that neither signals nor reduces, unless it is the whole grid.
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

/// The builder inlines all that asks for a block's place into the kernel.
pub(super) fn add(ptx: &str) -> Option<String> {
    super::extend(ptx, &format!(".param .align 4 .b8 offload_share[{}]", size_of::<Share>()), |body| {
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
    })
}
