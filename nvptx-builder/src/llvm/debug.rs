//! Source positions, from debug info.

use super::ffi::{self, Ref};
use super::{Context, Function, Instruction, Module, copy_text, demangle, list};
use std::env;
use std::path::PathBuf;
use std::ptr::null_mut;

/// A place in a function's source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The function's path.
    pub function: String,
    pub file: String,
    pub line: u32,
    /// 0 if it is not known.
    pub column: u32,
}

impl Function<'_> {
    /// Where it starts.
    pub fn frame(self) -> Option<Frame> {
        let subprogram = llvm!(LLVMGetSubprogram(self.raw));
        (!subprogram.is_null()).then(|| Frame {
            function: self.path(),
            file: file(subprogram),
            line: llvm!(LLVMDISubprogramGetLine(subprogram)),
            column: 0,
        })
    }
}

impl Context {
    /// A module that is good only for printing: the debug info of these functions, without their code.
    pub fn outline(&self, functions: &[Function]) -> Result<Module<'_>, String> {
        let outline = self.parse("")?;
        for function in functions.iter().filter(|function| !function.is_declaration()) {
            let stub = outline.add_function(&function.name(), self.void().function(&[]));
            stub.append_block();
            llvm!(LLVMSetSubprogram(stub.raw, ffi::LLVMGetSubprogram(function.raw)));
        }
        Ok(outline)
    }
}

impl Instruction<'_> {
    /// Where it is, then each call that it was inlined through.
    pub fn frames(self) -> Vec<Frame> {
        list(llvm!(LLVMInstructionGetDebugLoc(self.raw)), ffi::LLVMDILocationGetInlinedAt, |location| {
            let scope = llvm!(LLVMDILocationGetScope(location));
            Frame {
                function: function_path(llvm!(LLVMMetadataAsValue(self.context.raw, scope))),
                file: file(scope),
                line: llvm!(LLVMDILocationGetLine(location)),
                column: llvm!(LLVMDILocationGetColumn(location)),
            }
        })
    }
}

fn file(scope: Ref) -> String {
    let (file, mut len) = (llvm!(LLVMDIScopeGetFile(scope)), 0);
    if file.is_null() {
        return String::new();
    }
    let start = llvm!(LLVMDIFileGetFilename(file, &mut len));
    let name = copy_text(start, len as usize);
    let start = llvm!(LLVMDIFileGetDirectory(file, &mut len));
    // The name is relative to where its crate was compiled.
    let folder = PathBuf::from(copy_text(start, len as usize));
    let here = env::current_dir().is_ok_and(|current| current == folder);
    if here { name } else { folder.join(name).display().to_string() }
}

/// The C API has no getters for these. A lexical block's operands are its file and its parent; those of a subprogram
/// go on with its name and its symbol.
fn function_path(scope: Ref) -> String {
    let mut operands = vec![null_mut(); llvm!(LLVMGetMDNodeNumOperands(scope)) as usize];
    llvm!(LLVMGetMDNodeOperands(scope, operands.as_mut_ptr()));
    let text = |operand: Ref| {
        let mut len = 0;
        let start = (!operand.is_null()).then(|| llvm!(LLVMGetMDString(operand, &mut len)))?;
        (len > 0).then(|| copy_text(start, len as usize))
    };
    match operands[..] {
        [_, parent] if !parent.is_null() => function_path(parent),
        [_, _, name, symbol, ..] => text(symbol).map(|symbol| demangle(&symbol)).or(text(name)).unwrap_or_default(),
        _ => String::new(),
    }
}
