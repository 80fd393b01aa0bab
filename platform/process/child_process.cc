#include "platform/process/child_process.h"

#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/readable_pipe.hpp>
#include <boost/asio/writable_pipe.hpp>
#include <boost/process/v2/environment.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/start_dir.hpp>
#include <boost/process/v2/stdio.hpp>
#include <filesystem>
#include <mutex>
#include <thread>
#include <utility>

namespace custody {
namespace {

namespace asio = boost::asio;
namespace process = boost::process::v2;
using boost::system::error_code;

// The number of pidfd_open, which older headers lack.
constexpr int kPidfdOpen = 434;

struct ExitWatch {
  asio::posix::stream_descriptor pidfd;
  std::mutex mutex;
  std::function<void()> on_exit;
};

class RunningChild final : public ChildProcess {
 public:
  RunningChild() = default;
  RunningChild(const RunningChild&) = delete;
  RunningChild& operator=(const RunningChild&) = delete;

  ~RunningChild() override {
    if (watch_ != nullptr) {
      const std::scoped_lock lock(watch_->mutex);
      watch_->on_exit = nullptr;
    }
    channel_.reset();
    error_code ignored;
    if (ExitsSoon()) return;
    process_.request_exit(ignored);
    if (!ExitsSoon()) process_.terminate(ignored);
  }

  Status Launch(EventLoop& loop, const CommandLine& command);
  LineChannel& channel() override { return *channel_; }

  void WatchForExit(std::function<void()> on_exit) override {
    const auto fd = static_cast<int>(syscall(kPidfdOpen, process_.id(), 0));
    if (fd < 0) return;
    watch_ = std::make_shared<ExitWatch>(
        asio::posix::stream_descriptor(loop_->context(), fd));
    watch_->on_exit = std::move(on_exit);
    watch_->pidfd.async_wait(asio::posix::stream_descriptor::wait_read,
                             [watch = watch_, loop = loop_](const error_code&) {
                               // Time to read what it wrote last.
                               loop->After(Duration(200), [watch] {
                                 const std::scoped_lock lock(watch->mutex);
                                 if (watch->on_exit) watch->on_exit();
                               });
                             });
  }

 private:
  bool ExitsSoon() {
    for (int i = 0; i < 400; ++i) {
      error_code error;
      if (!process_.is_open() || !process_.running(error)) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    return false;
  }

  // Forking disturbs the context that it is given, so it gets an idle one.
  asio::io_context idle_;
  process::process process_{idle_};
  std::unique_ptr<LineChannel> channel_;
  EventLoop* loop_ = nullptr;
  std::shared_ptr<ExitWatch> watch_;
};

Status RunningChild::Launch(EventLoop& loop, const CommandLine& command) {
  const process::filesystem::path directory = command.directory.value_or(".");
  if (std::error_code ignored;
      !std::filesystem::is_directory(directory.native(), ignored)) {
    return Fail("its working directory {} does not exist", directory.native());
  }
  std::vector<std::string> variables;
  variables.reserve(command.environment.size());
  for (const auto& [name, value] : command.environment) {
    variables.push_back(Format("{}={}", name, value));
  }
  process::filesystem::path program = command.program;
  if (!command.program.contains('/')) {
    const std::vector<process::environment::key_value_pair> pairs(
        variables.begin(), variables.end());
    program = process::environment::find_executable(program, pairs);
    if (program.empty()) {
      return Fail("\"{}\" is not on PATH; install it or give its full path",
                  command.program);
    }
  }

  asio::writable_pipe input(idle_);
  asio::readable_pipe output(idle_);
  error_code error;
  process_ = process::default_process_launcher()(
      idle_.get_executor(), error, program, command.args,
      process::process_stdio{.in = input, .out = output, .err = {}},
      process::process_start_dir(directory),
      process::process_environment(variables));
  if (error) return Fail("cannot run {}: {}", command.program, error.message());
  loop_ = &loop;
  channel_ =
      std::make_unique<LineChannel>(loop, output.release(), input.release());
  return {};
}

}  // namespace

Result<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    EventLoop& loop, const CommandLine& command) {
  auto child = std::make_unique<RunningChild>();
  RETURN_IF_ERROR(child->Launch(loop, command));
  return child;
}

}  // namespace custody
