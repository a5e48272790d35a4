// Makes a library of the C++ recipe, for the workload `spans_in_cpp`.
#include <unistd.h>

#include "../../examples/spans/spans.cc"

extern "C" __attribute__((visibility("default"))) void traced_frame(void (*submit)()) {
  start_tracing();
  while (!TRACE_EVENT_CATEGORY_ENABLED("engine")) usleep(1000);
  render_frame(submit);
  perfetto::TrackEvent::Flush();
}
