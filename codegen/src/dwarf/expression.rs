//! Turns a `!DIExpression` into DWARF's operations.

use gimli::constants::*;
use gimli::write::Expression;
use sheaf_core::debug_info::{DebugNode, operation};

/// The bits of a variable that an expression gives, if not all: their offset and count.
pub(super) fn fragment(expression: &DebugNode) -> Option<(u64, u64)> {
    let mut numbers = expression.numbers();
    while let Some(code) = numbers.next() {
        if code == operation::FRAGMENT {
            return numbers.next().zip(numbers.next());
        }
        numbers
            .by_ref()
            .take(operation::argument_count(code))
            .count();
    }
    None
}

/// Appends the operations before any fragment. `None` if DWARF has no word for one.
pub(super) fn append(expression: &DebugNode, out: &mut Expression) -> Option<()> {
    let mut numbers = expression.numbers();
    while let Some(code) = numbers.next().filter(|&code| code != operation::FRAGMENT) {
        match DwOp(code.try_into().ok()?) {
            DW_OP_constu => out.op_constu(numbers.next()?),
            DW_OP_consts => out.op_consts(numbers.next()? as i64),
            DW_OP_plus_uconst => out.op_plus_uconst(numbers.next()?),
            DW_OP_deref_size => out.op_deref_size(numbers.next()? as u8),
            plain if operation::argument_count(code) == 0 => out.op(plain),
            _ => return None,
        }
    }
    Some(())
}

/// A location made of `parts`, each an expression and what it starts from. `None` if one of them
/// cannot be written.
pub(super) fn location<T>(
    parts: &mut [(&DebugNode, T)],
    start: impl Fn(&T, &mut Expression),
) -> Option<Expression> {
    parts.sort_by_key(|(expression, _)| fragment(expression));
    let (mut out, mut covered) = (Expression::new(), 0);
    let piece = |out: &mut Expression, bits: u64| match bits % 8 {
        0 => out.op_piece(bits / 8),
        _ => out.op_bit_piece(bits, 0),
    };
    for (expression, base) in parts {
        let fragment = fragment(expression);
        match fragment {
            Some((offset, _)) if offset < covered => continue,
            Some((offset, _)) if offset > covered => piece(&mut out, offset - covered),
            _ => {}
        }
        start(base, &mut out);
        append(expression, &mut out)?;
        let Some((offset, bits)) = fragment else {
            break;
        };
        piece(&mut out, bits);
        covered = offset.saturating_add(bits);
    }
    Some(out)
}
