// The bodies of the `KILN_API` functions of <kiln/bundle.hpp>.
#pragma once

#include <link.h>

#include <kiln/bundle.hpp>
#include <kiln/runtime/bundle/bundles.hpp>

namespace kiln {

KILN_API void load_bundle(const std::string& path) {
  using namespace detail;
  if (!settings::is_bundling()) process_wide<Bundles>().add(std::make_unique<Bundle>(path));
}

KILN_API void load_bundle(std::span<const std::byte> bytes, detail::SourceLocation where) {
  using namespace detail;
  if (settings::is_bundling()) return;
  process_wide<Bundles>().add(std::make_unique<Bundle>(
      std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()), where));
}

KILN_API void detail::load_embedded_bundle(const void* address) {
  Dl_info symbol{};
  void* found = nullptr;
  if (::dladdr1(address, &symbol, &found, RTLD_DL_LINKMAP) == 0) return;
  // The loader has no name for the program itself.
  const std::string path = static_cast<const link_map*>(found)->l_name;
  process_wide<Bundles>().add_unopened(path.empty() ? "/proc/self/exe" : real_path(path));
}

}  // namespace kiln
