//! Emits the arguments that the runtime takes of every marked loop and block.

use crate::parse::clauses::Clauses;
use crate::syntax::{Crate, generated, occurrences, receiver, start_of};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Attribute, GenericParam, Signature};

/// The function that a region stands in.
#[derive(Default)]
pub struct Function {
    pub name: String,
    /// Other crates compile its host code, although it may not be generic and its kernel is then this crate's.
    pub is_copied: bool,
}

impl Function {
    pub fn new(attributes: &[Attribute], signature: &Signature) -> Self {
        let is_generic = signature.generics.params.iter().any(|it| !matches!(it, GenericParam::Lifetime(_)))
            || occurrences(&signature.inputs, "impl") > 0;
        let is_inline = attributes.iter().any(|it| occurrences(it, "inline") > occurrences(it, "never"));
        // A closure or a future that it returns is compiled where it is used.
        let returns_code = signature.asyncness.is_some() || occurrences(&signature.output, "impl") > 0;
        Self { name: signature.ident.to_string(), is_copied: !is_generic && (is_inline || returns_code) }
    }
}

pub struct Call<'a> {
    pub krate: &'a Crate,
    pub function: &'a Function,
    /// The span of a loop's `for`, or of a block's brace.
    pub at: Span,
    /// The name of each leaf of a loop's items, which may be empty.
    pub names: Vec<String>,
}

impl Call<'_> {
    /// The `Key`, with those of the `flags` that are set.
    pub fn key(&self, hash: u64, flags: &[(bool, &str)]) -> TokenStream {
        let (span, names) = (generated(self.at), &self.names);
        let private = self.krate.private(span);
        let own = flags.contains(&(true, "OWN_OPERATOR")).then(|| quote_spanned!(span=> .with_own_operator()));
        let published = (crate::image::is_published(), "PUBLISHED");
        let flags = flags.iter().chain([&published]).filter(|(set, _)| *set).map(|(_, name)| Ident::new(name, span));
        let flags = quote_spanned!(span=> { 0 #(| #private::kernels::intrinsics::flags::#flags)* });
        let (compilation, arguments) = crate::image::compilation(!self.function.is_copied);
        let compilation = Ident::new(compilation, span);
        let label = quote_spanned!(self.at=> ::core::concat!(::core::file!(), ":", ::core::line!() #(, "\0", #names)*));
        let compilation = quote_spanned!(span=> #private::compilation::#compilation #arguments);
        quote_spanned!(span=> #private::Key::<_, #hash, #flags, #compilation>::new(|| #label) #own)
    }

    pub fn site(&self) -> TokenStream {
        let (function, names) = (&self.function.name, &self.names);
        let private = self.krate.private(Span::call_site());
        let position = quote_spanned!(self.at=> ::core::file!(), ::core::line!(), ::core::column!());
        quote!({
            static SITE: #private::Site = #private::Site::new(#position, #function, &[#(#names),*]);
            &SITE
        })
    }

    /// The runtime's `Clauses`.
    pub fn clauses(&self, clauses: &Clauses) -> TokenStream {
        let (private, nowait) = (self.krate.private(Span::call_site()), clauses.nowait.is_some());
        let each = clauses.values.iter().map(|(name, value)| {
            let method = format_ident!("with_{name}", span = name.span());
            let borrowed = receiver(value);
            let value = if name == "if" { quote!(#value) } else { quote_spanned!(start_of(value)=> &#borrowed) };
            quote_spanned!(name.span()=> .#method(#value))
        });
        quote!(#private::Clauses::new(#nowait) #(#each)*)
    }
}

/// A misspelt name in a clause is an error, even if nothing else comes of that clause.
pub fn name_checks(clauses: &Clauses) -> TokenStream {
    let mapped = clauses.read_only.iter().chain(&clauses.written);
    let places = mapped.chain(clauses.roles().map(|(place, _)| place));
    quote!(if false { #(let _ = &#places;)* })
}
