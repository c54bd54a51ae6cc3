//! Branches, phis and comparisons: what an analysis of loops reads and rewrites.

use super::symbol::{ITSELF, attribute_kind};
use super::{Block, Builder, Function, Instruction, Opcode, Predicate, Type, TypeKind, Value, ffi};

#[derive(Clone, Copy)]
pub enum Unrolling {
    Never,
    /// If its length is constant.
    Whole,
    Times(u32),
}

impl Predicate {
    const ALL: [Self; 10] = [
        Self::Equal,
        Self::NotEqual,
        Self::UnsignedGreater,
        Self::UnsignedAtLeast,
        Self::UnsignedLess,
        Self::UnsignedAtMost,
        Self::SignedGreater,
        Self::SignedAtLeast,
        Self::SignedLess,
        Self::SignedAtMost,
    ];

    /// The one that holds where this does not.
    pub fn negated(self) -> Self {
        Self::ALL[[1, 0, 5, 4, 3, 2, 9, 8, 7, 6][self as usize - Self::Equal as usize]]
    }

    /// The one that gives the same result with the operands exchanged.
    pub fn mirrored(self) -> Self {
        Self::ALL[[0, 1, 4, 5, 2, 3, 8, 9, 6, 7][self as usize - Self::Equal as usize]]
    }
}

impl<'c> Value<'c> {
    /// If it is a parameter, what the direct calls of its function pass for it.
    pub fn passed_arguments(self) -> Vec<Value<'c>> {
        let Some((function, position)) = self.as_parameter() else { return Vec::new() };
        function.calls().into_iter().filter_map(|call| call.arguments().get(position).copied()).collect()
    }

    /// Whether it is a parameter that points to the function's own copy of a value.
    pub fn is_passed_by_value(self) -> bool {
        self.as_parameter().is_some_and(|(function, position)| {
            !llvm!(LLVMGetEnumAttributeAtIndex(function.raw, position as u32 + 1, attribute_kind("byval"))).is_null()
        })
    }

    fn as_parameter(self) -> Option<(Function<'c>, usize)> {
        (!llvm!(LLVMIsAArgument(self.raw)).is_null()).then_some(())?;
        let function = self.wrap(llvm!(LLVMGetParamParent(self.raw))).as_function()?;
        Some((function, function.parameters().iter().position(|&parameter| parameter == self)?))
    }

    /// The pointer that this one is an offset from.
    pub fn base(self) -> Self {
        match self.as_instruction().map(Instruction::opcode) {
            Some(Opcode::GetElementPtr | Opcode::AddrSpaceCast) => self.operand(0).base(),
            _ => self,
        }
    }

    /// The pointer that this one is a constant offset from, and that offset.
    pub fn less_constant_offset(self) -> (Self, u64) {
        let step = self.as_instruction().filter(|it| it.opcode() == Opcode::GetElementPtr);
        let Some(step) = step.and_then(Instruction::constant_byte_offset) else { return (self, 0) };
        let (start, offset) = self.operand(0).less_constant_offset();
        (start, offset.wrapping_add(step))
    }

    /// The value of a constant integer of at most 64 bits, extended with its sign.
    pub fn as_signed(self) -> Option<i64> {
        let TypeKind::Integer(bits) = self.ty().kind() else { return None };
        Some((self.as_integer()? << (64 - bits)) as i64 >> (64 - bits))
    }
}

impl<'c> Instruction<'c> {
    /// The predicate, if it is an `icmp`.
    pub fn predicate(self) -> Option<Predicate> {
        let code = (self.opcode() == Opcode::ICmp).then(|| llvm!(LLVMGetICmpPredicate(self.raw)))?;
        Predicate::ALL.into_iter().find(|&predicate| predicate as u32 == code)
    }

    /// Whether it is an `or` whose operands share no bit, and so an addition.
    pub fn is_disjoint_or(self) -> bool {
        self.opcode() == Opcode::Or && llvm!(LLVMGetIsDisjoint(self.raw)) != 0
    }

    /// Whether it is a load or store that is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        matches!(self.opcode(), Opcode::Load | Opcode::Store)
            && !self.is_atomic()
            && llvm!(LLVMGetVolatile(self.raw)) == 0
    }

    /// Does nothing to an instruction that is not a call.
    pub fn remove_tail_mark(self) {
        if self.opcode() == Opcode::Call {
            llvm!(LLVMSetTailCall(self.raw, 0));
        }
    }

    /// Whether it is a call that is known to be `memory(none)`.
    pub fn touches_no_memory(self) -> bool {
        let kind = attribute_kind("memory");
        let of_call = self.called().map(|_| llvm!(LLVMGetCallSiteEnumAttribute(self.raw, ITSELF, kind)));
        let of_callee = self.callee().map(|callee| llvm!(LLVMGetEnumAttributeAtIndex(callee.raw, ITSELF, kind)));
        of_call
            .into_iter()
            .chain(of_callee)
            .any(|effects| !effects.is_null() && llvm!(LLVMGetEnumAttributeValue(effects)) == 0)
    }

    /// The value that a phi takes when it is reached from `from`.
    pub fn incoming(self, from: Block<'c>) -> Option<Value<'c>> {
        assert!(self.opcode() == Opcode::Phi);
        let mut edges = 0..llvm!(LLVMCountIncoming(self.raw));
        edges.find(|&edge| llvm!(LLVMGetIncomingBlock(self.raw, edge)) == from.0.raw).map(|edge| self.operand(edge))
    }

    /// Gives a phi its value for one more predecessor.
    pub fn add_incoming(self, value: Value<'c>, from: Block<'c>) {
        assert!(self.opcode() == Opcode::Phi && self.ty() == value.ty());
        llvm!(LLVMAddIncoming(self.raw, &value.raw, &from.0.raw, 1));
    }

    pub fn remove_metadata(self, kind: &str) {
        llvm!(LLVMSetMetadata(self.raw, self.metadata_kind(kind), std::ptr::null_mut()));
    }

    /// Takes back what is known of the accesses that it cannot alias.
    pub fn remove_alias_scopes(self) {
        ["noalias", "alias.scope"].into_iter().for_each(|kind| self.remove_metadata(kind));
    }

    /// Gives it empty metadata of this kind.
    pub fn add_mark(self, kind: &str) {
        let empty = llvm!(LLVMMDNodeInContext(self.context.raw, std::ptr::null(), 0));
        llvm!(LLVMSetMetadata(self.raw, self.metadata_kind(kind), empty));
    }

    pub fn has_mark(self, kind: &str) -> bool {
        !llvm!(LLVMGetMetadata(self.raw, self.metadata_kind(kind))).is_null()
    }

    fn metadata_kind(self, kind: &str) -> u32 {
        llvm!(LLVMGetMDKindIDInContext(self.context.raw, kind.as_ptr(), kind.len() as u32))
    }
}

impl<'c> Block<'c> {
    /// The condition of a two-way branch, and where it leads if that is true and if it is false.
    pub fn branch(self) -> Option<(Value<'c>, Block<'c>, Block<'c>)> {
        match (self.terminator().opcode(), &self.successors()[..]) {
            (Opcode::Br, &[then, otherwise]) => {
                Some((self.0.wrap(llvm!(LLVMGetCondition(self.terminator().raw))), then, otherwise))
            }
            _ => None,
        }
    }

    /// The phis that it starts with.
    pub fn phis(self) -> Vec<Instruction<'c>> {
        let first = llvm!(LLVMGetFirstInstruction(self.0.raw));
        let all = std::iter::successors(Some(Instruction(self.0.wrap(first))), |it| it.next());
        all.take_while(|it| it.opcode() == Opcode::Phi).collect()
    }

    /// Tells the optimiser what to do with the loop that this block repeats, whatever it thinks of the cost.
    pub fn ask_for(self, unrolling: Unrolling) -> Result<(), String> {
        let wish = match unrolling {
            Unrolling::Never => "disable\"".into(),
            Unrolling::Whole => "full\"".into(),
            Unrolling::Times(count) => format!("count\", i32 {count}"),
        };
        // The node refers to itself, which is easiest said in text. It belongs to the context, so it outlives this module.
        let model = self.0.context.parse(format!(
            "define void @model() {{ unreachable, !llvm.loop !0 }}
             !0 = distinct !{{!0, !1}}
             !1 = !{{!\"llvm.loop.unroll.{wish}}}"
        ))?;
        let (holder, repeat) = (model.functions()[0].blocks()[0].terminator(), self.terminator());
        let kind = repeat.metadata_kind("llvm.loop");
        llvm!(LLVMSetMetadata(repeat.raw, kind, ffi::LLVMGetMetadata(holder.raw, kind)));
        Ok(())
    }

    /// Changes the condition of a two-way branch.
    pub fn set_condition(self, condition: Value<'c>) {
        assert!(self.branch().is_some_and(|(old, ..)| old.ty() == condition.ty()));
        llvm!(LLVMSetCondition(self.terminator().raw, condition.raw));
    }

    /// The constants that the `switch` at its end tests for.
    pub fn cases(self) -> Vec<Value<'c>> {
        let switch = self.terminator();
        assert!(switch.opcode() == Opcode::Switch);
        (1..self.successors().len() as u32).map(|k| switch.wrap(llvm!(LLVMGetSwitchCaseValue(switch.raw, k)))).collect()
    }

    /// Has the `switch` at its end test `value` for `cases`, which lead where the old ones did.
    pub fn set_cases(self, value: Value<'c>, cases: &[Value<'c>]) {
        let (old, successors) = (self.terminator(), self.successors());
        assert!(self.cases().len() == cases.len() && cases.iter().all(|case| case.as_integer().is_some()));
        let builder = Builder::before(old);
        let new = llvm!(LLVMBuildSwitch(builder.raw, value.raw, successors[0].0.raw, cases.len() as u32));
        cases.iter().zip(&successors[1..]).for_each(|(case, to)| llvm!(LLVMAddCase(new, case.raw, to.0.raw)));
        old.erase();
    }

    /// Makes it always go on to `next`, which has no phis. Its old edges stay, so that phis do too, but are never taken.
    pub fn divert(self, next: Block<'c>) {
        let (old, successors, word) = (self.terminator(), self.successors(), self.0.context.integer(32));
        let builder = Builder::before(old);
        let new = llvm!(LLVMBuildSwitch(builder.raw, word.zero().raw, next.0.raw, successors.len() as u32));
        (1..).zip(successors).for_each(|(case, to)| llvm!(LLVMAddCase(new, word.constant(case).raw, to.0.raw)));
        old.erase();
    }

    /// Replaces its terminator by a two-way branch. The caller keeps the phis of its successors right.
    pub fn end_with_branch(self, condition: Value<'c>, then: Block<'c>, otherwise: Block<'c>) {
        let old = self.terminator();
        Builder::before(old).branch(condition, then, otherwise);
        old.erase();
    }
}

impl<'c> Builder<'c> {
    pub fn branch(&self, condition: Value<'c>, then: Block<'c>, otherwise: Block<'c>) {
        llvm!(LLVMBuildCondBr(self.raw, condition.raw, then.0.raw, otherwise.0.raw));
    }

    /// It has no incoming values yet.
    pub fn phi(&self, ty: Type<'c>) -> Instruction<'c> {
        Instruction(ty.zero().wrap(llvm!(LLVMBuildPhi(self.raw, ty.raw, c"".as_ptr()))))
    }

    /// Some fixed value in place of poison, and otherwise the same value.
    pub fn freeze(&self, value: Value<'c>) -> Value<'c> {
        value.wrap(llvm!(LLVMBuildFreeze(self.raw, value.raw, c"".as_ptr())))
    }
}
