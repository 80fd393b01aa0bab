#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "absl/log/log.h"
#include "core/crypto/private_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "platform/sql/transactions.h"
#include "services/gateway/evidence/evidence_store.h"
#include "services/gateway/evidence/postgres_journal.h"

namespace custody {
namespace {

class PostgresEvidence final : public EvidenceStore {
 public:
  PostgresEvidence(Runtime runtime, std::unique_ptr<Database> writer,
                   std::unique_ptr<Database> reader)
      : runtime_(runtime),
        writer_{.database = std::move(writer)},
        reads_(runtime, "journal", std::move(reader)) {}

  Task<Result<std::unique_ptr<Journal>>> CreateJournal(
      JournalHeader header) override {
    const std::string id = RandomUuid();
    CO_RETURN_IF_ERROR(co_await Write([&](Database& database) {
      return database.Queue("INSERT INTO journals VALUES ($1, $2, $3, $1, 0)",
                            {id, header.keyid, json::Compact(header.ToJson())});
    }));
    auto journal = std::make_unique<PostgresJournal>(runtime_, writer_, id, id,
                                                     std::move(header));
    CO_RETURN_IF_ERROR(co_await journal->Sync());
    journal->KeepAlive();
    co_return journal;
  }

  // Silence counts only while our own commits get through, since an outage of
  // the database silences everyone.
  Task<Result<std::vector<std::string>>> FindOrphans() override {
    CO_ASSIGN_OR_RETURN(
        const auto rows,
        co_await reads_.Query("SELECT id, beat, keyid FROM journals"));
    const Duration now = TimeSinceBoot();
    const bool are_we_heard =
        now - writer_.renewed_at.load() <= PostgresJournal::kLongGap;
    std::map<std::string, Sighting> sightings;
    std::vector<std::string> orphans;
    for (const Database::Row& row : rows) {
      Sighting& seen = sightings[row[0]] = sightings_[row[0]];
      if (seen.beat != IntegerIn(row[1])) {
        seen = {.beat = IntegerIn(row[1]), .since = now, .keyid = row[2]};
      }
      if (are_we_heard &&
          now - std::max(seen.since, writer_.steady_since.load()) >=
              PostgresJournal::kGivenUpAfter) {
        orphans.push_back(row[0]);
      }
    }
    sightings_ = std::move(sightings);
    co_return orphans;
  }

  Task<Result<std::unique_ptr<Journal>>> Adopt(std::string name,
                                               std::string keyid,
                                               Visitor visit) override {
    const std::string& its_key = sightings_[name].keyid;
    LOG_IF_EVERY_N_SEC(WARNING, its_key != keyid, 600)
        << "the journal " << name << " waits for a gateway with key "
        << ShortId(its_key) << " to give its calls their receipts";
    const std::string holder = RandomUuid();
    Result<Database::Rows> taken;
    CO_RETURN_IF_ERROR(co_await Write([&](Database& database) {
      return StatusOf(
          taken = database.Run(
              "UPDATE journals SET holder = $4, beat = beat + 1 WHERE id = "
              "(SELECT id FROM journals "
              "WHERE id = $1 AND keyid = $2 AND beat = $3 "
              "FOR UPDATE SKIP LOCKED) RETURNING header",
              {name, keyid, sightings_[name].beat, holder}));
    }));
    if (taken->empty()) co_return nullptr;
    CO_ASSIGN_OR_RETURN(
        JournalHeader header,
        json::Parse((*taken)[0][0]).and_then(JournalHeader::FromJson));
    CO_RETURN_IF_ERROR(co_await ReadRecords(name, visit));
    co_return std::make_unique<PostgresJournal>(
        runtime_, writer_, std::move(name), holder, std::move(header));
  }

  Task<Result<json::Value>> Read(std::string id, BundleKind kind) override {
    if (!IsUuid(id)) {
      co_return Fail(ErrorCode::kNotFound, "a receipt id is a UUID");
    }
    const std::string_view sql =
        kind == BundleKind::kReceipt
            ? "SELECT bundle FROM bundles "
              "WHERE receipt_id = $1 AND kind = 'receipt'"
            : "SELECT bundle FROM bundles "
              "WHERE receipt_id = $1 AND kind = 'authorization'";
    CO_ASSIGN_OR_RETURN(const auto rows, co_await reads_.Query(sql, id));
    if (rows.empty()) {
      co_return Fail(ErrorCode::kNotFound, "there is no receipt {}", id);
    }
    co_return json::Parse(rows[0][0]);
  }

  Task<Result<EvidenceContents>> List() override {
    EvidenceContents contents;
    for (std::string last;;) {
      CO_ASSIGN_OR_RETURN(
          const auto rows,
          co_await reads_.Query(
              "SELECT receipt_id, kind FROM bundles WHERE receipt_id IN "
              "(SELECT receipt_id FROM bundles WHERE receipt_id > $1 "
              "ORDER BY 1 LIMIT 10000) ORDER BY 1",
              last));
      if (rows.empty()) break;
      for (const Database::Row& row : rows) {
        contents.bundles.emplace_back(row[0], BundleKindIn(row[1]));
      }
      last = rows.back()[0];
    }
    CO_ASSIGN_OR_RETURN(
        const auto journals,
        co_await reads_.Query("SELECT id, header FROM journals"));
    for (const Database::Row& row : journals) {
      const auto header = InContext(
          row[0], json::Parse(row[1]).and_then(JournalHeader::FromJson));
      JournalContents& journal = contents.journals.emplace_back(
          StatusOf(header), header.value_or(JournalHeader()));
      CO_ASSIGN_OR_RETURN(
          const auto ids,
          co_await reads_.Query(
              "SELECT receipt_id FROM records WHERE journal = $1", row[0]));
      journal.receipt_ids.append_range(ids | std::views::join);
    }
    co_return contents;
  }

  std::string PlaceOf(std::string_view id) const override {
    return std::string(id);
  }

  Task<Status> AgreeOnStore(std::string kind, std::string id) override {
    co_return co_await Write([&](Database& database) -> Status {
      ASSIGN_OR_RETURN(
          const auto known,
          database.Run("INSERT INTO other_stores VALUES ($1, $2) ON CONFLICT "
                       "(kind) DO UPDATE SET id = other_stores.id RETURNING id",
                       {kind, id}));
      if (known[0][0] == id) return {};
      return Fail(
          "the store of {0} is not the one that the gateways of this database "
          "have used, so something could run twice. Give every replica the "
          "same one, or restore it. If it is lost, and nothing in it can be "
          "tried again, run: DELETE FROM custody_evidence.other_stores WHERE "
          "kind = '{0}'",
          kind);
    });
  }

 private:
  struct Sighting {
    int64_t beat = -1;
    Duration since{};
    std::string keyid;
  };

  Task<Status> ReadRecords(const std::string& journal, const Visitor& visit) {
    for (Database::Row last = {"", "0"};;) {
      Result<Database::Rows> page;
      CO_RETURN_IF_ERROR(
          co_await reads_.Run(Database::Lock::kNone, [&](Database& database) {
            return StatusOf(
                page = database.Run(
                    "SELECT receipt_id, kind, record FROM records "
                    "WHERE (receipt_id, journal, kind) > ($2, $1, $3) "
                    "AND journal = $1 "
                    "ORDER BY receipt_id, journal, kind LIMIT 256",
                    {journal, last[0], IntegerIn(last[1])}));
          }));
      if (page->empty()) co_return Status();
      for (const Database::Row& row : *page) {
        CO_RETURN_IF_ERROR(json::Parse(row[2]).and_then(visit));
      }
      last = std::move(page->back());
    }
  }

  Task<Status> Write(std::function<Status(Database&)> work) {
    Status done;
    co_await runtime_.loop.Offloaded([&] { done = writer_.Transact(work); });
    co_return done;
  }

  const Runtime runtime_;
  EvidenceWriter writer_;
  Transactions reads_;
  std::map<std::string, Sighting> sightings_;
};

}  // namespace

Result<std::unique_ptr<EvidenceStore>> OpenPostgresEvidence(
    Runtime runtime, const PostgresPlace& place, bool may_create) {
  ASSIGN_OR_RETURN(auto writer, OpenPostgres(runtime, place, EvidenceSchema(),
                                             {.allowed = may_create}));
  ASSIGN_OR_RETURN(auto reader, OpenPostgres(runtime, place, EvidenceSchema(),
                                             {.allowed = false}));
  return std::make_unique<PostgresEvidence>(runtime, std::move(writer),
                                            std::move(reader));
}

}  // namespace custody
