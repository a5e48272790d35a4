// Shows the observer each call on a descriptor that this library makes, the Perfetto SDK included.
//
// The layer's build script has the linker send the library's own calls here (--wrap). The program's
// calls are untouched, and ours go on to the C library as before. This is not Rust, because a Rust
// function with a fixed name would be exported to the whole process.

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include "observer.h"

namespace {

void note_use() {
  if (const auto* observer = stagelight_descriptor_observer.load()) observer->in_use();
}

// A descriptor may be closed between our check and the call. The SDK aborts on many failures, so it
// must not see one that has this cause.
template <typename Result>
Result note_result(Result result) {
  if (result < 0) {
    const int cause = errno;
    note_use();
    errno = cause;
  }
  return result;
}

int note_opened(int descriptor) {
  const auto* observer = stagelight_descriptor_observer.load();
  if (observer && descriptor >= 0) observer->opened(descriptor);
  return descriptor;
}

}  // namespace

#define WRAP_USE(result, name, parameters, arguments) \
  result __real_##name parameters;                    \
  result __wrap_##name parameters {                   \
    note_use();                                       \
    return note_result(__real_##name arguments);      \
  }

extern "C" {

WRAP_USE(ssize_t, read, (int descriptor, void* bytes, size_t count), (descriptor, bytes, count))
WRAP_USE(ssize_t, write, (int descriptor, const void* bytes, size_t count), (descriptor, bytes, count))
WRAP_USE(ssize_t, recv, (int socket, void* bytes, size_t count, int flags), (socket, bytes, count, flags))
WRAP_USE(ssize_t, send, (int socket, const void* bytes, size_t count, int flags), (socket, bytes, count, flags))
WRAP_USE(ssize_t, recvmsg, (int socket, msghdr* message, int flags), (socket, message, flags))
WRAP_USE(ssize_t, sendmsg, (int socket, const msghdr* message, int flags), (socket, message, flags))
WRAP_USE(int, shutdown, (int socket, int how), (socket, how))
WRAP_USE(int, connect, (int socket, const sockaddr* address, socklen_t size), (socket, address, size))
WRAP_USE(int, getsockopt, (int socket, int level, int name, void* value, socklen_t* size), (socket, level, name, value, size))
WRAP_USE(int, setsockopt, (int socket, int level, int name, const void* value, socklen_t size), (socket, level, name, value, size))
WRAP_USE(int, ftruncate, (int descriptor, off_t length), (descriptor, length))

// No command has more than one argument, which the C library too passes on as a pointer.
int __real_fcntl(int descriptor, int command, ...);
int __wrap_fcntl(int descriptor, int command, ...) {
  va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  note_use();
  return note_result(__real_fcntl(descriptor, command, argument));
}

int __real_socket(int domain, int type, int protocol);
int __wrap_socket(int domain, int type, int protocol) {
  note_use();
  return note_opened(__real_socket(domain, type, protocol));
}

int __real_eventfd(unsigned value, int flags);
int __wrap_eventfd(unsigned value, int flags) {
  note_use();
  const int descriptor = __real_eventfd(value, flags);
  const auto* observer = stagelight_descriptor_observer.load();
  if (observer && descriptor < 0) observer->exhausted();
  return note_opened(descriptor);
}

// A closed descriptor ends every wait at once, so the SDK would spin if this did not stop it.
int __real_poll(pollfd* descriptors, nfds_t count, int timeout);
int __wrap_poll(pollfd* descriptors, nfds_t count, int timeout) {
  const int ready = __real_poll(descriptors, count, timeout);
  note_use();
  return ready;
}

int __real_close(int descriptor);
int __wrap_close(int descriptor) {
  note_use();
  if (const auto* observer = stagelight_descriptor_observer.load()) observer->closing(descriptor);
  return note_result(__real_close(descriptor));
}

}  // extern "C"
