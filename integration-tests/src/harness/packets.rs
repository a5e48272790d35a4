//! Fields that the oldest supported trace processor skips, decoded with the descriptors that
//! Perfetto's makers publish.

use std::path::Path;

use prost_reflect::prost::encoding;
use prost_reflect::{DescriptorPool, DynamicMessage, ReflectMessage, UnknownField, Value};

use super::tool;

#[derive(Clone, Debug)]
pub struct Message(pub DynamicMessage);

pub fn packets(trace: &Path) -> Vec<Message> {
    let descriptors = std::fs::read(tool("perfetto.descriptors")).unwrap();
    let pool = DescriptorPool::decode(&descriptors[..]).unwrap();
    let descriptor = pool.get_message_by_name("perfetto.protos.Trace").unwrap();
    let bytes = std::fs::read(trace).unwrap();
    Message(DynamicMessage::decode(descriptor, &bytes[..]).unwrap()).list("packet")
}

impl Message {
    /// The field at a path such as `launch.grid_size.x`, if it is set.
    pub fn get(&self, path: &str) -> Option<Value> {
        let (name, rest) = path.split_once('.').unzip();
        let name = name.unwrap_or(path);
        let value = self
            .0
            .fields()
            .find(|(field, _)| field.name() == name)?
            .1
            .clone();
        match rest {
            Some(rest) => Self(value.as_message()?.clone()).get(rest),
            None => Some(value),
        }
    }

    pub fn message(&self, path: &str) -> Option<Self> {
        Some(Self(self.get(path)?.as_message()?.clone()))
    }

    pub fn list(&self, path: &str) -> Vec<Self> {
        let items = self
            .get(path)
            .and_then(|value| Some(value.as_list()?.to_vec()));
        let messages = items.into_iter().flatten();
        messages
            .map(|item| Self(item.as_message().unwrap().clone()))
            .collect()
    }

    /// The messages in an extension field, which the descriptors do not tie to its number.
    pub fn extension(&self, number: u32, message: &str) -> Vec<Self> {
        let pool = self.0.descriptor().parent_pool().clone();
        let descriptor = pool
            .get_message_by_name(&format!("perfetto.protos.{message}"))
            .unwrap();
        let decode = |field: &UnknownField| {
            let mut bytes = Vec::new();
            field.encode(&mut bytes);
            let mut rest = &bytes[..];
            encoding::decode_key(&mut rest).unwrap();
            encoding::decode_varint(&mut rest).unwrap();
            Self(DynamicMessage::decode(descriptor.clone(), rest).unwrap())
        };
        self.0
            .unknown_fields()
            .filter(|field| field.number() == number)
            .map(decode)
            .collect()
    }

    pub fn number(&self, path: &str) -> Option<i64> {
        match self.get(path)? {
            Value::I32(number) | Value::EnumNumber(number) => Some(number.into()),
            Value::U32(number) => Some(number.into()),
            Value::I64(number) => Some(number),
            Value::U64(number) => Some(number as i64),
            other => panic!("{path} is {other:?}"),
        }
    }

    pub fn text(&self, path: &str) -> Option<String> {
        Some(self.get(path)?.as_str()?.to_owned())
    }
}
