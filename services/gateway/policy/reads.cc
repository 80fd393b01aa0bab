#include "services/gateway/policy/reads.h"

#include <ranges>
#include <vector>

namespace custody {
namespace {

using Places = std::vector<ReadPlace*>;

// Adds the keys of the record literals in `expression`, as in
// `context.args.payee == { id: 7 }`.
void AddLiteralKeys(const json::Value& expression, ReadPlace& place) {
  for (const auto& [key, member] : expression["Record"].members()) {
    AddLiteralKeys(member, place.members[key]);
  }
  for (const json::Value& item : expression["Set"].items()) {
    AddLiteralKeys(item, place);
  }
}

// Sees through a member of a record literal, as in `{ a: context.args }.a`.
const json::Value* Unaliased(const json::Value* expression) {
  const json::Value& access = (*expression)["."];
  if (access.is_null()) return expression;
  const json::Value& member =
      (*Unaliased(&access["left"]))["Record"][access["attr"].text()];
  return member.is_null() ? expression : Unaliased(&member);
}

class Analysis {
 public:
  explicit Analysis(ReadPlace& context) : context_(context) {}

  void AddPolicy(const json::Value& policy) {
    for (const json::Value& condition : policy["conditions"].items()) {
      Use(condition["body"]);
    }
  }

 private:
  // Returns the places that `expression` may evaluate to.
  Places Locate(const json::Value& expression) {
    if (expression["Var"].text() == "context") return {&context_};
    if (expression.Has(".")) {
      Places places = Attribute(expression["."]);
      const json::Value* aliased = Unaliased(&expression);
      return aliased == &expression ? places : used_[aliased];
    }
    if (expression.Has("has")) {
      Attribute(expression["has"]);
      return {};
    }
    if (expression.Has("if-then-else")) {
      const json::Value& choice = expression["if-then-else"];
      Use(choice["if"]);
      Places either = Locate(choice["then"]);
      either.append_range(Locate(choice["else"]));
      return either;
    }
    // Any other operator, known to us or not, uses its operands whole.
    for (const json::Member& form : expression.members()) {
      UseOperands(form.value);
    }
    return {};
  }

  Places Attribute(const json::Value& access) {
    const json::Value& attribute = access["attr"];
    const auto path = attribute.strings().value_or(
        std::vector{std::string(attribute.text())});
    Places places = Locate(access["left"]);
    for (ReadPlace*& place : places) {
      for (const std::string& key : path) place = &place->members[key];
    }
    return places;
  }

  Places Use(const json::Value& expression) {
    Places places = Locate(expression);
    for (ReadPlace* place : places) place->whole = true;
    return used_[&expression] = std::move(places);
  }

  void UseOperands(const json::Value& operands) {
    for (const json::Value& operand : operands.items()) Use(operand);
    for (const auto& [side, operand] : operands.members()) {
      for (ReadPlace* place : Use(operand)) {
        AddLiteralKeys(operands[side == "left" ? "right" : "left"], *place);
      }
    }
  }

  ReadPlace& context_;
  // What Use found for each expression.
  std::map<const json::Value*, Places> used_;
};

// The tools that a policy's scope limits it to, or none if it has no limit.
std::vector<std::string_view> ToolsOf(const json::Value& policy) {
  const json::Value& action = policy["action"];
  std::vector<std::string_view> tools;
  if (action.Has("entity")) tools.push_back(action["entity"]["id"].text());
  for (const json::Value& entity : action["entities"].items()) {
    tools.push_back(entity["id"].text());
  }
  return tools;
}

}  // namespace

PolicyReads::PolicyReads(std::span<const json::Value> policies) {
  for (const json::Value& policy : policies) {
    if (ToolsOf(policy).empty()) Analysis(every_tool_).AddPolicy(policy);
  }
  for (const json::Value& policy : policies) {
    for (const std::string_view tool : ToolsOf(policy)) {
      ReadPlace& context =
          by_tool_.try_emplace(std::string(tool), every_tool_).first->second;
      Analysis(context).AddPolicy(policy);
    }
  }
}

const ReadPlace& PolicyReads::For(std::string_view tool) const {
  const auto found = by_tool_.find(tool);
  return found == by_tool_.end() ? every_tool_ : found->second;
}

std::vector<std::string> PolicyReads::NamedTools() const {
  return std::ranges::to<std::vector>(by_tool_ | std::views::keys);
}

}  // namespace custody
