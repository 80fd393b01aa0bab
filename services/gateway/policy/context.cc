#include "services/gateway/policy/context.h"

#include <algorithm>

#include "core/base/format.h"
#include "core/text/utf8.h"

namespace custody {
namespace {

constexpr CedarNode kOpaque{.kind = CedarKind::kOpaque};

bool HasUtf8Keys(const json::Object& object) {
  return std::ranges::all_of(object, IsUtf8, &json::Member::key);
}

}  // namespace

CedarContext::CedarContext(const ReadPlace& reads)
    : reads_(reads), nodes_{{.kind = CedarKind::kRecord}} {}

void CedarContext::Add(std::string_view name, const json::Value& value) {
  AddMember(0, name, value, reads_);
}

void CedarContext::AddMember(size_t parent, std::string_view key,
                             const json::Value& value,
                             const ReadPlace& parent_reads) {
  if (value.is_null()) return;
  if (parent_reads.whole) {
    AddValue(parent, key, value, parent_reads);
  } else if (const auto read = parent_reads.members.find(key);
             read != parent_reads.members.end()) {
    AddValue(parent, key, value, read->second);
  }
}

void CedarContext::AddValue(size_t parent, std::string_view key,
                            const json::Value& value, const ReadPlace& reads) {
  CedarNode node{.kind = CedarKind::kBool};
  if (!reads.whole && reads.members.empty()) {
    // The policies ask only whether it is there.
  } else if (const json::Object* object = value.object()) {
    node = !reads.whole || HasUtf8Keys(*object)
               ? CedarNode{.kind = CedarKind::kRecord}
               : kOpaque;
  } else if (value.array() != nullptr) {
    node.kind = CedarKind::kSet;
  } else if (const json::Number* number = value.number()) {
    node = NumberNode(*number);
  } else if (const std::string* text = value.string()) {
    node = IsUtf8(*text)
               ? CedarNode{.kind = CedarKind::kString, .text = ToCedar(*text)}
               : kOpaque;
  } else if (const auto boolean = value.boolean()) {
    node.number = *boolean ? 1 : 0;
  } else {
    // Left out of a list, a null would slip past an allow-list of its items.
    node = kOpaque;
  }
  node.key = ToCedar(key);
  ++nodes_[parent].number;
  const size_t self = nodes_.size();
  nodes_.push_back(node);

  if (node.kind == CedarKind::kRecord) {
    for (const json::Member& member : value.members()) {
      AddMember(self, member.key, member.value, reads);
    }
  } else if (node.kind == CedarKind::kSet && reads.whole) {
    for (const json::Value& item : value.items()) {
      AddValue(self, "", item, reads);
    }
  }
}

CedarNode CedarContext::NumberNode(const json::Number& number) {
  if (const auto integer = number.ToInteger()) {
    return {.kind = CedarKind::kLong, .number = *integer};
  }
  constexpr int kDecimals = 4;
  const auto scaled = number.ToInteger(kDecimals);
  if (!scaled) return kOpaque;
  std::string& text = decimals_.emplace_back(Format("{:+06}", *scaled));
  text.insert(text.size() - kDecimals, ".");
  if (text.front() == '+') text.erase(0, 1);
  return {.kind = CedarKind::kDecimal, .text = ToCedar(text)};
}

}  // namespace custody
