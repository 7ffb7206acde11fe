//! `.eh_frame` as another reader sees it.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, LittleEndian, Pointer, Register, RegisterRule, UnwindContext,
    UnwindSection,
};

use super::frame;
use crate::code::{DwarfRegister, FrameChange, UnwindRow};

const RBX: DwarfRegister = DwarfRegister(3);
const RBP: DwarfRegister = DwarfRegister::FRAME_POINTER;

#[test]
fn gimli_reads_back_every_row() {
    const CODE: u64 = 0x1000;
    const TABLE: u64 = 0x50_0000;
    const SLOT: u64 = 0x60_0000;
    // The distances between rows need each width of advance.
    let rows = [
        (1, FrameChange::AddressOffset(16)),
        (1, FrameChange::Saved(RBP, 16)),
        (4, FrameChange::Address(RBP, 16)),
        (100, FrameChange::Saved(RBX, 2400)),
        (1000, FrameChange::Remember),
        (1000, FrameChange::Restored(RBX)),
        (1001, FrameChange::Address(DwarfRegister::STACK_POINTER, 8)),
        (100_000, FrameChange::Recall),
    ];
    let program = frame::program(&rows.map(|(offset, change)| UnwindRow { offset, change }));

    for has_personality in [false, true] {
        let mut bytes = Vec::new();
        frame::common_entry(has_personality, &mut bytes);
        let entry = bytes.len() as u32;
        frame::function_entry(0, has_personality, 200_000, &program, &mut bytes);
        let fields = [
            (entry + frame::CODE_FIELD, CODE),
            (entry + frame::TABLE_FIELD, TABLE),
            (frame::PERSONALITY_FIELD, SLOT),
        ];
        for (field, target) in fields.into_iter().take(if has_personality { 3 } else { 1 }) {
            bytes[field as usize..][..4].copy_from_slice(&(target as u32 - field).to_le_bytes());
        }

        let section = EhFrame::new(&bytes, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(0);
        let entry = (section.fde_for_address(&bases, CODE, EhFrame::cie_from_offset)).unwrap();
        assert_eq!((entry.initial_address(), entry.len()), (CODE, 200_000));
        assert_eq!(
            entry.lsda(),
            has_personality.then_some(Pointer::Direct(TABLE))
        );
        assert_eq!(
            entry.personality(),
            has_personality.then_some(Pointer::Indirect(SLOT))
        );

        let saved = Some(RegisterRule::Offset(-2400));
        let mut context = UnwindContext::new();
        for (at, register, offset, rbx) in [
            (0, 7, 8, None),
            (3, 7, 16, None),
            (99, 6, 16, None),
            (100, 6, 16, saved.clone()),
            (1000, 6, 16, None),
            (99_999, 7, 8, None),
            (100_000, 6, 16, saved),
        ] {
            let row =
                (entry.unwind_info_for_address(&section, &bases, &mut context, CODE + at)).unwrap();
            let register = Register(register);
            assert_eq!(*row.cfa(), CfaRule::RegisterAndOffset { register, offset });
            assert_eq!(row.register(Register(3)), rbx);
            assert_eq!(row.register(Register(16)), Some(RegisterRule::Offset(-8)));
        }
    }
}
