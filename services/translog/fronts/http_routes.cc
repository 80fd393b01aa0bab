#include "services/translog/fronts/http_routes.h"

#include <limits>
#include <utility>

#include "core/base/digits.h"
#include "core/json/parse.h"
#include "core/merkle/tenancy.h"
#include "core/merkle/tile.h"
#include "core/text/utf8.h"
#include "services/translog/http_api.h"

namespace custody {
namespace {

using Answer = Task<Result<HttpResponse>>;
using json::kMaxSafeInteger;

HttpResponse Ok(const json::Value& body) {
  return HttpResponse::Json(200, body);
}

HttpResponse Text(std::string text) {
  HttpResponse response{.body = std::move(text)};
  response.headers.Set("content-type", "text/plain; charset=utf-8");
  return response;
}

json::Object ProofJson(const LogProof& proof) {
  return json::Object()
      .Set("inclusion", proof.inclusion.ToJson())
      .Set("treeHead", proof.head->envelope);
}

Result<Hash> ReadLeafHash(std::string_view hex) {
  if (const auto hash = Hash::FromHex(hex)) return *hash;
  return Fail("leafHash must be 64 lowercase hex characters");
}

std::optional<uint64_t> Parameter(const LogRequest& request,
                                  std::string_view name, uint64_t fallback) {
  const auto text = request.http.Parameter(name);
  return text ? ParseDigits<uint64_t>(*text) : fallback;
}

Result<uint64_t> Parameter(const LogRequest& request, std::string_view name,
                           uint64_t fallback, uint64_t least, uint64_t most) {
  const auto value = Parameter(request, name, fallback);
  if (value && *value >= least && *value <= most) return *value;
  return Fail("{} must be an integer in {}..{}", name, least, most);
}

Result<Leaf> ReadLeaf(const Tenant& tenant, const json::Value& entry) {
  if (const std::string* hex = entry["leafHash"].string()) {
    ASSIGN_OR_RETURN(const Hash hash, ReadLeafHash(*hex));
    return Leaf{.hash = hash};
  }
  RETURN_IF_ERROR(tenant.AdmitContent());
  if (entry["leaf"].text().empty()) {
    return Fail("leaf must be a non-empty string, or send leafHash");
  }
  return Leaf::Of(ToUtf8(entry["leaf"].text()));
}

Answer Append(LogRequest request) {
  const auto body = json::Parse(request.http.body);
  if (!body) co_return Fail("body must be JSON {{leaf}} or {{leafHash}}");
  if (body->Has("before") && (*body)["before"].array() == nullptr) {
    co_return Fail("before must be an array of {{leaf}} or {{leafHash}}");
  }
  std::vector<Leaf> leaves;
  for (const json::Value& entry : (*body)["before"].items()) {
    CO_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadLeaf(request.tenant, entry));
  }
  CO_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadLeaf(request.tenant, *body));
  CO_ASSIGN_OR_RETURN(const LogProof proof,
                      co_await request.tenant.log().Append(std::move(leaves)));
  co_return Ok(ProofJson(proof));
}

Answer Inclusion(LogRequest request) {
  LocalLog& log = request.tenant.log();
  LeafQuery query;
  const auto hex = request.http.Parameter("leafHash");
  if (!hex && request.http.Parameter("index")) {
    CO_ASSIGN_OR_RETURN(query.leaf,
                        Parameter(request, "index", 0, 0, kMaxSafeInteger));
  } else {
    CO_ASSIGN_OR_RETURN(query.leaf, ReadLeafHash(hex.value_or("")));
  }
  if (request.http.Parameter("size")) {
    CO_ASSIGN_OR_RETURN(const uint64_t size, co_await log.CurrentSize());
    CO_ASSIGN_OR_RETURN(query.tree_size,
                        Parameter(request, "size", 0, 1, size));
  }
  CO_ASSIGN_OR_RETURN(const FoundLeaf found, co_await log.Locate(query));
  json::Object answer =
      ProofJson(found.proof).Set("leafHash", found.hash.Hex());
  if (query.tree_size) answer.Take("treeHead");
  co_return Ok(std::move(answer));
}

Answer Head(LogRequest request) {
  CO_ASSIGN_OR_RETURN(const auto head, co_await request.tenant.log().Head());
  co_return Ok(json::Object().Set("treeHead", head->envelope));
}

Answer Root(LogRequest request) {
  LocalLog& log = request.tenant.log();
  CO_ASSIGN_OR_RETURN(const uint64_t most, co_await log.CurrentSize());
  CO_ASSIGN_OR_RETURN(const uint64_t size,
                      Parameter(request, "size", most, 0, most));
  CO_ASSIGN_OR_RETURN(const TreeState state, co_await log.StateAt(size));
  co_return Ok(state.ToJson());
}

Answer Consistency(LogRequest request) {
  LocalLog& log = request.tenant.log();
  CO_ASSIGN_OR_RETURN(const uint64_t most, co_await log.CurrentSize());
  const auto older = Parameter(request, "old", 0);
  const auto newer = Parameter(request, "new", most);
  if (!older || !newer || *older > *newer || *newer > most) {
    co_return Fail("old and new must be integers with 0 <= old <= new <= {}",
                   most);
  }
  CO_ASSIGN_OR_RETURN(const auto proof,
                      co_await log.ProveConsistency(*older, *newer));
  co_return Ok(json::Object()
                   .Set("oldSize", *older)
                   .Set("newSize", *newer)
                   .Set("hashes", HashesJson(proof)));
}

Answer Leaves(LogRequest request) {
  LocalLog& log = request.tenant.log();
  CO_ASSIGN_OR_RETURN(const uint64_t size, co_await log.CurrentSize());
  CO_ASSIGN_OR_RETURN(const uint64_t since,
                      Parameter(request, "since", 0, 0, size));
  CO_ASSIGN_OR_RETURN(
      const uint64_t limit,
      Parameter(request, "limit", kMaxLeavesPerPage, 1, kMaxLeavesPerPage));
  CO_ASSIGN_OR_RETURN(const auto hashes,
                      co_await log.Nodes({.level = 0, .index = since},
                                         std::min(limit, size - since)));
  co_return Ok(json::Object()
                   .Set("since", since)
                   .Set("size", size)
                   .Set("leaves", HashesJson(hashes)));
}

Answer ListCheckpoints(LogRequest request) {
  const std::string_view since = request.http.Parameter("since").value_or("-1");
  const auto last_seen = ParseDigits<uint64_t>(since);
  if (since != "-1" && last_seen.value_or(UINT64_MAX) > kMaxSafeInteger) {
    co_return Fail("since must be an integer tree size");
  }
  CO_ASSIGN_OR_RETURN(const uint64_t limit,
                      Parameter(request, "limit", kMaxCheckpointsPerPage, 1,
                                kMaxCheckpointsPerPage));
  CO_ASSIGN_OR_RETURN(CheckpointPage page,
                      co_await request.tenant.ListCheckpoints(
                          last_seen ? *last_seen + 1 : 0, limit));
  json::Object answer =
      json::Object().Set("checkpoints", std::move(page.checkpoints));
  if (page.more) answer.Set("more", true);
  co_return Ok(std::move(answer));
}

Answer LatestCheckpoint(LogRequest request) {
  co_return (co_await request.tenant.LatestCheckpoint()).transform(Ok);
}

Result<Registry*> RegistryFor(const LogRequest& request,
                              std::string_view what) {
  if (Registry* registry = request.tenant.registry()) return registry;
  return Fail(ErrorCode::kNotFound, "{}{}", kKeepsNo, what);
}

Answer Usage(LogRequest request) {
  CO_RETURN_IF_ERROR(RegistryFor(request, "usage"));
  const std::optional<std::string> month(request.http.Parameter("month"));
  co_return (co_await request.tenant.Usage(month)).transform(Ok);
}

Answer AuditTrail(LogRequest request) {
  CO_ASSIGN_OR_RETURN(Registry* const registry,
                      RegistryFor(request, "audit trail"));
  CO_ASSIGN_OR_RETURN(const uint64_t limit, Parameter(request, "limit", 200, 1,
                                                      kMaxAuditEntriesPerPage));
  CO_ASSIGN_OR_RETURN(
      const uint64_t before,
      Parameter(request, "before", kMaxSafeInteger, 0, kMaxSafeInteger));
  CO_ASSIGN_OR_RETURN(json::Array entries, co_await request.tenant.Query([&] {
    return registry->AuditTrail(request.tenant.id(),
                                static_cast<int64_t>(before),
                                static_cast<int64_t>(limit));
  }));
  co_return Ok(json::Object().Set("entries", std::move(entries)));
}

Answer Policies(LogRequest request) {
  CO_ASSIGN_OR_RETURN(Registry* const registry,
                      RegistryFor(request, "policies"));
  CO_ASSIGN_OR_RETURN(json::Array policies, co_await request.tenant.Query([&] {
    return registry->Policies(request.tenant.id());
  }));
  co_return Ok(json::Object().Set("policies", std::move(policies)));
}

Answer Note(LogRequest request) {
  co_return (co_await request.notes.Current(request.tenant)).transform(Text);
}

Answer WitnessedNote(LogRequest request) {
  co_return request.notes.Witnessed(request.tenant).transform(Text);
}

Answer VerifierKey(LogRequest request) {
  CO_ASSIGN_OR_RETURN(const std::string key,
                      request.notes.VerifierKey(request.tenant));
  co_return Text(key + "\n");
}

Task<Result<std::string>> EntriesOf(LocalLog& log, Tile tile) {
  std::string bundle;
  bool whole = true;
  CO_RETURN_IF_ERROR(co_await log.Scan(
      tile.first(), tile.first() + tile.width, [&](const Leaf& leaf) {
        whole = whole && leaf.content &&
                leaf.content->size() <= std::numeric_limits<uint16_t>::max();
        if (!whole) return;
        bundle += static_cast<char>(leaf.content->size() >> 8);
        bundle += static_cast<char>(leaf.content->size());
        bundle += *leaf.content;
      }));
  if (whole) co_return bundle;
  co_return Fail(ErrorCode::kNotFound,
                 "a leaf of this tile is held only as a hash, or is longer "
                 "than a tile can say");
}

Answer ServeTile(LogRequest request) {
  LocalLog& log = request.tenant.log();
  const std::optional<Tile> tile = Tile::FromPath(request.route);
  CO_ASSIGN_OR_RETURN(const uint64_t size, co_await log.CurrentSize());
  if (!tile || !tile->ExistsAt(size)) {
    co_return Fail(ErrorCode::kNotFound, "no such tile");
  }
  HttpResponse response;
  response.headers.Set("content-type", "application/octet-stream");
  if (tile->entries) {
    CO_ASSIGN_OR_RETURN(response.body, co_await EntriesOf(log, *tile));
    co_return response;
  }
  const NodeId first{.level = Tile::kHeight * tile->level,
                     .index = tile->first()};
  CO_ASSIGN_OR_RETURN(const auto hashes,
                      co_await log.Nodes(first, tile->width));
  for (const Hash& hash : hashes) response.body += hash.view();
  response.headers.Set("cache-control", "public, max-age=31536000, immutable");
  co_return response;
}

using enum LogRoute::Needs;

constexpr LogRoute kRoutes[] = {
    {"POST", "append", kToken, Append},
    {"GET", "head", kNothing, Head},
    {"GET", "root", kNothing, Root},
    {"GET", "consistency", kNothing, Consistency},
    {"GET", "inclusion", kNothing, Inclusion},
    {"GET", "checkpoints", kNothing, ListCheckpoints},
    {"GET", "latest.json", kNothing, LatestCheckpoint},
    {"GET", "leaves", kToken, Leaves},
    {"GET", "usage", kToken, Usage},
    {"GET", "audit", kToken, AuditTrail},
    {"GET", "policies", kToken, Policies},
    {"GET", "checkpoint", kNothing, Note},
    {"GET", "checkpoint/witnessed", kNothing, WitnessedNote},
    {"GET", "vkey", kNothing, VerifierKey},
    {"GET", "tile/entries/", kToken, ServeTile},
    {"GET", "tile/", kNothing, ServeTile},
};

}  // namespace

const LogRoute* FindLogRoute(std::string_view method, std::string_view path) {
  for (const LogRoute& route : kRoutes) {
    const bool matches = route.path.ends_with('/')
                             ? path.starts_with(route.path)
                             : path == route.path;
    if (matches && method == route.method) return &route;
  }
  return nullptr;
}

}  // namespace custody
