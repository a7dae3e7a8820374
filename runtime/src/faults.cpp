#include "faults.hpp"

#include <algorithm>
#include <cstring>

#include "message.hpp"

namespace aotc::detail {

namespace {

FaultRecord content(const Memory& memory) {
  FaultRecord record;
  std::memcpy(&record, memory.host, sizeof record);
  return record;
}

std::string describe_index(const FaultRecord& record) {
  std::vector<int64_t> index(std::begin(record.index), std::end(record.index));
  std::vector<int64_t> shape(record.shape, record.shape + std::min<size_t>(record.rank, index.size()));
  // A TensorView can be given more indices than it has dimensions.
  while (index.size() > shape.size() && index.back() == 0) index.pop_back();
  return join({": index ", Dims(index), " is outside shape ", Dims(shape)});
}

}  // namespace

Faults::~Faults() {
  for (const Watch& watch : watches_) backend_.release(watch.word);
}

Result<Memory*> Faults::word_for(const char* kernel, Span<const char*> messages) {
  std::vector<std::string> copies(messages.begin(), messages.end());
  for (const Watch& watch : watches_)
    if (watch.kernel == kernel && watch.messages == copies) return watch.word;
  AOTC_ASSIGN(word, backend_.create_report(sizeof(FaultRecord)));
  std::memset(word->host, 0, sizeof(FaultRecord));
  watches_.push_back({word, kernel, std::move(copies)});
  return word;
}

Status Faults::take() {
  for (const Watch& watch : watches_) {
    if (const FaultRecord seen = content(*watch.word); !seen.loop && !seen.argument && !seen.is_cut_short) continue;
    // Launches still in flight may be reporting too, and must finish before the record is read and cleared.
    AOTC_TRY(backend_.wait(watch.word->last_use, UINT64_MAX).status());
    const FaultRecord record = content(*watch.word);
    std::memset(watch.word->host, 0, sizeof record);
    // This comes first, as it may be what led to a bad index.
    if (record.is_cut_short)
      return fail(Code::kernel_fault,
                  {watch.kernel,
                   ": a loop was cut short, so the results are wrong: this lavapipe has a cap of 65,535 turns "
                   "for all the loops of a thread, counting the retries of float atomics; spread the work over more "
                   "threads, or run it on a GPU, which has no such cap"});
    if (const size_t at = (record.argument ? record.argument : record.loop) - 1; at < watch.messages.size())
      return fail(Code::kernel_fault,
                  {watch.kernel, ": ", watch.messages[at], record.argument ? describe_index(record) : ""});
  }
  return {};
}

}  // namespace aotc::detail
