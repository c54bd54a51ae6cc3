//! Handles name their kind, machine and number, so that a wrong one is an error and never a stray pointer.

use crate::machine::{Machine, Result, Status, misuse};

/// A `CUcontext`, `CUstream`, `CUevent`, `CUmodule`, `CUfunction`, `CUgraph`, `CUgraphNode` or `CUgraphExec`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handle(u64);

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Context = 1,
    Stream,
    Event,
    Module,
    Function,
    Graph,
    Node,
    Executable,
}

impl Handle {
    /// The null pointer.
    pub const NULL: Self = Self(0);

    pub(super) fn new(kind: Kind, machine: usize, number: usize) -> Self {
        assert!(machine < 1 << 24 && number < 1 << 32, "too many handles");
        Self((kind as u64) << 56 | (machine as u64) << 32 | number as u64)
    }

    pub(super) fn machine(self) -> usize {
        (self.0 >> 32) as usize % (1 << 24)
    }

    /// Turns 0 and 1 into the GPU's legacy stream, and 2 into this thread's default stream. Neither waits for another.
    pub(super) fn or_default_stream(self, machine: &mut Machine, gpu: usize) -> Self {
        let thread = match self.0 {
            0 | 1 => None,
            2 => Some(std::thread::current().id()),
            _ => return self,
        };
        Self::new(Kind::Stream, machine.number, machine.streams.default_of(gpu, thread))
    }

    /// The number of the machine's object of this kind, and its GPU.
    pub(super) fn find(self, kind: Kind, machine: &Machine) -> Result<(usize, usize)> {
        let number = self.0 as u32 as usize;
        let of_graph = |number: usize| Some(machine.graphs.get(number)?.as_ref()?.gpu);
        let gpu = match kind {
            Kind::Context => machine.gpus.get(number).and_then(|gpu| gpu.has_context.then_some(number)),
            Kind::Stream => (number < machine.streams.len()).then(|| machine.streams.gpu(number)),
            Kind::Event => machine.events.get(number).map(|event| event.gpu),
            Kind::Module => machine.modules.get(number).map(|module| module.gpu),
            Kind::Function => machine.functions.get(number).map(|function| machine.modules[function.module].gpu),
            Kind::Graph => of_graph(number),
            Kind::Node => machine.nodes.get(number).and_then(|&graph| of_graph(graph)),
            Kind::Executable => machine.executables.get(number).and_then(|it| Some(it.as_ref()?.graph.gpu)),
        };
        match (gpu.filter(|_| self == Self::new(kind, machine.number, number)), kind) {
            (Some(gpu), _) => Ok((number, gpu)),
            (None, Kind::Stream) if self == Self::NULL => Err(misuse(
                Status::InvalidHandle,
                "the simulator models a default stream only for setting memory and synchronising",
            )),
            (None, Kind::Context) => Err(misuse(Status::InvalidContext, format_args!("{:#x} is no Context", self.0))),
            (None, _) => Err(misuse(Status::InvalidHandle, format_args!("{:#x} is no {kind:?}", self.0))),
        }
    }

    /// The number of an object that must be this GPU's.
    pub(super) fn find_on(self, kind: Kind, machine: &Machine, gpu: usize) -> Result<usize> {
        match self.find(kind, machine)? {
            (number, owner) if owner == gpu => Ok(number),
            (_, owner) => {
                Err(misuse(Status::InvalidHandle, format_args!("a {kind:?} of GPU {owner} is used on GPU {gpu}")))
            }
        }
    }
}
