#ifndef SERVICES_TRANSLOG_FRONTS_HTTP_SERVICE_H_
#define SERVICES_TRANSLOG_FRONTS_HTTP_SERVICE_H_

#include "core/json/value.h"
#include "platform/http/server.h"
#include "services/translog/tenants/notes.h"
#include "services/translog/tenants/tenants.h"

namespace custody {

// The log's HTTP API (docs/log.md). `tenants` and `notes` must outlive its
// server.
HttpService LogHttpService(Tenants& tenants, Notes& notes,
                           json::Value key_document);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_FRONTS_HTTP_SERVICE_H_
