//! Look-ups in `vk.xml`.

use std::collections::HashMap;

use anyhow::{Context, Result};
use roxmltree::{Document, Node};

pub struct Registry<'a> {
    root: Node<'a, 'a>,
    types: HashMap<&'a str, Node<'a, 'a>>,
    values: HashMap<&'a str, i64>,
}

impl<'a> Registry<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        let root = document.root_element();
        let types = children(root, "types").flat_map(|types| children(types, "type"));
        let named = |node: Node<'a, 'a>| node.attribute("name").or(child_text(node, "name"));
        let enums = root.descendants().filter(|node| node.has_tag_name("enum"));
        Self {
            root,
            types: types.filter_map(|it| Some((named(it)?, it))).collect(),
            values: (enums.filter_map(|it| Some((named(it)?, enum_value(it)?)))).collect(),
        }
    }

    /// Such as the `command`s within `commands`.
    pub fn all(&self, list: &'a str, item: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
        children(self.root, list).flat_map(move |list| children(list, item))
    }

    /// Lists the versions of Vulkan.
    pub fn features(&self) -> impl Iterator<Item = Node<'a, 'a>> {
        children(self.root, "feature")
    }

    pub fn header_version(&self) -> Result<&'a str> {
        let define = self.types.get("VK_HEADER_VERSION");
        let number = define.and_then(|define| define.last_child()?.text());
        Ok(number.context("no VK_HEADER_VERSION")?.trim())
    }

    pub fn value(&self, name: &str) -> Option<i64> {
        self.values.get(name).copied()
    }

    pub fn definition(&self, name: &str) -> Option<Node<'a, 'a>> {
        let node = *self.types.get(name)?;
        match node.attribute("alias") {
            Some(original) => self.definition(original),
            None => Some(node),
        }
    }

    /// The Rust type that is passed and laid out like this parameter or member, if it is a scalar.
    pub fn scalar_of(&self, declaration: Node) -> Option<&'static str> {
        let mut own_text = declaration.children().filter(Node::is_text);
        match own_text.any(|text| text.text().is_some_and(|text| text.contains('*'))) {
            true => Some("Ptr"),
            false => self.scalar(child_text(declaration, "type")?),
        }
    }

    fn scalar(&self, name: &str) -> Option<&'static str> {
        match name {
            "uint32_t" => return Some("u32"),
            "int32_t" => return Some("i32"),
            "float" => return Some("f32"),
            "uint64_t" | "size_t" => return Some("u64"),
            _ => {}
        }
        let node = self.definition(name)?;
        match node.attribute("category")? {
            "handle" => Some("u64"),
            "funcpointer" => Some("Ptr"),
            "enum" if name.contains("FlagBits2") || name.contains("FlagBits3") => Some("u64"),
            "enum" => Some("u32"),
            "basetype" | "bitmask" => self.scalar(child_text(node, "type")?),
            _ => None,
        }
    }
}

/// The child elements with this tag that belong to Vulkan, and not only to a variant of it.
pub fn children<'a>(node: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| {
        let apis = child.attribute("api").unwrap_or("vulkan");
        child.has_tag_name(tag) && apis.split(',').any(|api| api == "vulkan")
    })
}

pub fn child_text<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    node.children().find(|it| it.has_tag_name(tag))?.text()
}

/// Each extension has a block of a thousand values, counted from a thousand million.
fn enum_value(node: Node) -> Option<i64> {
    if let Some(value) = node.attribute("value") {
        return value.parse().ok();
    }
    let offset: i64 = node.attribute("offset")?.parse().ok()?;
    let enclosing = || node.ancestors().find_map(|it| it.attribute("number"));
    let extension: i64 = node
        .attribute("extnumber")
        .or_else(enclosing)?
        .parse()
        .ok()?;
    Some(1_000_000_000 + (extension - 1) * 1000 + offset)
}
