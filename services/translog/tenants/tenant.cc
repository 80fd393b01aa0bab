#include "services/translog/tenants/tenant.h"

#include <utility>

#include "core/merkle/tenancy.h"

namespace custody {
namespace {

Instant NextMonth(Instant now) {
  const std::chrono::year_month_day today(
      std::chrono::floor<std::chrono::days>(now));
  return std::chrono::sys_days(
      (today.year() / today.month() + std::chrono::months(1)) / 1);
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
    if (latest &&
        Prover(*store).StateAt(latest->head.tree.size) != latest->head.tree) {
      return Fail(
          "the log of tenant {} does not hold the {} leaves of its latest "
          "checkpoint in {}, so it would sign a second history; restore the "
          "log",
          record.id, latest->head.tree.size, checkpoints->directory());
    }
  }
  auto tenant = std::make_shared<Tenant>(runtime, options, key, registry,
                                         std::move(record), std::move(store));
  tenant->checkpoints_ = std::move(checkpoints);
  return tenant;
}

void Tenant::SetRecord(TenantRecord record) {
  record_ = std::make_shared<const TenantRecord>(std::move(record));
}

Result<uint64_t> Tenant::AppendsThisMonth(Instant now) {
  const std::scoped_lock lock(month_mutex_);
  if (now >= month_end_) {
    ASSIGN_OR_RETURN(month_first_leaf_,
                     registry_->BeginMonth(id_, MonthOf(now), log_.size()));
    month_end_ = NextMonth(now);
  }
  return log_.size() - std::min(log_.size(), month_first_leaf_);
}

Status Tenant::AdmitAppend(Duration* retry_after) {
  if (registry_ != nullptr) {
    const Instant now = runtime_.clock.Now();
    ASSIGN_OR_RETURN(const uint64_t used, AppendsThisMonth(now));
    if (const auto terms = record(); terms->quota && used >= *terms->quota) {
      if (retry_after != nullptr) *retry_after = NextMonth(now) - now;
      return Fail(ErrorCode::kOverloaded,
                  "monthly quota reached: {} of {} appends on the {} plan; it "
                  "resets at the start of next month, or move to a larger plan",
                  used, *terms->quota, terms->plan);
    }
  }
  if (!appends_ || appends_->Admit()) return {};
  return Fail(ErrorCode::kOverloaded, "too many appends; retry shortly");
}

Status Tenant::AdmitAnonymousRead() {
  if (reads_.Admit()) return {};
  return Fail(ErrorCode::kOverloaded, "too many reads; retry shortly");
}

Status Tenant::AdmitContent() const {
  if (!options_.hash_only && !record()->hash_only) return {};
  return Fail(
      "this log accepts leaf hashes only; set \"hashOnly\": true in your log "
      "config so the receipt never leaves your machine");
}

Result<Checkpoints::Page> Tenant::ListCheckpoints(uint64_t first_size,
                                                  size_t limit) {
  Result<Checkpoints::Page> page;
  if (checkpoints_ == nullptr) return page;
  if (!listed_checkpoints_.Admit(
          static_cast<double>(std::min(limit, checkpoints_->count())))) {
    return Fail(ErrorCode::kOverloaded, "too many reads; retry shortly");
  }
  runtime_.loop.WithHelpers(
      [&] { page = checkpoints_->From(first_size, limit); });
  return page;
}

Result<json::Value> Tenant::Usage(const std::optional<std::string>& month) {
  const std::string chosen = month.value_or(MonthOf(runtime_.clock.Now()));
  RETURN_IF_ERROR(CheckMonth(chosen));
  const uint64_t size = log_.size();
  ASSIGN_OR_RETURN(const uint64_t appends,
                   registry_->AppendsIn(id_, chosen, size));
  const auto terms = record();
  return json::Object()
      .Set("month", chosen)
      .Set("appends", appends)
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
  ASSIGN_OR_RETURN(const auto head, runtime_.loop.Run(log_.Head()));
  const bool has_grown =
      head->tree.size > (latest ? latest->head.tree.size : 0);
  if (!has_grown && !(latest && heartbeat_due)) return {};
  RETURN_IF_ERROR(checkpoints_->Publish(head->envelope));
  has_published_ = true;
  return {};
}

}  // namespace custody
