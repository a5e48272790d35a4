//! The manifest, which tells the Vulkan loader of the layer, and Vulkan Configurator of its
//! options.

use serde_json::{Value, json};
use stagelight_format::settings::{Definition, LAYER_NAME, OPTIONS, Values};

use super::{DISABLE_VARIABLE, ENABLE_VARIABLE};

/// This is the version of the registry from which `scripts/generate` makes the table of commands.
const API_VERSION: &str = "1.4.366";

/// Says when the loader loads the layer, if it finds the manifest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    Always,
    ByVariable,
    /// The layer is explicit, so the user or the program must name it.
    ByName,
}

/// A relative `library` counts from the manifest's directory.
pub fn text(library: &str, activation: Activation) -> String {
    let mut manifest = json!({
        "file_format_version": "1.2.0",
        "layer": {
            "name": LAYER_NAME,
            "type": "GLOBAL",
            "library_path": library,
            "api_version": API_VERSION,
            "implementation_version": "1",
            "description": format!("Stagelight {}: GPU work in Perfetto", stagelight_format::link::VERSION),
            "platforms": ["LINUX"],
            "features": { "settings": Vec::from_iter(OPTIONS.iter().map(setting)) },
        },
    });
    let layer = &mut manifest["layer"];
    if activation == Activation::ByVariable {
        layer["enable_environment"] = json!({ ENABLE_VARIABLE: "1" });
    }
    if activation != Activation::ByName {
        layer["disable_environment"] = json!({ DISABLE_VARIABLE: "1" });
        layer["instance_extensions"] =
            json!([{ "name": "VK_EXT_layer_settings", "spec_version": "2" }]);
        layer["pre_instance_functions"] = json!({
            "vkEnumerateInstanceExtensionProperties": "stagelight_list_instance_extensions",
        });
    }
    format!("{manifest:#}\n")
}

fn setting(option: &Definition) -> Value {
    let default = option.default;
    let choice = |name| json!({ "key": name, "label": name, "description": name });
    let choices = Vec::from_iter(option.values.choices().into_iter().map(choice));
    let mut setting = match option.values {
        Values::Switch | Values::SwitchOrLogLevel => {
            json!({ "type": "BOOL", "default": default == "true" })
        }
        Values::Duration | Values::FrameLimit | Values::Text => {
            json!({ "type": "STRING", "default": default })
        }
        Values::Ordinal => {
            json!({ "type": "INT", "default": default.parse::<u32>().ok(), "range": { "min": 1 } })
        }
        Values::Level | Values::Boundary => {
            json!({ "type": "ENUM", "default": default, "flags": choices })
        }
    };
    let (initial, rest) = option.key.split_at(1);
    setting["key"] = option.key.into();
    setting["env"] = option.variable().into();
    setting["label"] = (initial.to_uppercase() + &rest.replace('_', " ")).into();
    setting["description"] = option.help.into();
    setting
}

/// Returns the library's path, if this is a manifest of ours.
pub fn library_in(text: &[u8]) -> Option<String> {
    let layer = &serde_json::from_slice::<Value>(text).ok()?["layer"];
    let library = layer["library_path"].as_str()?;
    (layer["name"] == LAYER_NAME).then(|| library.into())
}
