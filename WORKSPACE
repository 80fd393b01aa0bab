workspace(name = "agent_custody")

load("//third_party:packages.bzl", "installed_packages")

# rules_cc and Skylib are Bazel's built-in dependencies; tools/bazel.sh points
# it at local copies of them.
installed_packages(name = "packages")

local_repository(
    name = "rules_python",
    path = "third_party/rules_python",
)
