// The interface from strict C++17: tasks, a replay with a scalar, and an operator.
extern "C" { // not needed, but a habit of many
#include <heddle/graph.h>
#include <heddle/tensor.h>
}

#include <array>
#include <iostream>
#include <memory>
#include <stdexcept>

namespace
{

struct scaling {
    float factor;
};

void check(hd_status status)
{
    if (status != HD_OK)
        throw std::runtime_error(hd_last_error()->message);
}

hd_kernel *create_scale(hd_runtime *runtime)
{
    hd_kernel_desc desc{};
    desc.name = "scale";
    desc.cpu = [](const hd_call *call) noexcept {
        auto *values = static_cast<float *>(call->operands[0].data);
        for (size_t i = 0; i < call->operands[0].width / sizeof(float); i++)
            values[i] *= static_cast<const scaling *>(call->args)->factor;
        return HD_OK;
    };
    hd_kernel *kernel = nullptr;
    check(hd_kernel_create(runtime, &desc, &kernel));
    return kernel;
}

// With a graph it is recorded, and each replay gives the factor.
void submit_scale(hd_runtime *runtime, hd_kernel *scale, hd_use use, scaling by, hd_graph *graph)
{
    const hd_binding factor = HD_BIND(scaling, factor, scaling, factor);
    hd_task_desc task{};
    task.kernel = scale;
    task.uses = &use;
    task.use_count = 1;
    task.args = &by;
    task.args_size = sizeof by;
    task.record = graph;
    task.bindings = &factor;
    task.binding_count = graph ? 1 : 0;
    check(hd_submit(runtime, &task, nullptr));
}

void replay_scale(hd_runtime *runtime, hd_kernel *scale, hd_buffer *buffer, scaling by)
{
    hd_graph_desc boundary{};
    boundary.buffers = &buffer;
    boundary.buffer_count = 1;
    boundary.scalars_size = sizeof by;
    hd_replay_desc replay{};
    check(hd_graph_begin(runtime, &boundary, &replay.graph));
    submit_scale(runtime, scale, hd_readwrite(buffer), {}, replay.graph);
    check(hd_graph_end(replay.graph));
    replay.buffers = &buffer;
    replay.buffer_count = 1;
    replay.scalars = &by;
    replay.scalars_size = sizeof by;
    check(hd_replay(runtime, &replay, nullptr));
    hd_graph_drop(replay.graph);
}

void add_one(hd_runtime *runtime, hd_buffer *buffer, size_t count)
{
    hd_via via{};
    via.size = sizeof via;
    check(hd_ops_create(runtime, &via.ops));
    const std::unique_ptr<hd_ops, decltype(&hd_ops_free)> ops(via.ops, hd_ops_free);
    hd_map_desc map{};
    map.function = HD_AFFINE;
    map.x = map.y = hd_tensor_of(buffer, 0, HD_F32, 1, &count);
    map.alpha = map.beta = 1;
    check(hd_map(&via, &map));
}

} // namespace

int main()
try {
    std::array<float, 2> values{1, 2};
    hd_runtime *runtime = nullptr;
    check(hd_open(nullptr, &runtime));
    const std::unique_ptr<hd_runtime, decltype(&hd_close)> closer(runtime, hd_close);
    hd_buffer *buffer = nullptr;
    check(hd_buffer_wrap(runtime, values.data(), sizeof values, &buffer));
    hd_kernel *scale = create_scale(runtime);
    submit_scale(runtime, scale, hd_readwrite(hd_range(buffer, 0, sizeof(float))), {3}, nullptr);
    replay_scale(runtime, scale, buffer, {10});
    add_one(runtime, buffer, values.size());
    check(hd_buffer_unwrap(buffer));
    std::cout << values[0] << ' ' << values[1] << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
