// An engine's own spans, through Perfetto's C++ SDK. Record them with spans.pbtxt.
#include <perfetto.h>

PERFETTO_DEFINE_CATEGORIES(perfetto::Category("engine"));
PERFETTO_TRACK_EVENT_STATIC_STORAGE();

// The engine calls this once, as it starts.
void start_tracing() {
  perfetto::TracingInitArgs arguments;
  arguments.backends = perfetto::kSystemBackend;
  perfetto::Tracing::Initialize(arguments);
  perfetto::TrackEvent::Register();
}

void render_frame(void (*submit)()) {
  TRACE_EVENT("engine", "render_frame");
  submit();
}
