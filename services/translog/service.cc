#include "services/translog/service.h"

#include <memory>
#include <utility>

#include "agent_custody/v1/translog.grpc.pb.h"
#include "core/json/write.h"
#include "platform/rpc/batch.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

Result<Hash> ReadHash(std::string_view bytes) {
  if (const auto hash = Hash::FromBytes(bytes)) return *hash;
  return Fail("a leaf hash must be 32 bytes");
}

Result<Leaf> ReadLeaf(const v1::Leaf& leaf) {
  if (leaf.has_hash()) {
    return ReadHash(leaf.hash()).transform([](Hash hash) {
      return Leaf{.hash = hash};
    });
  }
  if (leaf.content().empty() || leaf.content().size() > kMaxLeafBytes) {
    return Fail("a leaf must hold 1 to {} bytes; append a larger one by hash",
                kMaxLeafBytes);
  }
  return Leaf::Of(leaf.content());
}

void WriteProof(const LogProof& proof, v1::Inclusion& out) {
  out.set_leaf_index(proof.inclusion.leaf_index);
  out.set_tree_size(proof.inclusion.tree_size);
  for (const Hash& hash : proof.inclusion.hashes) out.add_hashes(hash.view());
  out.set_tree_head(json::Compact(proof.head->envelope));
}

Task<Status> Handle(LocalLog& log, const v1::AppendRequest& request,
                    v1::AppendResponse& response) {
  std::vector<Leaf> leaves;
  for (const v1::Leaf& leaf : request.leaves()) {
    CO_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadLeaf(leaf));
  }
  CO_ASSIGN_OR_RETURN(const LogProof proof,
                      co_await log.Append(std::move(leaves)));
  WriteProof(proof, *response.mutable_inclusion());
  co_return Status();
}

Task<Status> Handle(LocalLog& log, const v1::BatchAppendRequest& request,
                    v1::BatchAppendResponse& response) {
  return HandleBatch(request, response, [&log](const auto& one, auto& answer) {
    return Handle(log, one, answer);
  });
}

Task<Status> Handle(LocalLog& log, const v1::GetHeadRequest& /*request*/,
                    v1::GetHeadResponse& response) {
  CO_ASSIGN_OR_RETURN(const auto head, co_await log.Head());
  response.set_tree_head(json::Compact(head->envelope));
  response.set_tree_size(head->tree.size);
  response.set_root_hash(head->tree.root.view());
  co_return Status();
}

Task<Status> Handle(LocalLog& log, const v1::GetInclusionProofRequest& request,
                    v1::GetInclusionProofResponse& response) {
  CO_ASSIGN_OR_RETURN(const Hash leaf, ReadHash(request.leaf_hash()));
  CO_ASSIGN_OR_RETURN(const LogProof proof, co_await log.Prove(leaf));
  WriteProof(proof, *response.mutable_inclusion());
  co_return Status();
}

Task<Status> Handle(LocalLog& log,
                    const v1::GetConsistencyProofRequest& request,
                    v1::GetConsistencyProofResponse& response) {
  CO_ASSIGN_OR_RETURN(
      const std::vector<Hash> proof,
      co_await log.ProveConsistency(request.old_size(), request.new_size()));
  for (const Hash& hash : proof) response.add_hashes(hash.view());
  co_return Status();
}

class TranslogService final : public v1::TranslogService::CallbackService {
 public:
  TranslogService(RpcServer& server, LocalLog& log)
      : server_(server), log_(log) {}

  CUSTODY_RPC(Append, server_, Handle(log_, request, response))
  CUSTODY_RPC(BatchAppend, server_, Handle(log_, request, response))
  CUSTODY_RPC(GetHead, server_, Handle(log_, request, response))
  CUSTODY_RPC(GetInclusionProof, server_, Handle(log_, request, response))
  CUSTODY_RPC(GetConsistencyProof, server_, Handle(log_, request, response))

 private:
  RpcServer& server_;
  LocalLog& log_;
};

}  // namespace

Status ServeTranslog(RpcServer& server, const ListenFlags& flags,
                     LocalLog& log) {
  server.Add(std::make_unique<TranslogService>(server, log));
  return server.Start("custody-translog", flags);
}

}  // namespace custody
