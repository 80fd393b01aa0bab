#ifndef SERVICES_GATEWAY_EVIDENCE_DRAFTS_H_
#define SERVICES_GATEWAY_EVIDENCE_DRAFTS_H_

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "platform/async/event_loop.h"
#include "platform/files/files.h"

namespace custody {

// Supplies the drafts that bundles are written to. They are made in the
// journal's directory, so a crash leaves nothing among the receipts. A few are
// made ahead, while a call waits for its tool. Thread-safe, and must be owned
// by a shared_ptr.
class Drafts : public std::enable_shared_from_this<Drafts> {
 public:
  Drafts(EventLoop& loop, FileSystem& files, const std::string& directory)
      : loop_(loop), files_(files), stem_(JoinPath(directory, "bundle")) {}

  // Makes spare drafts once the caller has returned to the loop.
  void Prepare();
  Result<Draft> Take();

  // Removes the spare drafts, and makes no more.
  void Close();

 private:
  void MakeSpares();

  EventLoop& loop_;
  FileSystem& files_;
  const std::string stem_;

  std::mutex making_mutex_;
  bool closed_ = false;

  std::mutex mutex_;
  std::vector<Draft> spares_;
  bool preparing_ = false;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_EVIDENCE_DRAFTS_H_
