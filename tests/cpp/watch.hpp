// Stands between the runtime and the drivers, to count its calls and make them fail, and counts its heap use.
#pragma once

#include <functional>
#include <string_view>

namespace watch {

enum class Fault { none, out_of_memory, lost };

struct Call {
  std::string_view name;
  bool can_fail;
  uint64_t arguments[16];  // as numbers
};

// Runs ahead of each call, on its thread. A fault takes the call's place, and spoils what it would have given.
extern std::function<Fault(const Call&)> before;

long live_objects();  // made by the drivers and not destroyed
// These leave out what the drivers and `before` allocate.
long heap_allocations();
long live_heap_blocks();

// Leaves a scope of this thread out of the heap counts.
class Unwatched {
 public:
  Unwatched();
  ~Unwatched();

 private:
  bool was_watched_;
};

// Whether the call makes a driver object, or compiles one.
bool creates(std::string_view name);

}  // namespace watch
