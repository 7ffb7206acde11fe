//! The stack code that both the compiler and the interpreter take, and its parser.

use std::iter::Peekable;
use std::str::SplitWhitespace;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    List,
}

#[derive(Clone, Copy)]
pub enum Op {
    Number(i32),
    Nil,
    /// A frame's stack starts with its arguments.
    Argument(usize),
    Add,
    Sub,
    Mul,
    Cons,
    Head,
    Tail,
    Call(usize),
    /// Pops a value, and jumps if it is 0 or the empty list.
    JumpUnless(usize),
    Jump(usize),
    Return,
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<Kind>,
    pub result: Kind,
    pub code: Vec<Op>,
}

const PRIMITIVES: [(&str, Op, &[Kind], Kind); 6] = [
    ("add", Op::Add, &[Kind::Number, Kind::Number], Kind::Number),
    ("sub", Op::Sub, &[Kind::Number, Kind::Number], Kind::Number),
    ("mul", Op::Mul, &[Kind::Number, Kind::Number], Kind::Number),
    ("cons", Op::Cons, &[Kind::Number, Kind::List], Kind::List),
    ("head", Op::Head, &[Kind::List], Kind::Number),
    ("tail", Op::Tail, &[Kind::List], Kind::List),
];

/// Parses definitions. A function may call itself and those before it.
pub fn parse(source: &str) -> Result<Vec<Function>, String> {
    let spaced = source.replace('(', " ( ").replace(')', " ) ");
    let mut parser = Parser {
        words: spaced.split_whitespace().peekable(),
        functions: Vec::new(),
        parameters: Vec::new(),
        code: Vec::new(),
    };
    while parser.words.peek().is_some() {
        parser.definition()?;
    }
    Ok(parser.functions)
}

fn kind_of(name: &str) -> Kind {
    match name.ends_with('*') {
        true => Kind::List,
        false => Kind::Number,
    }
}

struct Parser<'a> {
    words: Peekable<SplitWhitespace<'a>>,
    functions: Vec<Function>,
    parameters: Vec<&'a str>,
    code: Vec<Op>,
}

impl<'a> Parser<'a> {
    fn word(&mut self) -> Result<&'a str, String> {
        self.words.next().ok_or("the source ends too soon".into())
    }

    fn expect(&mut self, wanted: &str) -> Result<(), String> {
        match self.word()? {
            word if word == wanted => Ok(()),
            word => Err(format!("expected `{wanted}`, found `{word}`")),
        }
    }

    fn definition(&mut self) -> Result<(), String> {
        ["(", "define", "("]
            .iter()
            .try_for_each(|it| self.expect(it))?;
        let name = self.word()?;
        self.parameters = self.words.by_ref().take_while(|&it| it != ")").collect();
        let index = self.functions.len();
        self.functions.push(Function {
            name: name.into(),
            parameters: self.parameters.iter().map(|it| kind_of(it)).collect(),
            result: kind_of(name),
            code: Vec::new(),
        });
        self.operand(kind_of(name), name)?;
        self.code.push(Op::Return);
        self.functions[index].code = std::mem::take(&mut self.code);
        self.expect(")")
    }

    fn operand(&mut self, kind: Kind, of: &str) -> Result<(), String> {
        match self.expression()? == kind {
            true => Ok(()),
            false => Err(format!("a list and a number are mixed up in `{of}`")),
        }
    }

    fn expression(&mut self) -> Result<Kind, String> {
        let (op, kind) = match self.word()? {
            "(" => {
                let kind = match self.word()? {
                    "if" => self.conditional()?,
                    name => self.application(name)?,
                };
                return self.expect(")").map(|()| kind);
            }
            "nil" => (Op::Nil, Kind::List),
            word => match (
                word.parse(),
                self.parameters.iter().position(|&it| it == word),
            ) {
                (Ok(number), _) => (Op::Number(number), Kind::Number),
                (_, Some(index)) => (Op::Argument(index), kind_of(word)),
                _ => return Err(format!("`{word}` is no number or parameter")),
            },
        };
        self.code.push(op);
        Ok(kind)
    }

    fn conditional(&mut self) -> Result<Kind, String> {
        self.expression()?;
        let test = self.code.len();
        self.code.push(Op::JumpUnless(0));
        let kind = self.expression()?;
        let skip = self.code.len();
        self.code.push(Op::Jump(0));
        self.code[test] = Op::JumpUnless(self.code.len());
        self.operand(kind, "if")?;
        self.code[skip] = Op::Jump(self.code.len());
        Ok(kind)
    }

    fn application(&mut self, name: &str) -> Result<Kind, String> {
        let functions = self.functions.iter().enumerate();
        let functions =
            functions.map(|(i, it)| (&*it.name, Op::Call(i), &*it.parameters, it.result));
        let found = functions.chain(PRIMITIVES).find(|it| it.0 == name);
        let (_, op, parameters, result) = found.ok_or(format!("`{name}` is no function"))?;
        let parameters = parameters.to_vec();
        parameters
            .iter()
            .try_for_each(|&it| self.operand(it, name))?;
        self.code.push(op);
        Ok(result)
    }
}
