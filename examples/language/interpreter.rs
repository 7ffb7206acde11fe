//! Runs bytecode from any point, with numbers of 64 bits.

use crate::bytecode::{Function, Op};
use crate::heap::{Cell, Heap};

#[derive(Clone, Copy)]
pub enum Value {
    Number(i64),
    List(*mut Cell),
}

pub struct Frame {
    pub function: usize,
    /// The next operation.
    pub pc: usize,
    pub stack: Vec<Value>,
}

/// Runs `frames`, of which the last is the innermost, until the first returns.
pub fn finish(
    functions: &[Function],
    heap: &mut Heap,
    mut frames: Vec<Frame>,
) -> Result<i64, &'static str> {
    loop {
        let frame = frames.last_mut().expect("the first frame ends the loop");
        let op = functions[frame.function].code[frame.pc];
        frame.pc += 1;
        let value = match op {
            Op::Number(number) => Value::Number(number.into()),
            Op::Nil => Value::List(std::ptr::null_mut()),
            Op::Argument(index) => frame.stack[index],
            Op::Add => frame.arithmetic(i64::checked_add)?,
            Op::Sub => frame.arithmetic(i64::checked_sub)?,
            Op::Mul => frame.arithmetic(i64::checked_mul)?,
            Op::Head => Value::Number(frame.pop_cell()?.head),
            Op::Tail => Value::List(frame.pop_cell()?.tail),
            Op::Cons => cons(heap, &mut frames),
            Op::Jump(target) => {
                frame.pc = target;
                continue;
            }
            Op::JumpUnless(target) => {
                if frame.pop().bits() == 0 {
                    frame.pc = target;
                }
                continue;
            }
            Op::Call(function) => {
                let kept = frame.stack.len() - functions[function].parameters.len();
                let (pc, stack) = (0, frame.stack.split_off(kept));
                frames.push(Frame {
                    function,
                    pc,
                    stack,
                });
                continue;
            }
            Op::Return => {
                let result = frame.pop();
                frames.pop();
                result
            }
        };
        match frames.last_mut() {
            Some(frame) => frame.stack.push(value),
            None => return Ok(value.bits()),
        }
    }
}

fn cons(heap: &mut Heap, frames: &mut [Frame]) -> Value {
    // The tail stays on the stack for now, where the collector updates it.
    let cell = heap.allocate(0, |relocate| {
        for value in frames.iter_mut().flat_map(|frame| &mut frame.stack) {
            if let Value::List(list) = value {
                *list = relocate(*list);
            }
        }
    });
    let frame = frames.last_mut().expect("a frame is running");
    // SAFETY: the cell is new.
    unsafe { ((*cell).tail, (*cell).head) = (frame.pop().bits() as *mut Cell, frame.pop().bits()) };
    Value::List(cell)
}

impl Value {
    fn bits(self) -> i64 {
        match self {
            Self::Number(number) => number,
            Self::List(list) => list as i64,
        }
    }
}

impl Frame {
    fn pop(&mut self) -> Value {
        self.stack.pop().expect("the parser counts operands")
    }

    fn pop_cell(&mut self) -> Result<Cell, &'static str> {
        // SAFETY: the parser checks that this is a list.
        let cell = unsafe { (self.pop().bits() as *const Cell).as_ref() };
        cell.copied().ok_or("the list is empty")
    }

    fn arithmetic(&mut self, apply: fn(i64, i64) -> Option<i64>) -> Result<Value, &'static str> {
        let (right, left) = (self.pop().bits(), self.pop().bits());
        apply(left, right).map(Value::Number).ok_or("overflow")
    }
}
