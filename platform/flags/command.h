#ifndef PLATFORM_FLAGS_COMMAND_H_
#define PLATFORM_FLAGS_COMMAND_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/json/value.h"

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name.
class App;
class Option;
}  // namespace CLI

namespace custody {

// A flag or positional argument that has been added to a command.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag Required() const;
  Flag Excludes(Flag other) const;
  Flag Needs(Flag other) const;

 private:
  CLI::Option* option_;
};

// A program or one of its subcommands. This wraps CLI11, whose header takes
// longer to compile than a command does.
class Command {
 public:
  // Returns the exit code. An error is printed, and exits with 1.
  using Action = std::function<Result<int>()>;

  Command(CLI::App& app, Action& chosen) : app_(app), chosen_(chosen) {}

  Command AddSubcommand(const std::string& name, const std::string& summary);
  // Text for the end of --help, printed as it is.
  void SetFooter(const std::string& footer);
  void SetAction(Action action);

  // Its arguments, --help included, are for another program to read.
  void LeaveUnparsed();
  // Its flags may also come after the subcommands that are added from now on.
  void ShareFlagsWithSubcommands();

  // `name` is "--flag", "--flag,--alias", or a bare word for a positional.
  // `placeholder` stands for the value in --help, which also shows a default.
  // The target must live until the action has run.
  Flag Add(const std::string& name, const std::string& placeholder,
           std::string& target, const std::string& help);
  Flag Add(const std::string& name, const std::string& placeholder,
           std::optional<std::string>& target, const std::string& help);
  Flag Add(const std::string& name, const std::string& placeholder,
           std::optional<double>& target, const std::string& help);
  // Repeatable.
  Flag Add(const std::string& name, const std::string& placeholder,
           std::vector<std::string>& target, const std::string& help);
  Flag AddSwitch(const std::string& name, bool& target,
                 const std::string& help);

 private:
  CLI::App& app_;
  Action& chosen_;
};

// The command-line program. A service's program that is started under this name
// carries out one of its subcommands.
inline constexpr std::string_view kCliName = "agent-custody";

// Lets `define` describe the program, parses the command line and runs the
// chosen action. Returns the exit code: 1 for a bad flag, 2 for an unknown
// subcommand. With --json, an error is also printed as JSON.
int RunProgram(const std::string& name, const std::string& summary, int argc,
               char** argv, const std::function<void(Command&)>& define);

// Each writes `text` as it is, and at once.
Status WriteStdout(std::string_view text);
void WriteStderr(std::string_view text);

// Prints `text` to standard output, and gives `code` as the exit code.
Result<int> Finish(std::string_view text, int code = 0);

// Indented JSON that is safe to print on a terminal, with a final newline.
std::string ShowJson(const json::Value& value);

// Reads the value of a flag such as --ttl-hours, which counts in `unit`.
Result<Duration> ReadLifetime(std::string_view flag, double count,
                              Duration unit);

}  // namespace custody

#endif  // PLATFORM_FLAGS_COMMAND_H_
