#include "core/testing/testing.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/json/parse.h"

namespace custody {

std::ostream& operator<<(std::ostream& out, const Error& error) {
  return out << error.message;
}

json::Value Json(std::string_view text) { return Must(json::Parse(text)); }

std::optional<std::string> VectorsDirectory() {
  const char* directory = std::getenv("CUSTODY_VECTORS");
  if (directory == nullptr) return std::nullopt;
  return directory;
}

json::Value ReadVector(const std::string& path) {
  std::stringstream text;
  text << std::ifstream(VectorsDirectory().value() + "/" + path).rdbuf();
  return Json(text.str());
}

}  // namespace custody
