use offload::offload;

#[offload]
pub fn misspelt(y: &mut [f32]) {
    #[target(colapse(2))] for i in 0..9 { y[i] = 0.0; }
    #[target(no_wait)] for i in 0..9 { y[i] = 0.0; }
    #[target(quickly)] for i in 0..9 { y[i] = 0.0; }
    #[target(nowait fast_math)] for i in 0..9 { y[i] = 0.0; }
    #[target(nowait(true))] for i in 0..9 { y[i] = 0.0; }
    #[target(device)] for i in 0..9 { y[i] = 0.0; }
    #[target(device(0, 1))] for i in 0..9 { y[i] = 0.0; }
    #[target(map(y))] for i in 0..9 { y[i] = 0.0; }
    #[target(map(into: y))] for i in 0..9 { y[i] = 0.0; }
    #[target(map(to: &y))] for i in 0..9 { y[i] = 0.0; }
    #[target(map(to: y.iter()))] for i in 0..9 { y[i] = 0.0; }
    #[target(reduction(y))] for i in 0..9 { y[i] = 0.0; }
    #[target(reduction(/: y))] for i in 0..9 { y[i] = 0.0; }
    #[target(collapse(5))] for i in 0..9 { y[i] = 0.0; }
    #[target(collapse(N))] for i in 0..9 { y[i] = 0.0; }
    #[target(unsafe(y))] for i in 0..9 { y[i] = 0.0; }
    #[target = "gpu"] for i in 0..9 { y[i] = 0.0; }
    #[target(nowait)] #[target(fast_math)] for i in 0..9 { y[i] = 0.0; }
}

#[offload]
pub fn at_odds(y: &mut [f32]) {
    #[target(map(to: y))] for i in 0..9 { y[i] = 0.0; }
    #[target(map(to: y))] for v in y.iter_mut() { *v = 0.0; }
    #[target(map(to: y), map(from: y))] for i in 0..9 { y[i] = 0.0; }
    #[target(shared(y), reduction(+: y))] for i in 0..9 { y[i] += 1.0; }
}

#[offload]
pub fn openmp(y: &mut [f32], t: f32, mut all: bool) {
    #[target(private(t))] for i in 0..9 { y[i] = t; }
    #[target(firstprivate(t))] for i in 0..9 { y[i] = t; }
    #[target(lastprivate(t))] for i in 0..9 { y[i] = t; }
    #[target(depend(out: y))] for i in 0..9 { y[i] = t; }
    #[target(map(tofrom: y[0:9]))] for i in 0..9 { y[i] = t; }
    #[target(map(tofrom: y[..9]))] for i in 0..9 { y[i] = t; }
    #[target(map(alloc: y))] for i in 0..9 { y[i] = t; }
    #[target(teams distribute parallel for)] for i in 0..9 { y[i] = t; }
    #[target(num_threads(4))] for i in 0..9 { y[i] = t; }
    #[target(reduction(&&: all))] for i in 0..9 { all = all && y[i] > t; }
    #[target(reduction(||: all))] for i in 0..9 { all = all || y[i] > t; }
    #[target(reduction(-: y))] for i in 0..9 { y[i] -= t; }
    #[target] for i in 0..9 { #[atomic] y[i / 2] += t; }
    #[target(data map(to: y))] { y[0] = t; }
    #[target_data(map(to: y))] { y[0] = t; }
    #[taskwait] {}
}

#[offload]
pub fn not_a_loop(y: &mut [f32]) {
    #[target] while y[0] < 1.0 { y[0] += 1.0; }
    #[target] loop { break; }
    #[target] let _first = y[0];
    #[target] println!();
    #[taskgroup] y.fill(0.0);
    #[taskgroup(all)] {}
}

#[offload(nowait, collapse(2))] pub fn clause_on_the_item() {}
#[offload(fastmath)] pub fn unknown_default() {}
#[offload(nowait(false))] pub fn default_with_an_argument() {}
#[offload(nowait fast_math)] pub fn defaults_without_a_comma() {}
#[offload] pub struct NotAFunction;
#[offload::target] pub fn no_loop() {}
#[offload::target] pub fn two_loops() { for _ in 0..1 {} for _ in 0..2 {} }
#[offload::target(colapse(1))] pub fn misspelt_on_the_function() { for _ in 0..1 {} }
#[offload::target] pub mod not_a_function {}

#[offload]
pub async fn asynchronous(y: &mut [f32]) {
    #[target(nowait)] for i in 0..9 { y[i] = 0.0; }
    #[taskgroup] { #[target(nowait)] for i in 0..9 { y[i] = 0.0; } }
    #[target] for i in 0..9 { y[i] = async { 1.0 }.await; }
    let mut allowed = || { #[target(nowait)] for i in 0..9 { y[i] = 0.0; } };
    allowed();
}
