#include "client/monitor/log_export.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "client/monitor/tenant_records.h"
#include "core/json/write.h"
#include "core/merkle/leaf.h"
#include "core/merkle/tenancy.h"
#include "core/merkle/tree.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "platform/files/files.h"

namespace custody {
namespace {

std::string Short(const Hash& root) { return std::string(ShortId(root.Hex())); }

class Exporter {
 public:
  Exporter(const LogExportOptions& options, const Clock& clock)
      : options_(options),
        now_(clock.Now()),
        fetcher_(std::chrono::seconds(30)),
        log_(fetcher_, options.log,
             options.tenant.value_or(TenantOf(options.log))) {}

  Result<LogExport> Run(const Progress& progress) && {
    ASSIGN_OR_RETURN(const auto earlier, ReadEarlierExport());
    ASSIGN_OR_RETURN(keys_, log_.Keys());
    // Before the head, so that an honest log has none beyond it.
    RETURN_IF_ERROR(FetchCheckpoints());
    ASSIGN_OR_RETURN(head_, InContext("the head", log_.Head(keys_)));
    RETURN_IF_ERROR(InContext(
        "the head", keys_.CheckLive(head_, Remembered::Pins(
                                               earlier, options_.log_keyids))));
    result_.head = Remembered::Of(head_);
    if (earlier && earlier->log_id != head_.head.log_id) {
      return Fail(
          "{} holds an export of log {}, and this is {}; choose another --out",
          options_.out_dir, Printable(earlier->log_id.value_or("none")),
          Printable(head_.head.log_id.value_or("none")));
    }
    if (earlier) {
      claims_.emplace(earlier->tree.size,
                      Claim{"the earlier export", earlier->tree.root});
    }
    NoteCheckpoints();

    RETURN_IF_ERROR(
        CreateDirectories(files_, options_.out_dir, Access::kDefault));
    ASSIGN_OR_RETURN(
        Draft copy,
        Draft::Create(files_, JoinPath(options_.out_dir, ".log.jsonl")));
    RETURN_IF_ERROR(FetchLeaves(copy, progress));
    FetchRecords(earlier.has_value());
    result_.out_dir = options_.out_dir;
    if (earlier && !result_.ok()) {
      result_.out_dir =
          JoinPath(options_.out_dir,
                   Format("disputed-{}", now_.time_since_epoch().count()));
      RETURN_IF_ERROR(
          CreateDirectories(files_, result_.out_dir, Access::kDefault));
    }
    RETURN_IF_ERROR(std::move(copy).ReplaceDurably(
        JoinPath(result_.out_dir, "log.jsonl"), ""));
    RETURN_IF_ERROR(WriteRest());
    return std::move(result_);
  }

 private:
  // A root that someone has given for a size.
  struct Claim {
    std::string source;
    Hash root;
  };

  // Only an export's own log.jsonl may be replaced, never a log that is in use.
  Result<std::optional<Remembered>> ReadEarlierExport() const {
    const std::string path = JoinPath(options_.out_dir, "export.json");
    const auto summary = ReadJsonFile(files_, path);
    if (!FailedWith(summary, ErrorCode::kNotFound)) {
      RETURN_IF_ERROR(summary);
      return InContext(path, Remembered::FromJson(*summary));
    }
    if (!files_.Stamp(JoinPath(options_.out_dir, "log.jsonl"))) {
      return std::nullopt;
    }
    return Fail(
        "{} holds a log.jsonl that is no finished export's; move it, or choose "
        "another --out",
        options_.out_dir);
  }

  Status FetchCheckpoints() {
    std::string route = "checkpoints?limit=1000";
    for (int64_t since = -1;;) {
      ASSIGN_OR_RETURN(const json::Value page, log_.Get(route));
      const json::Array& listed = page["checkpoints"].items();
      checkpoints_.append_range(listed);
      RETURN_IF_ERROR(CheckListLength(checkpoints_));
      if (page["more"].boolean() != true) return {};
      const int64_t last =
          listed.empty()
              ? since
              : listed.back()["treeSize"].safe_integer().value_or(since);
      if (last <= since) return Fail("the log's checkpoints are out of order");
      since = last;
      route = Format("checkpoints?since={}&limit=1000", since);
    }
  }

  void NoteCheckpoints() {
    result_.checkpoints = checkpoints_.size();
    for (const json::Value& listed : checkpoints_) {
      auto seen = SeenHead::Verify(listed["treeHead"], keys_.listed);
      if (const Status repeated =
              seen ? seen->CheckRepeatedIn(listed) : Status();
          !repeated) {
        seen = std::unexpected(repeated.error());
      } else if (seen && seen->head.log_id != head_.head.log_id &&
                 seen->head.log_id) {
        seen = Fail("it names another log");
      }
      if (seen) {
        claims_.emplace(seen->tree().size,
                        Claim{"checkpoint", seen->tree().root});
      } else {
        result_.problems.push_back(
            Format("checkpoint at {} does not verify: {}",
                   listed["treeSize"].safe_integer().value_or(0),
                   seen.error().message));
      }
    }
  }

  void SettleClaims(const Frontier& tree) {
    while (!claims_.empty() && claims_.begin()->first == tree.size()) {
      const Claim claim = claims_.extract(claims_.begin()).mapped();
      if (const Hash root = tree.State().root; root != claim.root) {
        result_.problems.push_back(
            Format("{} at {} has root {}, the leaves give {}", claim.source,
                   tree.size(), Short(claim.root), Short(root)));
      }
    }
  }

  Status FetchLeaves(Draft& copy, const Progress& progress) {
    const TreeState& wanted = head_.tree();
    Frontier tree;
    SettleClaims(tree);
    while (tree.size() < wanted.size) {
      ASSIGN_OR_RETURN(const json::Value page,
                       log_.Get(Format("leaves?since={}&limit={}", tree.size(),
                                       kMaxLeavesPerPage),
                                options_.token));
      ASSIGN_OR_RETURN(const auto hashes,
                       InContext("the leaves", ReadHashes(page["leaves"])));
      if (hashes.empty()) {
        return Fail("the log gave no leaves from {}, though its head has {}",
                    tree.size(), wanted.size);
      }
      std::string lines;
      for (const Hash& hash :
           hashes | std::views::take(wanted.size - tree.size())) {
        tree.Append(hash);
        SettleClaims(tree);
        lines += Leaf{.hash = hash}.ToLine();
        lines += '\n';
      }
      RETURN_IF_ERROR(copy.Append(lines));
      if (progress) progress(tree.size(), wanted.size);
    }
    if (tree.State() != wanted) {
      result_.problems.insert(
          result_.problems.begin(),
          Format("the root of the {} fetched ({}) is not the head's ({})",
                 Counted(tree.size(), "leaf", "leaves"),
                 Short(tree.State().root), Short(wanted.root)));
    }
    for (const auto& [size, claim] : claims_) {
      result_.problems.push_back(
          Format("{} at {} is beyond the head, which is at {}", claim.source,
                 size, wanted.size));
    }
    return {};
  }

  // Returns whether the log answered. One in a file keeps none of these, and
  // says so.
  bool Keep(std::string_view what, Result<json::Array> fetched,
            json::Array& into) {
    if (fetched) into.append_range(*fetched);
    if (fetched || fetched.error().message.contains(kKeepsNo)) return true;
    result_.problems.push_back(Format("{}: {}", what, fetched.error().message));
    return false;
  }

  void FetchRecords(bool has_earlier) {
    std::vector<std::string> months = options_.months;
    if (months.empty()) {
      const Instant first =
          ParseInstant(MonthOf(now_) + "-01T00:00:00Z").value();
      months = {MonthOf(now_), MonthOf(first - Duration(1))};
    }
    for (const std::string& month : months) {
      Keep("usage for " + month,
           log_.Get("usage?month=" + month, options_.token)
               .transform([](const json::Value& usage) {
                 return json::Array(1, usage);
               }),
           result_.usage);
    }
    const bool has_trail = Keep(
        "audit trail", FetchAuditTrail(log_, options_.token), result_.audit);
    Keep("policies",
         log_.Get("policies", options_.token)
             .transform([](const json::Value& answer) {
               return answer["policies"].items();
             }),
         result_.policies);
    const json::Value earlier =
        has_earlier && has_trail
            ? ReadJsonFile(files_, JoinPath(options_.out_dir, "audit.json"))
                  .value_or(nullptr)
            : json::Value();
    result_.problems.append_range(
        AuditTrailProblems(result_.audit, earlier.items()));
    result_.problems.append_range(PolicyProblems(result_.policies));
  }

  Status WriteRest() {
    json::Object head = json::Object().Set("treeHead", head_.envelope.ToJson());
    if (head_.head.log_id) head.Set("log", *head_.head.log_id);
    head.Set("rootHash", head_.tree().root.Hex())
        .Set("timestamp", FormatInstant(head_.head.timestamp))
        .Set("treeSize", head_.tree().size);
    json::Object summary =
        json::Object()
            .Set("exportedAt", FormatInstant(now_))
            .Set("logUrl", options_.log.ToString())
            .Set("tenant", options_.tenant ? *options_.tenant : json::Value());
    for (const json::Object rest = result_.ToJson();
         const auto& [key, value] : rest) {
      summary.Set(key, value);
    }
    const std::pair<std::string_view, json::Value> contents[] = {
        {"head.json", std::move(head)},
        {"keys.json", keys_.document},
        {"checkpoints.json", std::move(checkpoints_)},
        {"usage.json", result_.usage},
        {"audit.json", result_.audit},
        {"policies.json", result_.policies},
        {"export.json", std::move(summary)}};
    for (const auto& [name, content] : contents) {
      RETURN_IF_ERROR(ReplaceFileDurably(
          files_, JoinPath(result_.out_dir, name), json::Pretty(content)));
    }
    return {};
  }

  const LogExportOptions& options_;
  FileSystem& files_ = RealFileSystem();
  const Instant now_;
  JsonFetcher fetcher_;
  const LogReader log_;

  PublishedKeys keys_;
  SeenHead head_;
  json::Array checkpoints_;
  std::multimap<uint64_t, Claim> claims_;
  LogExport result_;
};

}  // namespace

json::Object LogExport::ToJson() const {
  return json::Object()
      .Set("outDir", out_dir)
      .Set("logId", head.log_id ? *head.log_id : json::Value())
      .Set("treeSize", head.tree.size)
      .Set("rootHash", head.tree.root.Hex())
      .Set("keyid", head.keyid)
      .Set("checkpoints", checkpoints)
      .Set("audit", audit.size())
      .Set("policies", policies.size())
      .Set("usage", usage)
      .Set("problems", problems);
}

std::string LogExport::ToText() const {
  std::string text = Format(
      "exported {} of log {} to {}\n"
      "root {}, signed by key {}\n"
      "{}, {}, {}\n",
      Counted(head.tree.size, "leaf hash", "leaf hashes"),
      Printable(head.log_id.value_or("(unnamed)")), Printable(out_dir),
      head.tree.root.Hex(), ShortId(head.keyid),
      Counted(checkpoints, "checkpoint"),
      Counted(audit.size(), "audit entry", "audit entries"),
      Counted(policies.size(), "policy version"));
  for (const std::string& problem : problems) {
    text += Format("PROBLEM: {}\n", Printable(problem));
  }
  return Format("{}\nRESULT: EXPORT {}\n", text,
                ok() ? "VERIFIED" : "DOES NOT ADD UP");
}

Result<LogExport> ExportLog(const LogExportOptions& options, const Clock& clock,
                            const Progress& progress) {
  const bool existed = RealFileSystem().Stamp(options.out_dir).has_value();
  auto exported = Exporter(options, clock).Run(progress);
  if (!exported && !existed) {
    std::ignore = RealFileSystem().Remove(options.out_dir);
  }
  return exported;
}

}  // namespace custody
