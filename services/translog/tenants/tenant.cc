#include "services/translog/tenants/tenant.h"

#include <ranges>
#include <utility>

#include "core/merkle/tenancy.h"
#include "core/text/plural.h"

namespace custody {
namespace {

Instant NextMonth(Instant now) {
  const std::chrono::year_month_day today(
      std::chrono::floor<std::chrono::days>(now));
  return std::chrono::sys_days(
      (today.year() / today.month() + std::chrono::months(1)) / 1);
}

std::unexpected<Error> TooMany(std::string_view what, const char* reason) {
  return Because(
      reason, Fail(ErrorCode::kOverloaded, "too many {}; retry shortly", what));
}

}  // namespace

Tenant::Tenant(Runtime runtime, TenantOptions options, const PrivateKey& key,
               Registry* registry, TenantRecord record,
               std::unique_ptr<LogStore> store)
    : runtime_(runtime),
      options_(std::move(options)),
      id_(record.id),
      registry_(registry),
      log_(runtime, std::move(store), key, record.log_id),
      reads_(options_.reads_per_second) {
  if (options_.appends_per_second) {
    appends_.emplace(*options_.appends_per_second);
  }
  SetRecord(std::move(record));
}

Result<std::shared_ptr<Tenant>> Tenant::Open(
    Runtime runtime, const TenantOptions& options, const PrivateKey& key,
    Registry* registry, TenantRecord record, std::unique_ptr<LogStore> store) {
  std::unique_ptr<Checkpoints> checkpoints;
  if (options.checkpoint_dir) {
    ASSIGN_OR_RETURN(
        checkpoints,
        Checkpoints::Open(runtime.files, *options.checkpoint_dir, record.id));
    const auto latest = checkpoints->latest();
    bool holds_latest = true;
    RETURN_IF_ERROR(store->Exclusively([&] {
      holds_latest =
          !latest ||
          Prover(*store).StateAt(latest->head.tree.size) == latest->head.tree;
      return Status();
    }));
    if (!holds_latest) {
      return Fail(
          "the log of tenant {} does not hold the {} of its latest checkpoint "
          "in {}, so it would sign a second history; restore the log",
          record.id, Counted(latest->head.tree.size, "leaf", "leaves"),
          checkpoints->directory());
    }
  }
  auto tenant = std::make_shared<Tenant>(runtime, options, key, registry,
                                         std::move(record), std::move(store));
  tenant->checkpoints_ = std::move(checkpoints);
  RETURN_IF_ERROR(tenant->StoreMonth());
  return tenant;
}

void Tenant::SetRecord(TenantRecord record) {
  record_ = std::make_shared<const TenantRecord>(std::move(record));
}

Status Tenant::Upkeep() {
  return StoreMonth().and_then([this] { return PublishCheckpoint(); });
}

Status Tenant::StoreMonth() {
  if (registry_ == nullptr) return {};
  const Instant now = runtime_.clock.Now();
  if (stored_month_end_ == NextMonth(now)) return {};
  const uint64_t used = AppendsThisMonth(now);
  ASSIGN_OR_RETURN(
      const uint64_t first_leaf,
      registry_->BeginMonth(id_, MonthOf(now), log_.size() - used));
  const std::scoped_lock lock(month_mutex_);
  month_first_leaf_ = first_leaf;
  stored_month_end_ = month_end_ = NextMonth(now);
  return {};
}

// An append never waits for the registry: a new month counts from here until
// StoreMonth has asked.
uint64_t Tenant::AppendsThisMonth(Instant now) {
  const std::scoped_lock lock(month_mutex_);
  if (std::exchange(month_end_, NextMonth(now)) != NextMonth(now)) {
    month_first_leaf_ = log_.size();
  }
  return log_.size() - std::min(log_.size(), month_first_leaf_);
}

Status Tenant::AdmitAppend(Duration* retry_after) {
  if (registry_ != nullptr) {
    const Instant now = runtime_.clock.Now();
    const uint64_t used = AppendsThisMonth(now);
    if (const auto terms = record(); terms->quota && used >= *terms->quota) {
      if (retry_after != nullptr) *retry_after = NextMonth(now) - now;
      return Because(
          "QUOTA_EXCEEDED",
          Fail(ErrorCode::kOverloaded,
               "monthly quota reached: {} of {} appends on the {} plan; it "
               "resets at the start of next month, or move to a larger plan",
               used, *terms->quota, terms->plan));
    }
  }
  if (!appends_ || appends_->Admit()) return {};
  return TooMany("appends", "RATE_LIMITED");
}

Status Tenant::AdmitAnonymousRead() {
  if (reads_.Admit()) return {};
  return TooMany("reads", "RATE_LIMITED");
}

Status Tenant::AdmitContent() const {
  if (!options_.hash_only && !record()->hash_only) return {};
  return Fail(
      "this log accepts leaf hashes only; set \"hashOnly\": true in your log "
      "config so the receipt never leaves your machine");
}

Task<Result<json::Array>> Tenant::Query(
    std::function<Result<json::Array>()> query) {
  // Each holds a thread, and they take turns anyway.
  constexpr int kMaxQueries = 32;
  static std::atomic<int> queries = 0;
  Result<json::Array> rows = TooMany("reads", "OVERLOADED");
  if (++queries <= kMaxQueries) {
    co_await runtime_.loop.Offloaded([&] { rows = query(); });
  }
  --queries;
  co_return rows;
}

Task<Result<CheckpointPage>> Tenant::ListCheckpoints(uint64_t first_size,
                                                     size_t limit) {
  CheckpointPage page;
  if (checkpoints_ == nullptr) co_return page;
  const size_t most =
      SharesCheckpoints() ? limit / 10 : std::min(limit, checkpoints_->count());
  if (!listed_checkpoints_.Admit(static_cast<double>(most))) {
    co_return TooMany("reads", "RATE_LIMITED");
  }
  CO_ASSIGN_OR_RETURN(json::Array records, co_await Query([&] {
                        return SharesCheckpoints()
                                   ? registry_->CheckpointsFrom(id_, first_size,
                                                                limit + 1)
                                   : checkpoints_->From(first_size, limit + 1);
                      }));
  page.more = records.size() > limit;
  for (json::Value& record : records | std::views::take(limit)) {
    page.checkpoints.emplace_back(
        json::Object()
            .Set("treeSize", record.Take("treeSize"))
            .Set("rootHash", record.Take("rootHash"))
            .Set("signedAt", record.Take("signedAt"))
            .Set("treeHead", record.Take("envelope")));
  }
  co_return page;
}

Task<Result<json::Value>> Tenant::LatestCheckpoint() {
  if (SharesCheckpoints()) {
    CO_ASSIGN_OR_RETURN(const json::Array last, co_await Query([this] {
                          return registry_->LastCheckpoint(id_);
                        }));
    if (!last.empty()) co_return last.front();
  } else if (const auto latest = checkpoints_ != nullptr
                                     ? checkpoints_->latest()
                                     : std::nullopt) {
    co_return latest->record;
  }
  co_return Fail(ErrorCode::kNotFound, "no checkpoint published yet");
}

Task<Result<json::Value>> Tenant::Usage(std::optional<std::string> month) {
  const std::string chosen = month.value_or(MonthOf(runtime_.clock.Now()));
  CO_RETURN_IF_ERROR(CheckMonth(chosen));
  CO_ASSIGN_OR_RETURN(const uint64_t size, co_await log_.CurrentSize());
  CO_ASSIGN_OR_RETURN(
      const json::Array appends, co_await Query([&] {
        return registry_->AppendsIn(id_, chosen, size)
            .transform([](uint64_t count) { return json::Array{count}; });
      }));
  const auto terms = record();
  co_return json::Object()
      .Set("month", chosen)
      .Set("appends", appends.front())
      .Set("totalLeaves", size)
      .Set("liveTokens", terms->live_tokens.size())
      .Set("plan", terms->plan)
      .Set("quota", terms->quota ? json::Value(*terms->quota) : json::Value());
}

// The interval counts from the last checkpoint, not by a fixed beat. So growth
// after a quiet spell is published at once, and a monitor can take an old
// checkpoint behind the head for a stall.
Status Tenant::PublishCheckpoint() {
  if (checkpoints_ == nullptr || !log_.healthy()) return {};
  const auto latest = checkpoints_->latest();
  const Duration age =
      latest && has_published_
          ? std::chrono::abs(runtime_.clock.Now() - latest->head.timestamp)
          : Duration::max();
  const bool heartbeat_due = age >= options_.checkpoint_heartbeat;
  if (!heartbeat_due && age < options_.checkpoint_every) return {};
  // A look at a database is a commit, and the replica that made it grow looks
  // too.
  const Instant now = runtime_.clock.Now();
  const bool seems_idle =
      log_.size() == (latest ? latest->head.tree.size : 0) &&
      !(latest && heartbeat_due);
  if (SharesCheckpoints() && seems_idle &&
      std::chrono::abs(now - looked_at_) < options_.checkpoint_every) {
    return {};
  }
  looked_at_ = now;
  ASSIGN_OR_RETURN(const auto head, runtime_.loop.Run(log_.Head()));
  const bool has_grown =
      head->tree.size > (latest ? latest->head.tree.size : 0);
  if (!has_grown && !(latest && heartbeat_due)) return {};
  has_published_ = false;
  RETURN_IF_ERROR(checkpoints_->Publish(head->envelope));
  if (SharesCheckpoints()) {
    RETURN_IF_ERROR(
        registry_->AddCheckpoint(id_, checkpoints_->latest().value()));
  }
  has_published_ = true;
  return {};
}

}  // namespace custody
