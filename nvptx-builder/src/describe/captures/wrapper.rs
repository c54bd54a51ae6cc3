//! The kernel itself: it rebuilds the region on the thread's stack and calls the entry.
//!
//! The optimiser dissolves those copies. Scalars then come straight from the inline bytes, and an array that the body never
//! reads is an unused parameter. An obstacle's bytes are made of its parameter too, so that any use of them shows.

use super::obstacle::refusal;
use super::types::{Field, Kind, Obstacle, Type, Variant};
use super::{Array, Layout, POINTER_SIZE};
use crate::nvptx::target::KERNEL_CONVENTION;
use offload_kernels::contract::binding::BufferHeader;
use offload_kernels::contract::captures::Captures;
use offload_kernels::contract::environment::Environment;
use offload_kernels::intrinsics::flags;
use std::mem::offset_of;

const TEAM_DECLARATIONS: &str = "declare i32 @offload_team_grid_threads()\ndeclare void @offload_team_form(i32)\n";

impl Layout {
    /// The IR that defines the kernel.
    ///
    /// It is a module of its own, which declares the entry.
    pub fn wrapper(&self, kernel_name: &str, entry_name: &str) -> String {
        let mut body = Body::default();
        let is_block = self.flags & flags::BLOCK != 0;
        let mut holders = vec![body.value("alloca ptr, align 8".into())];
        let mut sources = vec![String::new()];
        for value in &self.inline_values {
            let ty = &self.types[value.ty];
            let source = body.offset("%inline_bytes", value.offset);
            let needs_copy = !ty.fields.is_empty() || ty.align > Captures::ALIGN || ty.is_exclusive;
            let copy = needs_copy.then(|| body.value(format!("alloca [{} x i8], align {}", ty.size, ty.align.max(8))));
            holders.push(copy.unwrap_or_else(|| source.clone()));
            sources.push(source);
        }
        if is_block {
            // All that follows is outer code, since the copies may have to move to the team's memory.
            let size = body.value("call i32 @offload_team_grid_threads()".into());
            body.line(format!("call void @offload_team_form(i32 {size})"));
        }
        for (value, (copy, source)) in self.inline_values.iter().zip(holders.iter().zip(&sources).skip(1)) {
            if copy != source {
                body.copy(copy, source, self.types[value.ty].size, self.types[value.ty].align);
            }
            body.store(&holders[value.holder], value.at, "ptr", copy, None);
        }
        let mut watched = Vec::new();
        for (index, Array { holder, field }) in self.arrays.iter().enumerate() {
            let (copy, parameter) = (&holders[*holder], format!("%array{index}"));
            let live = body.test(&sources[*holder], &field.when);
            let live = live.as_deref();
            match &field.kind {
                Kind::Opaque(obstacle) => {
                    for (at, ty) in words(field.at, obstacle) {
                        let cast = if ty == "ptr" { "bitcast" } else { "ptrtoint" };
                        let value = body.value(format!("{cast} ptr {parameter} to {ty}"));
                        body.store(copy, at, &ty, &value, live);
                    }
                    let may_change = obstacle.may_be_written() || self.is_changed(*holder);
                    watched.extend(may_change.then_some((parameter, copy, field.at, obstacle)));
                }
                Kind::Buffer { .. } => {
                    body.store(copy, field.at + offset_of!(BufferHeader<u8>, data), "ptr", &parameter, live);
                    // The stand-in for a `Buffer` that the region writes differs in its state.
                    if self.flags & flags::PLACEHOLDERS == 0 {
                        body.store(copy, field.at + offset_of!(BufferHeader<u8>, state), "ptr", "null", live);
                    }
                }
                _ => {
                    for (at, pointer) in body.pointers(field, &sources[*holder], &parameter) {
                        body.store(copy, at, "ptr", &pointer, live);
                    }
                }
            }
        }
        let before: Vec<_> = watched.iter().map(|&(_, copy, at, obstacle)| body.snapshot(copy, at, obstacle)).collect();
        let region = body.value(format!("load ptr, ptr {}, align 8", holders[0]));
        body.line(format!("call void @\"{entry_name}\"(ptr {region}, ptr %environment)"));
        for ((parameter, ..), words) in watched.iter().zip(&before) {
            body.reveal_writes(parameter, words);
        }
        if is_block {
            self.send_home(&mut body, &holders, &sources);
        }
        let (signature, body) = (self.signature(), body.text);
        format!(
            "define {KERNEL_CONVENTION} void @{kernel_name}({signature}) {{\n{body}  ret void\n}}\n\
             declare void @\"{entry_name}\"(ptr, ptr)\n{}",
            if is_block { TEAM_DECLARATIONS } else { "" }
        )
    }

    /// Whether a marked block may change the value that is this holder.
    fn is_changed(&self, holder: usize) -> bool {
        holder.checked_sub(1).is_some_and(|number| self.types[self.inline_values[number].ty].is_exclusive)
    }

    /// Leaves the values that a marked block may have changed in the results, as `InlineValue::changed` says.
    ///
    /// No parameter's own bits go there, or every one would count as used.
    fn send_home(&self, body: &mut Body, holders: &[String], sources: &[String]) {
        let compare = |body: &mut Body, holder: usize, at, old: &str, live: Option<&str>| {
            let place = body.offset(&holders[holder], at);
            let now = body.value(format!("load ptr, ptr {place}, align 1"));
            let differs = body.value(format!("icmp ne ptr {now}, {old}"));
            let word = body.value(format!("zext i1 {differs} to i64"));
            body.store(&holders[holder], at, "i64", &word, live);
        };
        for (value, copy) in self.inline_values.iter().zip(&holders[1..]).filter(|(it, _)| self.is_changed(it.holder)) {
            compare(body, value.holder, value.at, copy, None);
        }
        for (index, Array { holder, field }) in
            self.arrays.iter().enumerate().filter(|(_, it)| self.is_changed(it.holder))
        {
            let live = body.test(&sources[*holder], &field.when);
            let (copy, live) = (&holders[*holder], live.as_deref());
            match &field.kind {
                Kind::Opaque(obstacle) => {
                    words(field.at, obstacle).for_each(|(at, ty)| body.store(copy, at, &ty, "zeroinitializer", live));
                }
                Kind::Buffer { .. } => {
                    body.store(copy, field.at + offset_of!(BufferHeader<u8>, data), "ptr", "null", live)
                }
                _ => {
                    for (at, pointer) in body.pointers(field, &sources[*holder], &format!("%array{index}")) {
                        compare(body, *holder, at, &pointer, live);
                    }
                }
            }
        }
        let results = body.offset("%environment", offset_of!(Environment, results));
        let results = body.value(format!("load ptr, ptr {results}, align 8"));
        for (value, copy) in
            self.inline_values.iter().zip(&holders[1..]).filter(|(it, _)| self.types[it.ty].is_exclusive)
        {
            let (to, Type { size, align, .. }) = (body.offset(&results, value.offset), &self.types[value.ty]);
            body.copy(&to, copy, *size, *align);
        }
    }

    fn signature(&self) -> String {
        let by_value = |size, align, name| format!("ptr byval([{size} x i8]) align {align} %{name}");
        let mut parameters = vec![
            by_value(size_of::<Environment>(), align_of::<Environment>(), "environment"),
            by_value(self.inline_bytes, Captures::ALIGN, "inline_bytes"),
        ];
        for (index, array) in self.arrays.iter().enumerate() {
            parameters.push(format!("ptr {}%array{index}", self.promises(&array.field)));
        }
        parameters.join(", ")
    }

    /// The attributes of the array parameter for `field`.
    fn promises(&self, field: &Field) -> &'static str {
        match field.kind {
            Kind::Opaque(_) => "",
            // `readonly` would let the optimiser delete a write to a cell, and with it the evidence.
            _ if refusal(&self.types, field).is_some() => "nonnull ",
            Kind::WrittenPointer { atomic: true, .. } | Kind::Buffer { is_exclusive: true, .. } => "nonnull align 16 ",
            Kind::View { is_exclusive: true, .. } => "nonnull align 16 ",
            Kind::Pointer { target, .. } if self.types[target].is_exclusive => "nonnull align 16 ",
            Kind::WrittenPointer { atomic: false, .. } => "noalias nonnull align 16 ",
            _ => "noalias readonly nonnull align 16 ",
        }
    }
}

/// The offset and the IR type of each word of the obstacle at `at`.
fn words(at: usize, obstacle: &Obstacle) -> impl Iterator<Item = (usize, String)> {
    (0..obstacle.size).step_by(POINTER_SIZE).map(move |offset| match obstacle.size - offset {
        POINTER_SIZE.. => (at + offset, "ptr".into()),
        rest => (at + offset, format!("i{}", 8 * rest)),
    })
}

/// What a place held before the entry ran.
struct Word {
    place: String,
    ty: String,
    value: String,
}

/// Instructions, with names of their own for their results.
#[derive(Default)]
struct Body {
    text: String,
    values: usize,
}

impl Body {
    fn line(&mut self, instruction: String) {
        self.text.extend(["  ", &instruction, "\n"]);
    }

    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        let name = format!("%capture.{}", self.values);
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn offset(&mut self, base: &str, offset: usize) -> String {
        self.value(format!("getelementptr inbounds i8, ptr {base}, i64 {offset}"))
    }

    /// The offset of each of a field's pointers, and its value on the device. `source` is the holder's inline bytes.
    fn pointers(&mut self, field: &Field, source: &str, parameter: &str) -> Vec<(usize, String)> {
        let mut pointers = vec![(field.at, parameter.to_owned())];
        if let Kind::View { owner_at: Some(owner_at), .. } = field.kind {
            let [owner, first] = [owner_at, field.at].map(|at| {
                let place = self.offset(source, at);
                self.value(format!("load i64, ptr {place}, align 1"))
            });
            let distance = self.value(format!("sub i64 {owner}, {first}"));
            pointers.push((owner_at, self.value(format!("getelementptr i8, ptr {parameter}, i64 {distance}"))));
        }
        pointers
    }

    /// Copies a value with this size and alignment. In the inline bytes it may have less.
    fn copy(&mut self, to: &str, from: &str, size: usize, align: usize) {
        let align = align.min(Captures::ALIGN);
        self.line(format!(
            "call void @llvm.memcpy.p0.p0.i64(ptr align {align} {to}, ptr align {align} {from}, i64 {size}, i1 false)"
        ));
    }

    /// Whether the value at `source` is in all these variants, or `None` if there are none.
    ///
    /// Accesses claim no alignment, as a struct may be packed. The optimiser finds the real one.
    fn test(&mut self, source: &str, when: &[Variant]) -> Option<String> {
        let mut live = None;
        for Variant { at, size, values, among } in when {
            let (place, ty) = (self.offset(source, *at), format!("i{}", 8 * size));
            let tag = self.value(format!("load {ty}, ptr {place}, align 1"));
            let mut holds = "false".to_string();
            for value in values {
                let equal = self.value(format!("icmp eq {ty} {tag}, {value}"));
                holds = self.value(format!("or i1 {holds}, {equal}"));
            }
            let holds = self.value(format!("icmp eq i1 {holds}, {among}"));
            live = Some(self.value(format!("and i1 {}, {holds}", live.as_deref().unwrap_or("true"))));
        }
        live
    }

    /// Stores `value`, if the field is `live`. Otherwise those bytes are another variant's, and stay.
    fn store(&mut self, base: &str, at: usize, ty: &str, value: &str, live: Option<&str>) {
        let place = self.offset(base, at);
        let value = live.map_or(value.into(), |live| {
            let old = self.value(format!("load {ty}, ptr {place}, align 1"));
            self.value(format!("select i1 {live}, {ty} {value}, {ty} {old}"))
        });
        self.line(format!("store {ty} {value}, ptr {place}, align 1"));
    }

    fn snapshot(&mut self, base: &str, at: usize, obstacle: &Obstacle) -> Vec<Word> {
        let each = words(at, obstacle).map(|(at, ty)| {
            let place = self.offset(base, at);
            Word { value: self.value(format!("load {ty}, ptr {place}, align 1")), place, ty }
        });
        each.collect()
    }

    /// Uses `parameter`, unless the optimiser can prove that the `words` have not changed.
    ///
    /// A write to a cell on the stack is otherwise dead, and would vanish with no trace.
    fn reveal_writes(&mut self, parameter: &str, words: &[Word]) {
        let mut changed = "false".to_string();
        for Word { place, ty, value } in words {
            let now = self.value(format!("load {ty}, ptr {place}, align 1"));
            let differs = self.value(format!("icmp ne {ty} {now}, {value}"));
            changed = self.value(format!("or i1 {changed}, {differs}"));
        }
        let (written, next) = (format!("capture.written{}", self.values), format!("capture.next{}", self.values));
        self.line(format!("br i1 {changed}, label %{written}, label %{next}\n{written}:"));
        self.line(format!("store volatile i8 0, ptr {parameter}"));
        self.line(format!("br label %{next}\n{next}:"));
    }
}
