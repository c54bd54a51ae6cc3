//! Embeds the crate's kernels.

use proc_macro2::TokenStream;

pub(crate) fn expand(_krate: TokenStream) -> TokenStream {
    TokenStream::new()
}

pub(crate) fn worker(_input: TokenStream) -> TokenStream {
    TokenStream::new()
}
