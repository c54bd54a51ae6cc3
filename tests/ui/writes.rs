use offload::offload;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub struct Grid { u: Vec<f64>, energy: f64, hits: AtomicU32 }

#[offload]
impl Grid {
    fn cell(&self, i: usize) -> f64 { i as f64 }

    pub fn fields(&mut self) {
        #[target] for i in 0..9 { self.energy = self.u[i]; }
        #[target(reduction(+: self.energy))] for i in 0..9 { self.energy += self.cell(i); }
        #[target(atomic(self.hits))] for i in 0..9 { self.hits.fetch_add(self.cell(i) as u32, Relaxed); }
    }
}

#[offload]
pub fn races(x: &[usize], y: &mut [usize], mut t: usize, a: &mut [AtomicU32]) {
    #[target] for i in 0..9 { t = x[i]; }
    #[target] for i in 0..9 { t += x[i]; }
    #[target] for i in 0..9 { (y[i], t) = (t, x[i]); }
    #[target] for i in 0..9 { std::mem::swap(&mut t, &mut y[i]); }
    #[target] for i in 0..9 { y[0] = i; }
    #[target] for i in 0..9 { y[x[i]] += 1; }
    #[target] for k in x { y[*k] += 1; }
    #[target] for i in 0..9 { y[i / 2] = 0; }
    #[target] for i in 0..9 { y[i * i] = 0; }
    #[target] for mut i in 0..9 { i += 1; y[i] = 0; }
    #[target] for i in 0..9 { let mut k = i; k += 1; y[k] = 0; }
    #[target] for i in 0..9 { for k in 0..i { y[k] = 0; } }
    #[target] for i in 0..9 { y[i] = y.iter().sum(); }
    #[target] for i in 0..9 { y[i] = 0; println!("{y:?}"); }
    #[target(shared(y))] for i in 0..9 { y.swap(i, x[i]); }
    #[target(atomic(a))] for i in 0..9 { a[i] = AtomicU32::new(0); }
}

fn add(a: f64, b: f64) -> f64 { a + b }

#[offload]
pub fn reductions(x: &[f64], y: &mut [f64], mut p: f64) {
    #[target(reduction(+: p))] for i in 0..9 { p += p * x[i]; }
    #[target(reduction(+: p))] for i in 0..9 { p *= x[i]; }
    #[target(reduction(+: p))] for i in 0..9 { p = x[i] - p; }
    #[target(reduction(*: p))] for i in 0..9 { p /= x[i]; }
    #[target(reduction(max: p))] for i in 0..9 { p = p.min(x[i]); }
    #[target(reduction(max: p))] for i in 0..9 { if x[i] < p { p = x[i]; } }
    #[target(reduction(max: p))] for i in 0..9 { if x[i].abs() > p { p = x[i].abs(); } }
    #[target(reduction(max: p))] for i in 0..9 { if x[i] > p { p = x[i]; y[i] = 0.0; } }
    #[target(reduction(max: p))] for i in 0..9 { if x[i] > p { p = x[i]; } p = p.max(y[i]); }
    #[target(reduction(add: p))] for i in 0..9 { let add = f64::max; p = add(p, x[i]); }
    #[target(reduction(add: y))] for i in 0..9 { y[i % 2] += x[i]; }
    #[target(reduction(+: y))] for i in 0..9 { y[i % 2] += y[2]; }
    #[target(reduction(+: y))] for i in 0..9 { y[i] = y[i + 1] + x[i]; }
    #[target(reduction(+: p), collapse(2))] for _ in 0..9 { for _ in 0..p as usize { p += 1.0; } }
}
