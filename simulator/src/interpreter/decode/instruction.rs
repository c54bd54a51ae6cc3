//! One instruction while it is decoded: the modifiers and operands that have not yet been taken.

use super::function::Body;
use super::{Result, bits, collective, compare, control, convert, floating, integer, memory};
use crate::interpreter::code::{Binary, General, Op, Register, SINK, Ternary};
use crate::interpreter::value::{Value, Width};
use crate::ptx::{Operand, Type};

pub struct Instruction<'a, 'b, 'p> {
    pub body: &'b mut Body<'a, 'p>,
    pub name: &'a str,
    modifiers: Vec<&'a str>,
    operands: &'a [Operand<'a>],
}

impl<'a, 'b, 'p> Instruction<'a, 'b, 'p> {
    pub fn decode(body: &'b mut Body<'a, 'p>, opcode: &'a str, operands: &'a [Operand<'a>]) -> Result {
        let mut parts = opcode.split('.');
        let mut it = Self { body, name: parts.next().unwrap_or_default(), modifiers: parts.collect(), operands };
        it.family()?(&mut it)?;
        match (it.modifiers.first(), it.operands) {
            (Some(modifier), _) => Err(format!("`{}` with a modifier that is not known there, `.{modifier}`", it.name)),
            (None, [_, ..]) => Err("too many operands".into()),
            (None, []) => Ok(()),
        }
    }

    fn family(&self) -> Result<fn(&mut Instruction<'_, '_, '_>) -> Result> {
        let float = self.modifiers.iter().filter_map(|modifier| Type::named(modifier)).any(Type::is_float);
        Ok(match self.name {
            "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" | "rsqrt" if float => floating::arithmetic,
            "sin" | "cos" | "lg2" | "ex2" | "tanh" => floating::arithmetic,
            "abs" | "neg" | "min" | "max" | "copysign" if float => floating::sign_or_extreme,
            "add" | "sub" | "addc" | "subc" => integer::add,
            "mul" | "mad" | "madc" => integer::multiply,
            "mul24" | "mad24" => integer::multiply_24,
            "dp2a" | "dp4a" => integer::dot_product,
            "div" | "rem" | "abs" | "neg" | "min" | "max" | "sad" => integer::other,
            "and" | "or" | "xor" | "not" | "cnot" => bits::logic,
            "lop3" => bits::table,
            "shl" | "shr" => bits::shift,
            "shf" => bits::funnel_shift,
            "bfe" => bits::extract,
            "bfi" => bits::insert,
            "prmt" => bits::permute,
            "brev" | "clz" | "popc" | "bfind" => bits::count,
            "setp" | "set" => compare::compare,
            "selp" | "slct" => compare::select,
            "testp" => compare::classify,
            "mov" => convert::copy,
            "cvt" => convert::convert,
            "cvta" | "isspacep" => convert::address,
            "ld" | "ldu" | "st" => memory::load_or_store,
            "atom" | "red" => memory::atomic,
            "fence" | "membar" => memory::fence,
            "bra" | "brx" | "ret" | "exit" | "trap" | "nanosleep" => control::flow,
            "call" => control::call,
            "bar" | "barrier" => collective::barrier,
            "shfl" | "vote" | "match" | "activemask" => collective::warp,
            name => return Err(format!("an unknown instruction, `{name}`")),
        })
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        let found = self.modifiers.iter().position(|it| *it == modifier);
        found.map(|index| self.modifiers.remove(index)).is_some()
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take_with<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self.modifiers.iter().enumerate().find_map(|(index, it)| Some((index, meaning(it)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    /// Takes one of these modifiers, which have spaces between them.
    pub fn choice(&mut self, known: &str) -> Option<&'a str> {
        self.take_with(|modifier| known.split(' ').any(|it| it == modifier).then_some(modifier))
    }

    /// As [`Self::choice`], where one is needed.
    pub fn one_of(&mut self, known: &str) -> Result<&'a str> {
        self.choice(known).ok_or_else(|| format!("`{}` with none of these modifiers: {known}", self.name))
    }

    /// Takes the next type, which must be among `known`.
    pub fn ty(&mut self, known: &str) -> Result<Type> {
        let found = self.take_with(|modifier| Some((modifier, Type::named(modifier)?)));
        let found = found.filter(|(name, _)| known.split(' ').any(|it| it == *name));
        Ok(found.ok_or_else(|| format!("`{}` with none of these types: {known}", self.name))?.1)
    }

    pub fn remaining(&self) -> &'a [Operand<'a>] {
        self.operands
    }

    pub fn operand(&mut self) -> Result<&'a Operand<'a>> {
        self.operands.split_off_first().ok_or_else(|| "too few operands".into())
    }

    pub fn name_operand(&mut self) -> Result<&'a str> {
        if let Operand::Name(name) = self.operand()? { Ok(name) } else { Err("an operand that is not a name".into()) }
    }

    pub fn source(&mut self, ty: Type) -> Result<Register> {
        let operand = self.operand()?;
        self.body.source(operand, ty)
    }

    /// A source of `st` or `cvt`, which may be wider than its type.
    pub fn wide_source(&mut self, operand: &Operand<'_>, ty: Type) -> Result<Register> {
        match operand {
            Operand::Name(name) => Ok(self.wide_register(name, ty, false)?.0),
            _ => self.body.source(operand, ty),
        }
    }

    /// A result of `ld` or `cvt`, which may be wider than its type.
    pub fn wide_result(&mut self, operand: &Operand<'_>, ty: Type) -> Result<(Register, Width)> {
        match operand {
            Operand::Name("_") => Ok((SINK, Width::new(ty.bits))),
            Operand::Name(name) => self.wide_register(name, ty, true),
            _ => Err("a result that is not a register".into()),
        }
    }

    fn wide_register(&mut self, name: &str, ty: Type, writes: bool) -> Result<(Register, Width)> {
        let (register, bits) = self.body.register(name, writes)?;
        if bits >= ty.bits { Ok((register, Width::new(bits))) } else { Err(format!("`{name}` has only {bits} bits")) }
    }

    pub fn named_result(&mut self, name: &str, ty: Type) -> Result<Register> {
        if name == "_" { Ok(SINK) } else { self.body.register_of(name, ty, true) }
    }

    pub fn result(&mut self, ty: Type) -> Result<Register> {
        let name = self.name_operand()?;
        self.named_result(name, ty)
    }

    /// `d` or `d|p`.
    pub fn result_pair(&mut self, ty: Type) -> Result<[Register; 2]> {
        let [Operand::Pair(first, second), ..] = self.operands else { return Ok([self.result(ty)?, SINK]) };
        self.operand()?;
        Ok([self.named_result(first, ty)?, self.named_result(second, Type::PREDICATE)?])
    }

    /// A result and one or two sources. A single source is both `a` and `b`.
    pub fn operands(&mut self, result: Type, sources: &[Type]) -> Result<Binary> {
        let (d, a) = (self.result(result)?, self.source(sources[0])?);
        Ok(Binary { d, a, b: sources.get(1).map_or(Ok(a), |ty| self.source(*ty))? })
    }

    pub fn emit(&mut self, op: Op) -> Result {
        self.body.emit(op);
        Ok(())
    }

    /// Takes a result and one or two sources, and emits `function` of them.
    pub fn binary(
        &mut self,
        result: Type,
        sources: &[Type],
        function: impl Fn(Value, Value) -> Value + Send + Sync + 'static,
    ) -> Result {
        let operands = self.operands(result, sources)?;
        self.emit(Op::Binary(operands, Box::new(function)))
    }

    /// As [`Self::binary`], for a result in which every bit may depend on every bit of the sources.
    pub fn strict(
        &mut self,
        result: Type,
        sources: &[Type],
        function: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Result {
        let width = Width::new(result.bits);
        self.binary(result, sources, move |a, b| {
            Value::derived(function(a.bits, b.bits), a.undefined | b.undefined, width)
        })
    }

    /// Takes a result and up to four sources, and emits `function` of them, cut to the result's width.
    pub fn general(
        &mut self,
        result: Type,
        sources: &[Type],
        function: impl Fn([Value; 4]) -> Value + Send + Sync + 'static,
    ) -> Result {
        let (d, width) = (self.result(result)?, Width::new(result.bits));
        let mut sources = sources.iter().map(|ty| self.source(*ty)).collect::<Result<Vec<_>>>()?;
        if sources.len() == 4 {
            return self.emit_general([d, SINK], &sources, move |values| [function(values).truncate(width); 2]);
        }
        // Three values still travel in the host's registers.
        sources.resize(3, self.body.number(0));
        let function = Box::new(move |a, b, c| function([a, b, c, Value::new(0)]).truncate(width));
        let operands = Binary { d, a: sources[0], b: sources[1] };
        self.emit(Op::Ternary(Box::new(Ternary { operands, c: sources[2], function })))
    }

    /// The sources that are left out are zero.
    pub fn emit_general(
        &mut self,
        results: [Register; 2],
        sources: &[Register],
        function: impl Fn([Value; 4]) -> [Value; 2] + Send + Sync + 'static,
    ) -> Result {
        let zero = self.body.number(0);
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(zero));
        self.emit(Op::General(Box::new(General { results, sources, function: Box::new(function) })))
    }
}
