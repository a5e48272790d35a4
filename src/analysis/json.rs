//! Writes JSON documents that name their schema, and that are safe to print.

use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};

use crate::text::needs_no_escape;

/// Writes `body` as a JSON object that begins with `"schema": "stagelight.NAME"` and `"version"`.
///
/// A later Stagelight may add fields within a version. Characters that a terminal would act on, or
/// that an editor would hide, are escaped even where JSON would let them stand.
///
/// # Errors
///
/// It fails if `body` does not serialize as an object whose keys are text.
pub fn document(name: &str, version: u32, body: &impl Serialize) -> serde_json::Result<String> {
    let mut bytes = Vec::new();
    write_document(name, version, body, &mut bytes).map_err(serde_json::Error::io)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Writes what [`document`] returns, piece by piece.
pub(crate) fn write_document(
    name: &str,
    version: u32,
    body: &impl Serialize,
    output: impl Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        schema: String,
        version: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    let document = Document {
        schema: schema(name),
        version,
        body,
    };
    let mut output = Escaping(BufWriter::with_capacity(64 << 10, output));
    serde_json::to_writer_pretty(&mut output, &document)?;
    output.write_all(b"\n")?;
    output.flush()
}

/// The serializer never splits a character between two writes.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            return self.0.write(bytes);
        }
        for character in String::from_utf8_lossy(bytes).chars() {
            if character <= '~' || needs_no_escape(character) {
                write!(self.0, "{character}")?;
            } else {
                write!(self.0, "\\u{:04x}", character as u32)?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(crate) fn schema(name: &str) -> String {
    format!("stagelight.{name}")
}

/// Writes a document of one of this crate's own types, which cannot fail.
pub(crate) fn own_document(name: &str, version: u32, body: &impl Serialize) -> String {
    document(name, version, body).expect("the body is a struct, and each of its keys is text")
}

/// Writes a whole number without a fraction, because scripts compare counts with integers.
pub(crate) fn number<S: Serializer>(value: &f64, output: S) -> Result<S::Ok, S::Error> {
    let whole = *value as i64;
    if whole as f64 == *value {
        output.serialize_i64(whole)
    } else {
        output.serialize_f64(*value)
    }
}

pub(crate) fn optional_number<S: Serializer>(
    value: &Option<f64>,
    output: S,
) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => number(value, output),
        None => output.serialize_none(),
    }
}
