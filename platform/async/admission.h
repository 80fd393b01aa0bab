#ifndef PLATFORM_ASYNC_ADMISSION_H_
#define PLATFORM_ASYNC_ADMISSION_H_

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>

#include "core/base/result.h"

namespace custody {

// Bounds the requests under way, and lets shutdown wait for them. Thread-safe.
class Admission {
 public:
  static constexpr size_t kMaxRequests = 16'384;
  // As sent; parsed JSON takes many times more. A lone request may exceed it.
  static constexpr size_t kMaxBytes = size_t{128} << 20;

  struct Leave {
    size_t bytes;
    void operator()(Admission* admission) const;
  };
  // The request is under way for as long as this lives.
  using Ticket = std::unique_ptr<Admission, Leave>;

  // Fails with kOverloaded past a limit, and kUnavailable once draining.
  Result<Ticket> Enter(size_t bytes);

  // Counts more bytes for a request. Returns false past the limit.
  bool Extend(Ticket& ticket, size_t bytes);

  // Refuses new requests and blocks until the others have ended.
  void Drain();

 private:
  std::mutex mutex_;
  std::condition_variable idle_;
  size_t requests_ = 0;
  size_t bytes_ = 0;
  bool draining_ = false;
};

}  // namespace custody

#endif  // PLATFORM_ASYNC_ADMISSION_H_
