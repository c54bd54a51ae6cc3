//! Graphs of kernels. Only a chain is modelled, in which each node depends on the one that was added before it.

use super::handle::Kind;
use super::modules::{Shape, prepare};
use super::{Handle, Out, check_flags, in_context, place, with_context};
use crate::machine::{Executable, Graph, KernelRun, Machine, Result, Status, Work, misuse, require};
use std::ffi::{c_char, c_void};

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
#[allow(missing_docs, reason = "the fields are the arguments of `cuLaunchKernel`")]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: *const *const u8,
    pub extra: *const c_void,
}

/// # Safety
/// The node's arguments are as for [`cuLaunchKernel`](super::cuLaunchKernel).
unsafe fn read(machine: &mut Machine, gpu: usize, node: Option<&KernelNode>) -> Result<KernelRun> {
    let &KernelNode { function, grid, block, shared_bytes, arguments, extra } =
        node.ok_or_else(|| misuse(Status::InvalidValue, "the node's parameters are null"))?;
    require(extra.is_null(), "the simulator does not model `extra`")?;
    // SAFETY: there is a pointer for each parameter.
    unsafe { prepare(machine, gpu, function, Shape { grid, block, shared_bytes }, arguments) }
}

/// Creates an empty graph.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphCreate(graph: Out<Handle>, flags: u32) -> Status {
    in_context("cuGraphCreate", |machine, gpu| {
        check_flags(flags, 0)?;
        *place(graph)? = Handle::new(Kind::Graph, machine.number, machine.graphs.len());
        machine.graphs.push(Some(Graph { gpu, nodes: Vec::new() }));
        Ok(())
    })
}

/// Adds a kernel to the end of a graph.
///
/// # Safety
/// Unless it is null, `dependencies` has `count` elements. The node's arguments are as for
/// [`cuLaunchKernel`](super::cuLaunchKernel).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGraphAddKernelNode(
    handle: Out<Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
    node: Option<&KernelNode>,
) -> Status {
    in_context("cuGraphAddKernelNode", |machine, gpu| {
        let (graph, number) = (graph.find_on(Kind::Graph, machine, gpu)?, machine.nodes.len());
        // SAFETY: the arguments and the dependencies are as this function requires.
        let (run, first) =
            unsafe { (read(machine, gpu, node)?, (count > 0 && !dependencies.is_null()).then(|| *dependencies)) };
        let first = first.map(|first| first.find_on(Kind::Node, machine, gpu)).transpose()?;
        let nodes = &mut machine.graphs[graph].as_mut().expect("its handle has been found").nodes;
        let is_chain = count <= 1 && first == nodes.last().map(|(number, _)| *number);
        require(is_chain, "the simulator models only a node that depends on the last one")?;
        *place(handle)? = Handle::new(Kind::Node, machine.number, number);
        nodes.push((number, run));
        machine.nodes.push(graph);
        Ok(())
    })
}

/// Makes a copy of a graph that can be launched.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiate_v2(
    executable: Out<Handle>,
    graph: Handle,
    error_node: *const Handle,
    log: *const c_char,
    log_bytes: usize,
) -> Status {
    in_context("cuGraphInstantiate", |machine, gpu| {
        require(error_node.is_null() && log.is_null() && log_bytes == 0, "the simulator does not model the log")?;
        let graph = machine.graphs[graph.find_on(Kind::Graph, machine, gpu)?].clone().expect("it has been found");
        *place(executable)? = Handle::new(Kind::Executable, machine.number, machine.executables.len());
        machine.executables.push(Some(Executable { graph, last_launch: None }));
        machine.counts.graphs_built += 1;
        machine.counts.peak_graphs = machine.counts.peak_graphs.max(machine.executables.iter().flatten().count());
        Ok(())
    })
}

fn find(machine: &mut Machine, gpu: usize, executable: Handle) -> Result<&mut Executable> {
    let number = executable.find_on(Kind::Executable, machine, gpu)?;
    Ok(machine.executables[number].as_mut().expect("it has been found"))
}

/// Changes a node for later launches. The graph that it was added to must still exist.
///
/// # Safety
/// The node's arguments are as for [`cuLaunchKernel`](super::cuLaunchKernel).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGraphExecKernelNodeSetParams(
    executable: Handle,
    handle: Handle,
    node: Option<&KernelNode>,
) -> Status {
    in_context("cuGraphExecKernelNodeSetParams", |machine, gpu| {
        // SAFETY: the arguments are as this function requires.
        let (number, new) = (handle.find_on(Kind::Node, machine, gpu)?, unsafe { read(machine, gpu, node) }?);
        let found = find(machine, gpu, executable)?.graph.nodes.iter_mut().find(|(it, _)| *it == number);
        let (_, old) = found.ok_or_else(|| misuse(Status::InvalidValue, "the node is another graph's"))?;
        let is_same =
            old.function.module == new.function.module && old.function.kernel.name() == new.function.kernel.name();
        require(is_same, "the oldest drivers cannot change a node's function")?;
        *old = new;
        Ok(())
    })
}

/// Puts a graph's kernels on a stream. They also follow its last launch, on whatever stream that was.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status {
    in_context("cuGraphLaunch", |machine, gpu| {
        let stream = stream.find_on(Kind::Stream, machine, gpu)?;
        let Executable { graph, last_launch } = find(machine, gpu, executable)?.clone();
        last_launch.into_iter().for_each(|mark| machine.streams.push(stream, Work::Wait(mark)));
        graph.nodes.into_iter().for_each(|(_, run)| machine.launch(stream, run));
        find(machine, gpu, executable)?.last_launch = Some(machine.streams.end(stream));
        machine.counts.graph_launches += 1;
        Ok(())
    })
}

/// Destroys what `cuGraphInstantiate` has made, even if the call fails, so that every leak is the program's.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecDestroy(executable: Handle) -> Status {
    with_context("cuGraphExecDestroy", |machine, gpu| {
        let number = executable.find_on(Kind::Executable, machine, gpu)?;
        machine.executables[number] = None;
        machine.begin_call(gpu)
    })
}

/// Destroys a graph and its nodes, even if the call fails.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphDestroy(graph: Handle) -> Status {
    with_context("cuGraphDestroy", |machine, gpu| {
        let number = graph.find_on(Kind::Graph, machine, gpu)?;
        machine.graphs[number] = None;
        machine.begin_call(gpu)
    })
}
