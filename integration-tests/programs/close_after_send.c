// Closes a socket just after a message was sent on it, as a program may while the sender is preempted.

#define _GNU_SOURCE
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
  const ssize_t sent = syscall(SYS_sendmsg, socket, message, flags);
  close(socket);
  return sent;
}
