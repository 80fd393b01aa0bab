#include "core/text/plural.h"

#include "core/testing/testing.h"

namespace custody {
namespace {

TEST(PluralTest, OnlyOneIsSingular) {
  EXPECT_EQ(Counted(0, "marker"), "0 markers");
  EXPECT_EQ(Counted(1, "leaf", "leaves"), "1 leaf");
  EXPECT_EQ(Counted(2, "leaf", "leaves"), "2 leaves");
  EXPECT_EQ(Counted(1.0, "minute"), "1 minute");
  EXPECT_EQ(Counted(1.5, "minute"), "1.5 minutes");
}

}  // namespace
}  // namespace custody
