//! Applies the `cfg_attr`s that give marks, and the `cfg`s on, around and inside marked statements.
//!
//! rustc applies neither before a macro sees the item, and only rustc knows which conditions hold. So the macro gives the
//! item back unchanged, under two `cfg_attr`s of which one calls it again with the answer. That takes one call for each
//! distinct condition, and the analysis then sees just the code that is compiled.
//!
//! A mod's items ask for themselves, since a path to our crate may hold only inside that mod.

use crate::parse::clauses::Clauses;
use crate::parse::defaults::Defaults;
use crate::parse::stray;
use crate::syntax::{Crate, is_marker};
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, Attribute, Block, Expr, Item, ItemMod, LitBool, Meta, Stmt, Token};

/// What has called the macro.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Offload,
    /// It may mark any statement of its fn.
    Target,
    /// The `#[offload]` of a mod that the item is in.
    Module,
}

const CALLERS: [(Caller, &str); 3] =
    [(Caller::Offload, "offload"), (Caller::Target, "target"), (Caller::Module, "module")];

/// A call of `#[offload]` or `#[target]`, with what rustc has answered so far.
pub struct Call {
    pub caller: Caller,
    pub arguments: TokenStream,
    /// Whether each distinct condition holds, in the order in which they are met.
    pub answers: Vec<bool>,
}

/// Reads what [`Call::ask`] writes.
impl Parse for Call {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (name, list) = (input.parse::<Ident>()?, input.parse::<proc_macro2::Group>()?);
        let (caller, _) = *CALLERS.iter().find(|it| name == it.1).ok_or_else(|| input.error("unknown caller"))?;
        let mut answers = Vec::new();
        while !input.is_empty() {
            answers.push(input.parse::<LitBool>()?.value);
        }
        Ok(Self { caller, arguments: list.stream(), answers })
    }
}

impl Call {
    pub fn new(caller: Caller, arguments: TokenStream) -> Self {
        Self { caller, arguments, answers: Vec::new() }
    }

    /// Applies the answers to `item`, and gives the first condition that has none yet.
    pub fn apply(&self, item: &mut Item) -> Option<TokenStream> {
        let in_region = self.caller == Caller::Target;
        let mut pass = Conditions { answers: &self.answers, met: Vec::new(), open: None, in_region };
        visit_mut::visit_item_mut(&mut pass, item);
        pass.open
    }

    /// The expansion that repeats this call with the answer to `condition`.
    pub fn ask(&self, condition: &TokenStream, krate: &Crate, item: &TokenStream) -> TokenStream {
        let krate = crate_for(krate, item);
        let [yes, no] = [true, false].map(|answer| self.again(&krate, Some(answer)));
        quote!(#[cfg_attr(#condition, #yes)] #[cfg_attr(not(#condition), #no)] #item)
    }

    /// The inside of the attribute that repeats this call.
    fn again(&self, krate: &Crate, answer: Option<bool>) -> TokenStream {
        let (arguments, answers) = (&self.arguments, self.answers.iter().chain(&answer));
        let (_, name) = CALLERS.iter().find(|it| it.0 == self.caller).expect("all are listed");
        let (name, private) = (Ident::new(name, Span::call_site()), krate.private(Span::call_site()));
        quote!(#private::resume(#name(#arguments) #(#answers)*))
    }
}

/// Leaves each item in `module` that has conditions to a call of its own, and tells whether there was one.
///
/// Such an item becomes verbatim, so that this call does nothing else to it.
pub fn hand_down(module: &mut ItemMod, krate: &Crate, defaults: Defaults) -> bool {
    let (path, names) = (krate.0.iter(), defaults.names());
    let (call, mut found) = (Call::new(Caller::Module, quote!(#(crate = #path,)* #(#names),*)), false);
    for item in module.content.iter_mut().flat_map(|(_, items)| items) {
        if let Item::Mod(inner) = item {
            // A mod whose defaults are still unknown gets a later call anyway.
            let defaults = defaults.inside(&mut inner.attrs.clone(), krate);
            found |= defaults.is_some_and(|defaults| hand_down(inner, krate, defaults));
        } else if call.apply(&mut item.clone()).is_some() {
            let again = call.again(&crate_for(krate, &quote!(#item)), None);
            let attribute = (!is_handed_down(item)).then(|| quote!(#[#again]));
            *item = Item::Verbatim(quote!(#attribute #item));
            found = true;
        }
    }
    found
}

/// Whether the call of a mod further out has seen to it.
fn is_handed_down(item: &Item) -> bool {
    let attributes = |input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse::<TokenStream>()?));
    let is_ours = |it: &Attribute| it.path().segments.iter().any(|segment| segment.ident == "__private");
    syn::parse::Parser::parse2(attributes, quote!(#item)).is_ok_and(|(all, _)| all.first().is_some_and(is_ours))
}

/// Where our crate is: as the call says, or else as a mark in `item` does.
fn crate_for(krate: &Crate, item: &TokenStream) -> Crate {
    struct Found(Option<syn::Path>);
    impl VisitMut for Found {
        fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
            if let Some((_, mut given)) = split(attribute, "cfg_attr") {
                self.visit_attributes_mut(&mut given);
            } else if self.0.is_none() && is_marker(attribute, "target") {
                self.0 = Clauses::of(std::slice::from_ref(attribute)).ok().and_then(|clauses| clauses.krate);
            }
        }
    }
    let mut found = Found(krate.0.clone());
    syn::parse2(item.clone()).iter_mut().for_each(|item| found.visit_item_mut(item));
    Crate(found.0)
}

struct Conditions<'a> {
    answers: &'a [bool],
    /// The words of each distinct condition so far.
    met: Vec<Vec<String>>,
    /// The first without an answer.
    open: Option<TokenStream>,
    in_region: bool,
}

impl Conditions<'_> {
    /// An open condition counts as false, since the item is then thrown away.
    fn holds(&mut self, condition: TokenStream) -> bool {
        let words = words(condition.clone());
        let number = self.met.iter().position(|known| *known == words).unwrap_or_else(|| {
            self.met.push(words);
            self.met.len() - 1
        });
        self.answers.get(number).copied().unwrap_or_else(|| {
            self.open.get_or_insert(condition);
            false
        })
    }

    /// Applies each `cfg_attr` that may give an attribute which `matters`.
    fn unfold(&mut self, attributes: &mut Vec<Attribute>, matters: fn(&Attribute) -> bool) {
        for attribute in std::mem::take(attributes) {
            match split(&attribute, "cfg_attr").filter(|_| may_give(&attribute, matters)) {
                Some((condition, mut given)) => {
                    if self.holds(condition) {
                        self.unfold(&mut given, matters);
                        attributes.append(&mut given);
                    }
                }
                None => attributes.push(attribute),
            }
        }
    }

    /// Applies the `cfg`s of a statement or an arm if they concern a region, and tells whether it stays.
    fn keeps(&mut self, node: &mut impl Node) -> bool {
        let (mut own, mut stays) = (Vec::new(), true);
        node.accept(&mut SwapAttributes(Some(&mut own)));
        let is_marked = own.iter().any(|it| may_give(it, is_mark));
        if own.iter().any(|it| may_give(it, is_cfg)) && (self.in_region || is_marked || holds_mark(node)) {
            self.unfold(&mut own, is_cfg);
            own.retain(|attribute| {
                let Some((condition, _)) = split(attribute, "cfg").filter(|it| it.1.is_empty()) else { return true };
                stays = stays && self.holds(condition);
                false
            });
        }
        node.accept(&mut SwapAttributes(Some(&mut own)));
        if stays {
            let outer = self.in_region;
            node.accept(self);
            self.in_region = outer;
        }
        stays
    }
}

impl VisitMut for Conditions<'_> {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        self.unfold(attributes, is_mark);
        // A statement's attributes are visited before the rest of it, also where its first operand has them.
        self.in_region |= attributes.iter().any(|it| is_marker(it, "target"));
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        block.stmts.retain_mut(|stmt| self.keeps(stmt));
    }

    fn visit_expr_match_mut(&mut self, choice: &mut syn::ExprMatch) {
        self.visit_attributes_mut(&mut choice.attrs);
        self.visit_expr_mut(&mut choice.expr);
        choice.arms.retain_mut(|arm| self.keeps(arm));
    }

    // A `#[target]` on a fn is a macro call of its own, whose `cfg_attr` rustc applies.
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.visit_block_mut(&mut function.block);
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.visit_block_mut(&mut function.block);
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        function.default.iter_mut().for_each(|block| self.visit_block_mut(block));
    }

    // A struct's or an enum's fields may carry the helper attributes of some derive macro.
    fn visit_item_struct_mut(&mut self, _: &mut syn::ItemStruct) {}

    fn visit_item_enum_mut(&mut self, _: &mut syn::ItemEnum) {}
}

/// What a `cfg` can remove from a body.
trait Node {
    fn accept(&mut self, visitor: &mut impl VisitMut);
}

impl Node for Stmt {
    fn accept(&mut self, visitor: &mut impl VisitMut) {
        visitor.visit_stmt_mut(self);
    }
}

impl Node for Arm {
    fn accept(&mut self, visitor: &mut impl VisitMut) {
        visitor.visit_arm_mut(self);
    }
}

/// Swaps a list with the node's own attributes, which are the first to be visited. An item keeps its own.
struct SwapAttributes<'a>(Option<&'a mut Vec<Attribute>>);

impl VisitMut for SwapAttributes<'_> {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        self.0.take().into_iter().for_each(|other| std::mem::swap(attributes, other));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.0.is_some() {
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    fn visit_block_mut(&mut self, _: &mut Block) {}

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

fn holds_mark(node: &mut impl Node) -> bool {
    struct Found(bool);
    impl VisitMut for Found {
        fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
            self.0 |= may_give(attribute, is_mark);
        }
    }
    let mut found = Found(false);
    node.accept(&mut found);
    found.0
}

/// Whether it is an attribute that the macro expands, or gives advice on.
fn is_mark(attribute: &Attribute) -> bool {
    stray::fault(attribute).is_some()
}

fn is_cfg(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
}

/// Whether `attribute`, or one that it gives under some conditions, is one which `matters`.
fn may_give(attribute: &Attribute, matters: fn(&Attribute) -> bool) -> bool {
    let gives = |(_, given): (_, Vec<Attribute>)| given.iter().any(|it| may_give(it, matters));
    matters(attribute) || split(attribute, "cfg_attr").is_some_and(gives)
}

/// The condition of a `cfg` or `cfg_attr`, and the attributes after it. What does not parse is for rustc to report.
fn split(attribute: &Attribute, name: &str) -> Option<(TokenStream, Vec<Attribute>)> {
    let Meta::List(list) = &attribute.meta else { return None };
    let mut tokens = list.path.is_ident(name).then(|| list.tokens.clone().into_iter())?;
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    let condition: TokenStream = tokens.by_ref().take_while(|token| !is_comma(token)).collect();
    let given = syn::parse::Parser::parse2(Punctuated::<Meta, Token![,]>::parse_terminated, tokens.collect()).ok()?;
    let Attribute { pound_token, style, bracket_token, .. } = *attribute;
    let given = given.into_iter().map(|meta| Attribute { pound_token, style, bracket_token, meta });
    (!condition.is_empty()).then(|| (condition, given.collect()))
}

/// The tokens' text without its spacing, which may differ from one call to the next.
fn words(tokens: TokenStream) -> Vec<String> {
    let each = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => words(group.stream()),
        TokenTree::Group(group) => [vec!["(".into()], words(group.stream()), vec![")".into()]].concat(),
        other => vec![other.to_string()],
    });
    each.collect()
}
