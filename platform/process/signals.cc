#include "platform/process/signals.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <csignal>

namespace custody {
namespace {

// Readable once a stop has been requested.
int stop_event = -1;

// Handlers, unlike ignored or blocked signals, do not pass to child programs.
void Handle(int signal, void (*handler)(int), int flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | flags;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void SurviveBrokenPipes() {
  Handle(SIGPIPE, [](int) {}, 0);
}

void CatchStopSignals() {
  if (stop_event < 0) stop_event = eventfd(0, EFD_CLOEXEC);
  for (const int signal : {SIGTERM, SIGINT}) {
    Handle(signal, [](int) { RequestStop(); }, static_cast<int>(SA_RESETHAND));
  }
}

void RequestStop() {
  const int interrupted_errno = errno;
  eventfd_write(stop_event, 1);
  errno = interrupted_errno;
}

bool WaitForStop(Duration limit) {
  pollfd watch{.fd = stop_event, .events = POLLIN};
  return poll(&watch, 1, static_cast<int>(limit.count())) > 0;
}

void WaitUntilStopped() {
  while (!WaitForStop(std::chrono::hours(1))) {
  }
}

}  // namespace custody
