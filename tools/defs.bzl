"""Macros shared by the project's BUILD files."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

def unit_test(name, deps, srcs = None, **kwargs):
    """A GoogleTest program, by default built from `name`.cc."""
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        size = "small",
        deps = deps + [
            "//core/testing",
            "@packages//:gtest_main",
        ],
        **kwargs
    )

def grpc_library(name, src):
    """The messages, stub and service of one .proto file in //proto."""
    stems = [src.removesuffix(".proto") + kind for kind in [".pb", ".grpc.pb"]]
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = [stem + suffix for stem in stems for suffix in [".cc", ".h"]],
        cmd = "$(location @packages//:protoc) -Iproto $< --cpp_out=$(RULEDIR) " +
              "--grpc_out=$(RULEDIR) " +
              "--plugin=protoc-gen-grpc=$(location @packages//:grpc_cpp_plugin)",
        tools = [
            "@packages//:grpc_cpp_plugin",
            "@packages//:protoc",
        ],
    )
    cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        includes = ["."],
        deps = [
            "@packages//:grpc",
            "@packages//:protobuf",
        ],
    )
