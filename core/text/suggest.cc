#include "core/text/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/base/format.h"
#include "core/text/unicode.h"

namespace custody {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(
          row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(std::string_view given,
                       std::span<const std::string> known) {
  const std::string folded = FoldCase(given);
  size_t best = 2 + given.size() / 3;
  std::string suggestion;
  for (const std::string& name : known) {
    const size_t distance = EditDistance(folded, FoldCase(name));
    if (distance < best) {
      best = distance;
      suggestion = Format("; did you mean \"{}\"?", name);
    }
  }
  return suggestion;
}

}  // namespace custody
