//! Finds a module's size, and the workgroup size of a compute shader, in SPIR-V. Any input is safe.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_LINE: u32 = 8;
const OP_ENTRY_POINT: u32 = 15;
const OP_EXECUTION_MODE: u32 = 16;
const OP_CONSTANT: u32 = 43;
const OP_CONSTANT_COMPOSITE: u32 = 44;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_SPEC_CONSTANT_COMPOSITE: u32 = 51;
const OP_FUNCTION: u32 = 54;
const OP_DECORATE: u32 = 71;
const OP_NO_LINE: u32 = 317;
const OP_EXECUTION_MODE_ID: u32 = 331;

const MODEL_COMPUTE: u32 = 5;
const MODE_LOCAL_SIZE: u32 = 17;
const MODE_LOCAL_SIZE_ID: u32 = 38;
const DECORATION_SPEC_ID: u32 = 1;
const DECORATION_BUILT_IN: u32 = 11;
const BUILT_IN_WORKGROUP_SIZE: u32 = 25;

#[derive(Clone, Copy, Debug)]
struct Dimension {
    default: u32,
    /// The specialisation constant that overrides it.
    constant: Option<u32>,
}

#[derive(Debug)]
pub struct Module {
    pub hash: u64,
    pub bytes: u64,
    /// This is known if a session was running when the module was created.
    pub instructions: Option<u64>,
    kernels: Vec<Kernel>,
}

/// A compute entry point has a name, and may have a known workgroup size.
type Kernel = (Vec<u8>, Option<[Dimension; 3]>);

/// Returns how many bytes come before the first function, and how many instructions the functions
/// have, without those that only give a line of the source.
pub fn measure(code: &[u8]) -> (usize, u64) {
    let words = code.as_chunks::<4>().0;
    let (mut at, mut first_function, mut instructions) = (HEADER_WORDS, None, 0);
    while let Some(&word) = words.get(at) {
        let word = u32::from_ne_bytes(word);
        let opcode = word & 0xffff;
        first_function = first_function.or((opcode == OP_FUNCTION).then_some(4 * at));
        instructions +=
            u64::from(first_function.is_some() && !matches!(opcode, OP_LINE | OP_NO_LINE));
        at += (word as usize >> 16).max(1);
    }
    (first_function.unwrap_or(code.len()), instructions)
}

enum Size {
    Literals([u32; 3]),
    Ids([u32; 3]),
}

impl Module {
    pub fn parse(code: &[u8]) -> Self {
        Self {
            hash: xxh3_64(code),
            bytes: code.len() as u64,
            instructions: None,
            kernels: Self::find_kernels(code).unwrap_or_default(),
        }
    }

    fn find_kernels(code: &[u8]) -> Option<Vec<Kernel>> {
        let words = code.as_chunks::<4>().0;
        if u32::from_ne_bytes(*words.first()?) != MAGIC {
            return None;
        }
        let (mut entry_points, mut sizes) = (Vec::new(), Vec::new());
        let (mut spec_ids, mut constants) = (FxHashMap::default(), FxHashMap::default());
        let (mut built_in, mut built_in_size) = (None, None);

        let mut rest = words.get(HEADER_WORDS..)?;
        while let Some(&first) = rest.first() {
            let first = u32::from_ne_bytes(first);
            let (instruction, tail) = rest.split_at_checked((first as usize >> 16).max(1))?;
            rest = tail;
            let word = |at: usize| {
                instruction
                    .get(at)
                    .map_or(0, |&word| u32::from_ne_bytes(word))
            };
            let three = || [word(3), word(4), word(5)];
            match (first & 0xffff, word(2)) {
                (OP_ENTRY_POINT, function) if word(1) == MODEL_COMPUTE => {
                    let name = instruction
                        .get(3..)?
                        .as_flattened()
                        .split(|&byte| byte == 0)
                        .next();
                    entry_points.push((function, name?.to_vec()));
                }
                (OP_EXECUTION_MODE, MODE_LOCAL_SIZE) => {
                    sizes.push((word(1), Size::Literals(three())))
                }
                (OP_EXECUTION_MODE_ID, MODE_LOCAL_SIZE_ID) => {
                    sizes.push((word(1), Size::Ids(three())))
                }
                // Entry points come before these, and constants before functions.
                (OP_DECORATE | OP_CONSTANT, _) if entry_points.is_empty() => break,
                (OP_FUNCTION, _) => break,
                (OP_DECORATE, DECORATION_SPEC_ID) => _ = spec_ids.insert(word(1), word(3)),
                (OP_DECORATE, DECORATION_BUILT_IN) if word(3) == BUILT_IN_WORKGROUP_SIZE => {
                    built_in = Some(word(1));
                }
                (OP_CONSTANT | OP_SPEC_CONSTANT, id) => _ = constants.insert(id, word(3)),
                (OP_CONSTANT_COMPOSITE | OP_SPEC_CONSTANT_COMPOSITE, id)
                    if built_in == Some(id) =>
                {
                    built_in_size = Some(Size::Ids(three()));
                }
                _ => {}
            }
        }

        let resolve = |size: &Size| match *size {
            Size::Literals(values) => Some(values.map(|default| Dimension {
                default,
                constant: None,
            })),
            Size::Ids(ids) => {
                let [x, y, z] = ids.map(|id| {
                    Some(Dimension {
                        default: *constants.get(&id)?,
                        constant: spec_ids.get(&id).copied(),
                    })
                });
                Some([x?, y?, z?])
            }
        };
        let entry_points = entry_points.into_iter().map(|(function, name)| {
            let declared = sizes
                .iter()
                .find(|(of, _)| *of == function)
                .map(|(_, size)| size);
            (name, built_in_size.as_ref().or(declared).and_then(resolve))
        });
        Some(entry_points.collect())
    }

    /// `specialised` gives the value of a specialisation constant, if it has been set.
    pub fn workgroup(
        &self,
        entry_point: &[u8],
        specialised: impl Fn(u32) -> Option<u32>,
    ) -> Option<[u32; 3]> {
        let (_, size) = self.kernels.iter().find(|(name, _)| name == entry_point)?;
        Some((*size)?.map(|side| side.constant.and_then(&specialised).unwrap_or(side.default)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(instructions: &[&[u32]]) -> Vec<u8> {
        let mut words = vec![MAGIC, 0x10600, 0, 99, 0];
        for instruction in instructions {
            words.push((instruction.len() as u32) << 16 | instruction[0]);
            words.extend(&instruction[1..]);
        }
        words.iter().flat_map(|word| word.to_ne_bytes()).collect()
    }

    fn specialisable() -> Vec<u8> {
        assemble(&[
            &[
                OP_ENTRY_POINT,
                MODEL_COMPUTE,
                1,
                u32::from_ne_bytes(*b"go\0\0"),
            ],
            &[OP_EXECUTION_MODE_ID, 1, MODE_LOCAL_SIZE_ID, 10, 11, 11],
            &[OP_DECORATE, 10, DECORATION_SPEC_ID, 7],
            &[OP_SPEC_CONSTANT, 2, 10, 64],
            &[OP_CONSTANT, 2, 11, 2],
        ])
    }

    #[test]
    fn a_size_given_by_id_follows_specialisation() {
        let module = Module::parse(&specialisable());
        assert_eq!(module.workgroup(b"go", |_| None), Some([64, 2, 2]));
        assert_eq!(module.workgroup(b"go", |id| Some(id + 1)), Some([8, 2, 2]));
        assert_eq!(module.workgroup(b"main", |_| None), None);
    }

    #[test]
    fn cut_off_code_gives_no_size() {
        let code = specialisable();
        for length in 0..code.len() {
            let module = Module::parse(&code[..length]);
            assert_eq!(module.workgroup(b"go", |_| None), None);
        }
    }

    #[test]
    fn only_the_work_of_functions_counts_as_instructions() {
        let function: [&[u32]; 4] = [
            &[OP_CONSTANT, 2, 11, 2],
            &[OP_FUNCTION, 1],
            &[OP_LINE, 1, 2, 3],
            &[0],
        ];
        assert_eq!(measure(&assemble(&function)), (36, 2));
    }
}
