//! A swapchain on a headless surface, which the simulated driver, lavapipe 26 and SwiftShader have.

use std::ffi::{CStr, c_void};

use ash::vk::{self, PipelineStageFlags as Stage};
use ash::{ext, khr};

use super::{Gpu, Setup};
use crate::vulkan;

const IMAGES: u32 = 3;

impl Setup<'_> {
    /// With what [`Gpu::window`] needs.
    pub fn presenting() -> Self {
        const INSTANCE: &[&CStr] = &[khr::surface::NAME, ext::headless_surface::NAME];
        Self {
            instance_extensions: INSTANCE,
            extensions: &[khr::swapchain::NAME],
            ..Self::default()
        }
    }
}

/// A surface and its swapchain. Frames go to the first queue, at most three at a time.
pub struct Window<'a> {
    gpu: &'a Gpu,
    pub functions: khr::swapchain::Device,
    pub surface: vk::SurfaceKHR,
    pub swapchain: vk::SwapchainKHR,
    mode: vk::PresentModeKHR,
    flags: vk::SwapchainCreateFlagsKHR,
    /// For each image, what its present waits for, and the commands that make it presentable
    /// until they have been submitted.
    images: Vec<(vk::Semaphore, Option<vk::CommandBuffer>)>,
    /// For each frame in flight, what its acquire signals, and what its submission does.
    turns: Vec<(vk::Semaphore, vk::Fence)>,
    frames: usize,
}

/// An image that may be presented.
pub struct Drawn {
    swapchain: vk::SwapchainKHR,
    index: u32,
    semaphore: vk::Semaphore,
}

impl Gpu {
    pub fn window(&self, mode: vk::PresentModeKHR) -> Window<'_> {
        self.window_with(mode, Default::default())
    }

    pub fn window_with(
        &self,
        mode: vk::PresentModeKHR,
        flags: vk::SwapchainCreateFlagsKHR,
    ) -> Window<'_> {
        let headless = ext::headless_surface::Instance::new(&self.entry, &self.instance);
        let turns = (0..IMAGES).map(|_| (self.semaphore(), self.fence()));
        let mut window = Window {
            gpu: self,
            functions: khr::swapchain::Device::new(&self.instance, &self.device),
            surface: vulkan!(headless.create_headless_surface(&Default::default(), None)).unwrap(),
            swapchain: vk::SwapchainKHR::null(),
            mode,
            flags,
            images: Vec::new(),
            turns: turns.collect(),
            frames: 0,
        };
        window.recreate();
        window
    }
}

impl Window<'_> {
    fn surfaces(&self) -> khr::surface::Instance {
        khr::surface::Instance::new(&self.gpu.entry, &self.gpu.instance)
    }

    /// Replaces the swapchain, as after a resize.
    pub fn recreate(&mut self) {
        let (gpu, surface, old) = (self.gpu, self.surface, self.swapchain);
        vulkan!(gpu.device.device_wait_idle()).unwrap();
        let surfaces = self.surfaces();
        let limits =
            vulkan!(surfaces.get_physical_device_surface_capabilities(gpu.physical, surface));
        let formats = vulkan!(surfaces.get_physical_device_surface_formats(gpu.physical, surface));
        let (limits, format) = (limits.unwrap(), formats.unwrap()[0]);
        let info = vk::SwapchainCreateInfoKHR::default()
            .flags(self.flags)
            .surface(surface)
            .min_image_count(limits.min_image_count.max(IMAGES))
            .image_format(format.format)
            .image_color_space(format.color_space)
            .image_extent(match limits.current_extent.width {
                u32::MAX => vk::Extent2D::default().width(64).height(64),
                _ => limits.current_extent,
            })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT)
            .pre_transform(limits.current_transform)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(self.mode)
            .old_swapchain(old);
        self.swapchain = vulkan!(self.functions.create_swapchain(&info, None)).unwrap();
        vulkan!(self.functions.destroy_swapchain(old, None));
        let images = vulkan!(self.functions.get_swapchain_images(self.swapchain)).unwrap();
        let prepare = |image| (gpu.semaphore(), Some(make_presentable(gpu, image)));
        self.images = images.into_iter().map(prepare).collect();
    }

    /// Acquires an image, submits `buffers` in a batch that waits for it, and presents it after
    /// them. An image's first frame also has a buffer named `make presentable`, at the end.
    pub fn frame(&mut self, buffers: &[vk::CommandBuffer]) {
        self.frame_with(buffers, std::ptr::null()).unwrap();
    }

    /// As [`Window::frame`], with a `pNext` chain for the present.
    pub fn frame_with(
        &mut self,
        buffers: &[vk::CommandBuffer],
        chain: *const c_void,
    ) -> Result<(), vk::Result> {
        let image = self.draw(buffers)?;
        self.present(&[image], chain)
    }

    /// The part of [`Window::frame`] that comes before the present.
    pub fn draw(&mut self, buffers: &[vk::CommandBuffer]) -> Result<Drawn, vk::Result> {
        let gpu = self.gpu;
        let (acquired, done) = self.turns[self.frames % self.turns.len()];
        if self.frames >= self.turns.len() {
            vulkan!(gpu.device.wait_for_fences(&[done], true, u64::MAX))?;
        }
        let (functions, no_fence) = (&self.functions, vk::Fence::null());
        let (index, _) =
            vulkan!(functions.acquire_next_image(self.swapchain, u64::MAX, acquired, no_fence))?;
        vulkan!(gpu.device.reset_fences(&[done]))?;
        self.frames += 1;

        let (drawn, preparation) = &mut self.images[index as usize];
        let buffers: Vec<_> = buffers.iter().copied().chain(preparation.take()).collect();
        let (acquired, drawn) = ([acquired], [*drawn]);
        let batch = vk::SubmitInfo::default()
            .wait_semaphores(&acquired)
            .wait_dst_stage_mask(&[Stage::ALL_COMMANDS])
            .command_buffers(&buffers)
            .signal_semaphores(&drawn);
        vulkan!(gpu.device.queue_submit(gpu.queue, &[batch], done))?;
        Ok(Drawn {
            swapchain: self.swapchain,
            index,
            semaphore: drawn[0],
        })
    }

    /// One present, of images from any windows.
    pub fn present(&self, images: &[Drawn], chain: *const c_void) -> Result<(), vk::Result> {
        let drawn: Vec<_> = images.iter().map(|it| it.semaphore).collect();
        let swapchains: Vec<_> = images.iter().map(|it| it.swapchain).collect();
        let indices: Vec<_> = images.iter().map(|it| it.index).collect();
        let mut info = vk::PresentInfoKHR::default()
            .wait_semaphores(&drawn)
            .swapchains(&swapchains)
            .image_indices(&indices);
        info.p_next = chain;
        vulkan!(self.functions.queue_present(self.gpu.queue, &info)).map(drop)
    }
}

fn make_presentable(gpu: &Gpu, image: vk::Image) -> vk::CommandBuffer {
    let whole = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(1);
    let barrier = vk::ImageMemoryBarrier::default()
        .image(image)
        .new_layout(vk::ImageLayout::PRESENT_SRC_KHR)
        .subresource_range(whole);
    gpu.record("make presentable", |commands| {
        vulkan!(gpu.device.cmd_pipeline_barrier(
            commands.handle,
            Stage::ALL_COMMANDS,
            Stage::ALL_COMMANDS,
            Default::default(),
            &[],
            &[],
            &[barrier]
        ));
    })
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        _ = vulkan!(self.gpu.device.device_wait_idle());
        vulkan!(self.functions.destroy_swapchain(self.swapchain, None));
        vulkan!(self.surfaces().destroy_surface(self.surface, None));
    }
}
