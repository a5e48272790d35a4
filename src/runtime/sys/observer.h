#pragma once

#include <atomic>

// This matches `Observer` in descriptors.rs, which says when each function is called.
struct DescriptorObserver {
  void (*opened)(int descriptor);
  void (*exhausted)();
  void (*in_use)();
  void (*closing)(int descriptor);
};

extern std::atomic<const DescriptorObserver*> stagelight_descriptor_observer;
