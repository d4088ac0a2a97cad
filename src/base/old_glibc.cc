// Debian 12's libstdc++ and libgcc, which are linked in, call two functions that glibc 2.34 lacks. The linker's --wrap
// sends those calls here.
#include <dlfcn.h>
#include <link.h>
#include <sys/random.h>

#include <cstdint>
#include <cstdlib>
#include <span>

#if __GLIBC_PREREQ(2, 35)
namespace {

struct Search {
  std::uintptr_t address;
  dl_find_object* result;
};

// A dl_iterate_phdr() callback. Returns 1 for the loaded ELF object that contains the address.
int LookInto(dl_phdr_info* object, size_t /*size*/, void* context) {
  const auto& [address, result] = *static_cast<Search*>(context);
  bool holds_it = false;
  *result = {};
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    holds_it |= segment.p_type == PT_LOAD && address >= start && address < start + segment.p_memsz;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (segment.p_type == PT_GNU_EH_FRAME) result->dlfo_eh_frame = reinterpret_cast<void*>(start);
  }
  return holds_it ? 1 : 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
// Fills in only dlfo_eh_frame, the one field of the result that the stack unwinder reads.
extern "C" int __wrap__dl_find_object(void* address, dl_find_object* result) {
  Search search{reinterpret_cast<std::uintptr_t>(address), result};
  return dl_iterate_phdr(LookInto, &search) == 1 ? 0 : -1;
}

extern "C" std::uint32_t __wrap_arc4random() {
  std::uint32_t number = 0;
  if (getrandom(&number, sizeof number, 0) != sizeof number) std::abort();
  return number;
}
// NOLINTEND(readability-identifier-naming)
#endif
