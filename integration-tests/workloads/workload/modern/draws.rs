//! Mesh shaders, and commands that stand for several draws.

use ash::ext::{mesh_shader, multi_draw};
use ash::vk::{self, PipelineBindPoint, ShaderStageFlags as Stage};
use integration_tests::{shader, vulkan, workloads};

use super::device::{modern_gpu, paint};

workloads![mesh_shaders, multi_draws];

fn mesh_shaders() {
    let gpu = modern_gpu();
    let mesh = mesh_shader::Device::new(&gpu.instance, &gpu.device);
    let target = gpu.target(32, 0);
    let stages = [
        (Stage::MESH_EXT, &shader!("triangle.mesh")[..]),
        (Stage::FRAGMENT, &shader!("ripple.frag")[..]),
    ];
    let [named, unnamed] = [(); 2].map(|()| gpu.graphics_pipeline(&target, true, &stages));
    gpu.name(named, "meshlets");
    let (groups, count) = (gpu.buffer(24), gpu.buffer(4));
    groups.write(&[5, 1, 1, 6, 1, 1]);
    count.write(&[2]);

    paint(&gpu, &target, |commands| {
        let (device, handle, groups) = (commands.device, commands.handle, groups.handle);
        commands.rendering(&target, Default::default(), || {
            vulkan!(device.cmd_bind_pipeline(handle, PipelineBindPoint::GRAPHICS, named));
            vulkan!(mesh.cmd_draw_mesh_tasks(handle, 4, 3, 2));
            vulkan!(device.cmd_bind_pipeline(handle, PipelineBindPoint::GRAPHICS, unnamed));
            vulkan!(mesh.cmd_draw_mesh_tasks(handle, 1, 1, 1));
            vulkan!(mesh.cmd_draw_mesh_tasks_indirect(handle, groups, 0, 1, 12));
            vulkan!(mesh.cmd_draw_mesh_tasks_indirect_count(
                handle,
                groups,
                0,
                count.handle,
                0,
                2,
                12
            ));
        });
    });
}

fn multi_draws() {
    let gpu = modern_gpu();
    let multi = multi_draw::Device::new(&gpu.instance, &gpu.device);
    let target = gpu.target(32, 0);
    let [named, unnamed] = [(); 2].map(|()| gpu.triangles(&target, true));
    gpu.name(named, "foliage");
    let [indices, calls, count] = [12, 40, 4].map(|size| gpu.buffer(size));
    indices.write(&[0, 1, 2]);
    // Valid with and without indices.
    calls.write(&[3, 3, 0, 0, 0, 3, 4, 0, 0, 0]);
    count.write(&[2]);
    let plain = [vk::MultiDrawInfoEXT::default().vertex_count(3); 3];
    let indexed = [vk::MultiDrawIndexedInfoEXT::default().index_count(3); 2];

    paint(&gpu, &target, |commands| {
        let (device, handle) = (commands.device, commands.handle);
        let (multi, calls, count) = (multi.fp(), calls.handle, count.handle);
        vulkan!(device.cmd_bind_index_buffer(handle, indices.handle, 0, vk::IndexType::UINT32));
        commands.rendering(&target, Default::default(), || {
            for pipeline in [unnamed, named] {
                vulkan!(device.cmd_bind_pipeline(handle, PipelineBindPoint::GRAPHICS, pipeline));
                vulkan!((multi.cmd_draw_multi_ext)(
                    handle,
                    3,
                    plain.as_ptr(),
                    1,
                    0,
                    8
                ));
                let (draw, no_offset) = (multi.cmd_draw_multi_indexed_ext, std::ptr::null());
                vulkan!(draw(handle, 2, indexed.as_ptr(), 2, 0, 12, no_offset));
                vulkan!(device.cmd_draw_indirect_count(handle, calls, 0, count, 0, 2, 20));
                vulkan!(device.cmd_draw_indexed_indirect_count(handle, calls, 0, count, 0, 2, 20));
            }
        });
    });
}
