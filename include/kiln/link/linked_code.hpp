// What one kernel links, gathered while it is traced.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <kiln/core/linkage.hpp>
#include <kiln/lang/trace.hpp>
#include <kiln/link/cpu_link.hpp>
#include <kiln/link/gpu_link.hpp>
#include <kiln/link/linkable.hpp>
#include <kiln/link/module_callbacks.hpp>
#include <kiln/link/prototype.hpp>

namespace kiln::detail {

class LinkedCode final : public Linkage {
 public:
  static LinkedCode& of(Program& program) {
    if (!program.linkage) program.linkage = std::make_shared<LinkedCode>();
    return static_cast<LinkedCode&>(*program.linkage);
  }

  void add(const Prototype& prototype, const std::vector<Linkable>& code) {
    for (const Linkable& linkable : code) {
      const auto& input = input_of(linkable);
      if (std::find(inputs_.begin(), inputs_.end(), input) == inputs_.end())
        inputs_.push_back(input);
    }
    cooperates_ |= prototype.cooperates;
    for (const Prototype& known : prototypes_) {
      if (known.name != prototype.name) continue;
      if (known.has_types_of(prototype)) return;
      fail<TraceError>(prototype.where, {"this declares the external function ", known.name,
                                         " with other types than ", known.where,
                                         " does, and one kernel calls both"});
    }
    prototypes_.push_back(prototype);
  }

  std::string declarations(Callback<std::string(const Type&)> type_name) const override {
    std::string text;
    for (const Prototype& prototype : prototypes_) {
      append(text,
             {"extern \"C\" __device__ __external__ ", prototype.declaration(type_name), ";\n"});
    }
    // On the CPU device, a function that is missing must not be sought in the rest of the process.
    return concat(
        {"#ifdef __CUDACC__\n#define __external__\n#else\n#define __external__ "
         "__attribute__((visibility(\"hidden\")))\n#endif\n",
         text, "\n"});
  }

  Compiler extend(const Compiler& plain, const Modes& modes, bool is_gpu) const override {
    const auto job = std::make_shared<LinkJob>(
        LinkJob{plain, modes, {}, signature_checks(prototypes_), cooperates_});
    Compiler result{
        concat({plain.identity, " linking ", is_gpu ? process_wide<NvJitLink>().identity : "",
                job->checks, cooperates_ ? " in a cooperative launch" : ""}),
        plain.command};
    StringSet contents;
    for (const auto& input : inputs_) {
      append(result.identity, {"\ncallbacks ", input->serial});
      JobInput next{*input, SourceFiles(*input)};
      if (!contents.insert(key_of(next, false))) continue;
      append(result.identity, {"\n", key_of(next, modes.debug || modes.lineinfo)});
      job->inputs.push_back(std::move(next));
    }
    result.context = job;
    result.run = is_gpu ? run_for_gpu : run_for_cpu;
    return result;
  }

  void on_load(const LoadedKernel& kernel, Backend& backend) const override {
    for (const auto& input : inputs_) {
      if (input->serial != 0) process_wide<ModuleCallbacks>().load(input, kernel, backend);
    }
  }

 private:
  static std::string key_of(const JobInput& input, bool with_paths) {
    const LinkInput& given = input.given;
    if (given.kind != CodeKind::cu)
      return concat({static_cast<int>(given.kind), " ", given.bytes.size(), "\n", given.bytes});
    std::string key;
    for (const std::string& define : given.options.defines) append(key, {"-D", define, "\n"});
    return key + input.files.key(with_paths);
  }

  static const LinkJob& job_of(const Compiler& compiler) {
    return *static_cast<const LinkJob*>(compiler.context.get());
  }
  static Binary run_for_gpu(const Compiler& self, const std::string& source) {
    return GpuLink(job_of(self)).run(source);
  }
  static Binary run_for_cpu(const Compiler& self, const std::string& source) {
    return link_for_cpu(job_of(self), source);
  }

  std::vector<Prototype> prototypes_;
  std::vector<std::shared_ptr<const LinkInput>> inputs_;
  bool cooperates_ = false;
};

}  // namespace kiln::detail
