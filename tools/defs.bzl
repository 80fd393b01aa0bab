"""Macros shared by the project's BUILD files."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

def unit_test(name, deps, **kwargs):
    """A GoogleTest program, built from `name`.cc."""
    cc_test(
        name = name,
        srcs = [name + ".cc"],
        size = "small",
        deps = deps + [
            "//core/testing",
            "@packages//:gtest_main",
        ],
        **kwargs
    )

def proto_cc_library(name, src, kinds = [".pb", ".grpc.pb"], **kwargs):
    """The messages of one .proto file and, by default, its stub and service."""
    stems = [src.removesuffix(".proto") + kind for kind in kinds]
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = [stem + suffix for stem in stems for suffix in [".cc", ".h"]],
        cmd = "$(location @packages//:protoc) -I{} $< ".format(native.package_name()) +
              "--cpp_out=$(RULEDIR) --grpc_out=$(RULEDIR) " +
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
        **kwargs
    )
