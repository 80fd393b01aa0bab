"""Runs clang-tidy on each C++ source as a cached action. See tools/lint.sh."""

load("@packages//:prefixes.bzl", "BORINGSSL_PREFIX", "CXX_PREFIX")

_TRIPLE = "x86_64-conda-linux-gnu"

# The packaged rules_cc predates its own CcInfo.
# buildifier: disable=native-cc-info
def _clang_tidy(target, ctx):
    if CcInfo not in target or ctx.label.workspace_name:
        return []
    context = target[CcInfo].compilation_context
    gcc = CXX_PREFIX
    flags = [
        "-std=c++23",
        "-DNDEBUG",
        "--target=" + _TRIPLE,
        "--gcc-toolchain=" + gcc,
        "--sysroot={}/{}/sysroot".format(gcc, _TRIPLE),
        "-iquote.",
        "-iquote" + ctx.bin_dir.path,
        "-isystem" + BORINGSSL_PREFIX + "/include",
        "-isystem" + gcc + "/include",
    ] + ["-isystem" + path for path in context.system_includes.to_list()]

    stamps = []
    for source in ctx.rule.files.srcs if hasattr(ctx.rule.files, "srcs") else []:
        if not source.is_source or source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("{}.{}.tidy".format(ctx.label.name, source.short_path.removeprefix(ctx.label.package + "/")))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [stamp.path, ctx.attr.clang_tidy, "--quiet", "--config-file=" + ctx.file._config.path, source.path, "--"] + flags,
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {"clang_tidy": attr.string(), "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
