//! The code that each process has mapped, by which its stacks are unwound and named.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Module, Unwinder};
use rustc_hash::FxHashMap;

use crate::binary::{Binary, Function, Origin};
use crate::procfs;
use crate::prologue::{self, FramePointer, LONGEST_FUNCTION};
use crate::rings::Mapping;
use crate::snapshot::Snapshot;

const MOST_FRAMES: usize = 256;
/// No call instruction is longer.
const LONGEST_CALL: usize = 8;

pub enum Change {
    Mapped(u32, Mapping),
    Forked {
        parent: u32,
        child: u32,
    },
    /// The process has called `exec`, or has ended.
    Emptied(u32),
}

pub struct Stack {
    /// The innermost function comes first. There is at least one.
    pub functions: Vec<Rc<Function>>,
    /// Whether the stack reaches the thread's first function.
    pub is_whole: bool,
}

#[derive(Clone)]
enum Code {
    /// A file is read only once a stack leads into it.
    Unread,
    /// The file's addresses have been moved by this much.
    InBinary(Rc<Binary>, u64),
    /// The code was generated, or its file cannot be read. All of it counts as this function.
    Opaque(Rc<Function>),
}

#[derive(Clone, Default)]
struct AddressSpace {
    /// Each mapping stands under its start.
    mappings: BTreeMap<u64, (Mapping, Code)>,
    unwinder: UnwinderX86_64<Arc<[u8]>>,
}

/// Each file goes by its path and inode.
#[derive(Default)]
struct Binaries(FxHashMap<(PathBuf, u64), Option<Rc<Binary>>>);

#[derive(Default)]
pub struct AddressSpaces {
    spaces: FxHashMap<u32, AddressSpace>,
    binaries: Binaries,
    cache: CacheX86_64,
}

fn opaque(path: &Path) -> Rc<Function> {
    let has_file = path.is_absolute() && !path.as_os_str().as_encoded_bytes().starts_with(b"//");
    let name = match path.file_name().filter(|_| has_file) {
        Some(file) => format!("[{}]", file.display()),
        None => "[unknown code]".into(),
    };
    let origin = Origin {
        path: path.into(),
        build_id: Vec::new(),
    }
    .into();
    Function {
        origin,
        address: 0,
        length: 0,
        name,
    }
    .into()
}

impl Binaries {
    fn get(&mut self, pid: u32, mapping: &Mapping) -> Option<Rc<Binary>> {
        let read = || Binary::read(open(pid, mapping)?, &mapping.path).map(Rc::new);
        self.0
            .entry((mapping.path.clone(), mapping.inode))
            .or_insert_with(read)
            .clone()
    }
}

/// The path is one in the process's container, and a build may have put another file there since.
fn open(pid: u32, mapping: &Mapping) -> Option<File> {
    if mapping.path == Path::new("[vdso]") {
        return procfs::vdso();
    }
    let in_container =
        Path::new(&format!("/proc/{pid}/root")).join(mapping.path.strip_prefix("/").ok()?);
    // An overlay may put the number of its layer into the high bits of an inode.
    let is_mapped = |path: &&PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.ino() as u32 == mapping.inode as u32)
    };
    [&in_container, &mapping.path]
        .into_iter()
        .filter(is_mapped)
        .find_map(|path| File::open(path).ok())
}

impl AddressSpace {
    /// The kernel tells of no unmapping, so a mapping ends when another takes its place.
    fn add(&mut self, new: Mapping) {
        while let Some((&start, _)) = self
            .mappings
            .range(..new.end)
            .next_back()
            .filter(|(_, (old, _))| old.end > new.start)
        {
            self.unwinder.remove_module(start);
            let Some((old, _)) = self.mappings.remove(&start) else {
                break;
            };
            if old.end > new.end {
                let file_offset = old.file_offset.wrapping_add(new.end - old.start);
                let rest = Mapping {
                    start: new.end,
                    file_offset,
                    ..old.clone()
                };
                self.mappings.insert(rest.start, (rest, Code::Unread));
            }
            if old.start < new.start {
                self.mappings.insert(
                    old.start,
                    (
                        Mapping {
                            end: new.start,
                            ..old
                        },
                        Code::Unread,
                    ),
                );
            }
        }
        self.mappings.insert(new.start, (new, Code::Unread));
    }

    /// Returns `None` unless the address is one of code.
    fn code_at(&mut self, address: u64, pid: u32, binaries: &mut Binaries) -> Option<Code> {
        let (_, (mapping, code)) = self.mappings.range_mut(..=address).next_back()?;
        if address >= mapping.end {
            return None;
        }
        if matches!(code, Code::Unread) {
            let offsets = mapping.file_offset
                ..mapping
                    .file_offset
                    .saturating_add(mapping.end - mapping.start);
            let binary = binaries.get(pid, mapping);
            *code = match binary
                .and_then(|binary| Some((binary.bias(mapping.start, offsets)?, binary)))
            {
                Some((bias, binary)) => {
                    let addresses = mapping.start..mapping.end;
                    self.unwinder.add_module(Module::new(
                        String::new(),
                        addresses,
                        bias,
                        binary.sections.clone(),
                    ));
                    Code::InBinary(binary, bias)
                }
                None => Code::Opaque(opaque(&mapping.path)),
            };
        }
        Some(code.clone())
    }
}

impl AddressSpaces {
    pub fn change(&mut self, change: Change) {
        match change {
            Change::Mapped(pid, mapping) => self.spaces.entry(pid).or_default().add(mapping),
            Change::Forked { parent, child } => {
                let inherited = self.spaces.get(&parent).cloned();
                self.spaces.insert(child, inherited.unwrap_or_default());
            }
            Change::Emptied(pid) => _ = self.spaces.remove(&pid),
        }
    }

    pub fn unwind(&mut self, pid: u32, snapshot: &Snapshot) -> Stack {
        let mut walk = Walk {
            space: self.spaces.entry(pid).or_default(),
            binaries: &mut self.binaries,
            cache: &mut self.cache,
            pid,
            snapshot,
            registers: UnwindRegsX86_64::new(
                snapshot.instruction_pointer,
                snapshot.stack_pointer,
                snapshot.frame_pointer,
            ),
            functions: Vec::new(),
        };
        let is_whole = walk.run().is_some();
        let mut functions = walk.functions;
        if functions.is_empty() {
            functions.push(opaque(Path::new("")));
        }
        Stack {
            functions,
            is_whole,
        }
    }
}

/// Unwinds one stack.
struct Walk<'a> {
    space: &'a mut AddressSpace,
    binaries: &'a mut Binaries,
    cache: &'a mut CacheX86_64,
    pid: u32,
    snapshot: &'a Snapshot,
    registers: UnwindRegsX86_64,
    functions: Vec<Rc<Function>>,
}

impl Walk<'_> {
    /// Returns `None` if the stack is cut short.
    fn run(&mut self) -> Option<()> {
        let mut address = FrameAddress::from_instruction_pointer(self.snapshot.instruction_pointer);
        while self.functions.len() < MOST_FRAMES {
            let (binary, function) = match self.code_at(address.address_for_lookup())? {
                Code::InBinary(binary, bias) => {
                    let function =
                        binary.function_at(address.address_for_lookup().wrapping_sub(bias));
                    (Some(binary), function)
                }
                Code::Opaque(function) => (None, function),
                Code::Unread => return None,
            };
            self.functions.push(function.clone());
            let mut caller = self.step(address)?;
            // The unwinder takes a frame pointer of 0 for the end of the stack.
            if caller.is_none() && self.registers.bp() == 0 {
                let code = binary?.code_at(
                    function.address,
                    function.length.min(LONGEST_FUNCTION) as usize,
                );
                let size = match prologue::frame_pointer(&code) {
                    FramePointer::Absent => return Some(()),
                    FramePointer::Above(size) => size,
                    FramePointer::Unknown => return None,
                };
                self.registers
                    .set_bp(self.registers.sp().checked_add(size)?);
                caller = self.step(address)?;
                if caller.is_some_and(|caller| !self.follows_a_call(caller)) {
                    return None;
                }
            }
            match caller.and_then(FrameAddress::from_return_address) {
                Some(caller) => address = caller,
                None => return Some(()),
            }
        }
        None
    }

    fn code_at(&mut self, address: u64) -> Option<Code> {
        self.space.code_at(address, self.pid, self.binaries)
    }

    /// Returns the address that the frame returns to, which the outermost frame lacks.
    fn step(&mut self, address: FrameAddress) -> Option<Option<u64>> {
        let mut read_stack = |address| self.snapshot.word_at(address).ok_or(());
        let unwinder = &self.space.unwinder;
        unwinder
            .unwind_frame(address, &mut self.registers, self.cache, &mut read_stack)
            .ok()
    }

    /// A function that has moved its stack pointer since its prologue fails this test.
    fn follows_a_call(&mut self, address: u64) -> bool {
        let Some(Code::InBinary(binary, bias)) = self.code_at(address) else {
            return false;
        };
        let before = address.wrapping_sub(bias).wrapping_sub(LONGEST_CALL as u64);
        prologue::ends_with_call(&binary.code_at(before, LONGEST_CALL))
    }
}
