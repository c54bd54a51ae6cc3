//! The queues of work, and which piece of it may come next.

use super::work::Work;
use crate::random::Random;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::thread::ThreadId;

/// A place in a stream: after this many pieces of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    pub stream: usize,
    position: u64,
}

/// All of a machine's streams, by number.
#[derive(Default)]
pub(crate) struct Streams {
    queues: Vec<Queue>,
    /// The streams that have work.
    busy: BTreeSet<usize>,
    /// The default streams that have been used, by GPU and thread.
    defaults: HashMap<(usize, Option<ThreadId>), usize>,
}

struct Queue {
    gpu: usize,
    work: VecDeque<Work>,
    done: u64,
}

impl Streams {
    pub fn create(&mut self, gpu: usize) -> usize {
        self.queues.push(Queue { gpu, work: VecDeque::new(), done: 0 });
        self.queues.len() - 1
    }

    /// A thread's default stream on a GPU, or with no thread the legacy stream.
    pub fn default_of(&mut self, gpu: usize, thread: Option<ThreadId>) -> usize {
        let stream = self.defaults.get(&(gpu, thread)).copied().unwrap_or_else(|| self.create(gpu));
        *self.defaults.entry((gpu, thread)).or_insert(stream)
    }

    pub fn len(&self) -> usize {
        self.queues.len()
    }

    pub fn gpu(&self, stream: usize) -> usize {
        self.queues[stream].gpu
    }

    pub fn push(&mut self, stream: usize, work: Work) {
        self.queues[stream].work.push_back(work);
        self.busy.insert(stream);
    }

    /// The place after all that the stream has now.
    pub fn end(&self, stream: usize) -> Mark {
        Mark { stream, position: self.queues[stream].done + self.queues[stream].work.len() as u64 }
    }

    /// The place after all that the stream has done.
    pub fn reached(&self, stream: usize) -> Mark {
        Mark { stream, position: self.queues[stream].done }
    }

    pub fn has_passed(&self, mark: Mark) -> bool {
        self.queues[mark.stream].done >= mark.position
    }

    pub fn pending_kernels(&self) -> usize {
        let work = self.busy.iter().flat_map(|&stream| &self.queues[stream].work);
        work.filter(|work| matches!(work, Work::Kernel(_))).count()
    }

    /// Some stream that has work.
    pub fn choose(&self, random: &mut Random) -> Option<usize> {
        self.busy.iter().nth(random.below(self.busy.len().max(1))).copied()
    }

    /// Takes a busy stream's next work, or work that this waits for. Gives the stream that it was on.
    pub fn take(&mut self, mut stream: usize) -> (usize, Work) {
        while let Some(&Work::Wait(mark)) = self.queues[stream].work.front()
            && !self.has_passed(mark)
        {
            stream = mark.stream;
        }
        let queue = &mut self.queues[stream];
        let work = queue.work.pop_front().expect("the stream is busy");
        queue.done += 1;
        if queue.work.is_empty() {
            self.busy.remove(&stream);
        }
        (stream, work)
    }

    /// Puts back what is left of the work that has just been taken.
    pub fn put_back(&mut self, stream: usize, rest: Work) {
        self.queues[stream].work.push_front(rest);
        self.queues[stream].done -= 1;
        self.busy.insert(stream);
    }

    /// Drops all work of a GPU, which then counts as passed.
    pub fn abandon(&mut self, gpu: usize) {
        for (stream, queue) in self.queues.iter_mut().enumerate().filter(|(_, queue)| queue.gpu == gpu) {
            queue.done += queue.work.drain(..).count() as u64;
            self.busy.remove(&stream);
        }
    }
}
