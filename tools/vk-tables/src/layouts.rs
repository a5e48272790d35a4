//! The sizes of texels and of structures, on a 64-bit system.

use std::collections::BTreeMap;
use std::fmt::Write;

use roxmltree::Node;

use crate::registry::{Registry, child_text, children};

pub fn formats(registry: &Registry) -> String {
    let mut rows = BTreeMap::new();
    for format in registry.all("formats", "format") {
        let name = format.attribute("name").unwrap_or_default();
        // Copies address one plane at a time, whose texels have another size.
        let planar = children(format, "plane").next().is_some();
        if let (Some(value), false) = (registry.value(name), planar) {
            let bytes = format.attribute("blockSize").unwrap_or("0");
            let extent = format.attribute("blockExtent").unwrap_or("1,1,1");
            let extent = extent.replace(',', ", ");
            rows.insert(value, format!("({value}, {bytes}, [{extent}]), // {name}"));
        }
    }
    table(
        "Each format with the bytes and the texels of one block, sorted.",
        "FORMAT_BLOCKS: &[(i32, u8, [u8; 3])]",
        rows,
    )
}

pub fn structures(registry: &Registry) -> String {
    let mut rows = BTreeMap::new();
    for structure in registry.all("types", "type") {
        let mut extended = structure
            .attribute("structextends")
            .unwrap_or("")
            .split(',');
        if !extended.any(|name| matches!(name, "VkDeviceCreateInfo" | "VkSubmitInfo")) {
            continue;
        }
        let tag = children(structure, "member").find_map(|member| member.attribute("values"));
        let value = tag.and_then(|tag| registry.value(tag));
        if let (Some(value), Some((size, _))) = (value, layout(registry, structure)) {
            let name = structure.attribute("name").unwrap_or_default();
            rows.insert(value, format!("({value}, {size}), // {name}"));
        }
    }
    table(
        "The `sType` and size of what may extend a device's creation or a submit, sorted.",
        "STRUCTURE_SIZES: &[(i32, u16)]",
        rows,
    )
}

/// Size and alignment, or `None` for a structure with arrays, bit fields or foreign types.
fn layout(registry: &Registry, structure: Node) -> Option<(usize, usize)> {
    let (mut size, mut alignment) = (0usize, 1);
    for member in children(structure, "member") {
        let mut own_text = member
            .children()
            .filter(Node::is_text)
            .filter_map(|it| it.text());
        if own_text.any(|text| text.contains(['[', ':'])) {
            return None;
        }
        let (bytes, align) = match registry.scalar_of(member) {
            Some("u64" | "Ptr") => (8, 8),
            Some(_) => (4, 4),
            None => {
                let inner = registry.definition(child_text(member, "type")?)?;
                (inner.attribute("category") == Some("struct")).then_some(())?;
                layout(registry, inner)?
            }
        };
        size = size.next_multiple_of(align) + bytes;
        alignment = alignment.max(align);
    }
    Some((size.next_multiple_of(alignment), alignment))
}

fn table(comment: &str, declaration: &str, rows: BTreeMap<i64, String>) -> String {
    let mut text = format!("/// {comment}\npub const {declaration} = &[\n");
    for row in rows.values() {
        _ = writeln!(text, "    {row}");
    }
    text + "];\n"
}
