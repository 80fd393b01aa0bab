#include <random>

#include "core/testing/testing.h"
#include "services/gateway/mcp/event_stream.h"
#include "services/gateway/mcp/headers.h"

namespace custody::mcp {
namespace {

TEST(EventStreamTest, ReadsTheSameEventsHoweverTheBytesArrive) {
  const std::string text =
      "\xEF\xBB\xBF"
      "data: a\r\n\r\n: comment\nid: 7\nretry: 20\ndata:\n\nevent: "
      "message\rdata:b\r"
      "data:  c\r\rid: 8\ndata: unfinished\n";
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    EventStream stream;
    std::vector<std::string> events;
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = 1 + random() % 9;
      stream.Feed(text.substr(at, size),
                  [&](std::string_view data) { events.emplace_back(data); });
    }
    EXPECT_THAT(events, testing::ElementsAre("a", "b\n c"));
    EXPECT_EQ(stream.last_id(), "7");
    EXPECT_EQ(stream.retry(), 20);
  }
}

TEST(HeadersTest, NoArgumentCanEndItsHeaderOrDisagreeWithIt) {
  const json::Value tool = Json(R"({"name":"é","inputSchema":{"properties":{
      "a":{"properties":{"b":{"x-mcp-header":"B"}}}}}})");
  for (const char* value : {R"("x\r\nHost: y")", R"(" x")",
                            R"("=?base64?eA==?=")", "42.0", "true", R"("")"}) {
    const json::Value args = Json(Format(R"({{"a":{{"b":{}}}}})", value));
    HttpHeaders headers;
    AddCallHeaders(tool, args, headers);
    EXPECT_TRUE(IsHeaderValue(headers.Find("mcp-param-b").value())) << value;
    EXPECT_THAT(CheckNameHeader(headers, "é"), IsOk());
    EXPECT_THAT(CheckArgumentHeaders(headers, tool, args), IsOk());
    EXPECT_THAT(CheckArgumentHeaders(headers, tool, Json(R"({"a":{"b":"x"}})")),
                FailsWith("does not match"));
    EXPECT_THAT(CheckArgumentHeaders({}, tool, args), FailsWith("is missing"));
  }
}

TEST(HeadersTest, AnAnnotationIsValidOnlyOnAChainOfProperties) {
  const auto check = [](std::string_view schema) {
    return CheckHeaderAnnotations(
        json::Object().Set("inputSchema", Json(schema)));
  };
  for (const char* valid :
       {R"({"properties":{"a":{"properties":{"b":{"x-mcp-header":"B"}}}}})",
        R"({"items":{"properties":{"x-mcp-header":{}}}})",
        R"({"default":{"x-mcp-header":"B"}})"}) {
    EXPECT_THAT(check(valid), IsOk()) << valid;
  }
  for (const char* stray :
       {R"({"x-mcp-header":"B"})",
        R"({"properties":{"a":{"items":{"x-mcp-header":"B"}}}})",
        R"({"anyOf":[{"properties":{"b":{"x-mcp-header":"B"}}}]})",
        R"({"$defs":{"b":{"x-mcp-header":"B"}}})"}) {
    EXPECT_THAT(check(stray), FailsWith("not reached")) << stray;
  }
}

}  // namespace
}  // namespace custody::mcp
