//! Works out the frame pointer of a blocked function from its first instructions.
//!
//! Where a function keeps a frame pointer, its unwind table goes by that alone. The kernel tells
//! only the stack pointer of a blocked thread, but the prologue says how far apart the two are.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

/// No more of a function than this is read.
pub const LONGEST_FUNCTION: u64 = 1 << 20;
/// A function sets its frame pointer within so many instructions.
const LONGEST_ENTRY: usize = 32;

#[derive(Debug, PartialEq, Eq)]
pub enum FramePointer {
    /// The function keeps none.
    Absent,
    /// It lies so far above the stack pointer.
    Above(u64),
    /// The function realigns its stack, or takes an amount of it that varies.
    Unknown,
}

/// `code` is the whole function.
pub fn frame_pointer(code: &[u8]) -> FramePointer {
    let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    let sets_frame_pointer = |instruction: Instruction| {
        instruction.mnemonic() == Mnemonic::Mov
            && instruction.op0_register() == Register::RBP
            && instruction.op1_register() == Register::RSP
    };
    if !instructions
        .by_ref()
        .take(LONGEST_ENTRY)
        .any(sets_frame_pointer)
    {
        return FramePointer::Absent;
    }
    let (mut size, mut is_in_prologue) = (0u64, true);
    for instruction in instructions {
        let changes_stack_pointer = instruction.op0_register() == Register::RSP;
        let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
        let growth = match (instruction.mnemonic(), instruction.try_immediate(1).ok()) {
            (Mnemonic::Push, _) => 8,
            (Mnemonic::Sub, Some(constant)) if changes_stack_pointer => constant,
            (Mnemonic::Add, Some(constant)) if changes_stack_pointer => constant.wrapping_neg(),
            (Mnemonic::Mov, _) if instruction.op1_register() == Register::RBP => 0,
            (Mnemonic::Sub | Mnemonic::And | Mnemonic::Mov, _) if changes_stack_pointer => {
                return FramePointer::Unknown;
            }
            // A large frame is taken page by page, in a loop that compares the stack pointer.
            (Mnemonic::Cmp, _) if changes_stack_pointer => return FramePointer::Unknown,
            (mnemonic, _) => {
                is_in_prologue &= !is_branch
                    && !matches!(
                        mnemonic,
                        Mnemonic::Call | Mnemonic::Syscall | Mnemonic::Ret | Mnemonic::Jmp
                    );
                0
            }
        };
        if is_in_prologue {
            size = size.wrapping_add(growth);
        }
    }
    FramePointer::Above(size)
}

/// Tells whether the code ends with a call, as that before a return address does.
pub fn ends_with_call(code: &[u8]) -> bool {
    (0..code.len()).any(|start| {
        let instruction = Decoder::new(64, &code[start..], DecoderOptions::NONE).decode();
        instruction.mnemonic() == Mnemonic::Call && start + instruction.len() == code.len()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `push rbp; mov rbp, rsp`
    const ENTER: &[u8] = &[0x55, 0x48, 0x89, 0xe5];
    const PUSH_RBX: &[u8] = &[0x53];
    const MOVE_ARGUMENT: &[u8] = &[0x48, 0x89, 0xfb];
    const SUBTRACT_24: &[u8] = &[0x48, 0x83, 0xec, 0x18];
    const ADD_MINUS_128: &[u8] = &[0x48, 0x83, 0xc4, 0x80];
    const ALIGN_TO_32: &[u8] = &[0x48, 0x83, 0xe4, 0xe0];
    const SUBTRACT_RAX: &[u8] = &[0x48, 0x29, 0xc4];
    const CALL: &[u8] = &[0xe8, 0, 0, 0, 0];

    #[test]
    fn a_frame_is_what_the_prologue_pushes_and_reserves() {
        use FramePointer::{Above, Absent, Unknown};
        let find = |code: &[&[u8]]| frame_pointer(&code.concat());
        assert_eq!(
            find(&[ENTER, PUSH_RBX, MOVE_ARGUMENT, SUBTRACT_24, CALL, PUSH_RBX]),
            Above(32)
        );
        assert_eq!(find(&[ENTER, ADD_MINUS_128, CALL]), Above(128));
        assert_eq!(find(&[ENTER, ALIGN_TO_32, CALL]), Unknown);
        assert_eq!(find(&[ENTER, CALL, SUBTRACT_RAX, CALL]), Unknown);
        assert_eq!(find(&[PUSH_RBX, SUBTRACT_24, CALL]), Absent);
    }

    #[test]
    fn only_a_call_comes_before_a_return_address() {
        assert!(ends_with_call(&[MOVE_ARGUMENT, CALL].concat()));
        assert!(!ends_with_call(&[CALL, MOVE_ARGUMENT].concat()));
    }
}
