// Buffers and images. Making and destroying them needs the context to be current.
#pragma once

#include "block_pools.hpp"
#include "context.hpp"

namespace aotc::cuda {

// Device memory, or for staging, pinned host memory that kernels can reach too.
struct Block : PooledBlock {
  CUdeviceptr address = 0;
  void* host = nullptr;
};

class Allocator final : public BlockPools<Block> {
 public:
  Allocator(const Context& context, Stats& stats) : context_(context), cu(context.cu), stats_(stats) {}

  Result<PieceOf<Block>> for_buffer(int64_t size, Placement placement) {
    return take(uint32_t(placement), size, kGranule, context_.memory_bytes);
  }

 private:
  Status create(Block& block) override;
  void destroy(Block& block) override;

  const Context& context_;
  const Api& cu;
  Stats& stats_;
};

class Buffer final : public Memory {
 public:
  Buffer(Allocator& allocator, const PieceOf<Block>& piece);
  // Blocks go back to the driver only when the device is idle.
  ~Buffer() override { allocator_.free(piece_, INT64_MAX); }

 private:
  Allocator& allocator_;
  PieceOf<Block> piece_;
};

struct BorrowedBuffer final : Memory {
  std::shared_ptr<void> owner;
};

class Image final : public Memory {
 public:
  Image(const Context& context, Stats& stats) : cu(context.cu), stats_(stats) {}
  ~Image() override;

  Status create(int rank, const Box& box, Format format);
  // Each is made on first use and kept.
  uint64_t& object_for(const tables::Argument& argument);
  Status create_object(const tables::Argument& argument);
  Status copy(CUdeviceptr texels, const Box& box, bool into_image, CUstream stream) const;

 private:
  const Api& cu;
  Stats& stats_;
  CUarray array_ = nullptr;
  Format format_ = Format::none;
  uint64_t surface_ = 0;
  uint64_t textures_[2][3] = {};  // by Filter and Address
};

}  // namespace aotc::cuda
