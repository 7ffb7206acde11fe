//! The entries and the lines of compiled functions: their inlined frames, blocks and variables.

use gimli::Register;
use gimli::constants::*;
use gimli::write::{AttributeValue, Expression};
use rustc_hash::FxHashMap;
use sheaf_core::debug_info::{DebugKind, DebugNode, Field};
use sheaf_core::ir::Metadata;

use super::unit::{Entry, Extent, Unit};
use super::{address, expression};
use crate::code::Variable;
use crate::image::Function;

/// A scope of the source, and the call that it was inlined into.
type Instance = (Metadata, Option<Metadata>);

/// The frames and blocks of one function. The first is the function itself.
#[derive(Default)]
struct Scopes {
    indices: FxHashMap<Instance, usize>,
    all: Vec<Scope>,
}

struct Scope {
    instance: Instance,
    /// An earlier scope, except for the first.
    parent: usize,
    extents: Vec<Extent>,
}

/// A variable in one scope, with the places of its parts.
struct Local<'a> {
    node: Metadata,
    data: &'a DebugNode,
    parts: Vec<(&'a DebugNode, &'a Variable)>,
}

fn extend(extents: &mut Vec<Extent>, (section, range): Extent) {
    match extents.last_mut() {
        Some((last_section, last)) if *last_section == section && last.end == range.start => {
            last.end = range.end;
        }
        _ => extents.push((section, range)),
    }
}

impl<'a> Unit<'a> {
    pub fn add_functions(&mut self, functions: &[(Metadata, &'a Function)]) {
        let scopes: Vec<_> = (functions.iter())
            .map(|&(subprogram, function)| self.scopes(subprogram, function))
            .collect();
        // What was inlined anywhere is described once, apart from all its copies.
        for scope in scopes.iter().flat_map(|scopes| &scopes.all[1..]) {
            let (node, _) = scope.instance;
            if self.is_kind(node, DebugKind::Subprogram)
                && let Some(entry) = self.entry(node)
            {
                self.set(entry, DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
            }
        }
        let mut extents = Vec::new();
        for (&(subprogram, function), scopes) in functions.iter().zip(scopes) {
            extend(&mut extents, scopes.all[0].extents[0].clone());
            self.add_lines(subprogram, function);
            self.add_scopes(function, scopes);
        }
        self.set_extents(self.root, &extents);
    }

    fn is_kind(&self, node: Metadata, kind: DebugKind) -> bool {
        self.node(node).is_some_and(|node| node.kind == kind)
    }

    fn add_lines(&mut self, subprogram: Metadata, function: &Function) {
        let Some(subprogram) = self.node(subprogram) else {
            return;
        };
        let debug = &function.code.debug;
        let start = address(self.layout.address(function.entry), false);
        self.dwarf.unit.line_program.begin_sequence(Some(start));
        let opening = (subprogram
            .number(Field::ScopeLine)
            .filter(|&line| line != 0))
        .or(subprogram.number(Field::Line));
        let entry = (debug.lines.first().is_none_or(|first| first.offset > 0))
            .then(|| (0, subprogram.node(Field::File), opening, None, false));
        let lines = debug.lines.iter().filter_map(|line| {
            let location = self.node(line.location)?;
            let file = self.node(location.node(Field::Scope)?)?.node(Field::File);
            let (row, column) = (location.number(Field::Line), location.number(Field::Column));
            Some((
                line.offset,
                file,
                row,
                column,
                line.offset >= debug.prologue_end,
            ))
        });
        let rows: Vec<_> = entry.into_iter().chain(lines).collect();
        let (mut previous, mut is_in_prologue) = (None, true);
        for (offset, file, line, column, is_past_prologue) in rows {
            let (file, line, column) = (self.file(file), line.unwrap_or(0), column.unwrap_or(0));
            let ends_prologue = is_in_prologue && is_past_prologue && line != 0;
            is_in_prologue &= !ends_prologue;
            let before = previous.replace((file, line, column));
            if before == previous && !ends_prologue {
                continue;
            }
            let program = &mut self.dwarf.unit.line_program;
            let row = program.row();
            (row.address_offset, row.file, row.line, row.column) =
                (offset.into(), file, line, column);
            // A debugger stops once on a line, and not at each of its columns.
            let is_new_line = before.is_none_or(|before| (before.0, before.1) != (file, line));
            row.is_statement = line != 0 && (is_new_line || ends_prologue);
            row.prologue_end = ends_prologue;
            program.generate_row();
        }
        let size = function.code.text.len() as u64;
        self.dwarf.unit.line_program.end_sequence(size);
    }

    fn scopes(&self, subprogram: Metadata, function: &Function) -> Scopes {
        let (section, entry) = function.entry;
        let (debug, size) = (&function.code.debug, function.code.text.len() as u32);
        let extent =
            |start: u32, end: u32| (section, entry + u64::from(start)..entry + u64::from(end));
        let mut scopes = Scopes::default();
        scopes.all.push(Scope {
            instance: (subprogram, None),
            parent: 0,
            extents: vec![extent(0, size)],
        });
        let ends = debug
            .lines
            .iter()
            .skip(1)
            .map(|next| next.offset)
            .chain([size]);
        for (line, end) in debug
            .lines
            .iter()
            .zip(ends)
            .filter(|(line, end)| line.offset < *end)
        {
            // Blocks matter only to the variables in them.
            let instance = self.instance_at(line.location);
            let mut index = self.find_scope(&mut scopes, instance, !debug.variables.is_empty());
            while index != 0 {
                extend(&mut scopes.all[index].extents, extent(line.offset, end));
                index = scopes.all[index].parent;
            }
        }
        scopes
    }

    fn instance_at(&self, location: Metadata) -> Option<Instance> {
        let location = self.node(location)?;
        Some((
            location.node(Field::Scope)?,
            location.node(Field::InlinedAt),
        ))
    }

    /// The scope that stands for `instance`. It is made, with those around it, if there is none.
    fn find_scope(
        &self,
        scopes: &mut Scopes,
        mut next: Option<Instance>,
        keeps_blocks: bool,
    ) -> usize {
        let (mut chain, mut index) = (Vec::new(), 0);
        while let Some(instance @ (node, call)) = next {
            // Marking an instance as it is passed ends the walk even if the nodes form a cycle.
            if let Some(&known) = scopes.indices.get(&instance) {
                index = known;
                break;
            }
            scopes.indices.insert(instance, 0);
            let Some(data) = self.node(node) else { break };
            let is_frame = data.kind == DebugKind::Subprogram;
            next = match is_frame {
                true => call.and_then(|call| self.instance_at(call)),
                false => data.node(Field::Scope).map(|outer| (outer, call)),
            };
            let is_block = keeps_blocks && data.kind == DebugKind::LexicalBlock;
            chain.push((instance, is_block || is_frame && call.is_some()));
        }
        for (instance, is_kept) in chain.into_iter().rev() {
            if is_kept {
                let parent = std::mem::replace(&mut index, scopes.all.len());
                scopes.all.push(Scope {
                    instance,
                    parent,
                    extents: Vec::new(),
                });
            }
            scopes.indices.insert(instance, index);
        }
        index
    }

    fn add_scopes(&mut self, function: &'a Function, scopes: Scopes) {
        let locals = self.locals(function, &scopes);
        let mut entries: Vec<Entry> = Vec::with_capacity(scopes.all.len());
        for (scope, locals) in scopes.all.iter().zip(locals) {
            let (node, call) = scope.instance;
            let entry = match entries.get(scope.parent) {
                None => self.add_function_entry(node),
                Some(&parent) if self.is_kind(node, DebugKind::Subprogram) => {
                    self.add_inlined_entry(parent, node, call)
                }
                Some(&parent) => self.add(parent, DW_TAG_lexical_block),
            };
            self.set_extents(entry, &scope.extents);
            for local in locals {
                self.add_local(entry, local);
            }
            entries.push(entry);
        }
    }

    fn add_function_entry(&mut self, subprogram: Metadata) -> Entry {
        let entry = match self.entry(subprogram) {
            Some(own) if !self.has(own, DW_AT_inline) && !self.has(own, DW_AT_low_pc) => own,
            _ => {
                let copy = self.add(self.root, DW_TAG_subprogram);
                self.set_reference(copy, DW_AT_abstract_origin, Some(subprogram));
                copy
            }
        };
        let mut frame_base = Expression::new();
        frame_base.op(DW_OP_call_frame_cfa);
        self.set(entry, DW_AT_frame_base, AttributeValue::Exprloc(frame_base));
        entry
    }

    fn add_inlined_entry(
        &mut self,
        parent: Entry,
        subprogram: Metadata,
        call: Option<Metadata>,
    ) -> Entry {
        let entry = self.add(parent, DW_TAG_inlined_subroutine);
        self.set_reference(entry, DW_AT_abstract_origin, Some(subprogram));
        if let Some(call) = call.and_then(|call| self.node(call)) {
            let scope = call.node(Field::Scope).and_then(|scope| self.node(scope));
            self.set_file(
                entry,
                DW_AT_call_file,
                scope.and_then(|it| it.node(Field::File)),
            );
            self.set_number(entry, DW_AT_call_line, call.number(Field::Line));
            self.set_number(entry, DW_AT_call_column, call.number(Field::Column));
        }
        entry
    }

    /// The variables of each scope, parameters first. Those of a scope with no code are left out.
    fn locals(&self, function: &'a Function, scopes: &Scopes) -> Vec<Vec<Local<'a>>> {
        let mut locals: Vec<Vec<Local>> = scopes.all.iter().map(|_| Vec::new()).collect();
        let mut indices = FxHashMap::default();
        let mut add = |node: Metadata, call, part: Option<_>| {
            let data = self
                .node(node)
                .filter(|it| it.kind == DebugKind::LocalVariable)?;
            let scope = match (data.node(Field::Scope)?, call) {
                own if own == scopes.all[0].instance => 0,
                _ if part.is_none() => return None,
                instance => *scopes.indices.get(&instance)?,
            };
            let list = &mut locals[scope];
            let index = *indices.entry((node, call)).or_insert(list.len());
            if index == list.len() {
                let parts = Vec::new();
                list.push(Local { node, data, parts });
            }
            list[index].parts.extend(part);
            Some(())
        };
        for variable in &function.code.debug.variables {
            let call = self
                .instance_at(variable.location)
                .and_then(|(_, call)| call);
            let part = self.node(variable.expression).map(|it| (it, variable));
            add(variable.variable, call, part);
        }
        // A debugger lists these as optimized out.
        let subprogram = self.node(scopes.all[0].instance.0);
        for (retained, _) in self.members(subprogram.and_then(|it| it.node(Field::RetainedNodes))) {
            add(retained, None, None);
        }
        for list in &mut locals {
            list.sort_by_key(|local| local.data.number(Field::Arg).unwrap_or(0).wrapping_sub(1));
        }
        locals
    }

    fn add_local(&mut self, scope: Entry, mut local: Local<'a>) {
        let tag = match local.data.is_true(Field::Arg) {
            true => DW_TAG_formal_parameter,
            false => DW_TAG_variable,
        };
        let entry = self.add(scope, tag);
        self.entries.entry(local.node).or_insert(entry);
        self.describe_plainly(entry, local.data);
        let location = expression::location(&mut local.parts, |variable, out| {
            out.op_breg(Register(variable.base.0.into()), variable.offset.into());
            if variable.is_indirect {
                out.op_deref();
            }
        });
        if let Some(location) = location.filter(|_| !local.parts.is_empty()) {
            self.set(entry, DW_AT_location, AttributeValue::Exprloc(location));
        }
    }
}
