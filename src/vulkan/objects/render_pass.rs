//! What timing and describing a render pass object needs.

use std::fmt::{self, Write};
use std::sync::OnceLock;

use ash::vk;
use stagelight_driver::chain;
use stagelight_driver::ffi::array;

#[derive(Debug)]
pub struct RenderPass {
    pub subpasses: u32,
    /// Each subpass has a mask, and without multiview there are none. Empty without multiview.
    view_masks: Box<[u32]>,
    attachments: Box<[Attachment<'static>]>,
    description: OnceLock<String>,
}

macro_rules! attachments_of {
    ($info:expr) => {
        array($info.p_attachments, $info.attachment_count)
            .iter()
            .map(|attachment| Attachment {
                name: None,
                format: attachment.format,
                load: attachment.load_op,
                store: attachment.store_op,
            })
            .collect()
    };
}

impl RenderPass {
    /// # Safety
    /// `info` is valid.
    pub unsafe fn new(info: &vk::RenderPassCreateInfo) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let multiview = chain::find::<vk::RenderPassMultiviewCreateInfo>(info.p_next);
            let view_masks = multiview.map(|info| array(info.p_view_masks, info.subpass_count));
            Self {
                subpasses: info.subpass_count,
                view_masks: view_masks.unwrap_or_default().into(),
                attachments: attachments_of!(info),
                description: OnceLock::new(),
            }
        }
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn new2(info: &vk::RenderPassCreateInfo2) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let subpasses = array(info.p_subpasses, info.subpass_count);
            Self {
                subpasses: info.subpass_count,
                view_masks: subpasses.iter().map(|subpass| subpass.view_mask).collect(),
                attachments: attachments_of!(info),
                description: OnceLock::new(),
            }
        }
    }

    pub fn view_mask(&self, subpass: u32) -> u32 {
        self.view_masks.get(subpass as usize).copied().unwrap_or(0)
    }

    pub fn describe_attachments(&self) -> &str {
        self.description.get_or_init(|| {
            let mut text = String::new();
            for (index, attachment) in self.attachments.iter().enumerate() {
                attachment.append_to(&mut text, index);
            }
            text
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Attachment<'a> {
    pub name: Option<&'a str>,
    pub format: vk::Format,
    pub load: vk::AttachmentLoadOp,
    pub store: vk::AttachmentStoreOp,
}

impl Attachment<'_> {
    /// Adds the `index`th item of a list such as `albedo R8G8B8A8_UNORM (clear, store); ...`.
    pub fn append_to(&self, list: &mut String, index: usize) {
        const MOST: usize = 16;
        let separator = if index == 0 { "" } else { "; " };
        _ = match index {
            ..MOST => write!(list, "{separator}{self}"),
            MOST => write!(list, "{separator}…"),
            _ => Ok(()),
        };
    }
}

impl fmt::Display for Attachment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(name) = self.name {
            write!(f, "{name} ")?;
        }
        let load = match self.load {
            vk::AttachmentLoadOp::LOAD => "load",
            vk::AttachmentLoadOp::CLEAR => "clear",
            vk::AttachmentLoadOp::DONT_CARE => "don't care",
            _ => "none",
        };
        let store = match self.store {
            vk::AttachmentStoreOp::STORE => "store",
            vk::AttachmentStoreOp::DONT_CARE => "discard",
            _ => "none",
        };
        write!(f, "{:?} ({load}, {store})", self.format)
    }
}
