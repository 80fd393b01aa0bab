#include "services/gateway/upstream/rest_request.h"

#include <random>

#include "core/testing/testing.h"

namespace custody {
namespace {

TEST(RestRequestTest, SplitsArgumentsAmongPathQueryAndBody) {
  const RestTool tool{.method = "POST",
                      .path = "/a/{id}?v=2",
                      .query = std::vector<std::string>{"q"},
                      .body = "form"};
  const RestRequest request = Must(RestRequest::Of(
      tool,
      Json(
          R"({"id":"x/y z","q":[1],"n":9007199254740993,"m":{"k":["a b",null]}})")));
  EXPECT_EQ(request.target, "a/x%2Fy%20z?v=2&q=%5B1%5D");
  EXPECT_EQ(request.body, "n=9007199254740993&m%5Bk%5D%5B0%5D=a+b");
  EXPECT_THAT(RestRequest::Of(tool, Json(R"({"id":1,"m[k]":1})")),
              FailsWith("bracket"));
  EXPECT_THAT(RestRequest::Of({.path = "/a"}, Json(R"({"filter[all]":1})")),
              FailsWith("bracket"));
  EXPECT_THAT(request.dropped_arguments, testing::ElementsAre("m"));
  EXPECT_THAT(RestRequest::Of(tool, Json(R"({"id":1,"V":3})")),
              FailsWith("path fixes"));
}

TEST(RestRequestTest, NoArgumentChangesTheEndpoint) {
  const std::vector<std::string> pieces = {".", "/", "\\", "a",   "%2e",
                                           "?", "#", ";",  "\r\n"};
  std::mt19937 random(3);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string id;
    for (size_t i = random() % 5; i > 0; --i) {
      id += pieces[random() % pieces.size()];
    }
    const auto request =
        RestRequest::Of({.path = "/a/{id}/b"}, json::Object().Set("id", id));
    if (!request) continue;
    ++accepted;
    EXPECT_THAT(request->target, testing::MatchesRegex("a/[A-Za-z0-9.%]+/b"));
    EXPECT_THAT(
        request->target,
        testing::Not(testing::ContainsRegex("(/|%2F|%5C)\\.{0,2}(/|%2F|%5C)")));
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace custody
