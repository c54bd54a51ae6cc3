//! Those of `offload_kernels::intrinsics` that the library calls, under the names that the builder defines.

unsafe extern "C" {
    #[link_name = "offload_clock"]
    pub safe fn clock() -> u32;
    #[link_name = "offload_fence_device"]
    pub safe fn fence_device();
    #[link_name = "offload_lane"]
    pub safe fn lane() -> u32;
    #[link_name = "offload_peers"]
    pub safe fn peers(key: u64) -> u32;
    #[link_name = "offload_shuffle"]
    pub safe fn shuffle(peers: u32, value: u32, lane: u32) -> u32;
    #[link_name = "offload_sleep"]
    pub safe fn sleep(nanoseconds: u32);
    #[link_name = "offload_warp_barrier"]
    pub safe fn warp_barrier(peers: u32);
}
