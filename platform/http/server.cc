#include "platform/http/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <ranges>
#include <thread>
#include <utility>

#include "platform/http/connection.h"

namespace custody {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kMaxConnections = 16'384;

// The stores and the other servers need descriptors too.
size_t MaxConnections() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<size_t>(kMaxConnections, descriptors.rlim_cur / 4);
}

Status Listen(tcp::acceptor& acceptor, const HostPort& address) {
  std::string host = address.host == "localhost" ? "127.0.0.1" : address.host;
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  error_code error;
  const auto found = tcp::resolver(acceptor.get_executor())
                         .resolve(host, std::to_string(address.port), error);
  if (error || acceptor.open(found.begin()->endpoint().protocol(), error) ||
      acceptor.set_option(tcp::acceptor::reuse_address(true), error) ||
      acceptor.bind(found.begin()->endpoint(), error) ||
      acceptor.listen(kMaxConnections, error)) {
    return Fail("cannot listen on {}: {}; choose another --host or --port",
                address.ToString(), error.message());
  }
  return {};
}

void Accept(const std::shared_ptr<tcp::acceptor>& acceptor,
            const std::shared_ptr<HttpSite>& site) {
  const asio::any_io_executor strand = asio::make_strand(site->loop.context());
  acceptor->async_accept(
      strand, [acceptor, site](const error_code& error, tcp::socket socket) {
        if (!acceptor->is_open()) return;
        if (!error) {
          ServeHttpConnection(site, std::move(socket));
          Accept(acceptor, site);
          return;
        }
        // An error, such as running out of descriptors, would come straight
        // back.
        site->loop.After(Duration(50), [acceptor, site] {
          asio::post(acceptor->get_executor(),
                     [acceptor, site] { Accept(acceptor, site); });
        });
      });
}

class Listener final : public HttpServer {
 public:
  Listener(std::shared_ptr<tcp::acceptor> acceptor,
           std::shared_ptr<HttpSite> site, std::string origin)
      : acceptor_(std::move(acceptor)),
        site_(std::move(site)),
        origin_(std::move(origin)) {
    Accept(acceptor_, site_);
  }

  ~Listener() override {
    asio::post(acceptor_->get_executor(), [acceptor = acceptor_] {
      error_code ignored;
      std::ignore = acceptor->close(ignored);
    });
    site_->admission.Drain();
    for (int waited = 0; site_->writing > 0 && waited < 5000; ++waited) {
      std::this_thread::sleep_for(Duration(1));
    }
    site_->stopped = true;
  }

  const std::string& origin() const override { return origin_; }

 private:
  const std::shared_ptr<tcp::acceptor> acceptor_;
  const std::shared_ptr<HttpSite> site_;
  const std::string origin_;
};

}  // namespace

std::optional<std::string_view> HttpRequest::Parameter(
    std::string_view name) const {
  for (const auto piece : std::views::split(query, '&')) {
    const std::string_view pair(piece);
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('=')) {
      return pair.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

Result<std::unique_ptr<HttpServer>> HttpServer::Start(
    Runtime runtime, const HttpListenFlags& flags, HttpService service) {
  ASSIGN_OR_RETURN(HostPort address, flags.Address());
  ASSIGN_OR_RETURN(auto tls, HttpServerTls::Load(runtime.files, flags));
  auto acceptor = std::make_shared<tcp::acceptor>(
      asio::make_strand(runtime.loop.context()));
  RETURN_IF_ERROR(Listen(*acceptor, address));
  address.port = acceptor->local_endpoint().port();
  std::string origin =
      Format("{}://{}", tls != nullptr ? "https" : "http", address.ToString());
  return std::make_unique<Listener>(
      std::move(acceptor),
      std::make_shared<HttpSite>(runtime.loop, std::move(service),
                                 std::move(tls), MaxConnections()),
      std::move(origin));
}

}  // namespace custody
