#include "platform/config/tls.h"

#include "platform/files/files.h"

namespace custody {

// gRPC would take an empty CA to mean the public web's authorities.
Result<std::string> LoadPem(FileSystem& files, const std::string& path,
                            std::string_view label) {
  ASSIGN_OR_RETURN(std::string pem, ReadTextFile(files, path));
  if (!pem.contains(Format("{}-----", label))) {
    return Fail("{} holds no PEM {}", path, label);
  }
  return pem;
}

Result<TlsPems> LoadTls(FileSystem& files, const TlsFiles& paths) {
  TlsPems pems;
  ASSIGN_OR_RETURN(pems.certificate,
                   LoadPem(files, paths.certificate, "CERTIFICATE"));
  ASSIGN_OR_RETURN(pems.key, LoadPem(files, paths.key, "PRIVATE KEY"));
  ASSIGN_OR_RETURN(pems.peer_ca, LoadPem(files, paths.peer_ca, "CERTIFICATE"));
  return pems;
}

}  // namespace custody
