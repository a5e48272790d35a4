//! A simulated Vulkan driver.
