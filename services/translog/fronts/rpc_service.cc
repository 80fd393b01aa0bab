#include "services/translog/fronts/rpc_service.h"

#include <memory>
#include <utility>

#include "agent_custody/v1/translog.pb.h"
#include "core/json/write.h"
#include "core/merkle/tenancy.h"
#include "platform/http/message.h"
#include "platform/rpc/batch.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

Result<Hash> ReadHash(std::string_view bytes) {
  if (const auto hash = Hash::FromBytes(bytes)) return *hash;
  return Fail("a leaf hash must be 32 bytes");
}

Result<Leaf> ReadLeaf(const Tenant& tenant, v1::Leaf& leaf) {
  if (leaf.has_hash()) {
    ASSIGN_OR_RETURN(const Hash hash, ReadHash(leaf.hash()));
    return Leaf{.hash = hash};
  }
  RETURN_IF_ERROR(tenant.AdmitContent());
  if (leaf.content().empty() || leaf.content().size() > kMaxLeafBytes) {
    return Fail("a leaf must hold 1 to {} bytes; append a larger one by hash",
                kMaxLeafBytes);
  }
  return Leaf::Of(std::move(*leaf.mutable_content()));
}

void WriteProof(const LogProof& proof, v1::Inclusion& out) {
  out.set_leaf_index(proof.inclusion.leaf_index);
  out.set_tree_size(proof.inclusion.tree_size);
  for (const Hash& hash : proof.inclusion.hashes) out.add_hashes(hash.view());
  out.set_tree_head(json::Compact(proof.head->envelope));
}

Result<uint64_t> PageSize(uint32_t limit, uint64_t most) {
  if (limit > most) return Fail("limit must be at most {}", most);
  return limit == 0 ? most : limit;
}

Task<Status> Handle(Tenant& tenant, v1::AppendRequest& request,
                    v1::AppendResponse& response) {
  CO_RETURN_IF_ERROR(tenant.AdmitAppend());
  std::vector<Leaf> leaves;
  for (v1::Leaf& leaf : *request.mutable_leaves()) {
    CO_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadLeaf(tenant, leaf));
  }
  CO_ASSIGN_OR_RETURN(const LogProof proof,
                      co_await tenant.log().Append(std::move(leaves)));
  WriteProof(proof, *response.mutable_inclusion());
  co_return Status();
}

Task<Status> Handle(Tenant& tenant, v1::BatchAppendRequest& request,
                    v1::BatchAppendResponse& response) {
  return HandleBatch(request, response, [&tenant](auto& one, auto& answer) {
    return Handle(tenant, one, answer);
  });
}

Task<Status> Handle(Tenant& tenant, const v1::GetHeadRequest& /*request*/,
                    v1::GetHeadResponse& response) {
  CO_ASSIGN_OR_RETURN(const auto head, co_await tenant.log().Head());
  response.set_tree_head(json::Compact(head->envelope));
  response.set_tree_size(head->tree.size);
  response.set_root_hash(head->tree.root.view());
  co_return Status();
}

Task<Status> Handle(Tenant& tenant, const v1::GetInclusionProofRequest& request,
                    v1::GetInclusionProofResponse& response) {
  LeafQuery query{.leaf = request.leaf_index()};
  if (!request.has_leaf_index()) {
    CO_ASSIGN_OR_RETURN(query.leaf, ReadHash(request.leaf_hash()));
  }
  if (request.tree_size() > 0) query.tree_size = request.tree_size();
  CO_ASSIGN_OR_RETURN(const FoundLeaf found,
                      co_await tenant.log().Locate(query));
  WriteProof(found.proof, *response.mutable_inclusion());
  if (query.tree_size) response.mutable_inclusion()->clear_tree_head();
  response.set_leaf_hash(found.hash.view());
  co_return Status();
}

Task<Status> Handle(Tenant& tenant,
                    const v1::GetConsistencyProofRequest& request,
                    v1::GetConsistencyProofResponse& response) {
  CO_ASSIGN_OR_RETURN(const std::vector<Hash> proof,
                      co_await tenant.log().ProveConsistency(
                          request.old_size(), request.new_size()));
  for (const Hash& hash : proof) response.add_hashes(hash.view());
  co_return Status();
}

Task<Status> Handle(Tenant& tenant, const v1::ListLeavesRequest& request,
                    v1::ListLeavesResponse& response) {
  CO_ASSIGN_OR_RETURN(const uint64_t limit,
                      PageSize(request.limit(), kMaxLeavesPerPage));
  CO_ASSIGN_OR_RETURN(const uint64_t size, co_await tenant.log().CurrentSize());
  const uint64_t first = request.first_index();
  if (first > size) co_return Fail("first_index must be at most {}", size);
  CO_ASSIGN_OR_RETURN(const auto hashes, co_await tenant.log().Nodes(
                                             {.level = 0, .index = first},
                                             std::min(limit, size - first)));
  for (const Hash& hash : hashes) response.add_leaf_hashes(hash.view());
  response.set_tree_size(size);
  co_return Status();
}

Task<Status> Handle(Tenant& tenant, const v1::ListCheckpointsRequest& request,
                    v1::ListCheckpointsResponse& response) {
  CO_ASSIGN_OR_RETURN(const uint64_t limit,
                      PageSize(request.limit(), kMaxCheckpointsPerPage));

  CO_ASSIGN_OR_RETURN(
      const CheckpointPage page,
      co_await tenant.ListCheckpoints(request.first_size(), limit));
  for (const json::Value& checkpoint : page.checkpoints) {
    response.add_tree_heads(json::Compact(checkpoint["treeHead"]));
  }
  response.set_more(page.more);
  co_return Status();
}

enum class Needs : bool { kNothing, kToken };

// This front is on loopback or behind mutual TLS. That is enough for the
// default tenant, until it is given a token.
Result<std::shared_ptr<Tenant>> TenantFor(Tenants& tenants,
                                          const RpcContext& context,
                                          Needs needs) {
  const auto token =
      BearerToken(context.Metadata("authorization").value_or(""));
  auto caller = tenants.Find(
      context.Metadata(kTenantMetadata).value_or(kDefaultTenant), token);
  // NOT_FOUND is what a proof says of a missing leaf.
  if (FailedWith(caller, ErrorCode::kNotFound)) {
    caller.error().code = ErrorCode::kFailedPrecondition;
    caller.error().reason = "UNKNOWN_TENANT";
  }
  RETURN_IF_ERROR(caller);
  Tenant& tenant = *caller->tenant;
  const bool is_open =
      tenant.id() == kDefaultTenant && !tenant.record()->has_had_token;
  if (!caller->has_token && !is_open) {
    if (needs == Needs::kToken || token) {
      return Because("UNKNOWN_CALLER",
                     Fail(ErrorCode::kUnauthenticated, "unauthorized"));
    }
    RETURN_IF_ERROR(tenant.AdmitAnonymousRead());
  }
  return std::move(caller->tenant);
}

template <typename Request, typename Response>
Task<Status> Serve(Tenants& tenants, Needs needs, const RpcContext& context,
                   Request& request, Response& response) {
  CO_ASSIGN_OR_RETURN(const auto tenant, TenantFor(tenants, context, needs));
  co_return co_await Handle(*tenant, request, response);
}

}  // namespace

Status ServeTranslog(RpcServer& server, const ListenFlags& flags,
                     Tenants& tenants) {
  const auto needing = [&tenants](Needs needs) {
    return [&tenants, needs](const RpcContext& context, auto& request,
                             auto& response) {
      return Serve(tenants, needs, context, request, response);
    };
  };
  const auto guarded = needing(Needs::kToken);
  const auto open = needing(Needs::kNothing);
  server.Add<v1::AppendRequest, v1::AppendResponse>(guarded);
  server.Add<v1::BatchAppendRequest, v1::BatchAppendResponse>(guarded);
  server.Add<v1::ListLeavesRequest, v1::ListLeavesResponse>(guarded);
  server.Add<v1::GetHeadRequest, v1::GetHeadResponse>(open);
  server.Add<v1::GetInclusionProofRequest, v1::GetInclusionProofResponse>(open);
  server.Add<v1::GetConsistencyProofRequest, v1::GetConsistencyProofResponse>(
      open);
  server.Add<v1::ListCheckpointsRequest, v1::ListCheckpointsResponse>(open);
  return server.Start("custody-translog", flags);
}

}  // namespace custody
