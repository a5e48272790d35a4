//! Decides what each `vkCmd*` command means to the timeline.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};
use roxmltree::Node;

use crate::registry::{Registry, child_text, children};

/// Commands that `src/vulkan/hooks.rs` hooks, by the start of their name.
const BY_HAND: &[&str] = &[
    "BeginDebugUtilsLabel",
    "BeginPerTileExecution",
    "BeginQuery",
    "BeginRender",
    "BeginVideoCoding",
    "BindShaders",
    "DebugMarkerBegin",
    "DebugMarkerEnd",
    "DebugMarkerInsert",
    "EndDebugUtilsLabel",
    "EndPerTileExecution",
    "EndQuery",
    "EndRender",
    "ExecuteCommands",
    "InsertDebugUtilsLabel",
    "NextSubpass",
];

/// Actions that move the position and get no slice: scopes, queries and markers.
const BOUNDARIES: &[&str] = &[
    "Begin",
    "End",
    "ResetQueryPool",
    "Set",
    "WriteBufferMarker",
    "WriteMarker",
    "WriteTimestamp",
];

/// The first row whose word is in a command's name gives its kind.
const KINDS: &[(&str, &[&str])] = &[
    ("Video", &["Video"]),
    (
        "RayTracing",
        &["TraceRays", "AccelerationStructure", "Micromap"],
    ),
    ("Draw", &["Draw"]),
    ("Other", &["Graph"]),
    ("Dispatch", &["Dispatch", "SubpassShading"]),
    ("Other", &["PipelineIndirect"]),
    (
        "Transfer",
        &[
            "Copy",
            "Blit",
            "Clear",
            "Fill",
            "Update",
            "Resolve",
            "Decompress",
        ],
    ),
];

/// The call into `src/vulkan/commands/details.rs` that describes a command.
fn details(name: &str) -> &'static str {
    match name {
        "Dispatch" | "DispatchBase" | "DrawMeshTasksEXT" => {
            "launch(groupCountX, groupCountY, groupCountZ)"
        }
        "DispatchIndirect" | "DispatchIndirect2KHR" => "indirect_launch()",
        "Draw" => "draw(vertexCount, instanceCount)",
        "DrawIndexed" => "draw(indexCount, instanceCount)",
        "DrawMultiEXT" => "multi_draw(drawCount, pVertexInfo, stride, instanceCount)",
        "DrawMultiIndexedEXT" => "multi_draw(drawCount, pIndexInfo, stride, instanceCount)",
        "TraceRaysKHR" | "TraceRaysNV" => "rays(width, height, depth)",
        "FillBuffer" => "bytes(size)",
        "UpdateBuffer" => "bytes(dataSize)",
        "CopyBuffer" => "copy_buffer(regionCount, pRegions)",
        "CopyBuffer2" => "copy_buffer2(pCopyBufferInfo)",
        "CopyImage" => "copy_image(srcImage, regionCount, pRegions)",
        "CopyImage2" => "copy_image2(pCopyImageInfo)",
        "CopyBufferToImage" => "copy_buffer_image(dstImage, regionCount, pRegions)",
        "CopyImageToBuffer" => "copy_buffer_image(srcImage, regionCount, pRegions)",
        "CopyBufferToImage2" => "copy_buffer_to_image2(pCopyBufferToImageInfo)",
        "CopyImageToBuffer2" => "copy_image_to_buffer2(pCopyImageToBufferInfo)",
        _ => "none()",
    }
}

pub fn table(registry: &Registry) -> Result<String> {
    let all = || registry.all("commands", "command");
    let defined: HashMap<_, _> = all().filter_map(|it| Some((name_of(it)?, it))).collect();
    let mut sections: [BTreeMap<&str, String>; 4] = Default::default();
    let [work, boundaries, by_hand, state] = &mut sections;

    for command in all() {
        let name = name_of(command).or(command.attribute("name"));
        let name = name.context("a command has no name")?;
        let original = command.attribute("alias").unwrap_or(name);
        let (Some(short), Some(&command)) = (original.strip_prefix("vkCmd"), defined.get(original))
        else {
            continue;
        };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|it| short.starts_with(it));
        let tasks = command
            .attribute("tasks")
            .context("a command has no tasks")?;
        if starts(BY_HAND) || short == "BindPipeline" {
            by_hand.insert(name, name.to_owned());
        } else if tasks == "state" {
            state.insert(name, name.to_owned());
        } else if tasks != "synchronization" && starts(BOUNDARIES) {
            boundaries.insert(name, format!("{name}{};", signature(registry, command)?));
        } else {
            let (kind, details) = (kind(short, tasks), details(short));
            let signature = signature(registry, command)?;
            work.insert(
                name,
                format!("{name}{signature} => {kind} {short:?} {details};"),
            );
        }
    }

    let mut text = String::from("commands! {\n");
    for (title, rows) in ["work", "boundaries", "by_hand", "state"]
        .iter()
        .zip(sections)
    {
        text += &format!("    {title} {{\n");
        text.extend(rows.values().map(|row| format!("        {row}\n")));
        text += "    }\n";
    }
    Ok(text + "}\n")
}

fn kind(name: &str, tasks: &str) -> &'static str {
    let named = |(_, words): &&(_, &[&str])| words.iter().any(|word| name.contains(word));
    match tasks {
        "synchronization" => "Barrier",
        _ => KINDS.iter().find(named).map_or("Other", |(kind, _)| kind),
    }
}

fn name_of<'a>(command: Node<'a, 'a>) -> Option<&'a str> {
    child_text(children(command, "proto").next()?, "name")
}

/// The parameters after the command buffer, and the result.
fn signature(registry: &Registry, command: Node) -> Result<String> {
    let parameters = children(command, "param").skip(1).map(|parameter| {
        let name = child_text(parameter, "name").context("a parameter has no name")?;
        let scalar = registry.scalar_of(parameter);
        let scalar = scalar.with_context(|| format!("{name} is not passed as a scalar"))?;
        Ok(format!("{name}: {scalar}"))
    });
    let parameters = parameters.collect::<Result<Vec<_>>>()?.join(", ");
    let prototype = children(command, "proto").next();
    match prototype.and_then(|prototype| child_text(prototype, "type")) {
        Some("void") => Ok(format!("({parameters})")),
        Some("VkResult") => Ok(format!("({parameters}) -> i32")),
        other => bail!("a command returns {other:?}"),
    }
}
