//! Regions that cannot run on a GPU. Each `// error:` gives a part of the message that starts with its line.

use offload::offload;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};

static mut SCALE: f32 = 2.0;
static COUNTER: AtomicU32 = AtomicU32::new(1);
static ONCE: OnceLock<f32> = OnceLock::new();
static LAZY: LazyLock<f32> = LazyLock::new(|| 2.0);
static LOCK: Mutex<f32> = Mutex::new(1.0);
thread_local!(static LOCAL: Cell<f32> = const { Cell::new(1.0) });

struct Link(f32, &'static Link);
static PING: Link = Link(1.0, &PONG);
static PONG: Link = Link(2.0, &PING);

unsafe extern "C" {
    safe fn getpid() -> i32;
}

fn set_scale(value: f32) {
    unsafe { SCALE = value };
}

fn outer_helper(n: usize) -> f32 {
    inner_helper(n) + 1.0
}

fn inner_helper(n: usize) -> f32 {
    (n + std::process::id() as usize) as f32
}

#[offload]
fn total(x: &[f32]) -> f32 {
    let mut sum = 0.0;
    #[target(reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[offload]
fn state(y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = unsafe { SCALE }; // error: uses `errors::SCALE`, a static that can change
    }
    #[target]
    for i in 0..y.len() {
        set_scale(y[i]); // error: uses `errors::SCALE`, a static that can change
        y[i] = 0.0;
    }
    #[target]
    for i in 0..y.len() {
        y[i] = COUNTER.load(Relaxed) as f32; // error: uses `errors::COUNTER`, a static that can change
    }
    #[target]
    for i in 0..y.len() {
        y[i] = *ONCE.get().unwrap(); // error: uses `errors::ONCE`, a static that can change
    }
    #[target]
    for i in 0..y.len() {
        y[i] = *LAZY; // error: uses `errors::LAZY`, a static that can change
    }
    #[target]
    for i in 0..y.len() {
        y[i] = *LOCK.lock().unwrap(); // error: uses `errors::LOCK`, a static that can change
    }
    #[target]
    for i in 0..y.len() {
        y[i] = LOCAL.get(); // error: uses a thread-local variable
    }
    #[target]
    for i in 0..y.len() {
        y[i] = (0..i).fold(&PING, |link, _| link.1).0; // error: a static that refers back to itself
    }
}

#[offload]
fn through_calls(y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = outer_helper(i); // error: needs the operating system
    }
    #[target]
    for i in 0..y.len() {
        y[i] = offload::Buffer::filled(1.0, i).len() as f32; // error: makes or drops a `Buffer` or a `Grid`
    }
    #[target]
    for i in 0..y.len() {
        y[i] = offload::Grid::filled(1.0, [i, 2]).len() as f32; // error: use a `Vec`
    }
}

#[offload]
fn host(x: &[f32], y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = std::time::Instant::now().elapsed().as_secs_f32(); // error: needs the operating system, for `std::time::Instant::
    }
    #[target]
    for i in 0..y.len() {
        y[i] = std::fs::read("input").map_or(0, |bytes| bytes.len()) as f32; // error: needs the operating system, for `std::fs::read`
    }
    #[target]
    for i in 0..y.len() {
        if y[i] < 0.0 {
            std::process::exit(1); // error: needs the operating system, for `std::process::exit`
        }
        y[i] = 1.0;
    }
    #[target]
    for i in 0..y.len() {
        y[i] = getpid() as f32; // error: needs `getpid`, which is not written in Rust
    }
    #[target]
    for i in 0..y.len() {
        y[i] = offload::gpu_count() as f32; // error: works only on the host
    }
    #[target]
    for i in 0..y.len() {
        y[i] = helpers::outlined(x[i]); // bitcode: `helpers::outlined`
    }
    #[target]
    for i in 0..y.len() {
        y[i] = helpers::FUNCTIONS[i](x[i]); // bitcode: `helpers
    }
    #[target]
    for i in 0..y.len() {
        y[i] = helpers::COUNTERS[i].load(Relaxed) as f32; // error: uses `helpers::CALLS`, a static that can change
    }
    #[target]
    for i in 0..y.len() {
        y[i] = helpers::fresh_number() as f32; // error: Call `helpers::fresh_number` before the region
    }
}

/// Statics that code which detects the processor's features writes, and that are no mere caches of what it finds.
#[cfg(target_arch = "x86_64")]
mod features {
    use super::*;

    static HAS_RUN: AtomicU32 = AtomicU32::new(0);
    static WIDTH: AtomicU32 = AtomicU32::new(0);
    static LAYOUT: AtomicU32 = AtomicU32::new(0);
    static STRIDE: AtomicU32 = AtomicU32::new(0);

    fn stride(refresh: bool) -> u32 {
        if refresh {
            STRIDE.store(lanes(), Relaxed);
        }
        STRIDE.load(Relaxed)
    }

    fn lanes() -> u32 {
        if is_x86_feature_detected!("avx2") { 8 } else { 1 }
    }

    fn noted_lanes() -> u32 {
        let has_run = HAS_RUN.load(Relaxed);
        if has_run == 0 {
            HAS_RUN.store(1, Relaxed);
        }
        lanes() + has_run
    }

    fn width() -> u32 {
        if WIDTH.load(Relaxed) == 0 {
            WIDTH.store(lanes(), Relaxed);
        }
        WIDTH.load(Relaxed)
    }

    fn choose_layout() -> u32 {
        if LAYOUT.load(Relaxed) == 0 {
            LAYOUT.store(lanes(), Relaxed);
        }
        LAYOUT.load(Relaxed)
    }

    fn chosen_layout() -> u32 {
        LAYOUT.load(Relaxed)
    }

    fn set_width(width: u32) {
        WIDTH.store(width, Relaxed);
    }

    #[offload]
    pub fn regions(y: &mut [u32]) {
        set_width(y[0]);
        #[target]
        for i in 0..y.len() {
            y[i] = noted_lanes(); // x86 error: uses `errors::features::HAS_RUN`
        }
        #[target]
        for i in 0..y.len() {
            y[i] = width(); // x86 error: uses `errors::features::WIDTH`
        }
        #[target]
        for i in 0..y.len() {
            y[i] = choose_layout();
        }
        #[target]
        for i in 0..y.len() {
            y[i] = chosen_layout(); // x86 error: uses `errors::features::LAYOUT`
        }
        #[target]
        for i in 0..y.len() {
            y[i] = stride(false); // x86 error: uses `errors::features::STRIDE`
        }
    }
}

#[offload]
fn processor(y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        unsafe { std::arch::asm!("nop") }; // error: uses the host's assembly language
        y[i] = 0.0;
    }
    #[cfg(target_arch = "x86_64")]
    #[target]
    for i in 0..y.len() {
        y[i] = unsafe { std::arch::x86_64::_rdtsc() } as f32; // x86 error: an instruction of the host's processor
    }
    #[target]
    for i in 0..y.len() { // error: needs 1024 KiB of stack in each thread
        let mut table = [0.0; 1 << 18];
        table[y[i] as usize] = 1.0;
        y[i] = table[i];
    }
    #[target]
    for i in 0..y.len() { // error: instructions in one function, and the limit is 500000
        y[i] = times_2_19(y[i]);
    }
}

macro_rules! eight_times {
    ($($name:ident = $inner:ident;)*) => {$(
        #[inline(always)]
        fn $name(x: f32) -> f32 {
            $inner($inner($inner($inner($inner($inner($inner($inner(x))))))))
        }
    )*};
}

#[inline(always)]
fn twice(x: f32) -> f32 {
    x * x + 1.0
}

eight_times! {
    times_2_4 = twice;
    times_2_7 = times_2_4;
    times_2_10 = times_2_7;
    times_2_13 = times_2_10;
    times_2_16 = times_2_13;
    times_2_19 = times_2_16;
}

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct Page([u8; 256]);

extern "C" fn turn(mut page: Page, times: usize) -> u8 {
    page.0[times % 256] += 1;
    if times == 0 { page.0[page.0[0] as usize] } else { turn(page, times - 1) ^ turn(page, times / 2) }
}

#[offload]
fn calls(y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = turn(Page([0; 256]), i).into(); // error: passes a value of an odd size or alignment
    }
    #[target]
    for i in 0..y.len() {
        let tally = AtomicU32::new(0);
        y[i] = tally.fetch_add(i as u32, Relaxed) as f32; // error: operates atomically on a local variable
    }
    #[target]
    for i in 0..y.len() {
        let tally = AtomicU32::new(0);
        count_calls(i, &tally); // error: operates atomically on a local variable
        y[i] = tally.into_inner() as f32;
    }
}

fn count_calls(depth: usize, tally: &AtomicU32) {
    if depth > 1 {
        count_calls(depth - 1, tally);
        count_calls(depth - 2, tally);
    }
    tally.fetch_add(1, Relaxed);
}

struct Model {
    weights: std::collections::HashMap<usize, f32>,
    hits: AtomicU32,
    total: Mutex<f32>,
}

impl Model {
    fn set_hits(&self, hits: u32) {
        self.hits.store(hits, Relaxed);
    }

    fn hit(&self) -> f32 {
        self.hits.fetch_add(1, Relaxed) as f32
    }
}

#[offload]
fn captures(model: &Model, y: &mut [f32]) {
    #[target]
    for i in 0..y.len() { // error: model.weights
        y[i] = model.weights[&i];
    }
    #[target]
    for i in 0..y.len() { // error: `model.hits` cannot be copied
        model.set_hits(i as u32);
    }
    #[target]
    for i in 0..y.len() { // error: `model.hits` cannot be copied
        y[i] = model.hit();
    }
    #[target]
    for i in 0..y.len() { // error: `model.total` cannot be copied
        y[i] = *model.total.lock().unwrap();
    }
}

#[offload::target]
fn point_at<'a>(x: &'a [f32], places: &mut [&'a f32]) {
    for k in 0..places.len() { // error: the region writes
        places[k] = &x[k];
    }
}

#[offload]
fn inner_loops(x: &[f32], y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        let mut places = [&x[0]; 4];
        #[target]
        for k in 0..4 { // error: writes or reduces values of type `&f32`
            places[k] = &x[k];
        }
        y[i] = *places[i % 4];
    }
    #[target]
    for i in 0..y.len() {
        let mut least = (1, "one");
        #[target(reduction(min: least))]
        for k in 0..i { // error: writes or reduces values of type `(usize, &str)`
            least = least.min((k, "other"));
        }
        y[i] = least.1.len() as f32;
    }
    let mut latest = [(0, "none"); 2];
    #[target(reduction(max: latest))]
    for i in 0..y.len() { // error: has elements of type `(usize, &str)`, which hold a pointer
        latest[i % 2] = latest[i % 2].max((i, "some"));
    }
    #[target]
    for i in 0..y.len() {
        let mut places = [&x[0]; 4];
        point_at(x, &mut places); // error: writes or reduces values of type `&f32`
        y[i] = *places[i % 4];
    }
    #[target]
    for i in 0..y.len() {
        let tally = AtomicU32::new(0);
        #[target]
        for k in 0..i {
            tally.fetch_add(k as u32, Relaxed); // error: changes a local atomic in an inner loop
        }
        y[i] = tally.into_inner() as f32;
    }
    #[target]
    for row in y.chunks_mut(8) {
        scatter(row);
    }
}

#[offload]
fn scatter(y: &mut [f32]) {
    #[target(shared(y))]
    for k in 0..y.len() { // error: has `shared(..)` on an inner loop in a function that recurses
        y[k * 7 % y.len()] = 1.0;
    }
    if y.len() > 1 {
        let (left, right) = y.split_at_mut(y.len() / 2);
        scatter(left);
        scatter(right);
    }
}

#[offload]
fn blocks(values: offload::Buffer<f32>, hits: &AtomicU32) {
    #[target]
    { // error: `hits` cannot be copied
        hits.fetch_add(1, Relaxed);
    }
    #[target]
    {
        drop(values); // error: makes or drops a `Buffer`
    }
}

#[offload]
fn homeward(x: &[f32]) -> Result<(), String> {
    #[target]
    let _: Vec<_> = x.iter().map(|x| Box::new(*x)).collect(); // error: hold a pointer
    #[target]
    for x in x { // error: the value with which this loop leaves holds a pointer
        named(*x)?;
    }
    Ok(())
}

fn named(x: f32) -> Result<(), String> {
    if x < 0.0 { Err("negative".into()) } else { Ok(()) }
}

fn noisy(value: f32) -> f32 {
    println!("{value}");
    value
}

#[offload]
fn ordered(y: &mut [f32], counters: &mut Vec<AtomicU32>) {
    let mut sum = 0.0;
    #[target(reduction(+: sum))]
    for i in 0..y.len() {
        sum += noisy(i as f32); // error: prints in what an iteration adds to a running value
        y[i] = sum;
    }
    #[target(push(counters))]
    for k in 0..3 { // error: which can change behind a shared reference
        counters.push(AtomicU32::new(k));
    }
}

/// What cannot run does no harm where it is dead on the GPU.
#[offload]
fn harmless(y: &mut [f32]) {
    #[target]
    for i in 0..y.len() {
        y[i] = if offload::on_gpu() { total(&[1.0]) } else { outer_helper(i) + LOCAL.get() };
    }
}

fn main() {
    let (x, y) = (&[1.0], &mut [1.0]);
    state(y);
    through_calls(y);
    host(x, y);
    processor(y);
    #[cfg(target_arch = "x86_64")]
    features::regions(&mut [1]);
    calls(y);
    captures(&Model { weights: [(0, 1.0)].into(), hits: 0.into(), total: 0.0.into() }, y);
    inner_loops(x, y);
    blocks(vec![1.0].into(), &AtomicU32::new(0));
    homeward(x).unwrap();
    ordered(y, &mut Vec::new());
    harmless(y);
}
