//! Checks the table and the encoder against an independent decoder.

use iced_x86::{Decoder, DecoderOptions, OpKind};

use super::encode::{Fields, Location, Place, Reach, encode, load_immediate, pad};
use super::encoding::{Form, Immediate, Properties};
use super::instruction::{Condition, Instruction};
use super::registers::{R8, R12, R13, R15, RAX, RBP, RDI, RSI, RSP};
use super::table::Op;
use crate::machine::Register;

/// The one instruction that `text` holds, if it is valid.
fn decode(text: &[u8]) -> Option<iced_x86::Instruction> {
    let decoded = Decoder::new(64, text, DecoderOptions::NONE).decode();
    (!decoded.is_invalid() && decoded.len() == text.len()).then_some(decoded)
}

fn encoded(instruction: Instruction, register: Register, place: Place, has_avx: bool) -> Vec<u8> {
    let takes_extra = matches!(
        instruction.op.encoding().form,
        Form::Binary | Form::Ternary | Form::Blend
    );
    let extra = if takes_extra { 9 } else { 0 };
    let (mut text, register) = (Vec::new(), register.number());
    encode(
        &mut text,
        &instruction,
        Fields {
            register,
            extra,
            place,
        },
        has_avx,
    );
    text
}

/// The number of a general or vector register, or `None` for `ah` to `bh` and for no register.
fn number(register: iced_x86::Register) -> Option<u8> {
    use iced_x86::Register as Name;
    let offset = |first: Name| {
        (register as usize)
            .checked_sub(first as usize)
            .filter(|&it| it < 16)
    };
    let number = match offset(Name::AL) {
        Some(low @ ..4) => Some(low),
        Some(4..8) => None,
        _ => {
            let later_bytes = offset(Name::SPL).filter(|&it| it < 12).map(|it| it + 4);
            later_bytes.or([Name::AX, Name::EAX, Name::RAX, Name::XMM0, Name::YMM0]
                .into_iter()
                .find_map(offset))
        }
    };
    number.map(|number| number as u8)
}

/// Whether the first word of the name of `op` is the mnemonic, but for what the operands decide.
fn has_mnemonic(op: Op, decoded: &iced_x86::Instruction) -> bool {
    let name = format!("{op:?}");
    let end = name[1..]
        .find(char::is_uppercase)
        .map_or(name.len(), |at| at + 1);
    let (word, found) = (
        name[..end].to_lowercase(),
        format!("{:?}", decoded.mnemonic()).to_lowercase(),
    );
    let wide = word.strip_suffix('d').map(|stem| format!("{stem}q"));
    [&found[..], found.trim_start_matches('v')]
        .into_iter()
        .any(|found| {
            found == word
                || found == format!("{word}l") && op.encoding().adds_condition
                || Some(found) == wide.as_deref() && op.encoding().has(Properties::WIDENS)
        })
}

#[test]
fn each_row_decodes_as_its_name_and_operands() {
    let mut wrong = Vec::new();
    for &op in Op::ALL
        .iter()
        .filter(|op| op.encoding().form != Form::Pseudo)
    {
        let (row, mut is_valid) = (op.encoding(), false);
        let sizes: &[u8] = match () {
            () if row.has(Properties::SIZED)
                && row.opcode & 1 == 1
                && row.map == 0
                && op != Op::ImulImmediate =>
            {
                &[1, 2, 4, 8]
            }
            () if row.has(Properties::SIZED | Properties::WIDENS) => &[4, 8],
            () if row.has(Properties::VEX) && row.form != Form::Bare => &[16, 32],
            () => &[16],
        };
        for (&size, has_avx) in sizes.iter().flat_map(|size| [(size, false), (size, true)]) {
            for (register, other) in [
                (RAX, Some(RSI)),
                (RDI, Some(R12)),
                (R15, Some(RAX)),
                (RSI, None),
            ] {
                let place = other.map_or(Place::at(R13, 8), Place::Register);
                let instruction = op.of(size).with(3).when(Condition::Less);
                let is_register_only = other.is_none() && row.has(Properties::REGISTER_ONLY);
                // Some instructions have only one of the two kinds of input, or only one size.
                let Some(decoded) = decode(&encoded(instruction, register, place, has_avx))
                    .filter(|_| !is_register_only)
                else {
                    continue;
                };
                let has = |register: Register| {
                    (0..decoded.op_count())
                        .any(|it| number(decoded.op_register(it)) == Some(register.number()))
                };
                let has_register = row.digit.is_some() || row.adds_register || has(register);
                let has_operands =
                    has_register && other.map_or(number(decoded.memory_base()) == Some(13), has);
                let has_immediate = row.immediate == Immediate::None
                    || row.form == Form::Blend
                    || decoded.try_immediate(decoded.op_count() - 1).ok() == Some(3);
                // The opcodes of x87 and of half loads mean something else with a register.
                let is_x87 = row.map == 0 && row.opcode >> 3 == 0xd8 >> 3 && row.form != Form::Bare;
                if has_mnemonic(op, &decoded) && !(is_x87 && other.is_some()) {
                    is_valid = true;
                    if row.form != Form::Bare && !(has_operands && has_immediate) {
                        wrong.push(format!("{instruction:?} {register:?} {place:?}"));
                    }
                }
            }
        }
        wrong.extend((!is_valid).then(|| format!("{op:?} is never itself")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_kind_of_address_decodes_as_itself() {
    let bases = [None, Some(RAX), Some(RSP), Some(RBP), Some(R12), Some(R13)];
    let indices = [None, Some(RAX), Some(RBP), Some(R8), Some(R12)];
    for (base, index) in bases
        .into_iter()
        .flat_map(|base| indices.map(|index| (base, index)))
    {
        for (scale, displacement) in [
            (1, 0),
            (2, 127),
            (4, 128),
            (8, -128),
            (1, -129),
            (8, i32::MIN),
        ] {
            let location = Location {
                index,
                scale,
                ..Location::new(base, displacement)
            };
            let decoded =
                decode(&encoded(Op::Mov.of(8), R15, Place::Memory(location), false)).unwrap();
            assert_eq!(number(decoded.memory_base()), base.map(Register::number));
            assert_eq!(number(decoded.memory_index()), index.map(Register::number));
            assert_eq!(decoded.memory_displacement64() as i64, displacement.into());
            assert!(index.is_none() || decoded.memory_index_scale() == scale.into());
        }
    }
    let relative = Location {
        reach: Reach::Relative,
        ..Location::new(None, 0)
    };
    let decoded = decode(&encoded(Op::Lea.of(8), RAX, Place::Memory(relative), false)).unwrap();
    assert_eq!(decoded.memory_base(), iced_x86::Register::RIP);
}

#[test]
fn constants_keep_their_value() {
    for value in [
        1,
        -1,
        i32::MAX.into(),
        1 << 31,
        u32::MAX.into(),
        1 << 32,
        i32::MIN.into(),
        i64::MIN,
    ] {
        let mut text = Vec::new();
        load_immediate(&mut text, R12, value);
        let decoded = decode(&text).unwrap();
        assert_eq!(
            (decoded.op0_kind(), number(decoded.op0_register())),
            (OpKind::Register, Some(12))
        );
        assert_eq!(decoded.immediate(1) as i64, value);
    }
}

#[test]
fn padding_does_nothing() {
    for count in 0..=32 {
        let mut text = Vec::new();
        pad(&mut text, count);
        assert_eq!(text.len(), count);
        let mut decoded = Decoder::new(64, &text, DecoderOptions::NONE).into_iter();
        assert!(decoded.all(|it| it.mnemonic() == iced_x86::Mnemonic::Nop));
    }
}
