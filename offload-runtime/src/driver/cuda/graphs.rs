//! Graphs whose kernels run one after another. The context is current in each call.

use super::entry_points::loaded;
use super::{cu, raw};
use crate::driver::{Graph, Node, Result};
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS_st, CUgraph};
use std::ptr::null_mut;

/// # Safety
/// As for `Context::create_graph`.
pub(super) unsafe fn create(nodes: &mut [Node]) -> Result<Graph> {
    let mut source = null_mut();
    // SAFETY: the pointer is to a local, and nothing else knows the new graph.
    unsafe {
        cu!(cuGraphCreate(&mut source, 0))?;
        instantiate(source, nodes).inspect_err(|_| _ = (loaded().cuGraphDestroy)(source))
    }
}

/// # Safety
/// `source` is an empty graph, and each node's parameters are its function's.
unsafe fn instantiate(source: CUgraph, nodes: &mut [Node]) -> Result<Graph> {
    let (mut handles, mut last, mut executable) = (Vec::with_capacity(nodes.len()), None, null_mut());
    for node in nodes {
        let (mut handle, before) = (null_mut(), last.as_slice());
        // SAFETY: the call copies the parameters, and the other pointers are to locals.
        unsafe { cu!(cuGraphAddKernelNode(&mut handle, source, before.as_ptr(), before.len(), &describe(node))) }?;
        last = Some(handle);
        handles.push(handle.expose_provenance());
    }
    // SAFETY: the pointer is to a local, and no log is asked for.
    unsafe { cu!(cuGraphInstantiate_v2(&mut executable, source, null_mut(), null_mut(), 0)) }?;
    Ok(Graph { source: source.expose_provenance(), executable: executable.expose_provenance(), nodes: handles.into() })
}

/// # Safety
/// As for `Context::update_graph`.
pub(super) unsafe fn update(graph: &mut Graph, nodes: &mut [Node]) -> Result<()> {
    assert_eq!(graph.nodes.len(), nodes.len(), "a node would keep an earlier launch's parameters");
    // SAFETY: the graph is alive. The call copies the parameters, and does not affect earlier launches.
    graph.nodes.iter().zip(nodes).try_for_each(|(&handle, node)| unsafe {
        cu!(cuGraphExecKernelNodeSetParams(raw(graph.executable), raw(handle), &describe(node)))
    })
}

pub(super) fn destroy(graph: Graph) -> Result<()> {
    // SAFETY: nothing else has the handles, and the driver lets launches that are in flight end.
    unsafe { cu!(cuGraphExecDestroy(raw(graph.executable))).and(cu!(cuGraphDestroy(raw(graph.source)))) }
}

fn describe(Node { function, geometry, parameters }: &mut Node) -> CUDA_KERNEL_NODE_PARAMS_st {
    CUDA_KERNEL_NODE_PARAMS_st {
        func: raw(function.handle),
        gridDimX: geometry.grid[0],
        gridDimY: geometry.grid[1],
        gridDimZ: geometry.grid[2],
        blockDimX: geometry.block[0],
        blockDimY: geometry.block[1],
        blockDimZ: geometry.block[2],
        sharedMemBytes: geometry.shared_bytes as u32,
        kernelParams: parameters.as_mut_ptr(),
        extra: null_mut(),
    }
}
