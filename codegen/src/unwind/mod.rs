//! The tables that unwinding reads: `.eh_frame` and `.gcc_except_table`.

pub(crate) mod exceptions;
pub(crate) mod frame;
#[cfg(test)]
mod tests;

#[inline]
fn push_uleb(out: &mut Vec<u8>, value: u32) {
    if value < 0x80 {
        return out.push(value as u8);
    }
    gimli::leb128::write::unsigned(out, value.into()).expect("a vector takes any write");
}

fn push_word(out: &mut Vec<u8>, value: u32) {
    out.extend(value.to_le_bytes());
}
