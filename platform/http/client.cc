#include "platform/http/client.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "platform/http/transfer.h"

namespace custody {

using std::chrono::steady_clock;

// Drives libcurl by socket events, so that a request which waits costs nothing
// while the others proceed.
class HttpClient::Worker {
 public:
  explicit Worker(std::optional<std::string> ca_file)
      : ca_file_(std::move(ca_file)) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = wake_}};
    epoll_ctl(poll_, EPOLL_CTL_ADD, wake_, &event);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &WatchSocket);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &SetTimer);
    curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 256L);
    thread_ = std::thread([this] { Run(); });
  }

  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  ~Worker() {
    stopping_ = true;
    eventfd_write(wake_, 1);
    thread_.join();
    curl_multi_cleanup(multi_);
    close(poll_);
    close(wake_);
  }

  uint64_t Start(HttpCall call, Done done) {
    const uint64_t number = ++last_number_;
    Order(number, std::make_unique<Transfer>(std::move(call), std::move(done),
                                             ca_file_));
    return number;
  }

  // Without a transfer, it is an order to abort.
  void Order(uint64_t number, std::unique_ptr<Transfer> transfer) {
    const std::scoped_lock lock(mutex_);
    if (orders_.empty()) eventfd_write(wake_, 1);
    orders_.emplace_back(number, std::move(transfer));
  }

 private:
  static int WatchSocket(CURL*, curl_socket_t socket, int what, void* self,
                         void*) {
    const int poll = static_cast<Worker*>(self)->poll_;
    epoll_event event{.events = ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) |
                                ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
                      .data = {.fd = socket}};
    if (what == CURL_POLL_REMOVE) {
      epoll_ctl(poll, EPOLL_CTL_DEL, socket, nullptr);
    } else if (epoll_ctl(poll, EPOLL_CTL_MOD, socket, &event) != 0) {
      epoll_ctl(poll, EPOLL_CTL_ADD, socket, &event);
    }
    return 0;
  }

  // NOLINTNEXTLINE(google-runtime-int): libcurl's signature.
  static int SetTimer(CURLM*, long milliseconds, void* self) {
    static_cast<Worker*>(self)->due_ =
        milliseconds < 0 ? steady_clock::time_point::max()
                         : steady_clock::now() + Duration(milliseconds);
    return 0;
  }

  void Run() {
    while (!stopping_) {
      WaitAndAct();
      int queued = 0;
      while (const CURLMsg* message = curl_multi_info_read(multi_, &queued)) {
        End(numbers_.at(message->easy_handle), message->data.result);
      }
    }
    while (TakeOrders() || !transfers_.empty()) {
      if (!transfers_.empty()) {
        End(transfers_.begin()->first, CURLE_ABORTED_BY_CALLBACK);
      }
    }
  }

  void WaitAndAct() {
    const Duration wait =
        std::clamp(std::chrono::ceil<Duration>(due_ - steady_clock::now()),
                   Duration(0), Duration(60'000));
    std::array<epoll_event, 256> events;
    const int count = epoll_wait(poll_, events.data(), events.size(),
                                 static_cast<int>(wait.count()));
    int running = 0;
    for (int i = 0; i < count; ++i) {
      const uint32_t ready = events[i].events;
      if (events[i].data.fd == wake_) {
        TakeOrders();
        continue;
      }
      curl_multi_socket_action(
          multi_, events[i].data.fd,
          ((ready & (EPOLLIN | EPOLLHUP)) != 0 ? CURL_CSELECT_IN : 0) |
              ((ready & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0) |
              ((ready & EPOLLERR) != 0 ? CURL_CSELECT_ERR : 0),
          &running);
    }
    if (due_ <= steady_clock::now()) {
      due_ = steady_clock::time_point::max();
      curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &running);
    }
  }

  bool TakeOrders() {
    std::unique_lock lock(mutex_);
    eventfd_t ignored = 0;
    eventfd_read(wake_, &ignored);
    auto orders = std::exchange(orders_, {});
    lock.unlock();
    for (auto& [number, transfer] : orders) {
      if (transfer == nullptr) {
        End(number, CURLE_ABORTED_BY_CALLBACK);
        continue;
      }
      curl_multi_add_handle(multi_, transfer->handle());
      numbers_.emplace(transfer->handle(), number);
      transfers_.emplace(number, std::move(transfer));
    }
    return !orders.empty();
  }

  void End(uint64_t number, CURLcode code) {
    const auto entry = transfers_.extract(number);
    if (entry.empty()) return;
    Transfer& transfer = *entry.mapped();
    numbers_.erase(transfer.handle());
    curl_multi_remove_handle(multi_, transfer.handle());
    transfer.Finish(code);
  }

  const std::optional<std::string> ca_file_;
  const int poll_ = epoll_create1(EPOLL_CLOEXEC);
  const int wake_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  CURLM* const multi_ = curl_multi_init();
  std::atomic<uint64_t> last_number_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::vector<std::pair<uint64_t, std::unique_ptr<Transfer>>> orders_;
  // The rest belongs to the thread.
  std::unordered_map<uint64_t, std::unique_ptr<Transfer>> transfers_;
  std::unordered_map<CURL*, uint64_t> numbers_;
  steady_clock::time_point due_ = steady_clock::time_point::max();
  std::thread thread_;
};

HttpClient::HttpClient(std::optional<std::string> ca_file) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  worker_ = std::make_unique<Worker>(std::move(ca_file));
}

HttpClient::~HttpClient() = default;

uint64_t HttpClient::Start(HttpCall call, Done done) {
  return worker_->Start(std::move(call), std::move(done));
}

void HttpClient::Abort(uint64_t number) { worker_->Order(number, nullptr); }

Result<HttpResponse> HttpClient::Fetch(HttpCall call) {
  std::promise<Result<HttpResponse>> promise;
  auto outcome = promise.get_future();
  Start(std::move(call),
        [promise = std::move(promise)](Result<HttpResponse> response) mutable {
          promise.set_value(std::move(response));
        });
  return outcome.get();
}

}  // namespace custody
