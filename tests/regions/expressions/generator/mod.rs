//! Writes random expressions, as the source of a call of `kernels!`.

mod forms;
pub mod types;

use super::Random;
use forms::Forms;
use types::{Type, pick};

/// Enough that the fixed cost of a region is a small part of the build.
pub const EXPRESSIONS_PER_KERNEL: usize = 125;

/// A kernel for each seed.
pub fn source(seeds: impl IntoIterator<Item = u64>) -> String {
    let kernels: String = seeds.into_iter().map(kernel).collect();
    format!("// Written by generator/mod.rs.\nkernels! {{\n    x, u, t;\n{kernels}}}\n")
}

fn kernel(seed: u64) -> String {
    let mut writer = Writer { random: Random(seed), scope: Vec::new(), declared: 0 };
    let line = |number| {
        let (ty, size) = (Type::any(&mut writer.random), 2 + writer.random.below(9));
        let field = if matches!(ty, Type::Float { exact: true, .. }) { "exact_" } else { "" };
        writer.declared = 0;
        format!("        {number} {field}{}: {};\n", ty.name(), writer.expression(ty, size))
    };
    format!("    {seed} {{\n{}    }}\n", (0..EXPRESSIONS_PER_KERNEL).map(line).collect::<String>())
}

struct Writer {
    random: Random,
    /// The variables that a hole may use.
    scope: Vec<(String, Type)>,
    /// How many variables the expression has so far.
    declared: usize,
}

impl Writer {
    /// An expression of about `size` forms, which a method call may follow.
    fn expression(&mut self, ty: Type, size: usize) -> String {
        // Most conditions are comparisons, and not inputs or constants.
        if size == 0 && (ty != Type::Bool || self.random.below(3) == 0) {
            return self.leaf(ty);
        }
        let form = self.form(ty);
        let mut sizes = vec![0; form.matches('$').count()];
        for _ in 1..size {
            let hole = self.random.below(sizes.len());
            sizes[hole] += 1;
        }
        self.fill(form, ty, sizes)
    }

    fn form(&mut self, ty: Type) -> &'static str {
        let tables: &[Forms] = match ty {
            _ if self.random.below(forms::CONTROL_SHARE) == 0 => &[forms::CONTROL],
            Type::Integer { signed: true, bits: 128 } => &[forms::INTEGER, forms::SIGNED],
            Type::Integer { signed: true, .. } => &[forms::INTEGER, forms::SIGNED, forms::WIDENING],
            Type::Integer { signed: false, bits: 128 } => &[forms::INTEGER, forms::UNSIGNED],
            Type::Integer { signed: false, .. } => &[forms::INTEGER, forms::UNSIGNED, forms::WIDENING],
            Type::Float { exact: true, .. } => &[forms::EXACT_FLOAT],
            Type::Float { exact: false, .. } => &[forms::FLOAT],
            Type::Bool => &[forms::BOOL],
        };
        let weighted = tables.iter().copied().flatten().flat_map(|&(weight, form)| std::iter::repeat_n(form, weight));
        pick(&mut self.random, &weighted.collect::<Vec<_>>())
    }

    /// `sizes` are those of the form's expressions.
    fn fill(&mut self, form: &str, own: Type, mut sizes: Vec<usize>) -> String {
        let (integer, float) = (Type::integer(&mut self.random), Type::float(&mut self.random));
        let (mut text, mut variables, outer) = (String::new(), Vec::<(String, Type)>::new(), self.scope.len());
        let mut characters = form.chars();
        while let Some(mark) = characters.next() {
            if !"$#@~?`".contains(mark) {
                if mark == ';' || mark == '{' {
                    self.scope.splice(outer.., variables.iter().cloned());
                }
                text.push(mark);
                continue;
            }
            let letter = characters.next().expect("a letter or a digit follows each mark");
            let ty = || resolve(letter, own, integer, float);
            text += &match mark {
                '$' => self.expression(ty(), sizes.pop().expect("each expression has a size")),
                '#' => ty().literal(&mut self.random),
                '@' => ty().name(),
                '?' => self.below_width(ty()).to_string(),
                '~' => {
                    self.declared += 1;
                    variables.push((format!("v{}", self.declared), ty()));
                    format!("v{}", self.declared)
                }
                _ => variables[usize::from(letter as u8 - b'0')].0.clone(),
            };
        }
        self.scope.truncate(outer);
        text
    }

    fn below_width(&mut self, ty: Type) -> usize {
        let bits = ty.bits() as usize;
        if self.random.below(5) == 0 { bits - 1 } else { self.random.below(bits) }
    }

    fn leaf(&mut self, ty: Type) -> String {
        let is_integer = |ty| matches!(ty, Type::Integer { .. });
        let fits = |&(_, other): &(String, Type)| other == ty || is_integer(other) && is_integer(ty);
        let variables: Vec<_> = self.scope.iter().filter(|variable| fits(variable)).cloned().collect();
        if !variables.is_empty() && self.random.below(5) < 3 {
            let (name, other) = pick(&mut self.random, &variables);
            return if other == ty { name } else { format!("({name} as {})", ty.name()) };
        }
        let input = format!("{}_{}", pick(&mut self.random, &['a', 'b', 'c', 'd']), ty.name());
        match self.random.below(10) {
            0..=1 => ty.literal(&mut self.random),
            2 => format!("u.{input}"),
            _ => format!("x.{input}"),
        }
    }
}

/// The type that a letter stands for in a form of the type `own`.
fn resolve(letter: char, own: Type, integer: Type, float: Type) -> Type {
    let sized = |signed, bits| Type::Integer { signed, bits };
    match (letter, own) {
        ('T', _) => own,
        ('S' | 'U', _) => sized(letter == 'S', own.bits()),
        ('W', Type::Integer { signed, bits }) => sized(signed, 2 * bits),
        ('O', _) => integer,
        ('F', _) => float,
        ('E', Type::Float { bits, .. }) => Type::Float { bits, exact: true },
        ('E', _) => Type::Float { bits: float.bits(), exact: true },
        ('B', _) => Type::Bool,
        ('I', _) => sized(true, 8),
        ('H', _) => sized(true, 16),
        ('N', _) => sized(false, 32),
        ('L', _) => sized(false, 64),
        _ => panic!("a form of `{}` has no type `{letter}`", own.name()),
    }
}
