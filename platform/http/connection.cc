#include "platform/http/connection.h"

#include <openssl/x509.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <deque>
#include <utility>

#include "core/crypto/encoding.h"

namespace custody {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using std::chrono::seconds;
using std::chrono::steady_clock;
using Parser = http::request_parser<http::string_body>;

constexpr uint32_t kMaxHeaderBytes = 64 << 10;
constexpr size_t kMaxBacklogBytes = size_t{256} << 20;
// Longer than the usual proxies keep an idle connection, so that they close it.
constexpr seconds kIdleLimit(75);
// For a handshake, a head, a body, or any progress in a write.
constexpr seconds kStallLimit(30);
constexpr seconds kWatchInterval(10);

// As gRPC does: the alternative names, or failing those the common name.
std::vector<std::string> CertificateNames(const SSL* ssl) {
  std::vector<std::string> names;
  const bssl::UniquePtr<X509> peer(SSL_get_peer_certificate(ssl));
  if (peer == nullptr) return names;
  const auto add = [&](const ASN1_STRING* text) {
    names.emplace_back(Chars({ASN1_STRING_get0_data(text),
                              static_cast<size_t>(ASN1_STRING_length(text))}));
  };
  const bssl::UniquePtr<GENERAL_NAMES> others(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(peer.get(), NID_subject_alt_name, nullptr, nullptr)));
  for (size_t i = 0; i < sk_GENERAL_NAME_num(others.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(others.get(), i);
    if (name->type == GEN_DNS || name->type == GEN_URI) add(name->d.ia5);
  }
  const X509_NAME* subject = X509_get_subject_name(peer.get());
  if (const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
      others == nullptr && index >= 0) {
    add(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  }
  return names;
}

std::string HeadText(int status, const HttpHeaders& headers, bool keep_alive) {
  std::string text = Format(
      "HTTP/1.1 {} {}\r\nx-content-type-options: nosniff\r\nconnection: {}\r\n",
      status,
      std::string_view(http::obsolete_reason(http::int_to_status(status))),
      keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : headers.fields()) {
    text.append(name).append(": ").append(value).append("\r\n");
  }
  return text + "\r\n";
}

std::string Chunk(std::string_view data) {
  return Format("{:x}\r\n{}\r\n", data.size(), data);
}

// Everything here runs on the socket's strand. While a reply is open the
// connection goes on reading, which is how it notices that the client has gone.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Part : uint8_t { kEvents, kLast };

  Connection(std::shared_ptr<HttpSite> site, asio::ip::tcp::socket socket)
      : site_(std::move(site)),
        socket_(std::move(socket)),
        watch_(socket_.get_executor()),
        progress_(socket_.get_executor()) {
    if (site_->tls == nullptr) return;
    tls_context_ = site_->tls->Current();
    tls_.emplace(socket_, *tls_context_);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    const std::scoped_lock lock(site_->mutex);
    site_->connections.erase(place_);
  }

  // At the limit, the connection that has been quiet for longest gives way. If
  // all the others are busy, that is this one.
  void TakePlace() {
    const auto evict = [weak = weak_from_this(),
                        strand = socket_.get_executor()] {
      asio::post(strand, [weak] {
        if (const auto self = weak.lock()) self->Close();
      });
    };
    const std::scoped_lock lock(site_->mutex);
    std::list<HttpSite::Place>& places = site_->connections;
    place_ = places.insert(places.end(), {.evict = evict});
    if (places.size() <= site_->max_connections) return;
    const auto quiet =
        std::ranges::find(places, false, &HttpSite::Place::is_busy);
    quiet->is_busy = true;
    quiet->evict();
  }

  // From when its request is let in until the reply has been written.
  void SetBusy(bool is_busy) {
    const std::scoped_lock lock(site_->mutex);
    place_->is_busy = is_busy;
    site_->connections.splice(site_->connections.end(), site_->connections,
                              place_);
  }

  static Task<> Run(std::shared_ptr<Connection> self) {
    self->Watch();
    error_code error;
    if (self->tls_) {
      co_await self->tls_->async_handshake(asio::ssl::stream_base::server,
                                           asio::redirect_error(error));
      self->certificate_names_ = CertificateNames(self->tls_->native_handle());
    }
    for (bool open = !error; open;) open = co_await self->ServeRequest();
    self->Close();
  }

  // These three are for any thread.
  size_t UnsentBytes() const { return arriving_bytes_ + backlog_bytes_; }

  void Deliver(std::string text, Part part) {
    ++site_->writing;
    arriving_bytes_ += text.size();
    asio::dispatch(socket_.get_executor(), [self = shared_from_this(), part,
                                            text = std::move(text)]() mutable {
      self->streaming_ = part == Part::kEvents;
      if (part == Part::kLast) self->EndReply();
      self->arriving_bytes_ -= text.size();
      self->Write(std::move(text));
      --self->site_->writing;
    });
  }

  void OnAbandon(Callback callback) {
    asio::dispatch(
        socket_.get_executor(),
        [self = shared_from_this(), callback = std::move(callback)]() mutable {
          self->on_abandon_ = std::move(callback);
          if (self->abandoned_) self->Abandon();
        });
  }

 private:
  Task<bool> ServeRequest();

  Task<bool> Fill() {
    error_code error;
    const auto space = input_.prepare(
        std::clamp<size_t>(2 * last_read_, 2048, size_t{256} << 10));
    if (tls_) {
      last_read_ =
          co_await tls_->async_read_some(space, asio::redirect_error(error));
    } else {
      last_read_ =
          co_await socket_.async_read_some(space, asio::redirect_error(error));
    }
    input_.commit(last_read_);
    co_return !error;
  }

  // A body counts against the server's limit as it arrives, whatever it
  // declared.
  bool Charge(size_t body_bytes) {
    if (body_bytes < charged_bytes_ + Admission::kWorthCounting) return true;
    return site_->admission.Extend(
        ticket_, body_bytes - std::exchange(charged_bytes_, body_bytes));
  }

  // Reads the head, or else the body.
  Task<error_code> Parse(Parser& parser) {
    const bool head = !parser.is_header_done();
    deadline_ = steady_clock::now() + kStallLimit;
    while (head ? !parser.is_header_done() : !parser.is_done()) {
      error_code error = http::error::need_more;
      if (input_.size() > 0) input_.consume(parser.put(input_.data(), error));
      if (error && error != http::error::need_more) co_return error;
      if (!head && !Charge(parser.get().body().size())) {
        co_return asio::error::no_buffer_space;
      }
      if (error && !co_await Fill()) co_return asio::error::eof;
    }
    co_return error_code();
  }

  Task<> AwaitWritten() {
    while (socket_.is_open() && (replying_ || !output_.empty())) {
      error_code ignored;
      progress_.expires_at(steady_clock::time_point::max());
      co_await progress_.async_wait(asio::redirect_error(ignored));
    }
  }

  // Answers without reading the rest. That is then discarded for a moment,
  // since closing on unread input would reset the connection and lose the
  // answer.
  Task<bool> RefuseAndClose(HttpResponse response);
  Task<bool> RefuseUnparsed(error_code error);

  void EndReply() {
    replying_ = false;
    on_abandon_ = nullptr;
  }

  void Write(std::string text) {
    backlog_bytes_ += text.size();
    if (backlog_bytes_ > kMaxBacklogBytes && !output_.empty()) Close();
    if (!socket_.is_open()) return;
    if (backlog_bytes_ >= Admission::kWorthCounting) {
      unsent_ = site_->admission.Hold(backlog_bytes_, party_);
    }
    output_.push_back(std::move(text));
    if (output_.size() > 1) return;
    ++site_->writing;
    WriteMore(0);
  }

  void WriteMore(size_t offset) {
    deadline_ = steady_clock::now() + kStallLimit;
    auto done = [self = shared_from_this(), offset](const error_code& error,
                                                    size_t count) {
      self->OnWritten(error, offset + count);
    };
    const auto rest = asio::buffer(output_.front()) + offset;
    if (tls_) {
      tls_->async_write_some(rest, std::move(done));
    } else {
      socket_.async_write_some(rest, std::move(done));
    }
  }

  void OnWritten(const error_code& error, size_t offset) {
    if (offset == output_.front().size()) {
      backlog_bytes_ -= std::exchange(offset, 0);
      output_.pop_front();
    }
    if (!error && !output_.empty()) {
      WriteMore(offset);
      return;
    }
    output_.clear();
    unsent_ = nullptr;
    --site_->writing;
    deadline_ = steady_clock::now() + kIdleLimit;
    if (!replying_ && ticket_ == nullptr) SetBusy(false);
    if (error || (last_reply_ && !replying_)) Close();
    progress_.cancel();
  }

  // A reply may take as long as it needs. A comment keeps a quiet event stream
  // from being closed by a proxy.
  void Watch() {
    watch_.expires_after(kWatchInterval);
    watch_.async_wait([self = shared_from_this()](const error_code&) {
      const bool waiting = self->replying_ && self->output_.empty();
      if (self->site_->stopped ||
          (!waiting && steady_clock::now() > self->deadline_)) {
        self->Close();
      }
      if (!self->socket_.is_open()) return;
      if (waiting && self->streaming_) self->Write(Chunk(":\n\n"));
      self->Watch();
    });
  }

  void Close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
    watch_.cancel();
    progress_.cancel();
    Abandon();
  }

  void Abandon() {
    abandoned_ = true;
    if (on_abandon_) site_->loop.Defer(std::exchange(on_abandon_, nullptr));
  }

  const std::shared_ptr<HttpSite> site_;
  asio::ip::tcp::socket socket_;
  std::shared_ptr<boost::asio::ssl::context> tls_context_;
  std::optional<asio::ssl::stream<asio::ip::tcp::socket&>> tls_;
  std::vector<std::string> certificate_names_;
  asio::steady_timer watch_;
  asio::steady_timer progress_;  // Cancelled to wake AwaitWritten.
  steady_clock::time_point deadline_ = steady_clock::now() + kStallLimit;
  boost::beast::flat_buffer input_;
  size_t last_read_ = 0;
  std::deque<std::string> output_;
  std::atomic<size_t> backlog_bytes_ = 0;
  std::atomic<size_t> arriving_bytes_ = 0;  // On their way to the strand.
  bool replying_ = false;
  bool streaming_ = false;
  bool last_reply_ = false;
  bool abandoned_ = false;
  Admission::Ticket ticket_;  // Of the request that is being read.
  size_t charged_bytes_ = 0;
  Admission::Party party_;
  Admission::Ticket unsent_;
  std::list<HttpSite::Place>::iterator place_;
  Callback on_abandon_;
};

std::string ResponseText(HttpResponse response, bool keep_alive) {
  if (response.status != 204) {
    response.headers.Set("content-length",
                         std::to_string(response.body.size()));
  }
  return HeadText(response.status, response.headers, keep_alive) +
         response.body;
}

class Reply final : public HttpReply {
 public:
  Reply(std::shared_ptr<Connection> connection, bool keep_alive)
      : connection_(std::move(connection)), keep_alive_(keep_alive) {}

  void Send(HttpResponse response) override {
    Deliver(ResponseText(std::move(response), keep_alive_),
            Connection::Part::kLast);
  }

  void StartEvents(HttpHeaders headers) override {
    headers.Set("content-type", "text/event-stream")
        .Set("cache-control", "no-store, no-transform")
        .Set("x-accel-buffering", "no")
        .Set("transfer-encoding", "chunked");
    Deliver(HeadText(200, headers, keep_alive_), Connection::Part::kEvents);
  }

  void SendEvent(std::string_view data) override {
    Deliver(Chunk(Format("event: message\ndata: {}\n\n", data)),
            Connection::Part::kEvents);
  }

  void EndEvents() override { Deliver(Chunk(""), Connection::Part::kLast); }

  size_t UnsentBytes() override {
    const std::scoped_lock lock(mutex_);
    return connection_ != nullptr ? connection_->UnsentBytes() : 0;
  }

  void OnAbandon(Callback callback) override {
    const std::scoped_lock lock(mutex_);
    if (connection_ != nullptr) connection_->OnAbandon(std::move(callback));
  }

 private:
  // Lets go of the connection with the last part, since it then serves another
  // request.
  void Deliver(std::string text, Connection::Part part) {
    const std::scoped_lock lock(mutex_);
    if (connection_ != nullptr) connection_->Deliver(std::move(text), part);
    if (part == Connection::Part::kLast) connection_ = nullptr;
  }

  std::mutex mutex_;
  std::shared_ptr<Connection> connection_;
  const bool keep_alive_;
};

Task<> Handle(std::shared_ptr<HttpSite> /*site*/, Admission::Ticket /*ticket*/,
              HttpService::Handler handler, HttpRequest request,
              std::shared_ptr<HttpReply> reply) {
  co_await handler(std::move(request), std::move(reply));
}

Task<bool> Connection::RefuseAndClose(HttpResponse response) {
  Write(ResponseText(std::move(response), /*keep_alive=*/false));
  co_await AwaitWritten();
  error_code ignored;
  std::ignore = socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  deadline_ = steady_clock::now();
  while (co_await Fill()) input_.clear();
  co_return false;
}

Task<bool> Connection::RefuseUnparsed(error_code error) {
  if (error == asio::error::eof) co_return false;
  const HttpService& service = site_->service;
  co_return co_await RefuseAndClose(
      error == http::error::body_limit
          ? service.refusal(413, service.body_too_large)
      : error == asio::error::no_buffer_space
          ? service.refusal(503,
                            "the server holds too much already; nothing was "
                            "done, so try again shortly")
      : error == http::error::header_limit
          ? service.refusal(431, "the headers are over the limit of 64 KiB")
          : service.refusal(400, "the request is not HTTP/1.1"));
}

Task<bool> Connection::ServeRequest() {
  if (input_.size() == 0 && !co_await Fill()) {
    // The client may have closed only its own direction, so a reply still goes
    // out.
    Abandon();
    if (!streaming_) co_await AwaitWritten();
    co_return false;
  }
  co_await AwaitWritten();
  if (!socket_.is_open()) co_return false;

  const HttpService& service = site_->service;
  Parser parser;
  parser.header_limit(kMaxHeaderBytes);
  parser.body_limit(boost::none);
  if (const error_code error = co_await Parse(parser)) {
    co_return co_await RefuseUnparsed(error);
  }
  const std::string_view target = parser.get().target();
  const size_t path_end = std::min(target.find('?'), target.size());
  HttpRequest request{.method = std::string(parser.get().method_string()),
                      .path = std::string(target.substr(0, path_end)),
                      .query = std::string(
                          target.substr(std::min(path_end + 1, target.size()))),
                      .certificate_names = certificate_names_};
  for (const auto& field : parser.get()) {
    request.headers.Add(field.name_string(), field.value());
  }
  const bool keep_alive = parser.keep_alive() && request.method != "HEAD";

  const uint64_t length = parser.content_length().value_or(0);
  const bool too_large = length > service.max_body_bytes;
  party_ = Admission::PartyOf(
      request.headers.Find("authorization").value_or(""), certificate_names_);
  auto ticket = site_->admission.Enter(0, party_);
  HttpService::Routing routing =
      ticket ? service.route(request)
             : std::unexpected(service.refusal(503, ticket.error().message));
  if (!routing || too_large) {
    ticket = nullptr;
    if (routing) co_return co_await RefuseUnparsed(http::error::body_limit);
    if (!parser.is_done() || !keep_alive) {
      co_return co_await RefuseAndClose(std::move(routing).error());
    }
    Write(ResponseText(std::move(routing).error(), keep_alive));
    co_return true;
  }

  if (request.headers.Find("expect")) Write("HTTP/1.1 100 Continue\r\n\r\n");
  parser.body_limit(service.max_body_bytes);
  SetBusy(true);
  ticket_ = *std::move(ticket);
  charged_bytes_ = 0;
  if (const error_code error = co_await Parse(parser)) {
    ticket_ = nullptr;
    co_return co_await RefuseUnparsed(error);
  }
  request.body = std::move(parser.get().body());
  if (input_.capacity() > kMaxHeaderBytes) input_.shrink_to_fit();
  replying_ = true;
  last_reply_ = !keep_alive;
  site_->loop.Spawn(
      Handle(site_, std::move(ticket_), *std::move(routing), std::move(request),
             std::make_shared<Reply>(shared_from_this(), keep_alive)));
  co_return true;
}

}  // namespace

void ServeHttpConnection(std::shared_ptr<HttpSite> site,
                         asio::ip::tcp::socket socket) {
  error_code ignored;
  std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), ignored);
  const auto strand = socket.get_executor();
  auto connection =
      std::make_shared<Connection>(std::move(site), std::move(socket));
  connection->TakePlace();
  asio::co_spawn(strand, Connection::Run(std::move(connection)),
                 asio::detached);
}

}  // namespace custody
