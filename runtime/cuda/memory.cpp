#include "memory.hpp"

namespace aotc::cuda {
namespace {

size_t texel_bytes(Format format) { return size_t(channel_count(format) * channel_dtype(format).size); }

// Normalised formats are integer arrays, which a texture object reads as floats.
CUarray_format array_format(Format format) {
  switch (channel_dtype(format).scalar) {
    case Scalar::int8: return CU_AD_FORMAT_SIGNED_INT8;
    case Scalar::uint8: return CU_AD_FORMAT_UNSIGNED_INT8;
    case Scalar::int16: return CU_AD_FORMAT_SIGNED_INT16;
    case Scalar::uint16: return CU_AD_FORMAT_UNSIGNED_INT16;
    case Scalar::int32: return CU_AD_FORMAT_SIGNED_INT32;
    case Scalar::uint32: return CU_AD_FORMAT_UNSIGNED_INT32;
    case Scalar::float16: return CU_AD_FORMAT_HALF;
    default: return CU_AD_FORMAT_FLOAT;
  }
}

CUDA_TEXTURE_DESC describe_sampling(Format format, Sampler sampler) {
  constexpr CUaddress_mode kModes[] = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_MIRROR};
  CUDA_TEXTURE_DESC sampling{};
  for (CUaddress_mode& mode : sampling.addressMode) mode = kModes[size_t(sampler.address)];
  sampling.filterMode = sampler.filter == Filter::linear ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT;
  sampling.flags = CU_TRSF_NORMALIZED_COORDINATES;
  if (sample_dtype(format).scalar != Scalar::float32) sampling.flags |= CU_TRSF_READ_AS_INTEGER;
  return sampling;
}

}  // namespace

Status Allocator::create(Block& block) {
  CUdeviceptr address = 0;
  if (Placement(block.pool) == Placement::device) {
    AOTC_CU(cuMemAlloc, &address, size_t(block.size));
  } else {
    void* host = nullptr;
    AOTC_CU(cuMemHostAlloc, &host, size_t(block.size), CU_MEMHOSTALLOC_DEVICEMAP);
    block.host = host;
    AOTC_CU(cuMemHostGetDevicePointer, &address, host, 0);
  }
  block.address = address;
  ++stats_.allocations;
  ++stats_.live_allocations;
  stats_.live_bytes += block.size;
  return {};
}

void Allocator::destroy(Block& block) {
  if (block.host) cu.cuMemFreeHost(block.host);
  if (!block.address) return;
  if (!block.host) cu.cuMemFree(block.address);
  --stats_.live_allocations;
  stats_.live_bytes -= block.size;
}

Buffer::Buffer(Allocator& allocator, const PieceOf<Block>& piece) : allocator_(allocator), piece_(piece) {
  address = piece.block->address + uint64_t(piece.offset);
  if (piece.block->host) host = static_cast<char*>(piece.block->host) + piece.offset;
  footprint = piece.size;
  if (!host) disposal = Disposal::at_once;
}

Image::~Image() {
  for (const auto& by_address : textures_)
    for (uint64_t texture : by_address)
      if (texture) cu.cuTexObjectDestroy(texture);
  if (surface_) cu.cuSurfObjectDestroy(surface_);
  if (!array_) return;
  cu.cuArrayDestroy(array_);
  --stats_.live_allocations;
  stats_.live_bytes -= footprint;
}

Status Image::create(int rank, const Box& box, Format format) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  shape.Width = box.size[0];
  shape.Height = rank > 1 ? box.size[1] : 0;
  shape.Depth = rank > 2 ? box.size[2] : 0;
  shape.Format = array_format(format);
  shape.NumChannels = unsigned(channel_count(format));
  shape.Flags = CUDA_ARRAY3D_SURFACE_LDST | (rank == 2 ? CUDA_ARRAY3D_TEXTURE_GATHER : 0);
  CUarray array = nullptr;
  CUresult result = cu.cuArray3DCreate(&array, &shape);
  if (result == CUDA_ERROR_INVALID_VALUE && rank == 2) {  // the API does not promise both flags at once
    shape.Flags = CUDA_ARRAY3D_SURFACE_LDST;
    result = cu.cuArray3DCreate(&array, &shape);
  }
  if (result != CUDA_SUCCESS) return cu.failure(result, "cuArray3DCreate");
  array_ = array;
  format_ = format;
  footprint = int64_t(texel_bytes(format)) * box.size[0] * box.size[1] * box.size[2];
  ++stats_.allocations;
  ++stats_.live_allocations;
  stats_.live_bytes += footprint;
  return {};
}

uint64_t& Image::object_for(const tables::Argument& argument) {
  if (argument.access != tables::Access::read) return surface_;
  return textures_[size_t(argument.sampler.filter)][size_t(argument.sampler.address)];
}

Status Image::create_object(const tables::Argument& argument) {
  CUDA_RESOURCE_DESC resource{};
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  resource.res.array.hArray = array_;
  unsigned long long object = 0;
  if (argument.access != tables::Access::read) {
    AOTC_CU(cuSurfObjectCreate, &object, &resource);
  } else {
    const CUDA_TEXTURE_DESC sampling = describe_sampling(format_, argument.sampler);
    AOTC_CU(cuTexObjectCreate, &object, &resource, &sampling, nullptr);
  }
  object_for(argument) = object;
  return {};
}

Status Image::copy(CUdeviceptr texels, const Box& box, bool into_image, CUstream stream) const {
  CUDA_MEMCPY3D copy{};
  copy.WidthInBytes = box.size[0] * texel_bytes(format_);
  copy.Height = box.size[1];
  copy.Depth = box.size[2];
  if (into_image) {
    copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.srcDevice = texels;
    copy.srcPitch = copy.WidthInBytes;
    copy.srcHeight = copy.Height;
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = array_;
    copy.dstXInBytes = box.offset[0] * texel_bytes(format_);
    copy.dstY = box.offset[1];
    copy.dstZ = box.offset[2];
  } else {
    copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.dstDevice = texels;
    copy.dstPitch = copy.WidthInBytes;
    copy.dstHeight = copy.Height;
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = array_;
    copy.srcXInBytes = box.offset[0] * texel_bytes(format_);
    copy.srcY = box.offset[1];
    copy.srcZ = box.offset[2];
  }
  AOTC_CU(cuMemcpy3DAsync, &copy, stream);
  return {};
}

}  // namespace aotc::cuda
