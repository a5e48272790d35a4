//! Works out the frame pointer of a blocked function from its first instructions.
//!
//! Where a function keeps a frame pointer, its unwind table goes by that alone. The kernel tells
//! only the stack pointer of a blocked thread, but the prologue says how far apart the two are.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

/// A prologue lies within so many bytes of its function's start.
pub const LONGEST_PROLOGUE: usize = 256;

/// Returns how far the frame pointer lies above the stack pointer after the prologue, or `None` if
/// the function keeps none or realigns its stack.
pub fn frame_size(code: &[u8]) -> Option<u64> {
    let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    let sets_frame_pointer = |instruction: &Instruction| {
        instruction.mnemonic() == Mnemonic::Mov
            && instruction.op0_register() == Register::RBP
            && instruction.op1_register() == Register::RSP
    };
    instructions.find(sets_frame_pointer)?;
    let mut size = 0u64;
    for instruction in instructions {
        let changes_stack_pointer = instruction.op0_register() == Register::RSP;
        let constant = instruction.try_immediate(1).ok();
        let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
        match instruction.mnemonic() {
            Mnemonic::Push => size += 8,
            Mnemonic::Sub if changes_stack_pointer => size = size.wrapping_add(constant?),
            Mnemonic::Add if changes_stack_pointer => size = size.wrapping_sub(constant?),
            Mnemonic::And if changes_stack_pointer => return None,
            Mnemonic::Call
            | Mnemonic::Syscall
            | Mnemonic::Ret
            | Mnemonic::Jmp
            | Mnemonic::INVALID => break,
            _ if is_branch => break,
            _ => {}
        }
    }
    Some(size)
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
    const CALL: &[u8] = &[0xe8, 0, 0, 0, 0];

    #[test]
    fn a_frame_is_what_the_prologue_pushes_and_reserves() {
        let size = |code: &[&[u8]]| frame_size(&code.concat());
        assert_eq!(
            size(&[ENTER, PUSH_RBX, MOVE_ARGUMENT, SUBTRACT_24, CALL, PUSH_RBX]),
            Some(32)
        );
        assert_eq!(size(&[ENTER, ADD_MINUS_128, CALL]), Some(128));
        assert_eq!(size(&[ENTER, ALIGN_TO_32, CALL]), None);
        assert_eq!(size(&[PUSH_RBX, SUBTRACT_24, CALL]), None);
    }

    #[test]
    fn only_a_call_comes_before_a_return_address() {
        assert!(ends_with_call(&[MOVE_ARGUMENT, CALL].concat()));
        assert!(!ends_with_call(&[CALL, MOVE_ARGUMENT].concat()));
    }
}
