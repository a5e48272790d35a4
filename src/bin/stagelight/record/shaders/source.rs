//! Reads what a module of SPIR-V tells of its source: the file, and the names of its resources.

use rspirv::binary::{Consumer, ParseAction, parse_bytes};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::timeline::clean_name;
use stagelight_protos::facts::ModuleSource;

/// The members of a larger block are the engine's, and say nothing of one shader.
const MOST_MEMBERS: usize = 24;
const MOST_RESOURCES: usize = 128;

/// An instruction that is newer than the parser ends the reading, and what came before it counts.
pub fn describe(module: u64, code: &[u8]) -> ModuleSource {
    let mut declarations = Declarations::default();
    _ = parse_bytes(code, &mut declarations);
    let file = declarations.file.and_then(|id| declarations.names.get(&id));
    let mut seen = FxHashSet::default();
    let variables = declarations.resources.iter();
    let names = variables.flat_map(|&(variable, pointer)| declarations.names_of(variable, pointer));
    let names = names.filter(|name| !name.is_empty() && seen.insert(*name));
    ModuleSource {
        module,
        file: file.cloned().unwrap_or_default(),
        resources: names.take(MOST_RESOURCES).cloned().collect(),
    }
}

#[derive(Default)]
struct Declarations {
    /// These are the debug names and the strings.
    names: FxHashMap<Word, String>,
    members: FxHashMap<Word, Vec<String>>,
    /// Each pointer and array type has the type that it leads to.
    inner_types: FxHashMap<Word, Word>,
    /// Each variable that the program binds comes with its type.
    resources: Vec<(Word, Word)>,
    file: Option<Word>,
}

impl Declarations {
    /// A block without a name of its own goes by its type's.
    fn names_of(&self, variable: Word, pointer: Word) -> impl Iterator<Item = &String> {
        let pointee = self.inner_types.get(&pointer).copied().unwrap_or(pointer);
        let block = self.inner_types.get(&pointee).copied().unwrap_or(pointee);
        let own_name = self.names.get(&variable).filter(|name| !name.is_empty());
        let members = self
            .members
            .get(&block)
            .filter(|members| members.len() <= MOST_MEMBERS);
        let name = own_name.or(self.names.get(&block));
        name.into_iter().chain(members.into_iter().flatten())
    }
}

impl Consumer for Declarations {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        use Operand::{IdRef, LiteralString};
        use StorageClass::{PushConstant, StorageBuffer, Uniform, UniformConstant};
        let clean = |name: &String| clean_name(name.as_bytes()).into_owned();
        let id = instruction.result_id.unwrap_or_default();
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::Function, _) => return ParseAction::Stop,
            (Op::String, [LiteralString(text)]) => _ = self.names.insert(id, clean(text)),
            (Op::Name, [IdRef(target), LiteralString(name)]) => {
                self.names.insert(*target, clean(name));
            }
            (Op::MemberName, [IdRef(block), _, LiteralString(name)]) => {
                self.members.entry(*block).or_default().push(clean(name));
            }
            (Op::Source, [_, _, IdRef(file), ..]) | (Op::Line, [IdRef(file), ..]) => {
                self.file.get_or_insert(*file);
            }
            (Op::TypePointer, [_, IdRef(inner)])
            | (Op::TypeArray | Op::TypeRuntimeArray, [IdRef(inner), ..]) => {
                self.inner_types.insert(id, *inner);
            }
            (
                Op::Variable,
                [
                    Operand::StorageClass(UniformConstant | Uniform | StorageBuffer | PushConstant),
                    ..,
                ],
            ) => self
                .resources
                .push((id, instruction.result_type.unwrap_or_default())),
            _ => {}
        }
        ParseAction::Continue
    }
}
