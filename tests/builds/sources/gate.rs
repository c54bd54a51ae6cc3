//! A macro that holds up the second compilation for as long as the file exists that `GATE` names.

extern crate proc_macro;

use proc_macro::TokenStream;
use std::{env, fs, thread, time::Duration};

#[proc_macro]
pub fn gate(_: TokenStream) -> TokenStream {
    if let (Ok(gate), Ok(_)) = (env::var("GATE"), env::var("OFFLOAD_DEVICE_PASS")) {
        fs::write(&gate, "").unwrap();
        // The limit is for a test that has failed.
        (0..12_000).take_while(|_| fs::exists(&gate).unwrap()).for_each(|_| thread::sleep(Duration::from_millis(10)));
    }
    TokenStream::new()
}
