//! Embeds the crate's kernels.

use proc_macro2::TokenStream;
use quote::quote;

/// The items that register the image, for the first call in a crate; nothing for the others.
pub(crate) fn expand(krate: TokenStream) -> TokenStream {
    builder::expand(krate)
}

/// Whether this rustc is the one that the builder has started, for bitcode.
pub(crate) fn in_device_pass() -> bool {
    builder::in_device_pass()
}

/// Whether this crate comes from a registry or a git repository.
pub(crate) fn is_published() -> bool {
    builder::is_published()
}

/// The type in the runtime's module `compilation` that stands for this rustc, with its arguments.
pub(crate) fn compilation(reminds: bool) -> (&'static str, TokenStream) {
    match (in_device_pass(), builder::serves_other_crates()) {
        (true, _) => ("Device", TokenStream::new()),
        (false, true) => ("Library", quote!(<#reminds>)),
        (false, false) => ("Host", TokenStream::new()),
    }
}

/// The body of the builder's child process.
pub(crate) fn worker(_input: TokenStream) -> TokenStream {
    builder::work();
    quote!(::core::compile_error! { "this macro is internal to offload-rs" })
}

#[cfg(not(all(feature = "cuda", target_os = "linux")))]
mod builder {
    use proc_macro2::TokenStream;

    pub(super) fn expand(_krate: TokenStream) -> TokenStream {
        TokenStream::new()
    }

    pub(super) fn in_device_pass() -> bool {
        false
    }

    pub(super) fn is_published() -> bool {
        false
    }

    pub(super) fn serves_other_crates() -> bool {
        false
    }

    pub(super) fn work() {}
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod builder {
    use nvptx_builder::Image;
    pub(super) use nvptx_builder::{in_device_pass, is_published, serves_other_crates, work};
    use proc_macro2::TokenStream;
    use quote::quote;
    use std::sync::atomic::{AtomicBool, Ordering};

    pub(super) fn expand(krate: TokenStream) -> TokenStream {
        // A rustc compiles one crate. An editor's server expands many, but gets no image for any.
        static TAKEN: AtomicBool = AtomicBool::new(false);
        if TAKEN.swap(true, Ordering::Relaxed) || in_device_pass() {
            return TokenStream::new();
        }
        let image = match nvptx_builder::build() {
            Image::Skipped => TokenStream::new(),
            Image::Kernels(source) => register(&krate, &source),
            Image::Errors(errors) => quote!(#(::core::compile_error! { #errors })*),
            Image::DevicePassFailed(messages) => fail_late(&messages),
        };
        // A build without kernels declares an image too, since `embed_kernels!()` would not help it.
        quote! {
            #image
            enum OffloadCrate {}
            #[used]
            static OFFLOAD_DECLARATION: fn() = #krate::__private::declare_image::<OffloadCrate>;
        }
    }

    fn register(krate: &TokenStream, source: &str) -> TokenStream {
        // The compiler's lexer is optimised, and that of `proc_macro2` is not.
        let contents: proc_macro::TokenStream = source.parse().expect("the builder writes valid tokens");
        let contents = TokenStream::from(contents);
        quote! {
            // Makes cargo build the crate again when one of these variables changes.
            const _: ::core::option::Option<&::core::primitive::str> = ::core::option_env!("OFFLOAD_DUMP");
            const _: ::core::option::Option<&::core::primitive::str> = ::core::option_env!("OFFLOAD_DUMP_PASSES");
            #krate::__private::register_image!({
                use #krate::__private::kernels::contract::{
                    captures::*, heap::*, kernel::*, panic_site::*, proof::*, teams::*, tiling::*,
                };
                #contents
            });
        }
    }

    /// An error that shows only if the crate has no other, since rustc instantiates generics last.
    fn fail_late(messages: &str) -> TokenStream {
        let message =
            format!("this crate compiles for the host, but not again for the GPU: rustc ended with {messages}");
        quote! {
            fn compile_for_gpu<const LATE: bool>() {
                const { ::core::assert!(!LATE, "{}", #message) }
            }
            #[used]
            static COMPILE_FOR_GPU: fn() = compile_for_gpu::<true>;
        }
    }
}
