#include "services/gateway/evidence/receipt_files.h"

#include <utility>

#include "core/crypto/encoding.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "platform/files/files.h"

namespace custody {

std::string ReceiptFiles::PathOf(std::string_view id, BundleKind kind) const {
  return JoinPath(directory_,
                  Format("{}{}.json", id,
                         kind == BundleKind::kReceipt ? "" : ".authorization"));
}

Status ReceiptFiles::Write(Draft draft, std::string_view id, BundleKind kind,
                           const json::Value& bundle) const {
  return std::move(draft).Replace(PathOf(id, kind), json::Pretty(bundle));
}

Result<json::Value> ReceiptFiles::Read(std::string_view id,
                                       BundleKind kind) const {
  if (!IsUuid(id)) return Fail(ErrorCode::kNotFound, "a receipt id is a UUID");
  return ReadJsonFile(files_, PathOf(id, kind), kMaxBundleBytes);
}

}  // namespace custody
