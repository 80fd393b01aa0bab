#include "services/gateway/evidence/drafts.h"

#include <utility>

namespace custody {

void Drafts::Prepare() {
  // Enough for this call's receipt and the next one's authorization.
  constexpr size_t kFewestSpares = 2;
  const std::scoped_lock lock(mutex_);
  if (spares_.size() >= kFewestSpares || std::exchange(preparing_, true)) {
    return;
  }
  loop_.Defer([self = shared_from_this()] { self->MakeSpares(); });
}

void Drafts::MakeSpares() {
  // Files that are created together cost less each: after a sync, ext4 may
  // search a whole block group for a free inode.
  constexpr int kBatch = 16;
  const std::scoped_lock making(making_mutex_);
  for (int i = 0; i < kBatch && !closed_; ++i) {
    // If this fails, Take meets the same error and reports it.
    Result<Draft> draft = Draft::Create(files_, stem_);
    if (!draft) break;
    const std::scoped_lock lock(mutex_);
    spares_.push_back(*std::move(draft));
  }
  const std::scoped_lock lock(mutex_);
  preparing_ = false;
}

Result<Draft> Drafts::Take() {
  if (const std::scoped_lock lock(mutex_); !spares_.empty()) {
    Draft spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }
  return Draft::Create(files_, stem_);
}

void Drafts::Close() {
  const std::scoped_lock lock(making_mutex_, mutex_);
  closed_ = true;
  spares_.clear();
}

}  // namespace custody
