// A `move` closure works on a copy of an array or a number, and a region must not write the real one instead.
#![allow(unused)]
use offload::target;

macro_rules! apart { ($action:expr) => { (move || $action)() } }

#[target] fn array(mut y: [u32; 9]) { for i in 0..9 { apart!(y[i] += 1); } }
#[target(reduction(+: sum))] fn number(mut sum: u32) { for i in 0..9 { apart!(sum += i); } }
#[target] fn method(mut y: [[u32; 2]; 9]) { for i in 0..9 { y[i][0] = 1; (move || y[i].reverse())(); } }
