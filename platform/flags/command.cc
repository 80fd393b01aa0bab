#include "platform/flags/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <span>
#include <utility>

#include "core/base/version.h"
#include "core/json/write.h"
#include "core/text/suggest.h"
#include "core/text/unicode.h"

namespace custody {
namespace {

void PrintError(std::string_view message, bool as_json) {
  WriteStderr(Format("error: {}\n", PrintableLines(message)));
  if (!as_json) return;
  const json::Value report =
      json::Object().Set("ok", false).Set("error", message);
  std::ignore = WriteStdout(ShowJson(report));
}

bool AsksForJson(std::span<char* const> words) {
  const auto is = [](std::string_view wanted) {
    return [wanted](const char* word) { return wanted == word; };
  };
  return std::any_of(words.begin(), std::ranges::find_if(words, is("--")),
                     is("--json"));
}

// Fails if one of the leading words should name a subcommand, and does not.
Status CheckSubcommands(CLI::App& app, std::span<char* const> words) {
  if (words.empty() || words.front()[0] == '-') return {};
  const std::string_view word = words.front();
  std::vector<std::string> names;
  for (CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() == word) {
      return CheckSubcommands(*command, words.subspan(1));
    }
    names.push_back(command->get_name());
  }
  if (names.empty()) return {};
  return Fail("unknown command \"{}\"{}", word, DidYouMean(word, names));
}

}  // namespace

Flag Flag::Required() const { return Flag(option_->required()); }
Flag Flag::Excludes(Flag other) const {
  return Flag(option_->excludes(other.option_));
}
Flag Flag::Needs(Flag other) const {
  return Flag(option_->needs(other.option_));
}

Command Command::AddSubcommand(const std::string& name,
                               const std::string& summary) {
  return {*app_.add_subcommand(name, summary), chosen_};
}

void Command::SetFooter(const std::string& footer) { app_.footer(footer); }

void Command::ShareFlagsWithSubcommands() { app_.fallthrough(); }

void Command::LeaveUnparsed() { app_.prefix_command()->set_help_flag(); }

void Command::SetAction(Action action) {
  app_.callback(
      [&chosen = chosen_, action = std::move(action)] { chosen = action; });
}

Flag Command::Add(const std::string& name, const std::string& placeholder,
                  std::string& target, const std::string& help) {
  return Flag(app_.add_option(name, target, help)
                  ->type_name(placeholder)
                  ->capture_default_str());
}

Flag Command::Add(const std::string& name, const std::string& placeholder,
                  std::optional<std::string>& target, const std::string& help) {
  const auto set = [&target](const std::string& value) { target = value; };
  return Flag(app_.add_option_function<std::string>(name, set, help)
                  ->type_name(placeholder));
}

Flag Command::Add(const std::string& name, const std::string& placeholder,
                  std::optional<double>& target, const std::string& help) {
  const auto set = [&target](const double& value) { target = value; };
  return Flag(app_.add_option_function<double>(name, set, help)
                  ->type_name(placeholder));
}

Flag Command::Add(const std::string& name, const std::string& placeholder,
                  std::vector<std::string>& target, const std::string& help) {
  // Each value is taken as one word: CLI11's own lists would unpack "[a,b]".
  const auto add = [&target](const CLI::results_t& values) {
    target.append_range(values);
    return true;
  };
  return Flag(app_.add_option(name, add, help)
                  ->type_name(placeholder)
                  ->expected(1, -1)
                  ->allow_extra_args(false)
                  ->take_all());
}

Flag Command::AddSwitch(const std::string& name, bool& target,
                        const std::string& help) {
  return Flag(app_.add_flag(name, target, help));
}

int RunProgram(const std::string& name, const std::string& summary, int argc,
               char** argv, const std::function<void(Command&)>& define) {
  CLI::App app(summary, name);
  app.set_version_flag("--version", Format("{} {}", name, kVersion));
  app.require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  const bool as_json = AsksForJson({argv, argv + argc});
  Command::Action action;
  Command program(app, action);
  define(program);

  if (const Status known = CheckSubcommands(app, {argv + 1, argv + argc});
      !known) {
    PrintError(known.error().message, as_json);
    WriteStderr(app.help());
    return 2;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return WriteStdout(Format("{}\n", version.what())) ? 0 : 1;
  } catch (const CLI::CallForHelp&) {
    action = nullptr;
  } catch (const CLI::ParseError& error) {
    // A misspelt flag is the cause of a missing one, so it is named first.
    const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
    const bool misspelt = !unknown.empty() &&
                          unknown.front().starts_with("--") &&
                          unknown.front() != "--";
    PrintError(
        Format("{} (see --help)",
               misspelt ? "unknown flag " + unknown.front() : error.what()),
        as_json);
    return 1;
  }
  if (!action) {
    WriteStderr(app.help());
    return 0;
  }
  const Result<int> code = action();
  if (!code) PrintError(code.error().message, as_json);
  return code.value_or(1);
}

Status WriteStdout(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0) {
    return Fail("cannot write to standard output");
  }
  return {};
}

void WriteStderr(std::string_view text) {
  std::ignore = std::fwrite(text.data(), 1, text.size(), stderr);
}

Result<int> Finish(std::string_view text, int code) {
  return WriteStdout(text).transform([code] { return code; });
}

std::string ShowJson(const json::Value& value) {
  return PrintableLines(json::Pretty(value)) + "\n";
}

Result<Duration> ReadLifetime(std::string_view flag, double count,
                              Duration unit) {
  const std::chrono::duration<double, std::milli> lifetime = count * unit;
  if (lifetime.count() >= 1 && lifetime < std::chrono::years(100)) {
    return std::chrono::round<Duration>(lifetime);
  }
  return Fail("{} must be above zero, and come to less than 100 years", flag);
}

}  // namespace custody
