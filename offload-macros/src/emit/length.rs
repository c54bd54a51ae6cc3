//! Guesses whether a body is so long that the host must keep it out of the loop that calls it.
//!
//! LLVM's analysis of a loop is about cubic in its exits and inner loops, and the CPU back end has four loops around
//! the body. Out of line it exists once, in no loop, but iterations are not vectorised together. So plain arithmetic,
//! which builds quickly and gains most from that, stays in line for longer.

use proc_macro2::{Delimiter, Spacing, TokenTree};
use quote::ToTokens;

/// A body with more indexings, loops, ranges and macro calls is long.
const BRANCHES: usize = 100;
/// So is one with more tokens, since a call may hide any of those.
const TOKENS: usize = 8000;

/// `body` is as the user wrote it: the analysis turns indexings into calls.
pub fn is_long(body: &impl ToTokens) -> bool {
    let (mut pending, mut tokens, mut branches) = (vec![body.to_token_stream()], 0, 0);
    while let Some(stream) = pending.pop() {
        let trees = Vec::from_iter(stream);
        tokens += trees.len();
        branches += (0..trees.len()).filter(|&at| starts_with_branch(&trees[at..])).count();
        pending.extend(trees.iter().filter_map(|tree| match tree {
            TokenTree::Group(group) => Some(group.stream()),
            _ => None,
        }));
    }
    branches > BRANCHES || tokens > TOKENS
}

fn starts_with_branch(trees: &[TokenTree]) -> bool {
    use TokenTree::{Group, Ident, Literal, Punct};
    match trees {
        [Ident(word), ..] if word == "for" || word == "while" || word == "loop" => true,
        [Ident(_), Punct(bang), Group(_), ..] => bang.as_char() == '!',
        [Punct(first), Punct(second), ..] => {
            first.spacing() == Spacing::Joint && [first.as_char(), second.as_char()] == ['.', '.']
        }
        // A literal index is mostly into an array, and needs no check.
        [Ident(_) | Group(_), Group(index), ..] if index.delimiter() == Delimiter::Bracket => {
            !matches!(Vec::from_iter(index.stream())[..], [Literal(_)])
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proc_macro2::TokenStream;

    #[test]
    fn branches_make_a_body_long_sooner_than_arithmetic() {
        let is_long = |line: &str, times| is_long(&line.repeat(times).parse::<TokenStream>().unwrap());
        for line in ["a ^= x[i + 1];", "assert!(a > 1);", "a = (0..n).fold(a, f);", "while a > 9 { a /= 2 }"] {
            assert!(!is_long(line, BRANCHES) && is_long(line, BRANCHES + 1), "{line}");
        }
        for line in ["f = f * 0.5 + 1.25;", "v[0] = v[1].sin();"] {
            assert!(!is_long(line, 500) && is_long(line, 2000), "{line}");
        }
    }
}
