//! Fills in the operands of an assembly statement, and leaves a placeholder for its bytes.

use super::Emitter;
use super::instructions::register;
use crate::machine::{Constraint, Operand};
use crate::x64::assembly::Location;
use crate::x64::instruction::{Instruction, Memory};

impl Emitter<'_> {
    pub(super) fn assembly(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let reused = operands
            .iter()
            .find(|it| it.constraint == Constraint::Reuse);
        if let Some((&output, &input)) = reused.zip(operands.iter().find(|it| it.is_use())) {
            let bytes = self.function.values[input.value].bytes;
            self.copy(bytes, register(output), register(input));
        }
        let (statement, start) = (
            &self.plan.statements[instruction.immediate as usize],
            self.offset(),
        );
        if !statement.is_blank() {
            let locate = |memory: Memory, first: usize| {
                let (location, symbol) = self.locate(&memory, &operands[first..]);
                Location {
                    base: location.base,
                    index: location.index,
                    symbol: symbol.map(|(target, _)| target),
                    displacement: symbol.map_or(location.displacement, |_| memory.displacement),
                }
            };
            let rendered = statement.render(start, |index| register(operands[index]), locate);
            self.code.assembly.push(rendered);
            self.code.text.push(0);
        }
        self.last_call = (start, self.offset());
    }
}
