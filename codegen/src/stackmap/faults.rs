//! Encodes `.llvm_faultmaps`, version 1.

use crate::code::Fault;

const VERSION: u32 = 1;

/// A table for `functions`, and where it holds the address of each.
pub(crate) fn table(functions: &[&[Fault]]) -> (Vec<u8>, Vec<u32>) {
    let mut words = vec![VERSION, functions.len() as u32];
    let mut address_fields = Vec::new();
    for faults in functions {
        address_fields.push(4 * words.len() as u32);
        words.extend([0, 0, faults.len() as u32, 0]);
        words.extend((faults.iter()).flat_map(|it| [it.kind as u32, it.offset, it.handler]));
    }
    let bytes = words.into_iter().flat_map(u32::to_le_bytes).collect();
    (bytes, address_fields)
}
