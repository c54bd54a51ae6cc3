//! Turns `put_pixel` and its kin on a written image into an index.

use super::walk::{Pass, Walker, walk};
use crate::parse::header::Nest;
use crate::syntax::place::Place;
use crate::syntax::{generated, local, start_of};
use quote::quote_spanned;
use syn::{Expr, ExprMethodCall, parse_quote_spanned};

/// The receivers of such calls, whose types must confirm what was made of them.
#[derive(Default)]
pub struct Images {
    /// Those that are now indexed.
    pub indexed: Vec<Place>,
    /// Those of a write that no clause declares.
    pub unmapped: Vec<Place>,
}

/// Whether `call` would write a pixel, were its receiver an image.
pub fn writes_a_pixel(call: &ExprMethodCall) -> bool {
    (call.method == "put_pixel" && call.args.len() == 3) || (call.method == "get_pixel_mut" && call.args.len() == 2)
}

pub fn rewrite(nest: &mut Nest, written: &[Place]) -> syn::Result<Images> {
    Ok(walk(nest, Pixels { written, images: Images::default() })?.images)
}

struct Pixels<'a> {
    written: &'a [Place],
    images: Images,
}

impl Pass for Pixels<'_> {
    fn expression(walker: &mut Walker<Self>, expr: &mut Expr) -> syn::Result<bool> {
        let Expr::MethodCall(call) = expr else { return Ok(false) };
        let writes = writes_a_pixel(call);
        let is_about_a_pixel = writes || (call.method == "get_pixel" && call.args.len() == 2);
        let Some(place) = walker.scope.outer_place(&call.receiver).filter(|_| is_about_a_pixel) else {
            return Ok(false);
        };
        if !walker.pass.written.contains(&place) {
            walker.pass.images.unmapped.extend(writes.then_some(place));
            return Ok(false);
        }
        call.args.iter_mut().for_each(|argument| walker.visit(argument));
        walker.pass.images.indexed.push(place);

        let (span, image, attributes) = (start_of(&call.receiver), &call.receiver, &call.attrs);
        let (x, y, hidden) = (&call.args[0], &call.args[1], generated(span));
        *expr = match call.args.get(2) {
            // An assignment would evaluate the pixel first.
            Some(pixel) => {
                let (at, value) = (local("pixel_at"), local("pixel"));
                let element = quote_spanned!(span=> #image[#at]);
                parse_quote_spanned!(hidden=> #(#attributes)* { let #at = (#x, #y); let #value = #pixel; #element = #value; })
            }
            None => {
                let (element, mutability) =
                    (quote_spanned!(span=> #image[(#x, #y)]), writes.then(|| quote::quote!(mut)));
                parse_quote_spanned!(hidden=> (&#mutability #element))
            }
        };
        Ok(true)
    }
}
