// A "cuda" device for the CPU build of torch. Its tensors lie in host memory, and each op runs the
// CPU's kernel on them. As on a GPU, a fault shows only when the host waits, and then for good.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <deque>

using at::Tensor;
using c10::DispatchKey;

extern "C" {
char fault[200];  // empty until a kernel has made one
bool fault_is_known;
long capacity = 1L << 36, allocated, launches, waits, bytes_moved;
}

namespace {
const c10::Device GPU(c10::kCUDA, 0);
at::Generator generator;

void require_alive() { TORCH_CHECK(!fault_is_known, "CUDA error: ", fault); }

void wait_for_it() {
  waits++;
  fault_is_known = fault[0];
  require_alive();
}

struct Memory : c10::Allocator {
  // Blocks are apart, as in a caching allocator's segment, so a small overrun harms nothing.
  static constexpr size_t ALIGNED = 512;
  c10::DataPtr allocate(size_t size) override {
    if (!size) return {nullptr, GPU};
    TORCH_CHECK_WITH(OutOfMemoryError, allocated + long(size) <= capacity, "CUDA out of memory.");
    auto block = static_cast<char*>(aligned_alloc(ALIGNED, (size / ALIGNED + 3) * ALIGNED));
    TORCH_CHECK_WITH(OutOfMemoryError, block, "CUDA out of memory.");
    allocated += *reinterpret_cast<long*>(block) = size;
    auto release = [](void* at) { allocated -= *static_cast<long*>(at), free(at); };
    return {block + ALIGNED, block, release, GPU};
  }
  void copy_data(void* to, const void* from, size_t size) const override { memcpy(to, from, size); }
} memory;

struct Guard : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  c10::Device getDevice() const override { return GPU; }
  c10::Device exchangeDevice(c10::Device) const override { return GPU; }
  c10::Stream getStream(c10::Device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, GPU);
  }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
};

struct Hooks : at::CUDAHooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  void init() const override {}
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
};

Tensor over(c10::Storage storage, DispatchKey key, const Tensor& like) {
  auto x = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), key, like.dtype());
  x.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  x._set_conj(like.is_conj()), x._set_neg(like.is_neg());
  return x;
}

void take(const c10::Storage& ours, const c10::Storage& hosts) {
  auto block = memory.allocate(hosts.nbytes());
  memcpy(block.get(), hosts.data(), hosts.nbytes());
  ours.set_data_ptr_noswap(std::move(block)), ours.set_nbytes(hosts.nbytes());
}

// One op's tensors, as the CPU's kernel sees them.
struct Aliases {
  std::deque<std::pair<Tensor, Tensor>> tensors;  // ours, and the host's
  long foreign = 0;                               // bytes in tensors of the CPU's, but for scalars

  Tensor on_host(const Tensor& x) {
    if (!x.defined() || !x.is_cuda()) return foreign += x.defined() && x.dim() ? x.nbytes() : 0, x;
    for (auto& [ours, hosts] : tensors)
      if (ours.is_same(x)) return hosts;
    c10::DataPtr data(x.storage().mutable_data(), c10::kCPU);
    c10::Storage storage({}, x.storage().nbytes(), std::move(data), c10::GetAllocator(c10::kCPU), true);
    for (auto& [ours, hosts] : tensors)
      if (ours.is_alias_of(x)) storage = hosts.storage();
    return tensors.emplace_back(x, over(storage, DispatchKey::CPU, x)).second;
  }

  void follow_resizes() {
    for (auto& [x, y] : tensors) {
      if (x.storage().data() != y.storage().data() && y.storage().nbytes() > x.storage().nbytes())
        take(x.storage(), y.storage());
      if (x.sizes() != y.sizes() || x.strides() != y.strides())
        x.unsafeGetTensorImpl()->set_sizes_and_strides(y.sizes(), y.strides(), y.storage_offset());
    }
  }

  Tensor on_device(const Tensor& y) {
    if (!y.defined()) return y;
    for (auto& [ours, hosts] : tensors)
      if (hosts.is_same(y)) return ours;
    for (auto& [ours, hosts] : tensors)
      if (y.has_storage() && hosts.is_alias_of(y)) return over(ours.storage(), DispatchKey::CUDA, y);
    TORCH_CHECK_NOT_IMPLEMENTED(y.layout() == c10::kStrided && !y.is_quantized(), "not strided");
    c10::Storage storage({}, 0, &memory, true);
    take(storage, y.storage());
    return over(storage, DispatchKey::CUDA, y);
  }
};

template <typename F>
c10::IValue mapped(const c10::IValue& value, F change) {
  if (value.isTensor()) return change(value.toTensor());
  if (!value.isList()) return value;
  auto list = value.toList().copy();
  for (size_t at = 0; at < list.size(); at++) list.set(at, mapped(list.get(at), change));
  return list;
}

bool is_aligned(const c10::IValue& x) {
  return !x.isTensor() || reinterpret_cast<size_t>(x.toTensor().const_data_ptr()) % 16 == 0;
}

// While it lives, the CPU's kernels draw from the device's generator.
struct Drawing {
  static void swap() {
    auto hosts = at::globalContext().defaultGenerator(c10::kCPU);
    auto state = hosts.get_state();
    hosts.set_state(generator.get_state()), generator.set_state(state);
  }
  // A vectorised kernel hands its numbers to other elements than a plain one does.
  Drawing(bool is_vectorised) {
    swap();
    if (!is_vectorised) Tensor(at::detail::empty_cpu({1}, c10::kFloat)).uniform_();
  }
  ~Drawing() { swap(); }
};

// cuDNN takes TF32 only for some layouts.
void round_to_tf32(c10::IValue* operands) {
  auto suits = [](auto& x) { return is_aligned(x) && x.toTensor().is_contiguous(); };
  if (operands[0].toTensor().dtype() == c10::kFloat && suits(operands[0]) && suits(operands[1]) &&
      at::globalContext().allowTF32CuDNN(at::Float32Op::CONV))
    for (int at : {0, 1})
      operands[at] = operands[at].toTensor().view(c10::kInt).add(0x1000).bitwise_and(~0x1fff).view(c10::kFloat);
}

void launch(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& schema = op.schema();
  const auto& name = schema.name();
  require_alive();
  launches++;
  Aliases aliases;
  auto first = stack->end() - schema.arguments().size();
  auto target = first == stack->end() ? c10::IValue() : *first;
  for (auto at = first; at != stack->end(); at++) {
    *at = mapped(*at, [&](const Tensor& x) { return aliases.on_host(x); });
    if (at->isDevice()) *at = c10::Device(c10::kCPU);
  }
  bool is_copy = name == "aten::copy_", is_index = name.find("index") != name.npos;
  bool takes_hosts = is_copy || (is_index && name.find("index_s") == name.npos);
  TORCH_CHECK(takes_hosts || !aliases.foreign, "Expected all tensors to be on the same device in ", name);
  bool to_host = is_copy && target.toTensor().is_cpu();
  bytes_moved += aliases.foreign;
  if (to_host || aliases.foreign || name == "aten::_local_scalar_dense" || name == "aten::equal" ||
      name == "aten::nonzero")
    wait_for_it();
  {
    c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                             c10::autocast_dispatch_keyset | c10::python_ks);
    std::optional<Drawing> drawing;
    if (op.hasTag(at::Tag::nondeterministic_seeded)) drawing.emplace(is_aligned(*first));
    if (name.starts_with("aten::convolution")) round_to_tf32(&*first);
    if (name == "aten::_assert_async") {
      if (!first->toTensor().is_nonzero()) strcpy(fault, "device-side assert triggered");
      return void(stack->erase(first, stack->end()));
    }
    op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
  }
  aliases.follow_resizes();
  for (auto at = stack->end() - schema.returns().size(); at != stack->end(); at++)
    *at = to_host ? target : mapped(*at, [&](const Tensor& y) { return aliases.on_device(y); });
}

// A view touches no memory, so the CPU's kernel does for any tensor.
void view(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
}

Tensor empty(c10::IntArrayRef size, std::optional<c10::ScalarType> dtype, std::optional<c10::Layout>,
             std::optional<c10::Device>, std::optional<bool>, std::optional<c10::MemoryFormat> format) {
  c10::DispatchKeySet key(DispatchKey::CUDA);
  return at::detail::empty_generic(size, &memory, key, c10::dtype_or_default(dtype), format);
}

Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef strides, std::optional<c10::ScalarType> dtype,
                     std::optional<c10::Layout>, std::optional<c10::Device>, std::optional<bool>) {
  c10::DispatchKeySet key(DispatchKey::CUDA);
  return at::detail::empty_strided_generic(size, strides, &memory, key, c10::dtype_or_default(dtype));
}
}  // namespace

extern "C" void install(c10::GeneratorImpl* its_own) {
  generator = at::Generator(c10::intrusive_ptr<c10::GeneratorImpl>::unsafe_reclaim_from_nonowning(its_own));
  new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) Hooks();  // made already
  c10::SetAllocator(c10::kCUDA, &memory);
  c10::impl::registerDeviceGuard(c10::kCUDA, new Guard());
  auto& library = *new torch::Library(torch::Library::IMPL, "aten", DispatchKey::CUDA, __FILE__, __LINE__);
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const auto& full : dispatcher.getAllOpNames()) {
    auto op = *dispatcher.findOp(full);
    auto name = full.name + (full.overload_name.empty() ? "" : "." + full.overload_name);
    bool is_whole = full.name == "aten::copy_" || full.name == "aten::convolution" ||
                    full.name == "aten::convolution_backward";
    if (!name.starts_with("aten::") || op.hasKernelForDispatchKey(DispatchKey::CUDA) ||
        !(is_whole || op.hasKernelForDispatchKey(DispatchKey::CPU)))
      continue;
    const auto& returns = op.schema().returns();
    auto alias = returns.size() ? returns[0].alias_info() : nullptr;
    if ((alias && !alias->isWrite()) || (full.name == "aten::set_" && full.overload_name != ""))
      library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<view>());
    else
      library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<launch>());
  }
}
