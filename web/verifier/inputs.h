// Reads the page's inputs as the CLI reads its flags and files.

#ifndef WEB_VERIFIER_INPUTS_H_
#define WEB_VERIFIER_INPUTS_H_

#include "core/base/result.h"
#include "core/json/value.h"
#include "core/verify/trust.h"

namespace custody::web {

struct Inputs {
  Trust trust;
  json::Array disclosures;
  // {input, index, keyid} for each key that was read.
  json::Array keys;
  // {input, index, message} for each file or setting that could not be.
  json::Array problems;
};

Inputs ReadInputs(const json::Value& question);

// Parses a file, which is given as its bytes in base64.
Result<json::Value> ReadJson(const json::Value& file);

}  // namespace custody::web

#endif  // WEB_VERIFIER_INPUTS_H_
