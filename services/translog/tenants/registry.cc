#include "services/translog/tenants/registry.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/base/digits.h"
#include "core/crypto/private_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/merkle/tenancy.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr size_t kMaxTenants = 256;
constexpr size_t kMinHashPrefix = 8;

constexpr std::string_view kTables[] = {
    R"(CREATE TABLE tenants (
         id TEXT PRIMARY KEY, log_id TEXT NOT NULL UNIQUE, plan TEXT NOT NULL,
         hash_only INTEGER NOT NULL, created_at TEXT NOT NULL,
         disabled_at TEXT NOT NULL DEFAULT ''))",
    R"(CREATE TABLE tokens (
         hash TEXT PRIMARY KEY, tenant TEXT NOT NULL, label TEXT NOT NULL,
         created_at TEXT NOT NULL, revoked_at TEXT))",
    R"(CREATE TABLE policies (
         id TEXT PRIMARY KEY, tenant TEXT NOT NULL, digest TEXT NOT NULL,
         policy TEXT NOT NULL, UNIQUE (tenant, digest)))",
    R"(CREATE TABLE audit (
         id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, entry TEXT NOT NULL))",
    "CREATE INDEX audit_by_tenant ON audit (tenant, id)",
    R"(CREATE TABLE months (
         tenant TEXT, month TEXT, first_leaf INTEGER NOT NULL,
         PRIMARY KEY (tenant, month)))",
    "PRAGMA user_version = 1",
};

uint64_t Number(const std::string& cell) {
  return ParseDigits<uint64_t>(cell).value_or(0);
}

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

Result<std::unique_ptr<Registry>> Registry::Open(const std::string& directory,
                                                 bool create) {
  const std::string path = JoinPath(directory, "registry/registry.db");
  if (FailedWith(RealFileSystem().Stamp(path), ErrorCode::kNotFound)) {
    if (RealFileSystem().Stamp(JoinPath(directory, "tenants"))) {
      return Fail("{} is missing; restore it from a backup", path);
    }
    if (RealFileSystem().Stamp(JoinPath(directory, "CURRENT"))) {
      return Fail(
          "{} is a RocksDB database itself; --dir is the directory that holds "
          "tenants/",
          directory);
    }
    if (!create) {
      return Fail(ErrorCode::kNotFound,
                  "{} holds no log; check --dir, or start with `log-admin "
                  "tenant add`",
                  directory);
    }
  }
  ASSIGN_OR_RETURN(auto database, Database::Open(path));
  auto registry = std::make_unique<Registry>(std::move(database));
  RETURN_IF_ERROR(registry->Transact([&] { return registry->CreateTables(); }));
  return registry;
}

std::string Registry::StoreOf(const std::string& directory,
                              std::string_view tenant) {
  return JoinPath(JoinPath(directory, "tenants"), tenant);
}

Status Registry::CreateTables() {
  ASSIGN_OR_RETURN(const auto version, database_->Run("PRAGMA user_version"));
  if (version[0][0] == "1") return {};
  if (version[0][0] != "0") {
    return Fail("{} has format {}, which needs a newer release",
                database_->path(), version[0][0]);
  }
  for (const std::string_view sql : kTables) {
    RETURN_IF_ERROR(database_->Run(sql));
  }
  return {};
}

Status Registry::Transact(const std::function<Status()>& work) {
  const std::scoped_lock lock(mutex_);
  RETURN_IF_ERROR(database_->Run("BEGIN IMMEDIATE"));
  Status done = work().and_then(
      [&] { return database_->Run("COMMIT").transform([](const auto&) {}); });
  if (!done) std::ignore = database_->Run("ROLLBACK");
  return done;
}

Status Registry::Change(const Author& author, const std::string& tenant,
                        std::string_view action,
                        const std::function<Result<json::Object>()>& change) {
  return Transact([&]() -> Status {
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
    RETURN_IF_ERROR(database_->Run("INSERT INTO audit VALUES (?, ?, ?)",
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
                     InContext(database_->path(), json::Parse(row[0])));
  }
  return values;
}

Result<uint64_t> Registry::Revision() {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(const auto rows,
                   database_->Run("SELECT coalesce(max(id), 0) FROM audit"));
  return Number(rows[0][0]);
}

Result<std::vector<TenantRecord>> Registry::Tenants() {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Run("SELECT id, log_id, plan, hash_only, tenants.created_at, "
                     "disabled_at, coalesce(hash, ''), revoked_at IS NULL FROM "
                     "tenants LEFT JOIN tokens ON tenant = id ORDER BY id"));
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
      if (row[7] == "1") tenants.back().live_tokens.insert(*token);
    }
  }
  return tenants;
}

Result<TenantRecord> Registry::Find(const std::string& tenant) {
  ASSIGN_OR_RETURN(const auto tenants, Tenants());
  const auto found = std::ranges::find(tenants, tenant, &TenantRecord::id);
  if (found != tenants.end()) return *found;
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
      return Fail("a directory holds at most {} tenants", kMaxTenants);
    }
    RETURN_IF_ERROR(database_->Run(
        "INSERT INTO tenants VALUES (?, ?, 'unlimited', ?, ?, '')",
        {tenant, log_id, int64_t{hash_only}, FormatInstant(author.at)}));
    return json::Object().Set("logId", log_id);
  });
}

Status Registry::SetPlan(const Author& author, const std::string& tenant,
                         const std::string& plan) {
  RETURN_IF_ERROR(QuotaOf(plan));
  return Change(author, tenant, "tenant.plan", [&]() -> Result<json::Object> {
    RETURN_IF_ERROR(database_->Run("UPDATE tenants SET plan = ? WHERE id = ?",
                                   {plan, tenant}));
    return json::Object().Set("plan", plan);
  });
}

Status Registry::SetDisabled(const Author& author, const std::string& tenant,
                             bool disabled) {
  return Change(author, tenant, disabled ? "tenant.disable" : "tenant.enable",
                [&]() -> Result<json::Object> {
                  RETURN_IF_ERROR(database_->Run(
                      "UPDATE tenants SET disabled_at = ? WHERE id = ?",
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
            database_->Run("INSERT INTO tokens VALUES (?, ?, ?, ?, NULL)",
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
        database_->Run(
            "UPDATE tokens SET revoked_at = ?1 WHERE tenant = ?2 AND "
            "revoked_at IS NULL AND substr(hash, 1, length(?3)) = ?3 "
            "RETURNING hash",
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
  return JsonRows(
      "SELECT json_object('tenantId', tenant, 'label', label, 'tokenHash', "
      "hash, 'createdAt', created_at, 'revokedAt', revoked_at) FROM tokens "
      "WHERE tenant = ? ORDER BY rowid",
      {tenant});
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
            database_->Run("INSERT OR IGNORE INTO policies VALUES (?, ?, ?, ?) "
                           "RETURNING id",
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
    ASSIGN_OR_RETURN(const json::Array removed,
                     JsonRows("DELETE FROM policies WHERE tenant = ? AND id = "
                              "? RETURNING policy",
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
      "SELECT policy FROM policies WHERE tenant = ? ORDER BY rowid DESC",
      {tenant});
}

Result<json::Array> Registry::AuditTrail(const std::string& tenant,
                                         int64_t before, int64_t limit) {
  return JsonRows(
      "SELECT entry FROM audit WHERE (?1 = '' OR tenant = ?1) AND id < ?2 "
      "ORDER BY id DESC LIMIT ?3",
      {tenant, before, limit});
}

Result<uint64_t> Registry::BeginMonth(const std::string& tenant,
                                      const std::string& month, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Run("INSERT INTO months VALUES (?, ?, ?) ON CONFLICT DO "
                     "UPDATE SET first_leaf = first_leaf RETURNING first_leaf",
                     {tenant, month, static_cast<int64_t>(size)}));
  return Number(rows[0][0]);
}

Result<uint64_t> Registry::AppendsIn(const std::string& tenant,
                                     const std::string& month, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  ASSIGN_OR_RETURN(
      const auto rows,
      database_->Run("SELECT month, first_leaf FROM months WHERE tenant = ? "
                     "AND month >= ? ORDER BY month LIMIT 2",
                     {tenant, month}));
  if (rows.empty() || rows[0][0] != month) return 0;
  const uint64_t end = rows.size() > 1 ? Number(rows[1][1]) : size;
  return end - std::min(end, Number(rows[0][1]));
}

}  // namespace custody
