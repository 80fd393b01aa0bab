#ifndef PLATFORM_PROCESS_CHILD_PROCESS_H_
#define PLATFORM_PROCESS_CHILD_PROCESS_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "platform/async/event_loop.h"
#include "platform/async/line_channel.h"

namespace custody {

struct CommandLine {
  // Looked up on the child's PATH unless it holds a slash. No shell is
  // involved.
  std::string program;
  std::vector<std::string> args;
  // The child's whole environment.
  std::map<std::string, std::string> environment;
  std::optional<std::string> directory;
};

// A program that we talk to in lines, over its standard input and output. It
// shares our standard error and inherits no other descriptor.
class ChildProcess {
 public:
  static Result<std::unique_ptr<ChildProcess>> Start(
      EventLoop& loop, const CommandLine& command);

  // Closes its input and gives it a moment to exit, then signals it to.
  virtual ~ChildProcess() = default;

  virtual LineChannel& channel() = 0;

  // Calls `on_exit` on the loop soon after the process has ended, unless this
  // is destroyed first. Its output may stay open for longer, in a child of its
  // own.
  virtual void WatchForExit(std::function<void()> on_exit) = 0;
};

}  // namespace custody

#endif  // PLATFORM_PROCESS_CHILD_PROCESS_H_
