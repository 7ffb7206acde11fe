//! Writes the assembler's input: the module's text, then each function that has a statement, with
//! gaps in place of its compiled code.

use std::fmt::Arguments;
use std::io::Write;

use sheaf_core::ir::Global;
use sheaf_core::store::BitSet;
use sheaf_core::{Error, Origin};

use super::text::{contains, is_name_byte, is_plain_name, normalize};
use crate::code::{AssemblyStatement, FrameChange, Mention, Target};
use crate::image::{Function, Layout, Symbol, SymbolInfo};

/// What the assembler calls the text in its messages.
const FILE: &str = "{standard input}";
/// Starts the names of the labels in [`Source::marks`], which end in their index.
pub(super) const MARK: &str = ".Lsheaf.";
/// Starts the names that stand for [`Source::mentions`], which end in their index.
pub(super) const MENTION: &str = "__sheaf.mention.";
/// Starts the name of a function's own section and group, which ends in its index.
pub(super) const OWN: &str = ".sheaf.function.";
/// The section with eight bytes for each of [`Source::renamed`].
pub(super) const NAMES: &str = ".sheaf.names";

/// An address that the assembler knows only by a made-up name.
#[derive(Clone, Copy)]
pub(super) enum Alias {
    /// As the function with this index sees it.
    Target(usize, Target),
    Address(Symbol, i64),
}

#[derive(Default)]
pub(super) struct Source {
    pub text: Vec<u8>,
    /// How many labels mark positions.
    pub marks: usize,
    /// Each function's index and first mark. That is its entry, and one follows for the end of each
    /// of its statements.
    pub functions: Vec<(usize, usize)>,
    pub mentions: Vec<Alias>,
    /// The globals that directives may give other names. The assembler does that only for a symbol
    /// that it sees defined or used, so each has a stand-in.
    pub renamed: Vec<Global>,
    /// Where each function's part of the text starts.
    owners: Vec<(usize, Global)>,
}

/// Something at an offset of a function's code. At one offset, they come in this order.
enum Event<'a> {
    Frame(FrameChange),
    Statement(&'a AssemblyStatement),
}

impl Source {
    /// `None` if there is nothing to assemble.
    pub fn new(layout: &mut Layout, functions: &mut [Function]) -> Option<Self> {
        let mut source = Self {
            text: normalize(&layout.module.assembly),
            ..Self::default()
        };
        if source.text.is_empty() && functions.iter().all(|it| it.code.assembly.is_empty()) {
            return None;
        }
        source.line(format_args!(".att_syntax"));
        for (index, function) in functions.iter_mut().enumerate() {
            if !function.code.assembly.is_empty() {
                source.function(layout, index, function);
            }
        }
        source.stand_ins(layout, functions);
        Some(source)
    }

    fn line(&mut self, line: Arguments) {
        writeln!(self.text, "{line}").expect("a vector takes any write");
    }

    fn mention(&mut self, mention: Alias) -> String {
        self.mentions.push(mention);
        format!("{MENTION}{}", self.mentions.len() - 1)
    }

    fn function(&mut self, layout: &mut Layout, index: usize, function: &mut Function) {
        self.owners.push((self.text.len(), function.global));
        let info = &layout.module.globals[function.global];
        if info.comdat.is_some() {
            self.line(format_args!(
                ".section {OWN}{index},\"axG\",@progbits,{OWN}{index},comdat"
            ));
        } else if info.section.is_some() || layout.stands_alone(function.global) {
            self.line(format_args!(".section {OWN}{index},\"ax\",@progbits"));
        } else {
            self.line(format_args!(".text"));
        }
        self.line(format_args!(".balign {}, 0xcc", function.alignment.max(1)));
        self.skip(function.prefix.bytes.len());
        let entry = self.marks;
        self.functions.push((index, entry));
        self.marks += 1 + function.code.assembly.len();
        self.line(format_args!("{MARK}{entry}:"));

        let says = |word| (function.code.assembly.iter()).any(|it| contains(&it.text, word));
        let has_own_frame = says(".cfi_startproc");
        let extends_frame = says(".cfi_") && !has_own_frame;
        if extends_frame || has_own_frame && !says("section") {
            function.table_symbol = Some(layout.image.symbols.push(SymbolInfo::default()));
        }
        if extends_frame {
            self.start_frame(layout, function);
        }

        let code = &function.code;
        let mut events = Vec::new();
        let rows = code.unwind.iter().filter(|_| extends_frame);
        events.extend(rows.map(|row| (row.offset, Event::Frame(row.change))));
        events.extend((code.assembly.iter()).map(|it| (it.offset, Event::Statement(it))));
        events.sort_by_key(|&(offset, _)| offset);

        let (mut reached, mut last_mark) = (0, entry);
        for (offset, event) in events {
            self.skip((offset - reached) as usize);
            reached = offset;
            match event {
                Event::Frame(change) => self.frame_change(change),
                Event::Statement(statement) => {
                    self.statement(layout, index, statement);
                    (reached, last_mark) = (offset + 1, last_mark + 1);
                    self.line(format_args!("{MARK}{last_mark}:"));
                }
            }
        }
        self.skip(code.text.len() - reached as usize);
        if extends_frame {
            self.line(format_args!(".cfi_endproc"));
        }
    }

    fn skip(&mut self, bytes: usize) {
        if bytes > 0 {
            self.line(format_args!(".skip {bytes}"));
        }
    }

    fn statement(&mut self, layout: &Layout, function: usize, statement: &AssemblyStatement) {
        // In Intel syntax, many ordinary names are registers or operators.
        let is_intel = contains(&statement.text, ".intel_syntax");
        let mut text = Vec::with_capacity(statement.text.len());
        let mut copied = 0;
        let unique = self.text.len();
        for &(position, mention) in &statement.mentions {
            text.extend_from_slice(&statement.text[copied..position as usize]);
            copied = position as usize;
            let Mention::Address(target) = mention else {
                text.extend(unique.to_string().bytes());
                continue;
            };
            let own_name = match target {
                Target::Global(global) => &layout.image.symbols[global.into()].name[..],
                _ => &[],
            };
            match is_plain_name(own_name) && !is_intel {
                true => text.extend_from_slice(own_name),
                false => text.extend(self.mention(Alias::Target(function, target)).bytes()),
            }
        }
        text.extend_from_slice(&statement.text[copied..]);
        self.text.extend(normalize(&text));
        if is_intel {
            self.line(format_args!(".att_syntax"));
        }
    }

    fn start_frame(&mut self, layout: &mut Layout, function: &Function) {
        self.line(format_args!(".cfi_startproc"));
        if let Some((routine, table)) = function.personality.zip(function.table_symbol) {
            let (slot, addend) = layout.personality_slot(routine);
            let slot = self.mention(Alias::Address(slot, addend));
            let table = self.mention(Alias::Address(table, 0));
            self.line(format_args!(
                ".cfi_personality 0x9b, {slot}\n.cfi_lsda 0x1b, {table}"
            ));
        }
    }

    fn frame_change(&mut self, change: FrameChange) {
        let directive = match change {
            FrameChange::AddressOffset(offset) => format!("def_cfa_offset {offset}"),
            FrameChange::Address(register, offset) => format!("def_cfa {}, {offset}", register.0),
            FrameChange::Saved(register, below) => format!("offset {}, -{below}", register.0),
            FrameChange::Restored(register) => format!("restore {}", register.0),
            FrameChange::Remember => "remember_state".into(),
            FrameChange::Recall => "restore_state".into(),
        };
        self.line(format_args!(".cfi_{directive}"));
    }

    fn stand_ins(&mut self, layout: &Layout, functions: &[Function]) {
        let module = layout.module;
        let mut is_seen = BitSet::with_capacity(module.globals.bound());
        let renames = |line: &&[u8]| {
            [".set", ".equ", ".symver", "="]
                .iter()
                .any(|it| contains(line, it))
        };
        let lines = self.text.split(|&byte| byte == b'\n').filter(renames);
        let words = lines.flat_map(|line| line.split(|&byte| !is_name_byte(byte)));
        self.renamed = (words.filter(|word| is_plain_name(word)))
            .filter_map(|word| module.find_global(word))
            .filter(|&it| module.globals[it].thread_local.is_none() && is_seen.insert(it))
            .collect();
        let mut is_compiled = BitSet::with_capacity(module.globals.bound());
        for function in functions {
            is_compiled.insert(function.global);
        }
        self.line(format_args!(".section {NAMES},\"a\""));
        for global in self.renamed.clone() {
            let (info, name) = (
                &module.globals[global],
                module.symbol(global).escape_ascii(),
            );
            let is_defined = match info.as_function() {
                Some(_) => is_compiled.contains(global),
                None => !info.is_declaration(),
            };
            match is_defined {
                true => self.line(format_args!(".globl {name}\n{name}: .quad 0")),
                false => self.line(format_args!(".quad {name}")),
            }
        }
    }

    /// The first of the assembler's complaints, with the function and the line that it is about.
    pub fn blame(&self, layout: &Layout, complaints: &str) -> Error {
        let complaint =
            (complaints.lines().find(|line| line.contains("rror: "))).unwrap_or(complaints.trim());
        let (place, what) = complaint.split_once("rror: ").unwrap_or(("", complaint));
        let number = (place.split_once(FILE))
            .and_then(|(_, rest)| rest.split(':').nth(1)?.parse::<usize>().ok());
        let mut lines = self.text.split_inclusive(|&byte| byte == b'\n');
        let before = number.map_or(0, |number| number.saturating_sub(1));
        let start: usize = lines.by_ref().take(before).map(<[u8]>::len).sum();
        let why = match number.and(lines.next()) {
            Some(line) => {
                let line = String::from_utf8_lossy(line.trim_ascii());
                format!("the assembler rejects {line:?}: {what}")
            }
            None => format!("the assembler rejects the module's assembly text: {what}"),
        };
        match self
            .owners
            .iter()
            .rfind(|&&(from, _)| number.is_some() && from <= start)
        {
            Some(&(_, function)) => layout.refuse(function, why),
            None => Error::unsupported(Origin::UNKNOWN, why),
        }
    }
}
