//! Encodes a function's part of `.gcc_except_table`, which its personality routine reads.
//!
//! The layout is a header, the call sites, the chains of actions, the types from the last to the
//! first, and the filters.

use gimli::constants::{DW_EH_PE_omit, DW_EH_PE_uleb128};
use gimli::leb128::write::{signed, uleb128_size};
use rustc_hash::FxHashMap;
use sheaf_core::ir::Global;

use super::frame::DISTANCE_TO_SLOT;
use super::push_uleb;
use crate::code::{Clause, Exceptions, LandingPad};

/// An exception table.
#[derive(Debug)]
pub(crate) struct Table {
    pub bytes: Vec<u8>,
    /// The fields that hold the distance to a slot with the address of a type info.
    pub types: Vec<(u32, Global)>,
}

/// The table of a function of `size` bytes.
pub(crate) fn table(exceptions: &Exceptions, size: u32) -> Table {
    let mut actions = Actions {
        exceptions,
        known: FxHashMap::default(),
        chains: Vec::new(),
        filters: Vec::new(),
    };
    // A call that no entry covers ends the program, so the gaps get entries without a pad.
    let mut sites = Vec::new();
    let mut covered = 0;
    let mut add_site = |end: u32, pad: u32, action: u32| {
        if end > covered {
            for field in [covered, end - covered, pad, action] {
                push_uleb(&mut sites, field);
            }
            covered = end;
        }
    };
    for site in &exceptions.call_sites {
        let pad = &exceptions.pads[site.pad as usize];
        add_site(site.offset, 0, 0);
        add_site(site.end, pad.offset, actions.of(pad));
    }
    add_site(size, 0, 0);

    let mut bytes = vec![DW_EH_PE_omit.0];
    if exceptions.types.is_empty() && actions.filters.is_empty() {
        bytes.push(DW_EH_PE_omit.0);
    } else {
        let site_bytes = 1 + uleb128_size(sites.len() as u64) + sites.len();
        let to_end_of_types = site_bytes + actions.chains.len() + 4 * exceptions.types.len();
        bytes.push(DISTANCE_TO_SLOT);
        push_uleb(&mut bytes, to_end_of_types as u32);
    }
    bytes.push(DW_EH_PE_uleb128.0);
    push_uleb(&mut bytes, sites.len() as u32);
    bytes.extend(sites);
    bytes.extend(actions.chains);
    let mut types = Vec::new();
    for type_info in exceptions.types.iter().rev() {
        types.extend(type_info.map(|global| (bytes.len() as u32, global)));
        bytes.extend([0; 4]);
    }
    bytes.extend(actions.filters);
    Table { bytes, types }
}

struct Actions<'a> {
    exceptions: &'a Exceptions,
    /// Where the action with each selector and successor starts, plus one. Chains share their tails.
    known: FxHashMap<(i64, u32), u32>,
    chains: Vec<u8>,
    filters: Vec<u8>,
}

impl Actions<'_> {
    /// Where the chain of `pad` starts, plus one; or zero if it only cleans up.
    fn of(&mut self, pad: &LandingPad) -> u32 {
        let clauses = &self.exceptions.clauses[pad.clauses.range()];
        let mut next = 0;
        if pad.is_cleanup && !clauses.is_empty() {
            next = self.link(0, next);
        }
        for &clause in clauses.iter().rev() {
            let selector = match clause {
                Clause::Catch(selector) => selector.into(),
                Clause::Filter(types) => {
                    let selector = -1 - self.filters.len() as i64;
                    for &allowed in &self.exceptions.filters[types.range()] {
                        push_uleb(&mut self.filters, allowed);
                    }
                    self.filters.push(0);
                    selector
                }
            };
            next = self.link(selector, next);
        }
        next
    }

    fn link(&mut self, selector: i64, next: u32) -> u32 {
        let chains = &mut self.chains;
        *self.known.entry((selector, next)).or_insert_with(|| {
            let start = chains.len() as u32 + 1;
            signed(chains, selector).expect("a vector takes any write");
            let distance = match next {
                0 => 0,
                _ => i64::from(next) - 1 - chains.len() as i64,
            };
            signed(chains, distance).expect("a vector takes any write");
            start
        })
    }
}
