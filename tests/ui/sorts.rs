use offload::{Buffer, offload};
use std::cell::Cell;

#[offload]
pub fn clauses(x: &mut [u32], y: &mut [u32], mut n: u32) {
    #[target(reduction(+: n))] x.sort();
    #[target(collapse(2))] x.sort();
    #[target(shared(x))] x.sort();
    #[target(atomic(n))] x.sort();
    #[target(thread_limit(32))] x.sort();
    #[target(map(to: x))] x[1..].sort();
    #[target] for row in y.chunks_mut(9) { #[target(if(true))] row.sort(); }
    #[target] { #[target(nowait)] x.sort(); }
    n += 1;
    x[0] = n;
}

#[offload]
pub async fn in_async_code(x: &mut Buffer<u32>) {
    #[target(nowait)] x.sort();
}

#[offload]
pub fn cached(x: &mut [u32]) {
    #[target] x.sort_by_cached_key(|x| x % 3);
}

pub struct Deck(Vec<u32>);

impl Deck {
    fn sort(&mut self) {}
    fn sort_by(&mut self, _: u8, _: u8) {}
}

impl std::ops::Deref for Deck {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0
    }
}

#[offload]
pub fn own_type(deck: &mut Deck) {
    #[target] deck.sort();
    #[target] deck.sort_by(1, 2);
}

#[offload]
pub fn own_type_in_a_loop(decks: &mut [Deck]) {
    #[target] for deck in decks.iter_mut() { #[target] deck.sort(); }
}

mod own_trait {
    trait Backwards {
        fn sort(&mut self) {}
    }

    impl Backwards for Vec<u32> {}

    #[offload::offload]
    pub fn on_a_vec(x: &mut Vec<u32>) {
        #[target] x.sort();
    }
}

#[offload]
pub fn no_order(x: &mut Vec<f32>) {
    #[target] x.sort_by_key(|x| *x);
    #[target] x.sort();
}

#[offload]
pub fn counts_in_a_cell(x: &mut [u32], calls: &Cell<u32>) {
    #[target] x.sort_by_key(|_| calls.replace(1));
}

#[offload]
pub fn counts(x: &mut [u32], mut calls: u32) {
    #[target] x.sort_by_key(|_| { calls += 1; calls });
}

#[offload]
pub fn is_still_being_sorted(x: &mut [u32]) -> u32 {
    #[target(nowait)] x.sort();
    x[0]
}

#[offload]
pub fn in_every_iteration(x: &mut [u32]) {
    #[target] for _ in 0..9 { #[target] x.sort(); }
}
