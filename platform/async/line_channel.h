#ifndef PLATFORM_ASYNC_LINE_CHANNEL_H_
#define PLATFORM_ASYNC_LINE_CHANNEL_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "platform/async/event_loop.h"

namespace custody {

// Lines in both directions over two file descriptors. Thread-safe, and no
// method waits for the peer unless it says so.
class LineChannel {
 public:
  // Called on the loop, one at a time and in order. They must not block.
  struct Handlers {
    // A line without its line feed.
    std::function<void(std::string line)> on_line;
    // A line over the limit comes in pieces instead, and is never held whole.
    std::function<void(std::string_view piece, bool last)> on_long_line;
    // The input has ended.
    std::function<void()> on_end;
    // Read no more while the peer is far behind with what we send it.
    bool waits_for_peer = false;
  };

  // Takes over both descriptors.
  LineChannel(EventLoop& loop, int input_fd, int output_fd);
  LineChannel(const LineChannel&) = delete;
  LineChannel& operator=(const LineChannel&) = delete;
  // No handler runs after this. Unwritten lines are dropped.
  ~LineChannel();

  void StartReading(size_t max_line_bytes, Handlers handlers);

  // Adds the line feed, and writes as soon as the peer will take it. If
  // it has not taken all within `limit`, the line is dropped, or spoiled if
  // part of it has gone.
  void SendWithin(std::string line, Duration limit);
  // Sends however long it takes. Lines that are ready together share a write.
  void Send(std::string line);

  // How much still waits for the peer to take it.
  size_t UnsentBytes() const;

  // Blocks until all is written, the peer is gone, or `limit` has passed.
  void Flush(Duration limit);

 private:
  class Reader;
  class Writer;

  EventLoop& loop_;
  std::shared_ptr<Reader> reader_;
  std::shared_ptr<Writer> writer_;
};

}  // namespace custody

#endif  // PLATFORM_ASYNC_LINE_CHANNEL_H_
