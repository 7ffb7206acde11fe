//! Every instruction but calls.

use super::body::BodyParser;
use super::cursor::error_at;
use super::unsupported;
use crate::Result;
use crate::ir::{Access, Detail, Flags, Inst, Opcode, Ordering, RmwOperation, Type, Value};
use crate::verify::rules;

impl BodyParser<'_, '_> {
    /// What follows `%name =`, up to any attachments.
    #[inline(always)]
    pub fn instruction(&mut self) -> Result<Inst> {
        // The commonest opcodes are tested whole, which is quicker than finding the word's end.
        let cursor = &mut self.cursor;
        match cursor.peek() {
            b'l' if cursor.eat_word("load") => self.load(),
            b'g' if cursor.eat_word("getelementptr") => self.element_pointer(),
            b'b' if cursor.eat_word("br") => self.branch(),
            b'i' if cursor.eat_word("icmp") => self.integer_comparison(),
            b's' if cursor.eat_word("store") => self.store(),
            b'p' if cursor.eat_word("phi") => self.phi(),
            b'c' if cursor.eat_word("call") => self.call(Opcode::Call, Flags::empty()),
            b't' if cursor.eat_word("tail") => self.marked_call(Flags::TAIL),
            _ => self.other_instruction(),
        }
    }

    fn marked_call(&mut self, mark: Flags) -> Result<Inst> {
        self.cursor.expect_word("call")?;
        self.call(Opcode::Call, mark)
    }

    fn other_instruction(&mut self) -> Result<Inst> {
        let Some(opcode) = self.cursor.eat_keyword(Opcode::from_keyword) else {
            return self.missing_opcode();
        };
        match opcode {
            _ if opcode.is_binary() => {
                let flags = self.flags(opcode);
                let (ty, operands) = self.pair()?;
                self.finish(opcode, ty, &operands, flags, Detail::None)
            }
            _ if opcode.is_cast() => {
                let flags = self.flags(opcode);
                let value = self.typed_value()?;
                let ty = self.cast_target()?;
                self.finish(opcode, ty, &[value], flags, Detail::None)
            }
            Opcode::FCmp => self.comparison(opcode),
            Opcode::Invoke | Opcode::CallBranch => self.call(opcode, Flags::empty()),
            Opcode::Return => match self.any_type()? {
                Type::VOID => self.emit(opcode, Type::VOID, &[]),
                ty => {
                    let value = self.value(ty)?;
                    self.emit(opcode, Type::VOID, &[value])
                }
            },
            Opcode::Resume => {
                let exception = self.typed_value()?;
                self.emit(opcode, Type::VOID, &[exception])
            }
            Opcode::Unreachable => self.emit(opcode, Type::VOID, &[]),
            Opcode::Switch => self.switch(),
            Opcode::IndirectBranch => self.indirect_branch(),
            Opcode::LandingPad => self.landing_pad(),
            Opcode::Alloca => self.alloca(),
            Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::Fence => self.atomic(opcode),
            Opcode::VaArg => {
                let list = self.typed_value()?;
                self.cursor.expect(b',')?;
                let ty = self.ty()?;
                self.emit(opcode, ty, &[list])
            }
            _ => self.operation(opcode),
        }
    }

    fn missing_opcode(&mut self) -> Result<Inst> {
        if self.cursor.eat_word("musttail") {
            return self.marked_call(Flags::MUSTTAIL);
        }
        if self.cursor.eat_word("notail") {
            return self.marked_call(Flags::NOTAIL);
        }
        let word = String::from_utf8_lossy(self.cursor.peek_word());
        if let "catchswitch" | "catchpad" | "cleanuppad" | "catchret" | "cleanupret" = &*word {
            let function = self.module.display_global(self.body.function());
            let message = format!("in {function}: `{word}` is for Windows exception handling");
            return Err(unsupported(self.cursor.at, message));
        }
        Err(self.cursor.expected("an instruction"))
    }

    /// As `finish`, with the operands that were pushed on the scratch list.
    #[inline(always)]
    pub fn finish_list(
        &mut self,
        opcode: Opcode,
        ty: Type,
        flags: Flags,
        detail: Detail,
    ) -> Result<Inst> {
        let mut operands = std::mem::take(&mut self.scratch.operands);
        let inst = self.finish(opcode, ty, &operands, flags, detail);
        operands.clear();
        self.scratch.operands = operands;
        inst
    }

    #[inline(always)]
    pub fn push(&mut self, read: impl FnOnce(&mut Self) -> Result<Value>) -> Result<()> {
        let operand = read(self)?;
        self.scratch.operands.push(operand);
        Ok(())
    }

    /// Takes a comma, unless it is the one before the attachments.
    #[inline(always)]
    fn eat_operand_comma(&mut self) -> bool {
        let before = self.cursor.at;
        let found = self.cursor.eat(b',') && self.cursor.peek() != b'!';
        if !found {
            self.cursor.at = before;
        }
        found
    }

    /// `type left, right`.
    #[inline(always)]
    fn pair(&mut self) -> Result<(Type, [Value; 2])> {
        let ty = self.ty()?;
        let left = self.value(ty)?;
        self.cursor.expect(b',')?;
        Ok((ty, [left, self.value(ty)?]))
    }

    #[inline(never)]
    fn integer_comparison(&mut self) -> Result<Inst> {
        self.comparison(Opcode::ICmp)
    }

    #[inline(always)]
    fn comparison(&mut self, opcode: Opcode) -> Result<Inst> {
        let (flags, detail) = self.condition(opcode)?;
        let (ty, operands) = self.pair()?;
        let result = self.module.types.shaped_like(ty, Type::I1);
        self.finish(opcode, result, &operands, flags, detail)
    }

    /// An instruction that is a list of typed operands, from which its own type follows.
    fn operation(&mut self, opcode: Opcode) -> Result<Inst> {
        let flags = self.flags(opcode);
        self.push(Self::typed_value)?;
        while self.eat_operand_comma() {
            let typed_operands = match opcode {
                Opcode::ExtractValue => 1,
                Opcode::InsertValue => 2,
                _ => usize::MAX,
            };
            if self.scratch.operands.len() < typed_operands {
                self.push(Self::typed_value)?;
            } else {
                let index: u32 = self.cursor.number()?;
                (self.scratch.operands).push(self.module.int(Type::I32, index.into()));
            }
        }
        let type_of = |value| self.module.type_of(&self.body, value);
        let operands = &self.scratch.operands;
        let ty = rules::result_type(self.module, opcode, Detail::None, None, operands, type_of)
            .map_err(|message| error_at(self.inst_start, message))?;
        self.finish_list(opcode, ty, flags, Detail::None)
    }

    #[inline(never)]
    fn element_pointer(&mut self) -> Result<Inst> {
        let flags = self.flags(Opcode::GetElementPtr);
        let element = self.ty()?;
        self.cursor.expect(b',')?;
        let mut ty = self.ty()?;
        self.push(|parser| parser.value(ty))?;
        while self.eat_operand_comma() {
            let index = self.ty()?;
            self.push(|parser| parser.value(index))?;
            if !index.is_common_scalar() && self.module.types.is_pointer(ty) {
                ty = self.module.types.shaped_like(index, ty);
            }
        }
        self.finish_list(Opcode::GetElementPtr, ty, flags, Detail::Element(element))
    }

    #[inline(never)]
    fn branch(&mut self) -> Result<Inst> {
        if self.cursor.eat_word("label") {
            let target = self.value(Type::LABEL)?;
            return self.emit(Opcode::Jump, Type::VOID, &[target]);
        }
        let condition = self.typed_value()?;
        self.cursor.expect(b',')?;
        let if_true = self.label()?;
        self.cursor.expect(b',')?;
        let if_false = self.label()?;
        self.emit(Opcode::Branch, Type::VOID, &[condition, if_true, if_false])
    }

    #[inline(never)]
    fn phi(&mut self) -> Result<Inst> {
        let flags = self.flags(Opcode::Phi);
        let ty = self.ty()?;
        let mut more = self.cursor.peek() == b'[';
        while more {
            self.cursor.expect(b'[')?;
            self.push(|parser| parser.value(ty))?;
            self.cursor.expect(b',')?;
            self.push(|parser| parser.value(Type::LABEL))?;
            self.cursor.expect(b']')?;
            more = self.eat_operand_comma();
        }
        self.finish_list(Opcode::Phi, ty, flags, Detail::None)
    }

    fn switch(&mut self) -> Result<Inst> {
        self.push(Self::typed_value)?;
        self.cursor.expect(b',')?;
        self.push(Self::label)?;
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            self.push(|parser| parser.typed_constant())?;
            self.cursor.expect(b',')?;
            self.push(Self::label)?;
        }
        self.finish_list(Opcode::Switch, Type::VOID, Flags::empty(), Detail::None)
    }

    fn indirect_branch(&mut self) -> Result<Inst> {
        self.push(Self::typed_value)?;
        self.cursor.expect(b',')?;
        self.labels()?;
        self.finish_list(
            Opcode::IndirectBranch,
            Type::VOID,
            Flags::empty(),
            Detail::None,
        )
    }

    /// Pushes a list of labels in square brackets.
    pub fn labels(&mut self) -> Result<()> {
        self.cursor.expect(b'[')?;
        let mut more = !self.cursor.eat(b']');
        while more {
            self.push(Self::label)?;
            more = self.cursor.more(b']')?;
        }
        Ok(())
    }

    fn landing_pad(&mut self) -> Result<Inst> {
        let ty = self.ty()?;
        let flags = self.flag("cleanup", Flags::CLEANUP);
        loop {
            let is_filter = self.cursor.eat_word("filter");
            if !is_filter && !self.cursor.eat_word("catch") {
                return self.finish_list(Opcode::LandingPad, ty, flags, Detail::None);
            }
            let (at, clause) = (self.cursor.at, self.ty()?);
            if is_filter != matches!(self.module.types[clause], crate::ir::TypeData::Array { .. }) {
                return Err(error_at(
                    at,
                    "a `filter` takes an array, and a `catch` does not",
                ));
            }
            self.push(|parser| parser.constant(clause))?;
        }
    }

    #[inline(always)]
    fn flag(&mut self, keyword: &str, flag: Flags) -> Flags {
        match self.cursor.eat_word(keyword) {
            true => flag,
            false => Flags::empty(),
        }
    }

    fn alloca(&mut self) -> Result<Inst> {
        let flags =
            self.flag("inalloca", Flags::INALLOCA) | self.flag("swifterror", Flags::SWIFTERROR);
        let ty = self.ty()?;
        let (mut count, mut align, mut space) = (None, None, 0);
        while self.eat_operand_comma() {
            if self.cursor.eat_word("align") {
                align = Some(self.alignment()?);
            } else if self.cursor.is_at("addrspace") {
                space = self.address_space()?;
            } else if count.is_none() && align.is_none() {
                count = Some(self.typed_value()?);
            } else {
                return Err(self.cursor.expected("`align` or `addrspace`"));
            }
        }
        let count = count.unwrap_or_else(|| self.module.int(Type::I32, 1));
        let (pointer, detail) = (
            self.module.types.pointer(space),
            Detail::Alloca { ty, align },
        );
        self.finish(Opcode::Alloca, pointer, &[count], flags, detail)
    }

    #[inline(never)]
    fn load(&mut self) -> Result<Inst> {
        let is_atomic = self.cursor.eat_word("atomic");
        let flags = self.flag("volatile", Flags::VOLATILE);
        let ty = self.ty()?;
        self.cursor.expect(b',')?;
        let address = self.typed_value()?;
        let detail = self.plain_access(is_atomic)?;
        self.finish(Opcode::Load, ty, &[address], flags, detail)
    }

    #[inline(never)]
    fn store(&mut self) -> Result<Inst> {
        let is_atomic = self.cursor.eat_word("atomic");
        let flags = self.flag("volatile", Flags::VOLATILE);
        let value = self.typed_value()?;
        self.cursor.expect(b',')?;
        let address = self.typed_value()?;
        let detail = self.plain_access(is_atomic)?;
        self.finish(Opcode::Store, Type::VOID, &[value, address], flags, detail)
    }

    #[inline(always)]
    fn plain_access(&mut self, is_atomic: bool) -> Result<Detail> {
        let mut access = match is_atomic {
            true => self.scope_and_ordering()?,
            false => Access::default(),
        };
        self.optional_alignment(&mut access)?;
        if is_atomic && access.align.is_none() {
            return Err(error_at(
                self.inst_start,
                "an atomic access must state its alignment",
            ));
        }
        Ok(Detail::Access(access))
    }

    #[inline(always)]
    fn optional_alignment(&mut self, access: &mut Access) -> Result<()> {
        if !self.cursor.eat_bytes(", align ") {
            if !self.eat_operand_comma() {
                return Ok(());
            }
            self.cursor.expect_word("align")?;
        }
        access.align = Some(self.alignment()?);
        Ok(())
    }

    fn scope_and_ordering(&mut self) -> Result<Access> {
        let mut scope = None;
        if self.cursor.eat_word("syncscope") {
            scope = Some(self.parenthesized(|parser| parser.string_name())?);
        }
        Ok(Access {
            scope: scope.filter(|&name| name != crate::ir::Name::EMPTY),
            ordering: self.ordering()?,
            ..Access::default()
        })
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let lookup =
            |word: &[u8]| Ordering::from_keyword(word).filter(|&it| it != Ordering::NotAtomic);
        let ordering = self.cursor.eat_keyword(lookup);
        ordering.ok_or_else(|| self.cursor.expected("an atomic ordering"))
    }

    fn atomic(&mut self, opcode: Opcode) -> Result<Inst> {
        let (mut flags, mut operation, mut ty) = (Flags::empty(), None, Type::VOID);
        if opcode == Opcode::CmpXchg {
            flags = self.flag("weak", Flags::WEAK);
        }
        if opcode != Opcode::Fence {
            flags |= self.flag("volatile", Flags::VOLATILE);
            if opcode == Opcode::AtomicRmw {
                let found = self.cursor.eat_keyword(RmwOperation::from_keyword);
                operation = Some(found.ok_or_else(|| self.cursor.expected("an operation"))?);
            }
            self.push(Self::typed_value)?;
            for _ in 0..1 + usize::from(opcode == Opcode::CmpXchg) {
                self.cursor.expect(b',')?;
                ty = self.ty()?;
                self.push(|parser| parser.value(ty))?;
            }
        }
        let mut access = self.scope_and_ordering()?;
        access.operation = operation.unwrap_or_default();
        if opcode == Opcode::CmpXchg {
            access.failure_ordering = self.ordering()?;
            ty = self.module.types.tuple(&[ty, Type::I1]);
        }
        if opcode != Opcode::Fence {
            self.optional_alignment(&mut access)?;
        }
        // LLVM points after the instruction here, and tools that read messages expect the same.
        if let Err(message) = rules::check_orderings(opcode, access) {
            return Err(self.cursor.error(format!("just before this, {message}")));
        }
        self.finish_list(opcode, ty, flags, Detail::Access(access))
    }
}
