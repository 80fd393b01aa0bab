#include "services/gateway/evidence/postgres_journal.h"

#include <algorithm>
#include <condition_variable>
#include <ctime>

#include "absl/log/log.h"
#include "core/json/write.h"
#include "platform/sql/postgres_array.h"

namespace custody {

// Rows of up to a page stay whole: base64 is not worth compressing.
const Schema& EvidenceSchema() {
  static const Schema schema{
      .name = "evidence",
      .migrations =
          {{R"(CREATE TABLE journals (id TEXT PRIMARY KEY, keyid TEXT NOT NULL, header BYTEA NOT NULL,
               holder TEXT NOT NULL, beat BIGINT NOT NULL))",
            R"(CREATE TABLE records (journal TEXT COLLATE "C", receipt_id TEXT COLLATE "C", kind BIGINT, record BYTEA NOT NULL,
               PRIMARY KEY (receipt_id, journal, kind)) WITH (toast_tuple_target = 8160))",
            "ALTER TABLE records ALTER record SET STORAGE EXTERNAL",
            R"(CREATE TABLE bundles (receipt_id TEXT COLLATE "C", kind TEXT COLLATE "C", bundle TEXT NOT NULL,
               PRIMARY KEY (receipt_id, kind)) WITH (toast_tuple_target = 8160))",
            "ALTER TABLE bundles ALTER bundle SET STORAGE EXTERNAL",
            R"(CREATE TABLE salts (receipt_id TEXT COLLATE "C" PRIMARY KEY, salts BYTEA NOT NULL))",
            R"(CREATE TABLE other_stores (kind TEXT PRIMARY KEY, id TEXT NOT NULL))"}},
      .if_lost =
          "It held the receipts, and the calls that still needed one, so "
          "restore it. If it is lost, find out by other means what became of "
          "the last calls"};
  return schema;
}

Status EvidenceWriter::Transact(const std::function<Status(Database&)>& work) {
  const std::scoped_lock lock(mutex);
  RETURN_IF_ERROR(database->Transact(Database::Lock::kNone,
                                     [&] { return work(*database); }));
  const Duration now = TimeSinceBoot();
  if (now - renewed_at.load() > PostgresJournal::kLongGap) steady_since = now;
  renewed_at = now;
  return {};
}

Duration TimeSinceBoot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::floor<Duration>(std::chrono::seconds(now.tv_sec) +
                                      std::chrono::nanoseconds(now.tv_nsec));
}

PostgresJournal::PostgresJournal(Runtime runtime, EvidenceWriter& writer,
                                 std::string id, std::string holder,
                                 JournalHeader header)
    : Journal(std::move(id)),
      loop_(runtime.loop),
      writer_(writer),
      holder_(std::move(holder)),
      commit_timer_(runtime.metrics.CommitTimer("journal")),
      requests_(
          runtime.loop, [this](auto batch) { CommitBatch(batch); },
          WaitsFor::kPeer) {
  set_header(std::move(header));
}

void PostgresJournal::KeepAlive() {
  heartbeat_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any pause;
    for (std::unique_lock lock(mutex); !stop.stop_requested() && !given_up_;) {
      const Status renewed = loop_.Run(Submit({.kind = Request::Kind::kRenew}));
      pause.wait_for(lock, stop, Duration(renewed ? 1000 : 200),
                     [] { return false; });
    }
  });
}

Status PostgresJournal::condition() const {
  if (!given_up_) return {};
  return Fail(ErrorCode::kUnavailable,
              "this replica was silent for too long, and another has taken "
              "over its calls; restart it");
}

Duration PostgresJournal::lease() const {
  return given_up_ ? Duration(0) : lease_end_.load() - TimeSinceBoot();
}

Status PostgresJournal::Write(const Intent& intent) {
  return Keep(intent.predicate["receiptId"].text(), kIntent, intent.ToRecord());
}

Status PostgresJournal::Write(const SignedReceipt& receipt) {
  return Keep(receipt.id, kSignedReceipt, receipt.ToRecord());
}

Status PostgresJournal::Keep(std::string_view receipt_id, RecordKind kind,
                             std::string record) {
  RETURN_IF_ERROR(condition());
  const std::scoped_lock lock(mutex_);
  unsent_.emplace(std::pair(std::string(receipt_id), kind), std::move(record));
  return {};
}

Task<Status> PostgresJournal::Sync() {
  return Submit({.kind = Request::Kind::kSync});
}

Task<Status> PostgresJournal::StoreBundle(std::string_view id, BundleKind kind,
                                          const json::Value& bundle) {
  return Submit({.kind = kind == BundleKind::kReceipt
                             ? Request::Kind::kReceipt
                             : Request::Kind::kAuthorization,
                 .receipt_id = id,
                 .document = json::Compact(bundle)});
}

Task<Status> PostgresJournal::StoreSalts(std::string_view id,
                                         const json::Object& salts) {
  return Submit({.kind = Request::Kind::kSalts,
                 .receipt_id = id,
                 .document = json::Compact(SaltsDocument(id, salts))});
}

Task<Status> PostgresJournal::Discard(bool /*had_calls*/) {
  heartbeat_.request_stop();
  return Submit({.kind = Request::Kind::kDiscard});
}

Task<Status> PostgresJournal::Submit(Request request) {
  co_await requests_.Join(request, request.document.size());
  co_return request.outcome;
}

void PostgresJournal::CommitBatch(std::span<Request* const> batch) {
  std::optional<Stopwatch> stopwatch;
  if (batch.size() > 1 || batch.front()->kind != Request::Kind::kRenew) {
    stopwatch.emplace(commit_timer_);
  }
  std::unique_lock lock(mutex_);
  Records records = std::exchange(unsent_, {});
  lock.unlock();

  const Duration started = TimeSinceBoot();
  // Not with every commit, since a long backup keeps each version of the row.
  const bool renews = lease() < kLease - Duration(500);
  const Status committed = writer_.Transact([&](Database& database) -> Status {
    RETURN_IF_ERROR(HoldJournal(database, renews));
    RETURN_IF_ERROR(Insert(database, records));
    return Apply(database, batch);
  });
  is_reachable_ = committed.has_value();
  for (Request* request : batch) request->outcome = committed;
  if (committed) {
    if (renews) lease_end_ = started + kLease;
    return;
  }
  lock.lock();
  unsent_.merge(records);
}

Status PostgresJournal::HoldJournal(Database& database, bool renews) {
  ASSIGN_OR_RETURN(
      const auto held,
      database.Run(renews ? "UPDATE journals SET beat = beat + 1 WHERE id = $1 "
                            "AND holder = $2 RETURNING beat"
                          : "SELECT beat FROM journals WHERE id = $1 AND "
                            "holder = $2 FOR SHARE",
                   {name(), holder_}));
  if (held.empty() && !given_up_.exchange(true) &&
      !heartbeat_.get_stop_token().stop_requested()) {
    LOG(ERROR) << "the journal " << name()
               << " is lost: " << condition().error().message;
  }
  return condition();
}

Status PostgresJournal::Insert(Database& database,
                               const Records& records) const {
  for (auto next = records.begin(); next != records.end();) {
    PostgresArray ids(PostgresArray::kText);
    PostgresArray kinds(PostgresArray::kBigint);
    PostgresArray texts(PostgresArray::kBytea);
    for (; next != records.end() && texts.view().size() < kMaxBatchBytes;
         ++next) {
      ids.Add(next->first.first);
      kinds.Add(int64_t{next->first.second});
      texts.Add(next->second);
    }
    RETURN_IF_ERROR(database.Queue(
        "INSERT INTO records SELECT $1::text, * FROM unnest($2::text[], "
        "$3::bigint[], $4::bytea[]) ON CONFLICT DO NOTHING",
        {name(), ids.view(), kinds.view(), texts.view()}));
  }
  return {};
}

Status PostgresJournal::Apply(Database& database,
                              std::span<Request* const> batch) const {
  using enum Request::Kind;
  PostgresArray ids(PostgresArray::kText);
  PostgresArray kinds(PostgresArray::kText);
  PostgresArray bundles(PostgresArray::kText);
  PostgresArray settled(PostgresArray::kText);
  for (const Request* request : batch) {
    if (request->kind == kReceipt || request->kind == kAuthorization) {
      ids.Add(request->receipt_id);
      kinds.Add(request->kind == kReceipt ? "receipt" : "authorization");
      bundles.Add(request->document);
      if (request->kind == kReceipt) settled.Add(request->receipt_id);
    } else if (request->kind == kSalts) {
      RETURN_IF_ERROR(
          database.Queue("INSERT INTO salts VALUES ($1, $2) ON CONFLICT "
                         "(receipt_id) DO UPDATE SET salts = excluded.salts",
                         {request->receipt_id, request->document}));
    } else if (request->kind == kDiscard) {
      RETURN_IF_ERROR(
          database.Queue("DELETE FROM records WHERE journal = $1", {name()}));
      RETURN_IF_ERROR(
          database.Queue("DELETE FROM journals WHERE id = $1", {name()}));
    }
  }
  if (ids.empty()) return {};
  RETURN_IF_ERROR(database.Queue(
      "INSERT INTO bundles SELECT * FROM unnest($1::text[], $2::text[], "
      "$3::text[]) ORDER BY 1 ON CONFLICT DO NOTHING",
      {ids.view(), kinds.view(), bundles.view()}));
  return database.Queue(
      "DELETE FROM records WHERE receipt_id = ANY($2::text[]) AND journal = $1",
      {name(), settled.view()});
}

}  // namespace custody
