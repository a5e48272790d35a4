//! Turns each message into an enum of its field numbers, for the packet encoder.

use heck::ToUpperCamelCase;
use prost_types::DescriptorProto;

/// Appends the Rust code for these messages and those nested in them, all at one level.
pub fn write_enums<'a>(messages: impl IntoIterator<Item = &'a DescriptorProto>, code: &mut String) {
    for message in messages {
        if !message.field.is_empty() {
            *code += &format!("fields!({} {{\n", message.name());
            for field in &message.field {
                let name = field.name().to_upper_camel_case();
                *code += &format!("    {name} = {},\n", field.number());
            }
            *code += "});\n";
        }
        write_enums(&message.nested_type, code);
    }
}
