/* The runtime for C, and for languages that call C. Each function is the C++ one of the same name.
 *
 * A function that can fail returns a code, and aotc_message() then says why. What it makes comes through its last
 * argument, which a failure sets to NULL. Every handle that is made must be dropped, in any order; dropping NULL does
 * nothing. A NULL handle anywhere else is an error, not a crash. */
#ifndef AOTC_AOTC_H
#define AOTC_AOTC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AOTC_FORMAT_VERSION 3

typedef int32_t aotc_code;
enum {
  AOTC_OK,
  AOTC_NO_DEVICE,
  AOTC_UNSUPPORTED,
  AOTC_OUT_OF_MEMORY,
  AOTC_DEVICE_LOST,
  AOTC_DRIVER_ERROR,
  AOTC_INVALID_ARGUMENT,
  AOTC_WRONG_TYPE,
  AOTC_WRONG_SHAPE,
  AOTC_OUT_OF_BOUNDS,
  AOTC_OVERLAP,
  AOTC_NO_VARIANT,
  AOTC_BAD_BUNDLE,
  AOTC_KERNEL_FAULT,
  AOTC_IO_ERROR
};

/* Of this thread's last failure. It lasts until the next. */
const char* aotc_message(void);

typedef struct aotc_device aotc_device;
typedef struct aotc_dtype aotc_dtype;
typedef struct aotc_tensor aotc_tensor;
typedef struct aotc_texture aotc_texture;
typedef struct aotc_texture_tensor aotc_texture_tensor;
typedef struct aotc_graph aotc_graph;
typedef struct aotc_param aotc_param;

typedef struct aotc_half {
  uint16_t bits;
} aotc_half;
aotc_half aotc_to_half(float value);
float aotc_from_half(aotc_half value);

/* By numpy's name, such as "float32"; NULL if there is none. A bundle has a function for each of its structs.
 * Dtypes are not dropped. */
const aotc_dtype* aotc_scalar(const char* name);

/* Devices */

/* All zeros gives the defaults, as does NULL in place of the whole. */
typedef struct aotc_options {
  const char* backend;        /* "vulkan" or "cuda"; by default the best one present */
  const int32_t* index;       /* among the driver's devices */
  const char* profile;        /* "vulkan-1.1", "android-2022" or "android-2025" */
  const char* pipeline_cache; /* a file */
  void* stream;               /* a CUstream */
  bool labels;
} aotc_options;

aotc_code aotc_device_open(const aotc_options* options, aotc_device** device);
void aotc_device_drop(aotc_device* device);
const char* aotc_device_name(const aotc_device* device); /* lasts as long as the handle */
aotc_code aotc_device_sync(const aotc_device* device);
/* A fence is a plain number, and is not dropped. A timeout of 0 polls, and UINT64_MAX waits for good. */
aotc_code aotc_device_submit(const aotc_device* device, uint64_t* fence);
aotc_code aotc_device_wait(const aotc_device* device, uint64_t fence, uint64_t timeout_ns, bool* is_done);
aotc_code aotc_device_set_stream(const aotc_device* device, void* stream);
aotc_code aotc_device_hand_over(const aotc_device* device, void* stream);
aotc_code aotc_device_save_pipeline_cache(const aotc_device* device);
aotc_code aotc_device_set_timing(const aotc_device* device, bool is_on);
aotc_code aotc_device_timings(const aotc_device* device,
                              void (*visit)(void* user, const char* kernel, int64_t start_ns, int64_t duration_ns),
                              void* user);

/* Tensors. Vector and matrix elements are their last dimensions. */

aotc_code aotc_tensor_empty(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape, size_t rank,
                            aotc_tensor** tensor);
aotc_code aotc_tensor_zeros(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape, size_t rank,
                            aotc_tensor** tensor);
aotc_code aotc_tensor_mapped(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape, size_t rank,
                             aotc_tensor** tensor);
/* Dense CUDA memory, which the caller keeps alive until the device is done with it. */
aotc_code aotc_tensor_borrow(const aotc_device* device, uint64_t address, const aotc_dtype* dtype, const int64_t* shape,
                             size_t rank, aotc_tensor** tensor);
void aotc_tensor_drop(aotc_tensor* tensor);

size_t aotc_tensor_rank(const aotc_tensor* tensor);
const int64_t* aotc_tensor_shape(const aotc_tensor* tensor);
const int64_t* aotc_tensor_byte_strides(const aotc_tensor* tensor);
uint64_t aotc_tensor_address(const aotc_tensor* tensor); /* on CUDA */

/* As Python's start:stop:step, which clamps both ends. Use INT64_MAX and INT64_MIN for open ones. */
aotc_code aotc_tensor_slice(const aotc_tensor* tensor, int32_t dim, int64_t start, int64_t stop, int64_t step,
                            aotc_tensor** view);
aotc_code aotc_tensor_select(const aotc_tensor* tensor, int32_t dim, int64_t index, aotc_tensor** view);
aotc_code aotc_tensor_unsqueeze(const aotc_tensor* tensor, int32_t dim, aotc_tensor** view);
aotc_code aotc_tensor_transpose(const aotc_tensor* tensor, int32_t a, int32_t b, aotc_tensor** view);
aotc_code aotc_tensor_permute(const aotc_tensor* tensor, const int64_t* order, size_t rank, aotc_tensor** view);
aotc_code aotc_tensor_expand(const aotc_tensor* tensor, const int64_t* shape, size_t rank, aotc_tensor** view);
aotc_code aotc_tensor_reshape(const aotc_tensor* tensor, const int64_t* shape, size_t rank, aotc_tensor** view);
aotc_code aotc_tensor_as_strided(const aotc_tensor* tensor, const int64_t* shape, const int64_t* strides, size_t rank,
                                 int64_t offset, aotc_tensor** view);
aotc_code aotc_tensor_as_struct(const aotc_tensor* tensor, const aotc_dtype* dtype, aotc_tensor** view);
aotc_code aotc_tensor_field(const aotc_tensor* tensor, const char* name, aotc_tensor** view);

/* Host memory is dense and row-major, and `size` counts its bytes. */
aotc_code aotc_tensor_write(const aotc_tensor* tensor, const void* host, size_t size);
aotc_code aotc_tensor_read(const aotc_tensor* tensor, void* host, size_t size);
aotc_code aotc_tensor_fill(const aotc_tensor* tensor, const void* element, size_t size);
aotc_code aotc_tensor_copy_from(const aotc_tensor* tensor, const aotc_tensor* source);
aotc_code aotc_tensor_is_ready(const aotc_tensor* tensor, bool* is_ready);
aotc_code aotc_tensor_map(const aotc_tensor* tensor, void** first);

/* Textures. Shapes and offsets are [depth, height, width]; a NULL offset is the origin, and a NULL region is all. */

aotc_code aotc_texture_zeros(const aotc_device* device, const char* format, const int64_t* shape, size_t rank,
                             aotc_texture** texture);
void aotc_texture_drop(aotc_texture* texture);
aotc_code aotc_texture_write(const aotc_texture* texture, const int64_t* offset, const int64_t* region,
                             const void* host, size_t size);
aotc_code aotc_texture_read(const aotc_texture* texture, const int64_t* offset, const int64_t* region, void* host,
                            size_t size);
aotc_code aotc_texture_copy_from(const aotc_texture* texture, const int64_t* offset, const aotc_tensor* source);
aotc_code aotc_texture_copy_to(const aotc_texture* texture, const int64_t* offset, const aotc_tensor* target);

aotc_code aotc_texture_tensor_zeros(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape,
                                    size_t rank, int32_t packed_dim, aotc_texture_tensor** tensor);
void aotc_texture_tensor_drop(aotc_texture_tensor* tensor);
aotc_code aotc_texture_tensor_permute(const aotc_texture_tensor* tensor, const int64_t* order, size_t rank,
                                      aotc_texture_tensor** view);
aotc_code aotc_texture_tensor_copy_from(const aotc_texture_tensor* tensor, const aotc_tensor* source);
aotc_code aotc_texture_tensor_copy_to(const aotc_texture_tensor* tensor, const aotc_tensor* target);

/* Graphs */

aotc_code aotc_graph_record(const aotc_device* device, aotc_graph** graph);
aotc_code aotc_graph_end(const aotc_graph* graph);
aotc_code aotc_graph_run(const aotc_graph* graph);
void aotc_graph_drop(aotc_graph* graph);

/* `size` is that of one element of the dtype, or of a whole vector or matrix of them. */
aotc_code aotc_param_create(const aotc_dtype* dtype, const void* value, size_t size, aotc_param** param);
aotc_code aotc_param_set(const aotc_param* param, const void* value, size_t size);
/* This thread's next launch takes the argument of that name from the param, and ignores what it is passed for it. */
aotc_code aotc_param_bind(const aotc_param* param, const char* argument);
void aotc_param_drop(aotc_param* param);

#ifdef __cplusplus
}
#endif
#endif
