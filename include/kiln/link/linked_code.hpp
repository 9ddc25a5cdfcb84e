// What one kernel links, gathered while it is traced.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/ast/hook.hpp>
#include <kiln/launch/compile/compiled_kernel.hpp>
#include <kiln/link/cpu_link.hpp>
#include <kiln/link/gpu_link.hpp>
#include <kiln/link/included_headers.hpp>
#include <kiln/link/linkable.hpp>
#include <kiln/link/module_callbacks.hpp>
#include <kiln/link/prototype.hpp>

namespace kiln::detail {

// On the CPU device, a function that is missing must not be sought in the rest of the process.
// Each call tells the linked code which thread it is in, and other threads may run before it ends.
inline constexpr std::string_view external_macros = R"(#ifdef __CUDACC__
#define __external__
#define kiln_external(function) function
#else
#define __external__ __attribute__((visibility("hidden")))
namespace kiln_linked { __external__ void enter(kiln_Thread* self); }
template <class R, class... A> auto kiln_external(R (*function)(A...)) {
  return [=](A... arguments) {
    struct Resume { kiln_Thread* self; ~Resume() { kiln_self = self; } } resume{kiln_self};
    kiln_linked::enter(kiln_self);
    return function(arguments...);
  };
}
#endif
)";

class LinkedCode final : public Hook {
 public:
  void add(const Prototype& prototype, const std::vector<Linkable>& code) {
    for (const Linkable& linkable : code) {
      const auto& input = input_of(linkable);
      if (std::find(inputs_.begin(), inputs_.end(), input) == inputs_.end())
        inputs_.push_back(input);
    }
    cooperates_ |= prototype.cooperates;
    has_clusters_ = volume(Builder::current().program().cluster) > 1;
    for (const Prototype& known : prototypes_) {
      if (known.name != prototype.name) continue;
      if (known.has_types_of(prototype)) return;
      fail<TraceError>(prototype.where, {"this declares the external function ", known.name,
                                         " with other types than ", known.where,
                                         " does, and one kernel calls both"});
    }
    prototypes_.push_back(prototype);
  }

  void declare(std::string& text, Callback<std::string(const Type&)> type_name) const override {
    text += external_macros;
    for (const Prototype& prototype : prototypes_) {
      append(text,
             {"extern \"C\" __device__ __external__ ", prototype.declaration(type_name), ";\n"});
    }
    text += '\n';
  }

  /// The key has each .cu input as its compiler sees it now, so no change to a header is missed.
  void on_compile(Compiler& plain, const Modes& modes, bool is_gpu) const override {
    const auto job = std::make_shared<LinkJob>(
        LinkJob{plain, modes, signature_checks(prototypes_), cooperates_, has_clusters_});
    Compiler result{
        concat({plain.identity, " linking ", is_gpu ? process_wide<NvJitLink>().identity : "",
                cooperates_ ? " in a cooperative launch" : ""}),
        plain.command};
    std::set<std::string> contents;  // The same code may come by several `Linkable`s.
    for (const auto& input : inputs_) {
      append(result.identity, {"\ncallbacks ", input->serial});
      LinkPart part = input->kind != CodeKind::cu
                          ? LinkPart{input->kind, input->bytes, input->name()}
                      : is_gpu ? compile_for_gpu(*input, *job)
                               : preprocess_for_cpu(*input, *job);
      const std::string key = key_of(part, job->has_line_info());
      if (!contents.insert(key).second) continue;
      // The part may have only a masked form of the path.
      append(result.identity, {"\n", job->has_line_info() ? input->path : "", "\n", key});
      job->parts.push_back(std::move(part));
    }
    result.context = job;
    result.run = is_gpu ? run<true> : run<false>;
    plain = std::move(result);
  }

  void extend_key(CodeKey& key) const override {
    append(key.text, {"linking ", cooperates_, has_clusters_, "\n"});
    for (const auto& input : inputs_) {
      append(key.instance, {" ", input->serial});
      key.text += seal({bytes_of(input->kind), input->bytes});
      if (input->kind != CodeKind::cu) continue;
      for (const std::string& define : input->options.defines) key.text += seal({"-D", define});
      for (const std::string& flag : input->options.nvrtc_flags) key.text += seal({flag});
      key.headers += IncludedHeaders(*input).lines();
      key.folders += seal({input->given_folders});
    }
  }

  void on_load(const CompiledKernel& kernel) const override {
    for (const auto& input : inputs_) {
      if (input->serial != 0)
        process_wide<ModuleCallbacks>().load(input, loaded_of(kernel), backend_of(kernel));
    }
  }

 private:
  static std::string key_of(const LinkPart& part, bool with_paths) {
    if (part.kind == CodeKind::cu) return preprocessed_key(part.bytes, with_paths);
    return concat({static_cast<int>(part.kind), " ", part.bytes.size(), "\n", part.bytes});
  }

  template <bool IsGpu>
  static Binary run(const Compiler& self, const std::string& source) {
    const auto& job = *static_cast<const LinkJob*>(self.context.get());
    return IsGpu ? GpuLink(job).run(source) : link_for_cpu(job, source);
  }

  std::vector<Prototype> prototypes_;
  std::vector<std::shared_ptr<const LinkInput>> inputs_;
  bool cooperates_ = false, has_clusters_ = false;
};

}  // namespace kiln::detail
