#include "services/gateway/policy/policy.h"

#include "core/testing/cast.h"

namespace custody {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::shared_ptr<const Policy> PermitWhen(std::string_view condition) {
  return Must(Policy::Parse(Format(
      "permit (principal, action, resource) when {{ {} }};", condition)));
}

PolicyDecision Decide(const Policy& policy, std::string_view args,
                      std::string_view facts = "{}") {
  return policy.Decide(Cast::GrantOf({"pay"}), "pay", Json(args), Json(facts));
}

// "allow", "deny" or "error".
std::string Outcome(std::string_view condition, std::string_view args,
                    std::string_view facts = "{}") {
  const PolicyDecision decision = Decide(*PermitWhen(condition), args, facts);
  if (!decision.errors.empty()) {
    return decision.allow ? "allow despite errors" : "error";
  }
  return decision.allow ? "allow" : "deny";
}

TEST(PolicyTest, SeesTheAgentTheToolAndTheGrant) {
  EXPECT_EQ(
      Outcome(R"(principal == Agent::"support" && action == Action::"pay" &&
                       resource == Tool::"pay" && context.grant.principal == "user_1" &&
                       context.grant.scopes.contains("pay") && context.facts == {})",
              "{}"),
      "allow");
}

TEST(PolicyTest, IgnoresValuesThatNoPolicyReads) {
  EXPECT_EQ(
      Outcome(
          "context.args.n == 1",
          R"({"n":1,"lat":51.50735091,"cursor":null,"tags":[null,0.5],"s":"\ud83d","big":1e30})"),
      "allow");
}

TEST(PolicyTest, NumbersKeepTheirExactValue) {
  EXPECT_EQ(Outcome("context.args.n == 9007199254740993",
                    R"({"n":9007199254740993})"),
            "allow");
  EXPECT_EQ(Outcome("context.args.n == 9007199254740992",
                    R"({"n":9007199254740993})"),
            "deny");
  EXPECT_EQ(Outcome("context.args.n == 100", R"({"n":1.00e2})"), "allow");
  EXPECT_EQ(
      Outcome(R"(context.args.n == decimal("-0.025"))", R"({"n":-2.5e-2})"),
      "allow");
  EXPECT_EQ(
      Outcome(R"(context.args.n.lessThan(decimal("12.6")))", R"({"n":12.5})"),
      "allow");
  EXPECT_EQ(Outcome("context.args.n < 100", R"({"n":12.5})"), "error");
}

TEST(PolicyTest, NullIsAbsent) {
  EXPECT_EQ(Outcome("!(context.args has a) && context.facts.f == {b: [1]}",
                    R"({"a":null})", R"({"f":{"a":null,"b":[1]}})"),
            "allow");
}

TEST(PolicyTest, AValueThatCedarCannotHoldFailsWhateverUsesIt) {
  for (const char* args :
       {R"({"v":1e30})", R"({"v":0.00001})", R"({"v":"\ud83d"})",
        R"({"v":[1e30]})", R"({"v":[null]})", R"({"v":{"\ud83d":1}})"}) {
    EXPECT_EQ(Outcome("context.args.v != 5", args), "error") << args;
    EXPECT_EQ(Outcome("context.args != {}", args), "error") << args;
    EXPECT_EQ(Outcome("context.args has v", args), "allow") << args;
    EXPECT_EQ(
        Outcome(R"(action == Action::"pay" || context.args.v == 5)", args),
        "allow")
        << args;
  }
  EXPECT_THAT(
      Decide(*PermitWhen("context.args.v < 12345"), R"({"v":1e30})").errors,
      ElementsAre(testing::Not(HasSubstr("12345"))));
}

TEST(PolicyTest, NothingSmugglesInAnEntityOrAnExtensionValue) {
  constexpr char kEntity[] =
      R"({"v":{"__entity":{"type":"Agent","id":"support"}}})";
  EXPECT_EQ(Outcome("context.args.v == principal", kEntity), "deny");
  EXPECT_EQ(Outcome("context.facts.v == principal", "{}", kEntity), "deny");
  EXPECT_EQ(Outcome("context.args.v.isLoopback()",
                    R"({"v":{"__extn":{"fn":"ip","arg":"127.0.0.1"}}})"),
            "error");
}

TEST(PolicyTest, EveryWayOfReadingAValueGetsIt) {
  constexpr char kArgs[] =
      R"({"a":{"b":{"c":1}},"left":2,"list":[{"k":1}],"s":"xy","ok":true})";
  for (const char* condition :
       {"context.args.a.b.c == 1", R"(context["args"]["a"] == {b: {c: 1}})",
        "context.args has a.b.c",
        "(if context.args.ok then context.args.a else context.args).b.c == 1",
        "{r: context.args}.r.left == 2",
        "{left: context.args.left, Var: context.args.s}.Var == \"xy\"",
        "context.args.list.contains({k: 1})",
        "[context.args.left].containsAll([2])", R"(context.args.s like "x*")",
        "-context.args.left + 2 == 0", "!context.args.list.isEmpty()",
        "[context] != [{args: {}, facts: {}}] && context.args.ok"}) {
    EXPECT_EQ(Outcome(condition, kArgs), "allow") << condition;
  }
}

TEST(PolicyTest, AForbidThatErrorsStillDenies) {
  const auto policy = Must(Policy::Parse(R"(
      permit (principal, action, resource);
      forbid (principal, action == Action::"pay", resource) when { context.args.amount > 100 };)"));
  EXPECT_TRUE(Decide(*policy, R"({"amount":100})").allow);
  EXPECT_EQ(Decide(*policy, R"({"amount":101})").DenialReason(), "policy1");
  for (const char* args : {"{}", R"({"amount":"101"})", R"({"amount":1e30})",
                           R"({"amount":null})"}) {
    const PolicyDecision decision = Decide(*policy, args);
    EXPECT_FALSE(decision.allow) << args;
    EXPECT_THAT(decision.errors, ElementsAre(testing::StartsWith("policy1: ")));
  }
}

TEST(PolicyTest, GuardsTheCaseOfKeysWhereAPolicyForTheToolReadsThem) {
  const auto policy = Must(Policy::Parse(R"(
      forbid (principal, action in [Action::"pay"], resource)
      when { context.args has amount || context.args.to.id == 1 || context.args.items.contains({sku: 1}) };)"));
  const auto check = [&](std::string_view tool, std::string_view args) {
    return policy->RefuseCaseVariants(tool, Json(args));
  };
  EXPECT_THAT(check("pay", R"({"Amount":9})"), FailsWith("\"Amount\""));
  EXPECT_THAT(check("pay", R"({"to":{"id":2,"ID":1}})"), FailsWith("\"ID\""));
  EXPECT_THAT(check("pay", R"({"items":[{"SKU":1}]})"), FailsWith("\"SKU\""));
  EXPECT_THAT(
      check("pay", R"({"ID":1,"env":{"Amount":1,"proxy":1,"PROXY":1}})"),
      IsOk());
  EXPECT_THAT(check("other", R"({"Amount":9})"), IsOk());
}

TEST(PolicyTest, NoAliasOrNulHidesAKeyFromTheCaseGuard) {
  const auto policy = PermitWhen("!({a: {b: context.args}}.a.b has force)");
  EXPECT_THAT(policy->RefuseCaseVariants("pay", Json(R"({"Force":1})")),
              FailsWith("\"force\""));
  EXPECT_THAT(policy->RefuseCaseVariants("pay", Json(R"({"force\u0000x":1})")),
              FailsWith("\"force\""));
}

TEST(PolicyTest, RefusesRatherThanOverflowsTheStack) {
  for (const std::string_view link :
       {"1+", "(", "true||", "if true then true else ", "[",
        "context has a&&"}) {
    for (const int count : {3000, 4990, 9990, 200'000}) {
      std::string text = "permit (principal, action, resource) when { ";
      for (int i = 0; i < count; ++i) text += link;
      EXPECT_FALSE(Policy::Parse(text + "true };").has_value())
          << link << count;
    }
  }
  EXPECT_EQ(
      Outcome(Format("\"{0}\" != \"\" // {0}\n", std::string(100, '(')), "{}"),
      "allow");
}

TEST(PolicyTest, NamesThePlaceOfASyntaxError) {
  EXPECT_THAT(Policy::Parse("// ok\npermit (principal, action resource);"),
              FailsWith("2:27: "));
  EXPECT_THAT(
      Policy::Parse("permit (principal == ?principal, action, resource);"),
      FailsWith("template"));
}

TEST(PolicyTest, ReadsAFileFromWindowsAndDigestsItAsItIs) {
  const std::string content =
      "\xEF\xBB\xBF// Note\r\npermit (principal, action, resource);\r\n";
  const auto policy = Must(Policy::Parse(content));
  EXPECT_TRUE(Decide(*policy, "{}").allow);
  EXPECT_EQ(policy->digest(), Sha256({content}).Hex());
}

TEST(PolicyTest, TakesALongChainOfAlternatives) {
  std::string condition = "false";
  for (int i = 0; i < 300; ++i) {
    condition += Format(" || context.args.n == {}", i);
  }
  EXPECT_EQ(Outcome(condition, R"({"n":299})"), "allow");
}

}  // namespace
}  // namespace custody
