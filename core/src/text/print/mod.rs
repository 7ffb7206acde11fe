//! The printer of LLVM text.
//!
//! Ensures: LLVM reads the output as the same module, and the output never depends on handles.
//! Cost: linear. Bodies are surveyed and printed in parallel, and only numbering is serial.

mod attributes;
mod body;
mod constants;
mod globals;
mod instructions;
mod metadata;
mod numbering;

use std::fmt::{Display, Write};

use rayon::prelude::*;

use self::numbering::{LocalNames, Numbering};
use super::read::is_name_byte;
use crate::ir::{Body, Global, GlobalKind, Module, Name, Program, Type, Value};

/// The whole program.
pub fn print(program: &Program) -> String {
    let Program { module, bodies } = program;
    let mut order = module.globals.in_order(&module.names);
    let rank = |&global: &Global| match module.globals[global].kind {
        GlobalKind::Variable(_) => 0,
        GlobalKind::Alias { .. } => 1,
        GlobalKind::Ifunc { .. } => 2,
        GlobalKind::Function(_) => 3,
    };
    order.sort_by_key(rank);
    let numbering = Numbering::new(program, &order);

    let mut pieces = vec![Printer::run(module, &numbering, |printer| {
        printer.preamble(&order)
    })];
    pieces.par_extend(order.par_iter().enumerate().map(|(index, global)| {
        Printer::run(module, &numbering, |printer| {
            if index == 0 || rank(global) == 3 || rank(&order[index - 1]) != rank(global) {
                printer.put("\n");
            }
            printer.global(*global, bodies.get(*global));
        })
    }));
    pieces.push(Printer::run(module, &numbering, |printer| {
        printer.attribute_groups();
        printer.named_metadata();
    }));
    if !numbering.nodes.is_empty() {
        pieces.push("\n".into());
    }
    const BATCH: usize = 256;
    pieces.par_extend(numbering.nodes.par_chunks(BATCH).map(|nodes| {
        Printer::run(module, &numbering, |printer| {
            nodes.iter().for_each(|&node| printer.node_definition(node))
        })
    }));
    if pieces[0].is_empty() && pieces[1].starts_with('\n') {
        pieces[1].remove(0);
    }
    pieces.concat()
}

/// One function on its own, for a look at what a pass has done.
pub fn print_body(module: &Module, body: &Body) -> String {
    let numbering = Numbering::of_body(module, body);
    Printer::run(module, &numbering, |it| {
        it.global(body.function(), Some(body))
    })
}

/// A type as a message names it.
pub fn type_name(module: &Module, ty: Type) -> String {
    Printer::run(module, &Numbering::default(), |printer| {
        // Types are shared, so one of a few lines can have an enormous spelling.
        printer.room = 200;
        printer.ty(ty);
    })
}

/// A value of `body` as a message names it. Linear in the body, so it is not for a loop.
pub fn value_name(module: &Module, body: &Body, value: Value) -> String {
    Printer::run(module, &Numbering::default(), |printer| {
        printer.locals = Some((body, LocalNames::new(module, body)));
        printer.value(value);
    })
}

/// Writes one piece of the output. Each file of this module adds the methods for some of it.
struct Printer<'a> {
    module: &'a Module,
    numbering: &'a Numbering,
    locals: Option<(&'a Body, LocalNames)>,
    out: String,
    /// Past this length of output, types are left out.
    room: usize,
}

impl<'a> Printer<'a> {
    fn run(module: &'a Module, numbering: &'a Numbering, write: impl FnOnce(&mut Self)) -> String {
        let mut printer = Self {
            module,
            numbering,
            locals: None,
            out: String::new(),
            room: usize::MAX,
        };
        write(&mut printer);
        printer.out
    }

    #[inline]
    fn put(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    fn show(&mut self, item: impl Display) -> &mut Self {
        write!(self.out, "{item}").expect("a string takes any text");
        self
    }

    /// `word` and a space after it, if there is one.
    fn word(&mut self, word: Option<&str>) -> &mut Self {
        match word {
            Some(word) => self.put(word).put(" "),
            None => self,
        }
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            write(self.put(if index == 0 { "" } else { separator }), item);
        }
        self
    }

    fn escaped(&mut self, bytes: &[u8], is_plain: impl Fn(usize, u8) -> bool) -> &mut Self {
        let hex = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
        for (index, &byte) in bytes.iter().enumerate() {
            if is_plain(index, byte) {
                self.out.push(byte.into());
            } else {
                self.out.extend(['\\', hex(byte >> 4), hex(byte & 15)]);
            }
        }
        self
    }

    fn quoted(&mut self, bytes: &[u8]) -> &mut Self {
        let is_plain = |_, byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
        self.put("\"").escaped(bytes, is_plain).put("\"")
    }

    fn string(&mut self, name: Name) -> &mut Self {
        self.quoted(&self.module.names[name])
    }

    /// What follows a sigil, in quotes if it needs them.
    fn name(&mut self, name: Name) -> &mut Self {
        let name = &self.module.names[name];
        let starts_well = name.first().is_some_and(|it| !it.is_ascii_digit());
        match str::from_utf8(name) {
            Ok(text) if starts_well && name.iter().all(|&it| is_name_byte(it)) => self.put(text),
            _ => self.quoted(name),
        }
    }
}
