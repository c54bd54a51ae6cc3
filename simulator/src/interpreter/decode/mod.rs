//! A syntax tree to a [`Program`]. This file lays out the module's variables, and `function` goes through each body.
//!
//! Each family of instructions has a file that takes the modifiers it knows and gives the instruction its meaning.
//! A modifier that is left over refuses the module, so none is ever ignored.

mod bits;
mod collective;
mod compare;
mod control;
mod convert;
mod floating;
mod function;
mod instruction;
mod integer;
mod liveness;
mod memory;

use super::code::{self, Constant, FUNCTIONS, Image, Program};
use super::{Parameter, Reason, Stop};
use crate::ptx::{self, Initial, Signature, Space, Statement};
use std::collections::HashMap;

/// The error says what is wrong. The caller knows where.
type Result<T = ()> = std::result::Result<T, String>;

/// What a name stands for.
#[derive(Clone, Copy)]
enum Symbol<'a> {
    /// Declared with a count, it is a family of registers. `family` tells apart those of one name.
    Register {
        family: usize,
        count: Option<u32>,
        bits: u32,
    },
    /// A variable whose address is the same for all threads.
    Static(Space, Constant),
    /// A `.local` or `.param` variable in the frame.
    Frame(Space, Parameter),
    Function(usize, &'a Signature<'a>),
    Prototype(&'a Signature<'a>),
    Label(u32),
    BranchTargets(&'a [&'a str]),
}

type Names<'a> = HashMap<&'a str, Symbol<'a>>;

pub fn decode(text: &str) -> std::result::Result<Program, Stop> {
    let mut program = Program { text: text.into(), ..Program::default() };
    let refuse = |program: &Program, kernel: &str, ptx::Error { line, detail }| Stop {
        reason: Reason::Unsupported,
        detail,
        kernel: kernel.into(),
        instruction: Some(program.line(line)),
        thread: None,
    };
    let module = ptx::parse(text).map_err(|error| refuse(&program, "", error))?;
    let defined: Vec<_> = module.functions.iter().filter(|function| function.body.is_some()).collect();
    let (names, shared) = declare(&module, &defined, &mut program).map_err(|error| refuse(&program, "", error))?;
    for function in defined {
        function::decode(function, &names, &shared, &mut program)
            .map_err(|error| refuse(&program, function.name, error))?;
    }
    Ok(program)
}

/// Places one variable after others, of which `end` is the length.
fn place(end: &mut usize, variable: &ptx::Variable<'_>) -> Parameter {
    let placed = Parameter { offset: end.next_multiple_of(variable.align), size: variable.size.unwrap_or(0) };
    *end = placed.offset + placed.size;
    placed
}

/// The addresses of the shared variables that are declared inside functions, by their lines and names.
type InnerShared<'a> = HashMap<(u32, &'a str), Symbol<'a>>;

fn declare<'a>(
    module: &'a ptx::Module<'a>,
    defined: &[&'a ptx::Function<'a>],
    program: &mut Program,
) -> std::result::Result<(Names<'a>, InnerShared<'a>), ptx::Error> {
    let mut names = Names::new();
    names.extend(defined.iter().enumerate().map(|(index, it)| (it.name, Symbol::Function(index, &it.signature))));
    for (alias, name) in &module.aliases {
        names.extend(names.get(name).copied().map(|symbol| (*alias, symbol)));
    }

    let fixed = |space, offset: usize| Symbol::Static(space, Constant::number(offset as u64));
    let mut inner = InnerShared::new();
    for (_, statement) in defined.iter().flat_map(|function| function.body.iter().flatten()) {
        if let Statement::Variable(variable @ ptx::Variable { space: Space::Shared, .. }) = statement {
            let offset = place(&mut program.static_shared_bytes, variable).offset;
            inner.insert((variable.line, variable.name), fixed(Space::Shared, offset));
        }
    }
    let (sized, dynamic): (Vec<_>, Vec<_>) = module.variables.iter().partition(|variable| variable.size.is_some());
    for variable in &sized {
        let symbol = match variable.space {
            Space::Shared => fixed(Space::Shared, place(&mut program.static_shared_bytes, variable).offset),
            Space::Const => fixed(Space::Const, place(&mut program.constants.size, variable).offset),
            _ => {
                let image = Image { size: variable.size.unwrap_or(0), ..Image::default() };
                program.variables.push(code::Variable { name: variable.name.into(), align: variable.align, image });
                Symbol::Static(Space::Global, Constant { variable: Some(program.variables.len() - 1), offset: 0 })
            }
        };
        names.insert(variable.name, symbol);
    }
    let align = dynamic.iter().map(|variable| variable.align).max().unwrap_or(1);
    program.dynamic_shared_start = program.static_shared_bytes.next_multiple_of(align);
    for variable in dynamic {
        if variable.space != Space::Shared {
            return Err(ptx::Error { line: variable.line, detail: "an array with no length".into() });
        }
        names.insert(variable.name, fixed(Space::Shared, program.dynamic_shared_start));
    }

    for variable in sized.into_iter().filter(|variable| !variable.initial.is_empty()) {
        let (image, start) = match names[variable.name] {
            Symbol::Static(_, Constant { variable: Some(index), .. }) => (&mut program.variables[index].image, 0),
            Symbol::Static(_, Constant { offset, .. }) => (&mut program.constants, offset as usize),
            _ => unreachable!("variables were named last"),
        };
        initialise(variable, &names, image, start).map_err(|detail| ptx::Error { line: variable.line, detail })?;
    }
    Ok((names, inner))
}

fn initialise(variable: &ptx::Variable<'_>, names: &Names<'_>, image: &mut Image, start: usize) -> Result {
    let size = variable.element.bytes();
    if Some(variable.initial.len() * size) > variable.size {
        return Err("more values than the variable has elements".into());
    }
    image.bytes.resize(start, 0);
    for initial in &variable.initial {
        let bits = match *initial {
            Initial::Number(number) => number.bits(variable.element).ok_or("a value of the wrong type")?,
            Initial::Address { name, offset, generic, byte } => {
                let address = match names.get(name) {
                    Some(Symbol::Static(space, address)) => {
                        address.plus(if generic { code::window(*space) } else { 0 })
                    }
                    Some(Symbol::Function(index, _)) => Constant::number(FUNCTIONS + *index as u64),
                    _ => return Err(format!("`{name}` is not defined")),
                };
                let bytes = byte.map_or(0..size, |byte| byte as usize..byte as usize + 1);
                image.addresses.push((image.bytes.len(), address.plus(offset), bytes));
                0
            }
        };
        image.bytes.extend(&bits.to_le_bytes()[..size]);
    }
    Ok(())
}
