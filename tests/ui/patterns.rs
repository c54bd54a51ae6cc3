// A macro in a pattern outside the innermost collapsed loop may declare a variable, and make it `mut`.
#![allow(unused)]
use offload::target;

macro_rules! mutable { ($name:ident) => { mut $name } }

#[target(collapse(2))] fn counter() { for mutable!(j) in 0..9 { for _ in 0..9 { j += 1; } } }
#[target(collapse(2))] fn between() { for j in 0..9 { let mutable!(n) = j; for _ in 0..9 { n += 1; } } }
#[target(collapse(2))] fn bound(j: u32) { for mutable!(j) in 0..9 { for _ in 0..j {} } }
#[target(collapse(2))] fn hidden() { for mut j in 0..9 { for mutable!(j) in 0..9 {} } }
