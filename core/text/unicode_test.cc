#include "core/text/unicode.h"

#include "core/testing/testing.h"
#include "core/text/suggest.h"
#include "core/text/utf8.h"

namespace custody {
namespace {

TEST(UnicodeTest, FoldsWhatAnyCommonMatcherTakesForEqual) {
  EXPECT_EQ(FoldCase("AmOunt"), "amount");
  EXPECT_EQ(FoldCase("\u212Aey"), "key");       // Kelvin sign.
  EXPECT_EQ(FoldCase("\u017Fum"), "sum");       // Long s.
  EXPECT_EQ(FoldCase("\u0131d\u0130"), "idi");  // Dotless and dotted i.
  EXPECT_EQ(FoldCase("stra\u00DFe"), "strasse");
  EXPECT_NE(FoldCase("\u00E9"), FoldCase("e"));
}

TEST(UnicodeTest, EscapesWhatATerminalWouldObeyOrHide) {
  EXPECT_EQ(Printable("a\x1b[2J\r\n\x7f"), R"(a\u001b[2J\u000d\u000a\u007f)");
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(Printable("\u200B\u202E\u009B\u3164\u00A0"),
            R"(\u200b\u202e\u009b\u3164\u00a0)");
  EXPECT_EQ(Printable("\U000E0041"), R"(\udb40\udc41)");
  EXPECT_EQ(Printable("£ 日本 😀"), "£ 日本 😀");
  EXPECT_EQ(PrintableLines("a\nb\tc\n"), "a\nb\\u0009c\n");
}

TEST(UnicodeTest, TellsUtf8FromItsLookAlikes) {
  EXPECT_TRUE(IsUtf8("\xF4\x8F\xBF\xBF"));
  for (const char* text :
       {"\xC0\x80", "\xED\xA0\xBD", "\xF4\x90\x80\x80", "\xE2\x82", "\x80"}) {
    EXPECT_FALSE(IsUtf8(text));
    EXPECT_TRUE(IsUtf8(ToUtf8(text)));
  }
}

TEST(UnicodeTest, SuggestsOnlyACloseName) {
  const std::vector<std::string> known = {"approvals", "policyFile"};
  EXPECT_EQ(DidYouMean("aprovals", known), "; did you mean \"approvals\"?");
  EXPECT_EQ(DidYouMean("policy_file", known), "; did you mean \"policyFile\"?");
  EXPECT_EQ(DidYouMean("colour", known), "");
}

}  // namespace
}  // namespace custody
