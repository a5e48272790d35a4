//! An executable or a library: its unwind tables, and the names of its functions.

use std::cell::RefCell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use framehop::ExplicitModuleSectionInfo;
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use rustc_hash::FxHashMap;
use stagelight_format::timeline::clean_name;

const DEBUG_DIRECTORY: &str = "/usr/lib/debug";

/// Says where code comes from.
#[derive(PartialEq, Eq, Hash)]
pub struct Origin {
    pub path: PathBuf,
    pub build_id: Vec<u8>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Function {
    pub origin: Rc<Origin>,
    /// The file gives the function's start this address.
    pub address: u64,
    pub length: u64,
    /// A function without a symbol has a name such as `game+0x1f40`.
    pub name: String,
}

struct Symbol {
    addresses: Range<u64>,
    name: Box<str>,
}

/// A segment of code lies at these offsets in the file, and has this address.
struct Segment {
    offsets: Range<u64>,
    address: u64,
}

/// All addresses are those that the file gives, before it is moved to where it is loaded.
pub struct Binary {
    origin: Rc<Origin>,
    file: File,
    segments: Vec<Segment>,
    pub sections: ExplicitModuleSectionInfo<Arc<[u8]>>,
    /// These are sorted by their addresses.
    symbols: Vec<Symbol>,
    /// Each address that has been asked about has its function here.
    functions: RefCell<FxHashMap<u64, Rc<Function>>>,
}

impl Binary {
    /// Returns `None` unless the file is ELF.
    pub fn read(file: File, path: &Path) -> Option<Self> {
        let cache = ReadCache::new(&file);
        let elf = object::File::parse(&cache).ok()?;
        let addresses = |name| {
            elf.section_by_name(name)
                .map(|section| section.address()..section.address().saturating_add(section.size()))
        };
        let data = |name| Some(Arc::from(elf.section_by_name(name)?.data().ok()?));
        let sections = ExplicitModuleSectionInfo {
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        let code = elf
            .segments()
            .filter(|segment| segment.permissions().executable());
        let segments = code.map(|segment| {
            let (offset, size) = segment.file_range();
            Segment {
                offsets: offset..offset.saturating_add(size),
                address: segment.address(),
            }
        });
        let segments = segments.collect();
        let build_id = elf.build_id().ok().flatten().unwrap_or_default().to_vec();
        let link = elf.gnu_debuglink().ok().flatten().map(|(name, _)| name);
        let mut symbols = symbols_of(&elf);
        symbols.extend(separate_symbols(path, &build_id, link).unwrap_or_default());
        // Of a function's aliases, the one that programs call has the fewest underscores in front.
        let underscores = |name: &str| name.len() - name.trim_start_matches('_').len();
        symbols.sort_by_key(|symbol| {
            (
                symbol.addresses.start,
                underscores(&symbol.name),
                symbol.name.len(),
            )
        });
        symbols.dedup_by_key(|symbol| symbol.addresses.start);
        drop(elf);
        drop(cache);
        Some(Self {
            origin: Origin {
                path: path.into(),
                build_id,
            }
            .into(),
            file,
            segments,
            sections,
            symbols,
            functions: RefCell::default(),
        })
    }

    /// Returns what has been added to the file's addresses, if these offsets are mapped at `start`.
    pub fn bias(&self, start: u64, offsets: Range<u64>) -> Option<u64> {
        let mut segments = self.segments.iter();
        let segment = segments.find(|segment| {
            segment.offsets.start < offsets.end && offsets.start < segment.offsets.end
        })?;
        let address = segment
            .address
            .wrapping_sub(segment.offsets.start)
            .wrapping_add(offsets.start);
        Some(start.wrapping_sub(address))
    }

    /// Returns up to `length` bytes of code.
    pub fn code_at(&self, address: u64, length: usize) -> Vec<u8> {
        let offset = self.segments.iter().find_map(|segment| {
            let offset = address
                .checked_sub(segment.address)?
                .checked_add(segment.offsets.start)?;
            segment.offsets.contains(&offset).then_some(offset)
        });
        let mut code = vec![0; length];
        let read = offset.and_then(|offset| self.file.read_at(&mut code, offset).ok());
        code.truncate(read.unwrap_or(0));
        code
    }

    pub fn function_at(&self, address: u64) -> Rc<Function> {
        let mut functions = self.functions.borrow_mut();
        functions
            .entry(address)
            .or_insert_with(|| self.look_up(address).into())
            .clone()
    }

    fn look_up(&self, address: u64) -> Function {
        let before = &self.symbols[..self
            .symbols
            .partition_point(|symbol| symbol.addresses.start <= address)];
        // In a stripped file, the nearest symbol is most often that of another function.
        let (addresses, name) = match before
            .last()
            .filter(|symbol| symbol.addresses.contains(&address))
        {
            Some(symbol) => (symbol.addresses.clone(), demangle(&symbol.name)),
            None => {
                let addresses = self
                    .extent_by_unwind_table(address)
                    .unwrap_or(address..address);
                let start = addresses.start;
                let file = self.origin.path.file_name().unwrap_or_default();
                (addresses, format!("{}+{start:#x}", file.display()))
            }
        };
        Function {
            origin: self.origin.clone(),
            address: addresses.start,
            length: addresses.end.saturating_sub(addresses.start),
            name: clean_name(name.as_bytes()).into(),
        }
    }

    fn extent_by_unwind_table(&self, address: u64) -> Option<Range<u64>> {
        let sections = &self.sections;
        let bases = BaseAddresses::default()
            .set_eh_frame(sections.eh_frame_svma.as_ref()?.start)
            .set_eh_frame_hdr(sections.eh_frame_hdr_svma.as_ref()?.start);
        let frames = EhFrame::new(sections.eh_frame.as_deref()?, NativeEndian);
        let index = EhFrameHdr::new(sections.eh_frame_hdr.as_deref()?, NativeEndian)
            .parse(&bases, 8)
            .ok()?;
        let entry =
            index
                .table()?
                .fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset);
        entry
            .ok()
            .map(|entry| entry.initial_address()..entry.end_address())
    }
}

fn symbols_of<'a>(elf: &impl Object<'a>) -> Vec<Symbol> {
    let all = elf.symbols().chain(elf.dynamic_symbols());
    let functions = all.filter(|symbol| {
        symbol.kind() == SymbolKind::Text && symbol.size() > 0 && !symbol.is_undefined()
    });
    let described = functions.filter_map(|symbol| {
        Some(Symbol {
            addresses: symbol.address()..symbol.address().saturating_add(symbol.size()),
            name: symbol.name().ok()?.into(),
        })
    });
    described.collect()
}

/// Reads the symbols that were stripped into a file of their own, from where a debugger would look.
fn separate_symbols(path: &Path, build_id: &[u8], link: Option<&[u8]>) -> Option<Vec<Symbol>> {
    let digits: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = digits.split_at_checked(2)?;
    let mut candidates = vec![PathBuf::from(format!(
        "{DEBUG_DIRECTORY}/.build-id/{first}/{rest}.debug"
    ))];
    if let (Some(link), Some(directory)) = (link, path.parent()) {
        let link = std::ffi::OsStr::from_bytes(link);
        candidates.extend([directory.join(link), directory.join(".debug").join(link)]);
    }
    candidates
        .iter()
        .filter(|candidate| candidate.is_file())
        .find_map(|candidate| {
            let cache = ReadCache::new(File::open(candidate).ok()?);
            let elf = object::File::parse(&cache).ok()?;
            (elf.build_id().ok()? == Some(build_id)).then(|| symbols_of(&elf))
        })
}

/// Returns the name as the source has it, without parameters, a version or a compiler's suffix.
fn demangle(symbol: &str) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    let plain = symbol
        .split(['@', '.'])
        .next()
        .filter(|plain| !plain.is_empty())
        .unwrap_or(symbol);
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    // The library would take a C function such as `f` for the name of a type.
    let parsed = plain
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(plain).ok())
        .flatten();
    parsed
        .and_then(|parsed| parsed.demangle_with_options(&options).ok())
        .unwrap_or_else(|| plain.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_those_of_the_source() {
        for (symbol, name) in [
            ("_ZNK7OS_Unix10delay_usecEj", "OS_Unix::delay_usec"),
            ("_ZN5World4stepEv.cold", "World::step"),
            (
                "_ZN4game7physics4step17h0123456789abcdefE",
                "game::physics::step",
            ),
            ("_RNvNtCs1234_4game7physics4step", "game::physics::step"),
            ("clock_nanosleep@@GLIBC_2.17", "clock_nanosleep"),
            ("spin.constprop.0", "spin"),
            ("f", "f"),
        ] {
            assert_eq!(super::demangle(symbol), name);
        }
    }
}
