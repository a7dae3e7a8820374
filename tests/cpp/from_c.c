// The C header, compiled as C. c_tests.cpp calls these; each gives 0 or the line that failed.
#include <aotc/vulkan.h>
#include <stdio.h>
#include <string.h>

#include "first.h"
#include "second.h"

#define CHECK(...) \
  if (!(__VA_ARGS__)) return fprintf(stderr, "%s\n", aotc_message()), __LINE__
#define OK(...) CHECK((__VA_ARGS__) == AOTC_OK)
#define REFUSED(code, words, ...) CHECK((__VA_ARGS__) == (code) && strstr(aotc_message(), words))
#define SHAPE(...) (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

static bool holds(const aotc_tensor* tensor, const float* expected, size_t count) {
  float found[32];
  return aotc_tensor_read(tensor, found, 4 * count) == AOTC_OK && memcmp(found, expected, 4 * count) == 0;
}

static int views_and_values(const aotc_device* dev, const first_kernels* k) {
  const first_Moving host[3] = {{{0, 1, 2}, {3, 4, 5}}, {{6, 7, 8}, {9, 10, 11}}, {{12, 13, 14}, {15, 16, 17}}};
  aotc_tensor *moving, *even, *p, *turned, *row, *out;
  OK(aotc_tensor_empty(dev, first_Moving_dtype(), SHAPE(3), &moving));
  OK(aotc_tensor_write(moving, host, sizeof host));
  OK(aotc_tensor_slice(moving, 0, INT64_MAX, INT64_MIN, -2, &even));
  OK(first_move(k, even));
  OK(aotc_tensor_field(moving, "p", &p));
  OK(aotc_tensor_transpose(p, 0, 1, &turned));
  OK(first_add_float(k, turned, 0.5f, turned));
  OK(aotc_tensor_select(turned, 0, -1, &row));
  CHECK(holds(row, (const float[]){7.5f, 8.5f, 31.5f}, 3));
  CHECK(aotc_tensor_rank(turned) == 2 && aotc_tensor_shape(turned)[0] == 3 && aotc_tensor_byte_strides(turned)[1] == 24);

  OK(aotc_tensor_zeros(dev, aotc_scalar("float32"), SHAPE(4), &out));
  const first_Mixed mixed = {1, {2, 3}, true, {4, 5, 6}};
  const float matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
  OK(first_values(k, &mixed, matrix, aotc_to_half(1.5f), UINT32_MAX, out));
  CHECK(holds(out, (const float[]){22, 654, 1.5f, 255}, 4));
  OK(aotc_tensor_fill(out, &(float){-2}, 4));
  OK(first_activate_Square_3(k, out));
  OK(first_existing(k, out, 0.5f, (const int64_t[]){1, 1, 1}));
  CHECK(holds(out, (const float[]){6, 6, 12, 12}, 4));

  aotc_tensor* none = out;
  REFUSED(AOTC_WRONG_TYPE, "'x'", first_add_int(k, turned, 1, turned));
  REFUSED(AOTC_INVALID_ARGUMENT, "'y': it is NULL", first_add_float(k, turned, 1, NULL));
  REFUSED(AOTC_INVALID_ARGUMENT, "'out': it is NULL", first_product(k, 1, out, out, NULL));
  REFUSED(AOTC_INVALID_ARGUMENT, "bundle", first_move(NULL, even));
  REFUSED(AOTC_WRONG_TYPE, "4 bytes", aotc_tensor_fill(out, &(double){1}, 8));
  REFUSED(AOTC_WRONG_SHAPE, "16 bytes", aotc_tensor_write(out, host, 12));
  REFUSED(AOTC_INVALID_ARGUMENT, "dtype", aotc_tensor_zeros(dev, aotc_scalar("float"), SHAPE(4), &none));
  CHECK(none == NULL && aotc_tensor_select(NULL, 0, 0, &none) != AOTC_OK && aotc_tensor_read(out, NULL, 16) != AOTC_OK);
  aotc_tensor* all[] = {moving, even, p, turned, row, out, none};
  for (size_t i = 0; i < 7; ++i) aotc_tensor_drop(all[i]);
  return 0;
}

static int textures_and_gradients(const aotc_device* dev, const first_kernels* k) {
  const uint8_t pixels[8] = {0, 255, 0, 255, 255, 0, 0, 0};
  aotc_half texel[4];
  aotc_texture *source, *target, *none;
  OK(aotc_texture_zeros(dev, "rgba8", SHAPE(1, 2), &source));
  OK(aotc_texture_zeros(dev, "rgba16f", SHAPE(1, 2), &target));
  REFUSED(AOTC_INVALID_ARGUMENT, "rgba8", aotc_texture_zeros(dev, "bgra8", SHAPE(1, 2), &none));
  OK(aotc_texture_write(source, NULL, NULL, pixels, sizeof pixels));
  OK(first_copy(k, source, target));
  OK(aotc_texture_read(target, (const int64_t[]){0, 1}, (const int64_t[]){1, 1}, texel, sizeof texel));
  CHECK(aotc_from_half(texel[0]) == 1 && aotc_from_half(texel[1]) == 0);
  aotc_texture_drop(source);
  aotc_texture_drop(target);

  aotc_tensor* t[4];
  for (size_t i = 0; i < 4; ++i) {
    OK(aotc_tensor_empty(dev, aotc_scalar("float32"), SHAPE(1, 2), &t[i]));
    OK(aotc_tensor_fill(t[i], &(float){(float)i + 1}, 4));
  }
  OK(first_product_bwd(k, 10, NULL, t[0], t[1], t[2], NULL, NULL, t[3]));
  CHECK(holds(t[1], (const float[]){122, 122}, 2));
  aotc_texture_tensor *x, *y;
  OK(aotc_texture_tensor_zeros(dev, aotc_scalar("float32"), SHAPE(1, 2), -1, &x));
  OK(aotc_texture_tensor_zeros(dev, aotc_scalar("float32"), SHAPE(1, 2), 0, &y));
  OK(aotc_texture_tensor_copy_from(x, t[2]));
  OK(first_twice(k, x, y));
  OK(aotc_texture_tensor_copy_to(y, t[0]));
  CHECK(holds(t[0], (const float[]){6, 6}, 2));
  aotc_texture_tensor_drop(x);
  aotc_texture_tensor_drop(y);
  for (size_t i = 0; i < 4; ++i) aotc_tensor_drop(t[i]);
  return 0;
}

static void count_launch(void* count, const char* kernel, int64_t start_ns, int64_t duration_ns) {
  *(int*)count += strcmp(kernel, "add") == 0 && start_ns >= 0 && duration_ns >= 0;
}

static int graphs(const aotc_device* dev, const first_kernels* k) {
  aotc_tensor* x;
  aotc_param* by;
  aotc_graph* graph;
  OK(aotc_tensor_mapped(dev, aotc_scalar("float32"), SHAPE(1, 1), &x));
  OK(aotc_param_create(aotc_scalar("float32"), &(float){0}, 4, &by));
  OK(aotc_graph_record(dev, &graph));
  OK(aotc_param_bind(by, "by"));
  REFUSED(AOTC_WRONG_TYPE, "param", first_add_int(k, x, 0, x));
  OK(aotc_param_bind(by, "y"));
  REFUSED(AOTC_INVALID_ARGUMENT, "no such value", first_add_float(k, x, 0, x));
  OK(aotc_param_bind(by, "by"));
  OK(first_add_float(k, x, 1000, x));
  OK(first_add_float(k, x, 100, x));
  OK(aotc_graph_end(graph));
  OK(aotc_device_set_timing(dev, true));
  for (float value = 1; value < 4; ++value) {
    OK(aotc_param_set(by, &value, 4));
    OK(aotc_graph_run(graph));
  }
  uint64_t fence;
  bool is_done = false;
  void* first;
  int launches = 0;
  OK(aotc_device_submit(dev, &fence));
  while (!is_done) OK(aotc_device_wait(dev, fence, 0, &is_done));
  OK(aotc_device_wait(dev, UINT64_MAX, UINT64_MAX, &is_done));
  OK(aotc_tensor_map(x, &first));
  OK(aotc_device_timings(dev, count_launch, &launches));
  CHECK(*(float*)first == 306 && launches == 6);
  aotc_param_drop(by);
  aotc_tensor_drop(x);
  aotc_graph_drop(graph);
  return 0;
}

int c_on_its_own_device(const char* backend) {
  aotc_device* dev;
  first_kernels* k;
  REFUSED(AOTC_NO_DEVICE, "metal", aotc_device_open(&(aotc_options){.backend = "metal"}, &dev));
  REFUSED(AOTC_INVALID_ARGUMENT, "android-1", aotc_device_open(&(aotc_options){.profile = "android-1"}, &dev));
  OK(aotc_device_open(&(aotc_options){.backend = backend}, &dev));
  OK(first_load(dev, &k));
  CHECK(first_supports(k, "move") && !first_supports(k, "absent") && aotc_device_name(dev)[0]);
  int line = views_and_values(dev, k);
  if (!line) line = textures_and_gradients(dev, k);
  if (!line) line = graphs(dev, k);
  aotc_device_drop(dev);
  first_drop(k);
  return line;
}

// Adds 1 to two floats of the buffer, and copies a pixel into the image. Leaves the recording to be finished.
int c_in_the_apps_commands(const aotc_app_device* app, VkCommandBuffer commands, VkBuffer buffer, VkImage image, aotc_recording** recording) {
  aotc_device* dev;
  first_kernels* k;
  aotc_tensor* x;
  aotc_texture *source, *target;
  OK(aotc_vulkan_adopt(app, &(aotc_options){.profile = "android-2022"}, &dev));
  OK(first_load(dev, &k));
  CHECK(!first_supports(k, "values") && strstr(aotc_message(), "android-2022"));
  OK(aotc_vulkan_tensor(dev, buffer, 16, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, 8, aotc_scalar("float32"), SHAPE(1, 2), &x));
  OK(aotc_vulkan_texture(dev, image, VK_FORMAT_R8G8B8A8_UNORM, VK_IMAGE_USAGE_STORAGE_BIT, SHAPE(1, 1), &target));
  OK(aotc_texture_zeros(dev, "rgba8", SHAPE(1, 1), &source));
  OK(aotc_texture_write(source, NULL, NULL, "rgba", 4));
  OK(aotc_recording_create(recording));
  OK(aotc_recording_begin(*recording, dev, commands, 0, VK_PIPELINE_STAGE_TRANSFER_BIT));
  OK(first_add_float(k, x, 1, x));
  OK(aotc_vulkan_acquire(target, VK_IMAGE_LAYOUT_UNDEFINED));
  OK(first_copy(k, source, target));
  OK(aotc_vulkan_release(target, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL));
  OK(aotc_recording_end(*recording));
  REFUSED(AOTC_INVALID_ARGUMENT, "finished", aotc_recording_begin(*recording, dev, commands, 0, 0));
  aotc_device_drop(dev);
  first_drop(k);
  aotc_tensor_drop(x);
  aotc_texture_drop(source);
  aotc_texture_drop(target);
  return 0;
}
