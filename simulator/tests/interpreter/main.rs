//! The interpreter, on small kernels written by hand.

mod arithmetic;
mod calls;
mod memory;
mod races;
mod refusals;
mod scheduling;
mod spaces;
mod undefined;
mod warps;

use offload_simulator::interpreter::{self, Launch, Module, Reason, Statistics, Stop};
use offload_simulator::memory::{Memory, Owner};

/// How many 32-bit words `%out` points to. They start as zeros.
const WORDS: usize = 256;
const SEEDS: u64 = 8;

/// A kernel's body, in which `%t` and `%b` are the numbers of the thread and the block, `%out` points to the results,
/// `%mine` to this thread's word of them, and `%in` is [`Self::input`].
#[derive(Clone, Copy)]
struct Test<'a> {
    /// What the module holds before the kernel.
    before: &'a str,
    body: &'a str,
    blocks: u32,
    threads: u32,
    resident_blocks: usize,
    input: u64,
}

fn kernel(body: &str) -> Test<'_> {
    Test { before: "", body, blocks: 1, threads: 1, resident_blocks: 4, input: 0 }
}

impl<'a> Test<'a> {
    fn after(self, before: &'a str) -> Self {
        Self { before, ..self }
    }

    fn grid(self, blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, ..self }
    }

    fn text(self) -> String {
        let Self { before, body, .. } = self;
        format!(
            ".version 7.0
            .target sm_75
            .address_size 64
            .extern .shared .align 16 .b8 dynamic[];
            {before}
            .visible .entry test(.param .u64 out, .param .u64 in) {{
                .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<8>, %t, %b; .reg .b64 %d<8>, %out, %in, %mine;
                ld.param.u64 %out, [out]; ld.param.u64 %in, [in];
                mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mad.wide.u32 %mine, %t, 4, %out;
                {body}
            }}"
        )
    }

    fn run_in(self, memory: &Memory, seed: u64) -> Result<(Vec<u32>, Statistics), Stop> {
        let module = Module::parse(&self.text())?;
        let out = memory.allocate(Owner::Gpu(0), 4 * WORDS).unwrap();
        memory.fill(out, 0, 4 * WORDS).unwrap();
        let launch = Launch {
            kernel: &module.kernel("test").unwrap(),
            globals: &module.load(memory, 0).unwrap(),
            grid: [self.blocks, 1, 1],
            block: [self.threads, 1, 1],
            shared_bytes: 1024,
            stack_bytes: 1024,
            parameters: &[out, self.input].map(u64::to_le_bytes).concat(),
            resident_blocks: self.resident_blocks,
            seed,
        };
        let statistics = interpreter::run(&launch, memory)?;
        let mut bytes = [0; 4 * WORDS];
        memory.read(out, &mut bytes).unwrap();
        Ok((bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(), statistics))
    }

    #[track_caller]
    fn results(self, seed: u64) -> Vec<u32> {
        match self.run_in(&Memory::default(), seed) {
            Ok((results, _)) => results,
            Err(stop) => panic!("{stop}\nwith seed {seed}, in {}", self.body),
        }
    }

    /// With every seed, the results start with these.
    #[track_caller]
    fn gives(self, expected: impl IntoIterator<Item = u32>) {
        let expected: Vec<_> = expected.into_iter().collect();
        for seed in 0..SEEDS {
            assert_eq!(self.results(seed)[..expected.len()], expected, "with seed {seed}, in {}", self.body);
        }
    }

    #[track_caller]
    fn stops(self, reason: Reason) -> Stop {
        self.stops_in(&Memory::default(), reason)
    }

    /// With every seed, it stops for this reason.
    #[track_caller]
    fn stops_in(self, memory: &Memory, reason: Reason) -> Stop {
        let mut last = None;
        for seed in 0..SEEDS {
            let Err(stop) = self.run_in(memory, seed) else { panic!("no stop with seed {seed}, in {}", self.body) };
            assert_eq!(stop.reason, reason, "{stop}\nwith seed {seed}, in {}", self.body);
            last = Some(stop);
        }
        last.unwrap()
    }
}
