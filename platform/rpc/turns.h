#ifndef PLATFORM_RPC_TURNS_H_
#define PLATFORM_RPC_TURNS_H_

#include <cstddef>
#include <deque>
#include <unordered_map>

namespace custody {

// Lets a few of each party's calls go at once, and the others in their order.
// Not thread-safe.
template <typename Call>
class Turns {
 public:
  explicit Turns(size_t at_once) : at_once_(at_once) {}

  size_t Waiting(size_t party) const {
    const auto found = lines_.find(party);
    return found == lines_.end() ? 0 : found->second.waiting.size();
  }

  // Returns whether it may go now. If not, a later `Pass` returns it.
  bool Take(size_t party, Call* call) {
    Line& line = lines_[party];
    if (line.going == at_once_) {
      line.waiting.push_back(call);
      return false;
    }
    ++line.going;
    return true;
  }

  // For a call that is still waiting.
  void Withdraw(size_t party, Call* call) {
    std::erase(lines_.at(party).waiting, call);
  }

  // Ends a turn, and returns the call that now has it, if any.
  Call* Pass(size_t party) {
    Line& line = lines_.at(party);
    if (line.waiting.empty()) {
      if (--line.going == 0) lines_.erase(party);
      return nullptr;
    }
    Call* next = line.waiting.front();
    line.waiting.pop_front();
    return next;
  }

 private:
  struct Line {
    size_t going = 0;
    std::deque<Call*> waiting;
  };

  const size_t at_once_;
  std::unordered_map<size_t, Line> lines_;
};

}  // namespace custody

#endif  // PLATFORM_RPC_TURNS_H_
