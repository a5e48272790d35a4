//! Writes the files of `--dump-shaders`.
//!
//! A file's name needs its pipeline, which comes after the code. So the code waits in one temporary
//! file, and the files are written once the program has ended.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;
use stagelight_analysis::text::count;
use stagelight_format::shaders::{ShortHash, UNKNOWN_PIPELINE};
use stagelight_protos::facts::Pipeline;
use stagelight_protos::facts::pipeline::{Constant, Shader};
use stagelight_protos::stagelight::{Assembly, Module};

use crate::output::write_bytes;
use crate::say;

pub struct Dump {
    directory: PathBuf,
    spool: File,
    spooled_bytes: u64,
    /// The first error ends the spooling.
    failure: Option<io::Error>,
    /// Each module has its place in the spool here, by its hash.
    modules: FxHashMap<u64, Range<u64>>,
    /// Each form of an executable has its place here, by its pipeline and the end of its file's name.
    assembly: BTreeMap<(u64, String), Range<u64>>,
}

impl Dump {
    pub fn new(directory: &Path) -> Result<Self> {
        let spool = fs::create_dir_all(directory).and_then(|()| tempfile::tempfile_in(directory));
        Ok(Self {
            directory: directory.into(),
            spool: spool.with_context(|| cannot_write(directory))?,
            spooled_bytes: 0,
            failure: None,
            modules: FxHashMap::default(),
            assembly: BTreeMap::new(),
        })
    }

    pub fn add_module(&mut self, module: &Module) {
        let place = self.spool(&module.code);
        self.modules.insert(module.hash, place);
    }

    pub fn add_assembly(&mut self, assembly: &Assembly) {
        let (extension, data) = if assembly.is_text {
            (
                "txt",
                assembly
                    .data
                    .split(|&byte| byte == 0)
                    .next()
                    .unwrap_or_default(),
            )
        } else {
            ("bin", &assembly.data[..])
        };
        let ending = format!(
            "{}.{}.{extension}",
            word(&assembly.executable),
            word(&assembly.name)
        );
        let key = (assembly.pipeline, ending);
        if !self.assembly.contains_key(&key) {
            let place = self.spool(data);
            self.assembly.insert(key, place);
        }
    }

    fn spool(&mut self, bytes: &[u8]) -> Range<u64> {
        if self.failure.is_none() {
            self.failure = self.spool.write_all(bytes).err();
        }
        let start = self.spooled_bytes;
        self.spooled_bytes += bytes.len() as u64;
        start..self.spooled_bytes
    }

    pub fn write<'a>(mut self, pipelines: impl Iterator<Item = &'a Pipeline>) -> Result<()> {
        if let Some(error) = self.failure.take() {
            return Err(error).with_context(|| cannot_write(&self.directory));
        }
        let (mut stems, mut missing) = (FxHashSet::default(), 0);
        for pipeline in pipelines {
            if pipeline.hash == UNKNOWN_PIPELINE {
                say(format_args!(
                    "pipelines that were loaded from binaries have no SPIR-V to write"
                ));
                continue;
            }
            // Two hashes may end in the same digits.
            let mut stem = ShortHash(pipeline.hash).to_string();
            if stems.contains(&stem) {
                stem = format!("{stem}-{}", ShortHash(pipeline.hash >> 32));
            }
            missing += self.write_pipeline(pipeline, &stem)?;
            stems.insert(stem);
        }
        let pipelines = count(stems.len() as u64, "pipeline");
        say(format_args!(
            "wrote the shaders of {pipelines} to {}",
            self.directory.display()
        ));
        if missing > 0 {
            say(format_args!(
                "{} had no SPIR-V to write: the program gave a binary or an identifier, or the \
                 code was lost or older than the session",
                count(missing, "shader")
            ));
        }
        Ok(())
    }

    /// Returns how many of its shaders have no code.
    fn write_pipeline(&self, pipeline: &Pipeline, stem: &str) -> Result<u64> {
        let (mut shaders, mut missing) = (Vec::new(), 0);
        let mut uses_of_stage = FxHashMap::<&str, u32>::default();
        for shader in &pipeline.shaders {
            let uses = uses_of_stage.entry(&shader.stage).or_default();
            *uses += 1;
            let file = match *uses {
                1 => format!("{stem}.{}.spv", word(&shader.stage)),
                nth => format!("{stem}.{}-{nth}.spv", word(&shader.stage)),
            };
            let code = self.modules.get(&shader.module);
            match code {
                Some(place) => self.copy(place, &file)?,
                None => missing += 1,
            }
            shaders.push(describe(shader, code.map(|_| file)));
        }
        let forms = self.assembly.range((pipeline.hash, String::new())..);
        for ((_, ending), place) in forms.take_while(|((hash, _), _)| *hash == pipeline.hash) {
            self.copy(place, &format!("{stem}.{ending}"))?;
        }
        let name = Some(&pipeline.name).filter(|name| !name.is_empty());
        let hash = ShortHash(pipeline.hash).to_string();
        let text = format!(
            "{:#}\n",
            json!({ "hash": hash, "name": name, "shaders": shaders })
        );
        write_bytes(
            &self.directory.join(format!("{stem}.json")),
            text.as_bytes(),
        )?;
        Ok(missing)
    }

    fn copy(&self, place: &Range<u64>, name: &str) -> Result<()> {
        let mut bytes = vec![0; (place.end - place.start) as usize];
        self.spool.read_exact_at(&mut bytes, place.start)?;
        write_bytes(&self.directory.join(name), &bytes)
    }
}

fn cannot_write(directory: &Path) -> String {
    format!("cannot write shaders to {}", directory.display())
}

/// A constant's type is in the SPIR-V, so its value is given as its bits.
fn describe(shader: &Shader, file: Option<String>) -> serde_json::Value {
    let constant = |Constant { id, value }: &Constant| {
        let digits: String = value
            .iter()
            .rev()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        json!({ "id": id, "bits": format!("0x{digits}") })
    };
    json!({
        "stage": shader.stage,
        "file": file,
        "entry_point": shader.entry_point,
        "constants": Vec::from_iter(shader.constants.iter().map(constant)),
    })
}

/// Turns a driver's words into a part of a file's name.
fn word(text: &str) -> String {
    const LONGEST: usize = 64;
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    let mut joined = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    joined.truncate(LONGEST);
    joined.to_lowercase()
}
