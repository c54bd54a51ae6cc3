//! One function's body: its scopes, registers, frame and labels.

use super::instruction::Instruction;
use super::liveness::{self, Mention};
use super::{InnerShared, Names, Result, Symbol, place};
use crate::interpreter::code::{Constant, Function, Op, Program, RESERVED_REGISTERS, Register, Scope, Strength};
use crate::interpreter::value::Width;
use crate::ptx::{self, Operand, Space, Statement, Type};
use std::collections::{HashMap, HashSet};

pub struct Body<'a, 'p> {
    pub program: &'p mut Program,
    pub function: Function,
    module: &'p Names<'a>,
    /// Each open scope's names, and where the frame ended when it was opened.
    scopes: Vec<(Names<'a>, usize)>,
    frame_end: usize,
    /// For each family of registers, the members that have been mentioned.
    families: Vec<HashMap<u32, Register>>,
    constants: HashMap<Constant, Register>,
    /// Each label's place in the code. Until the body ends, branches hold indices into this.
    labels: Vec<u32>,
    mentions: Vec<Mention>,
    line: u32,
}

pub fn decode<'a>(
    source: &'a ptx::Function<'a>,
    module: &Names<'a>,
    shared: &InnerShared<'a>,
    program: &mut Program,
) -> std::result::Result<(), ptx::Error> {
    let function = Function {
        name: source.name.into(),
        is_kernel: source.is_kernel,
        start: program.code.len(),
        max_block: source.max_block,
        required_block: source.required_block,
        registers: vec![Width::FULL; RESERVED_REGISTERS],
        frame_align: 16,
        ..Function::default()
    };
    let mut body = Body {
        program,
        function,
        module,
        scopes: vec![Default::default()],
        frame_end: 0,
        families: Vec::new(),
        constants: HashMap::new(),
        labels: Vec::new(),
        mentions: Vec::new(),
        line: source.line,
    };
    body.declare_signature(&source.signature);
    let statements = source.body.as_deref().unwrap_or_default();
    for (index, (line, statement)) in statements.iter().enumerate() {
        body.line = *line;
        body.statement(statement, &statements[index + 1..], shared)
            .map_err(|detail| ptx::Error { line: *line, detail })?;
    }
    body.finish();
    Ok(())
}

impl<'a> Body<'a, '_> {
    fn declare_signature(&mut self, signature: &'a ptx::Signature<'a>) {
        if self.function.is_kernel {
            let mut end = 0;
            for variable in &signature.parameters {
                let parameter = place(&mut end, variable);
                self.function.parameters.push(parameter);
                self.declare(variable.name, Symbol::Static(Space::Param, Constant::number(parameter.offset as u64)));
            }
        } else {
            self.function.results = signature.results.iter().map(|it| self.declare_in_frame(it)).collect();
            self.function.parameters = signature.parameters.iter().map(|it| self.declare_in_frame(it)).collect();
        }
    }

    fn statement(
        &mut self,
        statement: &'a Statement<'a>,
        rest: &'a [(u32, Statement<'a>)],
        shared: &InnerShared<'a>,
    ) -> Result {
        match statement {
            Statement::Open => self.open(rest),
            Statement::Close => self.frame_end = self.scopes.pop().expect("the parser pairs the braces").1,
            &Statement::Register { name, count, ty } => {
                self.declare(name, Symbol::Register { family: self.families.len(), count, bits: ty.bits });
                self.families.push(HashMap::new());
            }
            Statement::Variable(variable) if variable.size.is_none() => return Err("an array with no length".into()),
            Statement::Variable(variable) if variable.space == Space::Shared => {
                self.declare(variable.name, shared[&(variable.line, variable.name)]);
            }
            Statement::Variable(variable) => _ = self.declare_in_frame(variable),
            Statement::Label(name) => {
                let label = self.label(name)?;
                self.labels[label as usize] = self.program.code.len() as u32;
            }
            Statement::BranchTargets(..) | Statement::Prototype(..) => {}
            Statement::Instruction { guard, opcode, operands } => self.instruction(guard.as_ref(), opcode, operands)?,
        }
        Ok(())
    }

    /// Opens a scope with its labels, which may be used before they are defined.
    fn open(&mut self, rest: &'a [(u32, Statement<'a>)]) {
        self.scopes.push((Names::new(), self.frame_end));
        let mut depth = 0;
        for (_, statement) in rest {
            match (statement, depth) {
                (Statement::Close, 0) => return,
                (Statement::Close, _) => depth -= 1,
                (Statement::Open, _) => depth += 1,
                (Statement::Label(name), 0) => {
                    let label = self.new_label();
                    self.declare(name, Symbol::Label(label));
                }
                (Statement::BranchTargets(name, labels), 0) => self.declare(name, Symbol::BranchTargets(labels)),
                (Statement::Prototype(name, signature), 0) => self.declare(name, Symbol::Prototype(signature)),
                _ => {}
            }
        }
    }

    /// A guard becomes a branch around its instruction, unless that is a branch itself.
    fn instruction(&mut self, guard: Option<&'a Operand<'a>>, opcode: &'a str, operands: &'a [Operand<'a>]) -> Result {
        let mut around = None;
        if let Some(guard) = guard {
            let (predicate, negate) = self.predicate(guard)?;
            if let ("bra" | "bra.uni", [Operand::Name(label)]) = (opcode, operands) {
                self.emit(Op::Branch { when: !negate, predicate, target: self.label(label)? });
                return Ok(());
            }
            let target = *around.insert(self.new_label());
            self.emit(Op::Branch { when: negate, predicate, target });
        }
        Instruction::decode(self, opcode, operands)?;
        if let Some(label) = around {
            self.labels[label as usize] = self.program.code.len() as u32;
        }
        Ok(())
    }

    fn finish(mut self) {
        self.emit(Op::Return);
        let code = &mut self.program.code[self.function.start..];
        for op in code.iter_mut() {
            match op {
                Op::Jump(target) | Op::Branch { target, .. } => *target = self.labels[*target as usize],
                Op::Switch(_, targets) => targets.iter_mut().for_each(|target| *target = self.labels[*target as usize]),
                _ => {}
            }
        }
        relax_first_guesses(code);
        self.function.read_unwritten = liveness::read_unwritten(code, self.function.start, self.mentions);
        self.program.functions.push(self.function);
    }

    fn declare(&mut self, name: &'a str, symbol: Symbol<'a>) {
        self.scopes.last_mut().expect("the signature's scope stays open").0.insert(name, symbol);
    }

    fn declare_in_frame(&mut self, variable: &'a ptx::Variable<'a>) -> crate::interpreter::Parameter {
        let placed = place(&mut self.frame_end, variable);
        self.function.frame_bytes = self.function.frame_bytes.max(self.frame_end);
        self.function.frame_align = self.function.frame_align.max(variable.align);
        if variable.space == Space::Local {
            self.function.local_bytes += placed.size;
        }
        self.declare(variable.name, Symbol::Frame(variable.space, placed));
        placed
    }

    fn new_label(&mut self) -> u32 {
        self.labels.push(0);
        self.labels.len() as u32 - 1
    }

    pub fn emit(&mut self, op: Op) {
        self.program.code.push(op);
        self.program.lines.push(self.line);
    }

    /// What a name stands for, and for a register its number in its family.
    pub fn find(&self, name: &str) -> Option<(Symbol<'a>, u32)> {
        let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        self.scopes.iter().rev().map(|scope| &scope.0).chain([self.module]).find_map(|names| {
            if let (Some(&symbol @ Symbol::Register { count: Some(count), .. }), Ok(member)) =
                (names.get(stem), digits.parse())
                && member < count
            {
                return Some((symbol, member));
            }
            names.get(name).filter(|it| !matches!(it, Symbol::Register { count: Some(_), .. })).map(|it| (*it, 0))
        })
    }

    pub fn symbol(&self, name: &str) -> Result<Symbol<'a>> {
        Ok(self.find(name).ok_or_else(|| format!("`{name}` is not defined"))?.0)
    }

    pub fn label(&self, name: &str) -> Result<u32> {
        if let Symbol::Label(label) = self.symbol(name)? { Ok(label) } else { Err(format!("`{name}` is not a label")) }
    }

    /// A register that the next operation reads or writes, and its width in bits.
    pub fn register(&mut self, name: &str, writes: bool) -> Result<(Register, u32)> {
        let Some((Symbol::Register { family, bits, .. }, member)) = self.find(name) else {
            return Err(format!("`{name}` is not a known register"));
        };
        let registers = &mut self.function.registers;
        let register = *self.families[family].entry(member).or_insert_with(|| {
            registers.push(Width::new(bits));
            registers.len() as Register - 1
        });
        self.mentions.push(Mention { op: self.program.code.len() - self.function.start, writes, register });
        Ok((register, bits))
    }

    /// As [`Self::register`], for one that must have the width of `ty`.
    pub fn register_of(&mut self, name: &str, ty: Type, writes: bool) -> Result<Register> {
        let (register, bits) = self.register(name, writes)?;
        if bits == ty.bits { Ok(register) } else { Err(format!("`{name}` has {bits} bits, and not {}", ty.bits)) }
    }

    pub fn constant(&mut self, constant: Constant) -> Register {
        let Function { registers, constants, .. } = &mut self.function;
        *self.constants.entry(constant).or_insert_with(|| {
            constants.push((registers.len() as Register, constant));
            registers.push(Width::FULL);
            registers.len() as Register - 1
        })
    }

    pub fn number(&mut self, bits: u64) -> Register {
        self.constant(Constant::number(bits))
    }

    pub fn source(&mut self, operand: &Operand<'_>, ty: Type) -> Result<Register> {
        match operand {
            Operand::Name("WARP_SZ") => Ok(self.number(32)),
            Operand::Name(name) => self.register_of(name, ty, false),
            Operand::Number(number) => Ok(self.number(number.bits(ty).ok_or("a constant of the wrong type")?)),
            _ => Err("an operand that is neither a register nor a constant".into()),
        }
    }

    /// A predicate, and whether it is negated.
    pub fn predicate(&mut self, operand: &Operand<'_>) -> Result<(Register, bool)> {
        match operand {
            Operand::Not(name) => Ok((self.register_of(name, Type::PREDICATE, false)?, true)),
            _ => Ok((self.source(operand, Type::PREDICATE)?, false)),
        }
    }
}

/// LLVM starts a compare-and-swap loop from a plain load of the same address. The loop corrects a stale guess, so
/// that load is taken as relaxed, as LLVM 23 writes it, and not as a race.
fn relax_first_guesses(code: &mut [Op]) {
    let swapped: HashSet<_> = code
        .iter()
        .filter_map(|op| match op {
            Op::Atomic(atomic) if atomic.is_compare_and_swap => Some(atomic.access),
            _ => None,
        })
        .map(|access| (access.base, access.offset, access.size))
        .collect();
    for op in code {
        if let Op::Load(_, access) = op
            && swapped.contains(&(access.base, access.offset, access.size))
        {
            if access.strength == Strength::Weak {
                access.strength = Strength::Strong { scope: Scope::Gpu, acquire: false, release: false };
            }
            access.accepts_padding = true;
        }
    }
}
