// The commands of a graph, with all that they need kept alive. Every call needs the device's lock.
#pragma once

#include <atomic>
#include <mutex>

#include "backend.hpp"

namespace aotc::detail {

struct ParamState {
  std::mutex mutex;
  std::vector<char> bytes;
  std::atomic<uint64_t> version{0};
};

struct Step {
  Command command;  // a dispatch points into the two below
  std::vector<Use> uses;
  std::vector<char> parameters;
  bool varies = false;   // a dispatch that takes a param
  uint64_t changes = 0;  // to the parameters since they were recorded
};

class Script {
 public:
  explicit Script(Backend& backend) : backend_(backend) {}
  Script(const Script&) = delete;
  ~Script() { clear(); }

  void add(const Command& command);
  void append(const Script& other);
  void keep(std::shared_ptr<const void> owner);
  // For the steps from `first` on, which are one launch of `pipeline`.
  void vary(size_t first, const Pipeline* pipeline, size_t argument, const AnyParam& param);
  void truncate(size_t count) { steps_.resize(count); }
  void clear();

  // Brings the parameter blocks up to date with their params.
  void refresh();

  bool uses(const Memory& memory) const;
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Memory*>& memories() const { return memories_; }

  const uint64_t thread = thread_number();
  const uint64_t serial = ++last_serial_;

 private:
  static inline std::atomic<uint64_t> last_serial_{0};

  // Bytes of a param that go into a step's parameter block.
  struct Patch {
    size_t step;
    uint32_t from, to, size;
  };
  struct Watch {
    std::shared_ptr<ParamState> param;
    uint64_t version;  // that the blocks are known to hold
    std::vector<Patch> patches;
  };

  std::vector<Patch>& patches_of(const std::shared_ptr<ParamState>& param);

  Backend& backend_;
  std::vector<Step> steps_;
  std::vector<Watch> watches_;
  std::vector<Memory*> memories_;  // in order of address
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace aotc::detail
