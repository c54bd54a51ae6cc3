//! Where a message's values go in the fault record, and the code that puts them there.

use super::{holes, message};
use crate::llvm::Value;
use crate::nvptx::target::{EXIT_THREAD, FENCE_SYSTEM};
use crate::nvptx::thread_state;
use offload_kernels::contract::environment::{Environment, FaultRecord, Report, SyncWords};
use offload_kernels::contract::teams::InnerIteration;
use std::mem::offset_of;

const LEN_SIZE: usize = size_of::<u64>();

/// How a kernel's panics are recorded, besides as `offload_kernels::contract::environment` says.
#[derive(Clone, Copy)]
pub struct Protocol {
    /// The kernel has teams.
    pub names_inner_iteration: bool,
    /// The earliest iteration's panic counts, as `offload_kernels::contract::ordered` says.
    pub keeps_earliest: bool,
}

/// One call's message, with its holes filled.
pub struct Recorded<'c> {
    pub pieces: String,
    /// What is not constant. The instructions call them `%v0`, `%v1` and so on.
    pub values: Vec<Value<'c>>,
    /// They store the values at `%values`.
    instructions: String,
}

/// What fills a hole.
enum Filling<'c> {
    Constant(String),
    Number(Value<'c>),
    Bytes(Value<'c>, Value<'c>),
}

impl<'c> Recorded<'c> {
    pub fn new(source: &str, operands: &[Value<'c>]) -> Self {
        let mut operands = operands.iter().copied();
        let mut next = || operands.next().expect("a detached panic has an operand for each hole");
        let holes = holes::split(source).skip(1).step_by(2);
        let fillings: Vec<_> =
            holes.map(|hole| Filling::new(next(), hole.starts_with("ptr").then(&mut next))).collect();

        // Numbers come first. Runs of bytes share the rest.
        let size = |filling: &Filling| match filling {
            Filling::Number(number) => (number.ty().size() as usize).next_multiple_of(LEN_SIZE),
            _ => 0,
        };
        let (mut number_at, mut bytes_at) = (0, fillings.iter().map(size).sum());
        let runs = fillings.iter().filter(|filling| matches!(filling, Filling::Bytes(..))).count();
        let share = (FaultRecord::CAPACITY - bytes_at) / runs.max(1) / LEN_SIZE * LEN_SIZE;

        let mut this = Self { pieces: String::new(), values: Vec::new(), instructions: String::new() };
        let mut fillings = fillings.iter();
        for text in holes::split(source).step_by(2) {
            this.pieces += text;
            match fillings.next() {
                None => {}
                Some(Filling::Constant(constant)) => this.pieces += constant,
                Some(filling @ Filling::Number(number)) => {
                    this.store(*number, number_at);
                    this.pieces += &format!("Bits::At({number_at}, {})", number.ty().size());
                    number_at += size(filling);
                }
                Some(Filling::Bytes(start, len)) => {
                    this.copy(*start, *len, bytes_at, share - LEN_SIZE);
                    this.pieces += &format!("Bytes::At({bytes_at}, {})", share - LEN_SIZE);
                    bytes_at += share;
                }
            }
        }
        this
    }

    fn store(&mut self, number: Value<'c>, at: usize) {
        let (index, ty) = (self.values.len(), number.ty());
        self.instructions += &format!(
            "%at{index} = getelementptr i8, ptr %values, i64 {at}\nstore {ty} %v{index}, ptr %at{index}, align 8\n"
        );
        self.values.push(number);
    }

    fn copy(&mut self, start: Value<'c>, len: Value<'c>, at: usize, capacity: usize) {
        let (len_index, index) = (self.values.len(), self.values.len() + 1);
        self.store(len, at);
        self.instructions += &format!(
            "%at{index} = getelementptr i8, ptr %at{len_index}, i64 {LEN_SIZE}\n\
             %len{index} = call i64 @llvm.umin.i64(i64 %v{len_index}, i64 {capacity})\n\
             call void @llvm.memcpy.p0.p0.i64(ptr %at{index}, ptr %v{index}, i64 %len{index}, i1 false)\n"
        );
        self.values.push(start);
    }

    /// A function that takes the site and the values, from its parameters on. It follows the protocol in
    /// `offload_kernels::contract::environment`.
    pub fn function(&self, protocol: Protocol) -> String {
        let sync = thread_state::ENVIRONMENT + offset_of!(Environment, sync);
        let report = thread_state::ENVIRONMENT + offset_of!(Environment, report);
        let claimed = offset_of!(SyncWords, fault_claimed);
        let site = offset_of!(Report, fault) + offset_of!(FaultRecord, site);
        let iteration = offset_of!(Report, fault) + offset_of!(FaultRecord, iteration);
        let values = offset_of!(Report, fault) + offset_of!(FaultRecord, values);
        let inner = offset_of!(Report, fault) + offset_of!(FaultRecord, inner);
        let inner = protocol.names_inner_iteration.then(|| {
            format!(
                "%inner = getelementptr i8, ptr %state, i64 {}
                 %inner_at = getelementptr i8, ptr %report, i64 {inner}
                 call void @llvm.memcpy.p0.p0.i64(ptr align 8 %inner_at, ptr align 8 %inner, i64 {}, i1 false)",
                thread_state::INNER,
                size_of::<InnerIteration>()
            )
        });
        let inner = inner.unwrap_or_default();
        let (claim, release) =
            if protocol.keeps_earliest { (claim_if_earliest(), RELEASE) } else { (CLAIM.into(), "") };
        let parameters = self.values.iter().enumerate().map(|(index, value)| format!(", {} %v{index}", value.ty()));
        let (parameters, instructions) = (parameters.collect::<String>(), &self.instructions);
        format!(
            r#"(i32 %site{parameters}) alwaysinline cold noreturn nounwind {{
              %state = call ptr @offload_thread_state()
              %sync_at = getelementptr i8, ptr %state, i64 {sync}
              %sync = load ptr, ptr %sync_at, align 8
              %claimed_at = getelementptr i8, ptr %sync, i64 {claimed}
              {claim}
            fill:
              %report_at = getelementptr i8, ptr %state, i64 {report}
              %report = load ptr, ptr %report_at, align 8
              %iteration = load [3 x i64], ptr %state, align 8
              %iteration_at = getelementptr i8, ptr %report, i64 {iteration}
              store [3 x i64] %iteration, ptr %iteration_at, align 8
              {inner}
              %values = getelementptr i8, ptr %report, i64 {values}
              {instructions}
              {FENCE_SYSTEM}
              %site_at = getelementptr i8, ptr %report, i64 {site}
              store volatile i32 %site, ptr %site_at, align 4
              ; The block may signal its end as soon as this thread has left, and the host must see the panic first.
              {FENCE_SYSTEM}
              {release}
              br label %leave
            leave:
              {EXIT_THREAD}
              unreachable
            }}
            "#
        )
    }
}

/// Goes on to `%fill` in the first thread that comes.
const CLAIM: &str = "%claimed = atomicrmw xchg ptr %claimed_at, i32 1 monotonic, align 4
                     %won = icmp eq i32 %claimed, 0
                     br i1 %won, label %fill, label %leave";

const RELEASE: &str = "br label %release
                     release:
                     %held = atomicrmw xchg ptr %claimed_at, i32 0 monotonic, align 4";

/// Goes on to `%fill`, with the lock, in each thread whose iteration is the earliest to have ended so far.
fn claim_if_earliest() -> String {
    let first_end = offset_of!(SyncWords, first_end);
    format!(
        "%first_at = getelementptr i8, ptr %sync, i64 {first_end}
         %number = load i64, ptr %state, align 8
         %inverse = xor i64 %number, -1
         %urgency = call i64 @llvm.umax.i64(i64 %inverse, i64 1)
         %before = atomicrmw umax ptr %first_at, i64 %urgency monotonic, align 8
         %is_new = icmp ult i64 %before, %urgency
         br i1 %is_new, label %try, label %leave
       try:
         %claimed = atomicrmw xchg ptr %claimed_at, i32 1 monotonic, align 4
         {FENCE_SYSTEM}
         %first = load atomic i64, ptr %first_at monotonic, align 8
         %is_first = icmp eq i64 %first, %urgency
         %won = icmp eq i32 %claimed, 0
         br i1 %won, label %holding, label %waiting
       holding:
         br i1 %is_first, label %fill, label %release
       waiting:
         br i1 %is_first, label %try, label %leave"
    )
}

impl<'c> Filling<'c> {
    fn new(first: Value<'c>, len: Option<Value<'c>>) -> Self {
        match len {
            None => {
                first.as_integer().map_or(Self::Number(first), |bits| Self::Constant(format!("Bits::Known({bits})")))
            }
            Some(len) => message::constant_bytes(first, len).map_or(Self::Bytes(first, len), |bytes| {
                Self::Constant(format!("Bytes::Known(b\"{}\")", bytes.escape_ascii()))
            }),
        }
    }
}
