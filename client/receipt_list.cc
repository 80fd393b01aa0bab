#include "client/receipt_list.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "platform/files/file_system.h"

namespace custody {

Result<std::vector<std::string>> ReceiptNames(const std::string& directory) {
  ASSIGN_OR_RETURN(auto entries, RealFileSystem().List(directory));
  std::vector<std::string> names;
  for (auto& [name, kind] : entries) {
    if (kind == FileKind::kRegular && name.ends_with(".json") &&
        !name.ends_with(".authorization.json")) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

void ForEachOnAllCores(size_t count, const std::function<void(size_t)>& work,
                       const Progress& progress) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t done = 0;
  const auto take_turns = [&] {
    for (size_t i = next++; i < count; i = next++) {
      work(i);
      if (!progress) continue;
      const std::scoped_lock lock(mutex);
      progress(++done, count);
    }
  };
  const size_t cores =
      std::min<size_t>(std::thread::hardware_concurrency(), count);
  std::vector<std::jthread> others;
  for (size_t i = 1; i < cores; ++i) others.emplace_back(take_turns);
  take_turns();
}

}  // namespace custody
