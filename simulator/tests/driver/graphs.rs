//! Graphs: the order of their launches, and their lifetimes.

use crate::*;

/// Calls `call` with a node that stores `value`.
fn with_node(function: Handle, to: u64, value: u32, call: impl FnOnce(Option<&KernelNode>) -> Status) -> Status {
    let (arguments, (grid, block, shared_bytes)) = ([(&raw const to).cast(), (&raw const value).cast()], ONE_THREAD);
    call(Some(&KernelNode { function, grid, block, shared_bytes, arguments: arguments.as_ptr(), extra: null() }))
}

fn add(node: Out<Handle>, graph: Handle, store: Handle, to: u64) -> Status {
    // SAFETY: the node has the kernel's parameters, and no dependencies.
    with_node(store, to, 1, |it| unsafe { cuGraphAddKernelNode(node, graph, null(), 0, it) })
}

fn update(executable: Handle, node: Handle, store: Handle, to: u64) -> Status {
    // SAFETY: the node has the kernel's parameters.
    with_node(store, to, 2, |it| unsafe { cuGraphExecKernelNodeSetParams(executable, node, it) })
}

/// A graph, its one node and its executable form.
fn build(store: Handle, to: u64) -> [Handle; 3] {
    let graph = get(|graph| cuGraphCreate(graph, 0));
    let node = get(|node| add(node, graph, store, to));
    [graph, node, get(|executable| cuGraphInstantiate_v2(executable, graph, null(), null(), 0))]
}

#[test]
fn launches_of_a_graph_keep_their_arguments_and_run_in_turn() {
    let _machine = Machine::lazy();
    let (store, words, streams) = (store_kernel(), [(); 2].map(|()| allocate(4)), [(); 2].map(|()| new_stream()));
    let [_, node, executable] = build(store, words[0]);
    ok(cuGraphLaunch(executable, streams[0]));
    ok(update(executable, node, store, words[1]));
    ok(cuGraphLaunch(executable, streams[1]));
    ok(cuGraphExecDestroy(executable));
    assert_eq!(words.map(|word| download(word, streams[1])), [1, 2]);
}

#[test]
fn wrong_uses_and_leaks_are_reported() {
    let machine = Machine::lazy();
    let (store, word, stream) = (store_kernel(), allocate(4), new_stream());
    let ([graph, node, executable], [_, other_node, _]) = (build(store, word), build(store, word));
    machine.assert_refused(add(Some(&mut Handle::default()), graph, store, word), Status::InvalidValue, "depends on");
    machine.assert_refused(update(executable, other_node, store, word), Status::InvalidValue, "another graph's");
    machine.assert_refused(update(executable, node, store_kernel(), word), Status::InvalidValue, "function");
    ok(cuGraphDestroy(graph));
    machine.assert_refused(update(executable, node, store, word), Status::InvalidHandle, "is no Node");
    ok(cuGraphExecDestroy(executable));
    machine.assert_refused(cuGraphLaunch(executable, stream), Status::InvalidHandle, "is no Executable");
    (CONTROL.finish)(machine.id);
    assert_eq!(std::mem::take(&mut *machine.problems.lock().unwrap()), ["2 graphs have not been destroyed"]);
}
