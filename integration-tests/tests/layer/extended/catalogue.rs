//! Programs that others wrote: how to run each, and what it is known to do.

use std::process::Command;

use integration_tests::harness::{Driver, foreign_launcher, tool};

pub struct Program {
    pub name: &'static str,
    pub words: fn() -> Vec<String>,
    pub environment: fn(&mut Command) -> &mut Command,
    pub needs_display: bool,
    /// Whether it ends with `_exit` or a signal while it has a device, which `record` reports.
    pub ends_abruptly: bool,
    /// Picks what it computed out of all that it and the validation layer print.
    pub results: fn(&str) -> Vec<&str>,
    /// Slices that its trace has at the draw level.
    pub landmarks: &'static [Landmark],
    /// Where it does not run even without us, what it says then.
    pub refusal: fn(&Driver) -> Option<&'static str>,
}

/// A kind, the start of a name, and the number of such slices if that is fixed.
pub type Landmark = (&'static str, &'static str, Option<usize>);

fn split(words: &str) -> Vec<String> {
    words.split_whitespace().map(String::from).collect()
}

fn installed(name: &str) -> String {
    tool(name).into_os_string().into_string().unwrap()
}

fn source(name: &str) -> String {
    format!("{}/programs/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// From each occurrence of `start` to the end of its line.
fn lines_from<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    let rest_of = |line: &'a str| Some(&line[line.find(start)?..]);
    text.lines().filter_map(rest_of).collect()
}

/// Vulkan 1.0, buffers recorded once, and presents. Its picture cannot be had.
pub const VKCUBE: Program = Program {
    name: "vkcube",
    words: || split("vkcube --c 30"),
    environment: |command| command,
    needs_display: true,
    ends_abruptly: false,
    results: |text| lines_from(text, "Selected GPU"),
    landmarks: &[
        ("render_pass", "RenderPass 500x500", Some(30)),
        ("draw", "Draw", Some(30)),
    ],
    refusal: |_| None,
};

/// Compute, queue labels that are never closed, and a device that is never destroyed.
pub const LLAMA: Program = Program {
    name: "llama.cpp",
    words: || {
        let (program, model) = (
            installed("llama/bin/llama-completion"),
            installed("tiny.gguf"),
        );
        // One token at a time takes the fewest kernels, which lavapipe is slow to compile.
        let options = "--gpu-layers 99 --ubatch-size 1 --threads 1 --fit off --no-warmup \
                       --no-conversation --prompt hello --predict 16 --temp 0 --ignore-eos";
        [vec![program, "--model".into(), model], split(options)].concat()
    },
    // It passes over software drivers unless it is told to take one.
    environment: |command| {
        command.envs([
            ("GGML_VK_VISIBLE_DEVICES", "0"),
            ("GGML_VK_DEBUG_MARKERS", "1"),
        ])
    },
    needs_display: false,
    ends_abruptly: false,
    results: |text| {
        let lines = text.lines().skip_while(|line| !line.contains(" hello"));
        lines.take_while(|line| !line.is_empty()).collect()
    },
    // Seven tokens of prompt, and all but the last of the answer, each through two layers.
    landmarks: &[
        ("label", "ggml_backend_vk_graph_compute", Some(22)),
        ("dispatch", "flash_attn", Some(44)),
    ],
    refusal: |driver| {
        matches!(driver, Driver::SwiftShader).then_some("does not support 16-bit storage")
    },
};

/// Many small buffers, timeline semaphores and labels.
pub const WGPU: Program = Program {
    name: "wgpu",
    words: || vec!["python3".into(), source("wgpu_frames.py")],
    environment: |command| command.env("PYTHONPATH", tool("wgpu")),
    needs_display: false,
    ends_abruptly: false,
    results: |text| lines_from(text, "hash of frame"),
    landmarks: &[
        ("label", "simulate", Some(5)),
        ("dispatch", "stir", Some(5)),
        ("label", "paint", Some(5)),
        ("render_pass", "RenderPass 64x64", Some(5)),
        ("draw", "triangle", Some(5)),
    ],
    refusal: |_| None,
};

/// OpenGL through Zink: dynamic rendering and multi-draw. It checks one frame of each scene.
pub const GLMARK2: Program = Program {
    name: "glmark2 on Zink",
    words: || split("glmark2 --validate"),
    environment: |command| {
        command.envs([("GALLIUM_DRIVER", "zink"), ("LIBGL_ALWAYS_SOFTWARE", "1")])
    },
    needs_display: true,
    ends_abruptly: false,
    results: |text| lines_from(text, "Validation: "),
    landmarks: &[
        ("render_pass", "RenderPass 800x600", None),
        ("draw", "Draw", None),
        ("transfer", "CopyImageToBuffer", None),
    ],
    refusal: |_| None,
};

/// A real engine: a render graph with many passes, threads that compile, and a transfer queue.
pub const GODOT: Program = Program {
    name: "Godot",
    words: || {
        let program = vec![
            installed("godot/usr/bin/godot"),
            "--path".into(),
            source("godot"),
        ];
        // It gives labels only when it is verbose.
        let options = "--script scene.gd --audio-driver Dummy --display-driver x11 --fixed-fps 60 \
                       --verbose";
        [foreign_launcher(&tool("godot")), program, split(options)].concat()
    },
    environment: |command| command,
    needs_display: true,
    ends_abruptly: false,
    results: |text| lines_from(text, "hash of frame"),
    landmarks: &[
        ("label", "Render Opaque Pass", None),
        ("render_pass", "RenderPass 160x90", None),
        ("draw", "Draw", None),
    ],
    refusal: |_| None,
};

/// A zygote, a GPU process, and a guard on who closes which descriptor. WebGL reaches the driver
/// through ANGLE. WebGPU loads SwiftShader without the loader, so no layer sees it.
pub const CHROMIUM: Program = Program {
    name: "Chromium",
    words: || {
        let options = "chromium --headless --no-sandbox --user-data-dir=profile --enable-logging=stderr \
                       --enable-gpu --ignore-gpu-blocklist --use-angle=vulkan \
                       --enable-unsafe-webgpu --use-webgpu-adapter=swiftshader \
                       --disable-background-networking --disable-quic";
        let offline = "--host-resolver-rules=MAP * ~NOTFOUND".into();
        [split(options), vec![offline, source("chromium.html")]].concat()
    },
    environment: |command| command,
    needs_display: true,
    ends_abruptly: true,
    results: |text| lines_from(text, "result of Web"),
    landmarks: &[
        ("render_pass", "RenderPass 96x96", Some(5)),
        ("draw", "Draw", None),
    ],
    refusal: |_| None,
};

/// Direct3D 11 through Wine and DXVK, which is the path of Proton.
pub const DXVK: Program = Program {
    name: "D3D11 on DXVK",
    words: || {
        ["wine/usr/lib/wine/wine64", "wine/d3d11.exe"]
            .map(installed)
            .into()
    },
    environment: |command| {
        command.env("WINEPREFIX", tool("wine/prefix")).envs([
            ("WINEDEBUG", "-all"),
            ("WINEDLLOVERRIDES", "d3d11,dxgi=n"),
            ("DXVK_DEBUG", "markers"),
        ])
    },
    needs_display: true,
    ends_abruptly: false,
    results: |text| lines_from(text, "hash of frame"),
    landmarks: &[
        ("label", "paint", Some(5)),
        ("render_pass", "RenderPass 128x128", None),
        ("draw", "Draw", None),
    ],
    refusal: |_| None,
};
