#include "services/translog/tenants/registry.h"

#include <algorithm>
#include <utility>

#include "core/base/digits.h"
#include "core/crypto/private_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/merkle/tenancy.h"

namespace custody {
namespace {

constexpr size_t kMaxTenants = 256;
constexpr size_t kMinHashPrefix = 8;

Result<std::optional<uint64_t>> QuotaOf(const std::string& plan) {
  if (plan == "free") return 10'000;
  if (plan == "team") return 1'000'000;
  if (plan == "enterprise" || plan == "unlimited") return std::nullopt;
  if (const auto count = ParseDigits<uint32_t>(plan)) return *count;
  return Fail(
      "a plan is free, team, enterprise, unlimited, or a number of appends a "
      "month");
}

}  // namespace

Status Registry::Change(const Author& author, const std::string& tenant,
                        std::string_view action,
                        const std::function<Result<json::Object>()>& change) {
  const std::scoped_lock lock(mutex_);
  return database_->Transact(Database::Lock::kExclusive, [&]() -> Status {
    if (action != "tenant.add") RETURN_IF_ERROR(Find(tenant));
    ASSIGN_OR_RETURN(json::Object detail, change());
    ASSIGN_OR_RETURN(const uint64_t revision, Revision());
    const auto id = static_cast<int64_t>(revision + 1);
    ASSIGN_OR_RETURN(const json::Array last, AuditTrail(tenant, id, 1));
    json::Object entry =
        json::Object()
            .Set("id", id)
            .Set("at", FormatInstant(author.at))
            .Set("actor", author.actor)
            .Set("action", action)
            .Set("tenantId", tenant)
            .Set("detail", std::move(detail))
            .Set("previous", last.empty() ? json::Value() : last[0]["hash"]);
    entry.Set("hash", AuditEntryHash(entry));
    RETURN_IF_ERROR(database_->Run("INSERT INTO audit VALUES ($1, $2, $3)",
                                   {id, tenant, json::Compact(entry)}));
    return {};
  });
}

Result<json::Array> Registry::JsonRows(
    std::string_view sql,
    std::initializer_list<Database::Parameter> parameters) {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(const auto rows, database_->Run(sql, parameters));
  json::Array values;
  for (const Database::Row& row : rows) {
    ASSIGN_OR_RETURN(values.emplace_back(),
                     InContext(database_->name(), json::Parse(row[0])));
  }
  return values;
}

Result<uint64_t> Registry::Revision() {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(const auto rows,
                   database_->Run("SELECT coalesce(max(id), 0) FROM audit"));
  return IntegerIn(rows[0][0]);
}

Result<std::vector<TenantRecord>> Registry::Read(const std::string& only) {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Run("SELECT id, log_id, plan, hash_only, tenants.created_at, "
                     "disabled_at, hash, revoked_at "
                     "FROM tenants LEFT JOIN tokens ON tenant = id "
                     "WHERE $1 = '' OR id = $1 ORDER BY id",
                     {only}));
  std::vector<TenantRecord> tenants;
  for (const Database::Row& row : rows) {
    if (tenants.empty() || tenants.back().id != row[0]) {
      ASSIGN_OR_RETURN(const auto quota, QuotaOf(row[2]));
      tenants.push_back({.id = row[0],
                         .log_id = row[1],
                         .plan = row[2],
                         .quota = quota,
                         .hash_only = row[3] == "1",
                         .created_at = row[4],
                         .disabled_at = row[5]});
    }
    if (const auto token = Hash::FromHex(row[6])) {
      tenants.back().has_had_token = true;
      if (row[7].empty()) tenants.back().live_tokens.insert(*token);
    }
  }
  return tenants;
}

Result<TenantRecord> Registry::Find(const std::string& tenant) {
  if (CheckTenantName("", tenant)) {
    ASSIGN_OR_RETURN(const auto found, Read(tenant));
    if (!found.empty()) return found.front();
  }
  return Fail(ErrorCode::kNotFound,
              "unknown tenant {}; see `log-admin tenant list`",
              json::Quote(tenant));
}

Status Registry::AddTenant(const Author& author, const std::string& tenant,
                           const std::string& log_id, bool hash_only) {
  RETURN_IF_ERROR(CheckTenantName("a tenant's name", tenant));
  if (log_id.empty()) return Fail("a log id must not be empty");
  return Change(author, tenant, "tenant.add", [&]() -> Result<json::Object> {
    ASSIGN_OR_RETURN(const auto tenants, Tenants());
    if (std::ranges::contains(tenants, tenant, &TenantRecord::id)) {
      return Fail(ErrorCode::kAlreadyExists,
                  "tenant {} exists already, and keeps its log id", tenant);
    }
    if (std::ranges::contains(tenants, log_id, &TenantRecord::log_id)) {
      return Fail("another tenant has the log id {}; choose one with --log-id",
                  json::Quote(log_id));
    }
    if (tenants.size() >= kMaxTenants) {
      return Fail("a server holds at most {} tenants", kMaxTenants);
    }
    RETURN_IF_ERROR(database_->Run(
        "INSERT INTO tenants VALUES ($1, $2, 'unlimited', $3, $4, '')",
        {tenant, log_id, int64_t{hash_only}, FormatInstant(author.at)}));
    return json::Object().Set("logId", log_id);
  });
}

Status Registry::SetPlan(const Author& author, const std::string& tenant,
                         const std::string& plan) {
  RETURN_IF_ERROR(QuotaOf(plan));
  return Change(author, tenant, "tenant.plan", [&]() -> Result<json::Object> {
    RETURN_IF_ERROR(database_->Run("UPDATE tenants SET plan = $1 WHERE id = $2",
                                   {plan, tenant}));
    return json::Object().Set("plan", plan);
  });
}

Status Registry::SetDisabled(const Author& author, const std::string& tenant,
                             bool disabled) {
  return Change(author, tenant, disabled ? "tenant.disable" : "tenant.enable",
                [&]() -> Result<json::Object> {
                  RETURN_IF_ERROR(database_->Run(
                      "UPDATE tenants SET disabled_at = $1 WHERE id = $2",
                      {disabled ? FormatInstant(author.at) : "", tenant}));
                  return json::Object();
                });
}

Result<std::string> Registry::AddToken(const Author& author,
                                       const std::string& tenant,
                                       const std::string& label) {
  std::string token = ToHex(RandomBytes(32));
  const std::string hash = Sha256({token}).Hex();
  RETURN_IF_ERROR(
      Change(author, tenant, "token.add", [&]() -> Result<json::Object> {
        RETURN_IF_ERROR(
            database_->Run("INSERT INTO tokens VALUES ($1, $2, $3, $4, NULL, "
                           "(SELECT max(id) + 1 FROM audit))",
                           {hash, tenant, label, FormatInstant(author.at)}));
        return json::Object()
            .Set("label", label)
            .Set("tokenHash", ShortId(hash));
      }));
  return token;
}

Status Registry::RevokeToken(const Author& author, const std::string& tenant,
                             const std::string& hash_prefix) {
  if (hash_prefix.size() < kMinHashPrefix) {
    return Fail("give at least {} characters of the token's hash",
                kMinHashPrefix);
  }
  return Change(author, tenant, "token.revoke", [&]() -> Result<json::Object> {
    ASSIGN_OR_RETURN(
        const auto revoked,
        database_->Run("UPDATE tokens SET revoked_at = $1 WHERE tenant = $2 "
                       "AND revoked_at IS NULL "
                       "AND substr(hash, 1, length($3)) = $3 RETURNING hash",
                       {FormatInstant(author.at), tenant, hash_prefix}));
    if (revoked.size() != 1) {
      return Fail(
          "{} live tokens have a hash that starts so, and none was revoked; "
          "see `log-admin token list {}`",
          revoked.size(), tenant);
    }
    return json::Object()
        .Set("hashPrefix", ShortId(hash_prefix))
        .Set("revoked", 1);
  });
}

Result<json::Array> Registry::Tokens(const std::string& tenant) {
  RETURN_IF_ERROR(Find(tenant));
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Run("SELECT label, hash, created_at, revoked_at FROM tokens "
                     "WHERE tenant = $1 ORDER BY revision",
                     {tenant}));
  json::Array tokens;
  for (const Database::Row& row : rows) {
    tokens.emplace_back(
        json::Object()
            .Set("tenantId", tenant)
            .Set("label", row[0])
            .Set("tokenHash", row[1])
            .Set("createdAt", row[2])
            .Set("revokedAt", row[3].empty() ? json::Value() : row[3]));
  }
  return tokens;
}

Result<std::string> Registry::AddPolicy(const Author& author,
                                        const std::string& tenant,
                                        const std::string& name,
                                        const std::string& text) {
  std::string id = "pol_" + ToHex(RandomBytes(8));
  const std::string digest = Sha256({text}).Hex();
  const std::string policy =
      json::Compact(json::Object()
                        .Set("id", id)
                        .Set("tenantId", tenant)
                        .Set("name", name)
                        .Set("digest", digest)
                        .Set("bytes", text.size())
                        .Set("createdAt", FormatInstant(author.at))
                        .Set("createdBy", author.actor)
                        .Set("text", text));
  if (json::Parse(policy).value_or(nullptr)["text"].text() != text) {
    return Fail("the policy and its name must be UTF-8 text");
  }
  RETURN_IF_ERROR(
      Change(author, tenant, "policy.add", [&]() -> Result<json::Object> {
        ASSIGN_OR_RETURN(
            const auto added,
            database_->Run("INSERT INTO policies VALUES ($1, $2, $3, $4, "
                           "(SELECT max(id) + 1 FROM audit)) "
                           "ON CONFLICT DO NOTHING RETURNING id",
                           {id, tenant, digest, policy}));
        if (added.empty()) {
          return Fail("that text is published already, with digest {}",
                      ShortId(digest));
        }
        return json::Object()
            .Set("policy", id)
            .Set("name", name)
            .Set("digest", digest);
      }));
  return id;
}

Status Registry::RemovePolicy(const Author& author, const std::string& tenant,
                              const std::string& id) {
  return Change(author, tenant, "policy.remove", [&]() -> Result<json::Object> {
    ASSIGN_OR_RETURN(
        const json::Array removed,
        JsonRows("DELETE FROM policies WHERE tenant = $1 AND id = $2 "
                 "RETURNING policy",
                 {tenant, id}));
    if (removed.empty()) {
      return Fail("no such policy; see `log-admin policy list {}`", tenant);
    }
    return json::Object()
        .Set("policy", id)
        .Set("name", removed[0]["name"])
        .Set("digest", removed[0]["digest"]);
  });
}

Result<json::Array> Registry::Policies(const std::string& tenant) {
  return JsonRows(
      "SELECT policy FROM policies WHERE tenant = $1 ORDER BY revision DESC",
      {tenant});
}

Result<json::Array> Registry::AuditTrail(const std::string& tenant,
                                         int64_t before, int64_t limit) {
  return JsonRows(
      "SELECT entry FROM audit WHERE ($1 = '' OR tenant = $1) AND id < $2 "
      "ORDER BY id DESC LIMIT $3",
      {tenant, before, limit});
}

Result<uint64_t> Registry::BeginMonth(const std::string& tenant,
                                      const std::string& month, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  // One begun while the clock was ahead would be charged everything since.
  RETURN_IF_ERROR(database_->Run(
      "DELETE FROM months WHERE tenant = $1 AND month > $2", {tenant, month}));
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Run(
          "INSERT INTO months VALUES ($1, $2, $3) ON CONFLICT (tenant, month) "
          "DO UPDATE SET first_leaf = months.first_leaf RETURNING first_leaf",
          {tenant, month, static_cast<int64_t>(size)}));
  return IntegerIn(rows[0][0]);
}

Result<uint64_t> Registry::AppendsIn(const std::string& tenant,
                                     const std::string& month, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Run("SELECT month, first_leaf FROM months WHERE tenant = $1 "
                     "AND month >= $2 ORDER BY month LIMIT 2",
                     {tenant, month}));
  if (rows.empty() || rows[0][0] != month) return 0;
  const uint64_t end = rows.size() > 1 ? IntegerIn(rows[1][1]) : size;
  return end - std::min<uint64_t>(end, IntegerIn(rows[0][1]));
}

Status Registry::AddCheckpoint(const std::string& tenant,
                               const Checkpoints::Latest& checkpoint) {
  const std::scoped_lock lock(mutex_);
  return StatusOf(
      database_->Run("INSERT INTO checkpoints VALUES ($1, $2, $3) ON CONFLICT "
                     "(tenant, size) DO UPDATE SET record = excluded.record",
                     {tenant, static_cast<int64_t>(checkpoint.head.tree.size),
                      json::Compact(checkpoint.record)}));
}

Result<json::Array> Registry::CheckpointsFrom(const std::string& tenant,
                                              uint64_t first_size,
                                              size_t limit) {
  return JsonRows(
      "SELECT record FROM checkpoints WHERE tenant = $1 AND size >= $2 "
      "ORDER BY size LIMIT $3",
      {tenant, static_cast<int64_t>(std::min<uint64_t>(first_size, INT64_MAX)),
       static_cast<int64_t>(limit)});
}

Result<json::Array> Registry::LastCheckpoint(const std::string& tenant) {
  return JsonRows(
      "SELECT record FROM checkpoints WHERE tenant = $1 "
      "ORDER BY size DESC LIMIT 1",
      {tenant});
}

}  // namespace custody
