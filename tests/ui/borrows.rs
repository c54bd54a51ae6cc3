use offload::{Buffer, offload};

#[offload::target] pub fn grows(y: &mut Vec<f64>) { for _ in 0..9 { y.push(0.0); } }
#[offload::target] pub fn through_a_method(y: &mut [[f64; 2]]) { for i in 0..9 { y[i].reverse(); } }
#[offload::target] pub fn stateful(y: &mut [f64], mut next: impl FnMut() -> f64 + Sync) { for i in 0..9 { y[i] = next(); } }

#[offload]
pub fn aliases(y: &mut [f64]) {
    let before = &*y;
    #[target] for i in 1..9 { y[i] = before[i - 1]; }
    let left = |i: usize| y[i - 1];
    #[target] for i in 1..9 { y[i] = left(i); }
}

#[offload]
pub fn not_mutable(y: Vec<f64>, sum: f64) {
    #[target] for i in 0..9 { y[i] = 0.0; }
    #[target(reduction(+: sum))] for _ in 0..9 { sum += 1.0; }
}

#[offload]
pub fn read_too_soon(mut y: Vec<f64>) -> f64 {
    #[target(nowait)] for i in 0..9 { y[i] = 0.0; }
    y[0]
}

#[offload]
pub fn result_too_soon(mut sum: f64) {
    #[taskgroup]
    {
        #[target(reduction(+: sum), nowait)] for _ in 0..9 { sum += 1.0; }
        println!("{sum}");
    }
}

#[offload]
pub fn written_twice(y: &mut [f64]) {
    #[taskgroup]
    for _ in 0..2 {
        #[target(nowait)] for v in y.iter_mut() { *v += 1.0; }
    }
}

#[offload]
pub fn dropped_too_soon() {
    for _ in 0..2 {
        let mut y = vec![0.0; 9];
        #[target(nowait)] for i in 0..9 { y[i] = 1.0; }
    }
}

#[offload]
pub fn allowed(mut x: Vec<f64>, y: &mut [f64], kept: &mut Buffer<f64>) -> f64 {
    #[taskgroup]
    {
        let mut own = [0.0; 9];
        #[target(nowait)] for i in 0..9 { (y[i], own[i]) = (x[i], 1.0); }
        x.clear();
    }
    for _ in 0..2 {
        #[target(nowait)] for i in 0..9 { kept[i] += y[i]; }
    }
    y[0] + kept[0]
}
