//! One function as it is written: its blocks, and the values that are in scope.
//!
//! A block's scope is what all edges into it have in theirs, so each use is dominated. Its phis are
//! settled when it is made, and each edge gives them values.

use std::fmt::{Display, Write};

use super::calls::Signature;
use super::types::{DERIVED, I64, POINTER, REFERENCE, Ty, Value, list};
use super::{Plan, STATEMENTS, Shared};
use crate::choices::Choices;

const MAX_DEPTH: usize = 5;

/// An index into [`Function::blocks`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

impl Display for Label {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "label %b{}", self.0)
    }
}

#[derive(Default)]
struct Block {
    phis: Vec<Value>,
    /// Each predecessor, with its value for each phi.
    edges: Vec<(Label, Vec<Value>)>,
    scope: Option<Vec<usize>>,
    text: String,
}

pub struct Function<'a> {
    pub plan: &'a Plan,
    pub shared: &'a mut Shared,
    pub choices: Choices<'a>,
    pub index: usize,
    pub parameters: Vec<Value>,
    blocks: Vec<Block>,
    /// The blocks that have been started. The last is being written.
    order: Vec<Label>,
    allocas: String,
    names: usize,
    /// Each value that has been in scope, and whether anything uses it.
    values: Vec<(Value, bool)>,
    /// Indices into `values`, in ascending order.
    scope: Vec<usize>,
    depth: usize,
    /// The blocks ahead that a statement may jump to.
    pub exits: Vec<Label>,
    /// Where calls unwind to.
    pub pad: Option<Label>,
    /// The counter of each loop around, and a length that it probably stays below.
    pub counters: Vec<(Value, Value)>,
    /// Stack objects that hold one value, and its type.
    pub variables: Vec<(Value, Ty)>,
    /// Stack objects that are not in scope, and their size.
    pub records: Vec<(Value, usize)>,
    /// Integer constants that were used, since rules apply where they are related.
    pub constants: Vec<i128>,
}

impl<'a> Function<'a> {
    pub fn generate(
        plan: &'a Plan,
        shared: &'a mut Shared,
        index: usize,
        choices: Choices<'a>,
    ) -> String {
        let mut function = Self {
            plan,
            shared,
            choices,
            index,
            parameters: Vec::new(),
            blocks: vec![Block::default()],
            order: vec![Label(0)],
            allocas: String::new(),
            names: 0,
            values: Vec::new(),
            scope: Vec::new(),
            depth: 0,
            exits: Vec::new(),
            pad: None,
            counters: Vec::new(),
            variables: Vec::new(),
            records: Vec::new(),
            constants: vec![1],
        };
        let header = function.header();
        let is_reversed = function.choices.chance(15);
        let ends_in_tail_call = function.choices.chance(25);
        function.begin();
        while !function.choices.is_empty() {
            function.statement();
        }
        // So that every function runs.
        if index > 0 && !function.shared.called.contains(&(index - 1)) {
            function.call_function(index - 1);
        }
        function.finish(ends_in_tail_call);
        if is_reversed {
            function.order[1..].reverse();
        }
        format!("{header} {{\n{}}}\n", function.text())
    }

    /// Puts a number in scope, and a reference if there are such, to make other values from.
    fn begin(&mut self) {
        if self.is_main() {
            self.line("store i32 6, ptr @budget");
        }
        if !self.has(|it| it.is_int() && it.is_scalar()) {
            self.define(I64, "load i64, ptr @first");
        }
        if self.plan.dialect.references && !self.has(|it| it == REFERENCE) {
            self.new_reference();
        }
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for &Label(index) in &self.order {
            let block = &self.blocks[index];
            _ = writeln!(text, "b{index}:");
            if index == 0 {
                text += &self.allocas;
            }
            for (position, Value { ty, name }) in block.phis.iter().enumerate() {
                let edge = |(from, values): &(Label, Vec<Value>)| {
                    format!("[ {}, %b{} ]", values[position].name, from.0)
                };
                let edges = list(block.edges.iter().map(edge));
                _ = writeln!(text, "  {name} = phi {ty} {edges}");
            }
            text += &block.text;
        }
        text
    }

    pub fn signature(&self) -> &'a Signature {
        &self.plan.signatures[self.index]
    }

    pub fn name(&self) -> String {
        if self.is_main() {
            "@main".into()
        } else {
            format!("@f{}", self.index)
        }
    }

    pub fn is_main(&self) -> bool {
        self.index + 1 == self.plan.signatures.len()
    }

    pub fn statement(&mut self) {
        let (_, _, statement) = STATEMENTS[self.choices.weighted(&self.plan.weights)];
        statement(self);
    }

    /// A few statements, one level down.
    pub fn statements(&mut self) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            for _ in 0..self.choices.pick(&[0, 1, 1, 2, 2, 3, 5, 8]) / self.depth.div_ceil(2) {
                self.statement();
            }
            self.depth -= 1;
        }
    }

    pub fn line(&mut self, text: impl Display) {
        let Label(current) = self.current();
        _ = writeln!(self.blocks[current].text, "  {text}");
    }

    pub fn fresh(&mut self, ty: Ty) -> Value {
        self.names += 1;
        Value::new(ty, format_args!("%v{}", self.names))
    }

    /// Writes an instruction that only its maker uses.
    pub fn temporary(&mut self, ty: Ty, text: impl Display) -> Value {
        let value = self.fresh(ty);
        self.line(format_args!("{} = {text}", value.name));
        value
    }

    /// Writes an instruction, and puts it in scope.
    pub fn define(&mut self, ty: Ty, text: impl Display) -> Value {
        let value = self.temporary(ty, text);
        self.offer(value.clone());
        value
    }

    /// As `define`, for a value that its maker is about to use.
    pub fn operand(&mut self, ty: Ty, text: impl Display) -> Value {
        let value = self.define(ty, text);
        self.take(self.values.len() - 1);
        value
    }

    pub fn offer(&mut self, value: Value) {
        self.scope.push(self.values.len());
        self.values.push((value, false));
    }

    pub fn take(&mut self, index: usize) -> Value {
        self.values[index].1 = true;
        self.values[index].0.clone()
    }

    pub fn alloca(&mut self, ty: impl Display, align: u32) -> Value {
        let value = self.fresh(super::OBJECT);
        _ = writeln!(
            self.allocas,
            "  {} = alloca {ty}, align {align}",
            value.name
        );
        value
    }

    /// The values in scope of a wanted type, the latest first.
    pub fn candidates(&self, wanted: impl Fn(Ty) -> bool) -> Vec<usize> {
        let scope = self.scope.iter().rev().copied();
        scope.filter(|&it| wanted(self.values[it].0.ty)).collect()
    }

    pub fn has(&self, wanted: impl Fn(Ty) -> bool) -> bool {
        !self.candidates(wanted).is_empty()
    }

    /// Values made from now on come after this.
    pub fn mark(&self) -> usize {
        self.values.len()
    }

    pub fn unused_since(&self, mark: usize) -> Vec<usize> {
        let scope = self.scope.iter().copied();
        scope
            .filter(|&it| it >= mark && !self.values[it].1)
            .collect()
    }

    /// Takes the addresses since `mark` out of scope, as their object ends.
    pub fn forget_addresses(&mut self, mark: usize) {
        (self.scope).retain(|&it| it < mark || !POINTER.accepts(self.values[it].0.ty));
    }

    fn current(&self) -> Label {
        *self.order.last().expect("there is an entry")
    }

    /// A block with phis of these types.
    pub fn block(&mut self, types: &[Ty]) -> Label {
        let phis = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.blocks.push(Block {
            phis,
            ..Block::default()
        });
        Label(self.blocks.len() - 1)
    }

    /// A block with phis of these types, and a few more.
    pub fn join(&mut self, types: &[Ty]) -> Label {
        let mut types = types.to_vec();
        for _ in 0..self.choices.pick(&[1, 0, 1, 2, 2, 4]) {
            let ty = self.plan.any_type(&mut self.choices);
            let is_derived = ty == REFERENCE && self.choices.chance(60);
            types.push(if is_derived { DERIVED } else { ty });
        }
        self.block(&types)
    }

    /// Limits the scope of a block to what is in scope now, before all its edges are known.
    pub fn confine(&mut self, Label(index): Label) {
        let scope = self.blocks[index]
            .scope
            .get_or_insert_with(|| self.scope.clone());
        scope.retain(|it| self.scope.binary_search(it).is_ok());
    }

    /// Notes an edge, for a terminator that is about to be written. The first phis get `given`.
    pub fn edge(&mut self, to: Label, given: &[Value]) -> Label {
        let from = self.current();
        let parallel = self.blocks[to.0].edges.last().filter(|it| it.0 == from);
        let values = parallel.map(|it| it.1.clone()).unwrap_or_else(|| {
            let types = Vec::from_iter(self.blocks[to.0].phis.iter().map(|it| it.ty));
            let others = types[given.len()..].iter().map(|&ty| self.incoming(ty));
            given.iter().cloned().chain(others).collect()
        });
        self.blocks[to.0].edges.push((from, values));
        self.confine(to);
        to
    }

    pub fn is_reached(&self, Label(index): Label) -> bool {
        !self.blocks[index].edges.is_empty()
    }

    /// Goes on in a block, whose phis it gives.
    pub fn start(&mut self, label: Label) -> Vec<Value> {
        self.order.push(label);
        self.scope = self.blocks[label.0].scope.clone().expect("it has an edge");
        let phis = self.blocks[label.0].phis.clone();
        phis.iter().for_each(|it| self.offer(it.clone()));
        phis
    }

    pub fn jump(&mut self, to: Label, given: &[Value]) {
        self.edge(to, given);
        self.line(format_args!("br {to}"));
    }

    pub fn branch_on(&mut self, condition: &Value, then: Label, otherwise: Label) {
        self.edge(then, &[]);
        self.edge(otherwise, &[]);
        self.write_branch(condition, then, otherwise);
    }

    /// Ends a block whose edges are noted.
    pub fn write_branch(&mut self, condition: &Value, then: Label, otherwise: Label) {
        if self.plan.has_indirect_branches && self.choices.chance(30) {
            let addresses = [then, otherwise]
                .map(|it| format!("ptr blockaddress({}, %b{})", self.name(), it.0));
            let address = self.temporary(
                POINTER,
                format_args!("select {condition}, {}", list(addresses)),
            );
            return self.line(format_args!("indirectbr {address}, [{then}, {otherwise}]"));
        }
        let weights = match self.choices.below(16) {
            15 => r#", !prof !{!"branch_weights", i32 1, i32 2000}"#,
            14 => r#", !prof !{!"branch_weights", i32 2000, i32 1}"#,
            _ => "",
        };
        self.line(format_args!("br {condition}, {then}, {otherwise}{weights}"));
    }

    /// Writes a call of an intrinsic, which it declares. `overloads` go into its name.
    pub fn intrinsic(
        &mut self,
        result: impl Display,
        stem: &str,
        overloads: &[Ty],
        arguments: &[Value],
    ) -> String {
        let suffixes = String::from_iter(overloads.iter().map(|it| format!(".{}", it.suffix())));
        let (callee, types) = (format!("{result} @llvm.{stem}{suffixes}"), arguments.iter());
        self.declare(format_args!("{callee}({})", list(types.map(|it| it.ty))));
        format!("call {callee}({})", list(arguments))
    }

    pub fn declare(&mut self, function: impl Display) {
        self.shared
            .definitions
            .insert(format!("declare {function}\n"));
    }
}
