// This stands apart from wrappers.cc, so that a unit test links without the linker's --wrap.

#include "observer.h"

std::atomic<const DescriptorObserver*> stagelight_descriptor_observer{nullptr};

extern "C" void stagelight_observe_descriptors(const DescriptorObserver* observer) {
  stagelight_descriptor_observer = observer;
}
