use offload::offload;
use std::cell::Cell;

#[offload]
pub fn inner_loops(y: &mut [usize]) {
    #[target] for j in 0..9 { let own = Cell::new(0); #[target] for i in 0..9 { own.set(i); } y[j] = own.get(); }
}

#[offload]
pub fn methods(y: &mut [usize]) {
    #[target] for j in 0..9 { let mut own = 0..9; #[target] for _ in 0..9 { own.next(); } y[j] = own.start; }
}

#[offload]
pub fn values(y: &mut [usize]) {
    let _first = #[target] { y[0] };
}

macro_rules! leave { () => { return }; }

#[offload]
pub fn exits_in_macros(y: &mut [usize]) {
    #[target] { if y[0] > 0 { leave!(); } }
    #[target] for j in 0..9 { #[target] for i in 0..9 { if i > j { leave!(); } y[j * 9 + i] = 0; } }
}
