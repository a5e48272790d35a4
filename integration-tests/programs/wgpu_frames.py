"""Computes and draws a few frames through wgpu, and prints a hash of each."""

import hashlib

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

FRAMES, SIDE, WORDS = 5, 64, 256
SHADERS = """
@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(64)
fn stir(@builtin(global_invocation_id) id: vec3<u32>) {
    words[id.x] = words[id.x] * 1664525u + id.x;
}

@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
    let angle = 2.0944 * f32(index) + 0.3 * f32(index / 3u);
    return vec4(cos(angle), sin(angle), 0.5, 1.0);
}

@fragment
fn shade(@builtin(position) place: vec4<f32>) -> @location(0) vec4<f32> {
    return vec4(place.xy / 64.0, 0.5, 1.0);
}
"""

# Without the debug flag, wgpu keeps its labels from Vulkan.
set_instance_extras(backends=["Vulkan"], flags=["Debug"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
module = device.create_shader_module(code=SHADERS)
stir = device.create_compute_pipeline(label="stir", layout="auto", compute={"module": module})
triangle = device.create_render_pipeline(
    label="triangle",
    layout="auto",
    vertex={"module": module},
    fragment={"module": module, "targets": [{"format": "rgba8unorm"}]},
)
words = device.create_buffer(size=4 * WORDS, usage="STORAGE|COPY_SRC")
bindings = device.create_bind_group(
    layout=stir.get_bind_group_layout(0),
    entries=[{"binding": 0, "resource": {"buffer": words}}],
)
picture = device.create_texture(
    size=(SIDE, SIDE, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC"
)
attachment = {"view": picture.create_view(), "load_op": "clear", "store_op": "store"}

for frame in range(FRAMES):
    encoder = device.create_command_encoder(label="frame")
    simulate = encoder.begin_compute_pass(label="simulate")
    simulate.set_pipeline(stir)
    simulate.set_bind_group(0, bindings)
    simulate.dispatch_workgroups(WORDS // 64)
    simulate.end()
    paint = encoder.begin_render_pass(label="paint", color_attachments=[attachment])
    paint.set_pipeline(triangle)
    paint.draw(3, first_vertex=3 * frame)
    paint.end()
    device.queue.submit([encoder.finish()])

    digest = hashlib.sha256(device.queue.read_buffer(words))
    layout = {"bytes_per_row": 4 * SIDE}
    digest.update(device.queue.read_texture({"texture": picture}, layout, picture.size))
    print("hash of frame", frame, digest.hexdigest())
