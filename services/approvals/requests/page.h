#ifndef SERVICES_APPROVALS_REQUESTS_PAGE_H_
#define SERVICES_APPROVALS_REQUESTS_PAGE_H_

#include <string>
#include <string_view>
#include <vector>

namespace custody {

struct PageFile {
  std::string_view path;  // Relative to the page.
  std::string_view media_type;
  std::string content;
};

// The web inbox. `service_url` is empty if the service itself serves it.
std::vector<PageFile> InboxPage(std::string_view service_url);

}  // namespace custody

#endif  // SERVICES_APPROVALS_REQUESTS_PAGE_H_
