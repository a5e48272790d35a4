//! Writes JSON documents that name their schema, and that are safe to print.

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
    #[derive(Serialize)]
    struct Document<'a, T> {
        schema: String,
        version: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    let json = serde_json::to_string_pretty(&Document {
        schema: schema(name),
        version,
        body,
    })?;
    let mut escaped = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if character <= '~' || needs_no_escape(character) {
            escaped.push(character);
        } else {
            escaped += &format!("\\u{:04x}", character as u32);
        }
    }
    escaped.push('\n');
    Ok(escaped)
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
