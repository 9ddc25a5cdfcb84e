#pragma once

#include <atomic>
#include <vector>

#include <kiln/array/copy.hpp>
#include <kiln/array/general_plan.hpp>
#include <kiln/launch/forms.hpp>

namespace kiln::detail {

KILN_API void try_plans(std::span<AnyView> views, Callback<void()> work) {
  const std::vector<AnyView> given(views.begin(), views.end());
  const auto run = [&](PlanKind plan, Choices* choices = nullptr) {
    const PlanningScope scope({planning().rehearsed, plan, choices});
    std::ranges::copy(given, views.begin());
    work();
  };
  const bool may_be_special = !wants_general_plan();
  const auto rehearse = [&] {
    if (may_be_special) run(PlanKind::special);
    Choices choices;
    do {
      run(PlanKind::general, &choices);
    } while (choices.advance());
  };
  if (is_rehearsal()) return rehearse();

  try {
    run(may_be_special ? PlanKind::special : PlanKind::general);
  } catch (const MissingCode&) {
    if (!may_be_special) throw;
    run(PlanKind::general);
  }
  rehearse_for_each_target(rehearse);
  rehearse_copies();
}

KILN_API void rehearse_copies() {
  struct CopiesRehearsed {
    std::atomic<bool> has_started{false};
  };
  if (!settings::is_bundling() || process_wide<CopiesRehearsed>().has_started.exchange(true))
    return;
  const PlanningScope outside_algorithms({});
  rehearse_for_each_target([] {
    const PlanningScope general({planning().rehearsed, PlanKind::general});
    for (const Type* word : {&types::u8, &types::u16, &types::u32, &types::u64}) {
      const Index extents[] = {1};
      const AnyView nothing =
          row_major_view(nullptr, extents, static_cast<Index>(word->size), {}, word);
      copy_words(nothing, nothing, SourceLocation::current());
    }
  });
}

}  // namespace kiln::detail
