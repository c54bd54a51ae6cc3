// Each mistake has a function of its own, since one error can hide another.
#![allow(unused)]
use offload::target;
use std::cell::Cell;
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

struct Grid { u: Vec<f64> }

impl Grid {
    fn cell(&self, i: usize) -> f64 { i as f64 }
    #[target] fn whole(&mut self) { for i in 0..9 { self.u[i] = self.cell(i); } }
}

#[target] fn set(set: &HashSet<u32>) { for _ in set.iter() {} }
#[target] fn owned(x: Vec<u32>) { for _ in x {} }
#[target] fn held(items: std::slice::Iter<u32>) { for _ in items {} }
#[target] fn letters() { for _ in 'a'..'z' {} }
#[target(collapse(2))] fn collapsed(x: &[u32]) { for _ in 0..9 { for _ in x {} } }

#[target] fn cell(cell: &Cell<u32>) { for i in 0..9 { cell.set(i); } }
#[target] fn counted(y: &mut [u32], value: Rc<u32>) { for i in 0..9 { y[i] = *value; } }
#[target] fn cells(cells: &mut [Cell<u32>]) { for i in 0..9 { cells[i] = Cell::new(0); } }
#[target] fn pointer(y: *mut u32) { for i in 0..9 { unsafe { y.write(i) } } }

#[target] fn immutable(x: &[u32]) { for i in 0..9 { x[i] = 0; } }
#[target] fn queue(queue: &mut VecDeque<u32>) { for i in 0..9 { queue[i] = 0; } }
#[target] fn item(x: &[usize], y: &mut [u32]) { for k in x { y[k + 1] = 0; } }
#[target(atomic(a))] fn borrowed(a: &AtomicU32) { for _ in 0..9 { a.fetch_add(1, Relaxed); } }
#[target(atomic(n))] fn number(mut n: u32) { for _ in 0..9 { let _ = n; } }

#[target(reduction(+: sum))] fn mixed(mut sum: f64) { for i in 0..9u32 { sum += i; } }
#[target(reduction(max: last))] fn text(mut last: String) { for _ in 0..9 { last = last.max(String::new()); } }
#[target(reduction(*: spent))] fn no_operator(spent: &mut [Option<Duration>]) { for i in 0..9 { spent[i] *= None; } }
#[target(reduction(+: spent))] fn other_operand(spent: &mut [Duration]) { for i in 0..9 { spent[i] += 1u8; } }
#[target(reduction(max: last))] fn texts(last: &mut [String], s: String) { for i in 0..9 { if s > last[i] { last[i] = s; } } }
#[target(reduction(+: spent))] fn late() -> Vec<Duration> { let mut spent = Vec::new(); for i in 0..9 { spent[i] += Duration::ZERO; } spent }

#[target(map(to: z))] fn unknown() { for _ in 0..9 {} }
#[target(if(1))] fn condition() { for _ in 0..9 {} }
#[target(device(0.5))] fn device() { for _ in 0..9 {} }
