//! The sequences of kernels that a stream's last batches had, with a graph for each frequent one.
//!
//! Streams share no graph, because the driver runs the launches of one graph in turn, whatever their streams.

use crate::driver::{Context, Graph, Node, Result, Stream};

const MOST_SEQUENCES: usize = 16;
/// A shorter graph gains nothing.
const FEWEST_KERNELS: usize = 2;
/// Building a graph costs about as much as launching its kernels once, so a sequence must first come up so often.
const FREQUENT: u32 = 3;

#[derive(Default)]
pub(super) struct Graphs {
    /// The latest first.
    sequences: Vec<Sequence>,
}

pub(super) struct Sequence {
    kernels: Box<[usize]>,
    count: u32,
    graph: Option<Graph>,
}

impl Graphs {
    /// Whether a frequent sequence starts with this kernel.
    pub fn has_frequent_start(&self, kernel: usize) -> bool {
        self.sequences.iter().any(|sequence| sequence.count >= FREQUENT && sequence.kernels[0] == kernel)
    }

    /// Counts a batch, and gives its sequence if that is frequent.
    pub fn note(&mut self, kernels: &[usize], context: &dyn Context) -> Option<&mut Sequence> {
        if kernels.len() < FEWEST_KERNELS {
            return None;
        }
        match self.sequences.iter().position(|sequence| *sequence.kernels == *kernels) {
            Some(place) => self.sequences[..=place].rotate_right(1),
            None => {
                self.keep_latest(MOST_SEQUENCES - 1, context);
                self.sequences.insert(0, Sequence { kernels: kernels.into(), count: 0, graph: None });
            }
        }
        let sequence = &mut self.sequences[0];
        sequence.count = FREQUENT.min(sequence.count + 1);
        (sequence.count == FREQUENT).then_some(sequence)
    }

    pub fn clear(&mut self, context: &dyn Context) {
        self.keep_latest(0, context);
    }

    fn keep_latest(&mut self, count: usize, context: &dyn Context) {
        self.sequences.drain(count.min(self.sequences.len())..).for_each(|mut sequence| sequence.reset(context));
    }
}

impl Sequence {
    /// Launches its graph. With `None` it has none that works, and nothing is on the stream.
    ///
    /// # Safety
    /// The nodes have the sequence's kernels, and each is as `Context::launch` requires.
    pub unsafe fn launch(&mut self, nodes: &mut [Node], stream: Stream, context: &dyn Context) -> Option<Result<()>> {
        let graph = self.graph.as_mut()?;
        // SAFETY: the graph was built from the same kernels, and is launched only if every node has been updated.
        let result = unsafe { context.update_graph(graph, nodes).ok().map(|()| context.launch_graph(graph, stream)) };
        if !matches!(result, Some(Ok(()))) {
            self.reset(context);
        }
        result
    }

    /// Gives it a graph, and tells whether it has. An error is no region's concern.
    ///
    /// # Safety
    /// The nodes have the sequence's kernels, and their parameters.
    pub unsafe fn build(&mut self, nodes: &mut [Node], context: &dyn Context) -> bool {
        if self.count == FREQUENT && self.graph.is_none() {
            // SAFETY: the parameters are the functions'.
            self.graph = unsafe { context.create_graph(nodes) }.inspect_err(|_| self.count = 0).ok();
        }
        self.graph.is_some()
    }

    fn reset(&mut self, context: &dyn Context) {
        self.count = 0;
        // Only a GPU that has failed refuses, and its next use reports that.
        let _ = self.graph.take().map(|graph| context.destroy_graph(graph));
    }
}
