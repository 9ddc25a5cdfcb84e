// Lowers, prints and compiles an exported function.
#pragma once

#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/link/export_function.hpp>

namespace kiln::detail {

KILN_API ExportedFunction compile_exported(Program program, const Prototype& prototype,
                                           const std::vector<bool>& is_span, Arch arch) {
  const Modes modes{.is_exported = true};
  // The stack is the caller's, so how much of it is left cannot be checked.
  for (Function& function : program.functions) function.is_recursive = false;
  lower(program, Variant::general, modes);
  if (program.kernel().takes_errors) {
    fail<TraceError>(prototype.where, {"cannot export ", prototype.name,
                                       ": it can raise an error, and only kiln's own kernels can "
                                       "report one. Return a status instead"});
  }
  ExportedFunction result;
  result.source =
      ProgramPrinter(program, modes)
          .print_without_kernel([&](Prelude& prelude, const std::string& function) {
            std::string parameters, arguments;
            for (std::size_t k = 0; k < is_span.size(); ++k) {
              const Type& type = *prototype.types[k + 1];
              append_item(parameters, {prelude.type_name(type), " kiln_arg", k});
              append_item(arguments,
                          {type.is_pointer() && !is_span[k] ? "*" : "", "kiln_arg", k,
                           is_span[k] ? concat({", ", most_extent(Variant::general), ", 1"}) : ""});
            }
            const std::string type = prelude.type_name(*prototype.types[0]);
            return concat({"extern \"C\" __device__ ", type, " ", prototype.name, "(", parameters,
                           ") {\n  return (", type, ")", function, "(", arguments, ");\n}\n"});
          });

  const Nvrtc& nvrtc = process_wide<Nvrtc>();
  std::vector<std::string> flags = nvrtc.compiler(arch, modes).command;
  flags.emplace_back("--relocatable-device-code=true");
  const Nvrtc::Unit unit(nvrtc, flags, result.source);
  unit.require_success(prototype.name, result.source);
  result.ptx = unit.ptx();
  guard_ptx(result.ptx, nvrtc.faults(arch));
  result.lto_ir = compile_to_lto_ir(result.source, arch, modes);
  return result;
}

}  // namespace kiln::detail
