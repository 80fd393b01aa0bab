#include "platform/async/line_channel.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <boost/asio/buffer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace custody {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Deadline = std::chrono::steady_clock::time_point;

// Puts a descriptor in non-blocking mode for as long as it is open. A terminal
// or an inherited pipe shares that mode with other processes, so it is undone.
class Descriptor {
 public:
  Descriptor(EventLoop& loop, int fd)
      : flags_(fcntl(fd, F_GETFL)), stream_(loop.context(), fd) {}

  asio::posix::stream_descriptor* operator->() { return &stream_; }

  void Close() {
    if (!stream_.is_open()) return;
    fcntl(stream_.native_handle(), F_SETFL, flags_);
    error_code ignored;
    std::ignore = stream_.close(ignored);
  }

 private:
  const int flags_;
  asio::posix::stream_descriptor stream_;
};

}  // namespace

class LineChannel::Reader : public std::enable_shared_from_this<Reader> {
 public:
  Reader(EventLoop& loop, int fd) : loop_(loop), input_(loop, fd) {}

  void Start(size_t max_line_bytes, Handlers handlers,
             std::function<bool()> should_pause) {
    const std::scoped_lock lock(mutex_);
    should_pause_ = std::move(should_pause);
    max_line_bytes_ = max_line_bytes;
    handlers_ = std::move(handlers);
    ReadMore();
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    input_.Close();
  }

 private:
  void ReadMore() {
    if (should_pause_()) {
      loop_.After(Duration(20), [self = shared_from_this()] {
        const std::scoped_lock lock(self->mutex_);
        if (self->input_->is_open()) self->ReadMore();
      });
      return;
    }
    input_->async_read_some(
        asio::buffer(buffer_),
        [self = shared_from_this()](const error_code& error, size_t count) {
          self->OnRead(error, count);
        });
  }

  void OnRead(const error_code& error, size_t count) {
    const std::scoped_lock lock(mutex_);
    if (!input_->is_open()) return;
    if (error) {
      if (too_long_ || !line_.empty()) Take("", /*ends_line=*/true);
      handlers_.on_end();
      return;
    }
    for (std::string_view rest(buffer_.data(), count); !rest.empty();) {
      const size_t end = std::min(rest.find('\n'), rest.size());
      Take(rest.substr(0, end), end < rest.size());
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
    ReadMore();
  }

  void Take(std::string_view piece, bool ends_line) {
    if (!too_long_ && line_.size() + piece.size() > max_line_bytes_) {
      too_long_ = true;
      handlers_.on_long_line(std::exchange(line_, {}), /*last=*/false);
    }
    if (too_long_) {
      handlers_.on_long_line(piece, ends_line);
      too_long_ = !ends_line;
      return;
    }
    line_ += piece;
    if (ends_line) handlers_.on_line(std::exchange(line_, {}));
  }

  EventLoop& loop_;
  std::function<bool()> should_pause_;
  std::mutex mutex_;
  Descriptor input_;
  size_t max_line_bytes_ = 0;
  Handlers handlers_;
  std::array<char, 65'536> buffer_{};
  std::string line_;
  bool too_long_ = false;
};

class LineChannel::Writer : public std::enable_shared_from_this<Writer> {
 public:
  Writer(EventLoop& loop, int fd) : loop_(loop), output_(loop, fd) {
    output_->non_blocking(true);
  }

  void Send(std::string line, Deadline deadline, bool now) {
    // A peer that is this far behind has stopped reading.
    constexpr size_t kMaxBacklog = size_t{1} << 30;
    constexpr size_t kMaxSharedWrite = size_t{1} << 16;
    line += '\n';
    const std::scoped_lock lock(mutex_);
    if (backlog_bytes_ > kMaxBacklog) Abandon();
    if (!output_->is_open()) return;
    // A peer that takes nothing must not make us hold what can no longer go.
    while (backlog_.size() > 1 &&
           backlog_[1].deadline < std::chrono::steady_clock::now()) {
      backlog_bytes_ -= backlog_[1].text.size();
      backlog_.erase(backlog_.begin() + 1);
    }
    backlog_bytes_ += line.size();
    // Lines that share a write share the first one's deadline.
    if (!backlog_.empty() && backlog_.back().deadline <= deadline &&
        deadline - backlog_.back().deadline < Duration(5) &&
        backlog_.back().text.size() + line.size() <= kMaxSharedWrite) {
      backlog_.back().text += line;
    } else {
      backlog_.emplace_back(std::move(line), deadline);
    }
    if (std::exchange(scheduled_, true)) return;
    if (now) {
      Write();
    } else {
      loop_.Defer([self = shared_from_this()] { self->LockAndWrite(); });
    }
  }

  size_t UnsentBytes() {
    const std::scoped_lock lock(mutex_);
    return backlog_bytes_;
  }

  void Flush(Duration limit) {
    std::unique_lock lock(mutex_);
    emptied_.wait_for(lock, limit, [this] { return backlog_.empty(); });
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    Abandon();
  }

 private:
  struct Piece {
    std::string text;
    Deadline deadline;
  };

  void LockAndWrite() {
    const std::scoped_lock lock(mutex_);
    Write();
  }

  void Write() {
    error_code error;
    while (!backlog_.empty() && !error) {
      Piece& piece = backlog_.front();
      if (std::chrono::steady_clock::now() > piece.deadline) Spoil(piece);
      written_ +=
          output_->write_some(asio::buffer(piece.text) + written_, error);
      if (error == asio::error::interrupted) error.clear();
      if (written_ < piece.text.size()) continue;
      backlog_bytes_ -= std::exchange(written_, 0);
      backlog_.pop_front();
    }
    if (error == asio::error::would_block) {
      output_->async_wait(asio::posix::stream_descriptor::wait_write,
                          [self = shared_from_this()](const error_code&) {
                            self->LockAndWrite();
                          });
      return;
    }
    if (error) output_.Close();
    Clear();
  }

  // Leaves only what ends the part already written as a line that is not JSON.
  void Spoil(Piece& piece) {
    backlog_bytes_ -= piece.text.size();
    piece = {.text = std::exchange(written_, 0) > 0 ? "!\n" : "",
             .deadline = Deadline::max()};
    backlog_bytes_ += piece.text.size();
  }

  void Abandon() {
    output_.Close();
    Clear();
  }

  void Clear() {
    backlog_.clear();
    backlog_bytes_ = written_ = 0;
    scheduled_ = false;
    emptied_.notify_all();
  }

  EventLoop& loop_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  Descriptor output_;
  std::deque<Piece> backlog_;
  size_t backlog_bytes_ = 0;
  size_t written_ = 0;  // Of the first piece.
  bool scheduled_ = false;
};

// Both descriptors may share their mode, so the reader notes it first and
// restores it last.
LineChannel::LineChannel(EventLoop& loop, int input_fd, int output_fd)
    : loop_(loop),
      reader_(std::make_shared<Reader>(loop, input_fd)),
      writer_(std::make_shared<Writer>(loop, output_fd)) {}

LineChannel::~LineChannel() {
  writer_->Close();
  reader_->Close();
}

void LineChannel::StartReading(size_t max_line_bytes, Handlers handlers) {
  const auto should_pause = [writer = writer_,
                             waits = handlers.waits_for_peer] {
    return waits && writer->UnsentBytes() > size_t{32} << 20;
  };
  reader_->Start(max_line_bytes, std::move(handlers), should_pause);
}

void LineChannel::SendWithin(std::string line, Duration limit) {
  writer_->Send(std::move(line), std::chrono::steady_clock::now() + limit,
                /*now=*/!loop_.busy());
}

void LineChannel::Send(std::string line) {
  writer_->Send(std::move(line), Deadline::max(), /*now=*/!loop_.busy());
}

size_t LineChannel::UnsentBytes() const { return writer_->UnsentBytes(); }

void LineChannel::Flush(Duration limit) { writer_->Flush(limit); }

}  // namespace custody
