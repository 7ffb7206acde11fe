//! Branches, switches, loops and exceptions. After each statement the code can be reached.

use std::collections::BTreeSet;

use super::function::{Function, Label};
use super::types::{DERIVED, I1, I32, I64, OBJECT, POINTER, REFERENCE, Ty, Value};

impl Function<'_> {
    /// Fills `block` with statements, which may leave for `exit` at any depth.
    fn arm(&mut self, block: Label, exit: Label) -> Vec<Value> {
        let mark = self.mark();
        let phis = self.start(block);
        self.exits.push(exit);
        self.statements();
        self.exits.pop();
        // What is left unused here is likely to go into a phi.
        if self.choices.chance(50) {
            self.retire(mark);
        }
        phis
    }

    pub fn branch(&mut self) {
        let mut condition = self.condition();
        if self.choices.chance(5) {
            let arguments = [condition, self.constant(I1)];
            let text = self.intrinsic(I1, "expect", &[I1], &arguments);
            condition = self.temporary(I1, text);
        }
        let (then, join) = (self.block(&[]), self.join(&[]));
        let otherwise = if self.choices.chance(50) {
            self.block(&[])
        } else {
            join
        };
        self.branch_on(&condition, then, otherwise);
        for block in [then, otherwise].into_iter().filter(|&it| it != join) {
            self.arm(block, join);
            self.jump(join, &[]);
        }
        self.start(join);
    }

    pub fn switch(&mut self) {
        let ty = self.int_type();
        let mask = self.choices.pick(&[7, 3, 15, 31, 63, 255]);
        let (mut value, mut low) = (self.small(ty, mask), 0);
        match self.choices.below(4) {
            2 => value = self.value(ty),
            3 => {
                low = self.number(ty.width());
                value = self.binary("add", &value, &Value::int(ty, low));
            }
            _ => {}
        }
        // Arms that only choose constants become tables.
        let (is_table, result) = (self.choices.chance(35), self.int_type());
        let join = if is_table {
            self.block(&[result])
        } else {
            self.join(&[])
        };
        let arms = Vec::from_iter((0..1 + self.choices.below(6)).map(|_| self.block(&[])));
        let (never, mut targets) = (self.block(&[]), arms.clone());
        if !is_table {
            targets.extend(self.exits.last().into_iter().chain([&join]));
        }
        let default = if self.choices.chance(15) {
            never
        } else {
            self.choices.pick(&targets)
        };
        let (mut cases, mut seen) = (String::new(), BTreeSet::new());
        let (step, mut number) = (self.choices.pick(&[1, 1, 2, 9]), low);
        for index in 0..arms.len() + self.choices.pick(&[0, 2, 5, 12]) {
            let case = match self.choices.chance(8) {
                true => self.constant(ty),
                false => Value::int(ty, number),
            };
            number = number.wrapping_add(1 + self.choices.below(step) as i128);
            if seen.insert(case.name.clone()) {
                let target = arms
                    .get(index)
                    .copied()
                    .unwrap_or_else(|| self.choices.pick(&targets));
                cases += &format!(" {case}, {}", self.edge(target, &[]));
            }
        }
        self.edge(default, &[]);
        self.line(format_args!("switch {value}, {default} [{cases} ]"));
        if self.is_reached(never) {
            self.start(never);
            self.line("unreachable");
        }
        let (first, stride) = (self.number(result.width()), self.number(result.width()));
        let is_linear = self.choices.chance(30);
        for (index, &arm) in arms.iter().enumerate() {
            if !self.is_reached(arm) {
                continue;
            }
            if is_table {
                self.start(arm);
                let linear = Value::int(
                    result,
                    first.wrapping_add(stride.wrapping_mul(index as i128)),
                );
                let value = if is_linear {
                    linear
                } else {
                    self.constant(result)
                };
                self.jump(join, &[value]);
            } else {
                self.arm(arm, join);
                let next = arms.get(index + 1).filter(|_| self.choices.chance(25));
                self.jump(*next.unwrap_or(&join), &[]);
            }
        }
        self.start(join);
    }

    /// If it `is_checked`, it has the shape whose range checks can be hoisted.
    pub fn counted_loop(&mut self, is_checked: bool) {
        let ty = self
            .choices
            .pick(&[I32, I64, I32, I64, Ty::int(8), Ty::int(16)]);
        let (step, tests_first) = (
            self.choices.pick(&[1, 1, 1, -1, -1, 2, -3]),
            self.choices.chance(50),
        );
        let [mut first, mut end] = self.bounds(ty, step, tests_first);
        let length = match self.choices.below(4) {
            0 => end.clone(),
            1 => Value::int(ty, self.choices.pick(&[8, 5, 64])),
            2 => {
                let margin = Value::int(ty, self.choices.pick(&[1, -1, 2]));
                self.binary("add", &end, &margin)
            }
            _ => {
                let length = self.small(ty, 15);
                self.binary("add", &length, &Value::int(ty, 5))
            }
        };
        let predicates = match step > 0 {
            true => [
                ("slt", "sge"),
                ("ult", "uge"),
                ("ne", "eq"),
                ("sle", "sgt"),
                ("ule", "ugt"),
            ],
            false => [
                ("sgt", "sle"),
                ("ne", "eq"),
                ("sge", "slt"),
                ("sgt", "sle"),
                ("ugt", "ule"),
            ],
        };
        if step < 0 {
            std::mem::swap(&mut first, &mut end);
        }
        let (predicate, inverse) = self.choices.pick(&predicates);
        let is_inverted = self.choices.chance(30);
        let test = |this: &mut Self, counter: &Value, stay: Label, exit: Label| {
            let predicate = if is_inverted { inverse } else { predicate };
            let test = this.temporary(I1, format_args!("icmp {predicate} {counter}, {}", end.name));
            let (then, otherwise) = if is_inverted {
                (exit, stay)
            } else {
                (stay, exit)
            };
            this.write_branch(&test, then, otherwise);
        };

        // A second variable that steps through an object.
        let cursor = self.choices.chance(35).then(|| {
            let object = self.existing(|it| matches!(it, OBJECT | REFERENCE));
            object.unwrap_or_else(|| self.constant(OBJECT))
        });
        let cursor_type = |it: &Value| if it.ty == OBJECT { POINTER } else { DERIVED };
        let types = Vec::from_iter([ty].into_iter().chain(cursor.iter().map(cursor_type)));
        let is_idiom = !is_checked && self.choices.chance(15);
        let header = if is_idiom {
            self.block(&types)
        } else {
            self.join(&types)
        };
        let exit = if self.choices.chance(30) {
            self.join(&[])
        } else {
            self.block(&[])
        };
        let (body, latch) = (self.block(&[]), self.block(&[]));
        let element = Ty::int(self.choices.pick(&[8, 32, 64, 16]));
        let operands = [
            self.value(OBJECT),
            self.value(OBJECT),
            self.value_or_constant(element, 70),
        ];
        if is_checked && self.choices.chance(70) {
            self.null_check(true);
        }
        self.jump(header, &Vec::from_iter([first].into_iter().chain(cursor)));

        let mark = self.mark();
        let phis = self.start(header);
        (mark..mark + types.len()).for_each(|it| _ = self.take(it));
        if tests_first {
            self.edge(body, &[]);
            self.edge(exit, &[]);
            test(self, &phis[0], body, exit);
            self.start(body);
        }
        if is_idiom {
            self.fill_or_copy(&phis[0], operands);
        } else {
            self.counters.push((phis[0].clone(), length));
            self.exits.extend([exit, latch]);
            if is_checked {
                self.range_checks(true);
            } else {
                if self.plan.dialect.states && self.choices.chance(50) {
                    self.check();
                }
                self.statements();
            }
            self.statements();
            if self.choices.chance(40) {
                self.retire(mark);
            }
            self.exits.truncate(self.exits.len() - 2);
            self.counters.pop();
        }
        self.jump(latch, &[]);

        self.start(latch);
        let flags = self.choices.pick(&["nsw", "", "nuw nsw", "nuw"]);
        let mut next = vec![self.operand(ty, format_args!("add {flags} {}, {step}", phis[0]))];
        if types.len() > 1 {
            next.push(self.offset(&element.to_string(), &phis[1], "i64 1"));
        }
        if tests_first {
            self.jump(header, &next);
        } else {
            self.edge(header, &next);
            self.edge(exit, &[]);
            let tested = if self.choices.chance(20) {
                &phis[0]
            } else {
                &next[0]
            };
            test(self, tested, header, exit);
        }
        self.start(exit);
    }

    /// The lower and the upper end of a counter that takes a few steps.
    fn bounds(&mut self, ty: Ty, step: i128, may_be_idle: bool) -> [Value; 2] {
        let largest = i128::MAX >> (128 - ty.width());
        let low = self
            .choices
            .pick(&[0, 0, 0, 0, 1, 2, -2, largest - 8, -9, !largest]);
        let fewest = i128::from(!may_be_idle);
        if self.choices.chance(45) {
            let trips = fewest + self.choices.pick(&[3, 0, 1, 2, 4, 7, 8]);
            return [low, low + trips * step.abs()].map(|it| Value::int(ty, it));
        }
        let mut distance = self.small(ty, 7);
        for (opcode, number, neutral) in [("add", fewest, 0), ("mul", step.abs(), 1)] {
            if number != neutral {
                distance = self.binary(opcode, &distance, &Value::int(ty, number));
            }
        }
        let low = match self.choices.chance(25) {
            true => self.small(ty, 3),
            false if low == 0 => return [Value::int(ty, 0), distance],
            false => Value::int(ty, low),
        };
        [low.clone(), self.binary("add", &distance, &low)]
    }

    /// The whole body of a loop that may become a `memset` or a `memcpy`.
    fn fill_or_copy(&mut self, counter: &Value, [target, source, mut value]: [Value; 3]) {
        let (ty, index) = (value.ty, self.convert(counter.clone(), I64));
        if self.choices.chance(50) {
            let source = self.offset(&ty.to_string(), &source, &index);
            value = self.temporary(ty, format_args!("load {ty}, {source}"));
        }
        let target = self.offset(&ty.to_string(), &target, &index);
        self.line(format_args!("store {value}, {target}"));
    }

    /// Blocks that jump to each other and can each be entered, until a count runs out.
    pub fn irreducible_loop(&mut self) {
        let blocks = Vec::from_iter((0..2 + self.choices.below(3)).map(|_| self.join(&[I32])));
        let exit = self.join(&[]);
        blocks.iter().for_each(|&it| self.confine(it));
        self.dispatch([blocks[0], blocks[1]], &Value::int(I32, 0));
        for (index, &block) in blocks.iter().enumerate() {
            let count = self.arm(block, exit).swap_remove(0);
            let count = self.temporary(I32, format_args!("add {count}, 1"));
            let limit = self.choices.pick(&[5, 3, 9]);
            let is_early = self.temporary(I1, format_args!("icmp ult {count}, {limit}"));
            let onward = self.block(&[]);
            self.branch_on(&is_early, onward, exit);
            self.start(onward);
            let other = self.choices.pick(&blocks);
            self.dispatch([blocks[(index + 1) % blocks.len()], other], &count);
        }
        self.start(exit);
    }

    fn dispatch(&mut self, targets: [Label; 2], count: &Value) {
        let condition = self.condition();
        let [then, otherwise] = targets.map(|it| self.edge(it, std::slice::from_ref(count)));
        self.write_branch(&condition, then, otherwise);
    }

    /// Runs `body` on a side path, which it must end.
    pub fn aside(&mut self, condition: &Value, body: impl FnOnce(&mut Self)) {
        let (side, onward) = (self.block(&[]), self.block(&[]));
        self.branch_on(condition, side, onward);
        self.start(side);
        body(self);
        self.start(onward);
    }

    /// A `break`, a `continue` or an early return.
    pub fn leave(&mut self) {
        let condition = self.condition();
        if !self.exits.is_empty() && !self.choices.chance(25) {
            let (exit, onward) = (self.choices.pick(&self.exits), self.block(&[]));
            self.branch_on(&condition, exit, onward);
            self.start(onward);
        } else if self.choices.chance(20) {
            self.aside(&condition, |it| it.line("unreachable"));
        } else {
            let is_tail_call = self.choices.chance(30);
            self.aside(&condition, |it| it.finish(is_tail_call));
        }
    }

    pub fn catch(&mut self) {
        let (pad, join) = (self.join(&[]), self.join(&[]));
        let outer = self.pad.replace(pad);
        self.exits.push(join);
        self.statements();
        self.call();
        self.statements();
        self.exits.pop();
        self.pad = outer;
        self.jump(join, &[]);
        if self.is_reached(pad) {
            let mark = self.mark();
            self.start(pad);
            let clause = self.choices.pick(&["catch ptr null", "cleanup"]);
            let ty = Ty::Pair(POINTER.lane(), I32.lane());
            let exception = self.temporary(ty, format_args!("landingpad {ty} {clause}"));
            self.statements();
            self.retire(mark);
            // The runtime has one exception, so a pad that catches another before it resumes is fine.
            match clause == "cleanup" {
                true => self.line(format_args!("resume {exception}")),
                false => self.jump(join, &[]),
            }
        }
        self.start(join);
    }

    pub fn throw(&mut self) {
        let condition = self.condition();
        self.aside(&condition, |it| {
            it.call_runtime(None, "@raise()");
            it.line("unreachable");
        });
    }
}
