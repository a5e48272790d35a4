// The SDK throws when it cannot start its thread. Rust cannot catch that, and would abort.
extern "C" bool stagelight_call_catching(void (*function)(const void*), const void* argument) {
  try {
    function(argument);
    return true;
  } catch (...) {
    return false;
  }
}
