#include "services/gateway/mcp/protocol.h"

#include "core/json/write.h"
#include "core/testing/testing.h"

namespace custody::mcp {
namespace {

std::string IdOf(std::string_view message) {
  IdScanner scanner;
  for (const char& c : message) scanner.Feed({&c, 1});
  return json::Compact(scanner.id());
}

TEST(IdScannerTest, FindsOnlyTheTopLevelId) {
  EXPECT_EQ(IdOf(R"({"id":9007199254740993,"result":{"id":2}})"),
            "9007199254740993");
  EXPECT_EQ(IdOf(R"({"result":{"id":2,"s":"\\\",\"id\":3}"}, "id" : "a, b" })"),
            R"("a, b")");
  EXPECT_EQ(IdOf(R"({"result":[{"id":2}]})"), "null");
  EXPECT_EQ(IdOf("Server listening on stdio"), "null");
}

}  // namespace
}  // namespace custody::mcp
