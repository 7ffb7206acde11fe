//! Deoptimization states, guards and safepoints.

use super::function::Function;
use super::types::{I1, I32, I64, REFERENCE, Ty, Value, list};
use crate::behaviour::REFERENCE_TAG;

impl Function<'_> {
    fn serial(&mut self) -> usize {
        self.shared.serial += 1;
        self.shared.serial
    }

    /// A `"deopt"` bundle, in the layout that [`crate::behaviour`] reads.
    pub fn state(&mut self) -> String {
        let is_recordable = |ty: Ty| {
            ty.is_scalar() && ty.width() <= 64 && (ty.holds_references() || !ty.is_address())
        };
        let mut values = Vec::new();
        for _ in 0..self.choices.pick(&[1, 0, 1, 2, 2, 3, 6]) {
            let value = self.existing(is_recordable).unwrap_or(Value::int(I32, 7));
            let value = if self.choices.chance(15) {
                self.constant(value.ty)
            } else {
                value
            };
            let kind = if value.ty.holds_references() {
                REFERENCE_TAG
            } else {
                value.ty.width()
            };
            let tag = (self.serial() as i128) << 8 | i128::from(kind);
            values.extend([Value::int(I32, tag), value]);
        }
        format!(r#""deopt"({})"#, list(values))
    }

    /// A check that mostly passes.
    pub fn check(&mut self) {
        match self.choices.chance(30) {
            true => self.null_check(false),
            false => self.range_checks(false),
        }
    }

    /// That a number is not one particular other.
    pub fn null_check(&mut self, is_intrinsic: bool) {
        let value = self.any_int();
        let other = self.value_or_constant(value.ty, 90);
        let condition = self.operand(I1, format_args!("icmp ne {value}, {}", other.name));
        self.guard(&condition, is_intrinsic);
    }

    /// Of a few neighbouring indices.
    pub fn range_checks(&mut self, is_intrinsic: bool) {
        let (index, length) = match self.counters.is_empty() {
            true => (self.small(I32, 7), self.value(I32)),
            false if is_intrinsic => self.counters[self.counters.len() - 1].clone(),
            false => self.choices.pick(&self.counters),
        };
        for _ in 0..self.choices.pick(&[1, 1, 2, 3]) {
            let index = match self.choices.pick(&[0, 0, 1, 2, 0, 1, 3, -1]) {
                0 => index.clone(),
                offset => self.binary("add", &index, &Value::int(index.ty, offset)),
            };
            let (name, length) = (&index.name, &length.name);
            let text = match self.choices.below(8) {
                7 => format!("icmp sge {index}, 0"),
                6 => format!("icmp slt {index}, {length}"),
                5 => format!("icmp ugt {} {length}, {name}", index.ty),
                4 => format!("icmp ule {index}, {length}"),
                _ => format!("icmp ult {index}, {length}"),
            };
            let condition = self.operand(I1, text);
            self.guard(&condition, is_intrinsic);
            if self.choices.chance(30) {
                self.read();
            }
        }
    }

    /// Deoptimizes unless `condition` holds.
    fn guard(&mut self, condition: &Value, is_intrinsic: bool) {
        let (reason, state) = (Value::int(I64, self.serial() as i128), self.state());
        let mut condition = condition.clone();
        match if is_intrinsic {
            0
        } else {
            self.choices.below(4)
        } {
            0 | 1 => {
                self.declare("void @llvm.experimental.guard(i1, ...)");
                let call = "call void (i1, ...) @llvm.experimental.guard";
                return self.line(format_args!("{call}({condition}, {reason}) [ {state} ]"));
            }
            2 => {
                let text = self.intrinsic(I1, "experimental.widenable.condition", &[], &[]);
                let widenable = self.temporary(I1, text);
                condition = self.temporary(I1, format_args!("and {condition}, {}", widenable.name));
            }
            _ => {}
        }
        let (onward, exit) = (self.block(&[]), self.block(&[]));
        let [onward, exit] = [onward, exit].map(|it| self.edge(it, &[]));
        self.line(format_args!("br {condition}, {onward}, {exit}"));
        self.start(exit);
        let result = self.signature().result;
        let suffix = result.map_or("isVoid".into(), Ty::suffix);
        let (ty, callee) = (
            self.signature().result_type(),
            "@llvm.experimental.deoptimize",
        );
        self.declare(format_args!("{ty} {callee}.{suffix}(...)"));
        self.return_call(format!(
            "call {ty} (...) {callee}.{suffix}({reason}) [ {state} ]"
        ));
        self.start(onward);
    }

    pub fn inspect(&mut self) {
        self.call_runtime(None, "@inspect()");
    }

    pub fn new_reference(&mut self) {
        let index = self.value_or_constant(I64, 70);
        self.call_runtime(Some(REFERENCE), &format!("@object({index})"));
    }

    pub fn safepoint(&mut self) {
        match self.choices.below(5) {
            0 | 1 => self.call_runtime(None, "@collect()"),
            2 => self.call_runtime(None, "@gc.safepoint_poll()"),
            _ => self.new_reference(),
        }
    }
}
