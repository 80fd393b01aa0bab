# Compiles the browser verifier. tools/web.sh runs this in a directory that has
# boringssl/, simdutf/ and, under src/, the files that sources.txt lists.

ours := $(addprefix src/,$(filter %.cc,$(shell cat sources.txt)))

# All of BoringSSL takes minutes. A file that is missing here fails the link.
boringssl := $(addprefix boringssl/crypto/,fipsmodule/bcm.cc base64/base64.cc \
  bio/bio.cc bio/bio_mem.cc buf/buf.cc curve25519/curve25519.cc err/err.cc \
  pem/pem_lib.cc crypto.cc ex_data.cc mem.cc refcount.cc stack/stack.cc \
  sha/sha256.cc sha/sha512.cc thread_none.cc)

objects := $(patsubst %,obj/%.o,$(boringssl) simdutf/simdutf.cpp $(ours))

compile := em++ -Os -DNDEBUG -MMD -MP -isystem boringssl/include -isystem simdutf \
  -DOPENSSL_NO_ASM -DOPENSSL_SMALL \
  -DOPENSSL_NO_THREADS_CORRUPT_MEMORY_AND_LEAK_SECRETS_IF_THREADED
obj/src/%: flags := -std=c++23 -Isrc -isystem include -DBOOST_JSON_NO_LIB \
  -include tools/wasm_prelude.h
obj/boringssl/%: flags := -std=c++17 -fno-strict-aliasing -DBORINGSSL_IMPLEMENTATION

# -O1, because the packaged optimizer is older than this Emscripten expects.
# With assertions it links the C and C++ libraries that come already compiled.
# The stack is first in memory, so that overflowing it traps.
verifier.wasm: $(objects) sources.txt
	em++ -O1 -sASSERTIONS -sSTANDALONE_WASM --no-entry -sFILESYSTEM=0 \
	  -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -Wl,--stack-first,--strip-all \
	  -sEXPORTED_FUNCTIONS=_malloc,_CustodyVerify \
	  -o $@ $(objects)

obj/%.o: %
	@mkdir -p $(@D)
	$(compile) $(flags) -c -o $@ $<

.DELETE_ON_ERROR:
-include $(objects:.o=.d)
