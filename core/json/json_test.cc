#include <algorithm>
#include <random>

#include "core/json/key_case.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/testing/testing.h"
#include "core/text/utf8.h"

namespace custody::json {
namespace {

TEST(CanonicalTest, OrdersArrayIndexesFirstAndTheRestByUtf16) {
  EXPECT_EQ(
      Canonical(Json(
          R"({"a":0,"12":0,"3":0,"$":0,"03":0,"4294967295":0,"4294967294":0})")),
      R"({"3":0,"12":0,"4294967294":0,"$":0,"03":0,"4294967295":0,"a":0})");
  EXPECT_EQ(
      Canonical(Json(R"({"\uff5e":0,"\ud83d\ude00":0,"\ud83d":0,"\u00e9":0})")),
      "{\"\u00e9\":0,\"\\ud83d\":0,\"\U0001F600\":0,\"\uff5e\":0}");
}

TEST(CanonicalTest, PrintsNumbersAsJavaScriptDoes) {
  EXPECT_EQ(
      Canonical(Json(
          "[2.50,-0,-0.0,1E2,1e21,1e20,0.000001,1e-7,-1.5e-9,123456.789e3]")),
      "[2.5,0,0,100,1e+21,100000000000000000000,0.000001,1e-7,-1.5e-9,"
      "123456789]");
  EXPECT_EQ(
      Canonical(
          Json("[9007199254740993,18446744073709551616,5e-324,1e-400,-1e400]")),
      "[9007199254740992,18446744073709552000,5e-324,0,null]");
}

TEST(CanonicalTest, EscapesOnlyWhatItMust) {
  EXPECT_EQ(
      Canonical(
          Json(R"("\"\\\/\b\f\n\r\t\u0000\u001F\u007f\u2028\uD7FF\uDC00")")),
      "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001f\x7f\u2028\ud7ff\\udc00\"");
}

TEST(JsonTest, RelaysNumbersAndOrderAsWritten) {
  const std::string text =
      R"({"z":9007199254740993,"a":[1.0,-0,1E+2,1e999999999999999999999]})";
  EXPECT_EQ(Compact(Json(text)), text);
  EXPECT_EQ(CanonicalWithDigits(Json(R"({"z":9007199254740993,"a":1.0})")),
            R"({"a":1.0,"z":9007199254740993})");
  EXPECT_EQ(Compact(Json("-12.50e1")), "-12.50e1");
}

TEST(JsonTest, IndentsByTwoSpaces) {
  EXPECT_EQ(Pretty(Json(R"({"a":[1,{}],"b":[]})")),
            "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\": []\n}");
}

TEST(JsonTest, KeepsLoneSurrogatesButNotTheirLookAlikes) {
  for (const char* text :
       {R"("\ud83d")", R"("\ude00\ud83d")", R"("\ud83dx\\ud83d")"}) {
    EXPECT_EQ(Compact(Json(text)), text);
  }
  EXPECT_EQ(Compact(Json(R"("\ud83d\ud83d\ude00")")), "\"\\ud83d\U0001F600\"");
  EXPECT_THAT(Parse("\"\xED\xA0\xBD\""), FailsWith("invalid UTF-8"));
  EXPECT_THAT(Parse(R"(["\ud83d", "\u12"])"), FailsWith("not valid JSON"));
}

TEST(JsonTest, RefusesWhatParsersReadDifferently) {
  EXPECT_THAT(Parse(R"({"a":{"k":1,"\u006b":2}})"),
              FailsWith("duplicate key \"k\""));
  EXPECT_THAT(Parse("\"\xFF\""), FailsWith("invalid UTF-8"));
  std::string large = "{";
  for (int i = 0; i < 100; ++i) large += Format("\"k{}\":{},", i, i);
  const Reading reading = Must(ParseLeniently(large + "\"k7\":-1}"));
  EXPECT_EQ(reading.ambiguity, "duplicate key \"k7\"");
  EXPECT_EQ(reading.value["k7"].safe_integer(), -1);
  EXPECT_EQ(reading.value.members().size(), 100);
}

TEST(JsonTest, NamesThePlaceOfASyntaxError) {
  EXPECT_THAT(Parse("{\n  \"a\": 1,\n}"), FailsWith("line 3, column 1"));
  for (const char* text : {"", "1 2", "01", "1.", "[1,]", "NaN",
                           "\xEF\xBB\xBF{}", "\"\n\"", "//\n1"}) {
    EXPECT_THAT(Parse(text), FailsWith("not valid JSON")) << text;
  }
}

TEST(JsonTest, LimitsNesting) {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_THAT(Parse(nested(kMaxDepth)), IsOk());
  EXPECT_THAT(Parse(nested(kMaxDepth + 1)), FailsWith("nests deeper"));
  EXPECT_THAT(Parse(nested(1'000'000)), FailsWith("nests deeper"));
}

TEST(NumberTest, KnowsWhenTheCanonicalFormChangesItsValue) {
  for (const char* same :
       {"0.1", "1.0", "-0", "1e23", "9007199254740992", "51.50735091"}) {
    EXPECT_TRUE(Number(same).SurvivesCanonicalForm()) << same;
  }
  for (const char* changed :
       {"9007199254740993", "0.10000000000000000001", "1e-400", "1e400"}) {
    EXPECT_FALSE(Number(changed).SurvivesCanonicalForm()) << changed;
  }
}

TEST(NumberTest, ConvertsOnlyExactly) {
  EXPECT_EQ(Number("2.5e3").ToInteger(), 2500);
  EXPECT_EQ(Number("-9223372036854775808").ToInteger(), INT64_MIN);
  EXPECT_EQ(Number("9223372036854775808").ToInteger(), std::nullopt);
  EXPECT_EQ(Number("1.0000000000000000001").ToInteger(), std::nullopt);
  EXPECT_EQ(Number("-0.25").ToInteger(4), -2500);
  EXPECT_EQ(Json("9007199254740991").safe_integer(), kMaxSafeInteger);
  EXPECT_EQ(Json("-9007199254740992").safe_integer(), std::nullopt);
}

TEST(KeyCaseTest, FindsTwinsAtAnyDepth) {
  EXPECT_THAT(RefuseNestedCaseTwins(Json(R"({"a":[{"to":1,"TO":2}]})")),
              FailsWith("\"TO\""));
  EXPECT_THAT(RefuseNestedCaseTwins(Json(R"({"to":{"TO":2}})")), IsOk());
  EXPECT_THAT(RefuseCaseVariantOf("sum", Json(R"({"\u017fum":1})").members()),
              FailsWith("\"sum\""));
}

class Generator {
 public:
  Value Any(int depth) {
    switch (random_() % (depth == 0 ? 3 : 5)) {
      case 0:
        return Text();
      case 1:
        return Number(Format("{}.{}e{}", static_cast<int32_t>(random_()),
                             random_() % 1000,
                             static_cast<int>(random_() % 60) - 30));
      case 2:
        return random_() % 2 == 0;
      case 3:
        return Array{Any(depth - 1), nullptr, Any(depth - 1)};
      default:
        Object object;
        for (int i = 0; i < 4; ++i) object.Set(Text(), Any(depth - 1));
        return object;
    }
  }

  Value Shuffled(const Value& value) {
    if (value.object() == nullptr) return value;
    std::vector<Member> members;
    for (const auto& [key, member] : value.members()) {
      members.emplace_back(key, Shuffled(member));
    }
    std::ranges::shuffle(members, random_);
    return Object(std::move(members));
  }

 private:
  std::string Text() {
    constexpr char32_t kCharacters[] = {'0',    '1',    '9',    'a', 'a',
                                        'a',    '"',    '\\',   0,   0xE9,
                                        0xD83D, 0xFF5E, 0x1F600};
    std::string text;
    for (size_t length = random_() % (random_() % 4 == 0 ? 50 : 3); length > 0;
         --length) {
      AppendCodePoint(kCharacters[random_() % std::size(kCharacters)], text);
    }
    return text;
  }

  std::mt19937 random_{7};
};

TEST(JsonTest, EveryFormReadsBackAsTheSameValue) {
  Generator generator;
  for (int i = 0; i < 500; ++i) {
    const Value value = generator.Any(3);
    ASSERT_EQ(Compact(Json(Pretty(value))), Compact(value));
    ASSERT_EQ(Canonical(Json(Canonical(value))), Canonical(value));
    ASSERT_EQ(Canonical(generator.Shuffled(value)), Canonical(value));
  }
}

}  // namespace
}  // namespace custody::json
