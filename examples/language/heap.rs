//! A copying collector for lists.

use std::ptr;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cell {
    pub tail: *mut Cell,
    pub head: i64,
    has_moved: bool,
}

#[derive(Default)]
pub struct Heap {
    /// It never grows in place, so cells stay where they are until a collection.
    space: Vec<Cell>,
    pub collections: usize,
}

/// Gives the new address of a list.
pub type Relocate<'a> = dyn FnMut(*mut Cell) -> *mut Cell + 'a;

impl Heap {
    /// Makes a cell with an empty tail. If there is no room, `update_roots` must apply its argument
    /// to every list that is still needed.
    pub fn allocate(&mut self, head: i64, update_roots: impl FnOnce(&mut Relocate)) -> *mut Cell {
        if self.space.len() == self.space.capacity() {
            self.collect(update_roots);
        }
        self.push(Cell {
            tail: ptr::null_mut(),
            head,
            has_moved: false,
        })
    }

    fn collect(&mut self, update_roots: impl FnOnce(&mut Relocate)) {
        // Little spare room, so that the example collects often.
        let room = Vec::with_capacity(self.space.len() + 64);
        let mut old = std::mem::replace(&mut self.space, room);
        update_roots(&mut |list| self.evacuate(list));
        let mut scanned = 0;
        while scanned < self.space.len() {
            let cell = self.space.as_mut_ptr().wrapping_add(scanned);
            // SAFETY: the cell is in the new space.
            unsafe { (*cell).tail = self.evacuate((*cell).tail) };
            scanned += 1;
        }
        // A stale reference would now give a wrong sum.
        old.iter_mut().for_each(|cell| cell.head = 0);
        self.collections += 1;
    }

    fn evacuate(&mut self, list: *mut Cell) -> *mut Cell {
        // SAFETY: a list is null or a cell of the old space.
        let Some(cell) = (unsafe { list.as_mut() }) else {
            return list;
        };
        if !cell.has_moved {
            cell.tail = self.push(*cell);
            cell.has_moved = true;
        }
        cell.tail
    }

    fn push(&mut self, cell: Cell) -> *mut Cell {
        self.space.push(cell);
        self.space.as_mut_ptr().wrapping_add(self.space.len() - 1)
    }
}
