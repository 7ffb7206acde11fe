//! Small stack objects that are only accessed at constant offsets, so that `sroa` can split them.

use super::function::Function;
use super::types::{I1, I8, I64, OBJECT, POINTER, Value};

impl Function<'_> {
    pub fn record_operation(&mut self) {
        if self.records.is_empty() || self.choices.chance(12) {
            let size = self.choices.pick(&[16, 8, 24, 4, 12, 32]);
            let record = self.alloca(format_args!("[{size} x i8]"), 8);
            let source = self.value(OBJECT);
            self.set_or_copy(record.clone(), source, Value::int(I64, size as i128));
            self.records.push((record, size));
        }
        let (ty, kind) = (self.plain_type(), self.choices.below(8));
        let size = match kind {
            0..6 => ty.plain_size().expect("a plain type") as usize,
            _ => self.choices.pick(&[8, 4, 16, 12, 3, 24, 32]),
        };
        let Some(mut address) = self.field(size) else {
            return;
        };
        if self.choices.chance(6)
            && let Some(other) = self.field(size)
        {
            let condition = self.value(I1);
            address = self.temporary(
                POINTER,
                format_args!("select {condition}, {address}, {other}"),
            );
        }
        match kind {
            0..3 => _ = self.define(ty, format_args!("load {ty}, {address}, align 1")),
            3..6 => {
                let value = self.value_or_constant(ty, 25);
                self.line(format_args!("store {value}, {address}, align 1"));
            }
            _ => {
                let other = self.field(size).filter(|_| self.choices.chance(50));
                let mut sides = [address, other.unwrap_or_else(|| self.value(OBJECT))];
                sides.rotate_left(self.choices.below(2));
                let [target, source] = sides;
                self.set_or_copy(target, source, Value::int(I64, size as i128));
            }
        }
    }

    /// The address of `size` bytes in some record, mostly at a multiple of that size.
    fn field(&mut self, size: usize) -> Option<Value> {
        let (record, room) = self.choices.pick(&self.records);
        let offset = self.choices.below(room.checked_sub(size)? + 1);
        let offset = offset
            - if self.choices.chance(20) {
                0
            } else {
                offset % size
            };
        let text = format!("getelementptr inbounds {I8}, {record}, i64 {offset}");
        Some(self.temporary(POINTER, text))
    }
}
