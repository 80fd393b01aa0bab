// What the browser verifier's page calls, once this is compiled to WebAssembly.

#ifndef WEB_VERIFIER_ENTRY_H_
#define WEB_VERIFIER_ENTRY_H_

// Takes a Question and gives an Answer, both as JSON; types.js describes them.
// The answer is valid until the next call.
extern "C" const char* CustodyVerify(const char* question);

#endif  // WEB_VERIFIER_ENTRY_H_
