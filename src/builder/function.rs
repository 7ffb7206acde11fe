//! The state of one function under construction: its blocks, its values and its first misuse.

use std::cell::{RefCell, RefMut};
use std::ops::{Deref, DerefMut};
use std::panic::Location;

use sheaf_core::ir::{self, Body, Global, Inst};
use sheaf_core::store::Handle;
use sheaf_core::verify;
use sheaf_core::{Error, ErrorKind, Origin};

use super::variables::History;
use super::{ModuleBuilder, Owner, Symbol, Type};

/// A value of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    owner: Owner,
    /// `None` if it came from a misuse, or from a call that gives nothing.
    value: Option<ir::Value>,
}

/// A basic block of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    owner: Owner,
    block: ir::Block,
}

/// Adds instructions to the end of the current block. See [`ModuleBuilder::define`].
///
/// Its methods take `&self`, so that calls can nest: `b.ret(b.add(x, b.get(y)))`.
pub struct FunctionBuilder<'a> {
    parent: &'a ModuleBuilder,
    pub(super) owner: Owner,
    /// It holds no reference, so that `&FunctionBuilder` needs only one lifetime.
    draft: RefCell<Draft>,
}

pub(super) type Checked<T> = Result<T, &'static str>;

/// What one operation works on.
pub(super) struct State<'a> {
    parent: &'a ModuleBuilder,
    pub module: &'a ir::Module,
    owner: Owner,
    draft: RefMut<'a, Draft>,
}

impl Deref for State<'_> {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.draft
    }
}

impl DerefMut for State<'_> {
    fn deref_mut(&mut self) -> &mut Draft {
        &mut self.draft
    }
}

pub(super) struct Draft {
    pub body: Body,
    pub current: ir::Block,
    pub variables: Vec<History>,
    /// Where each operation was asked for. The origin of an instruction is an index into this.
    places: Vec<&'static Location<'static>>,
    misuse: Option<Error>,
}

impl<'a> FunctionBuilder<'a> {
    pub(super) fn new(parent: &'a ModuleBuilder, function: Global) -> Self {
        const TYPICAL_SIZE: usize = 64;
        let module = parent.module();
        let signature = module.types.signature(module.globals[function].value_type);
        let mut body = Body::with_capacity(function, &signature.parameters, TYPICAL_SIZE);
        let draft = Draft {
            current: body.append_block(),
            body,
            variables: Vec::new(),
            places: Vec::with_capacity(2 * TYPICAL_SIZE),
            misuse: None,
        };
        Self {
            parent,
            owner: Owner::unique(),
            draft: draft.into(),
        }
    }

    fn state(&self) -> State<'_> {
        State {
            parent: self.parent,
            module: self.parent.module(),
            owner: self.owner,
            draft: self.draft.borrow_mut(),
        }
    }

    /// Does one operation, and remembers where it was asked for and whether it was a misuse.
    #[track_caller]
    pub(super) fn attempt<T>(&self, work: impl FnOnce(&mut State<'_>) -> Checked<T>) -> Option<T> {
        let state = &mut self.state();
        let (first_new, origin) = (state.body.inst_bound(), Origin::at(state.places.len()));
        state.places.push(Location::caller());
        let result = work(state);
        for index in first_new..state.body.inst_bound() {
            state.body.set_origin(Inst::new(index), origin);
        }
        result
            .map_err(|reason| state.note_misuse(origin, reason))
            .ok()
    }

    /// As `attempt`, for an operation that gives a value.
    #[track_caller]
    pub(super) fn produce(&self, work: impl FnOnce(&mut State<'_>) -> Checked<ir::Value>) -> Value {
        self.wrap(self.attempt(work))
    }

    pub(super) fn wrap(&self, value: Option<ir::Value>) -> Value {
        let owner = self.owner;
        Value { owner, value }
    }

    /// The function's parameter number `index`, counted from 0.
    #[track_caller]
    pub fn parameter(&self, index: usize) -> Value {
        self.produce(|state| {
            let parameter = state.body.parameters().nth(index);
            Ok(parameter.ok_or("there is no such parameter")?.into())
        })
    }

    /// An integer constant: `value`, truncated or sign-extended to `ty`.
    #[track_caller]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        self.produce(|state| match ty {
            Type::Int(_) => Ok(state.module.int(ty.lower(state.module)?, value)),
            _ => Err("an integer constant needs an integer type"),
        })
    }

    /// A floating-point constant: `value`, rounded to `ty`.
    #[track_caller]
    pub fn float(&self, ty: Type, value: f64) -> Value {
        self.produce(|state| match ty {
            Type::F32 => Ok((state.module).float(ir::Type::FLOAT, (value as f32).to_bits().into())),
            Type::F64 => Ok(state.module.float(ir::Type::DOUBLE, value.to_bits().into())),
            _ => Err("a floating-point constant needs a floating-point type"),
        })
    }

    /// The constant whose bits are all zero, such as a null reference.
    #[track_caller]
    pub fn zero(&self, ty: Type) -> Value {
        self.produce(|state| Ok(state.module.zero(ty.lower(state.module)?)))
    }

    /// The address of a function or variable.
    #[track_caller]
    pub fn address(&self, symbol: Symbol) -> Value {
        self.produce(|state| Ok(state.global(symbol)?.into()))
    }

    /// A new block, to [`enter`](Self::enter) later.
    pub fn block(&self) -> Block {
        let state = &mut self.state();
        let (owner, block) = (state.owner, state.body.create_block());
        Block { owner, block }
    }

    /// Makes `block` the one that instructions are added to. Each block is entered once.
    #[track_caller]
    pub fn enter(&self, block: Block) {
        self.attempt(|state| {
            let block = state.block(block)?;
            if state.body.has_block(block) {
                return Err("the block has been entered before");
            }
            state.body.place_block(block, None);
            state.current = block;
            Ok(())
        });
    }

    /// The verified body in SSA form, or every fault in it.
    pub(super) fn finish(self) -> Result<Body, Vec<Error>> {
        let mut state = self.state();
        state.check_blocks();
        if state.misuse.is_none()
            && let Err((origin, reason)) = state.resolve_variables()
        {
            state.note_misuse(origin, reason);
        }
        let faults = match state.misuse.take() {
            Some(misuse) => vec![misuse],
            None => verify::body(state.module, &state.body),
        };
        if !faults.is_empty() {
            return Err(faults.iter().map(|it| state.with_place(it)).collect());
        }
        drop(state);
        Ok(self.draft.into_inner().body)
    }
}

impl State<'_> {
    /// Where the next instruction goes.
    pub fn here(&mut self) -> Checked<ir::Builder<'_>> {
        let current = self.current;
        match self.is_finished(current) {
            true => Err("the block has ended; enter another first"),
            false => Ok(ir::Builder::at_end(self.module, &mut self.body, current)),
        }
    }

    pub fn value(&self, value: Value) -> Checked<ir::Value> {
        self.check_owner(value.owner)?;
        value
            .value
            .ok_or("the call that this value came from gives none")
    }

    pub fn values(&self, values: &[Value]) -> Checked<Vec<ir::Value>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub fn block(&self, block: Block) -> Checked<ir::Block> {
        self.check_owner(block.owner).map(|()| block.block)
    }

    pub fn global(&self, symbol: Symbol) -> Checked<Global> {
        self.parent.global(symbol)
    }

    pub fn type_of(&self, value: ir::Value) -> ir::Type {
        self.module.type_of(&self.body, value)
    }

    pub fn check_owner(&self, owner: Owner) -> Checked<()> {
        match owner == self.owner {
            true => Ok(()),
            false => Err("the handle is stale: it comes from another definition"),
        }
    }

    fn is_finished(&self, block: ir::Block) -> bool {
        let last = self.body.last_inst(block);
        last.is_some_and(|inst| self.body.opcode(inst).is_terminator())
    }

    fn note_misuse(&mut self, origin: Origin, reason: &str) {
        if self.misuse.is_none() {
            let name = self.module.display_global(self.body.function());
            self.misuse = Some(Error::malformed(origin, format!("in {name}: {reason}")));
        }
    }

    fn check_blocks(&mut self) {
        let body = &self.body;
        let fault = body.blocks().find_map(|block| {
            let origin = body.last_inst(block).map(|it| body.origin(it));
            if !self.is_finished(block) {
                return Some((origin, "a block ends without a jump, branch or return"));
            }
            let leads_nowhere = body.successors(block).any(|it| !body.has_block(it));
            leads_nowhere.then_some((origin, "a target was never entered"))
        });
        if let Some((origin, reason)) = fault {
            self.note_misuse(origin.unwrap_or_default(), reason);
        }
    }

    fn with_place(&self, fault: &Error) -> Error {
        let message = match fault.origin().offset() {
            Some(index) => format!("{fault} (built at {})", self.places[index]),
            None => fault.to_string(),
        };
        Error::new(ErrorKind::Malformed, fault.origin(), message)
    }
}
