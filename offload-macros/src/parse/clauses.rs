//! Parses what stands in `#[target(...)]`.

use super::advice::{NAMES, unknown_clause, usage};
use crate::syntax::place::Place;
use crate::syntax::{ShowGroups, error, peel, text};
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Expr, LitInt, Meta, Path, Token, parenthesized};

#[derive(Default)]
pub struct Clauses {
    pub krate: Option<Path>,
    /// `map(to: ..)`.
    pub read_only: Vec<Place>,
    /// `map(from: ..)` and `map(tofrom: ..)`.
    pub written: Vec<Place>,
    pub reductions: Vec<(Operator, Place)>,
    /// `shared(..)`: each place, with the span of its `unsafe` if it has one.
    pub shared: Vec<(Place, Option<Span>)>,
    pub atomics: Vec<Place>,
    /// `push(..)`.
    pub pushed: Vec<Place>,
    pub collapse: Option<(usize, Span)>,
    pub nowait: Option<Span>,
    /// The item has the default `nowait`. It applies only if the loop's form and the types that it writes allow it.
    pub nowait_by_default: bool,
    pub fast_math: Option<Span>,
    /// `if`, `device`, `num_teams` and `thread_limit`, in the order written.
    pub values: Vec<(Ident, Expr)>,
    /// The `shared(..)` of the loops around it. Such an array is shared here too, if this loop writes it.
    pub outer_shared: Vec<(Place, Option<Span>)>,
    /// What the loops around it let a method write. So does this one, where the index changes with its iterations.
    pub outer_written: Vec<Place>,
}

#[derive(Clone)]
pub enum Operator {
    Add,
    Multiply,
    And,
    Or,
    Xor,
    Min,
    Max,
    Function(Path),
}

impl Operator {
    pub fn name(&self) -> String {
        let built_in = match self {
            Self::Add => "+",
            Self::Multiply => "*",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::Min => "min",
            Self::Max => "max",
            Self::Function(path) => return text(path).replace(' ', ""),
        };
        built_in.into()
    }
}

impl Parse for Operator {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if input.peek(Token![&&]) {
            return error(
                input.parse::<Token![&&]>()?,
                "write `reduction(&: all)`, and `all &= condition` in the body",
            );
        }
        if input.peek(Token![||]) {
            return error(
                input.parse::<Token![||]>()?,
                "write `reduction(|: any)`, and `any |= condition` in the body",
            );
        }
        if input.peek(Token![-]) {
            return error(input.parse::<Token![-]>()?, "write `reduction(+: ..)`, which allows `-=` in the body too");
        }
        if let Some((punct, _)) = input.cursor().punct().filter(|_| !input.peek(Token![::])) {
            input.parse::<proc_macro2::Punct>()?;
            return match punct.as_char() {
                '+' => Ok(Self::Add),
                '*' => Ok(Self::Multiply),
                '&' => Ok(Self::And),
                '|' => Ok(Self::Or),
                '^' => Ok(Self::Xor),
                _ => {
                    error(punct, "a reduction's operator is `+`, `*`, `&`, `|`, `^`, `min`, `max` or a function's path")
                }
            };
        }
        let path = input.parse::<syn::ExprPath>()?.path;
        Ok(match path.get_ident() {
            Some(name) if name == "min" => Self::Min,
            Some(name) if name == "max" => Self::Max,
            _ => Self::Function(path),
        })
    }
}

impl Parse for Clauses {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut clauses = Self::default();
        while !input.is_empty() {
            let name =
                input.call(Ident::parse_any).map_err(|e| syn::Error::new(e.span(), "expected a clause's name"))?;
            clauses.parse_clause(name, input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>().map_err(|e| syn::Error::new(e.span(), "put a comma between clauses"))?;
            }
        }
        clauses.check_roles()?;
        Ok(clauses)
    }
}

impl Clauses {
    /// The clauses in the `#[target]`s of one loop or block.
    pub fn of(markers: &[Attribute]) -> syn::Result<Self> {
        let mut arguments = Vec::new();
        for marker in markers {
            match &marker.meta {
                Meta::Path(_) => {}
                Meta::List(list) if list.tokens.is_empty() => {}
                Meta::List(list) if arguments.is_empty() => arguments.push(list),
                Meta::List(_) => return error(marker, "put all of a loop's clauses in one `#[target(..)]`"),
                Meta::NameValue(_) => return error(marker, "write `#[target]` or `#[target(clause, ..)]`"),
            }
        }
        Ok(arguments.first().map(|list| list.parse_args()).transpose()?.unwrap_or_default())
    }

    /// Refuses what only the outermost mark can say. `what` is where these clauses stand.
    pub fn refuse_inside(&self, what: &str) -> syn::Result<()> {
        let values = self.values.iter().filter(|(name, _)| name != "thread_limit");
        let flags = [("nowait", self.nowait), ("fast_math", self.fast_math)];
        let flags = flags.into_iter().filter_map(|(name, span)| Some((name.to_string(), span?)));
        let Some((name, span)) = flags.chain(values.map(|(name, _)| (name.to_string(), name.span()))).next() else {
            return Ok(());
        };
        let advice = match &*name {
            "nowait" => "it ends before the code after it starts, so remove the clause",
            _ => "put the clause on the outermost `#[target]`, which decides for all",
        };
        Err(syn::Error::new(span, format!("{what} cannot have `{name}`: {advice}")))
    }

    /// Refuses what means nothing on a block.
    pub fn refuse_on_block(&self) -> syn::Result<()> {
        let loops = "it runs once, so put the clause on a loop inside it";
        let refused = [
            ("nowait", self.nowait, "it always waits, so remove the clause"),
            ("collapse", self.collapse.map(|(_, span)| span), loops),
            ("push", self.pushed.first().map(|place| place.root.span()), loops),
            ("shared", self.shared.first().map(|(place, _)| place.root.span()), loops),
        ];
        let first = refused.into_iter().find_map(|(name, span, advice)| Some((name, span?, advice)));
        first.map_or(Ok(()), |(name, span, advice)| {
            Err(syn::Error::new(span, format!("a marked block cannot have `{name}`: {advice}")))
        })
    }

    /// Whether a written array is shared, with the span of the `unsafe` if it has one.
    pub fn sharing(&self, array: &Place) -> Option<Option<Span>> {
        let mut all = self.shared.iter().chain(self.outer_shared.iter().rev());
        all.find(|(place, _)| place == array).map(|(_, keyword)| *keyword)
    }

    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        let shared = self.shared.iter_mut().chain(&mut self.outer_shared).map(|(place, _)| place);
        let lists =
            [&mut self.read_only, &mut self.written, &mut self.atomics, &mut self.pushed, &mut self.outer_written];
        lists.into_iter().flatten().chain(shared).chain(self.reductions.iter_mut().map(|(_, place)| place))
    }

    fn parse_clause(&mut self, name: Ident, input: ParseStream) -> syn::Result<()> {
        let word = name.to_string();
        if word == "crate" {
            input.parse::<Token![=]>()?;
            self.krate = Some(input.call(Path::parse_mod_style)?);
            return Ok(());
        }
        if !NAMES.contains(&&*word) {
            return error(&name, unknown_clause(&word));
        }
        let is_flag = word == "nowait" || word == "fast_math";
        match (is_flag, input.peek(syn::token::Paren)) {
            (true, true) => return error(&name, format!("`{word}` takes no arguments")),
            (false, false) => return error(&name, format!("write `{}`", usage(&word))),
            (true, false) if word == "nowait" => self.nowait = Some(name.span()),
            (true, false) => self.fast_math = Some(name.span()),
            (false, true) => {
                let arguments;
                parenthesized!(arguments in input);
                if arguments.is_empty() {
                    return error(&name, format!("write `{}`", usage(&word)));
                }
                self.parse_arguments(name, &arguments)?;
                if !arguments.is_empty() {
                    return Err(arguments.error(format!("write `{}`", usage(&word))));
                }
            }
        }
        Ok(())
    }

    fn parse_arguments(&mut self, name: Ident, input: ParseStream) -> syn::Result<()> {
        let misuse = |e: syn::Error| syn::Error::new(e.span(), format!("write `{}`", usage(&name.to_string())));
        match &*name.to_string() {
            "map" => {
                let direction = input.call(Ident::parse_any).map_err(misuse)?;
                let list = match &*direction.to_string() {
                    "to" => &mut self.read_only,
                    "from" | "tofrom" => &mut self.written,
                    "alloc" | "release" | "delete" => {
                        return error(direction, "for memory that lives on the GPU, use `offload::Buffer::filled`");
                    }
                    _ => return Err(misuse(syn::Error::new(direction.span(), ""))),
                };
                input.parse::<Token![:]>().map_err(misuse)?;
                list.extend(places(input)?);
            }
            "reduction" => {
                let start = input.span();
                let operator: Operator = input.parse()?;
                input.parse::<Token![:]>().map_err(|_| misuse(syn::Error::new(start, "")))?;
                self.reductions.extend(places(input)?.into_iter().map(|place| (operator.clone(), place)));
            }
            "shared" => self.shared.extend(places(input)?.into_iter().map(|place| (place, None))),
            "unsafe" => {
                let inner: Ident = input.parse().map_err(misuse)?;
                if inner != "shared" || !input.peek(syn::token::Paren) {
                    return Err(misuse(syn::Error::new(inner.span(), "")));
                }
                let list;
                parenthesized!(list in input);
                self.shared.extend(places(&list)?.into_iter().map(|place| (place, Some(name.span()))));
            }
            "atomic" => self.atomics.extend(places(input)?),
            "push" => self.pushed.extend(places(input)?),
            "collapse" => {
                let count: LitInt = input.parse().map_err(misuse)?;
                let depth @ 1..=4 = count.base10_parse()? else { return error(count, "`collapse` joins 1 to 4 loops") };
                if self.collapse.is_some_and(|(earlier, _)| earlier != depth) {
                    return error(count, "an earlier `collapse` gives another number; keep one of them");
                }
                self.collapse = Some((depth, count.span()));
            }
            _ => {
                let mut value: Expr = input.parse()?;
                ShowGroups.visit_expr_mut(&mut value);
                self.values.push((name, value));
            }
        }
        Ok(())
    }

    /// The places that a clause says how to write.
    pub fn roles(&self) -> impl Iterator<Item = (&Place, String)> {
        let reduced = self.reductions.iter().map(|(op, place)| (place, format!("reduction({}: ..)", op.name())));
        let shared = self.shared.iter().map(|(place, trusted)| {
            (place, if trusted.is_some() { "unsafe(shared(..))" } else { "shared(..)" }.to_string())
        });
        let atomics = self.atomics.iter().map(|place| (place, "atomic(..)".to_string()));
        reduced.chain(shared).chain(atomics).chain(self.pushed.iter().map(|place| (place, "push(..)".to_string())))
    }

    fn check_roles(&self) -> syn::Result<()> {
        let roles: Vec<_> = self.roles().collect();
        for (k, (place, role)) in roles.iter().enumerate() {
            let differs =
                |(other, its_role): &&(&Place, String)| other.overlaps(place) && (other != place || its_role != role);
            if let Some((other, earlier)) = roles[..k].iter().find(differs) {
                return error(place, format!("`{other}` is already in `{earlier}`; keep one of the two"));
            }
        }
        roles.iter().map(|(place, _)| *place).chain(&self.written).try_for_each(|place| self.check_writable(place))
    }

    pub fn check_writable(&self, place: &Place) -> syn::Result<()> {
        match self.read_only.iter().find(|read| read.contains(place)) {
            Some(read) => {
                error(place, format!("`{place}` is written, but is in `map(to: {read})`; write `map(tofrom: {read})`"))
            }
            None => Ok(()),
        }
    }
}

fn places(input: ParseStream) -> syn::Result<Vec<Place>> {
    let section = "there are no array sections: name the array alone, since only what the loop can touch is moved, \
                   or take a slice before the loop, as in `let part = &mut y[a..b];`";
    if input.is_empty() {
        return Err(input.error("expected a variable or a field"));
    }
    // `x[0:n]` is not an expression, so it is found among the tokens.
    let tokens: TokenStream = input.fork().parse()?;
    let bracket = |token: &_| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket);
    if let Some(group) = tokens.into_iter().find(bracket) {
        return error(group, section);
    }
    let list = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
    let place = |expr: &Expr| match Place::of(expr) {
        Some(place) => Ok(place),
        None if matches!(peel(expr), Expr::Reference(_)) => error(expr, "name the place itself, without `&`"),
        None => error(expr, "expected a variable or a field, such as `y` or `self.u`"),
    };
    list.iter().map(place).collect()
}
