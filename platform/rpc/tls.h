#ifndef PLATFORM_RPC_TLS_H_
#define PLATFORM_RPC_TLS_H_

#include <string>

#include "core/base/result.h"
#include "platform/config/endpoint.h"
#include "platform/files/file_system.h"

namespace custody {

// The contents of TlsFiles.
struct TlsPems {
  std::string certificate;
  std::string key;
  std::string peer_ca;
};

Result<TlsPems> LoadTls(FileSystem& files, const TlsFiles& paths);

}  // namespace custody

#endif  // PLATFORM_RPC_TLS_H_
