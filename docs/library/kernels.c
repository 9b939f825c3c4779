#include <math.h>
#include <tvm/ffi/c_api.h>

#define EXPORT(name) \
  TVM_FFI_DLL_EXPORT int __tvm_ffi_##name(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result)

static const DLTensor *tensor(TVMFFIAny argument) {
  if (argument.type_index == kTVMFFIDLTensorPtr) return argument.v_ptr;
  return (const DLTensor *)((const char *)argument.v_obj + sizeof(TVMFFIObject));
}

static int64_t size_from(const DLTensor *t, int axis) {
  return axis == t->ndim ? 1 : t->shape[axis] * size_from(t, axis + 1);
}

/* The element of `t` that broadcasts to this element of `out`. */
static float operand(const DLTensor *t, const DLTensor *out, int64_t index) {
  int64_t place = 0, step = 1;
  for (int back = 1; back <= t->ndim; back++) {
    int64_t own = t->shape[t->ndim - back], whole = out->shape[out->ndim - back];
    place += index % whole % own * step;
    step *= own;
    index /= whole;
  }
  return ((const float *)t->data)[place];
}

/* log(exp(a + b)), fused. */
EXPORT(log_exp_add_fp32) {
  const DLTensor *a = tensor(args[0]), *b = tensor(args[1]), *out = tensor(args[2]);
  for (int64_t i = 0, size = size_from(out, 0); i < size; i++)
    ((float *)out->data)[i] = logf(expf(operand(a, out, i) + operand(b, out, i)));
  return 0;
}

/* Asks for the parameter `axis`, which then follows the output. */
EXPORT(softmax_params) {
  return TVMFFIAnyViewToOwnedAny(&(TVMFFIAny){kTVMFFIRawStr, .v_c_str = "axis"}, result);
}

EXPORT(softmax_fp32) {
  const DLTensor *data = tensor(args[0]);
  if (args[2].v_int64 != data->ndim - 1) {
    TVMFFIErrorSetRaisedFromCStr("NotImplementedError", "softmax takes only the last axis");
    return -1;
  }
  const float *in = data->data, *end = in + size_from(data, 0);
  float *out = tensor(args[1])->data;
  for (int64_t length = data->shape[data->ndim - 1]; in < end; in += length, out += length) {
    float most = -INFINITY, sum = 0;
    for (int64_t i = 0; i < length; i++) most = fmaxf(most, in[i]);
    for (int64_t i = 0; i < length; i++) sum += out[i] = expf(in[i] - most);
    for (int64_t i = 0; i < length; i++) out[i] /= sum;
  }
  return 0;
}
