//! Tokens to a syntax tree.

use super::lexer::{self, Token};
use super::{Error, Function, Initial, Module, Number, Operand, Signature, Space, Statement, Type, Variable};

type Result<T> = std::result::Result<T, Error>;

pub fn parse(text: &str) -> Result<Module<'_>> {
    let mut parser = Parser { tokens: lexer::tokens(text)?, next: 0 };
    let mut module = Module::default();
    parser.header()?;
    while !matches!(parser.peek(), Token::End) {
        parser.item(&mut module)?;
    }
    Ok(module)
}

struct Parser<'a> {
    tokens: Vec<(u32, Token<'a>)>,
    next: usize,
}

impl<'a> Parser<'a> {
    fn header(&mut self) -> Result<()> {
        self.expect_word(".version")?;
        self.number()?;
        self.expect_word(".target")?;
        if !self.word()?.starts_with("sm_") {
            return self.unexpected_previous("an architecture");
        }
        if self.eat(b',') {
            self.expect_word("debug")?;
        }
        self.expect_word(".address_size")?;
        if self.integer()? == 64 { Ok(()) } else { self.unexpected_previous("64") }
    }

    fn item(&mut self, module: &mut Module<'a>) -> Result<()> {
        // Nothing is linked, so only dynamic shared memory can be defined elsewhere.
        let external = self.eat_word(".extern");
        let _linkage = external || self.eat_word(".visible") || self.eat_word(".weak") || self.eat_word(".common");
        match self.word()? {
            ".entry" => module.functions.push(self.function(true)?),
            ".func" => module.functions.push(self.function(false)?),
            ".shared" => module.variables.push(self.declaration(Space::Shared)?),
            ".global" if !external => module.variables.push(self.declaration(Space::Global)?),
            ".const" if !external => module.variables.push(self.declaration(Space::Const)?),
            ".alias" => {
                let alias = self.word()?;
                self.expect(b',')?;
                module.aliases.push((alias, self.word()?));
                self.expect(b';')?;
            }
            ".file" => self.skip_line(),
            ".section" => self.skip_debug_section()?,
            _ => return self.unexpected_previous("a known directive"),
        }
        Ok(())
    }

    fn function(&mut self, is_kernel: bool) -> Result<Function<'a>> {
        let line = self.line();
        let (name, signature) = self.signature()?;
        let mut function = Function { line, name, is_kernel, signature, ..Function::default() };
        while let Token::Word(_) = self.peek() {
            match self.word()? {
                ".maxntid" => function.max_block = Some(self.dimensions()?),
                ".reqntid" => function.required_block = Some(self.dimensions()?),
                // These only guide the assembler.
                ".minnctapersm" | ".maxnreg" => _ = self.integer()?,
                ".noreturn" => {}
                _ => return self.unexpected_previous("a known directive"),
            }
        }
        if !self.eat(b';') {
            function.body = Some(self.body()?);
        }
        Ok(function)
    }

    fn signature(&mut self) -> Result<(&'a str, Signature<'a>)> {
        let (results, name, parameters) = (self.parameters()?, self.word()?, self.parameters()?);
        Ok((name, Signature { results, parameters }))
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'a>>> {
        if !self.eat(b'(') {
            return Ok(Vec::new());
        }
        self.list(b')', |parser| {
            parser.expect_word(".param")?;
            parser.variable(Space::Param)
        })
    }

    fn dimensions(&mut self) -> Result<[u32; 3]> {
        let mut sizes = [self.count()?, 1, 1];
        for size in &mut sizes[1..] {
            if self.eat(b',') {
                *size = self.count()?;
            }
        }
        Ok(sizes)
    }

    fn declaration(&mut self, space: Space) -> Result<Variable<'a>> {
        let mut variable = self.variable(space)?;
        if matches!(space, Space::Global | Space::Const) && self.eat(b'=') {
            variable.initial = if self.eat(b'{') { self.list(b'}', Self::initial)? } else { vec![self.initial()?] };
            variable.size.get_or_insert(variable.initial.len() * variable.element.bytes());
        }
        self.expect(b';')?;
        Ok(variable)
    }

    fn variable(&mut self, space: Space) -> Result<Variable<'a>> {
        let (line, align, element) = (self.line(), self.alignment()?, self.ty()?);
        if element == Type::PREDICATE {
            return self.unexpected_previous("a type that memory can hold");
        }
        if space == Space::Param && self.eat_word(".ptr") {
            // A promise about what it points to, which each access checks for itself.
            let _space = [".global", ".shared", ".local", ".const"].iter().any(|space| self.eat_word(space));
            self.alignment()?;
        }
        let name = self.word()?;
        let mut size = Some(element.bytes());
        if self.eat(b'[') {
            size = if self.at(b']') { None } else { Some(self.count()? as usize * element.bytes()) };
            self.expect(b']')?;
        }
        Ok(Variable { line, name, space, element, align: align.unwrap_or(element.bytes()), size, initial: Vec::new() })
    }

    fn alignment(&mut self) -> Result<Option<usize>> {
        if !self.eat_word(".align") {
            return Ok(None);
        }
        let align = self.count()? as usize;
        if align.is_power_of_two() { Ok(Some(align)) } else { self.unexpected_previous("a power of two") }
    }

    fn initial(&mut self) -> Result<Initial<'a>> {
        if let Token::Word(_) = self.peek() {
            return self.initial_address(None);
        }
        let number = self.number()?;
        if !self.eat(b'(') {
            return Ok(Initial::Number(number));
        }
        let Some(byte) = (0..8).find(|byte| matches!(number, Number::Integer(mask) if mask == 0xff << (8 * byte)))
        else {
            return self.unexpected_previous("the mask of one byte before it");
        };
        let address = self.initial_address(Some(byte))?;
        self.expect(b')')?;
        Ok(address)
    }

    fn initial_address(&mut self, byte: Option<u32>) -> Result<Initial<'a>> {
        let mut name = self.word()?;
        let generic = name == "generic" && self.eat(b'(');
        if generic {
            name = self.word()?;
            self.expect(b')')?;
        }
        Ok(Initial::Address { name, offset: self.offset()?, generic, byte })
    }

    fn body(&mut self) -> Result<Vec<(u32, Statement<'a>)>> {
        let (mut statements, mut depth) = (Vec::new(), 1);
        statements.push((self.line(), Statement::Open));
        self.expect(b'{')?;
        while depth > 0 {
            let line = self.line();
            let mut push = |statement| statements.push((line, statement));
            if self.eat(b'{') {
                depth += 1;
                push(Statement::Open);
            } else if self.eat(b'}') {
                depth -= 1;
                push(Statement::Close);
            } else {
                self.statement(push)?;
            }
        }
        Ok(statements)
    }

    fn statement(&mut self, mut push: impl FnMut(Statement<'a>)) -> Result<()> {
        let guard = if self.eat(b'@') { Some(self.operand()?) } else { None };
        match self.word()? {
            opcode if !opcode.starts_with('.') && !self.at(b':') => {
                push(Statement::Instruction { guard, opcode, operands: self.list(b';', Self::operand)? });
            }
            _ if guard.is_some() => return self.unexpected_previous("an instruction"),
            ".reg" => {
                let ty = self.ty()?;
                self.list(b';', |parser| parser.register(ty))?.into_iter().for_each(push);
            }
            ".local" => push(Statement::Variable(self.declaration(Space::Local)?)),
            ".param" => push(Statement::Variable(self.declaration(Space::Param)?)),
            ".shared" => push(Statement::Variable(self.declaration(Space::Shared)?)),
            ".loc" => self.skip_line(),
            ".pragma" if matches!(self.peek(), Token::Text) => {
                self.next += 1;
                self.expect(b';')?;
            }
            name if self.eat(b':') => push(self.labelled(name)?),
            _ => return self.unexpected_previous("a known directive"),
        }
        Ok(())
    }

    fn register(&mut self, ty: Type) -> Result<Statement<'a>> {
        let (name, mut count) = (self.word()?, None);
        if self.eat(b'<') {
            count = Some(self.count()?);
            self.expect(b'>')?;
        }
        Ok(Statement::Register { name, count, ty })
    }

    fn labelled(&mut self, name: &'a str) -> Result<Statement<'a>> {
        if self.eat_word(".branchtargets") {
            Ok(Statement::BranchTargets(name, self.list(b';', Self::word)?))
        } else if self.eat_word(".callprototype") {
            let (_, signature) = self.signature()?;
            self.eat_word(".noreturn");
            self.expect(b';')?;
            Ok(Statement::Prototype(name, signature))
        } else {
            Ok(Statement::Label(name))
        }
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        Ok(if self.eat(b'{') {
            Operand::Vector(self.list(b'}', Self::operand)?)
        } else if self.eat(b'(') {
            Operand::List(self.list(b')', Self::operand)?)
        } else if self.eat(b'!') {
            Operand::Not(self.word()?)
        } else if self.eat(b'[') {
            let address = match self.peek() {
                Token::Word(_) => Operand::Address(Some(self.word()?), self.offset()?),
                _ => Operand::Address(None, self.integer()?),
            };
            self.expect(b']')?;
            address
        } else if let Token::Word(name) = self.peek() {
            self.next += 1;
            match self.peek() {
                Token::Mark(b'+') => Operand::Offset(name, self.offset()?),
                _ if self.eat(b'|') => Operand::Pair(name, self.word()?),
                _ => Operand::Name(name),
            }
        } else {
            Operand::Number(self.number()?)
        })
    }

    fn offset(&mut self) -> Result<u64> {
        if self.eat(b'+') || self.at(b'-') { self.integer() } else { Ok(0) }
    }

    /// Items with commas between them, and the mark that ends them.
    fn list<T>(&mut self, end: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn skip_line(&mut self) {
        let line = self.tokens[self.next - 1].0;
        while self.line() == line && !matches!(self.peek(), Token::End) {
            self.next += 1;
        }
    }

    fn skip_debug_section(&mut self) -> Result<()> {
        if !self.word()?.starts_with(".debug_") {
            return self.unexpected_previous("a section of debug information");
        }
        while !matches!(self.peek(), Token::Mark(b'}') | Token::End) {
            self.next += 1;
        }
        self.expect(b'}')
    }

    fn ty(&mut self) -> Result<Type> {
        self.word()?.strip_prefix('.').and_then(Type::named).map_or_else(|| self.unexpected_previous("a type"), Ok)
    }

    fn number(&mut self) -> Result<Number> {
        let negative = self.eat(b'-');
        let Token::Number(number) = self.peek() else { return self.unexpected("a number") };
        self.next += 1;
        Ok(match number {
            _ if !negative => number,
            Number::Integer(value) => Number::Integer(value.wrapping_neg()),
            Number::Single(bits) => Number::Single(bits ^ 1 << 31),
            Number::Double(bits) => Number::Double(bits ^ 1 << 63),
        })
    }

    fn integer(&mut self) -> Result<u64> {
        if let Number::Integer(value) = self.number()? { Ok(value) } else { self.unexpected_previous("an integer") }
    }

    fn count(&mut self) -> Result<u32> {
        self.integer()?.try_into().or_else(|_| self.unexpected_previous("a count"))
    }

    fn word(&mut self) -> Result<&'a str> {
        let Token::Word(word) = self.peek() else { return self.unexpected("a name") };
        self.next += 1;
        Ok(word)
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].1
    }

    fn line(&self) -> u32 {
        self.tokens[self.next].0
    }

    fn at(&self, mark: u8) -> bool {
        matches!(self.peek(), Token::Mark(next) if next == mark)
    }

    fn eat(&mut self, mark: u8) -> bool {
        let found = self.at(mark);
        self.next += usize::from(found);
        found
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = matches!(self.peek(), Token::Word(next) if next == word);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { self.unexpected(&format!("`{}`", mark as char)) }
    }

    fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.unexpected(&format!("`{word}`")) }
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        let found = match self.peek() {
            Token::Word(word) => format!("`{word}`"),
            Token::Mark(mark) => format!("`{}`", mark as char),
            Token::Number(_) => "a number".into(),
            Token::Text => "a string".into(),
            Token::End => "the end of the text".into(),
        };
        Err(Error { line: self.line(), detail: format!("expected {wanted}, found {found}") })
    }

    fn unexpected_previous<T>(&mut self, wanted: &str) -> Result<T> {
        self.next -= 1;
        self.unexpected(wanted)
    }
}
