#include "services/gateway/fsck/fsck.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <ranges>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/approval/statement.h"
#include "core/crypto/signature_cache.h"
#include "core/json/parse.h"
#include "core/merkle/tree_head.h"
#include "core/receipt/execution.h"
#include "core/receipt/statement.h"
#include "core/text/plural.h"
#include "platform/files/evidence_files.h"

namespace custody {
namespace {

// What the stores have of one call.
struct Call {
  bool has_receipt = false;
  bool has_authorization = false;
  bool cites_authorization = false;
  // A file of its receipt is there, and has been reported.
  bool has_bad_receipt = false;
  bool in_journal = false;
  bool has_marker = false;
  // The first leaf of it that no bundle explains.
  std::optional<uint64_t> stray_leaf;
};

class Checker {
 public:
  Checker(Runtime runtime, const FsckInput& input)
      : runtime_(runtime), input_(input) {}

  Result<FsckReport> Run() && {
    ASSIGN_OR_RETURN(contents_, runtime_.loop.Run(input_.evidence->List()));
    ReadJournals();
    ReadMarkers();
    if (ReadLog()) {
      for (const auto& [name, head] : input_.heads) CheckKeptHead(name, head);
      RETURN_IF_ERROR(CheckBundles());
      RETURN_IF_ERROR(ReadStrayLeaves());
      CheckSpentLeaves();
      CheckCalls();
    }
    std::ranges::sort(report_.findings, {}, [](const Finding& finding) {
      return std::tuple(!finding.is_damage, finding.kind,
                        std::string_view(finding.receipt_id),
                        std::string_view(finding.detail));
    });
    return std::move(report_);
  }

 private:
  void Add(bool is_damage, std::string_view kind, std::string_view id,
           std::string detail) {
    const std::scoped_lock lock(mutex_);
    report_.findings.emplace_back(is_damage, kind, std::string(id),
                                  std::move(detail));
  }
  void Damage(std::string_view kind, std::string_view id, std::string detail) {
    Add(true, kind, id, std::move(detail));
  }

  // Whether a recovery would come across this call. It reads an embedded log
  // from its journal's checkpoint on.
  bool IsRecoverable(const std::string& id, const Call& call) const {
    return call.in_journal ||
           std::ranges::any_of(
               contents_.journals, [&](const JournalContents& journal) {
                 const std::optional<TreeState>& start =
                     journal.header.log_state;
                 return start && journal.header.Issued(id) &&
                        call.stray_leaf.value_or(start->size) >= start->size;
               });
  }

  void ReadJournals() {
    report_.journals = contents_.journals.size();
    for (const JournalContents& journal : contents_.journals) {
      if (!journal.readable) {
        Damage("journal-unreadable", "", journal.readable.error().message);
      }
      for (const std::string& id : journal.receipt_ids) {
        calls_[id].in_journal = true;
      }
    }
  }

  void ReadMarkers() {
    if (!input_.spends) return;
    report_.markers = input_.spends->spends.size();
    for (const auto& [key, spend] : input_.spends->spends) {
      spent_leaves_[LeafHash(SpentLeaf(key))] = spend.receipt_id;
      if (!spend.receipt_id.empty()) calls_[spend.receipt_id].has_marker = true;
    }
  }

  bool ReadLog() {
    const auto is_torn =
        ForEachLeaf(runtime_.files, input_.log_file, [this](const Leaf& leaf) {
          tree_.Append(leaf.hash);
          return Status();
        });
    if (!is_torn) Damage("log-unreadable", "", is_torn.error().message);
    if (is_torn == true) {
      Add(false, "log-torn", "",
          "the log ends in an unfinished append, which is not part of it");
    }
    report_.leaves = tree_.size();
    explained_.resize(tree_.size());
    return is_torn.has_value();
  }

  Result<TreeState> SignedTree(const json::Value& head) {
    ASSIGN_OR_RETURN(const Envelope envelope, Envelope::FromJson(head));
    RETURN_IF_ERROR(FirstSigner(envelope, input_.log_keys, &signatures_));
    return TreeHead::FromEnvelope(envelope).transform(
        [](const TreeHead& read) { return read.tree; });
  }

  // Only what is durable is ever signed, so no crash takes it away.
  bool CheckInLog(const TreeState& tree, std::string_view id,
                  std::string_view signed_in) {
    if (Prover(tree_).StateAt(tree.size) == tree) return true;
    Damage("log-rewritten", id,
           tree.size > tree_.size()
               ? Format("{} covers {}, and the log has only {}", signed_in,
                        Counted(tree.size, "leaf", "leaves"), tree_.size())
               : Format("the log's first {} of {}",
                        Counted(tree.size, "leaf is not that",
                                "leaves are not those"),
                        signed_in));
    return false;
  }

  void CheckKeptHead(const std::string& name, const json::Value& kept) {
    const auto tree = SignedTree(kept.Has("treeHead")   ? kept["treeHead"]
                                 : kept.Has("envelope") ? kept["envelope"]
                                                        : kept);
    if (tree) {
      CheckInLog(*tree, "", name);
    } else {
      Damage("head-unsigned", "", Format("{}: {}", name, tree.error().message));
    }
  }

  Result<json::Value> OwnStatement(const json::Value& signed_json) const {
    ASSIGN_OR_RETURN(const Envelope envelope, Envelope::FromJson(signed_json));
    RETURN_IF_ERROR(FirstSigner(envelope, input_.issuer_keys));
    return json::Parse(envelope.payload);
  }

  Status CheckBundles() {
    std::atomic<size_t> next = 0;
    const auto work = [&]() -> Task<Status> {
      for (size_t i = next++; i < contents_.bundles.size(); i = next++) {
        const auto& [id, kind] = contents_.bundles[i];
        const auto bundle = co_await input_.evidence->Read(id, kind);
        if (FailedWith(bundle, ErrorCode::kUnavailable)) {
          co_return StatusOf(bundle);
        }
        const Status valid =
            bundle ? CheckBundle(id, kind, *bundle) : StatusOf(bundle);
        if (valid) continue;
        const std::scoped_lock lock(mutex_);
        Call& call = calls_[id];
        // A crash can cut a file short, but cannot make it another bundle.
        const bool is_damage = bundle || !IsRecoverable(id, call);
        call.has_bad_receipt |= is_damage && kind == BundleKind::kReceipt;
        Add(is_damage, "bundle-invalid", id, valid.error().message);
      }
      co_return Status();
    };
    // Enough for every core, and for a database to answer in batches.
    std::vector<Task<Status>> workers(32);
    for (Task<Status>& worker : workers) worker = work();
    return runtime_.loop.Run(AwaitAllSucceed(std::move(workers)));
  }

  Status CheckBundle(const std::string& id, BundleKind kind,
                     const json::Value& bundle) {
    const bool is_receipt = kind == BundleKind::kReceipt;
    ASSIGN_OR_RETURN(const json::Value statement,
                     OwnStatement(bundle["envelope"]));
    const json::Value& predicate = statement["predicate"];
    if (predicate["receiptId"].text() != id ||
        statement["predicateType"].text() !=
            (is_receipt ? kReceiptType : kAuthorizationType)) {
      return Fail("it holds another statement than its name says");
    }
    ASSIGN_OR_RETURN(
        const TreeState tree,
        InContext("its tree head", SignedTree(bundle["treeHead"])));
    ASSIGN_OR_RETURN(const InclusionProof proof,
                     InclusionProof::FromJson(bundle["inclusion"]));
    if (proof.tree_size != tree.size ||
        proof.RootFrom(LeafOf(bundle["envelope"]).hash) != tree.root) {
      return Fail("its proof does not lead to its tree head");
    }
    const bool in_log = CheckInLog(tree, id, "its tree head");

    const std::scoped_lock lock(mutex_);
    Call& call = calls_[id];
    (is_receipt ? call.has_receipt : call.has_authorization) = true;
    ++(is_receipt ? report_.receipts : report_.authorizations);
    if (in_log) explained_[proof.leaf_index] = true;
    if (is_receipt) {
      CheckReceipt(id, predicate,
                   in_log ? std::optional(proof.leaf_index) : std::nullopt);
    }
    return {};
  }

  void CheckReceipt(const std::string& id, const json::Value& predicate,
                    std::optional<uint64_t> index) {
    Call& call = calls_[id];
    const json::Value& execution = predicate["execution"];
    const auto status = ParseExecutionStatus(execution["status"].text())
                            .value_or(ExecutionStatus::kDenied);
    call.cites_authorization = predicate.Has("authorization");
    if (call.cites_authorization) {
      cited_leaves_.insert(LeafOf(predicate["authorization"]["envelope"]).hash);
    } else if (status == ExecutionStatus::kWithheld &&
               (execution["reason"].string() == nullptr ||
                execution["reason"].text().starts_with(
                    "the log did not commit"))) {
      ++unconfirmed_appends_;
    }
    const auto consumed_at =
        ParseInstant(predicate["approval"]["consumedAt"].text());
    if (!consumed_at || !WasForwarded(status) || !input_.spends) return;
    // The margin is for the store's own clock.
    if (!call.has_marker &&
        input_.spends->horizon < *consumed_at - std::chrono::minutes(5)) {
      Damage("marker-missing", id,
             "the store does not have its approval as spent by it, so that "
             "could run again");
    }
    if (!index) return;
    const auto spent = *index > 0 ? spent_leaves_.find(tree_.leaf(*index - 1))
                                  : spent_leaves_.end();
    if (call.has_marker &&
        (spent == spent_leaves_.end() || spent->second != id)) {
      Damage("spent-leaf-missing", id,
             "the leaf before it does not say that its approval is spent");
    } else if (*index > 0) {
      explained_[*index - 1] = true;
      spent_leaves_.try_emplace(tree_.leaf(*index - 1), id);
    }
  }

  // Those that no bundle explains, and that are no copy of one that is
  // explained.
  Status ReadStrayLeaves() {
    absl::flat_hash_set<Hash> strays;
    for (uint64_t index = 0; index < tree_.size(); ++index) {
      const Hash& leaf = tree_.leaf(index);
      if (!explained_[index] && !cited_leaves_.contains(leaf) &&
          !spent_leaves_.contains(leaf)) {
        strays.insert(leaf);
      }
    }
    for (uint64_t index = 0; index < tree_.size(); ++index) {
      if (explained_[index]) strays.erase(tree_.leaf(index));
    }
    if (strays.empty()) return {};
    uint64_t index = 0;
    return StatusOf(
        ForEachLeaf(runtime_.files, input_.log_file, [&](const Leaf& leaf) {
          if (strays.erase(leaf.hash) > 0) ReadStrayLeaf(index, leaf);
          ++index;
          return Status();
        }));
  }

  void ReadStrayLeaf(uint64_t index, const Leaf& leaf) {
    if (leaf.content && leaf.content->starts_with(kSpentLeafPrefix)) {
      spent_leaves_.try_emplace(leaf.hash);
      return;
    }
    const auto statement = json::Parse(leaf.content.value_or(""))
                               .and_then([this](const json::Value& envelope) {
                                 return OwnStatement(envelope);
                               });
    if (!statement) {
      if (!input_.shared) {
        (leaf.content ? foreign_leaves_ : hashed_leaves_).push_back(index);
      }
      return;
    }
    const std::string id((*statement)["predicate"]["receiptId"].text());
    Call& call = calls_[id];
    if ((*statement)["predicateType"].text() == kReceiptType &&
        (call.has_receipt || !logged_receipts_.insert(id).second)) {
      Damage("second-receipt", id,
             Format("leaf {} is another receipt for the same call", index));
    }
    // A recovery goes by the last.
    call.stray_leaf = index;
  }

  void CheckSpentLeaves() {
    absl::flat_hash_map<Hash, uint64_t> first_places;
    for (uint64_t index = 0; index < tree_.size(); ++index) {
      const auto spent = spent_leaves_.find(tree_.leaf(index));
      if (spent == spent_leaves_.end()) continue;
      if (const auto [first, is_new] =
              first_places.emplace(spent->first, index);
          !is_new) {
        Damage("spent-twice", spent->second,
               Format("leaves {} and {} spend the same approval", first->second,
                      index));
      }
    }
  }

  void CheckCalls() {
    size_t recoverable_leaves = 0;
    for (const auto& [id, call] : calls_) {
      const bool is_damage = !IsRecoverable(id, call);
      if (call.has_receipt && call.cites_authorization &&
          !call.has_authorization) {
        Add(is_damage, "authorization-missing", id,
            "its receipt cites one that has no bundle");
      }
      if (call.has_receipt || call.has_bad_receipt) continue;
      if (input_.shared && is_damage && !call.has_authorization) continue;
      // Its authorization, its spent leaf and its receipt.
      if (!is_damage) recoverable_leaves += 3;
      Add(is_damage, "receipt-missing", id,
          call.stray_leaf ? Format("leaf {} is of this call", *call.stray_leaf)
          : call.has_authorization ? "it has an authorization"
          : call.has_marker        ? "it spent an approval"
                                   : "a journal has the call");
    }
    for (const uint64_t index : foreign_leaves_) {
      Damage("leaf-unexplained", "",
             Format("leaf {} is not signed by this gateway; see --issuer-key "
                    "and --shared",
                    index));
    }
    // An append whose answer was lost leaves a hash that nothing names.
    if (hashed_leaves_.size() <= unconfirmed_appends_) return;
    for (const uint64_t index : hashed_leaves_) {
      Add(hashed_leaves_.size() > unconfirmed_appends_ + recoverable_leaves,
          "leaf-unexplained", "",
          Format("no bundle has the hash of leaf {}, {}", index,
                 tree_.leaf(index).Hex()));
    }
  }

  const Runtime runtime_;
  const FsckInput& input_;
  EvidenceContents contents_;
  MemoryTree tree_;
  SignatureCache signatures_;

  // For what follows, while the bundles are checked on every core.
  std::recursive_mutex mutex_;
  FsckReport report_;
  absl::flat_hash_map<std::string, Call> calls_;
  std::vector<bool> explained_;
  // Each with the receipt that spent it, if that is known.
  absl::flat_hash_map<Hash, std::string> spent_leaves_;
  absl::flat_hash_set<Hash> cited_leaves_;
  absl::flat_hash_set<std::string> logged_receipts_;
  size_t unconfirmed_appends_ = 0;
  std::vector<uint64_t> foreign_leaves_;
  std::vector<uint64_t> hashed_leaves_;
};

}  // namespace

Result<FsckReport> Fsck(Runtime runtime, const FsckInput& input) {
  return Checker(runtime, input).Run();
}

}  // namespace custody
