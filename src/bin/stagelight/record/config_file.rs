//! A Perfetto config as a user gives it: protobuf's text format, or the binary encoding.
//!
//! Our schema holds only the fields that the embedded service uses. A config for `traced` may have
//! any other, and the parser that fills a message refuses those. So the text is first read without
//! a schema, which shows where the foreign fields are, and the parser gets the rest.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use buffa::text::{ParseError, TokenKind, Tokenizer};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use stagelight_format::text_file;
use stagelight_protos::perfetto::TraceConfig;

use crate::text;

pub enum ConfigFile {
    Text(String),
    Binary(Vec<u8>),
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = text_file::read_bytes(File::open(path)?, text_file::HANDWRITTEN_MIB)?;
        // Text never decodes to a data source, because that field's tag is a control character.
        if TraceConfig::decode(&bytes[..]).is_ok_and(|config| !config.data_sources.is_empty()) {
            return Ok(Self::Binary(bytes));
        }
        ensure!(
            text_file::is_text(&bytes),
            "not a Perfetto config: as a binary one it has no data source, and {}",
            text_file::NOT_TEXT
        );
        let decoded = text_file::decode(&bytes).unless_mixed()?;
        text::warn_of_doubt(path, decoded.doubt);
        // Both parsers end a comment only at an LF. No string spans lines, so none is changed.
        let lines = text_file::lines(&decoded.text);
        Ok(Self::Text(lines.flat_map(|line| [line, "\n"]).collect()))
    }

    /// Parses a config that may have only the fields of our schema.
    pub fn parse(&self) -> Result<TraceConfig> {
        match self {
            Self::Text(text) => parse_text(text),
            Self::Binary(bytes) => Ok(TraceConfig::decode(&bytes[..])?),
        }
    }

    /// Parses the fields of our schema, and passes over all others.
    pub fn parse_known_fields(&self) -> Result<TraceConfig> {
        let Self::Text(text) = self else {
            return self.parse();
        };
        let mut known = String::new();
        let mut copied = 0;
        for foreign in foreign_fields(text)? {
            known.push_str(&text[copied..foreign.start]);
            copied = foreign.end;
        }
        parse_text(&(known + &text[copied..]))
    }

    /// In either encoding, what is appended to a message is merged into it.
    pub fn add_buffer(&mut self, size_kb: u32) {
        match self {
            Self::Text(text) => *text += &format!("buffers {{ size_kb: {size_kb} }}\n"),
            Self::Binary(bytes) => {
                let more = TraceConfig {
                    buffers: super::config::one_buffer(size_kb),
                    ..TraceConfig::default()
                };
                bytes.extend(more.encode_to_vec());
            }
        }
    }

    /// Returns the value of a field as a text config spells it, whether or not our schema has it.
    pub fn written_value(&self, path: &[&str]) -> Option<&str> {
        let Self::Text(text) = self else {
            return None;
        };
        let fields = outline(text).ok()?;
        let mut fields = &fields;
        let mut value = None;
        for name in path {
            let field = fields.iter().rfind(|field| field.name == *name)?;
            fields = &field.members;
            value = field.scalar;
        }
        value
    }
}

/// Writes a config in the text format, for diagnostics.
pub fn as_text(config: &TraceConfig) -> String {
    let encoded = config.encode_to_vec();
    let message = schema().and_then(|schema| Ok(DynamicMessage::decode(schema, &encoded[..])?));
    message.map_or_else(
        |error| error.to_string(),
        |message| message.to_text_format(),
    )
}

fn schema() -> Result<MessageDescriptor> {
    let pool = DescriptorPool::decode(stagelight_protos::DESCRIPTORS)?;
    let message = pool.get_message_by_name("perfetto.TraceConfig");
    message.context("the schema has no TraceConfig")
}

fn parse_text(text: &str) -> Result<TraceConfig> {
    let message = DynamicMessage::parse_text_format(schema()?, text).map_err(|error| {
        let label = miette::Diagnostic::labels(&error).and_then(|mut labels| labels.next());
        let offset = label.map_or(text.trim_end().len(), |label| label.offset());
        let foreign = foreign_fields(text).unwrap_or_default();
        let hint = match text.get(offset..).and_then(|rest| rest.chars().next()) {
            _ if foreign.iter().any(|field| field.start == offset) => {
                "; it is misspelt, or needs --system".into()
            }
            Some(odd) if !odd.is_ascii() => {
                format!("; U+{:04X} may stand only in a string", u32::from(odd))
            }
            _ => String::new(),
        };
        anyhow!("line {}: {error}{hint}", text_file::line_at(text, offset))
    })?;
    Ok(message.transcode_to()?)
}

/// A field of a text config, as far as it can be understood without a schema.
struct Field<'a> {
    name: &'a str,
    /// The span runs from the field's name to the next token after its value.
    span: Range<usize>,
    scalar: Option<&'a str>,
    members: Vec<Field<'a>>,
}

fn outline(text: &str) -> Result<Vec<Field<'_>>, ParseError> {
    read_fields(&mut Tokenizer::new(text))
}

/// Reads fields up to the end of their message. The tokenizer limits how deep they can nest.
fn read_fields<'a>(tokens: &mut Tokenizer<'a>) -> Result<Vec<Field<'a>>, ParseError> {
    let mut fields: Vec<Field> = Vec::new();
    loop {
        let token = tokens.read()?;
        if let Some(last) = fields.last_mut() {
            last.span.end = token.pos;
        }
        match (token.kind, fields.last_mut()) {
            (TokenKind::Eof | TokenKind::MessageClose, _) => return Ok(fields),
            (TokenKind::Name, _) => fields.push(Field {
                name: token.raw,
                span: token.pos..token.pos,
                scalar: None,
                members: Vec::new(),
            }),
            (TokenKind::Scalar, Some(field)) => field.scalar = Some(token.raw),
            (TokenKind::MessageOpen, Some(field)) => field.members.extend(read_fields(tokens)?),
            _ => {}
        }
    }
}

/// Returns the spans of the outermost fields that our schema lacks, in the order of the text.
fn foreign_fields(text: &str) -> Result<Vec<Range<usize>>> {
    fn collect(fields: &[Field], message: &MessageDescriptor, spans: &mut Vec<Range<usize>>) {
        for field in fields {
            match message.get_field_by_name(field.name) {
                Some(known) => {
                    if let Some(inner) = known.kind().as_message() {
                        collect(&field.members, inner, spans);
                    }
                }
                None => spans.push(field.span.clone()),
            }
        }
    }
    let mut spans = Vec::new();
    collect(&outline(text)?, &schema()?, &mut spans);
    Ok(spans)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOR_TRACED: &str = r#"
        # data_sources { config { name: "in a comment" } }
        data_sources: [{ config { ftrace_config { a: ["}", 1] name: "inner" }, name: 'one#' } }]
        trigger_config < triggers { name: "a trigger" } >;
        data_sources { config { name:
            "t" "wo" } }
        builtin_data_sources { primary_trace_clock:
            BUILTIN_CLOCK_BOOTTIME }"#;

    #[test]
    fn foreign_fields_hide_none_of_ours() {
        let file = ConfigFile::Text(FOR_TRACED.into());
        let config = file.parse_known_fields().unwrap();
        let sources = config.data_sources.iter().flat_map(|source| &source.config);
        let names: Vec<_> = sources.map(|source| source.name()).collect();
        assert_eq!(names, ["one#", "two"]);
        let clock = file.written_value(&["builtin_data_sources", "primary_trace_clock"]);
        assert_eq!(clock, Some("BUILTIN_CLOCK_BOOTTIME"));
    }

    #[test]
    fn an_error_gives_the_line_and_what_cannot_be_seen() {
        for (text, line, hint) in [
            (FOR_TRACED, "line 3: ", "needs --system"),
            ("\nduration_ms:\u{a0}5", "line 2: ", "U+00A0"),
        ] {
            let error = parse_text(text).unwrap_err().to_string();
            assert!(error.starts_with(line) && error.contains(hint), "{error}");
        }
    }

    #[test]
    fn nesting_cannot_overflow_the_stack() {
        assert!(outline(&"a{".repeat(100_000)).is_err());
    }
}
