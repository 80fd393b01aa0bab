#include "services/approvals/requests/page.h"

#include <absl/strings/str_replace.h>

#include "web/inbox_files.h"

namespace custody {
namespace {

std::string_view MediaTypeOf(std::string_view path) {
  return path.ends_with(".js")    ? "text/javascript; charset=utf-8"
         : path.ends_with(".css") ? "text/css; charset=utf-8"
         : path.ends_with(".svg") ? "image/svg+xml"
                                  : "text/html; charset=utf-8";
}

}  // namespace

std::vector<PageFile> InboxPage(std::string_view service_url) {
  std::vector<PageFile> files;
  for (const auto& [path, content] : kInboxFiles) {
    if (path == "inbox/index.html") {
      files.emplace_back(
          "index.html", MediaTypeOf(path),
          absl::StrReplaceAll(content, {{"{{SERVICE}}", service_url}}));
    } else {
      files.emplace_back(path, MediaTypeOf(path), std::string(content));
    }
  }
  return files;
}

}  // namespace custody
