// The module of one instruction set. Python loads the baseline first, and asks it which others can run.
#include "binding.h"

#define DEFINE_MODULE(name, module) NB_MODULE(name, module)  // expands the name first

DEFINE_MODULE(MODULE_NAME, module) {
    module.def("instruction_sets", [] {
        nanobind::list sets;
        sets.append("baseline");
#ifdef __x86_64__
        if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
            sets.append("avx2");
            if (__builtin_cpu_supports("avx512f")) sets.append("avx512");
        }
#endif
        return sets;
    });
#ifdef _OPENMP
    module.attr("is_threaded") = true;
#else
    module.attr("is_threaded") = false;
#endif
    for (auto& add_to : oarlock::Export::all()) add_to(module);
}
